//! `after P expect E` and `after P forbid E`: obligations that wait for single events.

use std::collections::HashSet;

use super::ledger::{Entry, Ledger};
use super::replay::{Item, Remembered, Replayable};
use super::search::{Found, Held, Others, Search};
use super::{Checker, Clause, Context, Filing, Part, Probe, Trigger};
use crate::value::{Outcome, Value};

/// The right side of `expect` or `forbid`.
pub trait Waits: Trigger {
    /// Finds the obligations for which `event` is what that clause names.
    fn probe(
        &self,
        clause: Clause,
        event: &Self::Event<'_>,
        now: i64,
        probe: &mut Probe<(Self::Key, Self::Bound)>,
    ) -> Outcome;

    /// Files a new obligation in each index that `probe` uses.
    #[inline(always)]
    fn file(&self, _key: &Self::Key, _bound: &Self::Bound, _filing: &mut Filing) -> Outcome {
        Ok(())
    }

    #[inline(always)]
    fn within(&self, _key: &Self::Key, _bound: &Self::Bound, _now: i64) -> Outcome<Option<i64>> {
        Ok(None)
    }

    #[inline(always)]
    fn is_timed(&self) -> bool {
        false
    }
}

type Obligations<S> = Ledger<(<S as Part>::Key, <S as Part>::Bound)>;

/// Opens an obligation, unless one with the same values stands for it. With `by_time`, only one as old can.
#[inline(always)]
fn open<S: Waits>(
    sentence: &S,
    ledger: &mut Obligations<S>,
    Found { key, bound, .. }: Found<S>,
    by_time: bool,
    cx: &mut Context,
) -> Outcome<Others> {
    let (row, time) = ((key, bound), cx.elapsed);
    let hash = if by_time { ledger.table.hash((&row, time)) } else { ledger.table.hash(&row) };
    if ledger.table.find(hash, |entry| entry.row == row && (!by_time || entry.time == time)).is_none() {
        let within = sentence.within(&row.0, &row.1, cx.now)?;
        let mut filing = ledger.table.filing();
        sentence.file(&row.0, &row.1, &mut filing)?;
        let id = ledger.table.insert(hash, Entry { row, since: cx.mark(), time }, &filing);
        if let Some(duration) = within {
            ledger.deadlines.set(id, 0, duration, cx);
        }
    }
    Ok(Others::Wanted)
}

/// `after P expect E [within D] [by E2] [unless E3]`.
pub struct Expect<S: Waits> {
    sentence: S,
    search: Search<S>,
    open: Obligations<S>,
}

impl<S: Waits> Expect<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), open: Ledger::default() }
    }

    #[inline(always)]
    fn settle(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let Self { sentence, open, .. } = self;
        open.remove_found(
            #[inline(always)]
            |probe| sentence.probe(Clause::Target, event, cx.now, probe),
        )?;
        open.remove_found(
            #[inline(always)]
            |probe| sentence.probe(Clause::Unless, event, cx.now, probe),
        )?;
        open.probe(
            #[inline(always)]
            |probe| sentence.probe(Clause::Limit, event, cx.now, probe),
        )?
        .each(|id| {
            if let Some(Entry { row: (key, bound), since, .. }) = open.table.get(id) {
                let message = format!("expected {} before this {}", sentence.describe(key, bound), cx.event_name());
                cx.violate(sentence, key, bound, *since, message);
            }
            open.remove(id);
        });
        Ok(())
    }
}

impl<S: Waits> Checker for Expect<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let settled = self.settle(event, cx);
        cx.settle(&self.sentence, settled);
        let Self { sentence, search, open: ledger } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |found, cx| open(sentence, ledger, found, false, cx),
        );
    }

    fn expire(&mut self, cx: &mut Context) {
        self.open.expire(cx, |Entry { row: (key, bound), since, time }, cx| {
            let waited = cx.elapsed - time;
            let within = self.sentence.within(key, bound, cx.now - waited).ok().flatten().unwrap_or_default();
            let (wanted, within, waited) =
                (self.sentence.describe(key, bound), Value::Duration(within), Value::Duration(waited));
            let message = format!("expected {wanted} within {within}, but {waited} have passed");
            cx.violate(&self.sentence, key, bound, *since, message);
        });
    }

    fn finish(&mut self, cx: &mut Context) {
        let (sentence, table) = (&self.sentence, &self.open.table);
        cx.tally(sentence).exercised |= self.search.has_matched;
        if sentence.is_timed() {
            cx.tally(sentence).pending += table.len() as u64;
            return;
        }
        for entry in self.open.entries() {
            let (key, bound) = &entry.row;
            cx.left_open(sentence, key, bound, entry.since, || sentence.describe(key, bound));
        }
    }
}

/// `after P forbid E [within D] [until E2]`.
pub struct Forbid<S: Waits> {
    sentence: S,
    search: Search<S>,
    open: Obligations<S>,
}

impl<S: Waits> Forbid<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), open: Ledger::default() }
    }

    #[inline(always)]
    fn settle(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let Self { sentence, open, .. } = self;
        let broken = open.probe(
            #[inline(always)]
            |probe| sentence.probe(Clause::Target, event, cx.now, probe),
        )?;
        if !broken.is_empty() {
            let mut entries = Vec::new();
            broken.each(|id| entries.extend(open.table.get(id)));
            entries.sort_by_key(|entry| entry.since.age);
            let mut reported = HashSet::new();
            for Entry { row: (key, bound), since, .. } in entries {
                if reported.insert(key) {
                    let message = format!("{} is forbidden {}", cx.event_name(), sentence.describe(key, bound));
                    cx.violate(sentence, key, bound, *since, message);
                }
            }
        }
        open.remove_found(
            #[inline(always)]
            |probe| sentence.probe(Clause::Limit, event, cx.now, probe),
        )
    }
}

impl<S: Waits> Checker for Forbid<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let settled = self.settle(event, cx);
        cx.settle(&self.sentence, settled);
        let Self { sentence, search, open: ledger } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |found, cx| open(sentence, ledger, found, sentence.is_timed(), cx),
        );
    }

    fn expire(&mut self, cx: &mut Context) {
        self.open.expire(cx, |_, _| {});
    }

    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
    }
}

fn items<S: Waits>(search: &Search<S>, ledger: &Obligations<S>, is_open: bool) -> Vec<Held<S>> {
    let item = |Entry { row: (key, bound), since, .. }: &Entry<(S::Key, S::Bound)>| Item {
        is_open,
        ..Item::new(Remembered::Waiting, key.clone(), Vec::new()).opened(bound.clone(), since.line)
    };
    search.items().chain(ledger.entries().map(item)).collect()
}

fn restored<S: Waits>(
    sentence: &S,
    search: &mut Search<S>,
    mut items: Vec<Held<S>>,
    cx: &mut Context,
) -> Obligations<S> {
    search.restore(sentence, &mut items, cx);
    let mut ledger = Ledger::default();
    for Item { key, bound, .. } in items {
        let opened = open(sentence, &mut ledger, Found { key, bound, start: cx.mark() }, false, cx);
        cx.settle(sentence, opened.map(drop));
    }
    ledger
}

impl<S: Waits> Replayable for Expect<S> {
    type Item = Held<S>;

    fn items(&self) -> Vec<Self::Item> {
        items(&self.search, &self.open, true)
    }

    fn restore(&mut self, items: Vec<Self::Item>, cx: &mut Context) {
        self.open = restored(&self.sentence, &mut self.search, items, cx);
    }
}

impl<S: Waits> Replayable for Forbid<S> {
    type Item = Held<S>;

    fn items(&self) -> Vec<Self::Item> {
        items(&self.search, &self.open, false)
    }

    fn restore(&mut self, items: Vec<Self::Item>, cx: &mut Context) {
        self.open = restored(&self.sentence, &mut self.search, items, cx);
    }
}
