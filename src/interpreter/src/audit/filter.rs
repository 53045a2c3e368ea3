//! Quick tests that a text cannot fit a relaxed template. Most lines of a log are no event, and must cost little.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, MatchKind};
use tracemon_automata::Piece;
use tracemon_runtime::template::{FOLD, Regex, Search, folded, has_word, has_words};
use wide::u8x16;

/// Up to 16 bytes with which a text must start, folded, with one space for each blank.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Start {
    bytes: u8x16,
    /// A bit for each of them.
    mask: u32,
}

/// The first 16 bytes of a text, folded, and a bit for each blank among them.
#[derive(Clone, Copy)]
struct Head(u8x16, u32);

impl Head {
    #[inline(always)]
    fn of(text: &[u8]) -> Self {
        let padded = || std::array::from_fn(|at| text.get(at).copied().unwrap_or(0));
        let bytes = u8x16::from_array(text.first_chunk().copied().unwrap_or_else(padded));
        let blanks = bytes.simd_eq(u8x16::splat(b' ')) | bytes.simd_eq(u8x16::splat(b'\t'));
        Self(bytes | u8x16::splat(FOLD), blanks.to_bitmask())
    }
}

impl Start {
    /// If the first difference is a blank of the text, that may be a tab or a second space, and it is let through.
    #[inline(always)]
    fn may_be(self, Head(bytes, blanks): Head) -> bool {
        let differences = !bytes.simd_eq(self.bytes).to_bitmask() & self.mask;
        differences & differences.wrapping_neg() & !blanks == 0
    }
}

/// What every text has that fits one relaxed template.
pub struct Filter {
    start: Start,
    /// Its longest literal, folded.
    longest: Vec<u8>,
    /// All its literals after those 16 bytes, folded and in order.
    words: Vec<Vec<u8>>,
    /// The pattern that it starts with, and whether that is for any letter case. Most are never compiled.
    leading: Option<(String, bool, OnceLock<Regex>)>,
}

impl Filter {
    pub fn new(pieces: &[Piece]) -> Self {
        fn literal(piece: &Piece) -> Option<&[u8]> {
            if let Piece::Literal { bytes, .. } = piece { Some(bytes) } else { None }
        }
        let leading =
            pieces.iter().map_while(|piece| literal(piece).or(matches!(piece, Piece::Blanks { .. }).then_some(b" ")));
        let leading: Vec<&[u8]> = leading.collect();
        let longest = pieces.iter().filter_map(literal).max_by_key(|bytes| bytes.len()).unwrap_or_default();
        let bytes = leading.concat();
        let start = Start { bytes: Head::of(&bytes).0, mask: (1 << bytes.len().min(16)) - 1 };
        let within_start = (1..=leading.len()).take_while(|&count| leading[..count].concat().len() <= 16).count();
        let words = pieces[within_start..].iter().filter_map(literal).map(|bytes| folded(bytes).collect()).collect();
        let leading = match pieces.first() {
            Some(Piece::Regex { pattern, any_case, .. }) => Some((pattern.clone(), *any_case, OnceLock::new())),
            _ => None,
        };
        Self { start, longest: folded(longest).collect(), words, leading }
    }

    pub fn is_anchored(&self) -> bool {
        self.start.mask != 0
    }

    #[inline(always)]
    pub fn may_fit(&self, text: &[u8]) -> bool {
        self.start.may_be(Head::of(text)) && self.may_fit_after_start(text)
    }

    fn may_fit_after_start(&self, text: &[u8]) -> bool {
        let starts = |(pattern, any_case, regex): &(String, bool, OnceLock<Regex>)| {
            let regex = regex.get_or_init(|| Regex::checked(pattern, *any_case));
            regex.may_be_empty() || regex.ends(&mut Search::default(), text, 0).next().is_some()
        };
        self.leading.as_ref().is_none_or(starts) && has_words(text, &self.words)
    }
}

/// The shapes that have the same start and the same word.
struct Group {
    start: Start,
    word: Vec<u8>,
    shapes: Vec<usize>,
}

/// The shapes that start with a literal, by a hash of their first four bytes if those are no blanks, or else of one.
pub struct Anchors {
    by_four: Box<[Vec<Group>; 256]>,
    by_one: Box<[Vec<Group>; 256]>,
}

impl Head {
    #[inline(always)]
    fn hashes(self) -> (usize, usize) {
        let [a, b, c, d, ..] = self.0.to_array();
        ((u32::from_le_bytes([a, b, c, d]).wrapping_mul(0x9E37_79B9) >> 24) as usize, a.into())
    }
}

impl Anchors {
    pub fn new<'f>(shapes: impl Iterator<Item = (usize, &'f Filter)>) -> Self {
        let [mut by_four, mut by_one] = [(); 2].map(|()| Box::new([const { Vec::<Group>::new() }; 256]));
        for (shape, Filter { start, words, .. }) in shapes.filter(|(_, filter)| filter.is_anchored()) {
            let word = words.iter().max_by_key(|word| word.len()).cloned().unwrap_or_default();
            let has_four = start.mask >= 0b1111 && !start.bytes.to_array()[..4].contains(&b' ');
            let (four, one) = Head(start.bytes, 0).hashes();
            let groups = if has_four { &mut by_four[four] } else { &mut by_one[one] };
            match groups.iter_mut().find(|group| group.start == *start && group.word == word) {
                Some(group) => group.shapes.push(shape),
                None => groups.push(Group { start: *start, word, shapes: vec![shape] }),
            }
        }
        Self { by_four, by_one }
    }

    /// Adds the shapes that `text` may fit to `found`.
    #[inline(always)]
    pub fn find(&self, text: &[u8], found: &mut Vec<usize>) {
        let head = Head::of(text);
        let (four, one) = head.hashes();
        for groups in [&self.by_four[four], &self.by_one[one]] {
            for group in groups {
                if group.start.may_be(head) && has_word(text, &group.word) {
                    found.extend(&group.shapes);
                }
            }
        }
    }
}

/// Shapes by their longest literal, wherever in a text it stands.
pub struct Words {
    words: Vec<(usize, Vec<u8>)>,
    any: OnceLock<AhoCorasick>,
}

impl Words {
    pub fn new<'f>(shapes: impl Iterator<Item = (usize, &'f Filter)>) -> Self {
        Self { words: shapes.map(|(shape, filter)| (shape, filter.longest.clone())).collect(), any: OnceLock::new() }
    }

    /// Adds the shapes whose word is in `text` to `found`. `buffer` is for a folded copy.
    #[inline(always)]
    pub fn find(&self, text: &[u8], buffer: &mut Vec<u8>, found: &mut Vec<usize>) {
        /// So many are looked for one by one more quickly than all at once.
        const FEW: usize = 6;
        if !self.words.is_empty() && (self.words.len() <= FEW || self.has_any(text, buffer)) {
            for (shape, word) in &self.words {
                if has_word(text, word) {
                    found.push(*shape);
                }
            }
        }
    }

    fn has_any(&self, text: &[u8], buffer: &mut Vec<u8>) -> bool {
        let any = self.any.get_or_init(|| {
            let any = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostFirst)
                .build(self.words.iter().map(|each| &each.1));
            any.expect("a file is far smaller than the limit")
        });
        buffer.clear();
        buffer.extend(folded(text));
        any.is_match(&buffer[..])
    }
}
