//! Tables of which instances can affect each other, worked out once for a model.
//!
//! Steps depend on each other through queues and through *locations*. A location is a shared variable, or one entry of
//! it, or an *observer*: a property, a sentence or machine that remembers, or fairness. A step that an observer can see
//! counts as writing it, so such steps keep their order.

use std::collections::{BTreeMap, BTreeSet};

use tracemon_compiler::automata::{Automaton, Claim, Edge, On, Process, StateId};

use super::access::{Accesses, Cell};
use crate::state::Layout;
use crate::system::{System, remembers};

/// An instance, and for each of its states whether it may still do a certain thing from there on.
pub struct User {
    pub instance: usize,
    pub states: Vec<bool>,
}

/// One edge of one instance.
#[derive(Default)]
pub struct Handler {
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
    /// Each receiver, and when its queue may be too full for the step.
    pub sends: Vec<(usize, Crowded)>,
}

pub enum Crowded {
    Always,
    /// If the tag with so many bits at this place is not 0.
    If(usize, usize),
}

/// What a process may do with one event in one state.
#[derive(Clone, Default)]
pub struct Offer {
    pub edges: Vec<usize>,
    pub may_defer: bool,
    pub always_defers: bool,
}

/// One state of a process.
pub struct Local {
    /// The edges of its `do`s.
    pub actions: Vec<usize>,
    /// By event.
    pub offers: Vec<Offer>,
}

pub struct Dependencies {
    /// By instance and edge.
    pub handlers: Vec<Vec<Handler>>,
    /// By process and state.
    pub locals: Vec<Vec<Local>>,
    /// By instance and its queue.
    pub senders: Vec<Vec<User>>,
    /// By location.
    pub readers: Vec<Vec<User>>,
    pub writers: Vec<Vec<User>>,
    /// By location: `None` for a variable, and for an observer the check that it belongs to, if any.
    pub observers: Vec<Option<Option<usize>>>,
    /// The location that stands for fairness, if some check is about endless runs.
    pub fairness: Option<usize>,
}

/// Whether the fairness of a run depends on more than which steps this process makes in the end.
fn has_own_fairness(process: &Process) -> bool {
    process.network.is_lossy || process.network.is_fair || process.handlers.iter().any(|it| it.fairness.is_some())
}

/// For each state, whether each state can be reached from it.
pub fn reachability(automaton: &Automaton) -> Vec<Vec<bool>> {
    let count = automaton.states.len();
    let mut targets = vec![BTreeSet::new(); count + 1];
    for edge in &automaton.edges {
        let states = edge.targets().filter_map(|to| Some(to.state()?.0));
        targets[edge.from.map_or(count, |from| from.0)].extend(states);
    }
    let from = |start: usize| {
        let (mut reached, mut left) =
            (vec![false; count], Vec::from_iter(targets[count].iter().copied().chain([start])));
        while let Some(state) = left.pop() {
            if !std::mem::replace(&mut reached[state], true) {
                left.extend(&targets[state]);
            }
        }
        reached
    };
    (0..count).map(from).collect()
}

fn local(system: &System, automaton: &Automaton, state: usize) -> Local {
    let mut local = Local { actions: Vec::new(), offers: vec![Offer::default(); system.program.events.len()] };
    for (at, edge) in automaton.edges.iter().enumerate().filter(|(_, edge)| edge.leaves(StateId(state))) {
        let (On::Event(event) | On::Defer(event)) = edge.on else {
            local.actions.push(at);
            continue;
        };
        let (offer, defers) = (&mut local.offers[event.0], matches!(edge.on, On::Defer(_)));
        // No message gets past a handler without a condition.
        if offer.edges.last().is_none_or(|&last| !automaton.edges[last].guard.is_empty()) {
            offer.always_defers = defers && edge.guard.is_empty() && offer.edges.is_empty();
            offer.may_defer |= defers;
            offer.edges.push(at);
        }
    }
    local
}

/// Numbers the locations of shared variables: one for each key that some handler is known to use, and one for the rest.
fn locations(system: &System, accesses: &[Vec<Accesses>]) -> BTreeMap<Cell, usize> {
    let used = accesses.iter().flatten().flat_map(|it| it.reads.iter().chain(&it.writes)).cloned();
    let cells: BTreeSet<Cell> = (0..system.program.model.shared.len()).map(|at| (at, None)).chain(used).collect();
    cells.into_iter().zip(0..).collect()
}

impl Dependencies {
    /// Only the edges that `count` make an instance the user of a location or a queue.
    pub fn new(system: &System, layout: &Layout, counts: impl Fn(&Edge) -> bool) -> Self {
        let (model, count) = (&system.program.model, system.instances.len());
        let edges = |instance: usize| &system.process_of(instance).automaton.edges;
        let accesses: Vec<Vec<Accesses>> =
            (0..count).map(|at| edges(at).iter().map(|edge| Accesses::of_edge(system, at, edge)).collect()).collect();
        let locations = locations(system, &accesses);
        let located = |cells: &BTreeSet<Cell>| -> Vec<usize> {
            let one = |cell: &Cell| match locations.get(cell) {
                _ if cell.1.is_none() => locations.range((cell.0, None)..(cell.0 + 1, None)).map(|it| *it.1).collect(),
                known => vec![*known.unwrap_or(&locations[&(cell.0, None)])],
            };
            cells.iter().flat_map(one).collect::<BTreeSet<usize>>().into_iter().collect()
        };
        let handler = |instance: usize, accesses: &Accesses| {
            let crowded = |(&to, &most): (&usize, &usize)| {
                let takes_room =
                    |it: &(usize, usize)| system.channels[it.0].events.iter().any(|event| !system.is_logged[event.0]);
                let (channel, pair) = system.queue(instance, to).filter(takes_room)?;
                let queues = &layout.channels[channel];
                let Some(place) = queues.limit.checked_sub(most) else { return Some((to, Crowded::Always)) };
                let tag = queues.queue(pair) + place * queues.shape.slot;
                (place < queues.shape.room).then_some((to, Crowded::If(tag, queues.shape.tag)))
            };
            let sends = accesses.sends.iter().filter_map(crowded).collect();
            Handler { reads: located(&accesses.reads), writes: located(&accesses.writes), sends }
        };
        let states = |it: &Process| (0..it.automaton.states.len()).map(|at| local(system, &it.automaton, at)).collect();
        let mut tables = Self {
            handlers: (0..count).map(|at| accesses[at].iter().map(|it| handler(at, it)).collect()).collect(),
            locals: model.processes.iter().map(states).collect(),
            senders: Vec::new(),
            readers: Vec::new(),
            writers: Vec::new(),
            observers: vec![None; locations.len()],
            fairness: None,
        };

        let mut has_endless_checks = false;
        for (check, property, arguments) in system.claims() {
            let seen = Accesses::of_atoms(system, &model.properties[property].atoms, arguments);
            let reads = located(&seen.reads);
            has_endless_checks |= matches!(model.properties[property].claim, Claim::Temporal(_));
            tables.add_observer(Some(check), |instance, edge, handler| {
                handler.writes.iter().any(|location| reads.binary_search(location).is_ok())
                    || accesses[instance][edge].is_observed(system, instance, &edges(instance)[edge], &seen)
            });
        }
        for part in (0..system.parts.len()).filter(|&part| remembers(system.part(part))) {
            let events = system.part(part).events();
            has_endless_checks = true;
            tables.add_observer(Some(system.check_of(part)), |instance, edge, _| {
                accesses[instance][edge].events.iter().any(|(event, _)| events.contains(event))
            });
        }
        if has_endless_checks {
            tables.add_fairness(system, &accesses);
        }
        tables.add_users(system, &accesses, counts);
        tables
    }

    /// `sees` is asked about each edge of each instance. Returns the new location.
    fn add_observer(&mut self, check: Option<usize>, sees: impl Fn(usize, usize, &Handler) -> bool) -> usize {
        let location = self.observers.len();
        self.observers.push(Some(check));
        for (instance, handlers) in self.handlers.iter_mut().enumerate() {
            for (edge, handler) in handlers.iter_mut().enumerate() {
                if sees(instance, edge, handler) {
                    handler.writes.push(location);
                }
            }
        }
        location
    }

    /// Fairness sees each step that can both give and take away the steps of another instance.
    fn add_fairness(&mut self, system: &System, accesses: &[Vec<Accesses>]) {
        let mut readers = vec![BTreeSet::new(); self.observers.len()];
        for (instance, handlers) in self.handlers.iter().enumerate() {
            handlers.iter().flat_map(|it| &it.reads).for_each(|&location| _ = readers[location].insert(instance));
        }
        let is_special: Vec<bool> = system.program.model.processes.iter().map(has_own_fairness).collect();
        let process = |instance: usize| system.instances[instance].process;
        self.fairness = Some(self.add_observer(None, |instance, edge, handler| {
            let on = &system.process(process(instance)).automaton.edges[edge].on;
            let mut channels = system.channels.iter().filter(|it| it.to == process(instance) && is_special[it.from]);
            is_special[process(instance)]
                || accesses[instance][edge].sends.keys().any(|&to| is_special[process(to)])
                || matches!(on, On::Event(event) if channels.any(|channel| channel.events.contains(event)))
                || handler.writes.iter().any(|&location| readers[location].iter().any(|&other| other != instance))
        }));
    }

    fn add_users(&mut self, system: &System, accesses: &[Vec<Accesses>], counts: impl Fn(&Edge) -> bool) {
        let reach: Vec<_> = system.program.model.processes.iter().map(|it| reachability(&it.automaton)).collect();
        let mut senders = BTreeMap::new();
        [self.readers, self.writers] = [(); 2].map(|()| self.observers.iter().map(|_| Vec::new()).collect());
        for (instance, handlers) in self.handlers.iter().enumerate() {
            let process = system.instances[instance].process;
            let (edges, reach) = (&system.process(process).automaton.edges, &reach[process]);
            let nobody = || User { instance, states: vec![false; reach.len()] };
            let add = |user: &mut User, edge: Option<&Edge>| {
                let from = edge.and_then(|edge| edge.from);
                user.states
                    .iter_mut()
                    .zip(reach)
                    .for_each(|(may, reach)| *may |= from.is_none_or(|from| reach[from.0]));
            };
            let add_to = |users: &mut Vec<User>, edge| {
                users.extend(users.last().is_none_or(|last| last.instance != instance).then(nobody));
                users.last_mut().into_iter().for_each(|user| add(user, edge));
            };
            for ((handler, edge), accesses) in
                handlers.iter().zip(edges).zip(&accesses[instance]).filter(|it| counts(it.0.1))
            {
                handler.reads.iter().for_each(|&location| add_to(&mut self.readers[location], Some(edge)));
                handler.writes.iter().for_each(|&location| add_to(&mut self.writers[location], Some(edge)));
                accesses
                    .sends
                    .keys()
                    .for_each(|&to| add(senders.entry((instance, to)).or_insert_with(nobody), Some(edge)));
            }
            // A loss needs no handler.
            if let Some(fairness) = self.fairness.filter(|_| system.process(process).network.is_lossy) {
                add_to(&mut self.writers[fairness], None);
            }
        }
        for (to, receiver) in system.instances.iter().enumerate() {
            let sender = |&queue| {
                let instance = system.sender(queue);
                let states = vec![false; reach[system.instances[instance].process].len()];
                senders.remove(&(instance, to)).unwrap_or(User { instance, states })
            };
            self.senders.push(receiver.inbox.iter().map(sender).collect());
        }
    }
}
