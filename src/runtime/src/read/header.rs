//! Which column of a CSV file holds what, and which separator it uses.

use std::collections::BTreeSet;

use bumpalo::Bump;

use super::csv::{Cells, SEPARATORS};
use super::header_row::HeaderRow;
use super::{Form, Schema, field};
use crate::template::{literal_any_case, spaces, trim};

/// The columns of one file.
#[derive(Clone, Debug)]
pub struct Columns {
    pub(super) separator: u8,
    /// For each column up to the last that is wanted, its place among [`Schema::keys`].
    keys: Vec<Option<usize>>,
    /// Those of the keys that are in [`Schema::integer_keys`].
    integers: Vec<usize>,
    pub(super) header: Option<HeaderRow>,
    /// They come from `columns`, so nothing but the first row has shown the separator, and that may be a title.
    is_declared: bool,
}

impl Columns {
    fn new(schema: &Schema, names: &[&[u8]], separator: u8, header: Option<&[u8]>) -> Result<Self, String> {
        let mut keys = vec![None; names.len()];
        for (number, key) in schema.own_keys() {
            let named =
                |same: &dyn Fn(&[u8]) -> bool| (0..names.len()).filter(|&at| same(trim(names[at]))).collect::<Vec<_>>();
            let mut found = named(&|name| name == key.as_bytes());
            if found.is_empty() {
                let looks = |name: &[u8]| String::from_utf8_lossy(trim(&spaces::plain(name))).to_lowercase();
                let wanted = looks(key.as_bytes());
                found = named(&|name| looks(name) == wanted);
            }
            match found[..] {
                [] => {}
                [column] => keys[column] = Some(number),
                _ => return Err(format!("the header has several columns named `{key}`")),
            }
        }
        keys.truncate(keys.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        let (integers, header) = (schema.integer_keys.clone(), header.map(|text| HeaderRow::new(text, separator)));
        Ok(Self { separator, keys, integers, header, is_declared: schema.columns.is_some() })
    }

    pub(super) fn has(&self, key: usize) -> bool {
        self.keys.contains(&Some(key))
    }

    fn fit(&self, schema: &Schema) -> bool {
        schema.key_sets.iter().any(|keys| keys.iter().all(|&key| self.has(key)))
    }

    #[inline]
    pub(super) fn fill<'a>(&self, record: &'a [u8], cells: &mut [Option<&'a [u8]>], arena: &'a Bump) {
        let mut fill = |separator| {
            cells.fill(None);
            let mut count = 0;
            for (key, cell) in self.keys.iter().zip(Cells::new(record, separator, arena)) {
                key.iter().for_each(|&key| cells[key] = Some(cell));
                count += 1;
            }
            count
        };
        if fill(self.separator) < self.keys.len()
            && self.is_declared
            && !SEPARATORS.into_iter().any(|other| fill(other) == self.keys.len())
        {
            fill(self.separator);
        }
        for &key in &self.integers {
            if let Some(cell) = cells[key].filter(|cell| !cell.iter().all(u8::is_ascii_digit))
                && let Some(whole) = field::without_fraction(cell)
            {
                cells[key] = Some(arena.alloc_slice_copy(&whole));
            }
        }
    }

    /// Whether `record` could be a header; and if so, whether it has the same columns as `current`.
    pub(super) fn is_header_again(schema: &Schema, current: Option<&Self>, record: &[u8]) -> Option<bool> {
        if schema.columns.is_some() || !names_keys(schema, record) {
            return None;
        }
        let found = match schema.form {
            Form::Plain(_) => Self::from_plain_header(schema, record).map(Option::flatten),
            _ => Self::from_header(schema, record),
        };
        let is_same = |new: Self| current.is_some_and(|old| (old.separator, &old.keys) == (new.separator, &new.keys));
        found.map_or(Some(false), |new| new.map(is_same))
    }

    /// Whether `record` is a header that has all the names of this one, or only such names.
    pub(super) fn has_names_of_header(&self, schema: &Schema, record: &[u8]) -> bool {
        let names = |row: &[u8]| -> BTreeSet<Vec<u8>> {
            let arena = Bump::new();
            let cells = Cells::new(column_names(row), by_frequency(row, &arena)[0], &arena);
            cells.map(|name| trim(name).to_ascii_lowercase()).collect()
        };
        let is_alike = |header: &HeaderRow| {
            let (old, new) = (names(&header.text), names(record));
            old.is_subset(&new) || new.len() > 1 && new.is_subset(&old)
        };
        Self::is_header_again(schema, Some(self), record).is_some() && self.header.as_ref().is_some_and(is_alike)
    }

    /// Takes `line` as the header, if some shape finds all its columns there.
    pub(super) fn from_header(schema: &Schema, line: &[u8]) -> Result<Option<Self>, String> {
        let arena = Bump::new();
        for separator in by_frequency(line, &arena) {
            let names: Vec<&[u8]> = Cells::new(column_names(line), separator, &arena).collect();
            let columns = Self::new(schema, &names, separator, Some(line))?;
            if columns.fit(schema) {
                return Ok(Some(columns));
            }
        }
        Ok(None)
    }

    /// The columns that the file declares, if `line` has enough cells for some shape.
    pub(super) fn declared(schema: &Schema, declared: &[String], line: &[u8]) -> Result<Option<Self>, String> {
        let arena = Bump::new();
        let names: Vec<&[u8]> = declared.iter().map(String::as_bytes).collect();
        let count = |separator| Cells::new(column_names(line), separator, &arena).count();
        let exact = SEPARATORS.into_iter().find(|&separator| count(separator) == names.len());
        let separator = exact.or(SEPARATORS.into_iter().find(|&separator| count(separator) > names.len()));
        let separator = separator.unwrap_or_else(|| by_frequency(line, &arena)[0]);
        let cells: Vec<&[u8]> = Cells::new(line, separator, &arena).collect();
        if !Self::new(schema, &names[..names.len().min(cells.len())], separator, None)?.fit(schema) {
            return Ok(None);
        }
        let is_header = column_names(line) != line
            || names.iter().zip(&cells).all(|(name, cell)| name == b"_" || name.eq_ignore_ascii_case(cell));
        Self::new(schema, &names, separator, is_header.then_some(line)).map(Some)
    }

    /// Whether `line` is a header above plain events; with its columns, if it names every field of every event.
    pub(super) fn from_plain_header(schema: &Schema, line: &[u8]) -> Result<Option<Option<Self>>, String> {
        let arena = Bump::new();
        let separator = by_frequency(line, &arena)[0];
        let names: Vec<&[u8]> = Cells::new(column_names(line), separator, &arena).collect();
        let columns = Self::new(schema, &names, separator, Some(line))?;
        let absent = (1..schema.keys.len()).find(|&key| !columns.has(key));
        match (columns.keys.iter().position(|&key| key == Some(0)), absent) {
            (None, _) => Ok(None),
            (Some(_), None) => Ok(Some(Some(columns))),
            (Some(0), Some(_)) => Ok(Some(None)),
            (Some(_), Some(key)) => Err(format!(
                "the header has no column `{}`; where `event` is not the first column, each field is read by its name",
                schema.keys[key]
            )),
        }
    }
}

/// A header without the word that Zeek puts before the names, which is no column.
pub(super) fn column_names(header: &[u8]) -> &[u8] {
    header.strip_prefix(b"#fields\t").unwrap_or(header)
}

/// Whether the start of `record` has the names of all keys that some event needs, in any letter case.
pub(super) fn names_keys(schema: &Schema, record: &[u8]) -> bool {
    let names = |&key: &usize| contains_any_case(&record[..record.len().min(1024)], schema.keys[key].as_bytes());
    match schema.form {
        Form::Plain(_) => names(&0),
        _ => schema.key_sets.iter().any(|keys| keys.iter().all(names)),
    }
}

fn contains_any_case(text: &[u8], word: &[u8]) -> bool {
    word.first().is_none_or(|first| {
        let mut starts = memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), text);
        starts.any(|at| literal_any_case(text, at, word).is_some())
    })
}

/// The separators, those that give `line` the most cells first.
fn by_frequency(line: &[u8], arena: &Bump) -> [u8; 4] {
    let mut separators = SEPARATORS;
    separators.sort_by_key(|&separator| std::cmp::Reverse(Cells::new(line, separator, arena).count()));
    separators
}
