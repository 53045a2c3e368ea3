//! Takes decoded chunks through the stages of a check: the entrance, the lanes and the exit.
//!
//! Each stage takes the chunks in trace order, whatever the number of threads, and different chunks can be in
//! different stages. A chunk that the entrance admits goes through them all, and after one that it does not admit it
//! admits no other. So the number that the reading gave a chunk is its turn at every stage.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::engine::{Engine, Events, Late};
use super::entrance::Entrance;
use super::exit::Exit;
use super::lane::LaneOutline;
use super::round::{Desk, Round};
use super::turn::Turn;
use super::{Outline, Summary};
use crate::read::{Format, ReadError};
use crate::rules::{Context, Moment, Outlet};

/// Lanes share a turn beyond this many stages for each further thread, since passing one on has its cost.
const STAGES_PER_THREAD: usize = 4;

/// How long to wait before a silent trace is asked again.
const POLL: Duration = Duration::from_millis(25);

/// The sink is told once this many records have come without any event.
const RECORDS_WITHOUT_EVENT: u64 = 100;

pub(super) struct Judge<'a> {
    pub outline: &'a Outline,
    /// For each kind of event, the lanes that must be told of it.
    pub listeners: Vec<Vec<usize>>,
    /// For each lane, an elapsed time that none of its deadlines is before.
    pub next_dues: Vec<AtomicI64>,
    /// The lanes, in runs that share a turn.
    pub stages: Vec<(Range<usize>, Turn)>,
    entrance: (Turn, Mutex<Entrance>),
    exit: (Turn, Mutex<Exit<'a>>),
    has_stopped: AtomicBool,
    /// There has been an event, or the sink has been told that there was none.
    is_under_way: AtomicBool,
}

impl<'a> Judge<'a> {
    pub fn new(
        outline: &'a Outline,
        lanes: &[LaneOutline],
        entrance: Entrance,
        exit: Exit<'a>,
        threads: usize,
    ) -> Self {
        let mut listeners = vec![Vec::new(); outline.schema.events.len()];
        for (number, lane) in lanes.iter().enumerate() {
            lane.events.iter().for_each(|&event| listeners[event].push(number));
        }
        let count = threads.saturating_sub(1).saturating_mul(STAGES_PER_THREAD).min(lanes.len()).max(1);
        let stage = |at: usize| (at * lanes.len() / count..(at + 1) * lanes.len() / count, Turn::default());
        Self {
            outline,
            listeners,
            next_dues: lanes.iter().map(|lane| lane.first_due.into()).collect(),
            stages: (0..count).map(stage).collect(),
            entrance: (Turn::default(), Mutex::new(entrance)),
            exit: (Turn::default(), Mutex::new(exit)),
            has_stopped: AtomicBool::new(false),
            is_under_way: AtomicBool::new(false),
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped.load(Relaxed)
    }

    pub fn entrance(&self) -> MutexGuard<'_, Entrance> {
        self.entrance.1.lock().expect("no stage panics")
    }

    /// Runs `step` in the turn of the reading's result with this `number`, unless the check has stopped by then.
    pub fn enter<T>(&self, number: u64, step: impl FnOnce(&mut Entrance) -> T) -> Option<T> {
        self.entrance.0.wait(number);
        let entered = (!self.has_stopped()).then(|| step(&mut self.entrance()));
        self.entrance.0.pass(number);
        entered
    }

    pub fn exit(&self, number: u64) -> MutexGuard<'_, Exit<'a>> {
        self.exit.0.wait(number);
        self.exit.1.lock().expect("no stage panics")
    }

    /// Lets the sink catch up, and end the check if it must.
    pub fn leave(&self, number: u64, mut exit: MutexGuard<Exit>) {
        if !exit.pause() {
            self.has_stopped.store(true, Relaxed);
        }
        drop(exit);
        self.exit.0.pass(number);
    }

    /// Judges a chunk of the trace with the number `trace`.
    pub fn chunk(
        &self,
        (number, trace): (u64, usize),
        events: &mut dyn Events,
        format: &Arc<dyn Format>,
        text: &[u8],
        desk: &mut Desk,
    ) {
        let admitted = self.enter(number, |entrance| {
            entrance.trace = trace;
            entrance.admit(events, format, text)
        });
        if let Some((origin, Late { lags, errors })) = admitted {
            Round { judge: self, number, events, origin, lags: &lags, format: &**format, text }.play(errors, desk);
            self.tell_of_no_event(RECORDS_WITHOUT_EVENT);
        }
    }

    fn tell_of_no_event(&self, least_records: u64) {
        if !self.is_under_way.load(Relaxed) {
            let so_far = self.entrance().summary.clone();
            let is_decided = so_far.events > 0 || so_far.records >= least_records;
            if is_decided && !self.is_under_way.swap(true, Relaxed) && so_far.events == 0 {
                self.exit.1.lock().expect("no stage panics").sink.no_event_yet(&so_far);
            }
        }
    }

    /// Ends the check before the end of the trace.
    pub fn fail(&self, (number, trace): (u64, usize), error: ReadError) {
        self.enter(number, |entrance| {
            (entrance.trace, entrance.failure) = (trace, Some(error));
            self.has_stopped.store(true, Relaxed);
        });
    }

    /// Fires the deadlines that have passed by the wall while the trace was silent, and waits a little. The clock
    /// itself stays at the last stamp, since the log's own clock may be coarser or slower.
    pub fn silence(&self, number: u64, engine: &dyn Engine, length: Duration) {
        let Some(time) = self.enter(number, |entrance| entrance.clock.after_silence(length)) else { return };
        let mut exit = self.exit(number);
        if let Some((now, elapsed, left_out)) = time {
            let mut cx = Context::new(&self.outline.schema.events, &mut *exit);
            (cx.now, cx.elapsed, cx.silence) = (now, elapsed, Some(left_out));
            let is_due = |due: &AtomicI64| due.load(Relaxed) < elapsed.saturating_add(left_out);
            for (lane, next_due) in self.next_dues.iter().enumerate().filter(|(_, due)| is_due(due)) {
                engine.expire(lane, &mut cx);
                next_due.store(cx.kept.next_due, Relaxed);
            }
        }
        exit.conclude(None);
        self.stages.iter().for_each(|(_, turn)| turn.pass(number));
        self.leave(number, exit);
        self.tell_of_no_event(1);
        std::thread::sleep(POLL);
    }

    pub fn finish(self, engine: &dyn Engine, open_end: bool) -> Summary {
        let open_end = open_end || self.has_stopped();
        let mut entrance = self.entrance.1.into_inner().expect("no stage panics");
        let mut exit = self.exit.1.into_inner().expect("no stage panics");
        let is_cut_short = exit.explain_stop(entrance.next_line(), entrance.failure.take());
        entrance.closing_errors(self.outline).for_each(|error| exit.take(Moment::default(), Err(error)));
        let mut cx = Context::new(&self.outline.schema.events, &mut exit);
        (cx.now, cx.elapsed) = entrance.clock.time().unwrap_or_default();
        cx.open_end = open_end;
        for lane in 0..self.next_dues.len() {
            engine.finish(lane, &mut cx);
            cx.flush();
        }
        let tallies = cx.tallies;
        exit.conclude(None);
        let mut summary = Summary { is_cut_short, ..entrance.summary };
        exit.counts.sum_up(&tallies, &mut summary);
        summary
    }
}
