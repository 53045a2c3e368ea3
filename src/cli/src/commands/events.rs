//! `tracemon events`: what each record becomes.

use std::fmt::Write as _;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use anstyle::Style;
use foldhash::HashSet;
use foldhash::quality::FixedState;
use indicatif::ProgressBar;
use tracemon_compiler::Program;
use tracemon_compiler::automata::Type;
use tracemon_interpreter::Event;
use tracemon_interpreter::audit::Auditor;
use tracemon_interpreter::miss::{Finder, Vocabulary};
use tracemon_interpreter::walk::{Decoded, Walk};
use tracemon_runtime::Compiled;
use tracemon_runtime::check::Log;
use tracemon_runtime::check::Sample;
use tracemon_runtime::display::{is_printable, without_escapes};
use tracemon_runtime::read::Schema;
use tracemon_runtime::rules::Line;

use super::load::{Monitor, Settings};
use super::logs::cores;
use super::reading::Reading;
use super::{Failure, Out, Status};
use crate::input::Trace;
use crate::style::{self, BAD, FAINT, Plain, STRONG, UNSURE, counted};

/// So many kinds of record that are near no event are remembered.
const MOST_FAR: usize = 1_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .mon file, or the name of a compiled-in one
    file: PathBuf,
    #[arg(default_value = "-")]
    trace: PathBuf,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(arguments: &Arguments, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let mut program = Monitor::load(&arguments.file, &arguments.settings, None, compiled)?.program;
    arguments.reading.apply(&mut program)?;
    let (program, auditor) = (&program, Auditor::new(&program, &vec![true; program.rules.len()]));
    let (schema, path) = arguments.reading.source_of(program, &arguments.trace)?;
    let (trace, stream) = Trace::open(&path, schema, &ProgressBar::hidden())?;
    // A second thread would wait on a pipe that the first has no more use for.
    let walk = Walk { audits: &auditor, threads: trace.len.map_or(1, |_| cores()), ..Walk::new(program) };
    let (lister, mut misses) = (Lister::new(program, schema), NearMisses::new(program, schema));
    let (mut records, mut skipped, mut unreadable, mut written) = (0, 0, 0, Ok(()));
    let reader = arguments.reading.reader(program, &trace, stream);
    let walked = walk.chunks(
        Log::new(0, [reader]),
        |rows, chunk| lister.list(chunk, rows),
        |rows, chunk| {
            (written, records) = (misses.write(rows, chunk, out), records + chunk.batch.records());
            (skipped, unreadable) =
                (skipped + chunk.batch.skipped.len() as u64, unreadable + chunk.batch.problems.len() as u64);
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        },
    );
    written?;
    walked.map_err(|(line, message)| format!("{}:{line}: {message}", trace.name))?;
    let (name, events) = (Plain(&trace.name), counted(records - skipped - unreadable, "event"));
    writeln!(
        out,
        "\n{name}: {}, {events}, {} skipped, {}",
        counted(records, "record"),
        style::Count(skipped),
        counted(unreadable, "error")
    )?;
    Ok(if unreadable > 0 { Status::NotJudged } else { Status::Fine })
}

fn shown(style: Style) -> Style {
    if style::has_colour() { style } else { Style::new() }
}

/// The output for one chunk, but for its near misses.
#[derive(Default)]
struct Rows {
    text: String,
    skipped: Vec<Skipped>,
    /// The buffer in which a record is written with a zero for each number.
    pattern: Vec<u8>,
}

/// A record that is no event.
struct Skipped {
    /// Where it is in its chunk, and where its row ends.
    place: Range<usize>,
    row_end: usize,
    /// A hash that records share if they differ only in their numbers.
    kind: u64,
}

impl Rows {
    fn start(&mut self, line: u64) {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(line);
        self.text.extend([&"      "[digits.len().min(6)..], digits, "  "]);
    }

    /// Notes that the last row is that of a `record` which is no event, and starts there in its chunk.
    fn note_skipped(&mut self, record: &[u8], start: usize) {
        let (mut len, mut was_digit) = (0, false);
        self.pattern.resize(self.pattern.len().max(record.len()), 0);
        let pattern = self.pattern.as_mut_slice();
        // It has no branch, since where the digits are cannot be predicted.
        for &byte in record {
            let is_digit = byte.is_ascii_digit();
            pattern[len] = if is_digit { b'0' } else { byte };
            (len, was_digit) = (len + usize::from(!(is_digit & was_digit)), is_digit);
        }
        let kind = FixedState::default().hash_one(&pattern[..len]);
        self.skipped.push(Skipped { place: start..start + record.len(), row_end: self.text.len(), kind });
    }
}

/// Writes a row for every record. There are millions, so the common ones are put together without `format!`.
struct Lister<'p> {
    program: &'p Program,
    is_strict: bool,
    /// What comes before and after a record that is no event.
    no_event: (String, String),
    /// Each event's name, in its style.
    names: Vec<String>,
    bad: Style,
}

impl<'p> Lister<'p> {
    fn new(program: &'p Program, schema: &Schema) -> Self {
        let [strong, bad, faint] = [STRONG, BAD, FAINT].map(shown);
        let names = program.events.iter().map(|event| format!("{strong}{}{strong:#}", event.name)).collect();
        let no_event = (format!("{faint}no event: "), format!("{faint:#}\n"));
        Self { program, is_strict: schema.strict, no_event, names, bad }
    }

    fn list(&self, Decoded { first_line, format, text, batch }: &Decoded, rows: &mut Rows) {
        rows.text.clear();
        let (mut skips, mut problems) = (batch.skipped.iter().peekable(), batch.problems.iter().peekable());
        let mut add_skips = |rows: &mut Rows, before: u32| {
            while let Some((line, place)) = skips.next_if(|skip| skip.1.start < before) {
                let record = &text[place.start as usize..place.end as usize];
                rows.start(first_line.number() + u64::from(*line));
                rows.text.extend([&self.no_event.0, &*style::excerpt_of(record.trim_ascii_end()), &self.no_event.1]);
                rows.note_skipped(record, place.start as usize);
            }
        };
        for (position, item) in batch.items.iter().enumerate() {
            let (line, bad) = (first_line.number() + u64::from(item.line), self.bad);
            add_skips(rows, item.start);
            if let Some(event) = &item.event {
                rows.start(line);
                self.event(event, &mut rows.text);
            }
            while let Some((_, problem)) = problems.next_if(|problem| problem.0 == position) {
                let record = format.excerpt(text, item.start as usize);
                rows.start(line);
                _ = writeln!(rows.text, "{bad}error{bad:#}: {}: {}", Plain(problem.message()), style::excerpt(record));
                if self.is_strict && problem.message().contains("`strict`") {
                    rows.note_skipped(record, item.start as usize);
                }
            }
        }
        add_skips(rows, u32::MAX);
    }

    fn event(&self, event: &Event, row: &mut String) {
        let (Program { events, enums, .. }, fields) = (self.program, &*event.fields);
        *row += &self.names[event.kind];
        let start = row.len() + 1;
        for (at, (field, value)) in events[event.kind].fields.iter().zip(fields).enumerate() {
            row.extend([if at == 0 { "(" } else { ", " }, &field.name, ": "]);
            match &field.ty {
                Type::Int | Type::Range(..) => *row += itoa::Buffer::new().format(value.word),
                Type::Str if let Some(text) = without_escapes(value.text) => row.extend(["\"", text, "\""]),
                ty => _ = write!(row, "{:#}", value.to_datum(ty).shown(ty, enums)),
            }
        }
        if let Some(shown) = row.get(start..) {
            if shown.len() > style::CLIPPED || !is_printable(shown) {
                let clipped = style::clipped(shown);
                row.replace_range(start.., &clipped);
            }
            row.push(')');
        }
        row.push('\n');
    }
}

/// Adds to a record that is no event the event that it comes nearest to.
struct NearMisses<'p> {
    vocabulary: Vocabulary<'p>,
    all_events: Vec<usize>,
    source: usize,
    /// The kinds of record that are near no event. A log repeats few of them, over and over.
    far: HashSet<u64>,
    unsure: Style,
}

impl<'p> NearMisses<'p> {
    fn new(program: &'p Program, schema: &Schema) -> Self {
        let (vocabulary, all_events) = (Vocabulary::new(program), (0..program.events.len()).collect());
        Self { vocabulary, all_events, source: schema.number, far: HashSet::default(), unsure: shown(UNSURE) }
    }

    fn write(&mut self, rows: &mut Rows, chunk: &Decoded, out: &mut dyn Write) -> io::Result<()> {
        let (text, unsure, mut done) = (rows.text.as_bytes(), self.unsure, 0);
        for Skipped { place, row_end, kind } in rows.skipped.drain(..) {
            if self.far.contains(&kind) {
                continue;
            }
            let (record, format) = (chunk.text[place].into(), chunk.format.clone());
            let sample = Sample { source: self.source, line: Line::first_of(0), text: record, format };
            if let Some((_, miss)) = Finder::new(&self.vocabulary, &[sample]).near_any(&self.all_events) {
                out.write_all(&text[std::mem::replace(&mut done, row_end)..row_end])?;
                writeln!(out, "{:8}{unsure}nearest miss{unsure:#}: {}", "", Plain(miss))?;
            } else if self.far.len() < MOST_FAR {
                self.far.insert(kind);
            }
        }
        out.write_all(&text[done..])?;
        out.flush()
    }
}
