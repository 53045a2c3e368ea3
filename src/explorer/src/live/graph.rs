//! The steps between the states that a search has found, and what fairness asks of each.

use std::ops::Range;
use std::sync::Mutex;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::fairness::Obligations;
use crate::search::Searched;
use crate::step::Worker;
use crate::{Halt, Resources, Space, in_parallel};

pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Arc {
    /// [`NONE`] for a step that leads to no state, or that the reduction skips. Fairness still counts it as possible.
    pub to: u32,
    /// Its number among [`Graph::actions`].
    pub action: u32,
}

/// What many arcs have in common.
#[derive(Default)]
pub struct Action {
    /// `None` where a run that has ended repeats its last state, and for an arc that leads to no state.
    pub record: Option<u32>,
    /// That of its record, unless it is optional.
    pub header: Option<u64>,
    /// The events that rules see.
    pub events: Vec<u64>,
    pub obligations: Obligations,
}

pub struct Graph<'s> {
    searched: &'s Searched,
    /// The number of the first state of each table.
    offsets: Vec<u32>,
    pub firsts: Vec<u32>,
    starts: Vec<u32>,
    pub arcs: Vec<Arc>,
    pub actions: Vec<Action>,
}

/// A record, a header, and the events.
type Key = (Option<u32>, Option<u64>, SmallVec<[u64; 2]>);

/// The actions so far, and their numbers.
type Actions = Mutex<(Vec<Action>, HashMap<Key, u32>)>;

struct Builder<'a> {
    space: &'a Space<'a>,
    worker: Worker<'a>,
    known: HashMap<Key, u32>,
}

impl<'s> Graph<'s> {
    /// `searched` is a whole search without symmetry. This chooses the same steps again, on all threads.
    pub fn new(space: &Space, searched: &'s Searched, resources: &Resources) -> Result<Self, Halt> {
        resources.go_on_within(searched.states as usize)?;
        let sizes = searched.shards.iter().map(|shard| shard.table.len() as u32);
        let offsets = sizes.scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size))).collect();
        let (firsts, arcs, actions) = Default::default();
        let mut graph = Self { searched, offsets, firsts, starts: vec![0], arcs, actions };
        graph.firsts = (0..space.firsts.len()).map(|first| graph.number(space.firsts.state(first))).collect();

        let (actions, threads) = (Actions::default(), resources.threads.min(1 + searched.states as usize / 1000));
        let mut builders: Vec<Builder> =
            (0..threads).map(|_| Builder { space, worker: Worker::new(space), known: HashMap::default() }).collect();
        let parts = in_parallel(&mut builders, searched.shards.len(), |builder, shard| {
            builder.arcs(&graph, shard, &actions, resources)
        })?;
        let count = parts.iter().map(|part| part.1.len()).sum();
        resources.go_on_within(count)?;
        graph.starts.reserve_exact(searched.states as usize);
        graph.arcs.reserve_exact(count);
        for (ends, arcs) in parts {
            graph.starts.extend(ends.into_iter().map(|end| graph.arcs.len() as u32 + end));
            graph.arcs.extend(arcs);
        }
        graph.actions = actions.into_inner().expect("no thread panics").0;
        Ok(graph)
    }

    #[inline]
    fn number(&self, state: &[u64]) -> u32 {
        let (shard, number) = self.searched.find(state).expect("the search has followed this step");
        self.offsets[shard] + number as u32
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// In the order of their numbers.
    pub fn states(&self) -> impl Iterator<Item = &[u64]> {
        self.searched.shards.iter().flat_map(|shard| (0..shard.table.len()).map(|number| shard.table.state(number)))
    }

    pub fn state(&self, number: u32) -> &[u64] {
        let shard = self.offsets.partition_point(|&offset| offset <= number) - 1;
        self.searched.shards[shard].table.state((number - self.offsets[shard]) as usize)
    }

    /// The numbers of a state's arcs.
    #[inline]
    pub fn from(&self, state: u32) -> Range<u32> {
        self.starts[state as usize]..self.starts[state as usize + 1]
    }

    #[inline]
    pub fn action(&self, arc: u32) -> &Action {
        &self.actions[self.arcs[arc as usize].action as usize]
    }
}

impl Builder<'_> {
    /// Where the arcs of each state of one table end, and those arcs.
    fn arcs(
        &mut self,
        graph: &Graph,
        shard: usize,
        actions: &Actions,
        resources: &Resources,
    ) -> Result<(Vec<u32>, Vec<Arc>), Halt> {
        let (Self { space, worker, known }, searched) = (self, graph.searched);
        let (own, mut ends, mut arcs) = (&searched.shards[shard], Vec::new(), Vec::new());
        let mut arc = |to: u32, key: Key| {
            let action = *known.entry(key).or_insert_with_key(|key| {
                let (all, numbers) = &mut *actions.lock().expect("no thread panics");
                *numbers.entry(key.clone()).or_insert_with(|| {
                    let obligations =
                        key.1.map(|header| Obligations::declared(space.system, header)).unwrap_or_default();
                    all.push(Action { record: key.0, header: key.1, events: key.2.to_vec(), obligations });
                    all.len() as u32 - 1
                })
            });
            Arc { to, action }
        };
        for number in 0..own.table.len() {
            let (state, depth) = (own.table.state(number), own.depth_of(number).unwrap_or_default());
            if searched.skips_orders && searched.reduces_at[depth].has(&space.layout, state) {
                let is_new = |next: &[u64]| {
                    searched.find(next).is_none_or(|(shard, at)| searched.shards[shard].depth_of(at) > Some(depth))
                };
                worker.expand_reduced(state, true, is_new)?;
            } else {
                worker.list_all(state)?;
            }
            let found = worker.found();
            for (at, (moved, next)) in found.moves.iter().zip(found.states.chunks(state.len())).enumerate() {
                let header = (!moved.is_optional).then_some(moved.header);
                arcs.push(match moved.is_skipped {
                    true => arc(NONE, (None, header, SmallVec::new())),
                    false => arc(graph.number(next), (Some(moved.record), header, found.events_of(at).into())),
                });
            }
            arcs.extend(found.stuck.iter().map(|&header| arc(NONE, (None, Some(header), SmallVec::new()))));
            arcs.extend(found.may_end().then(|| arc(graph.offsets[shard] + number as u32, Key::default())));
            ends.push(arcs.len() as u32);
            resources.go_on_within(arcs.len())?;
        }
        arcs.shrink_to_fit();
        Ok((ends, arcs))
    }
}
