//! Plans how an event finds the obligations or the facts that it concerns.

use tracemon_runtime::rules::Clause;

use super::construct::Letter;
use super::guard::{Split, is_name, is_register, ranks};
use super::{Expr, Fact, Index, Lookup, ObligationTable, Pick, Probe, Rank, Slot, position_or_push};

/// The number of an index by these values and ranks, which is added if need be.
pub(crate) fn index_for(indexes: &mut Vec<Index>, values: Vec<Expr>, ranks: Vec<Rank>) -> usize {
    let unranked = indexes.iter().position(|index| ranks.is_empty() && index.values == values);
    unranked.unwrap_or_else(|| position_or_push(indexes, Index { values, ranks }))
}

impl Split {
    fn event_side(&self, names: &Expr) -> Option<Expr> {
        self.equalities.iter().find(|equality| equality.0 == *names).map(|equality| equality.1.clone())
    }

    fn tests(&self) -> Vec<Expr> {
        let equalities = self.equalities.iter().map(|(names, event)| Expr::equal(event.clone(), names.clone()));
        equalities.chain(self.rest.iter().cloned()).collect()
    }
}

/// Whether the rows for this letter cannot be found by indexes alone.
pub fn scans(letter: &Letter) -> bool {
    let Split { rest, .. } = Split::for_table(&letter.guard, false);
    rest.iter().filter(|test| test.reads(is_name)).count() > ranks(&rest, is_name).0.len()
}

/// Plans `expect` or `forbid`. `row` reads the key and the bound names, in order.
/// With `may_repeat`, several rows may have the same values, as in `after each` and in a timed `forbid`.
pub fn obligations(row: &[Expr], letters: &[(Clause, Letter)], may_repeat: bool, is_forbid: bool) -> ObligationTable {
    let mut table = ObligationTable::default();
    for (clause, letter) in letters {
        let split = Split::for_table(&letter.guard, false);
        let whole_row: Option<Vec<Expr>> = row.iter().map(|name| split.event_side(name)).collect();
        let (pick, values, limits) =
            whole_row.filter(|_| !may_repeat).map(|values| (Pick::Exact, values, Vec::new())).unwrap_or_else(|| {
                let mut equalities = split.equalities.clone();
                equalities.sort_by_key(|equality| row.iter().position(|name| *name == equality.0));
                let ((names, values), (ranks, limits)) = (equalities.into_iter().unzip(), ranks(&split.rest, is_name));
                let index = index_for(&mut table.indexes, names, ranks);
                let takes_one = *clause == Clause::Target && if is_forbid { letter.way.is_whole() } else { may_repeat };
                (if takes_one { Pick::Oldest(index) } else { Pick::All(index) }, values, limits)
            });
        let lookup = Lookup { pick, values, limits, test: split.tests() };
        table.probes.push(Probe { clause: *clause, event: letter.event, filter: split.filter, lookup });
    }
    table
}

/// Plans `require`, or the concurrent partners of `expect`. With `may_repeat`, several facts may have the same values.
pub fn history(letters: &[(Clause, Letter)], may_repeat: bool) -> Vec<Fact> {
    let of = |wanted| {
        letters
            .iter()
            .filter(move |each| each.0 == wanted)
            .map(|(_, letter)| (letter, Split::for_table(&letter.guard, true)))
    };
    let mut grants: Vec<(Fact, Split)> =
        of(Clause::Target).map(|(l, split)| (fact(Clause::Target, l, &split, may_repeat), split)).collect();
    let mut facts = Vec::new();
    for (letter, veto) in of(Clause::Unless) {
        let decides_at_once =
            |grant: &Split| veto.equalities.iter().all(|(names, _)| grant.event_side(names).is_some());
        if veto.rest.is_empty() && grants.iter().all(|(_, grant)| decides_at_once(grant)) {
            grants.iter_mut().for_each(|(fact, grant)| add_revocation(fact, grant, letter, &veto));
        } else {
            facts.push(fact(Clause::Unless, letter, &veto, may_repeat));
        }
    }
    facts.extend(grants.into_iter().map(|(fact, _)| fact));
    facts
}

/// The fact's first values are the event's sides of the equalities; then comes what the other tests need.
fn fact(clause: Clause, letter: &Letter, split: &Split, may_repeat: bool) -> Fact {
    let (names, mut values): (Vec<Expr>, Vec<Expr>) = split.equalities.iter().cloned().unzip();
    let stored = |place: usize, value: &Expr| Expr::read(&value.ty, Slot::Register(place));
    let mut test: Vec<Expr> =
        names.iter().enumerate().map(|(at, name)| Expr::equal(stored(at, name), name.clone())).collect();
    test.extend(split.rest.iter().map(|other| {
        other.replaced(&mut |expr| expr.as_field().map(|_| stored(position_or_push(&mut values, expr.clone()), expr)))
    }));
    let is_exact = values.len() == names.len() && !may_repeat;
    let (pick, indexes, limits) = if is_exact {
        (Pick::Exact, Vec::new(), Vec::new())
    } else {
        let (ranks, limits) = ranks(&test[names.len()..], is_register);
        (Pick::Newest(0), vec![Index { values: registers(&values, 0..names.len()), ranks }], limits)
    };
    let (filter, lookup) = (split.filter.clone(), Lookup { pick, values: names, limits, test });
    Fact { clause, event: letter.event, filter, values, indexes, lookup, revocations: Vec::new() }
}

/// Reads these of a fact's `values`.
fn registers(values: &[Expr], places: impl IntoIterator<Item = usize>) -> Vec<Expr> {
    places.into_iter().map(|at| Expr::read(&values[at].ty, Slot::Register(at))).collect()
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
    let stored = registers(&fact.values, places);
    let pick = if is_exact { Pick::Exact } else { Pick::All(index_for(&mut fact.indexes, stored, Vec::new())) };
    let lookup = Lookup { pick, values, limits: Vec::new(), test };
    fact.revocations.push(Probe { clause: Clause::Unless, event: letter.event, filter: veto.filter.clone(), lookup });
}
