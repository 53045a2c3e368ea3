//! The rules of one group, and which of their parts each event goes to.

use tracemon_automata::{On, Program, Sentence};
use tracemon_runtime::rules::{Ahead, Checker, Context};

use crate::{Coverage, Event, Taken, part};

/// The rules of one group.
pub struct Rules<'p> {
    parts: Vec<part::Checker<'p>>,
    /// A bit for each part that is not idle, 64 to a word.
    busy: Vec<u64>,
    /// For each kind of event, the parts that must be told of it.
    listeners: Vec<Vec<Listeners>>,
    /// The parts that can have deadlines.
    timed: Vec<usize>,
    taken: Vec<&'p Taken>,
}

/// Those among the parts of one word of bits.
#[derive(Clone)]
struct Listeners {
    word: usize,
    all: u64,
    even_idle: u64,
}

/// Calls `visit` with the place of each one, lowest first.
#[inline(always)]
fn each_bit(mut word: u64, mut visit: impl FnMut(usize)) {
    while word != 0 {
        visit(word.trailing_zeros() as usize);
        word &= word - 1;
    }
}

impl<'p> Rules<'p> {
    pub fn new(
        program: &'p Program,
        chosen: impl Iterator<Item = usize>,
        coverage: Option<&'p Coverage>,
        cx: &mut Context,
    ) -> Self {
        let mut rules = Self {
            parts: Vec::new(),
            busy: Vec::new(),
            listeners: vec![Vec::new(); program.events.len()],
            timed: Vec::new(),
            taken: Vec::new(),
        };
        for number in chosen {
            for (at, part) in program.rules[number].parts.iter().enumerate() {
                let taken = coverage.map(|coverage| &coverage.0[number][at]);
                rules.taken.extend(taken);
                let (word, bit) = (rules.parts.len() / 64, 1 << (rules.parts.len() % 64));
                for event in part.events() {
                    let starts =
                        |sentence: &Sentence| sentence.trigger.edges.iter().any(|edge| edge.on == On::Event(event));
                    let wakes = part.sentence().is_none_or(starts);
                    let listeners = &mut rules.listeners[event.0];
                    if listeners.last().is_none_or(|last| last.word != word) {
                        listeners.push(Listeners { word, all: 0, even_idle: 0 });
                    }
                    let last = listeners.last_mut().expect("one for this word");
                    (last.all, last.even_idle) = (last.all | bit, last.even_idle | if wakes { bit } else { 0 });
                }
                rules.busy.resize(word + 1, u64::MAX);
                rules.timed.extend(part.can_expire(program).then_some(rules.parts.len()));
                rules.parts.push(part::checker(program, part, taken, cx));
            }
        }
        rules
    }

    /// What `judge` finds is found at no event.
    fn between_events(&mut self, judge: impl FnOnce(&mut Self)) {
        self.taken.iter().for_each(|taken| taken.set_between_events(true));
        judge(self);
        self.taken.iter().for_each(|taken| taken.set_between_events(false));
    }
}

impl Checker for Rules<'_> {
    type Event<'a> = Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Event, cx: &mut Context) {
        for &Listeners { word, all, even_idle } in &self.listeners[event.kind] {
            let (mut busy, parts) = (self.busy[word], &mut self.parts[64 * word..]);
            each_bit(
                all & busy | even_idle,
                #[inline(always)]
                |bit| {
                    busy = if parts[bit].step(event, cx) { busy & !(1 << bit) } else { busy | 1 << bit };
                },
            );
            self.busy[word] = busy;
        }
    }

    fn is_large(&self) -> bool {
        self.parts.iter().any(|part| part.is_large())
    }

    fn prefetch(&mut self, event: &Event, number: usize, ahead: Ahead) {
        for &Listeners { word, all, .. } in &self.listeners[event.kind] {
            each_bit(all, |bit| self.parts[64 * word + bit].prefetch(event, number, ahead));
        }
    }

    fn expire(&mut self, cx: &mut Context) {
        self.between_events(|all| all.timed.iter().for_each(|&part| all.parts[part].expire(cx)));
    }

    fn finish(&mut self, cx: &mut Context) {
        self.between_events(|all| all.parts.iter_mut().for_each(|part| part.finish(cx)));
    }
}
