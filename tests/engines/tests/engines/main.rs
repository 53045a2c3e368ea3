//! Everything here runs on both the generated code and the interpreter. It is one test program, so that the generated
//! code is compiled once.

mod cases;
mod groups;
mod indexes;
mod misfits;
mod reading;
mod resume;
mod rules;
mod shards;
mod skew;
mod templates;
mod windows;

use std::io::Cursor;

use tracemon_compiler::{Program, Source, compile, files};
use tracemon_interpreter as interpreter;
use tracemon_interpreter::audit::Auditor;
use tracemon_runtime::Compiled;
use tracemon_runtime::check::{Extras, Job, Sink};
use tracemon_runtime::read::Reader;
use tracemon_runtime::rules::{Covered, Tally, TraceError, Violation};

include!(concat!(env!("OUT_DIR"), "/monitors.rs"));

/// All that a check gives.
#[derive(Debug, Default, PartialEq)]
struct Outcome {
    violations: Vec<Violation>,
    errors: Vec<TraceError>,
    tallies: Vec<Tally>,
    /// Records, events and skipped records.
    counts: [u64; 3],
    /// The lines in which near misses would be looked for.
    samples: Vec<u64>,
    /// For each part, the edges of its trigger or machine that have been taken.
    edges: Vec<Vec<bool>>,
}

impl Sink for Outcome {
    fn violation(&mut self, violation: Violation) {
        self.violations.push(violation);
    }

    fn error(&mut self, error: TraceError) {
        self.errors.push(error);
    }
}

#[derive(Clone, Copy)]
struct How<'a> {
    /// The source of each trace, if it is not the first.
    sources: &'a [usize],
    is_compiled: bool,
    open_end: bool,
    chunk_size: usize,
    threads: usize,
    /// The one rule to check, if not all.
    only: Option<usize>,
    max_skew: Option<i64>,
    quotes: bool,
}

const PLAINLY: How = How {
    sources: &[],
    is_compiled: true,
    open_end: false,
    chunk_size: 1 << 16,
    threads: 1,
    only: None,
    max_skew: None,
    quotes: false,
};

struct Monitor {
    code: &'static Compiled,
    program: Program,
}

impl Monitor {
    /// A compiled-in file that uses no other.
    fn named(name: &str) -> Option<Self> {
        let code = MONITORS.iter().find(|code| code.name == name)?;
        let source = Source { path: name.into(), identity: name.into(), text: code.files[0].1.into() };
        Some(Self { code, program: compile(source, &mut files::Disk, &[]).program? })
    }

    /// The files in cases/ that use no other.
    fn cases() -> impl Iterator<Item = Self> {
        cases::paths().into_iter().filter_map(|case| Self::named(case.file_stem()?.to_str()?))
    }

    /// The random files of one kind, with their seeds.
    fn random(kind: &str) -> impl Iterator<Item = (u64, Self)> {
        (0..).map_while(move |seed| Some((seed, Self::named(&format!("{kind}-{seed}"))?)))
    }

    fn run(&self, traces: &[&[u8]], how: How) -> Outcome {
        let (outline, mut outcome) = (&self.program.outline, Outcome::default());
        let reader = |(trace, log): (&&[u8], usize)| {
            let schema = &outline.sources[how.sources.get(log).map_or(0, |source| *source)];
            let mut reader = Reader::new(Box::new(Cursor::new(trace.to_vec())), schema, None);
            (reader.chunk_size, reader.is_finished) =
                (how.chunk_size, how.chunk_size.is_multiple_of(2) || how.threads > 1);
            reader
        };
        let chosen: Vec<bool> = (0..outline.rules.len()).map(|rule| how.only.is_none_or(|only| only == rule)).collect();
        let (readers, audit) = (traces.iter().zip(0..).map(reader).collect(), Auditor::new(&self.program, &chosen));
        let job = Job {
            open_end: how.open_end,
            max_skew: how.max_skew,
            threads: how.threads,
            extras: Extras { divides: true, quotes: how.quotes, surveys: true, resume: None },
            ..Job::new(outline, readers, &audit, &mut outcome, &chosen)
        };
        let summary = if how.is_compiled { (self.code.run)(job) } else { interpreter::run(&self.program, job) };
        let samples = summary.samples.iter().map(|sample| sample.line.number()).collect();
        let parts = summary.survey.iter().flat_map(|survey| &survey.rules).flat_map(|rule| &rule.parts);
        Outcome {
            tallies: summary.tallies,
            counts: [summary.records, summary.events, summary.skipped],
            samples,
            edges: parts.map(|taken| (0..40).map(|edge| taken.count(Covered::Edge(edge)) > 0).collect()).collect(),
            ..outcome
        }
    }

    /// The outcome, which must be the same on both engines, wherever chunks end, and on any number of threads.
    fn check(&self, traces: &[&[u8]], open_end: bool, chunk_sizes: &[usize]) -> Outcome {
        self.check_as(traces, How { open_end, ..PLAINLY }, chunk_sizes)
    }

    fn check_as(&self, traces: &[&[u8]], plainly: How, chunk_sizes: &[usize]) -> Outcome {
        let outcome = self.run(traces, plainly);
        let in_pieces =
            chunk_sizes.iter().map(|&chunk_size| How { chunk_size, threads: 1 + chunk_size % 3, ..plainly });
        for how in in_pieces.chain([How { is_compiled: false, ..plainly }]) {
            let (other, How { is_compiled, chunk_size, threads, .. }) = (self.run(traces, how), how);
            let first = outcome.violations.iter().zip(&other.violations).find(|(a, b)| a != b);
            assert!(
                outcome == other,
                "{} differs with compiled={is_compiled}, chunks of {chunk_size} and {threads} threads\n{}\n{}\n{first:#?}\n{outcome:?}\n{other:?}",
                self.code.name,
                self.code.files[0].1,
                String::from_utf8_lossy(&traces.concat()),
            );
        }
        outcome
    }
}
