//! From the configurations that fit a log so far to those that also fit its next record.
//!
//! Steps that log nothing may come before the record. Only those of a stubborn set around the instances that could log it
//! are tried; any other is independent of the record, and can as well come after it. docs/conform.md has the argument.

use foldhash::HashMap;

use super::graph::{Configuration, Graph, Pending, Step};
use crate::Halt;
use crate::state::wire;
use crate::system::System;

/// The most configurations on the way to one record.
const MAX_NODES: usize = 100_000;
/// A run with so many steps between two records is taken to have no end.
const ENDLESS: usize = 1000;

pub struct Node {
    pub configuration: Configuration,
    /// The record has been logged.
    pub is_after: bool,
    /// The node that it was first found from, and the record of the step if one led here.
    pub parent: Option<(usize, Option<u32>)>,
    /// It is after the record, and has no step that is to be made at once.
    pub survives: bool,
}

#[derive(Default)]
pub struct Frontier {
    /// In the order of a breadth-first search.
    pub nodes: Vec<Node>,
    numbers: HashMap<(Configuration, bool), usize>,
    /// From a node to a node, with the header of the step.
    arcs: Vec<(usize, usize, Option<u64>)>,
}

impl Frontier {
    fn from(set: &[Configuration]) -> Self {
        let mut frontier = Self::default();
        set.iter().for_each(|configuration| _ = frontier.node(configuration.clone(), false, None));
        frontier
    }

    fn node(&mut self, configuration: Configuration, is_after: bool, parent: Option<(usize, Option<u32>)>) -> usize {
        *self.numbers.entry((configuration, is_after)).or_insert_with_key(|(configuration, _)| {
            self.nodes.push(Node { configuration: configuration.clone(), is_after, parent, survives: false });
            self.nodes.len() - 1
        })
    }

    /// Makes `step` from a node. If it logs anything, its first event is the record.
    fn follow(&mut self, from: usize, step: &Step) {
        let Node { configuration, is_after, .. } = &self.nodes[from];
        let ((instance, _, edge), mut pending) = (wire::parts(step.header), configuration.pending.clone());
        pending.extend(step.events.iter().skip(1).map(|&event| Pending {
            instance: instance as u32,
            edge: edge as u32,
            event,
        }));
        pending.sort_by_key(|it| it.instance);
        let is_after = *is_after || !step.events.is_empty();
        let to = self.node(Configuration { state: step.next, pending }, is_after, Some((from, Some(step.record))));
        self.arcs.push((from, to, (!step.is_loss()).then_some(step.header)));
    }

    pub fn towards(graph: &mut Graph, set: &[Configuration], event: u32) -> Result<Self, Halt> {
        let (kind, fields) = graph.events.get(event);
        let loggers: Vec<usize> = graph.loggers(*kind, Some(fields)).map(|it| it.0).collect();
        let (mut frontier, mut next) = (Self::from(set), 0);
        while let Some(Node { configuration, is_after, parent, .. }) = frontier.nodes.get(next) {
            let (own, is_after, is_given, steps) =
                (configuration.clone(), *is_after, parent.is_none(), graph.steps(configuration.state)?);
            if is_after {
                match steps.iter().find(|step| is_urgent(graph, &own, step, &steps)) {
                    Some(step) => frontier.follow(next, step),
                    None => frontier.nodes[next].survives = true,
                }
            } else {
                for (at, _) in own.heads().filter(|(_, head)| is_given && head.event == event) {
                    let mut rest = own.clone();
                    rest.pending.remove(at);
                    let to = frontier.node(rest, true, Some((next, None)));
                    frontier.arcs.push((next, to, None));
                }
                let Graph { closure, space, silent, states, .. } = graph;
                closure.around(space, silent, states.state(own.state as usize), &loggers, |instance| {
                    own.holds_back(instance)
                });
                let may_come = |step: &&Step| {
                    closure.has(step.instance()) && step.events.first().is_none_or(|&first| first == event)
                };
                steps
                    .iter()
                    .filter(|step| is_free(&own, step))
                    .filter(may_come)
                    .for_each(|step| frontier.follow(next, step));
            }
            if frontier.nodes.len() > MAX_NODES {
                return Err(Halt::Stopped(frontier.excess(graph.space.system)));
            }
            next += 1;
        }
        Ok(frontier)
    }

    /// Up to about `most` of the configurations that steps which log nothing lead to.
    pub fn silently(graph: &mut Graph, set: &[Configuration], most: usize) -> Result<Self, Halt> {
        let (mut frontier, mut next) = (Self::from(set), 0);
        while let Some(own) =
            frontier.nodes.get(next).filter(|_| frontier.nodes.len() < most).map(|node| node.configuration.clone())
        {
            let steps = graph.steps(own.state)?;
            steps
                .iter()
                .filter(|step| is_free(&own, step) && step.events.is_empty())
                .for_each(|step| frontier.follow(next, step));
            next += 1;
        }
        Ok(frontier)
    }

    fn excess(&self, system: &System) -> String {
        let depth = self.path(self.nodes.len() - 1).count();
        let Some((instance, _, edge)) = self.arcs.iter().rev().find_map(|arc| arc.2).map(wire::parts) else {
            return format!("more than {MAX_NODES} states fit the log");
        };
        let (name, site) = (system.name_of(instance), system.process_of(instance).automaton.edges[edge].site);
        let handler = system.located(site.into(), format!("a handler of {name}"));
        match depth {
            ENDLESS.. => {
                format!("steps that log nothing do not come to an end, such as {handler}; bound them, or let them log")
            }
            _ => format!(
                "more than {MAX_NODES} states fit the log, through steps such as {handler}; let the model and the system log more"
            ),
        }
    }

    /// From a node back to one of the given set.
    pub fn path(&self, node: usize) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(&self.nodes[node]), |node| Some(&self.nodes[node.parent?.0]))
    }

    /// Sorted.
    pub fn survivors(&self) -> Vec<Configuration> {
        let mut all: Vec<_> =
            self.nodes.iter().filter(|node| node.survives).map(|node| node.configuration.clone()).collect();
        all.sort_unstable();
        all
    }

    /// The process and the edge of each step on some way to a survivor.
    pub fn needed_edges(&self, system: &System) -> Vec<(usize, usize)> {
        let (mut arcs, mut edges) = (self.arcs.clone(), Vec::new());
        arcs.sort_unstable_by_key(|arc| arc.1);
        let mut is_needed: Vec<bool> = self.nodes.iter().map(|node| node.survives).collect();
        let mut left: Vec<usize> = (0..self.nodes.len()).filter(|&node| is_needed[node]).collect();
        while let Some(node) = left.pop() {
            for &(from, _, header) in
                arcs[arcs.partition_point(|arc| arc.1 < node)..].iter().take_while(|arc| arc.1 == node)
            {
                edges.extend(
                    header.map(wire::parts).map(|(instance, _, edge)| (system.instances[instance].process, edge)),
                );
                left.extend((!std::mem::replace(&mut is_needed[from], true)).then_some(from));
            }
        }
        edges
    }
}

/// Whether the step need not wait for its instance to log something. A loss is no step of the instance.
pub fn is_free(configuration: &Configuration, step: &Step) -> bool {
    step.is_loss() || !configuration.holds_back(step.instance())
}

/// Whether every run from here can start with `step` and log the same. Each such step shortens a queue, so they come to an end.
fn is_urgent(graph: &mut Graph, configuration: &Configuration, step: &Step, all: &[Step]) -> bool {
    let Graph { closure, space, states, .. } = graph;
    let Some(tables) = space.dependencies.as_ref().filter(|_| step.is_quiet_take && is_free(configuration, step))
    else {
        return false;
    };
    step.is_ignored || {
        closure.around(space, tables, states.state(configuration.state as usize), &[step.instance()], |_| false);
        all.iter().filter(|other| closure.has(other.instance())).count() == 1
    }
}
