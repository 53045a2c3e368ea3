//! Machines.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{self, Edge, On, StateId, Target};
use tracemon_compiler::eval::{Env, Frame, Reporter};
use tracemon_runtime::rules::{Context, Machine, Move, Site};
use tracemon_runtime::value::Outcome;

use super::Event;
use super::coverage::{Mark, Notes};
use super::part::{Indexed, Logic};
use super::row::Row;

pub struct Handlers<'p> {
    machine: &'p automata::Machine,
    edges: Indexed<'p>,
    /// The timeouts, each with its number among the edges.
    timers: Vec<(u32, &'p Edge, &'p automata::Expr)>,
}

/// The state, and the variables.
type Memory = (usize, Row);

impl<'p> Logic<'p, Handlers<'p>> {
    pub fn machine(program: &'p Program, part: &'p automata::Part, machine: &'p automata::Machine) -> Self {
        let timer = |(edge, number): (&'p Edge, u32)| {
            if let On::Timeout(after) = &edge.on { Some((number, edge, after)) } else { None }
        };
        let timers = machine.automaton.edges.iter().zip(0..).filter_map(timer).collect();
        Self::new(program, part, Handlers { machine, edges: Indexed::new(program, &machine.automaton), timers })
    }
}

impl<N: Notes> Logic<'_, Handlers<'_>, N> {
    /// Takes the first of `edges` whose guard holds.
    #[inline(always)]
    fn take<'e>(
        &self,
        edges: impl Iterator<Item = &'e Edge>,
        env: &Env,
        m: &mut Memory,
        cx: &mut Context,
    ) -> Outcome<Move> {
        for edge in edges {
            if edge.guard.is_empty() || (Env { registers: &m.1, ..*env }).all(&edge.guard)? {
                self.note(|| Mark::Edge(self.kind.edges.number(edge)));
                if !edge.body.is_empty() {
                    Frame::new(env, &mut m.1).run(&edge.body, &mut Reports(&self.kind.machine.automaton, cx))?;
                }
                return Ok(match edge.to {
                    Target::Stay => Move::Stay,
                    Target::End => Move::End,
                    Target::State(state) => {
                        m.0 = state.0;
                        Move::Enter
                    }
                });
            }
        }
        Ok(Move::Pass)
    }
}

struct Reports<'r, 'c>(&'r automata::Automaton, &'r mut Context<'c>);

impl Reporter for Reports<'_, '_> {
    fn fail(&mut self, site: Site, message: String) {
        self.1.fail(site, message);
    }

    fn refuse(&mut self, state: StateId) {
        let state = &self.0.states[state.0];
        let expected: Vec<String> = state.expected.iter().flat_map(|each| Env::default().message(each)).collect();
        self.1.refuse(state.site, &state.name, &expected);
    }
}

impl<N: Notes> Machine for Logic<'_, Handlers<'_>, N> {
    type Memory = Memory;

    #[inline(always)]
    fn first(&self, key: &Row) -> Outcome<Memory> {
        let machine = self.kind.machine;
        let mut registers = Row::of(&machine.first, |value| Ok(value.clone()))?;
        if !machine.setup.is_empty() {
            Frame::new(&self.env(key, &[], 0), &mut registers).run(&machine.setup, &mut ())?;
        }
        Ok((0, registers))
    }

    #[inline(always)]
    fn on_event(&self, key: &Row, m: &mut Memory, event: &Event, cx: &mut Context) -> Outcome<Move> {
        let env = Env { fields: event.fields, ..self.env(key, &[], cx.now) };
        Ok(match self.take(self.kind.edges.edges(m.0, event), &env, m, cx)? {
            Move::Pass if !self.kind.machine.named.contains(&automata::EventId(event.kind)) => Move::Unnamed,
            moved => moved,
        })
    }

    #[inline(always)]
    fn is_at_rest(&self, key: &Row, m: &Memory) -> bool {
        let machine = self.kind.machine;
        let is_first = || {
            if machine.setup.is_empty() {
                *m.1 == *machine.first
            } else {
                self.first(key).is_ok_and(|first| first == *m)
            }
        };
        machine.rests && m.0 == 0 && is_first()
    }

    fn has_since(&self) -> bool {
        self.kind.machine.has_states || tracemon_runtime::rules::Part::is_keyed(self)
    }

    fn has_timers(&self) -> bool {
        !self.kind.timers.is_empty()
    }

    fn timers(&self, key: &Row, m: &Memory, now: i64, mut start: impl FnMut(u32, i64)) -> Outcome {
        for (number, _, duration) in self.kind.timers.iter().filter(|timer| timer.1.leaves(StateId(m.0))) {
            start(*number, Env { registers: &m.1, ..self.env(key, &[], now) }.int(duration)?);
        }
        Ok(())
    }

    fn on_timeout(&self, key: &Row, m: &mut Memory, timer: u32, cx: &mut Context) -> Outcome<Move> {
        let edge = &self.kind.machine.automaton.edges[timer as usize];
        self.take([edge].into_iter(), &self.env(key, &[], cx.now), m, cx)
    }

    fn judges_the_end(&self) -> bool {
        self.kind.machine.judges_the_end()
    }

    fn must_leave(&self, m: &Memory) -> Option<(Site, &str)> {
        let state = &self.kind.machine.automaton.states[m.0];
        state.must_leave.then_some((state.site, &state.name))
    }

    fn on_end(&self, key: &Row, m: &mut Memory, cx: &mut Context) -> Outcome<Move> {
        let state = StateId(m.0);
        let edges = self.kind.machine.automaton.edges.iter().filter(|edge| edge.on == On::End && edge.leaves(state));
        self.take(edges, &self.env(key, &[], cx.now), m, cx)
    }
}
