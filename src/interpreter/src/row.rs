//! The values of a key, of bound names or of registers.

use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use tracemon_compiler::automata::Datum;
use tracemon_runtime::value::{Outcome, Spares};

use super::quick::{Sight, Value};

/// Most rows have one value, and are then no larger than it is.
#[derive(Clone, Default, PartialEq, Eq)]
pub enum Row {
    #[default]
    Empty,
    One(Datum),
    Several(Several),
}

type Values = Box<SmallVec<[Datum; 4]>>;

/// Takes the memory of an earlier row, if it can. It is `None` only while it is dropped.
#[derive(Clone, PartialEq, Eq)]
pub struct Several(Option<Values>);

thread_local! {
    /// They hold only ints, which need not be dropped.
    static SPARES: Spares<Values> = const { Spares::new() };
}

impl Drop for Several {
    #[inline(never)]
    fn drop(&mut self) {
        if let Some(mut values) = self.0.take().filter(|values| !values.spilled()) {
            values.iter_mut().filter(|value| !matches!(value, Datum::Int(_))).for_each(|value| *value = Datum::Int(0));
            Spares::keep(&SPARES, values);
        }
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
        let mut row = Spares::take(&SPARES, |_| true).unwrap_or_default();
        if row.len() != values.len() {
            row.resize(values.len(), Datum::Int(0));
        }
        for (place, value) in row.iter_mut().zip(values) {
            std::mem::forget(std::mem::replace(place, value.get(sight)?));
        }
        Ok(Several(Some(row)))
    }
}

impl FromIterator<Datum> for Row {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Datum>>(values: I) -> Self {
        let mut values = values.into_iter().fuse();
        match (values.next(), values.next()) {
            (Some(first), Some(second)) => {
                Self::Several(Several(Some(Box::new([first, second].into_iter().chain(values).collect()))))
            }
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
            Self::Several(values) => values.0.as_deref().map_or(&[], |values| values),
        }
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Datum] {
        match self {
            Self::Empty => &mut [],
            Self::One(value) => std::slice::from_mut(value),
            Self::Several(values) => values.0.as_deref_mut().map_or(&mut [], |values| values),
        }
    }
}
