//! Checks a trace: chunks are decoded, perhaps on several threads, and each lane of rules judges them in order.

mod clock;
mod embedded;
mod engine;
mod entrance;
mod exit;
mod judge;
mod lane;
mod merge;
mod report;
mod round;
mod threads;
mod turn;

use std::fmt;
use std::sync::atomic::AtomicBool;

use crate::read::{Decoder, Layout, Reader, Schema};
use crate::rules::{Context, Line, Sink, Tally};
use clock::Clock;
pub use embedded::{Embedded, Monitor, admit};
use engine::Running;
use entrance::Entrance;
use exit::Exit;
use judge::Judge;
pub use lane::Lanes;
pub use report::{Finding, FindingKind, Report};

/// What a check must know about a `.mon` file, beside its decoder and its rules.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub schema: Schema,
    pub rules: Vec<RuleOutline>,
}

#[derive(Clone, Debug, Default)]
pub struct RuleOutline {
    pub name: String,
    /// False for a rule of `never`s alone.
    pub needs_exercise: bool,
    /// The events that it names.
    pub events: Vec<usize>,
    pub clock: Option<ClockUse>,
}

/// How a rule depends on the clock.
#[derive(Clone, Debug, Default)]
pub struct ClockUse {
    /// The events that must keep up with it.
    pub events: Vec<usize>,
    /// The shortest constant duration.
    pub shortest: Option<i64>,
}

/// One check, of one trace or of several that are merged by time.
pub struct Job<'a> {
    pub outline: &'a Outline,
    pub readers: Vec<Reader<'a>>,
    pub sink: &'a mut dyn Sink,
    /// Which rules to check.
    pub chosen: &'a [bool],
    pub open_end: bool,
    pub max_skew: Option<i64>,
    pub threads: usize,
    /// Once set, the check ends as at an open end.
    pub interrupted: &'a AtomicBool,
}

/// How a check went.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub records: u64,
    pub events: u64,
    pub skipped: u64,
    pub errors: u64,
    /// An error has kept the rest of the trace from being judged.
    pub is_cut_short: bool,
    /// For each event, whether it occurred.
    pub seen: Vec<bool>,
    pub tallies: Vec<Tally>,
    /// Some of the records that were no event, in which to look for near misses.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub line: Line,
    pub text: Vec<u8>,
    pub layout: std::sync::Arc<Layout>,
}

/// What a run has shown about one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It was put to the test, and nothing broke it.
    Holds,
    /// It was broken at least once.
    Violated,
    /// Nothing broke it, but an obligation is still open, or not everything could be judged.
    Pending,
    /// No event put it to the test.
    Unexercised,
}

impl Summary {
    /// Whether some of these `rules` need exercise, and none of those got any.
    pub fn shows_nothing(&self, outline: &Outline, rules: impl Iterator<Item = usize>) -> bool {
        let needy = rules.filter(|&rule| outline.rules[rule].needs_exercise);
        needy.map(|rule| self.tallies[rule].exercised).max() == Some(false)
    }

    pub fn verdict(&self, outline: &Outline, rule: usize) -> Verdict {
        let tally = self.tallies[rule];
        if tally.violations > 0 {
            Verdict::Violated
        } else if outline.rules[rule].needs_exercise && !tally.exercised {
            Verdict::Unexercised
        } else if tally.pending > 0 || self.is_cut_short {
            Verdict::Pending
        } else {
            Verdict::Holds
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Holds => "holds",
            Self::Violated => "violated",
            Self::Pending => "pending",
            Self::Unexercised => "unexercised",
        })
    }
}

/// A size, shown in the largest binary unit that it reaches.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let amount = (self.0 as f64 / 1024f64.powi(power as i32) * 10.0).round() / 10.0;
        write!(f, "{amount} {}", ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize])
    }
}

/// Runs `job` with one file's `decoder`, and the lanes that `start` adds in the order of their rules.
pub fn run<'a, D: Decoder>(decoder: &'a D, job: Job, start: impl FnOnce(&mut Lanes<'a, '_, '_, D>)) -> Summary {
    let Job { outline, readers, sink, chosen, open_end, max_skew, threads, interrupted } = job;
    let entrance = Entrance::new(outline, Clock::new(outline, chosen, max_skew), readers.len());
    let mut exit = Exit::new(sink, outline.rules.len());
    let mut lanes = Lanes { chosen, cx: &mut Context::new(&outline.schema.events, &mut exit), all: Vec::new() };
    start(&mut lanes);
    let (outlines, lanes): (Vec<_>, _) = lanes.all.into_iter().unzip();
    let engine = Running { decoder, schema: &outline.schema, lanes };
    let judge = Judge::new(outline, &outlines, entrance, exit, threads, interrupted);
    match <[Reader; 1]>::try_from(readers) {
        Ok([reader]) => threads::check(&engine, reader, &judge, threads),
        Err(readers) => merge::check(&engine, readers, &judge),
    }
    judge.finish(&engine, open_end)
}
