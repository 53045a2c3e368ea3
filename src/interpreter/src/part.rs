//! What machines and sentences have in common: rows of values, and routes.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{self, Automaton, Datum, Edge, EventId, On, PartKind, Route, StateId, Variable};
use tracemon_runtime::rules::{Names, Part, Reach, Site};

use super::Event;
use super::coverage::{Mark, Notes};
use super::quick::{Place, Sight, Tests, Value};
use super::row::Row;

/// What stands in a row for a name that has no value there.
pub const BLANK: Value = Value::At(Place::Const(&Datum::Int(0)));

/// An edge, with `T` for what taking it does.
pub struct Prepared<'p, T> {
    /// Among the automaton's edges.
    pub number: usize,
    from: Option<StateId>,
    pub guard: Tests<'p>,
    pub effect: T,
}

impl<'p, T> Prepared<'p, T> {
    pub fn new(number: usize, edge: &'p Edge, effect: T) -> Self {
        Self { number, from: edge.from, guard: Tests::new(&edge.guard), effect }
    }

    #[inline(always)]
    pub fn leaves(&self, state: usize) -> bool {
        self.from.is_none_or(|from| from.0 == state)
    }
}

/// Items by the number of their event. Only those from the first event that has any to the last take room.
pub struct ByEvent<T> {
    first: usize,
    lists: Vec<Vec<T>>,
}

impl<T> ByEvent<T> {
    #[inline(always)]
    pub fn of(&self, event: &Event) -> &[T] {
        self.lists.get(event.kind.wrapping_sub(self.first)).map_or(&[], |list| list)
    }
}

impl<T> Default for ByEvent<T> {
    fn default() -> Self {
        Self { first: 0, lists: Vec::new() }
    }
}

impl<T> FromIterator<(EventId, T)> for ByEvent<T> {
    fn from_iter<I: IntoIterator<Item = (EventId, T)>>(items: I) -> Self {
        let items: Vec<(EventId, T)> = items.into_iter().collect();
        let (first, mut lists) = (items.iter().map(|item| item.0.0).min().unwrap_or(0), Vec::new());
        for (event, item) in items {
            lists.resize_with(lists.len().max(event.0 - first + 1), Vec::new);
            lists[event.0 - first].push(item);
        }
        Self { first, lists }
    }
}

/// The edges that events take, each with its `effect`. One that has none is left out.
pub fn edges<'p, T>(automaton: &'p Automaton, effect: impl Fn(&'p Edge) -> Option<T>) -> ByEvent<Prepared<'p, T>> {
    let prepared = |(number, edge): (usize, &'p Edge)| {
        let On::Event(event) = edge.on else { return None };
        Some((event, Prepared::new(number, edge, effect(edge)?)))
    };
    automaton.edges.iter().enumerate().filter_map(prepared).collect()
}

/// One way from an event to its instances.
struct Way<'p> {
    key: Box<[Value<'p>]>,
    /// The number of the part of the key that it has, unless it has all.
    part: Option<usize>,
    only_creates: bool,
}

/// One part of a rule. `K` holds what is particular to its kind.
pub struct Logic<'p, K, N = ()> {
    pub program: &'p Program,
    part: &'p automata::Part,
    key: &'p [Variable],
    ways: ByEvent<Way<'p>>,
    key_parts: Vec<Box<[Value<'p>]>>,
    pub kind: K,
    notes: N,
}

impl<'p, K> Logic<'p, K> {
    pub fn new(program: &'p Program, part: &'p automata::Part, kind: K) -> Self {
        let way = |&Route { event, only_creates, .. }: &Route, way: &'p automata::Way| {
            let key = way.0.iter().map(|value| value.as_ref().map_or(BLANK, Value::new)).collect();
            (event, Way { key, part: part.key_part(way), only_creates })
        };
        let ways = part.routes.iter().flat_map(|route| route.ways.iter().map(|each| way(route, each))).collect();
        let kept = |(at, &is_kept): (usize, &bool)| if is_kept { Value::At(Place::key(at)) } else { BLANK };
        let key_parts = part.key_parts.iter().map(|names| names.iter().enumerate().map(kept).collect()).collect();
        Self { program, part, key: &program.rules[part.site.rule as usize].key, ways, key_parts, kind, notes: () }
    }

    pub(super) fn noting<N>(self, notes: N) -> Logic<'p, K, N> {
        let Self { program, part, key, ways, key_parts, kind, .. } = self;
        Logic { program, part, key, ways, key_parts, kind, notes }
    }
}

impl<K, N: Notes> Logic<'_, K, N> {
    #[inline(always)]
    pub(super) fn note(&self, mark: impl FnOnce() -> Mark) {
        self.notes.note(mark);
    }

    /// An instance and its bound names, apart from any event.
    #[inline(always)]
    pub(super) fn sight<'s>(&'s self, key: &'s Row, bound: &'s Row, now: i64) -> Sight<'s> {
        Sight { program: self.program, now, fields: &[], rows: [key, bound, &Row::Empty] }
    }

    /// An event, apart from any instance.
    #[inline(always)]
    pub(super) fn sight_of<'s>(&'s self, event: &'s Event, now: i64) -> Sight<'s> {
        Sight { fields: event.fields, ..self.sight(&Row::Empty, &Row::Empty, now) }
    }

    #[inline(always)]
    fn follow(&self, way: &Way, event: &Event) -> Reach<Row> {
        let key = Row::of(&way.key, &self.sight_of(event, 0)).expect("a key is made of fields");
        match way.part {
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
        match self.ways.of(event) {
            [] => Reach::Nobody,
            _ if self.key.is_empty() => Reach::One(Row::Empty),
            [way] => self.follow(way, event),
            _ => Reach::Several,
        }
    }

    fn ways(&self, event: &Event, mut each: impl FnMut(Reach<Row>)) {
        self.ways.of(event).iter().for_each(|way| each(self.follow(way, event)));
    }

    fn key_parts(&self) -> usize {
        self.part.key_parts.len()
    }

    fn key_part(&self, part: usize, key: &Row) -> Row {
        Row::of(&self.key_parts[part], &self.sight(key, &Row::Empty, 0)).expect("these only copy")
    }

    fn keeps_instances(&self) -> bool {
        self.part.keeps_instances
    }

    fn sees(&self, event: &Event) -> bool {
        self.ways.of(event).first().is_some_and(|way| !way.only_creates)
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
        self.sight(key, bound, 0).env().message(&sentence.description).unwrap_or_default()
    }
}
