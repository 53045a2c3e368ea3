//! What a step reads and writes, as far as its text tells.

use std::collections::BTreeSet;

use super::{Change, EventId, Expr, ExprKind, ProcessId, Question, Slot, Stmt};

/// Two steps are independent if neither writes what the other reads or writes, and they send to different queues.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub reads: BTreeSet<Slot>,
    pub writes: BTreeSet<Slot>,
    /// The processes whose state or variables it reads.
    pub observes: BTreeSet<ProcessId>,
    /// Each event, with the process that it goes to unless it is only emitted.
    pub sends: BTreeSet<(EventId, Option<ProcessId>)>,
    /// Whether it has a `->` of its own.
    pub moves: bool,
    /// Whether it has a `fail` or an `assert`.
    pub reports: bool,
}

impl Footprint {
    pub fn of(block: &[Stmt]) -> Self {
        let mut footprint = Self::default();
        for statement in Stmt::all(block) {
            statement.exprs().into_iter().for_each(|expr| footprint.add_reads(expr));
            match statement {
                Stmt::Assign { slot, path, change } => {
                    footprint.writes.insert(*slot);
                    let keeps_some = !path.is_empty() || !matches!(change, Change::Set(_));
                    footprint.reads.extend(keeps_some.then_some(*slot));
                }
                Stmt::Send(event, _, to) => _ = footprint.sends.insert((*event, to.as_ref().map(|to| to.0))),
                Stmt::Fail(..) | Stmt::Refuse(_) => footprint.reports = true,
                Stmt::Move(_) => footprint.moves = true,
                Stmt::Let(..) | Stmt::If(..) | Stmt::For(..) => {}
            }
        }
        footprint
    }

    pub(super) fn add_reads(&mut self, expr: &Expr) {
        match expr.kind {
            ExprKind::Read(slot) => _ = self.reads.insert(slot),
            ExprKind::Ask(Question::IsIn(process, _) | Question::Register(process, _)) => {
                self.observes.insert(process);
            }
            _ => {}
        }
        expr.operands.iter().for_each(|operand| self.add_reads(operand));
    }
}
