//! From one state to the next ones: an engine makes the processes' steps, and the rules see their events.

mod ample;
pub mod block;
mod data;
mod evaluator;
pub mod first;
pub mod interpreter;
mod memo;
pub mod pool;
mod prepared;
pub mod render;
pub mod replay;
pub mod rules;

use evaluator::Evaluator;
use interpreter::Interpreter;
pub use prepared::Prepared;
use tracemon_compiler::automata::{Claim, Datum};

use super::found::Place;
use super::native::Engine;
use super::reduce::Closure;
use super::state::symmetry::Renamer;
use super::state::wire;
use super::{Halt, Space};

/// In a trail, the check that an event has broken. Only the interpreter writes it.
const BROKE: u64 = 1 << 62;

/// Something that is reported once, however often it happens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fault {
    Deadlock,
    /// Some processes wait only for each other, while others can go on.
    PartialDeadlock,
    /// Each has a process and its state.
    Unhandled(usize, usize, usize),
    Range(usize, usize, Place),
    Assert(usize, usize, Place),
    /// Each has a check: it is violated; an expression of it has no value; what it asks to be possible has happened.
    Violated(usize),
    Error(usize),
    Met(usize),
    /// A step has taken the handler of this process that starts at this edge.
    Taken(usize, usize),
}

impl Fault {
    /// Whether it is something wrong, and not only something that was looked for.
    pub fn is_violation(&self) -> bool {
        !matches!(self, Self::Met(_) | Self::Taken(..))
    }
}

/// A step that leads to a state.
#[derive(Clone, Copy)]
pub struct Move {
    /// That of its [record](wire::header).
    pub header: u64,
    /// Its number among the engine's records.
    pub record: u32,
    /// Another way of the same step has had the same outcome.
    pub is_twin: bool,
    /// A mock sends or a queue loses a message, which no fairness makes happen.
    pub is_optional: bool,
    /// Partial-order reduction leaves it for a later state.
    pub is_skipped: bool,
    /// Where its events end among [`Expansion::events`].
    pub events_end: u32,
}

impl Move {
    #[inline]
    pub fn instance(&self) -> usize {
        wire::parts(self.header).0
    }

    #[inline]
    pub fn is_loss(&self) -> bool {
        self.header & wire::IS_LOSS != 0
    }
}

#[derive(Clone, Default)]
pub struct Expansion {
    pub moves: Vec<Move>,
    /// The state after each move.
    pub states: Vec<u64>,
    /// The numbers of the events that rules have seen.
    pub events: Vec<u64>,
    /// Each with the record that has it, unless it is the state's own.
    pub faults: Vec<(Fault, Option<u32>)>,
    /// The headers of the steps that lead to no state.
    pub stuck: Vec<u64>,
}

impl Expansion {
    /// The events of the move at this position.
    pub fn events_of(&self, at: usize) -> &[u64] {
        let start = at.checked_sub(1).map_or(0, |before| self.moves[before].events_end);
        &self.events[start as usize..self.moves[at].events_end as usize]
    }

    /// Whether no process can step. Nobody can count on a loss to change that.
    pub fn is_end(&self) -> bool {
        self.moves.iter().all(Move::is_loss) && self.stuck.is_empty()
    }

    /// Whether it ends here if the mocks stay silent.
    pub fn may_end(&self) -> bool {
        self.moves.iter().all(|each| each.is_optional) && self.stuck.is_empty()
    }
}

/// What a thread needs to expand states.
pub struct Worker<'a> {
    space: &'a Space<'a>,
    interpreter: Interpreter<'a>,
    engine: Option<Engine<'a>>,
    renamer: Renamer,
    closure: Closure,
    /// For each instance, `true`; and whether its steps are wanted just now.
    everyone: Vec<bool>,
    wanted: Vec<bool>,
    /// The steps that have been worked out, whether or not a search has followed them.
    pub work: u64,
    evaluator: Evaluator<'a>,
    /// The properties that one state can decide: a check, a property, its arguments, and whether it is a `possibly`.
    claims: Vec<(usize, usize, &'a [Datum], bool)>,
}

impl<'a> Worker<'a> {
    pub fn new(space: &'a Space<'a>) -> Self {
        let model = &space.system.program.model;
        let claims =
            space.system.claims().filter_map(|(check, property, arguments)| match model.properties[property].claim {
                Claim::Temporal(_) => None,
                ref claim => Some((check, property, arguments, *claim == Claim::Possibly)),
            });

        Self {
            space,
            interpreter: Interpreter::new(space),
            engine: Engine::new(space),
            renamer: Renamer::default(),
            closure: Closure::new(space),
            everyone: vec![true; space.system.instances.len()],
            wanted: vec![false; space.system.instances.len()],
            work: 0,
            evaluator: Evaluator::new(space),
            claims: claims.collect(),
        }
    }

    /// The atoms of a property that hold in `state`, unless one has no value.
    pub fn label(&mut self, state: &[u64], property: usize, arguments: &[Datum]) -> Option<u64> {
        match &mut self.engine {
            Some(engine) => engine.label(state, property, arguments),
            None => self.interpreter.label(state, property, arguments).ok(),
        }
    }

    pub fn found(&self) -> &Expansion {
        &self.evaluator.found
    }

    pub fn taken(&self) -> &[bool] {
        &self.evaluator.taken
    }

    /// Whether a queue of this process has held a step back in any state so far.
    pub fn was_full(&self, process: usize) -> bool {
        self.interpreter.was_full[process]
            || self.engine.as_ref().is_some_and(|engine| engine.was_full()[process].get())
    }

    pub fn expand(&mut self, state: &[u64]) -> Result<(), Halt> {
        self.expand_sized::<0>(state)?;
        let is_deadlocked = self.has_partial_deadlock(state);
        self.evaluator.found.faults.extend(is_deadlocked.then_some((Fault::PartialDeadlock, None)));
        Ok(())
    }

    /// All the steps of `state` must have been listed last.
    pub fn has_partial_deadlock(&mut self, state: &[u64]) -> bool {
        self.closure.deadlocked(self.space, state, &self.evaluator.found).is_some()
    }

    /// As [`Self::expand`], but it does not look for a partial deadlock. `WORDS` is the size of a state, or 0 if it is not known at compile time.
    #[inline]
    pub fn expand_sized<const WORDS: usize>(&mut self, state: &[u64]) -> Result<(), Halt> {
        self.list_steps::<WORDS>(state, true)?;
        self.judge(state, true);
        Ok(())
    }

    /// The same, but it does not look for the faults of the state itself.
    pub fn list_all(&mut self, state: &[u64]) -> Result<(), Halt> {
        self.list_steps::<0>(state, true)
    }

    /// Works out the steps of all instances, or only of the wanted ones.
    #[inline]
    fn list_steps<const WORDS: usize>(&mut self, state: &[u64], of_all: bool) -> Result<(), Halt> {
        let wanted = if of_all { &self.everyone } else { &self.wanted };
        match self.engine.as_mut().and_then(|engine| engine.expand(state, wanted)) {
            Some(records) => self.evaluator.read::<WORDS>(state, records)?,
            None => {
                self.interpreter.expand(state, wanted)?;
                self.evaluator.read::<0>(state, &self.interpreter.out)?;
            }
        }
        self.work += self.evaluator.found.moves.len() as u64;
        Ok(())
    }

    /// Adds the faults of the state itself. Only if `has_all_steps` can it tell that processes have none.
    #[inline]
    fn judge(&mut self, state: &[u64], has_all_steps: bool) {
        if has_all_steps && self.evaluator.found.may_end() {
            self.evaluator.end(state);
        }
        if self.space.notes_handlers {
            let (system, Expansion { moves, faults, .. }) = (self.space.system, &mut self.evaluator.found);
            faults.extend(moves.iter().filter(|it| !it.is_loss()).map(|it| {
                let process = system.instances[it.instance()].process;
                (Fault::Taken(process, system.handler_of(process, wire::parts(it.header).2)), Some(it.record))
            }));
        }
        for at in 0..self.claims.len() {
            let (check, property, arguments, is_possibly) = self.claims[at];
            let fault = match self.label(state, property, arguments) {
                None => Fault::Error(check),
                Some(1) if is_possibly => Fault::Met(check),
                Some(0) if !is_possibly => Fault::Violated(check),
                Some(_) => continue,
            };
            self.evaluator.found.faults.push((fault, None));
        }
        // `other` does what no process would, and has no state that could be stuck.
        if self.space.system.other.is_some() {
            self.evaluator.found.faults.retain(|fault| !matches!(fault.0, Fault::Deadlock | Fault::Assert(..)));
        }
    }

    /// Renames `state` to the one that stands for its class.
    pub fn canonise(&mut self, state: &mut [u64]) -> Result<(), Halt> {
        self.space.symmetry.as_ref().map_or(Ok(()), |symmetry| self.renamer.canonise(symmetry, self.space, state))
    }

    /// The same for each state that [`Self::expand`] has found, but for `source` itself.
    pub fn canonise_found(&mut self, source: &[u64]) -> Result<(), Halt> {
        let Some(symmetry) = &self.space.symmetry else { return Ok(()) };
        let mut others = self.evaluator.found.states.chunks_mut(source.len()).filter(|state| *state != source);
        others.try_for_each(|state| self.renamer.canonise(symmetry, self.space, state))
    }
}
