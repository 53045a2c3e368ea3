//! The evaluator of expressions and statements, for constants, interpreted rules and interpreted models alike.
//!
//! It works in two stages. A [`Scope`] *prepares* an expression once: it settles each type, finds the place of each
//! name, and picks the operation for those. What comes out is run for every event, against an [`Env`]. Integers, and all
//! that is stored as one, are plain `i64`s throughout; only other values are [`Datum`]s.

mod block;
mod packed;
mod row;
mod value;
mod word;

use std::cell::Cell;

pub use block::{Block, Effects, Loop};
pub use packed::Fields;
pub use row::{Layout, NewRow, Row};
use tracemon_runtime::read::field;
use tracemon_runtime::value::{Fault, Float, Outcome};
pub use value::Value;
pub use word::{Conditions, Word};

use crate::{Datum, Enum, Expr, Operand, Question, Type};

/// A field of an event. Its type says which half counts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Field<'a> {
    /// An integer, or the bits of a float.
    pub word: i64,
    /// A `str`, which stays in the trace; the packed texts of a list; or a packed value of a model.
    pub text: &'a [u8],
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn int(word: i64) -> Self {
        Self { word, text: &[] }
    }

    #[inline]
    pub fn float(value: Float) -> Self {
        Self::int(value.get().to_bits() as i64)
    }

    #[inline(always)]
    pub fn text(text: &'a [u8]) -> Self {
        Self { word: 0, text }
    }

    pub fn of(value: &'a Datum) -> Self {
        match value {
            Datum::Int(number) => Self::int(*number),
            Datum::Float(number) => Self::float(*number),
            Datum::Tuple(value) => Self::optional(value.first().map(Self::of)),
            text => Self::text(text.bytes()),
        }
    }

    /// An optional field is `none` if its text is empty.
    pub fn optional(value: Option<Self>) -> Self {
        value.map_or(Self::default(), |value| Self {
            text: if value.text.is_empty() { b"?" } else { value.text },
            ..value
        })
    }

    pub fn to_datum(self, ty: &Type) -> Datum {
        match ty {
            _ if !matches!(ty, Type::Str)
                && let Some(value) = packed::unpacked(self) =>
            {
                value
            }
            Type::Str => Datum::text(self.text),
            Type::Float => Datum::Float(Float::literal(f64::from_bits(self.word as u64))),
            Type::Optional(ty) => Datum::tuple((!self.text.is_empty()).then(|| self.to_datum(ty))),
            Type::List(ty) => {
                let member = |text| match **ty {
                    Type::Int => field::int("", text).map(Datum::Int),
                    Type::Float => field::float("", text).map(Datum::Float),
                    _ => Ok(Datum::text(text)),
                };
                Datum::List(Box::new(field::members(self.text).flat_map(member).collect()))
            }
            _ => Datum::Int(self.word),
        }
    }
}

/// What an expression can read, beside the registers. Those are passed apart from it, since statements change them.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub now: i64,
    pub fields: &'a [Field<'a>],
    pub key: &'a Row,
    pub bound: &'a Row,
    pub outer: &'a Outer<'a>,
}

impl Env<'_> {
    pub const EMPTY: Env<'static> =
        Env { now: 0, fields: &[], key: Row::EMPTY, bound: Row::EMPTY, outer: &Outer::None };

    fn world(&self) -> Option<&dyn World> {
        match *self.outer {
            Outer::None => None,
            Outer::World(world) => Some(world),
            Outer::Quantifier(_, outer) => outer.world(),
        }
    }
}

/// What surrounds an expression.
pub enum Outer<'a> {
    None,
    World(&'a dyn World),
    /// A quantifier that is at this member, within that environment.
    Quantifier(&'a Datum, &'a Env<'a>),
}

/// The model around a process or a property.
pub trait World {
    fn answer(&self, _question: Question, _operands: &[Datum]) -> Outcome<Datum> {
        Err(Fault::new("only a model knows it"))
    }

    /// Is called for each member that a quantifier visits.
    fn spend(&self) -> Outcome {
        Ok(())
    }
}

impl World for () {}

/// Where the names are stored that an expression can read. It prepares expressions and statements.
#[derive(Clone, Default)]
pub struct Scope<'a> {
    /// For the words of enums in messages.
    enums: &'a [Enum],
    key: Layout,
    bound: Layout,
    /// Its last values are the `let`s and loop variables in scope, and `locals` is their number.
    registers: Layout,
    locals: usize,
    /// The number of quantifiers around the expression.
    quantifiers: usize,
}

impl<'a> Scope<'a> {
    pub fn new(enums: &'a [Enum], key: Layout, bound: Layout, registers: Layout) -> Self {
        Self { enums, key, bound, registers, locals: 0, quantifiers: 0 }
    }

    /// For a key and registers whose rows are made with [`Row::boxed`].
    pub fn boxed(enums: &'a [Enum], key: usize, registers: usize) -> Self {
        Self::new(enums, Layout::boxed(key), Layout::default(), Layout::boxed(registers))
    }
}

/// The value of an expression that reads nothing but `key`.
pub fn once(expr: &Expr, key: &[Datum]) -> Outcome<Datum> {
    let (value, key) = (Scope::boxed(&[], key.len(), 0).value(expr), &Row::boxed(key.iter().cloned()));
    value.get(&Env { key, ..Env::EMPTY }, Row::EMPTY).map(Operand::into_datum)
}

/// Whether all `conditions` hold, which read nothing but `key`.
pub fn all_hold(conditions: &[Expr], key: &[Datum]) -> bool {
    conditions.iter().all(|condition| once(condition, key) == Ok(true.into()))
}

/// The value of an expression that reads nothing, if its quantifiers visit no more than so many `members` in all.
pub fn constant(expr: &Expr, members: u64) -> Outcome<Datum> {
    struct Budget(Cell<u64>);

    impl World for Budget {
        fn spend(&self) -> Outcome {
            self.0
                .get()
                .checked_sub(1)
                .map(|left| self.0.set(left))
                .ok_or_else(|| Fault::new("it takes too many steps"))
        }
    }

    Scope::default().value(expr).owned(&Env { outer: &Outer::World(&Budget(members.into())), ..Env::EMPTY }, Row::EMPTY)
}
