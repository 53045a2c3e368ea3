//! `before E require E2 [within D] [unless E3]`.
//!
//! Each E2 is remembered as a fact: the values that a later E will be compared with. An E3 deletes the facts that it
//! revokes. Where that depends on the later E, the E3 is remembered too, and the newer of the two decides.

use super::concurrency::{Doubt, Doubts};
use super::context::{Mark, Place};
use super::search::{Match, Others, Search};
use super::table::Id;
use super::timed_table::{Entry, Ids, TimedTable};
use super::{Checker, Clause, Context, Item, ItemKind, Point, Resumable, Sentence, SentenceItem, Snapshot, Survey};
use crate::out_of_line::OutOfLine;
use crate::value::Outcome;

pub struct Require<S: Sentence> {
    sentence: S,
    search: Search<S>,
    facts: TimedTable<S::Fact>,
    doubts: Doubts,
}

impl<S: Sentence> Require<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), facts: TimedTable::default(), doubts: Doubts::default() }
    }

    #[inline(always)]
    fn learn(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let Self { sentence, facts, doubts, .. } = self;
        facts.remove_found(
            #[inline(always)]
            |probe| sentence.revoke(event, cx.now, probe),
        )?;
        sentence.remember(
            event,
            cx.now,
            #[inline(always)]
            |fact| {
                let id = enter(sentence, facts, fact, cx);
                if !doubts.is_empty() {
                    settle(sentence, facts, id, doubts, cx);
                }
            },
        )
    }
}

/// Makes `fact` the newest. It keeps the latest stamp that it has had.
#[inline(always)]
fn enter<S: Sentence>(sentence: &S, facts: &mut TimedTable<S::Fact>, fact: S::Fact, cx: &mut Context) -> Id {
    let (hash, mut time) = (facts.table.hash(&fact), cx.stamp());
    if let Some(older) = facts.table.find(hash, |entry| entry.row == fact) {
        time = facts.table.get(older).map_or(time, |older| older.time.max(time));
        facts.remove(older);
    }
    let id = insert(sentence, facts, hash, Entry { row: fact, since: cx.mark(), time });
    if let Some(duration) = sentence.constant_duration() {
        facts.deadlines.set(id, 0, duration.saturating_add(cx.kept.skew), cx);
    }
    id
}

/// Drops the doubts that the new fact with this `id` settles.
#[inline(never)]
fn settle<S: Sentence>(sentence: &S, facts: &TimedTable<S::Fact>, id: Id, doubts: &mut Doubts, cx: &Context) {
    let (Some(Entry { row: fact, .. }), Some(interval)) = (facts.table.get(id), cx.interval) else { return };
    let mut keys = facts.table.index_keys();
    sentence.index_fact(fact, &mut keys);
    keys.push(fact);
    doubts.settle(keys.hashes(), interval, &|doubt| {
        let mut is_found = false;
        look_up(sentence, facts, doubt, &mut Vec::new())
            .iter()
            .for_each(|ids| ids.each(|found| is_found |= found == id));
        is_found
    });
}

/// The facts that would permit a doubtful event. It adds the hashes that it looks for to `hashes`.
#[inline(never)]
fn look_up<S: Sentence>(
    sentence: &S,
    facts: &TimedTable<S::Fact>,
    doubt: &Doubt,
    hashes: &mut Vec<u32>,
) -> Outcome<Ids> {
    let (key, bound) = doubt.row::<S>();
    facts.probe_noting(hashes, |probe| sentence.find_facts(Clause::Target, key, bound, doubt.now, probe))
}

/// Reports the current event, or has it wait for the records that are concurrent with it.
#[inline(never)]
fn refuse<S: Sentence>(
    sentence: &S,
    facts: &TimedTable<S::Fact>,
    found: Match<S>,
    doubts: &mut Doubts,
    cx: &mut Context,
) -> Outcome<Others> {
    let (Match { key, bound, .. }, since) = (&found, Mark { line: 0, ..found.start });
    let Some(interval) = cx.interval else {
        cx.violate(sentence, key, bound, since, format!("{} needs {}", cx.event_name(), sentence.describe(key, bound)));
        return Ok(Others::Unwanted);
    };
    let concurrent =
        sentence.can_revoke().then(|| cx.concurrent(sentence.site(), &sentence.names(key, bound))).flatten();
    let (row, place) = (Box::new((found.key, found.bound)), Place { concurrent, ..cx.place() });
    let (event, now) = (cx.event_name().into(), cx.now);
    add_doubt(sentence, facts, Doubt { row, event, now, interval, place, since, hashes: Vec::new() }, doubts, cx)?;
    Ok(Others::Wanted)
}

#[inline(never)]
fn add_doubt<S: Sentence>(
    sentence: &S,
    facts: &TimedTable<S::Fact>,
    doubt: Doubt,
    doubts: &mut Doubts,
    cx: &mut Context,
) -> Outcome {
    let mut hashes = Vec::new();
    look_up(sentence, facts, &doubt, &mut hashes)?;
    doubts.add(Doubt { hashes, ..doubt }, cx);
    Ok(())
}

#[inline(never)]
fn report_certain<S: Sentence>(sentence: &S, doubts: &mut Doubts, cx: &mut Context) {
    while let Some(mut doubt) = doubts.next_certain(cx) {
        let (place, row) = (std::mem::take(&mut doubt.place), doubt.row::<S>());
        let message = format!("{} needs {}", doubt.event, sentence.describe(&row.0, &row.1));
        cx.violate_earlier(place, sentence, row, doubt.since, message);
    }
}

#[inline(always)]
fn insert<S: Sentence>(sentence: &S, facts: &mut TimedTable<S::Fact>, hash: u64, entry: Entry<S::Fact>) -> Id {
    let mut keys = facts.table.index_keys();
    sentence.index_fact(&entry.row, &mut keys);
    facts.table.insert(hash, entry, &keys)
}

/// The newest fact of that clause which concerns this E, and whose stamp is not before `earliest`.
#[inline(always)]
fn newest<'f, S: Sentence>(
    sentence: &S,
    facts: &'f TimedTable<S::Fact>,
    clause: Clause,
    found: &Match<S>,
    earliest: Option<i64>,
    now: i64,
) -> Outcome<Option<&'f Entry<S::Fact>>> {
    let mut newest: Option<&Entry<S::Fact>> = None;
    facts
        .probe_from(
            earliest,
            #[inline(always)]
            |probe| sentence.find_facts(clause, &found.key, &found.bound, now, probe),
        )?
        .each(|id| {
            newest = facts
                .table
                .get(id)
                .filter(|entry| newest.is_none_or(|other| entry.since.age > other.since.age))
                .or(newest);
        });
    Ok(newest)
}

#[inline(always)]
fn is_permitted<S: Sentence>(
    sentence: &S,
    facts: &TimedTable<S::Fact>,
    found: &Match<S>,
    cx: &Context,
) -> Outcome<bool> {
    let Some(mut grant) = newest(sentence, facts, Clause::Target, found, None, cx.now)? else { return Ok(false) };
    if let Some(within) = sentence.within(&found.key, &found.bound, cx.now)?
        && let earliest = cx.stamp().saturating_sub(within)
        && grant.time < earliest
    {
        let Some(other) = late_grant(sentence, facts, found, (grant.time, earliest), cx)? else { return Ok(false) };
        grant = other;
    }
    let veto = newest(sentence, facts, Clause::Unless, found, None, cx.now)?;
    Ok(veto.is_none_or(|veto| veto.since.age < grant.since.age))
}

/// The newest fact has the stamp `newest_time`, which is before `earliest`. But it may have come late, so this looks for
/// a fact that came before it and has a stamp from `earliest` on.
#[cold]
#[inline(always)]
fn late_grant<'f, S: Sentence>(
    sentence: &S,
    facts: &'f TimedTable<S::Fact>,
    found: &Match<S>,
    (newest_time, earliest): (i64, i64),
    cx: &Context,
) -> Outcome<Option<&'f Entry<S::Fact>>> {
    sentence.out_of_line(move || {
        if newest_time.saturating_add(cx.kept.skew) < earliest {
            return Ok(None);
        }
        newest(sentence, facts, Clause::Target, found, Some(earliest), cx.now)
    })
}

impl<S: Sentence> Checker for Require<S> {
    type Event<'a> = S::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        let Self { sentence, search, facts, doubts } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |found, cx| {
                if is_permitted(sentence, facts, &found, cx)? {
                    return Ok(Others::Wanted);
                }
                refuse(sentence, facts, found, doubts, cx)
            },
        );
        let learnt = self.learn(event, cx);
        cx.report_fault(&self.sentence, learnt);
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        self.facts.expire(cx, |_, _, _| {});
        report_certain(&self.sentence, &mut self.doubts, cx);
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
        cx.reached = i64::MAX;
        report_certain(&self.sentence, &mut self.doubts, cx);
    }

    #[cold]
    fn survey(&self, survey: &mut Survey) {
        self.search.survey(&self.sentence, survey, self.facts.table.len(), 0);
    }
}

impl<S: Sentence> Resumable for Require<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let item = |(_, fact, timing): (_, &S::Fact, _)| {
            Item::new(ItemKind::Fact, S::Key::default(), vec![Point::Fact(fact.clone())], timing)
        };
        let doubt = |doubt: &Doubt| {
            let (key, bound) = doubt.row::<S>().clone();
            Item { bound, ..Item::new(ItemKind::Doubt, key, Vec::new(), doubt.timing()) }
        };
        let mut snapshot = self.search.export(self.facts.export().map(item));
        self.doubts.iter().for_each(|each| snapshot.items.push(doubt(each)));
        snapshot
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        (self.facts, self.doubts) = Default::default();
        for Item { key, bound, mut points, timing, .. } in items {
            let Some(Point::Fact(fact)) = points.pop() else {
                let doubt = Doubt::restored(Box::new((key, bound)), timing);
                let added = add_doubt(&self.sentence, &self.facts, doubt, &mut self.doubts, cx);
                cx.report_fault(&self.sentence, added);
                continue;
            };
            let hash = self.facts.table.hash(&fact);
            let id = insert(&self.sentence, &mut self.facts, hash, Entry::restored(fact, &timing, cx));
            self.facts.deadlines.restore(id, &timing.deadlines, cx);
        }
    }
}
