//! The lines of a chunk.

/// One line, without its line feed.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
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

/// Finds line feeds a block at a time. Lines are often a dozen bytes, and a call to `memchr` for each would cost more
/// than decoding them.
#[derive(Clone)]
pub(super) struct Lines<'a> {
    chunk: &'a [u8],
    start: usize,
    number: usize,
    /// Where the current block starts, and a bit for each of its line feeds that is still ahead.
    block: usize,
    feeds: u64,
}

const BLOCK: usize = 64;

impl<'a> Lines<'a> {
    #[inline(always)]
    pub fn new(chunk: &'a [u8]) -> Self {
        Self { chunk, start: 0, number: 0, block: 0, feeds: feeds(chunk) }
    }

    /// Passes over the lines that start at or before `end`.
    pub fn skip_through(&mut self, end: usize) {
        while self.start <= end && self.next().is_some() {}
    }

    /// How many line feeds have been passed.
    pub fn feeds_passed(&self) -> usize {
        self.number
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Line<'a>> {
        let (start, number) = (self.start, self.number);
        while self.feeds == 0 {
            self.block += BLOCK;
            if self.block >= self.chunk.len() {
                self.start = self.chunk.len();
                return (start < self.chunk.len()).then(|| Line { text: &self.chunk[start..], start, number });
            }
            self.feeds = feeds(&self.chunk[self.block..]);
        }
        let end = self.block + self.feeds.trailing_zeros() as usize;
        self.feeds &= self.feeds - 1;
        (self.start, self.number) = (end + 1, number + 1);
        Some(Line { text: &self.chunk[start..end], start, number })
    }
}

/// A bit for each line feed among the first 64 bytes.
#[inline(always)]
fn feeds(text: &[u8]) -> u64 {
    use wide::u8x16;

    let Some(block) = text.first_chunk::<BLOCK>() else {
        return text.iter().enumerate().map(|(at, &byte)| u64::from(byte == b'\n') << at).sum();
    };
    let quarter = |(at, bytes): (usize, &[u8; 16])| {
        u64::from(u8x16::from_array(*bytes).simd_eq(u8x16::splat(b'\n')).to_bitmask()) << (16 * at)
    };
    block.as_chunks().0.iter().enumerate().map(quarter).fold(0, |all, bits| all | bits)
}
