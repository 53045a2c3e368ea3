//! `after [each] P expect E [within D] [by E2] [unless E3]`.

use super::concurrency::{Interval, Partners};
use super::context::{Mark, Place};
use super::obligations::{self, Obligations, Row};
use super::search::{Match, Others, Search};
use super::table::Id;
use super::timed_table::{Entry, TimedTable};
use super::{
    Checker, Clause, Context, Item, ItemKind, Point, Probe, Resumable, Sentence, SentenceItem, Snapshot, Survey, Timing,
};
use crate::out_of_line::OutOfLine;
use crate::value::{Outcome, Value};

pub struct Expect<S: Sentence> {
    sentence: S,
    search: Search<S>,
    open: Obligations<S>,
    overdue: Overdue<S>,
    partners: Partners<S::Fact>,
}

/// Missed deadlines that an event with a late stamp may yet turn out to have met.
struct Overdue<S: Sentence> {
    rows: Obligations<S>,
    /// By the id of the row.
    misses: Vec<Miss>,
}

/// How a deadline was missed.
#[derive(Default)]
struct Miss {
    /// The record that moved the clock past it.
    place: Place,
    within: i64,
    waited: i64,
}

impl Miss {
    /// Adds it to the `timing` of its obligation.
    fn export(&self, timing: &mut Timing) {
        timing.times.extend([self.within, self.waited].into_iter().chain(self.place.time));
        timing.marks.push(Mark { line: self.place.line, age: 0 });
        timing.record.clone_from(&self.place.record);
    }

    /// `None` if the obligation with this `timing` is not overdue.
    fn restored(Timing { times, marks, record, .. }: &mut Timing) -> Option<Self> {
        let (&[_, within, waited, ..], &[_, Mark { line, .. }]) = (&times[..], &marks[..]) else { return None };
        let place = Place { line, record: record.take(), time: times.get(3).copied(), concurrent: None };
        Some(Self { place, within, waited })
    }
}

#[inline]
fn missed<S: Sentence>(sentence: &S, (key, bound): &Row<S>, within: i64, waited: i64) -> String {
    let (within, waited) = (Value::Duration(within), Value::Duration(waited));
    format!("expected {} within {within}, but {waited} have passed", sentence.describe(key, bound))
}

/// With `each`, many obligations can have the same values, and only an index finds them. Their ages keep them out of one
/// long chain in the table.
#[inline(always)]
fn hash<S: Sentence>(sentence: &S, rows: &Obligations<S>, row: (&S::Key, &S::Bound), age: impl FnOnce() -> u64) -> u64 {
    if sentence.is_each() { rows.table.hash(age()) } else { rows.table.hash(row) }
}

impl<S: Sentence> Overdue<S> {
    /// The clock has just passed the deadline of an obligation that began at `start`.
    #[cold]
    #[inline(always)]
    fn add(&mut self, sentence: &S, (row, since): (&Row<S>, Mark), start: i64, due: i64, cx: &mut Context) {
        sentence.out_of_line(move || {
            let (within, waited) = (due.saturating_sub(start), cx.elapsed.saturating_sub(start));
            let hash = hash(sentence, &self.rows, (&row.0, &row.1), || since.age);
            let Some(id) = obligations::keep_overdue(sentence, &mut self.rows, hash, (row, since), due, cx) else {
                return cx.at_deadline(due, |cx| {
                    cx.violate(sentence, &row.0, &row.1, since, missed(sentence, row, within, waited))
                });
            };
            self.note(id, Miss { place: cx.place(), within, waited });
        })
    }

    #[inline]
    fn note(&mut self, id: Id, miss: Miss) {
        self.misses.resize_with(self.misses.len().max(id.index() + 1), Miss::default);
        self.misses[id.index()] = miss;
    }

    #[inline]
    fn report(&mut self, sentence: &S, id: Id, cx: &mut Context) {
        if let Some(Entry { row, since, time: due }) = self.rows.table.get(id) {
            let Miss { place, within, waited } = std::mem::take(&mut self.misses[id.index()]);
            cx.at_deadline(*due, |cx| {
                cx.violate_earlier(place, sentence, row, *since, missed(sentence, row, within, waited))
            });
        }
        self.rows.remove(id);
    }

    /// Lets `event` meet or cancel the obligations that were not yet due at its own stamp. After `by`, none can be met.
    #[cold]
    #[inline(always)]
    fn settle(&mut self, sentence: &S, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        sentence.out_of_line(move || {
            for clause in [Clause::Target, Clause::Unless, Clause::Limit] {
                let earliest = (clause != Clause::Limit).then(|| cx.stamp());
                if earliest.is_some() && cx.lag == 0 || clause == Clause::Target && sentence.is_each() {
                    continue;
                }
                // Here several rows may have the same values, and a search by all values finds only one of them.
                loop {
                    let found = self
                        .rows
                        .probe_from(earliest, |probe| sentence.find_obligations(clause, event, cx.now, probe))?;
                    if found.is_empty() {
                        break;
                    }
                    found.each(
                        |id| if earliest.is_some() { self.rows.remove(id) } else { self.report(sentence, id, cx) },
                    );
                }
            }
            Ok(())
        })
    }

    /// Reports those that no event can meet any more.
    #[inline]
    fn confirm(&mut self, sentence: &S, cx: &mut Context) {
        let (clock, more) = ((cx.now, cx.elapsed), cx.silence.unwrap_or(0));
        (cx.now, cx.elapsed) = (cx.now.saturating_add(more), cx.elapsed.saturating_add(more));
        while let Some(deadline) = self.rows.deadlines.next_missed(cx) {
            self.report(sentence, deadline.owner, cx);
        }
        (cx.now, cx.elapsed) = clock;
    }

    /// Whether one with these values was still open at `time`.
    #[inline(always)]
    fn was_open(&self, row: &Row<S>, time: i64) -> bool {
        let table = &self.rows.table;
        table.find(table.hash(row), |entry| entry.row == *row && entry.time >= time).is_some()
    }
}

/// Opens an obligation, unless an earlier one with the same values stands for it.
#[inline(always)]
fn open<S: Sentence>(
    sentence: &S,
    (rows, overdue): (&mut Obligations<S>, &mut Overdue<S>),
    row: Row<S>,
    cx: &mut Context,
) -> Outcome {
    let hash = hash(sentence, rows, (&row.0, &row.1), || cx.mark().age);
    let (time, is_late) = (cx.stamp(), sentence.is_timed() && cx.lag > 0 && !sentence.is_each());
    match rows.table.find(hash, |entry| !sentence.is_each() && entry.row == row) {
        Some(id) if is_late && rows.table.get(id).is_some_and(|entry| entry.time > time) => rows.remove(id),
        Some(_) => return Ok(()),
        None => {}
    }
    let (within, since) = (sentence.within(&row.0, &row.1, cx.now)?.map(|within| within.max(0)), cx.mark());
    if is_late && overdue.was_open(&row, time) {
        return Ok(());
    } else if const { S::HAS_DURATION }
        && let Some(within) = within.filter(|&within| within < cx.lag)
    {
        overdue.add(sentence, (&row, since), time, time + within, cx);
        return Ok(());
    }
    let id = obligations::insert(sentence, rows, hash, Entry { row, since, time })?;
    if let Some(within) = within {
        rows.deadlines.set(id, 0, within - cx.lag, cx);
    }
    Ok(())
}

impl<S: Sentence> Expect<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        let overdue = Overdue { rows: TimedTable::default(), misses: Vec::new() };
        Self { sentence, search: Search::default(), open: TimedTable::default(), overdue, partners: Partners::new() }
    }

    /// Returns whether the event is used up, as one is by the obligation of an `each` that it meets.
    #[inline(always)]
    fn settle(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome<bool> {
        let (Self { sentence, open, overdue, .. }, mut is_used) = (self, false);
        if sentence.is_each() {
            let search = |probe: &mut Probe<_>| sentence.find_obligations(Clause::Target, event, cx.now, probe);
            is_used = cx.lag > 0 && overdue.rows.remove_oldest(Some(cx.stamp()), search)?
                || open.remove_oldest(None, search)?;
        } else {
            open.remove_found(
                #[inline(always)]
                |probe| sentence.find_obligations(Clause::Target, event, cx.now, probe),
            )?;
        }
        if const { S::HAS_DURATION } && sentence.is_timed() && !overdue.rows.is_empty() {
            overdue.settle(sentence, event, cx)?;
        }
        open.remove_found(
            #[inline(always)]
            |probe| sentence.find_obligations(Clause::Unless, event, cx.now, probe),
        )?;
        open.probe(
            #[inline(always)]
            |probe| sentence.find_obligations(Clause::Limit, event, cx.now, probe),
        )?
        .each(|id| {
            if let Some(Entry { row: (key, bound), since, .. }) = open.table.get(id) {
                let message = format!("expected {} before this {}", sentence.describe(key, bound), cx.event_name());
                cx.violate(sentence, key, bound, *since, message);
            }
            open.remove(id);
        });
        Ok(is_used)
    }
}

impl<S: Sentence> Checker for Expect<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let settled = self.settle(event, cx);
        let is_used = matches!(settled, Ok(true));
        cx.report_fault(&self.sentence, settled.map(drop));
        let Self { sentence, search, open: rows, overdue, partners } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |Match { key, bound, .. }, cx| match cx.interval.filter(|_| S::HAS_HISTORY) {
                Some(interval) if partners.meet(sentence, (&key, &bound), interval, cx)? => Ok(Others::Wanted),
                _ => open(sentence, (rows, overdue), (key, bound), cx).map(|()| Others::Wanted),
            },
        );
        if const { S::HAS_HISTORY }
            && let Some(interval) = cx.interval.filter(|_| !is_used)
        {
            let remembered = partners.remember(sentence, event, interval, cx);
            cx.report_fault(sentence, remembered);
        }
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        let Self { sentence, open, overdue, .. } = self;
        if const { S::HAS_DURATION } && sentence.is_timed() {
            overdue.confirm(sentence, cx);
            open.expire(cx, |Entry { row, since, time }, deadline, cx| {
                overdue.add(sentence, (row, *since), *time, deadline.due, cx);
            });
        }
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        let Self { sentence, search, open, overdue, .. } = self;
        cx.tally(sentence).exercised |= search.has_matched;
        if const { S::HAS_DURATION } && sentence.is_timed() {
            cx.tally(sentence).pending += open.table.len() as u64;
            let ids = overdue.rows.table.ids_by(|entry| entry.since.age);
            return ids.into_iter().for_each(|id| overdue.report(sentence, id, cx));
        }
        for Entry { row: (key, bound), since, .. } in open.entries() {
            cx.left_open(sentence, key, bound, *since, || sentence.describe(key, bound));
        }
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        let (open, overdue) = (&self.open.table, &self.overdue.rows.table);
        self.search.survey(&self.sentence, survey, 0, open.len() + overdue.len());
        survey.lines(open.rows().chain(overdue.rows()).map(|entry| entry.since.line));
    }
}

impl<S: Sentence> Resumable for Expect<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let open =
            obligations::export::<S>(&self.open, ItemKind::Waiting).map(|(_, item)| Item { is_open: true, ..item });
        let mut snapshot = self.search.export(open);
        if const { S::HAS_DURATION } {
            for (id, mut item) in obligations::export::<S>(&self.overdue.rows, ItemKind::Overdue) {
                self.overdue.misses[id.index()].export(&mut item.timing);
                snapshot.items.push(item);
            }
        }
        if const { S::HAS_HISTORY } {
            self.partners.each(&mut |fact, interval| {
                let (points, timing) =
                    (vec![Point::Fact(fact.clone())], Timing { times: interval.times(), ..Timing::default() });
                snapshot.items.push(Item::new(ItemKind::Partner, S::Key::default(), points, timing));
            });
        }
        snapshot
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        (self.open, self.overdue.rows) = Default::default();
        self.partners = Partners::new();
        for mut item in items {
            if let Some(Point::Fact(fact)) = item.points.pop() {
                self.partners.add(fact, Interval::of(&item.timing.times), cx);
                continue;
            }
            let miss = Miss::restored(&mut item.timing);
            let rows = if miss.is_some() { &mut self.overdue.rows } else { &mut self.open };
            let hash = hash(&self.sentence, rows, (&item.key, &item.bound), || item.timing.age);
            if let Some((id, miss)) = obligations::restore(&self.sentence, rows, hash, item, cx).zip(miss) {
                self.overdue.note(id, miss);
            }
        }
    }
}
