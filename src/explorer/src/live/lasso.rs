//! Looks for a fair endless run that an observer accepts.
//!
//! The product of the model and the observer is built breadth first. Tarjan's algorithm finds its strongly connected
//! components. One has such a run exactly if no promise is put off on all of its edges, and each process either steps
//! in it or cannot in one of its states: that is weak fairness.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use tracemon_compiler::automata::{each_component, position_or_push};

use super::graph::{Arc, Graph, NONE};
use crate::{Halt, Resources};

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
    graph: &'g Graph,
    /// A state of the model and one of the observer; and the node and the arc that first led there.
    nodes: Vec<((u32, u32), (u32, u32))>,
    numbers: HashMap<(u32, u32), u32>,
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
        product.components(|component, is_inside| is_found = is_found || product.is_fair(component, is_inside));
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
        return Ok(Some(Lasso { stem: product.stem(node), cycle: Vec::new() }));
    }
    product.numbers = HashMap::default();
    let mut nearest: Option<Vec<u32>> = None;
    product.components(|component, is_inside| {
        let is_nearer = nearest.as_ref().is_none_or(|known| component.iter().min() < known.first());
        if is_nearer && product.is_fair(component, is_inside) {
            nearest = Some(component.iter().copied().collect::<BTreeSet<_>>().into_iter().collect());
        }
    });
    Ok(nearest.map(|component| Lasso { stem: product.stem(component[0]), cycle: product.cycle(&component) }))
}

/// What a cycle has yet to show: the promises that it has put off on every edge, and the processes that could have
/// stepped in every state and have not.
struct Unfulfilled {
    promises: u128,
    instances: Vec<u32>,
    has_edge: bool,
}

impl Unfulfilled {
    fn is_paid(&self) -> bool {
        self.has_edge && self.promises == 0 && self.instances.is_empty()
    }
}

impl<'g> Product<'g> {
    fn new(graph: &'g Graph) -> Self {
        let (nodes, numbers) = (vec![((0, 0), (NONE, NONE))], HashMap::from_iter([((0, 0), 0)]));
        Self {
            graph,
            nodes,
            numbers,
            frontier: [0].into(),
            ranges: vec![(0, 0)],
            edges: Vec::new(),
            promises: Vec::new(),
        }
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
            let ((state, own), start) = (self.nodes[node as usize].0, self.edges.len() as u32);
            if observer.is_decided(own, state) {
                return Ok(Some(node));
            }
            for arc in graph.from(state).filter(|&arc| graph.arcs[arc as usize].to != NONE) {
                observer.next(own, state, graph.arcs[arc as usize], &mut next);
                for (own, put_off) in next.drain(..) {
                    let pair = (graph.arcs[arc as usize].to, own);
                    let to = *self.numbers.entry(pair).or_insert_with(|| {
                        self.frontier.push_back(self.nodes.len() as u32);
                        self.nodes.push((pair, (node, arc)));
                        self.nodes.len() as u32 - 1
                    });
                    self.edges.push(Edge { to, arc, put_off: position_or_push(&mut self.promises, put_off) as u32 });
                }
            }
            self.ranges.resize(self.nodes.len(), (0, 0));
            self.ranges[node as usize] = (start, self.edges.len() as u32);
            resources.go_on_within(self.edges.len())?;
        }
        Ok(None)
    }

    fn from(&self, node: u32) -> &[Edge] {
        let (start, end) = self.ranges[node as usize];
        &self.edges[start as usize..end as usize]
    }

    fn state(&self, node: u32) -> u32 {
        self.nodes[node as usize].0.0
    }

    fn stem(&self, node: u32) -> Vec<u32> {
        let back = std::iter::successors(Some(self.nodes[node as usize].1), |(node, _)| {
            Some(self.nodes.get(*node as usize)?.1)
        });
        let mut arcs: Vec<u32> = back.map(|(_, arc)| arc).filter(|&arc| arc != NONE).collect();
        arcs.reverse();
        arcs
    }

    fn components(&self, visit: impl FnMut(&[u32], &dyn Fn(u32) -> bool)) {
        each_component(self.nodes.len(), |node| self.from(node as u32).iter().map(|edge| edge.to as usize), visit);
    }

    fn owed_at(&self, node: u32) -> Unfulfilled {
        let instances = self.graph.from(self.state(node)).map(|arc| self.graph.arcs[arc as usize].instance);
        let instances: BTreeSet<u32> = instances.filter(|&instance| instance != NONE).collect();
        Unfulfilled { promises: !0, instances: instances.into_iter().collect(), has_edge: false }
    }

    fn settles(&self, edge: &Edge, instance: u32) -> bool {
        self.graph.arcs[edge.arc as usize].instance == instance || !self.graph.enables(self.state(edge.to), instance)
    }

    fn pay(&self, owed: &mut Unfulfilled, edge: &Edge) {
        (owed.promises, owed.has_edge) = (owed.promises & self.promises[edge.put_off as usize], true);
        owed.instances.retain(|&instance| !self.settles(edge, instance));
    }

    fn is_fair(&self, component: &[u32], is_inside: &dyn Fn(u32) -> bool) -> bool {
        let mut inner = component.iter().flat_map(|&node| self.from(node)).filter(|edge| is_inside(edge.to)).peekable();
        inner.peek().is_some() && {
            let mut owed = self.owed_at(component[0]);
            inner.any(|edge| {
                self.pay(&mut owed, edge);
                owed.is_paid()
            })
        }
    }

    /// A fair cycle from the first node of a fair component: always on to the nearest edge that settles something.
    fn cycle(&self, component: &[u32]) -> Vec<u32> {
        let (start, mut arcs) = (component[0], Vec::new());
        let (mut node, mut owed) = (start, self.owed_at(start));
        while !owed.is_paid() || node != start {
            let helps = |edge: &Edge| match owed.is_paid() {
                true => edge.to == start,
                false => {
                    owed.promises & !self.promises[edge.put_off as usize] != 0
                        || owed.instances.iter().any(|&instance| self.settles(edge, instance))
                }
            };
            for edge in self.nearest(node, component, helps) {
                self.pay(&mut owed, &edge);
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
