//! Obligations and remembered events, found by the values that a later event must equal.

use std::hash::Hash;

use smallvec::SmallVec;

use super::Context;
use super::context::Mark;
use super::deadlines::Deadlines;
use super::table::{Id, Table};
use crate::value::Outcome;

/// The parts of a sentence that name events to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    /// What is expected, forbidden or required.
    Target,
    Unless,
    /// `by` or `until`.
    Limit,
}

pub(crate) struct Entry<R> {
    pub row: R,
    pub since: Mark,
    /// The elapsed time when it was entered.
    pub time: i64,
}

pub(crate) struct Ledger<R> {
    pub table: Table<Entry<R>>,
    pub deadlines: Deadlines,
}

impl<R> Default for Ledger<R> {
    fn default() -> Self {
        Self { table: Table::default(), deadlines: Deadlines::default() }
    }
}

pub(crate) type Ids = SmallVec<[Id; 4]>;

impl<R> Ledger<R> {
    /// The rows that `search` finds, perhaps with repeats.
    #[inline(always)]
    pub fn probe(&self, search: impl FnOnce(&mut Probe<R>) -> Outcome) -> Outcome<Ids> {
        let mut probe = Probe { table: &self.table, found: Ids::new() };
        search(&mut probe)?;
        Ok(probe.found)
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) -> Option<Entry<R>> {
        self.deadlines.cancel(id);
        self.table.remove(id)
    }

    /// Removes the rows that `search` finds.
    #[inline(always)]
    pub fn remove_found(&mut self, search: impl FnOnce(&mut Probe<R>) -> Outcome) -> Outcome {
        for &id in &self.probe(search)? {
            self.remove(id);
        }
        Ok(())
    }

    /// Takes out the next row whose time is up.
    #[inline]
    pub fn next_expired(&mut self, cx: &mut Context) -> Option<Entry<R>> {
        let (id, _) = self.deadlines.next_missed(cx)?;
        self.remove(id)
    }
}

/// A search among a sentence's rows. In each method `values` narrows it by hash, and `test` decides.
pub struct Probe<'a, R> {
    table: &'a Table<Entry<R>>,
    found: Ids,
}

impl<R> Probe<'_, R> {
    /// Finds the row that has exactly these `values`, in order.
    #[inline(always)]
    pub fn exact(&mut self, values: impl Hash, mut test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        let mut outcome = Ok(());
        let passes = |entry: &Entry<R>| {
            test(&entry.row).unwrap_or_else(|fault| {
                outcome = Err(fault);
                false
            })
        };
        if let Some(id) = self.table.find(self.table.hash(values), passes) {
            self.found.push(id);
        }
        outcome
    }

    /// Finds all the rows filed under `values` in that index.
    pub fn all(&mut self, index: usize, values: impl Hash, mut test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        for (id, entry) in self.table.among(index, self.table.hash(values)) {
            if test(&entry.row)? {
                self.found.push(id);
            }
        }
        Ok(())
    }

    /// Finds only the oldest of them.
    pub fn oldest(&mut self, index: usize, values: impl Hash, test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        let table = self.table;
        self.first_of(table.among(index, table.hash(values)), test)
    }

    /// Finds only the newest of them.
    pub fn newest(&mut self, index: usize, values: impl Hash, test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        let table = self.table;
        self.first_of(table.among(index, table.hash(values)).rev(), test)
    }

    fn first_of<'a>(
        &mut self,
        entries: impl Iterator<Item = (Id, &'a Entry<R>)>,
        mut test: impl FnMut(&R) -> Outcome<bool>,
    ) -> Outcome
    where
        R: 'a,
    {
        for (id, entry) in entries {
            if test(&entry.row)? {
                self.found.push(id);
                break;
            }
        }
        Ok(())
    }
}
