//! Finding the matches of a sentence's left side, which may start at any event.

use smallvec::SmallVec;

use super::context::Mark;
use super::instances::{Instances, Visit};
use super::runs::Runs;
use super::{
    Advance, Context, Item, ItemKind, Point, Reach, Sentence, SentenceItem, Snapshot, Survey, Timing, merge_equal,
};
use crate::out_of_line::OutOfLine;
use crate::value::Outcome;

/// One match of a left side.
pub(crate) struct Match<T: Sentence> {
    pub key: T::Key,
    pub bound: T::Bound,
    /// The line on which it started.
    pub start: Mark,
}

/// Whether a sentence wants the other matches that the same event completes in the same instance.
#[derive(PartialEq, Eq)]
pub(crate) enum Others {
    Wanted,
    Unwanted,
}

pub(crate) struct Search<T: Sentence> {
    instances: Instances<T::Key, Runs<T::Run>>,
    pub has_matched: bool,
}

impl<T: Sentence> Default for Search<T> {
    #[inline]
    fn default() -> Self {
        Self { instances: Instances::default(), has_matched: false }
    }
}

impl<T: Sentence> Search<T> {
    /// The partial matches, followed by the sentence's `other` items.
    pub fn export(&self, other: impl Iterator<Item = SentenceItem<T>>) -> Snapshot<SentenceItem<T>> {
        let mut items = Vec::new();
        if const { !T::IS_INSTANT } {
            for (_, key, age, runs) in self.instances.iter() {
                let (points, marks) =
                    runs.to_vec().into_iter().map(|(run, line)| (Point::Run(run), Mark { line, age })).unzip();
                items.push(Item::new(ItemKind::Search, key, points, Timing { age, marks, ..Timing::default() }));
            }
        }
        items.extend(other);
        Snapshot { items, is_exercised: self.has_matched }
    }

    /// Adds a sentence to `survey`: its partial matches, and these numbers of other `instances` and of `obligations`.
    #[cold]
    pub fn survey(&self, trigger: &T, survey: &mut Survey, instances: usize, obligations: usize) {
        survey.part(trigger, self.instances.len() + instances, obligations);
        if const { !T::IS_INSTANT } {
            survey.lines(self.instances.values().flat_map(Runs::to_vec).map(|run| run.1));
        }
    }

    /// Takes the partial matches out of `items`.
    pub fn restore(&mut self, trigger: &T, items: &mut Vec<SentenceItem<T>>, has_matched: bool, cx: &mut Context) {
        *self = Self { instances: Instances::default(), has_matched };
        if const { !T::IS_INSTANT } {
            for Item { key, points, timing, .. } in items.extract_if(.., |item| item.kind == ItemKind::Search) {
                let lines = timing.marks.iter().map(|mark| mark.line).cycle();
                let runs = Runs::new(points.into_iter().filter_map(Point::run).zip(lines));
                self.instances.restore(trigger, key, timing.age, runs, cx);
            }
        }
    }

    /// Calls `on_match` for each match that `event` completes, oldest first. Matches with the same values count as one.
    #[inline(always)]
    pub fn step(
        &mut self,
        trigger: &T,
        event: &T::Event<'_>,
        cx: &mut Context,
        mut on_match: impl FnMut(Match<T>, &mut Context) -> Outcome<Others>,
    ) {
        if const { !T::IS_INSTANT } && !trigger.is_instant() {
            return self.step_runs(trigger, event, cx, on_match);
        }
        let Reach::One(key) = trigger.reach(event) else { return };
        let mut matched = None;
        let advanced = trigger.advance(&key, &T::Run::default(), event, cx.now, |step| {
            if let Advance::Match(bound) = step {
                matched = Some(bound);
            }
        });
        cx.report_fault(trigger, advanced);
        if let Some(bound) = matched {
            self.has_matched = true;
            let taken = on_match(Match { key, bound, start: Mark { line: cx.line, ..Mark::NONE } }, cx);
            cx.report_fault(trigger, taken.map(drop));
        }
    }

    #[inline(always)]
    fn step_runs(
        &mut self,
        trigger: &T,
        event: &T::Event<'_>,
        cx: &mut Context,
        mut on_match: impl FnMut(Match<T>, &mut Context) -> Outcome<Others>,
    ) {
        trigger.out_of_line(move || {
            let create = |_: &T::Key| Ok(Some(Runs::new([])));
            self.instances.visit(trigger, event, cx, create, |Visit { key, age, value: runs, .. }, cx| {
                if !trigger.sees(event) {
                    return true;
                }
                let mut matches = SmallVec::<[_; 1]>::new();
                runs.step(trigger, (key, event), cx, |run, start, next, cx| {
                    let advanced = trigger.advance(key, run, event, cx.now, |step| match step {
                        Advance::Run(run) => next.push((run, start)),
                        Advance::Match(bound) => matches.push((bound, start)),
                    });
                    cx.report_fault(trigger, advanced);
                });
                merge_equal(&mut matches, |(bound, _)| bound, |_, _| {});
                for (bound, line) in matches {
                    self.has_matched = true;
                    match on_match(Match { key: key.clone(), bound, start: Mark { line, age } }, cx) {
                        Ok(Others::Unwanted) => break,
                        taken => cx.report_fault(trigger, taken.map(drop)),
                    }
                }
                !runs.is_empty() || trigger.keeps_instances()
            });
        })
    }
}
