//! The options of every command that reads a trace.

use tracemon_compiler::Program;
use tracemon_runtime::read::{Envelope, Form, Input, Reader, TimeZone, zone_named};

use super::load::size;
use crate::input::{Stream, Trace};

#[derive(clap::Args)]
pub struct Reading {
    /// The form of plain events [default: by the trace's name, then by its first line]
    #[arg(long, value_name = "FORM", value_enum)]
    pub input: Option<PlainForm>,
    /// The zone of stamps that have none, where the file gives none, as in Europe/Berlin or +02:00 [default: UTC]
    #[arg(long, value_name = "NAME", value_parser = zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// Takes each line out of a container runtime's envelope
    #[arg(long, value_name = "KIND", value_enum)]
    envelope: Option<Runtime>,
    /// The longest record [default: 64M]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_record: Option<u64>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PlainForm {
    Csv,
    #[value(alias = "jsonl", alias = "ndjson")]
    Json,
    Monpoly,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Runtime {
    Cri,
    Docker,
}

fn zone(name: &str) -> Result<TimeZone, &'static str> {
    zone_named(name).ok_or("expected a zone of the IANA database, such as Europe/Berlin, or an offset such as +02:00")
}

impl Reading {
    /// Makes `program` read traces as the options say.
    pub fn apply(&self, program: &mut Program) -> Result<(), String> {
        let sources = &mut program.outline.sources;
        if self.input.is_some() && !sources.iter().any(|schema| matches!(schema.form, Form::Plain(_))) {
            return Err("`--input` is for plain events, but these events have shapes".into());
        }
        let envelope = self.envelope.map(|runtime| [Envelope::Cri, Envelope::Docker][runtime as usize]);
        for schema in sources.iter_mut().filter(|schema| schema.form != Form::Pcap) {
            schema.zone = schema.zone.take().or(self.timezone.clone());
            schema.envelope = envelope.or(schema.envelope);
        }
        Ok(())
    }

    pub fn is_monpoly(&self) -> bool {
        matches!(self.input, Some(PlainForm::Monpoly))
    }

    pub fn reader<'a>(&self, program: &'a Program, trace: &Trace, stream: Stream) -> Reader<'a> {
        /// Places within a chunk have 32 bits, and a chunk may be half as long again as its longest record.
        const MOST: u64 = 2 << 30;
        let input = self.input.map(|form| match form {
            PlainForm::Csv => Input::Csv,
            PlainForm::Json => Input::Json,
            PlainForm::Monpoly => Input::Monpoly,
        });
        let mut reader = Reader::new(stream, &program.outline.sources[trace.source], input.or(trace.input()));
        reader.max_record = self.max_record.map_or(reader.max_record, |bytes| bytes.min(MOST) as usize);
        (reader.written, reader.is_next_rotation) = (trace.written, trace.is_next_rotation);
        if let Some(len) = trace.len {
            // Clearing a whole chunk's buffer takes as long as checking a small trace.
            (reader.is_finished, reader.chunk_size) = (true, reader.chunk_size.min(len.clamp(16 << 10, MOST) as usize));
        }
        (reader.file, reader.offset) = trace.verbatim.clone().map_or((None, 0), |(file, offset)| (Some(file), offset));
        reader.file_start = trace.followed.as_ref().map(|log| log.lock().file_start.clone());
        reader.origin = trace.origin.as_str().into();
        reader
    }
}
