//! A machine that has only states, and one integer for its key. An instance then takes half the memory, and with many
//! keys it is memory that costs the time.

use tracemon_automata::eval::Row;
use tracemon_automata::{Expr, ExprKind, Part as Source, PartKind, Program, Slot};
use tracemon_runtime::rules::{Context, Machine, Move, Names, Part, Reach, Site};
use tracemon_runtime::value::Outcome;

use crate::Event;
use crate::part::{Prepared, Tagged};

pub struct Packed<'p> {
    machine: Prepared<'p>,
    /// For each event that reaches it, the field with the key.
    key_fields: Vec<Option<usize>>,
    rests: bool,
}

impl<'p> Packed<'p> {
    /// `None` unless the part is such a machine, has no timeouts, and each event has the key in one place.
    pub fn new(program: &'p Program, part: &'p Source) -> Option<Self> {
        let PartKind::Machine(source) = &part.kind else { return None };
        let mut key_fields = vec![None; program.events.len()];
        for route in &part.routes {
            let [way] = &route.ways[..] else { return None };
            let [Some(Expr { kind: ExprKind::Read(Slot::Field(at)), ty, .. })] = &way.0[..] else { return None };
            key_fields[route.event.0] = Some(ty.is_integral().then_some(*at)?);
        }
        let mut machine = Prepared::new(program, part, None);
        machine.add_machine(source);
        let fits = source.automaton.registers.is_empty() && machine.key_len() == 1 && !machine.has_timers();
        fits.then_some(Self { machine, key_fields, rests: source.rests })
    }
}

#[inline(always)]
fn unpacked<T>(key: i64, state: &mut u32, act: impl FnOnce(&Row, &mut Tagged) -> T) -> T {
    let mut memory = (*state as usize, Row::default());
    let result = act(&Row::word(key), &mut memory);
    *state = memory.0 as u32;
    result
}

impl Part for Packed<'_> {
    type Event<'a> = Event<'a>;
    type Key = i64;
    type Bound = ();

    fn site(&self) -> Site {
        self.machine.site()
    }

    #[inline(always)]
    fn reach(&self, event: &Event) -> Reach<i64> {
        self.key_fields[event.kind].map_or(Reach::Nobody, |at| Reach::One(event.fields[at].word))
    }

    fn names(&self, key: &i64, (): &()) -> Names {
        self.machine.names(&Row::word(*key), Row::EMPTY)
    }
}

impl Machine for Packed<'_> {
    type Memory = u32;

    #[inline(always)]
    fn first(&self, _key: &i64) -> Outcome<u32> {
        Ok(0)
    }

    #[inline(always)]
    fn on_event(&self, key: &i64, state: &mut u32, event: &Event, cx: &mut Context) -> Outcome<Move> {
        unpacked(
            *key,
            state,
            #[inline(always)]
            |key, memory| self.machine.on_event(key, memory, event, cx),
        )
    }

    #[inline(always)]
    fn is_at_rest(&self, _key: &i64, state: &u32) -> bool {
        self.rests && *state == 0
    }

    fn judges_the_end(&self) -> bool {
        self.machine.judges_the_end()
    }

    fn must_leave(&self, state: &u32) -> Option<(Site, &str)> {
        self.machine.must_leave(&(*state as usize, Row::default()))
    }

    fn not_left(&self, key: &i64, state: &u32) -> Outcome<Option<String>> {
        self.machine.not_left(&Row::word(*key), &(*state as usize, Row::default()))
    }

    fn on_end(&self, key: &i64, state: &mut u32, cx: &mut Context) -> Outcome<Move> {
        unpacked(*key, state, |key, memory| self.machine.on_end(key, memory, cx))
    }
}
