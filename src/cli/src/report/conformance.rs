//! What `conform` has found, for people and for scripts.

use std::io::{self, Write};
use std::sync::Mutex;

use quick_junit::TestSuite;
use serde_json::{Value, json};
use tracemon_compiler::Sources;
use tracemon_explorer::conform::{Mismatch, Stop};
use tracemon_explorer::cover::Handler;
use tracemon_runtime::check::Summary;
use tracemon_runtime::rules::{Line, Violation};

use super::exploration::{handler_object, handler_text, run_object};
use super::{Format, Output, Subject, junit, write_json};
use crate::style::{self, BAD, FAINT, GOOD, Plain, STRONG, UNSURE, clipped, counted};

/// Of the events that the model could have logged, text lists this many.
const EXPECTED: usize = 8;

/// What the search has found in one trace.
#[derive(Default)]
pub struct Outcome {
    /// With the line at which it has stopped.
    pub stop: Option<(Option<Line>, Stop)>,
    pub unused: Vec<Handler>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Holds,
    Incomplete,
    Violated,
    /// A record could not be read.
    Unknown,
}

/// All about one trace.
pub struct Conclusion {
    pub name: String,
    pub verdict: Verdict,
    pub result: String,
    /// The mismatch, after its file and line and the text of its record.
    pub mismatch: Option<(String, String, Box<Mismatch>)>,
    pub unused: Vec<Handler>,
}

impl Conclusion {
    pub fn unread(name: &str, cause: &str) -> Self {
        Self { name: name.into(), verdict: Verdict::Unknown, result: cause.into(), mismatch: None, unused: Vec::new() }
    }
}

pub struct Report<'a> {
    subject: Subject<'a>,
    output: Output,
    outcome: &'a Mutex<Outcome>,
    suites: &'a mut Vec<TestSuite>,
    conclusions: &'a mut Vec<Conclusion>,
    /// A mismatch has been found, and will be written once its record is known.
    is_due: bool,
    /// The record of the mismatch.
    record: Option<String>,
    has_warned: bool,
}

/// The rows below a mismatch, each with a label unless it goes on from the one before.
pub fn rows(record: &str, mismatch: &Mismatch, sources: &Sources) -> Vec<(&'static str, String)> {
    let Mismatch { expected, nearest, processes, .. } = mismatch;
    let more = (expected.len() > EXPECTED).then(|| format!("and {} more", expected.len() - EXPECTED));
    let nothing = expected.is_empty().then(|| "nothing more".into());
    let nearest = nearest.iter().flat_map(|it| {
        [format!("{}: `{}` of {}", it.handler.place.shown(sources), it.handler.head, it.actor), it.obstacle.clone()]
    });
    let parts: [(_, Vec<String>); 3] = [
        ("could log", expected.iter().take(EXPECTED).cloned().chain(more).chain(nothing).collect()),
        ("nearest", nearest.collect()),
        ("may be", processes.clone()),
    ];
    let labelled =
        |(label, lines): (&'static str, Vec<String>)| [label].into_iter().chain(std::iter::repeat("")).zip(lines);
    let rest = parts.into_iter().flat_map(labelled).map(|(label, text)| (label, clipped(&text)));
    [("record", record.into())].into_iter().chain(rest).collect()
}

impl<'a> Report<'a> {
    /// It adds to `conclusions`; and for JUnit, which is one document for all traces, to `suites`.
    pub fn new(
        subject: Subject<'a>,
        output: Output,
        outcome: &'a Mutex<Outcome>,
        suites: &'a mut Vec<TestSuite>,
        conclusions: &'a mut Vec<Conclusion>,
    ) -> Self {
        Self { subject, output, outcome, suites, conclusions, is_due: false, record: None, has_warned: false }
    }

    fn write_mismatch(&self, line: Option<Line>, mismatch: &Mismatch, out: &mut dyn Write) -> io::Result<()> {
        writeln!(
            out,
            "{STRONG}{}{STRONG:#}: {BAD}{}{BAD:#}",
            Plain(self.subject.place(line)),
            clipped(&mismatch.message)
        )?;
        for (label, text) in rows(self.record.as_deref().unwrap_or_default(), mismatch, self.subject.sources) {
            writeln!(out, "  {FAINT}{label:>9} |{FAINT:#} {text}")?;
        }
        writeln!(out)
    }

    fn mismatch_object(&self, line: Option<Line>, mismatch: &Mismatch) -> Value {
        let (file, line) =
            line.map(|line| (&self.subject.traces[line.trace()].name, self.subject.locate(line).1)).unzip();
        let nearest = mismatch.nearest.as_ref().map(|it| {
            let mut object = handler_object(&it.handler, self.subject.sources);
            (object["process"], object["obstacle"]) = (json!(it.actor), json!(it.obstacle));
            object
        });
        let object = json!({
            "type": "violation",
            "rule": self.subject.program.rules[0].name,
            "file": file,
            "line": line,
            "message": mismatch.message,
            "expected": mismatch.expected,
            "nearest": nearest,
            "processes": mismatch.processes,
        });
        run_object(object, &mismatch.run)
    }

    fn conclusion(&self, summary: &Summary, Outcome { stop, unused }: Outcome) -> Conclusion {
        let (subject, rule) = (&self.subject, &self.subject.program.outline.rules[0]);
        let is_empty = rule.needs_exercise && rule.seen_events.iter().all(|&event| !summary.seen[event])
            || !summary.has_familiar_record;
        let (verdict, result) = match &stop {
            _ if summary.errors > 0 || summary.is_cut_short => {
                (Verdict::Unknown, format!("not fully judged: {}", counted(summary.errors, "error")))
            }
            Some((_, Stop::Mismatch(_))) => (Verdict::Violated, "does not conform".into()),
            Some((line, Stop::Incomplete(cause))) => {
                (Verdict::Incomplete, format!("incomplete: at {}, {cause}", subject.place(*line)))
            }
            None if is_empty => (Verdict::Incomplete, "nothing was shown: no record is an event of the model".into()),
            None => (Verdict::Holds, "conforms".into()),
        };
        let mismatch = match stop {
            Some((line, Stop::Mismatch(it))) => {
                Some((subject.place(line), self.record.clone().unwrap_or_default(), it))
            }
            _ => None,
        };
        Conclusion {
            name: subject.name(),
            verdict,
            result,
            mismatch,
            unused: if verdict == Verdict::Holds { unused } else { Vec::new() },
        }
    }

    fn suite(&self, conclusion: &Conclusion, details: &[u8], errors: &[String]) -> TestSuite {
        let outcome = match conclusion.verdict {
            Verdict::Holds => junit::Outcome::Passed,
            Verdict::Incomplete => junit::Outcome::Skipped,
            Verdict::Violated => junit::Outcome::Failed,
            Verdict::Unknown => junit::Outcome::Error,
        };
        let errors: String = errors.iter().map(|error| format!("{error}\n")).collect();
        let (mut suite, name) = (junit::suite(&conclusion.name), &self.subject.program.rules[0].name);
        junit::add_case(&mut suite, name, outcome, &conclusion.result, &[errors.as_bytes(), details].concat());
        suite
    }
}

impl Format for Report<'_> {
    /// It is written once its record is known.
    fn violation(&mut self, _violation: Violation, _out: &mut dyn Write) -> io::Result<()> {
        self.is_due = true;
        Ok(())
    }

    fn conclude(&mut self, record: Option<&[u8]>, out: &mut dyn Write) -> io::Result<()> {
        let outcome = self.outcome.lock().expect("no thread panics");
        let (true, Some((line, Stop::Mismatch(mismatch)))) = (std::mem::take(&mut self.is_due), &outcome.stop) else {
            return Ok(());
        };
        self.record = record.map(style::excerpt);
        match self.output {
            Output::Text => self.write_mismatch(*line, mismatch, out),
            Output::Json | Output::Both => write_json(&self.mismatch_object(*line, mismatch), out),
            Output::Junit => Ok(()),
        }
    }

    /// Warns at once if the search has given up, since a followed log may never come to its summary.
    fn pause(&mut self) {
        let outcome = self.outcome.lock().expect("no thread panics");
        if let (true, Some((line, Stop::Incomplete(cause)))) = (self.subject.is_live && !self.has_warned, &outcome.stop)
        {
            style::warning(format_args!("{}: nothing is checked from here on: {cause}", self.subject.place(*line)));
            self.has_warned = true;
        }
    }

    fn summary(&mut self, summary: &Summary, errors: &[String], out: &mut dyn Write) -> io::Result<()> {
        let (outcome, mut details) = (
            std::mem::take(&mut *self.outcome.lock().expect("no thread panics")),
            anstream::StripStream::new(Vec::new()),
        );
        if let Some((line, Stop::Mismatch(mismatch))) = &outcome.stop {
            self.write_mismatch(*line, mismatch, &mut details)?;
        }
        let (conclusion, Subject { sources, .. }) = (self.conclusion(summary, outcome), self.subject);
        let Conclusion { name, verdict, result, unused, .. } = &conclusion;
        let text = |out: &mut dyn Write| {
            let lines: String =
                unused.iter().map(|handler| format!("  {}\n", clipped(&handler_text(handler, sources)))).collect();
            let unused = if lines.is_empty() { lines } else { format!("{UNSURE}never used{UNSURE:#}:\n{lines}\n") };
            let look = [GOOD, UNSURE, BAD, BAD][*verdict as usize];
            writeln!(out, "{unused}{}: {look}{}{look:#} ({})", Plain(name), Plain(result), self.subject.counts(summary))
        };
        let written = match self.output {
            Output::Text => text(out),
            Output::Json | Output::Both => {
                let object = json!({
                    "type": "summary",
                    "file": name,
                    "verdict": (["holds", "incomplete", "violated", "unknown"][*verdict as usize]),
                    "stopped": (*verdict == Verdict::Incomplete).then_some(result),
                    "records": summary.records,
                    "events": summary.events,
                    "skipped": summary.skipped,
                    "errors": summary.errors,
                    "unused": unused.iter().map(|handler| handler_object(handler, sources)).collect::<Value>(),
                });
                write_json(&object, out)?;
                if self.output == Output::Both {
                    text(&mut details)?;
                    super::both::write_text(&details.into_inner(), out)?;
                }
                Ok(())
            }
            Output::Junit => {
                self.suites.push(self.suite(&conclusion, &details.into_inner(), errors));
                Ok(())
            }
        };
        self.conclusions.push(conclusion);
        written
    }
}
