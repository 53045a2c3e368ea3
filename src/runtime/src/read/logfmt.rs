//! logfmt records: `level=info msg="request done" status=200`.

use bumpalo::Bump;
use wide::u8x16;

use super::Unreadable;
use super::json::{self, Scanner};
use super::keyed::Values;
use super::paths::{Keys, Node};
use crate::template::is_blank;

/// Fills `values` with what the record has for `keys`. A word without `=` is a key whose value is empty.
pub(super) fn read<'a>(
    record: &'a [u8],
    keys: &Keys,
    values: &mut Values<'a>,
    arena: &'a Bump,
) -> Result<(), Unreadable> {
    values.clear();
    let (mut scanner, mut at) = (Scanner::new(record, keys, values, arena), 0);
    while at < record.len() {
        let end = blank_or(b'=', record, at);
        let (name, start) = (&record[at..end], end + 1);
        let (value, end) = match record[end..] {
            [b'=', b'"', ..] => scanner.string(start + 1).or_else(|_| with_other_escapes(record, start + 1))?,
            [b'=', ..] => {
                let end = blank_or(b' ', record, start);
                (&record[start..end], end)
            }
            _ => (&[][..], end),
        };
        match keys.find(&keys.0[0], name) {
            Some((node, true)) => store(&mut scanner, node, value)?,
            Some((node, false)) => scanner.in_other_case(|scanner| store(scanner, node, value))?,
            None => {}
        }
        at = scanner.skip_space(end);
    }
    Ok(())
}

#[inline(always)]
fn store<'a>(scanner: &mut Scanner<'a, '_>, node: &Node, value: &'a [u8]) -> Result<(), Unreadable> {
    scanner.store(node, Some(value));
    if node.edges.is_empty() && node.elements.is_empty() || scanner.json_in(value, node, 0).is_ok() {
        return Ok(());
    }
    Err(Unreadable::new("a value starts as JSON, but is not whole"))
}

/// A quoted value with an escape that JSON lacks, such as Go's `\x1b`, stays as it is written.
#[cold]
fn with_other_escapes(record: &[u8], start: usize) -> Result<(&[u8], usize), Unreadable> {
    let mut at = start;
    loop {
        at = json::quote_or_backslash(record, at).ok_or_else(|| Unreadable::new("a quoted value is not closed"))?;
        if record[at] == b'"' {
            return Ok((&record[start..at], at + 1));
        }
        at += 2;
    }
}

/// The position of the next blank or `mark`, or else the end.
#[inline(always)]
fn blank_or(mark: u8, text: &[u8], mut at: usize) -> usize {
    while let Some(bytes) = text[at..].first_chunk() {
        let is = |byte| u8x16::from_array(*bytes).simd_eq(u8x16::splat(byte));
        match (is(b' ') | is(b'\t') | is(mark)).to_bitmask() {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    text[at..].iter().position(|&byte| is_blank(byte) || byte == mark).map_or(text.len(), |found| at + found)
}

/// Where the first word with a `=` starts.
pub(super) fn first_pair(line: &[u8]) -> Option<usize> {
    Some(line[..memchr::memchr(b'=', line)?].iter().rposition(|&byte| is_blank(byte)).map_or(0, |blank| blank + 1))
}
