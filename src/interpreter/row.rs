//! The values of a key, of bound names or of registers.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use tracemon_compiler::automata::Expr;
use tracemon_compiler::eval::{Datum, Env};
use tracemon_runtime::value::Outcome;

/// Most rows have one value, and are then no larger than it is.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Row {
    #[default]
    Empty,
    One(Datum),
    Several(Box<SmallVec<[Datum; 4]>>),
}

impl Row {
    /// A row with a value for each of `items`.
    #[inline(always)]
    pub fn of<T>(items: &[T], mut value: impl FnMut(&T) -> Outcome<Datum>) -> Outcome<Self> {
        Ok(match items {
            [] => Self::Empty,
            [only] => Self::One(value(only)?),
            _ => {
                let mut values = Box::new(SmallVec::new());
                for item in items {
                    values.push(value(item)?);
                }
                Self::Several(values)
            }
        })
    }

    #[inline(always)]
    pub fn evaluated(exprs: &[Expr], env: &Env) -> Outcome<Self> {
        Self::of(
            exprs,
            #[inline(always)]
            |expr| env.owned(expr),
        )
    }
}

impl FromIterator<Datum> for Row {
    fn from_iter<I: IntoIterator<Item = Datum>>(values: I) -> Self {
        let mut values = SmallVec::from_iter(values);
        if values.len() > 1 { Self::Several(Box::new(values)) } else { values.pop().map_or(Self::Empty, Self::One) }
    }
}

/// Rows hash as their values do, one after the other, so that one row of values can find a key with its bound names.
impl Hash for Row {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        for value in self.iter() {
            match value {
                Datum::Int(number) => number.hash(state),
                other => other.hash(state),
            }
        }
    }
}

impl Deref for Row {
    type Target = [Datum];

    #[inline(always)]
    fn deref(&self) -> &[Datum] {
        match self {
            Self::Empty => &[],
            Self::One(value) => std::slice::from_ref(value),
            Self::Several(values) => values,
        }
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Datum] {
        match self {
            Self::Empty => &mut [],
            Self::One(value) => std::slice::from_mut(value),
            Self::Several(values) => values,
        }
    }
}
