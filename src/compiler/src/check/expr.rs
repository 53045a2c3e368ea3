//! Expressions: names, literals, and making two types agree.

use tracemon_runtime::value::{Float, Set};

use super::Checker;
use super::globals::{Global, Pending};
use super::scope::Role;
use crate::automata::{Datum, Expr, ExprKind, Function, Logic, Quantifier, Type};
use crate::source::Span;
use crate::syntax::{self, Name};

impl Checker<'_> {
    /// An expression of whatever type. An empty literal in it may still have members of unknown type.
    pub fn expr(&mut self, source: &syntax::Expr) -> Option<Expr> {
        self.depth += 1;
        let checked = self.expr_within(source);
        self.depth -= 1;
        checked
    }

    fn expr_within(&mut self, source: &syntax::Expr) -> Option<Expr> {
        use syntax::ExprKind as Source;
        let span = source.span;
        self.spend(1, span)?;
        let checked = match &source.kind {
            Source::Int(value) => Expr::int(*value),
            Source::Float(value) => Expr::constant(Type::Float, Datum::Float(Float::new(*value)?)),
            Source::Duration(nanos) => Expr::constant(Type::Duration, Datum::Int(*nanos)),
            Source::Bool(value) => Expr::constant(Type::Bool, (*value).into()),
            Source::Str(text) => Expr::text(text),
            Source::Name(name) => self.name(&Name { text: name.clone(), span })?,
            Source::Not(inner) => self.condition(inner)?.negated(),
            Source::Negate(inner) => self.negation(inner)?,
            Source::Logic(logic, operands) => Expr::logic(*logic, self.each(operands, Self::condition)?),
            Source::Implies(premise, conclusion) => {
                let [premise, conclusion] = self.each([&**premise, conclusion], Self::condition)?.try_into().ok()?;
                Expr::logic(Logic::Or, [premise.negated(), conclusion])
            }
            Source::Compare(comparison, left, right) => self.comparison(*comparison, left, right, span)?,
            Source::In(member, collection) => self.membership(member, collection)?,
            Source::Arithmetic(operator, left, right) => {
                let (left, right) = (self.expr(left), self.expr(right));
                self.arithmetic(*operator, left?, right?, span)?
            }
            Source::Index(collection, index) => {
                let collection = self.value(collection)?;
                self.index(collection, index, span)?
            }
            Source::Part(tuple, at) => {
                let tuple = self.value(tuple)?;
                self.part(tuple, *at, span)?
            }
            Source::If(parts) => {
                let (condition, values) = (self.condition(&parts[0]), self.alike(&parts[1..]));
                let (ty, values) = values?;
                Expr::new(ty, ExprKind::If, [vec![condition?], values].concat())
            }
            Source::Quantified(quantifier, name, over, body) if self.is_window(over) => {
                self.quantified_window(*quantifier, name, body, span)?
            }
            Source::Quantified(quantifier, name, over, body) => self.quantified(*quantifier, name, over, body)?,
            Source::Range(start, Some(end)) => {
                let bounds = self.each([start, end], |this, bound| this.typed(bound, &Type::Int))?;
                Expr::call(Type::List(Type::Int.into()), Function::Range, bounds)
            }
            Source::Range(..) => {
                return self.fail(span, "this range has no end", "only a slice, as in `l[1..]`, can leave it out");
            }
            Source::ForEach(..) => {
                let help =
                    "`min`, `max` and `filter` take it, and over a window also `mean`, `distinct` and `percentile`";
                return self.fail(span, "this function takes no `NAME in COLLECTION: VALUE`", help);
            }
            Source::Call(name, arguments) => self.call(name, arguments, span)?,
            Source::Member(process, variable) => self.dotted(process, variable)?,
            Source::Labelled(label, _) => {
                return self.fail(
                    label.span,
                    "only the arguments of a feature or a record have names",
                    "leave out the name",
                );
            }
            Source::Temporal(..) | Source::Until(..) => {
                return self.fail(
                    span,
                    "this speaks of a whole run, and has no value",
                    "only `not`, `and`, `or`, `implies`, `all` and `some` can hold it",
                );
            }
            Source::Tuple(parts) => {
                let parts = self.each(parts, Self::expr)?;
                let ty = Type::tuple(parts.iter().map(|part| part.ty.clone()));
                Expr::new(self.refuse_large_type(ty, span)?, ExprKind::Build, parts)
            }
            Source::Set(members) | Source::List(members) => {
                let (member, members) = self.alike(members)?;
                let collection = if matches!(source.kind, Source::Set(_)) { Type::Set } else { Type::List };
                Expr::new(self.refuse_large_type(collection(Box::new(member)), span)?, ExprKind::Build, members)
            }
        };
        Some(if self.depends_on_other(&checked) { checked } else { checked.folded() })
    }

    /// An expression whose type is fully known.
    pub fn value(&mut self, source: &syntax::Expr) -> Option<Expr> {
        self.expr(source).map(Expr::settled)
    }

    pub fn typed(&mut self, source: &syntax::Expr, ty: &Type) -> Option<Expr> {
        let checked = self.expr(source)?;
        self.expect(checked, ty, source.span)
    }

    pub fn condition(&mut self, source: &syntax::Expr) -> Option<Expr> {
        self.typed(source, &Type::Bool)
    }

    pub fn expect(&mut self, expr: Expr, ty: &Type, span: Span) -> Option<Expr> {
        let (found, wanted) = (expr.ty.clone(), ty.plain());
        let expr = if wanted.is_optional() { expr } else { expr.needed() };
        expr.coerced(&wanted).or_else(|| self.mismatch(&wanted, &found, span))
    }

    fn mismatch<T>(&mut self, wanted: &Type, found: &Type, span: Span) -> Option<T> {
        self.refuse_as_number(wanted, found, span)?;
        let message = format!("expected {}, but this is {}", self.spelled(wanted), self.spelled(found));
        let diagnostic = self.error(span, message);
        match (wanted, found) {
            (Type::Str, Type::Int | Type::Float) | (Type::Int | Type::Float, Type::Str) => {
                diagnostic.help("a field without a type is a str; a number is declared as in `size: int`")
            }
            (Type::Duration, Type::Int | Type::Float) => diagnostic.help("a duration has a unit, as in `2s`"),
            (Type::Map(..), Type::Set(_)) => {
                diagnostic.help("`m = {}` clears a map, and it is empty when its `len` is 0")
            }
            _ => diagnostic,
        };
        None
    }

    /// Expressions that must have one type, and that type.
    pub fn alike<'e>(&mut self, sources: impl IntoIterator<Item = &'e syntax::Expr>) -> Option<(Type, Vec<Expr>)> {
        let checked = self.each(sources, |this, source| Some((this.expr(source)?, source.span)))?;
        self.unified(checked)
    }

    pub fn unified(&mut self, checked: Vec<(Expr, Span)>) -> Option<(Type, Vec<Expr>)> {
        let mut ty = Type::Unknown;
        for (expr, span) in &checked {
            ty = ty.common(&expr.ty).or_else(|| self.mismatch(&ty, &expr.ty, *span))?;
        }
        let alike = self.each(checked, |this, (expr, span)| {
            let found = expr.ty.clone();
            expr.coerced(&ty).or_else(|| this.mismatch(&ty, &found, span))
        });
        Some((ty, alike?))
    }

    /// Whether `name` stands for a value here, so that a pattern compares with it and does not bind it.
    pub fn is_known(&self, name: &str) -> bool {
        self.scope.find(name).is_some()
            || self.globals.get(name).is_some_and(Global::is_value)
            || name == "now"
            || name == "none" && self.has_none()
    }

    pub fn name(&mut self, name: &Name) -> Option<Expr> {
        let Name { text, span } = name;
        self.refer_to_value(name);
        if let Some(binding) = self.scope.find(text).cloned() {
            match binding.role {
                Role::Window => {
                    let help = format!(
                        "read it through `len({text})`, `count(e in {text}: ...)`, `sum`, `mean`, `min`, `max`, `distinct` or `percentile`"
                    );
                    return self.fail(*span, format!("the window `{text}` is no value"), help);
                }
                Role::Sample(_) => {
                    return self.fail(
                        *span,
                        format!("`{text}` is an event, and no value"),
                        format!("read a field, as in `{text}.FIELD`"),
                    );
                }
                _ => {}
            }
            self.scope.unused.extend(binding.origins.into_iter().map(|origin| (origin, None)));
            return binding.value;
        }
        match self.globals.get(text).cloned() {
            Some(Global::Const(Pending::Known(value))) => {
                self.constant_uses.push(name.clone());
                self.spend(value.as_constant()?.size(), *span).map(|()| value)
            }
            Some(Global::Const(Pending::Failed)) => None,
            Some(Global::Const(_)) => {
                let (message, declared) = (format!("`{text}` is used before it has a value"), self.globals.span(text));
                self.error(*span, message)
                    .related(declared, "declared here")
                    .help("a constant can use only earlier ones");
                None
            }
            Some(Global::EnumValue(id, at)) => Some(Expr::constant(Type::Enum(id), Datum::Int(at as i64))),
            Some(global) if global.is_value() => self.values_of(name),
            Some(Global::Feature(_) | Global::Process(_))
                if self.scope.hidden.iter().all(|hidden| hidden.0.name != *text) =>
            {
                self.feature_test(name, &[], *span)
            }
            Some(Global::Shared) => {
                let help = "rules see only events, constants see no variable, and a first value sees those before it";
                self.fail(*span, format!("the shared variable `{text}` cannot be read here"), help)
            }
            _ if text == "none" => self.none(),
            _ if text == "sender" && self.scope.has_sender => {
                let help = "write `send E to sender`, `sender == P(...)`, or `sender.NAME` for one of its parameters";
                self.fail(*span, "`sender` is a process, and no value", help)
            }
            _ if text == "now" && self.scope.has_clock => {
                self.scope.clock_use.get_or_insert(*span);
                Some(Expr::new(Type::Time, ExprKind::Now, []))
            }
            _ if text == "now" => self.fail(*span, "`now` has no value here", "read it in a condition or a handler"),
            _ => self.unknown_value(name),
        }
    }

    fn unknown_value(&mut self, Name { text, span }: &Name) -> Option<Expr> {
        if let Some((binding, reason)) = self.scope.hidden.iter().rfind(|hidden| hidden.0.name == *text) {
            let diagnostic = self.diagnostics.error(*span, format!("`{text}` is not in sight here"));
            diagnostic.related(binding.origins[0], format!("it is bound {reason}"));
            return None;
        }
        let is_field = self.program.events.iter().flat_map(|event| &event.fields).any(|field| field.name == *text);
        let in_scope = self.scope.names.iter().map(|binding| binding.name.as_str());
        let diagnostic = self.diagnostics.error(*span, format!("there is no value `{text}`"));
        diagnostic.suggest(text, in_scope.chain(self.globals.names(Global::is_value)));
        if is_field {
            diagnostic.help(format!("to read a field, name it in the pattern, as in `EVENT({text})`"));
        }
        None
    }

    /// The name of a range, an enum or a symmetric type, as the set of its values.
    fn values_of(&mut self, name: &Name) -> Option<Expr> {
        let ty = self.named_type(name, &[])?;
        let Some((low, high)) =
            ty.choices(&self.program.enums).filter(|_| ty != Type::Bool).map(|values| values.into_inner())
        else {
            return self.fail(name.span, format!("`{}` is a type", name.text), "only a range or an enum is also a set");
        };
        self.refuse_constant_size(&ty, name.span)?;
        let size = usize::try_from(high.abs_diff(low)).unwrap_or(usize::MAX);
        self.refuse_large(size, name.span)?;
        self.spend(size, name.span)?;
        let values: Set<Datum> = (low..=high).map(Datum::Int).collect();
        Some(Expr::constant(Type::Set(Box::new(ty.plain())), Datum::Set(Box::new(values))))
    }

    pub fn index(&mut self, collection: Expr, index: &syntax::Expr, span: Span) -> Option<Expr> {
        if let syntax::ExprKind::Range(start, end) = &index.kind {
            if !matches!(collection.ty, Type::List(_)) {
                return self.fail(
                    span,
                    format!("{} has no slices", self.spelled(&collection.ty)),
                    "`[a..b]` is for a list",
                );
            }
            let start = self.typed(start, &Type::Int);
            let end = end.as_ref().map_or(Some(Expr::call(Type::Int, Function::Len, [collection.clone()])), |end| {
                self.typed(end, &Type::Int)
            });
            let mut size = 0;
            end.as_ref()?.any(&mut |_| {
                size += 1;
                false
            });
            self.spend(size, span)?;
            return Some(Expr::call(collection.ty.clone(), Function::Slice, [collection, start?, end?]));
        }
        let (key, value) = match &collection.ty {
            Type::List(member) => (&Type::Int, member),
            Type::Map(key, value) => (&**key, value),
            other => {
                return self.fail(
                    span,
                    format!("{} has no items", self.spelled(other)),
                    "`[...]` reads a list or a map",
                );
            }
        };
        let index = self.typed(index, key)?;
        Some(Expr::new((**value).clone(), ExprKind::Index, [collection, index]))
    }

    pub fn part(&mut self, tuple: Expr, at: usize, span: Span) -> Option<Expr> {
        match &tuple.ty {
            Type::Tuple(parts) if at < parts.len() => Some(Expr::new(parts[at].clone(), ExprKind::Part(at), [tuple])),
            other => {
                self.fail(span, format!("{} has no such part", self.spelled(other)), "a tuple's parts count from `.0`")
            }
        }
    }

    /// Something that `for` can walk, and the type of its members.
    pub fn collection(&mut self, source: &syntax::Expr) -> Option<(Expr, Type)> {
        let collection = self.value(source)?;
        let member = collection.ty.member().cloned();
        member.or_else(|| self.no_collection(&collection.ty, source.span)).map(|member| (collection, member))
    }

    pub fn no_collection<T>(&mut self, ty: &Type, span: Span) -> Option<T> {
        let help = if *ty == Type::Str {
            "`contains(text, part)` looks into a str"
        } else {
            "write several values as `{a, b}`"
        };
        self.fail(span, format!("expected a set, a list or a map, but this is {}", self.spelled(ty)), help)
    }

    pub fn quantified(
        &mut self,
        quantifier: Quantifier,
        name: &Name,
        over: &syntax::Expr,
        body: &syntax::Expr,
    ) -> Option<Expr> {
        let (span, (over, member)) = (body.span, self.collection(over)?);
        let checked = self.scoped(|this| {
            this.bind_local(name, Some(&member), Role::Loop);
            match quantifier {
                Quantifier::Sum => this.number(body),
                Quantifier::Map => this.value(body).map(Expr::needed),
                _ => this.condition(body),
            }
        })?;
        if quantifier == Quantifier::Sum && checked.ty == Type::Float && over.ty.has_no_order() {
            let help = "rounding depends on the order, which would break the symmetry; count in whole units";
            return self.fail(span, "floats cannot be summed over symmetric values", help);
        }
        let ty = match (quantifier, &over.ty) {
            (Quantifier::Count, _) => Type::Int,
            (Quantifier::Map, _) => Type::List(checked.ty.clone().into()),
            (Quantifier::Filter, Type::List(_)) => over.ty.clone(),
            (Quantifier::Filter, _) => Type::Set(member.into()),
            _ => checked.ty.clone(),
        };
        Some(self.in_no_order(Expr::new(ty, ExprKind::Quantified(quantifier, name.text.clone()), [over, checked])))
    }

    /// An `int`, a `float` or a `duration`.
    pub fn number(&mut self, source: &syntax::Expr) -> Option<Expr> {
        let number = self.expr(source)?.needed();
        match number.ty {
            Type::Int | Type::Float | Type::Duration => Some(number),
            _ => self.mismatch(&Type::Int, &number.ty, source.span),
        }
    }
}
