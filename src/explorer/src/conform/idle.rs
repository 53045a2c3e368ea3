//! What a model's text tells about the steps that a log does not show.

use std::collections::BTreeSet;

use tracemon_compiler::automata::{Arithmetic, Edge, Expr, ExprKind, On, Slot, StateId, Stmt, Target};

use crate::reduce::reachability;
use crate::system::System;

/// Whether every way through `block` logs something.
pub fn always_logs(system: &System, block: &[Stmt]) -> bool {
    block.iter().any(|statement| match statement {
        Stmt::Send(event, ..) => system.is_logged[event.0],
        Stmt::If(arms, otherwise) => {
            arms.iter().map(|arm| &arm.1).chain([otherwise]).all(|block| always_logs(system, block))
        }
        _ => false,
    })
}

/// By process, state and event: whether taking the message can make no difference to the log, in that state or any later
/// one. Such a message is taken at once, so that a queue which nobody waits for does not grow with the log.
pub fn ignored(system: &System) -> Vec<Vec<Vec<bool>>> {
    let (model, events) = (&system.program.model, 0..system.program.events.len());
    // A register matters if anything reads it but an assignment to itself. Shared ones have no process.
    let owner = |process: usize, register: usize| ((register >= model.shared.len()).then_some(process), register);
    let mut matter = BTreeSet::new();
    for (at, edge) in
        model.processes.iter().enumerate().flat_map(|(at, it)| it.automaton.edges.iter().map(move |edge| (at, edge)))
    {
        let mut note = |expr: &Expr, own: Option<Slot>| {
            expr.each_slot(&mut |slot| {
                if let Slot::Register(register) = slot
                    && (Some(slot) != own || may_fault(expr))
                {
                    matter.insert(owner(at, register));
                }
            })
        };
        edge.collections().chain(&edge.guard).for_each(|expr| note(expr, None));
        for statement in Stmt::all(&edge.body) {
            let own = if let Stmt::Assign { slot, .. } = statement { Some(*slot) } else { None };
            statement.exprs().into_iter().for_each(|expr| note(expr, own));
        }
    }
    let is_idle = |process: usize, edge: &Edge| {
        let is_harmless = |statement: &Stmt| {
            matches!(statement, Stmt::Assign { slot: Slot::Register(at), .. } if !matter.contains(&owner(process, *at)))
                && !statement.exprs().into_iter().any(may_fault)
        };
        matches!(edge.on, On::Event(_))
            && edge.guard.is_empty()
            && edge.to == Target::Stay
            && edge.body.iter().all(is_harmless)
    };
    let of_process = |process: usize| {
        let automaton = &system.process(process).automaton;
        let is_idle_in = |state: usize, event: usize| {
            let takes = |edge: &&Edge| {
                edge.leaves(StateId(state)) && matches!(edge.on, On::Event(own) | On::Defer(own) if own.0 == event)
            };
            automaton.edges.iter().find(takes).is_some_and(|edge| is_idle(process, edge))
        };
        let now: Vec<Vec<bool>> = (0..automaton.states.len())
            .map(|state| events.clone().map(|event| is_idle_in(state, event)).collect())
            .collect();
        let for_good = |reach: &Vec<bool>| {
            events.clone().map(|event| reach.iter().zip(&now).all(|(&reached, now)| !reached || now[event])).collect()
        };
        reachability(automaton).iter().map(for_good).collect()
    };
    (0..model.processes.len()).map(of_process).collect()
}

/// Whether `expr` may fault in another way than by outgrowing 64 bits with a sum.
fn may_fault(expr: &Expr) -> bool {
    match expr.kind {
        ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => expr.operands.iter().any(may_fault),
        _ => expr.can_fail(),
    }
}
