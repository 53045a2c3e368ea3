//! Which loops over symmetric values must be tried in every order.
//!
//! Trying them all takes n! runs of the step. Most loops need one, because their rounds cannot feel each other; only
//! those for which that is not plain to see are marked.

use std::collections::BTreeSet;

use tracemon_compiler::automata::{
    Access, Arithmetic, Automaton, Change, Comparison, Expr, ExprKind, Footprint, Function, Orders, Question, Slot,
    Stmt, Type, Variable,
};

use super::{System, remembers};

pub fn shuffle_loops(system: &mut System) {
    let mut is_remembered = system.is_logged.clone();
    for part in (0..system.parts.len()).map(|part| system.part(part)).filter(|part| remembers(part)) {
        part.events().into_iter().for_each(|event| is_remembered[event.0] = true);
    }
    for Automaton { edges, registers, .. } in system.program.model.processes.iter_mut().map(|it| &mut it.automaton) {
        edges.iter_mut().for_each(|edge| edge.body = shuffled(&edge.body, 0, registers, &is_remembered));
    }
}

/// `locals` is how many are in scope.
pub fn shuffled(block: &[Stmt], mut locals: usize, registers: &[Variable], is_remembered: &[bool]) -> Vec<Stmt> {
    let mut marked = Vec::new();
    for statement in block {
        let inner = locals + usize::from(matches!(statement, Stmt::For(..)));
        let mut statement = statement.mapped(Expr::clone, |block| shuffled(block, inner, registers, is_remembered));
        if let Stmt::For(_, over, body) = &mut statement
            && over.ty.has_no_order()
            && over.kind != ExprKind::Ask(Question::Repeated)
            && !commutes(body, locals, registers, is_remembered)
        {
            let orders = match () {
                _ if keeps_the_best(body) => Orders::Rotations,
                _ if is_filtered(body) => Orders::Filtered,
                _ => Orders::All,
            };
            *over = Expr::new(over.ty.clone(), ExprKind::Ask(Question::Shuffled(orders)), [over.clone()]);
        }
        locals += usize::from(matches!(statement, Stmt::Let(..)));
        marked.push(statement);
    }
    marked
}

fn is_filtered(body: &[Stmt]) -> bool {
    let [Stmt::If(arms, otherwise)] = body else { return false };
    let [(condition, _)] = &arms[..] else { return false };
    otherwise.is_empty() && !condition.can_fail() && is_steady(condition, &Footprint::of(body).writes)
}

/// Whether `expr` has the same value for a member, whichever rounds have come before.
fn is_steady(expr: &Expr, writes: &BTreeSet<Slot>) -> bool {
    !expr.reads(|slot| writes.contains(&slot)) && !expr.asks(|question| question == Question::Either)
}

fn unchecked(value: &Expr) -> &Expr {
    if let ExprKind::Within(_) = value.kind { &value.operands[0] } else { value }
}

/// The assignments of a loop such as `if m.bal > best { best = m.bal; val = m.val }`, which may stand in further `if`s.
/// What it leaves comes from the first or the last of the best members.
fn best_assignments<'b>(body: &'b [Stmt], writes: &BTreeSet<Slot>) -> Option<&'b [Stmt]> {
    let [Stmt::If(arms, otherwise)] = body else { return None };
    let ([(condition, block)], []) = (&arms[..], &otherwise[..]) else { return None };
    let varying: Vec<Expr> = condition.clone().conjuncts().into_iter().filter(|it| !is_steady(it, writes)).collect();
    let test = match &varying[..] {
        _ if condition.can_fail() => return None,
        [] => return best_assignments(block, writes),
        [test] => test,
        _ => return None,
    };
    let sets: Vec<(Slot, &Expr)> = (block.iter())
        .map(|statement| match statement {
            Stmt::Assign { slot, path, change: Change::Set(value) } if path.is_empty() && is_steady(value, writes) => {
                Some((*slot, unchecked(value)))
            }
            _ => None,
        })
        .collect::<Option<_>>()?;
    let (ExprKind::Compare(comparison), [a, b]) = (&test.kind, &test.operands[..]) else { return None };
    let is_kept = |best: &Expr, key: &Expr| {
        sets.iter().rfind(|set| best.kind == ExprKind::Read(set.0)).is_some_and(|set| set.1 == key)
    };
    let is_order = !matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    (is_order && (is_kept(a, b) || is_kept(b, a))).then_some(block)
}

fn keeps_the_best(body: &[Stmt]) -> bool {
    best_assignments(body, &Footprint::of(body).writes).is_some()
}

/// Whether the rounds of a loop whose variable is local `own` have the same outcome in any order.
fn commutes(body: &[Stmt], own: usize, registers: &[Variable], is_remembered: &[bool]) -> bool {
    let (all, member) = (Stmt::all(body), ExprKind::Read(Slot::Local(own)));
    // With nothing but the best value to keep, it does not matter which of the best members gives that.
    let is_only_best = best_assignments(body, &Footprint::of(body).writes).is_some_and(|block| block.len() == 1);
    is_only_best
        || all.iter().all(|statement| match statement {
            // Two rounds must not share a queue, and another `send` could reach this one's in another round.
            Stmt::Send(event, fields, to) => {
                let is_own = |(process, arguments): &(_, Vec<Expr>)| {
                    let place = arguments.iter().position(|argument| argument.kind == member);
                    place.is_some_and(|place| {
                        all.iter().all(|other| match other {
                            Stmt::Send(_, _, Some(to)) if to.0 == *process => to.1[place].kind == member,
                            _ => true,
                        })
                    })
                };
                let is_seen = |other: &&Stmt| matches!(other, Stmt::Send(event, ..) if is_remembered[event.0]);
                // Events that are all alike look the same in any order.
                let is_alike = || {
                    let writes = Footprint::of(body).writes;
                    let varies = |slot| matches!(slot, Slot::Local(at) if at >= own) || writes.contains(&slot);
                    all.iter().copied().filter(is_seen).count() == 1 && !fields.iter().any(|field| field.reads(varies))
                };
                (!is_remembered[event.0] || is_alike()) && to.as_ref().is_none_or(is_own)
            }
            Stmt::Assign { slot: Slot::Local(at), .. } if *at > own => true,
            Stmt::Assign { slot, .. } => is_apart(&all, *slot, &member) || only_gathers(&all, *slot, registers),
            Stmt::Move(_) => all.iter().all(|other| !matches!(other, Stmt::Move(_)) || other == statement),
            _ => true,
        })
}

/// Whether each round touches `slot` only under its own `member`.
fn is_apart(all: &[&Stmt], slot: Slot, member: &ExprKind) -> bool {
    fn reads_apart(expr: &Expr, whole: &ExprKind, member: &ExprKind) -> bool {
        match (&expr.kind, &expr.operands[..]) {
            (ExprKind::Index, [map, key]) | (ExprKind::Call(Function::In), [key, map]) if map.kind == *whole => {
                key.kind == *member
            }
            (kind, operands) => kind != whole && operands.iter().all(|operand| reads_apart(operand, whole, member)),
        }
    }
    all.iter().all(|statement| {
        let writes_apart = match statement {
            Stmt::Assign { slot: written, path, change } if *written == slot => match (path.first(), change) {
                (Some(Access::Index(key)), _) => key.kind == *member,
                // A list keeps the order of its items.
                (None, Change::Remove(value)) => value.kind == *member,
                _ => false,
            },
            _ => true,
        };
        writes_apart && statement.exprs().iter().all(|expr| reads_apart(expr, &ExprKind::Read(slot), member))
    })
}

/// Whether `slot` only gathers what the rounds give it, in a way that does not depend on their order, and nothing else
/// reads it. What they give is steady, since [`commutes`] asks the same of every other variable that is assigned.
fn only_gathers(all: &[&Stmt], slot: Slot, registers: &[Variable]) -> bool {
    let is_write = |statement: &&Stmt| matches!(statement, Stmt::Assign { slot: written, .. } if *written == slot);
    let (writes, others): (Vec<&Stmt>, Vec<&Stmt>) = all.iter().copied().partition(is_write);
    let is_unread = |expr: &Expr| !expr.reads(|read| read == slot);
    let Stmt::Assign { path, change, .. } = writes[0] else { return false };
    let value = unchecked(change.value());
    let gathers = match (change, &value.kind, &value.operands[..]) {
        (Change::Remove(_), ..) => is_unread(value),
        (Change::Insert(_), ..) => {
            is_unread(value) && matches!(slot, Slot::Register(at) if matches!(registers[at].ty, Type::Set(_)))
        }
        (_, ExprKind::Const(_), _) => true,
        (_, kind, [a, b]) => {
            let folds = |own: &Expr, given: &Expr| own.kind == ExprKind::Read(slot) && is_unread(given);
            match kind {
                // A sum of other steps could leave its range on the way in one order, and not in another.
                ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => {
                    folds(a, b) && b.as_constant().is_some()
                }
                ExprKind::Call(Function::Min | Function::Max | Function::Union | Function::Intersection) => {
                    folds(a, b) || folds(b, a)
                }
                ExprKind::Logic(_) => (folds(a, b) || folds(b, a)) && !value.can_fail(),
                _ => false,
            }
        }
        _ => false,
    };
    let is_alone = others.iter().flat_map(|other| other.exprs()).all(is_unread);
    path.is_empty() && gathers && is_alone && writes.iter().all(|write| *write == writes[0])
}
