//! `tracemon check`.

pub mod cluster;
pub mod fed;
mod hosted;
mod past;
mod session;
mod state;

use std::io::Read;
use std::net::SocketAddr;
use std::path::PathBuf;

use quick_junit::TestSuite;
use tracemon_compiler::{Program, hint_among};
use tracemon_interpreter::audit::Auditor;
use tracemon_runtime::Compiled;
use tracemon_runtime::check::{Extras, Job, Nowhere, Summary};
use tracemon_runtime::read::field;

use super::ahead::Ahead;
use super::load::{Engine, Features, Monitor, Settings};
use super::logs::{Log, Logs, Opened, check_all, each_check};
use super::{Failure, Out, Status};
use crate::diagram::Spec;
use crate::input::{Replay, Stream, Trace, glob};
use crate::page::Destination;
use crate::page::check::Page;
use crate::report::baseline::Baseline;
use crate::report::findings::Findings;
use crate::report::late::Reopen;
use crate::report::metrics::{self, Metrics};
use crate::report::{Denied, Output, Reporter, Subject};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .mon file, or the name of a compiled-in one
    file: PathBuf,
    /// The traces, each checked on its own, but a log together with its rotations; gzip and zstd are unpacked, and a quoted glob is expanded. For a file with sources, each is SOURCE=TRACE or fits only one, and all are merged
    #[arg(value_name = "TRACE", default_value = "-")]
    traces: Vec<PathBuf>,
    #[arg(long, value_enum, default_value_t)]
    pub output: Output,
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
    logs: Logs,
    /// Goes on from where the last run with this file has stopped, and saves what the rules remember there
    #[arg(long, value_name = "FILE", conflicts_with_all = ["report", "baseline"])]
    state: Option<PathBuf>,
    /// An earlier `--output json`. Its violations are known, and do not fail the run
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Verdicts that fail the run too
    #[arg(long, value_name = "VERDICTS", value_enum, value_delimiter = ',')]
    deny: Vec<Denied>,
    /// Serves Prometheus metrics at /metrics, on loopback unless a host is given
    #[arg(long, value_name = "[HOST:]PORT", value_parser = metrics::address)]
    metrics: Option<SocketAddr>,
    /// Insists on one engine
    #[arg(long, value_enum)]
    engine: Option<Engine>,
}

fn duration(text: &str) -> Result<i64, String> {
    field::duration("", if text == "0" { b"0s" } else { text.as_bytes() })
        .map_err(|_| "expected a duration such as 250ms or 2s".into())
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let (monitor, chosen) = arguments.load(compiled)?;
    let baseline = arguments.baseline.as_deref().map(Baseline::read).transpose()?;
    let may_block = || !arguments.logs.follow && arguments.traces.iter().any(|trace| !trace.is_file());
    let metrics = arguments.metrics.map(|address| Metrics::serve(address, may_block())).transpose()?;
    let names = monitor.program.rules.iter().zip(&chosen).filter(|it| !it.1).map(|it| it.0.name.clone());
    let (left_out, watchers) =
        (names.collect::<Vec<_>>(), Watchers { baseline: baseline.as_ref(), metrics: metrics.as_ref() });
    let status = if arguments.state.is_some() || arguments.logs.follow && arguments.has_pattern() {
        session::run(arguments, (monitor, chosen), compiled, watchers, out)?
    } else {
        check_each(arguments, &monitor, &chosen, watchers, out)?
    };
    // What was not judged is not gone.
    if let Some(baseline) = baseline.filter(|_| status != Status::NotJudged) {
        status.after(baseline.write_gone(&left_out, arguments.output, out))?;
    }
    Ok(status)
}

fn check_each(
    arguments: &Arguments,
    monitor: &Monitor,
    chosen: &[bool],
    watchers: Watchers,
    out: Out,
) -> Result<Status, Failure> {
    let program = &monitor.program;
    let paths = arguments.logs.paths(program, &arguments.traces, chosen)?;
    let (logs, merges) = arguments.logs.sorted(program, &paths)?;
    let spec = Spec { program: &monitor.program, sources: &monitor.sources, declarations: &monitor.declarations };
    let destination =
        arguments.report.as_ref().map(|path| Destination::new(path, spec.sources, paths.iter().flatten()));
    let mut page = destination.transpose()?.map(|to| Page::new(spec, chosen, to));
    arguments.logs.start()?;
    let mut checks = each_check(&logs, merges);
    let rules = Rules { watchers, ..Rules::new(monitor, chosen) };
    let is_each_alone = !merges
        && page.is_none()
        && !arguments.logs.follow
        && watchers.baseline.is_none()
        && watchers.metrics.is_none();
    let mut ahead = is_each_alone.then(|| Ahead::new(&logs, arguments.logs.threads()));
    let status = check_all(arguments.output, &mut checks, out, |logs, suites, out| {
        if let Some(ahead) = &mut ahead {
            return ahead.next(suites, out, |logs, suites, out| arguments.check(&rules, logs, suites, &mut None, out));
        }
        arguments.check(&rules, logs, suites, &mut page, out).inspect_err(|failure| {
            if let (Some(page), Failure::Message(message)) = (page.as_mut(), failure) {
                page.add_unjudged(&logs[0].1[0].to_string_lossy(), message);
            }
        })
    });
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

/// What hears of all checks of a command.
#[derive(Clone, Copy, Default)]
struct Watchers<'a> {
    baseline: Option<&'a Baseline>,
    metrics: Option<&'a Metrics>,
}

/// What every trace is checked against.
struct Rules<'a> {
    monitor: &'a Monitor,
    chosen: &'a [bool],
    auditor: Auditor<'a>,
    watchers: Watchers<'a>,
    /// What takes the monitor's place, if a cluster has done its work.
    instead: Option<Box<Run<'a>>>,
}

type Run<'a> = dyn Fn(Job) -> Summary + Sync + 'a;

impl<'a> Rules<'a> {
    fn new(monitor: &'a Monitor, chosen: &'a [bool]) -> Self {
        Self {
            monitor,
            chosen,
            auditor: Auditor::new(&monitor.program, chosen),
            watchers: Watchers::default(),
            instead: None,
        }
    }
}

impl Arguments {
    /// The rule file, and which of its rules are chosen.
    fn load(&self, compiled: &'static [Compiled]) -> Result<(Monitor, Vec<bool>), Failure> {
        self.prepare(Monitor::load_with(&self.file, &self.settings, &self.features, self.engine, compiled)?)
    }

    /// Applies the options for reading to `monitor`, and chooses among its rules.
    fn prepare(&self, mut monitor: Monitor) -> Result<(Monitor, Vec<bool>), Failure> {
        let chosen = self.chosen(&monitor.program)?;
        self.logs.reading.apply(&mut monitor.program)?;
        Ok((monitor, chosen))
    }

    fn has_pattern(&self) -> bool {
        self.traces.iter().any(|trace| glob::is_pattern(trace))
    }

    fn chosen(&self, program: &Program) -> Result<Vec<bool>, String> {
        let names = || program.rules.iter().map(|rule| rule.name.as_str());
        if let Some(unknown) = self.rules.iter().find(|wanted| names().all(|name| name != *wanted)) {
            let hint = hint_among(unknown, names());
            return Err(format!("{} has no rule `{unknown}`; {hint}", self.file.display()));
        } else if program.rules.is_empty() {
            let instead = match program.model.processes.is_empty() {
                _ if !program.model.features.is_empty() => "a feature's rules need `--with`",
                true => "`tracemon events` shows what it reads",
                false => "`tracemon conform` checks a log against its processes",
            };
            return Err(format!("{} has no rules; {instead}", self.file.display()));
        }
        Ok(names().map(|name| self.rules.is_empty() || self.rules.iter().any(|wanted| wanted == name)).collect())
    }

    /// Checks one log, or several as one.
    fn check(
        &self,
        rules: &Rules,
        logs: &[Log],
        suites: &mut Vec<TestSuite>,
        page: &mut Option<Page>,
        out: Out,
    ) -> Result<Status, Failure> {
        self.check_opened(rules, self.logs.open(logs)?, suites, page, out)
    }

    fn check_opened(
        &self,
        rules: &Rules,
        Opened { traces, mut streams, progress, is_live }: Opened,
        suites: &mut Vec<TestSuite>,
        page: &mut Option<Page>,
        out: Out,
    ) -> Result<Status, Failure> {
        let (mut replays, mut findings) = (Vec::new(), Findings::default());
        if page.is_some() {
            (replays, streams) =
                traces.iter().zip(streams).map(|(trace, stream)| Replay::tap(trace, stream, self.logs.follow)).unzip();
        }
        let reopen: Reopen = &|program, at| Some(self.logs.reading.reader(program, &traces[at], traces[at].reopen()?));
        let subject = Subject { reopen: Some(reopen).filter(|_| !is_live), ..self.subject(rules, &traces, is_live) };
        let mut reporter = Reporter::new(subject, self.output, out, suites, progress);
        reporter.findings = page.as_ref().map(|_| &mut findings);
        let extras =
            Extras { surveys: page.is_some(), divides: self.is_worth_dividing(rules, subject), ..Extras::default() };
        let mut summary = self.judge(rules, subject, streams, &mut reporter, extras);
        let written = reporter.finish(&mut summary);
        if let Some(page) = page {
            let reader: Reopen =
                &|program, at| Some(self.logs.reading.reader(program, &traces[at], replays[at].open()?));
            page.add(&subject, &summary, findings, &replays, reader);
        }
        let status = status(&subject, &summary);
        status.after(written)
    }

    fn subject<'a>(
        &'a self,
        &Rules { monitor, chosen, .. }: &'a Rules,
        traces: &'a [Trace],
        is_live: bool,
    ) -> Subject<'a> {
        Subject { is_live, denied: &self.deny, threads: self.logs.threads(), ..monitor.subject(chosen, traces) }
    }

    fn judge<'a>(
        &self,
        rules: &'a Rules,
        subject: Subject,
        streams: Vec<Stream>,
        reporter: &mut Reporter<'a>,
        extras: Extras,
    ) -> Summary {
        (reporter.baseline, reporter.metrics) = (rules.watchers.baseline, rules.watchers.metrics);
        // Text shows few violations, and reads the lines of those again. A later run could not.
        let quotes = matches!(self.output, Output::Json | Output::Both) || extras.resume.is_some();
        let job = self.logs.job(&subject, streams, &rules.auditor, reporter);
        let job = Job { open_end: self.open_end, max_skew: self.max_skew, extras: Extras { quotes, ..extras }, ..job };
        match &rules.instead {
            Some(run) => run(job),
            None => rules.monitor.run(job),
        }
    }

    /// Dividing a rule's events among shards takes time too. With few threads, that pays only if the rules hold more than
    /// the caches do, which a trial on the start of a large log shows. The findings are the same either way.
    fn is_worth_dividing(&self, rules: &Rules, subject: Subject) -> bool {
        const LARGE_LOG: u64 = 32 << 20;
        let (traces, threads) = (subject.traces, self.logs.threads());
        if subject.is_live || subject.is_merged() || traces.iter().flat_map(|trace| trace.len).sum::<u64>() < LARGE_LOG
        {
            return false;
        }
        let groups = subject.program.groups();
        let rows_at_start = || {
            let (stream, nowhere) = (traces[0].reopen()?, &mut Nowhere);
            let job = self.logs.job(&subject, vec![Box::new(stream.take(256 << 10))], &rules.auditor, nowhere);
            let extras = Extras { surveys: true, ..Extras::default() };
            Some(rules.monitor.run(Job { threads: 1, open_end: true, extras, ..job }).survey?.rows())
        };
        let holds_much = || rows_at_start() >= Some(5_000);
        groups.len() < threads && groups.iter().any(|group| group.shard_key.is_some()) && (threads >= 4 || holds_much())
    }
}

fn status(subject: &Subject, summary: &Summary) -> Status {
    let fails = |rule: usize| summary.tallies[rule].violations > 0 || subject.denied(summary, rule).is_some();
    match subject.rules().any(fails) {
        _ if summary.errors > 0 => Status::NotJudged,
        true => Status::Violated,
        false if !summary.has_familiar_record => Status::NothingRead,
        false if subject.shows_nothing(summary) => Status::NothingShown,
        false => Status::Fine,
    }
}
