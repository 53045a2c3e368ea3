//! What `--report` keeps of a check while it runs. That does not grow with the number of violations.

use std::collections::BTreeMap;

use tracemon_runtime::rules::Violation;

use super::groups::Groups;

/// Of each sentence or statement, how many violations are shown in full, and of how many more the lines are listed.
const SHOWN: usize = 10;
const LISTED: usize = 100;
const BINS: usize = 128;

/// What the page keeps of one check, as it runs.
pub struct Findings {
    pub groups: Groups,
    /// By rule and trace.
    pub histograms: BTreeMap<(u32, usize), Histogram>,
    pub errors: Vec<String>,
}

impl Default for Findings {
    fn default() -> Self {
        Self { groups: Groups::keeping(SHOWN, LISTED), histograms: BTreeMap::new(), errors: Vec::new() }
    }
}

impl Findings {
    pub fn violation(&mut self, violation: &Violation) {
        let trace = violation.line.or(violation.since).map_or(0, |line| line.trace());
        // A deadline that passed in silence is known only by where it started.
        let line = violation.line.or(violation.since.filter(|_| violation.in_silence));
        self.histograms.entry((violation.site.rule, trace)).or_default().add(line.map(|line| line.number()));
        self.groups.add(violation);
    }

    pub fn conclude(&mut self, record: Option<&[u8]>) {
        self.groups.conclude(record);
    }
}

/// Counts by line. The length of the trace is not known yet, so the bins double whenever a line is beyond them.
pub struct Histogram {
    pub bins: [u64; BINS],
    pub lines_per_bin: u64,
    pub last_line: u64,
    pub at_end: u64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { bins: [0; BINS], lines_per_bin: 1, last_line: 1, at_end: 0 }
    }
}

impl Histogram {
    /// Counts a violation at that line, or at the end.
    pub fn add(&mut self, line: Option<u64>) {
        let Some(line) = line else { return self.at_end += 1 };
        while line > self.lines_per_bin * BINS as u64 {
            self.bins = std::array::from_fn(|at| self.bins.get(2 * at..2 * at + 2).map_or(0, |pair| pair.iter().sum()));
            self.lines_per_bin *= 2;
        }
        self.bins[((line - 1) / self.lines_per_bin) as usize] += 1;
        self.last_line = self.last_line.max(line);
    }
}
