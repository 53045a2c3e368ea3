//! `--random`: seeded runs of a model that is too large to search.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::{Goal, Searched, lock};
use crate::step::replay::{Path, Witness};
use crate::step::{Fault, Worker};
use crate::{Halt, Resources, Space, in_parallel};

/// The most steps of one run.
const STEPS: usize = 10_000;
/// The runs that are made before it is asked whether one has found a violation.
const BATCH: u64 = 64;

/// For each fault, the shortest run to it, and among those the one with the lowest seed.
type Best = BTreeMap<Fault, (usize, u64, Witness)>;

/// SplitMix64, so that a seed gives the same run everywhere.
pub fn random(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

/// The number of one of the first states.
pub fn any_first(space: &Space, seed: &mut u64) -> usize {
    if space.firsts.len() == 1 { 0 } else { (random(seed) % space.firsts.len() as u64) as usize }
}

pub fn sample(space: &Space, runs: u64, goal: Goal, resources: &Resources) -> Result<(Searched, Vec<Witness>), Halt> {
    let threads = if space.is_on_trial(resources) { 1 } else { resources.threads };
    let mut workers: Vec<Worker> = (0..threads).map(|_| Worker::new(space)).collect();
    let (best, mut lengths, mut stopped) = (Mutex::new(Best::new()), (0, 0, 0), None);
    while lengths.0 < runs && stopped.is_none() {
        let (start, count) = (lengths.0, BATCH.min(runs - lengths.0));
        match in_parallel(&mut workers, count as usize, |worker, at| {
            run(space, worker, start + at as u64, &best, resources)
        }) {
            Ok(all) => {
                lengths =
                    all.into_iter().fold(lengths, |(runs, sum, most), own| (runs + 1, sum + own as u64, own.max(most)))
            }
            Err(Halt::Stopped(cause)) => stopped = Some(cause),
            Err(halt) => return Err(halt),
        }
        let is_violated = lock(&best).keys().any(Fault::is_violation);
        (resources.progress)(lengths.1, lengths.2, is_violated);
        if is_violated && matches!(goal, Goal::FirstViolation) {
            break;
        }
    }
    let (mut best, (done, steps, depth)) = (best.into_inner().expect("no thread panics"), lengths);
    if best.contains_key(&Fault::Deadlock) {
        best.remove(&Fault::PartialDeadlock);
    }
    let searched = Searched {
        states: steps + done,
        transitions: steps,
        depth,
        faults: best.iter().map(|(fault, run)| (*fault, run.0)).collect(),
        stopped: stopped.or(Some(format!("it has checked only {done} random runs, of at most {STEPS} steps each"))),
        ..Searched::seen_by(space, &workers.iter().collect::<Vec<_>>())
    };
    Ok((searched, best.into_values().map(|run| run.2).collect()))
}

/// Returns its length.
fn run(
    space: &Space,
    worker: &mut Worker,
    seed: u64,
    best: &Mutex<Best>,
    resources: &Resources,
) -> Result<usize, Halt> {
    let (mut chance, work, mut seen) = (seed, worker.work, Vec::new());
    let mut path = Path { first: any_first(space, &mut chance), records: Vec::new() };
    let mut state = space.firsts.state(path.first).to_vec();
    while path.records.len() < STEPS {
        resources.go_on()?;
        worker.expand(&state)?;
        let found = worker.found();
        for &(fault, record) in &found.faults {
            if !seen.contains(&fault) {
                seen.push(fault);
                let (records, mut best) = (Vec::from_iter(path.records.iter().copied().chain(record)), lock(best));
                if best.get(&fault).is_none_or(|known| (records.len(), seed) < (known.0, known.1)) {
                    let (length, path) = (records.len(), Path { records, ..path });
                    best.insert(fault, (length, seed, Witness { fault, path, is_step: record.is_some() }));
                }
            }
        }
        if found.moves.is_empty() {
            break;
        }
        let at = (random(&mut chance) % found.moves.len() as u64) as usize;
        path.records.push(found.moves[at].record);
        state.copy_from_slice(&found.states[at * space.layout.words..][..space.layout.words]);
    }
    if space.is_on_trial(resources) && !resources.engines.may_interpret(worker.work - work) {
        return Err(Halt::Slow);
    }
    Ok(path.records.len())
}
