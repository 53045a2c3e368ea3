//! What every record format must provide, and the simplest one: lines of text.
//!
//! A format finds the records in a chunk, and hands each to [`Records`], which knows the rule file's events. To add
//! one, implement [`Format`] and return it from [`detect`](super::detect::detect).

use std::fmt::Debug;
use std::ops::Range;

use bumpalo::Bump;
use memchr::{memchr, memrchr};

use super::keyed::Values;
use super::lines::Lines;
use super::plain::{Kinds, Picked};
use super::table::PlainRows;
use super::{Audit, Decoded, LineTests, Reading, Schema, Stamps, Unreadable};
use crate::template::{trim, trim_end};

/// The line tests of one source.
#[derive(Clone, Copy)]
pub struct Tests<'t> {
    pub all: &'t dyn LineTests,
    pub source: usize,
}

impl Tests<'_> {
    pub fn ignores(self, text: &[u8]) -> bool {
        self.all.ignores(self.source, text)
    }

    pub fn has_prefix(self, text: &[u8], stamps: &mut Stamps) -> bool {
        self.all.prefix_end(self.source, trim(text), stamps).is_some()
    }
}

/// How the records of one trace are written.
pub trait Format: Debug + Send + Sync + 'static {
    /// Hands each record among the `lines` of a chunk to `records`.
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>);

    /// The length of the whole records at the start of `text`. A record that a later line could still continue is left
    /// out, unless the source `is_silent`.
    fn whole_len(&self, text: &[u8], _tests: Tests, _is_silent: bool) -> usize {
        whole_lines(text).len()
    }

    /// The length of the lines at the start of `text` that continue a record before it.
    fn continued_len(&self, _text: &[u8], _tests: Tests) -> usize {
        0
    }

    /// Where the part ends that a report shows of the record at `start`.
    fn excerpt_end(&self, text: &[u8], start: usize) -> Option<usize> {
        memchr(b'\n', &text[start..]).map(|found| start + found)
    }

    /// Fills `values` with what the record has. Returns whether the format has keys.
    fn read_values<'a>(&self, _record: &'a [u8], _values: &mut Values<'a>, _arena: &'a Bump) -> bool {
        false
    }

    /// Whether records come in time points, within which they have no order. A stamp without a record is a border.
    fn has_time_points(&self) -> bool {
        false
    }

    /// Whether it is CSV, in which a quoted cell may go on over several lines.
    fn is_table(&self) -> bool {
        false
    }

    /// The row that has told which column is which.
    fn header(&self) -> Option<&[u8]> {
        None
    }

    /// Whether `row` is surely a header of the same table, with other columns.
    fn is_new_header(&self, _schema: &Schema, _row: &[u8]) -> bool {
        false
    }

    /// Whether the trace is one JSON array, so that it is incomplete without the closing bracket.
    fn is_array(&self) -> bool {
        false
    }
}

impl dyn Format {
    /// The text to show for the record that starts at `start`.
    pub fn excerpt<'a>(&self, text: &'a [u8], start: usize) -> &'a [u8] {
        trim_end(&text[start..self.excerpt_end(text, start).unwrap_or(text.len())])
    }

    /// A record's value for each of [`Schema::keys`], if the format has keys.
    pub fn cells(&self, schema: &Schema, record: &[u8]) -> Option<Vec<Option<Vec<u8>>>> {
        let arena = Bump::new();
        let mut values = Values::new(schema);
        let has_keys = self.read_values(record, &mut values, &arena);
        values.derive(schema, &arena);
        values.elements.iter().rev().for_each(|element| values.cells[element.key] = Some(element.value));
        has_keys.then(|| values.cells.iter().map(|cell| cell.map(<[u8]>::to_vec)).collect())
    }
}

/// Turns the records that a [`Format`] finds into events, and collects them.
///
/// `line` counts from 0 within the chunk, and `place` is the record's range of bytes in it. A method that returns
/// [`Decoded`] has added the record only if it is an event; any other goes to [`Self::add_no_event`] next.
pub trait Records<'a> {
    fn source(&mut self) -> &mut Source<'a>;

    /// Whether an `ignore` template matches the text.
    fn ignores(&self, text: &[u8]) -> bool;

    /// Where the prefix ends, if the line has it.
    fn prefix_end(&mut self, text: &[u8]) -> Option<usize>;

    /// Decodes the record whose values are in [`Source::values`], and returns the kind of its event. With `only`, it
    /// adds no event of another kind.
    fn add_cells(&mut self, line: usize, start: usize, only: Option<usize>) -> Decoded<usize>;

    /// Decodes a plain event of this name.
    fn add_named(&mut self, line: usize, place: Range<usize>, name: &[u8], fields: Picked<'a, '_>) -> Decoded<()>;

    /// Adds a record that is skipped or, with a `problem`, cannot be read.
    fn add_no_event(&mut self, line: usize, place: Range<usize>, problem: Option<Unreadable>);

    /// Moves the clock without a record.
    fn add_stamp(&mut self, line: usize, start: usize, stamp: i64);

    /// Decodes all `lines` as text. Here and below, records are so short that a call for each would be felt.
    fn add_text_lines(&mut self, lines: Lines<'a>);

    /// Decodes all `lines` as plain events.
    fn add_plain_rows(&mut self, lines: Lines<'a>, format: &PlainRows);
}

/// The chunk that is being decoded, and the buffers for its current record.
pub struct Source<'a> {
    pub chunk: &'a [u8],
    pub schema: &'a Schema,
    pub audit: &'a dyn Audit,
    /// The names of plain events.
    pub names: &'a Kinds,
    pub reading: Reading<'a>,
    pub values: Values<'a>,
    /// Under `continuation unprefixed`, it reads the stamps that decide which lines have the prefix.
    pub unprefixed: Option<Stamps>,
    /// See [`Batch::has_familiar`](super::Batch::has_familiar).
    pub has_familiar: bool,
    /// Whether the chunk is all ASCII, once that has been asked. To ask it of each line would take longer.
    pub(super) is_ascii: Option<bool>,
}

/// `text` up to and including its last line feed.
pub(super) fn whole_lines(text: &[u8]) -> &[u8] {
    &text[..memrchr(b'\n', text).map_or(0, |last| last + 1)]
}

/// Where the last of `lines` starts for which `starts_record` holds, or else 0.
pub(super) fn last_record_start(lines: &[u8], mut starts_record: impl FnMut(&[u8]) -> bool) -> usize {
    let mut start = lines.len() + 1;
    let is_start = |line: &&[u8]| {
        start -= line.len() + 1;
        starts_record(line)
    };
    lines.rsplit(|&byte| byte == b'\n').find(is_start).map_or(0, |_| start)
}

/// A record is a line, with the lines that `continuation` joins to it.
#[derive(Debug)]
pub(super) struct TextLines {
    pub has_continuation: bool,
    /// See [`Source::unprefixed`].
    pub unprefixed: Option<Stamps>,
}

impl Format for TextLines {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        records.source().unprefixed.clone_from(&self.unprefixed);
        records.add_text_lines(lines);
    }

    fn whole_len(&self, text: &[u8], tests: Tests, is_silent: bool) -> usize {
        let lines = whole_lines(text);
        if is_silent || !self.has_continuation {
            lines.len()
        } else {
            last_record_start(lines, self.starts_record(tests))
        }
    }

    fn continued_len(&self, text: &[u8], tests: Tests) -> usize {
        let (mut starts_record, lines) = (self.starts_record(tests), text.split_inclusive(|&byte| byte == b'\n'));
        lines.take_while(|line| !starts_record(line.strip_suffix(b"\n").unwrap_or(line))).map(<[u8]>::len).sum()
    }
}

impl TextLines {
    fn starts_record(&self, tests: Tests) -> impl FnMut(&[u8]) -> bool {
        let mut unprefixed = self.unprefixed.clone();
        move |line| {
            !trim(line).is_empty()
                && !tests.ignores(trim(line))
                && !tests.all.continues(tests.source, trim_end(line))
                && unprefixed.as_mut().is_none_or(|stamps| tests.has_prefix(line, stamps))
        }
    }
}
