//! The command line.

mod ahead;
mod check;
mod draw;
mod events;
mod inspect;
mod interrupt;
mod load;
mod logs;
mod model;
mod reading;
mod scribble;
mod sources;
mod test;
mod tools;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

pub use check::{cluster, fed};
use clap::{Parser, Subcommand};
use tracemon_runtime::Compiled;

use crate::report::Output;
use crate::style;

/// Checks logs, and every run of a model, against the rules of a protocol.
///
/// FILE is the path of a .mon file, or the name of one that is compiled in (see `list`).
///
/// Scribble's own spellings work too: `-validate MODULE`, or `FILE.scr -fsm P R`.
///
/// Exit status: 0 no violation; 1 a violation; 2 could not judge; 3 no rule was exercised, or a search was incomplete.
#[derive(Parser)]
#[command(name = "tracemon", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Checks traces against the rules of FILE
    Check(check::Arguments),
    /// Shows which event each record becomes, and for the others the nearest miss
    Events(events::Arguments),
    /// Runs the `test` blocks
    Test(test::Arguments),
    #[command(flatten)]
    Model(model::Command),
    /// Lists the compiled-in files, with their rules, properties and features
    List,
    /// Reports every error in .mon and .scr files
    Validate(inspect::Validate),
    /// Prints the Rust that the build makes of FILE
    Generate(inspect::Generate),
    #[command(flatten)]
    Draw(draw::Command),
    #[command(flatten)]
    Scribble(scribble::Command),
    #[command(flatten)]
    Tools(tools::Command),
}

/// How a command ends. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    NothingShown,
    Fine,
    /// A trace is empty, has nothing that the file reads, or could not be followed to its end in a model. No other trace makes up for that.
    NothingRead,
    Violated,
    NotJudged,
}

impl Status {
    /// Itself, unless the output could not be `written`.
    fn after(self, written: io::Result<()>) -> Result<Self, Failure> {
        written.map(|()| self).map_err(|error| Failure::Output(error, self))
    }
}

/// Why a command could not go on.
enum Failure {
    Message(String),
    /// It has been said already.
    Reported,
    /// Standard output cannot be written. The status is what had been found by then.
    Output(io::Error, Status),
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error, Status::Fine)
    }
}

impl Failure {
    fn report(self) -> Status {
        match self {
            Self::Message(message) => style::error(message),
            Self::Reported => {}
            Self::Output(error, status) if error.kind() == io::ErrorKind::BrokenPipe => return status,
            Self::Output(error, _) => style::error(format_args!("cannot write the output: {error}")),
        }
        Status::NotJudged
    }
}

type Out<'a> = &'a mut (dyn Write + Send);

/// Runs the command that the process's arguments name, with these monitors compiled in.
pub fn main(compiled: &'static [Compiled]) -> ExitCode {
    run_as_process(&std::env::args_os().collect::<Vec<_>>(), compiled).into()
}

/// Runs a command line with the process's own streams and signals, and returns its exit status.
pub fn run_as_process(arguments: &[OsString], compiled: &'static [Compiled]) -> u8 {
    let parsed = Cli::try_parse_from(arguments);
    // Taking styles out costs more than most output does, so it is done only for a command that writes some.
    let is_plain = match parsed.as_ref().map(|cli| &cli.command) {
        Ok(Command::Check(arguments)) => matches!(arguments.output, Output::Json | Output::Both),
        Ok(Command::Events(_)) => !style::has_colour(),
        _ => false,
    };
    let buffered =
        |out: Box<dyn Write + Send>| Box::new(BufWriter::with_capacity(1 << 16, out)) as Box<dyn Write + Send>;
    let mut out = buffered(match style::has_colour() {
        _ if is_plain => Box::new(io::stdout()),
        true => Box::new(anstream::stdout()),
        // It passes on each piece between two styles by itself, and without a buffer each would be a system call.
        false => Box::new(anstream::StripStream::new(buffered(Box::new(io::stdout())))),
    });
    execute(arguments, parsed, compiled, &mut out)
}

/// Runs a command line, and returns its exit status.
pub fn run(arguments: impl IntoIterator<Item: Into<OsString> + Clone>, compiled: &'static [Compiled], out: Out) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    execute(&arguments, Cli::try_parse_from(&arguments), compiled, out)
}

/// An error in `parsed` counts only if the arguments are not those of a Scribble script either.
fn execute(arguments: &[OsString], parsed: Result<Cli, clap::Error>, compiled: &'static [Compiled], out: Out) -> u8 {
    let command = || parsed.unwrap_or_else(|error| error.exit()).command;
    let ended = scribble::run_scripted(arguments, out).unwrap_or_else(|| match command() {
        Command::Check(arguments) => check::run(&arguments, compiled, out),
        Command::Events(arguments) => events::run(&arguments, compiled, out),
        Command::Test(arguments) => test::run(&arguments, compiled, out),
        Command::Model(command) => model::run(&command, compiled, out),
        Command::List => inspect::list(compiled, out),
        Command::Validate(arguments) => inspect::validate(&arguments, compiled, out),
        Command::Generate(arguments) => inspect::generate(&arguments, compiled, out),
        Command::Draw(command) => draw::run(&command, compiled, out),
        Command::Scribble(command) => scribble::run(&command, out),
        Command::Tools(command) => tools::run(&command, out),
    });
    exit_status(ended, out)
}

/// Flushes the output, and reports a failure.
fn exit_status(ended: Result<Status, Failure>, out: Out) -> u8 {
    let flushed = ended.and_then(|status| status.after(out.flush()));
    match flushed.unwrap_or_else(Failure::report) {
        Status::Fine => 0,
        Status::Violated => 1,
        Status::NotJudged => 2,
        Status::NothingShown | Status::NothingRead => 3,
    }
}
