//! Reading one field's text as its type.

use super::{Stamp, Stamps};
use crate::template::{self, Digits};
use crate::value::{Float, Text};

/// The rules whose verdict an error may have changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Affects {
    All,
    Rule(usize),
    /// Those that see any of these events.
    Events(Vec<usize>),
    /// Those that use the clock.
    Clock,
    /// Those that use the clock or depend on the order of events.
    Order,
}

/// A decimal number, as a template matches it and [`float`] reads it.
pub const FLOAT: &str = r"[+-]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?";

/// The words of a `bool`, by value.
pub const BOOL: [&str; 2] = ["false", "true"];

/// Why a record that has an event's shape cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unreadable(Box<Reason>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Reason {
    message: String,
    is_misshapen: bool,
    is_in_header: bool,
    affects: Affects,
}

impl Unreadable {
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self::affecting(Affects::All, message.into())
    }

    #[cold]
    pub fn affecting(affects: Affects, message: String) -> Self {
        Self(Box::new(Reason { message, is_misshapen: false, is_in_header: false, affects }))
    }

    /// The same, for a CSV header. That keeps the rows after it from being judged too.
    pub(super) fn in_header(mut self) -> Self {
        self.0.is_in_header = true;
        self
    }

    pub(crate) fn is_in_header(&self) -> bool {
        self.0.is_in_header
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn affects(&self) -> &Affects {
        &self.0.affects
    }

    #[cold]
    fn of(field: &str, text: &[u8], problem: impl std::fmt::Display) -> Self {
        const SHOWN: usize = 80;
        let (text, more) = (Text::new(&text[..text.len().min(SHOWN)]), if text.len() > SHOWN { "..." } else { "" });
        Self::new(format!("field `{field}` is {text:?}{more}, which {problem}"))
    }

    #[cold]
    fn misshapen(field: &str, text: &[u8], wanted: &str) -> Self {
        let mut unreadable = Self::of(field, text, format_args!("is not {wanted}"));
        unreadable.0.is_misshapen = true;
        unreadable
    }
}

/// Whether a text that a template captured is no value of its field's type at all, which is a mismatch and no error.
#[inline]
pub fn is_misshapen<T>(read: &Result<T, Unreadable>) -> bool {
    read.as_ref().is_err_and(|unreadable| unreadable.0.is_misshapen)
}

/// A field that is read by name.
#[inline(always)]
pub fn present<'a>(field: &str, cell: Option<&'a [u8]>) -> Result<&'a [u8], Unreadable> {
    cell.ok_or_else(|| missing(field))
}

#[cold]
pub(crate) fn missing(field: &str) -> Unreadable {
    Unreadable::new(format!("the record has no value for field `{field}`"))
}

#[inline(always)]
pub fn digits(field: &str, digits: Digits) -> Result<i64, Unreadable> {
    if digits.fits() { Ok(digits.value) } else { long_digits(field, digits.text) }
}

#[cold]
fn long_digits(field: &str, text: &[u8]) -> Result<i64, Unreadable> {
    String::from_utf8_lossy(text).parse().map_err(|_| Unreadable::of(field, text, "is too large for an int"))
}

#[inline]
pub fn int(field: &str, text: &[u8]) -> Result<i64, Unreadable> {
    match template::int(text, 0) {
        Some((found, end)) if end == text.len() => digits(field, found),
        _ => unusual_int(field, text),
    }
}

/// An int with blanks around it, or with a fraction of zero.
#[cold]
fn unusual_int(field: &str, text: &[u8]) -> Result<i64, Unreadable> {
    let digits = without_fraction(text.trim_ascii()).ok_or_else(|| Unreadable::misshapen(field, text, "an int"))?;
    long_digits(field, &digits)
}

/// The digits of a whole number as a spreadsheet or pandas writes it: `2500.0`, or `2.500E+03`. Not `2.000`, whose
/// point may mark thousands, nor `1.2E+11`, which has lost digits.
pub(super) fn without_fraction(text: &[u8]) -> Option<Vec<u8>> {
    let (whole, point) = template::int(text, 0)?;
    let after = text[point..].strip_prefix(b".").unwrap_or(&text[point..]);
    let (fraction, exponent) = after.split_at(after.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let shift = match exponent {
        [] if point == text.len() || (1..3).contains(&fraction.len()) => 0,
        [b'e' | b'E', exponent @ ..] => str::from_utf8(exponent).ok()?.parse().ok()?,
        _ => return None,
    };
    let (moved, rest) = fraction.split_at_checked(shift)?;
    rest.iter().all(|&digit| digit == b'0').then(|| [whole.text, moved].concat())
}

/// Checks a field of the range type `low..=high`.
#[inline]
pub fn within(field: &str, value: i64, low: i64, high: i64) -> Result<i64, Unreadable> {
    if (low..=high).contains(&value) {
        return Ok(value);
    }
    Err(Unreadable::new(format!("field `{field}` is {value}, which is outside its range {low}..={high}")))
}

pub fn float(field: &str, text: &[u8]) -> Result<Float, Unreadable> {
    let text = text.trim_ascii();
    let is_decimal = text.last().is_some_and(u8::is_ascii_digit);
    let value = std::str::from_utf8(text).ok().filter(|_| is_decimal).and_then(|text| text.parse().ok());
    let value = value.ok_or_else(|| Unreadable::misshapen(field, text, "a decimal number"))?;
    Float::new(value).ok_or_else(|| Unreadable::of(field, text, "is too large for a float"))
}

/// The position of `text` among `words`. The exact spelling wins over another letter case.
#[inline]
pub fn word(field: &str, text: &[u8], words: &[impl AsRef<str>], any_case: bool) -> Result<usize, Unreadable> {
    let (text, words) = (text.trim_ascii(), || words.iter().map(AsRef::as_ref));
    let exact = words().position(|word| word.as_bytes() == text);
    exact.or_else(|| words().position(|word| any_case && word.as_bytes().eq_ignore_ascii_case(text))).ok_or_else(|| {
        Unreadable::misshapen(field, text, &format!("one of {}", words().collect::<Vec<_>>().join(", ")))
    })
}

#[inline]
pub fn bool(field: &str, text: &[u8], any_case: bool) -> Result<bool, Unreadable> {
    Ok(word(field, text, &BOOL, any_case)? == 1)
}

#[inline(always)]
pub fn stamp(field: &str, stamp: Stamp) -> Result<i64, Unreadable> {
    stamp.value.ok_or_else(|| Unreadable::of(field, stamp.text, super::stamp::problem(stamp.text)))
}

#[inline]
pub fn time(field: &str, text: &[u8], stamps: &mut Stamps) -> Result<i64, Unreadable> {
    let text = text.trim_ascii();
    match stamps.scan(text, 0) {
        Some((found, end)) if end == text.len() => stamp(field, found),
        _ => Err(Unreadable::misshapen(field, text, &stamps.format().to_string())),
    }
}

/// A duration, as the language writes it.
pub const DURATION: &str = r"[0-9]+(?:\.[0-9]+)?(?:ms|us|ns|s|m|h|d)";

pub fn duration(field: &str, text: &[u8]) -> Result<i64, Unreadable> {
    let text = text.trim_ascii();
    let (number, name) = text.split_at(text.iter().position(u8::is_ascii_alphabetic).unwrap_or(text.len()));
    let unit = crate::value::UNITS.iter().find(|unit| unit.0.as_bytes() == name);
    match unit.and_then(|unit| super::stamp::scaled(number, 0, unit.1)) {
        Some((nanos, end)) if end == number.len() => {
            nanos.ok_or_else(|| Unreadable::of(field, text, "is longer than a duration can be, 292 years"))
        }
        _ => Err(Unreadable::misshapen(field, text, "a duration such as 250ms or 2s")),
    }
}

/// An int in hexadecimal, with or without `0x`, as a template matches it and [`hex`] reads it.
pub const HEX: &str = "(?:0[xX])?[0-9a-fA-F]+";

/// All 64 bits count, so the largest numbers are negative.
pub fn hex(field: &str, text: &[u8]) -> Result<i64, Unreadable> {
    let (text, misshapen) = (text.trim_ascii(), || Unreadable::misshapen(field, text, "a hexadecimal number"));
    let digits = if let [b'0', b'x' | b'X', digits @ ..] = text { digits } else { text };
    let digits =
        str::from_utf8(digits).ok().filter(|it| !it.is_empty() && it.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let value = u64::from_str_radix(digits.ok_or_else(misshapen)?, 16);
    value.map(u64::cast_signed).map_err(|_| Unreadable::of(field, text, "is too large for an int"))
}

/// What a template takes for `none`.
pub const NONE: &str = "null|-|";

/// Reads an optional field.
#[inline]
pub fn optional<'a, T>(
    text: Option<&'a [u8]>,
    read: impl FnOnce(&'a [u8]) -> Result<T, Unreadable>,
) -> Result<Option<T>, Unreadable> {
    text.filter(|text| !matches!(text.trim_ascii(), b"" | b"-" | b"null")).map(read).transpose()
}

/// The texts of a list's members as one, each after its length.
pub(super) fn packed<'t, 'a>(members: impl Iterator<Item = &'t [u8]>, arena: &'a super::Arena) -> &'a [u8] {
    let mut all = bumpalo::collections::Vec::new_in(arena);
    members.for_each(|text| all.extend_from_slices_copy(&[&(text.len() as u32).to_le_bytes(), text]));
    all.into_bump_slice()
}

/// The texts that are packed into a list field.
pub fn members(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let len = u32::from_le_bytes(*list.split_off(..4)?.first_chunk()?);
        list.split_off(..len as usize)
    })
}

/// Checks that each member of a list field can be read. It stays packed until a rule needs it.
pub fn list<'a, T>(
    list: &'a [u8],
    mut read: impl FnMut(&'a [u8]) -> Result<T, Unreadable>,
) -> Result<&'a [u8], Unreadable> {
    members(list).try_for_each(|text| read(text).map(drop)).map(|()| list)
}
