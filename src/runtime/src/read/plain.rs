//! Plain events: records that name their event and give its fields.

use std::ops::Range;

use bumpalo::Bump;
use foldhash::HashMap;
use smallvec::SmallVec;
use wide::u8x16;

use super::csv::{self, Cells};
use super::{Reading, Unreadable, Zones, field};
use crate::template::{self, spaces};

/// The fields of one plain record. A decoder asks for them in the order of their declaration.
pub trait Plain<'a> {
    fn text(&mut self, field: &str) -> Result<&'a [u8], Unreadable>;

    /// The text of an optional field, which a record may lack.
    fn optional(&mut self, name: &str) -> Option<&'a [u8]> {
        self.text(name).ok()
    }

    #[inline(always)]
    fn int(&mut self, name: &str) -> Result<i64, Unreadable> {
        field::int(name, self.text(name)?)
    }

    #[inline(always)]
    fn time(&mut self, name: &str, r: &mut Reading) -> Result<i64, Unreadable> {
        field::time(name, self.text(name)?, r.stamps)
    }
}

/// Finds an event by its name, at a cost that does not depend on how many there are.
#[derive(Clone, Debug)]
pub struct Kinds {
    /// Open addressing, and nearly empty. A slot has a name of up to 15 bytes, its length in the last, and its event.
    short: Vec<(u128, usize)>,
    long: HashMap<Vec<u8>, usize>,
    /// By the name in lower case; `None` where several events have it.
    any_case: HashMap<Vec<u8>, Option<usize>>,
}

impl Kinds {
    pub fn new(names: &[String]) -> Self {
        let mut kinds = Self {
            short: vec![(0, 0); (8 * names.len()).next_power_of_two().max(64)],
            long: HashMap::default(),
            any_case: HashMap::default(),
        };
        for (kind, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            kinds
                .any_case
                .entry(name.to_ascii_lowercase().into_bytes())
                .and_modify(|only| *only = None)
                .or_insert(Some(kind));
            match Self::packed(name.as_bytes()) {
                Some(packed) => {
                    let slot = kinds.slot(packed);
                    kinds.short[slot] = (packed, kind);
                }
                None => _ = kinds.long.insert(name.clone().into_bytes(), kind),
            }
        }
        kinds
    }

    fn packed(name: &[u8]) -> Option<u128> {
        let bytes = name.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
        (name.len() < 16).then_some(bytes | (name.len() as u128) << 120)
    }

    /// The slot that has `name`, or the empty one where it would be.
    #[inline(always)]
    fn slot(&self, name: u128) -> usize {
        let mixed = (name as u64 ^ (name >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).swap_bytes();
        let mut slot = mixed as usize & (self.short.len() - 1);
        while self.short[slot].0 != name && self.short[slot].0 != 0 {
            slot = (slot + 1) & (self.short.len() - 1);
        }
        slot
    }

    #[inline(always)]
    fn find_packed(&self, name: u128) -> Option<usize> {
        let (found, kind) = self.short[self.slot(name)];
        if found != 0 { Some(kind) } else { None }
    }

    /// Another letter case will do, unless that is all that tells two events apart. Blanks and [their like](spaces)
    /// around the name do not count.
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        let exact = Self::packed(name).map_or_else(|| self.long.get(name).copied(), |packed| self.find_packed(packed));
        exact.or_else(|| {
            let plain = spaces::first_in(name).map(|_| spaces::plain(name));
            let mut lower = SmallVec::<[u8; 64]>::from_slice(plain.as_deref().unwrap_or(name).trim_ascii());
            lower.make_ascii_lowercase();
            *self.any_case.get(lower.as_slice())?
        })
    }
}

/// A CSV row: the name, then the fields in order.
pub(super) struct Row<'a> {
    /// The whole chunk, so that a word or a vector can be loaded near the end of a short row.
    chunk: &'a [u8],
    /// Where the next cell starts; past `end` after the last.
    at: usize,
    end: usize,
    separator: u8,
    arena: &'a Bump,
}

impl<'a> Row<'a> {
    /// The event of the record at `place`, and its fields. The record may have another separator than the `usual`.
    #[inline(always)]
    pub fn new(
        chunk: &'a [u8],
        place: Range<usize>,
        usual: u8,
        kinds: &Kinds,
        arena: &'a Bump,
    ) -> Option<(usize, Self)> {
        static MASKS: [u128; 16] = {
            let (mut masks, mut len) = ([0; 16], 0);
            while len < 16 {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let Range { start, end } = place;
        if let Some(bytes) = chunk[start..].first_chunk() {
            let separators = u8x16::from_array(*bytes).simd_eq(u8x16::splat(usual)).to_bitmask();
            let len = (separators.trailing_zeros() as usize).min(end - start);
            if let Some(mask) = MASKS.get(len)
                && let Some(kind) = kinds.find_packed(u128::from_le_bytes(*bytes) & mask | (len as u128) << 120)
            {
                return Some((kind, Self { chunk, at: start + len + 1, end, separator: usual, arena }));
            }
        }
        let (kind, at, separator) = Self::with_any_name(chunk, start, end, kinds, arena)?;
        Some((kind, Self { chunk, at, end, separator, arena }))
    }

    /// The event, where its fields start, and their separator.
    #[inline(never)]
    fn with_any_name(
        chunk: &'a [u8],
        start: usize,
        end: usize,
        kinds: &Kinds,
        arena: &'a Bump,
    ) -> Option<(usize, usize, u8)> {
        let at = end - template::trim_start(&chunk[start..end]).len();
        let mut row = Self { chunk, at, end, separator: csv::plain_separator(&chunk[at..end]), arena };
        Some((kinds.find(row.text("").ok()?)?, row.at, row.separator))
    }

    /// Takes the next cell, if it is nothing but an integer.
    #[inline(always)]
    fn digits(&mut self) -> Option<i64> {
        let word = self.chunk.get(self.at..self.at + 8)?.first_chunk()?;
        let (value, len) = template::leading_digits(word);
        if (1..8).contains(&len) && (self.at + len == self.end || word[len] == self.separator && self.at < self.end) {
            self.at += len + 1;
            return Some(value);
        }
        self.slowly(Self::any_digits)
    }

    fn any_digits(&mut self) -> Option<i64> {
        let (digits, end) = template::int(&self.chunk[..self.end], self.at)?;
        let is_whole_cell = (end == self.end || self.chunk[end] == self.separator) && digits.fits();
        is_whole_cell.then(|| {
            self.at = end + 1;
            digits.value
        })
    }
}

impl<'a> Plain<'a> for Row<'a> {
    #[inline]
    fn text(&mut self, name: &str) -> Result<&'a [u8], Unreadable> {
        let mut cells = Cells { rest: self.chunk.get(self.at..self.end), separator: self.separator, arena: self.arena };
        let cell = cells.next();
        self.at = cells.rest.map_or(self.end + 1, |rest| self.end - rest.len());
        field::present(name, cell)
    }

    #[inline(always)]
    fn int(&mut self, name: &str) -> Result<i64, Unreadable> {
        match self.digits() {
            Some(value) => Ok(value),
            None => self.slowly(|row| field::int(name, row.text(name)?)),
        }
    }

    #[inline(always)]
    fn time(&mut self, name: &str, r: &mut Reading) -> Result<i64, Unreadable> {
        let start = self.at;
        if let Some(unit) = r.stamps.unit()
            && let Some(count) = self.digits()
            && !super::stamp::BASIC_DATES.contains(&count)
            && let Some(time) = count.checked_mul(unit)
        {
            (r.stamps.kind, r.stamps.precision) = (Zones::KNOWN, unit);
            return Ok(time);
        }
        self.at = start;
        self.slowly(|row| field::time(name, row.text(name)?, r.stamps))
    }
}

impl Row<'_> {
    /// Runs `read` out of line and on a copy, so that the row itself can stay in registers.
    #[inline(always)]
    fn slowly<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        #[inline(never)]
        fn call<R, T>(row: &mut R, read: impl FnOnce(&mut R) -> T) -> T {
            read(row)
        }
        let mut copy = Self { ..*self };
        let value = call(&mut copy, read);
        self.at = copy.at;
        value
    }
}

/// A record whose values have been picked out already.
pub enum Picked<'a, 'c> {
    /// JSON, or CSV under a header: a value for each of `keys`.
    ByName { keys: &'c [String], cells: &'c [Option<&'a [u8]>] },
    /// MonPoly: the arguments in order, and the stamp for the `time` field.
    InOrder { stamp: Option<&'a [u8]>, arguments: &'c [&'a [u8]] },
}

impl<'a> Plain<'a> for Picked<'a, '_> {
    fn text(&mut self, name: &str) -> Result<&'a [u8], Unreadable> {
        let value = match self {
            Self::ByName { keys, cells } => keys.iter().position(|key| key == name).and_then(|at| cells[at]),
            Self::InOrder { stamp, .. } if name == "time" => *stamp,
            Self::InOrder { arguments, .. } => arguments.split_off_first().copied(),
        };
        field::present(name, value)
    }
}
