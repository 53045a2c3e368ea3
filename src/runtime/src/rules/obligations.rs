//! What `after P expect E` and `after P forbid E` share: obligations that wait for single events.
//!
//! A bound is measured between the events' own stamps, and a stamp may be behind the clock by the allowed skew. So an
//! obligation whose deadline the clock has passed is kept for that much longer, as *overdue*, in a table of its own
//! that events in order need not look at.

use super::context::Mark;
use super::table::Id;
use super::timed_table::{Entry, TimedTable};
use super::{Context, Item, ItemKind, Part, Sentence, SentenceItem};
use crate::value::Outcome;

/// The values of one obligation.
pub(super) type Row<S> = (<S as Part>::Key, <S as Part>::Bound);

pub(super) type Obligations<S> = TimedTable<Row<S>>;

/// Adds an obligation under `hash`.
#[inline(always)]
pub(super) fn insert<S: Sentence>(
    sentence: &S,
    rows: &mut Obligations<S>,
    hash: u64,
    entry: Entry<Row<S>>,
) -> Outcome<Id> {
    let mut keys = rows.table.index_keys();
    sentence.index_obligation(&entry.row.0, &entry.row.1, &mut keys)?;
    Ok(rows.table.insert(hash, entry, &keys))
}

/// Keeps an obligation that was `due` under `hash`, until no event can have a stamp that early. `None` if that is so
/// already.
#[inline]
pub(super) fn keep_overdue<S: Sentence>(
    sentence: &S,
    overdue: &mut Obligations<S>,
    hash: u64,
    (row, since): (&Row<S>, Mark),
    due: i64,
    cx: &mut Context,
) -> Option<Id> {
    let left = due.saturating_add(cx.kept.skew).saturating_sub(cx.elapsed);
    if left < 0 || cx.silence.is_some() {
        return None;
    }
    let id = insert(sentence, overdue, hash, Entry { row: row.clone(), since, time: due });
    let id = id.map_err(|fault| cx.report_fault(sentence, Err(fault))).ok()?;
    overdue.deadlines.set(id, 0, left, cx);
    Some(id)
}

/// The obligations of a table, oldest first.
pub(super) fn export<S: Sentence>(
    table: &Obligations<S>,
    kind: ItemKind,
) -> impl Iterator<Item = (Id, SentenceItem<S>)> {
    table.export().map(move |(id, (key, bound), timing)| {
        (id, Item { bound: bound.clone(), ..Item::new(kind, key.clone(), Vec::new(), timing) })
    })
}

/// Puts an exported obligation back, under `hash`.
pub(super) fn restore<S: Sentence>(
    sentence: &S,
    table: &mut Obligations<S>,
    hash: u64,
    Item { key, bound, timing, .. }: SentenceItem<S>,
    cx: &mut Context,
) -> Option<Id> {
    let inserted = insert(sentence, table, hash, Entry::restored((key, bound), &timing, cx));
    let id = inserted.map_err(|fault| cx.report_fault(sentence, Err(fault))).ok()?;
    table.deadlines.restore(id, &timing.deadlines, cx);
    Some(id)
}
