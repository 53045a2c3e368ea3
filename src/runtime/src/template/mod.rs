//! The pieces from which a template's matcher is put together.
//!
//! A piece takes the text and a position, and gives the position after it. One that can end in several places gives
//! them in order of preference, and the matcher backtracks. Matching stays linear in the text because each piece
//! that can be entered more than once has a memo ([`Tried`], [`Search`]) of the stretch from which all has failed.

mod example;
mod regex;
pub mod spaces;
mod word_search;

use std::ops::Range;

pub use example::example;
pub use regex::{Regex, Search};
use wide::u8x16;
pub(crate) use word_search::find;
pub use word_search::{FOLD, folded, has_word, has_words};

#[inline(always)]
pub fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Drops leading blanks.
#[inline(always)]
pub fn trim_start(text: &[u8]) -> &[u8] {
    // Around an inlined loop, LLVM works out every offset of the matcher that follows, for each line.
    #[inline(never)]
    fn past_blanks(text: &[u8]) -> &[u8] {
        &text[text.iter().take_while(|&&byte| is_blank(byte)).count()..]
    }
    if let [0..=b' ', ..] = text { past_blanks(text) } else { text }
}

/// Drops trailing blanks and carriage returns.
#[inline(always)]
pub fn trim_end(mut text: &[u8]) -> &[u8] {
    while let [rest @ .., last @ 0..=b' '] = text
        && (is_blank(*last) || *last == b'\r')
    {
        text = rest;
    }
    text
}

#[inline(always)]
pub fn trim(text: &[u8]) -> &[u8] {
    trim_start(trim_end(text))
}

#[inline(always)]
pub fn literal(text: &[u8], at: usize, wanted: &[u8]) -> Option<usize> {
    (text.get(at..at + wanted.len())? == wanted).then_some(at + wanted.len())
}

#[inline(always)]
pub fn literal_any_case(text: &[u8], at: usize, wanted: &[u8]) -> Option<usize> {
    text.get(at..at + wanted.len())?.eq_ignore_ascii_case(wanted).then_some(at + wanted.len())
}

/// One of `words`, none of which starts with another.
#[inline]
pub fn word(text: &[u8], at: usize, words: &[impl AsRef<str>], any_case: bool) -> Option<usize> {
    let piece = if any_case { literal_any_case } else { literal };
    words.iter().find_map(|word| piece(text, at, word.as_ref().as_bytes()))
}

/// One or more blanks, and all that there are.
#[inline(always)]
pub fn blanks(text: &[u8], at: usize) -> Option<usize> {
    if let Some([b' ', b'!'..=u8::MAX]) = text.get(at..at + 2) {
        return Some(at + 1);
    }
    if !is_blank(*text.get(at)?) {
        return None;
    }
    let mut end = at + 1;
    while text.get(end).is_some_and(|&byte| is_blank(byte)) {
        end += 1;
    }
    Some(end)
}

/// The last blank of a prefix, which the end of the line may stand for.
#[inline(always)]
pub fn blanks_or_end(text: &[u8], at: usize) -> Option<usize> {
    if at == text.len() { Some(at) } else { blanks(text, at) }
}

/// An integer as it stands in a trace. [`crate::read::field::digits`] says whether it fits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Digits<'a> {
    pub text: &'a [u8],
    /// The value, if it [`fits`](Self::fits).
    pub value: i64,
}

impl Digits<'_> {
    /// Whether it is too short to have overflowed.
    #[inline(always)]
    pub fn fits(&self) -> bool {
        self.text.len() <= 18
    }
}

/// An optional sign and all the digits that follow.
#[inline(always)]
pub fn int(text: &[u8], at: usize) -> Option<(Digits<'_>, usize)> {
    let first = text.get(at)?.wrapping_sub(b'0');
    let (value, len) = if first <= 9 && !text.get(at + 1).is_some_and(u8::is_ascii_digit) {
        (i64::from(first), 1)
    } else if let Some(word) = text[at..].first_chunk()
        && let (value, len @ 1..8) = leading_digits(word)
    {
        (value, len)
    } else {
        any_int(&text[at..])?
    };
    Some((Digits { text: &text[at..at + len], value }, at + len))
}

/// The value and the number of the digits that start `word`, worked out for all eight bytes at once.
#[inline(always)]
pub(crate) fn leading_digits(word: &[u8; 8]) -> (i64, usize) {
    const ONES: u64 = u64::MAX / 255;
    let digits = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
    let len = ((digits | digits.wrapping_add(ONES * 0x76)) & (ONES * 0x80)).trailing_zeros() / 8;
    let digits = digits.checked_shl(64 - 8 * len).unwrap_or(0);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    ((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64, len as usize)
}

#[inline(never)]
fn any_int(text: &[u8]) -> Option<(i64, usize)> {
    let start = usize::from(matches!(text[0], b'-' | b'+'));
    let (mut value, mut end) = text[start..].first_chunk().map_or((0, 0), leading_digits);
    end += start;
    while let Some(digit @ 0..=9) = text.get(end).map(|byte| byte.wrapping_sub(b'0')) {
        value = value.wrapping_mul(10).wrapping_add(i64::from(digit));
        end += 1;
    }
    (end > start).then_some((if text[0] == b'-' { value.wrapping_neg() } else { value }, end))
}

/// What the piece after a `str` must start with, which tells where the `str` can end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stop {
    Anywhere,
    Byte(u8),
    Either(u8, u8),
    BlankOrEnd,
}

impl Stop {
    /// The first position `among` these at which the `str` can end.
    #[inline(always)]
    pub fn find(self, text: &[u8], among: Range<usize>) -> Option<usize> {
        let stretch = text.get(among.start..among.end.min(text.len()))?;
        let found = match self {
            Self::Anywhere => return (!among.is_empty()).then_some(among.start),
            Self::Byte(byte) => find_either(byte, byte, stretch),
            Self::Either(one, other) => find_either(one, other, stretch),
            Self::BlankOrEnd => find_either(b' ', b'\t', stretch).or((among.end > text.len()).then_some(stretch.len())),
        };
        found.map(|offset| among.start + offset)
    }
}

/// Most fields are short, and the first 16 bytes are searched here more quickly than `memchr` can be called.
#[inline(always)]
fn find_either(one: u8, other: u8, text: &[u8]) -> Option<usize> {
    let Some((first, rest)) = text.split_first_chunk() else {
        return text.iter().position(|&byte| byte == one || byte == other);
    };
    let first = u8x16::from_array(*first);
    match (first.simd_eq(u8x16::splat(one)) | first.simd_eq(u8x16::splat(other))).to_bitmask() {
        0 => memchr::memchr2(one, other, rest).map(|found| 16 + found),
        found => Some(found.trailing_zeros() as usize),
    }
}

/// The stretch of text that one piece has covered in its latest tries, all of which have failed.
#[derive(Clone, Debug)]
pub struct Tried(Range<usize>);

impl Default for Tried {
    #[inline(always)]
    fn default() -> Self {
        Self(usize::MAX..usize::MAX)
    }
}

impl Tried {
    /// The ends of a `str` that starts at `at`, shortest first.
    #[inline(always)]
    pub fn shortest<'a>(&mut self, text: &'a [u8], at: usize, stop: Stop) -> impl Iterator<Item = usize> + use<'a> {
        let mut untried = at..self.0.start.min(text.len() + 1);
        self.0.start = self.0.start.min(at);
        std::iter::from_fn(move || {
            let end = stop.find(text, untried.clone())?;
            untried.start = end + 1;
            Some(end)
        })
    }

    /// The ends of a run of blanks, longest first.
    #[inline(always)]
    pub fn blanks(&mut self, text: &[u8], at: usize) -> impl Iterator<Item = usize> + use<> {
        let end = self.unseen(text, at).and_then(|unseen| blanks(unseen, at));
        if let Some(end) = end {
            self.cover(at, end);
        }
        (at + 1..end.unwrap_or(at) + 1).rev()
    }

    /// As [`blanks`]. A run that was tried before fails at once.
    #[inline(always)]
    pub fn all_blanks(&mut self, text: &[u8], at: usize) -> Option<usize> {
        self.blanks(text, at).next().filter(|&end| end == self.0.end)
    }

    /// As [`int`]. Digits that run into those tried before end where they did, so they fail at once.
    #[inline(always)]
    pub fn int<'a>(&mut self, text: &'a [u8], at: usize) -> Option<(Digits<'a>, usize)> {
        let unseen = self.unseen(text, at)?;
        let joins = unseen.len() < text.len() && text[unseen.len()].is_ascii_digit();
        let (digits, end) = int(unseen, at)?;
        if joins && end == unseen.len() {
            self.0.start = at;
            return None;
        }
        self.0 = at..end;
        Some((digits, end))
    }

    /// The text up to the stretch that was tried, or `None` if `at` is inside it.
    #[inline(always)]
    fn unseen<'a>(&self, text: &'a [u8], at: usize) -> Option<&'a [u8]> {
        if at >= self.0.end { Some(text) } else { (at < self.0.start).then(|| &text[..self.0.start.min(text.len())]) }
    }

    #[inline(always)]
    fn cover(&mut self, start: usize, end: usize) {
        self.0 = start..if end == self.0.start { self.0.end } else { end };
    }
}
