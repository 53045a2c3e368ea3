//! Finding the matches of a sentence's left side, which may start at any event; and `never`, which is only that.

use std::hash::Hash;

use smallvec::SmallVec;

use super::context::Mark;
use super::instances::{Instances, Visit};
use super::replay::{Item, Remembered, Replayable};
use super::{Checker, Context, Part, Reach, merge_equal};
use crate::value::Outcome;

/// Where an edge of a [`Trigger`] leads.
pub enum Step<R, B> {
    /// The match goes on from this state.
    Run(R),
    /// The match is complete, with these names bound.
    Match(B),
}

/// The automaton of a sentence's left side.
pub trait Trigger: Part {
    /// A state with its registers. The default is the start.
    type Run: Clone + Default + Eq + Hash;

    /// Takes every edge from `run` that `event` enables.
    fn advance(
        &self,
        key: &Self::Key,
        run: &Self::Run,
        event: &Self::Event<'_>,
        now: i64,
        next: impl FnMut(Step<Self::Run, Self::Bound>),
    ) -> Outcome;

    /// Whether each match is one event, which enables at most one edge and goes to one instance. Then there is
    /// nothing to remember.
    #[inline(always)]
    fn is_instant(&self) -> bool {
        false
    }

    /// False only if no edge is for the kind of `event`.
    #[inline(always)]
    fn may_take(&self, _event: &Self::Event<'_>) -> bool {
        true
    }
}

/// One match of a left side.
pub(crate) struct Found<T: Trigger> {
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

/// The matches under way in one instance, each with its first line, oldest first.
type Runs<R> = SmallVec<[(R, u64); 1]>;

pub(crate) struct Search<T: Trigger> {
    instances: Instances<T::Key, Runs<T::Run>>,
    pub has_matched: bool,
}

impl<T: Trigger> Default for Search<T> {
    fn default() -> Self {
        Self { instances: Instances::default(), has_matched: false }
    }
}

/// What a sentence with a left side remembers.
pub(crate) type Held<T> = Item<<T as Part>::Key, <T as Part>::Bound, <T as Trigger>::Run>;

impl<T: Trigger> Search<T> {
    pub fn items(&self) -> impl Iterator<Item = Held<T>> {
        self.instances
            .iter()
            .map(|(key, runs)| Item::new(Remembered::Search, key, runs.iter().map(|run| run.0.clone()).collect()))
    }

    /// Takes its own out of `items`.
    pub fn restore(&mut self, trigger: &T, items: &mut Vec<Held<T>>, cx: &mut Context) {
        self.instances = Instances::default();
        for Item { key, points, .. } in items.extract_if(.., |item| item.kind == Remembered::Search) {
            self.instances.set(trigger, key, points.into_iter().map(|run| (run, cx.line)).collect(), cx);
        }
    }
    /// Calls `on_match` for each match that `event` completes, oldest first. Those with the same values are one.
    #[inline(always)]
    pub fn step(
        &mut self,
        trigger: &T,
        event: &T::Event<'_>,
        cx: &mut Context,
        mut on_match: impl FnMut(Found<T>, &mut Context) -> Outcome<Others>,
    ) {
        if !trigger.is_instant() {
            return self.step_runs(trigger, event, cx, on_match);
        }
        if !trigger.may_take(event) {
            return;
        }
        let Reach::One(key) = trigger.reach(event) else { return };
        let mut matched = None;
        let advanced = trigger.advance(&key, &T::Run::default(), event, cx.now, |step| {
            if let Step::Match(bound) = step {
                matched = Some(bound);
            }
        });
        cx.settle(trigger, advanced);
        if let Some(bound) = matched {
            self.has_matched = true;
            let taken = on_match(Found { key, bound, start: Mark { line: cx.line, ..Mark::NONE } }, cx);
            cx.settle(trigger, taken.map(drop));
        }
    }

    fn step_runs(
        &mut self,
        trigger: &T,
        event: &T::Event<'_>,
        cx: &mut Context,
        mut on_match: impl FnMut(Found<T>, &mut Context) -> Outcome<Others>,
    ) {
        let create = |_: &T::Key| Ok(Some(Runs::new()));
        self.instances.visit(trigger, event, cx, create, |Visit { key, age, value: runs, .. }, cx| {
            if !trigger.sees(event) {
                return true;
            }
            let mut matches = Runs::new();
            for (run, start) in std::mem::take(runs).into_iter().chain([(T::Run::default(), cx.line)]) {
                let advanced = trigger.advance(key, &run, event, cx.now, |step| match step {
                    Step::Run(run) => runs.push((run, start)),
                    Step::Match(bound) => matches.push((bound, start)),
                });
                cx.settle(trigger, advanced);
            }
            merge_equal(runs, |(run, _)| run, |_, _| {});
            merge_equal(&mut matches, |(bound, _)| bound, |_, _| {});
            for (bound, line) in matches {
                self.has_matched = true;
                match on_match(Found { key: key.clone(), bound, start: Mark { line, age } }, cx) {
                    Ok(Others::Unwanted) => break,
                    taken => cx.settle(trigger, taken.map(drop)),
                }
            }
            !runs.is_empty() || trigger.keeps_instances()
        });
    }
}

/// `never P`.
pub struct Never<T: Trigger> {
    sentence: T,
    search: Search<T>,
}

impl<T: Trigger> Never<T> {
    pub fn new(sentence: T, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default() }
    }
}

impl<T: Trigger> Checker for Never<T> {
    type Event<'a> = T::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let sentence = &self.sentence;
        self.search.step(sentence, event, cx, |Found { key, bound, start }, cx| {
            cx.violate(sentence, &key, &bound, start, sentence.describe(&key, &bound));
            Ok(Others::Unwanted)
        });
    }
}

impl<T: Trigger> Replayable for Never<T> {
    type Item = Held<T>;

    fn items(&self) -> Vec<Self::Item> {
        self.search.items().collect()
    }

    fn restore(&mut self, mut items: Vec<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, cx);
    }
}
