//! Which loops over symmetric values must be tried in every order.
//!
//! Trying them all takes n! runs of the step. Most loops need one, because their rounds cannot feel each other; only
//! those for which that is not plain to see are marked.

use tracemon_compiler::automata::{
    Access, Arithmetic, Change, Expr, ExprKind, Footprint, Function, Question, Slot, Stmt,
};

use super::{System, remembers};

pub fn shuffle_loops(system: &mut System) {
    let mut is_remembered = vec![false; system.program.events.len()];
    for part in (0..system.parts.len()).map(|part| system.part(part)).filter(|part| remembers(part)) {
        part.events().into_iter().for_each(|event| is_remembered[event.0] = true);
    }
    for edge in system.program.model.processes.iter_mut().flat_map(|process| &mut process.automaton.edges) {
        edge.body = shuffled(&edge.body, 0, &is_remembered);
    }
}

/// `locals` is how many are in scope.
pub fn shuffled(block: &[Stmt], mut locals: usize, is_remembered: &[bool]) -> Vec<Stmt> {
    let mut marked = Vec::new();
    for statement in block {
        let inner = locals + usize::from(matches!(statement, Stmt::For(..)));
        let mut statement = statement.mapped(Expr::clone, |block| shuffled(block, inner, is_remembered));
        if let Stmt::For(_, over, body) = &mut statement
            && over.ty.has_no_order()
            && over.kind != ExprKind::Ask(Question::Repeated)
            && !commutes(body, locals, is_remembered)
        {
            *over = Expr::new(over.ty.clone(), ExprKind::Ask(Question::Shuffled(is_filtered(body))), [over.clone()]);
        }
        locals += usize::from(matches!(statement, Stmt::Let(..)));
        marked.push(statement);
    }
    marked
}

fn is_filtered(body: &[Stmt]) -> bool {
    let [Stmt::If(arms, otherwise)] = body else { return false };
    let [(condition, _)] = &arms[..] else { return false };
    let writes = Footprint::of(body).writes;
    otherwise.is_empty() && !condition.can_fail() && !condition.reads(|slot| writes.contains(&slot))
}

/// Whether the rounds of a loop whose variable is local `own` have the same outcome in any order.
fn commutes(body: &[Stmt], own: usize, is_remembered: &[bool]) -> bool {
    let (all, member) = (Stmt::all(body), ExprKind::Read(Slot::Local(own)));
    all.iter().all(|statement| match statement {
        // Two rounds must not share a queue, and another `send` could reach this one's in another round.
        Stmt::Send(event, _, to) => {
            let is_own = |(process, arguments): &(_, Vec<Expr>)| {
                let place = arguments.iter().position(|argument| argument.kind == member);
                place.is_some_and(|place| {
                    all.iter().all(|other| match other {
                        Stmt::Send(_, _, Some(to)) if to.0 == *process => to.1[place].kind == member,
                        _ => true,
                    })
                })
            };
            !is_remembered[event.0] && to.as_ref().is_none_or(is_own)
        }
        Stmt::Assign { slot: Slot::Local(at), .. } if *at > own => true,
        Stmt::Assign { slot, .. } => is_apart(&all, *slot, &member) || only_gathers(&all, *slot),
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

/// Whether `slot` is only given one constant, or only counted up or down by it, and nothing else reads it.
fn only_gathers(all: &[&Stmt], slot: Slot) -> bool {
    let is_write = |statement: &&Stmt| matches!(statement, Stmt::Assign { slot: written, .. } if *written == slot);
    let (writes, others): (Vec<&Stmt>, Vec<&Stmt>) = all.iter().copied().partition(is_write);
    let Stmt::Assign { path, change: Change::Set(value), .. } = writes[0] else { return false };
    let value = if let ExprKind::Within(_) = value.kind { &value.operands[0] } else { value };
    let is_step = match (&value.kind, &value.operands[..]) {
        (ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract), [count, step]) => {
            count.kind == ExprKind::Read(slot) && step.as_constant().is_some()
        }
        _ => value.as_constant().is_some(),
    };
    let is_unread = others.iter().flat_map(|other| other.exprs()).all(|expr| !expr.reads(|read| read == slot));
    path.is_empty() && is_step && is_unread && writes.iter().all(|write| *write == writes[0])
}
