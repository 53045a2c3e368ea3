//! The operators and functions that can fail or that Rust spells otherwise. Both engines call these.

use super::{Fault, Float, Outcome, Set, Text};

/// The longest `str` that `+` may make. It stops `s = s + s` long before memory does.
pub const MAX_TEXT: usize = 64 << 20;

#[cold]
fn overflow() -> Fault {
    Fault::new("overflow: the result does not fit in 64 bits")
}

#[cold]
fn division_by_zero() -> Fault {
    Fault::new("division by zero")
}

#[inline]
pub fn add(a: i64, b: i64) -> Outcome<i64> {
    a.checked_add(b).ok_or_else(overflow)
}

#[inline]
pub fn subtract(a: i64, b: i64) -> Outcome<i64> {
    a.checked_sub(b).ok_or_else(overflow)
}

#[inline]
pub fn multiply(a: i64, b: i64) -> Outcome<i64> {
    a.checked_mul(b).ok_or_else(overflow)
}

#[inline]
pub fn divide(a: i64, b: i64) -> Outcome<i64> {
    if b == 0 { Err(division_by_zero()) } else { a.checked_div(b).ok_or_else(overflow) }
}

#[inline]
pub fn remainder(a: i64, b: i64) -> Outcome<i64> {
    if b == 0 { Err(division_by_zero()) } else { Ok(a.wrapping_rem(b)) }
}

#[inline]
pub fn abs(a: i64) -> Outcome<i64> {
    a.checked_abs().ok_or_else(overflow)
}

/// The same operators on floats.
pub mod float {
    use super::{Float, Outcome, division_by_zero, overflow};

    fn finite(value: f64) -> Outcome<Float> {
        Float::new(value).ok_or_else(overflow)
    }

    pub fn add(a: Float, b: Float) -> Outcome<Float> {
        finite(a.get() + b.get())
    }

    pub fn subtract(a: Float, b: Float) -> Outcome<Float> {
        finite(a.get() - b.get())
    }

    pub fn multiply(a: Float, b: Float) -> Outcome<Float> {
        finite(a.get() * b.get())
    }

    pub fn divide(a: Float, b: Float) -> Outcome<Float> {
        if b.get() == 0.0 { Err(division_by_zero()) } else { finite(a.get() / b.get()) }
    }

    pub fn remainder(a: Float, b: Float) -> Outcome<Float> {
        if b.get() == 0.0 { Err(division_by_zero()) } else { finite(a.get() % b.get()) }
    }

    pub fn abs(a: Float) -> Outcome<Float> {
        finite(a.get().abs())
    }
}

#[inline]
pub fn to_float(a: i64) -> Float {
    Float::literal(a as f64)
}

/// The nearest whole number, for a duration scaled by a float.
pub fn round(a: Float) -> Outcome<i64> {
    i64::try_from(a.get().round() as i128).map_err(|_| overflow())
}

/// Checks a value on its way into a variable of the range type `low..=high`.
#[inline]
pub fn within(value: i64, low: i64, high: i64) -> Outcome<i64> {
    if (low..=high).contains(&value) {
        Ok(value)
    } else {
        Err(Fault::new(format_args!("{value} is outside the range {low}..={high}")))
    }
}

pub fn join(a: &[u8], b: &[u8]) -> Outcome<Text> {
    if a.len() + b.len() > MAX_TEXT {
        return Err(Fault::new(format_args!("a str may hold at most {} MiB", MAX_TEXT >> 20)));
    }
    Ok(Text::new(&[a, b].concat()))
}

pub fn lower(text: &[u8]) -> Text {
    Text::new(&text.to_ascii_lowercase())
}

/// `a == b`. Most texts are a few words long, and comparing those here costs less than a call to `memcmp`.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    a.len() == b.len()
        && match a.len() {
            16..=32 => ends_agree::<16>(a, b),
            8..16 => ends_agree::<8>(a, b),
            4..8 => ends_agree::<4>(a, b),
            _ => a == b,
        }
}

pub fn contains(text: &[u8], part: &[u8]) -> bool {
    memchr::memmem::find(text, part).is_some()
}

/// Unwraps the least or greatest member of a collection.
pub fn extreme<T>(member: Option<T>) -> Outcome<T> {
    member.ok_or_else(|| Fault::new("an empty collection has no min or max"))
}

pub fn union<T: Ord + Clone>(a: &Set<T>, b: &Set<T>) -> Set<T> {
    a.iter().chain(b.iter()).cloned().collect()
}

pub fn intersection<T: Ord + Clone>(a: &Set<T>, b: &Set<T>) -> Set<T> {
    let (small, large) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    small.iter().filter(|member| large.contains(*member)).cloned().collect()
}

/// The value of an optional one that is needed.
#[inline]
pub fn needed<T>(value: Option<T>) -> Outcome<T> {
    value.ok_or_else(|| Fault::new("a value is `none`; test it with `!= none` first"))
}
