//! Lets threads through one at a time, in the order of their numbers.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex};

/// How often a thread looks for its turn before it sleeps. Waking takes about as long as judging a chunk.
const SPINS: usize = 2000;

#[derive(Default)]
pub(super) struct Turn {
    current: AtomicU64,
    sleepers: Mutex<usize>,
    passed: Condvar,
}

impl Turn {
    /// Returns once it is the turn of `number`, which it stays until that passes it on.
    pub fn wait(&self, number: u64) {
        let is_waiting = || self.current.load(Ordering::Acquire) != number;
        (0..SPINS).take_while(|_| is_waiting()).for_each(|_| std::thread::yield_now());
        if is_waiting() {
            let mut sleepers = self.sleepers.lock().expect("counting does not panic");
            *sleepers += 1;
            *self.passed.wait_while(sleepers, |_| is_waiting()).expect("counting does not panic") -= 1;
        }
    }

    pub fn pass(&self, number: u64) {
        self.current.store(number + 1, Ordering::Release);
        if *self.sleepers.lock().expect("counting does not panic") > 0 {
            self.passed.notify_all();
        }
    }
}
