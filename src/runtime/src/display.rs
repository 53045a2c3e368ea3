//! Wrappers that format values for people.

use std::fmt::{self, Display, Write as _};

/// Writes control characters, and those that reorder text, as escapes.
pub struct Plain<T>(pub T);

pub fn is_unsafe(c: char) -> bool {
    c.is_control() && c != '\t'
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

impl<T: Display> Display for Plain<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(Escaping(f), "{}", self.0)
    }
}

/// Whether a text is all printable ASCII, which needs no escape anywhere.
#[inline]
pub fn is_printable(text: &str) -> bool {
    printable(text.as_bytes()).is_some()
}

/// The text of `bytes`, if they are all printable ASCII.
#[inline]
pub fn printable(bytes: &[u8]) -> Option<&str> {
    ascii_where(bytes, |byte| (b' '..=b'~').contains(&byte))
}

/// The same, if the text also stands for itself between double quotes.
#[inline]
pub fn without_escapes(bytes: &[u8]) -> Option<&str> {
    ascii_where(bytes, |byte| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\'))
}

/// It has no branch within a block, so that it is vectorised. The last block overlaps the one before it.
#[inline(always)]
fn ascii_where(bytes: &[u8], test: impl Fn(u8) -> bool) -> Option<&str> {
    let all = |block: &[u8]| block.iter().fold(true, |all, &byte| all & byte.is_ascii() & test(byte));
    let passes = match (bytes.last_chunk::<16>(), bytes.first_chunk::<8>().zip(bytes.last_chunk::<8>())) {
        (Some(last), _) => all(last) && bytes.as_chunks::<16>().0.iter().all(|block| all(block)),
        (None, Some((first, last))) => all(first) & all(last),
        (None, None) => all(bytes),
    };
    // SAFETY: every byte is ASCII, and so the whole is UTF-8.
    passes.then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

/// Passes on what is written to it, as [`Plain`] shows it.
struct Escaping<'a, 'f>(&'a mut fmt::Formatter<'f>);

impl fmt::Write for Escaping<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if is_printable(text) {
            return self.0.write_str(text);
        }
        text.chars().try_for_each(|c| if is_unsafe(c) { c.escape_default().fmt(self.0) } else { self.0.write_char(c) })
    }
}

/// A size, shown in the largest binary unit that it reaches.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub u64);

impl Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let power = (self.0.max(1).ilog2() / 10).min(4);
        let amount = (self.0 as f64 / 1024f64.powi(power as i32) * 10.0).round() / 10.0;
        write!(f, "{amount} {}", ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize])
    }
}
