//! Runs a [`Program`] as it is, so that any `.mon` file can be checked without a build.
//!
//! It implements the same runtime traits as generated code does, with [`Datum`](tracemon_compiler::automata::Datum)s in
//! place of typed fields.

pub mod audit;
mod block;
mod coverage;
mod decoder;
mod machine;
mod matcher;
pub mod miss;
mod part;
mod quick;
mod row;
mod sentence;
mod tables;
pub mod walk;

use coverage::Notes;
pub use coverage::{Coverage, Mark, Taken};
pub use decoder::{Event, Shapes, is_misshapen};
pub use matcher::{Steps, Subject, reach_of};
pub use part::Logic;
pub use row::Row;
use tracemon_compiler::Program;
use tracemon_compiler::automata::{Demand, Lane, On, Part, PartKind};
use tracemon_runtime::check::{self, Job, Summary};
use tracemon_runtime::rules::{
    Ahead, AtMost, Checker, Context, Expect, Follows, Forbid, Instanced, Never, Next, Require,
};

/// Runs `job` on the interpreter.
pub fn run(program: &Program, job: Job) -> Summary {
    run_covering(program, job, None)
}

/// The same, and adds the edges that the trace takes to `coverage`.
pub fn run_covering(program: &Program, job: Job, coverage: Option<&Coverage>) -> Summary {
    check::run(&Shapes::new(program), job, |lanes| {
        for Lane { rules, events } in program.lanes() {
            let events: Vec<usize> = events.iter().map(|event| event.0).collect();
            lanes.add(rules.clone(), &events, |chosen, cx| {
                Rules::new(program, rules.filter(|&rule| chosen[rule]), coverage, cx)
            });
        }
    })
}

/// [`Checker`] for a trait object.
trait AnyChecker: Send {
    /// Returns whether it is idle afterwards.
    fn step(&mut self, event: &Event, cx: &mut Context) -> bool;

    fn is_large(&self) -> bool;

    fn prefetch(&mut self, event: &Event, number: usize, ahead: Ahead);

    fn expire(&mut self, cx: &mut Context);

    fn finish(&mut self, cx: &mut Context);
}

impl<C: for<'a> Checker<Event<'a> = Event<'a>> + Send> AnyChecker for C {
    fn step(&mut self, event: &Event, cx: &mut Context) -> bool {
        Checker::step(self, event, cx);
        self.is_idle()
    }

    fn is_large(&self) -> bool {
        Checker::is_large(self)
    }

    fn prefetch(&mut self, event: &Event, number: usize, ahead: Ahead) {
        Checker::prefetch(self, event, number, ahead);
    }

    fn expire(&mut self, cx: &mut Context) {
        Checker::expire(self, cx);
    }

    fn finish(&mut self, cx: &mut Context) {
        Checker::finish(self, cx);
    }
}

fn checker<'p>(
    program: &'p Program,
    part: &'p Part,
    notes: impl Notes + 'p,
    cx: &mut Context,
) -> Box<dyn AnyChecker + 'p> {
    match &part.kind {
        PartKind::Machine(machine) => {
            Box::new(Instanced::new(Logic::machine(program, part, machine).noting(notes), cx))
        }
        PartKind::Follows(automaton) => {
            Box::new(Follows::new(Logic::follows(program, part, automaton).noting(notes), cx))
        }
        PartKind::Triggered(sentence) => {
            let logic = Logic::triggered(program, part, sentence).noting(notes);
            match sentence.demand {
                Demand::Never => Box::new(Never::new(logic, cx)),
                Demand::Next(_) => Box::new(Next::new(logic, cx)),
                Demand::Expect(_) => Box::new(Expect::new(logic, cx)),
                Demand::Forbid(_) => Box::new(Forbid::new(logic, cx)),
                Demand::Require(_) => Box::new(Require::new(logic, cx)),
                Demand::AtMost { .. } => Box::new(AtMost::new(logic, cx)),
            }
        }
    }
}

/// The rules of one lane.
struct Rules<'p> {
    parts: Vec<Box<dyn AnyChecker + 'p>>,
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

/// The places of the ones, lowest first.
#[inline(always)]
fn bits(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(lowest)
    })
}

impl<'p> Rules<'p> {
    fn new(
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
                    let wakes = match &part.kind {
                        PartKind::Triggered(sentence) => {
                            sentence.trigger.edges.iter().any(|edge| edge.on == On::Event(event))
                        }
                        _ => true,
                    };
                    let listeners = &mut rules.listeners[event.0];
                    if listeners.last().is_none_or(|last| last.word != word) {
                        listeners.push(Listeners { word, all: 0, even_idle: 0 });
                    }
                    let last = listeners.last_mut().expect("one for this word");
                    (last.all, last.even_idle) = (last.all | bit, last.even_idle | if wakes { bit } else { 0 });
                }
                rules.busy.resize(word + 1, u64::MAX);
                rules.timed.extend(program.outline.rules[number].clock.as_ref().map(|_| rules.parts.len()));
                rules.parts.push(match taken {
                    Some(taken) => checker(program, part, taken, cx),
                    None => checker(program, part, (), cx),
                });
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

    #[inline]
    fn step(&mut self, event: &Event, cx: &mut Context) {
        for &Listeners { word, all, even_idle } in &self.listeners[event.kind] {
            let busy = &mut self.busy[word];
            for bit in bits(all & *busy | even_idle) {
                let is_idle = AnyChecker::step(&mut *self.parts[64 * word + bit], event, cx);
                *busy = *busy & !(1 << bit) | u64::from(!is_idle) << bit;
            }
        }
    }

    fn is_large(&self) -> bool {
        self.parts.iter().any(|part| AnyChecker::is_large(&**part))
    }

    fn prefetch(&mut self, event: &Event, number: usize, ahead: Ahead) {
        for &Listeners { word, all, .. } in &self.listeners[event.kind] {
            bits(all).for_each(|bit| AnyChecker::prefetch(&mut *self.parts[64 * word + bit], event, number, ahead));
        }
    }

    fn expire(&mut self, cx: &mut Context) {
        self.between_events(|all| all.timed.iter().for_each(|&part| AnyChecker::expire(&mut *all.parts[part], cx)));
    }

    fn finish(&mut self, cx: &mut Context) {
        self.between_events(|all| all.parts.iter_mut().for_each(|part| AnyChecker::finish(&mut **part, cx)));
    }
}
