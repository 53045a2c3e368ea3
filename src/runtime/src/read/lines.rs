//! The lines of a chunk.
//!
//! Lines are often a dozen bytes, and a call to `memchr` for each would cost more than decoding it. So all line feeds
//! are found in one pass, 64 bytes at a time, with the widest vectors that the processor turns out to have.

/// One line, without its line feed.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub text: &'a [u8],
    pub start: usize,
    /// Counted from 0 within the chunk.
    pub number: usize,
}

impl Line<'_> {
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

#[derive(Clone)]
pub struct Lines<'a> {
    chunk: &'a [u8],
    ends: &'a [u32],
    start: usize,
    number: usize,
}

impl<'a> Lines<'a> {
    /// `ends` is a buffer, whose last use also tells how dense the lines are.
    pub fn new(chunk: &'a [u8], ends: &'a mut Vec<u32>) -> Self {
        let is_dense = ends.len() * 32 > chunk.len();
        ends.reserve(if ends.is_empty() { chunk.len() / 8 + BLOCKS * BLOCK } else { 0 });
        if is_dense {
            find_feeds::<6>(chunk, ends)
        } else {
            find_feeds::<3>(chunk, ends)
        }
        ends.extend(chunk.last().filter(|&&last| last != b'\n').map(|_| chunk.len() as u32));
        Self { chunk, ends, start: 0, number: 0 }
    }

    /// Passes over the lines that start at or before `end`.
    pub fn skip_through(&mut self, end: usize) {
        while self.start <= end && self.next().is_some() {}
    }

    pub fn line_feeds(&self) -> usize {
        self.ends.len() - usize::from(self.ends.last() == Some(&(self.chunk.len() as u32)))
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Line<'a>> {
        let (start, number, end) = (self.start, self.number, *self.ends.get(self.number)? as usize);
        (self.start, self.number) = (end + 1, number + 1);
        Some(Line { text: &self.chunk[start..end], start, number })
    }
}

const BLOCK: usize = 64;
/// Room is made for the line feeds of this many blocks at once.
const BLOCKS: usize = 32;

fn find_feeds<const USUAL: usize>(text: &[u8], found: &mut Vec<u32>) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has the features that the function is compiled for.
        return unsafe { find_feeds_avx2::<USUAL>(text, found) };
    }
    collect::<USUAL>(text, found, portable_bits);
}

/// A bit for each line feed, with the vectors that every processor of the target has.
#[inline(always)]
fn portable_bits(block: &[u8; BLOCK]) -> u64 {
    use wide::u8x16;

    let quarter = |(at, bytes): (usize, &[u8; 16])| {
        u64::from(u8x16::from_array(*bytes).simd_eq(u8x16::splat(b'\n')).to_bitmask()) << (16 * at)
    };
    block.as_chunks().0.iter().enumerate().map(quarter).fold(0, |all, bits| all | bits)
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn find_feeds_avx2<const USUAL: usize>(text: &[u8], found: &mut Vec<u32>) {
    use std::arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8};

    collect::<USUAL>(text, found, |block| {
        let halves: [__m256i; 2] = wide::bytemuck::cast(*block);
        let half =
            |at: usize| _mm256_movemask_epi8(_mm256_cmpeq_epi8(halves[at], _mm256_set1_epi8(b'\n' as i8))) as u32;
        u64::from(half(0)) | u64::from(half(1)) << 32
    });
}

/// Turns each block's bits into positions. The `USUAL` number of them is written whether they are there or not, as
/// simdjson does, since a branch on their number would often be mispredicted.
#[inline(always)]
fn collect<const USUAL: usize>(text: &[u8], found: &mut Vec<u32>, bits_of: impl Fn(&[u8; BLOCK]) -> u64) {
    let ((blocks, rest), mut count, mut start) = (text.as_chunks(), 0, 0);
    for group in blocks.chunks(BLOCKS) {
        found.resize(found.len().max(count + BLOCKS * BLOCK), 0);
        let found = found.as_mut_slice();
        for block in group {
            let mut bits = bits_of(block);
            let feeds = bits.count_ones() as usize;
            let mut write = |place: &mut u32| {
                *place = start + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            };
            found[count..count + USUAL].iter_mut().for_each(&mut write);
            if feeds > USUAL {
                found[count + USUAL..count + feeds].iter_mut().for_each(write);
            }
            (count, start) = (count + feeds, start + BLOCK as u32);
        }
    }
    found.truncate(count);
    found.extend(memchr::memchr_iter(b'\n', rest).map(|at| (text.len() - rest.len() + at) as u32));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_finds_the_same_line_feeds() {
        for every in [1, 2, 7, 13, 64, 200] {
            let text: Vec<u8> =
                (0..1000).map(|at| if at * at / 3 % every == 0 { b'\n' } else { at as u8 | 0x80 }).collect();
            let expected: Vec<u32> = (0..1000).filter(|&at| text[at as usize] == b'\n').collect();
            let [mut portable, mut sparse, mut dense] = [vec![], vec![9; 5], vec![9; 2000]];
            collect::<3>(&text, &mut portable, portable_bits);
            find_feeds::<3>(&text, &mut sparse);
            find_feeds::<6>(&text, &mut dense);
            assert_eq!([portable, sparse, dense], [expected.clone(), expected.clone(), expected]);
        }
    }
}
