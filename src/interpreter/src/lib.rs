//! Runs a [`Program`] as it is, so that any `.mon` file can be checked without a build.
//!
//! It implements the same runtime traits as generated code does, and so uses the same checkers and tables. Expressions
//! and statements are prepared once, by [the evaluator](tracemon_automata::eval).

pub mod audit;
mod backtrack;
mod coverage;
mod decoder;
mod group;
mod machine;
mod matcher;
pub mod miss;
mod packed;
mod part;
mod sentence;
mod tables;
pub mod walk;

pub use coverage::{Coverage, Mark, Taken};
pub use decoder::{Event, Shapes};
use group::Rules;
use packed::Packed;
pub use part::{Checker, Tagged, checker};
use tracemon_automata::{Program, RuleGroup};
use tracemon_runtime::check::{self, Job, Summary};
use tracemon_runtime::rules::Instanced;

/// Runs `job` on the interpreter.
pub fn run(program: &Program, job: Job) -> Summary {
    run_covering(program, job, None)
}

/// The same, and adds the edges that the trace takes to `coverage`.
pub fn run_covering(program: &Program, job: Job, coverage: Option<&Coverage>) -> Summary {
    check::run(&Shapes::new(program), job, |groups| {
        for RuleGroup { rules, events } in program.groups() {
            let events: Vec<usize> = events.iter().map(|event| event.0).collect();
            let packed = match &program.rules[rules.clone()] {
                [rule] if coverage.is_none() => rule.parts.first().and_then(|part| Packed::new(program, part)),
                _ => None,
            };
            match packed {
                Some(machine) => groups.add(rules, &events, |_, cx| Instanced::new(machine, cx)),
                None => groups.add(rules.clone(), &events, |chosen, cx| {
                    Rules::new(program, rules.filter(|&rule| chosen[rule]), coverage, cx)
                }),
            }
        }
    })
}
