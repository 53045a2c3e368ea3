//! `draw --trace`.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;

use indicatif::ProgressBar;
use tracemon_compiler::Program;
use tracemon_interpreter as interpreter;
use tracemon_interpreter::audit::Auditor;
use tracemon_interpreter::walk::Walk;
use tracemon_runtime::check::{Job, Log, RuleOutline, Sink, Stop};
use tracemon_runtime::read::Reader;
use tracemon_runtime::rules::{Line, TraceError, Violation};

use super::Arguments;
use crate::diagram::parties::Parties;
use crate::diagram::steps::{OwnedEvent, Steps};
use crate::diagram::{Panel, Sequence, Spec, Tone};
use crate::input::{Replay, Trace};
use crate::style::clipped;

/// How many events are drawn without `--lines`, and at most with it.
const DEFAULT_EVENTS: usize = 100;
const MAX_EVENTS: usize = 1000;

pub fn lines(text: &str) -> Result<RangeInclusive<u64>, String> {
    let (first, last) = text.split_once('-').or(text.split_once("..")).unwrap_or((text, text));
    let bound = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let lines = bound(first, 1).zip(bound(last, u64::MAX)).map(|(first, last)| first..=last);
    lines.filter(|lines| !lines.is_empty()).ok_or("expected two lines such as 120-160".into())
}

/// The violations and errors within some lines, each with its line.
struct Faults<'a> {
    program: &'a Program,
    lines: RangeInclusive<u64>,
    found: Vec<(u64, String)>,
    /// What has ended the check before the last of those lines.
    fatal: Option<String>,
}

impl Faults<'_> {
    fn add(&mut self, line: Option<Line>, label: &str, message: &str) {
        let line =
            line.map(|line| line.number()).filter(|line| self.lines.contains(line) && self.found.len() < MAX_EVENTS);
        self.found.extend(line.map(|line| (line, format!("{label}: {}", clipped(message)))));
    }
}

impl Sink for Faults<'_> {
    fn violation(&mut self, violation: Violation) {
        self.add(violation.line, &self.program.rules[violation.site.rule as usize].name, &violation.message);
    }

    fn error(&mut self, error: TraceError) {
        match error.line.map(Line::number) {
            Some(line) if error.is_fatal && line <= *self.lines.end() => {
                self.fatal = Some(format!("line {line}: {}", error.message))
            }
            _ => {
                self.add(error.line, "error", &error.message(|other| format!("line {}", other.map_or(0, Line::number))))
            }
        }
    }

    fn pause(&mut self) -> Result<(), Stop> {
        crate::memory::check().map_err(Stop::Because)
    }
}

impl Arguments {
    fn faults(
        &self,
        program: &Program,
        reader: Reader,
        lines: RangeInclusive<u64>,
    ) -> Result<Vec<(u64, String)>, String> {
        crate::memory::set_limit(crate::memory::for_rules());
        let mut faults = Faults { program, lines, found: Vec::new(), fatal: None };
        // One trace is drawn, so the rules that need another source cannot be judged.
        let is_own = |&event: &usize| program.events[event].source == reader.schema.number;
        let is_chosen = |rule: &RuleOutline| self.wants(&rule.name) && rule.seen_events.iter().all(is_own);
        let chosen: Vec<bool> = program.outline.rules.iter().map(is_chosen).collect();
        let audit = Auditor::new(program, &chosen);
        let job = Job { open_end: true, ..Job::new(&program.outline, vec![reader], &audit, &mut faults, &chosen) };
        interpreter::run(program, job);
        faults.fatal.map_or(Ok(faults.found), |cause| Err(format!("the trace cannot be checked up to there; {cause}")))
    }

    pub(super) fn draw_trace(&self, spec: Spec, path: &Path) -> Result<Panel<Sequence>, String> {
        let (program, parties) = (spec.program, Parties::new(spec));
        let (schema, path) = self.reading.source_of(program, path)?;
        let (trace, stream) = Trace::open(&path, schema, &ProgressBar::hidden())?;
        let (replay, stream) = Replay::tap(&trace, stream, false);
        let (first, mut last) = self.lines.clone().unwrap_or(1..=u64::MAX).into_inner();
        let most = if last == u64::MAX { DEFAULT_EVENTS } else { MAX_EVENTS };
        let rules = || program.outline.rules.iter().filter(|rule| self.wants(&rule.name));
        let is_wanted = |event| self.names.is_empty() || rules().any(|rule| rule.events.contains(&event));
        let (mut events, mut next) = (Vec::new(), None);
        let log = Log::new(0, [self.reading.reader(program, &trace, stream)]);
        let walked = Walk::new(program).records(log, &mut |record| {
            let line = record.line.number();
            match record.event.filter(|event| line >= first && is_wanted(event.kind)) {
                _ if line > last => return ControlFlow::Break(()),
                Some(_) if events.len() == most => next = Some(line),
                Some(event) => {
                    let fields = event.fields.iter().zip(&program.events[event.kind].fields);
                    let values = fields.map(|(value, field)| value.to_datum(&field.ty));
                    events.push((line, OwnedEvent::new(program, event.kind, values)));
                }
                None => {}
            }
            next.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        });
        walked.map_err(|(line, message)| format!("{}:{line}: {message}", trace.name))?;
        match next {
            Some(line) if most == MAX_EVENTS => {
                return Err(format!("a diagram has at most {MAX_EVENTS} events; end `--lines` before line {line}"));
            }
            _ if events.is_empty() => {
                return Err(format!(
                    "{} has no event to draw there; `tracemon events` shows what its lines become",
                    trace.name
                ));
            }
            _ => last = next.map_or(last.min(replay.lines()), |next| next - 1).max(events[events.len() - 1].0),
        }

        let again = replay.open().ok_or(format!("cannot read {} a second time, to check it", trace.name))?;
        let faults = self.faults(program, self.reading.reader(program, &trace, again), first..=last)?;
        let mut rows: Vec<(u64, Result<&OwnedEvent, &String>)> =
            events.iter().map(|(line, event)| (*line, Ok(event))).collect();
        rows.extend(faults.iter().map(|(line, fault)| (*line, Err(fault))));
        rows.sort_by_key(|row| row.0);
        let mut steps = Steps::new(program, &parties);
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            let tone = if rows.iter().any(|row| row.1.is_err()) { Tone::Bad } else { Tone::Plain };
            steps.margin(&rows[0].0.to_string(), tone);
            for (_, row) in rows {
                match row {
                    Ok(event) => steps.event(event, tone),
                    Err(fault) => steps.note(fault, tone),
                }
            }
        }
        next.iter().for_each(|line| steps.note(&format!("it goes on at line {line}"), Tone::Faint));
        Ok(Panel::new(format!("{}, lines {first} to {last}", trace.name), steps.sequence))
    }
}
