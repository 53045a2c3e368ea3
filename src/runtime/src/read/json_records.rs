//! The two JSON formats: one object on each line, and objects in any layout.

use std::ops::Range;

use bumpalo::Bump;

use super::LineTests;
use super::format::{Format, Records};
use super::json::{self, Keys};
use super::lines::Lines;
use crate::template::trim;

#[derive(Debug)]
pub(super) struct JsonLines(pub Keys);

/// An array of objects, or objects that go on over several lines.
#[derive(Debug)]
pub(super) struct JsonObjects {
    pub keys: Keys,
    pub is_array: bool,
}

#[inline(always)]
fn add(records: &mut dyn Records, keys: &Keys, line: usize, place: Range<usize>) {
    let source = records.source();
    let record = &source.chunk[place.clone()];
    let read = json::read(record, keys, &mut source.cells, &mut source.near_keys, source.reading.arena);
    match read.and_then(|()| records.add_keyed(line, place.clone())) {
        Ok(Some(())) => {}
        other => records.add_no_event(line, place, other.err()),
    }
}

impl Format for JsonLines {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        for line in lines {
            let record = trim(line.text);
            if !record.is_empty() && !records.ignores(record) {
                add(records, &self.0, line.number, line.start..line.end());
            }
        }
    }

    fn read_cells<'a>(&self, record: &'a [u8], cells: &mut [Option<&'a [u8]>], arena: &'a Bump) -> bool {
        json::read(record, &self.0, cells, &mut Vec::new(), arena).is_ok()
    }
}

impl Format for JsonObjects {
    fn read<'a>(&self, _lines: Lines<'a>, records: &mut dyn Records<'a>) {
        let (chunk, mut line, mut counted, mut end) = (records.source().chunk, 0, 0, 0);
        loop {
            let start = record_start(chunk, end);
            line += memchr::memchr_iter(b'\n', &chunk[counted..start]).count();
            if start == chunk.len() {
                return;
            }
            (counted, end) = (start, record_end(chunk, start).unwrap_or(chunk.len()));
            if !records.ignores(trim(&chunk[start..end])) {
                add(records, &self.keys, line, start..end);
            }
        }
    }

    fn whole_len(&self, text: &[u8], _tests: &dyn LineTests, _is_silent: bool) -> usize {
        std::iter::successors(Some(0), |&end| record_end(text, record_start(text, end))).last().unwrap_or(0)
    }

    fn excerpt_end(&self, text: &[u8], start: usize) -> Option<usize> {
        record_end(text, start)
    }

    fn read_cells<'a>(&self, record: &'a [u8], cells: &mut [Option<&'a [u8]>], arena: &'a Bump) -> bool {
        json::read(record, &self.keys, cells, &mut Vec::new(), arena).is_ok()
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
fn record_end(text: &[u8], start: usize) -> Option<usize> {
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
