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

/// A queue that needs no allocation while it is short, as that of most keys is.
#[derive(Default)]
struct Times {
    all: SmallVec<[i64; 4]>,
    /// How many of the first have left.
    gone: usize,
}

impl Times {
    fn left(&self) -> &[i64] {
        &self.all[self.gone..]
    }

    fn push(&mut self, time: i64) {
        if 2 * self.gone >= self.all.len() {
            self.all.drain(..std::mem::take(&mut self.gone));
        }
        self.all.push(time);
    }
}

/// `at most N E per D`.
pub struct AtMost<S: Window> {
    sentence: S,
    search: Search<S>,
    /// The times of the latest events in each window. N + 1 of them tell all that matters about the next.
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
                times.gone += times.left().iter().take_while(|&time| cx.elapsed - time >= duration).count();
                let earlier = times.left().len() as i64;
                if earlier == most {
                    let (count, what) = (earlier + 1, sentence.describe(key, &bound));
                    let message =
                        format!("{count} times {what} within {}: expected at most {most}", Value::Duration(duration));
                    cx.violate(sentence, key, &bound, Mark { line: 0, age }, message);
                } else if earlier > most {
                    times.gone += usize::from(earlier > 0);
                }
                times.push(cx.elapsed);
                deadlines.cancel(id);
                deadlines.set(id, 0, duration, cx);
                true
            });
            Ok(Others::Unwanted)
        });
    }

    fn expire(&mut self, cx: &mut Context) {
        while let Some((id, _)) = self.deadlines.next_missed(cx) {
            self.windows.visit_id(&self.sentence, id, cx, |_, _| false);
        }
    }

    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.exercised;
    }
}
