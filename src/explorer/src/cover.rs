//! `run --cover`: a few runs that together take every handler that any run can.

use std::collections::BTreeSet;

use tracemon_compiler::{Program, Sources};

use super::found::{Finding, Place};
use super::reduce::causal::simplified;
use super::search::{Goal, Plan, SOON_AFTER, path, search};
use super::state::coding::Widths;
use super::state::symmetry::Symmetry;
use super::step::Fault;
use super::step::render::render;
use super::step::replay::{Replay, Witness};
use super::system::System;
use super::{Halt, Resources, Scope, Space, persist};

pub struct Cover {
    pub runs: Vec<Finding>,
    /// How many handlers they take.
    pub taken: usize,
    pub untaken: Vec<Handler>,
    /// Why the search has not shown that no run takes those.
    pub stopped: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Handler {
    pub process: String,
    /// As in `on buy if left > 0`.
    pub head: String,
    pub place: Place,
}

impl Handler {
    pub(crate) fn new(system: &System, (process, edge): (usize, usize), sources: &Sources) -> Self {
        let (process, span) = (system.process(process), system.process(process).handlers[edge].span);
        Self { process: process.name.clone(), head: sources.condensed(span), place: Place::of(span, sources) }
    }
}

/// A search finds a short run to each handler. Of those runs, the one that takes most of what is left is chosen, until
/// nothing is.
pub fn cover(program: Program, sources: &Sources, resources: &Resources) -> Result<Cover, String> {
    let system = System::unchecked(program, sources, &Scope::default())?;
    let wanted: BTreeSet<Fault> =
        system.handlers().into_iter().map(|(process, edge)| Fault::Taken(process, edge)).collect();
    persist(&mut Widths::default(), |widths| {
        let mut space = Space { notes_handlers: true, ..Space::new(&system, widths, None)? };
        space.symmetry = Symmetry::new(&system, &space.layout);
        space.native = resources.engines.native(&space, sources)?;
        let mut searched =
            search(&space, &Plan { reduces: space.can_reduce(), goal: Goal::Reach(&wanted) }, resources)?;
        searched.faults.retain(|fault, _| matches!(fault, Fault::Taken(..)));
        let mut candidates = Vec::new();
        for witness in path::paths(&space, &searched)? {
            let witness = simplified(&space, witness)?;
            candidates.push((taken_by(&space, &witness)?, witness));
        }
        let (mut taken, mut runs) = (BTreeSet::new(), Vec::new());
        while let Some((own, witness)) =
            candidates.iter().filter(|it| !it.0.is_subset(&taken)).min_by_key(|(own, witness)| {
                (std::cmp::Reverse(own.difference(&taken).count()), witness.path.records.len())
            })
        {
            taken.extend(own.iter().copied());
            runs.push(render(&space, witness)?);
        }
        let untaken =
            system.handlers().into_iter().filter(|&(process, edge)| !taken.contains(&Fault::Taken(process, edge)));
        let untaken: Vec<Handler> = untaken.map(|handler| Handler::new(&system, handler, sources)).collect();
        let stopped = searched.stopped.filter(|cause| cause != SOON_AFTER).or(searched.full_queues.undeclared());
        Ok(Cover { runs, taken: taken.len(), stopped: stopped.filter(|_| !untaken.is_empty()), untaken })
    })
}

fn taken_by(space: &Space, witness: &Witness) -> Result<BTreeSet<Fault>, Halt> {
    let (mut replay, mut taken) = (Replay::new(space, witness.path.first)?, BTreeSet::new());
    for &record in &witness.path.records {
        taken.extend(
            replay
                .found()
                .faults
                .iter()
                .filter(|it| matches!(it, (Fault::Taken(..), Some(own)) if *own == record))
                .map(|it| it.0),
        );
        replay.step(record)?;
    }
    Ok(taken)
}
