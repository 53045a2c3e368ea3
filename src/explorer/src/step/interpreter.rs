//! Lists the steps of a state by walking the automata. Generated code gives the same records in the same order.

use std::cell::{LazyCell, RefCell};

use tracemon_compiler::automata::{Datum, EventId, On, StateId, Target};
use tracemon_compiler::eval::{Env, Fields, Outer, Row};
use tracemon_runtime::value::{Fault, Outcome};

use super::BROKE;
use super::block::{Effect, LoopStates, Run, StateView};
use super::memo::{Group, Memo};
use super::pool::Pool;
use super::prepared::{Argument, Handlers};
use crate::found::Place;
use crate::state::wire::{self, Choices};
use crate::{Halt, Space};

/// What a step starts from.
#[derive(Clone, PartialEq, Eq)]
pub enum Trigger {
    /// A message, and the instance that has sent it; none for `other`.
    Message(EventId, Vec<Datum>, Option<usize>),
    /// A `do`, with its arguments.
    Action(usize, Vec<Datum>),
    /// `other` runs this handler.
    Other(usize),
}

/// What becomes of the message that a step starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Removed,
    Kept,
    Lost,
}

/// All about one record, for a counterexample.
#[derive(Clone, PartialEq)]
pub struct Transition {
    pub instance: usize,
    pub fate: Fate,
    pub trigger: Trigger,
    pub edge: Option<usize>,
    pub effects: Vec<Effect>,
    pub fault: Option<Fault>,
}

pub struct Interpreter<'a> {
    pub space: &'a Space<'a>,
    pub out: Vec<u64>,
    /// If it is wanted, an entry for each record.
    pub transitions: Option<Vec<Transition>>,
    pub pool: Pool,
    /// The sender and the receiver of each message that has found no room in the last state.
    pub held: Vec<(usize, usize)>,
    /// For each process, whether that has happened to one of its queues in any state.
    pub was_full: Vec<bool>,
    /// Only for the abstract model, where nothing needs `held`.
    memo: Option<Memo>,
    /// Where each next state of the current group of steps starts in `out`.
    starts: Vec<usize>,
}

/// One instance in one state.
struct Actor<'s> {
    instance: usize,
    state: usize,
    registers: &'s Row,
}

impl<'a> Interpreter<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        let ((out, transitions, pool, held), processes) = (Default::default(), space.system.families.len());
        let memo = space.system.other.as_ref().map(|_| Memo::new(space));
        Self { space, out, transitions, pool, held, was_full: vec![false; processes], memo, starts: Vec::new() }
    }

    /// The atoms of a property that hold in `state`, whichever way they go.
    pub fn label(&self, state: &[u64], property: usize, key: &[Datum]) -> Outcome<u64> {
        let Space { prepared, .. } = self.space;
        let (choices, key) = (RefCell::default(), &Row::boxed(key.iter().cloned()));
        let registers = Row::boxed(self.space.shared(state));
        let env = Env {
            key,
            outer: &Outer::World(&StateView { space: self.space, state, choices: &choices, sender: None }),
            ..Env::EMPTY
        };
        let mut label = 0;
        for (at, atom) in prepared.atoms[property].iter().enumerate() {
            let (mut holds, mut ways) = (atom.get(&env, &registers)? != 0, 1..wire::MAX_OUTCOMES);
            while holds && Choices::advance(&mut choices.borrow_mut()) {
                ways.next().ok_or_else(|| Fault::new("it can go too many ways to try"))?;
                holds = atom.get(&env, &registers)? != 0;
            }
            label |= u64::from(holds) << at;
        }
        Ok(label)
    }

    /// Lists the steps of the `wanted` instances.
    pub fn expand(&mut self, state: &[u64], wanted: &[bool]) -> Result<(), Halt> {
        let Space { system, layout, values, .. } = self.space;
        self.out.clear();
        self.held.clear();
        self.transitions.iter_mut().for_each(Vec::clear);
        let shared = LazyCell::new(|| Vec::from_iter(self.space.shared(state)));
        for (number, instance) in system.instances.iter().enumerate().filter(|(at, it)| wanted[*at] && !it.is_abstract)
        {
            let block = &layout.blocks[instance.process];
            let base = block.start(instance.number);
            let own = block.own.iter().map(|cell| cell.read(state, base, values));
            let registers = LazyCell::new(|| Row::boxed(shared.iter().cloned().chain(own)));
            let actor = || Actor { instance: number, state: layout.state_of(number, state), registers: &registers };
            for (at, &queue) in instance.inbox.iter().enumerate().filter(|_| layout.has_messages(number, state)) {
                if layout.channels[queue.0].messages(state, queue.1).next().is_some() {
                    self.add_group(Group::Queue(number, at), state, |this| this.offer(&actor(), state, queue))?;
                }
            }
            self.add_group(Group::Own(number), state, |this| this.own_steps(&actor(), state))?;
        }
        self.held.iter().for_each(|&(_, to)| self.was_full[system.instances[to].process] = true);
        self.add_group(Group::Breaches, state, |this| {
            for transition in &this.pool.steps(this.space, &shared)?.breaches {
                this.record(wire::header(transition.instance, 0, 0), Some(state), transition.clone());
            }
            Ok(())
        })
    }

    /// Adds the records of `group`: from the memo, or else by running `list`.
    #[inline(always)]
    fn add_group(
        &mut self,
        group: Group,
        state: &[u64],
        list: impl FnOnce(&mut Self) -> Result<(), Halt>,
    ) -> Result<(), Halt> {
        let (first, may_recall) = (self.out.len(), self.transitions.is_none());
        self.starts.clear();
        if may_recall && self.memo.as_mut().is_some_and(|memo| memo.recall(group, state, &mut self.out)) {
            if cfg!(debug_assertions) {
                let recalled = self.out.split_off(first);
                list(self)?;
                assert_eq!(recalled, self.out[first..], "steps depend only on the bits of their mask");
            }
            return Ok(());
        }
        list(self)?;
        if let Some(memo) = self.memo.as_mut().filter(|_| may_recall) {
            self.starts.iter_mut().for_each(|start| *start -= first);
            memo.keep(state, &self.out[first..], &self.starts);
        }
        Ok(())
    }

    /// The steps that take nothing from a queue: those on the messages of `other`, and each `do`.
    fn own_steps(&mut self, actor: &Actor, state: &[u64]) -> Result<(), Halt> {
        let Space { system, prepared, .. } = self.space;
        let process = system.instances[actor.instance].process;
        let Handlers { by_event, actions, .. } = &prepared.processes[process];
        for (event, fields) in self.pool.offers(self.space, state).to(actor.instance) {
            self.attempt(
                actor,
                state,
                &by_event[event.0],
                Trigger::Message(event, fields.into(), None),
                Fate::Removed,
            )?;
        }
        for (edge, arguments) in actions {
            if system.process(process).automaton.edges[*edge].leaves(StateId(actor.state)) {
                self.act(actor, state, *edge, arguments, &mut Vec::new())?;
            }
        }
        Ok(())
    }

    /// Offers the messages of one queue, as far as its order lets them be taken; then loses each, if it can.
    fn offer(&mut self, actor: &Actor, state: &[u64], (channel, pair): (usize, usize)) -> Result<(), Halt> {
        let Space { system, layout, values, prepared, .. } = self.space;
        let (queues, process, sender) =
            (&layout.channels[channel], system.channels[channel].to, system.sender((channel, pair)));
        let network = system.process(process).network;
        let without = |message: (usize, usize)| {
            let (event, mut rest) = (system.channels[channel].events[message.1], state.to_vec());
            queues.shape.remove(&mut rest, queues.queue(pair), message.0);
            (event, Trigger::Message(event, queues.fields(state, message, values), Some(sender)), rest)
        };
        for (event, trigger, rest) in queues.messages(state, pair).map(without) {
            let (edges, again) =
                (&prepared.processes[process].by_event[event.0], network.is_duplicating.then(|| trigger.clone()));
            if !self.attempt(actor, &rest, edges, trigger, Fate::Removed)? {
                again.map(|trigger| self.attempt(actor, state, edges, trigger, Fate::Kept)).transpose()?;
                if !network.is_unordered {
                    break;
                }
            }
        }
        for (_, trigger, rest) in queues.messages(state, pair).take_while(|_| network.is_lossy).map(without) {
            let header = wire::header(actor.instance, actor.state, 0) | wire::sent_by(sender) | wire::IS_LOSS;
            let (instance, effects) = (actor.instance, Vec::new());
            self.record(
                header,
                Some(&rest),
                Transition { instance, fate: Fate::Lost, trigger, edge: None, effects, fault: None },
            );
        }
        Ok(())
    }

    /// Tries a `do` with each choice of the arguments that are `left`, after those `given`.
    fn act(
        &mut self,
        actor: &Actor,
        state: &[u64],
        edge: usize,
        left: &[Argument],
        given: &mut Vec<Datum>,
    ) -> Result<(), Halt> {
        let trigger = || Trigger::Action(edge, given.clone());
        let values: Outcome<Vec<Datum>> = match left.first() {
            None => return self.attempt(actor, state, &[edge], trigger(), Fate::Removed).map(drop),
            Some(Argument::OfType(choices)) => Ok(choices.clone().map(Datum::Int).collect()),
            Some(Argument::Member(collection)) => {
                let (packed, choices, space) = (Fields::new(given), RefCell::default(), self.space);
                let world = Outer::World(&StateView { space, state, choices: &choices, sender: None });
                let env = Env {
                    key: &space.prepared.keys[actor.instance],
                    fields: &packed.get(),
                    outer: &world,
                    ..Env::EMPTY
                };
                collection.owned(&env, actor.registers).map(|whole| whole.members().cloned().collect())
            }
        };
        if let Err(fault) = &values {
            let (instance, fate, fault) = (actor.instance, Fate::Removed, Some(fault.clone()));
            let transition =
                Transition { instance, fate, trigger: trigger(), edge: Some(edge), effects: Vec::new(), fault };
            self.record(wire::header(instance, actor.state, edge) | wire::FAULT, None, transition);
        }
        for value in values.into_iter().flatten() {
            given.push(value);
            self.act(actor, state, edge, &left[1..], given)?;
            given.pop();
        }
        Ok(())
    }

    /// Takes the first of `edges` that is enabled, in each way that it can go. Returns whether that may be a `defer`.
    fn attempt(
        &mut self,
        actor: &Actor,
        state: &[u64],
        edges: &[usize],
        trigger: Trigger,
        fate: Fate,
    ) -> Result<bool, Halt> {
        let sender = if let Trigger::Message(.., sender) = trigger { sender } else { None };
        let origin = sender.map_or(0, wire::sent_by) | if fate == Fate::Kept { wire::IS_KEPT } else { 0 };
        let (space, instance) = (self.space, &self.space.system.instances[actor.instance]);
        let all = &space.system.process(instance.process).automaton.edges;
        let (Trigger::Message(_, values, _) | Trigger::Action(_, values)) = &trigger else { return Ok(false) };
        let packed = Fields::new(values);
        let (choices, fields, mut rounds) = (RefCell::default(), packed.get(), LoopStates::default());
        let (key, prepared) = (&space.prepared.keys[actor.instance], &space.prepared.processes[instance.process].edges);
        let env = Env {
            key,
            fields: &fields,
            outer: &Outer::World(&StateView { space, state, choices: &choices, sender }),
            ..Env::EMPTY
        };
        let (mut is_deferred, mut last, start) = (false, 0, self.out.len());
        for _ in 0..wire::MAX_OUTCOMES {
            space.go_on()?;
            let enabled = edges.iter().filter(|&&at| all[at].leaves(StateId(actor.state)));
            let guarded = enabled.map(|&at| (at, prepared[at].0.hold(&env, actor.registers)));
            let chosen = { guarded }.find(|(_, holds)| *holds != Ok(false));
            last = chosen.as_ref().map_or(last, |chosen| chosen.0);
            let header = |edge| {
                wire::header(actor.instance, actor.state, edge)
                    | origin
                    | if self.out.len() > start { wire::IS_VARIANT } else { 0 }
            };
            let transition = |edge, fault| Transition {
                instance: actor.instance,
                fate,
                trigger: trigger.clone(),
                edge,
                effects: Vec::new(),
                fault,
            };
            match (chosen, &trigger) {
                (None, Trigger::Message(event, _, Some(_))) => {
                    self.record(header(event.0) | wire::UNHANDLED, None, transition(None, None))
                }
                (None, _) => {}
                (Some((at, Err(fault))), _) => {
                    self.record(header(at) | wire::FAULT, None, transition(Some(at), Some(fault)))
                }
                (Some((at, _)), _) if matches!(all[at].on, On::Defer(_)) => {
                    is_deferred = true;
                    self.record(header(at) | wire::DEFERRED, None, transition(Some(at), None));
                }
                (Some((at, _)), _) => {
                    let (mut run, mut registers) =
                        (Run::new(space, &choices, &mut rounds, false), actor.registers.clone());
                    run.block(&prepared[at].1, &env, &mut registers);
                    self.held.extend(run.overfilled.map(|to| (actor.instance, to)));
                    if !run.is_idle {
                        let transition = Transition { effects: run.effects, ..transition(Some(at), run.fault) };
                        let to = if run.to == Target::Stay { all[at].to } else { run.to };
                        self.conclude(actor, header(at), state, registers.values(), to, transition)?;
                    }
                }
            }
            if rounds.is_full() {
                break;
            } else if !choices.borrow_mut().advance() {
                return Ok(is_deferred);
            }
        }
        Err(too_many_ways(space, actor.instance, last))
    }

    /// Records what a block has done, unless a queue has no room for it.
    fn conclude(
        &mut self,
        actor: &Actor,
        header: u64,
        state: &[u64],
        registers: &[Datum],
        to: Target,
        mut transition: Transition,
    ) -> Result<(), Halt> {
        let Space { system, layout, values, .. } = self.space;
        let (instance, mut next, mut sent, mut is_blocked) =
            (&system.instances[actor.instance], state.to_vec(), Vec::new(), false);
        for effect in &transition.effects {
            let Effect::Event(event, fields, Some(receiver)) = effect else { continue };
            if system.instances[*receiver].is_abstract {
                continue;
            }
            let (number, pair) = system.queue(actor.instance, *receiver).expect("a queue for each send");
            let (channel, queues) = (&system.channels[number], &layout.channels[number]);
            let queue = queues.queue(pair);
            let takes_room = |event: &EventId| !system.is_logged[event.0];
            let taken = || queues.messages(&next, pair).filter(|it| takes_room(&channel.events[it.1])).count();
            let is_full = takes_room(event) && taken() == queues.limit;
            sent.extend(takes_room(event).then_some((queue, queues.limit)));
            let Some(slot) = queues.shape.free(&next, queue).filter(|_| !is_full) else {
                if !is_full {
                    return Err(Halt::Narrow(queues.owner.clone(), 2 * queues.shape.room));
                }
                is_blocked = true;
                self.held.push((actor.instance, *receiver));
                continue;
            };
            let kind = channel.events.binary_search(event).expect("a tag for each event");
            queues.put(&mut next, pair, (slot, kind), fields, values)?;
        }
        if is_blocked && !wire::overfills(&sent) {
            return Ok(());
        } else if is_blocked {
            transition.fault.get_or_insert(Fault::new(
                "this step sends more to one queue than it can hold; give the receiver a longer `queue`",
            ));
        }
        if transition.fault.is_some() {
            self.record(header | wire::FAULT, None, transition);
            return Ok(());
        }
        for (register, value) in
            registers.iter().enumerate().filter(|(at, value)| actor.registers.values()[*at] != **value)
        {
            let (cell, base) = layout.register(instance.process, instance.number, register);
            cell.write(&mut next, base, value, values)?;
        }
        if let Target::State(to) = to {
            let block = &layout.blocks[instance.process];
            wire::set(&mut next, block.start(instance.number), block.state_bits, to.0 as u64);
        }
        if registers[..layout.shared.len()] != actor.registers.values()[..layout.shared.len()] {
            self.pool.fill(self.space, &mut next, registers)?;
        }
        self.record(header, Some(&next), transition);
        Ok(())
    }

    fn record(&mut self, header: u64, next: Option<&[u64]>, transition: Transition) {
        let (space, mut trail) = (self.space, Vec::new());
        for effect in &transition.effects {
            match effect {
                Effect::Event(event, fields, _) if space.system.is_watched[event.0] => {
                    trail.push(event.0 as u64);
                    let word = |field: &Datum| {
                        if let Datum::Int(number) = field { *number as u64 } else { space.values.number(field) }
                    };
                    trail.extend(fields.iter().map(word));
                }
                Effect::Event(..) => {}
                Effect::Failed(Place { file, line }, _) => {
                    trail.push(wire::ASSERTED | u64::from(*file) << 32 | u64::from(*line))
                }
                Effect::Broke(check) => trail.push(BROKE | *check as u64),
            }
        }
        self.out.push(header | if trail.is_empty() { 0 } else { wire::HAS_TRAIL });
        self.starts.extend(next.map(|_| self.out.len()));
        self.out.extend(next.map_or(&[][..], |next| &next[..space.layout.model_words]));
        self.out.extend((!trail.is_empty()).then_some(trail.len() as u64).into_iter().chain(trail));
        self.transitions.iter_mut().zip([transition]).for_each(|(all, transition)| all.push(transition));
    }
}

pub fn too_many_ways(space: &Space, instance: usize, edge: usize) -> Halt {
    let advice = match space.system.other {
        Some(_) => "give the variables that it counts with, and the fields that it reads, small ranges",
        None => {
            "each `choose` multiplies them, and a `for` over symmetric values is tried in every order if its rounds share a queue, a variable or a rule"
        }
    };
    let (name, most) = (space.system.name_of(instance), wire::MAX_OUTCOMES);
    let site = space.system.process_of(instance).automaton.edges[edge].site;
    let message = format!("one step of {name} can go more ways than the limit of {most}; {advice}");
    Halt::Refused(space.system.located(site.into(), message))
}
