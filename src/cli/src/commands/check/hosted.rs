//! What is common to the checks that run as a [`Task`] within another program, their *host*.

use std::ffi::OsString;
use std::io::{self, BufWriter};
use std::num::NonZeroUsize;

use clap::parser::ValueSource;
use clap::{Args, FromArgMatches};

use super::Arguments;
use crate::commands::{Failure, Out, Status, exit_status};
use crate::style;
use crate::task::{Port, Task};

/// The options that every host takes, which say how records are read and checked. The others concern files or the process.
const COMMON_OPTIONS: [&str; 12] = [
    "output",
    "set",
    "with",
    "rule",
    "open-end",
    "max-skew",
    "deny",
    "input",
    "timezone",
    "envelope",
    "max-record",
    "max-memory",
];

/// Runs `work` as a task, which ends as a command does.
pub fn start(work: impl FnOnce(&Port, Out) -> Result<Status, Failure> + Send + 'static) -> io::Result<Task> {
    Task::start(|port| {
        let out = &mut BufWriter::new(port.clone());
        exit_status(work(port, out), out)
    })
}

/// Reads the `words` after `tracemon check`. Errors speak of `host`, which takes the `extra` options beside the common ones.
pub fn parse(words: &[OsString], host: &str, extra: &[&str]) -> Result<Arguments, Failure> {
    let command = Arguments::augment_args(clap::Command::new("tracemon check").no_binary_name(true));
    let refuse = |error: clap::Error| {
        style::aside(error.to_string().trim_end());
        Failure::Reported
    };
    let matches = command.clone().try_get_matches_from(words).map_err(refuse)?;
    let is_given = |it: &&clap::Arg| matches.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut given = command.get_arguments().filter(is_given).filter_map(clap::Arg::get_long);
    if let Some(option) = given.find(|option| !COMMON_OPTIONS.contains(option) && !extra.contains(option)) {
        return Err(format!("{host} does not take the option `--{option}`").into());
    }
    let mut arguments = Arguments::from_arg_matches(&matches).map_err(refuse)?;
    // A task's messages and its memory are those of its one thread.
    arguments.logs.threads = Some(NonZeroUsize::MIN);
    Ok(arguments)
}
