//! Splits a guard into what an index can answer and what must be tested row by row.
//!
//! The rows are obligations, facts, or the runs of a trigger that wait in a repeat. An index passes over rows, and so over
//! the faults that their tests would have had. The two ways of splitting differ in how they treat that:
//!
//! - [`Split::for_table`] defines what the sentence means, since every engine finds obligations and facts in this way. It
//!   may move a test ahead of one that can fail. Its result is hashed into saved states, so it must not change.
//! - [`Split::for_runs`] only saves time. The guard is still evaluated in order on each run that is found, and a run must
//!   be found if that would fault. So it moves nothing ahead of a test that can fail for some runs.

use super::{Comparison, Expr, ExprKind, Slot, Type};

/// One side of an inequality, as the runtime's [`Rank`](tracemon_runtime::rules::Rank) takes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Rank {
    pub value: Expr,
    pub is_reversed: bool,
    pub is_inclusive: bool,
}

#[derive(Default)]
pub(crate) struct Split {
    /// The tests that are the same for all rows.
    pub filter: Vec<Expr>,
    /// What a hash can find. Each has the side of the row, and then that of the event.
    pub equalities: Vec<(Expr, Expr)>,
    /// An ordered index can answer the inequalities among these; see [`ranks`].
    pub rest: Vec<Expr>,
}

/// Whether it is a name of the key, or one that the left side has bound.
pub(crate) fn is_name(slot: Slot) -> bool {
    matches!(slot, Slot::Key(_) | Slot::Bound(_))
}

pub(crate) fn is_register(slot: Slot) -> bool {
    matches!(slot, Slot::Register(_))
}

impl Split {
    /// A test that can fail is never moved ahead of another, which may be what guards it. With `is_past`, the event comes
    /// before the names, and `now` is the clock at the later event.
    pub fn for_table(guard: &[Expr], is_past: bool) -> Self {
        let mut split = Self::default();
        for test in guard {
            let may_move = |expr: &Expr| !expr.can_fail() || split.rest.is_empty();
            let sides = match (&test.kind, &test.operands[..]) {
                (ExprKind::Compare(Comparison::Equal), [a, b]) => vec![(a, b), (b, a)],
                _ => Vec::new(),
            };
            let is_findable = |(names, event): &(&Expr, &Expr)| {
                !names.reads_event_or_clock() && !event.reads(is_name) && may_move(names) && may_move(event)
            };
            if is_past && test.any(&mut |expr| expr.kind == ExprKind::Now) {
                split.rest.push(test.clone());
            } else if !test.reads(is_name) && may_move(test) && (!test.can_fail() || split.equalities.is_empty()) {
                split.filter.push(test.clone());
            } else if let Some((names, event)) = sides.into_iter().find(is_findable) {
                split.equalities.push((names.clone(), event.clone()));
            } else {
                split.rest.push(test.clone());
            }
        }
        split
    }

    pub fn for_runs(guard: &[Expr]) -> Self {
        let (mut split, mut may_move) = (Self::default(), true);
        for test in guard {
            match sides(test, is_register) {
                _ if may_move && !test.reads(is_register) => {
                    split.filter.push(test.clone());
                    continue;
                }
                Some((row, Comparison::Equal, other)) if may_move => {
                    split.equalities.push((row.clone(), other.clone()))
                }
                _ => split.rest.push(test.clone()),
            }
            may_move &= !test.can_fail();
        }
        split
    }
}

/// `test` as a side that reads only what a row stores, a comparison, and a side that reads none of that.
pub(crate) fn sides(test: &Expr, is_stored: fn(Slot) -> bool) -> Option<(&Expr, Comparison, &Expr)> {
    let (&ExprKind::Compare(comparison), [left, right]) = (&test.kind, &test.operands[..]) else { return None };
    let is_foreign = |expr: &Expr| match expr.kind {
        ExprKind::Read(slot) => !is_stored(slot) && !matches!(slot, Slot::Local(_)),
        _ => expr.kind == ExprKind::Now,
    };
    [(left, comparison, right), (right, comparison.mirrored(), left)]
        .into_iter()
        .find(|(row, _, other)| row.reads(is_stored) && !row.any(&mut |it| is_foreign(it)) && !other.reads(is_stored))
}

/// The ranks of a row and the limits of a search, for the first two inequalities among `tests`. None is taken from
/// behind another test that can fail, since a row that the index passes over must have had no fault to report.
pub(crate) fn ranks(tests: &[Expr], is_stored: fn(Slot) -> bool) -> (Vec<Rank>, Vec<Rank>) {
    let inequality = |test| {
        let (row, comparison, other) = sides(test, is_stored)?;
        let (is_reversed, is_inclusive) = match comparison {
            Comparison::Equal | Comparison::NotEqual => return None,
            Comparison::Less => (false, false),
            Comparison::LessOrEqual => (false, true),
            Comparison::Greater => (true, false),
            Comparison::GreaterOrEqual => (true, true),
        };
        let rank = |value: &Expr, is_inclusive| Rank { value: value.clone(), is_reversed, is_inclusive };
        matches!(row.ty.plain(), Type::Int | Type::Time | Type::Duration | Type::Float | Type::Str)
            .then(|| (rank(row, true), rank(other, is_inclusive)))
    };
    let usable = tests.iter().take_while(|&test| !test.can_fail() || inequality(test).is_some());
    usable.filter_map(inequality).take(2).unzip()
}
