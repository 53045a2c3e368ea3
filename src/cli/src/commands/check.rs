//! `tracemon check`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use indicatif::ProgressBar;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use tracemon_compiler::{Program, did_you_mean};
use tracemon_interpreter as interpreter;
use tracemon_interpreter::audit::Auditor;
use tracemon_runtime::Compiled;
use tracemon_runtime::check::Job;
use tracemon_runtime::read::{Schema, field};

use super::interrupt::on_interrupt;
use super::load::{Engine, Features, Monitor, Settings, size};
use super::reading::Reading;
use super::{Failure, Out, Status, sources};
use crate::diagram::Spec;
use crate::input::{Replay, Stream, Trace, rotation};
use crate::page::Destination;
use crate::page::check::Page;
use crate::report::findings::Findings;
use crate::report::{self, Output, Reporter, Subject};
use crate::style::Plain;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .mon file, or the name of a compiled-in one
    file: PathBuf,
    /// The traces, each checked on its own, but a log together with its rotations; gzip and zstd are unpacked. For a file with sources, each is SOURCE=TRACE or fits only one, and all are merged
    #[arg(value_name = "TRACE", default_value = "-")]
    traces: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    output: Output,
    /// Also writes one self-contained page, with diagrams
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    features: Features,
    /// Checks only this rule; repeatable
    #[arg(long = "rule", value_name = "NAME")]
    rules: Vec<String>,
    /// The trace was cut from a longer run: open obligations are pending, not violated
    #[arg(long)]
    open_end: bool,
    /// How far a stamp may be behind an earlier one [default: a tenth of the shortest duration, at most 1m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    max_skew: Option<i64>,
    #[command(flatten)]
    reading: Reading,
    /// Keeps reading as the log grows, through rotation, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// Checks the traces as one, in the order of their stamps
    #[arg(long)]
    merge: bool,
    /// The results do not depend on it [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Insists on one engine
    #[arg(long, value_enum)]
    engine: Option<Engine>,
    /// The most memory that rules may hold [default: 4G, and at most three quarters of the machine's or the cgroup's]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
}

fn duration(text: &str) -> Result<i64, String> {
    field::duration("", if text == "0" { b"0s" } else { text.as_bytes() })
        .map_err(|_| "expected a duration such as 250ms or 2s".into())
}

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    // Only the interpreter notes the edges that a trace takes.
    let engine = arguments.engine.or(arguments.report.as_ref().map(|_| Engine::Interpreted));
    let mut monitor = Monitor::load_with(&arguments.file, &arguments.settings, &arguments.features, engine, compiled)?;
    let chosen = arguments.chosen(&monitor.program)?;
    arguments.reading.apply(&mut monitor.program)?;
    let program = &monitor.program;
    let given = arguments.traces.iter().map(|trace| arguments.reading.source_of(program, trace));
    let (schemas, paths): (Vec<&Schema>, Vec<PathBuf>) = given.collect::<Result<_, _>>()?;
    sources::refuse_missing(program, &chosen, |source| schemas.iter().any(|schema| schema.number == source))?;
    let of_source = |own: &Schema| {
        paths.iter().zip(&schemas).filter(|it| it.1.number == own.number).map(|it| it.0.clone()).collect()
    };
    let by_source: Vec<Vec<PathBuf>> = program.outline.sources.iter().map(of_source).collect();
    let each = program.outline.sources.iter().zip(&by_source);
    let mut logs: Vec<Log> =
        each.flat_map(|(schema, paths)| rotation::logs(paths).into_iter().map(move |files| (schema, files))).collect();
    let merges = arguments.merge || !program.outline.sources[0].name.is_empty();
    if merges {
        // The order of the logs decides between equal stamps, so it must not be that of the arguments.
        logs.sort_by_key(|(schema, files)| (schema.number, files.last().map(|file| (file.file_name(), *file))));
    }
    arguments.refuse_conflicts(program, &paths, logs.len(), merges)?;
    let spec = Spec { program: &monitor.program, sources: &monitor.sources, declarations: &monitor.declarations };
    let destination = arguments.report.as_ref().map(|path| Destination::new(path, spec.sources, &paths));
    let mut page = destination.transpose()?.map(|to| Page::new(spec, &chosen, to, engine != Some(Engine::Compiled)));
    crate::memory::set_limit(arguments.max_memory.unwrap_or_else(crate::memory::for_rules));
    if arguments.follow {
        on_interrupt(|| INTERRUPTED.store(true, Ordering::Relaxed)).map_err(|error| error.to_string())?;
    }
    let mut checks = logs.chunks(if merges { logs.len() } else { 1 });
    let rules = Rules { monitor: &monitor, chosen: &chosen, auditor: Auditor::new(&monitor.program, &chosen) };
    let status = check_all(arguments, &rules, &mut checks, &mut page, out);
    if let Some(mut page) = page {
        checks
            .flatten()
            .flat_map(|log| &log.1)
            .for_each(|path| page.add_unjudged(&path.to_string_lossy(), "the output was closed before its turn"));
        // The limit is for what the rules hold, and they are gone.
        crate::memory::set_limit(u64::MAX);
        page.write()?;
    }
    status
}

/// A log's source, and its files.
type Log<'a> = (&'a Schema, Vec<&'a Path>);

/// What every trace is checked against.
struct Rules<'a> {
    monitor: &'a Monitor,
    chosen: &'a [bool],
    auditor: Auditor<'a>,
}

/// Leaves in `checks` those that it did not get to.
fn check_all(
    arguments: &Arguments,
    rules: &Rules,
    checks: &mut std::slice::Chunks<Log>,
    page: &mut Option<Page>,
    out: Out,
) -> Result<Status, Failure> {
    let (mut status, mut suites, all) = (Status::NothingShown, Vec::new(), checks.len());
    while checks.len() > 0 {
        if checks.len() < all && arguments.output == Output::Text {
            writeln!(out).map_err(|error| Failure::Output(error, status.max(Status::NotJudged)))?;
        }
        let (logs, is_last) = (checks.next().unwrap_or_default(), checks.len() == 0);
        status = status.max(match arguments.check(rules, logs, &mut suites, page, out) {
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
                if let (Some(page), Failure::Message(message)) = (page.as_mut(), &failure) {
                    page.add_unjudged(&logs[0].1[0].to_string_lossy(), message);
                }
                failure.report()
            }
        });
    }
    if arguments.output == Output::Junit {
        report::write_junit(suites, out).map_err(|error| Failure::Output(error, status))?;
    }
    Ok(status)
}

fn unread_suite(failure: &Failure, path: &Path) -> Option<TestSuite> {
    let Failure::Message(message) = failure else { return None };
    let (mut suite, mut status) =
        (TestSuite::new(Plain(path.display()).to_string()), TestCaseStatus::non_success(NonSuccessKind::Error));
    status.set_message(Plain(message).to_string());
    suite.add_test_case(TestCase::new("reading", status));
    Some(suite)
}

impl Arguments {
    fn chosen(&self, program: &Program) -> Result<Vec<bool>, String> {
        let names = || program.rules.iter().map(|rule| rule.name.as_str());
        if let Some(unknown) = self.rules.iter().find(|wanted| names().all(|name| name != *wanted)) {
            let hint = did_you_mean(unknown, names())
                .unwrap_or_else(|| format!("it has {}", names().collect::<Vec<_>>().join(", ")));
            return Err(format!("{} has no rule `{unknown}`; {hint}", self.file.display()));
        } else if program.rules.is_empty() {
            return Err(format!("{} has no rules; `tracemon events` shows what it reads", self.file.display()));
        }
        Ok(names().map(|name| self.rules.is_empty() || self.rules.iter().any(|wanted| wanted == name)).collect())
    }

    fn refuse_conflicts(&self, program: &Program, paths: &[PathBuf], logs: usize, merges: bool) -> Result<(), String> {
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

    /// Checks one log, or several as one.
    fn check(
        &self,
        &Rules { monitor, chosen, ref auditor }: &Rules,
        logs: &[Log],
        suites: &mut Vec<TestSuite>,
        page: &mut Option<Page>,
        out: Out,
    ) -> Result<Status, Failure> {
        let (program, progress) = (&monitor.program, ProgressBar::hidden());
        progress.set_length(0);
        let opened = logs
            .iter()
            .map(|(schema, files)| Trace::open_log(files, schema, self.follow.then_some(&INTERRUPTED), &progress));
        let opened: Vec<_> = opened.collect::<Result<_, _>>()?;
        let (traces, mut streams): (Vec<Trace>, Vec<Stream>) = opened.into_iter().flatten().unzip();
        let (mut replays, mut findings) = (Vec::new(), Findings::default());
        if page.is_some() {
            (replays, streams) =
                traces.iter().zip(streams).map(|(trace, stream)| Replay::tap(trace, stream, self.follow)).unzip();
        }
        let is_live = self.follow || traces.iter().any(|trace| trace.file.is_none());
        let subject =
            Subject { program, sources: &monitor.sources, engine: monitor.engine(), chosen, traces: &traces, is_live };
        let mut reporter = Reporter::new(subject, self.output, out, suites, progress);
        reporter.findings = page.as_ref().map(|_| &mut findings);
        // A second thread would wait on a pipe that the first has no more use for.
        let threads = self.threads.or_else(|| std::thread::available_parallelism().ok()).filter(|_| !is_live);
        let job = Job {
            outline: &program.outline,
            readers: traces
                .iter()
                .zip(streams)
                .map(|(trace, stream)| self.reading.reader(program, trace, stream))
                .collect(),
            audit: auditor,
            sink: &mut reporter,
            chosen,
            open_end: self.open_end,
            max_skew: self.max_skew,
            threads: threads.map_or(1, NonZeroUsize::get),
            interrupted: &INTERRUPTED,
        };
        let mut summary = match page.as_ref().and_then(|page| page.coverage.as_ref()) {
            Some(coverage) => interpreter::run_covering(program, job, Some(coverage)),
            None => monitor.run(job),
        };
        let written = reporter.finish(&mut summary);
        if let Some(page) = page {
            let reader = |at: usize| Some(self.reading.reader(program, &traces[at], replays[at].open()?));
            page.add(&subject, &summary, findings, &replays, reader);
        }
        let status = match summary.tallies.iter().any(|tally| tally.violations > 0) {
            _ if summary.errors > 0 => Status::NotJudged,
            true => Status::Violated,
            false if !summary.has_familiar_record => Status::NothingRead,
            false if subject.shows_nothing(&summary) => Status::NothingShown,
            false => Status::Fine,
        };
        written.map(|()| status).map_err(|error| Failure::Output(error, status))
    }
}
