//! The logs that `check` and `conform` are given: which belong together, and how they are opened.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::ProgressBar;
use quick_junit::TestSuite;
use tracemon_compiler::Program;
use tracemon_runtime::check::{Job, Sink};
use tracemon_runtime::read::{Audits, Schema};

use super::interrupt::on_interrupt;
use super::load::size;
use super::reading::Reading;
use super::{Failure, Out, Status, sources};
use crate::input::{Ending, Stream, Trace, glob, rotation};
use crate::report::{Output, Subject, junit};
use crate::style::{self, Plain};

#[derive(clap::Args)]
pub struct Logs {
    #[command(flatten)]
    pub reading: Reading,
    /// Keeps reading as the log grows, through rotation, until Ctrl-C
    #[arg(long)]
    pub follow: bool,
    /// Checks the traces as one, in the order of their stamps
    #[arg(long)]
    pub merge: bool,
    /// The results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// The most memory that the check may hold [default: 4G, and at most three quarters of the machine's or the cgroup's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
}

/// A log's source, and its files.
pub type Log<'a> = (&'a Schema, Vec<&'a Path>);

pub struct Opened {
    pub traces: Vec<Trace>,
    pub streams: Vec<Stream>,
    pub progress: ProgressBar,
    pub is_live: bool,
}

impl Opened {
    /// For streams whose reading shows no progress.
    pub fn without_progress(traces: Vec<Trace>, streams: Vec<Stream>) -> Self {
        Self { traces, streams, progress: no_progress(), is_live: false }
    }
}

/// A bar that is never shown. To make one takes a tenth of the time for a small trace.
fn no_progress() -> ProgressBar {
    thread_local!(static FINISHED: ProgressBar = {
        let progress = ProgressBar::hidden();
        progress.finish_and_clear();
        progress
    });
    FINISHED.with(ProgressBar::clone)
}

/// A trace of no more bytes than this is not worth a second thread.
pub const SMALL: u64 = 256 << 10;

pub static INTERRUPTED: AtomicBool = AtomicBool::new(false);

impl Logs {
    /// For each source, its files among the `given` arguments.
    pub fn paths(&self, program: &Program, given: &[PathBuf], chosen: &[bool]) -> Result<Vec<Vec<PathBuf>>, Failure> {
        let mut paths = vec![Vec::new(); program.outline.sources.len()];
        for trace in &self.expanded(program, given)? {
            let (schema, path) = self.reading.source_of(program, trace)?;
            paths[schema.number].push(path);
        }
        sources::refuse_missing(program, chosen, |source| !paths[source].is_empty())?;
        Ok(paths)
    }

    /// The arguments, with the files that each pattern matches. Where logs are followed, it may match none yet.
    pub fn expanded(&self, program: &Program, given: &[PathBuf]) -> Result<Vec<PathBuf>, String> {
        let mut all = Vec::new();
        for argument in given {
            let is_source = |name: &str| !name.is_empty() && program.outline.sources.iter().any(|it| it.name == name);
            let named = argument.to_str().and_then(|text| text.split_once('=')).filter(|it| is_source(it.0));
            let path = named.map_or(argument.as_path(), |it| Path::new(it.1));
            let files = if glob::is_pattern(path) { glob::files(path)? } else { vec![path.into()] };
            if files.is_empty() && !self.follow {
                return Err(format!("no file matches {}", path.display()));
            }
            all.extend(
                files
                    .into_iter()
                    .map(|file| named.map_or(file.clone(), |it| format!("{}={}", it.0, file.display()).into())),
            );
        }
        Ok(all)
    }

    /// The logs that those files make, and whether they are merged into one trace.
    pub fn sorted<'a>(&self, program: &'a Program, paths: &'a [Vec<PathBuf>]) -> Result<(Vec<Log<'a>>, bool), String> {
        let each = program.outline.sources.iter().zip(paths);
        let mut logs: Vec<Log> = each
            .flat_map(|(schema, paths)| rotation::logs(paths).into_iter().map(move |files| (schema, files)))
            .collect();
        let merges = self.merge || !program.outline.sources[0].name.is_empty();
        if merges {
            // The order of the logs decides between equal stamps, so it must not be that of the arguments.
            logs.sort_by_key(|(schema, files)| (schema.number, files.last().map(|file| (file.file_name(), *file))));
        }
        self.refuse_conflicts(program, &paths.iter().flatten().collect::<Vec<_>>(), logs.len(), merges)?;
        Ok((logs, merges))
    }

    fn refuse_conflicts(&self, program: &Program, paths: &[&PathBuf], logs: usize, merges: bool) -> Result<(), String> {
        Err(if self.follow && !merges && logs > 1 {
            "`--follow` never gets past the first trace; add `--merge` to follow them as one"
        } else if (self.merge || merges && logs > 1) && !program.outline.has_stamps && !self.reading.is_monpoly() {
            "`--merge` orders records by their stamps, but no event has a `time` field"
        } else if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
            "standard input can be read only once"
        } else if paths.len() > u16::MAX.into() && (merges || logs < paths.len()) {
            "at most 65,535 files can be checked as one trace"
        } else {
            return Ok(());
        }
        .into())
    }

    /// Sets the limit on memory, and lets Ctrl-C end a followed log.
    pub fn start(&self) -> Result<(), String> {
        crate::memory::set_limit(self.max_memory.unwrap_or_else(crate::memory::for_rules));
        if self.follow {
            on_interrupt(|| INTERRUPTED.store(true, Ordering::Relaxed)).map_err(|error| error.to_string())?;
        }
        Ok(())
    }

    pub fn open(&self, logs: &[Log]) -> Result<Opened, Failure> {
        // While standard error is held back, no bar may be drawn there.
        let progress = if style::holds_asides() { no_progress() } else { ProgressBar::hidden() };
        progress.set_length(0);
        let ending: fn() -> Ending =
            || if INTERRUPTED.load(Ordering::Relaxed) { Ending::Finish } else { Ending::NotYet };
        let opened =
            logs.iter().map(|(schema, files)| Trace::open_log(files, schema, self.follow.then_some(ending), &progress));
        let opened: Vec<_> = opened.collect::<Result<_, _>>()?;
        let (traces, streams): (Vec<Trace>, Vec<Stream>) = opened.into_iter().flatten().unzip();
        traces.iter().for_each(announce_wait);
        let is_live = self.follow || traces.iter().any(|trace| trace.file.is_none());
        Ok(Opened { traces, streams, progress, is_live })
    }

    pub fn threads(&self) -> usize {
        self.threads.map_or_else(cores, NonZeroUsize::get)
    }

    pub fn job<'a>(
        &self,
        subject: &Subject<'a>,
        streams: Vec<Stream>,
        audit: &'a dyn Audits,
        sink: &'a mut dyn Sink,
    ) -> Job<'a> {
        let Subject { program, chosen, traces, is_live, .. } = *subject;
        let readers =
            traces.iter().zip(streams).map(|(trace, stream)| self.reading.reader(program, trace, stream)).collect();
        // A second thread would wait on a pipe that the first has no more use for.
        let is_alone = is_live || traces.iter().map(|trace| trace.len.unwrap_or(0)).sum::<u64>() <= SMALL;
        let threads = if is_alone { 1 } else { self.threads() };
        Job { threads, interrupted: &INTERRUPTED, ..Job::new(&program.outline, readers, audit, sink, chosen) }
    }
}

pub fn cores() -> usize {
    // Counting them reads several files, which takes as long as checking a small trace.
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZeroUsize::get));
    *CORES
}

/// Says so if a followed log does not exist, since its name may be misspelt.
pub fn announce_wait(trace: &Trace) {
    if trace.followed.as_ref().is_some_and(|log| !log.lock().exists()) {
        style::aside(format_args!("note: waiting for {}, which does not exist yet", Plain(&trace.name)));
    }
}

/// The logs of each check.
pub fn each_check<'l, 'a>(logs: &'l [Log<'a>], merges: bool) -> std::slice::Chunks<'l, Log<'a>> {
    logs.chunks(if merges { logs.len() } else { 1 })
}

/// Runs `check` on each group of logs. It leaves in `checks` those that it did not get to.
pub fn check_all(
    output: Output,
    checks: &mut std::slice::Chunks<Log>,
    out: Out,
    mut check: impl FnMut(&[Log], &mut Vec<TestSuite>, Out) -> Result<Status, Failure>,
) -> Result<Status, Failure> {
    let (mut status, mut suites, all) = (Status::NothingShown, Vec::new(), checks.len());
    while checks.len() > 0 {
        if checks.len() < all && output == Output::Text {
            writeln!(out).map_err(|error| Failure::Output(error, status.max(Status::NotJudged)))?;
        }
        let (logs, is_last) = (checks.next().unwrap_or_default(), checks.len() == 0);
        status = status.max(match check(logs, &mut suites, out) {
            Ok(status) => status,
            // What is left unchecked must not pass for fine.
            Err(Failure::Output(error, found)) => {
                let found = status.max(found);
                return Err(Failure::Output(
                    error,
                    if is_last || found > Status::NothingRead { found } else { Status::NotJudged },
                ));
            }
            Err(failure) => {
                suites.extend(unread_suite(&failure, logs[0].1[0]));
                failure.report()
            }
        });
    }
    if output == Output::Junit {
        status.after(junit::write(suites, out))?;
    }
    Ok(status)
}

fn unread_suite(failure: &Failure, path: &Path) -> Option<TestSuite> {
    let Failure::Message(message) = failure else { return None };
    let mut suite = junit::suite(path.display());
    junit::add_case(&mut suite, "reading", junit::Outcome::Error, message, b"");
    Some(suite)
}
