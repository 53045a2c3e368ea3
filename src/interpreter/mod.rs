//! Runs a [`Program`] as it is, so that any `.mon` file can be checked without a build.
//!
//! It implements the same runtime traits as generated code does, with [`Datum`](tracemon_compiler::eval::Datum)s in
//! place of typed fields.

mod coverage;
mod decoder;
mod machine;
mod matcher;
mod part;
mod row;
mod sentence;

use coverage::Notes;
pub use coverage::{Coverage, Mark, Taken};
pub use decoder::{Event, Shapes};
pub use matcher::{Subject, reach_of};
pub use part::Logic;
pub use row::Row;
use tracemon_compiler::Program;
use tracemon_compiler::automata::{Demand, On, Part, PartKind};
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
    check::run(&Shapes::new(program), |chosen, cx| Rules::new(program, chosen, coverage, cx), job)
}

/// [`Checker`] for a trait object.
trait AnyChecker: Send {
    /// Returns whether it is idle afterwards.
    fn step(&mut self, event: &Event, cx: &mut Context) -> bool;

    fn is_large(&self) -> bool;

    fn prefetch(&self, event: &Event, ahead: Ahead);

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

    fn prefetch(&self, event: &Event, ahead: Ahead) {
        Checker::prefetch(self, event, ahead);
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

struct Rules<'p> {
    parts: Vec<Box<dyn AnyChecker + 'p>>,
    is_idle: Vec<bool>,
    /// For each kind of event, the parts that must be told of it, and whether even when they are idle.
    listeners: Vec<Vec<(usize, bool)>>,
    /// The parts that can have deadlines.
    timed: Vec<usize>,
    taken: Vec<&'p Taken>,
}

impl<'p> Rules<'p> {
    fn new(program: &'p Program, chosen: &[bool], coverage: Option<&'p Coverage>, cx: &mut Context) -> Self {
        let mut rules = Self {
            parts: Vec::new(),
            is_idle: Vec::new(),
            listeners: vec![Vec::new(); program.events.len()],
            timed: Vec::new(),
            taken: Vec::new(),
        };
        for (number, rule) in program.rules.iter().enumerate().filter(|(number, _)| chosen[*number]) {
            for (at, part) in rule.parts.iter().enumerate() {
                let taken = coverage.map(|coverage| &coverage.0[number][at]);
                rules.taken.extend(taken);
                for event in part.events() {
                    let wakes = match &part.kind {
                        PartKind::Triggered(sentence) => {
                            sentence.trigger.edges.iter().any(|edge| edge.on == On::Event(event))
                        }
                        _ => true,
                    };
                    rules.listeners[event.0].push((rules.parts.len(), wakes));
                }
                rules.is_idle.push(false);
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
        for &(part, wakes) in &self.listeners[event.kind] {
            if wakes || !self.is_idle[part] {
                self.is_idle[part] = AnyChecker::step(&mut *self.parts[part], event, cx);
            }
        }
    }

    fn is_large(&self) -> bool {
        self.parts.iter().any(|part| AnyChecker::is_large(&**part))
    }

    fn prefetch(&self, event: &Event, ahead: Ahead) {
        self.listeners[event.kind].iter().for_each(|&(part, _)| AnyChecker::prefetch(&*self.parts[part], event, ahead));
    }

    fn expire(&mut self, cx: &mut Context) {
        self.between_events(|all| all.timed.iter().for_each(|&part| AnyChecker::expire(&mut *all.parts[part], cx)));
    }

    fn finish(&mut self, cx: &mut Context) {
        self.between_events(|all| all.parts.iter_mut().for_each(|part| AnyChecker::finish(&mut **part, cx)));
    }
}
