//! A `.mon` file in the making, and its text. Whatever comes from the log goes through [`quoted`] or [`remark`].

use std::collections::HashSet;

use tracemon_runtime::read::Envelope;

use super::read::{Sample, Trial};
use super::token::Sort;
use super::words::is_among;
use crate::style::{Plain, counted, is_unsafe};

const WIDTH: usize = 120;

#[derive(Default)]
pub struct Draft {
    /// The lines before the prefix, and those just after it.
    pub settings: Vec<String>,
    pub remarks: Vec<String>,
    pub prefix: Option<Declaration>,
    pub events: Vec<Declaration>,
    /// The guesses that the sample could not settle.
    pub doubts: Vec<String>,
    pub envelope: Option<Envelope>,
    /// A record stands in a larger document, so its text alone is no trace for a test.
    pub is_nested: bool,
    /// The header row that a test's trace needs.
    pub header: Option<String>,
}

/// An event, or the prefix.
#[derive(Default)]
pub struct Declaration {
    pub name: String,
    pub fields: Vec<Field>,
    /// As they are written.
    pub shapes: Vec<String>,
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub sort: Sort,
    pub occurs: Occurs,
}

/// How many values a record has for a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occurs {
    Once,
    Optional,
    List,
}

impl Field {
    pub fn new(name: impl Into<String>, sort: Sort) -> Self {
        Self { name: name.into(), sort, occurs: Occurs::Once }
    }

    fn written(&self) -> String {
        let (name, ty) = (&self.name, self.sort.type_name().filter(|_| self.name != "time"));
        match (self.occurs, ty) {
            (Occurs::Once, None) => name.clone(),
            (Occurs::Once, Some(ty)) => format!("{name}: {ty}"),
            (Occurs::Optional, ty) => format!("{name}: {}?", ty.unwrap_or("str")),
            (Occurs::List, _) => format!("{name}: list<str>"),
        }
    }
}

impl Declaration {
    fn written(&self, keyword: &str) -> String {
        let fields: Vec<String> = self.fields.iter().map(Field::written).collect();
        let list = if fields.is_empty() {
            String::new()
        } else {
            format!("({})", listed(&fields, keyword.len() + self.name.len()))
        };
        let head = format!("{keyword}{}{list}", self.name);
        match &self.shapes[..] {
            [] => format!("{head}\n"),
            [shape] if head.len() + shape.len() + 3 <= WIDTH => format!("{head} = {shape}\n"),
            shapes => format!("{head}\n  = {}\n", shapes.join("\n  | ")),
        }
    }
}

impl Draft {
    pub fn of(sample: &Sample) -> Self {
        let envelope = sample.wrapped.as_ref().map(|wrapped| wrapped.0);
        Self { envelope, is_nested: envelope.is_some(), ..Self::default() }
    }

    pub fn has_clock(&self) -> bool {
        self.prefix_fields().iter().any(|field| field.name == "time")
    }

    /// Where the program writes no stamps, takes those of the container runtime.
    pub fn take_time_from_envelope(&mut self) {
        let has_time = |event: &Declaration| event.fields.iter().any(|field| field.name == "time");
        if self.envelope.is_some() && !self.has_clock() && !self.events.iter().any(has_time) {
            self.prefix.get_or_insert_default().fields.insert(0, Field::new("time", Sort::Time));
        }
    }

    pub fn prefix_fields(&self) -> &[Field] {
        self.prefix.as_ref().map_or(&[], |prefix| &prefix.fields)
    }

    fn head(&self) -> String {
        let lines = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).collect::<String>();
        let prefix = self.prefix.as_ref().map(|prefix| prefix.written("prefix"));
        let envelope = self.envelope.map_or("", |envelope| match envelope {
            Envelope::Cri => "envelope cri\n",
            Envelope::Docker => "envelope docker\n",
        });
        let doubts: String = self.doubts.iter().map(|doubt| format!("// Warning: {doubt}.\n")).collect();
        doubts + envelope + &lines(&self.settings) + &prefix.unwrap_or_default() + &lines(&self.remarks)
    }

    /// The declarations alone.
    pub fn bare(&self) -> String {
        self.head() + &self.events.iter().map(|event| event.written("event ")).collect::<String>()
    }

    /// The declarations, with what they make of the sample.
    pub fn explained(&self, trial: &Trial) -> String {
        let (records, head) = (&trial.records, self.head());
        let mut text = if head.is_empty() { head } else { format!("\n{head}") };
        for ((kind, event), count) in self.events.iter().enumerate().zip(trial.counts()) {
            let example = records.events.iter().find(|record| record.event.kind == kind);
            let example = example.map(|record| format!(", such as: {}", remark(&record.text)));
            text += &format!("\n/// {}{}\n", counted(count as u64, "record"), example.unwrap_or_default());
            text += &event.written("event ");
        }
        if !records.skipped.is_empty() {
            text += &format!("\n// Skipped: {}, such as\n", counted(records.skipped.len() as u64, "record"));
            let mut seen = HashSet::new();
            let different = records.skipped.iter().filter(|record| seen.insert(record.replace(char::is_numeric, "")));
            text.extend(different.take(5).map(|record| format!("//   {}\n", remark(record))));
        }
        text
    }
}

/// `items` with commas between them, on as many lines as they need. The first line has `start` characters already.
pub fn listed(items: &[String], start: usize) -> String {
    let (mut text, mut width) = (String::new(), start);
    for item in items {
        let is_full = width + item.len() + 4 > WIDTH;
        if !text.is_empty() {
            (text, width) = if is_full { (text + ",\n      ", 6) } else { (text + ", ", width + 2) };
        }
        (text, width) = (text + item, width + item.len());
    }
    text
}

/// The start of `text`, for a comment.
pub fn remark(text: &str) -> String {
    const MOST: usize = 160;
    let mut start = text.trim_start().chars();
    let shown: String = start.by_ref().take(MOST).collect();
    let shown = shown.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
    format!("{}{}", Plain(shown), if start.next().is_some() { " ..." } else { "" })
}

/// Whether a string of the language can hold `c`, and a reader can see it there.
pub fn is_writable(c: char) -> bool {
    !is_unsafe(c) && !matches!(c, char::REPLACEMENT_CHARACTER | '\u{feff}')
}

/// The template that matches `text`.
pub fn literal(text: &str) -> String {
    let piece = |c: char| match c {
        '{' | '}' => format!("{c}{c}"),
        _ if is_writable(c) => c.into(),
        _ => "{_}".into(),
    };
    text.chars().map(piece).collect()
}

/// The template that matches `text` with any numbers in place of its own.
pub fn without_numbers(text: &str) -> String {
    super::pattern!("[0-9]+").replace_all(&literal(text), "{_:/[0-9]+/}").into_owned()
}

/// `text`, which is writable, as a string of the language.
pub fn quoted(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains('\'') {
        return format!("'{text}'");
    }
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// `text` as a name in snake case that a rule can use, or `fallback` if nothing of it is left.
pub fn name_of(text: &str, fallback: &str) -> String {
    const LONGEST: usize = 60;
    const TAKEN: &str = "any end timeout now true false none if else not in and or implies by until unless within next \
        expect forbid require immediately per protocol all some sum count len min max abs";
    let apart =
        super::pattern!("([a-z]{2})([A-Z][a-z]|[A-Z]{2,}s?$)").replace_all(text, "${1}_$2").to_ascii_lowercase();
    let words = apart.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name: String = words.collect::<Vec<_>>().join("_").chars().take(LONGEST).collect();
    match name.chars().next() {
        None => fallback.into(),
        Some('0'..='9') => format!("{fallback}_{name}"),
        _ if is_among(&name, TAKEN) => name + "_",
        _ => name,
    }
}

/// `name`, or if that `is_taken`, the first that is not of `name2`, `name3` and so on.
pub fn fresh(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let joint = if name.ends_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    let mut names = [name.to_string()].into_iter().chain((2..).map(|number| format!("{name}{joint}{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
