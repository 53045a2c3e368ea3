//! `follows P`.

use smallvec::smallvec;

use super::context::Mark;
use super::instances::{Instances, Visit};
use super::next::{Stages, expected};
use super::replay::{Item, Remembered, Replayable};
use super::{Checker, Context, Reach, Sequel, merge_equal};
use crate::value::Outcome;

/// The stages that `event` leads to from `stages`.
#[inline(always)]
fn proceed_all<S: Sequel>(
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No event has been accepted yet.
    Fresh,
    Going,
    /// An event did not fit, and none has since.
    Lost,
}

struct Progress<S: Sequel> {
    stages: Stages<S>,
    phase: Phase,
    /// The first line of the current round.
    since: u64,
}

impl<S: Sequel> Progress<S> {
    fn is_complete(&self, sentence: &S) -> bool {
        self.stages.iter().any(|stage| sentence.is_complete(stage))
    }

    fn is_at_start(&self) -> bool {
        self.stages.as_slice() == [S::Stage::default()]
    }

    fn step(&mut self, sentence: &S, key: &S::Key, age: u64, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let bound = S::Bound::default();
        let mut next = proceed_all(sentence, (key, &bound), &self.stages, event, cx.now)?;
        let mut starts_round = self.is_at_start();
        if next.is_empty() && self.phase == Phase::Lost && !starts_round {
            next = proceed_all(sentence, (key, &bound), &[S::Stage::default()], event, cx.now)?;
            starts_round = true;
        }
        if next.is_empty() {
            if std::mem::replace(&mut self.phase, Phase::Lost) != Phase::Lost {
                let wanted = expected(sentence, key, &bound, &self.stages);
                let message = format!("expected {wanted}, but got {}", cx.event_name());
                cx.violate(sentence, key, &bound, Mark { line: self.since, age }, message);
            }
            return Ok(());
        }
        let was_complete = self.is_complete(sentence);
        (self.stages, self.phase) = (next, Phase::Going);
        if starts_round || was_complete && !self.is_complete(sentence) {
            self.since = cx.line;
        }
        Ok(())
    }
}

/// `follows P`.
pub struct Follows<S: Sequel> {
    sentence: S,
    instances: Instances<S::Key, Progress<S>>,
    exercised: bool,
}

impl<S: Sequel> Follows<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, instances: Instances::default(), exercised: false }
    }
}

impl<S: Sequel> Checker for Follows<S> {
    type Event<'a> = S::Event<'a>;

    #[inline]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let sentence = &self.sentence;
        let is_seen = sentence.sees(event);
        self.exercised = self.exercised || is_seen && !matches!(sentence.reach(event), Reach::Nobody);
        let create =
            |_: &S::Key| Ok(Some(Progress { stages: smallvec![S::Stage::default()], phase: Phase::Fresh, since: 0 }));
        self.instances.visit(sentence, event, cx, create, |Visit { key, age, value: progress, .. }, cx| {
            if is_seen {
                let stepped = progress.step(sentence, key, age, event, cx);
                cx.settle(sentence, stepped);
            }
            let is_at_rest = progress.phase != Phase::Lost && progress.is_at_start() && progress.is_complete(sentence);
            if is_at_rest {
                progress.since = 0;
            }
            !is_at_rest || sentence.keeps_instances()
        });
    }

    fn finish(&mut self, cx: &mut Context) {
        let (sentence, bound) = (&self.sentence, &S::Bound::default());
        cx.tally(sentence).exercised |= self.exercised;
        self.instances.visit_all(sentence, cx, |Visit { key, age, value: progress, .. }, cx| {
            if progress.phase == Phase::Going && !progress.is_complete(sentence) {
                let since = Mark { line: progress.since, age };
                cx.left_open(sentence, key, bound, since, || expected(sentence, key, bound, &progress.stages));
            }
        });
    }
}

impl<S: Sequel> Replayable for Follows<S> {
    type Item = Item<S::Key, S::Bound, S::Stage>;

    fn items(&self) -> Vec<Self::Item> {
        let item = |(key, progress): (S::Key, &Progress<S>)| {
            let kind = match progress.phase {
                Phase::Fresh => Remembered::Fresh,
                Phase::Going => Remembered::Going,
                Phase::Lost => Remembered::Lost,
            };
            let is_open = progress.phase == Phase::Going && !progress.is_complete(&self.sentence);
            Item { is_open, ..Item::new(kind, key, progress.stages.to_vec()) }
        };
        self.instances.iter().map(item).collect()
    }

    fn restore(&mut self, items: Vec<Self::Item>, cx: &mut Context) {
        self.instances = Instances::default();
        for Item { kind, key, points, .. } in items {
            let phase = match kind {
                Remembered::Fresh => Phase::Fresh,
                Remembered::Going => Phase::Going,
                _ => Phase::Lost,
            };
            self.instances.set(&self.sentence, key, Progress { stages: points.into(), phase, since: cx.line }, cx);
        }
    }
}
