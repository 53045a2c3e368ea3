//! Matches the rest of a shape, from its first piece that can end in several places, by trying each end in turn.
//!
//! Each piece remembers the stretch of text from which it has failed, so the time stays linear in the text.

use smallvec::SmallVec;
use tracemon_automata::eval::Field;
use tracemon_automata::{Piece, required_word};
use tracemon_runtime::read::{NO_STAMP, Stamps};
use tracemon_runtime::template::{self, Regex, Search, Tried};

use crate::matcher::Subject;

pub struct Tail {
    parts: Vec<Part>,
    shape: usize,
    required_word: Vec<u8>,
}

struct Part {
    piece: Piece,
    capture: Option<usize>,
    regex: Option<Regex>,
    /// The byte that the next piece must start with, if there is just one.
    next: Option<u8>,
}

/// What one piece has tried.
#[derive(Default)]
struct Memo(Tried, Option<Search>);

impl Tail {
    /// `capture` is the number of the first capture among `pieces`.
    pub fn new(pieces: &[Piece], capture: usize, shape: usize) -> Self {
        let mut captures = capture..;
        let part = |(at, piece): (usize, &Piece)| Part {
            piece: piece.clone(),
            capture: piece.captures().then(|| captures.next()).flatten(),
            regex: if let Piece::Regex { pattern, any_case, .. } = piece {
                Some(Regex::checked(pattern, *any_case))
            } else {
                None
            },
            next: match pieces.get(at + 1) {
                Some(Piece::Literal { bytes, any_case }) => {
                    bytes.first().copied().filter(|first| !any_case || !first.is_ascii_alphabetic())
                }
                _ => None,
            },
        };
        let required_word = required_word(pieces).unwrap_or_default();
        Self { parts: pieces.iter().enumerate().map(part).collect(), shape, required_word }
    }

    /// The shape's number and the end of its match, if the subject has one from `at` on.
    #[inline(never)]
    pub fn end<'a>(
        &self,
        subject: Subject<'a, '_>,
        at: usize,
        stamps: &mut Stamps,
        captures: &mut [Field<'a>],
    ) -> Option<(usize, usize)> {
        if !template::has_word(&subject.text[at..], &self.required_word) {
            return None;
        }
        let mut backtracking = Backtracking { cells: subject.cells, stamps, captures };
        // Most lines fail at the first piece, so the later ones get their memos only once that has an end.
        let ([first, rest @ ..], mut memos) = (&self.parts[..], SmallVec::<[Memo; 6]>::new()) else { return None };
        let end = backtracking.choose(first, subject.text, at, &mut Memo::default(), &mut |this, at| {
            memos.resize_with(rest.len(), Memo::default);
            this.end(rest, subject.text, at, &mut memos)
        });
        Some((self.shape, end?))
    }
}

/// The end of a piece that can have only one, and needs no memo.
pub fn only_end(piece: &Piece, text: &[u8], at: usize) -> Option<usize> {
    match piece {
        Piece::Literal { bytes, any_case: true } => template::literal_any_case(text, at, bytes),
        Piece::Literal { bytes, .. } => template::literal(text, at, bytes),
        Piece::Words { words, any_case } => template::word(text, at, words, *any_case),
        Piece::BlanksOrEnd => template::blanks_or_end(text, at),
        Piece::End => (at == text.len()).then_some(at),
        Piece::Rest { .. } => Some(text.len()),
        _ => unreachable!("a piece with one end"),
    }
}

struct Backtracking<'a, 'w> {
    cells: &'w [Option<&'a [u8]>],
    stamps: &'w mut Stamps,
    captures: &'w mut [Field<'a>],
}

impl<'a> Backtracking<'a, '_> {
    /// Where `parts` end, if they match from `at` on. Each has one of `memos`.
    fn end(&mut self, mut parts: &[Part], mut text: &'a [u8], mut at: usize, mut memos: &mut [Memo]) -> Option<usize> {
        while let ([part, rest @ ..], [memo, later @ ..]) = (parts, memos) {
            let (word, end) = match &part.piece {
                piece if piece.backtracks() => {
                    return self.choose(part, text, at, memo, &mut |this, at| this.end(rest, text, at, later));
                }
                Piece::Cell(key) => {
                    text = self.cells[*key]?.trim_ascii();
                    (0, 0)
                }
                Piece::Blanks { .. } => (0, memo.0.all_blanks(text, at)?),
                Piece::Int => memo.0.int(text, at).map(|(digits, end)| (digits.value, end))?,
                Piece::Time { .. } => {
                    self.stamps.scan(text, at).map(|(stamp, end)| (stamp.value.unwrap_or(NO_STAMP), end))?
                }
                piece => (0, only_end(piece, text, at)?),
            };
            part.capture.iter().for_each(|&capture| self.captures[capture] = Field { word, text: &text[at..end] });
            (parts, memos, at) = (rest, later, end);
        }
        Some(at)
    }

    /// Tries each end of `part` in order of preference, until `go_on` finds a match after one.
    #[inline(always)]
    fn choose(
        &mut self,
        part: &Part,
        text: &'a [u8],
        at: usize,
        Memo(tried, search): &mut Memo,
        go_on: &mut dyn FnMut(&mut Self, usize) -> Option<usize>,
    ) -> Option<usize> {
        let mut try_end = |this: &mut Self, end: usize, word: i64| {
            part.capture.iter().for_each(|&capture| this.captures[capture] = Field { word, text: &text[at..end] });
            go_on(this, end)
        };
        match (&part.piece, &part.regex) {
            (_, Some(regex)) => {
                let may_go_on = |end: &usize| part.next.is_none_or(|next| text.get(*end) == Some(&next));
                regex
                    .ends(search.get_or_insert_default(), text, at)
                    .filter(may_go_on)
                    .find_map(|end| try_end(self, end, 0))
            }
            (Piece::Shortest { stop, .. }, _) => tried.shortest(text, at, *stop).find_map(|end| try_end(self, end, 0)),
            (Piece::Blanks { .. }, _) => tried.blanks(text, at).find_map(|end| try_end(self, end, 0)),
            _ => {
                let mut longer = None;
                loop {
                    let (stamp, end) = self.stamps.each(text, at, &mut longer)?;
                    if let found @ Some(_) = try_end(self, end, stamp.value.unwrap_or(NO_STAMP)) {
                        return found;
                    }
                }
            }
        }
    }
}
