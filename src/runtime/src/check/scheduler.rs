//! Takes decoded chunks through the stages of a check: the sequencer, the rule groups and the collector.
//!
//! Each stage takes the chunks in trace order, whatever the number of threads, and different chunks can be in
//! different stages at once. Reading gives each chunk a number, which is its ticket at every stage's lock. No ticket is
//! skipped: a chunk that passes the sequencer goes through all stages, and once one is refused, all later ones are.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use super::collector::Collector;
use super::dispatch::{Buffers, Dispatch, Records};
use super::engine::{Engine, Events, LateStamps};
use super::group::{GroupOutline, Origin};
use super::quotes::Quotes;
use super::sequencer::Sequencer;
use super::shards::{self, Route};
use super::ticket::TicketLock;
use super::{Outline, Saved, Summary, Want};
use crate::read::{Chunk, ReadError};
use crate::rules::replay::Replayed;
use crate::rules::{Context, Moment, Outlet, Survey};

/// The most stages for each thread after the first. Passing a lock on takes time, so further rule groups share a stage.
const STAGES_PER_THREAD: usize = 4;

/// How long to wait before a silent trace is asked again.
pub(super) const POLL: Duration = Duration::from_millis(25);

/// The sink is told once this many records have come without any event.
const RECORDS_WITHOUT_EVENT: u64 = 100;

pub(super) struct Scheduler<'a> {
    pub outline: &'a Outline,
    /// For each kind of event, the groups that must be told of it.
    pub listeners: Vec<Vec<Route>>,
    /// For each shard, all shards of its group. From here on, a shard counts as a group of its own.
    pub siblings: Vec<Range<usize>>,
    /// For each group, an elapsed time that none of its deadlines is before.
    pub next_dues: Vec<AtomicI64>,
    /// The groups, in runs that share a lock.
    pub stages: Vec<(Range<usize>, TicketLock)>,
    pub is_parallel: bool,
    /// A chunk has had more findings than can wait for another thread.
    pub is_flooded: AtomicBool,
    sequencer: (TicketLock, Mutex<Sequencer>),
    collector: (TicketLock, Mutex<Collector<'a>>),
    pub quotes: Option<&'a Mutex<Quotes>>,
    wants_standstill: AtomicBool,
    has_stopped: AtomicBool,
    /// There has been an event, or the sink has been told that there was none.
    is_under_way: AtomicBool,
}

impl<'a> Scheduler<'a> {
    pub fn new(
        outline: &'a Outline,
        groups: &[GroupOutline],
        sequencer: Sequencer,
        collector: Collector<'a>,
        threads: usize,
    ) -> Self {
        let mut listeners = vec![Vec::new(); outline.events.len()];
        for (_, group) in groups.iter().enumerate().filter(|(number, group)| *number == group.route.shards.start) {
            group.events.iter().for_each(|&event| listeners[event].push(group.route.clone()));
        }
        let count = threads.saturating_sub(1).saturating_mul(STAGES_PER_THREAD).min(groups.len()).max(1);
        let stage = |at: usize| (at * groups.len() / count..(at + 1) * groups.len() / count, TicketLock::default());
        Self {
            outline,
            listeners,
            quotes: collector.quotes,
            wants_standstill: AtomicBool::new(false),
            siblings: groups.iter().map(|group| group.route.shards.clone()).collect(),
            next_dues: groups.iter().map(|group| group.first_due.into()).collect(),
            stages: (0..count).map(stage).collect(),
            is_parallel: threads > 1,
            is_flooded: AtomicBool::new(false),
            sequencer: (TicketLock::default(), Mutex::new(sequencer)),
            collector: (TicketLock::default(), Mutex::new(collector)),
            has_stopped: AtomicBool::new(false),
            is_under_way: AtomicBool::new(false),
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Relaxed)
    }

    pub fn sequencer(&self) -> MutexGuard<'_, Sequencer> {
        self.sequencer.1.lock().expect("no stage panics")
    }

    /// Runs `step` on the sequencer when the ticket `number` is served, unless the check has stopped by then.
    pub fn enter<T>(&self, number: u64, step: impl FnOnce(&mut Sequencer) -> T) -> Option<T> {
        self.sequencer.0.wait(number);
        let entered = (!self.has_stopped()).then(|| step(&mut self.sequencer()));
        self.sequencer.0.pass(number);
        entered
    }

    pub fn collector(&self, number: u64) -> MutexGuard<'_, Collector<'a>> {
        self.collector.0.wait(number);
        self.collector.1.lock().expect("no stage panics")
    }

    /// Waits until the collector has at most one chunk to take before the one with this `number`.
    pub fn wait_until_next(&self, number: u64) {
        self.collector.0.wait(number.saturating_sub(1));
    }

    /// Lets the sink catch up, and end the check if it must.
    pub fn leave(&self, number: u64, mut collector: MutexGuard<Collector>) {
        if !collector.pause() {
            self.has_stopped.store(true, Relaxed);
        }
        self.wants_standstill.fetch_or(collector.sink.wants() != Want::Nothing, Relaxed);
        drop(collector);
        self.collector.0.pass(number);
    }

    /// Lets the sink end the check, between chunks and on the only thread.
    pub fn pause(&self) {
        if !self.collector.1.lock().expect("no stage panics").pause() {
            self.has_stopped.store(true, Relaxed);
        }
    }

    /// Keeps what is needed to quote the lines of `chunk`.
    pub fn quote(&self, first_line: u64, chunk: &Chunk) {
        if let Some(mut quotes) = self.quotes.map(|quotes| quotes.lock().expect("no stage panics")) {
            quotes.add(first_line, chunk);
            self.wants_standstill.fetch_or(quotes.is_full(), Relaxed);
        }
    }

    pub fn wants_standstill(&self) -> bool {
        self.wants_standstill.load(Relaxed) && !self.has_stopped()
    }

    /// Call it while no chunk is in any stage. `logs` saves the logs, and `waiting` has the lines that have been read
    /// but not checked.
    pub fn standstill(&self, engine: &dyn Engine, waiting: Vec<u64>, logs: impl FnOnce() -> Saved) {
        self.wants_standstill.store(false, Relaxed);
        let want = self.collector.1.lock().expect("no stage panics").sink.wants();
        let (survey, saved) = self.look(engine, waiting, (want == Want::State).then(logs));
        if want != Want::Nothing {
            let mut so_far = Summary { survey: Some(survey), saved, ..self.sequencer().counts() };
            let mut collector = self.collector.1.lock().expect("no stage panics");
            collector.counts.sum_up(&[], &mut so_far);
            collector.sink.standstill(so_far);
        }
    }

    /// Surveys the rules, and completes what the logs have `saved`.
    pub fn look(&self, engine: &dyn Engine, waiting: Vec<u64>, mut saved: Option<Saved>) -> (Survey, Option<Saved>) {
        let quotes = self.quotes.map(|quotes| quotes.lock().expect("no stage panics"));
        let quotes = quotes.filter(|quotes| quotes.is_full() || saved.is_some());
        let mut survey = Survey::new(self.outline.rules.len(), quotes.is_some());
        engine.survey(&mut survey);
        if let Some((mut quotes, mut lines)) = quotes.zip(survey.lines.take()) {
            lines.extend(waiting);
            quotes.sweep(lines, saved.is_some());
            saved.iter_mut().for_each(|saved| saved.quotes = quotes.swept.clone());
        }
        if let Some(saved) = &mut saved {
            saved.memories = engine.save();
            self.sequencer().save(self.outline, saved);
        }
        (survey, saved)
    }

    /// Takes events that have passed the sequencer through the other stages.
    pub fn dispatch(
        &self,
        number: u64,
        (origin, late): (Origin, LateStamps),
        events: &dyn Events,
        records: &dyn Records,
        buffers: &mut Buffers,
    ) {
        Dispatch { scheduler: self, number, events, origin, lags: &late.lags, stamps: &late.stamps, records }
            .run(late.errors, buffers);
        self.report_no_event(RECORDS_WITHOUT_EVENT);
    }

    fn report_no_event(&self, least_records: u64) {
        if !self.is_under_way.load(Relaxed) {
            let so_far = self.sequencer().summary.clone();
            let is_decided = so_far.events > 0 || so_far.records >= least_records;
            if is_decided && !self.is_under_way.swap(true, Relaxed) && so_far.events == 0 {
                self.collector.1.lock().expect("no stage panics").sink.no_event_yet(&so_far);
            }
        }
    }

    /// Ends the check before the end of the trace.
    pub fn fail(&self, (number, trace): (u64, usize), error: ReadError) {
        self.enter(number, |sequencer| {
            (sequencer.trace, sequencer.failure) = (trace, Some(error));
            self.has_stopped.store(true, Relaxed);
        });
    }

    /// Fires the deadlines that have passed by the wall while the trace was silent, and waits a little. The clock
    /// itself stays at the last stamp, since the log's own clock may be coarser or slower. In a merge, the wall has `reached`
    /// that time.
    pub fn silence(&self, number: u64, engine: &dyn Engine, length: Duration, reached: Option<i64>) {
        let Some(time) = self.enter(number, |sequencer| sequencer.clock.after_silence(length)) else { return };
        let mut collector = self.collector(number);
        self.expire(&mut collector, engine, time, reached);
        self.stages.iter().for_each(|(_, lock)| lock.pass(number));
        self.leave(number, collector);
        self.report_no_event(1);
        std::thread::sleep(POLL);
    }

    /// Reports what only a late record could have changed, at the end of a check whose logs have long been silent. The
    /// clock does not go on. A merge has `reached` that time.
    pub fn settle(&self, engine: &dyn Engine, length: Duration, reached: Option<i64>) {
        let skew = Duration::from_nanos(self.sequencer().clock.max_skew as u64);
        if !self.has_stopped() && length >= skew {
            let (time, reached) = (
                self.sequencer().clock.after_silence(skew),
                reached.map(|at| at.saturating_add(length.as_nanos() as i64)),
            );
            self.expire(&mut self.collector.1.lock().expect("no stage panics"), engine, time, reached);
        }
    }

    /// `time` is what [`Clock::after_silence`](super::clock::Clock::after_silence) gives.
    fn expire(
        &self,
        collector: &mut Collector,
        engine: &dyn Engine,
        time: Option<(i64, i64, i64)>,
        reached: Option<i64>,
    ) {
        if let Some((now, elapsed, left_out)) = time.or(reached.map(|_| Default::default())) {
            let mut cx = Context::new(&self.outline.events, &mut *collector);
            (cx.now, cx.elapsed, cx.silence, cx.reached) = (now, elapsed, Some(left_out), reached.unwrap_or(i64::MIN));
            let is_due = |due: &AtomicI64| reached.is_some() || due.load(Relaxed) < elapsed.saturating_add(left_out);
            for (group, next_due) in self.next_dues.iter().enumerate().filter(|(_, due)| is_due(due)) {
                engine.expire(group, &mut cx);
                next_due.store(cx.kept.next_due, Relaxed);
            }
        }
        collector.conclude(None);
    }

    /// If the check `goes_on` in a later run, what the end would make certain is only pending.
    pub fn finish(self, engine: &dyn Engine, open_end: bool, goes_on: bool) -> Summary {
        let open_end = open_end || goes_on || self.has_stopped();
        let mut sequencer = self.sequencer.1.into_inner().expect("no stage panics");
        let mut collector = self.collector.1.into_inner().expect("no stage panics");
        let is_cut_short = collector.explain_stop(sequencer.next_line(), sequencer.failure.take());
        sequencer.closing_errors(self.outline).for_each(|error| collector.take(Moment::default(), Err(error)));
        let mut postponed = Replayed::default();
        let mut cx = Context::new(&self.outline.events, if goes_on { &mut postponed } else { &mut collector });
        (cx.now, cx.elapsed) = sequencer.clock.time().unwrap_or_default();
        cx.open_end = open_end;
        for group in self.siblings.chunk_by(|a, b| a == b) {
            shards::finish(engine, group[0].clone(), &self.outline.events, &mut cx);
            cx.flush();
        }
        let tallies = cx.tallies;
        collector.conclude(None);
        let mut summary = Summary { is_cut_short, now: sequencer.clock.time().map(|time| time.0), ..sequencer.summary };
        collector.counts.sum_up(&tallies, &mut summary);
        postponed.violations.iter().for_each(|violation| summary.tallies[violation.site.rule as usize].pending += 1);
        summary
    }
}
