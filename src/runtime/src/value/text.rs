//! The `str` type: bytes in any encoding.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

/// Room for a UUID, the longest text that is commonly a key.
const INLINE: usize = 38;

/// An owned `str` value. A short one needs no allocation. It compares and hashes as its bytes do.
#[derive(Clone)]
pub struct Text(Storage);

#[derive(Clone)]
enum Storage {
    Inline { len: u8, bytes: [u8; INLINE] },
    Heap(Box<[u8]>),
}

impl Text {
    #[inline]
    pub fn new(text: &[u8]) -> Self {
        if text.len() > INLINE {
            return Self(Storage::Heap(text.into()));
        }
        let mut bytes = [0; INLINE];
        bytes[..text.len()].copy_from_slice(text);
        Self(Storage::Inline { len: text.len() as u8, bytes })
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match &self.0 {
            Storage::Inline { len, bytes } => &bytes[..usize::from(*len)],
            Storage::Heap(bytes) => bytes,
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
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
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
