//! The last stage: findings are counted, and go to the sink.

use super::Summary;
use crate::read::ReadError;
use crate::rules::{Found, Line, Moment, Outlet, Sink, Stop, Tally, TraceError};

/// How much has been found.
pub(super) struct Counts {
    /// For each rule.
    violations: Vec<u64>,
    pub errors: u64,
}

impl Counts {
    pub fn new(rules: usize) -> Self {
        Self { violations: vec![0; rules], errors: 0 }
    }

    pub fn add(&mut self, found: &Found) {
        match found {
            Ok(violation) => self.violations[violation.site.rule as usize] += 1,
            Err(_) => self.errors += 1,
        }
    }

    /// Puts the counts into `summary`, with what the rules have told of themselves `at_end`.
    pub fn sum_up(&self, at_end: &[Tally], summary: &mut Summary) {
        let tally = |(rule, &violations)| Tally { violations, ..at_end.get(rule).copied().unwrap_or_default() };
        (summary.errors, summary.tallies) = (self.errors, (0_usize..).zip(&self.violations).map(tally).collect());
    }
}

pub(super) struct Exit<'a> {
    sink: &'a mut dyn Sink,
    pub counts: Counts,
    /// The sink has had findings since their last conclusion.
    has_news: bool,
    stop: Option<Stop>,
}

impl<'a> Exit<'a> {
    pub fn new(sink: &'a mut dyn Sink, rules: usize) -> Self {
        Self { sink, counts: Counts::new(rules), has_news: false, stop: None }
    }

    /// Ends the findings that were made at `record`, or at none.
    pub fn conclude(&mut self, record: Option<&[u8]>) {
        if std::mem::take(&mut self.has_news) {
            self.sink.conclude(record);
        }
    }

    /// Tells the sink that it has all that has been judged. Returns whether it wants more.
    pub fn pause(&mut self) -> bool {
        self.stop = self.stop.take().or(self.sink.pause().err());
        self.stop.is_none()
    }

    /// Reports why the check has ended before `line`, or in the reading after it. Returns whether it has.
    pub fn explain_stop(&mut self, line: Line, failure: Option<ReadError>) -> bool {
        let is_cut_short = failure.is_some() || self.stop.is_some();
        let refusal = match self.stop.take() {
            Some(Stop::Because(message)) => Some(ReadError { lines_ahead: 0, message }),
            _ => None,
        };
        if let Some(ReadError { lines_ahead, message }) = refusal.or(failure) {
            let line = Some(Line(line.0 + lines_ahead as u64));
            self.take(Moment::default(), Err(TraceError { line, site: None, is_fatal: true, message }));
            self.conclude(None);
        }
        is_cut_short
    }
}

impl Outlet for Exit<'_> {
    fn take(&mut self, moment: Moment, found: Found) {
        self.counts.add(&found);
        self.has_news = true;
        self.sink.take(moment, found);
    }
}
