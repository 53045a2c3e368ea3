//! `after P next Q` and `after P immediately Q`, which differ only in the events that reach them.

use smallvec::SmallVec;

use super::context::{Mark, one_of};
use super::instances::Instances;
use super::search::{Match, Others, Search};
use super::table::ascending;
use super::{
    Checker, Context, Item, ItemKind, Point, Resumable, Sentence, SentenceItem, Snapshot, Survey, Timing, merge_equal,
};
use crate::out_of_line::OutOfLine;

/// All the states that one attempt to match may be in.
pub(crate) type Stages<S> = SmallVec<[<S as Sentence>::Stage; 1]>;

/// The events that could come next in any of `stages`, for a message.
#[cold]
#[inline]
pub(crate) fn expected<S: Sentence>(sentence: &S, key: &S::Key, bound: &S::Bound, stages: &[S::Stage]) -> String {
    one_of(&stages.iter().flat_map(|stage| sentence.expected(key, bound, stage)).collect::<Vec<_>>())
}

struct Obligation<S: Sentence> {
    progress: (S::Bound, Stages<S>),
    since: Mark,
    /// Where later obligations began that now have the same `progress`. They will end alike, so they are stepped as one.
    merged: Vec<Mark>,
}

impl<S: Sentence> Obligation<S> {
    #[inline]
    fn marks(&self) -> impl Iterator<Item = Mark> {
        std::iter::once(self.since).chain(self.merged.iter().copied())
    }

    /// Returns whether the obligation is still open after `event`.
    #[inline(always)]
    fn step(&mut self, sentence: &S, key: &S::Key, event: &S::Event<'_>, cx: &mut Context) -> bool {
        let ((bound, stages), mut is_met, mut next) = (&mut self.progress, false, Stages::<S>::new());
        for stage in stages.iter() {
            let proceeded = sentence.proceed(
                key,
                bound,
                stage,
                event,
                cx.now,
                #[inline(always)]
                |stage| {
                    if sentence.is_complete(&stage) { is_met = true } else { next.push(stage) }
                },
            );
            if proceeded.is_err() {
                cx.report_fault(sentence, proceeded);
                return false;
            }
        }
        !is_met && self.go_on(next, sentence, key, cx)
    }

    #[inline(always)]
    fn go_on(&mut self, mut next: Stages<S>, sentence: &S, key: &S::Key, cx: &mut Context) -> bool {
        sentence.out_of_line(move || {
            if next.is_empty() {
                self.breach(sentence, key, cx);
                return false;
            }
            merge_equal(&mut next, |stage| stage, |_, _| {});
            self.progress.1 = next;
            true
        })
    }

    #[cold]
    #[inline]
    fn breach(&self, sentence: &S, key: &S::Key, cx: &mut Context) {
        let (bound, stages) = &self.progress;
        let message = format!("expected {}, but got {}", expected(sentence, key, bound, stages), cx.event_name());
        self.marks().for_each(|since| cx.violate(sentence, key, bound, since, message.clone()));
    }
}

/// The obligations of one instance, oldest first.
type Obligations<S> = SmallVec<[Obligation<S>; 1]>;

/// Steps them all. Returns whether any is still open.
#[inline(always)]
fn step_all<S: Sentence>(
    open: &mut Obligations<S>,
    sentence: &S,
    key: &S::Key,
    event: &S::Event<'_>,
    cx: &mut Context,
) -> bool {
    if let [only] = open.as_mut_slice() {
        return only.step(sentence, key, event, cx);
    }
    sentence.out_of_line(move || {
        open.retain(|obligation| obligation.step(sentence, key, event, cx));
        merge_equal(open, |obligation| &obligation.progress, |first, later| first.merged.extend(later.marks()));
        !open.is_empty()
    })
}

pub struct Next<S: Sentence> {
    sentence: S,
    search: Search<S>,
    open: Instances<S::Key, Obligations<S>>,
}

impl<S: Sentence> Next<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), open: Instances::default() }
    }
}

impl<S: Sentence> Checker for Next<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let Self { sentence, search, open } = self;
        if !open.is_empty(sentence) {
            open.visit(
                sentence,
                event,
                cx,
                |_| Ok(None),
                #[inline(always)]
                |instance, cx| step_all(instance.value, sentence, instance.key, event, cx),
            );
        }
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |Match { key, bound, .. }, cx| {
                if !sentence.is_complete(&S::Stage::default()) {
                    let progress = (bound, SmallVec::from_buf([S::Stage::default()]));
                    let new = Obligation { progress, since: cx.mark(), merged: Vec::new() };
                    open.add(
                        sentence,
                        key,
                        cx,
                        new,
                        #[inline(always)]
                        |new| SmallVec::from_buf([new]),
                        SmallVec::push,
                    );
                }
                Ok(Others::Wanted)
            },
        );
    }

    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.sentence.is_instant() && self.open.is_empty(&self.sentence)
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        let sentence = &self.sentence;
        cx.tally(sentence).exercised |= self.search.has_matched;
        let mut left = Vec::new();
        for (_, key, _, open) in self.open.iter() {
            left.extend(open.iter().flat_map(|each| each.marks().map(|since| (since, key.clone(), &each.progress))));
        }
        for at in ascending(left.len(), &|at| left[at].0.age) {
            let (since, key, (bound, stages)) = &left[at];
            cx.left_open(sentence, key, bound, *since, || expected(sentence, key, bound, stages));
        }
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        let marks = || self.open.values().flatten().flat_map(Obligation::marks);
        self.search.survey(&self.sentence, survey, 0, marks().count());
        survey.lines(marks().map(|mark| mark.line));
    }
}

impl<S: Sentence> Resumable for Next<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let open = self.open.iter().flat_map(|(_, key, age, open)| {
            open.iter().map(move |obligation @ Obligation { progress: (bound, stages), .. }| {
                let timing = Timing { age, marks: obligation.marks().collect(), ..Timing::default() };
                let item = Item::new(
                    ItemKind::Consequent,
                    key.clone(),
                    stages.iter().cloned().map(Point::Stage).collect(),
                    timing,
                );
                Item { bound: bound.clone(), is_open: true, ..item }
            })
        });
        self.search.export(open)
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        self.open = Instances::default();
        for Item { key, bound, points, timing: Timing { age, mut marks, .. }, .. } in items {
            marks.iter().for_each(|mark| cx.resume_after(mark.age));
            let progress = (bound, points.into_iter().filter_map(Point::stage).collect());
            let obligation = Obligation { progress, since: marks.remove(0), merged: marks };
            match self.open.get_mut(&self.sentence, &key) {
                Some(others) => others.push(obligation),
                None => _ = self.open.restore(&self.sentence, key, age, SmallVec::from_buf([obligation]), cx),
            }
        }
    }
}
