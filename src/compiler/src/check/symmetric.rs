//! Symmetric types, and the uses that would tell their values apart.

use super::Checker;
use super::globals::{Global, TypeSource};
use super::scope::ScopeKind;
use crate::Resized;
use crate::automata::{Arithmetic, Comparison, Datum, Enum, EnumId, Expr, ExprKind, Function, Quantifier, Type};
use crate::source::Span;
use crate::syntax::{self, DeclarationKind, Name};

const MAX_SIZE: i64 = 200;

impl<'a> Checker<'a> {
    pub fn symmetric_type(&mut self, name: &Name, size: &syntax::Expr) -> Option<Type> {
        let declared = self.positive_constant(size, MAX_SIZE, "the size of a symmetric type")?;
        let resized = self.variant.resized.as_ref().filter(|resized| resized.name == name.text);
        let mut values = Enum::symmetric(&name.text, resized.map_or(declared, |resized| resized.size));
        values.values.extend(resized.filter(|resized| resized.has_other).map(|_| "other".into()));
        self.program.enums.push(values);
        Some(Type::Symmetric(EnumId(self.program.enums.len() - 1)))
    }

    fn symmetric_types(&self) -> Vec<&'a str> {
        self.globals.names(|global| matches!(global, Global::Type(TypeSource::Symmetric(_), _)))
    }

    /// Whether the file has an optional or a symmetric type. Otherwise `none` is a name like any other.
    pub fn has_none(&self) -> bool {
        self.has_optional || !self.symmetric_types().is_empty()
    }

    pub fn none(&mut self) -> Option<Expr> {
        let ty = match self.symmetric_types()[..] {
            [only] if !self.has_optional => {
                self.named_type(&Name { text: only.into(), span: self.globals.span(only) }, &[])?
            }
            _ => Type::None,
        };
        Some(Expr::constant(ty, Datum::Int(0)))
    }

    pub fn refuse_as_number(&mut self, wanted: &Type, found: &Type, span: Span) -> Option<()> {
        let (message, help) = match (wanted, found) {
            (Type::Symmetric(_), Type::Int) => (
                format!("a value of the symmetric type {} cannot be written as a number", self.spelled(wanted)),
                "singling one out would break the symmetry; a feature can name one, and a range has numbers",
            ),
            (Type::Int | Type::Float, Type::Symmetric(_)) => (
                format!("a value of the symmetric type {} is no number", self.spelled(found)),
                "using it as one would break the symmetry; give the field or variable the same type",
            ),
            _ => return Some(()),
        };
        self.fail(span, message, help)
    }

    pub fn refuse_ordered_walk(&mut self, collection: &Type, span: Span) -> Option<()> {
        if collection.has_no_order() && self.scope.kind == ScopeKind::Rule {
            let help = "their order would break the symmetry; `all`, `some`, `sum` and `count` need none";
            return self.fail(span, "a rule cannot walk symmetric values with `for`", help);
        }
        Some(())
    }

    /// `all` and `some` stop at the first member that decides. Over symmetric values, whether a fault is met must not
    /// depend on which is first, so there they count. Likewise a `sum` adds its positive terms apart from its negative
    /// ones, so that it overflows in every order or in none.
    pub fn in_no_order(&self, mut quantified: Expr) -> Expr {
        let [over, body] = &mut quantified.operands[..] else { return quantified };
        if matches!(quantified.kind, ExprKind::Quantified(Quantifier::Sum, _))
            && over.ty.has_no_order()
            && !self.has_other(&over.ty)
        {
            let ty = &quantified.ty;
            let part = |function| {
                let clamped =
                    Expr::call(ty.clone(), function, [body.clone(), Expr::constant(ty.clone(), Datum::Int(0))]);
                Expr::new(ty.clone(), quantified.kind.clone(), [over.clone(), clamped])
            };
            return Expr::new(
                ty.clone(),
                ExprKind::Arithmetic(Arithmetic::Add),
                [Function::Max, Function::Min].map(part),
            );
        }
        let ExprKind::Quantified(quantifier, _) = &mut quantified.kind else { return quantified };
        let comparison = match quantifier {
            _ if !over.ty.has_no_order() || !body.can_fail() || self.has_other(&over.ty) => return quantified,
            Quantifier::Some => Comparison::NotEqual,
            Quantifier::All => {
                *body = body.clone().negated();
                Comparison::Equal
            }
            _ => return quantified,
        };
        (*quantifier, quantified.ty) = (Quantifier::Count, Type::Int);
        Expr::compare(comparison, quantified, Expr::int(0))
    }

    fn is_resized(&self, ty: &Type, test: impl Fn(&Resized) -> bool) -> bool {
        self.variant.resized.as_ref().filter(|resized| test(resized)).is_some_and(|resized| {
            ty.any(&|ty| matches!(ty, Type::Symmetric(id) if self.program.enums[id.0].name == resized.name))
        })
    }

    pub fn has_other(&self, ty: &Type) -> bool {
        self.is_resized(ty, |resized| resized.has_other)
    }

    /// Whether `expr` takes a collection that may hold `other`. It must not be folded as if that were one value.
    pub fn depends_on_other(&self, expr: &Expr) -> bool {
        expr.operands.iter().any(|operand| !operand.ty.is_scalar() && self.has_other(&operand.ty))
    }

    pub fn refuse_constant_size(&mut self, ty: &Type, span: Span) -> Option<()> {
        if self.scope.kind == ScopeKind::Constant && self.is_resized(ty, |_| true) {
            self.size_appears(span);
            return None;
        }
        Some(())
    }

    /// Reports each use, elsewhere, of a constant that the size of the resized type is made of.
    pub fn refuse_uses_of_size(&mut self) {
        let Some(resized) = &self.variant.resized else { return };
        let Some(Global::Type(TypeSource::Symmetric(size), _)) = self.globals.get(&resized.name) else { return };
        let uses = std::mem::take(&mut self.constant_uses);
        let lies_in = |spans: &[Span], name: &Name| {
            spans.iter().any(|span| span.file == name.span.file && (span.start..span.end).contains(&name.span.start))
        };
        let (mut definitions, mut names) = (vec![size.span], Vec::new());
        for declaration in self.declarations.iter().rev() {
            if let DeclarationKind::Const(name, value) = &declaration.kind
                && uses.iter().any(|used| used.text == name.text && lies_in(&definitions, used))
            {
                definitions.push(value.span);
                names.push(&name.text);
            }
        }
        for used in uses.iter().filter(|used| names.contains(&&used.text) && !lies_in(&definitions, used)) {
            self.size_appears(used.span);
        }
    }

    fn size_appears(&mut self, span: Span) {
        let name = self.variant.resized.as_ref().map_or("", |resized| &resized.name);
        self.error(span, format!("`--for-any {name}` cannot be used: this depends on the size of `{name}`"))
            .help("a proof for any number needs one model for all of them; give this a constant of its own");
    }
}
