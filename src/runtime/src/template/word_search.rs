//! Looks for a word in a short text.

use wide::u8x16;

/// Sets the bit in which the two cases of an ASCII letter differ. It also confuses some marks, which only lets more
/// texts through.
pub const FOLD: u8 = 0x20;

#[inline(always)]
pub fn folded(text: &[u8]) -> impl Iterator<Item = u8> {
    text.iter().map(|byte| byte | FOLD)
}

/// Whether `text` has `word`, which is folded, in any letter case.
#[inline(always)]
pub fn has_word(text: &[u8], word: &[u8]) -> bool {
    find::<FOLD>(text, word).is_some()
}

/// Whether it has all these `words`, one after the other.
#[inline]
pub fn has_words(text: &[u8], words: &[Vec<u8>]) -> bool {
    words.iter().try_fold(text, |rest, word| Some(&rest[find::<FOLD>(rest, word)? + word.len()..])).is_some()
}

/// Where `text` first has `word`, once `BITS` are set in each of its bytes. It tries 16 places at once by the word's first and
/// last byte. On a short line, setting up `memchr::memmem` would cost more than the search.
#[inline(always)]
pub(crate) fn find<const BITS: u8>(text: &[u8], word: &[u8]) -> Option<usize> {
    let (Some(&first), Some(&last)) = (word.first(), word.last()) else { return Some(0) };
    let last_start = text.len().checked_sub(word.len())?;
    // In generated code, the adapters of iterators would not be inlined.
    let is_at = |start: usize| {
        let mut at = 0;
        while at < word.len() && text[start + at] | BITS == word[at] {
            at += 1;
        }
        at == word.len()
    };
    let Some(last_block) = last_start.checked_sub(15) else { return (0..last_start + 1).position(is_at) };
    let has = |at: usize, byte: u8| {
        let block = u8x16::from_array(*text[at..].first_chunk().expect("the last block ends with the text"));
        (block | u8x16::splat(BITS)).simd_eq(u8x16::splat(byte))
    };
    let mut block = 0;
    loop {
        let mut starts = (has(block, first) & has(block + word.len() - 1, last)).to_bitmask();
        while starts != 0 {
            let start = block + starts.trailing_zeros() as usize;
            if is_at(start) {
                return Some(start);
            }
            starts &= starts - 1;
        }
        if block == last_block {
            return None;
        }
        block = last_block.min(block + 16);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_found_at_every_place() {
        for (len, at) in (3..60).flat_map(|len| (0..=len - 3).map(move |at| (len, at))) {
            let mut text = b"a_c".repeat(20)[..len].to_vec();
            assert!(!has_word(&text, b"abc"));
            text[at..at + 3].copy_from_slice(b"AbC");
            assert_eq!(find::<FOLD>(&text, b"abc"), Some(at), "of {len}");
        }
    }
}
