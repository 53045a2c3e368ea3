//! Plain events: records that name their event and give its fields.

use super::csv::{self, Cells};
use super::{Reading, Unreadable, field};
use crate::template;

/// One plain record. A decoder asks for the event's fields in the order of their declaration.
pub trait Plain<'a> {
    fn name(&self) -> &'a [u8];

    fn text(&mut self, field: &str) -> Result<&'a [u8], Unreadable>;

    #[inline(always)]
    fn int(&mut self, name: &str) -> Result<i64, Unreadable> {
        field::int(name, self.text(name)?)
    }

    #[inline(always)]
    fn time(&mut self, name: &str, r: &mut Reading) -> Result<i64, Unreadable> {
        field::time(name, self.text(name)?, r.stamps)
    }
}

/// A CSV row: the name, then the fields in order.
pub(super) struct Row<'a> {
    name: &'a [u8],
    cells: Cells<'a>,
}

impl<'a> Row<'a> {
    /// `record` is trimmed.
    #[inline(always)]
    pub fn new(record: &'a [u8], arena: &'a bumpalo::Bump) -> Self {
        // Every separator, a blank and a quote come before the digits in ASCII, or are one of these two.
        let end = record.iter().position(|&byte| byte < b'0' || byte == b';' || byte == b'|').unwrap_or(record.len());
        let separator = record.get(end).copied().unwrap_or(b',');
        if csv::is_separator(separator) {
            return Self { name: &record[..end], cells: Cells { rest: record.get(end + 1..), separator, arena } };
        }
        let mut cells = Cells::new(record, csv::plain_separator(record), arena);
        Self { name: cells.next().unwrap_or_default(), cells }
    }

    /// Takes the cell up to `end`, if it ends there.
    #[inline(always)]
    fn take(&mut self, rest: &'a [u8], end: usize) -> bool {
        let ends_cell = rest.get(end).is_none_or(|&byte| byte == self.cells.separator);
        if ends_cell {
            self.cells.rest = rest.get(end + 1..);
        }
        ends_cell
    }
}

impl<'a> Plain<'a> for Row<'a> {
    #[inline(always)]
    fn name(&self) -> &'a [u8] {
        self.name
    }

    #[inline(always)]
    fn text(&mut self, name: &str) -> Result<&'a [u8], Unreadable> {
        field::present(name, self.cells.next())
    }

    #[inline(always)]
    fn int(&mut self, name: &str) -> Result<i64, Unreadable> {
        let rest = self.cells.rest.unwrap_or_default();
        match template::int(rest, 0) {
            Some((digits, end)) if self.take(rest, end) => field::digits(name, digits),
            _ => field::int(name, self.text(name)?),
        }
    }

    #[inline(always)]
    fn time(&mut self, name: &str, r: &mut Reading) -> Result<i64, Unreadable> {
        let rest = self.cells.rest.unwrap_or_default();
        match template::int(rest, 0).and_then(|(_, end)| Some((r.stamps.scan(&rest[..end], 0)?, end))) {
            Some(((stamp, len), end)) if len == end && self.take(rest, end) => field::stamp(name, stamp),
            _ => field::time(name, self.text(name)?, r.stamps),
        }
    }
}

/// A record whose values have been picked out already.
pub(super) enum Picked<'a, 'c> {
    /// JSON, or CSV under a header: a value for each of `keys`, of which the first is the event's name.
    ByName { keys: &'c [String], cells: &'c [Option<&'a [u8]>] },
    /// MonPoly: the arguments in order, and the stamp for the `time` field.
    InOrder { name: &'a [u8], stamp: Option<&'a [u8]>, arguments: &'c [&'a [u8]] },
}

impl<'a> Plain<'a> for Picked<'a, '_> {
    fn name(&self) -> &'a [u8] {
        match self {
            Self::ByName { cells, .. } => cells[0].unwrap_or_default(),
            Self::InOrder { name, .. } => name,
        }
    }

    fn text(&mut self, name: &str) -> Result<&'a [u8], Unreadable> {
        let value = match self {
            Self::ByName { keys, cells } => keys.iter().position(|key| key == name).and_then(|at| cells[at]),
            Self::InOrder { stamp, .. } if name == "time" => *stamp,
            Self::InOrder { arguments, .. } => arguments.split_off_first().copied(),
        };
        field::present(name, value)
    }
}
