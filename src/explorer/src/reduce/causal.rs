//! Makes a counterexample easier to read: it keeps only the steps that lead to the fault, and puts each right after what
//! has caused it, so that independent conversations are not interleaved.
//!
//! The result is replayed. If it is no run to the same fault, the counterexample stays as it was.

use std::collections::{BTreeMap, BTreeSet};

use super::Dependencies;
use crate::step::Fault;
use crate::step::block::Effect;
use crate::step::interpreter::{Fate, Transition, Trigger};
use crate::step::replay::{Path, Replay, Witness};
use crate::system::Subject;
use crate::{Halt, Space};

/// A step, and how many records before its own look the same.
type Identity = (Transition, usize);

pub fn simplified(space: &Space, witness: Witness) -> Result<Witness, Halt> {
    let Some(tables) = &space.dependencies else { return Ok(witness) };
    let (mut replay, mut steps) = (Replay::new(space, witness.path.first)?, Vec::<Identity>::new());
    for &record in &witness.path.records {
        let (before, own) = replay.transitions().split_at(record as usize);
        steps.push((own[0].clone(), before.iter().filter(|it| **it == own[0]).count()));
        replay.step(record)?;
    }
    let check = if let Fault::Violated(check) | Fault::Error(check) | Fault::Met(check) = witness.fault {
        Some(check)
    } else {
        None
    };
    let (causes, observed) = causes(space, tables, &steps, check);
    let needed: Vec<usize> = match check.map(|check| &space.system.checks[check].subject) {
        _ if witness.is_step => vec![steps.len() - 1],
        Some(Subject::Property(..)) => observed,
        _ => {
            let causing: BTreeSet<usize> = causes.iter().flatten().copied().collect();
            (0..steps.len()).filter(|at| !causing.contains(at)).collect()
        }
    };
    let order = ordered(&causes, &needed);
    if order.iter().copied().eq(0..steps.len()) {
        return Ok(witness);
    }
    let (mut replay, mut records) = (Replay::new(space, witness.path.first)?, Vec::new());
    let mut has_fault = false;
    for (transition, alike) in order.into_iter().map(|at| &steps[at]) {
        let mut same = (0..).zip(replay.transitions()).filter(|(_, it)| *it == transition);
        let Some((record, _)) = same.nth(*alike) else { return Ok(witness) };
        has_fault = replay.found().faults.contains(&(witness.fault, Some(record)));
        records.push(record);
        replay.step(record)?;
    }
    if !witness.is_step {
        has_fault = replay.found().faults.contains(&(witness.fault, None));
    }
    Ok(if has_fault { Witness { path: Path { records, ..witness.path }, ..witness } } else { witness })
}

/// The history of one queue.
#[derive(Default)]
struct Traffic<'s> {
    /// Each waiting message, with the step that has sent it.
    waiting: Vec<(&'s Effect, usize)>,
    sent: usize,
    /// The step of each removal.
    removals: Vec<usize>,
}

/// For each step, the earlier ones that it needs, that of its own instance first; and the steps that `check` can see.
fn causes(
    space: &Space,
    tables: &Dependencies,
    steps: &[Identity],
    check: Option<usize>,
) -> (Vec<Vec<usize>>, Vec<usize>) {
    let system = space.system;
    let (mut all, mut observed, mut last_of) = (Vec::new(), Vec::new(), vec![None; system.instances.len()]);
    let mut queues = BTreeMap::<(usize, usize), Traffic>::new();
    // For each location: the step that wrote it last, and those that have read it since.
    let mut uses = vec![(None, Vec::new()); tables.writers.len()];
    for (at, (Transition { instance, fate, trigger, edge, effects, .. }, _)) in steps.iter().enumerate() {
        let (before, mut own) = (last_of[*instance].replace(at), BTreeSet::new());
        if let Trigger::Message(event, fields, Some(sender)) = trigger {
            let queue = queues.entry((*sender, *instance)).or_default();
            let is_it =
                |sent: &Effect| matches!(sent, Effect::Event(kind, values, _) if (kind, values) == (event, fields));
            if let Some(place) = queue.waiting.iter().position(|it| is_it(it.0)) {
                own.insert(queue.waiting[place].1);
                if *fate != Fate::Kept {
                    queue.waiting.remove(place);
                    queue.removals.push(at);
                }
            }
        }
        for effect in effects {
            let Effect::Event(.., Some(to)) = effect else { continue };
            let (queue, room) = (queues.entry((*instance, *to)).or_default(), system.process_of(*to).room());
            own.extend(queue.sent.checked_sub(room).and_then(|number| queue.removals.get(number)));
            queue.waiting.push((effect, at));
            queue.sent += 1;
        }
        for handler in edge.iter().map(|&edge| &tables.handlers[*instance][edge]) {
            for &location in &handler.reads {
                own.extend(uses[location].0);
                uses[location].1.push(at);
            }
            for &location in &handler.writes {
                let observer = tables.observers[location];
                if observer.is_none_or(|observer| observer.is_some() && observer == check) {
                    let (writer, readers) = std::mem::replace(&mut uses[location], (Some(at), Vec::new()));
                    own.extend(readers.into_iter().chain(writer));
                    observed.extend(observer.map(|_| at));
                }
            }
        }
        own.remove(&at);
        all.push(before.into_iter().chain(own).collect());
    }
    (all, observed)
}

/// The `needed` steps, each right after those of its causes that have not come yet.
fn ordered(causes: &[Vec<usize>], needed: &[usize]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; causes.len()]);
    let mut left: Vec<(usize, bool)> = needed.iter().rev().map(|&step| (step, false)).collect();
    while let Some((step, is_ready)) = left.pop() {
        if is_ready {
            order.push(step);
        } else if !std::mem::replace(&mut is_seen[step], true) {
            left.push((step, true));
            left.extend(causes[step].iter().rev().map(|&cause| (cause, false)));
        }
    }
    order
}
