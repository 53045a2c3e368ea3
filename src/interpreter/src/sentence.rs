//! Sentences: their patterns' automata.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{self, Automaton, Demand, Edge, StateId, Target, Triggered};
use tracemon_runtime::rules::{Sequel, Step, Trigger, Window};
use tracemon_runtime::value::Outcome;

use super::Event;
use super::coverage::{Mark, Notes};
use super::part::{BLANK, ByEvent, Logic, Prepared, edges};
use super::quick::{Place, Sight, Value};
use super::row::Row;
use super::tables::Tables;

/// A state of a pattern, and its registers: all of them, with the dead ones at their default, or none if none is live.
type Run = (usize, Row);

/// The state that an edge leads to, and the values of the registers there.
type Entry<'p> = (usize, Box<[Value<'p>]>);

/// What an edge of the left side does: it may complete a match, with these bound names, and it may go on.
type Advance<'p> = (Option<Box<[Value<'p>]>>, Option<Entry<'p>>);

/// What the sentence does not have is empty.
#[derive(Default)]
pub struct Sentence<'p> {
    source: Option<&'p Triggered>,
    is_instant: bool,
    trigger: ByEvent<Prepared<'p, Advance<'p>>>,
    sequel: ByEvent<Prepared<'p, Entry<'p>>>,
    stages: &'p [automata::State],
    pub(super) tables: Tables<'p>,
}

/// The value of `register` after `edge`.
fn after(edge: &Edge, register: usize) -> Value<'_> {
    edge.binding(register).map_or(Value::At(Place::register(register)), Value::new)
}

fn entry<'p>(automaton: &Automaton, edge: &'p Edge) -> Option<Entry<'p>> {
    let Target::State(StateId(state)) = edge.to else { return None };
    let live = &automaton.states[state].live;
    let registers = 0..if live.is_empty() { 0 } else { automaton.registers.len() };
    Some((state, registers.map(|at| if live.contains(&at) { after(edge, at) } else { BLANK }).collect()))
}

impl<'p> Sentence<'p> {
    fn with_sequel(self, automaton: &'p Automaton) -> Self {
        Self { sequel: edges(automaton, |edge| entry(automaton, edge)), stages: &automaton.states, ..self }
    }
}

impl<'p> Logic<'p, Sentence<'p>> {
    pub fn follows(program: &'p Program, part: &'p automata::Part, automaton: &'p Automaton) -> Self {
        Self::new(program, part, Sentence::default().with_sequel(automaton))
    }

    pub fn triggered(program: &'p Program, part: &'p automata::Part, source: &'p Triggered) -> Self {
        let Triggered { trigger: automaton, bound, is_instant, demand, .. } = source;
        let goes_on: Vec<bool> = (0..automaton.states.len()).map(|state| automaton.has_edges(StateId(state))).collect();
        let trigger = edges(automaton, |edge| {
            let (state, registers) = entry(automaton, edge)?;
            let bound = automaton.states[state].is_accepting.then(|| bound.iter().map(|&at| after(edge, at)).collect());
            Some((bound, goes_on[state].then_some((state, registers))))
        });
        let (is_instant, tables) = (*is_instant, Tables::new(demand));
        let sentence = Sentence { source: Some(source), is_instant, trigger, tables, ..Sentence::default() };
        Self::new(
            program,
            part,
            if let Demand::Next(sequel) = demand { sentence.with_sequel(sequel) } else { sentence },
        )
    }
}

impl<N: Notes> Trigger for Logic<'_, Sentence<'_>, N> {
    type Run = Run;

    #[inline(always)]
    fn advance(&self, key: &Row, run: &Run, event: &Event, now: i64, mut next: impl FnMut(Step<Run, Row>)) -> Outcome {
        for edge in self.kind.trigger.of(event) {
            let sight = Sight { rows: [key, &Row::Empty, &run.1], ..self.sight_of(event, now) };
            if edge.leaves(run.0) && edge.guard.hold(&sight)? {
                self.note(|| Mark::Edge(edge.number));
                if let Some(bound) = &edge.effect.0 {
                    next(Step::Match(Row::of(bound, &sight)?));
                }
                if let Some((state, registers)) = &edge.effect.1 {
                    next(Step::Run((*state, Row::of(registers, &sight)?)));
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_instant(&self) -> bool {
        self.kind.is_instant
    }

    #[inline(always)]
    fn may_take(&self, event: &Event) -> bool {
        !self.kind.trigger.of(event).is_empty()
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
        for edge in self.kind.sequel.of(event) {
            let sight = Sight { rows: [key, bound, &stage.1], ..self.sight_of(event, now) };
            if edge.leaves(stage.0) && edge.guard.hold(&sight)? {
                self.note(|| Mark::Sequel(edge.number));
                next((edge.effect.0, Row::of(&edge.effect.1, &sight)?));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn is_complete(&self, stage: &Run) -> bool {
        self.kind.stages[stage.0].is_accepting
    }

    fn expected(&self, key: &Row, bound: &Row, stage: &Run) -> Vec<String> {
        self.note(|| Mark::Stuck(stage.0));
        let env = self.sight(key, bound, 0).with_registers(&stage.1).env();
        self.kind.stages[stage.0].expected.iter().flat_map(|each| env.message(each)).collect()
    }
}

impl<N: Notes> Window for Logic<'_, Sentence<'_>, N> {
    fn limit(&self, key: &Row) -> Outcome<(i64, i64)> {
        let Some(Triggered { demand: Demand::AtMost { count, window }, .. }) = self.kind.source else {
            unreachable!("only `at most` has a window")
        };
        let env = self.sight(key, &Row::Empty, 0).env();
        Ok((env.int(count)?, env.int(window)?))
    }
}
