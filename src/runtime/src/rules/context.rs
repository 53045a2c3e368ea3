//! The context of a step: the clock, the current record, and the methods by which a rule reports.

use std::hash::{BuildHasher, Hash};

use super::{
    Covered, Found, Interval, Line, Moment, Names, Outlet, Part, Phase, Precedence, Site, Tally, TraceError, Violation,
    Waiting,
};
use crate::out_of_line::OutOfLine;
use crate::read::Affects;
use crate::value::{Fault, Outcome};

/// The violations of one [`Moment`] are collected, and sorted at its end. To bound memory, they are sorted and passed on
/// whenever there are this many. Missed deadlines are exempt, since each shard finds those in a different order.
const MAX_WAITING: usize = 1 << 14;

/// When something that a rule remembers came about. Line 0 is no line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark {
    pub line: u64,
    /// Smaller is older, also between shards.
    pub age: u64,
}

impl Mark {
    /// For a violation that no earlier event has a part in.
    pub const NONE: Self = Self { line: 0, age: u64::MAX };
}

/// A record's line, and the start of its text.
#[derive(Default)]
pub(crate) struct Place {
    pub line: u64,
    pub record: Option<Box<[u8]>>,
    pub time: Option<i64>,
    /// See [`Violation::concurrent`].
    pub concurrent: Option<Line>,
}

/// What outlasts a [`Context`], which may be made anew for each chunk.
#[derive(Clone, Copy)]
pub(crate) struct Kept {
    /// No deadline is earlier than this.
    pub next_due: i64,
    /// No [`Doubt`](super::concurrency::Doubt) becomes a violation before [`Context::reached`] has come to this.
    pub next_certain: i64,
    /// How far an event's stamp may be behind the clock.
    pub skew: i64,
    ages: u64,
}

impl Kept {
    pub fn new(skew: i64) -> Self {
        Self { next_due: i64::MAX, next_certain: i64::MAX, skew, ages: 0 }
    }
}

/// The clock and the place in the trace, as every step sees them.
pub struct Context<'a> {
    /// The greatest stamp so far.
    pub now: i64,
    /// The time since the first stamp. Deadlines count in this, so one set before any stamp starts at the first.
    pub(crate) elapsed: i64,
    /// How far the current event's own stamp is behind the clock.
    pub(crate) lag: i64,
    /// Where records can be concurrent: when the current one was written, and the latest start of any so far.
    pub(crate) interval: Option<Interval>,
    pub(crate) reached: i64,
    pub(crate) kept: Kept,
    pub(crate) moment: Moment,
    /// The current record's line; 0 before the first and after the last.
    pub(crate) line: u64,
    /// The deadline that is being fired, as a time.
    pub(crate) due: Option<i64>,
    /// In a shard: how many items the chunks before this one had.
    pub(crate) items_before: Option<u64>,
    /// How many sentences and machines have been told of the end.
    pub(crate) finished: u32,
    /// The current event's kind.
    pub(crate) kind: usize,
    pub(crate) open_end: bool,
    /// While a followed trace is silent: how much more time has passed than the clock shows, which is at most the skew.
    pub(crate) silence: Option<i64>,
    /// Something has been found.
    pub(crate) has_news: bool,
    /// The rules' totals, which they fill in at the end of the trace. It grows as needed.
    pub(crate) tallies: Vec<Tally>,
    outlet: &'a mut dyn Outlet,
    /// What the running handler has reported. The machine adds the key.
    pub(crate) failures: Vec<(Site, String)>,
    event_names: &'a [String],
    findings: Waiting,
}

impl<'a> Context<'a> {
    pub(crate) fn new(event_names: &'a [String], outlet: &'a mut dyn Outlet) -> Self {
        Self {
            now: 0,
            elapsed: 0,
            lag: 0,
            interval: None,
            reached: i64::MIN,
            kept: Kept::new(0),
            moment: Moment::default(),
            line: 0,
            due: None,
            items_before: None,
            finished: 0,
            kind: 0,
            open_end: false,
            silence: None,
            has_news: false,
            tallies: Vec::new(),
            outlet,
            failures: Vec::new(),
            event_names,
            findings: Waiting::default(),
        }
    }

    /// A `fail`, or an `assert` that does not hold.
    #[cold]
    pub fn fail(&mut self, site: Site, message: String) {
        self.failures.push((site, message));
    }

    /// Reports a violation at the current record, for a checker that is no sentence and no machine.
    #[cold]
    pub fn report(&mut self, site: Site, message: String) {
        self.add(site, &(), Mark::NONE, Violation { site, message, ..self.violation_here() });
    }

    /// A violation at the current record and time, with no rule or message yet.
    fn violation_here(&self) -> Violation {
        let (line, in_silence) = (known(self.line), self.silence.is_some());
        let time = if in_silence { Some(self.now) } else { self.outlet.stamp(self.moment) };
        Violation { line, in_silence, time, due: self.due, ..Violation::default() }
    }

    /// The current record's line.
    pub fn line(&self) -> Option<Line> {
        known(self.line)
    }

    /// No handler of `state` takes the current event.
    #[cold]
    pub fn refuse(&mut self, site: Site, state: &str, expected: &[String]) {
        let message = format!("{} is not allowed in state {state}: expected {}", self.event_name(), one_of(expected));
        self.fail(site, message);
    }

    pub(crate) fn event_name(&self) -> &'a str {
        &self.event_names[self.kind]
    }

    /// A record that is concurrent with the current event, and that the rule sees with this key.
    pub(crate) fn concurrent(&self, site: Site, names: &Names) -> Option<Line> {
        let is_at_event = self.interval.is_some() && self.moment.phase == Phase::Event;
        is_at_event.then(|| self.outlet.concurrent(self.moment, site.rule as usize, names)).flatten()
    }

    /// A mark at the current record that is younger than all earlier ones.
    #[inline(always)]
    pub(crate) fn mark(&mut self) -> Mark {
        /// Each item has room for 16 million marks, and a trace for half a trillion items.
        const ROOM: u32 = 24;
        self.kept.ages += 1;
        if let Some(before) = self.items_before {
            let item = (before + u64::from(self.moment.position)).min(u64::MAX >> (ROOM + 1));
            self.kept.ages = self.kept.ages.max(item << ROOM);
        }
        Mark { line: self.line, age: self.kept.ages }
    }

    /// Makes all later marks younger than `age`, which is that of something restored.
    pub(crate) fn resume_after(&mut self, age: u64) {
        self.kept.ages = self.kept.ages.max(age);
    }

    /// The elapsed time by the current event's own stamp.
    #[inline(always)]
    pub(crate) fn stamp(&self) -> i64 {
        self.elapsed - self.lag
    }

    /// The current record, for a violation that is reported later.
    pub(crate) fn place(&self) -> Place {
        let record = self.outlet.record(self.moment);
        Place { line: self.line, record, time: self.outlet.stamp(self.moment), concurrent: None }
    }

    /// Reports a violation at an earlier record.
    #[inline]
    pub(crate) fn violate_earlier<P: Part>(
        &mut self,
        place: Place,
        part: &P,
        (key, bound): &(P::Key, P::Bound),
        since: Mark,
        message: String,
    ) {
        let Place { line, record, time, concurrent } = place;
        let (site, due, names) = (part.site(), self.due, part.names(key, bound));
        let message = part.message(key, bound).ok().flatten().unwrap_or(message);
        part.note(if due.is_some() { Covered::Overdue } else { Covered::Broken });
        let found = Violation { site, line: known(line), record, time, due, concurrent, ..Violation::default() };
        self.add(site, key, since, Violation { since: known(since.line), key: names, message, ..found });
    }

    /// Runs `act`, and marks what it reports as a miss of the deadline at the elapsed time `due`.
    #[inline]
    pub(crate) fn at_deadline<T>(&mut self, due: i64, act: impl FnOnce(&mut Self) -> T) -> T {
        self.due = Some(self.now.saturating_sub(self.elapsed).saturating_add(due));
        (act(self), self.due = None).0
    }

    #[inline(always)]
    pub(crate) fn wake_at(&mut self, due: i64) {
        self.kept.next_due = self.kept.next_due.min(due);
    }

    /// Runs `expire`, which fires the deadlines that have passed. Meanwhile each checker registers its next one again.
    #[inline]
    pub(crate) fn fire(&mut self, expire: impl FnOnce(&mut Self)) {
        (self.kept.next_due, self.kept.next_certain) = (i64::MAX, i64::MAX);
        expire(self);
        self.flush();
    }

    #[inline]
    pub(crate) fn tally(&mut self, part: &impl Part) -> &mut Tally {
        self.tally_of(part.site().rule as usize)
    }

    pub(crate) fn tally_of(&mut self, rule: usize) -> &mut Tally {
        self.tallies.resize(self.tallies.len().max(rule + 1), Tally::default());
        &mut self.tallies[rule]
    }

    /// Reports a violation of a whole sentence.
    #[cold]
    #[inline]
    pub(crate) fn violate<P: Part>(&mut self, part: &P, key: &P::Key, bound: &P::Bound, since: Mark, message: String) {
        self.violate_at(part.site(), part, key, bound, since, message);
    }

    #[cold]
    #[inline(always)]
    pub(crate) fn violate_at<P: Part>(
        &mut self,
        site: Site,
        part: &P,
        key: &P::Key,
        bound: &P::Bound,
        since: Mark,
        message: String,
    ) {
        part.out_of_line(move || {
            let (found, names) = (self.violation_here(), part.names(key, bound));
            let message = part.message(key, bound).ok().flatten().unwrap_or(message);
            part.note(if found.due.is_some() || found.line.is_none() { Covered::Overdue } else { Covered::Broken });
            let (concurrent, line) = (self.concurrent(site, &names), known(since.line));
            self.add(
                part.site(),
                key,
                since,
                Violation { site, since: line, concurrent, key: names, message, ..found },
            );
        })
    }

    #[inline]
    fn add(&mut self, part: Site, key: &impl Hash, since: Mark, violation: Violation) {
        let precedence =
            Precedence { part, instance: foldhash::quality::FixedState::default().hash_one(key), age: since.age };
        if let Some(violation) = self.outlet.intercept(self.finished, precedence, violation) {
            self.add_placed(precedence, Ok(violation));
        }
    }

    /// Adds a finding to those of the current moment.
    pub(crate) fn add_placed(&mut self, precedence: Precedence, found: Found) {
        self.has_news = true;
        self.findings.add(precedence, found);
        if self.findings.violations() >= MAX_WAITING && self.moment.phase != Phase::Deadlines {
            self.flush_violations();
        }
    }

    /// An obligation is still open at the end of the trace.
    #[inline]
    pub(crate) fn left_open<P: Part>(
        &mut self,
        part: &P,
        key: &P::Key,
        bound: &P::Bound,
        since: Mark,
        expected: impl FnOnce() -> String,
    ) {
        if self.open_end {
            self.tally(part).pending += 1;
        } else {
            self.violate(part, key, bound, since, format!("expected {} before the end of the trace", expected()));
        }
    }

    /// Reports the fault, if there is one: once for each moment and part.
    #[inline(always)]
    pub(crate) fn report_fault(&mut self, part: &impl Part, outcome: Outcome) {
        if let Err(fault) = outcome {
            self.fault(part.site(), &fault);
        }
    }

    #[cold]
    fn fault(&mut self, site: Site, fault: &Fault) {
        if fault.is_rejection() {
            self.error(TraceError::new(known(self.line), Affects::All, fault.to_string()));
        } else {
            let error = TraceError::new(known(self.line), Affects::Rule(site.rule as usize), fault.to_string());
            self.add_placed(Precedence::default(), Err(TraceError { site: Some(site), ..error }));
        }
    }

    #[cold]
    pub(crate) fn error(&mut self, error: TraceError) {
        self.has_news = true;
        self.outlet.take(self.moment, Err(error));
    }

    /// Hands the waiting findings to the outlet, in order.
    #[inline(always)]
    pub(crate) fn flush(&mut self) {
        if !self.findings.is_empty() {
            self.flush_findings();
        }
    }

    #[cold]
    fn flush_findings(&mut self) {
        for (precedence, fault) in self.findings.take_faults() {
            self.outlet.take_placed(self.moment, precedence, fault);
        }
        self.flush_violations();
    }

    fn flush_violations(&mut self) {
        for (precedence, violation) in self.findings.take_violations() {
            self.outlet.take_placed(self.moment, precedence, violation);
        }
    }
}

pub(crate) fn known(line: u64) -> Option<Line> {
    (line != 0).then_some(Line(line))
}

/// "a, b or c", without repeats.
pub(crate) fn one_of(choices: &[String]) -> String {
    if let [only] = choices {
        return only.clone();
    }
    let mut seen = foldhash::HashSet::default();
    let distinct: Vec<&str> = choices.iter().map(String::as_str).filter(|choice| seen.insert(*choice)).collect();
    match distinct.split_last() {
        None => "nothing more".into(),
        Some((only, [])) => (*only).into(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}
