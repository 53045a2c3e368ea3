//! The obligations, the history and the waiting runs of a sentence: how their rows are indexed, and how events find them.

use std::hash::Hash;

use tracemon_automata::eval::{Conditions, Env, Layout, NewRow, Row, Scope, Value};
use tracemon_automata::{self as automata, Datum, Expr, Operand, Pick, Slot, Variable};
use tracemon_runtime::rules::{Clause, IndexKeys, Probe, Rank, Ranks};
use tracemon_runtime::value::Outcome;

use crate::part::{Prepared, Tagged};

#[derive(Default)]
pub struct Tables {
    pub obligation_indexes: Vec<Index>,
    /// For each kind of fact.
    pub fact_indexes: Vec<Vec<Index>>,
    /// For each state of the trigger, up to the last in which runs wait.
    pub run_indexes: Vec<Vec<Index>>,
    /// How a match finds each kind of fact that is required, and then each of `unless`.
    pub fact_lookups: [Vec<(usize, Lookup)>; 2],
}

/// An event's search for rows.
pub struct Search {
    /// Its own number if it looks for obligations, or else that of the kind of fact or of the state.
    pub number: usize,
    pub clause: Clause,
    pub filter: Conditions,
    pub lookup: Lookup,
}

impl Search {
    fn new(scope: &Scope, number: usize, probe: &automata::Probe, row: &[Slot], split: usize) -> Self {
        let (filter, lookup) = (scope.conditions(&probe.filter), Lookup::new(scope, &probe.lookup, row, split));
        Self { number, clause: probe.clause, filter, lookup }
    }
}

/// A fact that an event adds to the history.
pub struct NewFact {
    pub number: usize,
    pub clause: Clause,
    pub filter: Conditions,
    pub values: NewRow,
}

/// The ranks of a row, or the limits of a search.
struct Ranking(Vec<(Value, bool, bool)>);

impl Ranking {
    fn new(scope: &Scope, ranks: &[automata::Rank]) -> Self {
        Self(ranks.iter().map(|rank| (scope.value(&rank.value), rank.is_reversed, rank.is_inclusive)).collect())
    }

    /// `None` if there are none, or one has a fault.
    fn get(&self, env: &Env, registers: &Row) -> Option<Ranks> {
        self.0.first()?;
        let mut ranks = Ranks::default();
        for (rank, &(ref value, is_reversed, is_inclusive)) in ranks.iter_mut().zip(&self.0) {
            let value = value.get(env, registers).ok()?;
            *rank = match if let Operand::Text(_) = value { None } else { Some(value.datum()) } {
                Some(&Datum::Int(number)) => Rank::int(number, is_reversed, is_inclusive),
                Some(&Datum::Float(number)) => Rank::float(number, is_reversed, is_inclusive),
                _ => Rank::text(value.bytes(), is_reversed, is_inclusive),
            };
        }
        Some(ranks)
    }
}

pub struct Index {
    values: NewRow,
    ranks: Ranking,
}

impl Index {
    /// `count` of them. Beyond its own `indexes`, a row goes under its kind alone.
    fn all(scope: &Scope, indexes: &[automata::Index], count: usize) -> Vec<Self> {
        let new =
            |it: &automata::Index| Self { values: scope.row_of(&it.values), ranks: Ranking::new(scope, &it.ranks) };
        indexes.iter().chain(std::iter::repeat(&automata::Index::default())).take(count).map(new).collect()
    }

    /// Files a row of that `kind`, which is `()` in a table with only one.
    #[inline(always)]
    pub fn file(&self, kind: impl Hash, env: &Env, registers: &Row, keys: &mut IndexKeys) -> Outcome {
        keys.push((kind, self.values.get(env, registers)?));
        if !self.ranks.0.is_empty() {
            keys.rank(self.ranks.get(env, registers));
        }
        Ok(())
    }
}

pub struct Lookup {
    pick: Pick,
    /// The key in an index, or a whole fact. For a whole obligation: its key, and then its bound names.
    values: NewRow,
    bound: NewRow,
    limits: Ranking,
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
        let limits = Ranking::new(scope, &lookup.limits);
        Self { pick: lookup.pick, values: scope.row_of(values), bound: scope.row_of(bound), limits, test }
    }

    /// Calls `found` for each obligation that it finds.
    #[inline(always)]
    pub fn obligations(&self, env: &Env, probe: &mut Probe<(Row, Row)>, found: impl Fn()) -> Outcome {
        let values = self.values.get(env, Row::EMPTY)?;
        let passes = |env: &Env, (key, bound): &(Row, Row)| {
            Ok(self.test.hold(&Env { key, bound, ..*env }, Row::EMPTY)?.then(&found).is_some())
        };
        if self.pick != Pick::Exact {
            let env = *env;
            return probe.find(self.pick, &values, self.limits.get(&env, Row::EMPTY), &|row| passes(&env, row));
        }
        let wanted = (values, self.bound.get(env, Row::EMPTY)?);
        probe.exact(
            &wanted,
            #[inline(always)]
            |row| Ok(*row == wanted && passes(env, row)?),
        )
    }

    /// Calls `found` for each fact of that `kind`, or each run in that state, that it finds.
    #[inline(always)]
    pub fn facts(&self, kind: usize, env: &Env, probe: &mut Probe<Tagged>, found: impl Fn()) -> Outcome {
        let wanted = (kind, self.values.get(env, Row::EMPTY)?);
        let passes =
            |env: &Env, fact: &Tagged| Ok((fact.0 == kind && self.test.hold(env, &fact.1)?).then(&found).is_some());
        if self.pick != Pick::Exact {
            let env = *env;
            return probe.find(self.pick, &wanted, self.limits.get(&env, Row::EMPTY), &|fact| passes(&env, fact));
        }
        probe.exact(
            &wanted,
            #[inline(always)]
            |fact| Ok(fact.1 == wanted.1 && passes(env, fact)?),
        )
    }
}

impl Prepared<'_> {
    pub(crate) fn add_tables(&mut self, sentence: &automata::Sentence, bound: &[Variable]) {
        let (scope, key_len) = (self.scope(bound, Layout::default()), self.key_len());
        let row: Vec<Slot> = (0..key_len).map(Slot::Key).chain((0..bound.len()).map(Slot::Bound)).collect();
        self.sentence.tables.obligation_indexes =
            Index::all(&scope, &sentence.obligations.indexes, sentence.obligations.indexes.len());
        for (number, probe) in sentence.obligations.probes.iter().enumerate() {
            self.add_search(&scope, number, probe, &row, key_len);
        }
        // Every fact is in every index, if only under its kind.
        let indexes = sentence.history.iter().map(|fact| fact.indexes.len()).max().unwrap_or(0);
        for (number, fact) in sentence.history.iter().enumerate() {
            let scope = self.scope(bound, Layout::new(fact.values.iter().map(|value| &value.ty)));
            let row: Vec<Slot> = (0..fact.values.len()).map(Slot::Register).collect();
            let (tables, clause) = (&mut self.sentence.tables, fact.clause);
            tables.fact_indexes.push(Index::all(&scope, &fact.indexes, indexes));
            let lookup = Lookup::new(&scope, &fact.lookup, &row, row.len());
            tables.fact_lookups[usize::from(clause == Clause::Unless)].push((number, lookup));
            let new =
                NewFact { number, clause, filter: scope.conditions(&fact.filter), values: scope.row_of(&fact.values) };
            self.on_mut(fact.event).expect("an event of the part").facts.push(new);
            fact.revocations.iter().for_each(|probe| self.add_search(&scope, number, probe, &row, row.len()));
        }
    }

    /// `scope` has the trigger's registers.
    pub(crate) fn add_waiting(&mut self, scope: &Scope, states: &[automata::Waiting]) {
        let count = states.iter().map(|each| each.indexes.len()).max().unwrap_or(0);
        for automata::Waiting { state, indexes, probes } in states {
            let by_state = &mut self.sentence.tables.run_indexes;
            by_state.resize_with(by_state.len().max(state.0 + 1), Vec::new);
            by_state[state.0] = Index::all(scope, indexes, count);
            for probe in probes {
                let search = Search::new(scope, state.0, probe, &[], 0);
                self.on_mut(probe.event).expect("an event of the part").run_searches.push(search);
            }
        }
    }

    fn add_search(&mut self, scope: &Scope, number: usize, probe: &automata::Probe, row: &[Slot], split: usize) {
        let search = Search::new(scope, number, probe, row, split);
        self.on_mut(probe.event).expect("an event of the part").searches.push(search);
    }
}
