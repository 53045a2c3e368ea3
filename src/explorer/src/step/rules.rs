//! Rules within a model's state.
//!
//! Each sentence or machine has a cell that holds the number of what it remembers. The interpreter works out what an
//! event does to that once; after that it is looked up, so a rule costs what a table does.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tracemon_compiler::automata::{Datum, Demand, Expr, Part, PartKind, Type, Variable};
use tracemon_interpreter::{Event, Logic, Row};
use tracemon_runtime::rules::{
    self, Clause, Expect, Follows, Forbid, Instanced, Never, Next, Remembered, Replay, Replayed, Require,
};

use crate::state::coding::Values;
use crate::system::{System, remembers};

type Item = rules::Item<Row, Row, (usize, Row)>;

pub struct Watched<'a> {
    system: &'a System,
    part: &'a Part,

    pub check: usize,
    /// The first is what it starts with.
    pub memories: Values,
    pub is_exercised: AtomicBool,
    pub has_obligations: AtomicBool,
}

pub struct Watch<'a> {
    pub parts: Vec<Watched<'a>>,
    /// For each event, the parts that see it.
    pub listeners: Vec<Vec<usize>>,
    /// Each is a tuple of a kind and the fields.
    pub events: Values,
}

impl<'a> Watch<'a> {
    pub fn new(system: &'a System) -> Self {
        let mut listeners = vec![Vec::new(); system.program.events.len()];
        for number in 0..system.parts.len() {
            system.part(number).events().into_iter().for_each(|event| listeners[event.0].push(number));
        }
        let parts = (0..system.parts.len()).map(|number| Watched::new(system, number)).collect();
        Self { parts, listeners, events: Values::default() }
    }
}

impl<'a> Watched<'a> {
    fn new(system: &'a System, number: usize) -> Self {
        let (memories, is_exercised, has_obligations) = Default::default();
        let watched = Self {
            system,
            part: system.part(number),
            check: system.check_of(number),
            memories,
            is_exercised,
            has_obligations,
        };
        watched.number(&watched.replay(None, None).0);
        watched
    }

    /// The type of what it remembers, if it remembers anything: layers of items, each of which is a kind, a key, the
    /// bound names, and a set of points for each automaton or kind of fact.
    pub fn ty(&self) -> Option<Type> {
        let row = |variables: &[Variable]| Type::Tuple(variables.iter().map(|each| each.ty.clone()).collect());
        let (mut bound, mut registers) = (Vec::new(), [Type::Int, Type::Int].to_vec());
        match &self.part.kind {
            PartKind::Machine(machine) => registers[0] = row(&machine.automaton.registers),
            PartKind::Follows(automaton) => registers[0] = row(&automaton.registers),
            PartKind::Triggered(sentence) => {
                (bound, registers[0]) = (sentence.bound_variables(), row(&sentence.trigger.registers))
            }
        }
        match self.part.demand() {
            Some(Demand::Next(sequel)) => registers[1] = row(&sequel.registers),
            Some(Demand::Require(recall)) => {
                let values = |values: &[Expr]| Type::Tuple(values.iter().map(|value| value.ty.clone()).collect());
                registers.extend(recall.facts.iter().map(|fact| values(&fact.values)));
            }
            _ => {}
        }
        let points = registers.into_iter().map(|row| Type::Set(Box::new(Type::Tuple(vec![Type::Int, row]))));
        let key = row(&self.system.program.rules[self.part.site.rule as usize].key);
        let item = Type::Tuple([Type::Int, key, row(&bound)].into_iter().chain(points).collect());
        remembers(self.part).then(|| Type::List(Box::new(Type::Set(Box::new(item)))))
    }

    /// Whether an item is the fact of an E3, for which it matters what is older and what is newer.
    fn is_veto(&self, item: &Item) -> bool {
        let Some(Demand::Require(recall)) = self.part.demand() else { return false };
        item.kind == Remembered::Fact && recall.facts[item.points[0].0].clause == Clause::Unless
    }

    fn number(&self, items: &[Item]) -> u64 {
        let row = |row: &Row| Datum::tuple(row.iter().cloned());
        let datum = |Item { kind, key, bound, points, .. }: &Item| {
            let before = match kind {
                Remembered::Fact => 2 + points[0].0,
                _ => usize::from(*kind == Remembered::Sequel),
            };
            let points =
                points.iter().map(|(state, registers)| Datum::tuple([Datum::Int(*state as i64), row(registers)]));
            let sets =
                vec![Datum::Set(Box::default()); before].into_iter().chain([Datum::Set(Box::new(points.collect()))]);
            Datum::tuple([Datum::Int(*kind as i64), row(key), row(bound)].into_iter().chain(sets))
        };
        if items.iter().any(|item| item.is_open) {
            self.has_obligations.store(true, Relaxed);
        }
        let layers = items.chunk_by(|a, b| self.is_veto(a) == self.is_veto(b));
        let layers = layers.map(|layer| Datum::Set(Box::new(layer.iter().map(datum).collect())));
        self.memories.number(&Datum::List(Box::new(layers.collect())))
    }

    fn items(&self, memory: u64) -> Vec<Item> {
        let row = |row: &Datum| row.parts().iter().cloned().collect::<Row>();
        let item = |item: &Datum| {
            let [kind, key, bound, .., points] = item.parts() else { unreachable!("an item") };
            let points =
                points.members().map(|point| (point.parts()[0].int() as usize, row(&point.parts()[1]))).collect();
            let kind = Remembered::ALL[kind.int() as usize];
            Item { kind, key: row(key), bound: row(bound), points, is_open: false, is_new: false }
        };
        self.memories.get(memory).members().flat_map(Datum::members).map(item).collect()
    }

    /// Without a memory it starts as on a trace.
    fn replay(&self, memory: Option<u64>, event: Option<&Datum>) -> (Vec<Item>, Replayed) {
        let (program, part) = (&self.system.program, self.part);
        let mut fields = super::as_fields(event.map_or(&[], |event| &event.parts()[1..])).to_vec();
        let event = event.map(|event| Event { kind: event.parts()[0].int() as usize, fields: &mut fields });
        let (items, names) = (memory.map(|memory| self.items(memory)), &program.outline.schema.events);
        let turn = Replay { site: part.site, items, event: event.as_ref().map(|event| (event.kind, event)), names };
        match &part.kind {
            PartKind::Machine(machine) => turn.run(|cx| Instanced::new(Logic::machine(program, part, machine), cx)),
            PartKind::Follows(automaton) => turn.run(|cx| Follows::new(Logic::follows(program, part, automaton), cx)),
            PartKind::Triggered(sentence) => {
                let logic = Logic::triggered(program, part, sentence);
                match sentence.demand {
                    Demand::Never => turn.run(|cx| Never::new(logic, cx)),
                    Demand::Next(_) => turn.run(|cx| Next::new(logic, cx)),
                    Demand::Expect(_) => turn.run(|cx| Expect::new(logic, cx)),
                    Demand::Forbid(_) => turn.run(|cx| Forbid::new(logic, cx)),
                    Demand::Require(_) => turn.run(|cx| Require::new(logic, cx)),
                    Demand::AtMost { .. } => unreachable!("`at most` needs a clock"),
                }
            }
        }
    }

    /// What it remembers after `event`, or after the end of the run; and what it has found.
    pub fn step(&self, memory: u64, event: Option<&Datum>) -> (u64, Replayed) {
        let (items, replayed) = self.replay(Some(memory), event);
        self.is_exercised.fetch_or(replayed.is_exercised, Relaxed);
        (self.number(&items), replayed)
    }

    /// Each open obligation in `memory`, as a memory of its own.
    pub fn obligations(&self, memory: u64) -> Vec<u64> {
        self.replay(Some(memory), None)
            .0
            .chunks(1)
            .filter(|item| item[0].is_open)
            .map(|item| self.number(item))
            .collect()
    }

    /// What `event` makes of one obligation, if it stays open. One that the event opens anew is another.
    pub fn follow(&self, obligation: u64, event: &Datum) -> Option<u64> {
        let old = self.items(obligation).pop()?;
        let is_same = |item: &Item| {
            let has_moved = item.kind == Remembered::Instance && item.points[0].0 != old.points[0].0;
            item.is_open && !item.is_new && !has_moved && (item.kind, &item.key) == (old.kind, &old.key)
        };
        self.replay(Some(obligation), Some(event)).0.into_iter().find(is_same).map(|item| self.number(&[item]))
    }
}
