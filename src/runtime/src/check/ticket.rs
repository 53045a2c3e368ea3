//! How threads share the chunks of a trace: each takes the next, and a ticket lock lets them through a stage in order.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex};

/// How often a thread polls the lock before it sleeps. Waking takes about as long as checking a chunk.
const SPINS: usize = 2000;

/// A trace of no more chunks than this is not worth a second thread.
const CHUNKS_ALONE: u64 = 4;

/// Runs `work`, which tells its argument the number of each chunk that it takes. Once there are enough of those, it
/// runs on further threads too.
pub fn share_work(threads: usize, work: impl Fn(&dyn Fn(u64)) + Sync) {
    let work = &work;
    std::thread::scope(|scope| {
        work(&|number| {
            if number == CHUNKS_ALONE {
                // A thread that cannot be started only costs speed.
                (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, || work(&drop)));
            }
        });
    });
}

#[derive(Default)]
pub struct TicketLock {
    current: AtomicU64,
    sleepers: Mutex<usize>,
    passed: Condvar,
}

impl TicketLock {
    /// Returns once the ticket `number` is served, or has been. Its holder has the lock until it calls [`Self::pass`].
    pub fn wait(&self, number: u64) {
        let is_waiting = || self.current.load(Ordering::Acquire) < number;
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
