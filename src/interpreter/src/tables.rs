//! The obligations and the history of a sentence: how their rows are indexed, and how events find them.

use std::hash::Hash;

use tracemon_automata::eval::{Conditions, Env, Layout, NewRow, Row, Scope};
use tracemon_automata::{self as automata, Expr, Pick, Slot, Variable};
use tracemon_runtime::rules::{Clause, Probe};
use tracemon_runtime::value::Outcome;

use crate::part::{Prepared, Tagged};

#[derive(Default)]
pub struct Tables {
    pub obligation_indexes: Vec<NewRow>,
    /// For each kind of fact, its key in each index.
    pub fact_indexes: Vec<Vec<NewRow>>,
    /// How a match finds each kind of fact that is required, and then each of `unless`.
    pub fact_lookups: [Vec<(usize, Lookup)>; 2],
}

/// An event's search for rows.
pub struct Search {
    /// Its own number if it looks for obligations, or else that of the kind of fact.
    pub number: usize,
    pub clause: Clause,
    pub filter: Conditions,
    pub lookup: Lookup,
}

/// A fact that an event adds to the history.
pub struct NewFact {
    pub number: usize,
    pub clause: Clause,
    pub filter: Conditions,
    pub values: NewRow,
}

pub struct Lookup {
    pick: Pick,
    /// The key in an index, or a whole fact. For a whole obligation: its key, and then its bound names.
    values: NewRow,
    bound: NewRow,
    /// What a row must satisfy. In an exact lookup, that is beside being equal to the values.
    test: Conditions,
}

impl Lookup {
    /// `row` has the slot of each value of a row, and its first `split` make the first of the two parts.
    fn new(scope: &Scope, lookup: &automata::Lookup, row: &[Slot], split: usize) -> Self {
        let is_exact = lookup.pick == Pick::Exact;
        let is_implied = |test: &Expr| {
            row.iter().zip(&lookup.values).any(|(slot, value)| {
                let stored = Expr::read(&value.ty, *slot);
                *test == Expr::equal(value.clone(), stored.clone()) || *test == Expr::equal(stored, value.clone())
            })
        };
        let (values, bound) = lookup.values.split_at(if is_exact { split } else { lookup.values.len() });
        let test = scope.conditions(lookup.test.iter().filter(|test| !is_exact || !is_implied(test)));
        Self { pick: lookup.pick, values: scope.row_of(values), bound: scope.row_of(bound), test }
    }

    /// Calls `found` for each obligation that it finds.
    #[inline(always)]
    pub fn obligations(&self, env: &Env, probe: &mut Probe<(Row, Row)>, found: impl Fn()) -> Outcome {
        let values = self.values.get(env, Row::EMPTY)?;
        let passes = |(key, bound): &(Row, Row)| {
            Ok(self.test.hold(&Env { key, bound, ..*env }, Row::EMPTY)?.then(&found).is_some())
        };
        if self.pick != Pick::Exact {
            return by_index(self.pick, &values, probe, &passes);
        }
        let wanted = (values, self.bound.get(env, Row::EMPTY)?);
        probe.exact(
            &wanted,
            #[inline(always)]
            |row| Ok(*row == wanted && passes(row)?),
        )
    }

    /// Calls `found` for each fact of that `kind` that it finds.
    #[inline(always)]
    pub fn facts(&self, kind: usize, env: &Env, probe: &mut Probe<Tagged>, found: impl Fn()) -> Outcome {
        let wanted = (kind, self.values.get(env, Row::EMPTY)?);
        let passes = |fact: &Tagged| Ok((fact.0 == kind && self.test.hold(env, &fact.1)?).then(&found).is_some());
        if self.pick != Pick::Exact {
            return by_index(self.pick, &wanted, probe, &passes);
        }
        probe.exact(
            &wanted,
            #[inline(always)]
            |fact| Ok(fact.1 == wanted.1 && passes(fact)?),
        )
    }
}

#[inline(never)]
fn by_index<R>(pick: Pick, key: impl Hash, probe: &mut Probe<R>, test: &dyn Fn(&R) -> Outcome<bool>) -> Outcome {
    match pick {
        Pick::All(index) => probe.all(index, key, test),
        Pick::Oldest(index) => probe.oldest(index, key, test),
        Pick::Newest(index) => probe.newest(index, key, test),
        Pick::Exact => unreachable!("a lookup in an index"),
    }
}

impl Prepared<'_> {
    pub(crate) fn add_tables(&mut self, sentence: &automata::Sentence, bound: &[Variable]) {
        let (scope, key_len) = (self.scope(bound, Layout::default()), self.key_len());
        let row: Vec<Slot> = (0..key_len).map(Slot::Key).chain((0..bound.len()).map(Slot::Bound)).collect();
        self.sentence.tables.obligation_indexes =
            sentence.obligations.indexes.iter().map(|index| scope.row_of(index)).collect();
        for (number, probe) in sentence.obligations.probes.iter().enumerate() {
            self.add_search(&scope, number, probe, &row, key_len);
        }
        // Every fact is in every index, if only under its kind.
        let indexes = sentence.history.iter().map(|fact| fact.indexes.len()).max().unwrap_or(0);
        for (number, fact) in sentence.history.iter().enumerate() {
            let scope = self.scope(bound, Layout::new(fact.values.iter().map(|value| &value.ty)));
            let row: Vec<Slot> = (0..fact.values.len()).map(Slot::Register).collect();
            let index_key = |index: usize| {
                let places = fact.indexes.get(index).into_iter().flatten();
                scope.row_of(&places.map(|&at| Expr::read(&fact.values[at].ty, row[at])).collect::<Vec<_>>())
            };
            let (tables, clause) = (&mut self.sentence.tables, fact.clause);
            tables.fact_indexes.push((0..indexes).map(index_key).collect());
            let lookup = Lookup::new(&scope, &fact.lookup, &row, row.len());
            tables.fact_lookups[usize::from(clause == Clause::Unless)].push((number, lookup));
            let new =
                NewFact { number, clause, filter: scope.conditions(&fact.filter), values: scope.row_of(&fact.values) };
            self.on_mut(fact.event).expect("an event of the part").facts.push(new);
            fact.revocations.iter().for_each(|probe| self.add_search(&scope, number, probe, &row, row.len()));
        }
    }

    fn add_search(&mut self, scope: &Scope, number: usize, probe: &automata::Probe, row: &[Slot], split: usize) {
        let (filter, lookup) = (scope.conditions(&probe.filter), Lookup::new(scope, &probe.lookup, row, split));
        let search = Search { number, clause: probe.clause, filter, lookup };
        self.on_mut(probe.event).expect("an event of the part").searches.push(search);
    }
}
