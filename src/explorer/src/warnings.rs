//! What a finished search shows to be odd: states and handlers that no run reaches, premises that none meets, and stale replies.

use std::collections::{BTreeMap, BTreeSet};

use tracemon_compiler::automata::{Edge, Handler, On, Process, Slot, Stmt, Target};
use tracemon_compiler::{Sources, Span};

use super::found::{Place, Warning};
use super::system::System;

/// `taken` has, for one process after the other, whether each of its edges has been taken in each of its states.
/// `premises` are the left sides of implications that no run makes true. If the search `skips_orders`, it may have
/// missed a message that a plain `defer` leaves waiting.
pub fn warnings(
    system: &System,
    mut taken: &[bool],
    skips_orders: bool,
    premises: impl Iterator<Item = Span>,
    sources: &Sources,
) -> Vec<Warning> {
    let unmet = |span| Warning {
        place: Place::of(span, sources),
        message: format!("no run makes `{}` true where the property looks at it", sources.condensed(span)),
    };
    let mut warnings: Vec<Warning> = premises.map(unmet).collect();
    for (process, family) in system.program.model.processes.iter().zip(&system.families) {
        let count = process.automaton.edges.len();
        let own = taken.split_off(..count * process.automaton.states.len()).unwrap_or_default();
        if family.is_mock {
            continue;
        }
        let taken: Vec<(usize, usize)> =
            (0..own.len()).filter(|&at| own[at]).map(|at| (at / count, at % count)).collect();
        warnings.extend(unreached(system, process, &taken, skips_orders, sources));
        warnings.extend(stale_replies(system, process, &taken));
    }
    warnings.sort_by_key(|warning| warning.place);
    warnings
}

fn unreached(
    system: &System,
    process: &Process,
    taken: &[(usize, usize)],
    skips_orders: bool,
    sources: &Sources,
) -> Vec<Warning> {
    let (automaton, name) = (&process.automaton, &process.name);
    let entered =
        taken.iter().flat_map(|&(_, edge)| automaton.edges[edge].targets()).filter_map(|to| Some(to.state()?.0));
    let reached: BTreeSet<usize> = entered.chain([0]).collect();
    let states = automaton.states.iter().enumerate().filter(|(at, _)| !reached.contains(at));
    let states =
        states.map(|(_, state)| (state.site.into(), format!("no run brings `{name}` to the state `{}`", state.name)));
    let used: BTreeSet<_> = taken.iter().map(|&(_, edge)| process.handlers[edge].span).collect();
    let is_idle = |(edge, handler): &(&Edge, &Handler)| {
        let may_be_missed = skips_orders && matches!(edge.on, On::Defer(_)) && edge.guard.is_empty();
        !used.contains(&handler.span)
            && !may_be_missed
            && edge.from.is_none_or(|from| reached.contains(&from.0))
            && !system.is_switched_off(edge)
    };
    let idle: BTreeSet<_> =
        automaton.edges.iter().zip(&process.handlers).filter(is_idle).map(|(_, handler)| handler.span).collect();
    let handlers = idle
        .into_iter()
        .map(|span| (Place::of(span, sources), format!("no run reaches `{}` in `{name}`", sources.condensed(span))));
    states.chain(handlers).map(|(place, message)| Warning { place, message }).collect()
}

/// A state that is entered on a message, and that swallows the same kind of message, has more of them coming than it
/// waits for. The one that it was entered on may then have answered an earlier request.
fn stale_replies(system: &System, process: &Process, taken: &[(usize, usize)]) -> Vec<Warning> {
    let (mut entered, mut swallowed) = (BTreeSet::new(), BTreeMap::new());
    for &(from, number) in taken {
        let edge = &process.automaton.edges[number];
        let sends = || Stmt::all(&edge.body).iter().any(|each| matches!(each, Stmt::Send(.., Some(_))));
        match (&edge.on, edge.to) {
            (On::Event(event), Target::State(to)) if to.0 != from && !ends_quorum(process, taken, from, edge) => {
                _ = entered.insert((to.0, *event))
            }
            (On::Event(event), Target::Stay)
                if !sends() && !edge.footprint().moves && !process.handlers[number].is_stale =>
            {
                _ = swallowed.entry((from, *event)).or_insert(edge.site)
            }
            _ => {}
        }
    }
    let stale = swallowed.into_iter().filter(|(key, _)| entered.contains(key)).map(|((state, event), site)| {
        let (state, event) = (&process.automaton.states[state].name, &system.program.events[event.0].name);
        let message = format!(
            "stale reply: `{}` enters `{state}` on `{event}`, and a run has it drop another `{event}` there; the first may have answered an earlier request; if that is meant, write `stale on`",
            process.name
        );
        Warning { place: site.into(), message }
    });
    stale.collect()
}

/// Whether `edge` leaves the state `from` once enough replies have been counted there, and none can belong to an earlier
/// round: the process comes to that state only once, or the handler looks at what the reply says.
fn ends_quorum(process: &Process, taken: &[(usize, usize)], from: usize, edge: &Edge) -> bool {
    let edges = || taken.iter().map(|&(state, number)| (state, &process.automaton.edges[number]));
    let tests = |test: &dyn Fn(Slot) -> bool| edge.guard.iter().any(|condition| condition.reads(test));
    let mut counting =
        edges().filter(|(state, other)| *state == from && other.on == edge.on && other.to == Target::Stay);
    let is_counted = counting.any(|(_, other)| {
        let writes = other.footprint().writes;
        tests(&|slot| matches!(slot, Slot::Register(_)) && writes.contains(&slot))
    });
    let (mut later, mut left) = (BTreeSet::new(), Vec::from_iter(edge.targets()));
    while let Some(target) = left.pop() {
        if let Target::State(state) = target
            && later.insert(state.0)
        {
            left.extend(edges().filter(|it| it.0 == state.0).flat_map(|it| it.1.targets()));
        }
    }
    is_counted && (!later.contains(&from) || tests(&|slot| matches!(slot, Slot::Field(_))))
}
