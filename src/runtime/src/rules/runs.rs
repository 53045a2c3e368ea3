//! The runs of a trigger in one instance: its matches that are under way, in order of precedence.
//!
//! An event replaces each run with those that it leads to, starts a new one after them all, and keeps the first of any
//! that are equal. A run that waits in a repeat, as after the first event of `a(x), any*, a(x)`, mostly leads only to
//! itself. Where there are many of those they are indexed, and an event visits only the ones that it may change.

use std::hash::Hash;

use smallvec::SmallVec;

use super::order_list::OrderList;
use super::table::{Id, ascending};
use super::timed_table::{Entry, TimedTable};
use super::{Context, Mark, Sentence, merge_equal};
use crate::out_of_line::OutOfLine;

/// Up to this many runs, to visit them all is quicker than to index them.
const FEW: usize = 8;

/// Each run goes with the line on which it started.
pub(super) struct Runs<R> {
    /// Empty once they are indexed.
    few: SmallVec<[(R, u64); 1]>,
    indexed: Option<Box<Indexed<R>>>,
}

struct Indexed<R> {
    order: OrderList,
    /// Those that the sentence has indexes for.
    waiting: TimedTable<R>,
    /// The place of each in `order`, by its id.
    places: Vec<usize>,
    /// The others, which every event visits.
    moving: SmallVec<[Placed<R>; 1]>,
}

struct Placed<R> {
    run: R,
    start: u64,
    place: usize,
}

impl<R: Clone + Default + Eq + Hash> Runs<R> {
    #[inline]
    pub fn new(runs: impl IntoIterator<Item = (R, u64)>) -> Self {
        Self { few: runs.into_iter().collect(), indexed: None }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.indexed.as_ref().map_or(self.few.is_empty(), |all| all.waiting.is_empty() && all.moving.is_empty())
    }

    pub fn to_vec(&self) -> Vec<(R, u64)> {
        let Some(all) = &self.indexed else { return self.few.to_vec() };
        let waiting = (all.places.iter().zip(0..)).filter_map(|(&place, id)| {
            all.waiting.table.get(Id(id)).map(|entry| (place, &entry.row, entry.since.line))
        });
        let runs: Vec<_> = waiting.chain(all.moving.iter().map(|it| (it.place, &it.run, it.start))).collect();
        let order = ascending(runs.len(), &|at| all.order.position(runs[at].0));
        order.into_iter().map(|at| (runs[at].1.clone(), runs[at].2)).collect()
    }

    /// Takes them past `event`. `advance` gets a run and its first line, and adds the runs that it leads to.
    #[inline(always)]
    pub fn step<T: Sentence<Run = R>>(
        &mut self,
        trigger: &T,
        (key, event): (&T::Key, &T::Event<'_>),
        cx: &mut Context,
        mut advance: impl FnMut(&R, u64, &mut SmallVec<[(R, u64); 1]>, &mut Context),
    ) {
        if const { T::CAN_INDEX_RUNS } && (self.indexed.is_some() || self.few.len() > FEW && trigger.indexes_runs()) {
            return trigger.out_of_line(move || {
                let all = self.indexed.get_or_insert_with(|| Box::new(Indexed::new(trigger, self.few.drain(..))));
                for Placed { run, start, place } in all.take_affected(trigger, (key, event), cx) {
                    advance(&run, start, &mut self.few, cx);
                    all.replace(trigger, place, self.few.drain(..));
                }
                merge_equal(&mut all.moving, |it| &it.run, |_, later| all.order.remove(later.place));
            });
        }
        for (run, start) in std::mem::take(&mut self.few).into_iter().chain([(R::default(), cx.line)]) {
            advance(&run, start, &mut self.few, cx);
        }
        merge_equal(&mut self.few, |(run, _)| run, |_, _| {});
    }
}

impl<R: Clone + Default + Eq + Hash> Indexed<R> {
    #[inline]
    fn new(trigger: &impl Sentence<Run = R>, runs: impl Iterator<Item = (R, u64)>) -> Self {
        let (order, waiting, places, moving) = Default::default();
        let mut this = Self { order, waiting, places, moving };
        let place = this.order.push();
        this.replace(trigger, place, runs);
        this
    }

    /// Takes out the runs that `event` may change, in order, and adds a new one. Their places stay in the list.
    #[inline]
    fn take_affected<T: Sentence<Run = R>>(
        &mut self,
        trigger: &T,
        (key, event): (&T::Key, &T::Event<'_>),
        cx: &Context,
    ) -> SmallVec<[Placed<R>; 4]> {
        let mut runs: SmallVec<[_; 4]> = self.moving.drain(..).collect();
        let found = self.waiting.probe(|probe| trigger.find_runs(key, event, cx.now, probe));
        // Whether a fault counts depends on the tests before it, so then each run must be tried.
        let all = if found.is_err() { self.waiting.table.ids_by(|_| 0) } else { Vec::new() };
        let mut take = |id| {
            if let Some(Entry { row, since, .. }) = self.waiting.table.get_mut(id) {
                runs.push(Placed { run: std::mem::take(row), start: since.line, place: self.places[id.index()] });
                self.waiting.table.remove(id);
            }
        };
        found.unwrap_or_default().each(&mut take);
        all.into_iter().for_each(take);
        runs.sort_unstable_by_key(|run| self.order.position(run.place));
        runs.push(Placed { run: R::default(), start: cx.line, place: self.order.push() });
        runs
    }

    /// Puts `runs` where `place` is.
    #[inline]
    fn replace(&mut self, trigger: &impl Sentence<Run = R>, place: usize, runs: impl Iterator<Item = (R, u64)>) {
        let (table, mut last) = (&mut self.waiting.table, place);
        for (run, start) in runs {
            let hash = table.hash(&run);
            if let Some(equal) = table.find(hash, |entry| entry.row == run) {
                if self.order.position(self.places[equal.index()]) <= self.order.position(last) {
                    continue;
                }
                self.order.remove(self.places[equal.index()]);
                table.remove(equal);
            }
            last = self.order.insert_after(last);
            let mut keys = table.index_keys();
            if trigger.index_run(&run, &mut keys).is_err() || keys.hashes().is_empty() {
                self.moving.push(Placed { run, start, place: last });
                continue;
            }
            let id = table.insert(hash, Entry { row: run, since: Mark { line: start, age: 0 }, time: 0 }, &keys);
            self.places.resize(self.places.len().max(id.index() + 1), 0);
            self.places[id.index()] = last;
        }
        self.order.remove(place);
    }
}
