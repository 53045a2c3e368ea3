//! Which edges a check has taken, for `--report`.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use tracemon_automata::Program;

/// Something that one part of a rule can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    /// An edge of a machine, or of a sentence's left side.
    Edge(usize),
    /// An edge of the Q of `next`, or of the P of `follows`.
    Consequent(usize),
    /// That automaton could not go on from this state.
    Stuck(usize),
    /// This probe has found an obligation.
    Probe(usize),
    /// The E2 of `require` has come, or its E3 has mattered.
    Granted,
    Revoked,
    /// An event has broken the sentence; or a deadline, or the end of the trace.
    Broken,
    Overdue,
}

#[derive(Default)]
struct Counts {
    counts: HashMap<Mark, u64, foldhash::fast::RandomState>,
    is_between_events: bool,
}

/// What one part has done. Threads take turns at the rules, so the lock is never contended.
#[derive(Default)]
pub struct Taken(Mutex<Counts>);

impl Taken {
    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("no rule panics")
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn add(&self, mark: Mark) {
        let mut all = self.lock();
        let mark = if mark == Mark::Broken && all.is_between_events { Mark::Overdue } else { mark };
        *all.counts.entry(mark).or_default() += 1;
    }

    pub(crate) fn set_between_events(&self, is_between: bool) {
        self.lock().is_between_events = is_between;
    }

    pub fn count(&self, mark: Mark) -> u64 {
        self.lock().counts.get(&mark).copied().unwrap_or(0)
    }
}

/// For each rule, for each of its parts. It adds up over traces.
pub struct Coverage(pub Vec<Vec<Taken>>);

impl Coverage {
    pub fn new(program: &Program) -> Self {
        Self(program.rules.iter().map(|rule| rule.parts.iter().map(|_| Taken::default()).collect()).collect())
    }
}
