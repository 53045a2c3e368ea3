//! Dividing a rule group's events among several copies of its rules, and putting their findings together again.
//!
//! Routing needs only an event and the group's number. A shard sees its own events and the whole trace's clock, as any
//! rule group does. Its findings have a [`Precedence`], by which they are merged.

use std::hash::Hash;
use std::ops::Range;
use std::sync::mpsc::{self, SyncSender};

use super::engine::Engine;
use crate::inlined::hash_one;
use crate::rules::{Context, Found, Moment, Outlet, Precedence, Violation};

/// Whether the rules of a group can be divided among shards.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharding {
    Whole,
    /// By [`Decoder::shard`](crate::read::Decoder::shard).
    ByKey,
}

/// The hash of the values that pick a shard. It has nothing in common with those of the shard's own tables.
#[inline(always)]
pub fn shard_hash(values: impl Hash) -> u32 {
    (hash_one(&foldhash::fast::FixedState::default(), values) >> 32) as u32
}

/// Which of `count` shards has this hash.
#[inline(always)]
pub fn shard_of(hash: u32, count: usize) -> usize {
    ((u64::from(hash) * count as u64) >> 32) as usize
}

/// Puts into each queue the positions that have its number in `shards`. It has no branch, since none could be predicted.
pub(super) fn fill(queues: &mut [Vec<u32>], shards: &[u8]) {
    for (queue, own) in queues.iter_mut().zip(0..) {
        queue.resize(shards.iter().map(|&shard| u32::from(shard == own)).sum::<u32>() as usize + 1, 0);
        let (places, mut len) = (queue.as_mut_slice(), 0);
        for (&shard, position) in shards.iter().zip(0..) {
            places[len] = position;
            len += usize::from(shard == own);
        }
        queue.pop();
    }
}

/// Where the events of one rule group go.
#[derive(Clone)]
pub(super) struct Route {
    /// The group's number in its file.
    pub group: usize,
    /// Its shards, among those of all groups of the check.
    pub shards: Range<usize>,
}

impl Route {
    #[inline(always)]
    pub fn pick(&self, hash: impl FnOnce() -> u32) -> usize {
        match self.shards.len() {
            1 => self.shards.start,
            count => self.shards.start + shard_of(hash(), count),
        }
    }
}

/// A finding at the end of the trace, after how many parts had finished before it.
type Ending = (u32, Precedence, Found);

struct Stream(SyncSender<Ending>);

impl Outlet for Stream {
    fn take(&mut self, _moment: Moment, found: Found) {
        _ = self.0.send((u32::MAX, Precedence::default(), found));
    }

    fn intercept(&mut self, finished: u32, precedence: Precedence, violation: Violation) -> Option<Violation> {
        _ = self.0.send((finished, precedence, Ok(violation)));
        None
    }
}

/// Tells the `shards` of one group of the end. Each part reports oldest first, so merging their findings as they come
/// gives what one shard would have found, and millions of them need no memory.
pub(super) fn finish(engine: &dyn Engine, shards: Range<usize>, names: &[String], cx: &mut Context) {
    const AHEAD: usize = 1024;
    if shards.len() == 1 {
        return engine.finish(shards.start, cx);
    }
    let (now, elapsed, open_end) = (cx.now, cx.elapsed, cx.open_end);
    std::thread::scope(|scope| {
        let start = |shard: usize| {
            let (sender, receiver) = mpsc::sync_channel(AHEAD);
            let thread = scope.spawn(move || {
                let mut stream = Stream(sender);
                let mut own = Context::new(names, &mut stream);
                (own.now, own.elapsed, own.open_end) = (now, elapsed, open_end);
                engine.finish(shard, &mut own);
                own.flush();
                own.tallies
            });
            (thread, receiver.into_iter().peekable())
        };
        let (threads, mut streams): (Vec<_>, Vec<_>) = shards.map(start).unzip();
        loop {
            let heads = streams.iter_mut().filter_map(|all| Some((all.peek().map(|it| (it.0, it.1.age))?, all)));
            let Some((_, precedence, found)) = heads.min_by_key(|head| head.0).and_then(|head| head.1.next()) else {
                break;
            };
            cx.add_placed(precedence, found);
        }
        for tallies in threads.into_iter().map(|thread| thread.join().expect("no rule panics")) {
            for (rule, own) in tallies.into_iter().enumerate() {
                let tally = cx.tally_of(rule);
                (tally.exercised, tally.pending) = (tally.exercised || own.exercised, tally.pending + own.pending);
            }
        }
    });
}
