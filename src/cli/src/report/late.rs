//! What became of a missed deadline: when its answer came, found by reading the trace again.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tracemon_compiler::Program;
use tracemon_compiler::automata::Datum;
use tracemon_interpreter::Awaited;
use tracemon_interpreter::walk::Walk;
use tracemon_runtime::check::{Log, Summary};
use tracemon_runtime::read::Reader;
use tracemon_runtime::rules::{Line, Violation};
use tracemon_runtime::value::Value;

use super::Subject;
use crate::style::{self, Count};

/// So many events after a deadline are searched in each log, so that an explanation takes little time beside the check.
const MOST_EVENTS: u64 = 100_000;

/// Opens the trace with this number again.
pub type Reopen<'r> = &'r (dyn Fn(&Program, usize) -> Option<Reader<'_>> + Sync);

/// The log whose files are these `traces`, from its start. `None` if one of them cannot be opened again.
pub fn reopen_log<'p>(traces: Range<usize>, reopen: impl Fn(usize) -> Option<Reader<'p>>) -> Option<Log<'p>> {
    Some(Log::new(traces.start, traces.map(reopen).collect::<Option<Vec<_>>>()?))
}

#[derive(Clone)]
pub enum Answer {
    Late(Late),
    Never,
    NotSoon,
}

#[derive(Clone)]
pub struct Late {
    pub line: Line,
    pub text: String,
    pub event: (usize, Vec<Datum>),
    /// How long after the deadline it came.
    by: i64,
}

impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Late(Late { by: by @ 1.., .. }) => write!(f, "it came {} late", Value::Duration(*by)),
            Self::Late(_) => f.write_str("it came late"),
            Self::Never => f.write_str("it never came"),
            Self::NotSoon => write!(f, "it is not among the next {} events", Count(MOST_EVENTS)),
        }
    }
}

struct Search {
    number: usize,
    awaited: Awaited,
    due: i64,
    /// The [ordinal](Line::ordinal) of the first line that may have it.
    first: u64,
    events: u64,
}

/// For each violation its answer, if it is a missed `expect` and the traces can be read again.
pub fn answers(subject: &Subject, summary: &Summary, violations: &[&Violation], reopen: Reopen) -> Vec<Option<Answer>> {
    let program = subject.program;
    let goes_by_time = subject.is_merged() || program.outline.sources.iter().any(|schema| schema.reorder.is_some());
    let mut all: Vec<_> =
        violations.iter().map(|it| it.line.and(Awaited::new(program, it)).map(|_| Answer::Never)).collect();
    for traces in subject.logs() {
        let search = |(number, violation): (usize, &&Violation)| {
            let first = violation.line.map(|line| if goes_by_time { 0 } else { line.ordinal() })?;
            Some(Search { number, awaited: Awaited::new(program, violation)?, due: violation.due?, first, events: 0 })
        };
        let mut open: Vec<Search> = violations.iter().enumerate().filter_map(search).collect();
        open.sort_by_key(|search| search.first);
        let Some(first) = open.first().map(|search| AtomicU64::new(search.first)) else { continue };
        let walked = reopen_log(traces, |trace| reopen(program, trace)).map(|log| {
            let walk = Walk { threads: subject.threads, first: &first, summary: Some(summary), ..Walk::new(program) };
            walk.records(log, &mut |record| {
                let Some(event) = record.event.filter(|_| record.line.ordinal() >= first.load(Relaxed)) else {
                    return ControlFlow::Continue(());
                };
                open.retain_mut(|search| {
                    if record.line.ordinal() < search.first || goes_by_time && record.clock <= search.due {
                        return true;
                    }
                    let (known, by) = (&mut all[search.number], record.stamp.saturating_sub(search.due));
                    search.events += 1;
                    if search.awaited.is(event, record.clock) {
                        let fields = event.fields.iter().zip(&program.events[event.kind].fields);
                        let event = (event.kind, fields.map(|(value, field)| value.to_datum(&field.ty)).collect());
                        let late = Late { line: record.line, text: style::excerpt((record.text)()), event, by };
                        known
                            .iter_mut()
                            .filter(|it| !matches!(it, Answer::Late(other) if other.by <= by))
                            .for_each(|it| *it = Answer::Late(late.clone()));
                        return false;
                    } else if search.events == MOST_EVENTS && matches!(known, Some(Answer::Never)) {
                        *known = Some(Answer::NotSoon);
                    }
                    search.events < MOST_EVENTS
                });
                first.store(open.first().map_or(0, |search| search.first), Relaxed);
                if open.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        });
        if !matches!(walked, Some(Ok(()))) {
            open.iter().for_each(|search| _ = all[search.number].take_if(|it| !matches!(it, Answer::Late(_))));
        }
    }
    all
}
