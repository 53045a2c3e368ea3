//! What runs on an executor.

use std::collections::HashMap;
use std::io::{Cursor, Read};
use std::sync::Mutex;

use indicatif::ProgressBar;
use tracemon_cluster::cut::{self, Open};
use tracemon_cluster::reduce::{self, Findings, Host};
use tracemon_cluster::wire::{self, Damaged};
use tracemon_cluster::{Plan, map, quote};
use tracemon_interpreter::audit::Auditor;
use tracemon_runtime::check::Sink;
use tracemon_runtime::read::Reader;
use tracemon_runtime::rules::Violation;

use super::reads::Reads;
use super::{FINDINGS, Job, Loaded, Probed, Quoted, Range, Stage, TOTALS, Work, build, whole};
use crate::commands::{Failure, Status};
use crate::input::{Stream, cannot_read};
use crate::report::{Output, Reporter};
use crate::task::Port;

struct Worker<'w> {
    job: &'w Job,
    loaded: &'w Loaded,
    plan: Plan<'w>,
    port: &'w Port,
}

pub fn run(setup: &str, port: &Port) -> Result<Status, Failure> {
    let parsed = serde_json::from_str(setup).ok().filter(|(job, _): &(Job, Stage)| job.build == build());
    let other_build = "an executor has another version of tracemon than the driver, or another kind of processor";
    let (job, stage) = &parsed.ok_or(other_build.to_string())?;
    let loaded = &job.load()?;
    loaded.arguments.logs.start()?;
    let worker = Worker { job, loaded, plan: loaded.plan(job.shards), port };
    match stage {
        Stage::Read => worker.read_all()?,
        Stage::Reduce => worker.reduce()?,
        Stage::Rows => worker.write_rows()?,
    }
    Ok(Status::Fine)
}

impl<'w> Worker<'w> {
    fn opener(&self, log: usize, trace: usize) -> impl Fn(Stream) -> Reader<'w> + use<'w> {
        let (Loaded { arguments, monitor, .. }, file) = (self.loaded, self.job.trace(log, trace));
        let has_successor = trace + 1 < self.job.logs[log].len();
        move |stream| {
            let mut reader = arguments.logs.reading.reader(&monitor.program, &file, stream);
            has_successor.then(|| reader.expect_rotation());
            reader
        }
    }

    /// The text that the bytes of a file stand for.
    fn text(&self, log: usize, trace: usize, raw: Stream) -> Result<Stream, String> {
        let trace = self.job.trace(log, trace);
        trace.text(raw).map_err(|error| cannot_read(trace.name.as_ref(), &error))
    }

    fn read_all(&self) -> Result<(), String> {
        let (plan, port) = (&self.plan, self.port);
        let auditor = Auditor::new(plan.program, plan.terms.chosen);
        while let Some(work) = port.receive() {
            let (work, lengths): (Work, Vec<u64>) = serde_json::from_slice(&work).map_err(|_| Damaged)?;
            let reads = &mut Reads { port: port.clone(), lengths: lengths.into_iter() };
            let result = match work {
                Work::Probe { log, trace, offsets } => wire::encode(&self.probe(log, trace, &offsets, reads)?),
                Work::Map(range) => {
                    let label = |shard: usize, piece: usize| [shard, range.origin.range, piece].map(|it| it as i64);
                    let emit = &mut |shard, piece, block: &[u8]| port.send(label(shard, piece), block);
                    map::run(plan, &auditor, range.origin, self.reader(range, reads)?, emit);
                    continue;
                }
                Work::Quote(range, start, wanted) => {
                    let texts =
                        quote::read(plan, &auditor, self.reader(range, reads)?, start, &wanted.into_iter().collect());
                    wire::encode(&Quoted::Texts(range.origin.log, texts))
                }
                Work::Head(log) => wire::encode(&Quoted::Head(log, reads.bytes()?)),
                Work::Whole => wire::encode(&whole::check(self.job, self.loaded, reads)?),
            };
            port.send([0; 3], &result);
        }
        Ok(())
    }

    fn probe(&self, log: usize, trace: usize, offsets: &[u64], reads: &mut Reads) -> Result<Probed, String> {
        let (head, open): (_, Open) = (reads.bytes()?, &self.opener(log, trace));
        let text = || self.text(log, trace, Box::new(Cursor::new(head.clone())));
        // An archive, or text in another encoding, can be read only from its start.
        let mut start = Vec::new();
        let opened = text().map(|text| text.take(16).read_to_end(&mut start).is_ok() && head.starts_with(&start));
        let mut cuts = Vec::new();
        for &offset in offsets {
            let window = reads.bytes()?;
            if opened == Ok(true) && !start.is_empty() {
                cuts.extend(cut::propose(&self.plan, open, &head, offset, &window));
            }
        }
        let opening = text().ok().filter(|_| !start.is_empty()).map(|text| cut::opening(&self.plan, open(text)));
        Ok(Probed { log, trace, cuts: opened.map(|_| cuts), opening })
    }

    fn reader(&self, Range { origin, start, end }: Range, reads: &mut Reads) -> Result<Reader<'w>, String> {
        let head = (start > 0).then(|| reads.bytes()).transpose()?;
        let (raw, is_last) = (reads.stream()?, end == self.job.file(origin.log, origin.trace).len);
        let text = if start == 0 && is_last { self.text(origin.log, origin.trace, raw)? } else { raw };
        let reader = cut::reader(&self.plan, &self.opener(origin.log, origin.trace), head.as_deref(), text, is_last);
        reader.ok_or_else(|| format!("{} has changed during the check", self.job.file(origin.log, origin.trace).name))
    }

    fn reduce(&self) -> Result<(), String> {
        let (port, mut blocks) = (self.port, std::iter::from_fn(|| self.port.receive()).peekable());
        // For violations and for errors, how many the shard has given in all logs.
        let given = Mutex::new(HashMap::new());
        let emit = |findings: &Findings| {
            let mut given = given.lock().expect("counting does not panic");
            let before = given.entry((findings.shard, findings.all[0].0.found.is_ok())).or_insert(0);
            port.send([FINDINGS, *before, 0], &wire::encode(findings));
            *before += findings.all.len() as i64;
        };
        let log = |log: usize| (self.job.logs[log].len(), self.opener(log, 0)(Box::new(std::io::empty())).calendar());
        let host = Host { log: &log, check_memory: crate::memory::check, emit: &emit };
        while let Some(totals) = reduce::next_log(&self.plan, &host, &mut blocks)? {
            port.send([TOTALS, 0, 0], &wire::encode(&totals));
        }
        Ok(())
    }

    fn write_rows(&self) -> Result<(), String> {
        while let Some(block) = self.port.receive() {
            let Findings { log, all, .. } = wire::decode(&block)?;
            let (Loaded { monitor, chosen, .. }, traces) = (self.loaded, &self.job.traces(log));
            let subject = monitor.subject(chosen, traces);
            let (mut lines, mut suites) = (Vec::new(), Vec::new());
            let mut reporter = Reporter::new(subject, Output::Json, &mut lines, &mut suites, ProgressBar::hidden());
            all.into_iter()
                .filter_map(|it| it.0.found.ok())
                .for_each(|violation| reporter.violation(Violation { record: None, ..violation }));
            reporter.conclude(None);
            drop(reporter);
            self.port.send([0; 3], &lines);
        }
        Ok(())
    }
}
