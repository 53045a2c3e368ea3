//! A second look at the records that the shapes have passed over, in case a rule needed them.

use super::Unreadable;

/// A key that a JSON record lacks, though it comes near.
#[derive(Clone, Copy, Debug)]
pub enum NearKey<'a> {
    /// It has the key in another letter case, with this value.
    OtherCase(&'a [u8]),
    /// An array stands in the key's path.
    InArray,
}

/// A record, and what decoding has found out about it.
#[derive(Clone, Copy)]
pub struct Record<'r> {
    /// Empty for JSON and CSV.
    pub text: &'r [u8],
    /// That text may have more than ASCII.
    pub may_be_wide: bool,
    /// Its value for each of [`Schema::keys`](super::Schema::keys).
    pub cells: &'r [Option<&'r [u8]>],
    pub near_keys: &'r [(usize, NearKey<'r>)],
    /// Where the text after the prefix starts, or `None` if the record lacks the prefix.
    pub rest: Option<usize>,
    /// The number of the alternative of that prefix.
    pub alternative: usize,
    /// Where the last stamp that was read in it ends.
    pub stamp_end: usize,
}

/// Knows which events the chosen rules need, and their shapes. `()` finds nothing.
pub trait Audit: Sync {
    /// The error for a record that is no event, if it nearly is one that a rule needs. `buffer` is for scratch work.
    fn misfit(&self, _record: &Record, _buffer: &mut Vec<u8>) -> Option<Unreadable> {
        None
    }

    /// The error for a record that became the event `taker`, if an array kept it from being an earlier one.
    fn blocked(&self, _taker: usize, _record: &Record) -> Option<Unreadable> {
        None
    }

    /// The later events, among those that rules name, whose records `taker` may take by mistake.
    fn overlaps(&self, _taker: usize) -> &[usize] {
        &[]
    }

    /// Whether a record that `taker` has taken also fits the event `later`, which is one of its overlaps.
    fn hides(&self, _taker: usize, _later: usize, _record: &Record) -> bool {
        false
    }

    /// The error for a CSV header that lacks a column which a rule needs. `has` tells which keys it has.
    fn missing_columns(&self, _has: &dyn Fn(usize) -> bool) -> Option<Unreadable> {
        None
    }
}

impl Audit for () {}

/// An [`Audit`] for each source.
pub trait Audits: Sync {
    fn of(&self, source: usize) -> &dyn Audit;
}

impl Audits for () {
    fn of(&self, _source: usize) -> &dyn Audit {
        self
    }
}
