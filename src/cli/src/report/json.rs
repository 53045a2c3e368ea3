//! `--output json`: one object a line.

use std::io::{self, Write};

use serde_json::{Map, Value as JsonValue, json};
use tracemon_runtime::check::Summary;
use tracemon_runtime::display::is_printable;
use tracemon_runtime::rules::{Line, Violation};
use tracemon_runtime::value::Value;

use super::{Format, Subject, style};

pub struct Json<'a> {
    subject: Subject<'a>,
    /// The object that is being written. There may be millions of violations, so each is put together as text.
    line: Vec<u8>,
}

/// Writes one object. JSON lets some characters through that a terminal would act on, so those are escaped too.
pub fn write_line(object: &JsonValue, out: &mut dyn Write) -> io::Result<()> {
    write_safely(&object.to_string(), out)?;
    writeln!(out)
}

fn write_safely(text: &str, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
    for piece in text.split_inclusive(style::is_unsafe) {
        match piece.chars().next_back().filter(|&last| style::is_unsafe(last)) {
            Some(last) => write!(out, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], last as u32)?,
            None => out.write_all(piece.as_bytes())?,
        }
    }
    Ok(())
}

impl<'a> Json<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self { subject, line: Vec::new() }
    }

    /// Adds `start` as it is, and then a string.
    fn text(&mut self, start: &str, text: &str) -> io::Result<()> {
        self.line.extend(start.as_bytes());
        if is_printable(text) {
            Ok(serde_json::to_writer(&mut self.line, text)?)
        } else {
            write_safely(&json!(text).to_string(), &mut self.line)
        }
    }

    fn value(&mut self, start: &str, value: &JsonValue) -> io::Result<()> {
        self.line.extend(start.as_bytes());
        Ok(serde_json::to_writer(&mut self.line, value)?)
    }
}

impl Format for Json<'_> {
    fn violation(&mut self, violation: Violation, out: &mut dyn Write) -> io::Result<()> {
        let subject = self.subject;
        let file = |line: Line| &subject.traces[line.trace()].name;
        let number = |line: Option<Line>| json!(line.map(|line| subject.traces[line.trace()].locate(line.number()).1));
        self.line.clear();
        self.text(r#"{"type":"violation","rule":"#, subject.rule_name(violation.site))?;
        match violation.line.or(violation.since) {
            Some(line) => self.text(r#","file":"#, file(line))?,
            None => self.text(r#","file":"#, &subject.name())?,
        }
        self.value(r#","line":"#, &number(violation.line))?;
        self.value(r#","since":"#, &number(violation.since))?;
        self.line.extend(br#","key":{"#);
        for (at, (name, value)) in violation.key.iter().enumerate() {
            self.text(if at == 0 { "" } else { "," }, name)?;
            match value {
                Value::Int(number) => self.value(":", &json!(number))?,
                Value::Float(number) => self.value(":", &json!(number.get()))?,
                Value::Bool(truth) => self.value(":", &json!(truth))?,
                other => self.text(":", &other.to_string())?,
            }
        }
        self.text(r#"},"message":"#, &violation.message)?;
        match violation.since.filter(|_| subject.traces.len() > 1) {
            Some(since) => self.text(r#","since_file":"#, file(since))?,
            None if subject.traces.len() > 1 => self.line.extend(br#","since_file":null"#),
            None => {}
        }
        if let Some(line) = violation.concurrent {
            self.text(r#","concurrent":{"file":"#, file(line))?;
            self.value(r#","line":"#, &number(Some(line)))?;
            self.line.push(b'}');
        }
        self.line.extend(if violation.in_silence { &b",\"silent\":true}\n"[..] } else { b"}\n" });
        out.write_all(&self.line)
    }

    fn summary(&mut self, summary: &Summary, _errors: &[String], out: &mut dyn Write) -> io::Result<()> {
        let subject = &self.subject;
        let rule = |rule: usize| {
            let (tally, verdict) = (summary.tallies[rule], subject.verdict(summary, rule).to_string());
            let entry = json!({"verdict": verdict, "violations": tally.violations, "pending": tally.pending});
            (subject.program.rules[rule].name.clone(), entry)
        };
        let object = json!({
            "type": "summary",
            "file": subject.name(),
            "engine": subject.engine,
            "records": summary.records,
            "events": summary.events,
            "skipped": summary.skipped,
            "errors": summary.errors,
            "unseen": subject.unseen(summary).into_iter().map(|event| &subject.program.events[event].name).collect::<Vec<_>>(),
            "rules": subject.rules().map(rule).collect::<Map<_, _>>(),
        });
        write_line(&object, out)
    }
}
