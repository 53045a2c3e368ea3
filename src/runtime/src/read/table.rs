//! The two CSV formats: rows whose columns have names, and plain events with their fields in order.

use bumpalo::Bump;
use memchr::memchr;

use super::csv::{self, End};
use super::format::{Format, Records, Tests, whole_lines};
use super::header::{Columns, column_names, names_keys};
use super::header_row::HeaderRow;
use super::keyed::{self, Values};
use super::lines::{Line, Lines};
use super::{Form, Schema, Unreadable};
use crate::template::trim;

/// Each row is an event's name and then its fields.
#[derive(Debug)]
pub struct PlainRows {
    /// A row to pass over.
    pub(super) header: Option<HeaderRow>,
    /// The likely one. Each row may have another.
    pub(super) separator: u8,
}

impl PlainRows {
    /// What to make of a row that names no event: `None` to drop it, or else the problem with it, if there is one.
    #[inline(never)]
    pub(super) fn other_row(&self, schema: &Schema, row: &[u8]) -> Option<Option<Unreadable>> {
        let is_record = !is_filler(row) && !self.header.as_ref().is_some_and(|header| header.is_repeated_by(row));
        let is_header = || {
            Columns::is_header_again(schema, None, row).is_some()
                || self.header.as_ref().is_some_and(|header| header.renamed_by(row, &Bump::new()).is_some())
        };
        is_record.then(|| other_format(schema, row).or_else(|| is_header().then(other_header)))
    }
}

impl Format for PlainRows {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        let source = records.source();
        (source.reading.stamps.is_table, source.has_familiar) = (true, true);
        records.add_plain_rows(lines, self);
    }

    fn whole_len(&self, text: &[u8], tests: Tests, _is_silent: bool) -> usize {
        whole_rows_len(text, None, tests)
    }

    fn is_new_header(&self, schema: &Schema, row: &[u8]) -> bool {
        matches!(Columns::from_plain_header(schema, row), Ok(Some(Some(_))))
    }

    fn header(&self) -> Option<&[u8]> {
        self.header.as_ref().map(|header| &header.text[..])
    }

    fn is_table(&self) -> bool {
        true
    }
}

impl Format for Columns {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        records.source().reading.stamps.is_table = true;
        for_each_row(records, lines, Some(self.separator), |records, line, end| {
            let source = records.source();
            let (schema, record, place) = (source.schema, &source.chunk[line.start..end], line.start..end);
            let problem = if self.header.as_ref().is_some_and(|header| header.is_repeated_by(record)) {
                let Some(problem) = source.audit.missing_columns(&|key| self.has(key) || schema.is_derived(key)) else {
                    return;
                };
                Some(problem.in_header())
            } else if is_filler(record) {
                return;
            } else {
                self.fill(record, &mut source.values.cells, source.reading.arena);
                let is_zeek_header = column_names(record).len() < record.len();
                // A shape of only texts would take any header for an event.
                let has_number = source.values.cells.iter().flatten().any(|cell| matches!(cell, [b'0'..=b'9', ..]));
                let header = self.header.as_ref().filter(|_| !has_number);
                let renamed = header.and_then(|header| header.renamed_by(record, source.reading.arena));
                let is_header = is_zeek_header
                    || !has_number && self.has_names_of_header(schema, record)
                    || renamed.as_ref().is_some_and(|row| row.has_one_in_place);
                let decoded = if is_header { Ok(None) } else { keyed::add(records, line.number, line.start) };
                if let Ok(Some(())) = decoded {
                    return;
                }
                match Self::is_header_again(schema, Some(self), record) {
                    Some(true) => return,
                    None if !is_header && renamed.is_none() => decoded
                        .err()
                        .or_else(|| other_format(schema, record))
                        .or_else(|| self.other_order(records, record)),
                    _ => Some(other_header()),
                }
            };
            records.add_no_event(line.number, place, problem);
        });
    }

    fn whole_len(&self, text: &[u8], tests: Tests, _is_silent: bool) -> usize {
        whole_rows_len(text, Some(self.separator), tests)
    }

    fn header(&self) -> Option<&[u8]> {
        self.header.as_ref().map(|header| &header.text[..])
    }

    fn is_new_header(&self, schema: &Schema, row: &[u8]) -> bool {
        self.has_names_of_header(schema, row) && Self::is_header_again(schema, Some(self), row) == Some(false)
    }

    fn read_values<'a>(&self, record: &'a [u8], values: &mut Values<'a>, arena: &'a Bump) -> bool {
        self.fill(record, &mut values.cells, arena);
        true
    }

    fn is_table(&self) -> bool {
        true
    }
}

impl Columns {
    /// The error for a `row` of plain events that is no event by these columns, if it is one with its fields in order.
    fn other_order<'a>(&self, records: &mut dyn Records<'a>, row: &'a [u8]) -> Option<Unreadable> {
        let source = Some(records.source()).filter(|source| matches!(source.schema.form, Form::Plain(_)))?;
        let may_be_name = |cell: &[u8]| {
            (cell.is_empty() || !cell.iter().all(u8::is_ascii_digit))
                && !cell.iter().any(|byte| csv::SEPARATORS.contains(byte))
        };
        let first = csv::Cells::new(row, csv::plain_separator(row), source.reading.arena).next()?;
        let message = "the row starts with an event's name, but the header before it has other columns; check such rows as a trace of their own";
        (!source.values.cells[0].is_some_and(may_be_name) && source.names.find(first).is_some())
            .then(|| Unreadable::new(message))
    }
}

/// Calls `visit` with the first line and the end of each row that is not ignored. Without a `separator`, each row shows
/// its own.
#[inline(always)]
pub(super) fn for_each_row<'a, R: Records<'a> + ?Sized>(
    records: &mut R,
    mut lines: Lines<'a>,
    separator: Option<u8>,
    mut visit: impl FnMut(&mut R, Line<'a>, usize),
) {
    let chunk = records.source().chunk;
    let has_quotes = memchr(b'"', chunk).is_some();
    while let Some(line) = lines.next() {
        if records.ignores(trim(line.text)) {
            continue;
        }
        let mut end = line.end();
        if has_quotes {
            // The copy lets the compiler keep `lines` in registers.
            let mut ahead = lines.clone();
            let End::At(quoted_end) = row_end(chunk, line, separator, &mut ahead) else {
                records.add_no_event(line.number, line.start..end, Some(Unreadable::new(csv::UNCLOSED_QUOTE)));
                continue;
            };
            (end, lines) = (quoted_end, ahead);
        }
        visit(records, line, end);
    }
}

/// Where the row ends that starts with `line`. `later` is moved past its further lines.
fn row_end(text: &[u8], line: Line, separator: Option<u8>, later: &mut Lines) -> End {
    if !csv::may_end_in_quotes(line.text) {
        return End::At(line.end());
    }
    let end = csv::record_end(text, line.start, separator.unwrap_or_else(|| csv::plain_separator(line.text)));
    if let End::At(end) = end {
        later.skip_through(end);
    }
    end
}

fn whole_rows_len(text: &[u8], separator: Option<u8>, tests: Tests) -> usize {
    let (text, mut ends) = (whole_lines(text), Vec::new());
    if memchr(b'"', text).is_some() {
        let mut lines = Lines::new(text, &mut ends);
        while let Some(line) = lines.next() {
            if !tests.ignores(trim(line.text)) && row_end(text, line, separator, &mut lines) == End::Open {
                return line.start;
            }
        }
    }
    text.len()
}

/// The error for a row that is no event, if it may be one in another format.
#[inline]
fn other_format(schema: &Schema, row: &[u8]) -> Option<Unreadable> {
    let name = match trim(row) {
        b"{" => "JSON",
        [b'{' | b'[', b'"' | b' ' | b'{', .., b'}' | b']'] if names_keys(schema, row) => "JSON",
        [b'@', b'0'..=b'9', .., b')' | b';'] if matches!(schema.form, Form::Plain(_)) => "in MonPoly's form",
        _ => return None,
    };
    Some(Unreadable::new(format!(
        "the record is {name}, but the trace is read as CSV; check such records as a trace of their own"
    )))
}

fn other_header() -> Unreadable {
    Unreadable::new("this header has other columns than the rows before it; check its rows as a trace of their own")
        .in_header()
}

/// Whether a row is empty, or one of Zeek's lines about the file.
pub(super) fn is_filler(row: &[u8]) -> bool {
    csv::is_empty_row(row) || csv::is_zeek_directive(row)
}
