//! The `str` type: bytes in any encoding.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::num::NonZeroUsize;
use std::ops::Deref;

use super::Spares;

/// Room for a UUID, the longest text that is commonly a key.
const WORDS: usize = 5;

/// Beyond this, copying a text costs more than allocating it.
const LONGEST_SPARE: usize = 4096;

/// An owned `str` value. A short one needs no allocation. It compares and hashes as its bytes do.
#[derive(Clone)]
pub struct Text(Storage);

#[derive(Clone)]
enum Storage {
    /// `room` is one more than the length. The word that it fills also tells the variant, so nothing is padded.
    Inline {
        room: NonZeroUsize,
        words: [u64; WORDS],
    },
    Heap(Long),
}

/// A long text takes the memory of an earlier one, if it can.
struct Long(Vec<u8>);

thread_local! {
    static SPARES: Spares<Vec<u8>> = const { Spares::new() };
}

impl Long {
    #[inline(never)]
    fn new(text: &[u8]) -> Self {
        let fits = |spare: &Vec<u8>| (text.len()..2 * text.len()).contains(&spare.capacity());
        let mut bytes = Spares::take(&SPARES, fits).unwrap_or_default();
        text.clone_into(&mut bytes);
        Self(bytes)
    }
}

impl Clone for Long {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for Long {
    #[inline(never)]
    fn drop(&mut self) {
        if self.0.capacity() <= LONGEST_SPARE {
            Spares::keep(&SPARES, std::mem::take(&mut self.0));
        }
    }
}

impl Text {
    /// Copies a short text word by word. After a `memcpy` of a varying length, moving the value stalls the processor.
    #[inline(always)]
    pub fn new(text: &[u8]) -> Self {
        if text.len() > 8 * WORDS {
            return Self(Storage::Heap(Long::new(text)));
        }
        let mut words = [0; WORDS];
        if let Some(last) = text.len().checked_sub(8) {
            for (number, word) in words.iter_mut().enumerate() {
                // The word that the end cuts is loaded from further back. What stands after the end does not matter.
                let at = last.min(8 * number);
                let loaded = text[at..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes));
                *word = loaded.wrapping_shr(8 * (8 * number - at) as u32).to_le();
            }
        } else {
            let half = |bytes: Option<&[u8; 4]>| bytes.map(|bytes| u64::from(u32::from_le_bytes(*bytes)));
            let word = match (half(text.first_chunk()), half(text.last_chunk())) {
                (Some(low), Some(high)) => low | high << (8 * (text.len() - 4)),
                _ => text.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
            };
            words[0] = word.to_le();
        }
        Self(Storage::Inline { room: NonZeroUsize::MIN.saturating_add(text.len()), words })
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline { room, words } => &wide::bytemuck::bytes_of(words)[..room.get() - 1],
            Storage::Heap(long) => &long.0,
        }
    }
}

impl Default for Text {
    #[inline]
    fn default() -> Self {
        Self::new(&[])
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

impl Borrow<[u8]> for Text {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self.bytes()
    }
}

impl PartialEq for Text {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        super::ops::same(self, other)
    }
}

impl Eq for Text {}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes().cmp(other.bytes())
    }
}

impl PartialOrd for Text {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Text {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bytes().hash(state);
    }
}

/// Writes the text, with `\xNN` for each byte that is no UTF-8.
impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for chunk in self.utf8_chunks() {
            write!(f, "{}{}", chunk.valid(), chunk.invalid().escape_ascii())?;
        }
        Ok(())
    }
}

/// Writes the text in quotes, as a `.mon` string.
impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("\"")?;
        for chunk in self.utf8_chunks() {
            let valid = chunk.valid().replace('\\', r"\\").replace('"', "\\\"");
            write!(f, "{}{}", valid.replace('\n', r"\n").replace('\t', r"\t"), chunk.invalid().escape_ascii())?;
        }
        f.write_str("\"")
    }
}
