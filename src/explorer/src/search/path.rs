//! The first of the shortest runs to each fault.
//!
//! No state remembers where it came from. This walks from the first state, depth first, along the steps that lead one
//! depth further, and so comes to each state by the first of its shortest runs. It walks real states, and renames them
//! only to look them up: under symmetry reduction a counterexample is still a run, with the same names throughout.

use std::collections::BTreeMap;

use super::Searched;
use super::store::{hash, shard_of};
use crate::step::{Fault, Worker};
use crate::{Halt, Space};

/// A fault, the records of its run, and whether it is the last step's and not the last state's.
pub type Path = (Fault, Vec<u32>, bool);

pub fn paths(space: &Space, searched: &Searched) -> Result<Vec<Path>, Halt> {
    let mut wanted: BTreeMap<Fault, usize> = searched.faults.clone();
    wanted.retain(|fault, _| match fault {
        Fault::Unhandled(..) | Fault::Range(..) => space.system.other.is_none(),
        _ => !matches!(fault, Fault::Met(_)),
    });
    let (mut worker, words, mut paths) = (Worker::new(space), space.layout.words, Vec::new());
    let mut seen: Vec<Vec<bool>> = searched.shards.iter().map(|shard| vec![false; shard.table.len()]).collect();
    // The steps that are left to try, the next one last: each with its depth, its record and its state.
    let (mut left, mut states, mut records) = (vec![(0_usize, 0)], worker.first()?, Vec::new());
    while let Some(((depth, record), &longest)) = left.pop().zip(wanted.values().max()) {
        let state = states.split_off(states.len() - words);
        let mut class = state.clone();
        worker.canonise(&mut class)?;
        let (hash, shard) = (hash(&class), shard_of(hash(&class)));
        let number = searched.shards[shard]
            .table
            .find(hash, &class)
            .ok()
            .filter(|&number| searched.shards[shard].depth_of(number) == Some(depth));
        if depth > longest || number.is_none_or(|number| std::mem::replace(&mut seen[shard][number], true)) {
            continue;
        }
        records.truncate(depth.saturating_sub(1));
        records.extend((depth > 0).then_some(record));
        worker.expand(&state)?;
        let found = worker.found();
        for &(fault, record) in &found.faults {
            if wanted.get(&fault) == Some(&(depth + usize::from(record.is_some()))) {
                wanted.remove(&fault);
                paths.push((fault, records.iter().copied().chain(record).collect(), record.is_some()));
            }
        }
        for (moved, next) in found.moves.iter().zip(found.states.chunks(words)).rev().filter(|_| depth < longest) {
            left.push((depth + 1, moved.record));
            states.extend(next);
        }
    }
    assert!(wanted.is_empty(), "the search has found a fault to which no run leads");
    Ok(paths)
}
