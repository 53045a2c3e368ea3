//! The order of the findings of one moment. It does not depend on which shards they come from.

use std::collections::HashMap;

use super::{Found, Site, TraceError, Violation};

/// What a violation is sorted by among the others of its moment.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Precedence {
    /// The sentence or machine that found it.
    pub part: Site,
    /// A hash of the instance's key.
    pub instance: u64,
    /// That of the obligation or the instance. See [`Mark::age`](super::Mark::age).
    pub age: u64,
}

/// Findings that wait until their moment is over.
#[derive(Default)]
pub(crate) struct Waiting {
    violations: Vec<(Precedence, Violation)>,
    /// One for each sentence or machine: that whose message comes first in the alphabet.
    faults: Vec<TraceError>,
}

impl Waiting {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.violations.is_empty() && self.faults.is_empty()
    }

    pub fn violations(&self) -> usize {
        self.violations.len()
    }

    pub fn add(&mut self, precedence: Precedence, found: Found) {
        match found {
            Ok(violation) => self.violations.push((precedence, violation)),
            Err(fault) => match self.faults.binary_search_by_key(&fault.site, |known| known.site) {
                Ok(at) if fault.message < self.faults[at].message => self.faults[at] = fault,
                Ok(_) => {}
                Err(at) => self.faults.insert(at, fault),
            },
        }
    }

    pub fn take_faults(&mut self) -> impl Iterator<Item = (Precedence, Found)> {
        self.faults.drain(..).map(|fault| (Precedence::default(), Err(fault)))
    }

    /// By rule, then oldest instance first, then by sentence, and then oldest first.
    pub fn take_violations(&mut self) -> impl Iterator<Item = (Precedence, Found)> {
        if self.violations.len() > 1 {
            let mut ages = HashMap::<_, _, foldhash::fast::RandomState>::default();
            for (Precedence { part, instance, age }, _) in &self.violations {
                let oldest = ages.entry((part.rule, *instance)).or_insert(*age);
                *oldest = *age.min(oldest);
            }
            self.violations.sort_by_cached_key(|(Precedence { part, instance, age }, _)| {
                (part.rule, ages[&(part.rule, *instance)], *part, *age)
            });
        }
        self.violations.drain(..).map(|(precedence, violation)| (precedence, Ok(violation)))
    }
}
