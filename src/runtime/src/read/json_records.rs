//! JSON and logfmt with one record on each line, and JSON objects in any layout.

use std::ops::Range;

use bumpalo::Bump;

use super::format::{Format, Records, Tests};
use super::keyed::{self, Values};
use super::lines::Lines;
use super::paths::Keys;
use super::{Form, Schema, Unreadable, json, logfmt};
use crate::template::{trim, trim_start};

#[derive(Debug)]
pub(super) struct KeyedLines {
    keys: Keys,
    is_logfmt: bool,
    prefix_key: Option<usize>,
}

/// An array of objects, or objects that go on over several lines.
#[derive(Debug)]
pub(super) struct JsonObjects {
    pub keys: Keys,
    pub is_array: bool,
}

impl KeyedLines {
    pub fn new(schema: &Schema) -> Self {
        Self { keys: Keys::new(schema), is_logfmt: schema.form == Form::Logfmt, prefix_key: schema.prefix_key() }
    }

    #[inline(always)]
    fn read_record<'a>(&self, record: &'a [u8], values: &mut Values<'a>, arena: &'a Bump) -> Result<(), Unreadable> {
        if self.is_logfmt {
            logfmt::read(record, &self.keys, values, arena)
        } else {
            json::read(record, &self.keys, values, arena)
        }
    }

    /// A line that lacks the prefix is read from where a record seems to start, since it may be a misfit.
    fn read_prefixed<'a>(
        &self,
        line: &'a [u8],
        end: Option<usize>,
        values: &mut Values<'a>,
        arena: &'a Bump,
    ) -> Result<(), Unreadable> {
        let guess = || if self.is_logfmt { logfmt::first_pair(line) } else { memchr::memchr(b'{', line) };
        let (prefix, record) = line.split_at(end.or_else(guess).unwrap_or(line.len()));
        let (record, is_certain) = (trim_start(record), end.is_some());
        if let Err(problem) = self.read_record(record, values, arena) {
            // Other programs write plain text after the same prefix.
            if is_certain
                && (self.is_logfmt || trim_start(record.strip_prefix(b"{").unwrap_or_default()).starts_with(b"\""))
            {
                return Err(problem);
            }
            values.clear();
        }
        self.prefix_key.iter().for_each(|&key| values.cells[key] = Some(prefix));
        Ok(())
    }
}

impl Format for KeyedLines {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        for line in lines {
            let record = trim(line.text);
            if record.is_empty() || records.ignores(record) {
                continue;
            }
            let (end, source) = (self.prefix_key.map(|_| records.prefix_end(record)), records.source());
            let read = match end {
                Some(end) => self.read_prefixed(record, end, &mut source.values, source.reading.arena),
                None => self.read_record(
                    if self.is_logfmt { record } else { line.text },
                    &mut source.values,
                    source.reading.arena,
                ),
            };
            keyed::add_read(records, read, line.number, line.start..line.end());
        }
    }

    fn read_values<'a>(&self, record: &'a [u8], values: &mut Values<'a>, arena: &'a Bump) -> bool {
        match self.prefix_key {
            Some(_) => self.read_prefixed(record, None, values, arena).is_ok(),
            None => self.read_record(record, values, arena).is_ok(),
        }
    }
}

/// Calls `visit` with the line and the place of each object of the chunk that is not ignored.
pub(super) fn for_each_object<'a>(
    records: &mut dyn Records<'a>,
    mut visit: impl FnMut(&mut dyn Records<'a>, usize, Range<usize>),
) {
    let (chunk, mut line, mut counted, mut end) = (records.source().chunk, 0, 0, 0);
    loop {
        let start = record_start(chunk, end);
        line += memchr::memchr_iter(b'\n', &chunk[counted..start]).count();
        if start == chunk.len() {
            return;
        }
        (counted, end) = (start, record_end(chunk, start).unwrap_or(chunk.len()));
        if !records.ignores(trim(&chunk[start..end])) {
            visit(records, line, start..end);
        }
    }
}

pub(super) fn whole_objects_len(text: &[u8]) -> usize {
    std::iter::successors(Some(0), |&end| record_end(text, record_start(text, end))).last().unwrap_or(0)
}

impl Format for JsonObjects {
    fn read<'a>(&self, _lines: Lines<'a>, records: &mut dyn Records<'a>) {
        for_each_object(records, |records, line, place| {
            let source = records.source();
            let read = json::read(&source.chunk[place.clone()], &self.keys, &mut source.values, source.reading.arena);
            keyed::add_read(records, read, line, place);
        });
    }

    fn whole_len(&self, text: &[u8], _tests: Tests, _is_silent: bool) -> usize {
        whole_objects_len(text)
    }

    fn excerpt_end(&self, text: &[u8], start: usize) -> Option<usize> {
        record_end(text, start)
    }

    fn read_values<'a>(&self, record: &'a [u8], values: &mut Values<'a>, arena: &'a Bump) -> bool {
        json::read(record, &self.keys, values, arena).is_ok()
    }

    fn is_array(&self) -> bool {
        self.is_array
    }
}

/// Whether `text` starts an array of objects, or an object that goes on over several lines; `None` if it is too short
/// to tell.
pub(super) fn is_free_form(text: &[u8]) -> Option<bool> {
    match text.trim_ascii_start().split_first()? {
        (b'[', rest) => Some(matches!(rest.trim_ascii_start().first()?, b'{' | b']')),
        (b'{', rest) => Some(*rest.iter().find(|byte| !b" \t\r".contains(byte))? == b'\n'),
        _ => Some(false),
    }
}

/// In free form, the start of the next record: brackets and commas between records are passed over.
fn record_start(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| byte.is_ascii_whitespace() || b"[],".contains(byte)).count()
}

/// In free form, the end of the record at `start`, if it is all there. What is no object ends with its line.
pub(super) fn record_end(text: &[u8], start: usize) -> Option<usize> {
    if *text.get(start)? != b'{' {
        return memchr::memchr(b'\n', &text[start..]).map(|found| start + found);
    }
    let (mut at, mut depth) = (start, 0usize);
    loop {
        at += memchr::memchr3(b'"', b'{', b'}', &text[at..])? + 1;
        match text[at - 1] {
            b'{' => depth += 1,
            b'}' if depth == 1 => return Some(at),
            b'}' => depth -= 1,
            _ => loop {
                let stop = json::quote_or_backslash(text, at)?;
                at = stop + 1;
                if text[stop] == b'"' {
                    break;
                }
                at += 1;
            },
        }
    }
}
