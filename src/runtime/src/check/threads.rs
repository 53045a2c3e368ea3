//! One trace on one or more threads.
//!
//! Each thread reads a chunk, decodes it, and takes it through the judge's stages, so events never leave the core that
//! decoded them.

use std::sync::Mutex;
use std::time::Instant;

use super::engine::Engine;
use super::judge::Judge;
use super::round::Desk;
use crate::read::{Chunk, Next, Reader, Scratch};

/// A trace of no more chunks than this is not worth a second thread.
const CHUNKS_ALONE: u64 = 4;

struct Shared<'s, 'a> {
    engine: &'s dyn Engine,
    /// The reader, and the number of its next chunk.
    reader: Mutex<(Reader<'a>, u64)>,
    judge: &'s Judge<'a>,
}

pub(super) fn check<'a>(engine: &dyn Engine, reader: Reader<'a>, judge: &Judge<'a>, threads: usize) {
    let shared = Shared { engine, reader: Mutex::new((reader, 0)), judge };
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
        let Self { engine, judge, .. } = *self;
        let (mut chunk, mut scratch, mut desk) = (Chunk::default(), Scratch::new(engine.schema()), Desk::default());
        let mut last_heard = Instant::now();
        while !judge.has_stopped() {
            let (next, number) = {
                let (reader, count) = &mut *self.reader.lock().expect("no reader panics");
                *count += 1;
                (reader.next(engine.line_tests(), &mut chunk), *count - 1)
            };
            match next {
                Ok(Next::Records(layout)) => {
                    on_chunk(number);
                    engine.decode(&layout, chunk.text(), &mut scratch, &mut |events| {
                        judge.chunk(number, events, &layout, chunk.text(), &mut desk);
                    });
                    last_heard = Instant::now();
                }
                Ok(Next::Silence) => judge.silence(number, engine, last_heard.elapsed()),
                Ok(Next::End) => return judge.enter(number, |_| {}).unwrap_or_default(),
                Err(error) => judge.fail(number, error),
            }
        }
    }
}
