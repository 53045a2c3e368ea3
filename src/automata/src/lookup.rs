//! Plans how an event finds the obligations or the facts that it concerns.
//!
//! A letter's guard is split three ways: what the event alone must satisfy; equalities between something of the event
//! and something of the sentence's names, which a hash can find; and the rest, which is tested row by row.

use tracemon_runtime::rules::Clause;

use super::construct::Letter;
use super::{Expr, ExprKind, Fact, Lookup, ObligationTable, Pick, Probe, Slot, position_or_push};
use crate::Comparison;

#[derive(Default)]
struct Split {
    filter: Vec<Expr>,
    /// The side of the names, and the side of the event.
    equalities: Vec<(Expr, Expr)>,
    rest: Vec<Expr>,
}

fn reads_names(expr: &Expr) -> bool {
    expr.reads(|slot| matches!(slot, Slot::Key(_) | Slot::Bound(_)))
}

/// A test that can fail is never moved ahead of another, which may be what guards it. With `is_past`, the event comes
/// before the names, and `now` is the clock at the later event.
fn split(letter: &Letter, is_past: bool) -> Split {
    let mut split = Split::default();
    for test in &letter.guard {
        let may_move = |expr: &Expr| !expr.can_fail() || split.rest.is_empty();
        let sides = match (&test.kind, &test.operands[..]) {
            (ExprKind::Compare(Comparison::Equal), [a, b]) => vec![(a, b), (b, a)],
            _ => Vec::new(),
        };
        let is_findable = |(names, event): &(&Expr, &Expr)| {
            !names.is_of_the_moment() && !reads_names(event) && may_move(names) && may_move(event)
        };
        if is_past && test.any(&mut |expr| expr.kind == ExprKind::Now) {
            split.rest.push(test.clone());
        } else if !reads_names(test) && may_move(test) && (!test.can_fail() || split.equalities.is_empty()) {
            split.filter.push(test.clone());
        } else if let Some((names, event)) = sides.into_iter().find(is_findable) {
            split.equalities.push((names.clone(), event.clone()));
        } else {
            split.rest.push(test.clone());
        }
    }
    split
}

impl Split {
    /// Whether rows must be tested one by one.
    fn scans(&self) -> bool {
        self.rest.iter().any(reads_names)
    }

    fn event_side(&self, names: &Expr) -> Option<Expr> {
        self.equalities.iter().find(|equality| equality.0 == *names).map(|equality| equality.1.clone())
    }

    fn tests(&self) -> Vec<Expr> {
        let equalities = self.equalities.iter().map(|(names, event)| Expr::equal(event.clone(), names.clone()));
        equalities.chain(self.rest.iter().cloned()).collect()
    }
}

/// Whether the rows for this letter cannot be found by equality alone.
pub fn scans(letter: &Letter) -> bool {
    split(letter, false).scans()
}

/// Plans `expect` or `forbid`. `row` reads the key and the bound names, in order.
/// With `may_repeat`, several rows may have the same values, as in `after each` and in a timed `forbid`.
pub fn obligations(row: &[Expr], letters: &[(Clause, Letter)], may_repeat: bool, is_forbid: bool) -> ObligationTable {
    let mut table = ObligationTable::default();
    for (clause, letter) in letters {
        let split = split(letter, false);
        let whole_row: Option<Vec<Expr>> = row.iter().map(|name| split.event_side(name)).collect();
        let (pick, values) =
            whole_row.filter(|_| !may_repeat).map(|values| (Pick::Exact, values)).unwrap_or_else(|| {
                let mut equalities = split.equalities.clone();
                equalities.sort_by_key(|equality| row.iter().position(|name| *name == equality.0));
                let (names, values) = equalities.into_iter().unzip();
                let index = position_or_push(&mut table.indexes, names);
                let takes_one = *clause == Clause::Target && if is_forbid { letter.way.is_whole() } else { may_repeat };
                (if takes_one { Pick::Oldest(index) } else { Pick::All(index) }, values)
            });
        let lookup = Lookup { pick, values, test: split.tests() };
        table.probes.push(Probe { clause: *clause, event: letter.event, filter: split.filter, lookup });
    }
    table
}

/// Plans `require`.
pub fn history(letters: &[(Clause, Letter)]) -> Vec<Fact> {
    let of =
        |wanted| letters.iter().filter(move |each| each.0 == wanted).map(|(_, letter)| (letter, split(letter, true)));
    let mut grants: Vec<(Fact, Split)> =
        of(Clause::Target).map(|(l, split)| (fact(Clause::Target, l, &split), split)).collect();
    let mut facts = Vec::new();
    for (letter, veto) in of(Clause::Unless) {
        let decides_at_once =
            |grant: &Split| veto.equalities.iter().all(|(names, _)| grant.event_side(names).is_some());
        if veto.rest.is_empty() && grants.iter().all(|(_, grant)| decides_at_once(grant)) {
            grants.iter_mut().for_each(|(fact, grant)| add_revocation(fact, grant, letter, &veto));
        } else {
            facts.push(fact(Clause::Unless, letter, &veto));
        }
    }
    facts.extend(grants.into_iter().map(|(fact, _)| fact));
    facts
}

/// The fact's first values are the event's sides of the equalities; then comes what the other tests need.
fn fact(clause: Clause, letter: &Letter, split: &Split) -> Fact {
    let (names, mut values): (Vec<Expr>, Vec<Expr>) = split.equalities.iter().cloned().unzip();
    let stored = |place: usize, value: &Expr| Expr::read(&value.ty, Slot::Register(place));
    let mut test: Vec<Expr> =
        names.iter().enumerate().map(|(at, name)| Expr::equal(stored(at, name), name.clone())).collect();
    test.extend(split.rest.iter().map(|other| {
        other.replaced(&mut |expr| {
            let is_stored = matches!(expr.kind, ExprKind::Read(Slot::Field(_)));
            is_stored.then(|| stored(position_or_push(&mut values, expr.clone()), expr))
        })
    }));
    let is_exact = values.len() == names.len();
    let (pick, indexes) =
        if is_exact { (Pick::Exact, vec![]) } else { (Pick::Newest(0), vec![(0..names.len()).collect()]) };
    let (filter, lookup) = (split.filter.clone(), Lookup { pick, values: names, test });
    Fact { clause, event: letter.event, filter, values, indexes, lookup, revocations: Vec::new() }
}

fn add_revocation(fact: &mut Fact, grant: &Split, letter: &Letter, veto: &Split) {
    let place = |names: &Expr| grant.equalities.iter().position(|equality| equality.0 == *names);
    let mut compared: Vec<(usize, Expr)> =
        veto.equalities.iter().filter_map(|(names, event)| Some((place(names)?, event.clone()))).collect();
    compared.sort_by_key(|each| each.0);
    let test = compared
        .iter()
        .map(|(at, event)| Expr::equal(Expr::read(&event.ty, Slot::Register(*at)), event.clone()))
        .collect();
    let (places, values): (Vec<usize>, Vec<Expr>) = compared.into_iter().unzip();
    let is_exact = places.iter().copied().eq(0..fact.values.len());
    let pick = if is_exact { Pick::Exact } else { Pick::All(position_or_push(&mut fact.indexes, places)) };
    let lookup = Lookup { pick, values, test };
    fact.revocations.push(Probe { clause: Clause::Unless, event: letter.event, filter: veto.filter.clone(), lookup });
}
