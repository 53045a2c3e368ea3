//! `tracemon conform`.
//!
//! The log goes through the same pipeline as under `check`, as if the file had one rule that sees all the model's events.

use std::path::PathBuf;
use std::sync::Mutex;

use quick_junit::TestSuite;
use tracemon_compiler::automata::{Enum, Expr, Rule, Slot};
use tracemon_compiler::{Compilation, Program, hint_among};
use tracemon_explorer::conform::{self, Conformance, Stop};
use tracemon_interpreter::audit::Auditor;
use tracemon_interpreter::{Event, Shapes};
use tracemon_runtime::Compiled;
use tracemon_runtime::check::{self, RuleOutline, Sharding};
use tracemon_runtime::read::Form;
use tracemon_runtime::rules::{Checker, Context, Site};

use super::page::Page;
use super::{Features, Model};
use crate::commands::logs::{Log, Logs, Opened, check_all, each_check};
use crate::commands::{Failure, Out, Status};
use crate::diagram::Spec;
use crate::diagram::spelling::Speller;
use crate::page::model::write_conformance;
use crate::report::conformance::{Conclusion, Outcome, Report, Verdict};
use crate::report::{Output, Reporter, Subject};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    /// The traces, as for `check`
    #[arg(value_name = "TRACE", default_value = "-")]
    traces: Vec<PathBuf>,
    /// An event that the system does not log; repeatable
    #[arg(long, value_name = "EVENT")]
    hide: Vec<String>,
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    page: Page,
    #[command(flatten)]
    features: Features,
    #[command(flatten)]
    logs: Logs,
}

/// What every trace is held to.
struct Target<'a> {
    compilation: &'a Compilation,
    /// The model.
    program: &'a Program,
    is_logged: &'a [bool],
    /// The program that reads the log: the model's events, and one rule that stands for the model.
    reading: &'a Program,
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let compilation = &arguments.model.load(compiled)?;
    let program = &arguments.features.program(compilation)?;
    let is_logged = &is_logged(program, &arguments.hide)?;
    let mut reading = compilation.reading_names().ok_or(Failure::Reported)?;
    let logged = conform::Model::new(program.clone(), &compilation.sources, is_logged.clone())?.logged();
    let (name, seen_events) =
        ("conforms".to_string(), (0..is_logged.len()).filter(|&event| is_logged[event]).collect());
    let (needs_exercise, events) = (!logged.is_empty(), logged.into_iter().collect());
    reading.outline.rules = vec![RuleOutline {
        name: name.clone(),
        needs_exercise,
        events,
        seen_events,
        depends_on_order: true,
        ..RuleOutline::default()
    }];
    reading.rules = vec![Rule {
        name,
        doc: String::new(),
        site: Site::default(),
        switch: None,
        key: Vec::new(),
        parts: Vec::new(),
    }];
    arguments.logs.reading.apply(&mut reading)?;

    let paths = arguments.logs.paths(&reading, &arguments.traces, &[true])?;
    let (logs, merges) = arguments.logs.sorted(&reading, &paths)?;
    let destination = arguments.page.destination(compilation, paths.iter().flatten())?;
    arguments.logs.start()?;
    let (target, mut conclusions) = (Target { compilation, program, is_logged, reading: &reading }, Vec::new());
    let status = check_all(arguments.output, &mut each_check(&logs, merges), out, |logs, suites, out| {
        arguments.conform(&target, logs, suites, &mut conclusions, out).inspect_err(|failure| {
            if let Failure::Message(cause) = failure {
                conclusions.push(Conclusion::unread(&logs[0].1[0].to_string_lossy(), cause));
            }
        })
    });
    if let Some(to) = destination {
        crate::memory::set_limit(u64::MAX);
        write_conformance(Spec::new(program, compilation), &arguments.model.file.to_string_lossy(), &conclusions, &to)?;
    }
    status
}

/// For each event: whether it has a shape, or needs none, and is not hidden.
fn is_logged(program: &Program, hidden: &[String]) -> Result<Vec<bool>, String> {
    let names = || program.events.iter().map(|event| event.name.as_str());
    if let Some(unknown) = hidden.iter().find(|wanted| names().all(|name| name != *wanted)) {
        let hint = hint_among(unknown, names());
        return Err(format!("the model has no event `{unknown}` to hide; {hint}"));
    }
    let each = program.events.iter().enumerate().map(|(at, event)| {
        let mut shapes = program.shapes[event.source].events.iter().flat_map(|(_, all)| all);
        let is_plain = matches!(program.outline.sources[event.source].form, Form::Plain(_));
        !hidden.contains(&event.name) && (is_plain || shapes.any(|shape| shape.event.is_some_and(|own| own.0 == at)))
    });
    Ok(each.collect())
}

/// Follows one trace until it is known that no run fits, or that this cannot be told.
struct Follower<'a> {
    conformance: Conformance<'a>,
    has_stopped: bool,
    outcome: &'a Mutex<Outcome>,
}

impl Checker for Follower<'_> {
    type Event<'e> = Event<'e>;

    #[inline]
    fn step(&mut self, event: &Event, cx: &mut Context) {
        if !self.has_stopped
            && let Err(stop) = self.conformance.take(event)
        {
            let message = if let Stop::Mismatch(mismatch) = &stop { Some(mismatch.message.clone()) } else { None };
            (self.has_stopped, self.outcome.lock().expect("no thread panics").stop) = (true, Some((cx.line(), stop)));
            message.into_iter().for_each(|message| cx.report(Site::default(), message));
        }
    }

    fn finish(&mut self, _cx: &mut Context) {
        self.outcome.lock().expect("no thread panics").unused = self.conformance.unused();
    }
}

impl Arguments {
    /// Holds one log to the model, or several as one.
    fn conform(
        &self,
        target: &Target,
        logs: &[Log],
        suites: &mut Vec<TestSuite>,
        conclusions: &mut Vec<Conclusion>,
        out: Out,
    ) -> Result<Status, Failure> {
        let (program, sources, chosen) = (target.reading, &target.compilation.sources, &[true]);
        let model = conform::Model::new(target.program.clone(), sources, target.is_logged.into())?;
        let spell =
            |expr: &Expr, name: &dyn Fn(Slot) -> String, enums: &[Enum]| Speller { enums, name }.spelled(expr, false);
        let (conformance, outcome) = (Conformance::new(&model, sources, &spell)?, &Mutex::default());
        let Opened { traces, streams, progress, is_live } = self.logs.open(logs)?;
        let subject = Subject {
            program,
            sources,
            engine: "interpreted",
            chosen,
            traces: &traces,
            is_live,
            denied: &[],
            reopen: None,
            threads: 1,
        };
        let report = Report::new(subject, self.output, outcome, suites, conclusions);
        let (mut reporter, auditor, shapes) = (
            Reporter::with(subject, self.output, Box::new(report), out, progress),
            Auditor::new(program, chosen),
            Shapes::new(program),
        );
        let mut conformance = Some(conformance);
        let mut summary = check::run(&shapes, self.logs.job(&subject, streams, &auditor, &mut reporter), |groups| {
            groups.add(0..1, &program.outline.rules[0].seen_events, Sharding::Whole, |_, _| Follower {
                conformance: conformance.take().expect("a whole group is started once"),
                has_stopped: false,
                outcome,
            });
        });
        // A model that logs nothing has the empty log.
        summary.has_familiar_record |= !program.outline.rules[0].needs_exercise && summary.records == 0;
        let written = reporter.finish(&mut summary);
        let status = match conclusions.last().map(|conclusion| conclusion.verdict) {
            _ if summary.errors > 0 => Status::NotJudged,
            Some(Verdict::Holds) => Status::Fine,
            Some(Verdict::Violated) => Status::Violated,
            Some(Verdict::Incomplete) => Status::NothingRead,
            Some(Verdict::Unknown) | None => Status::NotJudged,
        };
        status.after(written)
    }
}
