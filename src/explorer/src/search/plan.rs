//! When a search ends, and where it tries partial-order reduction.
//!
//! Both are decided between two depths and by counts of states, so they do not depend on the clock or the threads.

use std::collections::BTreeSet;

use crate::state::Layout;
use crate::step::Fault;

pub const SOON_AFTER: &str = "it stops soon after the first violation; `--all` searches on";

/// After the first violation, a search visits this many more states, or half as many again if that is more.
const STATES_AFTER_VIOLATION: u64 = 10_000;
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
    /// Runs to all of these.
    Reach(&'a BTreeSet<Fault>),
}

#[derive(Default)]
pub struct Progress {
    /// The states whose steps have been followed.
    pub states: u64,
    /// How many those were at the first violation.
    pub first_violation: Option<u64>,
}

impl Progress {
    /// Why the `next` states are not to be visited. `work` is what has been spent, and `has` says whether a fault has
    /// been found.
    pub fn stops(&self, goal: &Goal, next: u64, work: u64, has: impl Fn(&Fault) -> bool) -> Option<String> {
        let stops = match goal {
            Goal::Whole => false,
            Goal::Reach(faults) => faults.iter().all(has),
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
    /// The states that have been tried in this sample, and how many had been reduced before it.
    tried: u64,
    reduced_before: u64,
    /// The last sample has not paid off. The next begins at this many states.
    resumes_at: Option<u64>,
}

/// The states of one depth in which the reduction is tried: one in so many, or none.
#[derive(Clone, Copy)]
pub struct Share(Option<u64>);

impl Share {
    pub const NONE: Self = Self(None);

    #[inline]
    pub fn has(self, layout: &Layout, state: &[u64]) -> bool {
        self.0.is_some_and(|every| every == 1 || layout.repeatable_hash(state).is_multiple_of(every))
    }
}

impl Throttle {
    const SAMPLE: u64 = 1000;

    /// For the `next` states, after so many `states` in all, of which `reduced` had steps skipped.
    pub fn share(&mut self, states: u64, next: u64, reduced: u64) -> Share {
        if self.tried >= Self::SAMPLE {
            let pays = 2 * (reduced - self.reduced_before) >= self.tried;
            *self = Self { tried: 0, reduced_before: reduced, resumes_at: (!pays).then_some(2 * states) };
        }
        let every = match self.resumes_at {
            None => 1,
            Some(start) if states >= start => (next / Self::SAMPLE).max(1),
            Some(_) => return Share::NONE,
        };
        self.tried += next / every;
        Share(Some(every))
    }
}
