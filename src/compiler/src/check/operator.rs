//! What each operator means for each type.

use super::Checker;
use super::globals::{Global, TypeSource};
use crate::automata::{Arithmetic, Comparison, Expr, ExprKind, Function, Logic, Type};
use crate::source::Span;
use crate::syntax::{self, Name};

/// Whether `<` means something for it. For sets it would be mistaken for "is a subset of".
pub fn is_ordered(ty: &Type) -> bool {
    if let Type::Tuple(parts) = ty { parts.iter().all(is_ordered) } else { ty.is_scalar() && !ty.has_symmetric() }
}

/// `left == right`, without building a tuple or an empty collection only to compare it.
fn equality(left: Expr, right: Expr) -> Expr {
    let is_empty =
        |side: &Expr| side.ty.member().is_some() && side.as_constant().is_some_and(|value| value.size() == 1);
    let is_split = |side: &Expr| matches!(side.kind, ExprKind::Build | ExprKind::Read(_)) && !side.can_fail();
    match &left.ty {
        Type::Tuple(parts) if is_split(&left) && is_split(&right) && left.kind != right.kind => {
            let equal = |(at, ty)| equality(left.tuple_part(at, ty), right.tuple_part(at, ty));
            Expr::logic(Logic::And, parts.iter().enumerate().map(equal).collect::<Vec<_>>())
        }
        _ if is_empty(&right) => Expr::equal(Expr::call(Type::Int, Function::Len, [left]).folded(), Expr::int(0)),
        _ => Expr::equal(left, right),
    }
}

impl Checker<'_> {
    pub fn comparison(
        &mut self,
        comparison: Comparison,
        left: &syntax::Expr,
        right: &syntax::Expr,
        span: Span,
    ) -> Option<Expr> {
        let is_order = !matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if !is_order
            && let Some((_, process)) = [(left, right), (right, left)].into_iter().find(|it| self.is_sender(it.0))
        {
            let is_same = self.sender_is(process)?;
            return Some(if comparison == Comparison::Equal { is_same } else { is_same.negated() });
        }
        let sides = self.each([left, right], |this, side| Some((this.expr(side)?, side.span)))?;
        let optional = sides.iter().map(|side| &side.0).filter(|side| is_order && side.ty.is_optional());
        let is_there =
            |side: &Expr| Expr::equal(side.clone(), Expr::constant(side.ty.clone(), side.ty.first_value())).negated();
        let mut tests: Vec<Expr> = optional.map(is_there).collect();
        let (ty, sides) = self.unified(
            sides.into_iter().map(|(side, span)| (if is_order { side.needed() } else { side }, span)).collect(),
        )?;
        let [left, right] = <[Expr; 2]>::try_from(sides).ok()?.map(Expr::settled);
        match comparison {
            Comparison::Equal | Comparison::NotEqual if self.has_other(&ty) => {
                Some(Expr::compare(comparison, left, right))
            }
            Comparison::Equal => Some(equality(left, right)),
            Comparison::NotEqual if !ty.is_scalar() => Some(equality(left, right).negated()),
            // An order comparison with `none` is false.
            _ if is_ordered(&ty) && !tests.is_empty() => {
                tests.push(Expr::compare(comparison, left, right));
                Some(Expr::logic(Logic::And, tests))
            }
            _ if is_ordered(&ty) || comparison == Comparison::NotEqual => Some(Expr::compare(comparison, left, right)),
            _ => self.unordered(&ty, span),
        }
    }

    pub fn unordered<T>(&mut self, ty: &Type, span: Span) -> Option<T> {
        let message = format!("values of type {} have no order", self.spelled(ty));
        if ty.member().is_none() {
            return self.fail(span, message, "an order would break the symmetry; compare them with `==` and `!=`");
        }
        self.fail(span, message, "compare their `len`, or test each member with `all`")
    }

    pub fn membership(&mut self, member: &syntax::Expr, collection: &syntax::Expr) -> Option<Expr> {
        if self.process_named(member).is_some() {
            return self.is_in_state(member, collection);
        }
        if let Some(name) = collection.as_name().filter(|name| self.scope.find(name).is_none())
            && let Some(Global::Type(TypeSource::Alias(_), _)) = self.globals.get(name)
            && let Type::Range(low, high) = self.named_type(&Name { text: name.into(), span: collection.span }, &[])?
        {
            // A range may be far too large to write out.
            let value = self.typed(member, &Type::Int)?;
            return Some(Expr::call(Type::Bool, Function::Between, [value, Expr::int(low), Expr::int(high)]));
        }
        let (checked, whole) = (self.expr(member), self.expr(collection));
        let (whole, checked) = self.with_member(whole?, checked?, collection.span, member.span)?;
        Some(Expr::call(Type::Bool, Function::In, [checked, whole]))
    }

    /// Makes a collection and a value for it agree on the type of its members.
    fn with_member(&mut self, collection: Expr, member: Expr, span: Span, member_span: Span) -> Option<(Expr, Expr)> {
        let Some(own) = collection.ty.member() else { return self.no_collection(&collection.ty, span) };
        let common = Box::new(own.common(&member.ty).unwrap_or(own.clone()).plain());
        let widened = match &collection.ty {
            Type::Set(_) => collection.clone().coerced(&Type::Set(common)),
            Type::List(_) => collection.clone().coerced(&Type::List(common)),
            _ => None,
        };
        let collection = widened.unwrap_or(collection.settled());
        let member = self.expect(member, collection.ty.member()?, member_span)?;
        self.refuse_large_type(collection.ty.clone(), span)?;
        Some((collection, member))
    }

    pub fn negation(&mut self, source: &syntax::Expr) -> Option<Expr> {
        let number = self.number(source)?;
        let zero = Expr::constant(number.ty.clone(), number.ty.first_value());
        self.arithmetic(Arithmetic::Subtract, zero, number, source.span)
    }

    pub fn arithmetic(&mut self, operator: Arithmetic, left: Expr, right: Expr, span: Span) -> Option<Expr> {
        use Arithmetic::{Add, Divide, Multiply, Remainder, Subtract};
        use Type::{Duration, Float, Int, Time};
        let right = if left.ty.member().is_some() { right } else { right.needed() };
        let left = left.needed();
        let apply = |ty, left, right| Expr::new(ty, ExprKind::Arithmetic(operator), [left, right]);
        let float =
            |side: Expr| if side.ty == Float { side } else { Expr::call(Float, Function::ToFloat, [side]).folded() };
        Some(match (&left.ty, operator, &right.ty) {
            (Int, _, Int) => apply(Int, left, right),
            (Int | Float, _, Int | Float) | (Duration, Divide, Duration) => apply(Float, float(left), float(right)),
            (Time, Add | Subtract, Duration) | (Duration, Add, Time) => apply(Time, left, right),
            (Time, Subtract, Time)
            | (Duration, Add | Subtract | Remainder, Duration)
            | (Duration, Multiply | Divide, Int)
            | (Int, Multiply, Duration) => apply(Duration, left, right),
            (Duration, Multiply | Divide, Float) | (Float, Multiply, Duration) => {
                Expr::call(Duration, Function::Round, [apply(Float, float(left), float(right)).folded()])
            }
            (Type::Str, Add, Type::Str) => Expr::call(Type::Str, Function::Join, [left, right]),
            (Type::Set(member), Add | Subtract, Type::Set(_)) if member.is_scalar() && **member != Type::Unknown => {
                let message = format!("`{}` takes a set and one member", operator.symbol());
                return self.fail(span, message, "two sets have a `union`, an `intersection` and a `difference`");
            }
            // To a list of lists, a list that fits is one more item.
            (Type::List(item), Add, Type::List(_))
                if !matches!(**item, Type::List(_)) || item.common(&right.ty).is_none() =>
            {
                let (ty, lists) = self.unified(vec![(left, span), (right, span)])?;
                Expr::call(ty.plain(), Function::Concatenate, lists.into_iter().map(Expr::settled).collect::<Vec<_>>())
            }
            (Type::Set(_) | Type::List(_), Add | Subtract, _) => {
                let (collection, member) = self.with_member(left, right, span, span)?;
                Expr::call(
                    collection.ty.clone(),
                    if operator == Add { Function::With } else { Function::Without },
                    [collection, member],
                )
            }
            (a, _, b) => {
                let message = format!("there is no `{} {} {}`", self.spelled(a), operator.symbol(), self.spelled(b));
                let help = match (a, b) {
                    (Type::Str, _) | (_, Type::Str) => {
                        "a field without a type is a str; a number is declared as in `size: int`"
                    }
                    (Type::Symmetric(_), _) | (_, Type::Symmetric(_)) => {
                        "arithmetic would break the symmetry; a range has it"
                    }
                    (Time | Duration, _) | (_, Time | Duration) => {
                        "a duration has a unit, as in `2s`; `time - time` is one"
                    }
                    _ => "arithmetic is for numbers, times and durations",
                };
                return self.fail(span, message, help);
            }
        })
    }
}
