//! Scribble's commands.

mod find;
mod project;
mod scripted;
mod simulate;

use std::path::Path;

pub use find::{ImportPath, Target, files_below};
pub use scripted::run_scripted;
use tracemon_compiler::scribble::Analysis;
use tracemon_runtime::Compiled;

use super::{Failure, Out, Status, load};
use crate::report::style::counted;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Writes each role's part of a Scribble module to MODULE_ROLE.scr
    Project(project::Arguments),
    /// Checks Scribble's .trace files against their protocols
    Simulate(simulate::Arguments),
}

pub fn run(command: &Command, _compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    match command {
        Command::Project(arguments) => project::run(arguments, out),
        Command::Simulate(arguments) => simulate::run(arguments, out),
    }
}

/// What `validate` and `project` need to know of Scribble modules.
#[derive(clap::Args, Clone, Default)]
pub struct Judging {
    #[command(flatten)]
    pub import_path: ImportPath,
    /// Assumes that a Scribble role which chooses again and again takes each branch in the end
    #[arg(long)]
    fair: bool,
}

impl Judging {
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
        match analysis.modules.old_construct(0) {
            _ if protocols.iter().any(|protocol| protocol.at.is_some()) => {
                format!("{count}; local, so only names are checked")
            }
            Some(old) => {
                let (path, line) =
                    (&analysis.sources.files[old.span.file as usize].path, analysis.sources.line(old.span));
                let place = if old.span.file == 0 { format!("line {line}") } else { format!("{path}:{line}") };
                format!(
                    "{count}; by the rules of Scribble 0.3, with no check of safety or progress, since {place} has {}",
                    old.what
                )
            }
            None if self.fair => format!("{count}; if choices are fair"),
            None => count,
        }
    }
}
