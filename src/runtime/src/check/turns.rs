//! One trace on one or more threads.
//!
//! Each thread reads a chunk, decodes it, waits for its turn, and judges it. Events never leave the core that decoded
//! them, and the rules see them in trace order whatever the number of threads.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Instant;

use super::engine::Engine;
use super::judge::Judge;
use crate::read::{Chunk, Next, Reader, Scratch};

/// A trace of no more chunks than this is not worth a second thread.
const CHUNKS_ALONE: u64 = 4;
/// How often a thread looks for its turn before it sleeps. Waking takes about as long as judging a chunk.
const SPINS: usize = 2000;

struct Shared<'s, 'a> {
    engine: &'s dyn Engine,
    /// The reader, and the number of its next chunk.
    reader: Mutex<(Reader<'a>, u64)>,
    judge: Mutex<&'s mut Judge<'a>>,
    /// The number of the chunk that is to be judged next.
    turn: AtomicU64,
    turn_passed: Condvar,
    has_stopped: AtomicBool,
}

pub(super) fn check<'a>(engine: &dyn Engine, reader: Reader<'a>, judge: &mut Judge<'a>, threads: usize) {
    let shared = Shared {
        engine,
        reader: Mutex::new((reader, 0)),
        judge: Mutex::new(judge),
        turn: AtomicU64::new(0),
        turn_passed: Condvar::new(),
        has_stopped: AtomicBool::new(false),
    };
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
        let (mut chunk, mut scratch) = (Chunk::default(), Scratch::new(self.engine.schema()));
        let mut last_heard = Instant::now();
        while !self.has_stopped.load(Ordering::Relaxed) {
            let (next, number) = {
                let (reader, count) = &mut *self.reader.lock().expect("no reader panics");
                *count += 1;
                (reader.next(self.engine.line_tests(), &mut chunk), *count - 1)
            };
            match next {
                Ok(Next::Records(layout)) => {
                    on_chunk(number);
                    self.engine.check(&layout, chunk.text(), &mut scratch, &mut |step| self.in_turn(number, step));
                    last_heard = Instant::now();
                }
                Ok(Next::Silence) => self.in_turn(number, |judge| judge.silence(self.engine, last_heard.elapsed())),
                Ok(Next::End) => return self.in_turn(number, |_| {}),
                Err(error) => self.in_turn(number, |judge| judge.fail(error)),
            }
        }
    }

    fn in_turn(&self, number: u64, step: impl FnOnce(&mut Judge)) {
        let is_waiting = || self.turn.load(Ordering::Acquire) != number;
        (0..SPINS).take_while(|_| is_waiting()).for_each(|_| std::thread::yield_now());
        let locked = self.judge.lock().expect("no rule panics");
        let mut judge = self.turn_passed.wait_while(locked, |_| is_waiting()).expect("no rule panics");
        if !judge.has_stopped() {
            step(&mut judge);
        }
        self.has_stopped.store(judge.has_stopped(), Ordering::Relaxed);
        self.turn.store(number + 1, Ordering::Release);
        drop(judge);
        self.turn_passed.notify_all();
    }
}
