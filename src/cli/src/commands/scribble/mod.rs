//! Scribble's commands.

mod find;
mod project;
mod scripted;
mod simulate;

use std::collections::BTreeMap;
use std::path::Path;

pub use find::{ImportPath, Target, files_below};
pub use scripted::run_scripted;
use tracemon_compiler::scribble::{Analysis, Safety};

use super::{Failure, Out, Status, load};
use crate::style::counted;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Writes each role's part of a Scribble module to MODULE_ROLE.scr
    Project(project::Arguments),
    /// Checks Scribble's .trace files against their protocols
    Simulate(simulate::Arguments),
}

pub fn run(command: &Command, out: Out) -> Result<Status, Failure> {
    match command {
        Command::Project(arguments) => project::run(arguments, out),
        Command::Simulate(arguments) => simulate::run(arguments, out),
    }
}

/// What `validate` and `project` need to know of Scribble modules.
#[derive(clap::Args, Clone, Default)]
pub struct Validation {
    #[command(flatten)]
    pub import_path: ImportPath,
    /// Assumes that a Scribble role which chooses again and again takes each branch in the end
    #[arg(long)]
    fair: bool,
}

impl Validation {
    /// Validates a module, and prints its errors.
    pub fn validate(&self, target: &Target) -> Result<(Analysis, Status), Failure> {
        let mut options = self.import_path.options()?;
        (options.is_fair, options.found_as) = (self.fair, target.name.clone());
        let analysis = target.read(&options)?.validated(&options);
        load::print(&analysis.diagnostics, &analysis.sources);
        let status = |code| if code == Some("limit") { Status::NotJudged } else { Status::Violated };
        // One fault makes it invalid, whatever else is too large to be judged.
        let status = analysis.diagnostics.sorted().iter().map(|error| status(error.code)).min().unwrap_or(Status::Fine);
        Ok((analysis, status))
    }

    /// The same for a file's path or a module's name.
    fn validate_named(&self, given: &Path) -> Result<(Analysis, Status), Failure> {
        self.validate(&self.import_path.target(given)?)
    }

    /// What a valid module holds, and what "valid" means for it.
    pub fn summary(&self, analysis: &Analysis) -> String {
        let protocols = &analysis.module().protocols;
        let count = counted(protocols.len() as u64, "protocol");
        if protocols.iter().any(|protocol| protocol.at.is_some()) {
            return format!("{count}; local, so only names are checked");
        }
        let dialect = analysis.modules.old_construct(0).map(|old| {
            let (path, line) = (&analysis.sources.files[old.span.file as usize].path, analysis.sources.line(old.span));
            let place = if old.span.file == 0 { format!("line {line}") } else { format!("{path}:{line}") };
            format!("by the rules of Scribble 0.3, since {place} has {}", old.what)
        });
        let plain = analysis.module().is_plain.then(|| "no `module` line, so any name is a type, as in nuscr".into());
        let fairness = self.fair.then(|| "if choices are fair".into());
        [count]
            .into_iter()
            .chain(plain)
            .chain(dialect)
            .chain(safety(analysis))
            .chain(fairness)
            .collect::<Vec<_>>()
            .join("; ")
    }
}

/// How far the check of safety and progress has come with the module's own protocols. It names them if they differ.
fn safety(analysis: &Analysis) -> Vec<String> {
    let mut groups: BTreeMap<Safety, Vec<String>> = BTreeMap::new();
    for &(id, safety) in analysis.safety.iter().filter(|each| each.0.module == 0) {
        groups.entry(safety).or_default().push(format!("`{}`", analysis.modules.protocol(id).name.text));
    }
    let describe = |(safety, names): (&Safety, &Vec<String>)| {
        let whose = if groups.len() > 1 { format!("{}: ", names.join(", ")) } else { String::new() };
        match safety {
            Safety::AnyLength => format!("{whose}safe with queues of any length"),
            Safety::UpTo(length) => format!("{whose}safe with queues of up to {}", counted(*length as u64, "message")),
            Safety::Unchecked(construct) => format!("{whose}no check of safety or progress, because of `{construct}`"),
        }
    };
    groups.iter().rev().map(describe).collect()
}
