//! Implicit conversions, range checks, and constant folding.

use tracemon_runtime::value::ops;

use crate::{Datum, Expr, ExprKind, Function, Type, eval};

impl Expr {
    /// The same value as one of type `to`, if it can be: an `int` as a `float`, or `{}` as any set.
    pub fn coerced(self, to: &Type) -> Option<Expr> {
        if self.ty == *to {
            return Some(self);
        }
        let part = |at: usize| if let Type::Tuple(parts) = to { parts.get(at) } else { to.member() };
        self.ty.common(to).filter(|common| common == to)?;
        let operands = self.operands.iter().cloned().enumerate();
        let operands: Option<Vec<Expr>> = match &self.kind {
            ExprKind::Const(value) => return Some(Expr::constant(to.clone(), converted(value, &self.ty, to))),
            _ if to.is_optional() && !self.ty.is_optional() && self.kind != ExprKind::If => {
                return Some(Expr::call(to.clone(), Function::Some, [self.coerced(to.required())?]));
            }
            _ if *to == Type::Float => return Some(Expr::call(Type::Float, Function::ToFloat, [self])),
            ExprKind::Build => operands.map(|(at, member)| member.coerced(part(at)?)).collect(),
            ExprKind::If => operands.map(|(at, value)| if at == 0 { Some(value) } else { value.coerced(to) }).collect(),
            _ => None,
        };
        Some(Expr::new(to.clone(), self.kind, operands?))
    }

    /// The value of an optional expression, where `none` is a fault. Any other stays as it is.
    pub fn needed(self) -> Expr {
        let Type::Optional(ty) = &self.ty else { return self };
        Expr::call((**ty).clone(), Function::Needed, [self]).folded()
    }

    /// The same value, checked against the ranges in `declared`.
    pub fn within(self, declared: &Type) -> Expr {
        if !declared.has_range() {
            return self;
        }
        Expr::new(self.ty.clone(), ExprKind::Within(declared.clone()), [self]).folded()
    }

    /// Gives the members of an empty literal a type, where nothing else will.
    pub fn settled(self) -> Expr {
        self.clone().coerced(&self.ty.plain()).unwrap_or(self)
    }

    /// The constant that it comes to, if its operands are constants and it cannot fail. A fault is left for run time,
    /// since it may be in a branch that is never taken.
    pub fn folded(self) -> Expr {
        let is_cheap = !matches!(
            self.kind,
            ExprKind::Read(_)
                | ExprKind::Call(Function::Range)
                | ExprKind::Now
                | ExprKind::Message(_)
                | ExprKind::Quantified(..)
                | ExprKind::Ask(_)
        );
        if is_cheap
            && self.operands.iter().all(|operand| operand.as_constant().is_some())
            && let Ok(value) = eval::once(&self, &[])
        {
            return Expr::constant(self.ty, value);
        }
        self
    }

    pub fn negated(self) -> Expr {
        Expr::new(Type::Bool, ExprKind::Not, [self]).folded()
    }
}

fn converted(value: &Datum, from: &Type, to: &Type) -> Datum {
    let members = || value.members().flat_map(|each| Some(converted(each, from.member()?, to.member()?)));
    match (value, from, to) {
        (_, Type::None, Type::Optional(_)) => Datum::tuple([]),
        (_, Type::Optional(from), Type::Optional(to)) => {
            Datum::tuple(value.parts().iter().map(|it| converted(it, from, to)))
        }
        (_, _, Type::Optional(to)) => Datum::tuple([converted(value, from, to)]),
        (Datum::Int(number), _, Type::Float) => Datum::Float(ops::to_float(*number)),
        (Datum::Tuple(parts), Type::Tuple(from), Type::Tuple(to)) => {
            Datum::tuple(parts.iter().zip(from).zip(to).map(|((part, from), to)| converted(part, from, to)))
        }
        (Datum::Set(_), ..) => Datum::Set(Box::new(members().collect())),
        (Datum::List(_), ..) => Datum::List(Box::new(members().collect())),
        _ => value.clone(),
    }
}
