//! `follows P`.

use smallvec::smallvec;

use super::context::Mark;
use super::instances::{Instances, Visit};
use super::next::{Stages, expected};
use super::{
    Checker, Context, Item, ItemKind, Point, Reach, Resumable, Sentence, SentenceItem, Snapshot, Survey, Timing,
    merge_equal,
};
use crate::value::Outcome;

/// The stages that `event` leads to from `stages`.
#[inline(always)]
fn proceed_all<S: Sentence>(
    sentence: &S,
    (key, bound): (&S::Key, &S::Bound),
    stages: &[S::Stage],
    event: &S::Event<'_>,
    now: i64,
) -> Outcome<Stages<S>> {
    let mut next = Stages::<S>::new();
    for stage in stages {
        sentence.proceed(key, bound, stage, event, now, |stage| next.push(stage))?;
    }
    merge_equal(&mut next, |stage| stage, |_, _| {});
    Ok(next)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    /// No event has been accepted yet.
    Fresh,
    Going,
    /// An event did not fit, and none has since.
    Lost,
}

struct Progress<S: Sentence> {
    stages: Stages<S>,
    status: Status,
    /// The first line of the current round.
    since: u64,
}

impl<S: Sentence> Progress<S> {
    #[inline]
    fn is_complete(&self, sentence: &S) -> bool {
        self.stages.iter().any(|stage| sentence.is_complete(stage))
    }

    /// Whether the trace must not end here.
    #[inline]
    fn is_open(&self, sentence: &S) -> bool {
        self.status == Status::Going && !self.is_complete(sentence)
    }

    #[inline]
    fn is_at_start(&self) -> bool {
        self.stages.as_slice() == [S::Stage::default()]
    }

    #[inline]
    fn step(&mut self, sentence: &S, key: &S::Key, age: u64, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let bound = S::Bound::default();
        let mut next = proceed_all(sentence, (key, &bound), &self.stages, event, cx.now)?;
        let mut starts_round = self.is_at_start();
        if next.is_empty() && self.status == Status::Lost && !starts_round {
            next = proceed_all(sentence, (key, &bound), &[S::Stage::default()], event, cx.now)?;
            starts_round = true;
        }
        if next.is_empty() {
            if std::mem::replace(&mut self.status, Status::Lost) != Status::Lost {
                let wanted = expected(sentence, key, &bound, &self.stages);
                let message = format!("expected {wanted}, but got {}", cx.event_name());
                cx.violate(sentence, key, &bound, Mark { line: self.since, age }, message);
            }
            return Ok(());
        }
        let was_complete = self.is_complete(sentence);
        (self.stages, self.status) = (next, Status::Going);
        if starts_round || was_complete && !self.is_complete(sentence) {
            self.since = cx.line;
        }
        Ok(())
    }
}

pub struct Follows<S: Sentence> {
    sentence: S,
    instances: Instances<S::Key, Progress<S>>,
    exercised: bool,
}

impl<S: Sentence> Follows<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, instances: Instances::default(), exercised: false }
    }
}

impl<S: Sentence> Checker for Follows<S> {
    type Event<'a> = S::Event<'a>;

    #[inline]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let sentence = &self.sentence;
        let is_seen = sentence.sees(event);
        self.exercised = self.exercised || is_seen && !matches!(sentence.reach(event), Reach::Nobody);
        let create =
            |_: &S::Key| Ok(Some(Progress { stages: smallvec![S::Stage::default()], status: Status::Fresh, since: 0 }));
        self.instances.visit(sentence, event, cx, create, |Visit { key, age, value: progress, .. }, cx| {
            if is_seen {
                let stepped = progress.step(sentence, key, age, event, cx);
                cx.report_fault(sentence, stepped);
            }
            let is_at_rest =
                progress.status != Status::Lost && progress.is_at_start() && progress.is_complete(sentence);
            if is_at_rest {
                progress.since = 0;
            }
            !is_at_rest || sentence.keeps_instances()
        });
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        let (sentence, bound) = (&self.sentence, &S::Bound::default());
        cx.tally(sentence).exercised |= self.exercised;
        self.instances.visit_all(sentence, cx, |Visit { key, age, value: progress, .. }, cx| {
            if progress.is_open(sentence) {
                let since = Mark { line: progress.since, age };
                cx.left_open(sentence, key, bound, since, || expected(sentence, key, bound, &progress.stages));
            }
        });
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        let open = self.instances.values().filter(|progress| progress.is_open(&self.sentence));
        survey.part(&self.sentence, self.instances.len(), open.count());
        survey.lines(self.instances.values().map(|progress| progress.since));
    }
}

impl<S: Sentence> Resumable for Follows<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let item = |(_, key, age, progress): (_, S::Key, u64, &Progress<S>)| {
            let kind = match progress.status {
                Status::Fresh => ItemKind::Fresh,
                Status::Going => ItemKind::Going,
                Status::Lost => ItemKind::Lost,
            };
            let is_open = progress.is_open(&self.sentence);
            let stages = progress.stages.iter().cloned().map(Point::Stage).collect();
            Item { is_open, ..Item::new(kind, key, stages, Timing::since(progress.since, age)) }
        };
        Snapshot { items: self.instances.iter().map(item).collect(), is_exercised: self.exercised }
    }

    fn restore(&mut self, Snapshot { items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        (self.instances, self.exercised) = (Instances::default(), is_exercised);
        for Item { kind, key, points, timing, .. } in items {
            let status = match kind {
                ItemKind::Fresh => Status::Fresh,
                ItemKind::Going => Status::Going,
                _ => Status::Lost,
            };
            let (stages, since) = (points.into_iter().filter_map(Point::stage).collect(), timing.marks[0].line);
            self.instances.restore(&self.sentence, key, timing.age, Progress { stages, status, since }, cx);
        }
    }
}
