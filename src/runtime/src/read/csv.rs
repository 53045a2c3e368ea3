//! CSV records and cells (RFC 4180, with any of the usual separators).
//!
//! The `csv` crate would let an unclosed quote swallow the rest of the file without a word, and copies every cell.

use bumpalo::Bump;
use memchr::{memchr, memchr3, memrchr};

use crate::template::{trim, trim_start};

/// In order of preference.
pub(super) const SEPARATORS: [u8; 4] = *b",;\t|";

pub(super) const UNCLOSED_QUOTE: &str = "a quoted cell is not closed";

#[inline(always)]
pub(super) fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b';' | b'\t' | b'|')
}

/// A row of nothing but separators, as spreadsheets write an empty one.
#[inline(always)]
pub(super) fn is_empty_row(line: &[u8]) -> bool {
    line.iter().all(|&byte| is_separator(byte) || matches!(byte, b' ' | b'\r'))
        || line.starts_with(b"\"\"") && line.iter().all(|&byte| is_separator(byte) || matches!(byte, b'"' | b'\r'))
}

/// Whether `line` is one of those that Zeek writes around its rows, other than `#fields`, which is the header.
#[inline(always)]
pub(super) fn is_zeek_directive(line: &[u8]) -> bool {
    const NAMES: [&str; 8] =
        ["separator", "set_separator", "empty_field", "unset_field", "path", "open", "types", "close"];
    let [b'#', rest @ ..] = line else { return false };
    NAMES.iter().any(|name| matches!(rest.strip_prefix(name.as_bytes()), Some([b'\t', ..] | [b' ', b'\\', ..])))
}

/// The separator of a plain event: the first one on its line, since a name holds none.
pub(super) fn plain_separator(line: &[u8]) -> u8 {
    trim_start(line).iter().copied().find(|&byte| is_separator(byte)).unwrap_or(b',')
}

/// Where a record ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    /// At this line feed, or at the end of the text.
    At(usize),
    /// The text ends inside a quoted cell.
    Open,
    /// A quote runs over a line break, and what closes it is not the end of a cell.
    Broken,
}

/// The position after the quote that closes the one at `open`.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])? + 1;
        if text.get(at) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

#[inline(always)]
fn skip_padding(text: &[u8], at: usize, separator: u8) -> usize {
    at + text[at..].iter().take_while(|&&byte| matches!(byte, b' ' | b'\t' | b'\r') && byte != separator).count()
}

/// Whether the first line of a record may end inside a quoted cell. If so, its last run of an odd number of quotes has
/// opened that cell, since quotes within a cell are doubled. This is much quicker than going through all cells.
pub(super) fn may_end_in_quotes(mut line: &[u8]) -> bool {
    while let Some(last) = memrchr(b'"', line) {
        let run = line[..=last].iter().rev().take_while(|&&byte| byte == b'"').count();
        line = &line[..last + 1 - run];
        if run % 2 == 1 {
            return line.last().is_none_or(|&before| is_separator(before) || matches!(before, b' ' | b'\r'));
        }
    }
    false
}

/// Where the record that starts at `start` ends.
pub(super) fn record_end(text: &[u8], start: usize, separator: u8) -> End {
    let mut at = start;
    loop {
        at = skip_padding(text, at, separator);
        if text.get(at) == Some(&b'"') {
            let Some(closed) = closing_quote(text, at) else { return End::Open };
            let ends_cell =
                text.get(skip_padding(text, closed, separator)).is_none_or(|&b| b == separator || b == b'\n');
            if !ends_cell && memchr(b'\n', &text[at..closed]).is_some() {
                return End::Broken;
            }
            at = closed;
        }
        match text[at..].iter().position(|&byte| byte == separator || byte == b'\n') {
            Some(found) if text[at + found] == separator => at += found + 1,
            Some(found) => return End::At(at + found),
            None => return End::At(text.len()),
        }
    }
}

/// The cells of one record, without their quotes and the blanks outside those.
pub(super) struct Cells<'a> {
    /// `None` after the last cell.
    pub rest: Option<&'a [u8]>,
    pub separator: u8,
    pub arena: &'a Bump,
}

impl<'a> Cells<'a> {
    pub fn new(record: &'a [u8], separator: u8, arena: &'a Bump) -> Self {
        Self { rest: Some(record), separator, arena }
    }
}

impl<'a> Iterator for Cells<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        let text = self.rest?;
        let start = skip_padding(text, 0, self.separator);
        let closed = (text.get(start) == Some(&b'"')).then(|| closing_quote(text, start)).flatten();
        let from = closed.unwrap_or(start);
        let end = text[from..].iter().position(|&byte| byte == self.separator).map_or(text.len(), |found| from + found);
        self.rest = text.get(end + 1..);
        Some(match closed {
            Some(closed) if trim(&text[closed..end]).is_empty() => unquote(&text[start + 1..closed - 1], self.arena),
            _ => trim(&text[start..end]),
        })
    }
}

fn unquote<'a>(text: &'a [u8], arena: &'a Bump) -> &'a [u8] {
    if memchr3(b'"', b'\r', b'\n', text).is_none() {
        return text;
    }
    let mut plain = bumpalo::collections::Vec::with_capacity_in(text.len(), arena);
    let mut rest = text;
    while !rest.is_empty() {
        let at = usize::from(rest.starts_with(b"\"\"") || rest.starts_with(b"\r\n"));
        plain.push(rest[at]);
        rest = &rest[at + 1..];
    }
    plain.into_bump_slice()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_cannot_end_in_quotes_is_a_whole_record() {
        let mut quick = 0;
        for number in 0..4_usize.pow(8) {
            let mut text: Vec<u8> = (0..8).map(|at| b"\",a "[number >> (2 * at) & 3]).collect();
            if !may_end_in_quotes(&text) {
                text.extend(b"\n\"b\n");
                assert_eq!(record_end(&text, 0, b','), End::At(8), "{}", text.escape_ascii());
                quick += 1;
            }
        }
        assert!(quick > 4_usize.pow(8) / 3);
    }
}
