//! A rule: its key, its parts, and how events find the instances of each.

use std::collections::BTreeSet;

use tracemon_runtime::rules::{Covered, Kind, Site};

use super::{Automaton, Datum, EventId, Expr, On, Program, Sentence, Span, StateId, Stmt, Variable};

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: String,
    pub doc: String,
    pub site: Site,
    /// The number among [`Model::switches`] of the feature that it belongs to.
    pub switch: Option<usize>,
    pub key: Vec<Variable>,
    /// One machine, or the sentences.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub site: Site,
    pub span: Span,
    /// In the order of the events. It ignores an event without a route.
    pub routes: Vec<Route>,
    /// The different parts of the key that its events have: for each name, whether it is in that part.
    pub key_parts: Vec<Vec<bool>>,
    /// Whether an instance's mere existence must be remembered.
    pub keeps_instances: bool,
    pub kind: PartKind,
}

/// How one kind of event finds its instances.
#[derive(Clone, Debug)]
pub struct Route {
    pub event: EventId,
    pub ways: Vec<Way>,
    /// The part does not look at the event, but it makes an instance exist.
    pub only_creates: bool,
}

/// For each name of the key, its value in terms of an event's fields, if the event has it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Way(pub Vec<Option<Expr>>);

impl Way {
    pub fn is_whole(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    pub fn part(&self) -> Vec<bool> {
        self.0.iter().map(Option::is_some).collect()
    }
}

impl Part {
    /// The events that it needs.
    pub fn events(&self) -> BTreeSet<EventId> {
        let mut events: BTreeSet<EventId> = self.routes.iter().map(|route| route.event).collect();
        if let Some(sentence) = self.sentence() {
            events.extend(sentence.probes().map(|probe| probe.event));
            events.extend(sentence.history.iter().map(|fact| fact.event));
        }
        events
    }

    /// Every expression in it but those that only describe it.
    pub fn exprs(&self) -> Vec<&Expr> {
        let keys = self.routes.iter().flat_map(|route| &route.ways).flat_map(|way| way.0.iter().flatten());
        match &self.kind {
            PartKind::Machine(Machine { automaton, setup, .. }) => {
                keys.chain(automaton.exprs()).chain(Stmt::all(setup).into_iter().flat_map(Stmt::exprs)).collect()
            }
            PartKind::Sentence(sentence) => keys.chain(sentence.exprs()).collect(),
        }
    }

    /// Whether something can become certain in it just because later records have come.
    pub fn can_expire(&self, program: &Program) -> bool {
        program.outline.rules[self.site.rule as usize].clock.is_some()
            || self.sentence().is_some_and(|it| it.kind == Kind::Require)
    }

    /// False if it judges each event on its own.
    pub fn depends_on_order(&self) -> bool {
        !self.key_parts.is_empty()
            || match &self.kind {
                PartKind::Machine(Machine { automaton, .. }) => {
                    automaton.states.len() > 1 || !automaton.registers.is_empty()
                }
                PartKind::Sentence(sentence) => {
                    sentence.kind != Kind::Never || sentence.trigger.edges.iter().any(|edge| !edge.leaves(StateId(0)))
                }
            }
    }

    /// How many counters it needs. See [`Covered::index`].
    pub fn counters(&self) -> usize {
        let most = match &self.kind {
            PartKind::Machine(machine) => machine.automaton.edges.len(),
            PartKind::Sentence(sentence) => {
                let automata = [&sentence.trigger].into_iter().chain(&sentence.consequent);
                let sizes = automata.map(|automaton| automaton.edges.len().max(automaton.states.len()));
                sizes.fold(sentence.obligations.probes.len(), usize::max)
            }
        };
        Covered::Edge(most).index()
    }

    pub fn sentence(&self) -> Option<&Sentence> {
        if let PartKind::Sentence(sentence) = &self.kind { Some(sentence) } else { None }
    }

    /// Whether it has a `timeout`, or a duration after `within` or `per`.
    pub fn has_duration(&self) -> bool {
        match &self.kind {
            PartKind::Machine(machine) => machine.automaton.edges.iter().any(|edge| matches!(edge.on, On::Timeout(_))),
            PartKind::Sentence(sentence) => sentence.duration.is_some(),
        }
    }

    /// The number among `key_parts` of the part that `way` has, unless it has the whole key.
    pub fn key_part(&self, way: &Way) -> Option<usize> {
        self.key_parts.iter().position(|part| way.0.iter().map(Option::is_some).eq(part.iter().copied()))
    }
}

#[derive(Clone, Debug)]
pub enum PartKind {
    Machine(Machine),
    Sentence(Box<Sentence>),
}

#[derive(Clone, Debug)]
pub struct Machine {
    /// Its registers are the variables. A machine that declares no states has one.
    pub automaton: Automaton,
    pub has_states: bool,
    /// The registers' first values, and what then sets those that depend on the key.
    pub first: Vec<Datum>,
    pub setup: Vec<Stmt>,
    /// The events that the rule names, which create an instance even if no handler takes them.
    pub named: Vec<EventId>,
    /// Whether an instance that is back at its first values is forgotten.
    pub rests: bool,
}

impl Machine {
    /// Whether any state has `must leave` or `on end`.
    pub fn judges_the_end(&self) -> bool {
        self.automaton.states.iter().any(|state| state.must_leave)
            || self.automaton.edges.iter().any(|edge| edge.on == On::End)
    }
}
