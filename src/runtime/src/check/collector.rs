//! The last stage: findings are counted, and go to the sink.

use std::sync::Mutex;

use super::quotes::Quotes;
use super::{Outline, Summary};
use crate::check::{Sink, Stop};
use crate::read::{Affects, ReadError};
use crate::rules::{Found, Line, Moment, Outlet, Tally, TraceError};

/// How much has been found.
#[derive(Clone)]
pub(super) struct Counts {
    /// For each rule.
    tallies: Vec<Tally>,
    errors: u64,
}

crate::stored!(Counts { tallies, errors });

impl Counts {
    pub fn new(rules: usize) -> Self {
        Self { tallies: vec![Tally::default(); rules], errors: 0 }
    }

    pub fn add(&mut self, found: &Found, outline: &Outline) {
        let error = match found {
            Ok(violation) => return self.tallies[violation.site.rule as usize].violations += 1,
            Err(error) => error,
        };
        self.errors += 1;
        for (number, (tally, rule)) in self.tallies.iter_mut().zip(&outline.rules).enumerate() {
            tally.is_affected = tally.is_affected
                || match &error.affects {
                    Affects::All => true,
                    Affects::Rule(own) => *own == number,
                    Affects::Events(events) => events.iter().any(|event| rule.seen_events.contains(event)),
                    Affects::Clock => rule.clock.is_some(),
                    Affects::Order => rule.clock.is_some() || rule.depends_on_order,
                };
        }
    }

    /// Puts the counts into `summary`, with what the rules have told of themselves `at_end`.
    pub fn sum_up(&self, at_end: &[Tally], summary: &mut Summary) {
        (summary.errors, summary.tallies) = (self.errors, self.tallies.clone());
        for (tally, last) in summary.tallies.iter_mut().zip(at_end) {
            (tally.exercised, tally.pending) = (last.exercised, last.pending);
        }
    }
}

pub(super) struct Collector<'a> {
    pub sink: &'a mut dyn Sink,
    outline: &'a Outline,
    pub counts: Counts,
    pub quotes: Option<&'a Mutex<Quotes>>,
    /// The sink has had findings since their last conclusion.
    has_news: bool,
    stop: Option<Stop>,
}

impl<'a> Collector<'a> {
    pub fn new(sink: &'a mut dyn Sink, outline: &'a Outline, quotes: Option<&'a Mutex<Quotes>>) -> Self {
        Self { sink, outline, quotes, counts: Counts::new(outline.rules.len()), has_news: false, stop: None }
    }

    /// Ends the findings that were made at `record`, or at none.
    pub fn conclude(&mut self, record: Option<(Line, &[u8])>) {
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
            self.take(
                Moment::default(),
                Err(TraceError { is_fatal: true, ..TraceError::new(line, Affects::All, message) }),
            );
            self.conclude(None);
        }
        is_cut_short
    }
}

impl Outlet for Collector<'_> {
    fn take(&mut self, _moment: Moment, found: Found) {
        self.counts.add(&found, self.outline);
        self.has_news = true;
        match found {
            Ok(mut violation) => {
                let quote =
                    |(quotes, since): (&Mutex<Quotes>, Line)| quotes.lock().expect("no stage panics").get(since);
                violation.since_record = self.quotes.zip(violation.since).and_then(quote);
                self.sink.violation(violation);
            }
            Err(error) => self.sink.error(error),
        }
    }
}
