//! When a search ends, and where it tries partial-order reduction.
//!
//! Both are decided between two depths and by counts of states, so they do not depend on the clock or the threads.

use std::collections::BTreeSet;

use crate::step::Fault;

pub const SOON_AFTER: &str = "it stops soon after the first violation; `--all` searches on";

/// After the first violation, a search visits this many more states, or half as many again if that is more.
const STATES_AFTER_VIOLATION: u64 = 20_000;
/// The most that a search for shorter counterexamples spends: transitions, times the words of a state.
const SHORTENING_BUDGET: u64 = 10_000_000;

pub struct Plan<'a> {
    /// Whether it uses partial-order reduction.
    pub reduces: bool,
    pub goal: Goal<'a>,
}

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Whole,
    FirstViolation,
    /// Shortest runs to these faults, as far as that is cheap.
    Shorter(&'a BTreeSet<Fault>),
}

#[derive(Default)]
pub struct Progress {
    /// The states whose steps have been followed.
    pub states: u64,
    /// How many those were at the first violation.
    pub first_violation: Option<u64>,
}

impl Progress {
    /// Why the `next` states are not to be visited. `work` is what has been spent, and `has` tells the faults so far.
    pub fn stops(&self, goal: &Goal, next: u64, work: u64, has: impl Fn(&Fault) -> bool) -> Option<String> {
        let stops = match goal {
            Goal::Whole => false,
            Goal::FirstViolation => self
                .first_violation
                .is_some_and(|then| self.states + next > then + STATES_AFTER_VIOLATION.max(then / 2)),
            Goal::Shorter(faults) => {
                work + next * (work / self.states.max(1)) > SHORTENING_BUDGET || faults.iter().all(has)
            }
        };
        stops.then(|| SOON_AFTER.into())
    }
}

/// Pauses the reduction where it seldom finds a step to skip, so that it then costs little. To follow every step of a state
/// is always sound.
#[derive(Default)]
pub struct Throttle {
    /// The states, and the reduced ones among them, when the current sample began.
    sample: Option<(u64, u64)>,
    /// The states at which the next sample may begin.
    resumes_at: u64,
}

impl Throttle {
    const SAMPLE: u64 = 2000;

    /// Whether to reduce at the next depth, after so many states in all, and so many that had steps skipped.
    pub fn allows(&mut self, states: u64, reduced: u64) -> bool {
        if let Some((then, reduced_then)) = self.sample.take_if(|sample| states - sample.0 >= Self::SAMPLE)
            && 8 * (reduced - reduced_then) < states - then
        {
            self.resumes_at = 4 * states;
        }
        if states >= self.resumes_at {
            self.sample.get_or_insert((states, reduced));
        }
        self.sample.is_some()
    }
}
