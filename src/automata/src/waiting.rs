//! Plans how an event finds the runs of a trigger that it may change, among those that wait in a repeat.
//!
//! A run is left as it is if an edge leads it back to its state with the same registers, and no other edge is enabled or
//! has a fault. Visiting more runs than that is slower, but never wrong.

use tracemon_runtime::rules::Clause;

use super::guard::{Split, is_register, ranks, sides};
use super::lookup::index_for;
use super::{
    Automaton, Comparison, Edge, EventId, Expr, ExprKind, Logic, Lookup, On, Pick, Probe, Route, StateId, Target, Type,
    Waiting,
};

/// The states that can hold many runs, which events need not all visit.
pub fn states(trigger: &Automaton, routes: &[Route]) -> Vec<Waiting> {
    let plan = |state| {
        let mut waiting = Waiting { state, indexes: Vec::new(), probes: Vec::new() };
        routes.iter().for_each(|route| add_event(&mut waiting, trigger, route.event));
        // A waiting run must be in some index, if only in one without values.
        waiting.indexes.resize(waiting.indexes.len().max(1), Default::default());
        waiting
    };
    repeating(trigger).filter(|state| !trigger.states[state.0].is_accepting).map(plan).collect()
}

/// Whether some edge out of a repeat must be tried on each run that waits there.
pub fn scans(trigger: &Automaton) -> bool {
    repeating(trigger).any(|state| {
        let mut exits = trigger.edges.iter().filter(|edge| edge.leaves(state) && !is_loop(edge));
        trigger.states[state.0].is_accepting
            || exits.any(|edge| {
                let Split { equalities, rest, .. } = Split::for_runs(&edge.guard);
                equalities.is_empty() && ranks(&rest, is_register).0.is_empty()
            })
    })
}

/// The states with registers and a loop.
fn repeating(trigger: &Automaton) -> impl Iterator<Item = StateId> {
    let mut states: Vec<StateId> =
        trigger.edges.iter().filter(|edge| is_loop(edge)).flat_map(|edge| edge.from).collect();
    states.dedup();
    states.into_iter().filter(|state| !trigger.states[state.0].live.is_empty())
}

/// Whether it can only give the same run again.
fn is_loop(edge: &Edge) -> bool {
    edge.from.map(Target::State) == Some(edge.to) && edge.body.is_empty() && !edge.guard.iter().any(Expr::can_fail)
}

fn add_event(waiting: &mut Waiting, trigger: &Automaton, event: EventId) {
    // Where one of these holds, a loop keeps every run that no probe finds.
    let (mut keeps, state) = (Vec::new(), waiting.state);
    for edge in trigger.edges.iter().filter(|edge| edge.leaves(state) && edge.on == On::Event(event)) {
        if !is_loop(edge) {
            add_probe(waiting, event, &edge.guard);
            continue;
        }
        let (own, common): (Vec<Expr>, Vec<Expr>) = edge.guard.iter().cloned().partition(|it| it.reads(is_register));
        if let [test] = &own[..]
            && let Some((row, comparison, other)) = sides(test, is_register)
            && comparison != Comparison::Equal
        {
            let fails = Expr::compare(comparison.negated(), row.clone(), other.clone());
            add_probe(waiting, event, &[&common[..], &[fails]].concat());
        } else if !own.is_empty() {
            continue;
        }
        keeps.push(common);
    }
    if !keeps.iter().any(Vec::is_empty) {
        let fails = |tests: Vec<Expr>| {
            let all = tests.into_iter().reduce(|a, b| Expr::logic(Logic::And, [a, b]));
            Expr::new(Type::Bool, ExprKind::Not, Vec::from_iter(all))
        };
        add_probe(waiting, event, &keeps.into_iter().map(fails).collect::<Vec<_>>());
    }
}

/// Finds the runs for which `guard` may hold or have a fault.
fn add_probe(waiting: &mut Waiting, event: EventId, guard: &[Expr]) {
    let Split { filter, equalities, rest } = Split::for_runs(guard);
    let ((stored, values), (ranks, limits)) = (equalities.into_iter().unzip(), ranks(&rest, is_register));
    let pick = Pick::All(index_for(&mut waiting.indexes, stored, ranks));
    let lookup = Lookup { pick, values, limits, test: Vec::new() };
    waiting.probes.push(Probe { clause: Clause::Target, event, filter, lookup });
}
