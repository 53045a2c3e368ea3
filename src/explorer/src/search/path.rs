//! The first of the shortest runs to each fault.
//!
//! No state remembers where it came from. This walks from the first state, depth first, along the steps that lead one
//! depth further, and so comes to each state by the first of its shortest runs. It walks real states, and renames them
//! only to look them up: under symmetry reduction a counterexample is still a run, with the same names throughout.

use std::collections::BTreeMap;

use super::Searched;
use crate::step::replay::{Path, Witness};
use crate::step::{Fault, Worker};
use crate::{Halt, Space};

pub fn paths(space: &Space, searched: &Searched) -> Result<Vec<Witness>, Halt> {
    let mut wanted: BTreeMap<Fault, usize> = searched.faults.clone();
    wanted.retain(|fault, _| match fault {
        Fault::Unhandled(..) | Fault::Range(..) => space.system.other.is_none(),
        Fault::PartialDeadlock => !searched.faults.contains_key(&Fault::Deadlock),
        _ => true,
    });
    let (mut worker, words, mut paths) = (Worker::new(space), space.layout.words, Vec::new());
    let mut seen: Vec<Vec<bool>> = searched.shards.iter().map(|shard| vec![false; shard.table.len()]).collect();
    // The steps that are left to try, the next one last: each with its depth, its record and its state. At depth 0, the
    // number of the first state stands for the record.
    let firsts = (0..space.firsts.len()).rev();
    let mut left: Vec<(usize, u32)> = firsts.clone().map(|first| (0, first as u32)).collect();
    let (mut states, mut path) =
        (Vec::from_iter(firsts.flat_map(|first| space.firsts.state(first)).copied()), Path::default());
    while let Some(((depth, record), &longest)) = left.pop().zip(wanted.values().max()) {
        let state = states.split_off(states.len() - words);
        let mut class = state.clone();
        worker.canonise(&mut class)?;
        let place =
            searched.find(&class).filter(|&(shard, number)| searched.shards[shard].depth_of(number) == Some(depth));
        if depth > longest || place.is_none_or(|(shard, number)| std::mem::replace(&mut seen[shard][number], true)) {
            continue;
        }
        path.records.truncate(depth.saturating_sub(1));
        if depth > 0 {
            path.records.push(record)
        } else {
            path.first = record as usize
        }
        worker.expand(&state)?;
        let found = worker.found();
        for &(fault, record) in &found.faults {
            if wanted.get(&fault).is_some_and(|&length| depth + usize::from(record.is_some()) <= length) {
                wanted.remove(&fault);
                // The search does not look for this in every state, so there may be a shorter run.
                if fault == Fault::PartialDeadlock {
                    wanted.extend(depth.checked_sub(1).map(|shorter| (fault, shorter)));
                    paths.retain(|known: &Witness| known.fault != fault);
                }
                let records = path.records.iter().copied().chain(record).collect();
                paths.push(Witness { fault, path: Path { records, ..path }, is_step: record.is_some() });
            }
        }
        for (moved, next) in found.moves.iter().zip(found.states.chunks(words)).rev().filter(|_| depth < longest) {
            left.push((depth + 1, moved.record));
            states.extend(next);
        }
    }
    assert!(
        wanted.keys().all(|fault| paths.iter().any(|path| path.fault == *fault)),
        "the search has found a fault to which no run leads"
    );
    Ok(paths)
}
