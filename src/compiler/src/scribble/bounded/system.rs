//! The roles of a protocol running together, with a queue for each ordered pair.
//!
//! A configuration is a row of words: each role's state; then each channel's slots; and under unfair choice, the step
//! that each looping choice keeps to. A slot has its message shifted left, and the full slots come first. The lowest bit of
//! a channel's first slot says whether its sender is connected.

use std::collections::HashMap;
use std::ops::Range;

use crate::automata::components;
use crate::scribble::machine::{Action, Direction, RoleMachine};

pub(super) struct Transition<'a> {
    pub role: usize,
    /// `None` is the decision to finish, in a state that may also go on.
    pub action: Option<&'a Action>,
    pub peer: usize,
    /// The first word of the channel from the role to its peer, and that of the channel back.
    pub out: usize,
    pub back: usize,
    /// From 1.
    message: u32,
    to: u32,
    /// The role can come back to where it takes this.
    loops: bool,
    /// No endless run is made of such steps alone.
    is_eager: bool,
}

impl Transition<'_> {
    pub fn is(&self, direction: Direction) -> bool {
        self.action.is_some_and(|action| action.direction == direction)
    }

    /// Whether it is the role's own decision.
    fn is_output(&self) -> bool {
        !self.is(Direction::Receive) && !self.is(Direction::Accept)
    }
}

#[derive(Clone)]
struct State {
    steps: Range<usize>,
    /// For a choice that can come round again, the word that holds the step it keeps to, plus one.
    memory: Option<usize>,
}

/// One step, or a request with the step that accepts it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Move {
    pub step: u32,
    pub partner: Option<u32>,
}

pub(super) struct System<'a> {
    pub machines: &'a [RoleMachine],
    pub steps: Vec<Transition<'a>>,
    /// The slots of each channel.
    pub room: usize,
    states: Vec<Vec<State>>,
    /// Each role's words of memory.
    memories: Vec<Range<usize>>,
    start: Vec<u32>,
}

impl<'a> System<'a> {
    pub fn new(machines: &'a [RoleMachine], is_connected: bool, room: usize) -> Self {
        let numbers: HashMap<&str, usize> = machines.iter().enumerate().map(|(at, it)| (&*it.role, at)).collect();
        let (mut steps, mut states, mut start) = (Vec::new(), Vec::new(), vec![0; machines.len()]);
        let (mut channels, mut messages) = (HashMap::new(), HashMap::new());
        for (role, machine) in machines.iter().enumerate() {
            let count = machine.automaton.states.len();
            let component = components(count, |state| machine.moves(state).map(|next| next.1));
            // A send in a loop is eager if only messages from roles with lower numbers lead to it. On an endless run
            // of eager steps, the sender with the lowest number would have to hear from a lower one.
            let mut is_prompted = vec![true; count];
            for (action, to) in (0..count).flat_map(|state| machine.moves(state)) {
                is_prompted[to] &= action.direction == Direction::Receive && numbers[&*action.peers[0]] < role;
            }
            let mut own = Vec::new();
            for (from, state) in machine.automaton.states.iter().enumerate() {
                let first = steps.len();
                for (action, to) in machine.moves(from) {
                    let (peer, next) = (numbers[&*action.peers[0]], messages.len() as u32 + 1);
                    let [out, back] = [(role, peer), (peer, role)].map(|ends| {
                        *channels.entry(ends).or_insert_with(|| {
                            start.push(u32::from(is_connected));
                            start.resize(start.len() + room - 1, 0);
                            start.len() - room
                        })
                    });
                    let (message, loops) =
                        (*messages.entry(&action.message).or_insert(next), component[from] == component[to]);
                    let is_eager = !loops
                        || action.direction == Direction::Receive
                        || action.direction == Direction::Send && is_prompted[from];
                    steps.push(Transition {
                        role,
                        action: Some(action),
                        peer,
                        out,
                        back,
                        message,
                        to: to as u32,
                        loops,
                        is_eager,
                    });
                }
                if state.is_accepting && steps.len() > first {
                    let (action, to) = (None, count as u32);
                    steps.push(Transition {
                        role,
                        action,
                        peer: role,
                        out: 0,
                        back: 0,
                        message: 0,
                        to,
                        loops: false,
                        is_eager: true,
                    });
                }
                own.push(State { steps: first..steps.len(), memory: None });
            }
            // Where the decision to finish leads.
            own.push(State { steps: 0..0, memory: None });
            states.push(own);
        }

        let (mut memories, mut words) = (Vec::new(), start.len());
        for own in &mut states {
            let first = words;
            for state in own {
                let mut outputs = steps[state.steps.clone()].iter().filter(|step| step.is_output());
                if outputs.clone().count() > 1 && outputs.any(|step| step.loops) {
                    state.memory = Some(words);
                    words += 1;
                }
            }
            memories.push(first..words);
        }
        Self { machines, steps, room, states, memories, start }
    }

    pub fn roles(&self) -> Range<usize> {
        0..self.machines.len()
    }

    pub fn start(&self, is_unfair: bool) -> Vec<u32> {
        let mut start = self.start.clone();
        start.resize(self.memories.last().filter(|_| is_unfair).map_or(start.len(), |last| last.end), 0);
        start
    }

    pub fn has_looping_choices(&self) -> bool {
        self.memories.iter().any(|words| !words.is_empty())
    }

    fn state(&self, config: &[u32], role: usize) -> &State {
        &self.states[role][config[role] as usize]
    }

    /// The numbers of the steps that `role` has to choose from.
    fn offered(&self, config: &[u32], role: usize) -> Range<usize> {
        let state = self.state(config, role);
        match state.memory.and_then(|word| config.get(word)) {
            Some(&kept) if kept > 0 => kept as usize - 1..kept as usize,
            _ => state.steps.clone(),
        }
    }

    pub fn steps_of(&self, config: &[u32], role: usize) -> &[Transition<'a>] {
        &self.steps[self.offered(config, role)]
    }

    pub fn has_message(config: &[u32], channel: usize) -> bool {
        config[channel] > 1
    }

    /// Whether `step` is a send that must wait for room.
    pub fn is_held(&self, config: &[u32], step: &Transition) -> bool {
        step.is(Direction::Send) && config[step.out + self.room - 1] > 1
    }

    pub fn is_connected(config: &[u32], channel: usize) -> bool {
        config[channel] & 1 == 1
    }

    pub fn finds_its_message(config: &[u32], step: &Transition) -> bool {
        config[step.back] >> 1 == step.message
    }

    /// The steps of its peer that go together with the request or accept `step`.
    pub fn partners(&self, config: &[u32], step: &Transition) -> impl Iterator<Item = usize> {
        let wanted = if step.is(Direction::Request) { Direction::Accept } else { Direction::Request };
        let is_apart = !Self::is_connected(config, step.out) && !Self::is_connected(config, step.back);
        self.offered(config, step.peer).filter(move |&other| {
            let other = &self.steps[other];
            is_apart && other.is(wanted) && other.peer == step.role && other.message == step.message
        })
    }

    /// Adds the moves of `role`, and the roles that could give it more or that take part in one.
    pub fn moves(&self, config: &[u32], role: usize, moves: &mut Vec<Move>, needed: &mut Vec<usize>) {
        for number in self.offered(config, role) {
            let (step, alone) = (&self.steps[number], Move { step: number as u32, partner: None });
            match step.action.map(|action| action.direction) {
                None | Some(Direction::Disconnect) => moves.push(alone),
                Some(Direction::Accept) => needed.push(step.peer),
                Some(Direction::Request) => {
                    needed.push(step.peer);
                    moves
                        .extend(self.partners(config, step).map(|other| Move { partner: Some(other as u32), ..alone }));
                }
                _ if !Self::is_connected(config, step.out) => {}
                Some(Direction::Send) if self.is_held(config, step) => needed.push(step.peer),
                Some(Direction::Send) => moves.push(alone),
                Some(Direction::Receive) if !Self::has_message(config, step.back) => needed.push(step.peer),
                Some(Direction::Receive) => moves.extend(Self::finds_its_message(config, step).then_some(alone)),
            }
        }
    }

    /// Whether `only`, the one move that its role can ever make from here, may be made before any other.
    pub fn is_eager(&self, config: &[u32], only: Move) -> bool {
        let step = &self.steps[only.step as usize];
        step.is_eager && self.state(config, step.role).memory.is_none()
    }

    /// Whether roles that keep to earlier choices might have none of `moves`.
    pub fn may_all_be_ruled_out(&self, config: &[u32], moves: &[Move]) -> bool {
        let has_memory = |step: u32| self.state(config, self.steps[step as usize].role).memory.is_some();
        let is_sure = |step: usize| moves.contains(&Move { step: step as u32, partner: None });
        let has_unsure_output = |step: u32| {
            let mut steps = self.offered(config, self.steps[step as usize].role);
            steps.any(|other| self.steps[other].is_output() && !is_sure(other))
        };
        let mut last = None;
        // A role's own moves stand together, and one answer serves for them all.
        let mut distinct = moves.iter().filter(|it| {
            let role = Some(self.steps[it.step as usize].role).filter(|_| it.partner.is_none());
            std::mem::replace(&mut last, role) != role || role.is_none()
        });
        distinct.all(|it| has_memory(it.step) && has_unsure_output(it.step) || it.partner.is_some_and(has_memory))
    }

    /// Makes a move, unless a role keeps to another step.
    pub fn replay(&self, config: &mut [u32], made: Move) -> bool {
        let mut steps = [made.step].into_iter().chain(made.partner).map(|step| step as usize);
        let is_offered = steps.all(|step| self.offered(config, self.steps[step].role).contains(&step));
        is_offered.then(|| self.apply(config, made)).is_some()
    }

    pub fn apply(&self, config: &mut [u32], made: Move) {
        for number in [made.step].into_iter().chain(made.partner) {
            let step = &self.steps[number as usize];
            if config.len() > self.start.len() {
                match self.state(config, step.role).memory {
                    // No choice that it has made can come round again.
                    _ if !step.loops => config[self.memories[step.role].clone()].fill(0),
                    Some(word) if step.is_output() => config[word] = number + 1,
                    _ => {}
                }
            }
            config[step.role] = step.to;
            match step.action.map(|action| action.direction) {
                Some(Direction::Send) => {
                    let used = config[step.out..][..self.room].partition_point(|&slot| slot > 1);
                    config[step.out + used] |= step.message << 1;
                }
                Some(Direction::Receive) => {
                    let slots = &mut config[step.back..][..self.room];
                    let is_connected = std::mem::take(&mut slots[0]) & 1;
                    slots.rotate_left(1);
                    slots[0] |= is_connected;
                }
                Some(Direction::Request | Direction::Accept) => config[step.out] |= 1,
                Some(Direction::Disconnect) => config[step.out] &= !1,
                None => {}
            }
        }
    }
}
