//! Visits every state, breadth first, on all cores.
//!
//! Threads take pieces of one depth, and hand the states that they find to the tables in batches. The order within a
//! depth is therefore chance, and nothing that is reported depends on it: the search only learns how long the shortest
//! run to each fault is, and [`path`] then finds the first such run.

pub mod path;
pub mod store;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard};

use store::{SHARDS, Shard, Table, hash, same, shard_of};

use super::queues::FullQueues;
use super::step::{Fault, Worker};
use super::{Halt, Resources, Space, unless_interrupted};

/// The states that a thread takes at a time, and those that it gathers for one table.
const PIECE: usize = 512;
const BATCH: usize = 256;

pub struct Searched {
    pub shards: Vec<Shard>,
    pub transitions: u64,
    pub depth: usize,
    /// Each with the length of its shortest run.
    pub faults: BTreeMap<Fault, usize>,
    /// For one process after the other, whether each of its edges has been taken in each of its states.
    pub taken: Vec<bool>,
    pub full_queues: FullQueues,
    pub stopped: Option<String>,
}

struct Shared<'a> {
    resources: &'a Resources<'a>,
    words: usize,
    shards: Vec<Mutex<Shard>>,
    transitions: AtomicU64,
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

pub fn search(space: &Space, resources: &Resources, is_on_trial: bool) -> Result<Searched, Halt> {
    let words = space.layout.words;
    let shards = (0..SHARDS).map(|_| Mutex::new(Shard { table: Table::new(words), depths: Vec::new() })).collect();
    let shared =
        Shared { resources, words, shards, transitions: AtomicU64::new(0), halt: Mutex::new(None), is_on_trial };
    let searcher = || Searcher {
        worker: Worker::new(space),
        batches: vec![Vec::new(); SHARDS],
        piece: Vec::new(),
        faults: BTreeMap::new(),
    };
    let mut searchers = vec![searcher()];
    let (mut depth, mut states, mut stopped) = (0, 0, None);
    match searchers[0].worker.first() {
        Err(Halt::Stopped(cause)) => stopped = Some(cause),
        first => {
            let mut first = first?;
            searchers[0].worker.canonise(&mut first)?;
            lock(&shared.shards[shard_of(hash(&first))]).table.insert(hash(&first), &first);
        }
    }
    while let (pieces, count @ 1..) = shared.close(depth) {
        states += count as u64;
        let (threads, next) =
            (if is_on_trial { 1 } else { resources.threads.min(1 + count / PIECE) }, AtomicUsize::new(0));
        searchers.extend((searchers.len()..threads).map(|_| searcher()));
        let work = |searcher: &mut Searcher| {
            let done = match words {
                1 => searcher.work::<1>(&shared, &pieces, &next, depth),
                2 => searcher.work::<2>(&shared, &pieces, &next, depth),
                3 => searcher.work::<3>(&shared, &pieces, &next, depth),
                4 => searcher.work::<4>(&shared, &pieces, &next, depth),
                _ => searcher.work::<0>(&shared, &pieces, &next, depth),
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
        let violated =
            searchers.iter().any(|searcher| searcher.faults.keys().any(|fault| !matches!(fault, Fault::Met(_))));
        (resources.progress)(states, depth, violated && !is_abstract);
    }
    let (mut faults, mut taken) = (BTreeMap::new(), searchers[0].worker.taken().to_vec());
    for searcher in &searchers {
        searcher.faults.iter().for_each(|(&fault, &length)| note(&mut faults, fault, length));
        taken.iter_mut().zip(searcher.worker.taken()).for_each(|(all, own)| *all |= own);
    }
    // A mock can always make room, so its queues rule out nothing.
    let processes = space.system.program.model.processes.iter().enumerate();
    let processes = processes.filter(|(at, _)| !space.system.families[*at].is_mock);
    let full = processes.filter(|(at, _)| searchers.iter().any(|searcher| searcher.worker.was_full(*at)));
    let full_queues = FullQueues(full.map(|(_, process)| (process.name.clone(), process.queue)).collect());
    let shards = shared.shards.into_iter().map(|shard| shard.into_inner().expect("no thread panics")).collect();
    Ok(Searched {
        shards,
        transitions: shared.transitions.into_inner(),
        depth: depth - usize::from(stopped.is_none()),
        faults,
        taken,
        full_queues,
        stopped,
    })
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
    fn count(&self, transitions: u64, largest: usize, depth: usize) -> Result<(), Halt> {
        self.transitions.fetch_add(transitions, Relaxed);
        if self.is_on_trial && !self.resources.engines.may_interpret(transitions) {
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
    ) -> Result<(), Halt> {
        let words = if WORDS == 0 { shared.words } else { WORDS };
        let full = (BATCH * (words + 1)).min(BATCH * 16);
        while let Some((shard, numbers)) = pieces.get(next.fetch_add(1, Relaxed)) {
            self.piece.clear();
            self.piece.extend_from_slice(lock(&shared.shards[*shard]).table.states(numbers.clone()));
            let mut transitions = 0;
            // One state can take long, so Ctrl-C does not wait for the end of the piece.
            for state in self.piece.chunks_exact(words) {
                unless_interrupted(shared.resources.interrupted)?;
                self.worker.expand_sized::<WORDS>(state)?;
                self.worker.canonise_found(state)?;
                let found = self.worker.found();
                for &(fault, record) in &found.faults {
                    note(&mut self.faults, fault, depth + usize::from(record.is_some()));
                }
                for (moved, next) in found.moves.iter().zip(found.states.chunks_exact(words)) {
                    transitions += u64::from(!moved.is_twin);
                    if same(next, state) {
                        continue;
                    }
                    let hash = hash(next);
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
            }
            shared.count(transitions, numbers.end, depth)?;
        }
        for (shard, batch) in shared.shards.iter().zip(&mut self.batches).filter(|(_, batch)| !batch.is_empty()) {
            lock(shard).table.insert_all(batch, words);
            batch.clear();
        }
        Ok(())
    }
}
