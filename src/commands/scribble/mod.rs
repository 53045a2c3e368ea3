//! Scribble's commands.

use tracemon_runtime::Compiled;

use super::{Failure, Out, Status};

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: &Command, _compiled: &'static [Compiled], _out: Out) -> Result<Status, Failure> {
    match *command {}
}

/// Runs a command line that is spelled as for Scribble's own tools, if it is one.
pub fn run_scripted(_arguments: &[std::ffi::OsString], _out: Out) -> Option<Result<Status, Failure>> {
    None
}
