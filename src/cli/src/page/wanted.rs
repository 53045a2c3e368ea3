//! Finds the histories that a record may belong to, without trying each of them.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::FixedState;
use regex::bytes::Regex;
use tracemon_compiler::Program;
use tracemon_compiler::automata::{EventId, Fill, Type};
use tracemon_interpreter::Event;
use tracemon_runtime::read::Form;
use tracemon_runtime::value::Value;

/// The fields of an event that must have these values.
pub type Wanted<'v> = Vec<(usize, &'v Value)>;

pub fn fits(program: &Program, way: &Wanted, event: &Event) -> bool {
    way.iter().all(|&(at, value)| match (event.fields[at], &program.events[event.kind].fields[at].ty, value) {
        (field, Type::Int | Type::Range(..), Value::Int(wanted)) => field.word == *wanted,
        (field, Type::Str, Value::Str(wanted)) => field.text == &wanted[..],
        (field, ty, _) => field.to_datum(ty).shown(ty, &program.enums) == *value,
    })
}

/// Matches the text of every record of `source` that is an event in one of these `ways`. `None` if no text is sure to be there.
pub fn texts_of<'w>(
    program: &Program,
    source: usize,
    ways: impl Iterator<Item = (usize, &'w Wanted<'w>)>,
    may_be_json: bool,
) -> Option<Regex> {
    if matches!(program.outline.sources[source].form, Form::Otlp | Form::Pcap) {
        return None;
    }
    let is_in_record = |kind: usize, at: usize| {
        let shapes = program.shapes[source].all().filter(|shape| shape.event.is_none_or(|it| it == EventId(kind)));
        let mut fills = shapes.flat_map(|shape| {
            let start = shape.event.map_or(0, |_| program.events[kind].fields.len() - shape.fills.len());
            shape.fills.get(at.checked_sub(start)?)
        });
        fills.all(|fill| !matches!(fill, Fill::Fixed(_) | Fill::Origin | Fill::Envelope))
    };
    // JSON can write any letter as an escape.
    let mut texts = BTreeSet::from([r"\\u00".to_string()]);
    for (kind, way) in ways {
        let fields = way.iter().filter(|field| is_in_record(kind, field.0));
        let word = fields.filter_map(|&(at, value)| word_of(&program.events[kind].fields[at].ty, value));
        texts.extend(spellings(&word.max_by_key(String::len)?, may_be_json));
    }
    Regex::new(&Vec::from_iter(texts).join("|")).ok()
}

/// The longest run of letters and digits in a value as it is written. Any other character may be quoted or escaped.
fn word_of(ty: &Type, value: &Value) -> Option<String> {
    match (ty.required(), value) {
        (Type::Int | Type::Range(..), Value::Int(number)) => Some(number.unsigned_abs().to_string()),
        (Type::Str, Value::Str(text)) => {
            let longest = text.split(|byte| !byte.is_ascii_alphanumeric()).max_by_key(|run| run.len())?;
            Some(String::from_utf8_lossy(longest).into())
        }
        _ => None,
    }
}

/// Regular expressions of which one matches wherever a record has `word`. A number may have a point among its digits, as
/// in a spreadsheet's `2.500E+03`. In JSON, its exponent may also stand for its last zeros, as in `25e2`.
fn spellings(word: &str, may_be_json: bool) -> Vec<String> {
    if !word.bytes().all(|byte| byte.is_ascii_digit()) {
        return vec![word.into()];
    }
    let digits = if may_be_json { word.trim_end_matches('0') } else { word };
    let with_point = (1..digits.len()).map(|at| format!(r"{}\.{}", &digits[..at], &digits[at..]));
    [digits.into()].into_iter().chain(with_point).collect()
}

/// The numbers of histories, by a line or by the hash of a field's value.
type Numbers = HashMap<u64, Vec<usize>>;

pub struct Index<'p> {
    program: &'p Program,
    by_line: Numbers,
    /// For each kind of event, the histories that go by none of its fields.
    by_kind: Vec<Vec<usize>>,
    /// For each kind of event, some of its fields: the position, whether it is a `str`, and the histories.
    by_field: Vec<Vec<(usize, bool, Numbers)>>,
}

fn hash(text: &[u8]) -> u64 {
    FixedState::default().hash_one(text)
}

impl<'p> Index<'p> {
    pub fn new(program: &'p Program) -> Self {
        let kinds = program.events.len();
        Self {
            program,
            by_line: Numbers::default(),
            by_kind: vec![Vec::new(); kinds],
            by_field: vec![Vec::new(); kinds],
        }
    }

    pub fn add_line(&mut self, line: u64, history: usize) {
        self.by_line.entry(line).or_default().push(history);
    }

    pub fn add(&mut self, kind: usize, way: &Wanted, history: usize) {
        let key = way.iter().find_map(|&(at, value)| match (&self.program.events[kind].fields[at].ty, value) {
            (Type::Int | Type::Range(..), Value::Int(wanted)) => Some((at, false, *wanted as u64)),
            (Type::Str, Value::Str(wanted)) => Some((at, true, hash(wanted))),
            _ => None,
        });
        let Some((at, is_text, key)) = key else { return self.by_kind[kind].push(history) };
        let fields = &mut self.by_field[kind];
        let known = fields.iter().position(|field| field.0 == at).unwrap_or(fields.len());
        fields.resize_with(fields.len().max(known + 1), || (at, is_text, Numbers::default()));
        fields[known].2.entry(key).or_default().push(history);
    }

    /// Fills `found` with each history that the record at `line` may belong to.
    #[inline]
    pub fn find(&self, line: u64, event: Option<&Event>, found: &mut Vec<usize>) {
        found.clear();
        let mut add = |histories: &Vec<usize>| histories.iter().for_each(|&history| found.push(history));
        self.by_line.get(&line).into_iter().for_each(&mut add);
        if let Some(event) = event {
            add(&self.by_kind[event.kind]);
            for &(at, is_text, ref numbers) in &self.by_field[event.kind] {
                let key = if is_text { hash(event.fields[at].text) } else { event.fields[at].word as u64 };
                numbers.get(&key).into_iter().for_each(&mut add);
            }
        }
        if found.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
    }
}
