//! The header row of a CSV file, and how to tell another one among its rows.

use std::collections::BTreeSet;

use bumpalo::Bump;

use super::csv::Cells;
use super::header::column_names;
use crate::template::trim;

#[derive(Clone, Debug)]
pub(super) struct HeaderRow {
    pub text: Vec<u8>,
    separator: u8,
    names: Vec<Vec<u8>>,
}

/// A row that looks like a header with some columns renamed.
pub(super) struct Renamed {
    /// One of the old names is still in its own column. Data may have the names too, so only then is the row never an event.
    pub has_one_in_place: bool,
}

impl HeaderRow {
    pub fn new(text: &[u8], separator: u8) -> Self {
        let names = Cells::new(column_names(text), separator, &Bump::new()).map(|name| trim(name).into()).collect();
        Self { text: text.into(), separator, names }
    }

    /// Files that are joined repeat their header.
    pub fn is_repeated_by(&self, row: &[u8]) -> bool {
        trim(&self.text) == trim(row)
    }

    /// `None` unless `row` has no number, and half of these names, but at least two.
    pub fn renamed_by(&self, row: &[u8], arena: &Bump) -> Option<Renamed> {
        let (mut shared, mut has_one_in_place) = (BTreeSet::new(), false);
        for (column, cell) in Cells::new(row, self.separator, arena).map(trim).enumerate() {
            if matches!(cell, [b'0'..=b'9', ..]) {
                return None;
            }
            let own = self.names.iter().position(|name| !cell.is_empty() && name.eq_ignore_ascii_case(cell));
            shared.extend(own);
            has_one_in_place |= own == Some(column);
        }
        (shared.len() >= self.names.len().div_ceil(2).max(2)).then_some(Renamed { has_one_in_place })
    }
}
