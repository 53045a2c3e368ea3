//! `at most N E per D`.

use smallvec::SmallVec;

use super::context::Mark;
use super::deadlines::Deadlines;
use super::instances::{Instances, Visit};
use super::search::{Match, Others, Search};
use super::table::Id;
use super::{Checker, Context, Item, ItemKind, Reach, Resumable, Sentence, SentenceItem, Snapshot, Survey, Timing};
use crate::value::Value;

/// Stamps in ascending order. It needs no allocation while it is short, as that of most keys is.
#[derive(Default)]
struct Times {
    all: SmallVec<[i64; 4]>,
    /// How many at the start have been dropped. They are removed in bulk.
    dropped: usize,
}

impl Times {
    /// Drops the stamps that cannot matter to an event at `earliest` or later: those at least `duration` before it, and
    /// all but the last `most + 1` of the others before it.
    fn forget(&mut self, earliest: i64, most: usize, duration: i64) {
        while let [first, rest @ ..] = &self.all[self.dropped..]
            && (earliest.saturating_sub(*first) >= duration || rest.get(most).is_some_and(|&time| time <= earliest))
        {
            self.dropped += 1;
        }
        if 2 * self.dropped >= self.all.len() {
            self.all.drain(..std::mem::take(&mut self.dropped));
        }
    }

    /// Adds `time`. Returns whether it is the first over the limit: the fullest window around it has exactly `most + 1`.
    fn add(&mut self, time: i64, most: usize, duration: i64) -> bool {
        let is_last = self.all.last().is_none_or(|&last| last <= time);
        let at =
            if is_last { self.all.len() } else { self.all.partition_point(|&other| other <= time).max(self.dropped) };
        self.all.insert(at, time);
        let (times, at) = (&self.all[self.dropped..], at - self.dropped);
        let has_window_of = |count: usize| {
            let mut ends = at.max(count - 1)..times.len().min(at.saturating_add(count));
            ends.any(|end| times[end].saturating_sub(times[end + 1 - count]) < duration)
        };
        has_window_of(most + 1) && !has_window_of(most + 2)
    }
}

pub struct AtMost<S: Sentence> {
    sentence: S,
    search: Search<S>,
    windows: Instances<S::Key, Times>,
    deadlines: Deadlines,
    exercised: bool,
}

impl<S: Sentence> AtMost<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        let (windows, deadlines) = Default::default();
        Self { sentence, search: Search::default(), windows, deadlines, exercised: false }
    }
}

impl<S: Sentence> Checker for AtMost<S> {
    type Event<'a> = S::Event<'a>;

    #[inline]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let Self { sentence, search, windows, deadlines, exercised } = self;
        *exercised = *exercised || sentence.sees(event) && !matches!(sentence.reach(event), Reach::Nobody);
        search.step(sentence, event, cx, |Match { key, bound, .. }, cx| {
            let (most, duration) = (sentence.count(&key)?, sentence.within(&key, &bound, cx.now)?.unwrap_or(0));
            let create = |_: &S::Key| Ok(Some(Times::default()));
            windows.visit_key(sentence, key, cx, create, |Visit { id, key, age, value: times, .. }, cx| {
                let (allowed, skew) = (usize::try_from(most).ok(), cx.kept.skew);
                times.forget(cx.elapsed.saturating_sub(skew), allowed.unwrap_or(0), duration);
                if allowed.is_some_and(|allowed| times.add(cx.stamp(), allowed, duration)) {
                    let (count, what) = (most + 1, sentence.describe(key, &bound));
                    let message =
                        format!("{count} times {what} within {}: expected at most {most}", Value::Duration(duration));
                    cx.violate(sentence, key, &bound, Mark { line: 0, age }, message);
                }
                deadlines.cancel(id);
                deadlines.set(id, 0, duration.saturating_add(skew), cx);
                true
            });
            Ok(Others::Unwanted)
        });
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        while let Some(deadline) = self.deadlines.next_missed(cx) {
            self.windows.visit_id(&self.sentence, deadline.owner, cx, |_, _| false);
        }
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.exercised;
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        self.search.survey(&self.sentence, survey, self.windows.len(), 0);
    }
}

impl<S: Sentence> Resumable for AtMost<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let mut deadlines = self.deadlines.export();
        let window = |(id, key, age, Times { all, dropped }): (Id, S::Key, u64, &Times)| {
            let timing = Timing { times: all[*dropped..].into(), deadlines: deadlines(id), ..Timing::since(0, age) };
            Item::new(ItemKind::Window, key, Vec::new(), timing)
        };
        Snapshot { is_exercised: self.exercised, ..self.search.export(self.windows.iter().map(window)) }
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        (self.windows, self.deadlines, self.exercised) = (Instances::default(), Deadlines::default(), is_exercised);
        for Item { key, timing: Timing { age, times, deadlines, .. }, .. } in items {
            let id = self.windows.restore(&self.sentence, key, age, Times { all: times.into(), dropped: 0 }, cx);
            self.deadlines.restore(id, &deadlines, cx);
        }
    }
}
