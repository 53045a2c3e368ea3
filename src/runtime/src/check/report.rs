//! What a [`Monitor`](super::Monitor) tells the program that it is in.

#![warn(missing_docs)]

use std::fmt;

use super::{Outline, Summary, Verdict};
use crate::value::Value;

/// A violation, or something that kept an event from being judged. `Display` gives it on one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Which of the two it is.
    pub kind: FindingKind,
    /// The rule's name. `None` for an error in the event itself.
    pub rule: Option<String>,
    /// The `.mon` file and the line of the sentence or statement that found it.
    pub source: Option<(&'static str, u32)>,
    /// The number, from 1, of the event that made it certain. `None` if time alone did, or the end of the run.
    pub event: Option<u64>,
    /// The number of the event that opened the obligation or entered the state.
    pub since: Option<u64>,
    /// The rule's key, and the names that the sentence's left side bound.
    pub key: Vec<(String, Value)>,
    /// What was expected, or what went wrong. It may quote the events' fields as they are.
    pub message: String,
}

/// What a [`Finding`] means for the rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingKind {
    /// A rule is broken.
    Violation,
    /// A field is outside its type, a `time` is too far behind, or an expression has no value.
    Error,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut text = match (self.kind, &self.rule) {
            (FindingKind::Violation, Some(rule)) => format!("{rule} is violated"),
            (_, Some(rule)) => format!("error in {rule}"),
            (_, None) => "error".into(),
        };
        text.extend(self.event.map(|event| format!(" at event {event}")));
        let key = self.key.iter().map(|(name, value)| format!("{name} = {value:#}"));
        let since = self.since.map(|since| format!("since event {since}"));
        let details: Vec<_> =
            key.chain(since).chain(self.source.map(|(file, line)| format!("{file}:{line}"))).collect();
        text += &format!(": {}", self.message);
        text.extend((!details.is_empty()).then(|| format!(" ({})", details.join(", "))));
        // This ends up in a log, where a field's text must not start a line of its own.
        text.chars().try_for_each(|c| if c.is_control() { c.escape_default().fmt(f) } else { c.fmt(f) })
    }
}

/// How a run went. `Display` gives its findings, and a verdict for each rule.
#[derive(Clone, Debug)]
#[must_use = "nothing else tells of an obligation that is open at the end"]
pub struct Report {
    outline: Outline,
    summary: Summary,
    findings: Vec<Finding>,
    is_complete: bool,
}

impl Report {
    /// How many findings a monitor keeps until the end, so that its memory does not grow with them.
    pub const KEPT: usize = 100;

    pub(super) fn new(outline: Outline, summary: Summary, findings: Vec<Finding>, is_complete: bool) -> Self {
        Self { outline, summary, findings, is_complete }
    }

    /// Whether there was no violation and no error; at least one of the rules that need exercise got it; and, unless
    /// the run was [cut off](super::Monitor::finish_open), nothing is still waiting for its deadline.
    pub fn is_ok(&self) -> bool {
        self.violations() == 0 && self.errors() == 0 && !self.shows_nothing() && !self.owes()
    }

    /// For the end of a test.
    ///
    /// # Panics
    ///
    /// With the whole report, unless it [is ok](Self::is_ok).
    #[track_caller]
    pub fn assert_ok(&self) {
        assert!(self.is_ok(), "{self}");
    }

    /// The verdict on the rule of this name, if there is one. One that an error may have affected is [unknown](Verdict::Unknown).
    pub fn verdict(&self, rule: &str) -> Option<Verdict> {
        self.verdicts().find(|each| each.0 == rule).map(|each| each.1)
    }

    /// Each rule's name and verdict, in the order of the file.
    pub fn verdicts(&self) -> impl Iterator<Item = (&str, Verdict)> {
        let rules = self.outline.rules.iter().enumerate();
        rules.map(|(number, rule)| (rule.name.as_str(), self.summary.verdict(&self.outline, number)))
    }

    /// The first [`KEPT`](Self::KEPT) findings of the run, and then all that its end has made certain.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// How many violations there were in all.
    pub fn violations(&self) -> u64 {
        self.summary.tallies.iter().map(|tally| tally.violations).sum()
    }

    /// How many errors there were in all.
    pub fn errors(&self) -> u64 {
        self.summary.errors
    }

    fn shows_nothing(&self) -> bool {
        self.summary.shows_nothing(&self.outline, 0..self.outline.rules.len())
    }

    /// A run that is over will meet no deadline, though the clock has not passed it yet.
    fn owes(&self) -> bool {
        self.is_complete && self.summary.tallies.iter().any(|tally| tally.pending > 0)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shown = &self.findings[..self.findings.len().min(Self::KEPT)];
        shown.iter().try_for_each(|finding| writeln!(f, "{finding}"))?;
        if let more @ 1.. = self.violations() + self.errors() - shown.len() as u64 {
            writeln!(f, "and {more} more")?;
        } else if self.shows_nothing() {
            writeln!(f, "no rule was exercised")?;
        } else if self.owes() {
            writeln!(f, "the run has ended while an event was still expected")?;
        }
        let width = self.verdicts().map(|(rule, _)| rule.len()).max().unwrap_or(0);
        self.verdicts().try_for_each(|(rule, verdict)| writeln!(f, "{rule:width$}  {verdict}"))
    }
}
