//! Every state and step of a model, without reduction, numbered in the order of a breadth-first search.

use std::ops::Range;

use foldhash::HashMap;

use crate::search::store::{Table, hash};
use crate::step::Worker;
use crate::{Halt, Resources};

pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Arc {
    /// [`NONE`] for a step that leads to no state.
    pub to: u32,
    /// [`NONE`] where fairness is owed to nobody: a mock sends, or there is no step.
    pub instance: u32,
    /// [`NONE`] where a run that has ended repeats its last state.
    pub record: u32,
    /// Its number among [`Graph::trails`].
    pub trail: u32,
}

pub struct Graph {
    table: Table,
    starts: Vec<u32>,
    pub arcs: Vec<Arc>,
    /// The different sequences of events that rules see in one step.
    pub trails: Vec<Vec<u64>>,
}

impl Graph {
    pub fn new(worker: &mut Worker, resources: &Resources) -> Result<Self, Halt> {
        let (first, mut trails) = (worker.first()?, HashMap::<Vec<u64>, u32>::default());
        let mut graph = Self { table: Table::new(first.len()), starts: vec![0], arcs: Vec::new(), trails: Vec::new() };
        graph.table.insert(hash(&first), &first);
        while graph.len() < graph.table.len() {
            let (own, mut start) = (graph.len() as u32, 0);
            worker.expand(graph.state(own))?;
            let found = worker.found();
            for (moved, next) in found.moves.iter().zip(found.states.chunks(first.len())) {
                let events =
                    &found.events[std::mem::replace(&mut start, moved.events_end as usize)..moved.events_end as usize];
                let trail = trails.get(events).copied().unwrap_or_else(|| {
                    graph.trails.push(events.into());
                    *trails.entry(events.into()).or_insert(graph.trails.len() as u32 - 1)
                });
                let to = graph.table.insert(hash(next), next) as u32;
                let instance = if moved.is_optional { NONE } else { moved.instance };
                graph.arcs.push(Arc { to, instance, record: moved.record, trail });
            }
            graph.arcs.extend(found.stuck.iter().map(|&instance| Arc {
                to: NONE,
                instance,
                record: NONE,
                trail: NONE,
            }));
            graph.arcs.extend(found.may_end().then_some(Arc { to: own, instance: NONE, record: NONE, trail: NONE }));
            graph.starts.push(graph.arcs.len() as u32);
            resources.go_on_within(graph.arcs.len().max(graph.table.len()))?;
        }
        Ok(graph)
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn state(&self, number: u32) -> &[u64] {
        self.table.states(number as usize..number as usize + 1)
    }

    /// The numbers of a state's arcs.
    pub fn from(&self, state: u32) -> Range<u32> {
        self.starts[state as usize]..self.starts[state as usize + 1]
    }

    /// Whether that instance can step in that state.
    pub fn enables(&self, state: u32, instance: u32) -> bool {
        self.from(state).any(|arc| self.arcs[arc as usize].instance == instance)
    }
}
