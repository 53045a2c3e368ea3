//! Hands what a cluster has found to the command's own reports, as if one process had just found it.

use std::io::{Cursor, Read};

use tracemon_cluster::gather::{Gathered, Ordered};
use tracemon_cluster::quote::{Quote, Texts};
use tracemon_runtime::check::{self, Nowhere, Sink, Summary};
use tracemon_runtime::rules::Violation;

use super::{Job, Loaded};
use crate::commands::check::Rules;
use crate::commands::logs::{Log, Opened, check_all};
use crate::commands::{Failure, Out, Status};
use crate::input::Stream;
use crate::report::MAX_ERRORS;

/// All that the report on one log needs.
pub struct LogResult {
    pub gathered: Gathered,
    pub texts: Texts,
    /// The first bytes of its first file, or none.
    pub head: Vec<u8>,
}

impl LogResult {
    pub fn new(gathered: Gathered) -> Self {
        Self { gathered, texts: Texts::new(), head: Vec::new() }
    }

    /// The texts for each violation, and for the errors that are shown.
    pub fn wanted(&self) -> Vec<Quote> {
        let (mut errors, mut wanted) = (0, Vec::new());
        for (item, line, found) in &self.gathered.findings {
            errors += usize::from(found.is_err());
            wanted.extend(line.filter(|_| found.is_ok() || errors <= MAX_ERRORS).map(|_| Quote::Record(*item)));
            wanted.extend(found.iter().flat_map(|it| [it.since.map(Quote::Line), earlier_record(it)]).flatten());
        }
        wanted
    }

    /// Whether the report may look for near misses.
    pub fn wants_head(&self) -> bool {
        let Summary { skipped, seen, .. } = &self.gathered.summary;
        *skipped > 0 && seen.contains(&false)
    }

    fn opened(&self, job: &Job, log: usize) -> Opened {
        let traces = job.traces(log);
        // The head may end within a record, or within an archive. What can be read of it will do.
        let mut text = Vec::new();
        _ = traces[0]
            .text(Box::new(Cursor::new(self.head.clone())))
            .and_then(|it| it.take(1 << 20).read_to_end(&mut text));
        if (self.head.len() as u64) < job.file(log, 0).len {
            text.truncate(memchr::memrchr(b'\n', &text).unwrap_or(0));
        }
        let streams = traces.iter().map(|_| Box::new(Cursor::new(std::mem::take(&mut text))) as Stream).collect();
        Opened::without_progress(traces, streams)
    }

    fn replay(&self, sink: &mut dyn Sink) {
        let text = |quote: Quote| self.texts.get(&quote).map(Vec::as_slice);
        for at_record in self.gathered.findings.chunk_by(|a: &Ordered, b: &Ordered| a.0 == b.0) {
            let (item, line, _) = at_record[0];
            for (_, _, found) in at_record {
                match found.clone() {
                    Ok(violation) => {
                        let record = earlier_record(&violation).or(line.map(|_| Quote::Record(item)));
                        let quotes = [record, violation.since.map(Quote::Line)];
                        let [record, since_record] = quotes.map(|quote| quote.and_then(text).map(Box::from));
                        sink.violation(Violation { record, since_record, ..violation });
                    }
                    Err(error) => sink.error(error),
                }
            }
            sink.conclude(line.zip(text(Quote::Record(item))));
        }
    }
}

/// In place of the text of an earlier record, a shard gives the number of its item.
fn earlier_record(violation: &Violation) -> Option<Quote> {
    Some(Quote::Record(u64::from_le_bytes(violation.record.as_deref()?.try_into().ok()?)))
}

pub fn write(job: &Job, loaded: &Loaded, logs: &[Log], results: Vec<LogResult>, out: Out) -> Result<Status, Failure> {
    let (Loaded { arguments, monitor, chosen }, mut results) = (loaded, results.into_iter().enumerate());
    let mut rules = Rules::new(monitor, chosen);
    check_all(arguments.output, &mut logs.chunks(1), out, |_, suites, out| {
        let (number, log) = results.next().expect("one for each log");
        let opened = log.opened(job, number);
        // The job's readers have only the head of the log, which gives the samples for near misses.
        rules.instead = Some(Box::new(move |job: check::Job| {
            log.replay(job.sink);
            let samples = monitor.run(check::Job { sink: &mut Nowhere, threads: 1, ..job }).samples;
            Summary { samples, ..log.gathered.summary.clone() }
        }));
        arguments.check_opened(&rules, opened, suites, &mut None, out)
    })
}
