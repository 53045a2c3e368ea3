//! `after P next Q` and `after P immediately Q`, which differ only in the events that reach them.

use std::hash::Hash;

use smallvec::{SmallVec, smallvec};

use super::context::{Mark, one_of};
use super::instances::{Instances, Visit};
use super::search::{Found, Others, Search};
use super::{Checker, Context, Part, Reach, Trigger, merge_equal};
use crate::value::Outcome;

/// The automaton of a pattern that must match from a given event on: the Q of `next`, or the P of `follows`.
pub trait Sequel: Part {
    /// A state with its registers. The default is the start.
    type Stage: Clone + Default + Eq + Hash;

    /// Takes every edge from `stage` that `event` enables.
    fn proceed(
        &self,
        key: &Self::Key,
        bound: &Self::Bound,
        stage: &Self::Stage,
        event: &Self::Event<'_>,
        now: i64,
        next: impl FnMut(Self::Stage),
    ) -> Outcome;

    fn is_complete(&self, stage: &Self::Stage) -> bool;

    /// The events that `stage` has edges for, for a report.
    fn expected(&self, key: &Self::Key, bound: &Self::Bound, stage: &Self::Stage) -> Vec<String>;
}

/// All the states that one attempt to match may be in.
pub(crate) type Stages<S> = SmallVec<[<S as Sequel>::Stage; 1]>;

/// The stages that `event` leads to from `stages`.
#[inline(always)]
pub(crate) fn proceed_all<S: Sequel>(
    sequel: &S,
    (key, bound): (&S::Key, &S::Bound),
    stages: &[S::Stage],
    event: &S::Event<'_>,
    now: i64,
) -> Outcome<Stages<S>> {
    let mut next = Stages::<S>::new();
    for stage in stages {
        sequel.proceed(key, bound, stage, event, now, |stage| next.push(stage))?;
    }
    merge_equal(&mut next, |stage| stage, |_, _| {});
    Ok(next)
}

#[cold]
pub(crate) fn expected<S: Sequel>(sequel: &S, key: &S::Key, bound: &S::Bound, stages: &[S::Stage]) -> String {
    one_of(&stages.iter().flat_map(|stage| sequel.expected(key, bound, stage)).collect::<Vec<_>>())
}

struct Obligation<S: Sequel> {
    progress: (S::Bound, Stages<S>),
    since: Mark,
    /// Later obligations that have come to the same point. They share its fate, so they are stepped as one.
    twins: Vec<Mark>,
}

impl<S: Sequel> Obligation<S> {
    fn marks(&self) -> impl Iterator<Item = Mark> {
        std::iter::once(self.since).chain(self.twins.iter().copied())
    }

    /// Returns whether the obligation is still open after `event`.
    #[inline(always)]
    fn step(&mut self, sentence: &S, key: &S::Key, event: &S::Event<'_>, cx: &mut Context) -> bool {
        let (bound, stages) = &mut self.progress;
        match proceed_all(sentence, (key, bound), stages, event, cx.now) {
            Ok(next) if next.iter().any(|stage| sentence.is_complete(stage)) => return false,
            Ok(next) if !next.is_empty() => {
                *stages = next;
                return true;
            }
            Ok(_) => self.breach(sentence, key, cx),
            Err(fault) => cx.settle(sentence, Err(fault)),
        }
        false
    }

    #[cold]
    fn breach(&self, sentence: &S, key: &S::Key, cx: &mut Context) {
        let (bound, stages) = &self.progress;
        let message = format!("expected {}, but got {}", expected(sentence, key, bound, stages), cx.event_name());
        self.marks().for_each(|since| cx.violate(sentence, key, bound, since, message.clone()));
    }
}

/// `after P next Q`.
pub struct Next<S: Trigger + Sequel> {
    sentence: S,
    search: Search<S>,
    open: Instances<S::Key, SmallVec<[Obligation<S>; 1]>>,
}

impl<S: Trigger + Sequel> Next<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), open: Instances::default() }
    }

    fn step_open(&mut self, event: &S::Event<'_>, cx: &mut Context) {
        let sentence = &self.sentence;
        let step = |Visit { key, value: open, .. }: Visit<_, SmallVec<[Obligation<S>; 1]>>, cx: &mut Context| {
            if let [only] = open.as_mut_slice() {
                return only.step(sentence, key, event, cx);
            }
            open.retain(|obligation| obligation.step(sentence, key, event, cx));
            merge_equal(open, |obligation| &obligation.progress, |first, later| first.twins.extend(later.marks()));
            !open.is_empty()
        };
        self.open.visit(sentence, sentence.reach(event), cx, |_| Ok(None), step);
    }
}

impl<S: Trigger + Sequel> Checker for Next<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        if !self.open.is_empty() {
            self.step_open(event, cx);
        }
        let Self { sentence, search, open } = self;
        search.step(sentence, event, cx, |Found { key, bound, .. }, cx| {
            if !sentence.is_complete(&S::Stage::default()) {
                let progress = (bound, smallvec![S::Stage::default()]);
                let mut new = Some(Obligation { progress, since: cx.mark(), twins: Vec::new() });
                let create = |_: &S::Key| Ok(Some(SmallVec::new()));
                open.visit(sentence, Reach::One(key), cx, create, |instance, _| {
                    if let Some(new) = new.take() {
                        instance.value.push(new);
                    }
                    true
                });
            }
            Ok(Others::Wanted)
        });
    }

    fn finish(&mut self, cx: &mut Context) {
        let sentence = &self.sentence;
        cx.tally(sentence).exercised |= self.search.has_matched;
        self.open.visit_all(sentence, cx, |Visit { key, value: open, .. }, cx| {
            for obligation in open {
                let (bound, stages) = &obligation.progress;
                for since in obligation.marks() {
                    cx.left_open(sentence, key, bound, since, || expected(sentence, key, bound, stages));
                }
            }
        });
    }
}
