//! Obligations and remembered events, found by the values that a later event must equal.

use std::hash::Hash;
use std::mem::ManuallyDrop;

use super::context::Mark;
use super::deadlines::{Deadline, Deadlines};
use super::table::{Id, Table};
use super::{Context, Ranks, Timing};
use crate::value::{Outcome, Spares};

/// The parts of a sentence that name events to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    /// What is expected, forbidden or required.
    Target,
    Unless,
    /// `by` or `until`.
    Limit,
}

/// Which rows a search wants. The number is that of the index that it uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pick {
    /// The search has all the values of the row, so it needs no index.
    Exact,
    All(usize),
    Oldest(usize),
    Newest(usize),
}

pub(crate) struct Entry<R> {
    pub row: R,
    pub since: Mark,
    /// An elapsed time: the stamp of the event that entered it or, once an obligation is overdue, its deadline.
    pub time: i64,
}

impl<R> Entry<R> {
    /// The entry of a row that was exported with this `timing`.
    pub fn restored(row: R, timing: &Timing, cx: &mut Context) -> Self {
        cx.resume_after(timing.age);
        Self { row, since: timing.marks[0], time: timing.times.first().copied().unwrap_or(0) }
    }

    #[inline(always)]
    fn is_from(&self, earliest: Option<i64>) -> bool {
        earliest.is_none_or(|earliest| self.time >= earliest)
    }
}

pub(crate) struct TimedTable<R> {
    pub table: Table<Entry<R>>,
    pub deadlines: Deadlines,
}

impl<R> Default for TimedTable<R> {
    #[inline]
    fn default() -> Self {
        Self { table: Table::default(), deadlines: Deadlines::default() }
    }
}

/// The rows that a search has found. That is nearly always one or none. It is only two words, and no method lends
/// them out, so that it stays in registers.
#[derive(Default)]
pub(crate) struct Ids {
    first: Option<Id>,
    more: ManuallyDrop<Option<MoreIds>>,
}

#[allow(clippy::box_collection)]
type MoreIds = Box<Vec<Id>>;

thread_local! {
    static SPARES: Spares<MoreIds> = const { Spares::new() };
}

impl Ids {
    #[inline(always)]
    fn push(&mut self, id: Id) {
        #[inline(never)]
        fn with(more: Option<MoreIds>, id: Id) -> MoreIds {
            let mut more = more.or_else(|| Spares::take(&SPARES, |_| true)).unwrap_or_default();
            more.push(id);
            more
        }
        if self.first.is_none() { self.first = Some(id) } else { *self.more = Some(with(self.more.take(), id)) }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first.is_none()
    }

    #[inline(always)]
    pub fn each(&self, mut visit: impl FnMut(Id)) {
        if let Some(first) = self.first {
            visit(first);
            self.more.as_deref().into_iter().flatten().for_each(|&id| visit(id));
        }
    }
}

impl Drop for Ids {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn recycle(mut more: MoreIds) {
            more.clear();
            more.shrink_to(1024);
            Spares::keep(&SPARES, more);
        }
        if let Some(more) = self.more.take() {
            recycle(more);
        }
    }
}

impl<R> TimedTable<R> {
    /// Oldest first.
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = &Entry<R>> {
        self.table.ids_by(|entry| entry.since.age).into_iter().filter_map(|id| self.table.get(id))
    }

    /// Each row with its id and timing, oldest first.
    pub fn export(&self) -> impl Iterator<Item = (Id, &R, Timing)> {
        let mut deadlines = self.deadlines.export();
        self.table.ids_by(|entry| entry.since.age).into_iter().filter_map(move |id| {
            let Entry { row, since, time } = self.table.get(id)?;
            Some((
                id,
                row,
                Timing { times: vec![*time], deadlines: deadlines(id), ..Timing::since(since.line, since.age) },
            ))
        })
    }

    /// The rows that `search` finds, perhaps with repeats.
    #[inline(always)]
    pub fn probe(&self, search: impl FnOnce(&mut Probe<R>) -> Outcome) -> Outcome<Ids> {
        self.probe_from(None, search)
    }

    /// The same, but it passes over rows whose time is before `earliest`. Those are the oldest, so a search for one row
    /// then starts at the newest.
    #[inline(always)]
    pub fn probe_from(&self, earliest: Option<i64>, search: impl FnOnce(&mut Probe<R>) -> Outcome) -> Outcome<Ids> {
        let mut probe = Probe::new(&self.table, earliest);
        search(&mut probe)?;
        Ok(probe.found)
    }

    /// As [`Self::probe`], and adds each hash that `search` looks for to `hashes`.
    #[inline(always)]
    pub fn probe_noting(&self, hashes: &mut Vec<u32>, search: impl FnOnce(&mut Probe<R>) -> Outcome) -> Outcome<Ids> {
        let mut probe = Probe { hashes: Some(hashes), ..Probe::new(&self.table, None) };
        search(&mut probe)?;
        Ok(probe.found)
    }

    /// Removes the oldest of the rows from `earliest` on that `search` finds. Returns whether there was one.
    #[inline]
    pub fn remove_oldest(
        &mut self,
        earliest: Option<i64>,
        search: impl FnOnce(&mut Probe<R>) -> Outcome,
    ) -> Outcome<bool> {
        let mut probe = Probe { wants_oldest: true, ..Probe::new(&self.table, earliest) };
        search(&mut probe)?;
        let (mut oldest, age) = (None, |id| self.table.get(id).map(|entry| entry.since.age));
        probe.found.each(|id| oldest = oldest.filter(|&oldest| age(oldest) <= age(id)).or(Some(id)));
        Ok(oldest.map(|id| self.remove(id)).is_some())
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.table.len() == 0
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) {
        self.deadlines.cancel(id);
        self.table.remove(id);
    }

    /// Removes the rows that `search` finds.
    #[inline(always)]
    pub fn remove_found(&mut self, search: impl FnOnce(&mut Probe<R>) -> Outcome) -> Outcome {
        self.probe(search)?.each(
            #[inline(always)]
            |id| self.remove(id),
        );
        Ok(())
    }

    /// Removes the rows whose time is up, after showing each to `expired` with its deadline.
    #[inline]
    pub fn expire(&mut self, cx: &mut Context, mut expired: impl FnMut(&Entry<R>, Deadline, &mut Context)) {
        while let Some(deadline) = self.deadlines.next_missed(cx) {
            self.table.get(deadline.owner).into_iter().for_each(|entry| expired(entry, deadline, cx));
            self.remove(deadline.owner);
        }
    }
}

/// A search among a sentence's rows. In each method `values` narrows it by hash, and `test` decides.
pub struct Probe<'a, R> {
    table: &'a Table<Entry<R>>,
    earliest: Option<i64>,
    /// No other row will do in place of the oldest, even if finding that takes longer.
    wants_oldest: bool,
    found: Ids,
    hashes: Option<&'a mut Vec<u32>>,
}

impl<'t, R> Probe<'t, R> {
    #[inline(always)]
    fn new(table: &'t Table<Entry<R>>, earliest: Option<i64>) -> Self {
        Self { table, earliest, wants_oldest: false, found: Ids::default(), hashes: None }
    }

    #[inline(always)]
    fn hash(&mut self, values: impl Hash) -> u64 {
        let hash = self.table.hash(values);
        self.hashes.iter_mut().for_each(|hashes| hashes.push(hash as u32));
        hash
    }

    /// Finds the row that has exactly these `values`, in order.
    #[inline(always)]
    pub fn exact(&mut self, values: impl Hash, mut test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        let (mut outcome, earliest) = (Ok(()), self.earliest);
        let found = self.table.find(
            self.hash(values),
            #[inline(always)]
            |entry| {
                entry.is_from(earliest)
                    && test(&entry.row).unwrap_or_else(|fault| {
                        outcome = Err(fault);
                        false
                    })
            },
        );
        if let Some(id) = found {
            self.found.push(id);
        }
        outcome
    }

    /// Finds all the rows filed under `values` in that index.
    #[inline]
    pub fn all(&mut self, index: usize, values: impl Hash, test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        let (table, hash) = (self.table, self.hash(values));
        self.keep(true, table.among(index, hash), test)
    }

    /// Finds only the oldest of them.
    #[inline]
    pub fn oldest(&mut self, index: usize, values: impl Hash, test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        if self.prefers_newest() {
            return self.newest(index, values, test);
        }
        let (table, hash) = (self.table, self.hash(values));
        self.keep(false, table.among(index, hash), test)
    }

    /// Finds only the newest of them.
    #[inline]
    pub fn newest(&mut self, index: usize, values: impl Hash, test: impl FnMut(&R) -> Outcome<bool>) -> Outcome {
        let (table, hash) = (self.table, self.hash(values));
        self.keep(false, table.among(index, hash).rev(), test)
    }

    /// Finds what `pick` says, through its index. With `limits`, it passes over the rows whose ranks are beyond them.
    #[inline(always)]
    pub fn find(
        &mut self,
        pick: Pick,
        values: impl Hash,
        limits: Option<Ranks>,
        test: &dyn Fn(&R) -> Outcome<bool>,
    ) -> Outcome {
        // The copy lets the caller keep its own in registers.
        let mut copy = Probe { found: std::mem::take(&mut self.found), hashes: None, ..*self };
        let outcome = copy.find_by_hash(pick, self.hash(values), limits, test);
        self.found = Ids { first: copy.found.first, more: ManuallyDrop::new(copy.found.more.take()) };
        outcome
    }

    #[inline(never)]
    fn find_by_hash(
        &mut self,
        pick: Pick,
        hash: u64,
        limits: Option<Ranks>,
        test: &dyn Fn(&R) -> Outcome<bool>,
    ) -> Outcome {
        let (Pick::All(index) | Pick::Oldest(index) | Pick::Newest(index)) = pick else {
            unreachable!("an exact search needs no index")
        };
        let is_newest_first = pick == Pick::Newest(index) || pick == Pick::Oldest(index) && self.prefers_newest();
        let (table, wants_all) = (self.table, pick == Pick::All(index));
        match &limits {
            Some(limits) => self.keep(wants_all, table.within(index, hash, limits, is_newest_first), test),
            None if is_newest_first => self.keep(wants_all, table.among(index, hash).rev(), test),
            None => self.keep(wants_all, table.among(index, hash), test),
        }
    }

    #[inline(always)]
    fn prefers_newest(&self) -> bool {
        self.earliest.is_some() && !self.wants_oldest
    }

    /// Keeps the first of `entries` that passes `test`, or all that do.
    #[inline(always)]
    fn keep<'a>(
        &mut self,
        wants_all: bool,
        entries: impl Iterator<Item = (Id, &'a Entry<R>)>,
        mut test: impl FnMut(&R) -> Outcome<bool>,
    ) -> Outcome
    where
        R: 'a,
    {
        for (id, entry) in entries {
            if entry.is_from(self.earliest) && test(&entry.row)? {
                self.found.push(id);
                if !wants_all {
                    break;
                }
            }
        }
        Ok(())
    }
}
