//! The records of one log that wait to be merged, sorted within the window of `reorder`.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use crate::Value;
use crate::check::group::Merged;
use crate::read::{Affects, NO_STAMP, Unreadable};

/// A record with its position in the log, which orders those with equal stamps.
struct Waiting(u64, Merged);

impl Ord for Waiting {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.1.interval.from, self.0).cmp(&(other.1.interval.from, other.0))
    }
}

impl PartialOrd for Waiting {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Waiting {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Waiting {}

pub(super) struct Queue {
    window: Option<i64>,
    /// The records whose order is settled.
    pub ready: VecDeque<Merged>,
    /// The others: those that came in order, and those that came late.
    in_order: VecDeque<Waiting>,
    late: BinaryHeap<Reverse<Waiting>>,
    count: u64,
    /// The greatest stamp so far, and the greatest whose order is settled.
    pub newest: i64,
    pub settled: i64,
}

impl Queue {
    pub fn new(window: Option<i64>) -> Self {
        let (ready, in_order, late, count) = Default::default();
        Self { window, ready, in_order, late, count, newest: i64::MIN, settled: i64::MIN }
    }

    /// The stamp of the record that comes next, if its order is not settled yet.
    pub fn withheld(&self) -> Option<i64> {
        let next = self.in_order.front().into_iter().chain(self.late.peek().map(|late| &late.0));
        next.map(|it| it.1.interval.from).min().filter(|_| self.ready.is_empty())
    }

    /// All that it holds, in no particular order.
    pub fn records(&self) -> impl Iterator<Item = &Merged> {
        self.ready.iter().chain(self.in_order.iter().chain(self.late.iter().map(|late| &late.0)).map(|it| &it.1))
    }

    /// An empty buffer for so many records. If it can, it is that of the last ones.
    pub fn buffer(&mut self, len: usize) -> Vec<Merged> {
        let mut buffer = if self.ready.is_empty() { std::mem::take(&mut self.ready).into() } else { Vec::new() };
        buffer.reserve_exact(len);
        buffer
    }

    pub fn extend(&mut self, records: Vec<Merged>, is_event: impl Fn(&Merged) -> bool) {
        match self.window {
            None if self.ready.is_empty() => self.ready = records.into(),
            None => self.ready.extend(records),
            Some(window) => {
                for record in records {
                    let is_event = is_event(&record);
                    self.sort_in(record, is_event, window);
                }
            }
        }
    }

    fn sort_in(&mut self, mut record: Merged, is_event: bool, window: i64) {
        let from = record.interval.from;
        if from < self.settled {
            let (behind, window) = (Value::Duration(self.newest.saturating_sub(from)), Value::Duration(window));
            let message = format!(
                "the stamp is {behind} behind an earlier one, so `reorder {window}` cannot put the record in its place; write a longer window"
            );
            record.problem = record.problem.or(is_event.then(|| Unreadable::affecting(Affects::Order, message)));
            record.stamp = NO_STAMP;
        }
        self.count += 1;
        if from < self.newest {
            self.late.push(Reverse(Waiting(self.count, record)));
        } else {
            self.in_order.push_back(Waiting(self.count, record));
            self.newest = from;
        }
        self.settle(0);
    }

    /// Settles the order of the records that are out of the window, once this much more time has `passed`.
    pub fn settle(&mut self, passed: i64) {
        let limit = self.newest.saturating_sub(self.window.unwrap_or(0)).saturating_add(passed);
        let is_out = |waiting: &Waiting| waiting.1.interval.from < limit || passed == i64::MAX;
        loop {
            let next = match (self.in_order.front(), self.late.peek()) {
                (first, Some(Reverse(late))) if first.is_none_or(|first| late < first) => {
                    is_out(late).then(|| self.late.pop()).flatten().map(|late| late.0)
                }
                _ => self.in_order.pop_front_if(|first| is_out(first)),
            };
            let Some(Waiting(_, record)) = next else { return };
            self.settled = self.settled.max(record.interval.from);
            self.ready.push_back(record);
        }
    }
}
