//! What a check tells its user: violations and verdicts on standard output, errors and progress on standard error.

pub mod baseline;
mod both;
pub mod conformance;
pub mod exploration;
pub mod findings;
pub mod groups;
mod json;
pub mod junit;
pub mod late;
pub mod metrics;
mod reporter;
mod text;
pub mod totals;

use std::io::{self, Write};
use std::ops::Range;

pub use json::{write_line as write_json, write_value};
pub use reporter::{Keeper, MAX_ERRORS, Reporter};
use tracemon_compiler::{Program, Sources};
use tracemon_interpreter::miss;
use tracemon_runtime::check::{Summary, Verdict};
use tracemon_runtime::read::{Form, Lacks, Schema};
use tracemon_runtime::rules::{Line, Site, TraceError, Violation};
use tracemon_runtime::value::{SECOND, Value};

use crate::input::Trace;
use crate::style::{self, Plain, counted};

/// `--output`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Output {
    #[default]
    Text,
    Json,
    Junit,
    /// JSON that also holds the text report, for the Python module.
    #[value(hide = true)]
    Both,
}

/// `--deny`.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Denied {
    Pending,
    Unexercised,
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
    /// One; or several, which are merged or are rotations of one log.
    pub traces: &'a [Trace],
    /// The trace is still arriving, so violations are printed as they are found.
    pub is_live: bool,
    pub denied: &'a [Denied],
    /// `None` where the traces cannot be read again.
    pub reopen: Option<late::Reopen<'a>>,
    /// How many threads may read them again.
    pub threads: usize,
}

impl Subject<'_> {
    pub fn name(&self) -> String {
        const MOST_NAMED: usize = 10;
        let named = if self.traces.len() > MOST_NAMED { &self.traces[..3] } else { self.traces };
        let more = Some(self.traces.len() - named.len()).filter(|&more| more > 0).map(|more| format!("{more} more"));
        named.iter().map(|trace| trace.name.as_str()).chain(more.as_deref()).collect::<Vec<_>>().join(" + ")
    }

    fn locate(&self, line: Line) -> (String, u64) {
        self.traces[line.trace()].locate(line.number())
    }

    pub fn is_merged(&self) -> bool {
        self.traces.iter().skip(1).any(|trace| !trace.is_next_rotation)
    }

    /// For each log, the numbers of its traces.
    pub fn logs(&self) -> impl Iterator<Item = Range<usize>> {
        let logs = self.traces.chunk_by(|_, next| next.is_next_rotation);
        logs.scan(0, |end, files| Some(std::mem::replace(end, *end + files.len())..*end))
    }

    /// `file:line`, or `file:end`.
    pub fn place(&self, line: Option<Line>) -> String {
        line.map(|line| self.locate(line))
            .map_or(format!("{}:end", self.name()), |(file, line)| format!("{file}:{line}"))
    }

    pub fn place_of(&self, violation: &Violation) -> String {
        if violation.in_silence { format!("{} (silent)", self.name()) } else { self.place(shown_line(violation)) }
    }

    /// A time, without the year or the date if those are made up; or how long after 0, for a stamp that only counts.
    pub fn moment(&self, time: i64) -> String {
        /// No clock that tells the date is within three years of 1970.
        const COUNTED: u64 = 100_000_000 * SECOND as u64;
        let (sources, text) = (&self.program.outline.sources, Value::Time(time).to_string());
        match (sources[0].timestamps.lacks(), &sources[0].zone, sources.len()) {
            _ if time.unsigned_abs() < COUNTED => Value::Duration(time).to_string(),
            (Lacks::Date, _, 1) => text["2001-01-01T".len()..].replace('Z', ""),
            (Lacks::Year, None, 1) => text["2001-".len()..].replace('T', " ").replace('Z', ""),
            _ => text,
        }
    }

    /// When the deadline of a violation was, and what has shown it to be over.
    pub fn due(&self, violation: &Violation) -> Option<String> {
        let passed = violation
            .line
            .map_or("the log has been silent since".into(), |line| format!("{} is later", self.named(line)));
        Some(format!("{}; {passed}", self.moment(violation.due?)))
    }

    /// A line's number, and its file only where there is more than one.
    pub fn short_place(&self, trace: usize, number: u64) -> String {
        match self.traces[trace].locate(number) {
            (file, number) if self.traces.len() == 1 && file == self.name() => number.to_string(),
            (file, number) => format!("{}:{number}", Plain(file)),
        }
    }

    /// `line 7`, or `file:7` where there is more than one file.
    fn named(&self, line: Line) -> String {
        let place = self.short_place(line.trace(), line.number());
        if place.contains(':') { place } else { format!("line {place}") }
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
            0 if let Some((rule, why)) = self.rules().find_map(|rule| Some((rule, self.denied(summary, rule)?))) => {
                (Mood::Bad, format!("denied: `{}` is {why}", self.program.rules[rule].name))
            }
            0 if self.shows_nothing(summary) => {
                let cause = if summary.has_familiar_record {
                    "no rule that needs exercise got any"
                } else {
                    "no rule was exercised"
                };
                (Mood::Unsure, format!("nothing was shown: {cause}"))
            }
            0 if summary.tallies.iter().any(|tally| tally.withheld > 0) => {
                (Mood::Unsure, "no certain violations".into())
            }
            0 if summary.tallies.iter().any(|tally| tally.known + tally.earlier > 0) => {
                (Mood::Good, "no new violations".into())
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

    pub fn rules(&self) -> impl Iterator<Item = usize> {
        (0..self.chosen.len()).filter(|&rule| self.chosen[rule])
    }

    pub fn verdict(&self, summary: &Summary, rule: usize) -> Verdict {
        summary.verdict(&self.program.outline, rule)
    }

    /// What `--deny` has against a rule.
    pub fn denied(&self, summary: &Summary, rule: usize) -> Option<String> {
        let pending = summary.tallies[rule].pending;
        self.denied.iter().find_map(|denied| match denied {
            Denied::Pending => (pending > 0).then(|| format!("pending, with {} open", style::Count(pending))),
            Denied::Unexercised => (self.verdict(summary, rule) == Verdict::Unexercised).then(|| "unexercised".into()),
        })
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

    /// Whether records have come, and none that the file can make anything of. Then it is most likely the wrong file.
    fn fits_nothing(&self, summary: &Summary) -> bool {
        let lacks_prefix = self.schema().has_prefix && !summary.has_familiar_record;
        let lacks_events = summary.has_familiar_record && self.needs_exercise() && !summary.seen.contains(&true);
        summary.skipped > 0 && (lacks_prefix || lacks_events)
    }

    /// That of the first trace.
    fn schema(&self) -> &Schema {
        &self.program.outline.sources[self.traces[0].source]
    }

    fn needs_exercise(&self) -> bool {
        self.rules().any(|rule| self.program.outline.rules[rule].needs_exercise)
    }

    /// The error for a trace in which no record has the prefix, or in which rules that need events found none.
    pub fn no_event(&self, summary: &Summary) -> Option<String> {
        let is_only_error = summary.errors == 0 && !summary.is_cut_short;
        (is_only_error && self.fits_nothing(summary)).then(|| self.nearest_miss(summary))
    }

    fn nearest_miss(&self, summary: &Summary) -> String {
        let what = if summary.has_familiar_record { "no record is an event" } else { "no record has the prefix" };
        let all: Vec<usize> = (0..self.program.events.len()).collect();
        let vocabulary = miss::Vocabulary::new(self.program);
        let Some((sample, miss)) = miss::Finder::new(&vocabulary, &summary.samples).nearest_of_all(&all) else {
            return what.into();
        };
        let (line, text) = (self.locate(sample.line).1, style::excerpt(&sample.text));
        format!("{what}; the nearest miss is {}, where {}\n{line:>8} | {text}", self.named(sample.line), Plain(miss))
    }

    /// Why not even a `never` was put to the test, if that is so and no error.
    fn nothing_read(&self, summary: &Summary) -> Option<String> {
        let schema = self.schema();
        let keys = if matches!(schema.form, Form::Plain(_)) { &schema.keys[..1] } else { &schema.keys };
        let keys = || keys.iter().map(|key| format!("`{key}`")).collect::<Vec<_>>().join(", ");
        match summary.records {
            _ if summary.has_familiar_record || summary.errors > 0 => None,
            0 => Some("the trace has no records".into()),
            _ if schema.has_prefix => None,
            _ => Some(format!("no record has any of the keys that the events need: {}", style::clipped(&keys()))),
        }
    }

    pub fn describe_error(&self, error: &TraceError) -> String {
        let rule = error.site.map(|site| format!("in rule `{}` ({}): ", self.rule_name(site), self.source_place(site)));
        let message = error.message(|other| other.map(|line| self.named(line)).unwrap_or_default());
        format!("{}: {}{message}", self.place(error.line), rule.unwrap_or_default())
    }
}

/// Where a violation is shown. The record that passes a deadline is mostly about something else.
pub fn shown_line(violation: &Violation) -> Option<Line> {
    violation.due.and(violation.since).or(violation.line)
}

/// One of the `--output` formats, for one check.
pub trait Format: Send {
    fn violation(&mut self, violation: Violation, out: &mut dyn Write) -> io::Result<()>;

    /// A violation that does not count, because it is of this `kind`: known or withheld.
    fn set_aside(&mut self, _kind: &'static str, _violation: Violation, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// The violations since the last call were found at this record.
    fn conclude(&mut self, _record: Option<&[u8]>, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }

    /// All that has been read has been judged.
    fn pause(&mut self) {}

    /// `errors` are the first few.
    fn summary(&mut self, summary: &Summary, errors: &[String], out: &mut dyn Write) -> io::Result<()>;
}
