//! The commands for setting tracemon up.

mod manual;

use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, Failure, Out, Status};
use crate::style;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Prints a first .mon file for a log, or for several with a source for each
    Init {
        /// A log in any format that `check` reads, or - for standard input
        #[arg(value_name = "LOG", required = true)]
        logs: Vec<PathBuf>,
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

pub fn run(command: &Command, out: Out) -> Result<Status, Failure> {
    match command {
        Command::Init { logs } => init(logs, out)?,
        Command::Completions { shell } => {
            // The generator panics if it cannot write, as after `| head`.
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "tracemon", &mut script);
            out.write_all(&script)?;
        }
        Command::Lsp { .. } => {
            if let Err(cause) = tracemon_lsp::serve() {
                // LSP asks for the status 1 here.
                Failure::Message(cause).report();
                return Ok(Status::Violated);
            }
        }
        Command::Man => manual::write(Cli::command(), out)?,
    }
    Ok(Status::Fine)
}

fn init(logs: &[PathBuf], out: Out) -> Result<(), Failure> {
    let written = crate::init::write(logs)?;
    for warning in &written.warnings {
        style::warning(warning);
    }
    Ok(out.write_all(written.text.as_bytes())?)
}
