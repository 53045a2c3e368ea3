//! The intermediate form: all that code generation and the interpreter read.
//!
//! Machines and patterns are the same [`Automaton`], with states, typed registers and guarded edges; they differ in
//! their [`Choice`]. What waits for an event is found through a [`Lookup`], so that the cost of an event does not grow
//! with the number of live keys.

pub(crate) mod construct;
mod datum;
mod expr;
mod lanes;
pub(crate) mod lookup;
mod matcher;
mod model;
mod operator;
mod types;

use std::collections::BTreeSet;

pub use datum::{Datum, Field};
pub use expr::{Access, Change, Expr, ExprKind, Function, MessagePart, Question, Slot, Stmt};
pub use lanes::Lane;
pub use matcher::{Matcher, Piece, Then, tuned};
pub use model::{Claim, Feature, FeatureId, Formula, Model, Premise, Process, ProcessId, Property, Switch};
pub use operator::{Arithmetic, Comparison, Logic, Quantifier};
use tracemon_runtime::check::Outline;
use tracemon_runtime::rules::{Clause, Site};
pub use types::{Enum, EnumId, Type};

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StateId(pub usize);

/// One compiled `.mon` file.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub outline: Outline,
    pub constants: Vec<(String, Datum, Type)>,
    pub enums: Vec<Enum>,
    pub events: Vec<Event>,
    pub shapes: Shapes,
    pub rules: Vec<Rule>,
    pub tests: Vec<Test>,
    pub model: Model,
}

impl Program {
    /// The fields that the fills of `shape` are for.
    pub fn own_fields(&self, shape: &Shape) -> &[Variable] {
        let all = shape.event.map_or(&self.shapes.prefix_fields, |event| &self.events[event.0].fields);
        &all[all.len() - shape.fills.len()..]
    }
}

/// A field, a register or a part of a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
}

impl Variable {
    /// Whether, as a field, it is the record's timestamp.
    #[inline]
    pub fn is_stamp(&self) -> bool {
        matches!(self.ty, Type::Time) && self.name == "time"
    }
}

#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    /// The prefix's fields come first.
    pub fields: Vec<Variable>,
    /// None, the one that it is `at`, or those that it goes `from` and `to`.
    pub parties: Vec<Party>,
}

/// Someone who has a part in an event.
#[derive(Clone, Debug)]
pub struct Party {
    pub name: String,
    /// The event's fields that say which one.
    pub fields: Vec<usize>,
}

/// How records become events. Each matcher's leaves are positions in the list beside it.
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    pub ignore: Option<Matcher>,
    pub continuation: Option<Matcher>,
    pub prefix_fields: Vec<Variable>,
    pub prefix: Option<(Matcher, Vec<Shape>)>,
    pub events: Option<(Matcher, Vec<Shape>)>,
}

#[derive(Clone, Debug)]
pub struct Shape {
    /// `None` in the prefix.
    pub event: Option<EventId>,
    pub pieces: Vec<Piece>,
    /// Where each of the event's own fields comes from.
    pub fills: Vec<Fill>,
    pub span: Span,
}

impl Shape {
    /// The pieces of its template, or of each key's template after the number of that key.
    pub fn templates(&self) -> impl Iterator<Item = (Option<usize>, &[Piece])> {
        self.pieces.chunk_by(|_, next| !matches!(next, Piece::Cell(_))).map(|pieces| match pieces {
            [Piece::Cell(key), template @ ..] => (Some(*key), template),
            template => (None, template),
        })
    }

    /// The keys that it lists, and those that it reads by name.
    pub fn keys(&self) -> BTreeSet<usize> {
        let by_name = self.fills.iter().filter_map(|fill| if let Fill::Key(key) = fill { Some(*key) } else { None });
        self.templates().filter_map(|(key, _)| key).chain(by_name).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Fill {
    /// What the shape's nth capturing piece has matched: an [`Piece::Int`], a [`Piece::Time`], or text.
    Digits(usize),
    Stamp(usize),
    Text {
        capture: usize,
        any_case: bool,
    },
    /// The key or column with this number.
    Key(usize),
    Fixed(Datum),
}

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    /// The violations that it expects: a rule, and a line or the end. With none, it expects all rules to hold.
    pub failures: Vec<(usize, Option<u64>)>,
    pub trace: String,
    /// The opening quotes of the trace.
    pub span: Span,
}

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
    /// In the order of the events. One without a route passes by.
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
    /// The events that it must be told of, in order.
    pub fn events(&self) -> BTreeSet<EventId> {
        let mut events: BTreeSet<EventId> = self.routes.iter().map(|route| route.event).collect();
        match self.demand() {
            Some(Demand::Expect(waiting) | Demand::Forbid(waiting)) => {
                events.extend(waiting.probes.iter().map(|p| p.event))
            }
            Some(Demand::Require(recall)) => {
                events.extend(recall.facts.iter().map(|fact| fact.event));
                events.extend(recall.facts.iter().flat_map(|fact| &fact.revocations).map(|probe| probe.event));
            }
            _ => {}
        }
        events
    }

    /// Every expression in it but those that only describe it.
    pub fn exprs(&self) -> Vec<&Expr> {
        fn probed(probe: &Probe) -> impl Iterator<Item = &Expr> {
            probe.filter.iter().chain(&probe.lookup.values).chain(&probe.lookup.test)
        }
        let mut exprs: Vec<&Expr> =
            self.routes.iter().flat_map(|route| &route.ways).flat_map(|way| way.0.iter().flatten()).collect();
        match &self.kind {
            PartKind::Machine(machine) => exprs
                .extend(machine.automaton.exprs().chain(Stmt::all(&machine.setup).into_iter().flat_map(Stmt::exprs))),
            PartKind::Follows(automaton) => exprs.extend(automaton.exprs()),
            PartKind::Triggered(sentence) => exprs.extend(sentence.trigger.exprs()),
        }
        match self.demand() {
            Some(Demand::Next(sequel)) => exprs.extend(sequel.exprs()),
            Some(Demand::Expect(waiting) | Demand::Forbid(waiting)) => {
                exprs.extend(waiting.probes.iter().flat_map(probed).chain(&waiting.within))
            }
            Some(Demand::Require(recall)) => {
                for fact in &recall.facts {
                    exprs.extend(
                        [&fact.filter, &fact.values, &fact.recall.values, &fact.recall.test].into_iter().flatten(),
                    );
                    exprs.extend(fact.revocations.iter().flat_map(probed));
                }
                exprs.extend(&recall.within);
            }
            Some(Demand::AtMost { count, window }) => exprs.extend([count, window]),
            Some(Demand::Never) | None => {}
        }
        exprs
    }

    /// False if it judges each event on its own.
    pub fn depends_on_order(&self) -> bool {
        !self.key_parts.is_empty()
            || match &self.kind {
                PartKind::Machine(Machine { automaton, .. }) => {
                    automaton.states.len() > 1 || !automaton.registers.is_empty()
                }
                PartKind::Follows(_) => true,
                PartKind::Triggered(sentence) => {
                    !matches!(sentence.demand, Demand::Never)
                        || sentence.trigger.edges.iter().any(|edge| !edge.leaves(StateId(0)))
                }
            }
    }

    pub fn demand(&self) -> Option<&Demand> {
        if let PartKind::Triggered(sentence) = &self.kind { Some(&sentence.demand) } else { None }
    }

    /// The number among `key_parts` of the part that `way` has, unless it has the whole key.
    pub fn key_part(&self, way: &Way) -> Option<usize> {
        self.key_parts.iter().position(|part| way.0.iter().map(Option::is_some).eq(part.iter().copied()))
    }
}

#[derive(Clone, Debug)]
pub enum PartKind {
    Machine(Machine),
    Follows(Automaton),
    Triggered(Box<Triggered>),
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

/// A sentence whose left side may match from any event on.
#[derive(Clone, Debug)]
pub struct Triggered {
    pub trigger: Automaton,
    /// The trigger's registers that the right side sees, as [`Slot::Bound`].
    pub bound: Vec<usize>,
    /// Each match is one event, which enables at most one edge in one instance.
    pub is_instant: bool,
    pub demand: Demand,
    /// What a report says was wanted, or forbidden.
    pub description: Expr,
}

impl Triggered {
    pub fn bound_variables(&self) -> Vec<Variable> {
        self.bound.iter().map(|&register| self.trigger.registers[register].clone()).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Demand {
    Never,
    /// `next` or `immediately`: the routes tell them apart.
    Next(Automaton),
    Expect(Waiting),
    Forbid(Waiting),
    Require(Recall),
    AtMost {
        count: Expr,
        window: Expr,
    },
}

/// The obligations of `expect` or `forbid`: a table with a row for each key and bound values.
#[derive(Clone, Debug, Default)]
pub struct Waiting {
    pub within: Option<Expr>,
    /// What each index files a row under, in terms of the key and the bound names.
    pub indexes: Vec<Vec<Expr>>,
    pub probes: Vec<Probe>,
}

/// An event that looks for rows.
#[derive(Clone, Debug)]
pub struct Probe {
    pub clause: Clause,
    pub event: EventId,
    /// What the event itself must satisfy.
    pub filter: Vec<Expr>,
    pub lookup: Lookup,
}

/// How rows are found: by `values`, which the row does not enter into; and then by `test`, which it does.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub pick: Pick,
    pub values: Vec<Expr>,
    pub test: Vec<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The values are the whole row.
    Exact,
    /// The values are what this index files under.
    All(usize),
    Oldest(usize),
    Newest(usize),
}

/// What `require` remembers: a table of facts, each of which a lookup sees as [`Slot::Register`]s.
#[derive(Clone, Debug, Default)]
pub struct Recall {
    pub within: Option<Expr>,
    pub facts: Vec<Fact>,
}

/// One kind of fact, from one event of E2 or E3.
#[derive(Clone, Debug)]
pub struct Fact {
    pub clause: Clause,
    pub event: EventId,
    pub filter: Vec<Expr>,
    /// What is remembered, in terms of the event.
    pub values: Vec<Expr>,
    /// For each index, the values that it files under.
    pub indexes: Vec<Vec<usize>>,
    /// How an E finds it.
    pub recall: Lookup,
    /// The events that delete it.
    pub revocations: Vec<Probe>,
}

/// Which of a state's enabled edges are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    First,
    All,
    /// Any one. Of the edges that could take the same message, only the first counts.
    Any,
}

/// It starts in its first state.
#[derive(Clone, Debug)]
pub struct Automaton {
    pub choice: Choice,
    pub registers: Vec<Variable>,
    pub states: Vec<State>,
    /// In order of priority.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub name: String,
    pub site: Site,
    /// Under [`Choice::All`], the registers that still matter here. A machine keeps them all.
    pub live: Vec<usize>,
    /// In a process, it is `final`.
    pub is_accepting: bool,
    pub must_leave: bool,
    /// What can come next, for a report.
    pub expected: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Edge {
    /// `None` for every state.
    pub from: Option<StateId>,
    pub on: On,
    /// Conditions that must all hold, tried in order.
    pub guard: Vec<Expr>,
    /// Under [`Choice::All`], it only assigns the event's fields to registers.
    pub body: Vec<Stmt>,
    pub to: Target,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum On {
    Event(EventId),
    /// The state has lasted longer than this.
    Timeout(Expr),
    End,
    /// A process leaves this message in its queue.
    Defer(EventId),
    /// A process needs no message. The edge has a name, and parameters that it reads as [`Slot::Field`]s.
    Do(String, Vec<Variable>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Stay,
    State(StateId),
    End,
}

impl Edge {
    /// Those of its guard and of its block.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.guard.iter().chain(Stmt::all(&self.body).into_iter().flat_map(Stmt::exprs))
    }
    pub fn leaves(&self, state: StateId) -> bool {
        self.from.is_none_or(|from| from == state)
    }

    /// The value that a pattern's edge gives `register`, if it binds it.
    pub fn binding(&self, register: usize) -> Option<&Expr> {
        self.body.iter().find_map(|statement| match statement {
            Stmt::Assign { slot, change: Change::Set(value), .. } if *slot == Slot::Register(register) => Some(value),
            _ => None,
        })
    }
}

impl Automaton {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.edges.iter().flat_map(Edge::exprs)
    }
    pub fn has_edges(&self, state: StateId) -> bool {
        self.edges.iter().any(|edge| edge.leaves(state))
    }
}

/// The position of `item` in `list`, to which it is added if need be.
pub fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
