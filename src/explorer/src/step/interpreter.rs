//! Lists the steps of a state by walking the automata. Generated code gives the same records in the same order.

use std::cell::RefCell;

use tracemon_compiler::automata::{Datum, EventId, On, StateId, Stmt, Target};
use tracemon_compiler::eval::{Env, Fields, Outer, Row, Scope};
use tracemon_runtime::value::{Fault, Outcome};

use super::BROKE;
use super::block::{Effect, LoopStates, Run, StateView};
use super::pool::Pool;
use super::prepared::Handlers;
use crate::found::Place;
use crate::state::wire::{self, Choices};
use crate::{Halt, Space};

/// What a step starts from.
#[derive(Clone, Debug)]
pub enum Trigger {
    /// A message, and the instance that has sent it; none for `other`.
    Message(EventId, Vec<Datum>, Option<usize>),
    /// A `do`, with its arguments.
    Action(usize, Vec<Datum>),
    /// `other` runs this handler.
    Other(usize),
}

/// All about one record, for a counterexample.
#[derive(Clone, Debug)]
pub struct Transition {
    pub instance: usize,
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
        Self { space, out, transitions, pool, held, was_full: vec![false; processes] }
    }

    /// The first state, without what rules remember.
    pub fn first(&mut self) -> Result<Vec<u64>, Halt> {
        let Space { system, layout, values, .. } = self.space;
        let (mut state, model) = (vec![0; layout.words], &system.program.model);
        let mut shared = vec![Datum::default(); model.shared.len()];
        self.set_up(&model.setup, &[], &mut shared, "a shared variable")?;
        layout.shared.iter().zip(&shared).try_for_each(|(cell, value)| cell.write(&mut state, 0, value, values))?;
        for (at, instance) in system.instances.iter().enumerate().filter(|(_, instance)| !instance.is_abstract) {
            let (process, mut registers) = (system.process(instance.process), shared.clone());
            registers.resize(process.automaton.registers.len(), Datum::default());
            self.set_up(
                &process.setup,
                &instance.arguments,
                &mut registers,
                &format!("a variable of {}", system.name_of(at)),
            )?;
            for (register, value) in registers.iter().enumerate().skip(shared.len()) {
                let (cell, base) = layout.register(instance.process, instance.number, register);
                cell.write(&mut state, base, value, values)?;
            }
        }
        self.pool.open(self.space, &mut state)?;
        Ok(state)
    }

    fn set_up(&self, setup: &[Stmt], key: &[Datum], values: &mut [Datum], what: &str) -> Result<(), Halt> {
        let setup = Scope::boxed(&self.space.system.program.enums, key.len(), values.len()).block(setup);
        let (choices, mut first) = (RefCell::default(), None);
        let (key, mut registers) = (&Row::boxed(key.iter().cloned()), Row::boxed(values.iter().cloned()));
        let env = Env {
            key,
            outer: &Outer::World(&StateView { space: self.space, state: &[], choices: &choices }),
            ..Env::EMPTY
        };
        loop {
            let made = setup.run(&env, &mut registers, &mut ());
            made.map_err(|fault| Halt::Refused(format!("{what} has no first value: {fault}")))?;
            if *first.get_or_insert_with(|| registers.clone()) != registers {
                return Err(Halt::Refused(format!(
                    "`--for-any` cannot be used: the first value of {what} depends on the number"
                )));
            } else if !choices.borrow_mut().advance() {
                values.clone_from_slice(registers.values());
                return Ok(());
            }
        }
    }

    /// The atoms of a property that hold in `state`, whichever way they go.
    pub fn label(&self, state: &[u64], property: usize, key: &[Datum]) -> Outcome<u64> {
        let Space { layout, values, prepared, .. } = self.space;
        let (choices, key) = (RefCell::default(), &Row::boxed(key.iter().cloned()));
        let registers = Row::boxed(layout.shared.iter().map(|cell| cell.read(state, 0, values)));
        let env =
            Env { key, outer: &Outer::World(&StateView { space: self.space, state, choices: &choices }), ..Env::EMPTY };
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

    pub fn expand(&mut self, state: &[u64]) -> Result<(), Halt> {
        let Space { system, layout, values, .. } = self.space;
        self.out.clear();
        self.held.clear();
        self.transitions.iter_mut().for_each(Vec::clear);
        let shared: Vec<Datum> = layout.shared.iter().map(|cell| cell.read(state, 0, values)).collect();
        let (offers, handlers, mut rest) =
            (self.pool.offers(self.space, state), &self.space.prepared.processes, state.to_vec());
        for (number, instance) in system.instances.iter().enumerate().filter(|(_, instance)| !instance.is_abstract) {
            let (block, Handlers { by_event, actions, .. }) =
                (&layout.blocks[instance.process], &handlers[instance.process]);
            let base = block.at + instance.number * block.stride;
            let registers =
                Row::boxed(shared.iter().cloned().chain(block.own.iter().map(|cell| cell.read(state, base, values))));
            let actor = &Actor {
                instance: number,
                state: wire::get(state, base, block.state_bits) as usize,
                registers: &registers,
            };
            for &(channel, pair) in &instance.inbox {
                let (queues, channel) = (&layout.channels[channel], &system.channels[channel]);
                let (queue, sender) = (queues.queue(pair), system.families[channel.from].first + channel.pairs[pair].1);
                for slot in (0..queues.shape.room).map(|place| queue + place * queues.shape.slot) {
                    let Some(kind) = (wire::get(state, slot, queues.shape.tag) as usize).checked_sub(1) else { break };
                    let (event, fields) =
                        (channel.events[kind], queues.kinds[kind].iter().map(|cell| cell.read(state, slot, values)));
                    rest.copy_from_slice(state);
                    queues.shape.remove(&mut rest, queue, slot);
                    if !self.attempt(
                        actor,
                        &rest,
                        &by_event[event.0],
                        Trigger::Message(event, fields.collect(), Some(sender)),
                    )? {
                        break;
                    }
                }
            }
            for (event, fields) in offers.to(number) {
                self.attempt(actor, state, &by_event[event.0], Trigger::Message(event, fields.into(), None))?;
            }
            for (edge, choices) in actions {
                if system.process(instance.process).automaton.edges[*edge].leaves(StateId(actor.state)) {
                    for rank in 0..choices.size() {
                        self.attempt(actor, state, &[*edge], Trigger::Action(*edge, choices.parts(rank).to_vec()))?;
                    }
                }
            }
        }
        self.held.iter().for_each(|&(_, to)| self.was_full[system.instances[to].process] = true);
        for transition in &self.pool.steps(self.space, &shared)?.breaches {
            self.record(wire::header(transition.instance, 0, 0), Some(state), transition.clone());
        }
        Ok(())
    }

    /// Takes the first of `edges` that is enabled, in each way that it can go. Returns whether that may be a `defer`.
    fn attempt(&mut self, actor: &Actor, state: &[u64], edges: &[usize], trigger: Trigger) -> Result<bool, Halt> {
        let (space, instance) = (self.space, &self.space.system.instances[actor.instance]);
        let all = &space.system.process(instance.process).automaton.edges;
        let (Trigger::Message(_, values, _) | Trigger::Action(_, values)) = &trigger else { return Ok(false) };
        let packed = Fields::new(values);
        let (choices, fields, mut rounds) = (RefCell::default(), packed.get(), LoopStates::default());
        let (key, prepared) = (&space.prepared.keys[actor.instance], &space.prepared.processes[instance.process].edges);
        let env = Env {
            key,
            fields: &fields,
            outer: &Outer::World(&StateView { space, state, choices: &choices }),
            ..Env::EMPTY
        };
        let (mut is_deferred, start) = (false, self.out.len());
        for _ in 0..wire::MAX_OUTCOMES {
            space.go_on()?;
            let enabled = edges.iter().filter(|&&at| all[at].leaves(StateId(actor.state)));
            let guarded = enabled.map(|&at| (at, prepared[at].0.hold(&env, actor.registers)));
            let chosen = { guarded }.find(|(_, holds)| *holds != Ok(false));
            let header = |edge| {
                wire::header(actor.instance, actor.state, edge)
                    | if self.out.len() > start { wire::IS_VARIANT } else { 0 }
            };
            let transition = |edge, fault| Transition {
                instance: actor.instance,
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
        Err(too_many_ways(space, actor.instance))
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
            let to = &system.instances[*receiver];
            let Some(number) = system.channel(instance.process, to.process).filter(|_| !to.is_abstract) else {
                continue;
            };
            let (channel, queues) = (&system.channels[number], &layout.channels[number]);
            let queue = queues
                .queue(channel.pairs.binary_search(&(to.number, instance.number)).expect("a queue for each send"));
            sent.push((queue, queues.shape.room));
            let Some(slot) = queues.shape.free(&next, queue) else {
                is_blocked = true;
                self.held.push((actor.instance, *receiver));
                continue;
            };
            let kind = channel.events.binary_search(event).expect("a tag for each event");
            wire::set(&mut next, slot, queues.shape.tag, kind as u64 + 1);
            queues.kinds[kind]
                .iter()
                .zip(fields)
                .try_for_each(|(cell, value)| cell.write(&mut next, slot, value, values))?;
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
            wire::set(&mut next, block.at + instance.number * block.stride, block.state_bits, to.0 as u64);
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
        self.out.extend(next.map_or(&[][..], |next| &next[..space.layout.model_words]));
        self.out.extend((!trail.is_empty()).then_some(trail.len() as u64).into_iter().chain(trail));
        self.transitions.iter_mut().zip([transition]).for_each(|(all, transition)| all.push(transition));
    }
}

pub fn too_many_ways(space: &Space, instance: usize) -> Halt {
    let advice = match space.system.other {
        Some(_) => "give the variables that it counts with, and the fields that it reads, small ranges",
        None => {
            "a `for` over symmetric values is tried in every order if its rounds share a queue, a variable or a rule"
        }
    };
    let (name, most) = (space.system.name_of(instance), wire::MAX_OUTCOMES);
    Halt::Refused(format!("one step of {name} can go more ways than the limit of {most}; {advice}"))
}
