//! The commands for setting tracemon up.

use tracemon_runtime::Compiled;

use super::{Failure, Out, Status};

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: &Command, _compiled: &'static [Compiled], _out: Out) -> Result<Status, Failure> {
    match *command {}
}
