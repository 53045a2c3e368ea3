//! `after P forbid E [within D] [until E2]`.

use smallvec::SmallVec;

use super::obligations::{self, Obligations, Row};
use super::search::{Match, Others, Search};
use super::table::ascending;
use super::timed_table::{Entry, Ids, TimedTable};
use super::{
    Checker, Clause, Context, ItemKind, Mark, Resumable, Sentence, SentenceItem, Snapshot, Survey, merge_equal,
};
use crate::out_of_line::OutOfLine;
use crate::value::Outcome;

pub struct Forbid<S: Sentence> {
    sentence: S,
    search: Search<S>,
    open: Obligations<S>,
    overdue: Obligations<S>,
}

/// With `within`, many obligations can have the same values. Their times keep them out of one long chain in the table.
#[inline(always)]
fn hash<S: Sentence>(sentence: &S, rows: &Obligations<S>, row: (&S::Key, &S::Bound), time: i64) -> u64 {
    if sentence.is_timed() { rows.table.hash((row, time)) } else { rows.table.hash(row) }
}

#[inline]
fn keep_overdue<S: Sentence>(
    sentence: &S,
    overdue: &mut Obligations<S>,
    row: &Row<S>,
    since: Mark,
    due: i64,
    cx: &mut Context,
) {
    obligations::keep_overdue(sentence, overdue, hash(sentence, overdue, (&row.0, &row.1), due), (row, since), due, cx);
}

/// Opens an obligation, unless one with the same values is open already. With `within`, that must have the same stamp too.
#[inline(always)]
fn open<S: Sentence>(
    sentence: &S,
    (rows, overdue): (&mut Obligations<S>, &mut Obligations<S>),
    row: Row<S>,
    cx: &mut Context,
) -> Outcome {
    let (is_timed, time) = (sentence.is_timed(), cx.stamp());
    let hash = hash(sentence, rows, (&row.0, &row.1), time);
    if rows.table.find(hash, |entry| entry.row == row && (!is_timed || entry.time == time)).is_some() {
        return Ok(());
    }
    let (within, since) = (sentence.within(&row.0, &row.1, cx.now)?.map(|within| within.max(0)), cx.mark());
    if const { S::HAS_DURATION }
        && let Some(within) = within.filter(|&within| within < cx.lag)
    {
        keep_overdue(sentence, overdue, &row, since, time + within, cx);
        return Ok(());
    }
    let id = obligations::insert(sentence, rows, hash, Entry { row, since, time })?;
    if let Some(within) = within {
        rows.deadlines.set(id, 0, within - cx.lag, cx);
    }
    Ok(())
}

/// Reports the oldest of the `broken` obligations for each key.
#[inline]
fn report<S: Sentence>(sentence: &S, broken: [(&Obligations<S>, Ids); 2], cx: &mut Context) {
    let mut entries = Vec::new();
    broken.iter().for_each(|(rows, ids)| ids.each(|id| entries.extend(rows.table.get(id))));
    let order = ascending(entries.len(), &|at| entries[at].since.age);
    let mut oldest: SmallVec<[_; 1]> = order.into_iter().map(|at| entries[at]).collect();
    merge_equal(&mut oldest, |entry| &entry.row.0, |_, _| {});
    for Entry { row: (key, bound), since, .. } in oldest {
        let message = format!("{} is forbidden {}", cx.event_name(), sentence.describe(key, bound));
        cx.violate(sentence, key, bound, *since, message);
    }
}

impl<S: Sentence> Forbid<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), open: TimedTable::default(), overdue: TimedTable::default() }
    }

    #[inline(always)]
    fn settle(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let Self { sentence, open, overdue, .. } = self;
        let broken = open.probe(
            #[inline(always)]
            |probe| sentence.find_obligations(Clause::Target, event, cx.now, probe),
        )?;
        let mut broken_late = Ids::default();
        if const { S::HAS_DURATION } && sentence.is_timed() && cx.lag > 0 {
            broken_late = overdue.probe_from(Some(cx.stamp()), |probe| {
                sentence.find_obligations(Clause::Target, event, cx.now, probe)
            })?;
        }
        if !broken.is_empty() || !broken_late.is_empty() {
            sentence.out_of_line(|| report(sentence, [(open, broken), (overdue, broken_late)], cx));
        }
        if const { S::HAS_DURATION } && sentence.is_timed() && !overdue.is_empty() {
            overdue.remove_found(|probe| sentence.find_obligations(Clause::Limit, event, cx.now, probe))?;
        }
        open.remove_found(
            #[inline(always)]
            |probe| sentence.find_obligations(Clause::Limit, event, cx.now, probe),
        )
    }
}

impl<S: Sentence> Checker for Forbid<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let settled = self.settle(event, cx);
        cx.report_fault(&self.sentence, settled);
        let Self { sentence, search, open: rows, overdue } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |Match { key, bound, .. }, cx| open(sentence, (rows, overdue), (key, bound), cx).map(|()| Others::Wanted),
        );
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        let Self { sentence, open, overdue, .. } = self;
        if const { S::HAS_DURATION } && sentence.is_timed() {
            overdue.expire(cx, |_, _, _| {});
            open.expire(cx, |Entry { row, since, .. }, deadline, cx| {
                keep_overdue(sentence, overdue, row, *since, deadline.due, cx);
            });
        }
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        self.search.survey(&self.sentence, survey, self.open.table.len() + self.overdue.table.len(), 0);
        survey.lines(self.open.table.rows().chain(self.overdue.table.rows()).map(|entry| entry.since.line));
    }
}

impl<S: Sentence> Resumable for Forbid<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let items = |table, kind| obligations::export::<S>(table, kind).map(|(_, item)| item);
        let mut snapshot = self.search.export(items(&self.open, ItemKind::Waiting));
        snapshot.items.extend(items(&self.overdue, ItemKind::Overdue));
        snapshot
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        (self.open, self.overdue) = Default::default();
        for item in items {
            let table = if item.kind == ItemKind::Overdue { &mut self.overdue } else { &mut self.open };
            let time = item.timing.times.first().copied().unwrap_or(0);
            let hash = hash(&self.sentence, table, (&item.key, &item.bound), time);
            obligations::restore(&self.sentence, table, hash, item, cx);
        }
    }
}
