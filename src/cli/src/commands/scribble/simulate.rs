//! `tracemon simulate`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use quick_junit::TestSuite;
use serde_json::json;
use tracemon_compiler::did_you_mean;
use tracemon_compiler::scribble::{Action, RoleMachine, is_projection};

use super::{ImportPath, files_below};
use crate::commands::{Failure, Out, Status, load};
use crate::report::{self, Output, junit};
use crate::scribble::trace::{Simulator, Trace};
use crate::scribble::{Expectation, Outcome, Simulation, simulate};
use crate::style::{self, BAD, GOOD, Plain, UNSURE, counted};

#[derive(clap::Args)]
pub struct Arguments {
    /// .trace files, or folders that hold them at any depth
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    pub output: Output,
    #[command(flatten)]
    pub import_path: ImportPath,
}

pub fn run(arguments: &Arguments, out: Out) -> Result<Status, Failure> {
    let mut files = Vec::new();
    for path in &arguments.paths {
        let found = if path.is_dir() { files_below(path, "trace")? } else { vec![path.clone()] };
        if found.is_empty() {
            return Err(format!("{} holds no .trace file", path.display()).into());
        }
        files.extend(found);
    }
    let (mut status, mut suites, mut lines) = (Status::Fine, Vec::new(), Vec::new());
    for (done, file) in files.iter().enumerate() {
        let mut suite = junit::suite(file.display());
        status = run_file(file, arguments, &mut suite, &mut lines).unwrap_or_else(|failure| {
            let message = if let Failure::Message(text) = &failure { text } else { "a module has errors" };
            junit::add_case(&mut suite, "reading", junit::Outcome::Error, message, b"");
            failure.report()
        });
        suites.push(suite);
        if status != Status::Fine {
            let left = (files.len() - done - 1) as u64;
            if left > 0 {
                style::aside(format_args!(
                    "stopped at {}, with {} not run",
                    Plain(file.display()),
                    counted(left, "file")
                ));
            }
            break;
        }
    }
    if arguments.output == Output::Junit {
        junit::write(suites, &mut lines)?;
    }
    status.after(out.write_all(&lines))
}

fn run_file(file: &Path, arguments: &Arguments, suite: &mut TestSuite, out: &mut Vec<u8>) -> Result<Status, Failure> {
    let trace = Trace::read(file)?;
    let mut import_path = ImportPath { folders: arguments.import_path.folders.clone() };
    if import_path.chosen().is_empty() {
        let whole = std::path::absolute(file).unwrap_or(file.into());
        import_path.folders = whole.ancestors().skip(1).chain([Path::new(".")]).map(PathBuf::from).collect();
    }
    let mut machines = Vec::new();
    for (role, simulator) in trace.roles.iter().filter_map(|role| Some((role, role.simulator.as_ref()?))) {
        machines.push((role, machine(file, simulator, &import_path)?));
    }
    let simulation = simulate(&trace, &Vec::from_iter(machines.iter().map(|(role, machine)| (*role, machine))));
    if simulation.outcomes.iter().all(|outcome| matches!(outcome, Outcome::Unseen)) {
        return Err(format!("{}: no step is checked: {}", file.display(), why_unchecked(&trace)).into());
    }
    let report = Report { file, trace: &trace, simulation: &simulation };
    match arguments.output {
        Output::Text => report.text(out)?,
        Output::Json | Output::Both => report.json(out)?,
        Output::Junit => report.junit(suite),
    }
    Ok(if report.failures() > 0 { Status::Violated } else { Status::Fine })
}

fn why_unchecked(trace: &Trace) -> String {
    let checked = trace.roles.iter().filter(|role| role.simulator.is_some());
    match (trace.steps.first(), &Vec::from_iter(checked.map(|role| format!("`{}`", role.name)))[..]) {
        (None, _) => "it has no `steps`".into(),
        (_, []) => "none of its `roles` has a `simulator`".into(),
        (Some(first), names) => format!(
            "none is from or to {}, as `roles` spells it; the first is from `{}` to `{}`",
            names.join(" or "),
            first.from_role,
            first.to_roles.join("`, `")
        ),
    }
}

/// From the role's own module if there is one, and else from the global one.
fn machine(file: &Path, simulator: &Simulator, import_path: &ImportPath) -> Result<RoleMachine, Failure> {
    let (Simulator { module, protocol, role, .. }, options) = (simulator, import_path.options()?);
    let target = import_path.module(&format!("{module}_{role}")).or_else(|| import_path.module(module));
    let target = target.ok_or_else(|| format!("{}: {}", file.display(), import_path.not_found(module)))?;
    let analysis = target.read(&options)?;
    if let Some(global) = import_path.module(module).filter(|global| global.path != target.path) {
        let fresh = global.read(&options).ok().and_then(|it| it.projections().find(|it| it.role == *role));
        let text = &analysis.sources.files[0].text;
        if fresh.is_some_and(|fresh| is_projection(text, &fresh) && fresh.text.trim() != text.trim()) {
            let (local, global) = (target.path.display(), global.path.display());
            style::warning(format_args!("{local} is used, and is not what {global} now projects to"));
        }
    }
    let lacks = |what: String, name: &str, known: Vec<&str>| {
        let hint = did_you_mean(name, known).map(|hint| format!("; {hint}")).unwrap_or_default();
        Failure::Message(format!("{}: {} has no {what}{hint}", file.display(), target.path.display()))
    };
    let machines = match analysis.protocol(protocol) {
        _ if analysis.diagnostics.has_errors() => Err(analysis.diagnostics.clone()),
        Some(id) => analysis.monitors(id),
        None => {
            let known = analysis.module().protocols.iter().map(|it| &*it.name.text).collect();
            return Err(lacks(format!("protocol `{protocol}`"), protocol, known));
        }
    };
    let mut machines = machines.map_err(|diagnostics| {
        load::print(&diagnostics, &analysis.sources);
        Failure::Reported
    })?;
    match machines.iter().position(|machine| machine.role == *role) {
        Some(at) => Ok(machines.swap_remove(at)),
        None => {
            Err(lacks(format!("role `{role}` in `{protocol}`"), role, machines.iter().map(|it| &*it.role).collect()))
        }
    }
}

/// An action with its types as a trace must spell them.
fn spelled(action: &Action) -> String {
    let mut action = action.clone();
    action.message.payload.retain_mut(|payload| {
        payload.name = payload.external.as_ref().map(|name| format!("\"{name}\"")).unwrap_or_default();
        payload.external.is_some()
    });
    action.phrase("")
}

fn expected_actions(expectation: &Expectation) -> Vec<String> {
    expectation.actions.iter().map(|action| spelled(action)).collect()
}

/// Why a step has failed, if it has.
fn cause(outcome: &Outcome) -> Option<String> {
    match outcome {
        Outcome::Unseen | Outcome::Passed => None,
        Outcome::Accepted(role) => Some(format!("{role} accepted this step, which must be refused")),
        Outcome::Refused(Expectation { role, actions }) if actions.is_empty() => Some(format!("{role} has finished")),
        Outcome::Refused(it) => Some(format!("{} expected to {}", it.role, expected_actions(it).join(", or "))),
    }
}

fn what_is_left(expectation: &Expectation) -> String {
    match &expected_actions(expectation)[..] {
        [] => format!("{} cannot go on", expectation.role),
        actions => format!("{} has yet to {}", expectation.role, actions.join(", or ")),
    }
}

struct Report<'a> {
    file: &'a Path,
    trace: &'a Trace,
    simulation: &'a Simulation<'a>,
}

impl Report<'_> {
    fn failures(&self) -> usize {
        self.simulation.outcomes.iter().filter(|outcome| outcome.is_failure()).count()
    }

    /// The lines that Scribble prints, which scripts read; with more after them.
    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "\nSimulate: {}", Plain(self.file.display()))?;
        for (step, outcome) in self.trace.steps.iter().zip(&self.simulation.outcomes) {
            match cause(outcome) {
                Some(cause) => writeln!(out, "\t{BAD}FAILED{BAD:#}: {}\n\t\t{}", Plain(step), Plain(cause))?,
                None => writeln!(out, "\t{GOOD}SUCCESSFUL{GOOD:#}: {}", Plain(step))?,
            }
            if let Outcome::Unseen = outcome {
                writeln!(out, "\t\t{UNSURE}not checked{UNSURE:#}: none of its roles has a simulator")?;
            }
            writeln!(out)?;
        }
        for role in &self.simulation.unfinished {
            writeln!(out, "\t{UNSURE}unfinished{UNSURE:#}: {}", Plain(what_is_left(role)))?;
        }
        Ok(())
    }

    fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        let (file, Simulation { outcomes, unfinished }) = (self.file.to_string_lossy(), self.simulation);
        for (at, (step, outcome)) in self.trace.steps.iter().zip(outcomes).enumerate() {
            let (role, expected) = match outcome {
                Outcome::Unseen | Outcome::Passed => continue,
                Outcome::Refused(expectation) => (expectation.role, Some(expected_actions(expectation))),
                Outcome::Accepted(role) => (*role, None),
            };
            let (text, message) = (step.to_string(), cause(outcome));
            let object = json!({
                "type": "violation", "file": file, "step": at + 1, "text": text,
                "role": role, "expected": expected, "message": message,
            });
            report::write_json(&object, out)?;
        }
        let verdict = if self.failures() > 0 { "failed" } else { "passed" };
        let unchecked = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Unseen)).count();
        let unfinished =
            Vec::from_iter(unfinished.iter().map(|it| json!({"role": it.role, "expected": expected_actions(it)})));
        let (steps, failed) = (outcomes.len(), self.failures());
        let object = json!({
            "type": "summary", "file": file, "verdict": verdict,
            "steps": steps, "failed": failed, "unchecked": unchecked, "unfinished": unfinished,
        });
        report::write_json(&object, out)
    }

    fn junit(&self, suite: &mut TestSuite) {
        for (at, (step, outcome)) in self.trace.steps.iter().zip(&self.simulation.outcomes).enumerate() {
            let (outcome, message) = match (cause(outcome), outcome) {
                (Some(cause), _) => (junit::Outcome::Failed, cause),
                (None, Outcome::Unseen) => (junit::Outcome::Skipped, "none of its roles has a simulator".into()),
                (None, _) => (junit::Outcome::Passed, String::new()),
            };
            junit::add_case(suite, format!("step {}: {step}", at + 1), outcome, message, b"");
        }
        for role in &self.simulation.unfinished {
            let (name, message) = (format!("{} finishes", role.role), format!("unfinished: {}", what_is_left(role)));
            junit::add_case(suite, name, junit::Outcome::Skipped, message, b"");
        }
    }
}
