//! One log on one or more threads.
//!
//! Each thread reads a chunk, decodes it, and takes it through the scheduler's stages, so events never leave the core that
//! decoded them.

use std::sync::Mutex;
use std::time::Instant;

use super::dispatch::{Buffers, Records};
use super::engine::{Engine, Events};
use super::log::Log;
use super::scheduler::Scheduler;
use crate::read::{Chunk, Format, Next, Schema, Scratch};

/// A trace of no more chunks than this is not worth a second thread.
const CHUNKS_ALONE: u64 = 4;

struct Shared<'s, 'a> {
    engine: &'s dyn Engine,
    schema: &'a Schema,
    /// The log, and the number of its next chunk.
    log: Mutex<(Log<'a>, u64)>,
    scheduler: &'s Scheduler<'a>,
}

pub(super) fn check<'a>(engine: &dyn Engine, log: Log<'a>, scheduler: &Scheduler<'a>, threads: usize) {
    let shared = Shared { engine, schema: log.reader().schema, log: Mutex::new((log, 0)), scheduler };
    std::thread::scope(|scope| {
        shared.work(|number| {
            if number == CHUNKS_ALONE {
                // A thread that cannot be started only costs speed.
                (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, || shared.work(drop)));
            }
        });
    });
}

impl Shared<'_, '_> {
    fn work(&self, on_chunk: impl Fn(u64)) {
        let Self { engine, scheduler, schema, .. } = *self;
        let (mut chunk, mut scratch, mut buffers) =
            (Chunk::default(), Scratch::new(schema, engine.audit()), Buffers::default());
        let mut last_heard = Instant::now();
        while !scheduler.has_stopped() {
            let (next, number, trace) = {
                let (log, count) = &mut *self.log.lock().expect("no reader panics");
                *count += 1;
                (log.next(engine.line_tests(), &mut chunk), *count - 1, log.trace)
            };
            match next {
                Ok(Next::Records(format)) => {
                    on_chunk(number);
                    engine.decode(&*format, &chunk, &mut scratch, &mut |events| {
                        let admitted = scheduler.enter(number, |sequencer| {
                            let line = sequencer.count(trace, schema.number, &events.counts(), &format, chunk.text());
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
