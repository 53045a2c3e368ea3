//! `tracemon events`: what each record becomes.

use std::path::PathBuf;

use indicatif::ProgressBar;
use tracemon_compiler::Program;
use tracemon_interpreter::audit::Auditor;
use tracemon_interpreter::miss::Finder;
use tracemon_interpreter::{Event, Shapes};
use tracemon_runtime::Compiled;
use tracemon_runtime::check::Sample;
use tracemon_runtime::read::{Chunk, Decoder, NO_STAMP, Next, Scratch, decode};
use tracemon_runtime::rules::Line;

use super::load::{Monitor, Settings};
use super::reading::Reading;
use super::{Failure, Out, Status};
use crate::input::Trace;
use crate::style::{self, BAD, FAINT, Plain, STRONG, UNSURE, counted};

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
    let ((schema, path), shapes) = (arguments.reading.source_of(program, &arguments.trace)?, Shapes::new(program));
    let (trace, stream) = Trace::open(&path, schema, &ProgressBar::hidden())?;
    let mut reader = arguments.reading.reader(program, &trace, stream);
    let (mut chunk, mut scratch, mut calendar) = (Chunk::default(), Scratch::new(schema, &auditor), reader.calendar());
    let (mut first_line, mut records, mut skipped, mut unreadable) = (1, 0, 0, 0);
    loop {
        let next = reader.next(&shapes, &mut chunk);
        let next = next
            .map_err(|error| format!("{}:{}: {}", trace.name, first_line + error.lines_ahead as u64, error.message));
        let Next::Records(format) = next? else { break };
        let mut batch = decode(&shapes, &*format, &chunk, &mut scratch);
        let sample = |start: u32, text: &[u8]| {
            (
                start,
                Sample { source: schema.number, line: Line::first_of(0), text: text.into(), format: format.clone() },
            )
        };
        let mut rows = Vec::new();
        for item in &mut batch.items {
            if item.stamp != NO_STAMP {
                calendar.advance(item.stamp);
            }
            if let Some(event) = &mut item.event {
                shapes.place(event, &calendar);
                rows.push((item.start, item.line, show_event(event, program)));
            }
        }
        for (position, problem) in &batch.problems {
            let item = &batch.items[*position];
            let (_, record) = sample(item.start, format.excerpt(chunk.text(), item.start as usize));
            let miss = near_miss(program, &record).filter(|_| schema.strict && problem.message().contains("`strict`"));
            let (message, text) = (Plain(problem.message()), style::excerpt(&record.text));
            rows.push((
                item.start,
                item.line,
                format!("{BAD}error{BAD:#}: {message}: {text}{}", miss.unwrap_or_default()),
            ));
        }
        for (line, place) in &batch.skipped {
            let (start, record) = sample(place.start, &chunk.text()[place.start as usize..place.end as usize]);
            let (text, miss) =
                (style::excerpt(record.text.trim_ascii_end()), near_miss(program, &record).unwrap_or_default());
            rows.push((start, *line, format!("{FAINT}no event: {text}{FAINT:#}{miss}")));
        }
        rows.sort_by_key(|row| row.0);
        rows.iter().try_for_each(|(_, line, row)| writeln!(out, "{:>6}  {row}", first_line + u64::from(*line)))?;
        out.flush()?;
        (first_line, records) = (first_line + batch.line_feeds, records + batch.records());
        (skipped, unreadable) = (skipped + batch.skipped.len() as u64, unreadable + batch.problems.len() as u64);
    }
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

fn show_event(event: &Event, program: &Program) -> String {
    let declared = &program.events[event.kind];
    let fields = declared.fields.iter().zip(&*event.fields);
    let fields: Vec<String> = fields
        .map(|(field, value)| {
            format!("{}: {:#}", field.name, value.to_datum(&field.ty).shown(&field.ty, &program.enums))
        })
        .collect();
    let fields = if fields.is_empty() { String::new() } else { format!("({})", style::clipped(&fields.join(", "))) };
    format!("{STRONG}{}{STRONG:#}{fields}", declared.name)
}

fn near_miss(program: &Program, record: &Sample) -> Option<String> {
    let all: Vec<usize> = (0..program.events.len()).collect();
    let (_, miss) = Finder::new(program, std::slice::from_ref(record)).near_any(&all)?;
    Some(format!("\n{:8}{UNSURE}nearest miss{UNSURE:#}: {}", "", Plain(miss)))
}
