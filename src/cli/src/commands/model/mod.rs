//! The commands for models: `explore`, `interactions`, `run` and `conform`.

mod conform;
mod explore;
mod interactions;
mod page;
mod run;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracemon_compiler::Compilation;
use tracemon_explorer::found::Verdict;
use tracemon_explorer::{Engines, Resources};
use tracemon_runtime::Compiled;

use super::interrupt::on_interrupt;
use super::load::{self, Engine, Features, Settings, size};
use super::{Failure, Out, Status};
use crate::report::Output;
use crate::style;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Checks every run of a model
    Explore(explore::Arguments),
    /// Finds the pairs of a model's features that break each other
    Interactions(interactions::Arguments),
    /// Prints one random run of a model as a trace, or a few runs that take every handler
    Run(run::Arguments),
    /// Checks that some run of a model logs the events of a trace
    Conform(conform::Arguments),
}

pub fn run(command: &Command, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    match command {
        Command::Explore(arguments) => explore::run(arguments, compiled, out),
        Command::Interactions(arguments) => interactions::run(arguments, compiled, out),
        Command::Conform(arguments) => conform::run(arguments, compiled, out),
        Command::Run(arguments) => run::run(arguments, compiled, out),
    }
}

#[derive(clap::Args)]
struct Model {
    /// A .mon file with processes, or the name of a compiled-in one
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

impl Model {
    fn load(&self, compiled: &'static [Compiled]) -> Result<Compilation, Failure> {
        let compilation = load::compile_file(&self.file, &self.settings.settings, compiled)?;
        if compilation.program.as_ref().ok_or(Failure::Reported)?.model.processes.is_empty() {
            return Err(format!(
                "{} has no `process`, so it is no model; `tracemon check` checks a trace against its rules",
                self.file.display()
            )
            .into());
        }
        Ok(compilation)
    }
}

/// A message, or diagnostics that have been rendered.
fn refusal(cause: String) -> Failure {
    let Some(rendered) = cause.strip_prefix("error: ") else { return Failure::Message(cause) };
    style::error_lines(rendered);
    Failure::Reported
}

/// The options of every command that searches.
#[derive(clap::Args, Default)]
struct Search {
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    #[command(flatten)]
    page: page::Page,
    /// Proves `always` properties and `never` rules for any size of this symmetric type
    #[arg(long, value_name = "TYPE")]
    for_any: Option<String>,
    /// No reductions and no early stop, so that counts are exact
    #[arg(long)]
    no_reduce: bool,
    /// The results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Insists on one engine [default: generated code, unless the model is tiny or there is no rustc]
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    /// The search stops here, as incomplete [default: three quarters of the machine's or the cgroup's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
}

fn cache() -> Option<PathBuf> {
    dirs::cache_dir().map(|all| all.join("tracemon"))
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

impl Search {
    /// Runs `search`, which may tell the user how far it has come.
    fn run<T>(
        &self,
        search: impl FnOnce(&Resources, &(dyn Fn(&dyn Fn() -> String) + Sync)) -> Result<T, String>,
    ) -> Result<T, Failure> {
        // A second Ctrl-C is for what cannot stop by itself.
        let _ = on_interrupt(|| {
            if INTERRUPTED.swap(true, Relaxed) {
                std::process::exit(130)
            }
        });
        let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::stderr_with_hz(5));
        bar.set_style(ProgressStyle::with_template("{wide_msg} {elapsed}").expect("a valid template"));
        let show_progress = |text: &dyn Fn() -> String| {
            if !bar.is_hidden() && bar.elapsed() > Duration::from_millis(700) {
                bar.set_message(text());
            }
        };
        let (engines, warned) =
            (Engines::new(self.engine.map(|engine| engine == Engine::Compiled), cache()), Once::new());
        let warn = || {
            if let Some(cause) = engines.failure() {
                warned.call_once(|| style::warning(format_args!("{cause}; the slower interpreter runs the model")));
            }
        };
        let progress = |states, depth: usize, is_violated| {
            warn();
            let found = if is_violated { "; a violation is found, and Ctrl-C shows it" } else { "" };
            let memory = || tracemon_runtime::display::Bytes(crate::memory::used() as u64);
            show_progress(&|| {
                format!(
                    "{}, depth {}, {}{found}",
                    style::counted(states, "state"),
                    style::Count(depth as u64),
                    memory()
                )
            });
        };
        let resources = Resources {
            threads: self.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get),
            max_memory: self.max_memory.unwrap_or_else(crate::memory::for_search),
            used_memory: || crate::memory::used() as u64,
            engines: &engines,
            interrupted: &INTERRUPTED,
            progress: &progress,
        };
        let found = search(&resources, &show_progress);
        bar.finish_and_clear();
        warn();
        found.map_err(refusal)
    }
}

fn status(verdict: Verdict) -> Status {
    match verdict {
        Verdict::Holds => Status::Fine,
        Verdict::Incomplete => Status::NothingShown,
        Verdict::Violated => Status::Violated,
    }
}
