//! Follows one run on the interpreter, which knows all about each step.

use super::interpreter::Transition;
use super::{Expansion, Fault, Worker};
use crate::{Halt, Space};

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
}

impl<'a> Replay<'a> {
    pub fn new(space: &'a Space<'a>, first: usize) -> Result<Self, Halt> {
        Self::at(space, space.firsts.state(first))
    }

    pub fn at(space: &'a Space<'a>, state: &[u64]) -> Result<Self, Halt> {
        let (mut worker, state) = (Worker { engine: None, ..Worker::new(space) }, state.to_vec());
        worker.interpreter.transitions = Some(Vec::new());
        worker.expand(&state)?;
        Ok(Self { worker, state })
    }

    /// The steps that are possible now, and the faults among them.
    pub fn found(&self) -> &Expansion {
        self.worker.found()
    }

    /// By their records.
    pub fn transitions(&self) -> &[Transition] {
        self.worker.interpreter.transitions.as_deref().unwrap_or_default()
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
        self.worker.expand(&next)?;
        Ok(std::mem::replace(&mut self.state, next))
    }
}
