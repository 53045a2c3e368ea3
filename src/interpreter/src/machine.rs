//! Machines.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{self, Edge, On, StateId, Target};
use tracemon_compiler::eval::{Env, Reporter};
use tracemon_runtime::rules::{Context, Machine, Move, Site};
use tracemon_runtime::value::Outcome;

use super::Event;
use super::block::Block;
use super::coverage::{Mark, Notes};
use super::part::{ByEvent, Logic, Prepared, edges};
use super::quick::{Sight, Value};
use super::row::Row;

type Handler<'p> = Prepared<'p, (Block<'p>, Target)>;

pub struct Handlers<'p> {
    machine: &'p automata::Machine,
    first: Row,
    setup: Block<'p>,
    on_event: ByEvent<Handler<'p>>,
    on_end: Vec<Handler<'p>>,
    /// Each with its duration.
    on_timeout: Vec<(Handler<'p>, Value<'p>)>,
}

/// The state, and the variables.
type Memory = (usize, Row);

impl<'p> Logic<'p, Handlers<'p>> {
    pub fn machine(program: &'p Program, part: &'p automata::Part, machine: &'p automata::Machine) -> Self {
        let effect = |edge: &'p Edge| (Block::new(&edge.body), edge.to);
        let (mut on_end, mut on_timeout) = (Vec::new(), Vec::new());
        for (number, edge) in machine.automaton.edges.iter().enumerate() {
            let handler = || Prepared::new(number, edge, effect(edge));
            match &edge.on {
                On::End => on_end.push(handler()),
                On::Timeout(after) => on_timeout.push((handler(), Value::new(after))),
                _ => {}
            }
        }
        let (first, setup) = (machine.first.iter().cloned().collect(), Block::new(&machine.setup));
        let on_event = edges(&machine.automaton, |edge| Some(effect(edge)));
        Self::new(program, part, Handlers { machine, first, setup, on_event, on_end, on_timeout })
    }
}

impl<N: Notes> Logic<'_, Handlers<'_>, N> {
    /// Takes the first of `handlers` that is for the state, and whose guard holds.
    #[inline(always)]
    fn take(&self, handlers: &[Handler], sight: &Sight, m: &mut Memory, cx: &mut Context) -> Outcome<Move> {
        for handler in handlers {
            if handler.leaves(m.0) && handler.guard.hold(&sight.with_registers(&m.1))? {
                self.note(|| Mark::Edge(handler.number));
                let (body, target) = &handler.effect;
                body.run(sight, &mut m.1, &mut Reports(&self.kind.machine.automaton, cx))?;
                return Ok(match *target {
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
        let mut registers = if self.kind.first.is_empty() { Row::Empty } else { self.kind.first.clone() };
        self.kind.setup.run(&self.sight(key, &Row::Empty, 0), &mut registers, &mut ())?;
        Ok((0, registers))
    }

    #[inline(always)]
    fn on_event(&self, key: &Row, m: &mut Memory, event: &Event, cx: &mut Context) -> Outcome<Move> {
        let sight = Sight { fields: event.fields, ..self.sight(key, &Row::Empty, cx.now) };
        Ok(match self.take(self.kind.on_event.of(event), &sight, m, cx)? {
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
        !self.kind.on_timeout.is_empty()
    }

    fn timers(&self, key: &Row, m: &Memory, now: i64, mut start: impl FnMut(u32, i64)) -> Outcome {
        for ((_, duration), timer) in self.kind.on_timeout.iter().zip(0..).filter(|((each, _), _)| each.leaves(m.0)) {
            start(timer, duration.get(&self.sight(key, &Row::Empty, now).with_registers(&m.1))?.int());
        }
        Ok(())
    }

    fn on_timeout(&self, key: &Row, m: &mut Memory, timer: u32, cx: &mut Context) -> Outcome<Move> {
        let handler = &self.kind.on_timeout[timer as usize].0;
        self.take(std::slice::from_ref(handler), &self.sight(key, &Row::Empty, cx.now), m, cx)
    }

    fn judges_the_end(&self) -> bool {
        self.kind.machine.judges_the_end()
    }

    fn must_leave(&self, m: &Memory) -> Option<(Site, &str)> {
        let state = &self.kind.machine.automaton.states[m.0];
        state.must_leave.then_some((state.site, &state.name))
    }

    fn on_end(&self, key: &Row, m: &mut Memory, cx: &mut Context) -> Outcome<Move> {
        self.take(&self.kind.on_end, &self.sight(key, &Row::Empty, cx.now), m, cx)
    }
}
