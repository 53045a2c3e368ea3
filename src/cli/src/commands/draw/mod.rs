//! `tracemon draw`.

mod module;
mod trace;

use std::ops::RangeInclusive;
use std::path::PathBuf;

use tracemon_compiler::automata::{Process, Rule};
use tracemon_compiler::did_you_mean;
use tracemon_runtime::Compiled;

use super::load::{self, Settings, compile_file};
use super::reading::Reading;
use super::scribble::Validation;
use super::{Failure, Out, Status};
use crate::diagram::{Format, Picture, Spec, automaton, class, pcre, scenario};
use crate::style::Plain;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prints automata, sequence diagrams, a class diagram or regular expressions
    Draw(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// A .mon file, the name of a compiled-in one, or a Scribble module
    file: PathBuf,
    /// What to draw [default: automaton, or with --trace, sequence]
    #[arg(long = "as", value_name = "KIND", value_enum)]
    kind: Option<Kind>,
    /// Only this rule, process, protocol or role; repeatable
    #[arg(long = "rule", value_name = "NAME")]
    names: Vec<String>,
    /// The format of a diagram [default: svg]
    #[arg(long, alias = "format", value_enum)]
    output: Option<Format>,
    /// Draws the events of this trace; with --rule, those that the rule names
    #[arg(long, value_name = "TRACE")]
    trace: Option<PathBuf>,
    /// The lines of the trace, as in 120-160 [default: its first 100 events]
    #[arg(long, value_name = "FIRST-LAST", value_parser = trace::lines, requires = "trace")]
    lines: Option<RangeInclusive<u64>>,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    features: load::Features,
    #[command(flatten)]
    validation: Validation,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Kind {
    /// States and transitions, with guards and actions
    Automaton,
    /// A UML sequence diagram
    Sequence,
    /// The parties as UML classes
    Class,
    /// A PCRE that finds a rule's violations, for `grep -Pzo` or `rg -UP`
    Regex,
}

pub fn run(Command::Draw(arguments): &Command, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let kind = arguments.kind.unwrap_or(if arguments.trace.is_some() { Kind::Sequence } else { Kind::Automaton });
    arguments.refuse_conflicts(kind)?;
    if let Some(target) = arguments.module() {
        return arguments.draw_module(&target, kind, out);
    }
    let compilation = compile_file(&arguments.file, &arguments.settings.settings, compiled)?;
    let mut program = arguments.features.program(&compilation)?;
    arguments.reading.apply(&mut program)?;
    out.write_all(arguments.draw(Spec::new(&program, &compilation), kind)?.as_bytes())?;
    Ok(Status::Fine)
}

impl Arguments {
    fn refuse_conflicts(&self, kind: Kind) -> Result<(), String> {
        Err(match kind {
            _ if self.trace.is_some() && kind != Kind::Sequence => {
                "a trace is drawn only `--as sequence`; `check --report` shows the edges that it covers"
            }
            Kind::Regex if self.output.is_some() => "a regular expression is text; leave out `--output`",
            Kind::Class if !self.names.is_empty() && self.module().is_none() => {
                "a class diagram shows the whole file; leave out `--rule`"
            }
            _ => return Ok(()),
        }
        .into())
    }

    fn title(&self) -> String {
        self.file.file_stem().unwrap_or_default().to_string_lossy().into()
    }

    /// Refuses a name that is not among `known`.
    fn check_names(&self, known: &[&str], noun: &str) -> Result<(), String> {
        let Some(unknown) = self.names.iter().find(|name| !known.contains(&name.as_str())) else { return Ok(()) };
        let all = if known.is_empty() { "none".into() } else { known.join(", ") };
        let hint = did_you_mean(unknown, known.iter().copied()).unwrap_or(format!("it has {all}"));
        Err(format!("{} has no {noun} `{unknown}`; {hint}", self.file.display()))
    }

    fn wants(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| wanted == name)
    }

    fn draw(&self, spec: Spec, kind: Kind) -> Result<String, String> {
        let (rules, model) = (&spec.program.rules, &spec.program.model);
        let processes = if kind == Kind::Regex || self.trace.is_some() { &[][..] } else { &model.processes };
        let known: Vec<&str> =
            rules.iter().map(|rule| &*rule.name).chain(processes.iter().map(|process| &*process.name)).collect();
        let feature_hint = if model.features.is_empty() { "" } else { "; a feature's rules need `--with`" };
        self.check_names(&known, if processes.is_empty() { "rule" } else { "rule or process" })
            .map_err(|error| error + feature_hint)?;
        let rules: Vec<&Rule> = rules.iter().filter(|rule| self.wants(&rule.name)).collect();
        let processes: Vec<&Process> = processes.iter().filter(|process| self.wants(&process.name)).collect();
        let picture = match (kind, &self.trace) {
            (_, Some(trace)) => Picture::Sequences(vec![self.draw_trace(spec, trace)?]),
            (Kind::Class, _) if !spec.program.events.is_empty() || !processes.is_empty() => {
                Picture::Classes(vec![class::of_file(spec, &self.title())])
            }
            _ if known.is_empty() => return Err(format!("{} has no rules to draw{feature_hint}", self.file.display())),
            (Kind::Regex, _) => return self.expressions(spec, &rules),
            (Kind::Sequence, _) => {
                let processes = processes.iter().map(|process| scenario::of_process(spec, process));
                Picture::Sequences(
                    processes.chain(rules.iter().flat_map(|rule| scenario::of_rule(spec, rule))).collect(),
                )
            }
            _ => {
                let processes = processes.iter().map(|process| automaton::of_process(spec, process));
                Picture::Automata(
                    processes.chain(rules.iter().flat_map(|rule| automaton::of_rule(spec, rule, None))).collect(),
                )
            }
        };
        picture.write(self.output.unwrap_or_default(), &self.title())
    }

    /// One rule's expression alone, so that a shell can pass it on. Otherwise each under its name.
    fn expressions(&self, spec: Spec, rules: &[&Rule]) -> Result<String, String> {
        let written: Vec<_> = rules.iter().map(|rule| (&rule.name, pcre::of_rule(spec, rule))).collect();
        let refusal = |(name, written): &(&String, Result<String, String>)| {
            written.as_ref().err().map(|cause| format!("`{name}` has no regular expression: {cause}"))
        };
        let are_all_refused = written.iter().all(|each| each.1.is_err());
        if let Some(refusal) = written.iter().find_map(refusal).filter(|_| are_all_refused || !self.names.is_empty()) {
            return Err(
                refusal + if written.len() > 1 && are_all_refused { ". No other rule has one either" } else { "" }
            );
        }
        let entry = |each: &(&String, Result<String, String>)| match &each.1 {
            Ok(text) if written.len() == 1 => format!("{text}\n"),
            Ok(text) => format!("# {}\n{text}\n", each.0),
            Err(_) => format!("# {}\n", Plain(refusal(each).unwrap_or_default())),
        };
        Ok(written.iter().map(entry).collect::<Vec<_>>().join("\n"))
    }
}
