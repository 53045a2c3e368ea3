//! The threads, memory and engines that a search may use, and why it may have to stop or start again.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use tracemon_runtime::display::Bytes;

use crate::Engines;
use crate::search::store::Table;
use crate::state::coding::Widths;

/// What a search may use.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub threads: usize,
    pub max_memory: u64,
    /// How many bytes the process has allocated.
    pub used_memory: fn() -> u64,
    pub engines: &'a Engines,
    pub interrupted: &'a AtomicBool,
    /// Is called with the states and the depth so far, and whether something is violated.
    pub progress: &'a (dyn Fn(u64, usize, bool) + Sync),
}

impl Resources<'_> {
    pub(crate) fn go_on(&self) -> Result<(), Halt> {
        unless_interrupted(self.interrupted)?;
        if (self.used_memory)() > self.max_memory {
            Err(Halt::Stopped(format!(
                "it has reached the memory limit of {}, which `--max-memory` raises",
                Bytes(self.max_memory)
            )))
        } else {
            Ok(())
        }
    }

    /// The same, for a graph with this many edges, which are numbered in 32 bits.
    pub(crate) fn go_on_within(&self, edges: usize) -> Result<(), Halt> {
        if edges > Table::MOST {
            return Err(Halt::Stopped("the search for endless runs has outgrown its tables".into()));
        }
        self.go_on()
    }
}

pub const INTERRUPTED: &str = "it was interrupted";

#[inline]
pub fn unless_interrupted(interrupted: &AtomicBool) -> Result<(), Halt> {
    if interrupted.load(Relaxed) { Err(Halt::Stopped(INTERRUPTED.into())) } else { Ok(()) }
}

/// Why a search does not go on.
#[derive(Debug)]
pub enum Halt {
    /// This variable needs this many bits, or these queues this many slots.
    Narrow(String, usize),
    /// The model is too large for the interpreter.
    Slow,
    /// What has been found so far stands.
    Stopped(String),
    Refused(String),
}

/// Runs `attempt`, and again with more bits or another engine for as long as it asks for that.
pub fn persist<T>(widths: &mut Widths, mut attempt: impl FnMut(&Widths) -> Result<T, Halt>) -> Result<T, String> {
    loop {
        match attempt(widths) {
            Ok(done) => return Ok(done),
            Err(Halt::Narrow(owner, bits)) => _ = widths.0.insert(owner, bits),
            Err(Halt::Slow) => {}
            Err(Halt::Stopped(cause) | Halt::Refused(cause)) => return Err(cause),
        }
    }
}

/// Does `count` jobs, on a thread for each of `workers`. The results are in the order of the jobs. After an error no more
/// are begun, and the error is that of the first job that has one.
pub fn in_parallel<W: Send, T: Send, E: Send>(
    workers: &mut [W],
    count: usize,
    job: impl Fn(&mut W, usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let work = |worker: &mut W| -> Vec<(usize, Result<T, E>)> {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&number| number < count);
        numbers
            .map(|number| (number, job(worker, number).inspect_err(|_| _ = next.fetch_max(count, Relaxed))))
            .collect()
    };
    let mut done = std::thread::scope(|scope| {
        let Some((own, others)) = workers.split_first_mut() else { return Vec::new() };
        let others: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| work(worker))).collect();
        let own = work(own);
        others.into_iter().flat_map(|thread| thread.join().expect("no thread panics")).chain(own).collect()
    });
    done.sort_by_key(|each| each.0);
    done.into_iter().map(|each| each.1).collect()
}
