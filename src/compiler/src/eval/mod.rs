//! Evaluates expressions and statements: for constants at compile time, and for the interpreter.

mod statement;

use std::borrow::Cow;
use std::cell::Cell;
use std::cmp::Ordering;

use smallvec::SmallVec;
pub use statement::{Frame, Reporter};
use tracemon_runtime::value::{Fault, Float, Map, Outcome, Text, ops};

use crate::automata::{
    Arithmetic, Comparison, Datum, Enum, Expr, ExprKind, Field, Function, Logic, MessagePart, Quantifier, Question,
    Slot, Type,
};

/// The values that an expression can read.
#[derive(Clone, Copy, Default)]
pub struct Env<'a> {
    pub enums: &'a [Enum],
    pub now: i64,
    pub fields: &'a [Field<'a>],
    pub key: &'a [Datum],
    pub bound: &'a [Datum],
    pub registers: &'a [Datum],
    pub locals: &'a [Datum],
    /// The variables of the quantifiers around the expression, which come after `locals`.
    pub rounds: Option<&'a Round<'a>>,
    /// How many more members quantifiers may visit, if there is a limit.
    pub budget: Option<&'a Cell<u64>>,
    pub world: Option<&'a &'a dyn World>,
}

/// The model around a process or a property.
pub trait World {
    fn answer(&self, question: Question, operands: &[Datum]) -> Outcome<Datum>;
}

/// The member that a quantifier is at.
pub struct Round<'a> {
    local: usize,
    member: &'a Datum,
    outer: Option<&'a Round<'a>>,
}

impl<'a> Env<'a> {
    #[inline(always)]
    fn stored(&self, slot: Slot) -> &'a Datum {
        match slot {
            Slot::Key(at) => &self.key[at],
            Slot::Bound(at) => &self.bound[at],
            Slot::Register(at) => &self.registers[at],
            Slot::Local(at) => self.locals.get(at).unwrap_or_else(|| {
                let mut rounds = std::iter::successors(self.rounds, |round| round.outer);
                rounds.find(|round| round.local == at).expect("a local in sight").member
            }),
            Slot::Field(_) => unreachable!("a field is not stored as a datum"),
        }
    }

    /// Whether all the conditions hold.
    #[inline(always)]
    pub fn all(&self, conditions: &[Expr]) -> Outcome<bool> {
        for condition in conditions {
            if !self.holds(condition)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn holds(&self, expr: &Expr) -> Outcome<bool> {
        let operands = &expr.operands[..];
        Ok(match (&expr.kind, operands) {
            (ExprKind::Compare(Comparison::Equal), [left, right]) if matches!(left.ty, Type::Str) => {
                ops::same(&self.bytes(left)?, &self.bytes(right)?)
            }
            (ExprKind::Compare(comparison), [left, right]) => {
                let order = self.compare(left, right)?;
                match comparison {
                    Comparison::Equal => order.is_eq(),
                    Comparison::NotEqual => order.is_ne(),
                    Comparison::Less => order.is_lt(),
                    Comparison::LessOrEqual => order.is_le(),
                    Comparison::Greater => order.is_gt(),
                    Comparison::GreaterOrEqual => order.is_ge(),
                }
            }
            (ExprKind::Not, [inner]) => !self.holds(inner)?,
            (ExprKind::Logic(Logic::And), _) => self.all(operands)?,
            (ExprKind::Logic(Logic::Or), _) => {
                operands.iter().map(|each| self.holds(each)).find(|held| *held != Ok(false)).unwrap_or(Ok(false))?
            }
            _ => self.int(expr)? != 0,
        })
    }

    #[inline(always)]
    fn compare(&self, left: &Expr, right: &Expr) -> Outcome<Ordering> {
        Ok(match left.ty {
            Type::Int | Type::Enum(_) | Type::Symmetric(_) | Type::Time | Type::Duration => {
                self.int(left)?.cmp(&self.int(right)?)
            }
            Type::Str => self.bytes(left)?.cmp(&self.bytes(right)?),
            _ => self.value(left)?.cmp(&self.value(right)?),
        })
    }

    /// The value of an expression whose type is stored as an integer.
    #[inline(always)]
    pub fn int(&self, expr: &Expr) -> Outcome<i64> {
        Ok(match expr.kind {
            ExprKind::Read(Slot::Field(at)) => self.fields[at].int(),
            ExprKind::Read(slot) => self.stored(slot).int(),
            ExprKind::Const(ref value) => value.int(),
            _ => self.computed(expr)?.int(),
        })
    }

    #[inline(always)]
    fn bytes<'e>(&'e self, expr: &'e Expr) -> Outcome<Cow<'e, [u8]>> {
        if let ExprKind::Read(Slot::Field(at)) = expr.kind {
            return Ok(Cow::Borrowed(self.fields[at].bytes()));
        }
        Ok(match self.value(expr)? {
            Cow::Borrowed(text) => Cow::Borrowed(text.bytes()),
            Cow::Owned(text) => Cow::Owned(text.bytes().to_vec()),
        })
    }

    /// The text of a message.
    pub fn message(&self, expr: &Expr) -> Outcome<String> {
        Ok(Text::new(&self.bytes(expr)?).to_string())
    }

    #[inline(always)]
    pub fn owned(&self, expr: &Expr) -> Outcome<Datum> {
        match expr.kind {
            ExprKind::Read(Slot::Field(at)) => Ok(self.fields[at].to_datum()),
            _ => self.value(expr).map(Cow::into_owned),
        }
    }

    /// The value, borrowed if it is stored somewhere.
    #[inline(always)]
    pub fn value<'e>(&'e self, expr: &'e Expr) -> Outcome<Cow<'e, Datum>> {
        match &expr.kind {
            ExprKind::Const(value) => Ok(Cow::Borrowed(value)),
            ExprKind::Read(Slot::Field(at)) => Ok(Cow::Owned(self.fields[*at].to_datum())),
            ExprKind::Read(slot) => Ok(Cow::Borrowed(self.stored(*slot))),
            _ => self.computed(expr),
        }
    }

    fn computed<'e>(&'e self, expr: &'e Expr) -> Outcome<Cow<'e, Datum>> {
        let operands = &expr.operands[..];
        Ok(Cow::Owned(match &expr.kind {
            ExprKind::Const(_) | ExprKind::Read(_) => return self.value(expr),
            ExprKind::Now => Datum::Int(self.now),
            ExprKind::Not | ExprKind::Logic(_) | ExprKind::Compare(_) => self.holds(expr)?.into(),
            ExprKind::Arithmetic(operator) => {
                arithmetic(*operator, &*self.value(&operands[0])?, &*self.value(&operands[1])?)?
            }
            ExprKind::If => return self.value(&operands[if self.holds(&operands[0])? { 1 } else { 2 }]),
            ExprKind::Build => {
                let members = operands.iter().map(|member| self.owned(member));
                match expr.ty {
                    Type::Set(_) => Datum::Set(Box::new(members.collect::<Outcome<_>>()?)),
                    Type::List(_) => Datum::List(Box::new(members.collect::<Outcome<_>>()?)),
                    _ => Datum::Tuple(Box::new(members.collect::<Outcome<_>>()?)),
                }
            }
            ExprKind::Part(at) => return within(self.value(&operands[0])?, |tuple| Ok(&tuple.parts()[*at])),
            ExprKind::Index => {
                let (collection, index) = (self.value(&operands[0])?, self.value(&operands[1])?);
                return within(collection, |collection| collection.at(&index));
            }
            ExprKind::Quantified(quantifier, _) => self.quantified(*quantifier, &operands[0], &operands[1])?,
            ExprKind::Call(function) => self.call(*function, operands)?,
            ExprKind::Ask(Question::Failing) => return self.value(&operands[0]).or_else(|_| self.value(&operands[1])),
            ExprKind::Ask(question) => {
                let operands =
                    operands.iter().map(|each| self.owned(each)).collect::<Outcome<SmallVec<[Datum; 2]>>>()?;
                self.world.ok_or_else(|| Fault::new("only a model knows it"))?.answer(*question, &operands)?
            }
            ExprKind::Within(declared) => {
                return self.value(&operands[0]).and_then(|value| value.check_ranges(declared).map(|()| value));
            }
            ExprKind::Message(parts) => {
                let (mut text, mut values) = (String::new(), operands.iter());
                for part in parts {
                    if let MessagePart::Text(fixed) = part {
                        text += fixed;
                    } else if let Some(value) = values.next() {
                        let shown = self.value(value)?.shown(&value.ty, self.enums);
                        text += &if *part == MessagePart::Quoted { format!("{shown:#}") } else { shown.to_string() };
                    }
                }
                Datum::text(text.as_bytes())
            }
        }))
    }

    fn quantified(&self, quantifier: Quantifier, over: &Expr, body: &Expr) -> Outcome<Datum> {
        let local = self.rounds.map_or(self.locals.len(), |outer| outer.local + 1);
        let (collection, mut total) = (self.value(over)?, body.ty.first_value());
        for member in collection.members() {
            if let Some(budget) = self.budget {
                budget.set(budget.get().checked_sub(1).ok_or_else(|| Fault::new("it takes too many steps"))?);
            }
            let value = Env { rounds: Some(&Round { local, member, outer: self.rounds }), ..*self }.owned(body)?;
            match quantifier {
                Quantifier::All | Quantifier::Some if (value.int() != 0) == (quantifier == Quantifier::Some) => {
                    return Ok(value);
                }
                Quantifier::All | Quantifier::Some => {}
                Quantifier::Sum | Quantifier::Count => total = arithmetic(Arithmetic::Add, &total, &value)?,
            }
        }
        Ok(if quantifier == Quantifier::All { true.into() } else { total })
    }

    fn call(&self, function: Function, operands: &[Expr]) -> Outcome<Datum> {
        let (value, bytes) = (|at| self.value(&operands[at]), |at| self.bytes(&operands[at]));
        Ok(match function {
            Function::Len if operands[0].ty == Type::Str => Datum::Int(bytes(0)?.len() as i64),
            Function::Len => Datum::Int(value(0)?.count() as i64),
            Function::Min | Function::Max => {
                let values = operands.iter().map(|each| self.owned(each)).collect::<Outcome<Vec<_>>>()?.into_iter();
                ops::extreme(if function == Function::Min { values.min() } else { values.max() })?
            }
            Function::Least => ops::extreme(value(0)?.members().min())?.clone(),
            Function::Greatest => ops::extreme(value(0)?.members().max())?.clone(),
            Function::Abs => match *value(0)? {
                Datum::Float(number) => Datum::Float(ops::float::abs(number)?),
                ref number => Datum::Int(ops::abs(number.int())?),
            },
            Function::Contains => ops::contains(&bytes(0)?, &bytes(1)?).into(),
            Function::StartsWith => bytes(0)?.starts_with(&bytes(1)?).into(),
            Function::EndsWith => bytes(0)?.ends_with(&bytes(1)?).into(),
            Function::Lower => Datum::Str(Box::new(ops::lower(&bytes(0)?))),
            Function::Join => Datum::Str(Box::new(ops::join(&bytes(0)?, &bytes(1)?)?)),
            Function::Union => Datum::Set(Box::new(ops::union(value(0)?.set(), value(1)?.set()))),
            Function::Intersection => Datum::Set(Box::new(ops::intersection(value(0)?.set(), value(1)?.set()))),
            Function::In => {
                let member = value(0)?;
                value(1)?.contains(&member).into()
            }
            Function::Between => (value(1)?.int()..=value(2)?.int()).contains(&value(0)?.int()).into(),
            Function::With | Function::Without => {
                let (mut collection, member) = (value(0)?.into_owned(), value(1)?);
                if function == Function::With {
                    collection.insert(member.into_owned())
                } else {
                    collection.remove(&member)
                }
                collection
            }
            Function::Everywhere => Datum::Map(Box::new(Map::new(value(0)?.into_owned()))),
            Function::ToFloat => Datum::Float(ops::to_float(value(0)?.int())),
            Function::Round => Datum::Int(ops::round(value(0)?.float())?),
        })
    }
}

/// A value inside another, borrowed if that is.
fn within<'e>(outer: Cow<'e, Datum>, inner: impl FnOnce(&Datum) -> Outcome<&Datum>) -> Outcome<Cow<'e, Datum>> {
    Ok(match outer {
        Cow::Borrowed(outer) => Cow::Borrowed(inner(outer)?),
        Cow::Owned(outer) => Cow::Owned(inner(&outer)?.clone()),
    })
}

fn arithmetic(operator: Arithmetic, left: &Datum, right: &Datum) -> Outcome<Datum> {
    type Operators<T> = [fn(T, T) -> Outcome<T>; 5];
    const INT: Operators<i64> = [ops::add, ops::subtract, ops::multiply, ops::divide, ops::remainder];
    const FLOAT: Operators<Float> =
        [ops::float::add, ops::float::subtract, ops::float::multiply, ops::float::divide, ops::float::remainder];
    match *left {
        Datum::Float(left) => FLOAT[operator as usize](left, right.float()).map(Datum::Float),
        _ => INT[operator as usize](left.int(), right.int()).map(Datum::Int),
    }
}
