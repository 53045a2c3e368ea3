//! `before E require E2 [within D] [unless E3]`.
//!
//! Each E2 is remembered as a fact: the values that a later E will be compared with. An E3 deletes the facts that it
//! revokes. Where that depends on the later E, the E3 is remembered too, and the newer of the two decides.

use super::context::Mark;
use super::search::{Found, Others, Search};
use super::table::Id;
use super::timed_table::{Entry, TimedTable};
use super::{Checker, Clause, Context, Item, ItemKind, Point, Resumable, Sentence, SentenceItem, Snapshot};
use crate::out_of_line::OutOfLine;
use crate::value::Outcome;

/// `before E require E2 [within D] [unless E3]`.
pub struct Require<S: Sentence> {
    sentence: S,
    search: Search<S>,
    facts: TimedTable<S::Fact>,
}

impl<S: Sentence> Require<S> {
    #[inline]
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), facts: TimedTable::default() }
    }

    #[inline(always)]
    fn learn(&mut self, event: &S::Event<'_>, cx: &mut Context) -> Outcome {
        let Self { sentence, facts, .. } = self;
        facts.remove_found(
            #[inline(always)]
            |probe| sentence.revoke(event, cx.now, probe),
        )?;
        sentence.remember(
            event,
            cx.now,
            #[inline(always)]
            |fact| enter(sentence, facts, fact, cx),
        )
    }
}

/// Makes `fact` the newest. It keeps the latest stamp that it has had.
#[inline(always)]
fn enter<S: Sentence>(sentence: &S, facts: &mut TimedTable<S::Fact>, fact: S::Fact, cx: &mut Context) {
    let (hash, mut time) = (facts.table.hash(&fact), cx.stamp());
    if let Some(older) = facts.table.find(hash, |entry| entry.row == fact) {
        time = facts.table.get(older).map_or(time, |older| older.time.max(time));
        facts.remove(older);
    }
    let id = insert(sentence, facts, hash, Entry { row: fact, since: cx.mark(), time });
    if let Some(duration) = sentence.constant_duration() {
        facts.deadlines.set(id, 0, duration.saturating_add(cx.kept.skew), cx);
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
    found: &Found<S>,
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
    found: &Found<S>,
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

/// A fact with a stamp from `earliest` on, though the newest has the earlier stamp `newest_time`. The newest may have
/// been late, by as much as the skew.
#[cold]
#[inline(always)]
fn late_grant<'f, S: Sentence>(
    sentence: &S,
    facts: &'f TimedTable<S::Fact>,
    found: &Found<S>,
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
        let Self { sentence, search, facts } = self;
        search.step(
            sentence,
            event,
            cx,
            #[inline(always)]
            |found, cx| {
                if is_permitted(sentence, facts, &found, cx)? {
                    return Ok(Others::Wanted);
                }
                let Found { key, bound, start } = found;
                let message = format!("{} needs {}", cx.event_name(), sentence.describe(&key, &bound));
                cx.violate(sentence, &key, &bound, Mark { line: 0, ..start }, message);
                Ok(Others::Unwanted)
            },
        );
        let learnt = self.learn(event, cx);
        cx.settle(&self.sentence, learnt);
    }

    #[inline]
    fn expire(&mut self, cx: &mut Context) {
        self.facts.expire(cx, |_, _, _| {});
    }

    #[inline]
    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
    }
}

impl<S: Sentence> Resumable for Require<S> {
    type Item = SentenceItem<S>;

    fn export(&self) -> Snapshot<Self::Item> {
        let item = |(_, fact, timing): (_, &S::Fact, _)| {
            Item::new(ItemKind::Fact, S::Key::default(), vec![Point::Fact(fact.clone())], timing)
        };
        self.search.export(self.facts.export().map(item))
    }

    fn restore(&mut self, Snapshot { mut items, is_exercised }: Snapshot<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, is_exercised, cx);
        self.facts = TimedTable::default();
        for Item { mut points, timing, .. } in items {
            let Some(Point::Fact(fact)) = points.pop() else { continue };
            let hash = self.facts.table.hash(&fact);
            let id = insert(&self.sentence, &mut self.facts, hash, Entry::restored(fact, &timing, cx));
            self.facts.deadlines.restore(id, &timing.deadlines, cx);
        }
    }
}
