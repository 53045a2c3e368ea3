//! From a role's part to its automaton.
//!
//! The part is read backwards into a graph with empty moves, which are then taken out. Nothing is determinised or
//! minimised: two branches that start alike are what the bounded check must see.

use std::collections::{HashMap, HashSet};
use std::fmt;

use tracemon_runtime::rules::Site;

use super::budget::{Budget, Stop};
use super::flow::{Flow, Inlined, Signature, Verb, View};
use crate::automata::{Automaton, Edge, On, State, StateId, Target};
use crate::diagnostic::Diagnostics;
use crate::source::{Sources, Span};

/// The most edges in one role's automaton.
const MAX_EDGES: usize = 100_000;

/// What one role of a protocol does.
#[derive(Clone)]
pub struct RoleMachine {
    pub role: String,
    /// Each edge is an [`On::Do`] that is named by its action, as in `B!quote(Price)`, and they are in the order of
    /// their states. A state is accepting if the role may be finished there.
    pub automaton: Automaton,
    /// For each edge.
    pub actions: Vec<Action>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Send,
    Receive,
    Request,
    Accept,
    Disconnect,
}

#[derive(Clone)]
pub struct Action {
    pub direction: Direction,
    /// Only a send of the old dialect can have several.
    pub peers: Vec<String>,
    pub message: Signature,
    /// Its statement.
    pub span: Span,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mark = ["!", "?", "!!", "??", "-/-"][self.direction as usize];
        write!(f, "{}{mark}{}", self.peers.join(","), self.message)
    }
}

impl Action {
    /// As in "send m() to B"; or with `s` as the `ending`, "sends m() to B".
    pub fn phrase(&self, ending: &str) -> String {
        let (peers, message) = (self.peers.join(", "), &self.message);
        let with = if *message == Signature::default() { String::new() } else { format!(" with {message}") };
        match self.direction {
            Direction::Send => format!("send{ending} {message} to {peers}"),
            Direction::Receive => format!("receive{ending} {message} from {peers}"),
            Direction::Request => format!("connect{ending} to {peers}{with}"),
            Direction::Accept => format!("accept{ending} {peers}{with}"),
            Direction::Disconnect => format!("disconnect{ending} from {peers}"),
        }
    }
}

impl RoleMachine {
    /// The actions that leave `state`, each with the state that it leads to.
    pub fn moves(&self, state: usize) -> impl Iterator<Item = (&Action, usize)> {
        let edges = &self.automaton.edges;
        let first = edges.partition_point(|edge| edge.from < Some(StateId(state)));
        let own = self.actions[first..].iter().zip(&edges[first..]).take_while(move |it| it.1.leaves(StateId(state)));
        own.map(move |(action, edge)| (action, edge.to.state().map_or(state, |to| to.0)))
    }

    /// Reports a state in which only the payload tells two messages apart.
    pub(super) fn refuse_clashes(&self, diagnostics: &mut Diagnostics) -> Result<(), Stop> {
        let mut seen = HashMap::new();
        for (edge, action) in self.automaton.edges.iter().zip(&self.actions) {
            let other =
                *seen.entry((edge.from, action.direction, &action.peers, &action.message.label)).or_insert(action);
            if other.message != action.message {
                let (role, here, there) = (&self.role, &action.message, &other.message);
                let message = format!("for `{role}`, only the payload tells `{here}` from `{there}`");
                let diagnostic = diagnostics.fault("payload-clash", action.span, message);
                diagnostic.related(other.span, "this is possible at the same point").help("give them different labels");
                return Err(Stop::Reported);
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Arrow {
    /// A position among [`Inlined::interactions`].
    pub act: usize,
    pub to: usize,
    /// It is an interrupt that comes when this role is through with the block, though others may not be.
    pub is_late: bool,
}

/// A state. A graph is a list of them, and starts at the first.
#[derive(Clone, Default)]
pub(super) struct Point {
    pub arrows: Vec<Arrow>,
    pub is_final: bool,
}

pub(super) fn graph(part: &[Flow], view: View, budget: &mut Budget) -> Result<Vec<Point>, Stop> {
    let end = Node { own: Point { arrows: Vec::new(), is_final: true }, ..Node::default() };
    let mut builder = Builder { view, budget, nodes: vec![end], heads: HashMap::new() };
    let start = builder.sequence(part, 0)?;
    let Builder { nodes, budget, .. } = builder;
    // A loop's head is the state that its body starts in. The count ends a loop with nothing in it.
    let resolved =
        |node: usize| std::iter::successors(Some(node), |&at| nodes[at].same_as).take(1000).last().unwrap_or(node);
    explore(resolved(start), MAX_EDGES, budget, |&node, budget| {
        let (mut closure, mut seen) = (vec![node], HashSet::from([node]));
        let (mut arrows, mut is_final) = (Vec::new(), false);
        while let Some(node) = closure.pop().map(|node| &nodes[node]) {
            budget.spend(20 * (1 + node.skips.len()))?;
            arrows.extend(node.own.arrows.iter().map(|arrow| (*arrow, resolved(arrow.to))));
            is_final |= node.own.is_final;
            closure.extend(node.skips.iter().rev().chain(&node.same_as).filter(|&&next| seen.insert(next)));
        }
        Ok((arrows, is_final))
    })
}

/// The graph of all that `next` leads to from `start`. It gives each arrow with its target, and whether the state is
/// final.
pub(super) fn explore<S: Clone + Eq + std::hash::Hash>(
    start: S,
    limit: usize,
    budget: &mut Budget,
    mut next: impl FnMut(&S, &mut Budget) -> Result<(Vec<(Arrow, S)>, bool), Stop>,
) -> Result<Vec<Point>, Stop> {
    let (mut numbers, mut states, mut points, mut edges) =
        (HashMap::from([(start.clone(), 0)]), vec![start], Vec::new(), 0);
    while let Some(state) = states.get(points.len()) {
        let (targets, is_final) = next(state, budget)?;
        edges += targets.len();
        budget.spend(50 * targets.len())?;
        if edges > limit {
            return Err(Stop::Limit(format!("its automaton has more than the limit of {limit} edges")));
        }
        let mut arrows = Vec::new();
        for (arrow, target) in targets {
            let to = *numbers.entry(target.clone()).or_insert(states.len());
            states.extend((to == states.len()).then_some(target));
            arrows.push(Arrow { to, ..arrow });
        }
        points.push(Point { arrows, is_final });
    }
    Ok(points)
}

#[derive(Default)]
struct Node {
    own: Point,
    /// Empty moves.
    skips: Vec<usize>,
    same_as: Option<usize>,
}

struct Builder<'a> {
    view: View,
    budget: &'a mut Budget,
    nodes: Vec<Node>,
    /// The node of each loop.
    heads: HashMap<usize, usize>,
}

impl Builder<'_> {
    fn add(&mut self, arrows: Vec<Arrow>, skips: Vec<usize>) -> usize {
        self.nodes.push(Node { own: Point { arrows, is_final: false }, skips, same_as: None });
        self.nodes.len() - 1
    }

    /// The node from which `flows` lead on to `next`.
    fn sequence(&mut self, flows: &[Flow], next: usize) -> Result<usize, Stop> {
        flows.iter().rev().try_fold(next, |next, flow| self.statement(flow, next))
    }

    fn statement(&mut self, flow: &Flow, next: usize) -> Result<usize, Stop> {
        Ok(match flow {
            Flow::Act(act) => self.add(vec![Arrow { act: *act, to: next, is_late: false }], Vec::new()),
            Flow::Jump(jump) => self.heads[&jump.target],
            Flow::Choice { branches, .. } => {
                let starts =
                    branches.iter().map(|branch| self.sequence(&branch.flows, next)).collect::<Result<_, _>>()?;
                self.add(Vec::new(), starts)
            }
            Flow::Loop(number, body) => {
                let head = self.add(Vec::new(), Vec::new());
                self.heads.insert(*number, head);
                self.nodes[head].same_as = Some(self.sequence(body, next)?);
                head
            }
            Flow::Par(branches) => self.interleaving(branches, next)?,
            Flow::Interruptible { body, interrupts } => {
                let arrows = |is_late| interrupts.iter().map(move |&act| Arrow { act, to: next, is_late });
                let end = if matches!(self.view, View::Observed | View::Joint) {
                    self.add(arrows(true).collect(), vec![next])
                } else {
                    next
                };
                let first = self.nodes.len();
                let start = self.sequence(body, end)?;
                self.budget.spend(50 * (self.nodes.len() - first) * interrupts.len())?;
                for Node { own, .. } in &mut self.nodes[first..] {
                    if own.arrows.iter().any(|arrow| !arrow.is_late) {
                        own.arrows.extend(arrows(false));
                    }
                }
                start
            }
        })
    }

    fn interleaving(&mut self, branches: &[Vec<Flow>], next: usize) -> Result<usize, Stop> {
        let graphs =
            branches.iter().map(|branch| graph(branch, self.view, self.budget)).collect::<Result<Vec<_>, _>>()?;
        let product = explore(vec![0; graphs.len()], MAX_EDGES, self.budget, |states: &Vec<usize>, budget| {
            let mut arrows = Vec::new();
            for (at, graph) in graphs.iter().enumerate() {
                for arrow in &graph[states[at]].arrows {
                    budget.spend(24 * states.len())?;
                    let mut after = states.clone();
                    after[at] = arrow.to;
                    arrows.push((*arrow, after));
                }
            }
            Ok((arrows, graphs.iter().zip(states).all(|(graph, &state)| graph[state].is_final)))
        })?;
        let first = self.nodes.len();
        for Point { arrows, is_final } in product {
            let arrows = arrows.into_iter().map(|arrow| Arrow { to: first + arrow.to, ..arrow }).collect();
            self.add(arrows, is_final.then_some(next).into_iter().collect());
        }
        Ok(first)
    }
}

/// The automaton of `role`, whose graph is `points`.
pub(super) fn machine(
    inlined: &Inlined,
    role: usize,
    points: &[Point],
    sources: &Sources,
    budget: &mut Budget,
) -> Result<RoleMachine, Stop> {
    let (mut automaton, mut actions) = (Automaton::default(), Vec::new());
    for (number, point) in points.iter().enumerate() {
        let mut state = State { name: number.to_string(), is_accepting: point.is_final, ..State::default() };
        for arrow in point.arrows.iter().filter(|arrow| !arrow.is_late) {
            let action = action(inlined, role, arrow.act);
            let (name, site) =
                (action.to_string(), Site { rule: 0, file: action.span.file, line: sources.line(action.span) });
            budget.spend(500 + 2 * name.len() + action.message.weight())?;
            if state.site.line == 0 {
                state.site = site;
            }
            let (from, to) = (Some(StateId(number)), Target::State(StateId(arrow.to)));
            automaton.edges.push(Edge {
                from,
                on: On::Do(name, Vec::new(), Vec::new()),
                guard: Vec::new(),
                body: Vec::new(),
                to,
                site,
            });
            actions.push(action);
        }
        automaton.states.push(state);
    }
    Ok(RoleMachine { role: inlined.roles[role].clone(), automaton, actions })
}

fn action(inlined: &Inlined, role: usize, act: usize) -> Action {
    let act = &inlined.interactions[act];
    let direction = match (act.verb, act.from == role) {
        (Verb::Send, true) => Direction::Send,
        (Verb::Send, false) => Direction::Receive,
        (Verb::Connect, true) => Direction::Request,
        (Verb::Connect, false) => Direction::Accept,
        (Verb::Disconnect, _) => Direction::Disconnect,
    };
    let peers = if act.from == role { &act.to[..] } else { std::slice::from_ref(&act.from) };
    let peers = peers.iter().map(|&peer| inlined.roles[peer].clone()).collect();
    Action { direction, peers, message: act.message.clone(), span: act.span }
}
