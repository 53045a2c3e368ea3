//! Statements, and the range checks on what they store.

use super::Checker;
use super::scope::{Role, ScopeKind};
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
        self.scoped(|this| this.each(block, Self::statement)).map(|all| all.concat())
    }

    pub fn statement(&mut self, source: &syntax::Stmt) -> Option<Vec<Stmt>> {
        let site = self.site(source.span);
        Some(vec![match &source.kind {
            StmtKind::Assign(place, operator, value) => self.assignment(place, *operator, value, source.span)?,
            StmtKind::Let(names, value) => return self.binding(names, value),
            StmtKind::Call(name, arguments) => return self.call_procedure(name, arguments, source.span),
            StmtKind::Reject(_) if self.scope.kind != ScopeKind::Rule && self.scope.states.is_some() => {
                return self.fail(source.span, "only a rule can reject a trace", "a process can `fail`");
            }
            StmtKind::Reject(parts) => Stmt::If(
                vec![(Expr::call(Type::Bool, Function::Reject, [self.message(parts)?]), Vec::new())],
                Vec::new(),
            ),
            StmtKind::Move(state) => Stmt::Move(self.target(state)?),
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
            StmtKind::Choose(blocks) => self.choice(blocks, source.span)?,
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
        }])
    }

    fn binding(&mut self, names: &[Name], source: &syntax::Expr) -> Option<Vec<Stmt>> {
        let declare = |this: &mut Self, name: &Name, value: Option<Expr>| {
            this.refuse_hiding(name);
            this.bind_local(name, value.as_ref().map(|value| &value.ty), Role::Let);
            Some(Stmt::Let(name.text.clone(), value?))
        };
        let value = self.value(source);
        if let [name] = names {
            return declare(self, name, value).map(|only| vec![only]);
        }
        self.refuse_repeats(names.iter().filter(|name| name.text != "_"), "name");
        let value = value.and_then(|value| match &value.ty {
            Type::Tuple(parts) if parts.len() == names.len() => Some(value),
            other => self.fail(
                source.span,
                format!("{} does not have {} parts", self.spelled(other), names.len()),
                "write a name for each part of a tuple",
            ),
        });
        let whole = value.as_ref().map(|value| Expr::read(&value.ty, Slot::Local(self.scope.locals)));
        self.scope.locals += 1;
        let parts = self.each(names.iter().enumerate(), |this, (at, name)| {
            let part = whole.clone().and_then(|whole| this.part(whole, at, name.span));
            declare(this, name, part)
        });
        Some([vec![Stmt::Let("parts".into(), value?)], parts?].concat())
    }

    pub fn message(&mut self, parts: &[syntax::MessagePart]) -> Option<Expr> {
        let parts = self.each(parts, |this, part| match part {
            syntax::MessagePart::Text(text) => Some(Expr::text(text)),
            syntax::MessagePart::Value(value) => Some(this.value(value)?.shown(MessagePart::Value)),
        });
        parts.map(Expr::concatenated)
    }

    /// The message of an `assert` that has none: the condition, and the value of each name in it but the key's.
    fn unmet(&self, source: &syntax::Expr, checked: &Expr) -> Expr {
        let in_scope = self
            .scope
            .names
            .iter()
            .filter(|each| self.scope.find(&each.name).is_some_and(|top| std::ptr::eq(top, *each)));
        let values = in_scope.filter(|binding| binding.role != Role::Key).filter_map(|binding| {
            let value = binding.value.as_ref().filter(|value| checked.any(&mut |inner| inner == *value))?;
            Some((&*binding.name, value.clone().shown(MessagePart::Quoted)))
        });
        self.expected_but(source, values.collect())
    }

    /// "expected CONDITION, but NAME is VALUE and ...".
    pub fn expected_but(&self, condition: &syntax::Expr, values: Vec<(&str, Expr)>) -> Expr {
        let mut parts = vec![Expr::text(&format!("expected {}", self.sources.condensed(condition.span)))];
        for (at, (name, value)) in values.into_iter().enumerate() {
            parts.extend([Expr::text(&format!("{} {name} is ", if at == 0 { ", but" } else { " and" })), value]);
        }
        Expr::concatenated(parts)
    }

    fn place(&mut self, source: &syntax::Expr) -> Option<Place> {
        let inner = match &source.kind {
            syntax::ExprKind::Index(_, index) if matches!(index.kind, syntax::ExprKind::Range(..)) => {
                return self.fail(
                    source.span,
                    "a slice cannot be assigned",
                    "build the list anew, as in `l = l[..n] + more`",
                );
            }
            syntax::ExprKind::Index(inner, _)
            | syntax::ExprKind::Part(inner, _)
            | syntax::ExprKind::Member(inner, _) => inner,
            _ => return self.variable(&Name { text: source.as_name()?.into(), span: source.span }),
        };
        let Place { slot, mut path, declared, current } = self.place(inner)?;
        let part = match &source.kind {
            syntax::ExprKind::Member(_, field) => Some(self.field_position(&declared, field)?),
            syntax::ExprKind::Part(_, at) => Some(*at),
            _ => None,
        };
        let current = match &source.kind {
            syntax::ExprKind::Index(_, index) => self.index(current, index, source.span)?,
            _ => self.part(current, part?, source.span)?,
        };
        let (access, declared) = match (declared, part) {
            (Type::Tuple(parts), Some(at)) => (Access::Part(at), parts[at].clone()),
            (Type::Map(key, value), _) => (Access::Index(current.operands[1].clone().within(&key)), *value),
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
            None if matches!((&declared, &value.kind), (Type::Map(..), syntax::ExprKind::Set(none)) if none.is_empty()) =>
            {
                let cleared = Expr::call(current.ty.clone(), Function::Cleared, [current]);
                return Some(Stmt::Assign { slot, path, change: Change::Set(cleared) });
            }
            None => checked?,
        };
        let mut checked = self.expect(checked, &declared, value.span)?;
        // `s = s + x` is `s += x`, which does not copy the collection.
        let change = match checked.kind {
            ExprKind::Call(Function::With) if checked.operands[0] == current => {
                Change::Insert(checked.operands.remove(1).within(declared.member()?))
            }
            ExprKind::Call(Function::Without) if checked.operands[0] == current => {
                Change::Remove(checked.operands.remove(1))
            }
            _ => Change::Set(checked.within(&declared)),
        };
        Some(Stmt::Assign { slot, path, change })
    }
}
