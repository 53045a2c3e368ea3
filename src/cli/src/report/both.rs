//! `--output both`, which the Python module asks for: the JSON output, and after each summary one more object that holds
//! the text report.

use std::io::{self, Write};

use anstream::adapter::strip_str;
use serde_json::json;
use tracemon_runtime::check::Summary;
use tracemon_runtime::rules::Violation;

use super::json::Json;
use super::text::Text;
use super::{Format, Subject, write_json};

/// Writes the object for a text `report`, without its styles.
pub fn write_text(report: &[u8], out: &mut dyn Write) -> io::Result<()> {
    write_json(&json!({"type": "text", "text": strip_str(&String::from_utf8_lossy(report)).to_string()}), out)
}

pub struct Both<'a> {
    json: Json<'a>,
    text: Text<'a>,
    report: Vec<u8>,
}

impl<'a> Both<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self { json: Json::new(subject), text: Text::new(subject), report: Vec::new() }
    }
}

impl Format for Both<'_> {
    fn violation(&mut self, violation: Violation, out: &mut dyn Write) -> io::Result<()> {
        self.text.violation(violation.clone(), &mut self.report)?;
        self.json.violation(violation, out)
    }

    fn set_aside(&mut self, kind: &'static str, violation: Violation, out: &mut dyn Write) -> io::Result<()> {
        self.json.set_aside(kind, violation, out)
    }

    fn conclude(&mut self, record: Option<&[u8]>, out: &mut dyn Write) -> io::Result<()> {
        self.text.conclude(record, &mut self.report)?;
        self.json.conclude(record, out)
    }

    fn summary(&mut self, summary: &Summary, errors: &[String], out: &mut dyn Write) -> io::Result<()> {
        self.text.summary(summary, errors, &mut self.report)?;
        self.json.summary(summary, errors, out)?;
        write_text(&self.report, out)
    }
}
