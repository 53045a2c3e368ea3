//! `tracemon test`: the `test` blocks of `.mon` files.

use std::io::{Cursor, Write};
use std::path::PathBuf;

use serde_json::json;
use tracemon_compiler::automata::Test;
use tracemon_interpreter::audit::Auditor;
use tracemon_runtime::Compiled;
use tracemon_runtime::check::{Job, Sink};
use tracemon_runtime::read::{Input, Reader, TimeZone};
use tracemon_runtime::rules::{Line, TraceError, Violation};

use super::load::{self, Engine, Monitor, Settings};
use super::{Failure, Out, Status};
use crate::input::Trace;
use crate::report::junit::{self, Outcome};
use crate::report::{self, Output};
use crate::style::{self, BAD, GOOD, Plain};

#[derive(clap::Args)]
pub struct Arguments {
    /// .mon files, or the names of compiled-in ones [default: all that are compiled in]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    settings: Settings,
    /// Insists on one engine
    #[arg(long, value_enum)]
    engine: Option<Engine>,
}

#[derive(Default)]
struct Findings {
    violations: Vec<Violation>,
    errors: Vec<TraceError>,
}

impl Sink for Findings {
    fn violation(&mut self, violation: Violation) {
        self.violations.push(violation);
    }

    fn error(&mut self, error: TraceError) {
        self.errors.push(error);
    }
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let all: Vec<PathBuf> = load::named(compiled).map(|code| code.name.into()).collect();
    let (mut status, mut passed, mut failed, mut suites) = (Status::Fine, 0, 0, Vec::new());
    let mut lines = Vec::new();
    for file in if arguments.files.is_empty() { &all } else { &arguments.files } {
        let Ok(mut monitor) =
            Monitor::load(file, &arguments.settings, arguments.engine, compiled).map_err(Failure::report)
        else {
            status = Status::NotJudged;
            continue;
        };
        // A test has no `--timezone` with which to merge stamps that have a zone and stamps that have none.
        if let sources @ [_, _, ..] = &mut monitor.program.outline.sources[..] {
            sources.iter_mut().for_each(|schema| _ = schema.zone.get_or_insert(TimeZone::UTC));
        }
        let mut suite = junit::suite(file.display());
        let all_rules = Auditor::new(&monitor.program, &vec![true; monitor.program.rules.len()]);
        for test in &monitor.program.tests {
            let (problems, name) = (problems(&monitor, &all_rules, test), Plain(&test.name));
            let (path, line) = (&monitor.sources.files[test.span.file as usize].path, monitor.sources.line(test.span));
            *if problems.is_empty() { &mut passed } else { &mut failed } += 1;
            match arguments.output {
                Output::Text if problems.is_empty() => {
                    writeln!(lines, "{GOOD}ok{GOOD:#}      {}: {name}", Plain(path))?
                }
                Output::Text => writeln!(
                    lines,
                    "{BAD}FAILED{BAD:#}  {}:{line}: {name}\n          {}",
                    Plain(path),
                    problems.join("\n          ")
                )?,
                Output::Json | Output::Both => {
                    let object = json!({"type": "test", "file": path, "line": line, "name": test.name, "passed": problems.is_empty(), "problems": problems});
                    report::write_json(&object, &mut lines)?;
                }
                Output::Junit => {
                    let (outcome, first) =
                        problems.first().map_or((Outcome::Passed, ""), |first| (Outcome::Failed, first));
                    junit::add_case(&mut suite, &test.name, outcome, first, problems.join("\n").as_bytes());
                }
            }
        }
        suites.push(suite);
    }
    match arguments.output {
        Output::Text => {
            writeln!(lines, "{}{passed} passed, {failed} failed", if passed + failed > 0 { "\n" } else { "" })?
        }
        Output::Json | Output::Both => {
            report::write_json(&json!({"type": "summary", "passed": passed, "failed": failed}), &mut lines)?
        }
        Output::Junit => junit::write(suites, &mut lines)?,
    }
    let status = status.max(if failed > 0 { Status::Violated } else { Status::Fine });
    status.after(out.write_all(&lines))
}

/// How the test's trace differs from what it expects, as safe text. A test that names no rule uses the auditor of `all_rules`.
fn problems<'m>(monitor: &'m Monitor, all_rules: &Auditor<'m>, test: &Test) -> Vec<String> {
    let program = &monitor.program;
    let is_named = |rule| test.failures.is_empty() || test.failures.iter().any(|failure| failure.0 == rule);
    let chosen: Vec<bool> = (0..program.rules.len()).map(is_named).collect();
    let names = || test.traces.iter().map(|trace| &program.outline.sources[trace.0].name);
    let reader = |((source, text), name): (&(usize, String), &String)| {
        let input = if text.trim_start().starts_with('{') { Input::Json } else { Input::Csv };
        let mut reader =
            Reader::new(Box::new(Cursor::new(text.clone())), &program.outline.sources[*source], Some(input));
        reader.origin = if name.is_empty() { "test" } else { name }.into();
        reader
    };
    let mut findings = Findings::default();
    let own = (!test.failures.is_empty()).then(|| Auditor::new(program, &chosen));
    let (readers, audit) = (test.traces.iter().zip(names()).map(reader).collect(), own.as_ref().unwrap_or(all_rules));
    let summary = monitor.run(Job::new(&program.outline, readers, audit, &mut findings, &chosen));
    let traces: Vec<Trace> = names().map(|name| Trace::named(if names().len() == 1 { "line" } else { name })).collect();
    let subject = monitor.subject(&chosen, &traces);
    let at = |line: Option<Line>| line.map_or("end".into(), |line| subject.short_place(line.trace(), line.number()));
    let errors = findings.errors.iter().map(|error| subject.describe_error(error).replacen("line:", "error at ", 1));
    let (mut problems, mut expected): (Vec<String>, _) = (errors.collect(), test.failures.clone());
    for violation in &findings.violations {
        let found = (violation.site.rule as usize, violation.line);
        match expected.iter().position(|each| *each == found) {
            Some(place) => _ = expected.remove(place),
            None => problems.push(format!(
                "unexpected: {} at {}: {}",
                subject.rule_name(violation.site),
                at(found.1),
                violation.message
            )),
        }
    }
    problems.extend(
        expected.into_iter().map(|(rule, line)| format!("missing: {} at {}", program.rules[rule].name, at(line))),
    );
    problems.extend(subject.no_event(&summary).iter().flat_map(|message| message.lines().map(String::from)));
    // Such a test would pass whatever the rules said.
    if problems.is_empty() && subject.shows_nothing(&summary) && !summary.samples.is_empty() {
        let (name, line) = (&test.name, summary.samples[0].line.number());
        style::warning(format_args!("the test \"{name}\" exercises no rule, and its line {line} is no event"));
    } else if !problems.is_empty() && summary.events > 0 && !summary.samples.is_empty() {
        let lines: Vec<String> =
            summary.samples.iter().take(20).map(|sample| sample.line.number().to_string()).collect();
        problems.push(format!("these lines are no event: {}", lines.join(", ")));
    }
    problems.iter().map(|problem| Plain(problem).to_string()).collect()
}
