//! `--output json`: one object a line.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;

use serde_json::{Map, Value as JsonValue, json};
use tracemon_runtime::check::Summary;
use tracemon_runtime::display::{is_printable, printable, without_escapes};
use tracemon_runtime::rules::{Line, Names, Violation};
use tracemon_runtime::stored::{Stored, stable_hash};
use tracemon_runtime::value::Value;

use super::{Format, Subject, style};

pub struct Json<'a> {
    subject: Subject<'a>,
    /// The object that is being written. There may be millions of violations, so each is put together as text.
    line: Vec<u8>,
    digits: itoa::Buffer,
    name: String,
    /// The kind, the rule and the file of the last violation, and the length of what they have put at the start of `line`.
    head: (&'static str, u32, Cow<'a, str>, usize),
    /// The buffer for what goes into an id; and the last violation's line, with how often each id has come again there.
    identity: Vec<u8>,
    ids: (Option<Line>, foldhash::HashMap<u64, u64>),
}

/// Writes one object, on a line of its own.
pub fn write_line(object: &JsonValue, out: &mut dyn Write) -> io::Result<()> {
    write_value(object, out)?;
    writeln!(out)
}

/// JSON lets some characters through that a terminal would act on, so those are escaped too.
pub fn write_value(value: &JsonValue, out: &mut dyn Write) -> io::Result<()> {
    let text = serde_json::to_string(value)?;
    if is_printable(&text) { out.write_all(text.as_bytes()) } else { write_safely(&text, out) }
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

fn key_value(value: &Value) -> JsonValue {
    match value {
        Value::Int(number) => json!(number),
        Value::Float(number) => json!(number.get()),
        Value::Bool(truth) => json!(truth),
        other => json!(other.to_string()),
    }
}

pub fn key_object(key: &Names) -> JsonValue {
    key.iter().map(|(name, value)| (name.clone(), key_value(value))).collect()
}

impl<'a> Json<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self {
            subject,
            name: subject.name(),
            line: Vec::new(),
            head: Default::default(),
            identity: Vec::new(),
            ids: Default::default(),
            digits: itoa::Buffer::new(),
        }
    }

    /// Adds `start` as it is, and then a string or `null`. It is inlined so that the length of `start` is a constant.
    #[inline(always)]
    fn text(&mut self, start: &str, text: Option<impl AsRef<[u8]>>) -> io::Result<()> {
        self.line.extend_from_slice(start.as_bytes());
        match text {
            Some(text) => self.string(text.as_ref()),
            None => self.line.write_all(b"null"),
        }
    }

    fn string(&mut self, text: &[u8]) -> io::Result<()> {
        if without_escapes(text).is_none() {
            return match printable(text) {
                Some(text) => Ok(serde_json::to_writer(&mut self.line, text)?),
                None => write_safely(&json!(String::from_utf8_lossy(text)).to_string(), &mut self.line),
            };
        }
        self.line.push(b'"');
        self.line.extend_from_slice(text);
        self.line.push(b'"');
        Ok(())
    }

    #[inline(always)]
    fn number(&mut self, start: &str, number: Option<impl itoa::Integer>) {
        self.line.extend_from_slice(start.as_bytes());
        self.line.extend_from_slice(number.map_or("null", |number| self.digits.format(number)).as_bytes());
    }

    #[inline(always)]
    fn time(&mut self, start: &str, time: Option<i64>) -> io::Result<()> {
        self.line.extend_from_slice(start.as_bytes());
        match time {
            Some(time) => write!(self.line, r#""{}""#, Value::Time(time)),
            None => self.line.write_all(b"null"),
        }
    }

    /// What stays the same if a violation is found again after a restart. A deadline may then pass at another line.
    /// `key` is where the line has its key.
    fn id(&mut self, violation: &Violation, key: Range<usize>) -> u64 {
        let Violation { site, line, since, time, due, ref message, .. } = *violation;
        let (rule, identity) = (&self.subject.program.rules[site.rule as usize], &mut self.identity);
        identity.clear();
        identity.extend_from_slice(rule.name.as_bytes());
        identity.extend_from_slice(&self.line[key]);
        site.line.wrapping_sub(rule.site.line).put(identity);
        let is_told_by_start = due.is_some() && since.is_some();
        for line in [since, line.filter(|_| !is_told_by_start)] {
            line.map_or(0, Line::number).put(identity);
            identity.extend(line.map_or("", |line| &self.subject.traces[line.trace()].origin).as_bytes());
            line.map(Line::trace).filter(|_| self.subject.is_merged()).put(identity);
        }
        if !is_told_by_start {
            time.put(identity);
            message.put(identity);
        }
        // One record can hold several events that are alike.
        let (id, (last_line, counts)) = (stable_hash(identity), &mut self.ids);
        if std::mem::replace(last_line, line) != line || counts.len() > 1 << 12 {
            counts.clear();
        }
        id.wrapping_add(*counts.entry(id).and_modify(|count| *count += 1).or_insert(0))
    }

    fn write(&mut self, kind: &'static str, violation: &Violation, out: &mut dyn Write) -> io::Result<()> {
        let subject = self.subject;
        let locate =
            |line: Option<Line>| line.map(|line| subject.traces[line.trace()].locate_plainly(line.number())).unzip();
        let ((file, line), (since_file, since)) = (locate(violation.line), locate(violation.since));
        let (rule, file) =
            (violation.site.rule, file.or(since_file.clone()).unwrap_or_else(|| self.name.clone().into()));
        if (self.head.0, self.head.1, &self.head.2) != (kind, rule, &file) {
            self.line.clear();
            self.text(r#"{"type":"#, Some(kind))?;
            self.text(r#","rule":"#, Some(subject.rule_name(violation.site)))?;
            self.text(r#","file":"#, Some(&*file))?;
            self.head = (kind, rule, file.clone(), self.line.len());
        }
        self.line.truncate(self.head.3);
        self.number(r#","line":"#, line);
        self.number(r#","since":"#, since);
        let start = self.line.len();
        self.line.extend(br#","key":{"#);
        for (at, (name, value)) in violation.key.iter().enumerate() {
            self.text(if at == 0 { "" } else { "," }, Some(name))?;
            match value {
                Value::Int(number) => self.number(":", Some(*number)),
                Value::Str(text) if let Some(plain) = without_escapes(text) => {
                    [":\"", plain, "\""].iter().for_each(|part| self.line.extend_from_slice(part.as_bytes()));
                }
                other => write_safely(&format!(":{}", key_value(other)), &mut self.line)?,
            }
        }
        let id = self.id(violation, start..self.line.len());
        self.text(r#"},"message":"#, Some(&violation.message))?;
        if subject.traces.len() > 1 || since_file.as_ref().is_some_and(|own| *own != file) {
            self.text(r#","since_file":"#, since_file.as_deref())?;
        }
        if let (Some(file), line) = locate(violation.concurrent) {
            self.text(r#","concurrent":{"file":"#, Some(&*file))?;
            self.number(r#","line":"#, line);
            self.line.push(b'}');
        }
        self.line.extend(if violation.in_silence { &br#","silent":true,"id":""#[..] } else { br#","id":""# });
        let digits: [u8; 16] = std::array::from_fn(|at| b"0123456789abcdef"[(id >> (60 - 4 * at)) as usize & 15]);
        self.line.extend_from_slice(&digits);
        self.time(r#"","time":"#, violation.time)?;
        if violation.due.is_some() {
            self.time(r#","due":"#, violation.due)?;
        }
        self.text(r#","record":"#, violation.record.as_deref().map(<[u8]>::trim_ascii_end))?;
        self.text(r#","since_record":"#, violation.since_record.as_deref().map(<[u8]>::trim_ascii_end))?;
        self.line.extend(b"}\n");
        out.write_all(&self.line)
    }
}

impl Format for Json<'_> {
    fn violation(&mut self, violation: Violation, out: &mut dyn Write) -> io::Result<()> {
        self.write("violation", &violation, out)
    }

    fn set_aside(&mut self, kind: &'static str, violation: Violation, out: &mut dyn Write) -> io::Result<()> {
        self.write(kind, &violation, out)
    }

    fn summary(&mut self, summary: &Summary, _errors: &[String], out: &mut dyn Write) -> io::Result<()> {
        let subject = &self.subject;
        let rule = |rule: usize| {
            let (tally, verdict) = (summary.tallies[rule], subject.verdict(summary, rule).to_string());
            let mut entry = json!({"verdict": verdict, "violations": tally.violations, "pending": tally.pending});
            let others = [("known", tally.known), ("withheld", tally.withheld), ("earlier", tally.earlier)];
            others.into_iter().filter(|it| it.1 > 0).for_each(|(name, count)| entry[name] = json!(count));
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
