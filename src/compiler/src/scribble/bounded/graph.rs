//! The configurations that one watch needs, found breadth first.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::system::{Move, System};
use super::watch::{SafetyError, Watch};
use crate::automata::components;
use crate::scribble::budget::{Budget, Stop};

/// The most memory that one search may take.
const MAX_BYTES: usize = 256 << 20;

/// Whether the moves that a role has no choice about are made at once, wanted or not. That lets branches that differ
/// only in unread messages meet again, but makes runs longer than they need be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pace {
    Eager,
    OnDemand,
}

/// A run, and the moves that then repeat for ever. Those are none if nothing that matters can move.
#[derive(Clone, Default)]
pub(super) struct Lasso {
    pub stem: Vec<Move>,
    pub cycle: Vec<Move>,
}

pub(super) struct Graph {
    width: usize,
    /// The configurations, nearest first.
    words: Vec<u32>,
    /// How each was first reached.
    parents: Vec<(u32, Move)>,
    edges: Vec<(Move, u32)>,
    /// Where the edges of each configuration start, and the end of the last.
    starts: Vec<usize>,
    /// The nearest safety error, with its run. The search has stopped there.
    pub safety_error: Option<(SafetyError, Vec<Move>)>,
    /// A role that mattered has had to wait for room in a queue.
    pub is_held: bool,
}

impl Graph {
    pub fn explore(
        system: &System,
        watch: Watch,
        start: Vec<u32>,
        pace: Pace,
        budget: &mut Budget,
    ) -> Result<Self, Stop> {
        let (width, hasher, mut table) = (start.len(), foldhash::fast::RandomState::default(), HashTable::new());
        let (parents, edges, starts) = (vec![Default::default()], Vec::new(), vec![0]);
        let mut graph = Self { width, words: start, parents, edges, starts, safety_error: None, is_held: false };
        table.insert_unique(hasher.hash_one(graph.config(0)), 0u32, |_| 0);
        let (mut stubborn, mut next) = (StubbornSet::default(), Vec::new());
        for node in (0..).map_while(|node| u32::try_from(node).ok()) {
            if node as usize == graph.len() {
                break;
            } else if let Some(safety_error) = watch.safety_error(system, graph.config(node as usize)) {
                graph.safety_error = Some((safety_error, graph.run_to(node as usize)));
                break;
            }
            let looked_at = stubborn.choose(system, watch, graph.config(node as usize), pace);
            budget.spend(4 * looked_at + (width + 100) * stubborn.moves.len())?;
            for &made in &stubborn.moves {
                graph.config(node as usize).clone_into(&mut next);
                system.apply(&mut next, made);
                let config = |&known: &u32| graph.config(known as usize);
                let entry =
                    table.entry(hasher.hash_one(&next[..]), |it| config(it) == next, |it| hasher.hash_one(config(it)));
                let target = *entry.or_insert(graph.len() as u32).get();
                if target as usize == graph.len() {
                    graph.words.extend(&next);
                    graph.parents.push((node, made));
                }
                graph.edges.push((made, target));
                if 4 * graph.words.len() + 64 * graph.len() + 24 * graph.edges.len() > MAX_BYTES {
                    return Err(Stop::Limit(format!(
                        "its configurations take more than the limit of {} MiB",
                        MAX_BYTES >> 20
                    )));
                }
            }
            graph.starts.push(graph.edges.len());
        }
        Ok(Self { is_held: stubborn.is_held, ..graph })
    }

    pub fn len(&self) -> usize {
        self.parents.len()
    }

    pub fn config(&self, node: usize) -> &[u32] {
        &self.words[node * self.width..][..self.width]
    }

    pub fn edges(&self, node: usize) -> impl Iterator<Item = (Move, usize)> {
        self.edges[self.starts[node]..self.starts[node + 1]].iter().map(|&(made, to)| (made, to as usize))
    }

    fn run_to(&self, node: usize) -> Vec<Move> {
        let ancestors = std::iter::successors(Some(node), |&node| Some(self.parents[node].0 as usize));
        let mut run: Vec<Move> = ancestors.take_while(|&node| node > 0).map(|node| self.parents[node].1).collect();
        run.reverse();
        run
    }

    /// The shortest run to where the watched wait can never end.
    pub fn starvation(&self, system: &System, watch: Watch) -> Option<Lasso> {
        let component = components(self.len(), |node| self.edges(node).map(|edge| edge.1));
        let mut is_hopeless = vec![true; self.len()];
        for node in 0..self.len() {
            let stays =
                |(made, to): (Move, usize)| component[to] == component[node] && !watch.is_served_by(system, made);
            is_hopeless[component[node]] &= watch.is_waiting(system, self.config(node)) && self.edges(node).all(stays);
        }
        let node = (0..self.len()).find(|&node| is_hopeless[component[node]])?;
        Some(self.lasso(node, |node| self.edges(node)))
    }

    /// The shortest run to a cycle on which the watched wait does not end, though it might have.
    pub fn unfair_cycle(&self, system: &System, watch: Watch) -> Option<Lasso> {
        let idle = |node: usize| {
            let is_waiting = watch.is_waiting(system, self.config(node));
            self.edges(node).filter(move |edge| is_waiting && !watch.is_served_by(system, edge.0))
        };
        let component = components(self.len(), |node| idle(node).map(|edge| edge.1));
        let node = (0..self.len()).find(|&node| idle(node).any(|edge| component[edge.1] == component[node]))?;
        Some(self.lasso(node, idle))
    }

    /// The run to `node`, and the shortest way back to it along `edges`.
    fn lasso<I: Iterator<Item = (Move, usize)>>(&self, node: usize, edges: impl Fn(usize) -> I) -> Lasso {
        let (mut queue, mut reached) = (VecDeque::from([node]), HashMap::new());
        while let Some(from) = queue.pop_front().filter(|_| !reached.contains_key(&node)) {
            for (made, to) in edges(from) {
                reached.entry(to).or_insert_with(|| {
                    queue.push_back(to);
                    (from, made)
                });
            }
        }
        let back = std::iter::successors(reached.get(&node), |(from, _)| reached.get(from).filter(|_| *from != node));
        let mut cycle: Vec<Move> = back.map(|step| step.1).collect();
        cycle.reverse();
        Lasso { stem: self.run_to(node), cycle }
    }
}

/// The moves to follow from a configuration.
#[derive(Default)]
struct StubbornSet {
    moves: Vec<Move>,
    needed: Vec<usize>,
    is_in: Vec<bool>,
    /// One of the sets so far would have had another move with longer queues.
    is_held: bool,
}

impl StubbornSet {
    /// Returns the number of steps that it has looked at.
    fn choose(&mut self, system: &System, watch: Watch, config: &[u32], pace: Pace) -> usize {
        let mut looked_at = system.roles().len();
        self.moves.clear();
        let Some(seed) = watch.seed(system, config) else { return looked_at };
        for role in system.roles().filter(|_| pace == Pace::Eager) {
            self.needed.clear();
            looked_at += system.steps_of(config, role).len();
            system.moves(config, role, &mut self.moves, &mut self.needed);
            if matches!(self.moves[..], [only] if self.needed.is_empty() && system.is_eager(config, only)) {
                return looked_at;
            }
            self.moves.clear();
        }
        self.is_in.clear();
        self.is_in.resize(system.roles().len(), false);
        self.needed.clear();
        self.needed.push(seed);
        while let Some(role) = self.needed.pop() {
            if !std::mem::replace(&mut self.is_in[role], true) {
                looked_at += system.steps_of(config, role).len();
                system.moves(config, role, &mut self.moves, &mut self.needed);
                self.is_held =
                    self.is_held || system.steps_of(config, role).iter().any(|step| system.is_held(config, step));
            }
        }
        looked_at
    }
}
