//! `at most N E per D`.

use smallvec::SmallVec;

use super::context::Mark;
use super::deadlines::Deadlines;
use super::instances::{Instances, Visit};
use super::search::{Found, Others, Search};
use super::{Checker, Context, Reach, Trigger};
use crate::value::{Outcome, Value};

/// The numbers of `at most`.
pub trait Window: Trigger {
    /// N and D.
    fn limit(&self, key: &Self::Key) -> Outcome<(i64, i64)>;
}

/// Stamps in ascending order. It needs no allocation while it is short, as that of most keys is.
#[derive(Default)]
struct Times {
    all: SmallVec<[i64; 4]>,
    /// How many of the first have left.
    gone: usize,
}

impl Times {
    /// Drops the stamps that tell nothing about one at `earliest` or later: those more than `duration` before it, and
    /// all but the last `most + 1` of the others before it.
    fn forget(&mut self, earliest: i64, most: usize, duration: i64) {
        while let [first, rest @ ..] = &self.all[self.gone..]
            && (earliest.saturating_sub(*first) >= duration || rest.get(most).is_some_and(|&time| time <= earliest))
        {
            self.gone += 1;
        }
        if 2 * self.gone >= self.all.len() {
            self.all.drain(..std::mem::take(&mut self.gone));
        }
    }

    /// Adds `time`. Returns whether the fullest window that holds it now has exactly `most + 1`.
    fn add(&mut self, time: i64, most: usize, duration: i64) -> bool {
        let is_last = self.all.last().is_none_or(|&last| last <= time);
        let at = if is_last { self.all.len() } else { self.all.partition_point(|&other| other <= time).max(self.gone) };
        self.all.insert(at, time);
        let (times, at) = (&self.all[self.gone..], at - self.gone);
        let has_window_of = |count: usize| {
            let mut ends = at.max(count - 1)..times.len().min(at.saturating_add(count));
            ends.any(|end| times[end].saturating_sub(times[end + 1 - count]) < duration)
        };
        has_window_of(most + 1) && !has_window_of(most + 2)
    }
}

/// `at most N E per D`.
pub struct AtMost<S: Window> {
    sentence: S,
    search: Search<S>,
    windows: Instances<S::Key, Times>,
    deadlines: Deadlines,
    exercised: bool,
}

impl<S: Window> AtMost<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        let (windows, deadlines) = Default::default();
        Self { sentence, search: Search::default(), windows, deadlines, exercised: false }
    }
}

impl<S: Window> Checker for AtMost<S> {
    type Event<'a> = S::Event<'a>;

    #[inline]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let Self { sentence, search, windows, deadlines, exercised } = self;
        *exercised = *exercised || sentence.sees(event) && !matches!(sentence.reach(event), Reach::Nobody);
        search.step(sentence, event, cx, |Found { key, bound, .. }, cx| {
            let (most, duration) = sentence.limit(&key)?;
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

    fn expire(&mut self, cx: &mut Context) {
        while let Some(deadline) = self.deadlines.next_missed(cx) {
            self.windows.visit_id(&self.sentence, deadline.owner, cx, |_, _| false);
        }
    }

    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.exercised;
    }
}
