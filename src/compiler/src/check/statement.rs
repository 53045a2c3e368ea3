//! Statements, and the range checks on what they store.

use super::Checker;
use super::scope::Role;
use crate::automata::{Access, Arithmetic, Change, Expr, ExprKind, Function, MessagePart, Slot, Stmt, Type};
use crate::source::Span;
use crate::syntax::{self, Name, StmtKind};

/// Something that can be assigned.
struct Place {
    slot: Slot,
    path: Vec<Access>,
    /// With its ranges.
    declared: Type,
    current: Expr,
}

impl Checker<'_> {
    pub fn block(&mut self, block: &[syntax::Stmt]) -> Option<Vec<Stmt>> {
        self.scoped(|this| this.each(block, Self::statement))
    }

    fn statement(&mut self, source: &syntax::Stmt) -> Option<Stmt> {
        let site = self.site(source.span);
        Some(match &source.kind {
            StmtKind::Assign(place, operator, value) => return self.assignment(place, *operator, value, source.span),
            StmtKind::Let(name, value) => {
                let value = self.value(value);
                self.refuse_hiding(name);
                self.bind_local(name, value.as_ref().map(|value| &value.ty), Role::Let);
                Stmt::Let(name.text.clone(), value?)
            }
            StmtKind::If(arms, otherwise) => {
                let arms = self.each(arms, |this, (condition, block)| this.condition(condition).zip(this.block(block)));
                let otherwise = self.block(otherwise);
                Stmt::If(arms?, otherwise?)
            }
            StmtKind::For(name, over, block) => {
                let over = self
                    .collection(over)
                    .and_then(|checked| self.refuse_ordered_walk(&checked.0.ty, over.span).map(|()| checked));
                self.refuse_hiding(name);
                let block = self.scoped(|this| {
                    this.bind_local(name, over.as_ref().map(|over| &over.1), Role::Loop);
                    this.block(block)
                });
                Stmt::For(name.text.clone(), over?.0, block?)
            }
            StmtKind::Assert(condition, message) => {
                let checked = self.condition(condition);
                let message = match message {
                    Some(parts) => self.message(parts)?,
                    None => self.unmet(condition, checked.as_ref()?),
                };
                Stmt::If(vec![(checked?.negated(), vec![Stmt::Fail(site, message)])], Vec::new())
            }
            StmtKind::Send(message, to) => self.send(message, to.as_ref(), source.span)?,
            StmtKind::Fail(parts) => Stmt::Fail(site, self.message(parts)?),
        })
    }

    fn message(&mut self, parts: &[syntax::MessagePart]) -> Option<Expr> {
        let parts = self.each(parts, |this, part| match part {
            syntax::MessagePart::Text(text) => Some(Expr::text(text)),
            syntax::MessagePart::Value(value) => Some(this.value(value)?.shown(MessagePart::Value)),
        });
        parts.map(Expr::concatenated)
    }

    /// The message of an `assert` that has none: the condition, and the value of each name in it but the key's.
    fn unmet(&self, source: &syntax::Expr, checked: &Expr) -> Expr {
        let mut parts = vec![Expr::text(&format!("expected {}", self.sources.condensed(source.span)))];
        let in_scope = self
            .scope
            .names
            .iter()
            .filter(|each| self.scope.find(&each.name).is_some_and(|top| std::ptr::eq(top, *each)));
        for binding in in_scope.filter(|binding| binding.role != Role::Key) {
            if let Some(value) = binding.value.as_ref().filter(|value| checked.any(&mut |inner| inner == *value)) {
                parts.push(Expr::text(&format!(
                    "{} {} is ",
                    if parts.len() == 1 { ", but" } else { " and" },
                    binding.name
                )));
                parts.push(value.clone().shown(MessagePart::Quoted));
            }
        }
        Expr::concatenated(parts)
    }

    fn place(&mut self, source: &syntax::Expr) -> Option<Place> {
        let (inner, access) = match &source.kind {
            syntax::ExprKind::Index(inner, index) => (inner, Ok(index)),
            syntax::ExprKind::Part(inner, at) => (inner, Err(*at)),
            _ => return self.variable(&Name { text: source.as_name()?.into(), span: source.span }),
        };
        let Place { slot, mut path, declared, current } = self.place(inner)?;
        let current = match access {
            Ok(index) => self.index(current, index, source.span)?,
            Err(at) => self.part(current, at, source.span)?,
        };
        let (access, declared) = match (declared, access) {
            (Type::Tuple(mut parts), Err(at)) => (Access::Part(at), parts.swap_remove(at)),
            (Type::Map(key, value), _) => (Access::Index(within(current.operands[1].clone(), &key)), *value),
            (list, _) => (Access::Index(current.operands[1].clone()), list.member()?.clone()),
        };
        path.push(access);
        Some(Place { slot, path, declared, current })
    }

    fn variable(&mut self, name: &Name) -> Option<Place> {
        self.refer_to_local(name)?;
        let current = self.name(name)?;
        let declared = match self.scope.find(&name.text).map(|binding| &binding.role) {
            Some(Role::Var(declared)) => declared.clone(),
            Some(Role::Let) => current.ty.clone(),
            _ => {
                return self.fail(
                    name.span,
                    format!("`{}` cannot be assigned", name.text),
                    "only a `var` or a `let` can",
                );
            }
        };
        let ExprKind::Read(slot) = current.kind else { return None };
        Some(Place { slot, path: Vec::new(), declared, current })
    }

    fn assignment(
        &mut self,
        place: &syntax::Expr,
        operator: Option<Arithmetic>,
        value: &syntax::Expr,
        span: Span,
    ) -> Option<Stmt> {
        let (place, checked) = (self.place(place), self.expr(value));
        let Place { slot, path, declared, current } = place?;
        let checked = match operator {
            Some(operator) => self.arithmetic(operator, current.clone(), checked?, span)?,
            None => checked?,
        };
        let mut checked = self.expect(checked, &declared, value.span)?;
        // `s = s + x` is `s += x`, which does not copy the collection.
        let change = match checked.kind {
            ExprKind::Call(Function::With) if checked.operands[0] == current => {
                Change::Insert(within(checked.operands.remove(1), declared.member()?))
            }
            ExprKind::Call(Function::Without) if checked.operands[0] == current => {
                Change::Remove(checked.operands.remove(1))
            }
            _ => Change::Set(within(checked, &declared)),
        };
        Some(Stmt::Assign { slot, path, change })
    }
}

/// `value`, checked against the ranges in `declared`.
pub fn within(value: Expr, declared: &Type) -> Expr {
    if declared.has_range() {
        Expr::new(value.ty.clone(), ExprKind::Within(declared.clone()), [value]).folded()
    } else {
        value
    }
}
