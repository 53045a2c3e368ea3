//! Looks for a fair endless run that an observer accepts.
//!
//! The product of the model and the observer is built breadth first. Tarjan's algorithm finds its strongly connected
//! components. One has such a run if no promise is put off on all of its edges, each weak obligation is fulfilled in it
//! or is not owed in one of its states, and each strong obligation is fulfilled in it or is owed in none. Where only
//! the last fails, the states that owe such an obligation are taken out and the rest is divided again, as in the test
//! for Streett automata.

use std::collections::{BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};
use tracemon_compiler::automata::{each_component, position_or_push};

use super::fairness::Obligation;
use super::graph::{Arc, Graph, NONE};
use crate::{Halt, Resources};

/// The nodes of this many of the observer's states are looked up in plain arrays, and those of others by hash.
const DENSE_STATES: usize = 8;

/// An automaton that reads a run. It starts in its state 0.
pub trait Observer {
    /// Adds each state that it can go to as the model leaves `state` by `arc`, with the promises that it puts off.
    fn next(&mut self, own: u32, state: u32, arc: Arc, next: &mut Vec<(u32, u128)>);

    /// Whether it accepts whatever follows.
    fn is_decided(&mut self, _own: u32, _state: u32) -> bool {
        false
    }
}

/// The arcs of a run, and those that repeat for ever after them. There are none if the first decide it.
pub struct Lasso {
    /// The number of its first state, among those.
    pub first: usize,
    pub stem: Vec<u32>,
    pub cycle: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: u32,
    arc: u32,
    /// Its number among [`Product::promises`].
    put_off: u32,
}

struct Product<'g> {
    graph: &'g Graph<'g>,
    /// A state of the model and one of the observer. The first nodes are those of the model's first states.
    nodes: Vec<(u32, u32)>,
    dense: [Vec<u32>; DENSE_STATES],
    sparse: HashMap<(u32, u32), u32>,
    /// The nodes whose edges are yet to be made, oldest first.
    frontier: VecDeque<u32>,
    /// Where the edges of each node start and end.
    ranges: Vec<(u32, u32)>,
    edges: Vec<Edge>,
    promises: Vec<u128>,
}

/// Whether there is such a run. A small part of the product mostly has one, so ever larger parts are tried. They grow depth
/// first, which closes cycles sooner.
pub fn exists(graph: &Graph, observer: &mut impl Observer, resources: &Resources) -> Result<bool, Halt> {
    let mut product = Product::new(graph);
    while !product.frontier.is_empty() {
        let mut turns = 0..2 * product.nodes.len();
        let mut is_found =
            product.grow(|frontier| turns.next().and_then(|_| frontier.pop_back()), observer, resources)?.is_some();
        product.fair_components(|_| is_found = true);
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Such a run, whose cycle is the nearest to the first state.
pub fn find(graph: &Graph, observer: &mut impl Observer, resources: &Resources) -> Result<Option<Lasso>, Halt> {
    let mut product = Product::new(graph);
    if let Some(node) = product.grow(VecDeque::pop_front, observer, resources)? {
        return Ok(Some(product.lasso(node, Vec::new())));
    }
    (product.dense, product.sparse) = Default::default();
    let mut nearest: Option<Vec<u32>> = None;
    product.fair_components(|component| {
        if nearest.as_ref().is_none_or(|known| component.iter().min() < known.first()) {
            nearest = Some(component.iter().copied().collect::<BTreeSet<_>>().into_iter().collect());
        }
    });
    Ok(nearest.map(|component| product.lasso(component[0], product.cycle(&component))))
}

/// What a cycle has yet to show: the promises that it has put off on every edge, and the weak obligations that it has
/// owed in every state and has not fulfilled.
struct Unfulfilled {
    promises: u128,
    weak: Vec<Obligation>,
    has_edge: bool,
}

impl Unfulfilled {
    fn is_empty(&self) -> bool {
        self.has_edge && self.promises == 0 && self.weak.is_empty()
    }
}

impl<'g> Product<'g> {
    fn new(graph: &'g Graph) -> Self {
        let (nodes, dense, sparse, frontier, ranges, edges, promises) = Default::default();
        let mut product = Self { graph, nodes, dense, sparse, frontier, ranges, edges, promises };
        graph.firsts.iter().for_each(|&first| _ = product.node(first, 0));
        product
    }

    /// The number of a node. A new one joins the frontier.
    #[inline]
    fn node(&mut self, state: u32, own: u32) -> u32 {
        let number = match self.dense.get_mut(own as usize) {
            Some(numbers) => {
                numbers.resize(self.graph.len(), NONE);
                &mut numbers[state as usize]
            }
            None => self.sparse.entry((state, own)).or_insert(NONE),
        };
        if *number == NONE {
            *number = self.nodes.len() as u32;
            self.frontier.push_back(*number);
            self.nodes.push((state, own));
            self.ranges.push((0, 0));
        }
        *number
    }

    /// Makes the edges of each node that `pick` takes from the frontier. It stops at a node from which the observer accepts
    /// every run, and returns that.
    fn grow(
        &mut self,
        mut pick: impl FnMut(&mut VecDeque<u32>) -> Option<u32>,
        observer: &mut impl Observer,
        resources: &Resources,
    ) -> Result<Option<u32>, Halt> {
        let (graph, mut next) = (self.graph, Vec::new());
        while let Some(node) = pick(&mut self.frontier) {
            let ((state, own), start) = (self.nodes[node as usize], self.edges.len() as u32);
            if observer.is_decided(own, state) {
                return Ok(Some(node));
            }
            for arc in graph.from(state).filter(|&arc| graph.arcs[arc as usize].to != NONE) {
                observer.next(own, state, graph.arcs[arc as usize], &mut next);
                for (own, put_off) in next.drain(..) {
                    let to = self.node(graph.arcs[arc as usize].to, own);
                    self.edges.push(Edge { to, arc, put_off: position_or_push(&mut self.promises, put_off) as u32 });
                }
            }
            self.ranges[node as usize] = (start, self.edges.len() as u32);
            resources.go_on_within(self.edges.len())?;
        }
        Ok(None)
    }

    fn from(&self, node: u32) -> &[Edge] {
        let (start, end) = self.ranges[node as usize];
        &self.edges[start as usize..end as usize]
    }

    /// The obligations that the steps of a node's state have a part in.
    fn obligations(&self, node: u32) -> impl Iterator<Item = &'g super::fairness::Obligations> + use<'g> {
        let graph = self.graph;
        graph.from(self.nodes[node as usize].0).map(|arc| &graph.action(arc).obligations)
    }

    /// A shortest run to `node`, and then `cycle`. The edges are in the order of a breadth-first search, so the first one to
    /// a node is the one that has found it.
    fn lasso(&self, mut node: u32, cycle: Vec<u32>) -> Lasso {
        let (mut finders, mut stem) = (vec![(NONE, NONE); node as usize + 1], Vec::new());
        for from in (0..node).rev() {
            self.from(from)
                .iter()
                .rev()
                .filter(|edge| edge.to <= node)
                .for_each(|edge| finders[edge.to as usize] = (from, edge.arc));
        }
        while node as usize >= self.graph.firsts.len() {
            stem.push(finders[node as usize].1);
            node = finders[node as usize].0;
        }
        stem.reverse();
        Lasso { first: node as usize, stem, cycle }
    }

    /// Shows `visit` each largest set of nodes that a fair, accepted run can go round for ever.
    fn fair_components(&self, mut visit: impl FnMut(&[u32])) {
        let has_strong = self.graph.actions.iter().any(|action| !action.obligations.strong.is_empty());
        // What is left of components, sorted, once the nodes are out that owe a strong obligation which cannot be
        // fulfilled there.
        let mut rests: Vec<Vec<u32>> = Vec::new();
        let mut judge = |component: &[u32], is_inside: &dyn Fn(u32) -> bool, rests: &mut Vec<Vec<u32>>| {
            if !self.is_weakly_fair(component, is_inside) {
                return;
            }
            let inner = component
                .iter()
                .take_while(|_| has_strong)
                .flat_map(|&node| self.from(node))
                .filter(|edge| is_inside(edge.to));
            let fulfilled: HashSet<&Obligation> =
                inner.flat_map(|edge| &self.graph.action(edge.arc).obligations.fulfilled).collect();
            let is_fine = |node: &u32| {
                self.obligations(*node).flat_map(|it| &it.strong).all(|obligation| fulfilled.contains(obligation))
            };
            let mut rest: Vec<u32> = component.iter().copied().filter(is_fine).collect();
            if rest.len() == component.len() {
                return visit(component);
            }
            rest.sort_unstable();
            rests.push(rest);
        };
        let successors = |node: usize| self.from(node as u32).iter().map(|edge| edge.to as usize);
        each_component(self.nodes.len(), successors, |component, is_inside| judge(component, is_inside, &mut rests));
        while let Some(rest) = rests.pop() {
            let place = |node: u32| rest.binary_search(&node).ok();
            let successors = |at: usize| self.from(rest[at]).iter().filter_map(|edge| place(edge.to));
            each_component(rest.len(), successors, |places, is_inside| {
                let component: Vec<u32> = places.iter().map(|&at| rest[at as usize]).collect();
                judge(&component, &|node| place(node).is_some_and(|at| is_inside(at as u32)), &mut rests);
            });
        }
    }

    fn owed_at(&self, node: u32) -> Unfulfilled {
        let weak: BTreeSet<Obligation> = self.obligations(node).flat_map(|it| &it.weak).copied().collect();
        Unfulfilled { promises: !0, weak: weak.into_iter().collect(), has_edge: false }
    }

    fn fulfils(&self, edge: &Edge, obligation: &Obligation) -> bool {
        self.graph.action(edge.arc).obligations.fulfilled.contains(obligation)
    }

    fn settles(&self, edge: &Edge, obligation: &Obligation) -> bool {
        self.fulfils(edge, obligation) || !self.obligations(edge.to).any(|it| it.weak.contains(obligation))
    }

    fn discharge(&self, owed: &mut Unfulfilled, edge: &Edge) {
        (owed.promises, owed.has_edge) = (owed.promises & self.promises[edge.put_off as usize], true);
        owed.weak.retain(|obligation| !self.settles(edge, obligation));
    }

    fn is_weakly_fair(&self, component: &[u32], is_inside: &dyn Fn(u32) -> bool) -> bool {
        let mut inner = component.iter().flat_map(|&node| self.from(node)).filter(|edge| is_inside(edge.to));
        // The promises are quicker to look at, and mostly decide.
        inner
            .clone()
            .try_fold(!0, |left, edge| Some(left & self.promises[edge.put_off as usize]).filter(|&left| left != 0))
            .is_none()
            && {
                let mut owed = self.owed_at(component[0]);
                inner.any(|edge| {
                    self.discharge(&mut owed, edge);
                    owed.is_empty()
                })
            }
    }

    /// A fair cycle from the first node of a fair component: always on to the nearest edge that settles something.
    fn cycle(&self, component: &[u32]) -> Vec<u32> {
        let (start, mut arcs) = (component[0], Vec::new());
        let (mut node, mut owed, mut fulfilled) = (start, self.owed_at(start), BTreeSet::<&Obligation>::new());
        let mut strong: BTreeSet<&Obligation> = self.obligations(start).flat_map(|it| &it.strong).collect();
        while !owed.is_empty() || !strong.is_empty() || node != start {
            let helps = |edge: &Edge| match owed.is_empty() && strong.is_empty() {
                true => edge.to == start,
                false => {
                    owed.promises & !self.promises[edge.put_off as usize] != 0
                        || owed.weak.iter().any(|obligation| self.settles(edge, obligation))
                        || strong.iter().any(|obligation| self.fulfils(edge, obligation))
                }
            };
            for edge in self.nearest(node, component, helps) {
                self.discharge(&mut owed, &edge);
                fulfilled.extend(&self.graph.action(edge.arc).obligations.fulfilled);
                strong.extend(self.obligations(edge.to).flat_map(|it| &it.strong));
                strong.retain(|obligation| !fulfilled.contains(obligation));
                arcs.push(edge.arc);
                node = edge.to;
            }
        }
        arcs
    }

    /// A shortest path within `component` whose last edge is wanted.
    fn nearest(&self, start: u32, component: &[u32], is_wanted: impl Fn(&Edge) -> bool) -> Vec<Edge> {
        let (mut came, mut queue) = (HashMap::<u32, (u32, Edge)>::default(), VecDeque::from([start]));
        while let Some(node) = queue.pop_front() {
            for edge in self.from(node).iter().filter(|edge| component.binary_search(&edge.to).is_ok()) {
                if is_wanted(edge) {
                    let back = std::iter::successors(Some((node, *edge)), |(node, _)| came.get(node).copied());
                    return back.map(|(_, edge)| edge).collect::<Vec<_>>().into_iter().rev().collect();
                } else if edge.to != start && !came.contains_key(&edge.to) {
                    came.insert(edge.to, (node, *edge));
                    queue.push_back(edge.to);
                }
            }
        }
        unreachable!("a fair component has such an edge")
    }
}
