//! Records whose order is not known, and how `expect` and `require` accept such a partner.
//!
//! Merged records are checked in the order of their stamps. So an `expect` remembers the recent events that it could have
//! been waiting for, and a `require` that fails waits for the records that could have come before it.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::context::{Mark, Place, known};
use super::table::Id;
use super::timed_table::{Entry, TimedTable};
use super::{Clause, Context, Sentence, Timing};
use crate::value::Outcome;

/// When a record may have been written: at or after `from`, and before `until`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Interval {
    pub from: i64,
    pub until: i64,
    pub log: u32,
    /// The number of its MonPoly time point, or 0.
    pub point: u32,
}

crate::stored!(Interval { from, until, log, point });

impl Interval {
    /// As the first of an item's [times](Timing::times).
    pub(super) fn times(self) -> Vec<i64> {
        vec![self.from, self.until, self.log.into(), self.point.into()]
    }

    pub(super) fn of(times: &[i64]) -> Self {
        Self { from: times[0], until: times[1], log: times[2] as u32, point: times[3] as u32 }
    }

    pub fn is_concurrent(self, other: Self) -> bool {
        if self.log == other.log {
            return self.point != 0 && self.point == other.point;
        }
        self.from < other.until && other.from < self.until
    }

    /// Once a record starts this late, no further one is concurrent with this.
    fn end(self, skew: i64) -> i64 {
        if self.point == 0 { self.until.saturating_add(skew) } else { self.until }
    }
}

/// For each log, the recent events that an `expect` names on its right side.
pub(super) struct Partners<F> {
    logs: Vec<Recent<F>>,
    /// The latest ones, oldest first. They go into `logs` only once an obligation could be concurrent with one of them.
    unindexed: Vec<(F, Interval)>,
    /// For each log, the latest end of their intervals. It tells quickly which of many logs have nothing concurrent.
    untils: Vec<i64>,
    latest: i64,
}

struct Recent<F> {
    facts: TimedTable<F>,
    /// By the id of the fact.
    intervals: Vec<Interval>,
    oldest_first: VecDeque<(Id, i64)>,
}

impl<F: Eq + std::hash::Hash> Partners<F> {
    pub fn new() -> Self {
        Self { logs: Vec::new(), unindexed: Vec::new(), untils: Vec::new(), latest: i64::MIN }
    }

    #[inline(never)]
    pub fn remember<S: Sentence<Fact = F>>(
        &mut self,
        sentence: &S,
        event: &S::Event<'_>,
        interval: Interval,
        cx: &Context,
    ) -> Outcome {
        sentence.remember(event, cx.now, |fact| self.add(fact, interval, cx))
    }

    /// Visits each with its interval, oldest first within its log.
    pub fn each(&self, visit: &mut dyn FnMut(&F, Interval)) {
        for Recent { facts, intervals, oldest_first } in &self.logs {
            // A row that has been removed may have left its id and its time to a later one.
            let mut is_listed = vec![false; intervals.len()];
            for &(id, end) in oldest_first {
                if let Some(entry) = facts.table.get(id).filter(|entry| entry.time == end)
                    && !std::mem::replace(&mut is_listed[id.index()], true)
                {
                    visit(&entry.row, intervals[id.index()]);
                }
            }
        }
        self.unindexed.iter().for_each(|(fact, interval)| visit(fact, *interval));
    }

    #[inline(always)]
    pub fn add(&mut self, fact: F, interval: Interval, cx: &Context) {
        if self.unindexed.len() == self.unindexed.capacity() {
            self.drop_past(cx);
            self.unindexed.reserve(self.unindexed.len() + 64);
        }
        self.unindexed.push((fact, interval));
        self.latest = self.latest.max(interval.until);
    }

    /// Drops the oldest unindexed ones that no further record can be concurrent with.
    #[cold]
    #[inline]
    fn drop_past(&mut self, cx: &Context) {
        let past = self.unindexed.iter().take_while(|oldest| oldest.1.end(cx.kept.skew) <= cx.reached).count();
        self.unindexed.drain(..past);
    }

    #[inline]
    fn index<S: Sentence<Fact = F>>(&mut self, sentence: &S, fact: F, interval: Interval, cx: &Context) {
        let new = || Recent { facts: TimedTable::default(), intervals: Vec::new(), oldest_first: VecDeque::new() };
        let log = interval.log as usize;
        self.logs.resize_with(self.logs.len().max(log + 1), new);
        self.untils.resize(self.logs.len(), i64::MIN);
        self.untils[log] = self.untils[log].max(interval.until);
        let Recent { facts, intervals, oldest_first } = &mut self.logs[log];
        while let Some((id, end)) = oldest_first.pop_front_if(|oldest| oldest.1 <= cx.reached) {
            if facts.table.get(id).is_some_and(|entry| entry.time == end) {
                facts.table.remove(id);
            }
        }
        // With `each`, many can be equal, and only an index finds them. Their ids keep them out of one long chain.
        let hash = if sentence.is_each() { facts.table.hash(facts.table.next_id().0) } else { facts.table.hash(&fact) };
        let (mut keys, end) = (facts.table.index_keys(), interval.end(cx.kept.skew));
        if !sentence.is_each()
            && let Some(older) = facts.table.find(hash, |entry| entry.row == fact)
        {
            facts.table.remove(older);
        }
        sentence.index_fact(&fact, &mut keys);
        let id = facts.table.insert(hash, Entry { row: fact, since: Mark::NONE, time: end }, &keys);
        intervals.resize(intervals.len().max(id.index() + 1), interval);
        intervals[id.index()] = interval;
        oldest_first.push_back((id, end));
    }

    /// Whether one of them is concurrent with the current event, and would meet this obligation. With `each`, it is
    /// then removed, since an event meets only one obligation.
    #[inline(never)]
    pub fn meet<S: Sentence<Fact = F>>(
        &mut self,
        sentence: &S,
        row: (&S::Key, &S::Bound),
        interval: Interval,
        cx: &Context,
    ) -> Outcome<bool> {
        if interval.from >= self.latest && interval.point == 0 {
            return Ok(false);
        }
        self.drop_past(cx);
        let mut unindexed = std::mem::take(&mut self.unindexed);
        unindexed.drain(..).for_each(|(fact, interval)| self.index(sentence, fact, interval, cx));
        self.unindexed = unindexed;
        let mut is_met = false;
        for ((Recent { facts, intervals, .. }, &until), log) in self.logs.iter_mut().zip(&self.untils).zip(0..) {
            let may_overlap = if log == interval.log { interval.point != 0 } else { interval.from < until };
            if may_overlap && !facts.is_empty() {
                let live = Some(cx.reached.saturating_add(1));
                let found =
                    facts.probe_from(live, |probe| sentence.find_facts(Clause::Target, row.0, row.1, cx.now, probe))?;
                found.each(|id| {
                    if intervals[id.index()].is_concurrent(interval)
                        && !std::mem::replace(&mut is_met, true)
                        && sentence.is_each()
                    {
                        facts.table.remove(id);
                    }
                });
            }
        }
        Ok(is_met)
    }
}

/// A possible violation of `require`. It waits, since a concurrent record that is yet to come may bring the missing fact.
pub(super) struct Doubt {
    /// The key and the bound names. They are boxed so that none of this is compiled again for each sentence.
    pub row: Box<dyn Any + Send>,
    pub event: String,
    pub now: i64,
    pub interval: Interval,
    pub place: Place,
    pub since: Mark,
    /// The hashes under which the missing fact would be indexed.
    pub hashes: Vec<u32>,
}

impl Doubt {
    pub fn row<S: Sentence>(&self) -> &(S::Key, S::Bound) {
        self.row.downcast_ref().expect("the sentence's own row")
    }

    /// All but its row, for a snapshot.
    pub fn timing(&self) -> Timing {
        let Self { event, now, interval, place: Place { line, record, time, concurrent }, since, .. } = self;
        let at = |line: u64| Mark { line, age: 0 };
        Timing {
            marks: vec![*since, at(*line), at(concurrent.map_or(0, |line| line.0))],
            times: [interval.times(), vec![*now], time.iter().copied().collect()].concat(),
            record: Some([event.as_bytes(), b"\n", record.as_deref().unwrap_or_default()].concat().into()),
            ..Timing::default()
        }
    }

    pub fn restored(row: Box<dyn Any + Send>, Timing { marks, times, record, .. }: Timing) -> Self {
        let mut texts = record.as_deref().unwrap_or_default().splitn(2, |&byte| byte == b'\n');
        let (event, record) = (String::from_utf8_lossy(texts.next().unwrap_or_default()).into(), texts.next());
        let (line, time, concurrent) = (marks[1].line, times.get(5).copied(), known(marks[2].line));
        let place = Place { line, record: record.map(Box::from), time, concurrent };
        Self { row, event, now: times[4], interval: Interval::of(&times), place, since: marks[0], hashes: Vec::new() }
    }
}

#[derive(Default)]
pub(super) struct Doubts {
    /// By the end of their interval, and then by age.
    all: BTreeMap<(i64, u64), Doubt>,
    by_hash: BTreeSet<(u32, (i64, u64))>,
}

impl Doubts {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Doubt> {
        self.all.values()
    }

    pub fn add(&mut self, doubt: Doubt, cx: &mut Context) {
        let key = (doubt.interval.until, cx.mark().age);
        self.by_hash.extend(doubt.hashes.iter().map(|&hash| (hash, key)));
        self.all.insert(key, doubt);
        cx.kept.next_certain = cx.kept.next_certain.min(key.0);
    }

    fn remove(&mut self, key: (i64, u64)) -> Option<Doubt> {
        let doubt = self.all.remove(&key)?;
        doubt.hashes.iter().for_each(|&hash| _ = self.by_hash.remove(&(hash, key)));
        Some(doubt)
    }

    /// For a new fact with these index `hashes`: drops the doubts that are concurrent with it, and that it `settles`.
    pub fn settle(&mut self, hashes: &[u32], interval: Interval, settles: &dyn Fn(&Doubt) -> bool) {
        let filed =
            hashes.iter().flat_map(|&hash| self.by_hash.range((hash, (i64::MIN, 0))..=(hash, (i64::MAX, u64::MAX))));
        let is_settled = |key: &(i64, u64)| self.all[key].interval.is_concurrent(interval) && settles(&self.all[key]);
        let settled: Vec<(i64, u64)> = filed.map(|each| each.1).filter(is_settled).collect();
        settled.into_iter().for_each(|key| _ = self.remove(key));
    }

    /// The oldest one that no record can settle any more.
    pub fn next_certain(&mut self, cx: &mut Context) -> Option<Doubt> {
        let key = *self.all.first_key_value()?.0;
        if key.0 > cx.reached {
            cx.kept.next_certain = cx.kept.next_certain.min(key.0);
            return None;
        }
        self.remove(key)
    }
}
