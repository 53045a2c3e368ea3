//! Visits every state, breadth first, on all cores.
//!
//! Threads take pieces of one depth, and hand the states that they find to the tables in batches. The order within a
//! depth is therefore chance, and nothing that is reported depends on it: the search only learns how long the shortest
//! run to each fault is, and [`path`] then finds the first such run.

pub mod path;
mod plan;
pub mod random;
pub mod store;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

pub use plan::{Goal, Plan, SOON_AFTER};
use plan::{Progress, Share, Throttle};
use store::{SHARDS, Shard, Table, hash, same, shard_of};

use super::queues::FullQueues;
use super::state::Layout;
use super::step::{Fault, Worker};
use super::{Halt, Resources, Space, unless_interrupted};

/// The states that a thread takes at a time, and those that it gathers for one table.
const PIECE: usize = 512;
const BATCH: usize = 256;

#[derive(Default)]
pub struct Searched {
    pub shards: Vec<Shard>,
    pub states: u64,
    pub transitions: u64,
    pub depth: usize,
    /// Each with the length of the shortest run to it that the search has seen.
    pub faults: BTreeMap<Fault, usize>,
    /// For one process after the other, whether each of its edges has been taken in each of its states.
    pub taken: Vec<bool>,
    pub full_queues: FullQueues,
    pub stopped: Option<String>,
    /// For each depth, where partial-order reduction was tried; and whether it has left out any step.
    pub reduces_at: Vec<Share>,
    pub skips_orders: bool,
}

struct Shared<'a> {
    resources: &'a Resources<'a>,
    words: usize,
    layout: &'a Layout,
    shards: Vec<Mutex<Shard>>,
    transitions: AtomicU64,
    /// The states in which some steps were skipped.
    reduced: AtomicU64,
    halt: Mutex<Option<Halt>>,
    /// The interpreter gives way to generated code once it has had its share.
    is_on_trial: bool,
}

struct Searcher<'a> {
    worker: Worker<'a>,
    batches: Vec<Vec<u64>>,
    piece: Vec<u64>,
    faults: BTreeMap<Fault, usize>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics")
}

pub fn search(space: &Space, plan: &Plan, resources: &Resources) -> Result<Searched, Halt> {
    let (words, is_on_trial) = (space.layout.words, space.is_on_trial(resources));
    let shards = (0..SHARDS).map(|_| Mutex::new(Shard { table: Table::new(words), depths: Vec::new() })).collect();
    let (transitions, reduced, halt) = Default::default();
    let shared = Shared { resources, words, layout: &space.layout, shards, transitions, reduced, halt, is_on_trial };
    let searcher = || Searcher {
        worker: Worker::new(space),
        batches: vec![Vec::new(); SHARDS],
        piece: Vec::new(),
        faults: BTreeMap::new(),
    };
    let (mut searchers, mut throttle, mut progress) = (vec![searcher()], Throttle::default(), Progress::default());
    let (mut depth, mut stopped, mut reduces_at) = (0, None, Vec::new());
    for number in 0..space.firsts.len() {
        let mut first = space.firsts.state(number).to_vec();
        searchers[0].worker.canonise(&mut first)?;
        lock(&shared.shards[shard_of(hash(&first))]).table.insert(hash(&first), &first);
    }
    while let (pieces, count @ 1..) = shared.close(depth) {
        let has = |fault: &Fault| searchers.iter().any(|searcher| searcher.faults.contains_key(fault));
        let work = searchers.iter().map(|searcher| searcher.worker.work).sum::<u64>() * words as u64;
        stopped = progress.stops(&plan.goal, count as u64, work, has);
        if stopped.is_some() {
            break;
        }
        let reduces = if plan.reduces {
            throttle.share(progress.states, count as u64, shared.reduced.load(Relaxed))
        } else {
            Share::NONE
        };
        reduces_at.push(reduces);
        progress.states += count as u64;
        let (threads, next) =
            (if is_on_trial { 1 } else { resources.threads.min(1 + count / PIECE) }, AtomicUsize::new(0));
        searchers.extend((searchers.len()..threads).map(|_| searcher()));
        let work = |searcher: &mut Searcher| {
            let done = match words {
                1 => searcher.work::<1>(&shared, &pieces, &next, depth, reduces),
                2 => searcher.work::<2>(&shared, &pieces, &next, depth, reduces),
                3 => searcher.work::<3>(&shared, &pieces, &next, depth, reduces),
                4 => searcher.work::<4>(&shared, &pieces, &next, depth, reduces),
                _ => searcher.work::<0>(&shared, &pieces, &next, depth, reduces),
            };
            if let Err(halt) = done {
                next.store(pieces.len(), Relaxed);
                lock(&shared.halt).get_or_insert(halt);
            }
        };
        std::thread::scope(|scope| {
            let (own, others) = searchers[..threads].split_at_mut(1);
            others.iter_mut().for_each(|searcher| _ = scope.spawn(|| work(searcher)));
            work(&mut own[0]);
        });
        match lock(&shared.halt).take() {
            Some(Halt::Stopped(cause)) => stopped = Some(cause),
            Some(halt) => return Err(halt),
            None => depth += 1,
        }
        // The abstract model is searched for nothing but its checks, and what breaks them there may not be real.
        let is_abstract = space.system.other.is_some();
        let is_broken = |check| searchers.iter().any(|searcher| searcher.faults.contains_key(&Fault::Violated(check)));
        let mut active = space.system.checks.iter().enumerate().filter(|(_, check)| check.is_active());
        if stopped.is_some() || is_abstract && active.all(|(check, _)| is_broken(check)) {
            break;
        }
        let violated = searchers.iter().any(|searcher| searcher.faults.keys().any(Fault::is_violation));
        if violated && !is_abstract {
            progress.first_violation.get_or_insert(progress.states);
        }
        (resources.progress)(progress.states, depth, progress.first_violation.is_some());
    }
    let mut faults = BTreeMap::new();
    searchers.iter().flat_map(|it| &it.faults).for_each(|(&fault, &length)| note(&mut faults, fault, length));
    let shards: Vec<Shard> =
        shared.shards.into_iter().map(|shard| shard.into_inner().expect("no thread panics")).collect();
    Ok(Searched {
        states: shards.iter().map(|shard| shard.table.len() as u64).sum(),
        shards,
        transitions: shared.transitions.into_inner(),
        depth: depth - usize::from(stopped.is_none()),
        faults,
        stopped,
        reduces_at,
        skips_orders: shared.reduced.into_inner() > 0,
        ..Searched::seen_by(space, &searchers.iter().map(|searcher| &searcher.worker).collect::<Vec<_>>())
    })
}

impl Searched {
    /// The handlers that `workers` have taken, and the queues that they have found full.
    fn seen_by(space: &Space, workers: &[&Worker]) -> Self {
        let taken = (0..workers[0].taken().len()).map(|at| workers.iter().any(|worker| worker.taken()[at])).collect();
        // A mock can always make room, so its queues rule out nothing.
        let processes = space.system.program.model.processes.iter().enumerate();
        let processes = processes.filter(|(at, _)| !space.system.families[*at].is_mock);
        let full = processes.filter(|(at, _)| workers.iter().any(|worker| worker.was_full(*at)));
        let full_queues = FullQueues(full.map(|(_, process)| (process.name.clone(), process.queue)).collect());
        Self { taken, full_queues, ..Self::default() }
    }

    /// The table of a state, and its number there.
    #[inline]
    pub fn find(&self, state: &[u64]) -> Option<(usize, usize)> {
        let hash = hash(state);
        Some((shard_of(hash), self.shards[shard_of(hash)].table.find(hash, state).ok()?))
    }
}

fn note(faults: &mut BTreeMap<Fault, usize>, fault: Fault, length: usize) {
    faults.entry(fault).and_modify(|known| *known = length.min(*known)).or_insert(length);
}

impl Shared<'_> {
    /// Gives the states that have no depth yet this one. Returns them in pieces, and their number.
    fn close(&self, depth: usize) -> (Vec<(usize, Range<usize>)>, usize) {
        let (mut pieces, mut count) = (Vec::new(), 0);
        for (at, shard) in self.shards.iter().enumerate() {
            let mut shard = lock(shard);
            let (start, end) = (shard.depths.last().map_or(0, |last| last.1 as usize), shard.table.len());
            shard.depths.extend((end > start).then_some((depth as u32, end as u32)));
            pieces.extend((start..end).step_by(PIECE).map(|from| (at, from..end.min(from + PIECE))));
            count += end - start;
        }
        (pieces, count)
    }

    /// Counts the transitions of one piece, and looks whether the search must end.
    fn count(&self, transitions: u64, work: u64, largest: usize, depth: usize) -> Result<(), Halt> {
        self.transitions.fetch_add(transitions, Relaxed);
        if self.is_on_trial && !self.resources.engines.may_interpret(work) {
            return Err(Halt::Slow);
        } else if largest > Table::MOST / 2 || depth >= u32::MAX as usize {
            return Err(Halt::Stopped("the search has outgrown its tables".into()));
        }
        self.resources.go_on()
    }
}

impl Searcher<'_> {
    /// `WORDS` is the size of a state, or 0 if it is not known at compile time.
    fn work<const WORDS: usize>(
        &mut self,
        shared: &Shared,
        pieces: &[(usize, Range<usize>)],
        next: &AtomicUsize,
        depth: usize,
        reduces: Share,
    ) -> Result<(), Halt> {
        let words = if WORDS == 0 { shared.words } else { WORDS };
        let (layout, is_repeatable) = (shared.layout, shared.layout.is_repeatable());
        let full = (BATCH * (words + 1)).min(BATCH * 16);
        while let Some((shard, numbers)) = pieces.get(next.fetch_add(1, Relaxed)) {
            self.piece.clear();
            self.piece.extend_from_slice(lock(&shared.shards[*shard]).table.states(numbers.clone()));
            let (mut transitions, work) = (0, self.worker.work);
            // One state can take long, so Ctrl-C does not wait for the end of the piece.
            for state in self.piece.chunks_exact(words) {
                unless_interrupted(shared.resources.interrupted)?;
                let is_new = |next: &[u64]| lock(&shared.shards[shard_of(hash(next))]).is_beyond(next, depth);
                let is_reduced = match reduces.has(layout, state) {
                    true => self.worker.expand_reduced(state, false, is_new)?,
                    false => self.worker.expand_sized::<WORDS>(state).map(|()| false)?,
                };
                if is_reduced {
                    shared.reduced.fetch_add(1, Relaxed);
                } else {
                    self.worker.canonise_found(state)?;
                }
                let mut greatest = 0;
                let found = self.worker.found();
                for &(fault, record) in &found.faults {
                    note(&mut self.faults, fault, depth + usize::from(record.is_some()));
                }
                for (moved, next) in found.moves.iter().zip(found.states.chunks_exact(words)) {
                    transitions += u64::from(!moved.is_twin && !moved.is_skipped);
                    if moved.is_skipped || same(next, state) {
                        continue;
                    }
                    let hash = hash(next);
                    if !moved.is_loss() {
                        greatest = greatest.max(if is_repeatable { hash } else { layout.repeatable_hash(next) });
                    }
                    let batch = &mut self.batches[shard_of(hash)];
                    batch.push(hash);
                    batch.extend_from_slice(next);
                    // Another thread may have the table. Unless much is waiting, it is better to go on.
                    if batch.len() >= full {
                        let shard = &shared.shards[shard_of(hash)];
                        if let Some(mut shard) =
                            shard.try_lock().ok().or_else(|| (batch.len() >= 4 * full).then(|| lock(shard)))
                        {
                            shard.table.insert_all(batch, words);
                            batch.clear();
                        }
                    }
                }
                // A partial deadlock lasts, so it is enough to look at the state of each cycle whose hash is the greatest.
                if greatest <= layout.repeatable_hash(state) {
                    if is_reduced {
                        self.worker.list_all(state)?;
                    }
                    if self.worker.has_partial_deadlock(state) {
                        note(&mut self.faults, Fault::PartialDeadlock, depth);
                    }
                }
            }
            shared.count(transitions, self.worker.work - work, numbers.end, depth)?;
        }
        for (shard, batch) in shared.shards.iter().zip(&mut self.batches).filter(|(_, batch)| !batch.is_empty()) {
            lock(shard).table.insert_all(batch, words);
            batch.clear();
        }
        Ok(())
    }
}
