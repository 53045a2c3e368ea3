//! What a check tells its user: violations and verdicts on standard output, errors and progress on standard error.

pub mod exploration;
pub mod groups;
mod json;
mod junit;
pub mod miss;
pub mod style;
mod text;

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
pub use json::write_line as write_json;
pub use junit::write as write_junit;
use tracemon_compiler::{Program, Sources};
use tracemon_runtime::check::{Summary, Verdict};
use tracemon_runtime::rules::{Line, Sink, Site, Stop, TraceError, Violation};

use crate::input::Trace;
use crate::page::check::Findings;
use style::{Plain, counted};

/// `--output`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
    Junit,
}

/// How a result is to be taken.
#[derive(Clone, Copy)]
pub enum Mood {
    Good,
    Unsure,
    Bad,
}

/// One check: of which rules, and on which traces.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub program: &'a Program,
    pub sources: &'a Sources,
    pub engine: &'a str,
    pub chosen: &'a [bool],
    /// One, or several that are merged.
    pub traces: &'a [Trace],
    /// The trace is still arriving, so violations are printed as they are found.
    pub is_live: bool,
}

impl Subject<'_> {
    pub fn name(&self) -> String {
        self.traces.iter().map(|trace| trace.name.as_str()).collect::<Vec<_>>().join(" + ")
    }

    fn locate(&self, line: Line) -> (String, u64) {
        self.traces[line.trace()].locate(line.number())
    }

    /// `file:line`, or `file:end`.
    pub fn place(&self, line: Option<Line>) -> String {
        line.map(|line| self.locate(line))
            .map_or(format!("{}:end", self.name()), |(file, line)| format!("{file}:{line}"))
    }

    pub fn place_of(&self, violation: &Violation) -> String {
        if violation.in_silence { format!("{} (silent)", self.name()) } else { self.place(violation.line) }
    }

    /// A line's number, and its file only where there is more than one.
    pub fn short_place(&self, trace: usize, number: u64) -> String {
        match self.traces[trace].locate(number) {
            (file, number) if self.traces.len() == 1 && file == self.name() => number.to_string(),
            (file, number) => format!("{}:{number}", Plain(file)),
        }
    }

    /// A line of the rules, after its place.
    pub fn source_line(&self, site: Site) -> String {
        let text = style::clipped(self.sources.line_text(site.file, site.line).trim());
        format!("{}: {text}", Plain(self.source_place(site)))
    }

    pub fn result(&self, summary: &Summary) -> (Mood, String) {
        let violations = summary.tallies.iter().map(|tally| tally.violations).sum();
        let found = counted(violations, "violation");
        match violations {
            _ if summary.errors > 0 => {
                (Mood::Bad, format!("not fully judged: {}, {found}", counted(summary.errors, "error")))
            }
            0 if self.shows_nothing(summary) => {
                (Mood::Unsure, "nothing was shown: no rule that needs exercise got any".into())
            }
            0 => (Mood::Good, "no violations".into()),
            _ => (Mood::Bad, found),
        }
    }

    pub fn counts(&self, summary: &Summary) -> String {
        let (records, events) = (counted(summary.records, "record"), counted(summary.events, "event"));
        format!("{records}, {events}, {} skipped; {}", style::Count(summary.skipped), self.engine)
    }

    fn source_place(&self, site: Site) -> String {
        format!("{}:{}", self.sources.files[site.file as usize].path, site.line)
    }

    pub fn rule_name(&self, site: Site) -> &str {
        &self.program.rules[site.rule as usize].name
    }

    fn rules(&self) -> impl Iterator<Item = usize> {
        (0..self.chosen.len()).filter(|&rule| self.chosen[rule])
    }

    pub fn verdict(&self, summary: &Summary, rule: usize) -> Verdict {
        summary.verdict(&self.program.outline, rule)
    }

    /// The events that a chosen rule names and that never occurred.
    pub fn unseen(&self, summary: &Summary) -> Vec<usize> {
        let named = self.rules().flat_map(|rule| &self.program.outline.rules[rule].events);
        named
            .copied()
            .filter(|&event| !summary.seen[event])
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Whether some rules need exercise, and none of them got any.
    pub fn shows_nothing(&self, summary: &Summary) -> bool {
        summary.shows_nothing(&self.program.outline, self.rules())
    }

    /// The error for a trace in which rules that need events found none at all.
    pub fn no_event(&self, summary: &Summary) -> Option<String> {
        let is_empty =
            self.shows_nothing(summary) && summary.events == 0 && summary.errors == 0 && !summary.is_cut_short;
        is_empty.then(|| {
            let all: Vec<usize> = (0..self.program.events.len()).collect();
            let Some((sample, miss)) = miss::Finder::new(self.program, &summary.samples).nearest_of_all(&all) else {
                return "the trace has no records".into();
            };
            let (line, text) = (self.locate(sample.line).1, style::excerpt(&sample.text));
            format!("no record is an event; the nearest miss is line {line}, where {}\n{line:>8} | {text}", Plain(miss))
        })
    }

    pub fn describe_error(&self, error: &TraceError) -> String {
        let rule = error.site.map(|site| format!("in rule `{}` ({}): ", self.rule_name(site), self.source_place(site)));
        format!("{}: {}{}", self.place(error.line), rule.unwrap_or_default(), error.message)
    }
}

/// One of the `--output` formats, for one check.
trait Format: Send {
    fn violation(&mut self, violation: Violation, out: &mut dyn Write) -> io::Result<()>;

    /// The violations since the last call were found at this record.
    fn conclude(&mut self, _record: Option<&[u8]>, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// `errors` are the first few.
    fn summary(&mut self, summary: &Summary, errors: &[String], out: &mut dyn Write) -> io::Result<()>;
}

/// More errors than this in one trace are only counted.
const MAX_ERRORS: usize = 20;
/// A check that is done sooner shows no progress.
const PROGRESS_AFTER: Duration = Duration::from_millis(700);

/// Takes the findings of one check, and writes them.
pub struct Reporter<'a> {
    subject: Subject<'a>,
    format: Box<dyn Format + 'a>,
    out: &'a mut (dyn Write + Send),
    progress: ProgressBar,
    shows_progress: bool,
    errors: Vec<String>,
    /// The current record has an error that has been printed.
    owes_record: Option<Line>,
    written: io::Result<()>,
    /// Where a page keeps its share.
    pub findings: Option<&'a mut Findings>,
}

impl<'a> Reporter<'a> {
    /// For JUnit, which is one document for all checks, it adds to `suites` and writes nothing.
    pub fn new(
        subject: Subject<'a>,
        output: Output,
        out: &'a mut (dyn Write + Send),
        suites: &'a mut Vec<quick_junit::TestSuite>,
        progress: ProgressBar,
    ) -> Self {
        let format: Box<dyn Format> = match output {
            Output::Text => Box::new(text::Text::new(subject)),
            Output::Json => Box::new(json::Json(subject)),
            Output::Junit => Box::new(junit::Junit::new(subject, suites)),
        };
        // A bar would be torn by what is printed while the check runs.
        let is_quiet = !subject.is_live && (output != Output::Json || !io::IsTerminal::is_terminal(&io::stdout()));
        Self {
            subject,
            format,
            out,
            progress,
            shows_progress: is_quiet,
            errors: Vec::new(),
            owes_record: None,
            written: Ok(()),
            findings: None,
        }
    }

    fn write(&mut self, write: impl FnOnce(&mut dyn Format, &mut dyn Write) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(&mut *self.format, self.out);
        }
    }

    /// Writes the summary. Counts a trace without events as an error in it.
    pub fn finish(mut self, summary: &mut Summary) -> io::Result<()> {
        self.progress.finish_and_clear();
        if let Some(message) = self.subject.no_event(summary) {
            let message = format!("{}: {message}", Plain(self.subject.name()));
            style::error_lines(&message);
            self.errors.push(message);
            summary.errors += 1;
        }
        if let more @ 1.. = summary.errors - self.errors.len() as u64 {
            style::error(format_args!("{}: and {} more errors", self.subject.name(), style::Count(more)));
        }
        let errors = std::mem::take(&mut self.errors);
        self.write(|format, out| format.summary(summary, &errors, out).and_then(|()| out.flush()));
        if let Some(findings) = self.findings {
            findings.errors = errors;
        }
        self.written
    }
}

impl Sink for Reporter<'_> {
    fn violation(&mut self, violation: Violation) {
        if let Some(findings) = &mut self.findings {
            findings.violation(&violation);
        }
        self.write(|format, out| format.violation(violation, out));
    }

    fn error(&mut self, error: TraceError) {
        // The error that ends a check is always shown.
        if self.errors.len() < MAX_ERRORS || error.is_fatal {
            let message = self.subject.describe_error(&error);
            self.progress.suspend(|| style::error(&message));
            self.errors.push(Plain(message).to_string());
            self.owes_record = error.line;
        }
    }

    fn conclude(&mut self, record: Option<&[u8]>) {
        if let Some((line, record)) = self.owes_record.take().zip(record) {
            let line = self.subject.locate(line).1;
            self.progress.suspend(|| style::aside(format_args!("{line:>8} | {}", style::excerpt(record))));
        }
        if let Some(findings) = &mut self.findings {
            findings.conclude(record);
        }
        self.write(|format, out| format.conclude(record, out));
    }

    fn pause(&mut self) -> Result<(), Stop> {
        if self.shows_progress && self.progress.elapsed() > PROGRESS_AFTER {
            let look = ProgressStyle::with_template("{wide_bar} {percent:>3}%  {binary_bytes_per_sec}, {eta} left");
            self.progress.set_style(look.expect("a valid template"));
            self.progress.set_draw_target(ProgressDrawTarget::stderr());
            self.shows_progress = false;
        }
        self.write(|_, out| out.flush());
        crate::memory::check().map_err(Stop::Because)?;
        self.written.as_ref().map_err(|_| Stop::Quietly).copied()
    }
}
