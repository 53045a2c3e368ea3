//! Timestamps that are numbers, and the dates that must not be taken for one.

use jiff::fmt::strtime::{self, BrokenDownTime};

use super::{Scanned, is_month};
use crate::read::field;
use crate::template;

/// A stamp that is a number. The start of a date in some other format is none, though it is digits.
#[inline(always)]
pub(super) fn number(text: &[u8], at: usize, unit: i64) -> Scanned {
    let (value, end) = scaled(text, at, unit)?;
    match text[end..] {
        [b'-' | b'/' | b':' | b'.', b'0'..=b'9', ..] => {
            other_date(text, at).map(|end| (None, end)).or(Some((value, end)))
        }
        [b'e' | b'E', _, ..] => with_exponent(text, at, end, unit).or(Some((value, end))),
        [b' ' | b'-' | b'/', b'A'..=b'Z', ..] if end - at <= 4 => {
            day_and_month(text, end).map(|end| (None, end)).or(Some((value, end)))
        }
        _ => Some((value, end)),
    }
}

/// The end of the month's name, if one follows the mark at `mark` and has a number after it, as in `1 Mar 2026`.
#[cold]
fn day_and_month(text: &[u8], mark: usize) -> Option<usize> {
    let end = mark + 1 + text[mark + 1..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
    let has_number = matches!(text[end..], [next, b'0'..=b'9', ..] if next == text[mark]);
    (has_number && is_month(&text[mark + 1..end])).then_some(end)
}

/// Whether a number is a date without marks: `20260301`, or `260301` if a time of day comes `after` it. Read as
/// seconds, a day would pass in one.
#[inline(always)]
pub(super) fn is_basic_date(number: &[u8], after: &[u8]) -> bool {
    let is_date = |format: &str, text: &[u8]| strtime::parse(format, text).is_ok_and(|read| read.to_date().is_ok());
    let is_time = |format: &str| BrokenDownTime::parse_prefix(format, after).is_ok_and(|(_, len)| len > 6);
    match (number, after) {
        ([b'1', b'9', b'7'..=b'9', _, _, _, _, _, rest @ ..] | [b'2', b'0', _, _, _, _, _, _, rest @ ..], _) => {
            matches!(rest, [] | [b'.', ..]) && is_date("%Y%m%d", &number[..8])
        }
        ([_, _, b'0' | b'1', _, b'0'..=b'3', _], [b' ', b'0'..=b'2', ..]) => {
            is_date("%y%m%d", number) && (is_time(" %H%M%S") || is_time(" %H:%M:%S"))
        }
        _ => false,
    }
}

/// Whether `text` is a date of this century as a spreadsheet stores it. Read as seconds, every deadline would be met.
/// A clock's fraction has at most six digits, or nine.
#[inline]
pub(super) fn is_day_number(text: &[u8]) -> bool {
    matches!(text.len(), 13 | 14 | 16..) && text[5] == b'.' && (&b"36526"[..]..b"73051").contains(&&text[..5])
}

/// The end of three short numbers with one mark between them, as in `01/02/2024` or `12:30:00`.
#[cold]
fn other_date(text: &[u8], at: usize) -> Option<usize> {
    let digits = |at: usize| Some(at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count());
    let group = |at: usize| digits(at).filter(|end| (at + 1..=at + 4).contains(end));
    let first = group(at)?;
    let second = group(first + 1).filter(|&end| text.get(end) == text.get(first))?;
    group(second + 1)
}

/// As JSON writers give a large float: `1.7e9`. The digits before the exponent end at `mark`.
#[cold]
fn with_exponent(text: &[u8], at: usize, mark: usize, unit: i64) -> Scanned {
    let (exponent, end) = template::int(text, mark + 1)?;
    let mantissa = String::from_utf8_lossy(&text[at..mark]);
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i64);
    let nanos = || {
        let shift = field::digits("", exponent).ok()?.checked_sub(places)?;
        let power = 10i128.checked_pow(shift.unsigned_abs().try_into().ok()?)?;
        let scaled = mantissa.replace('.', "").parse::<i128>().ok()?.checked_mul(unit.into())?;
        (if shift < 0 { scaled / power } else { scaled.checked_mul(power)? }).try_into().ok()
    };
    Some((nanos(), end))
}

/// A decimal number of `unit`s, in nanoseconds.
#[inline(always)]
pub(in crate::read) fn scaled(text: &[u8], at: usize, unit: i64) -> Scanned {
    let (whole, end) = template::int(text, at)?;
    let nanos = field::digits("", whole).ok().and_then(|whole| whole.checked_mul(unit));
    if text.get(end) != Some(&b'.') {
        return Some((nanos, end));
    }
    let (part, end) = fraction(text, end, unit);
    Some((nanos.and_then(|nanos| nanos.checked_add(if text[at] == b'-' { -part } else { part })), end))
}

/// The digits after the point at `point`, as a part of `unit`, and their end. A point without digits is not taken.
#[inline]
pub(super) fn fraction(text: &[u8], point: usize, unit: i64) -> (i64, usize) {
    let digits = text[point + 1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (mut part, mut place) = (0, unit);
    for digit in &text[point + 1..point + 1 + digits] {
        place /= 10;
        part += i64::from(digit - b'0') * place;
    }
    (part, if digits == 0 { point } else { point + 1 + digits })
}

/// How much time a number of `unit`s leaves open: what its last digit is worth.
#[inline(never)]
pub(super) fn precision(number: &[u8], unit: i64) -> i64 {
    let mark = number.iter().position(|byte| b"eE".contains(byte)).unwrap_or(number.len());
    let places = number[..mark].iter().position(|&byte| byte == b'.').map_or(0, |point| mark - point - 1);
    let exponent = template::int(number, mark + 1).map_or(0, |(exponent, _)| exponent.value);
    // A writer that uses an exponent drops a whole number's last zeros, so those say nothing.
    let finer = (places as i64).saturating_sub(exponent).clamp(0, 18);
    (unit / 10_i64.pow(finer as u32)).max(1)
}
