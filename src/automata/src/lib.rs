//! The lowered form: all that the code generators, the interpreter and the explorer read.
//!
//! Machines and patterns are the same [`Automaton`], with states, typed registers and guarded edges; they differ in
//! which enabled edges they take. What waits for an event is found through a [`Lookup`], so that the cost of an event
//! does not grow with the number of live keys.

mod automaton;
mod coerce;
mod components;
pub mod construct;
mod datum;
pub mod eval;
mod expr;
mod footprint;
mod function;
mod groups;
mod guard;
mod listed;
pub mod lookup;
mod matcher;
mod meaning;
mod model;
mod operator;
mod overlap;
mod rule;
mod sentence;
mod shape;
mod shards;
mod span;
mod stored;
mod types;
pub mod waiting;

use std::collections::BTreeSet;

pub use automaton::{Automaton, Edge, On, State, Target};
pub use components::{components, each_component};
pub use datum::{Datum, Operand};
pub use expr::{Access, Change, Expr, ExprKind, MessagePart, Orders, Question, Slot, Stmt};
pub use footprint::Footprint;
pub use function::{Arguments, Function, Notation};
pub use groups::RuleGroup;
pub use guard::Rank;
pub use listed::ListedKeys;
pub use matcher::{Matcher, Piece, Then, required_word, tuned};
pub use model::{
    Claim, Fairness, Feature, FeatureId, Formula, Handler, Model, Network, Premise, Process, ProcessId, Property,
    Switch,
};
pub use operator::{Arithmetic, Comparison, Logic, Quantifier};
pub use overlap::Edges;
pub use rule::{Machine, Part, PartKind, Route, Rule, Way};
pub use sentence::{Fact, Index, Lookup, ObligationTable, Probe, Sentence, Waiting, Window};
pub use shape::{Fill, Shape, Shapes};
pub use shards::{ShardKey, Whole};
pub use span::Span;
use tracemon_runtime::check::Outline;
use tracemon_runtime::rules::Line;
pub use tracemon_runtime::rules::{Kind, Pick};
pub use types::{Enum, EnumId, Parts, Record, Type};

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
    /// For each of the outline's sources.
    pub shapes: Vec<Shapes>,
    pub rules: Vec<Rule>,
    pub tests: Vec<Test>,
    pub model: Model,
}

impl Program {
    /// The first fields of `event`, which its source's prefix gives it.
    pub fn prefix_fields(&self, event: EventId) -> &[Variable] {
        &self.shapes[self.events[event.0].source].prefix_fields
    }

    /// The positions of the fields that a `send` or an `emit` gives `event`: all but the prefix's and the timestamp.
    pub fn message_fields(&self, event: EventId) -> Vec<usize> {
        let fields = &self.events[event.0].fields;
        (self.prefix_fields(event).len()..fields.len()).filter(|&at| !fields[at].is_stamp()).collect()
    }

    /// Whether a field of this type is only for a model's messages, and in a trace is just text: a record, or a collection
    /// that is no array.
    pub fn is_opaque(&self, ty: &Type) -> bool {
        !ty.required().is_scalar() && !self.is_array(ty)
    }

    /// Whether a field of this type is read from an array.
    pub fn is_array(&self, ty: &Type) -> bool {
        ty.is_list_of_plain_values() && self.outline.sources.iter().any(|schema| schema.form.has_paths())
    }

    /// Each event's fields that are part of some rule's key.
    pub fn key_fields(&self) -> BTreeSet<(EventId, usize)> {
        let mut fields = BTreeSet::new();
        for route in self.rules.iter().flat_map(|rule| &rule.parts).flat_map(|part| &part.routes) {
            let values = route.ways.iter().flat_map(|way| &way.0).flatten();
            fields.extend(values.filter_map(Expr::as_field).map(|at| (route.event, at)));
        }
        fields
    }

    /// Whether matching a record of `source` may read a time that is not its timestamp.
    pub fn reads_other_times(&self, source: usize) -> bool {
        let is_other = |field: &Variable| !field.is_stamp() && field.ty.any(&|ty| *ty == Type::Time);
        self.shapes[source].all().any(|shape| {
            self.own_fields(shape).iter().any(is_other)
                || shape.pieces.iter().any(|piece| matches!(piece, Piece::Time { captures: false, .. }))
        })
    }

    /// The fields that the fills of `shape` are for.
    pub fn own_fields(&self, shape: &Shape) -> &[Variable] {
        let all = shape.event.map_or(&self.shapes[shape.source].prefix_fields, |event| &self.events[event.0].fields);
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
    pub source: usize,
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

#[derive(Clone, Debug)]
pub struct Test {
    pub name: String,
    /// The violations that it expects: a rule, and a line or the end. With none, it expects all rules to hold.
    pub failures: Vec<(usize, Option<Line>)>,
    /// Each after the number of its source.
    pub traces: Vec<(usize, String)>,
    /// The opening quotes of the first trace.
    pub span: Span,
}

/// The position of `item` in `list`, to which it is added if need be.
pub fn position_or_push<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
