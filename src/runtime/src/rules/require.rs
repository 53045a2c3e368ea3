//! `before E require E2 [within D] [unless E3]`.
//!
//! Each E2 is remembered as a fact: the values that a later E will be compared with. An E3 deletes the facts that it
//! revokes. Where that depends on the later E, the E3 is remembered too, and the newer of the two decides.

use std::hash::Hash;

use super::context::Mark;
use super::ledger::{Entry, Ledger};
use super::replay::{Item, Remembered, Replayable};
use super::search::{Found, Held, Others, Search};
use super::{Checker, Clause, Context, Filing, Probe, Trigger};
use crate::value::Outcome;

/// The right side of `require`.
pub trait Recalls: Trigger {
    type Fact: Eq + Hash;

    /// Gives the facts that `event` establishes: those of an E3 first.
    fn remember(&self, event: &Self::Event<'_>, now: i64, fact: impl FnMut(Self::Fact)) -> Outcome;

    /// Finds the facts that `event` revokes.
    #[inline(always)]
    fn revoke(&self, _event: &Self::Event<'_>, _now: i64, _probe: &mut Probe<Self::Fact>) -> Outcome {
        Ok(())
    }

    /// Finds the newest facts of that clause which concern this E.
    fn recall(
        &self,
        clause: Clause,
        key: &Self::Key,
        bound: &Self::Bound,
        now: i64,
        probe: &mut Probe<Self::Fact>,
    ) -> Outcome;

    /// Files a new fact in each index that the probes use.
    #[inline(always)]
    fn file(&self, _fact: &Self::Fact, _filing: &mut Filing) {}

    #[inline(always)]
    fn within(&self, _key: &Self::Key, _bound: &Self::Bound, _now: i64) -> Outcome<Option<i64>> {
        Ok(None)
    }

    /// D, if it is constant: no older fact can matter.
    #[inline(always)]
    fn lifetime(&self) -> Option<i64> {
        None
    }
}

/// `before E require E2 [within D] [unless E3]`.
pub struct Require<S: Recalls> {
    sentence: S,
    search: Search<S>,
    facts: Ledger<S::Fact>,
}

impl<S: Recalls> Require<S> {
    pub fn new(sentence: S, _cx: &mut Context) -> Self {
        Self { sentence, search: Search::default(), facts: Ledger::default() }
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
fn enter<S: Recalls>(sentence: &S, facts: &mut Ledger<S::Fact>, fact: S::Fact, cx: &mut Context) {
    let (hash, mut time) = (facts.table.hash(&fact), cx.stamp());
    if let Some(older) = facts.table.find(hash, |entry| entry.row == fact) {
        time = facts.table.get(older).map_or(time, |older| older.time.max(time));
        facts.remove(older);
    }
    let mut filing = facts.table.filing();
    sentence.file(&fact, &mut filing);
    let id = facts.table.insert(hash, Entry { row: fact, since: cx.mark(), time }, &filing);
    if let Some(duration) = sentence.lifetime() {
        facts.deadlines.set(id, 0, duration.saturating_add(cx.kept.skew), cx);
    }
}

/// The newest fact of that clause which concerns this E, and whose stamp is not before `earliest`.
#[inline(always)]
fn newest<'f, S: Recalls>(
    sentence: &S,
    facts: &'f Ledger<S::Fact>,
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
            |probe| sentence.recall(clause, &found.key, &found.bound, now, probe),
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
fn is_permitted<S: Recalls>(sentence: &S, facts: &Ledger<S::Fact>, found: &Found<S>, cx: &Context) -> Outcome<bool> {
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
fn late_grant<'f, S: Recalls>(
    sentence: &S,
    facts: &'f Ledger<S::Fact>,
    found: &Found<S>,
    (newest_time, earliest): (i64, i64),
    cx: &Context,
) -> Outcome<Option<&'f Entry<S::Fact>>> {
    if newest_time.saturating_add(cx.kept.skew) < earliest {
        return Ok(None);
    }
    newest(sentence, facts, Clause::Target, found, Some(earliest), cx.now)
}

impl<S: Recalls> Checker for Require<S> {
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

    fn expire(&mut self, cx: &mut Context) {
        self.facts.expire(cx, |_, _, _| {});
    }

    fn finish(&mut self, cx: &mut Context) {
        cx.tally(&self.sentence).exercised |= self.search.has_matched;
    }
}

impl<S: Recalls<Fact = <S as Trigger>::Run>> Replayable for Require<S> {
    type Item = Held<S>;

    fn items(&self) -> Vec<Self::Item> {
        let facts =
            self.facts.entries().map(|entry| Item::new(Remembered::Fact, S::Key::default(), vec![entry.row.clone()]));
        self.search.items().chain(facts).collect()
    }

    fn restore(&mut self, mut items: Vec<Self::Item>, cx: &mut Context) {
        self.search.restore(&self.sentence, &mut items, cx);
        self.facts = Ledger::default();
        items
            .into_iter()
            .flat_map(|item| item.points)
            .for_each(|fact| enter(&self.sentence, &mut self.facts, fact, cx));
    }
}
