//! Expressions whose value is one integer: numbers, conditions, times, durations and enums.
//!
//! Each operator becomes a closure around its prepared operands, so that running it takes no decision about types.

use tracemon_runtime::value::{Outcome, ops};

use super::row::Cell;
use super::value::Place;
use super::{Env, Row, Scope};
use crate::{Arithmetic, Comparison, Datum, Expr, ExprKind, Function, Logic, Slot, Type};

/// An integer that is only read. It is no enum, since the commonest kinds then need no jump table.
#[derive(Clone, Copy)]
pub struct Leaf {
    /// Beyond the last field, unless it is one.
    field: usize,
    /// A row, and `true` for its second word.
    stored: Option<(Holder, bool)>,
    constant: i64,
}

#[derive(Clone, Copy)]
enum Holder {
    Key,
    Bound,
    Registers,
}

impl Default for Leaf {
    fn default() -> Self {
        Self { field: usize::MAX, stored: None, constant: 0 }
    }
}

impl Leaf {
    #[inline(always)]
    pub(super) fn get(&self, env: &Env, registers: &Row) -> i64 {
        match (env.fields.get(self.field), self.stored) {
            (Some(field), _) => field.word,
            (_, None) => self.constant,
            (_, Some((holder, second))) => {
                let row = match holder {
                    Holder::Key => env.key,
                    Holder::Bound => env.bound,
                    Holder::Registers => registers,
                };
                row.words[usize::from(second)]
            }
        }
    }
}

type Closure = dyn Fn(&Env, &Row) -> Outcome<i64> + Send + Sync;

/// A prepared expression whose type [is integral](Type::is_integral).
pub enum Word {
    Leaf(Leaf),
    Computed(Box<Closure>),
}

impl Word {
    pub(super) fn new(closure: impl Fn(&Env, &Row) -> Outcome<i64> + Send + Sync + 'static) -> Self {
        Self::Computed(Box::new(closure))
    }

    #[inline(always)]
    pub fn get(&self, env: &Env, registers: &Row) -> Outcome<i64> {
        match self {
            Self::Leaf(leaf) => Ok(leaf.get(env, registers)),
            Self::Computed(closure) => closure(env, registers),
        }
    }

    fn binary(self, right: Self, apply: impl Fn(i64, i64) -> Outcome<i64> + Send + Sync + 'static) -> Self {
        match (self, right) {
            (Self::Leaf(a), Self::Leaf(b)) => Self::new(move |env, r| apply(a.get(env, r), b.get(env, r))),
            (a, b) => Self::new(move |env, r| apply(a.get(env, r)?, b.get(env, r)?)),
        }
    }
}

/// Prepared conditions that must all hold. They are tried in order, each with the truth that it must have.
#[derive(Default)]
pub struct Conditions(Box<[(Box<Closure>, bool)]>);

impl Conditions {
    #[inline(always)]
    pub fn hold(&self, env: &Env, registers: &Row) -> Outcome<bool> {
        if self.0.is_empty() {
            return Ok(true);
        }
        // The copy lets the caller keep its own in registers.
        self.hold_in(&{ *env }, registers)
    }

    #[inline(always)]
    pub(super) fn hold_in(&self, env: &Env, registers: &Row) -> Outcome<bool> {
        for (condition, wanted) in &self.0 {
            if (condition(env, registers)? != 0) != *wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The condition without the `not`s around it, and whether their number is even.
pub(super) fn without_not(mut condition: &Expr) -> (&Expr, bool) {
    let mut is_even = true;
    while condition.kind == ExprKind::Not {
        (condition, is_even) = (&condition.operands[0], !is_even);
    }
    (condition, is_even)
}

impl Scope<'_> {
    pub fn conditions<'e>(&self, conditions: impl IntoIterator<Item = &'e Expr>) -> Conditions {
        self.all_are(true, &mut conditions.into_iter())
    }

    fn all_are(&self, wanted: bool, conditions: &mut dyn Iterator<Item = &Expr>) -> Conditions {
        let mut all = Vec::new();
        for (condition, is_even) in conditions.map(without_not) {
            let wanted = wanted == is_even;
            if condition.kind == ExprKind::Logic(if wanted { Logic::And } else { Logic::Or }) {
                all.extend(self.all_are(wanted, &mut condition.operands.iter()).0);
                continue;
            }
            all.push(match self.word(condition) {
                Word::Computed(closure) => (closure, wanted),
                Word::Leaf(leaf) => (Box::new(move |env, r| Ok(leaf.get(env, r))), wanted),
            });
        }
        Conditions(all.into())
    }

    pub(super) fn leaf(&self, expr: &Expr) -> Option<Leaf> {
        let stored = |holder, cell| {
            let Cell::Word(second) = cell else { return None };
            Some(Leaf { stored: Some((holder, second)), ..Leaf::default() })
        };
        match expr.kind {
            ExprKind::Const(Datum::Int(constant)) => Some(Leaf { constant, ..Leaf::default() }),
            ExprKind::Read(Slot::Field(field)) if expr.ty.is_integral() => Some(Leaf { field, ..Leaf::default() }),
            ExprKind::Read(Slot::Key(at)) => stored(Holder::Key, self.key.cells[at]),
            ExprKind::Read(Slot::Bound(at)) => stored(Holder::Bound, self.bound.cells[at]),
            ExprKind::Read(Slot::Register(at)) => stored(Holder::Registers, self.registers.cells[at]),
            _ => None,
        }
    }

    pub fn word(&self, expr: &Expr) -> Word {
        self.integer_operation(expr).unwrap_or_else(|| match self.place(expr) {
            Some(place) => Word::new(move |env, r| Ok(place.datum(env, r).int())),
            None => {
                let value = self.value(expr);
                Word::new(move |env, r| value.int(env, r))
            }
        })
    }

    /// `None` unless the expression is a leaf, or an operator that works on plain integers.
    pub(super) fn integer_operation(&self, expr: &Expr) -> Option<Word> {
        let operands = &expr.operands[..];
        Some(match (&expr.kind, operands) {
            (ExprKind::Const(_) | ExprKind::Read(_), _) => Word::Leaf(self.leaf(expr)?),
            (ExprKind::Now, _) => Word::new(|env, _| Ok(env.now)),
            (ExprKind::Not | ExprKind::Logic(_), _) => {
                // `a or b` is `not (not a and not b)`, and `not a` is `a` being false.
                let wanted = expr.kind == ExprKind::Logic(Logic::And);
                let (all, result) =
                    (self.all_are(wanted, &mut operands.iter()), expr.kind != ExprKind::Logic(Logic::Or));
                Word::new(move |env, r| Ok((all.hold_in(env, r)? == result).into()))
            }
            (ExprKind::Compare(comparison), [left, right]) => self.comparison(*comparison, left, right),
            (ExprKind::Arithmetic(operator), [left, right]) if expr.ty != Type::Float => {
                let (left, right) = (self.word(left), self.word(right));
                match operator {
                    Arithmetic::Add => left.binary(right, ops::add),
                    Arithmetic::Subtract => left.binary(right, ops::subtract),
                    Arithmetic::Multiply => left.binary(right, ops::multiply),
                    Arithmetic::Divide => left.binary(right, ops::divide),
                    Arithmetic::Remainder => left.binary(right, ops::remainder),
                }
            }
            (&ExprKind::Within(Type::Range(low, high)), [value]) => {
                let value = self.word(value);
                Word::new(move |env, r| ops::within(value.get(env, r)?, low, high))
            }
            (ExprKind::Call(Function::Len), [all]) if all.ty != Type::Str => {
                let all = self.place(all)?;
                Word::new(move |env, r| Ok(all.datum(env, r).count() as i64))
            }
            (ExprKind::Call(Function::In), [member, all]) => {
                let (member, all) = (self.leaf(member)?, self.place(all)?);
                Word::new(move |env, r| Ok(all.datum(env, r).contains_int(member.get(env, r)).into()))
            }
            _ => return None,
        })
    }

    fn comparison(&self, comparison: Comparison, left: &Expr, right: &Expr) -> Word {
        if left.ty.is_integral() {
            let (a, b) = (self.word(left), self.word(right));
            return match comparison {
                Comparison::Equal => a.binary(b, |a, b| Ok((a == b).into())),
                Comparison::NotEqual => a.binary(b, |a, b| Ok((a != b).into())),
                Comparison::Less => a.binary(b, |a, b| Ok((a < b).into())),
                Comparison::LessOrEqual => a.binary(b, |a, b| Ok((a <= b).into())),
                Comparison::Greater => a.binary(b, |a, b| Ok((a > b).into())),
                Comparison::GreaterOrEqual => a.binary(b, |a, b| Ok((a >= b).into())),
            };
        }
        let (is_text, is_equal) = (left.ty == Type::Str, comparison == Comparison::Equal);
        let places: Option<(Place, Place)> = self.place(left).zip(self.place(right));
        if let Some((a, b)) = places.filter(|_| is_text && (is_equal || comparison == Comparison::NotEqual)) {
            return Word::new(move |env, r| Ok((ops::same(a.bytes(env, r), b.bytes(env, r)) == is_equal).into()));
        }
        let (a, b) = (self.value(left), self.value(right));
        Word::new(move |env, r| {
            let (a, b) = (a.get(env, r)?, b.get(env, r)?);
            Ok(comparison.holds(if is_text { a.bytes().cmp(b.bytes()) } else { a.datum().cmp(b.datum()) }).into())
        })
    }
}
