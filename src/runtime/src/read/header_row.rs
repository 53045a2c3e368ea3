//! The header row of a CSV file, and how to tell another one among its rows.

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

impl HeaderRow {
    pub fn new(text: &[u8], separator: u8) -> Self {
        let names = Cells::new(column_names(text), separator, &Bump::new()).map(|name| trim(name).into()).collect();
        Self { text: text.into(), separator, names }
    }

    /// Files that are joined repeat their header.
    pub fn is_repeated_by(&self, row: &[u8]) -> bool {
        trim(&self.text) == trim(row)
    }

    /// Whether `row` looks like this header with some columns renamed: it has no number, and half of these names.
    /// Data may have a name too, as the user "user" does, so a row that `is_event` must come nearer than another.
    pub fn is_renamed_by(&self, row: &[u8], is_event: bool, arena: &Bump) -> bool {
        let (mut in_place, mut moved) = (0, 0);
        for (column, cell) in Cells::new(row, self.separator, arena).map(trim).enumerate() {
            if matches!(cell, [b'0'..=b'9', ..]) {
                return false;
            }
            match self.names.iter().position(|name| !cell.is_empty() && name.eq_ignore_ascii_case(cell)) {
                Some(own) if own == column => in_place += 1,
                Some(_) => moved += 1,
                None => {}
            }
        }
        let shared = in_place + moved;
        2 * shared >= self.names.len() && if is_event { shared > 1 && in_place > 0 } else { shared > 1 || moved > 0 }
    }
}
