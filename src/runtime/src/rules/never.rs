//! `never P`: each match of P is a violation.

use super::search::{Match, Others, Search};
use super::{Checker, Context, Resumable, Sentence, SentenceItem, Snapshot, Survey};

pub struct Never<S: Sentence> {
    sentence: S,
    search: Search<S>,
}

impl<S: Sentence> Never<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default() }
    }
}

impl<S: Sentence> Checker for Never<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let sentence = &self.sentence;
        self.search.step(sentence, event, cx, |Match { key, bound, start }, cx| {
            cx.violate(sentence, &key, &bound, start, sentence.describe(&key, &bound));
            Ok(Others::Unwanted)
        });
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        self.search.survey(&self.sentence, survey, 0, 0);
    }
}

impl<S: Sentence> Resumable for Never<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        self.search.export([].into_iter())
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
    }
}
