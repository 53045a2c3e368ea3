//! A check that another program feeds with lines or with typed events: Python's `Monitor`.
//!
//! It is the command's own check, on a stream. Typed events come as plain events in JSON, whatever shapes the file has.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io;

use serde_json::{Map, Value, json};
use tracemon_compiler::Program;
use tracemon_compiler::automata::Shapes;
use tracemon_runtime::Compiled;
use tracemon_runtime::read::{Form, Input, Schema};

use super::{Rules, hosted};
use crate::commands::logs::Opened;
use crate::commands::reading::PlainForm;
use crate::commands::{Failure, Out, Status};
use crate::input::{Trace, rotation};
use crate::report::write_json;
use crate::task::{Port, Task};

/// The key for a typed event's name. No field can be called so.
const EVENT_KEY: &str = "@event";

/// Starts a check with the `words` after `tracemon check`, where the trace is not read, but only names the input.
///
/// Its first output is an object with each event's fields. Its input is the line `lines` or `events`, followed by the
/// lines or the events.
pub fn start(words: Vec<OsString>, compiled: &'static [Compiled]) -> io::Result<Task> {
    hosted::start(move |port, out| run(&words, compiled, port, out))
}

fn run(words: &[OsString], compiled: &'static [Compiled], port: &Port, out: Out) -> Result<Status, Failure> {
    let mut arguments = hosted::parse(words, "a Monitor", &["engine"])?;
    let (mut monitor, chosen) = arguments.load(compiled)?;
    write_json(&describe_events(&monitor.program), out).and_then(|()| out.flush())?;

    let first = port.receive().unwrap_or_default();
    let lines = first.strip_prefix(b"lines\n");
    if lines.is_none() {
        read_typed_events(&mut monitor.program);
        monitor.code = None;
        arguments.logs.reading.input = Some(PlainForm::Json);
    } else if monitor.program.outline.sources.len() > 1 {
        return Err(Failure::Message(format!(
            "{} has several sources, and lines of one stream cannot be merged; feed typed events, or check the logs as files",
            arguments.file.display()
        )));
    } else if monitor.program.outline.sources[0].form == Form::Pcap {
        return Err(format!("{} reads captures, which have no lines", arguments.file.display()).into());
    }

    let mut trace = Trace::named(&arguments.traces[0].to_string_lossy());
    trace.origin = rotation::origin(&arguments.traces[0], false);
    let stream = port.stream(lines.or(first.strip_prefix(b"events\n")).unwrap_or_default());
    let opened = Opened::without_progress(vec![trace], vec![Box::new(stream)]);
    arguments.logs.start()?;
    arguments.check_opened(&Rules::new(&monitor, &chosen), opened, &mut Vec::new(), &mut None, out)
}

/// For each event, whether each of its fields is `required`, `optional`, or a `list`, which cannot be fed.
fn describe_events(program: &Program) -> Value {
    let events = program.events.iter().map(|event| {
        let fields = event.fields.iter().map(|field| {
            let need = if field.ty.is_optional() { "optional" } else { "required" };
            (field.name.clone(), json!(if program.is_array(field.ty.required()) { "list" } else { need }))
        });
        (event.name.clone(), Value::Object(fields.collect()))
    });
    json!({"key": EVENT_KEY, "events": events.collect::<Map<_, _>>()})
}

/// Replaces the sources and the shapes of `program` with one source of plain events.
fn read_typed_events(program: &mut Program) {
    let fields: BTreeSet<&str> = program.events.iter().flat_map(|event| &event.fields).map(|it| &*it.name).collect();
    program.outline.sources = vec![Schema {
        form: Form::Plain(Some(Input::Json)),
        events: program.outline.events.clone(),
        keys: [EVENT_KEY].into_iter().chain(fields).map(String::from).collect(),
        strict: true,
        ..Schema::default()
    }];
    program.shapes = vec![Shapes::default()];
    program.events.iter_mut().for_each(|event| event.source = 0);
}
