//! `after P forbid E [within D] [until E2]`.

use std::collections::HashSet;

use super::ledger::{Entry, Ids, Ledger};
use super::replay::Replayable;
use super::search::{Found, Held, Others, Search};
use super::waiting::{self, Obligations, Row};
use super::{Checker, Clause, Context, Waits};
use crate::value::Outcome;

pub struct Forbid<S: Waits> {
    sentence: S,
    search: Search<S>,
    open: Obligations<S>,
    overdue: Obligations<S>,
}

/// Opens an obligation, unless one with the same values stands for it. With `within`, only one as old can.
#[inline(always)]
fn open<S: Waits>(
    sentence: &S,
    (ledger, overdue): (&mut Obligations<S>, &mut Obligations<S>),
    row: Row<S>,
    cx: &mut Context,
) -> Outcome {
    let (is_timed, time) = (sentence.is_timed(), cx.stamp());
    let hash = if is_timed { ledger.table.hash((&row, time)) } else { ledger.table.hash(&row) };
    if ledger.table.find(hash, |entry| entry.row == row && (!is_timed || entry.time == time)).is_some() {
        return Ok(());
    }
    let (within, since) = (sentence.within(&row.0, &row.1, cx.now)?.map(|within| within.max(0)), cx.mark());
    if let Some(within) = within.filter(|&within| within < cx.lag) {
        waiting::keep_overdue(sentence, overdue, (&row, since), time + within, cx);
        return Ok(());
    }
    let id = waiting::insert(sentence, ledger, hash, Entry { row, since, time })?;
    if let Some(within) = within {
        ledger.deadlines.set(id, 0, within - cx.lag, cx);
    }
    Ok(())
}

impl<S: Waits> Forbid<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), open: Ledger::default(), overdue: Ledger::default() }
    }

    #[inline(always)]
    fn settle(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let Self { sentence, open, overdue, .. } = self;
        let broken = open.probe(
            #[inline(always)]
            |probe| sentence.probe(Clause::Target, event, cx.now, probe),
        )?;
        let mut broken_late = Ids::default();
        if sentence.is_timed() && cx.lag > 0 {
            broken_late =
                overdue.probe_from(Some(cx.stamp()), |probe| sentence.probe(Clause::Target, event, cx.now, probe))?;
        }
        if !broken.is_empty() || !broken_late.is_empty() {
            let mut entries = Vec::new();
            broken.each(|id| entries.extend(open.table.get(id)));
            broken_late.each(|id| entries.extend(overdue.table.get(id)));
            entries.sort_by_key(|entry| entry.since.age);
            let mut reported = HashSet::new();
            for Entry { row: (key, bound), since, .. } in entries {
                if reported.insert(key) {
                    let message = format!("{} is forbidden {}", cx.event_name(), sentence.describe(key, bound));
                    cx.violate(sentence, key, bound, *since, message);
                }
            }
        }
        if sentence.is_timed() && !overdue.is_empty() {
            overdue.remove_found(|probe| sentence.probe(Clause::Limit, event, cx.now, probe))?;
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
        let Self { sentence, search, open: ledger, overdue } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |Found { key, bound, .. }, cx| open(sentence, (ledger, overdue), (key, bound), cx).map(|()| Others::Wanted),
        );
    }

    fn expire(&mut self, cx: &mut Context) {
        let Self { sentence, open, overdue, .. } = self;
        if sentence.is_timed() {
            overdue.expire(cx, |_, _, _| {});
            open.expire(cx, |Entry { row, since, .. }, deadline, cx| {
                waiting::keep_overdue(sentence, overdue, (row, *since), deadline.due, cx);
            });
        }
    }

    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
    }
}

impl<S: Waits> Replayable for Forbid<S> {
    type Item = Held<S>;

    fn items(&self) -> Vec<Self::Item> {
        waiting::items(&self.search, &self.open, false)
    }

    fn restore(&mut self, items: Vec<Self::Item>, cx: &mut Context) {
        self.open = waiting::restored(&self.sentence, &mut self.search, items, cx);
    }
}
