//! Takes the findings of one check to its output format, and its errors and progress to standard error.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tracemon_runtime::check::{Sink, Stop, Summary, Want};
use tracemon_runtime::read::Affects;
use tracemon_runtime::rules::{Line, Tally, TraceError, Violation};

use super::baseline::Baseline;
use super::findings::Findings;
use super::metrics::Metrics;
use super::{Format, Output, Subject, both, json, junit, text};
use crate::input::Trace;
use crate::style::{self, Plain, UNSURE};

/// What saves the state of a check while it runs.
pub trait Keeper: Send {
    /// Whether a rule's missing past could explain the violation.
    fn withholds(&self, violation: &Violation) -> bool;

    /// It is asked often. `found` counts the findings so far, and they are all written if it `can_save`.
    fn wants_state(&mut self, found: u64, can_save: bool) -> bool;

    fn save(&mut self, so_far: Summary);

    /// Nothing more may be saved. A later run would start after a faulty header, and misread its rows in silence.
    fn stop_saving(&mut self);
}

/// More errors than this in one trace are only counted.
pub const MAX_ERRORS: usize = 20;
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
    first_misfit: Option<Line>,
    /// How often lines of a followed log may have been lost.
    losses: u64,
    /// The current record has an error that has been printed.
    owes_record: Option<Line>,
    written: io::Result<()>,
    /// Where a page keeps its share.
    pub findings: Option<&'a mut Findings>,
    pub baseline: Option<&'a Baseline>,
    pub metrics: Option<&'a Metrics>,
    pub keeper: Option<&'a mut dyn Keeper>,
    /// For each rule, how many of its violations are known and withheld.
    set_aside: Vec<Tally>,
    found: u64,
    /// Whether the format keeps violations until its summary, and has one.
    writes_late: bool,
    has_unwritten: bool,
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
            Output::Json => Box::new(json::Json::new(subject)),
            Output::Both => Box::new(both::Both::new(subject)),
            Output::Junit => Box::new(junit::Junit::new(subject, suites)),
        };
        Self::with(subject, output, format, out, progress)
    }

    pub fn with(
        subject: Subject<'a>,
        output: Output,
        format: Box<dyn Format + 'a>,
        out: &'a mut (dyn Write + Send),
        progress: ProgressBar,
    ) -> Self {
        // A bar would be torn by what is printed while the check runs.
        let is_quiet = !subject.is_live && (output != Output::Json || !io::IsTerminal::is_terminal(&io::stdout()));
        Self {
            subject,
            format,
            out,
            shows_progress: is_quiet && !progress.is_finished(),
            progress,
            errors: Vec::new(),
            first_misfit: None,
            losses: 0,
            owes_record: None,
            written: Ok(()),
            findings: None,
            baseline: None,
            metrics: None,
            keeper: None,
            set_aside: vec![Tally::default(); subject.chosen.len()],
            found: 0,
            writes_late: output == Output::Junit || output != Output::Json && !subject.is_live,
            has_unwritten: false,
        }
    }

    fn write(&mut self, write: impl FnOnce(&mut dyn Format, &mut dyn Write) -> io::Result<()>) {
        if self.written.is_ok() {
            self.written = write(&mut *self.format, self.out);
        }
    }

    fn warn(&self, message: &str) {
        style::aside(format_args!("{UNSURE}warning{UNSURE:#}: {}: {message}", Plain(self.subject.name())));
    }

    fn report_losses(&mut self) {
        for message in self.subject.traces.iter().filter(|it| it.followed.is_some()).flat_map(Trace::take_losses) {
            style::error(&message);
            self.errors.extend((self.errors.len() < MAX_ERRORS).then(|| Plain(message).to_string()));
            self.losses += 1;
        }
    }

    /// Counts lost lines as errors in `summary`, and takes out the violations that are set aside.
    fn correct(&self, summary: &mut Summary) {
        (0..self.losses).for_each(|_| summary.add_error());
        for (tally, &Tally { known, withheld, .. }) in summary.tallies.iter_mut().zip(&self.set_aside) {
            (tally.violations, tally.known, tally.withheld) = (tally.violations - known - withheld, known, withheld);
        }
    }

    /// Call it first when the check has ended. Returns whether all findings that are written at once have been.
    pub fn close(&mut self, summary: &mut Summary) -> bool {
        self.progress.finish_and_clear();
        self.report_losses();
        self.correct(summary);
        self.metrics.into_iter().for_each(|metrics| metrics.publish(&self.subject, summary, true));
        self.write(|_, out| out.flush());
        self.written.is_ok()
    }

    pub fn finish(mut self, summary: &mut Summary) -> io::Result<()> {
        self.close(summary);
        self.sum_up(summary)
    }

    /// Writes the summary. Counts a trace that fits nothing as an error in it.
    pub fn sum_up(mut self, summary: &mut Summary) -> io::Result<()> {
        self.subject.nothing_read(summary).into_iter().for_each(|cause| self.warn(&cause));
        if let Some(message) = self.subject.no_event(summary) {
            let message = format!("{}: {message}", Plain(self.subject.name()));
            style::error_lines(&message);
            self.errors.push(message);
            summary.add_error();
        }
        if let Some(line) = self.first_misfit.filter(|_| self.subject.needs_exercise() && !summary.seen.contains(&true))
        {
            let (name, line) = (self.subject.name(), self.subject.named(line));
            style::aside(format_args!("note: {}: no record is an event; the nearest miss is {line}", Plain(name)));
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
    fn violation(&mut self, mut violation: Violation) {
        if let Some(line) = violation.concurrent {
            let other = if Some(line) == violation.line {
                "another event of its time point".into()
            } else {
                self.subject.named(line)
            };
            violation.message += &format!("; but {other} is concurrent with it, and the other order may keep the rule");
        }
        self.found += 1;
        let tally = &mut self.set_aside[violation.site.rule as usize];
        if self.keeper.as_ref().is_some_and(|keeper| keeper.withholds(&violation)) {
            tally.withheld += 1;
            return self.write(|format, out| format.set_aside("withheld", violation, out));
        } else if self.baseline.is_some_and(|it| it.knows(self.subject.rule_name(violation.site), &violation.key)) {
            tally.known += 1;
            return self.write(|format, out| format.set_aside("known", violation, out));
        }
        self.has_unwritten = self.writes_late;
        if let Some(findings) = &mut self.findings {
            findings.violation(&violation);
        }
        self.write(|format, out| format.violation(violation, out));
    }

    fn error(&mut self, error: TraceError) {
        self.first_misfit = self.first_misfit.or(error.line.filter(|_| matches!(error.affects, Affects::Events(_))));
        // The error that ends a check is always shown.
        if self.errors.len() < MAX_ERRORS || error.is_fatal {
            let message = self.subject.describe_error(&error);
            self.progress.suspend(|| style::error(&message));
            self.errors.push(Plain(message).to_string());
            self.owes_record = error.line;
        }
        if let Some(keeper) = self.keeper.as_mut().filter(|_| error.is_in_header) {
            keeper.stop_saving();
        }
    }

    fn no_event_yet(&mut self, so_far: &Summary) {
        if self.subject.is_live {
            let cause = self.subject.fits_nothing(so_far).then(|| self.subject.nearest_miss(so_far));
            cause
                .or(self.subject.nothing_read(so_far))
                .into_iter()
                .for_each(|cause| self.warn(&format!("so far, {cause}")));
        }
    }

    fn conclude(&mut self, record: Option<(Line, &[u8])>) {
        let owed = self.owes_record.take();
        if let Some((line, record)) = record.filter(|(line, _)| owed == Some(*line)) {
            let line = self.subject.locate(line).1;
            self.progress.suspend(|| style::aside(format_args!("{line:>8} | {}", style::excerpt(record))));
        }
        let record = record.map(|(_, text)| text);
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
        self.report_losses();
        self.write(|format, out| {
            format.pause();
            out.flush()
        });
        crate::memory::check().map_err(Stop::Because)?;
        self.written.as_ref().map_err(|_| Stop::Quietly).copied()
    }

    fn wants(&mut self) -> Want {
        let can_save = self.written.is_ok() && !self.has_unwritten;
        if self.keeper.as_mut().is_some_and(|keeper| keeper.wants_state(self.found, can_save)) {
            Want::State
        } else if self.metrics.is_some_and(Metrics::is_due) {
            Want::Survey
        } else {
            Want::Nothing
        }
    }

    fn standstill(&mut self, mut so_far: Summary) {
        self.correct(&mut so_far);
        self.metrics.into_iter().for_each(|metrics| metrics.publish(&self.subject, &so_far, false));
        if let Some(keeper) = self.keeper.as_mut().filter(|_| so_far.saved.is_some()) {
            keeper.save(so_far);
        }
    }
}
