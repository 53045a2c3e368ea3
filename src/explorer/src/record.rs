//! Writes a model's events as a trace in the file's own format.
//!
//! A shape says how to read a record, and not every value can be written in it. So each record is read back, and is
//! given out only if it is the same event.

use std::cell::RefCell;
use std::io::Cursor;

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Datum, Fill, Kind, Piece, Shape, Type, Variable};
use tracemon_interpreter::Shapes;
use tracemon_runtime::read::{Chunk, Form, Input, Next, Reader, Scratch, decode};
use tracemon_runtime::template::example;
use tracemon_runtime::value::Text;

use super::found::{Finding, Message};

const MILLISECOND: i64 = 1_000_000;

pub struct Recorder<'p> {
    program: &'p Program,
    shapes: Shapes<'p>,
    /// For plain events.
    input: Option<Input>,
    /// For reading the records back.
    scratch: RefCell<(Chunk, Scratch<'p>)>,
}

/// The text of a record: under each key, or as a whole.
type Cells = Vec<(Option<usize>, String)>;

impl<'p> Recorder<'p> {
    /// `input` is the form that the trace's name calls for, if it has plain events.
    pub fn new(program: &'p Program, input: Option<Input>) -> Self {
        let input = if let Form::Plain(declared) = program.outline.sources[0].form {
            declared.or(input).or(Some(Input::Csv))
        } else {
            None
        };
        let scratch = RefCell::new((Chunk::default(), Scratch::new(&program.outline.sources[0], &())));
        Self { program, shapes: Shapes::new(program), input, scratch }
    }

    /// The lines before the first record.
    pub fn opening(&self) -> String {
        let schema = &self.program.outline.sources[0];
        if schema.form == Form::Csv && schema.columns.is_none() {
            row(schema.keys.iter().map(String::as_str)) + "\n"
        } else {
            String::new()
        }
    }

    /// The line of an event of the step with this number. An event without a shape has none.
    pub fn line(&self, message: &Message, step: u64) -> Result<String, String> {
        let (declared, shapes) = (&self.program.events[message.event.0], &self.program.shapes[0]);
        if self.program.shapes.len() > 1 {
            return Err("a run is written as one log, but the file has several sources".into());
        }
        let timestamp = step as i64 * MILLISECOND;
        let (start, values) = (shapes.prefix_fields.len(), &message.fields);
        let own = shapes.events.iter().flat_map(|all| &all.1).filter(|shape| shape.event == Some(message.event));
        let mut lines = Vec::new();
        if self.input.is_some() {
            lines.push(self.plain(
                &declared.name,
                declared.fields.iter().zip(values).map(|(field, value)| (field, self.text(field, value, timestamp))),
            ));
        } else if own.clone().next().is_none() {
            return Ok(String::new());
        }
        for filler in ["", "-"] {
            for prefix in self.prefixes(timestamp) {
                let cells = |shape| self.cells(shape, &declared.fields[start..], &values[start..], timestamp, filler);
                lines.extend(own.clone().map(|shape| self.joined([prefix.clone(), cells(shape)].concat())));
            }
        }
        let written = lines.into_iter().find(|line| self.reads_as(line, Some(message)));
        written
            .map(|line| line + "\n")
            .ok_or(format!("no shape of `{}` can be written so that it reads as {}", declared.name, message.text))
    }

    /// All the lines of a counterexample.
    pub fn trace(&self, finding: &Finding) -> Result<String, String> {
        let lines = finding
            .steps
            .iter()
            .zip(1..)
            .flat_map(|(step, number)| step.events.iter().map(move |event| self.line(event, number)));
        Ok(self.opening() + &lines.collect::<Result<String, _>>()? + &self.overdue(finding).unwrap_or_default())
    }

    /// A model has no clock, so an `expect ... within` is left open, and `check` would call that pending. This is a
    /// record that is no event, and is late enough to miss the deadline.
    fn overdue(&self, finding: &Finding) -> Option<String> {
        let rules = self.program.rules.iter().filter(|rule| rule.name == finding.heading.name);
        let part = rules.flat_map(|rule| &rule.parts).find(|part| Some(part.site.into()) == finding.heading.place)?;
        let late = part
            .sentence()
            .filter(|sentence| sentence.kind == Kind::Expect)?
            .duration
            .as_ref()?
            .as_constant()?
            .int()
            .checked_add(finding.steps.len() as i64 * MILLISECOND + 1000 * MILLISECOND)?;
        let rest =
            (self.program.outline.sources[0].form == Form::Text).then(|| (None, "(nothing more happens)".to_string()));
        let mut lines =
            self.prefixes(late).into_iter().map(|prefix| self.joined(prefix.into_iter().chain(rest.clone()).collect()));
        lines.find(|line| self.input.is_none() && self.reads_as(line, None)).map(|line| line + "\n")
    }

    fn prefixes(&self, timestamp: i64) -> Vec<Cells> {
        let fields = &self.program.shapes[0].prefix_fields;
        let firsts: Vec<Datum> = fields.iter().map(|field| field.ty.first_value()).collect();
        let Some((_, shapes)) = &self.program.shapes[0].prefix else { return vec![Vec::new()] };
        ["", "-"]
            .iter()
            .flat_map(|filler| shapes.iter().map(|shape| self.cells(shape, fields, &firsts, timestamp, filler)))
            .collect()
    }

    fn text(&self, field: &Variable, value: &Datum, timestamp: i64) -> String {
        match field.ty {
            Type::Time => self.program.outline.sources[0].timestamps.written(if field.is_stamp() {
                timestamp
            } else {
                value.int()
            }),
            Type::Hex => format!("{:#x}", value.int()),
            Type::Optional(ref ty) => {
                let field = Variable { name: field.name.clone(), ty: (**ty).clone() };
                value.parts().first().map_or("-".into(), |value| self.text(&field, value, timestamp))
            }
            _ => value.shown(&field.ty, &self.program.enums).to_string(),
        }
    }

    /// `filler` is what stands where the shape takes any text.
    fn cells(&self, shape: &Shape, fields: &[Variable], values: &[Datum], timestamp: i64, filler: &str) -> Cells {
        let texts = || {
            shape.fills.iter().zip(fields.iter().zip(values).map(|(field, value)| self.text(field, value, timestamp)))
        };
        let (mut cells, mut captures) = (vec![(None, String::new())], 0..);
        for piece in &shape.pieces {
            let number = piece.captures().then(|| captures.next()).flatten();
            let is_its = |fill: &Fill| matches!(fill, Fill::Digits(at) | Fill::Stamp(at) | Fill::Text { capture: at, .. } if Some(*at) == number);
            let value = texts().find(|(fill, _)| is_its(fill)).map(|(_, text)| text);
            let text = match piece {
                Piece::Cell(key) => {
                    cells.push((Some(*key), String::new()));
                    continue;
                }
                Piece::Literal { bytes, .. } => Text::new(bytes).to_string(),
                Piece::Blanks { .. } | Piece::BlanksOrEnd => " ".into(),
                Piece::End => String::new(),
                Piece::Time { .. } => {
                    value.unwrap_or_else(|| self.program.outline.sources[0].timestamps.written(timestamp))
                }
                // The first value of a prefix's text need not fit its pattern.
                Piece::Regex { pattern, .. } => {
                    value.filter(|text| !text.is_empty() || shape.event.is_some()).unwrap_or_else(|| example(pattern))
                }
                _ => value.filter(|text| !text.is_empty() || shape.event.is_some()).unwrap_or(filler.into()),
            };
            cells.last_mut().into_iter().for_each(|cell| cell.1 += &text);
        }
        cells.extend(
            texts().filter_map(|(fill, text)| if let Fill::Key(key) = fill { Some((Some(*key), text)) } else { None }),
        );
        cells
    }

    fn joined(&self, cells: Cells) -> String {
        let schema = &self.program.outline.sources[0];
        // Where the prefix and an event both speak of a key, the event has the last word.
        let value = |key: &str| {
            cells.iter().rfind(|cell| cell.0.is_some_and(|own| schema.keys[own] == key)).map(|cell| cell.1.as_str())
        };
        let prefix = schema.prefix_key().and_then(|key| value(&schema.keys[key])).unwrap_or_default();
        match schema.form {
            Form::Csv => {
                row(schema.columns.as_ref().unwrap_or(&schema.keys).iter().map(|key| value(key).unwrap_or_default()))
            }
            Form::Logfmt => {
                let pairs = schema.own_keys().filter_map(|(_, key)| Some(format!("{key}={}", json(value(key)?))));
                prefix.to_owned() + &pairs.collect::<Vec<_>>().join(" ")
            }
            Form::Json | Form::Pcap => {
                let mut object = serde_json::json!({});
                for (key, text) in schema.own_keys().filter_map(|(_, key)| Some((key, value(key)?))) {
                    let place = key.split('.').try_fold(&mut object, |outer, name| {
                        (!outer.is_string() && !outer.is_number() && !outer.is_boolean()).then(|| &mut outer[name])
                    });
                    place.into_iter().for_each(|place| *place = json(text));
                }
                format!("{prefix}{object}")
            }
            _ => cells.iter().map(|cell| cell.1.as_str()).collect::<String>().trim_end().into(),
        }
    }

    fn plain<'v>(&self, name: &str, fields: impl Iterator<Item = (&'v Variable, String)>) -> String {
        let fields: Vec<_> = fields.collect();
        if self.input != Some(Input::Json) {
            return row([name].into_iter().chain(fields.iter().map(|field| field.1.as_str())));
        }
        let fields = fields.iter().map(|(field, text)| (field.name.clone(), json(text)));
        serde_json::Value::Object([("event".into(), name.into())].into_iter().chain(fields).collect()).to_string()
    }

    /// Whether `line` is one record, and that event or else none. The prefix's fields and timestamps are not compared.
    fn reads_as(&self, line: &str, wanted: Option<&Message>) -> bool {
        let (schema, (chunk, scratch)) = (&self.program.outline.sources[0], &mut *self.scratch.borrow_mut());
        let mut reader = Reader::new(Box::new(Cursor::new(format!("{}{line}\n", self.opening()))), schema, self.input);
        reader.chunk_size = 4 << 10;
        let Ok(Next::Records(format)) = reader.next(&self.shapes, chunk) else { return false };
        let batch = decode(&self.shapes, &*format, chunk, scratch);
        let is_same = |event: &tracemon_interpreter::Event, message: &Message| {
            let fields = self.program.events[message.event.0].fields.iter().zip(&*event.fields).zip(&message.fields);
            let mut own =
                fields.skip(self.program.shapes[0].prefix_fields.len()).filter(|((field, _), _)| !field.is_stamp());
            event.kind == message.event.0
                && own.all(|((field, read), value)| match self.program.is_opaque(&field.ty) {
                    true => read.text == self.text(field, value, 0).as_bytes(),
                    false => read.to_datum(&field.ty) == *value,
                })
        };
        let read = batch.items.iter().find_map(|item| item.event.as_ref());
        batch.records() == 1
            && batch.problems.is_empty()
            && read.map_or(wanted.is_none(), |event| wanted.is_some_and(|message| is_same(event, message)))
    }
}

fn row<'c>(cells: impl Iterator<Item = &'c str>) -> String {
    let is_plain = |cell: &str| !cell.contains([',', ';', '|', '\t', '"', '\n', '\r']) && cell.trim() == cell;
    cells
        .map(|cell| if is_plain(cell) { cell.into() } else { format!("\"{}\"", cell.replace('"', "\"\"")) })
        .collect::<Vec<_>>()
        .join(",")
}

/// A value is read as its text, so one that looks like a number or a boolean may as well be one.
fn json(text: &str) -> serde_json::Value {
    let is_bare =
        |value: &serde_json::Value| (value.is_number() || value.is_boolean()) && value.to_string().as_str() == text;
    serde_json::from_str(text).ok().filter(is_bare).unwrap_or(text.into())
}
