//! Expressions, prepared for the path of every event.
//!
//! Most of what a rule does is to compare and copy names, and in the evaluator finding that out costs more than doing
//! it. Such forms are recognised once. They cannot fail, and all others go to the evaluator as they are.

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Comparison, Datum, Expr, ExprKind, Field, Function, Logic, Slot, Type};
use tracemon_compiler::eval::Env;
use tracemon_runtime::value::{Outcome, ops};

use super::row::Row;

/// What can be read: an [`Env`] that costs little to make.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    pub program: &'a Program,
    pub now: i64,
    pub fields: &'a [Field<'a>],
    /// The key, the bound names and the registers.
    pub rows: [&'a Row; 3],
}

impl<'a> Sight<'a> {
    #[inline(always)]
    pub fn with_registers(self, registers: &'a Row) -> Self {
        Self { rows: [self.rows[0], self.rows[1], registers], ..self }
    }

    pub fn env(&self) -> Env<'a> {
        let (Self { now, fields, .. }, [key, bound, registers]) = (*self, self.rows);
        Env { enums: &self.program.enums, now, fields, key, bound, registers, ..Env::default() }
    }

    #[inline(never)]
    fn holds(&self, condition: &Expr) -> Outcome<bool> {
        self.env().holds(condition)
    }

    #[inline(never)]
    fn value(&self, expr: &Expr) -> Outcome<Datum> {
        self.env().owned(expr)
    }
}

/// Where a value is, if it needs no working out.
#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Place<'p> {
    Field(usize),
    /// One of [`Sight::rows`], and a position in it.
    Row(u8, usize),
    /// A part of the tuple that is there.
    Part(u8, u8, usize),
    Const(&'p Datum),
}

impl<'p> Place<'p> {
    pub fn key(at: usize) -> Self {
        Self::Row(0, at)
    }

    pub fn register(at: usize) -> Self {
        Self::Row(2, at)
    }

    fn of(expr: &'p Expr) -> Option<Self> {
        Some(match expr.kind {
            ExprKind::Const(ref value) => Self::Const(value),
            ExprKind::Read(Slot::Field(at)) => Self::Field(at),
            ExprKind::Read(Slot::Key(at)) => Self::key(at),
            ExprKind::Read(Slot::Bound(at)) => Self::Row(1, at),
            ExprKind::Read(Slot::Register(at)) => Self::register(at),
            ExprKind::Part(part) => match Self::of(&expr.operands[0])? {
                Self::Row(row, at) => Self::Part(row, part.try_into().ok()?, at),
                _ => return None,
            },
            _ => return None,
        })
    }

    #[inline(always)]
    fn read<'a, T>(
        &'a self,
        sight: &Sight<'a>,
        field: impl FnOnce(Field<'a>) -> T,
        datum: impl FnOnce(&'a Datum) -> T,
    ) -> T {
        if let Self::Field(at) = *self {
            return field(sight.fields[at]);
        }
        datum(self.datum(sight))
    }

    #[inline(always)]
    fn datum<'a>(&'a self, sight: &Sight<'a>) -> &'a Datum {
        match *self {
            Self::Row(row, at) => &sight.rows[usize::from(row)][at],
            Self::Part(row, part, at) => &sight.rows[usize::from(row)][at].parts()[usize::from(part)],
            Self::Const(value) => value,
            Self::Field(_) => unreachable!("a field is not stored as a datum"),
        }
    }

    #[inline(always)]
    fn int(&self, sight: &Sight) -> i64 {
        self.read(sight, Field::int, Datum::int)
    }

    #[inline(always)]
    fn bytes<'a>(&'a self, sight: &Sight<'a>) -> &'a [u8] {
        self.read(sight, Field::bytes, Datum::bytes)
    }
}

fn is_int(ty: &Type) -> bool {
    matches!(ty, Type::Int | Type::Bool | Type::Time | Type::Duration | Type::Enum(_) | Type::Symmetric(_))
}

/// Conditions that must all hold, tried in order. Each is a form, and what that must come to.
pub struct Tests<'p>(Box<[(Form<'p>, bool)]>);

#[repr(u8)]
enum Form<'p> {
    SameInt(Place<'p>, Place<'p>),
    Less(Place<'p>, Place<'p>),
    SameText(Place<'p>, Place<'p>),
    /// A collection, and a number.
    HasLen(Place<'p>, Place<'p>),
    IntIn(Place<'p>, Place<'p>),
    Other(&'p Expr),
}

impl<'p> Form<'p> {
    fn of(expr: &'p Expr) -> Option<(Self, bool)> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};

        let [left, right] = &expr.operands[..] else { return None };
        if let (ExprKind::Compare(comparison @ (Equal | NotEqual)), ExprKind::Call(Function::Len)) =
            (&expr.kind, &left.kind)
            && left.operands[0].ty != Type::Str
        {
            return Some((Self::HasLen(Place::of(&left.operands[0])?, Place::of(right)?), *comparison == Equal));
        }
        let (a, b) = (Place::of(left)?, Place::of(right)?);
        Some(match expr.kind {
            ExprKind::Compare(comparison @ (Equal | NotEqual)) if left.ty == Type::Str => {
                (Self::SameText(a, b), comparison == Equal)
            }
            _ if !is_int(&left.ty) => return None,
            ExprKind::Compare(comparison @ (Equal | NotEqual)) => (Self::SameInt(a, b), comparison == Equal),
            ExprKind::Compare(comparison @ (Less | GreaterOrEqual)) => (Self::Less(a, b), comparison == Less),
            ExprKind::Compare(comparison @ (Greater | LessOrEqual)) => (Self::Less(b, a), comparison == Greater),
            ExprKind::Call(Function::In) => (Self::IntIn(a, b), true),
            _ => return None,
        })
    }
}

/// The condition without the `not`s around it, and whether their number is even.
pub fn unwrapped(mut condition: &Expr) -> (&Expr, bool) {
    let mut is_even = true;
    while condition.kind == ExprKind::Not {
        (condition, is_even) = (&condition.operands[0], !is_even);
    }
    (condition, is_even)
}

impl<'p> Tests<'p> {
    pub fn new(conditions: &'p [Expr]) -> Self {
        let forms = |condition| match unwrapped(condition) {
            (Expr { kind: ExprKind::Logic(Logic::And), operands, .. }, true) => Self::new(operands).0.into_vec(),
            (inner, is_even) => {
                let (form, wanted) = Form::of(inner).unwrap_or((Form::Other(inner), true));
                vec![(form, wanted == is_even)]
            }
        };
        Self(conditions.iter().flat_map(forms).collect())
    }

    #[inline(always)]
    pub fn hold(&self, sight: &Sight) -> Outcome<bool> {
        match &*self.0 {
            [] => Ok(true),
            [(Form::SameInt(a, b), wanted)] => Ok((a.int(sight) == b.int(sight)) == *wanted),
            _ => self.all_hold(sight),
        }
    }

    #[inline(never)]
    fn all_hold(&self, sight: &Sight) -> Outcome<bool> {
        for (form, wanted) in &self.0 {
            let holds = match form {
                Form::SameInt(a, b) => a.int(sight) == b.int(sight),
                Form::Less(a, b) => a.int(sight) < b.int(sight),
                Form::SameText(a, b) => ops::same(a.bytes(sight), b.bytes(sight)),
                Form::HasLen(all, len) => all.datum(sight).count() as i64 == len.int(sight),
                Form::IntIn(member, all) => all.datum(sight).contains(&Datum::Int(member.int(sight))),
                Form::Other(expr) => sight.holds(expr)?,
            };
            if holds != *wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[derive(Clone, Copy)]
pub enum Value<'p> {
    At(Place<'p>),
    Other(&'p Expr),
}

impl<'p> Value<'p> {
    pub fn new(expr: &'p Expr) -> Self {
        Place::of(expr).map_or(Self::Other(expr), Self::At)
    }

    pub fn all(exprs: &'p [Expr]) -> Box<[Self]> {
        exprs.iter().map(Self::new).collect()
    }

    #[inline(always)]
    pub fn get(&self, sight: &Sight) -> Outcome<Datum> {
        let copy = |datum: &Datum| if let Datum::Int(value) = datum { Datum::Int(*value) } else { datum.clone() };
        match self {
            Self::At(place) => Ok(place.read(sight, Field::to_datum, copy)),
            Self::Other(expr) => sight.value(expr),
        }
    }
}
