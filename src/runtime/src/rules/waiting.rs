//! What `after P expect E` and `after P forbid E` share: obligations that wait for single events.
//!
//! A bound is measured between the events' own stamps, and a stamp may be behind the clock by the allowed skew. So an
//! obligation whose deadline the clock has passed is kept for that much longer, as *overdue*, in a table of its own
//! that events in order need not look at.

use super::context::Mark;
use super::ledger::{Entry, Ledger};
use super::replay::{Item, Remembered};
use super::search::{Held, Search};
use super::table::Id;
use super::{Clause, Context, Filing, Part, Probe, Trigger};
use crate::value::Outcome;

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

/// The values of one obligation.
pub(super) type Row<S> = (<S as Part>::Key, <S as Part>::Bound);

pub(super) type Obligations<S> = Ledger<Row<S>>;

/// Adds an obligation under `hash`.
#[inline(always)]
pub(super) fn insert<S: Waits>(
    sentence: &S,
    ledger: &mut Obligations<S>,
    hash: u64,
    entry: Entry<Row<S>>,
) -> Outcome<Id> {
    let mut filing = ledger.table.filing();
    sentence.file(&entry.row.0, &entry.row.1, &mut filing)?;
    Ok(ledger.table.insert(hash, entry, &filing))
}

/// Keeps an obligation that was `due` until no event can have a stamp that early. `None` if that is so already.
pub(super) fn keep_overdue<S: Waits>(
    sentence: &S,
    overdue: &mut Obligations<S>,
    (row, since): (&Row<S>, Mark),
    due: i64,
    cx: &mut Context,
) -> Option<Id> {
    let left = due.saturating_add(cx.kept.skew).saturating_sub(cx.elapsed);
    if left < 0 || cx.silence.is_some() {
        return None;
    }
    let id = insert(sentence, overdue, overdue.table.hash(row), Entry { row: row.clone(), since, time: due });
    let id = id.map_err(|fault| cx.settle(sentence, Err(fault))).ok()?;
    overdue.deadlines.set(id, 0, left, cx);
    Some(id)
}

pub(super) fn items<S: Waits>(search: &Search<S>, ledger: &Obligations<S>, is_open: bool) -> Vec<Held<S>> {
    let item = |Entry { row: (key, bound), since, .. }: &Entry<Row<S>>| Item {
        is_open,
        ..Item::new(Remembered::Waiting, key.clone(), Vec::new()).opened(bound.clone(), since.line)
    };
    search.items().chain(ledger.entries().map(item)).collect()
}

pub(super) fn restored<S: Waits>(
    sentence: &S,
    search: &mut Search<S>,
    mut items: Vec<Held<S>>,
    cx: &mut Context,
) -> Obligations<S> {
    search.restore(sentence, &mut items, cx);
    let mut ledger = Obligations::<S>::default();
    for Item { key, bound, .. } in items {
        let (row, since) = ((key, bound), cx.mark());
        let hash = ledger.table.hash(&row);
        if ledger.table.find(hash, |entry| entry.row == row).is_none() {
            let inserted = insert(sentence, &mut ledger, hash, Entry { row, since, time: 0 });
            cx.settle(sentence, inserted.map(drop));
        }
    }
    ledger
}
