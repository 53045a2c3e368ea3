//! Checks a trace. Its chunks are decoded, perhaps on several threads, and each group of rules takes them in order.

mod clock;
pub mod cluster;
mod collector;
mod dispatch;
mod embedded;
mod engine;
mod group;
mod held;
mod log;
mod merge;
mod quotes;
mod report;
mod saved;
mod scheduler;
mod sequencer;
mod shards;
mod sink;
mod threads;
mod ticket;

use std::fmt;
use std::mem::take;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use clock::Clock;
use collector::Collector;
pub use embedded::{Embedded, Monitor, admit};
use engine::{Engine, Running};
pub use group::RuleGroups;
use group::{GroupOutline, Setup};
pub use log::Log;
use quotes::Quotes;
pub use report::{Finding, FindingKind, Report};
pub use saved::{Saved, SavedLog};
use scheduler::Scheduler;
use sequencer::Sequencer;
pub use shards::{Sharding, shard_hash, shard_of};
pub use sink::{Nowhere, Sink, Stop, Want};
pub use ticket::{TicketLock, share_work};

use crate::read::{Audits, Calendar, Decoder, Format, LineTests, ReadError, Reader, Schema};
use crate::rules::{Context, Line, Survey, Tally};

/// However many threads there are, more shards would only pass more locks.
const MAX_SHARDS: usize = 64;

/// What a check must know about a `.mon` file, beside its decoder and its rules.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The names of the events, in file order.
    pub events: Vec<String>,
    pub sources: Vec<Schema>,
    pub rules: Vec<RuleOutline>,
    /// Whether any event has a `time` field.
    pub has_stamps: bool,
}

#[derive(Clone, Debug, Default)]
pub struct RuleOutline {
    pub name: String,
    /// How many names its key has.
    pub key_len: usize,
    /// False for a rule of `never`s alone.
    pub needs_exercise: bool,
    /// The events that it names.
    pub events: Vec<usize>,
    /// Those, and the events that it sees through `any` or `immediately`.
    pub seen_events: Vec<usize>,
    pub clock: Option<ClockUse>,
    /// False if it judges each event on its own.
    pub depends_on_order: bool,
    /// Whether a pattern of it names the field `time`.
    pub reads_time: bool,
}

/// How a rule depends on the clock.
#[derive(Clone, Debug, Default)]
pub struct ClockUse {
    /// The events that must keep up with it.
    pub events: Vec<usize>,
    /// The shortest constant duration.
    pub shortest: Option<i64>,
}

/// One check, of one log or of several that are merged by time.
pub struct Job<'a> {
    pub outline: &'a Outline,
    pub readers: Vec<Reader<'a>>,
    pub audit: &'a dyn Audits,
    pub sink: &'a mut dyn Sink,
    /// Which rules to check.
    pub chosen: &'a [bool],
    pub open_end: bool,
    pub max_skew: Option<i64>,
    pub threads: usize,
    /// If it is set by the time that the readers end, that is an open end.
    pub interrupted: &'a AtomicBool,
    pub extras: Extras,
}

impl<'a> Job<'a> {
    /// A check to the end of the trace, on one thread and without extras.
    pub fn new(
        outline: &'a Outline,
        readers: Vec<Reader<'a>>,
        audit: &'a dyn Audits,
        sink: &'a mut dyn Sink,
        chosen: &'a [bool],
    ) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let (interrupted, extras) = (&NEVER, Extras::default());
        Self { outline, readers, audit, sink, chosen, open_end: false, max_skew: None, threads: 1, interrupted, extras }
    }
}

/// What a check can do beside finding violations. The default is none of it.
#[derive(Default)]
pub struct Extras {
    /// Threads may divide a rule group among shards. That pays only if the rules take more time than the decoding.
    pub divides: bool,
    /// Each violation gets the text of its record and of its `since`.
    pub quotes: bool,
    /// The summary gets a survey.
    pub surveys: bool,
    /// The check goes on from this state, and the summary gets the next. The end of the readers is not that of the trace.
    pub resume: Option<Saved>,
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
    /// Whether any record has the prefix; or, where there is none, any of the keys that are read.
    pub has_familiar_record: bool,
    /// For each event, whether it occurred.
    pub seen: Vec<bool>,
    pub tallies: Vec<Tally>,
    /// Some of the records that were no event, in which to look for near misses.
    pub samples: Vec<Sample>,
    /// The greatest stamp, if a rule has needed the clock.
    pub now: Option<i64>,
    /// The stamps of the first and the last record that has one.
    pub span: Option<(i64, i64)>,
    /// If several sources lack years and none has any: the moment by which each has chosen its first year.
    pub year_of: Option<i64>,
    /// Lines at which a second reading can start, in order, each with its offset in its file. A merge notes none.
    pub offsets: Vec<(Line, u64)>,
    pub survey: Option<Survey>,
    /// `None` too if the check was cut short, since then not all that was read has been judged.
    pub saved: Option<Saved>,
}

#[derive(Clone, Debug)]
pub struct Sample {
    pub source: usize,
    pub line: Line,
    pub text: Vec<u8>,
    pub format: std::sync::Arc<dyn Format>,
}

/// What a run has shown about one rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It was put to the test, and nothing broke it.
    Holds,
    /// It was broken at least once.
    Violated,
    /// Nothing that was judged broke it, but an error may have hidden a violation.
    Unknown,
    /// Nothing broke it, but an obligation is still open.
    Pending,
    /// No event put it to the test.
    Unexercised,
}

impl Summary {
    /// Whether some of these `rules` need exercise, and none of those got any. Without a familiar record, all need it.
    pub fn shows_nothing(&self, outline: &Outline, rules: impl Iterator<Item = usize>) -> bool {
        let needy = rules.filter(|&rule| outline.rules[rule].needs_exercise);
        !self.has_familiar_record || needy.map(|rule| self.tallies[rule].exercised).max() == Some(false)
    }

    /// Counts an error that may have changed any verdict.
    pub fn add_error(&mut self) {
        self.errors += 1;
        self.tallies.iter_mut().for_each(|tally| tally.is_affected = true);
    }

    pub fn verdict(&self, outline: &Outline, rule: usize) -> Verdict {
        let tally = self.tallies[rule];
        if tally.violations + tally.known > 0 {
            Verdict::Violated
        } else if tally.is_affected || tally.withheld > 0 || self.is_cut_short {
            Verdict::Unknown
        } else if outline.rules[rule].needs_exercise && !tally.exercised || !self.has_familiar_record {
            Verdict::Unexercised
        } else if tally.pending > 0 {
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
            Self::Unknown => "unknown",
            Self::Pending => "pending",
            Self::Unexercised => "unexercised",
        })
    }
}

/// Runs `job` with one file's `decoder`, and the groups that `start` adds in the order of their rules.
pub fn run<'a, D: Decoder>(decoder: &'a D, job: Job, start: impl FnOnce(&mut RuleGroups<'a, '_, '_, D>)) -> Summary {
    let (audit, mut start) = (job.audit, Some(start));
    run_engine(decoder, job, &mut |setup| {
        let mut groups = RuleGroups { setup, shards: 1, added: 0, all: Vec::new() };
        start.take().expect("a check starts once")(&mut groups);
        let (outlines, groups) = groups.all.into_iter().unzip();
        (outlines, Box::new(Running { decoder, audit, groups }))
    })
}

type Start<'s, 'e> = &'s mut dyn FnMut(Setup) -> (Vec<GroupOutline>, Box<dyn Engine + 'e>);

/// The part of [`run`] that is compiled only once.
fn run_engine(tests: &dyn LineTests, job: Job, start: Start) -> Summary {
    let Job { outline, mut readers, audit: _, sink, chosen, open_end, max_skew, threads, interrupted, extras } = job;
    let (goes_on, mut saved) = (extras.resume.is_some(), extras.resume.unwrap_or_default());
    let calendar = readers.first().map_or_else(|| Calendar::new(&outline.sources[0], None), Reader::calendar);
    let mut sequencer = Sequencer::new(outline, Clock::new(outline, chosen, max_skew), readers.len(), calendar);
    sequencer.restore(outline, &saved);
    readers.iter_mut().for_each(|reader| reader.keeps_head = goes_on);
    let mut restored = readers.iter_mut().zip(&mut saved.logs).enumerate();
    let mut failure = restored.find_map(|(at, (it, log))| Some((at, it.restore(take(&mut log.reader), tests).err()?)));
    let mut logs = Log::all(readers);
    let is_waiting = saved.logs.iter().flat_map(|log| &log.merged).any(|input| !input.waiting.is_empty());
    let is_sequence = logs.len() == 1 && !is_waiting && logs[0].is_sequence(tests);

    let quotes = Mutex::new(Quotes::from(take(&mut saved.quotes)));
    let mut collector = Collector::new(sink, outline, extras.quotes.then_some(&quotes));
    let mut cx = Context::new(&outline.events, &mut collector);
    (cx.now, cx.elapsed) = sequencer.clock.time().unwrap_or_default();
    // A saved state is that of whole rules.
    let most_shards = if extras.divides && is_sequence && !goes_on { threads.min(MAX_SHARDS) } else { 1 };
    let (skew, memories) = (sequencer.clock.max_skew, &mut saved.memories);
    let (outlines, engine) = start(Setup { chosen, skew, most_shards, memories, cx: &mut cx });
    cx.flush();
    if saved.memories.is_damaged {
        failure = Some((0, ReadError { lines_ahead: 0, message: "the saved state does not fit the rules".into() }));
    }

    let engine = &*engine;
    let scheduler = Scheduler::new(outline, &outlines, sequencer, collector, threads);
    let (logs, waiting) = match failure {
        Some((trace, error)) => (scheduler.fail((0, trace), error), Default::default()).1,
        None if is_sequence => (threads::check(engine, logs.remove(0), &scheduler, threads), Vec::new()),
        None => merge::check(engine, logs, &scheduler, threads, goes_on.then_some(saved)),
    };
    let saved = (goes_on && !scheduler.has_stopped()).then(|| scheduler.look(engine, waiting, Some(logs)).1).flatten();
    let summary = scheduler.finish(engine, open_end || interrupted.load(Ordering::Relaxed), goes_on);
    let mut survey = extras.surveys.then(|| Survey::new(outline.rules.len(), false));
    survey.iter_mut().for_each(|survey| engine.survey(survey));
    Summary { survey, saved, ..summary }
}
