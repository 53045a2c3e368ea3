//! One shard of a check that runs in a process of its own, and the order of the findings of all shards.
//!
//! A shard hears only of its own events and of the stamps that matter, so it is told each record's place in the trace.
//! It completes the stamps and keeps the clock itself, as the sequencer does within one process.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};

use super::clock::Clock;
use super::collector::Counts;
use super::engine::BatchCounts;
use super::sequencer::Sequencer;
use super::{Outline, Summary};
use crate::read::{Affects, Calendar, Decoder, Hidden, NO_STAMP, ReadError, Zones};
use crate::rules::{
    Checker, Context, Found, Kept, Line, Moment, Outlet, Phase, Precedence, Site, TraceError, Violation, known,
};

/// What all shards of a check have in common.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub outline: &'a Outline,
    pub chosen: &'a [bool],
    pub open_end: bool,
    pub max_skew: Option<i64>,
}

impl Terms<'_> {
    /// Whether any rule depends on the clock; and whether any stamp can be too far behind.
    pub fn needs_clock(&self) -> (bool, bool) {
        let clock = Clock::new(self.outline, self.chosen, self.max_skew);
        (clock.is_used, clock.is_watched)
    }
}

/// What a piece of a trace holds, beside its events.
#[derive(Clone, Default)]
pub struct Contents {
    pub records: u64,
    pub events: u64,
    pub skipped: u64,
    pub seen: Vec<bool>,
    pub hidden: Vec<Hidden<u32>>,
    pub has_familiar: bool,
    pub zones: Zones,
}

/// A finding, with what places it among those of other shards.
pub struct Placed {
    /// The record's number among the items of the trace, from 1, and its line. At the end, [`END`] and none.
    pub item: u64,
    pub line: Option<Line>,
    /// At a record, its [`Phase`]. At the end, 0 for the reading and 2 for the rules.
    pub phase: u8,
    /// At the end: how many parts of its rule had finished, and the greatest age that this one has reported.
    pub turn: (u32, u64),
    /// The parts of a [`Precedence`].
    pub precedence: (Site, u64, u64),
    pub found: Result<Violation, TraceError>,
}

pub const END: u64 = u64::MAX;

/// Where a shard stands. Its context borrows the outlet, so the shard tells the outlet through these.
#[derive(Default)]
struct Place {
    item: AtomicU64,
    line: AtomicU64,
    phase: AtomicU64,
    stamp: AtomicI64,
}

struct Outbox<'o> {
    place: &'o Place,
    outline: &'o Outline,
    counts: Counts,
    /// The rule and the turn of the last violation at the end.
    last: (u32, (u32, u64)),
    emit: &'o mut (dyn FnMut(Placed) + Send),
}

impl Outbox<'_> {
    fn send(&mut self, turn: (u32, u64), Precedence { part, instance, age }: Precedence, found: Found) {
        self.counts.add(&found, self.outline);
        let [item, line, phase] = [&self.place.item, &self.place.line, &self.place.phase].map(|it| it.load(Relaxed));
        (self.emit)(Placed {
            item,
            line: known(line),
            phase: phase as u8,
            turn,
            precedence: (part, instance, age),
            found,
        });
    }
}

impl Outlet for Outbox<'_> {
    fn take(&mut self, _moment: Moment, found: Found) {
        self.send((0, 0), Precedence::default(), found);
    }

    fn stamp(&self, _moment: Moment) -> Option<i64> {
        Some(self.place.stamp.load(Relaxed)).filter(|&stamp| stamp != NO_STAMP && self.place.item.load(Relaxed) != END)
    }

    /// A shard has no text, so it gives the number of the item, by which the text is fetched.
    fn record(&self, _moment: Moment) -> Option<Box<[u8]>> {
        Some(self.place.item.load(Relaxed).to_le_bytes().into())
    }

    fn intercept(&mut self, finished: u32, precedence: Precedence, violation: Violation) -> Option<Violation> {
        if self.place.item.load(Relaxed) == END {
            self.last = self.last.max((violation.site.rule, (finished, precedence.age)));
        }
        self.send(self.last.1, precedence, Ok(violation));
        None
    }
}

/// One shard's share of each rule.
pub struct Shard<'s, C> {
    /// For each rule of the file, its checker if this shard has a share.
    rules: Vec<Option<C>>,
    /// Those among them that can have deadlines.
    timed: Vec<usize>,
    /// One shard counts the records, and reports what is wrong with them.
    is_first: bool,
    place: &'s Place,
    cx: Context<'s>,
    sequencer: Sequencer,
    calendar: Calendar,
}

/// Checks one shard of a log of so many `traces`. `start` makes its checker for a rule, and `feed` tells it of the records.
/// That returns why the rest cannot be read, if that is so.
///
/// The summary has the shard's own tallies and errors. Only that of the first has the counts of records.
pub fn check_shard<C: Checker, E>(
    terms: Terms,
    (traces, calendar, is_first): (usize, Calendar, bool),
    emit: &mut (dyn FnMut(Placed) + Send),
    mut start: impl FnMut(usize, &mut Context) -> Option<C>,
    feed: impl FnOnce(&mut Shard<C>) -> Result<Option<ReadError>, E>,
) -> Result<Summary, E> {
    let Terms { outline, chosen, open_end, max_skew } = terms;
    let (place, clock) = (&Place::default(), Clock::new(outline, chosen, max_skew));
    let mut outbox = Outbox { place, outline, counts: Counts::new(outline.rules.len()), last: (0, (0, 0)), emit };
    let mut cx = Context::new(&outline.events, &mut outbox);
    cx.kept = Kept::new(clock.max_skew);
    let rules: Vec<_> = (0..chosen.len()).map(|rule| chosen[rule].then(|| start(rule, &mut cx)).flatten()).collect();
    cx.flush();
    let timed = (0..rules.len()).filter(|&at| rules[at].is_some() && outline.rules[at].clock.is_some()).collect();
    let sequencer = Sequencer::new(outline, clock, traces, calendar.clone());
    let mut shard = Shard { rules, timed, is_first, place, cx, sequencer, calendar };

    let failure = feed(&mut shard)?;
    let is_cut_short = failure.is_some();
    shard.finish(outline, failure, open_end);
    let (tallies, mut summary) = (shard.cx.tallies, Summary { is_cut_short, ..shard.sequencer.summary });
    outbox.counts.sum_up(&tallies, &mut summary);
    Ok(summary)
}

impl<C: Checker> Shard<'_, C> {
    /// Counts the next piece of a trace. Returns its first line.
    pub fn count(&mut self, trace: usize, line_feeds: u64, contents: &Contents) -> Line {
        let Contents { records, events, skipped, ref seen, ref hidden, has_familiar, zones } = *contents;
        let (problems, precisions) = (&[], &[]);
        let counts = BatchCounts {
            records,
            events,
            line_feeds,
            seen,
            problems,
            skipped: &[],
            hidden,
            has_familiar,
            zones,
            precisions,
        };
        self.sequencer.summary.skipped += skipped;
        Line(self.sequencer.add(trace, &counts))
    }

    /// Goes on to a record with an event of this `kind`, or with none. Fires the deadlines that its stamp has passed.
    #[inline]
    pub fn arrive(&mut self, item: u64, Line(line): Line, mut stamp: i64, kind: Option<usize>) {
        self.place.item.store(item, Relaxed);
        self.place.line.store(line, Relaxed);
        (self.cx.items_before, self.cx.line, self.cx.lag) = (Some(item), line, 0);
        if stamp != NO_STAMP {
            if self.calendar.is_needed() {
                stamp = self.calendar.advance(stamp);
            }
            let clock = &mut self.sequencer.clock;
            if clock.is_watched && !clock.advance(stamp, line) {
                match clock.lag(stamp, line, kind) {
                    Ok(lag) => self.cx.lag = if clock.is_used { lag } else { 0 },
                    Err(error) => self.report_reading(Phase::Stamp, *error),
                }
            }
        }
        self.place.stamp.store(stamp, Relaxed);
        if let Some(time) = self.sequencer.clock.time().filter(|_| self.sequencer.clock.is_used) {
            (self.cx.now, self.cx.elapsed) = time;
            if self.cx.elapsed > self.cx.kept.next_due {
                self.enter(Phase::Deadlines);
                self.cx.fire(|cx| self.timed.iter().for_each(|&rule| self.rules[rule].expire(cx)));
            }
        }
        self.enter(Phase::Event);
    }

    /// Has these `rules` judge the event of the record at which the shard has arrived.
    #[inline]
    pub fn step<'e, D>(&mut self, decoder: &D, mut event: C::Event<'e>, rules: &[usize])
    where
        D: Decoder<Event<'e> = C::Event<'e>>,
    {
        if self.calendar.is_needed() {
            decoder.place(&mut event, &self.calendar);
        }
        self.cx.kind = decoder.kind(&event);
        rules.iter().for_each(|&rule| self.rules[rule].step(&event, &mut self.cx));
        self.cx.flush();
    }

    /// Reports that the record at which the shard has arrived cannot be read.
    pub fn refuse(&mut self, affects: Affects, message: String) {
        self.report_reading(Phase::Event, TraceError::new(known(self.cx.line), affects, message));
    }

    #[inline]
    fn enter(&mut self, phase: Phase) {
        self.cx.moment.phase = phase;
        self.place.phase.store(phase as u64, Relaxed);
    }

    #[cold]
    fn report_reading(&mut self, phase: Phase, error: TraceError) {
        if self.is_first {
            self.enter(phase);
            self.cx.error(error);
        }
    }

    fn finish(&mut self, outline: &Outline, failure: Option<ReadError>, open_end: bool) {
        self.place.item.store(END, Relaxed);
        self.place.line.store(0, Relaxed);
        (self.cx.line, self.cx.lag, self.cx.open_end) = (0, 0, open_end || failure.is_some());
        (self.cx.now, self.cx.elapsed) = self.sequencer.clock.time().unwrap_or_default();
        let fatal = failure.map(|ReadError { lines_ahead, message }| {
            let line = Some(self.sequencer.next_line().after(lines_ahead as u64));
            TraceError { is_fatal: true, ..TraceError::new(line, Affects::All, message) }
        });
        let errors: Vec<_> = fatal.into_iter().chain(self.sequencer.closing_errors(outline)).collect();
        errors.into_iter().for_each(|error| self.report_reading(Phase::Stamp, error));
        self.enter(Phase::Event);
        for rule in &mut self.rules {
            self.cx.finished = 0;
            rule.finish(&mut self.cx);
        }
        self.cx.flush();
    }
}

/// A finding in its final order, with the [item](Placed::item) and the line at which it was made.
pub type Ordered = (u64, Option<Line>, Result<Violation, TraceError>);

struct InOrder<'o>(u64, Option<Line>, &'o mut Vec<Ordered>);

impl Outlet for InOrder<'_> {
    fn take(&mut self, _moment: Moment, found: Found) {
        self.2.push((self.0, self.1, found));
    }
}

/// Puts the findings of all shards into the order in which one process reports them. `all` has those of each shard in
/// the order in which it made them. `groups` has the number of each rule's group.
pub fn in_order(mut all: Vec<Placed>, groups: &[usize]) -> Vec<Ordered> {
    let rule =
        |it: &Placed| it.found.as_ref().map_or_else(|error| error.site, |it| Some(it.site)).map(|site| site.rule);
    let batch = |it: &Placed| (it.item, it.phase, rule(it).map_or(usize::MAX, |rule| groups[rule as usize]));
    all.sort_by_cached_key(|it| (batch(it), rule(it), it.turn));
    let (mut all, mut ordered) = (all.into_iter().peekable(), Vec::new());
    while let Some(first) = all.peek() {
        let (own, mut outlet) = (batch(first), InOrder(first.item, first.line, &mut ordered));
        let mut cx = Context::new(&[], &mut outlet);
        cx.moment.phase = [Phase::Stamp, Phase::Deadlines, Phase::Event][usize::from(first.phase)];
        while let Some(Placed { precedence: (part, instance, age), found, .. }) = all.next_if(|it| batch(it) == own) {
            match found {
                Err(error) if error.site.is_none() => cx.error(error),
                found => cx.add_placed(Precedence { part, instance, age }, found),
            }
        }
        cx.flush();
    }
    ordered
}
