//! Constants: their values, `--set`, and the limits on their size.

use super::Checker;
use super::globals::{Global, Pending};
use crate::automata::{Datum, Expr, ExprKind, Type};
use crate::source::Span;
use crate::syntax::{self, DeclarationKind};
use crate::{Setting, eval};

/// The most values in one constant.
const MAX_CONSTANT: usize = 100_000;
/// The most rounds that the quantifiers of one constant may take.
const MAX_ROUNDS: u64 = 1_000_000;

impl Checker<'_> {
    /// Evaluates the file's constants, and then resolves the types, which may depend on them.
    pub fn define_constants(&mut self, settings: &[Setting]) {
        for declaration in self.declarations {
            let DeclarationKind::Const(name, value) = &declaration.kind else { continue };
            let setting = settings.iter().rfind(|setting| setting.name == name.text);
            let value = self.constant(value).and_then(|value| match setting {
                Some(setting) => self.overridden(setting, &value.ty),
                None => Some(value),
            });
            if let Some(Expr { kind: ExprKind::Const(value), ty, .. }) = &value {
                self.program.constants.push((name.text.clone(), value.clone(), ty.clone()));
            }
            if self.globals.span(&name.text) == name.span {
                self.globals.set(&name.text, Global::Const(value.map_or(Pending::Failed, Pending::Known)));
            }
        }
        let constants = self.globals.names(|global| matches!(global, Global::Const(_)));
        for Setting { name, .. } in settings.iter().filter(|setting| !constants.contains(&setting.name.as_str())) {
            let message = format!("`--set` names `{name}`, but the file has no such constant");
            self.diagnostics.error_in(&self.sources.files[0].path, message).suggest(name, constants.iter().copied());
        }
        for declaration in self.declarations {
            if let DeclarationKind::Type(name, _)
            | DeclarationKind::Symmetric(name, _)
            | DeclarationKind::Record(name, _) = &declaration.kind
            {
                self.named_type(name, &[]);
            }
        }
    }

    fn overridden(&mut self, Setting { name, value }: &Setting, ty: &Type) -> Option<Expr> {
        if *ty == Type::Str {
            return Some(Expr::text(value));
        }
        // The value has no place in a file, so what is wrong with it is reported at the constant instead.
        let outer = std::mem::take(self.diagnostics);
        let checked = syntax::parse_expr(value).and_then(|value| self.constant(&value));
        let checked = checked.and_then(|value| {
            ty.common(&value.ty)
                .filter(|common| common.plain() == ty.plain() || !ty.is_scalar())
                .and_then(|ty| value.coerced(&ty))
        });
        let problems = std::mem::replace(self.diagnostics, outer);
        if checked.is_none() {
            let message = format!("`--set {name}={value}` does not give a value of type {}", self.spelled(ty));
            let diagnostic = self.diagnostics.error(self.globals.span(name), message);
            diagnostic.help = problems.sorted().first().map(|first| first.message.clone());
        }
        checked
    }

    /// An expression that must have its value at compile time.
    pub fn constant(&mut self, source: &syntax::Expr) -> Option<Expr> {
        let outer = std::mem::take(&mut self.scope);
        let checked = self.expr(source);
        self.scope = outer;
        let checked = checked?;
        let value = match eval::constant(&checked, MAX_ROUNDS) {
            Ok(value) => value,
            Err(fault) => return self.fail(source.span, "this constant has no value", fault.to_string()),
        };
        self.refuse_large(value.size(), source.span)?;
        Some(Expr::constant(checked.ty, value))
    }

    pub fn typed_constant(&mut self, source: &syntax::Expr, ty: &Type) -> Option<Datum> {
        let value = self.constant(source)?;
        self.expect(value, ty, source.span)?.as_constant().cloned()
    }

    /// A constant from 1 to `most`.
    pub fn positive_constant(&mut self, source: &syntax::Expr, most: i64, what: &str) -> Option<usize> {
        let value = self.typed_constant(source, &Type::Int)?.int();
        if !(1..=most).contains(&value) {
            return self.fail(source.span, format!("{what} must be from 1 to {most}"), format!("this is {value}"));
        }
        Some(value as usize)
    }

    /// The value of a constant on its way into something of type `declared`.
    pub fn stored_constant(&mut self, value: Expr, declared: &Type, span: Span) -> Option<Datum> {
        let stored = eval::once(&value.within(declared), &[]);
        stored.map_or_else(|fault| self.fail(span, "this value does not fit its type", fault.to_string()), Some)
    }

    pub fn refuse_large(&mut self, size: usize, span: Span) -> Option<()> {
        if size > MAX_CONSTANT {
            let message = format!("this value is larger than the limit of {MAX_CONSTANT} members");
            return self.fail(span, message, "test membership with `in` or a comparison, which need no such value");
        }
        Some(())
    }
}
