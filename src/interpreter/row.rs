//! The values of a key, of bound names or of registers.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use tracemon_compiler::eval::Datum;
use tracemon_runtime::value::{Outcome, Spares};

use super::quick::{Sight, Value};

/// Most rows have one value, and then need no allocation.
#[derive(Clone, Default, PartialEq, Eq)]
#[repr(usize)]
pub enum Row {
    #[default]
    Empty,
    One(Datum),
    Several(Several),
}

/// Takes the memory of an earlier row, if it can.
#[derive(Clone, PartialEq, Eq)]
pub struct Several(Box<[Datum]>);

thread_local! {
    static SPARES: Spares<Datum> = const { Spares::new() };
}

impl Drop for Several {
    #[inline(never)]
    fn drop(&mut self) {
        Spares::keep(&SPARES, std::mem::take(&mut self.0).into());
    }
}

impl Row {
    #[inline(always)]
    pub(super) fn of(values: &[Value], sight: &Sight) -> Outcome<Self> {
        Ok(match values {
            [] => Self::Empty,
            [only] => Self::One(only.get(sight)?),
            _ => Self::Several(Self::several(values, sight)?),
        })
    }

    #[inline(never)]
    fn several(values: &[Value], sight: &Sight) -> Outcome<Several> {
        let mut row = Spares::take(&SPARES, values.len()..=values.len());
        for value in values {
            row.push(value.get(sight)?);
        }
        Ok(Several(row.into()))
    }
}

impl FromIterator<Datum> for Row {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Datum>>(values: I) -> Self {
        let mut values = values.into_iter().fuse();
        match (values.next(), values.next()) {
            (Some(first), Some(second)) => Self::Several(Several([first, second].into_iter().chain(values).collect())),
            (only, _) => only.map_or(Self::Empty, Self::One),
        }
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
            Self::Several(values) => &values.0,
        }
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Datum] {
        match self {
            Self::Empty => &mut [],
            Self::One(value) => std::slice::from_mut(value),
            Self::Several(values) => &mut values.0,
        }
    }
}
