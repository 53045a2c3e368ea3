//! The values of the language.
//!
//! `int`, `time` and `duration` are all `i64` while rules run; [`Value`] is what a report sees of them.

mod collections;
pub mod ops;
mod shown;
mod sorted;
mod spare;
mod text;

use std::cmp::Ordering;
use std::fmt;

pub use collections::{List, Map, Set};
pub use shown::Value;
pub use spare::Spares;
pub use text::Text;

/// Nanoseconds in a second.
pub const SECOND: i64 = 1_000_000_000;
/// Nanoseconds in a day.
pub const DAY: i64 = 86_400 * SECOND;

/// The units of a duration, largest first.
pub const UNITS: [(&str, i64); 7] =
    [("d", DAY), ("h", 3600 * SECOND), ("m", 60 * SECOND), ("s", SECOND), ("ms", 1_000_000), ("us", 1000), ("ns", 1)];

/// Why an expression has no value. It is one pointer wide, so that an `Outcome<i64>` stays in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault(Box<(String, bool)>);

impl Fault {
    #[cold]
    pub fn new(message: impl fmt::Display) -> Self {
        Self(Box::new((message.to_string(), false)))
    }

    /// Whether it comes from `reject`, and so concerns every rule.
    pub fn is_rejection(&self) -> bool {
        self.0.1
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.0)
    }
}

/// The result of evaluating an expression or running a step.
pub type Outcome<T = ()> = Result<T, Fault>;

/// A finite `f64` that is never negative zero, and can therefore be ordered, hashed and used as a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Float(u64);

impl Float {
    /// `None` for an infinity or a NaN.
    #[inline]
    pub const fn new(value: f64) -> Option<Self> {
        if value.is_finite() { Some(Self((value + 0.0).to_bits())) } else { None }
    }

    /// A literal of generated code, which the compiler has checked.
    pub const fn literal(value: f64) -> Self {
        Self::new(value).expect("a finite literal")
    }

    #[inline]
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}

impl Ord for Float {
    fn cmp(&self, other: &Self) -> Ordering {
        self.get().total_cmp(&other.get())
    }
}

impl PartialOrd for Float {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
