//! The functions that a file declares. Each call is replaced by the function's body, so no back end knows of them.

use super::Checker;
use super::globals::Global;
use super::scope::{Binding, Role, Scope, ScopeKind};
use crate::automata::{Expr, ExprKind, Slot, Stmt, Type};
use crate::source::Span;
use crate::syntax::{self, Function, MAX_DEPTH, Name};

impl<'a> Checker<'a> {
    /// A call of a function with a result.
    pub fn call_function(&mut self, name: &Name, arguments: &[syntax::Expr], span: Span) -> Option<Expr> {
        self.inline(name, Some(arguments), span, |this, function, lets| {
            if function.result.is_none() {
                return this.fail(
                    span,
                    format!("`{}` has no result", name.text),
                    "call it as a statement, or declare one with `-> TYPE`",
                );
            }
            this.result(function, lets)
        })
    }

    /// A call as a statement.
    pub fn call_procedure(&mut self, name: &Name, arguments: &[syntax::Expr], span: Span) -> Option<Vec<Stmt>> {
        self.global(name, "function", |global| matches!(global, Global::Function(..)))?;
        self.inline(name, Some(arguments), span, |this, function, mut block| {
            if function.result.is_some() {
                return this.fail(
                    span,
                    format!("the result of `{}` is not used", name.text),
                    "name it with `let`, or assign it",
                );
            }
            block.extend(this.block(&function.body)?);
            // A block of its own ends the scope of its locals.
            let always = Expr::constant(Type::Bool, true.into());
            Some(if block.iter().any(|it| matches!(it, Stmt::Let(..))) {
                vec![Stmt::If(vec![(always, block)], Vec::new())]
            } else {
                block
            })
        })
    }

    fn result(&mut self, function: &Function, mut lets: Vec<Stmt>) -> Option<Expr> {
        let (ty, value) = function.result.as_ref()?;
        lets.extend(self.each(&function.body, Self::statement)?.concat());
        let ty = self.ty(ty)?;
        let value = self.typed(value, &ty)?.within(&ty);
        Some(lets.into_iter().rev().fold(value, |body, statement| match statement {
            Stmt::Let(name, value) => Expr::with_local(&name, value, body),
            _ => unreachable!("only `let`s come before a result"),
        }))
    }

    /// Runs `body` in the scope of the function, with the `let`s that hold its arguments. Without `arguments`, the
    /// function is only being checked.
    fn inline<T>(
        &mut self,
        name: &Name,
        arguments: Option<&[syntax::Expr]>,
        span: Span,
        body: impl FnOnce(&mut Self, &'a Function, Vec<Stmt>) -> Option<T>,
    ) -> Option<T> {
        let Some(&Global::Function(function, is_inner)) = self.globals.get(&name.text) else { return None };
        self.called.insert(function.name.span);
        if self.expanding.contains(&function.name.span) {
            return self.fail(
                span,
                format!("`{}` calls itself", name.text),
                "a function cannot be recursive; use `for` or a quantifier",
            );
        } else if self.depth
            + self.scope.locals
            + function.parameters.len()
            + function.body.len() * usize::from(function.result.is_some())
            > 2 * MAX_DEPTH
        {
            let message = format!(
                "with the functions that lead here, this nests deeper than the limit of {} levels",
                2 * MAX_DEPTH
            );
            return self.fail(span, message, "call fewer functions within each other");
        } else if arguments.is_some_and(|given| given.len() != function.parameters.len()) {
            let names: Vec<&str> = function.parameters.iter().map(|each| each.name.text.as_str()).collect();
            let message = format!("these are not the arguments that `{}` takes", name.text);
            return self.fail(span, message, format!("write {}({})", name.text, names.join(", ")));
        }
        self.spend(10, span)?;
        self.refuse_repeats(function.parameters.iter().map(|each| &each.name), "parameter");
        let (locals, mut lets) = (self.scope.locals, Vec::new());
        let values = self.each(function.parameters.iter().enumerate(), |this, (at, parameter)| {
            let ty = this.type_of(parameter)?;
            let value =
                arguments.map_or(Some(None), |all| this.typed(&all[at], &ty).map(|value| Some(value.within(&ty))))?;
            match value {
                // What the body cannot change needs no copy.
                Some(value @ Expr { kind: ExprKind::Const(_) | ExprKind::Read(Slot::Field(_) | Slot::Key(_)), .. }) => {
                    Some(value)
                }
                Some(value @ Expr { kind: ExprKind::Read(_), .. }) if function.result.is_some() => Some(value),
                value => {
                    lets.extend(value.map(|value| Stmt::Let(parameter.name.text.clone(), value)));
                    this.scope.locals += 1;
                    Some(Expr::read(&ty, Slot::Local(this.scope.locals - 1)))
                }
            }
        });
        let is_visible = |binding: &&Binding| match binding.role {
            Role::Var(_) => is_inner || matches!(self.globals.get(&binding.name), Some(Global::Shared)),
            _ => is_inner && binding.role == Role::Key,
        };
        let visible = self.scope.names.iter().filter(is_visible).cloned().collect();
        let (names, hidden) =
            (std::mem::replace(&mut self.scope.names, visible), std::mem::take(&mut self.scope.hidden));
        let states = if is_inner { self.scope.states.clone() } else { self.scope.states.take() };
        let inner = if is_inner { Vec::new() } else { self.globals.take_inner() };
        self.expanding.push(function.name.span);
        let made = values.and_then(|values| {
            for (parameter, value) in function.parameters.iter().zip(values) {
                self.refuse_hiding(&parameter.name);
                self.bind(&parameter.name, Some(value), Role::Loop);
            }
            body(self, function, lets)
        });
        self.expanding.pop();
        self.globals.put_back(inner);
        (self.scope.names, self.scope.hidden, self.scope.states, self.scope.locals) = (names, hidden, states, locals);
        made
    }

    /// Checks those of the functions with these names that nothing has called.
    pub fn check_uncalled(&mut self, names: &[&str]) {
        for name in names {
            let Some(Global::Function(function, _)) = self.globals.get(name) else { continue };
            // After an error, a function may lack a variable that it needs, and its caller may not have been reached.
            if !self.called.contains(&function.name.span) && (!self.diagnostics.has_errors() || self.names.is_some()) {
                let clock = (self.scope.clock_use, self.scope.shortest);
                self.inline(&function.name, None, function.name.span, |this, function, lets| {
                    if function.result.is_some() {
                        this.result(function, lets).map(drop)
                    } else {
                        this.block(&function.body).map(drop)
                    }
                });
                (self.scope.clock_use, self.scope.shortest) = clock;
            }
        }
    }

    /// Such a function may be meant for a rule, a process or a property, so it is allowed what any of them may do.
    pub fn check_uncalled_globals(&mut self) {
        for name in self.globals.names(|global| matches!(global, Global::Function(..))) {
            let has_result =
                matches!(self.globals.get(name), Some(Global::Function(function, _)) if function.result.is_some());
            let shared = |(at, it): (usize, &crate::automata::Variable)| Binding {
                name: it.name.clone(),
                value: Some(Expr::read(&it.ty, Slot::Register(at))),
                role: Role::Var(it.ty.clone()),
                origins: vec![self.globals.span(&it.name)],
            };
            let names = self.program.model.shared.iter().enumerate().map(shared).collect();
            let kind = if has_result { ScopeKind::Property } else { ScopeKind::Process };
            self.scope = Scope { kind, names, has_clock: true, has_sender: true, ..Scope::default() };
            self.check_uncalled(&[name]);
        }
    }
}
