//! `over D of E as w assert CONDITION`.

use std::collections::VecDeque;

use super::aggregate::Accumulator;
use super::context::Mark;
use super::deadlines::Deadlines;
use super::instances::{Instances, Visit};
use super::search::{Match, Others, Search};
use super::table::Id;
use super::{
    Aggregate, Checker, Context, Item, ItemKind, Resumable, Sample, Sentence, SentenceItem, Snapshot, Survey, Timing,
};
use crate::value::{Outcome, Text};

/// The samples of one key.
#[derive(Default)]
struct Window {
    /// For each sample, its elapsed time and then its words.
    words: VecDeque<i64>,
    texts: VecDeque<Text>,
    len: usize,
    accumulators: Vec<Accumulator>,
    /// The condition was false at the last event.
    is_broken: bool,
    /// The length of the window, and the time of its newest sample.
    duration: i64,
    newest: i64,
}

impl Window {
    #[inline(always)]
    fn add(
        &mut self,
        aggregates: &[Aggregate],
        time: i64,
        words: &mut impl Iterator<Item = i64>,
        texts: &mut impl Iterator<Item = Text>,
    ) {
        if self.accumulators.is_empty() {
            self.accumulators = aggregates.iter().copied().map(Accumulator::new).collect();
        }
        (self.len, self.newest) = (self.len + 1, time);
        self.words.push_back(time);
        for (&aggregate, accumulator) in aggregates.iter().zip(&mut self.accumulators) {
            let word = || words.next().inspect(|&word| self.words.push_back(word)).unwrap_or_default();
            accumulator.change(aggregate, 1, word, || {
                texts.next().inspect(|text| self.texts.push_back(text.clone())).unwrap_or_default()
            });
        }
    }

    /// Drops the samples that are out of the window at `now`.
    #[inline(always)]
    fn slide(&mut self, aggregates: &[Aggregate], now: i64) {
        while self.words.pop_front_if(|time| now - *time >= self.duration).is_some() {
            self.len -= 1;
            for (&aggregate, accumulator) in aggregates.iter().zip(&mut self.accumulators) {
                accumulator.change(
                    aggregate,
                    -1,
                    || self.words.pop_front().unwrap_or_default(),
                    || self.texts.pop_front().unwrap_or_default(),
                );
            }
        }
    }
}

pub struct Over<S: Sentence> {
    sentence: S,
    search: Search<S>,
    windows: Instances<S::Key, Window>,
    /// One for each window with samples, so that a window that gets no more events is emptied and forgotten.
    deadlines: Deadlines,
    sample: Sample,
    values: Vec<i64>,
}

impl<S: Sentence> Over<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        let (windows, deadlines, sample, values) = Default::default();
        Self { sentence, search: Search::default(), windows, deadlines, sample, values }
    }
}

impl<S: Sentence> Checker for Over<S> {
    type Event<'a> = S::Event<'a>;

    #[inline]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let Self { sentence, search, windows, deadlines, sample, values } = self;
        search.step(sentence, event, cx, |Match { key, bound, .. }, cx| {
            let duration = sentence.within(&key, &bound, cx.now)?.unwrap_or(0);
            sample.words.clear();
            sample.texts.clear();
            sentence.sample(&key, event, sample)?;
            windows.visit_key(
                sentence,
                key,
                cx,
                |_| Ok(Some(Window::default())),
                |Visit { id, key, age, value: window, .. }, cx| {
                    if window.len == 0 {
                        window.duration = duration;
                        deadlines.set(id, 0, duration, cx);
                    }
                    let aggregates = sentence.aggregates();
                    window.slide(aggregates, cx.elapsed);
                    window.add(
                        aggregates,
                        cx.elapsed,
                        &mut sample.words.iter().copied(),
                        &mut sample.texts.iter().cloned(),
                    );
                    let mut evaluate = || -> Outcome {
                        values.clear();
                        for (&aggregate, accumulator) in aggregates.iter().zip(&mut window.accumulators) {
                            values.push(accumulator.value(aggregate, window.len)?);
                        }
                        let message = sentence.judge(key, &bound, values, cx.now, !window.is_broken)?;
                        if !std::mem::replace(&mut window.is_broken, message.is_some())
                            && let Some(message) = message
                        {
                            cx.violate(sentence, key, &bound, Mark { line: 0, age }, message);
                        }
                        Ok(())
                    };
                    let evaluated = evaluate();
                    cx.report_fault(sentence, evaluated);
                    true
                },
            );
            Ok(Others::Unwanted)
        });
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        let Self { sentence, windows, deadlines, .. } = self;
        while let Some(deadline) = deadlines.next_missed(cx) {
            windows.visit_id(sentence, deadline.owner, cx, |Visit { id, value: window, .. }, cx| {
                window.slide(sentence.aggregates(), cx.elapsed);
                if window.len > 0 {
                    deadlines.set(id, 0, window.duration - (cx.elapsed - window.newest), cx);
                } else {
                    *window = Window { is_broken: window.is_broken, ..Window::default() };
                }
                window.len > 0 || window.is_broken
            });
        }
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        self.search.survey(&self.sentence, survey, self.windows.len(), 0);
    }
}

impl<S: Sentence> Resumable for Over<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let mut deadlines = self.deadlines.export();
        let item = |(id, key, age, window): (Id, S::Key, u64, &Window)| {
            let lengths = window.texts.iter().map(|text| text.len() as i64);
            let head = [window.is_broken.into(), window.duration, window.texts.len() as i64];
            let times = head.into_iter().chain(lengths).chain(window.words.iter().copied()).collect();
            let record = Some(window.texts.iter().flat_map(|text| text.iter().copied()).collect());
            Item::new(
                ItemKind::Window,
                key,
                Vec::new(),
                Timing { times, record, deadlines: deadlines(id), ..Timing::since(0, age) },
            )
        };
        self.search.export(self.windows.iter().map(item))
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        (self.windows, self.deadlines) = Default::default();
        for Item { key, timing: Timing { age, times, record, deadlines, .. }, .. } in items {
            let [is_broken, duration, count, rest @ ..] = &times[..] else { continue };
            let ((lengths, words), mut bytes) = (rest.split_at(*count as usize), record.as_deref().unwrap_or_default());
            let mut texts = lengths.iter().map(|&len| Text::new(bytes.split_off(..len as usize).unwrap_or_default()));
            let (mut window, mut words) = (
                Window { is_broken: *is_broken != 0, duration: *duration, ..Window::default() },
                words.iter().copied(),
            );
            while let Some(time) = words.next() {
                window.add(self.sentence.aggregates(), time, &mut words, &mut texts);
            }
            let id = self.windows.restore(&self.sentence, key, age, window, cx);
            self.deadlines.restore(id, &deadlines, cx);
        }
    }
}
