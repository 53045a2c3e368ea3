//! What machines and sentences have in common: rows of values, and routes.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{self, Automaton, Edge, On, PartKind, Route, Variable, Way};
use tracemon_compiler::eval::{Datum, Env};
use tracemon_runtime::rules::{Names, Part, Reach, Site};

use super::Event;
use super::coverage::{Mark, Notes};
use super::row::Row;

/// An automaton with its edges sorted by event.
pub struct Indexed<'p> {
    pub automaton: &'p Automaton,
    by_event: Vec<Vec<&'p Edge>>,
}

impl<'p> Indexed<'p> {
    pub fn new(program: &Program, automaton: &'p Automaton) -> Self {
        let mut by_event = vec![Vec::new(); program.events.len()];
        for edge in &automaton.edges {
            if let On::Event(event) = edge.on {
                by_event[event.0].push(edge);
            }
        }
        Self { automaton, by_event }
    }

    pub fn number(&self, edge: &Edge) -> usize {
        self.automaton.edges.element_offset(edge).expect("one of its own edges")
    }

    #[inline(always)]
    pub fn edges(&self, state: usize, event: &Event) -> impl Iterator<Item = &'p Edge> {
        self.by_event[event.kind].iter().copied().filter(move |edge| edge.leaves(automata::StateId(state)))
    }
}

/// One part of a rule. `K` holds what is particular to its kind.
pub struct Logic<'p, K, N = ()> {
    pub program: &'p Program,
    part: &'p automata::Part,
    key: &'p [Variable],
    routes: Vec<Option<&'p Route>>,
    pub kind: K,
    notes: N,
}

impl<'p, K> Logic<'p, K> {
    pub fn new(program: &'p Program, part: &'p automata::Part, kind: K) -> Self {
        let mut routes = vec![None; program.events.len()];
        part.routes.iter().for_each(|route| routes[route.event.0] = Some(route));
        Self { program, part, key: &program.rules[part.site.rule as usize].key, routes, kind, notes: () }
    }

    pub(super) fn noting<N>(self, notes: N) -> Logic<'p, K, N> {
        let Self { program, part, key, routes, kind, .. } = self;
        Logic { program, part, key, routes, kind, notes }
    }
}

impl<K, N: Notes> Logic<'_, K, N> {
    #[inline(always)]
    pub(super) fn note(&self, mark: impl FnOnce() -> Mark) {
        self.notes.note(mark);
    }

    #[inline(always)]
    pub fn env<'e>(&'e self, key: &'e [Datum], bound: &'e [Datum], now: i64) -> Env<'e> {
        Env { enums: &self.program.enums, key, bound, now, ..Env::default() }
    }

    #[inline(always)]
    fn follow(&self, way: &Way, event: &Event) -> Reach<Row> {
        let env = Env { fields: event.fields, ..self.env(&[], &[], 0) };
        let value = |value: &Option<_>| value.as_ref().and_then(|value| env.owned(value).ok()).unwrap_or_default();
        if let [only @ Some(_)] = &way.0[..] {
            return Reach::One(Row::One(value(only)));
        }
        let key = way.0.iter().map(value).collect();
        match self.part.key_part(way) {
            Some(part) => Reach::Part(part, key),
            None => Reach::One(key),
        }
    }
}

impl<K, N: Notes> Part for Logic<'_, K, N> {
    type Event<'a> = Event<'a>;
    type Key = Row;
    type Bound = Row;

    fn site(&self) -> Site {
        self.part.site
    }

    #[inline(always)]
    fn is_keyed(&self) -> bool {
        !self.key.is_empty()
    }

    #[inline(always)]
    fn reach(&self, event: &Event) -> Reach<Row> {
        match self.routes[event.kind].map(|route| &route.ways[..]) {
            None => Reach::Nobody,
            Some(_) if self.key.is_empty() => Reach::One(Row::Empty),
            Some([way]) => self.follow(way, event),
            Some(ways) => Reach::Several(ways.iter().map(|way| self.follow(way, event)).collect()),
        }
    }

    fn key_parts(&self) -> usize {
        self.part.key_parts.len()
    }

    fn key_part(&self, part: usize, key: &Row) -> Row {
        let kept = key.iter().zip(&self.part.key_parts[part]);
        kept.map(|(value, &is_kept)| if is_kept { value.clone() } else { Datum::default() }).collect()
    }

    fn keeps_instances(&self) -> bool {
        self.part.keeps_instances
    }

    fn sees(&self, event: &Event) -> bool {
        self.routes[event.kind].is_some_and(|route| !route.only_creates)
    }

    fn names(&self, key: &Row, bound: &Row) -> Names {
        let own =
            if let PartKind::Triggered(sentence) = &self.part.kind { sentence.bound_variables() } else { Vec::new() };
        let values = self.key.iter().chain(&own).zip(key.iter().chain(bound.iter()));
        values
            .map(|(variable, value)| (variable.name.clone(), value.shown(&variable.ty, &self.program.enums)))
            .collect()
    }

    fn describe(&self, key: &Row, bound: &Row) -> String {
        let PartKind::Triggered(sentence) = &self.part.kind else { return String::new() };
        self.note(|| Mark::Broken);
        self.env(key, bound, 0).message(&sentence.description).unwrap_or_default()
    }
}
