//! Follows one run on the interpreter, which knows all about each step.

use std::collections::HashMap;

use super::interpreter::Transition;
use super::{Expansion, Fault, Worker};
use crate::{Halt, Space};

/// The steps of a state are remembered until so many words are in use, where a step counts as [`STEP_WORDS`] and its state.
const MAX_REMEMBERED: usize = 1 << 21;
const STEP_WORDS: usize = 64;

/// A run, by the number of its first state and the record of each step.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Path {
    pub first: usize,
    pub records: Vec<u32>,
}

/// A run that ends in a fault.
#[derive(Clone)]
pub struct Witness {
    pub fault: Fault,
    pub path: Path,
    /// Whether the fault is the last step's, and not the last state's.
    pub is_step: bool,
}

pub struct Replay<'a> {
    pub worker: Worker<'a>,
    pub state: Vec<u64>,
    /// Only for a long run.
    pub memory: Option<Memory>,
}

/// The steps of the states that a run has been in, since it may well come back to them. It has no state with a fault or
/// without a step, since only the worker can explain those.
#[derive(Default)]
pub struct Memory {
    numbers: HashMap<Vec<u64>, usize>,
    steps: Vec<(Expansion, Vec<Transition>)>,
    words: usize,
    /// The number of the current state, if the worker has not expanded it this time.
    current: Option<usize>,
}

impl<'a> Replay<'a> {
    pub fn new(space: &'a Space<'a>, first: usize) -> Result<Self, Halt> {
        Self::at(space, space.firsts.state(first))
    }

    pub fn at(space: &'a Space<'a>, state: &[u64]) -> Result<Self, Halt> {
        let (mut worker, state) = (Worker { engine: None, ..Worker::new(space) }, state.to_vec());
        worker.interpreter.transitions = Some(Vec::new());
        worker.expand(&state)?;
        Ok(Self { worker, state, memory: None })
    }

    fn remembered(&self) -> Option<&(Expansion, Vec<Transition>)> {
        self.memory.as_ref().and_then(|memory| memory.steps.get(memory.current?))
    }

    /// The steps that are possible now, and the faults among them.
    pub fn found(&self) -> &Expansion {
        self.remembered().map_or(self.worker.found(), |steps| &steps.0)
    }

    /// By their records.
    pub fn transitions(&self) -> &[Transition] {
        let own = self.worker.interpreter.transitions.as_deref().unwrap_or_default();
        self.remembered().map_or(own, |steps| &steps.1)
    }

    /// The state that a record leads to, with the events that rules see. One that faults changes nothing.
    pub fn outcome(&self, record: u32) -> (&[u64], &[u64]) {
        let (found, words) = (self.found(), self.state.len());
        let moved = found.moves.iter().position(|each| each.record == record);
        moved.map_or((&self.state, &[]), |at| (&found.states[at * words..][..words], found.events_of(at)))
    }

    /// Makes the step of this record, and returns the state before it.
    pub fn step(&mut self, record: u32) -> Result<Vec<u64>, Halt> {
        let next = self.outcome(record).0.to_vec();
        self.expand(&next)?;
        Ok(std::mem::replace(&mut self.state, next))
    }

    fn expand(&mut self, state: &[u64]) -> Result<(), Halt> {
        let Some(memory) = &mut self.memory else { return self.worker.expand(state) };
        memory.current = memory.numbers.get(state).copied();
        if memory.current.is_none() {
            self.worker.expand(state)?;
            let (found, transitions) = (self.worker.found(), self.worker.interpreter.transitions.as_ref());
            if memory.words < MAX_REMEMBERED && found.faults.is_empty() && !found.is_end() {
                memory.words += found.moves.len() * STEP_WORDS + found.states.len();
                memory.numbers.insert(state.into(), memory.steps.len());
                memory.steps.push((found.clone(), transitions.cloned().unwrap_or_default()));
            }
        }
        Ok(())
    }
}
