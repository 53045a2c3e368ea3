//! The commands for setting tracemon up.

mod manual;

use std::path::{Path, PathBuf};

use clap::CommandFactory;
use indicatif::ProgressBar;
use tracemon_runtime::Compiled;
use tracemon_runtime::read::Input;

use super::{Cli, Failure, Out, Status};
use crate::input::Trace;
use crate::style;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prints a first .mon file for a log
    Init {
        /// A text, CSV or JSON log, or - for standard input; gzip and zstd are unpacked
        sample: PathBuf,
    },
    /// Serves an editor as the language server for .mon and .scr files
    Lsp {
        /// Some editors pass this; the server always uses standard input and output
        #[arg(long, hide = true)]
        stdio: bool,
    },
    /// Prints the script that completes tracemon's commands in a shell
    Completions {
        #[arg(value_enum)]
        shell: clap_complete::Shell,
    },
    /// Prints the manual page, for `man -l -`
    Man,
}

pub fn run(command: &Command, _compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    match command {
        Command::Init { sample } => init(sample, out)?,
        Command::Completions { shell } => {
            // The generator panics if it cannot write, as after `| head`.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "tracemon", &mut script);
            out.write_all(&script)?;
        }
        Command::Lsp { .. } => tracemon_lsp::serve()?,
        Command::Man => manual::write(Cli::command(), out)?,
    }
    Ok(Status::Fine)
}

fn init(sample: &Path, out: Out) -> Result<(), Failure> {
    let (trace, stream) = Trace::open(sample, &tracemon_runtime::read::Schema::default(), &ProgressBar::hidden())?;
    let written = crate::init::write(&trace.name, stream, trace.input() == Some(Input::Csv));
    let written = written.map_err(|cause| format!("cannot make a draft for {}: {cause}", trace.name))?;
    for warning in &written.warnings {
        style::warning(warning);
    }
    Ok(out.write_all(written.text.as_bytes())?)
}
