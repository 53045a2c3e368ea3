//! The frames of a capture: a line for each, with `name=value` for each of its fields, and tabs between those.

use bumpalo::Bump;

use super::format::{Format, Records};
use super::keyed::{self, Element, Values};
use super::lines::Lines;
use super::{NearKey, Schema, paths};

/// It stands between the values of a field that occurs several times in a frame.
pub const OCCURRENCE_SEPARATOR: u8 = 0x1f;

/// The Wireshark field that a key names, and its index if it has one.
fn field_of(key: &str) -> (&str, Option<Option<usize>>) {
    let (name, index) = key.split_at(key.find('[').unwrap_or(key.len()));
    (if name == "time" { "frame.time_epoch" } else { name }, paths::index(index))
}

/// The fields to ask tshark for, in order. The first keeps every line from being empty.
pub fn capture_fields(schema: &Schema) -> Vec<&str> {
    let mut fields = vec!["frame.number"];
    for (name, _) in schema.own_keys().map(|key| field_of(key.1)) {
        fields.extend((!fields.contains(&name)).then_some(name));
    }
    fields
}

#[derive(Debug)]
pub(super) struct Frames(Vec<Key>);

#[derive(Debug)]
struct Key {
    field: String,
    number: usize,
    index: Option<Option<usize>>,
    is_boolean: bool,
    is_integer: bool,
}

impl Frames {
    pub fn new(schema: &Schema) -> Self {
        let key = |(number, key): (usize, &str)| Key {
            field: field_of(key).0.into(),
            number,
            index: field_of(key).1,
            is_boolean: schema.boolean_keys.contains(&number),
            is_integer: schema.integer_keys.contains(&number),
        };
        Self(schema.own_keys().map(key).collect())
    }
}

impl Key {
    /// tshark 4.0 prints a flag as 1 or 0, and later versions as True or False.
    fn spelled<'a>(&self, value: &'a [u8]) -> &'a [u8] {
        match value {
            b"1" if self.is_boolean => b"true",
            b"0" if self.is_boolean => b"false",
            b"True" if self.is_integer => b"1",
            b"False" if self.is_integer => b"0",
            _ => value,
        }
    }
}

impl Format for Frames {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        for line in lines {
            if !line.text.is_empty() && !records.ignores(line.text.trim_ascii()) {
                let source = records.source();
                self.read_values(line.text, &mut source.values, source.reading.arena);
                keyed::add_read(records, Ok(()), line.number, line.start..line.end());
            }
        }
    }

    fn read_values<'a>(&self, record: &'a [u8], values: &mut Values<'a>, _arena: &'a Bump) -> bool {
        values.clear();
        let fields =
            record.split(|&byte| byte == b'\t').filter_map(|field| Some(field.split_at(memchr::memchr(b'=', field)?)));
        let keys = |(name, rest): (&'a [u8], &'a [u8])| {
            self.0.iter().filter(move |key| key.field.as_bytes() == name).map(move |key| (key, &rest[1..]))
        };
        for (key, cell) in fields.flat_map(keys) {
            let mut all = cell.split(|&byte| byte == OCCURRENCE_SEPARATOR).map(|value| key.spelled(value));
            match (key.index, all.clone().count() as u32) {
                (None, 1) => values.cells[key.number] = all.next(),
                (None, _) => values.near_keys.push((key.number, NearKey::InArray)),
                (Some(Some(position)), _) => values.cells[key.number] = all.nth(position),
                // Fields that occur equally often are taken to come from the same messages, in the same order.
                (Some(None), count) => {
                    let element = |(value, at)| Element { key: key.number, value, nesting: [(count, at)][..].into() };
                    values.elements.extend(all.zip(0..).map(element));
                }
            }
        }
        true
    }
}
