//! The states and steps of a model that a log has led to so far.

use std::sync::Arc;

use smallvec::SmallVec;
use tracemon_compiler::automata::{Datum, EventId, On};

use super::{idle, names};
use crate::reduce::access::Accesses;
use crate::reduce::{Closure, Dependencies};
use crate::search::store::{Table, hash};
use crate::state::coding::{Numbering, Widths};
use crate::state::wire;
use crate::step::block::Effect;
use crate::step::interpreter::Trigger;
use crate::step::replay::Replay;
use crate::system::System;
use crate::{Halt, Space};

/// An event that a step has yet to log.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pending {
    pub instance: u32,
    pub edge: u32,
    pub event: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Configuration {
    pub state: u32,
    /// By instance, and for each in their order.
    pub pending: SmallVec<[Pending; 2]>,
}

impl Configuration {
    /// Whether an instance must log something before it can step again.
    pub fn holds_back(&self, instance: usize) -> bool {
        self.pending.iter().any(|it| it.instance as usize == instance)
    }

    /// The first pending event of each instance, after its position.
    pub fn heads(&self) -> impl Iterator<Item = (usize, &Pending)> {
        self.pending.iter().enumerate().filter(|(at, it)| *at == 0 || self.pending[at - 1].instance != it.instance)
    }
}

pub struct Step {
    pub header: u64,
    pub record: u32,
    pub next: u32,
    /// Those that it logs.
    pub events: SmallVec<[u32; 2]>,
    /// It only takes a message out of a queue, and sends and logs nothing.
    pub is_quiet_take: bool,
    /// And that message can never make a difference.
    pub is_ignored: bool,
}

impl Step {
    pub fn instance(&self) -> usize {
        wire::parts(self.header).0
    }

    pub fn is_loss(&self) -> bool {
        self.header & wire::IS_LOSS != 0
    }
}

/// An event, with the fields that are compared.
pub type Logged = (EventId, Vec<Datum>);

/// An instance and an edge that may log an event, with the fields that are always the same there.
type Logger = (usize, usize, Vec<Option<Datum>>);

pub struct Graph<'a> {
    pub space: Space<'a>,
    /// For each event, the positions of the fields that are compared: all but the prefix's and `time`.
    pub compared: Vec<Vec<usize>>,
    pub events: Numbering<Logged>,
    /// The dependencies among the steps that may log nothing.
    pub silent: Dependencies,
    pub closure: Closure,
    /// For each process, whether a message that is not logged has found no room in one of its queues.
    pub was_full: Vec<bool>,
    pub states: Table,
    steps: Vec<Option<Arc<[Step]>>>,
    step_count: usize,
    ignored: Vec<Vec<Vec<bool>>>,
    /// By event.
    loggers: Vec<Vec<Logger>>,
}

impl<'a> Graph<'a> {
    pub fn new(system: &'a System, widths: &Widths) -> Result<Self, Halt> {
        let (space, program) = (Space::new(system, widths, None)?, &system.program);

        let mut loggers = vec![Vec::new(); program.events.len()];
        for (instance, own) in system.instances.iter().enumerate() {
            for (at, edge) in system.process(own.process).automaton.edges.iter().enumerate() {
                Accesses::of_edge(system, instance, edge)
                    .events
                    .into_iter()
                    .for_each(|(event, known)| loggers[event.0].push((instance, at, known)));
            }
        }
        Ok(Self {
            compared: (0..program.events.len()).map(|event| program.message_fields(EventId(event))).collect(),
            events: Numbering::default(),
            silent: Dependencies::new(system, &space.layout, |edge| !idle::always_logs(system, &edge.body)),
            closure: Closure::new(&space),
            was_full: vec![false; system.families.len()],
            states: Table::new(space.layout.words),
            steps: Vec::new(),
            step_count: 0,
            ignored: idle::ignored(system),
            loggers,
            space,
        })
    }

    /// A measure of the memory that it holds.
    pub fn size(&self) -> usize {
        self.states.len() * self.space.layout.words.div_ceil(8) + self.step_count + self.events.len()
    }

    pub fn state(&self, number: u32) -> &[u64] {
        self.states.state(number as usize)
    }

    /// How many messages wait in all the queues of a state.
    pub fn waiting(&self, state: u32) -> usize {
        let queues = self.space.system.instances.iter().flat_map(|instance| &instance.inbox);
        queues
            .map(|&(channel, pair)| self.space.layout.channels[channel].messages(self.state(state), pair).count())
            .sum()
    }

    pub fn firsts(&mut self) -> Vec<Configuration> {
        let firsts = (0..self.space.firsts.len()).map(|at| self.space.firsts.state(at));
        firsts
            .map(|state| Configuration {
                state: self.states.insert(hash(state), state) as u32,
                pending: SmallVec::new(),
            })
            .collect()
    }

    /// The instances and edges that may log an event of this kind; with `fields`, only those that may give it these.
    pub fn loggers(&self, kind: EventId, fields: Option<&[Datum]>) -> impl Iterator<Item = (usize, usize)> {
        let program = &self.space.system.program;
        let may_give = move |known: &[Option<Datum>], (&at, value): (&usize, &Datum)| {
            known[at]
                .as_ref()
                .is_none_or(|own| names::comparable(program, own, &program.events[kind.0].fields[at].ty) == *value)
        };
        let fits = move |known: &[Option<Datum>]| {
            self.compared[kind.0].iter().zip(fields.unwrap_or_default()).all(|it| may_give(known, it))
        };
        self.loggers[kind.0].iter().filter(move |it| fits(&it.2)).map(|it| (it.0, it.1))
    }

    /// The events among `effects` that the log has.
    pub fn logged(space: &Space, compared: &[Vec<usize>], effects: &[Effect]) -> Vec<Logged> {
        let program = &space.system.program;
        let logged = |effect: &Effect| match effect {
            Effect::Event(event, fields, _) if space.system.is_logged[event.0] => {
                let value =
                    |&at: &usize| names::comparable(program, &fields[at], &program.events[event.0].fields[at].ty);
                Some((*event, compared[event.0].iter().map(value).collect()))
            }
            _ => None,
        };
        effects.iter().filter_map(logged).collect()
    }

    /// The steps that lead to a state. One that faults is no part of any run.
    pub fn steps(&mut self, state: u32) -> Result<Arc<[Step]>, Halt> {
        if let Some(Some(known)) = self.steps.get(state as usize) {
            return Ok(known.clone());
        }
        let (system, replay) = (self.space.system, Replay::at(&self.space, self.states.state(state as usize))?);
        let mut steps = Vec::<Step>::new();
        for (moved, next) in replay.found().moves.iter().zip(replay.found().states.chunks(self.space.layout.words)) {
            let (transition, (instance, from, _)) =
                (&replay.transitions()[moved.record as usize], wire::parts(moved.header));
            let process = system.instances[instance].process;
            if moved.is_loss()
                && !needs_loss(system, moved.header, steps.last().is_none_or(|last| last.header != moved.header))
            {
                continue;
            }
            let events = Self::logged(&self.space, &self.compared, &transition.effects)
                .into_iter()
                .map(|event| self.events.number(event));
            let events: SmallVec<_> = events.collect();
            let sends = transition.effects.iter().any(|effect| matches!(effect, Effect::Event(.., Some(_))));
            let taken = match transition.trigger {
                Trigger::Message(event, ..) if moved.header & (wire::IS_LOSS | wire::IS_KEPT) == 0 => Some(event),
                _ => None,
            };
            steps.push(Step {
                header: moved.header,
                record: moved.record,
                next: self.states.insert(hash(next), next) as u32,
                is_quiet_take: taken.is_some() && !sends && events.is_empty(),
                is_ignored: taken.is_some_and(|event| self.ignored[process][from][event.0]),
                events,
            });
        }
        self.was_full.iter_mut().enumerate().for_each(|(process, was)| *was |= replay.worker.was_full(process));
        self.steps.resize(self.states.len(), None);
        self.step_count += steps.len();
        Ok(self.steps[state as usize].insert(steps.into()).clone())
    }

    /// A configuration of an `old` graph, whose states may have another layout.
    pub fn import(&mut self, old: &Self, configuration: &Configuration) -> Result<Configuration, Halt> {
        let state = convert(&self.space, &old.space, old.state(configuration.state))?;
        let event = |it: &Pending| Pending { event: self.events.number(old.events.get(it.event).clone()), ..*it };
        Ok(Configuration {
            pending: configuration.pending.iter().map(event).collect(),
            state: self.states.insert(hash(&state), &state) as u32,
        })
    }
}

/// Whether a run may need this loss now. A logged message takes no room, so it need be lost only when it is in the way of
/// the next. Without this, n such messages would give 2^n states.
fn needs_loss(system: &System, header: u64, is_first: bool) -> bool {
    let instance = wire::parts(header).0;
    let process = system.process_of(instance);
    let channel =
        wire::sender(header).and_then(|sender| system.queue(sender, instance)).map(|queue| &system.channels[queue.0]);
    let is_logged = channel.is_some_and(|channel| channel.events.iter().all(|event| system.is_logged[event.0]));
    let defers = process.automaton.edges.iter().any(|edge| matches!(edge.on, On::Defer(_)));
    !is_logged || !process.network.is_unordered && (is_first || defers)
}

/// A state of the space `from`, in the layout of `to`. No rule has a part in it.
fn convert(to: &Space, from: &Space, old: &[u64]) -> Result<Vec<u64>, Halt> {
    let (system, mut state) = (to.system, vec![0; to.layout.words]);
    for (number, instance) in system.instances.iter().enumerate() {
        let block = &to.layout.blocks[instance.process];
        wire::set(&mut state, block.start(instance.number), block.state_bits, from.layout.state_of(number, old) as u64);
        let shared = if number == 0 { 0 } else { to.layout.shared.len() };
        for register in shared..to.layout.shared.len() + block.own.len() {
            let [(cell, base), (old_cell, old_base)] =
                [to, from].map(|it| it.layout.register(instance.process, instance.number, register));
            cell.write(&mut state, base, &old_cell.read(old, old_base, &from.values), &to.values)?;
        }
        for &(channel, pair) in &instance.inbox {
            let [queues, old_queues] = [to, from].map(|it| &it.layout.channels[channel]);
            for (place, message) in old_queues.messages(old, pair).enumerate() {
                let slot = queues.queue(pair) + place * queues.shape.slot;
                queues.put(
                    &mut state,
                    pair,
                    (slot, message.1),
                    &old_queues.fields(old, message, &from.values),
                    &to.values,
                )?;
            }
        }
    }
    Ok(state)
}
