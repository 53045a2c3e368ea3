//! Works out how the events of some rules can be divided among shards, each of which checks its share alone.
//!
//! Two events may go to different shards only if no instance, obligation or fact concerns both. That is certain when
//! they differ in a value that all events of the rule have, and that the rule only ever matches with an equal one.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Comparison, EventId, Expr, ExprKind, Kind, On, Part, Program, Rule, Sentence, Slot, Type};

/// For each event, the fields whose hash picks its shard. An event that is not listed can go to any shard.
pub type ShardKey = BTreeMap<EventId, Vec<usize>>;

/// One value of a shard key: for each event, the field that has it.
type Column = BTreeMap<EventId, usize>;

/// Why some rules must see all of their events in one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whole {
    NoCommonValue,
    DifferentKeys,
}

impl std::fmt::Display for Whole {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::NoCommonValue => "no key, and no value that it compares for equality, is in all of its events",
            Self::DifferentKeys => "its sentences pair events by different fields",
        })
    }
}

impl Program {
    /// How the events of these `rules` can be divided, if they run together.
    pub fn shard_key(&self, rules: Range<usize>) -> Result<ShardKey, Whole> {
        let parts = self.rules[rules].iter().flat_map(|rule| rule.parts.iter().map(move |part| (rule, part)));
        let mut common: Option<Vec<Column>> = None;
        for (rule, part) in parts.filter(|(_, part)| part.depends_on_order()) {
            let own = self.columns(rule, part);
            if own.is_empty() {
                return Err(Whole::NoCommonValue);
            }
            let extended = |column: Column| own.iter().find_map(|other| joined(&column, other));
            common = Some(common.map_or(own.clone(), |known| known.into_iter().filter_map(extended).collect()));
        }
        if common.as_ref().is_some_and(Vec::is_empty) {
            return Err(Whole::DifferentKeys);
        }
        let mut key = ShardKey::new();
        common.into_iter().flatten().flatten().for_each(|(event, field)| key.entry(event).or_default().push(field));
        Ok(key)
    }

    fn columns(&self, rule: &Rule, part: &Part) -> Vec<Column> {
        // A pattern of several events depends on what lies between them, and a partial key on which instances exist.
        let pairs_by_lookup = |it: &&Sentence| {
            matches!(it.kind, Kind::Expect | Kind::Forbid | Kind::Require) && it.is_instant && part.key_parts.is_empty()
        };
        let bound = part.sentence().filter(pairs_by_lookup).map_or(0, |sentence| sentence.bound.len());
        let names = (0..rule.key.len()).map(Slot::Key).chain((0..bound).map(Slot::Bound));
        names.filter_map(|name| self.column(part, name)).collect()
    }

    /// Where each event of `part` has the value of `name`, if all have it in one field each, and of one type.
    fn column(&self, part: &Part, name: Slot) -> Option<Column> {
        let mut places: Vec<(EventId, Option<usize>)> = Vec::new();
        if let Slot::Key(at) = name {
            for route in &part.routes {
                places.extend(route.ways.iter().map(|way| (route.event, way.0[at].as_ref().and_then(Expr::as_field))));
            }
        }
        part.sentence().into_iter().for_each(|sentence| places.extend(compared(sentence, name)));
        let column: Column = places.iter().map(|&(event, at)| Some((event, at?))).collect::<Option<_>>()?;
        let mut types = column.iter().map(|(event, &at)| self.events[event.0].fields[at].ty.plain());
        let ty = types.next().filter(|ty| matches!(ty, Type::Int | Type::Str | Type::Enum(_) | Type::Symmetric(_)))?;
        let is_consistent = places.iter().all(|(event, at)| Some(column[event]) == *at);
        let is_complete = part.events().iter().all(|event| column.contains_key(event));
        (is_consistent && is_complete && types.all(|other| other == ty)).then_some(column)
    }
}

/// For each edge that binds `name` and each lookup of `sentence`: its event, and the field that must equal `name`.
fn compared(sentence: &Sentence, name: Slot) -> Vec<(EventId, Option<usize>)> {
    let mut places = Vec::new();
    for edge in &sentence.trigger.edges {
        if let (On::Event(event), Slot::Bound(at)) = (&edge.on, name) {
            places.push((*event, edge.binding(sentence.bound[at]).and_then(Expr::as_field)));
        }
    }
    // A lookup is passed over while the table is empty, so whether it faults would depend on the shard's other keys.
    let is_safe = |exprs: [&Vec<Expr>; 2]| !exprs.into_iter().flatten().any(Expr::can_fail);
    for probe in &sentence.obligations.probes {
        let at = equal_to(&probe.lookup.test, name).find_map(Expr::as_field);
        places.push((probe.event, at.filter(|_| is_safe([&probe.filter, &probe.lookup.values]))));
    }
    for fact in &sentence.history {
        let stored = |expr: &Expr| if let ExprKind::Read(Slot::Register(at)) = expr.kind { Some(at) } else { None };
        let place = equal_to(&fact.lookup.test, name).find_map(stored);
        let is_found_safely = is_safe([&fact.filter, &fact.lookup.values]);
        places.push((fact.event, place.and_then(|at| fact.values[at].as_field()).filter(|_| is_found_safely)));
        for probe in &fact.revocations {
            let at = place.and_then(|at| equal_to(&probe.lookup.test, Slot::Register(at)).find_map(Expr::as_field));
            places.push((probe.event, at.filter(|_| is_safe([&probe.filter, &probe.lookup.values]))));
        }
    }
    places
}

/// What `tests` require `slot` to be equal to.
fn equal_to(tests: &[Expr], slot: Slot) -> impl Iterator<Item = &Expr> {
    tests.iter().filter_map(move |test| match (&test.kind, &test.operands[..]) {
        (ExprKind::Compare(Comparison::Equal), [a, b]) if a.kind == ExprKind::Read(slot) => Some(b),
        (ExprKind::Compare(Comparison::Equal), [a, b]) if b.kind == ExprKind::Read(slot) => Some(a),
        _ => None,
    })
}

/// Both as one, if they agree on the events that both have.
fn joined(a: &Column, b: &Column) -> Option<Column> {
    let agrees = b.iter().all(|(event, field)| a.get(event).is_none_or(|own| own == field));
    agrees.then(|| a.iter().chain(b).map(|(&event, &field)| (event, field)).collect())
}
