//! The names within rules and processes: in patterns, statements and expressions.

use tracemon_compiler::syntax::{
    Atom, Expr, ExprKind, Handler, MessagePart, Name, Obligation, On, Pattern, Rule, Stmt, StmtKind, Variable,
};

use super::names::Names;
use super::recovery::CURSOR;
use crate::index::Kind;

/// What a name in an expression can be, beside a local one.
const VALUES: [Kind; 7] =
    [Kind::Variable, Kind::Value, Kind::Constant, Kind::Process, Kind::Feature, Kind::Function, Kind::Type];

impl Names<'_> {
    pub fn rule(&mut self, rule: &Rule) {
        let handled =
            rule.handlers.iter().filter_map(|it| if let On::Event(pattern) = &it.on { Some(pattern) } else { None });
        let patterns = rule.sentences.iter().flat_map(|sentence| sentence.patterns()).chain(handled);
        let events: Vec<&Name> =
            patterns.flat_map(Pattern::atoms).map(|atom| &atom.event).filter(|it| it.text != CURSOR).collect();
        let events: Vec<_> = events.into_iter().map(|event| self.resolve(event, &[], &[Kind::Event])).collect();
        let mut fields: Vec<usize> =
            events.into_iter().flat_map(|event| self.members_of(event, &[Kind::Field])).collect();
        if fields.is_empty() {
            fields = self
                .members
                .values()
                .flatten()
                .copied()
                .filter(|&id| self.index.symbols[id].kind == Kind::Field)
                .collect();
            fields.sort();
        }
        for key in &rule.key {
            let field = fields.iter().find(|&&id| self.index.symbols[id].name == key.text);
            let id = self.add_typed(key, Kind::Parameter, field.and_then(|field| self.types.get(field)).cloned());
            self.index.symbols[id].doc = format!("Part of the key of `{}`.", rule.name.text);
            self.resolve(key, &fields, &[]);
            self.scope.push(id);
        }
        for sentence in &rule.sentences {
            let outer = self.scope.len();
            sentence.patterns().for_each(|pattern| self.pattern(pattern));
            if let Obligation::AtMost(count, window) = &sentence.obligation {
                self.exprs([count, window]);
            }
            self.exprs(&sentence.within);
            self.scope.truncate(outer);
        }
        let parts = self.parts(rule);
        self.machine(rule, &parts);
    }

    /// `parts` are its variables and states.
    pub fn machine(&mut self, machine: &Rule, parts: &[usize]) {
        let (states, variables): (Vec<usize>, Vec<usize>) =
            parts.iter().partition(|&&id| self.index.symbols[id].kind == Kind::State);
        self.scope.extend(variables);
        machine.variables.iter().for_each(|variable| self.variable(variable));
        for Handler { on, target, body, .. } in &machine.handlers {
            let outer = self.scope.len();
            match on {
                On::Event(pattern) | On::Defer(pattern) => {
                    self.pattern(pattern);
                    if let [atom] = pattern.atoms()[..] {
                        self.choice(&atom.event, &["timeout", "end"]);
                    }
                }
                On::Timeout(duration, condition) => self.exprs([duration].into_iter().chain(condition)),
                On::End(condition) => self.exprs(condition),
                On::Do(name, parameters, condition) => {
                    self.add_documented(name, Kind::Function, format!("do {}", name.text));
                    self.field_types(parameters);
                    let parameters = self.fields(parameters, Kind::Parameter);
                    self.scope.extend(parameters);
                    self.exprs(condition);
                }
            }
            if let Some(target) = target.as_ref().filter(|target| self.resolve(target, &states, &[]).is_none()) {
                self.choice(target, &["end"]);
            }
            self.block(body);
            self.scope.truncate(outer);
        }
    }

    pub fn variable(&mut self, variable: &Variable) {
        self.ty(&variable.ty);
        self.exprs(&variable.first);
    }

    fn pattern(&mut self, pattern: &Pattern) {
        pattern.atoms().into_iter().for_each(|atom| self.atom(atom, true));
    }

    /// In a pattern, which `binds`, a name that is not in scope takes the field's value.
    fn atom(&mut self, atom: &Atom, binds: bool) {
        let event = self.resolve(&atom.event, &[], &[Kind::Event]);
        let mut fields = self.members_of(event, &[Kind::Field]);
        for (name, value) in &atom.arguments {
            if name.text == CURSOR {
                fields.retain(|&id| atom.arguments.iter().all(|given| given.0.text != self.index.symbols[id].name));
            }
            let ty = self.resolve(name, &fields, &[]).and_then(|field| self.types.get(&field).cloned());
            let bare = match value {
                Some(Expr { kind: ExprKind::Name(text), span }) => Name { text: text.clone(), span: *span },
                None if name.text != CURSOR => name.clone(),
                other => {
                    self.exprs(other);
                    continue;
                }
            };
            if self.value(&bare, &VALUES[..3]).is_none() && binds {
                let id = self.add_typed(&bare, Kind::Parameter, ty);
                self.index.symbols[id].doc = format!("Bound to the field `{}` of `{}`.", name.text, atom.event.text);
                self.scope.push(id);
            } else {
                self.value(&bare, &VALUES);
            }
        }
        self.exprs(&atom.conditions);
    }

    fn value(&mut self, name: &Name, kinds: &[Kind]) -> Option<usize> {
        let scope = std::mem::take(&mut self.scope);
        let found = self.resolve(name, &scope, kinds);
        self.scope = scope;
        found
    }

    fn block(&mut self, statements: &[Stmt]) {
        let outer = self.scope.len();
        for Stmt { kind, span } in statements {
            match kind {
                StmtKind::Assign(place, _, value) => {
                    match place.as_call() {
                        Some((name, _)) => _ = self.value(&name, &[Kind::Variable]),
                        None => self.expr(place),
                    }
                    self.expr(value);
                }
                StmtKind::Let(name, value) => {
                    self.expr(value);
                    let id = self.add(name, Kind::Variable, self.text(*span));
                    self.scope.push(id);
                }
                StmtKind::If(branches, otherwise) => {
                    for (condition, body) in branches {
                        self.expr(condition);
                        self.block(body);
                    }
                    self.block(otherwise);
                }
                StmtKind::For(name, collection, body) => self.with_member(name, collection, |this| this.block(body)),
                StmtKind::Assert(condition, message) => {
                    self.expr(condition);
                    self.message(message.as_deref().unwrap_or_default());
                }
                StmtKind::Fail(message) => self.message(message),
                StmtKind::Send(atom, to) => {
                    self.atom(atom, false);
                    if let Some((process, arguments)) = to.as_ref().and_then(Expr::as_call) {
                        self.call(&process, arguments, &[Kind::Process]);
                    }
                }
            }
        }
        self.scope.truncate(outer);
    }

    fn message(&mut self, parts: &[MessagePart]) {
        self.exprs(
            parts.iter().filter_map(|part| if let MessagePart::Value(value) = part { Some(value) } else { None }),
        );
    }

    /// Runs `inner` with `name` standing for a member of `collection`.
    fn with_member(&mut self, name: &Name, collection: &Expr, inner: impl FnOnce(&mut Self)) {
        self.expr(collection);
        let ty = self.index.symbol_at(collection.span).and_then(|id| self.types.get(&id)).map(|ty| format!(": {ty}"));
        let id = self.add(
            name,
            Kind::Parameter,
            format!("{} in {}{}", name.text, self.text(collection.span), ty.unwrap_or_default()),
        );
        self.scope.push(id);
        inner(self);
        self.scope.pop();
    }

    fn exprs<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) {
        all.into_iter().for_each(|expr| self.expr(expr));
    }

    pub fn expr(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Float(_) | ExprKind::Duration(_) | ExprKind::Bool(_) | ExprKind::Str(_) => {}
            ExprKind::Name(name) => _ = self.value(&Name { text: name.clone(), span: expr.span }, &VALUES),
            ExprKind::Not(inner)
            | ExprKind::Negate(inner)
            | ExprKind::Part(inner, _)
            | ExprKind::Temporal(_, inner)
            | ExprKind::Labelled(_, inner) => self.expr(inner),
            ExprKind::Implies(left, right)
            | ExprKind::Compare(_, left, right)
            | ExprKind::Arithmetic(_, left, right)
            | ExprKind::Index(left, right)
            | ExprKind::Until(left, right) => self.exprs([&**left, right]),
            ExprKind::Logic(_, all) | ExprKind::Tuple(all) | ExprKind::Set(all) | ExprKind::List(all) => {
                self.exprs(all)
            }
            ExprKind::If(parts) => self.exprs(&**parts),
            ExprKind::Quantified(_, name, collection, body) => {
                self.with_member(name, collection, |this| this.expr(body))
            }
            ExprKind::Call(name, arguments) => {
                self.call(name, arguments, &[Kind::Function, Kind::Feature, Kind::Process])
            }
            ExprKind::Member(process, name) => {
                let variables = self.parts_of(process, Kind::Variable);
                self.resolve(name, &variables, &[]);
            }
            ExprKind::In(left, right) => {
                // `Door in Open` names a state.
                let (states, outer) = (self.parts_of(left, Kind::State), self.scope.len());
                match right.as_call() {
                    Some((name, [])) if !states.is_empty() => _ = self.resolve(&name, &states, &[]),
                    _ => {
                        self.scope.extend(states);
                        self.expr(right);
                        self.scope.truncate(outer);
                    }
                }
            }
        }
    }

    /// Walks `expr`, and if it is a process, gives its parts of this kind.
    fn parts_of(&mut self, expr: &Expr, kind: Kind) -> Vec<usize> {
        self.expr(expr);
        self.members_of(expr.as_call().and_then(|(name, _)| self.index.symbol_at(name.span)), &[kind])
    }

    fn call(&mut self, name: &Name, arguments: &[Expr], kinds: &[Kind]) {
        let callee = self.resolve(name, &[], kinds);
        let parameters = self.members_of(callee, &[Kind::Parameter]);
        for argument in arguments {
            if let ExprKind::Labelled(label, _) = &argument.kind {
                self.resolve(label, &parameters, &[]);
            }
            self.expr(argument);
        }
    }
}
