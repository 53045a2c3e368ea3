//! The operators and functions that can fail or that Rust spells otherwise. Both engines call these.

use std::cell::RefCell;
use std::ops::Range;

use super::{Fault, Float, List, Outcome, Set, Text};
use crate::read::field;
use crate::template::{Regex, Search};

/// The longest `str` that `+` may make. It stops `s = s + s` long before memory does.
pub const MAX_TEXT: usize = 64 << 20;

/// The most numbers in a range, and the most items in a list that `+` makes of two.
pub const MAX_ITEMS: usize = 10_000_000;

#[cold]
pub(crate) fn overflow() -> Fault {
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
    // Only `memmem` is sure to take linear time.
    if text.len() <= 256 {
        crate::template::find::<0>(text, part).is_some()
    } else {
        memchr::memmem::find(text, part).is_some()
    }
}

/// Unwraps an optional value, where `none` is a fault.
#[inline]
pub fn needed<T>(value: Option<T>) -> Outcome<T> {
    value.ok_or_else(|| Fault::new("a value is `none`; test it with `!= none` first"))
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

pub fn difference<T: Ord + Clone>(a: &Set<T>, b: &Set<T>) -> Set<T> {
    a.iter().filter(|member| !b.contains(*member)).cloned().collect()
}

fn at_most_items(count: u64) -> Outcome {
    if count > MAX_ITEMS as u64 {
        Err(Fault::new(format_args!("{count} items are more than the limit of {MAX_ITEMS}")))
    } else {
        Ok(())
    }
}

#[inline]
pub fn range(start: i64, end: i64) -> Outcome<Range<i64>> {
    at_most_items(end.max(start).abs_diff(start)).map(|()| start..end)
}

pub fn concatenate<T: Clone>(a: &List<T>, b: &List<T>) -> Outcome<List<T>> {
    at_most_items((a.len() + b.len()) as u64).map(|()| a.iter().chain(b.iter()).cloned().collect())
}

pub fn slice<T: Clone>(list: &List<T>, start: i64, end: i64) -> Outcome<List<T>> {
    if !(0 <= start && start <= end && end <= list.len() as i64) {
        return Err(Fault::new(format_args!("no items {start}..{end} in a list of {}", list.len())));
    }
    (start..end).map(|at| list.get(at).cloned()).collect()
}

pub fn split(text: &[u8], separator: &[u8]) -> Outcome<List<Text>> {
    if separator.is_empty() {
        return Err(Fault::new("`split` needs a separator that is not empty"));
    }
    let (ends, mut start) = (memchr::memmem::find_iter(text, separator).chain([text.len()]), 0);
    Ok(ends.map(|end| Text::new(&text[std::mem::replace(&mut start, end + separator.len())..end])).collect())
}

/// What stands between each pair of double quotes. A backslash there hides the next byte, and both are kept.
pub fn quoted(text: &[u8]) -> List<Text> {
    let mut bytes = text.iter().enumerate();
    let next = || {
        let start = bytes.find(|(_, byte)| **byte == b'"')?.0 + 1;
        loop {
            match bytes.next()? {
                (end, b'"') => return Some(Text::new(&text[start..end])),
                (_, b'\\') => _ = bytes.next(),
                _ => {}
            }
        }
    };
    std::iter::from_fn(next).collect()
}

/// The expression that finds `pattern` anywhere in a text. Without its last part, a `$` at the end of the pattern would
/// not count as an anchor.
pub fn searching(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern, false).and_then(|_| Regex::new(&format!("(?s:.*?)(?:{pattern})(?s:.??)"), false))
}

/// Whether `pattern`, a constant that the compiler has checked, matches anywhere in `text`.
pub fn matches(text: &[u8], pattern: &[u8]) -> bool {
    thread_local!(static COMPILED: RefCell<Vec<(Box<[u8]>, Regex)>> = RefCell::default());
    COMPILED.with_borrow_mut(|all| {
        let at = all.iter().position(|known| same(&known.0, pattern)).unwrap_or_else(|| {
            all.push((pattern.into(), searching(&String::from_utf8_lossy(pattern)).expect("a checked pattern")));
            all.len() - 1
        });
        all[at].1.ends(&mut Search::default(), text, 0).next().is_some()
    })
}

pub fn parse_int(text: &[u8]) -> Option<i64> {
    field::int("", text).ok()
}

pub fn parse_float(text: &[u8]) -> Option<Float> {
    field::float("", text).ok()
}

#[cold]
pub fn reject(message: &[u8]) -> Outcome<bool> {
    Err(Fault(Box::new((Text::new(message).to_string(), true))))
}
