//! The messages that `other` has sent.
//!
//! `other` has no state, and its messages are never used up, so a step of it only adds to what others can do. It loses
//! nothing to make all its steps at once, whenever a shared variable has changed. The messages so far are in the state.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use tracemon_compiler::automata::{Datum, EventId};
use tracemon_compiler::eval::{Env, Outer, Row};

use super::block::{Effect, LoopStates, Run, StateView};
use super::interpreter::{Fate, Transition, Trigger, too_many_ways};
use crate::state::wire::MAX_OUTCOMES;
use crate::system::other::Other;
use crate::{Halt, Space};

/// All that `other` can do while the shared variables have certain values.
#[derive(Default)]
pub struct OtherSteps {
    /// Each is a receiver, an event and its fields.
    messages: BTreeSet<Datum>,
    /// For each check that it can break by itself, one step that does.
    pub breaches: Vec<Transition>,
}

/// By the values of the shared variables that `other` reads.
pub type StepsByReads = HashMap<Vec<Datum>, Arc<OtherSteps>>;

#[derive(Default)]
pub struct Pool {
    /// Those that this thread has used, which it finds without a lock.
    steps: StepsByReads,
    /// The pool that an earlier one becomes with those steps.
    filled: HashMap<(u64, usize), u64>,
    nothing: Arc<OtherSteps>,
}

pub struct Offers(Option<Arc<Datum>>);

impl Offers {
    pub fn to(&self, instance: usize) -> impl Iterator<Item = (EventId, &[Datum])> {
        let all = self.0.iter().flat_map(|pool| pool.members()).map(Datum::parts);
        all.filter(move |parts| parts[0].int() == instance as i64)
            .map(|parts| (EventId(parts[1].int() as usize), &parts[2..]))
    }
}

impl Pool {
    pub fn offers(&self, space: &Space, state: &[u64]) -> Offers {
        Offers(space.layout.pool.as_ref().map(|cell| space.values.get(cell.word(state))))
    }

    /// Gives the first state its pool.
    pub fn open(&mut self, space: &Space, state: &mut [u64]) -> Result<(), Halt> {
        let Some(cell) = &space.layout.pool else { return Ok(()) };
        cell.write(state, 0, &Datum::Set(Box::default()), &space.values)?;
        let shared: Vec<Datum> = space.shared(state).collect();
        self.fill(space, state, &shared)
    }

    /// Adds what `other` can send now. `registers` start with the shared ones.
    pub fn fill(&mut self, space: &Space, state: &mut [u64], registers: &[Datum]) -> Result<(), Halt> {
        let Some(cell) = &space.layout.pool else { return Ok(()) };
        let (before, steps) = (cell.word(state), self.steps(space, registers)?);
        let after = self.filled.entry((before, Arc::as_ptr(&steps).addr())).or_insert_with(|| {
            let all = space.values.get(before).members().chain(&steps.messages).cloned().collect();
            space.values.number(&Datum::Set(Box::new(all)))
        });
        cell.coding.write_word(state, cell.at, *after)
    }

    pub fn steps(&mut self, space: &Space, registers: &[Datum]) -> Result<Arc<OtherSteps>, Halt> {
        let (system, shared) = (space.system, &registers[..space.layout.shared.len()]);
        let Some(other) = &system.other else { return Ok(self.nothing.clone()) };
        let read: Vec<Datum> = other.reads.iter().map(|&at| shared[at].clone()).collect();
        if let Some(steps) = self.steps.get(&read) {
            return Ok(steps.clone());
        }
        let all = || other.steps.lock().expect("no search panics");
        let known = all().get(&read).cloned();
        let steps = match known {
            Some(steps) => steps,
            None => {
                let steps = Arc::new(OtherSteps::new(space, other, shared)?);
                all().entry(read.clone()).or_insert(steps).clone()
            }
        };
        Ok(self.steps.entry(read).or_insert(steps).clone())
    }
}

impl OtherSteps {
    fn new(space: &Space, other: &Other, shared: &[Datum]) -> Result<Self, Halt> {
        let mut steps = Self::default();
        for (number, instance) in space.system.instances.iter().enumerate().filter(|it| it.1.is_abstract) {
            (0..other.handlers[instance.process].len())
                .try_for_each(|handler| steps.add(space, number, handler, shared))?;
        }
        Ok(steps)
    }

    fn add(&mut self, space: &Space, number: usize, handler: usize, shared: &[Datum]) -> Result<(), Halt> {
        let (system, instance) = (space.system, &space.system.instances[number]);
        let (automaton, choices, mut rounds) =
            (&system.process(instance.process).automaton, RefCell::default(), LoopStates::default());
        let (key, block) =
            (&space.prepared.keys[number], &space.prepared.processes[instance.process].abstract_blocks[handler]);
        let env = Env {
            key,
            outer: &Outer::World(&StateView { space, state: &[], choices: &choices, sender: None }),
            ..Env::EMPTY
        };
        for _ in 0..20 * MAX_OUTCOMES {
            space.go_on()?;
            let (mut run, mut registers) = (Run::new(space, &choices, &mut rounds, true), shared.to_vec());
            registers.resize(
                automaton.registers.len() + system.fields(&automaton.edges[handler].on).len(),
                Datum::default(),
            );
            run.block(block, &env, &mut Row::boxed(registers));
            for effect in run.effects.iter().filter(|_| run.fault.is_none() && !run.is_idle) {
                match effect {
                    Effect::Event(event, fields, Some(to)) if !system.instances[*to].is_abstract => {
                        let address = [*to, event.0].map(|number| Datum::Int(number as i64));
                        self.messages.insert(Datum::tuple(address.into_iter().chain(fields.iter().cloned())));
                    }
                    Effect::Broke(_) if self.breaches.iter().all(|transition| !transition.effects.contains(effect)) => {
                        let (trigger, effects) = (Trigger::Other(handler), run.effects.clone());
                        self.breaches.push(Transition {
                            instance: number,
                            fate: Fate::Removed,
                            trigger,
                            edge: Some(handler),
                            effects,
                            fault: None,
                        });
                    }
                    _ => {}
                }
            }
            if rounds.is_full() {
                break;
            } else if !choices.borrow_mut().advance() {
                return Ok(());
            }
        }
        Err(too_many_ways(space, number, handler))
    }
}
