//! Templates as a decision tree over bytes.
//!
//! Shapes that start alike share those pieces, and where they part on a literal one byte picks the branch, so a record
//! is tried against all shapes at once. Only pieces that can end in one place are shared, and only shapes that exclude
//! each other change places; so the first shape in file order that matches is still the one found.

use std::collections::VecDeque;

use tracemon_runtime::template::{Stop, folded};

/// Below this depth shapes are simply tried in turn, to keep the generated code from nesting too deep.
const MAX_DEPTH: usize = 24;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Piece {
    /// Goes on in the value of the key with this number, without the whitespace around it, if the record has it.
    Cell(usize),
    Literal {
        bytes: Vec<u8>,
        any_case: bool,
    },
    /// Spaces and tabs. With `gives_back` it may have to match fewer than all, since what follows can start with one.
    Blanks {
        gives_back: bool,
    },
    BlanksOrEnd,
    End,
    Int,
    /// With `gives_back`, it may have to end early, since what follows can look like a timestamp's fraction or zone.
    Time {
        gives_back: bool,
        captures: bool,
    },
    /// One of several words, none of which starts with another.
    Words {
        words: Vec<String>,
        any_case: bool,
    },
    Regex {
        pattern: String,
        any_case: bool,
        captures: bool,
        /// The template has it written out. Any other stands for a type, or for a letter in either case.
        is_filter: bool,
    },
    Shortest {
        stop: Stop,
        captures: bool,
    },
    /// All that is left.
    Rest {
        captures: bool,
    },
}

impl Piece {
    pub fn captures(&self) -> bool {
        match *self {
            Self::Int | Self::Words { .. } => true,
            Self::Time { captures, .. }
            | Self::Regex { captures, .. }
            | Self::Shortest { captures, .. }
            | Self::Rest { captures } => captures,
            _ => false,
        }
    }

    /// Whether it can end in more than one place.
    pub fn backtracks(&self) -> bool {
        match *self {
            Self::Blanks { gives_back } | Self::Time { gives_back, .. } => gives_back,
            Self::Regex { .. } | Self::Shortest { .. } => true,
            _ => false,
        }
    }

    fn first_byte(&self) -> Option<(u8, bool)> {
        if let Self::Literal { bytes, any_case } = self { Some((bytes[0], *any_case)) } else { None }
    }
}

/// Tells each piece what comes after it, so that it tries only the ends that can lead anywhere.
pub fn tuned(mut pieces: Vec<Piece>) -> Vec<Piece> {
    for at in (0..pieces.len()).rev() {
        let (current, after) = pieces[at..].split_first_mut().expect("a piece");
        let next_with_text = after.iter().find(|piece| !matches!(piece, Piece::Shortest { .. }));
        match (&mut *current, after.first()) {
            (Piece::Shortest { captures, .. }, Some(Piece::End)) => *current = Piece::Rest { captures: *captures },
            (Piece::Shortest { stop, .. }, Some(Piece::Blanks { .. })) => *stop = Stop::Either(b' ', b'\t'),
            (Piece::Shortest { stop, .. }, Some(Piece::BlanksOrEnd)) => *stop = Stop::BlankOrEnd,
            (Piece::Shortest { stop, .. }, Some(Piece::Literal { bytes, any_case })) => {
                let (lower, upper) = (bytes[0].to_ascii_lowercase(), bytes[0].to_ascii_uppercase());
                *stop = if *any_case && lower != upper { Stop::Either(lower, upper) } else { Stop::Byte(bytes[0]) };
            }
            (Piece::Blanks { gives_back }, _) => {
                *gives_back =
                    matches!(next_with_text, Some(Piece::Blanks { .. } | Piece::BlanksOrEnd | Piece::Regex { .. }));
            }
            (Piece::Time { gives_back, .. }, Some(Piece::Literal { bytes, .. })) => {
                *gives_back = b".,+-Zz".contains(&bytes[0])
            }
            (Piece::Time { gives_back, .. }, Some(Piece::Int | Piece::Regex { .. })) => *gives_back = true,
            (Piece::Literal { bytes, any_case }, _) => *any_case &= bytes.iter().any(u8::is_ascii_alphabetic),
            _ => {}
        }
    }
    pieces
}

/// A [folded] word that the text must have for `pieces` to match, if looking for it first pays. That is so if it comes
/// after a `str` that can end at any whitespace, since each word of the text would otherwise be tried as its end.
pub fn required_word(pieces: &[Piece]) -> Option<Vec<u8>> {
    let in_cell = pieces.iter().take_while(|piece| !matches!(piece, Piece::Cell(_)));
    let after = in_cell.skip_while(|piece| !matches!(piece, Piece::Shortest { stop: Stop::Either(b' ', _), .. }));
    let words = after.filter_map(|piece| if let Piece::Literal { bytes, .. } = piece { Some(bytes) } else { None });
    // The time to compare a longer one at each place would not be linear.
    words.max_by_key(|word| word.len()).map(|word| folded(word).take(16).collect())
}

#[derive(Clone, Debug)]
pub struct Matcher {
    /// A piece that backtracks is followed only by [`Then::Found`].
    pub pieces: Vec<Piece>,
    pub then: Then,
}

#[derive(Clone, Debug)]
pub enum Then {
    /// The shape with this number has matched.
    Found(usize),
    FirstOf(Vec<Matcher>),
    /// The next byte, which is left in place, picks a branch. With `any_case` the arms are in lower case.
    Switch {
        any_case: bool,
        arms: Vec<(u8, Matcher)>,
    },
}

/// What is left of a shape, and its number.
type Remainder = (VecDeque<Piece>, usize);

impl Matcher {
    pub fn new<'a>(shapes: impl IntoIterator<Item = &'a Vec<Piece>>) -> Self {
        Self::of(shapes.into_iter().map(|pieces| pieces.iter().cloned().collect()).zip(0..).collect(), 0)
    }

    fn of(mut shapes: Vec<Remainder>, depth: usize) -> Self {
        if let [(pieces, number)] = &mut shapes[..] {
            return Self { pieces: std::mem::take(pieces).into(), then: Then::Found(*number) };
        }
        let pieces: Vec<Piece> = std::iter::from_fn(|| take_shared(&mut shapes)).collect();
        let is_literal = |shape: &Remainder| shape.0.front().and_then(Piece::first_byte).is_some();
        let belong_together = |a: &Remainder, b: &Remainder| {
            let is_same = a.0.front().is_some_and(|first| !first.backtracks() && Some(first) == b.0.front());
            depth < MAX_DEPTH && (is_same || is_literal(a) && is_literal(b))
        };
        let groups: Vec<&[Remainder]> = shapes.chunk_by(belong_together).collect();
        let then = match groups[..] {
            [literals] => Self::switch(literals, depth),
            _ => Then::FirstOf(groups.iter().map(|group| Self::of(group.to_vec(), depth + 1)).collect()),
        };
        Self { pieces, then }
    }

    fn switch(shapes: &[Remainder], depth: usize) -> Then {
        let first = |shape: &Remainder| shape.0.front().and_then(Piece::first_byte).unwrap_or_default();
        let any_case = shapes.iter().any(|shape| first(shape).1);
        let byte = |shape: &Remainder| if any_case { first(shape).0.to_ascii_lowercase() } else { first(shape).0 };
        let mut sorted = shapes.to_vec();
        sorted.sort_by_key(byte);
        let arms: Vec<&[Remainder]> = sorted.chunk_by(|a, b| byte(a) == byte(b)).collect();
        if arms.len() == 1 {
            return Then::FirstOf(shapes.iter().map(|shape| Self::of(vec![shape.clone()], depth)).collect());
        }
        Then::Switch {
            any_case,
            arms: arms.iter().map(|arm| (byte(&arm[0]), Self::of(arm.to_vec(), depth + 1))).collect(),
        }
    }

    /// Whether `test` holds of any piece.
    pub fn any(&self, test: &impl Fn(&Piece) -> bool) -> bool {
        self.pieces.iter().any(test)
            || match &self.then {
                Then::Found(_) => false,
                Then::FirstOf(branches) => branches.iter().any(|branch| branch.any(test)),
                Then::Switch { arms, .. } => arms.iter().any(|arm| arm.1.any(test)),
            }
    }
}

/// Takes from each shape the piece, or the start of a literal, with which they all begin.
fn take_shared(shapes: &mut [Remainder]) -> Option<Piece> {
    let first = shapes.first()?.0.front().filter(|piece| !piece.backtracks())?.clone();
    let Piece::Literal { bytes, any_case } = &first else {
        let is_shared = shapes.iter().all(|shape| shape.0.front() == Some(&first));
        return is_shared.then(|| shapes.iter_mut().filter_map(|shape| shape.0.pop_front()).last())?;
    };
    let shared_len = |shape: &Remainder| match shape.0.front() {
        Some(Piece::Literal { bytes: other, any_case: same }) if same == any_case => {
            bytes.iter().zip(other).take_while(|(a, b)| a == b).count()
        }
        _ => 0,
    };
    let len = shapes.iter().map(shared_len).min().filter(|&len| len > 0)?;
    for (pieces, _) in shapes {
        match pieces.front_mut() {
            Some(Piece::Literal { bytes, .. }) if bytes.len() > len => _ = bytes.drain(..len),
            _ => _ = pieces.pop_front(),
        }
    }
    Some(Piece::Literal { bytes: bytes[..len].to_vec(), any_case: *any_case })
}
