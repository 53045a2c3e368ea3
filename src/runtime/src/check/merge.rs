//! Several traces as one, by timestamp.
//!
//! Each trace keeps its own order, and a record without a stamp stays behind the one before it. Of equal stamps, that
//! of the earlier trace comes first. A chunk is decoded once for its stamps, and again piece by piece as it is judged.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::engine::Engine;
use super::judge::Judge;
use super::round::Desk;
use crate::read::{Calendar, Chunk, Layout, NO_STAMP, Next, ReadError, Reader, Scratch};

struct Trace<'a> {
    reader: Reader<'a>,
    chunk: Chunk,
    layout: Option<Arc<Layout>>,
    /// Where each piece of the chunk that is still to be judged starts, with its stamp.
    pieces: VecDeque<(usize, i64)>,
    has_ended: bool,
    has_records: bool,
    has_stamps: bool,
}

impl Trace<'_> {
    fn refill(&mut self, engine: &dyn Engine, scratch: &mut Scratch) -> Result<(), ReadError> {
        match self.reader.next(engine.line_tests(), &mut self.chunk)? {
            Next::Records(layout) => {
                engine.decode(&layout, self.chunk.text(), scratch, &mut |events| {
                    let stamped = (0..events.len()).map(|at| events.item(at)).filter(|item| item.stamp != NO_STAMP);
                    self.pieces.extend(stamped.map(|item| (item.start as usize, item.stamp)));
                    self.has_records |= events.rest().records > 0;
                });
                self.has_stamps |= !self.pieces.is_empty();
                if self.pieces.front().is_none_or(|first| first.0 > 0) {
                    self.pieces.push_front((0, NO_STAMP));
                }
                self.layout = Some(layout);
            }
            Next::Silence => {}
            Next::End if self.has_records && !self.has_stamps => {
                let message =
                    "no record of this trace has a readable stamp, so it cannot be merged; `tracemon events` shows why";
                return Err(ReadError { lines_ahead: 0, message: message.into() });
            }
            Next::End => self.has_ended = true,
        }
        Ok(())
    }

    /// When the next piece happened.
    fn head(&self, calendar: &Calendar) -> Option<i64> {
        self.pieces.front().map(|&(_, stamp)| if stamp == NO_STAMP { stamp } else { calendar.rank(stamp) })
    }
}

pub(super) fn check(engine: &dyn Engine, readers: Vec<Reader>, judge: &Judge) {
    let open = |reader| Trace {
        reader,
        chunk: Chunk::default(),
        layout: None,
        pieces: VecDeque::new(),
        has_ended: false,
        has_records: false,
        has_stamps: false,
    };
    let mut traces: Vec<Trace> = readers.into_iter().map(open).collect();
    let (mut scratch, mut desk, mut last_heard) = (Scratch::new(engine.schema()), Desk::default(), Instant::now());
    for turn in (0..).take_while(|_| !judge.has_stopped()) {
        let mut entrance = judge.entrance();
        for (number, trace) in traces.iter_mut().enumerate() {
            if trace.pieces.is_empty()
                && !trace.has_ended
                && let Err(error) = trace.refill(engine, &mut scratch)
            {
                entrance.trace = number;
                drop(entrance);
                return judge.fail(turn, error);
            }
            // Stamps without a date can be compared only once one of them has been given a day.
            if let Some(&(_, stamp)) = trace.pieces.front().filter(|piece| piece.1 != NO_STAMP) {
                entrance.calendar.start_at(stamp);
            }
        }
        let heads =
            || traces.iter().enumerate().filter_map(|(number, trace)| Some((trace.head(&entrance.calendar)?, number)));
        let Some((_, number)) = heads().min() else {
            if traces.iter().all(|trace| trace.has_ended) {
                return;
            }
            drop(entrance);
            judge.silence(turn, engine, last_heard.elapsed());
            continue;
        };
        let rival = heads().filter(|head| head.1 != number).min();
        let trace = &mut traces[number];
        let start = trace.pieces[0].0;
        let is_ahead = |head| rival.is_none_or(|rival| (head, number) < rival);
        while trace.head(&entrance.calendar).is_some_and(|head| is_ahead(head) || trace.pieces[0].0 == start) {
            trace.pieces.pop_front();
        }
        let text = &trace.chunk.text()[start..trace.pieces.front().map_or(trace.chunk.text().len(), |next| next.0)];
        entrance.trace = number;
        drop(entrance);
        let layout = trace.layout.as_ref().expect("pieces come with a layout");
        engine.decode(layout, text, &mut scratch, &mut |events| judge.chunk(turn, events, layout, text, &mut desk));
        last_heard = Instant::now();
    }
}
