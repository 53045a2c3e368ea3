//! How the records of one trace are laid out, and where a chunk of them may end.

use bumpalo::Bump;
use jiff::tz::TimeZone;
use memchr::{memchr, memrchr};

use super::csv::{self, End};
use super::header::Columns;
use super::json::{self, Keys};
use super::lines::Lines;
use super::plain::Kinds;
use super::{LineTests, StampFormat, monpoly};
use crate::template::{trim, trim_end};

/// What a `.mon` file's events are read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Text,
    Csv,
    Json,
    /// No event has a shape. `format` may say which form the trace has.
    Plain(Option<Input>),
}

/// The forms of plain events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Csv,
    Json,
    Monpoly,
}

/// What a `.mon` file says about its traces.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub form: Form,
    /// The names of the events, in file order.
    pub events: Vec<String>,
    /// The keys or columns that shapes read. For plain events: `event`, then the name of every field.
    pub keys: Vec<String>,
    /// For each shape, with each alternative of the prefix, the keys that it needs.
    pub key_sets: Vec<Vec<usize>>,
    /// The keys that are only read or compared as numbers, and somewhere as an `int`. There, `2500.0` is `2500`.
    pub integer_keys: Vec<usize>,
    pub columns: Option<Vec<String>>,
    pub timestamps: StampFormat,
    /// The zone of stamps that have none, if the user has given it.
    pub zone: Option<TimeZone>,
    pub has_prefix: bool,
    pub has_continuation: bool,
    /// The events with a shape that ends in a regular expression which can take a line feed. Such a shape says itself
    /// what further lines it accepts.
    pub multiline_events: Vec<usize>,
    pub strict: bool,
}

/// The layout of one trace, as its first lines have shown it.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(super) kind: Kind,
    /// The names of plain events.
    pub(super) names: Kinds,
}

#[derive(Clone, Debug)]
pub(super) enum Kind {
    Text,
    /// CSV whose columns are known: for shapes, or for plain events under a header.
    Columns(Columns),
    /// Plain events, with their fields in order. `header` is a row to pass over, and `separator` the likely one.
    Rows {
        header: Option<Vec<u8>>,
        separator: u8,
    },
    JsonLines(Keys),
    /// An array of objects, or objects that go on over several lines.
    JsonFreeForm(Keys),
    Monpoly,
}

/// How many rows may stand above a header.
const MAX_TITLE_ROWS: usize = 100;

impl Layout {
    /// Works out the layout from the start of a trace, or asks for more of it with `None`. Rows above a header are
    /// blanked. An error has its line, from 0.
    pub(super) fn open(
        schema: &Schema,
        input: Option<Input>,
        decoder: &dyn LineTests,
        text: &mut [u8],
        is_last: bool,
    ) -> Result<Option<Self>, (usize, String)> {
        let mut ends = Vec::new();
        let all = Lines::new(text, &mut ends);
        let is_filler = |line: &[u8]| csv::is_empty_row(line) || csv::is_zeek_directive(line);
        let lines = || all.clone().filter(|line| !is_filler(line.text) && !decoder.ignores(trim(line.text)));
        // Only MonPoly's form has comments and commands, and they may come before its first stamp.
        let may_be_monpoly = matches!(schema.form, Form::Plain(_));
        let first = lines().find(|line| !(may_be_monpoly && matches!(trim(line.text), [b'#' | b'>', ..])));
        let first = &text[first.map_or(text.len(), |line| line.start)..];
        // Half a line may yet turn out to be ignored; but an array may be one line of any length.
        let is_whole = is_last || first.contains(&b'\n') || first.trim_ascii_start().starts_with(b"[");
        let is_free_form = json::is_free_form(first).or(is_last.then_some(false)).filter(|_| is_whole);
        let input = match (schema.form, is_free_form) {
            (Form::Text, _) => return Ok(Some(Self { kind: Kind::Text, names: Kinds::new(&[]) })),
            (Form::Csv, _) => Input::Csv,
            (_, None) => return Ok(None),
            (Form::Json, _) => Input::Json,
            (Form::Plain(declared), Some(is_free_form)) => input.or(declared).unwrap_or(match trim(first).first() {
                Some(b'@') => Input::Monpoly,
                Some(b'{') => Input::Json,
                _ if is_free_form => Input::Json,
                _ => Input::Csv,
            }),
        };
        let (kind, titles_end) = match input {
            Input::Monpoly => (Kind::Monpoly, 0),
            Input::Json if is_free_form == Some(true) => (Kind::JsonFreeForm(Keys::new(schema)), 0),
            Input::Json => (Kind::JsonLines(Keys::new(schema)), 0),
            Input::Csv => {
                let whole = lines().filter(|line| is_last || line.end() < text.len()).take(MAX_TITLE_ROWS);
                let rows: Vec<_> = whole.collect();
                let mut kinds = rows
                    .iter()
                    .map(|row| Ok((csv_kind(schema, trim_end(row.text)).map_err(|e| (row.number, e))?, row)));
                match kinds.find(|found| !matches!(found, Ok((None, _)))).transpose()? {
                    Some((Some(kind), row)) => {
                        let has_header = matches!(
                            &kind,
                            Kind::Rows { header: Some(_), .. } | Kind::Columns(Columns { header: Some(_), .. })
                        );
                        (kind, if has_header { row.start } else { 0 })
                    }
                    _ if !is_last && rows.len() < MAX_TITLE_ROWS => return Ok(None),
                    _ => match rows.first() {
                        Some(row) if schema.form == Form::Csv => return Err((row.number, no_columns(schema))),
                        _ => (Kind::Rows { header: None, separator: b',' }, 0),
                    },
                }
            }
        };
        text[..titles_end].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        Ok(Some(Self { kind, names: Kinds::new(&schema.events) }))
    }

    /// The length of the whole records at the start of `text`. A record that a later line could still continue is left
    /// out, unless the source `is_silent`.
    pub(super) fn cut(&self, schema: &Schema, decoder: &dyn LineTests, text: &[u8], is_silent: bool) -> usize {
        let lines = &text[..memrchr(b'\n', text).map_or(0, |last| last + 1)];
        let starts_record = |line: &[u8]| match &self.kind {
            Kind::Monpoly => trim(line).starts_with(b"@") && !decoder.ignores(trim(line)),
            _ => !trim(line).is_empty() && !decoder.ignores(trim(line)) && !decoder.continues(trim_end(line)),
        };
        let ends_time_point = || {
            let last = lines.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
            monpoly::ends_time_point(last) && !decoder.ignores(trim(last))
        };
        match &self.kind {
            Kind::Monpoly if is_silent || ends_time_point() => lines.len(),
            Kind::Text if is_silent || !schema.has_continuation => lines.len(),
            Kind::Text | Kind::Monpoly => {
                let mut start = lines.len() + 1;
                let is_start = |line: &&[u8]| {
                    start -= line.len() + 1;
                    starts_record(line)
                };
                lines.rsplit(|&byte| byte == b'\n').find(is_start).map_or(0, |_| start)
            }
            Kind::Columns(_) | Kind::Rows { .. } if memchr(b'"', lines).is_some() => {
                let mut ends = Vec::new();
                let mut rows = Lines::new(lines, &mut ends);
                while let Some(row) = rows.next() {
                    match self.row_end(decoder, lines, row.start, row.text) {
                        End::At(end) => rows.skip_through(end),
                        End::Open => return row.start,
                        End::Broken => {}
                    }
                }
                lines.len()
            }
            Kind::JsonFreeForm(_) => {
                let mut cut = 0;
                while let Some(end) = json::record_end(text, json::record_start(text, cut)) {
                    cut = end;
                }
                cut
            }
            Kind::Columns(_) | Kind::Rows { .. } | Kind::JsonLines(_) => lines.len(),
        }
    }

    /// Where the CSV record ends whose first line is `line`, at `start`.
    pub(super) fn row_end(&self, decoder: &dyn LineTests, text: &[u8], start: usize, line: &[u8]) -> End {
        if memchr(b'"', line).is_none() || decoder.ignores(trim(line)) {
            return End::At(start + line.len());
        }
        let separator = match &self.kind {
            Kind::Columns(columns) => columns.separator,
            _ => csv::plain_separator(line),
        };
        csv::record_end(text, start, separator)
    }

    /// The text to show for the record that starts at `start`: its first line, or a whole JSON object.
    pub fn excerpt<'a>(&self, text: &'a [u8], start: usize) -> &'a [u8] {
        let end = match self.kind {
            Kind::JsonFreeForm(_) => json::record_end(text, start),
            _ => memchr(b'\n', &text[start..]).map(|found| start + found),
        };
        trim_end(&text[start..end.unwrap_or(text.len())])
    }

    /// A record's value for each of [`Schema::keys`], if the layout has keys.
    pub fn cells(&self, schema: &Schema, record: &[u8]) -> Option<Vec<Option<Vec<u8>>>> {
        let arena = Bump::new();
        let mut cells = vec![None; schema.keys.len()];
        match &self.kind {
            Kind::Columns(columns) => columns.read(record, &mut cells, &arena),
            Kind::JsonLines(keys) | Kind::JsonFreeForm(keys) => {
                json::read(record, keys, &mut cells, &mut Vec::new(), &arena).ok()?
            }
            _ => return None,
        }
        Some(cells.into_iter().map(|cell| cell.map(<[u8]>::to_vec)).collect())
    }
}

/// The layout that `row` shows, unless it is a title.
fn csv_kind(schema: &Schema, row: &[u8]) -> Result<Option<Kind>, String> {
    if schema.form == Form::Csv {
        let columns = match &schema.columns {
            Some(declared) => Columns::declared(schema, declared, row)?,
            None => Columns::from_header(schema, row)?,
        };
        return Ok(columns.map(Kind::Columns));
    }
    let (arena, separator) = (Bump::new(), csv::plain_separator(row));
    let name = csv::Cells::new(trim(row), separator, &arena).next().unwrap_or_default();
    if schema.events.iter().any(|event| event.as_bytes().eq_ignore_ascii_case(name)) {
        return Ok(Some(Kind::Rows { header: None, separator }));
    }
    let in_order = || Kind::Rows { header: Some(trim(row).to_vec()), separator };
    Ok(Columns::from_plain_header(schema, row)?.map(|columns| columns.map_or_else(in_order, Kind::Columns)))
}

fn no_columns(schema: &Schema) -> String {
    let fewest = schema.key_sets.iter().min_by_key(|keys| keys.len()).into_iter().flatten();
    let names = fewest.map(|&key| format!("`{}`", schema.keys[key])).collect::<Vec<_>>().join(", ");
    match schema.columns {
        Some(_) => format!("the rows have too few cells for the declared columns: an event needs {names}"),
        None => format!("no header names the columns that an event needs, such as {names}; `columns` can name them"),
    }
}
