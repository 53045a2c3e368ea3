//! Several traces as one, by timestamp.
//!
//! Each trace keeps its own order, and a record without a stamp stays behind the one before it. Of equal stamps, that
//! of the earlier trace comes first. A chunk is decoded once for its stamps, and again piece by piece as it is judged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::dispatch::Buffers;
use super::engine::Engine;
use super::log::Log;
use super::scheduler::Scheduler;
use crate::read::{Calendar, Chunk, Format, NO_STAMP, Next, ReadError, Scratch, Zones};

struct Trace<'a> {
    log: Log<'a>,
    chunk: Chunk,
    format: Option<Arc<dyn Format>>,
    /// Where each piece of the chunk that is still to be judged starts, with its stamp.
    pieces: VecDeque<(usize, i64)>,
    /// If it was silent when last asked: how much news the traces had had by then.
    silent_since: Option<u64>,
    has_ended: bool,
    has_records: bool,
    has_stamps: bool,
}

impl Trace<'_> {
    /// Reads on, and adds the kinds of its stamps to `zones`. Returns whether the log is silent.
    fn refill(&mut self, engine: &dyn Engine, scratch: &mut Scratch, zones: &mut Zones) -> Result<bool, ReadError> {
        match self.log.next(engine.line_tests(), &mut self.chunk)? {
            Next::Records(format) => {
                engine.decode(&*format, self.chunk.text(), scratch, &mut |events| {
                    let stamped = (0..events.len()).map(|at| events.item(at)).filter(|item| item.stamp != NO_STAMP);
                    self.pieces.extend(stamped.map(|item| (item.start as usize, item.stamp)));
                    self.has_records |= events.counts().records > 0;
                    zones.add(events.counts().zones);
                });
                if let Some(conflict) = zones.conflict(true) {
                    return Err(ReadError { lines_ahead: 0, message: conflict.into() });
                }
                self.has_stamps |= !self.pieces.is_empty();
                if self.pieces.front().is_none_or(|first| first.0 > 0) {
                    self.pieces.push_front((0, NO_STAMP));
                }
                self.format = Some(format);
            }
            Next::Silence => return Ok(true),
            Next::End if self.has_records && !self.has_stamps => {
                let message =
                    "no record of this trace has a readable stamp, so it cannot be merged; `tracemon events` shows why";
                return Err(ReadError { lines_ahead: 0, message: message.into() });
            }
            Next::End => self.has_ended = true,
        }
        Ok(false)
    }

    /// Whether it must be asked for more. One that was silent need not be, until another has had news.
    fn is_wanting(&self, news: u64) -> bool {
        self.pieces.is_empty() && !self.has_ended && self.silent_since != Some(news)
    }

    /// When the next piece happened.
    fn head(&self, calendar: &Calendar) -> Option<i64> {
        self.pieces.front().map(|&(_, stamp)| if stamp == NO_STAMP { stamp } else { calendar.rank(stamp) })
    }
}

pub(super) fn check(engine: &dyn Engine, logs: Vec<Log>, scheduler: &Scheduler) {
    let open = |log| Trace {
        log,
        chunk: Chunk::default(),
        format: None,
        pieces: VecDeque::new(),
        silent_since: None,
        has_ended: false,
        has_records: false,
        has_stamps: false,
    };
    let mut traces: Vec<Trace> = logs.into_iter().map(open).collect();
    let (mut for_stamps, mut scratch) =
        (Scratch::new(engine.schema(), &()), Scratch::new(engine.schema(), engine.audit()));
    let (mut buffers, mut last_heard, mut zones, mut news) = (Buffers::default(), Instant::now(), Zones::default(), 0);
    for ticket in (0..).take_while(|_| !scheduler.has_stopped()) {
        while let Some(trace) = traces.iter_mut().find(|trace| trace.is_wanting(news)) {
            let is_silent = match trace.refill(engine, &mut for_stamps, &mut zones) {
                Ok(is_silent) => is_silent,
                Err(error) => return scheduler.fail((ticket, trace.log.trace), error),
            };
            // Falling silent takes a while, in which the others may have had records.
            news += u64::from(!is_silent || trace.silent_since.is_none());
            trace.silent_since = is_silent.then_some(news);
        }
        let mut sequencer = scheduler.sequencer();
        for trace in &traces {
            // Stamps without a date can be compared only once one of them has been given a day.
            if let Some(&(_, stamp)) = trace.pieces.front().filter(|piece| piece.1 != NO_STAMP) {
                sequencer.calendar.start_at(stamp);
            }
        }
        let heads =
            || traces.iter().enumerate().filter_map(|(number, trace)| Some((trace.head(&sequencer.calendar)?, number)));
        let Some((_, number)) = heads().min() else {
            if traces.iter().all(|trace| trace.has_ended) {
                return;
            }
            drop(sequencer);
            scheduler.silence(ticket, engine, last_heard.elapsed());
            news += 1;
            continue;
        };
        let rival = heads().filter(|head| head.1 != number).min();
        let trace = &mut traces[number];
        let start = trace.pieces[0].0;
        let is_ahead = |head| rival.is_none_or(|rival| (head, number) < rival);
        while trace.head(&sequencer.calendar).is_some_and(|head| is_ahead(head) || trace.pieces[0].0 == start) {
            trace.pieces.pop_front();
        }
        let text = &trace.chunk.text()[start..trace.pieces.front().map_or(trace.chunk.text().len(), |next| next.0)];
        drop(sequencer);
        let (format, place) = (trace.format.as_ref().expect("pieces come with a format"), (ticket, trace.log.trace));
        engine.decode(&**format, text, &mut scratch, &mut |events| {
            scheduler.chunk(place, events, format, text, &mut buffers)
        });
        last_heard = Instant::now();
    }
}
