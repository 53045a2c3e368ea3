//! The right sides of `expect`, `forbid` and `require`: what their rows are filed under, and how events find them.

use std::hash::Hash;

use tracemon_compiler::automata::{self, Datum, Demand, Expr, Pick};
use tracemon_runtime::rules::{Clause, Filing, Probe, Recalls, Waits};
use tracemon_runtime::value::Outcome;

use super::Event;
use super::coverage::{Mark, Notes};
use super::part::{ByEvent, Logic};
use super::quick::{Sight, Tests, Value};
use super::row::Row;
use super::sentence::Sentence;

/// The number of a kind of fact, and its values.
type Fact = (usize, Row);

#[derive(Default)]
pub struct Tables<'p> {
    within: Option<&'p Expr>,
    indexes: Vec<Box<[Value<'p>]>>,
    /// Those of `expect` or `forbid`, each with its own number; or the revocations, each with its fact's.
    probes: ByEvent<Search<'p>>,
    facts: &'p [automata::Fact],
    /// For each kind of fact, its number, its filter and its values.
    grants: ByEvent<(usize, Tests<'p>, Box<[Value<'p>]>)>,
    recalls: Vec<(Clause, Lookup<'p>)>,
}

struct Search<'p> {
    number: usize,
    clause: Clause,
    filter: Tests<'p>,
    lookup: Lookup<'p>,
}

struct Lookup<'p> {
    pick: Pick,
    values: Box<[Value<'p>]>,
    test: Tests<'p>,
}

impl<'p> Tables<'p> {
    pub fn new(demand: &'p Demand) -> Self {
        let search = |number, probe: &'p automata::Probe| {
            let (filter, lookup) = (Tests::new(&probe.filter), Lookup::new(&probe.lookup));
            (probe.event, Search { number, clause: probe.clause, filter, lookup })
        };
        match demand {
            Demand::Expect(waiting) | Demand::Forbid(waiting) => Self {
                within: waiting.within.as_ref(),
                indexes: waiting.indexes.iter().map(|index| Value::all(index)).collect(),
                probes: waiting.probes.iter().enumerate().map(|(number, probe)| search(number, probe)).collect(),
                ..Self::default()
            },
            Demand::Require(recall) => {
                let facts = || recall.facts.iter().enumerate();
                let revocations = |(number, fact): (usize, &'p automata::Fact)| {
                    fact.revocations.iter().map(move |probe| search(number, probe))
                };
                let grant = |(number, fact): (usize, &'p automata::Fact)| {
                    (fact.event, (number, Tests::new(&fact.filter), Value::all(&fact.values)))
                };
                Self {
                    within: recall.within.as_ref(),
                    probes: facts().flat_map(revocations).collect(),
                    facts: &recall.facts,
                    grants: facts().map(grant).collect(),
                    recalls: facts().map(|(_, fact)| (fact.clause, Lookup::new(&fact.recall))).collect(),
                    ..Self::default()
                }
            }
            Demand::Never | Demand::Next(_) | Demand::AtMost { .. } => Self::default(),
        }
    }
}

impl<'p> Lookup<'p> {
    fn new(lookup: &'p automata::Lookup) -> Self {
        Self { pick: lookup.pick, values: Value::all(&lookup.values), test: Tests::new(&lookup.test) }
    }

    /// `first` is hashed before the values.
    #[inline(always)]
    fn run<R>(
        &self,
        first: impl Hash,
        sight: &Sight,
        probe: &mut Probe<R>,
        test: impl FnMut(&R) -> Outcome<bool>,
    ) -> Outcome {
        let values = (first, &Row::of(&self.values, sight)?);
        match self.pick {
            Pick::Exact => probe.exact(values, test),
            Pick::All(index) => probe.all(index, values, test),
            Pick::Oldest(index) => probe.oldest(index, values, test),
            Pick::Newest(index) => probe.newest(index, values, test),
        }
    }
}

impl<N: Notes> Logic<'_, Sentence<'_>, N> {
    #[inline(always)]
    fn note_if(&self, is_found: bool, mark: impl FnOnce() -> Mark) -> bool {
        if is_found {
            self.note(mark);
        }
        is_found
    }

    /// Runs `lookup` among the facts of one kind, on behalf of that clause.
    #[inline(always)]
    fn look_up_facts(
        &self,
        clause: Clause,
        number: usize,
        lookup: &Lookup,
        sight: &Sight,
        probe: &mut Probe<Fact>,
    ) -> Outcome {
        lookup.run(number, sight, probe, |(kind, values): &Fact| {
            let is_found = *kind == number && lookup.test.hold(&sight.with_registers(values))?;
            self.note_if(is_found && clause == Clause::Unless, || Mark::Revoked);
            Ok(is_found)
        })
    }

    #[inline(always)]
    fn duration(&self, key: &Row, bound: &Row, now: i64) -> Outcome<Option<i64>> {
        self.kind.tables.within.map(|within| self.sight(key, bound, now).env().int(within)).transpose()
    }
}

impl<N: Notes> Waits for Logic<'_, Sentence<'_>, N> {
    #[inline(always)]
    fn probe(&self, clause: Clause, event: &Event, now: i64, probe: &mut Probe<(Row, Row)>) -> Outcome {
        for each in self.kind.tables.probes.of(event) {
            let sight = self.sight_of(event, now);
            if each.clause == clause && each.filter.hold(&sight)? {
                each.lookup.run((), &sight, probe, |(key, bound)| {
                    let is_found = each.lookup.test.hold(&Sight { rows: [key, bound, &Row::Empty], ..sight })?;
                    Ok(self.note_if(is_found, || Mark::Probe(each.number)))
                })?;
            }
        }
        Ok(())
    }

    fn file(&self, key: &Row, bound: &Row, filing: &mut Filing) -> Outcome {
        for index in &self.kind.tables.indexes {
            filing.under(Row::of(index, &self.sight(key, bound, 0))?);
        }
        Ok(())
    }

    fn within(&self, key: &Row, bound: &Row, now: i64) -> Outcome<Option<i64>> {
        self.duration(key, bound, now)
    }

    fn is_timed(&self) -> bool {
        self.kind.tables.within.is_some()
    }
}

impl<N: Notes> Recalls for Logic<'_, Sentence<'_>, N> {
    type Fact = Fact;

    #[inline(always)]
    fn remember(&self, event: &Event, now: i64, mut remember: impl FnMut(Fact)) -> Outcome {
        for (number, filter, values) in self.kind.tables.grants.of(event) {
            let sight = self.sight_of(event, now);
            if filter.hold(&sight)? {
                self.note_if(self.kind.tables.facts[*number].clause == Clause::Target, || Mark::Granted);
                remember((*number, Row::of(values, &sight)?));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn revoke(&self, event: &Event, now: i64, probe: &mut Probe<Fact>) -> Outcome {
        for each in self.kind.tables.probes.of(event) {
            let sight = self.sight_of(event, now);
            if each.filter.hold(&sight)? {
                self.look_up_facts(Clause::Unless, each.number, &each.lookup, &sight, probe)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn recall(&self, clause: Clause, key: &Row, bound: &Row, now: i64, probe: &mut Probe<Fact>) -> Outcome {
        for (number, (own, lookup)) in self.kind.tables.recalls.iter().enumerate() {
            if *own == clause {
                self.look_up_facts(clause, number, lookup, &self.sight(key, bound, now), probe)?;
            }
        }
        Ok(())
    }

    fn file(&self, (kind, values): &Fact, filing: &mut Filing) {
        let facts = self.kind.tables.facts;
        for index in 0..facts.iter().map(|each| each.indexes.len()).max().unwrap_or(0) {
            let filed = facts[*kind].indexes.get(index).into_iter().flatten().map(|&place| values[place].clone());
            filing.under((kind, filed.collect::<Row>()));
        }
    }

    #[inline(always)]
    fn within(&self, key: &Row, bound: &Row, now: i64) -> Outcome<Option<i64>> {
        self.duration(key, bound, now)
    }

    fn lifetime(&self) -> Option<i64> {
        self.kind.tables.within?.as_constant().map(Datum::int)
    }
}
