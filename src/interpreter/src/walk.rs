//! Goes through a log's records without judging them, to list them or to show what led to a violation.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use tracemon_automata::Program;
use tracemon_runtime::check::{Log, Summary, TicketLock, share_work};
use tracemon_runtime::read::{Audits, Batch, Chunk, Format, NO_STAMP, Next, Scratch, decode};
use tracemon_runtime::rules::Line;

use crate::{Event, Shapes};

/// One reading of a log, with its rotations.
pub struct Walk<'w> {
    pub program: &'w Program,
    pub audits: &'w dyn Audits,
    pub threads: usize,
    /// Records before the line with this [ordinal](Line::ordinal) may be passed over. It may be raised meanwhile.
    pub first: &'w AtomicU64,
    pub wants: Wants<'w>,
    /// Of the check that has read the log before, if one has.
    pub summary: Option<&'w Summary>,
}

/// A chunk is decoded only if this holds of its first line, its format and its text.
pub type Wants<'w> = &'w (dyn Fn(Line, &dyn Format, &[u8]) -> bool + Sync);

/// A chunk, with its events and their dates.
pub struct Decoded<'d> {
    pub first_line: Line,
    pub format: &'d Arc<dyn Format>,
    pub text: &'d [u8],
    pub batch: Batch<'d, Event<'d>>,
}

/// A record that is an event, has a stamp, or cannot be read.
pub struct Record<'a, 'e> {
    pub line: Line,
    /// The greatest stamp so far; under `reorder`, the last one.
    pub clock: i64,
    /// Its own stamp, or else the clock.
    pub stamp: i64,
    pub event: Option<&'a Event<'e>>,
    pub text: &'a dyn Fn() -> &'e [u8],
}

/// The line at which a trace cannot be read on, and why.
pub type Unread = (u64, String);

impl<'w> Walk<'w> {
    /// Of all records, on one thread.
    pub fn new(program: &'w Program) -> Self {
        static START: AtomicU64 = AtomicU64::new(0);
        Self { program, audits: &(), threads: 1, first: &START, wants: &|_, _, _| true, summary: None }
    }

    /// Shows each record to `visit`, until that breaks off.
    pub fn records(&self, log: Log, visit: &mut (dyn FnMut(Record) -> ControlFlow<()> + Send)) -> Result<(), Unread> {
        let (mut clock, is_reordered) = (NO_STAMP, log.reader().schema.reorder.is_some());
        self.chunks(
            log,
            |(), _| {},
            |(), Decoded { first_line, format, text, batch }| {
                batch.items.iter().try_for_each(|item| {
                    let stamp = if item.stamp == NO_STAMP { clock } else { item.stamp };
                    clock = if is_reordered { stamp } else { stamp.max(clock) };
                    let (line, text) =
                        (first_line.after(item.line.into()), || format.excerpt(text, item.start as usize));
                    visit(Record { line, clock, stamp, event: item.event.as_ref(), text: &text })
                })
            },
        )
    }

    /// Shows each chunk to `prepare`, on any thread, and then in trace order to `take`, until that breaks off. The two
    /// share a buffer, which is used again for later chunks.
    pub fn chunks<B: Default>(
        &self,
        log: Log,
        prepare: impl Fn(&mut B, &Decoded) + Sync,
        take: impl FnMut(&mut B, &Decoded) -> ControlFlow<()> + Send,
    ) -> Result<(), Unread> {
        let (schema, shapes, mut calendar) = (log.reader().schema, Shapes::new(self.program), log.reader().calendar());
        if self.program.shapes.len() > 1 {
            calendar = calendar.with_real_years().near(self.summary.and_then(|summary| summary.year_of));
        }
        let (needs_dates, has_stopped) = (calendar.is_needed(), AtomicBool::new(false));
        // Stamps that lack a date depend on those before them, so then no chunk can be passed over.
        let first = || if needs_dates { 0 } else { self.first.load(Relaxed) };
        let offsets = self.summary.map_or(&[][..], |summary| &summary.offsets);
        let source = Mutex::new(Source { next_line: Line::first_of(log.trace), log, count: 0, outcome: None });
        let (dates, order) = ((TicketLock::default(), Mutex::new(calendar)), (TicketLock::default(), Mutex::new(take)));
        share_work(self.threads, |on_chunk| {
            let (mut chunk, mut scratch, mut buffer) =
                (Chunk::default(), Scratch::new(schema, self.audits), B::default());
            while !has_stopped.load(Relaxed) {
                let next = source.lock().expect("no reader panics").next(&shapes, &mut chunk, &first, offsets);
                let Some((number, first_line, format)) = next else { return };
                on_chunk(number);
                if !needs_dates && !(self.wants)(first_line, &*format, chunk.text()) {
                    order.0.wait(number);
                    order.0.pass(number);
                    continue;
                }
                let mut batch = decode(&shapes, &*format, &chunk, &mut scratch);
                if needs_dates {
                    dates.0.wait(number);
                    batch.place(&shapes, &mut dates.1.lock().expect("no stage panics"));
                    dates.0.pass(number);
                }
                let decoded = Decoded { first_line, format: &format, text: chunk.text(), batch };
                prepare(&mut buffer, &decoded);
                order.0.wait(number);
                if !has_stopped.load(Relaxed) {
                    has_stopped
                        .store(order.1.lock().expect("no stage panics")(&mut buffer, &decoded).is_break(), Relaxed);
                }
                order.0.pass(number);
            }
        });
        let outcome = source.into_inner().expect("no reader panics").outcome;
        // Another thread may have read ahead, beyond what was wanted.
        outcome.filter(|_| !has_stopped.into_inner()).unwrap_or(Ok(()))
    }
}

/// What the threads take turns at.
struct Source<'a> {
    log: Log<'a>,
    next_line: Line,
    /// How many chunks have been handed out.
    count: u64,
    /// How the reading has ended, once it has.
    outcome: Option<Result<(), Unread>>,
}

impl Source<'_> {
    /// Reads the next chunk that does not end before the line `first`. Returns its number, first line and format.
    fn next(
        &mut self,
        shapes: &Shapes,
        chunk: &mut Chunk,
        first: &dyn Fn() -> u64,
        offsets: &[(Line, u64)],
    ) -> Option<(u64, Line, Arc<dyn Format>)> {
        while self.outcome.is_none() {
            let before = offsets[..offsets.partition_point(|it| it.0.ordinal() <= first())].last();
            if let Some(&(line, _)) =
                before.filter(|&&(line, offset)| line > self.next_line && self.log.seek(line, offset))
            {
                self.next_line = line;
            }
            let next = self.log.next(shapes, chunk);
            self.next_line = self.next_line.max(Line::first_of(self.log.trace));
            match next {
                Ok(Next::Records(format)) => {
                    let first_line = self.next_line;
                    self.next_line = first_line.after(memchr::memchr_iter(b'\n', chunk.text()).count() as u64);
                    if self.next_line.ordinal() >= first() {
                        self.count += 1;
                        return Some((self.count - 1, first_line, format));
                    }
                }
                Ok(_) => self.outcome = Some(Ok(())),
                Err(error) => {
                    self.outcome = Some(Err((self.next_line.number() + error.lines_ahead as u64, error.message)))
                }
            }
        }
        None
    }
}
