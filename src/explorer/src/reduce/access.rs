//! What each handler of each instance may read, write and send, as far as its text and its arguments tell.

use std::collections::{BTreeMap, BTreeSet};

use tracemon_compiler::automata::{
    Access, Change, Datum, Edge, EventId, Expr, ExprKind, Function, Question, Slot, StateId, Stmt, Target, Type,
};
use tracemon_compiler::eval;

use crate::system::{System, varies};

/// A shared variable; or, with a key, only that entry of a map or that member of a set.
pub type Cell = (usize, Option<Datum>);

#[derive(Default)]
pub struct Accesses {
    pub reads: BTreeSet<Cell>,
    pub writes: BTreeSet<Cell>,
    /// The instance's own registers that it assigns.
    pub own_writes: BTreeSet<usize>,
    /// For each receiver, the most messages that one step sends it.
    pub sends: BTreeMap<usize, usize>,
    /// Each event that it sends or emits, with the values of those fields that are always the same.
    pub events: BTreeSet<(EventId, Vec<Option<Datum>>)>,
    /// What a property reads of processes, each with the instance unless that can be any.
    pub observed: Vec<(Question, Option<usize>)>,
}

struct Walker<'a> {
    system: &'a System,
    key: &'a [Datum],
    found: Accesses,
}

impl Accesses {
    pub fn of_edge(system: &System, instance: usize, edge: &Edge) -> Self {
        let mut walker = Walker { system, key: &system.instances[instance].arguments, found: Self::default() };
        edge.collections().chain(&edge.guard).for_each(|expr| walker.expr(expr));
        if edge.guard.iter().all(|condition| walker.known(condition) != Some(false.into())) {
            walker.block(instance, &edge.body, 0, &[]);
        }
        walker.found
    }

    pub fn of_atoms(system: &System, atoms: &[Expr], key: &[Datum]) -> Self {
        let mut walker = Walker { system, key, found: Self::default() };
        atoms.iter().for_each(|atom| walker.expr(atom));
        walker.found
    }

    /// Whether `edge` of `instance`, which has these accesses, can change what `property` reads of that instance.
    pub fn is_observed(&self, system: &System, instance: usize, edge: &Edge, property: &Self) -> bool {
        let own = system.instances[instance].process;
        let changes = |state: StateId| {
            edge.targets().any(|to| to == Target::State(state) || to != Target::Stay && edge.leaves(state))
        };
        property.observed.iter().filter(|it| it.1.is_none_or(|which| which == instance)).any(|it| match it.0 {
            Question::IsIn(process, state) => process.0 == own && changes(state),
            Question::Register(process, register) => process.0 == own && self.own_writes.contains(&register),
            _ => false,
        })
    }
}

impl Walker<'_> {
    /// The value of `expr`, if it is the same in every state.
    fn known(&self, expr: &Expr) -> Option<Datum> {
        if varies(expr) { None } else { expr.as_constant().cloned().or_else(|| eval::once(expr, self.key).ok()) }
    }

    fn instance(&self, process: usize, arguments: &[Expr]) -> Option<usize> {
        self.system.instance(process, &arguments.iter().map(|it| self.known(it)).collect::<Option<Vec<_>>>()?)
    }

    /// The shared variable at `register`, at `key` if that is known and its type has independent entries.
    fn cell(&self, register: usize, key: Option<&Expr>) -> Option<Cell> {
        let has_entries = matches!(self.system.program.model.shared.get(register)?.ty, Type::Map(..) | Type::Set(_));
        Some((register, key.filter(|_| has_entries).and_then(|key| self.known(key))))
    }

    fn expr(&mut self, expr: &Expr) {
        match (&expr.kind, &expr.operands[..]) {
            (ExprKind::Index, [whole, key]) | (ExprKind::Call(Function::In), [key, whole])
                if let ExprKind::Read(Slot::Register(at)) = whole.kind =>
            {
                self.found.reads.extend(self.cell(at, Some(key)));
                return self.expr(key);
            }
            (ExprKind::Read(Slot::Register(at)), _) => self.found.reads.extend(self.cell(*at, None)),
            (ExprKind::Ask(question @ (Question::IsIn(process, _) | Question::Register(process, _))), arguments) => {
                self.found.observed.push((*question, self.instance(process.0, arguments)));
            }
            _ => {}
        }
        expr.operands.iter().for_each(|operand| self.expr(operand));
    }

    /// `locals` is how many are in scope. `loops` has the local of each loop around the block, unless members can repeat.
    fn block(&mut self, instance: usize, block: &[Stmt], mut locals: usize, loops: &[Option<usize>]) {
        for statement in block {
            statement.exprs().into_iter().for_each(|expr| self.expr(expr));
            match statement {
                Stmt::Let(..) => locals += 1,
                Stmt::Assign { slot: Slot::Register(at), path, change } => {
                    let key = match (path.first(), change) {
                        (Some(Access::Index(key)), _) | (None, Change::Insert(key) | Change::Remove(key)) => Some(key),
                        _ => None,
                    };
                    match self.cell(*at, key) {
                        Some(cell) => self.found.writes.insert(cell),
                        None => self.found.own_writes.insert(*at),
                    };
                }
                Stmt::If(arms, otherwise) => {
                    for (condition, block) in arms.iter().map(|arm| (Some(&arm.0), &arm.1)).chain([(None, otherwise)]) {
                        let truth = condition.and_then(|condition| self.known(condition));
                        if truth != Some(false.into()) {
                            self.block(instance, block, locals, loops);
                        }
                        if truth == Some(true.into()) {
                            break;
                        }
                    }
                }
                Stmt::For(_, over, body) => {
                    let own = (!matches!(over.ty, Type::List(_))).then_some(locals);
                    self.block(instance, body, locals + 1, &[loops, &[own]].concat());
                }
                Stmt::Send(event, fields, to) => {
                    self.found.events.insert((*event, fields.iter().map(|field| self.known(field)).collect()));
                    to.iter().for_each(|(process, arguments)| self.send(instance, process.0, arguments, loops));
                }
                _ => {}
            }
        }
    }

    fn send(&mut self, instance: usize, process: usize, arguments: &[Expr], loops: &[Option<usize>]) {
        let is_address = |local: usize| arguments.iter().any(|it| it.kind == ExprKind::Read(Slot::Local(local)));
        let most = if loops.iter().all(|local| local.is_some_and(is_address)) { 1 } else { usize::MAX };
        let family = &self.system.families[process];
        let all = family.first..family.first + family.arguments.size();
        for to in self.instance(process, arguments).map_or(all, |only| only..only + 1) {
            if self.system.queue(instance, to).is_some() {
                let sent = self.found.sends.entry(to).or_default();
                *sent = sent.saturating_add(most);
            }
        }
    }
}
