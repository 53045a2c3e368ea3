//! A look at the rules between two events: how much each holds, which lines it refers to, and which edges it has taken.

use std::cell::Cell;

use super::Part;

/// Something that one part of a rule can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Covered {
    /// The E2 of `require` has come, or its E3 has mattered.
    Granted,
    Revoked,
    /// An event has broken the sentence; or a deadline, or the end of the trace.
    Broken,
    Overdue,
    /// An edge of a machine, or of a sentence's left side.
    Edge(usize),
    /// An edge of the Q of `next`, or of the P of `follows`.
    Consequent(usize),
    /// That automaton could not go on from this state.
    Stuck(usize),
    /// This probe has found an obligation.
    Probe(usize),
}

impl Covered {
    /// Its place among a part's counters.
    #[inline(always)]
    pub const fn index(self) -> usize {
        match self {
            Self::Granted => 0,
            Self::Revoked => 1,
            Self::Broken => 2,
            Self::Overdue => 3,
            Self::Edge(number) => 4 + 4 * number,
            Self::Consequent(number) => 5 + 4 * number,
            Self::Stuck(number) => 6 + 4 * number,
            Self::Probe(number) => 7 + 4 * number,
        }
    }
}

/// The counters of a generated part.
pub struct Counters<const N: usize>(pub [Cell<u64>; N]);

impl<const N: usize> Default for Counters<N> {
    fn default() -> Self {
        Self([const { Cell::new(0) }; N])
    }
}

/// How often one part has done each thing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Taken(Vec<u64>);

impl Taken {
    pub fn count(&self, covered: Covered) -> u64 {
        self.0.get(covered.index()).copied().unwrap_or(0)
    }

    fn add(&mut self, counts: impl ExactSizeIterator<Item = u64>) {
        self.0.resize(self.0.len().max(counts.len()), 0);
        self.0.iter_mut().zip(counts).for_each(|(own, more)| *own += more);
    }

    pub fn absorb(&mut self, other: &Self) {
        self.add(other.0.iter().copied());
    }
}

#[derive(Clone, Debug, Default)]
pub struct RuleSurvey {
    /// Machines' instances, partial matches, windows and facts.
    pub instances: u64,
    /// What must still happen. An instance in a state that must be left counts here too.
    pub obligations: u64,
    pub parts: Vec<Taken>,
}

#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub rules: Vec<RuleSurvey>,
    /// The lines that a later violation may name as its `since`, if they are wanted.
    pub(crate) lines: Option<Vec<u64>>,
    /// The rule and the number of the part that is being looked at, unless a group has just begun.
    pub(crate) place: Option<(usize, usize)>,
}

impl Survey {
    pub(crate) fn new(rules: usize, wants_lines: bool) -> Self {
        Self { rules: vec![RuleSurvey::default(); rules], lines: wants_lines.then(Vec::new), place: None }
    }

    /// How many instances and obligations there are in all.
    pub fn rows(&self) -> u64 {
        self.rules.iter().map(|rule| rule.instances + rule.obligations).sum()
    }

    /// Adds the next part, with its numbers of `instances` and `obligations`.
    #[inline]
    pub(super) fn part(&mut self, part: &impl Part, instances: usize, obligations: usize) {
        self.begin(part.site().rule as usize, part.counters(), instances, obligations);
    }

    fn begin(&mut self, rule: usize, counters: &[Cell<u64>], instances: usize, obligations: usize) {
        let number = self.place.filter(|place| place.0 == rule).map_or(0, |place| place.1 + 1);
        self.place = Some((rule, number));
        let own = &mut self.rules[rule];
        own.parts.resize_with(own.parts.len().max(number + 1), Taken::default);
        own.parts[number].add(counters.iter().map(Cell::get));
        (own.instances, own.obligations) = (own.instances + instances as u64, own.obligations + obligations as u64);
    }

    #[inline]
    pub(super) fn lines(&mut self, lines: impl Iterator<Item = u64>) {
        if let Some(all) = &mut self.lines {
            all.extend(lines);
        }
    }
}
