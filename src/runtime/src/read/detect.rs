//! Works out the format of a trace from the rule file and from the trace's first lines.

use std::sync::Arc;

use bumpalo::Bump;

use super::capture::Frames;
use super::csv::End;
use super::format::{Format, Tests, TextLines};
use super::header::Columns;
use super::header_row::HeaderRow;
use super::json_records::{self, JsonObjects, KeyedLines};
use super::lines::{Line, Lines};
use super::monpoly::Monpoly;
use super::otlp::Otlp;
use super::paths::Keys;
use super::table::{PlainRows, is_filler};
use super::{Form, Input, Schema, Stamps, csv};
use crate::template::{trim, trim_end};

/// How many rows may stand above a header.
const MAX_TITLE_ROWS: usize = 100;

/// The format of the trace that starts with `text`, or `None` if more text is needed to tell. Title rows above a CSV
/// header are overwritten with spaces. An error comes with its line, counted from 0.
pub(super) fn detect(
    schema: &Schema,
    input: Option<Input>,
    tests: Tests,
    text: &mut [u8],
    is_last: bool,
) -> Result<Option<Arc<dyn Format>>, (usize, String)> {
    let mut ends = Vec::new();
    let all = Lines::new(text, &mut ends);
    let lines = || all.clone().filter(|line| !is_filler(line.text) && !tests.ignores(trim(line.text)));
    // Only MonPoly's form has comments and commands, and they may come before its first stamp.
    let may_be_monpoly = matches!(schema.form, Form::Plain(_));
    let first = lines().find(|line| !(may_be_monpoly && matches!(trim(line.text), [b'#' | b'>', ..])));
    let first = &text[first.map_or(text.len(), |line| line.start)..];
    // Half a line may yet turn out to be ignored; but an array may be one line of any length.
    let is_whole = is_last || first.contains(&b'\n') || first.trim_ascii_start().starts_with(b"[");
    let is_free_form = json_records::is_free_form(first).or(is_last.then_some(false)).filter(|_| is_whole);
    let input = match (schema.form, is_free_form) {
        (Form::Text, _) if schema.joins_unprefixed => {
            let mut stamps = Stamps::of(schema);
            let mut whole = lines().filter(|line| is_last || line.end() < text.len());
            let first = whole.find(|line| tests.has_prefix(line.text, &mut stamps));
            // In "3 attempts were made", the 3 is a timestamp only if the log's first one is such a small number too.
            stamps.refuses_small_numbers = true;
            stamps.refuses_small_numbers = first.is_some_and(|first| tests.has_prefix(first.text, &mut stamps));
            let format = || Arc::new(TextLines { has_continuation: true, unprefixed: Some(stamps) }) as Arc<dyn Format>;
            return Ok((first.is_some() || is_last).then(format));
        }
        (Form::Text, _) => {
            return Ok(Some(Arc::new(TextLines { has_continuation: schema.has_continuation, unprefixed: None })));
        }
        (Form::Csv, _) => Input::Csv,
        _ if schema.records.is_some() => {
            return Ok(Some(Arc::new(JsonObjects { keys: Keys::new(schema), is_array: false })));
        }
        (form, _) if form == Form::Logfmt || schema.prefix_key().is_some() => {
            return Ok(Some(Arc::new(KeyedLines::new(schema))));
        }
        (_, None) => return Ok(None),
        (Form::Otlp, Some(is_free_form)) => return Ok(Some(Arc::new(Otlp::new(schema, !is_free_form)))),
        // A test gives its frames as JSON.
        (Form::Pcap, _) if !trim(first).starts_with(b"{") => return Ok(Some(Arc::new(Frames::new(schema)))),
        (Form::Json | Form::Pcap | Form::Logfmt, _) => Input::Json,
        (Form::Plain(declared), Some(is_free_form)) => input.or(declared).unwrap_or(match trim(first).first() {
            Some(b'@') => Input::Monpoly,
            Some(b'{') => Input::Json,
            _ if is_free_form => Input::Json,
            _ => Input::Csv,
        }),
    };
    Ok(Some(match input {
        Input::Monpoly => Arc::new(Monpoly),
        Input::Json if is_free_form == Some(true) => {
            Arc::new(JsonObjects { keys: Keys::new(schema), is_array: text.trim_ascii_start().starts_with(b"[") })
        }
        Input::Json => Arc::new(KeyedLines::new(schema)),
        Input::Csv => {
            let rows = || {
                let rows = lines().filter(|line| is_last || line.end() < text.len()).scan(0, |next, line| {
                    if line.start < *next {
                        return Some(None);
                    }
                    // Without a header, the first row is one of data, and its lines must not be taken for titles.
                    *next = if schema.columns.is_some() { row_end(text, line, is_last)? } else { line.end() };
                    Some(Some(Line { text: &text[line.start..*next], ..line }))
                });
                rows.flatten().take(MAX_TITLE_ROWS)
            };
            let found = rows().find_map(|row| {
                let table = table(schema, trim_end(row.text)).map_err(|error| (row.number, error));
                Some(table.transpose()?.map(|(format, is_header)| (format, if is_header { row.start } else { 0 })))
            });
            match (found.transpose()?, rows().next()) {
                (Some((format, titles_end)), _) => {
                    text[..titles_end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
                    format
                }
                _ if !is_last && rows().count() < MAX_TITLE_ROWS => return Ok(None),
                (_, Some(row)) if schema.form == Form::Csv => return Err((row.number, no_columns(schema))),
                _ => Arc::new(PlainRows { header: None, separator: b',' }),
            }
        }
    }))
}

/// Where the row ends that starts with `line`. `None` if more text is needed to tell.
fn row_end(text: &[u8], line: Line, is_last: bool) -> Option<usize> {
    /// A quote that stays open for longer is taken for part of a title.
    const LONGEST: usize = 1 << 20;
    let near = &text[..text.len().min(line.end() + LONGEST)];
    match csv::record_end(near, line.start, csv::plain_separator(line.text)) {
        End::At(end) if end < near.len() || is_last => Some(end),
        End::At(_) | End::Open if !is_last && near.len() == text.len() => None,
        _ => Some(line.end()),
    }
}

/// A CSV format, and whether the row that showed it is its header.
type Table = (Arc<dyn Format>, bool);

/// The format that `row` shows. `None` if the row may be a title.
fn table(schema: &Schema, row: &[u8]) -> Result<Option<Table>, String> {
    let by_name = |columns: Columns| -> Table {
        let is_header = columns.header.is_some();
        (Arc::new(columns), is_header)
    };
    if schema.form == Form::Csv {
        let columns = match &schema.columns {
            Some(declared) => Columns::declared(schema, declared, row)?,
            None => Columns::from_header(schema, row)?,
        };
        return Ok(columns.map(by_name));
    }
    let (arena, separator) = (Bump::new(), csv::plain_separator(row));
    let in_order = |is_header: bool| -> Table {
        (Arc::new(PlainRows { header: is_header.then(|| HeaderRow::new(trim(row), separator)), separator }), is_header)
    };
    let name = csv::Cells::new(trim(row), separator, &arena).next().unwrap_or_default();
    if schema.events.iter().any(|event| !event.is_empty() && event.as_bytes().eq_ignore_ascii_case(name)) {
        return Ok(Some(in_order(false)));
    }
    Ok(Columns::from_plain_header(schema, row)?.map(|columns| columns.map_or_else(|| in_order(true), by_name)))
}

fn no_columns(schema: &Schema) -> String {
    let fewest = schema.key_sets.iter().min_by_key(|keys| keys.len()).into_iter().flatten();
    let names = fewest.map(|&key| format!("`{}`", schema.keys[key])).collect::<Vec<_>>().join(", ");
    match schema.columns {
        Some(_) => format!("the rows have too few cells for the declared columns: an event needs {names}"),
        None => format!("no header names the columns that an event needs, such as {names}; `columns` can name them"),
    }
}
