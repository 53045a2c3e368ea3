//! `--output json`: one object a line.

use std::io::{self, Write};

use serde_json::{Map, Value as JsonValue, json};
use tracemon_runtime::check::Summary;
use tracemon_runtime::rules::Violation;
use tracemon_runtime::value::Value;

use super::{Format, Subject, style};

pub struct Json<'a>(pub Subject<'a>);

/// Writes one object. JSON lets some characters through that a terminal would act on, so those are escaped too.
pub fn write_line(object: &JsonValue, out: &mut dyn Write) -> io::Result<()> {
    let text = object.to_string();
    for piece in text.split_inclusive(style::is_unsafe) {
        match piece.chars().next_back().filter(|&last| style::is_unsafe(last)) {
            Some(last) => write!(out, "{}\\u{:04x}", &piece[..piece.len() - last.len_utf8()], last as u32)?,
            None => out.write_all(piece.as_bytes())?,
        }
    }
    writeln!(out)
}

fn value(value: &Value) -> JsonValue {
    match value {
        Value::Int(number) => json!(number),
        Value::Float(number) => json!(number.get()),
        Value::Bool(truth) => json!(truth),
        other => json!(other.to_string()),
    }
}

impl Format for Json<'_> {
    fn violation(&mut self, violation: Violation, out: &mut dyn Write) -> io::Result<()> {
        let subject = &self.0;
        let file = |line: tracemon_runtime::rules::Line| &subject.traces[line.trace()].name;
        let number = |line: Option<_>| line.map(|line| subject.locate(line).1);
        let key: Map<String, JsonValue> =
            violation.key.iter().map(|(name, each)| (name.clone(), value(each))).collect();
        let mut object = json!({
            "type": "violation",
            "rule": subject.rule_name(violation.site),
            "file": violation.line.or(violation.since).map_or(subject.name(), |line| file(line).clone()),
            "line": number(violation.line),
            "since": number(violation.since),
            "key": key,
            "message": violation.message,
        });
        if subject.traces.len() > 1 {
            object["since_file"] = json!(violation.since.map(file));
        }
        if let Some(line) = violation.concurrent {
            object["concurrent"] = json!({ "file": file(line), "line": number(Some(line)) });
        }
        if violation.in_silence {
            object["silent"] = json!(true);
        }
        write_line(&object, out)
    }

    fn summary(&mut self, summary: &Summary, _errors: &[String], out: &mut dyn Write) -> io::Result<()> {
        let subject = &self.0;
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
