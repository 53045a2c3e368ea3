//! One log on one or more threads.
//!
//! Each thread reads a chunk, decodes it, and takes it through the scheduler's stages, so events never leave the core that
//! decoded them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, RwLock};
use std::time::Instant;

use super::Saved;
use super::dispatch::{Buffers, Records};
use super::engine::{Engine, Events};
use super::log::Log;
use super::scheduler::Scheduler;
use super::ticket::share_work;
use crate::read::{Chunk, Format, Next, Schema, Scratch, Suspension};
use crate::rules::Line;

/// A chunk of this size has few enough findings to let them wait, even if each of its records is a violation.
const FLOODED_CHUNK: usize = 32 << 10;

struct Shared<'s, 'a> {
    engine: &'s dyn Engine,
    schema: &'a Schema,
    /// The log, and the number of its next chunk.
    log: Mutex<(Log<'a>, u64)>,
    /// Read by each thread that has a chunk, and written for a standstill.
    under_way: RwLock<()>,
    scheduler: &'s Scheduler<'a>,
}

fn save(log: &Log) -> Saved {
    Saved { logs: vec![log.save(false)], ..Saved::default() }
}

/// Returns the log's part of the state.
pub(super) fn check<'a>(engine: &dyn Engine, log: Log<'a>, scheduler: &Scheduler<'a>, threads: usize) -> Saved {
    let (schema, under_way) = (log.reader().schema, RwLock::new(()));
    let shared = Shared { engine, schema, log: Mutex::new((log, 0)), under_way, scheduler };
    share_work(threads, |on_chunk| shared.work(on_chunk));
    let (log, _) = shared.log.into_inner().expect("no reader panics");
    log.reader()
        .suspended
        .and_then(Suspension::silence)
        .into_iter()
        .for_each(|length| scheduler.settle(engine, length, None));
    save(&log)
}

impl Shared<'_, '_> {
    fn work(&self, on_chunk: &dyn Fn(u64)) {
        let Self { engine, scheduler, schema, .. } = *self;
        let (mut chunk, mut scratch, mut buffers) =
            (Chunk::default(), Scratch::new(schema, engine.audit()), Buffers::default());
        let mut last_heard = Instant::now();
        while !scheduler.has_stopped() {
            let (_under_way, next, number, trace) = {
                let (log, count) = &mut *self.log.lock().expect("no reader panics");
                if scheduler.wants_standstill() {
                    drop(self.under_way.write());
                    // The chunks that were under way may have ended the check.
                    scheduler.wants_standstill().then(|| scheduler.standstill(engine, Vec::new(), || save(log)));
                }
                if scheduler.is_flooded.load(Relaxed) {
                    log.limit_chunks(FLOODED_CHUNK);
                }
                *count += 1;
                (self.under_way.read(), log.next(engine.line_tests(), &mut chunk), *count - 1, log.trace)
            };
            match next {
                Ok(Next::Records(format)) => {
                    on_chunk(number);
                    engine.decode(&*format, &chunk, &mut scratch, &mut |events| {
                        let admitted = scheduler.enter(number, |sequencer| {
                            let line = sequencer.count(trace, schema.number, &events.counts(), &format, chunk.text());
                            sequencer.summary.offsets.extend(chunk.offset.map(|offset| (Line(line), offset)));
                            scheduler.quote(line, &chunk);
                            sequencer.time(events, line, &[], true)
                        });
                        let records = InChunk(events, &*format, chunk.text());
                        admitted
                            .into_iter()
                            .for_each(|it| scheduler.dispatch(number, it, events, &records, &mut buffers));
                    });
                    last_heard = Instant::now();
                }
                Ok(Next::Silence) => scheduler.silence(number, engine, last_heard.elapsed(), None),
                Ok(Next::End) => return scheduler.enter(number, |_| {}).unwrap_or_default(),
                Err(error) => scheduler.fail((number, trace), error),
            }
        }
    }
}

struct InChunk<'c>(&'c dyn Events, &'c dyn Format, &'c [u8]);

impl Records for InChunk<'_> {
    fn excerpt(&self, position: u32) -> &[u8] {
        self.1.excerpt(self.2, self.0.item(position as usize).start as usize)
    }
}
