//! Sentences: their patterns' automata, and their lookups.

use std::hash::Hash;

use tracemon_compiler::Program;
use tracemon_compiler::automata::{self, Automaton, Demand, Edge, Expr, Lookup, Pick, Target, Triggered};
use tracemon_compiler::eval::{Datum, Env};
use tracemon_runtime::rules::{Clause, Filing, Probe, Recalls, Sequel, Step, Trigger, Waits, Window};
use tracemon_runtime::value::Outcome;

use super::Event;
use super::coverage::{Mark, Notes};
use super::part::{Indexed, Logic};
use super::row::Row;

/// A state of a pattern, and its registers: all of them, with the dead ones at their default, or none if none is live.
type Run = (usize, Row);

/// The number of a kind of fact, and its values.
type Fact = (usize, Row);

/// What the sentence does not have is empty.
#[derive(Default)]
pub struct Sentence<'p> {
    trigger: Option<(&'p Triggered, Indexed<'p>)>,
    sequel: Option<Indexed<'p>>,
    /// For each state of the trigger, whether a match can go on from it.
    goes_on: Vec<bool>,
    within: Option<&'p Expr>,
    indexes: &'p [Vec<Expr>],
    probes: &'p [automata::Probe],
    facts: &'p [automata::Fact],
}

impl<'p> Logic<'p, Sentence<'p>> {
    pub fn follows(program: &'p Program, part: &'p automata::Part, automaton: &'p Automaton) -> Self {
        Self::new(program, part, Sentence { sequel: Some(Indexed::new(program, automaton)), ..Sentence::default() })
    }

    pub fn triggered(program: &'p Program, part: &'p automata::Part, source: &'p Triggered) -> Self {
        let goes_on =
            (0..source.trigger.states.len()).map(|state| source.trigger.has_edges(automata::StateId(state))).collect();
        let trigger = Some((source, Indexed::new(program, &source.trigger)));
        let mut sentence = Sentence { trigger, goes_on, ..Sentence::default() };
        match &source.demand {
            Demand::Next(sequel) => sentence.sequel = Some(Indexed::new(program, sequel)),
            Demand::Expect(waiting) | Demand::Forbid(waiting) => {
                (sentence.within, sentence.indexes, sentence.probes) =
                    (waiting.within.as_ref(), &waiting.indexes, &waiting.probes);
            }
            Demand::Require(recall) => (sentence.within, sentence.facts) = (recall.within.as_ref(), &recall.facts),
            Demand::Never | Demand::AtMost { .. } => {}
        }
        Self::new(program, part, sentence)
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
        env: &Env,
        probe: &mut Probe<Fact>,
    ) -> Outcome {
        look_up(lookup, number, env, probe, |(kind, values): &Fact| {
            let is_found = *kind == number && Env { registers: values, ..*env }.all(&lookup.test)?;
            self.note_if(is_found && clause == Clause::Unless, || Mark::Revoked);
            Ok(is_found)
        })
    }

    fn duration(&self, key: &Row, bound: &Row, now: i64) -> Outcome<Option<i64>> {
        self.kind.within.map(|within| self.env(key, bound, now).int(within)).transpose()
    }
}

/// The value of `register` after `edge`.
#[inline(always)]
fn after(edge: &Edge, register: usize, env: &Env) -> Outcome<Datum> {
    edge.binding(register).map_or_else(|| Ok(env.registers[register].clone()), |value| env.owned(value))
}

#[inline(always)]
fn enter(automaton: &Automaton, state: usize, edge: &Edge, env: &Env) -> Outcome<Run> {
    let live = &automaton.states[state].live;
    if live.is_empty() {
        return Ok((state, Row::Empty));
    }
    let mut registers = Row::of(&automaton.registers, |_| Ok(Datum::default()))?;
    for &register in live {
        registers[register] = after(edge, register, env)?;
    }
    Ok((state, registers))
}

impl<N: Notes> Trigger for Logic<'_, Sentence<'_>, N> {
    type Run = Run;

    #[inline(always)]
    fn advance(&self, key: &Row, run: &Run, event: &Event, now: i64, mut next: impl FnMut(Step<Run, Row>)) -> Outcome {
        let Some((source, trigger)) = &self.kind.trigger else { return Ok(()) };
        for edge in trigger.edges(run.0, event) {
            let env = Env { fields: event.fields, registers: &run.1, ..self.env(key, &[], now) };
            if let Target::State(to) = edge.to
                && env.all(&edge.guard)?
            {
                self.note(|| Mark::Edge(trigger.number(edge)));
                if trigger.automaton.states[to.0].is_accepting {
                    next(Step::Match(Row::of(
                        &source.bound,
                        #[inline(always)]
                        |&register| after(edge, register, &env),
                    )?));
                }
                if self.kind.goes_on[to.0] {
                    next(Step::Run(enter(trigger.automaton, to.0, edge, &env)?));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_instant(&self) -> bool {
        self.kind.trigger.as_ref().is_some_and(|(source, _)| source.is_instant)
    }
}

impl<N: Notes> Sequel for Logic<'_, Sentence<'_>, N> {
    type Stage = Run;

    #[inline(always)]
    fn proceed(
        &self,
        key: &Row,
        bound: &Row,
        stage: &Run,
        event: &Event,
        now: i64,
        mut next: impl FnMut(Run),
    ) -> Outcome {
        let Some(sequel) = &self.kind.sequel else { return Ok(()) };
        for edge in sequel.edges(stage.0, event) {
            let env = Env { fields: event.fields, registers: &stage.1, ..self.env(key, bound, now) };
            if let Target::State(to) = edge.to
                && env.all(&edge.guard)?
            {
                self.note(|| Mark::Sequel(sequel.number(edge)));
                next(enter(sequel.automaton, to.0, edge, &env)?);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_complete(&self, stage: &Run) -> bool {
        self.kind.sequel.as_ref().is_some_and(|sequel| sequel.automaton.states[stage.0].is_accepting)
    }

    fn expected(&self, key: &Row, bound: &Row, stage: &Run) -> Vec<String> {
        self.note(|| Mark::Stuck(stage.0));
        let env = Env { registers: &stage.1, ..self.env(key, bound, 0) };
        let expected = self.kind.sequel.iter().flat_map(|sequel| &sequel.automaton.states[stage.0].expected);
        expected.flat_map(|each| env.message(each)).collect()
    }
}

/// Runs `lookup`. `first` is hashed before its values.
#[inline(always)]
fn look_up<R>(
    lookup: &Lookup,
    first: impl Hash,
    env: &Env,
    probe: &mut Probe<R>,
    test: impl FnMut(&R) -> Outcome<bool>,
) -> Outcome {
    let values = (first, &Row::evaluated(&lookup.values, env)?);
    match lookup.pick {
        Pick::Exact => probe.exact(values, test),
        Pick::All(index) => probe.all(index, values, test),
        Pick::Oldest(index) => probe.oldest(index, values, test),
        Pick::Newest(index) => probe.newest(index, values, test),
    }
}

impl<N: Notes> Waits for Logic<'_, Sentence<'_>, N> {
    #[inline(always)]
    fn probe(&self, clause: Clause, event: &Event, now: i64, probe: &mut Probe<(Row, Row)>) -> Outcome {
        for each in self.kind.probes.iter().filter(|each| each.clause == clause && each.event.0 == event.kind) {
            let env = Env { fields: event.fields, ..self.env(&[], &[], now) };
            if env.all(&each.filter)? {
                look_up(&each.lookup, (), &env, probe, |(key, bound)| {
                    let mark = || Mark::Probe(self.kind.probes.element_offset(each).unwrap_or_default());
                    Ok(self.note_if(Env { key, bound, ..env }.all(&each.lookup.test)?, mark))
                })?;
            }
        }
        Ok(())
    }

    fn file(&self, key: &Row, bound: &Row, filing: &mut Filing) -> Outcome {
        for index in self.kind.indexes {
            filing.under(Row::evaluated(index, &self.env(key, bound, 0))?);
        }
        Ok(())
    }

    fn within(&self, key: &Row, bound: &Row, now: i64) -> Outcome<Option<i64>> {
        self.duration(key, bound, now)
    }

    fn is_timed(&self) -> bool {
        self.kind.within.is_some()
    }
}

impl<N: Notes> Recalls for Logic<'_, Sentence<'_>, N> {
    type Fact = Fact;

    #[inline(always)]
    fn remember(&self, event: &Event, now: i64, mut remember: impl FnMut(Fact)) -> Outcome {
        for (number, fact) in self.kind.facts.iter().enumerate().filter(|(_, fact)| fact.event.0 == event.kind) {
            let env = Env { fields: event.fields, ..self.env(&[], &[], now) };
            if env.all(&fact.filter)? {
                self.note_if(fact.clause == Clause::Target, || Mark::Granted);
                remember((number, Row::evaluated(&fact.values, &env)?));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn revoke(&self, event: &Event, now: i64, probe: &mut Probe<Fact>) -> Outcome {
        for (number, fact) in self.kind.facts.iter().enumerate() {
            for revocation in fact.revocations.iter().filter(|each| each.event.0 == event.kind) {
                let env = Env { fields: event.fields, ..self.env(&[], &[], now) };
                if env.all(&revocation.filter)? {
                    self.look_up_facts(Clause::Unless, number, &revocation.lookup, &env, probe)?;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn recall(&self, clause: Clause, key: &Row, bound: &Row, now: i64, probe: &mut Probe<Fact>) -> Outcome {
        for (number, fact) in self.kind.facts.iter().enumerate() {
            if fact.clause == clause {
                self.look_up_facts(clause, number, &fact.recall, &self.env(key, bound, now), probe)?;
            }
        }
        Ok(())
    }

    fn file(&self, (kind, values): &Fact, filing: &mut Filing) {
        let own = &self.kind.facts[*kind].indexes;
        for index in 0..self.kind.facts.iter().map(|each| each.indexes.len()).max().unwrap_or(0) {
            let filed = own.get(index).into_iter().flatten().map(|&place| values[place].clone());
            filing.under((kind, filed.collect::<Row>()));
        }
    }

    fn within(&self, key: &Row, bound: &Row, now: i64) -> Outcome<Option<i64>> {
        self.duration(key, bound, now)
    }

    fn lifetime(&self) -> Option<i64> {
        self.kind.within?.as_constant().map(Datum::int)
    }
}

impl<N: Notes> Window for Logic<'_, Sentence<'_>, N> {
    fn limit(&self, key: &Row) -> Outcome<(i64, i64)> {
        let Some((Triggered { demand: Demand::AtMost { count, window }, .. }, _)) = &self.kind.trigger else {
            unreachable!("only `at most` has a window")
        };
        let env = self.env(key, &[], 0);
        Ok((env.int(count)?, env.int(window)?))
    }
}
