//! A template, relaxed: letter case and closing punctuation do not count, and each typed hole takes any text.
//! A regular expression that the template has written out stays as it is.

use std::fmt;
use std::sync::OnceLock;

use tracemon_automata::{Fill, Piece, Program, Shape, Type, Variable, tuned};
use tracemon_runtime::read::{StampFormat, Stamps, is_stamp_part};
use tracemon_runtime::template::{Stop, example, is_blank};
use tracemon_runtime::value::Text;

use super::filter::Filter;
use crate::matcher::{Steps, Subject};

const CLOSING: &[u8] = b".,;:!?";

/// Why a text fits a template only once that is relaxed.
#[derive(Clone, Debug)]
pub enum Difference {
    Field {
        name: String,
        text: Vec<u8>,
        wanted: String,
        is_stamp: bool,
    },
    Case,
    Punctuation,
    /// It has this [unusual space or invisible character](tracemon_runtime::template::spaces).
    Space(char),
    /// The key of this name has another letter case, or is within an array.
    KeyCase(String),
    InArray(String),
}

impl Difference {
    /// Whether it is one word where a typed hole is.
    pub fn is_one_word(&self) -> bool {
        matches!(self, Self::Field { text, .. } if !text.is_empty() && !text.iter().any(|&byte| is_blank(byte)))
    }

    /// Whether it is a stamp that has more words than its format.
    pub fn is_longer_stamp(&self) -> bool {
        matches!(self, Self::Field { text, is_stamp: true, .. }
            if text.split(|&byte| is_blank(byte)).skip(1).all(|word| word.is_empty() || is_stamp_part(word)))
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 80;
        match self {
            Self::Field { name, text, wanted, .. } => {
                let (start, more) =
                    (Text::new(&text[..text.len().min(SHOWN)]), if text.len() > SHOWN { "..." } else { "" });
                write!(f, "its field `{name}` is {start:?}{more}, which is not {wanted}")
            }
            Self::Case => f.write_str("it has another letter case than the template, which `i\"...\"` would allow"),
            Self::Punctuation => f.write_str("it ends in other punctuation than the template"),
            Self::Space(c) => {
                let kind = if c.is_whitespace() { "unusual space" } else { "invisible character" };
                write!(f, "it has the {kind} U+{:04X}", u32::from(*c))
            }
            Self::KeyCase(key) => write!(f, "its key `{key}` has another letter case"),
            Self::InArray(key) => write!(f, "an array stands in the path `{key}`"),
        }
    }
}

/// How much of a template is as it is written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strictness {
    /// The typed holes before this position.
    Holes(usize),
    /// All holes, and the letter case.
    Case,
    All,
}

pub struct Template<'p> {
    program: &'p Program,
    timestamps: &'p StampFormat,
    /// Each with the field that it fills.
    pieces: Vec<(Piece, Option<&'p Variable>)>,
    pub filter: Filter,
    /// One for each strictness. Most are never needed.
    matchers: Vec<OnceLock<Steps>>,
    example: OnceLock<Vec<u8>>,
}

fn is_typed(piece: &Piece) -> bool {
    matches!(
        piece,
        Piece::Int | Piece::Time { .. } | Piece::Words { .. } | Piece::Regex { captures: true, is_filter: false, .. }
    )
}

fn regex(pattern: String, any_case: bool) -> Piece {
    Piece::Regex { pattern, any_case, captures: false, is_filter: false }
}

/// The pieces at that strictness. Each stays at its position, but for those at the end.
fn relaxed(pieces: &[(Piece, Option<&Variable>)], strictness: Strictness) -> Vec<Piece> {
    let mut pieces: Vec<Piece> = pieces.iter().map(|each| each.0.clone()).collect();
    if strictness == Strictness::All {
        return pieces;
    }
    let ends_in_text = !matches!(pieces[..], [.., Piece::Rest { .. }, Piece::End]);
    if ends_in_text && pieces.pop_if(|last| *last == Piece::End).is_some() {
        if let Some(Piece::Literal { bytes, .. }) = pieces.last_mut() {
            bytes.truncate(bytes.iter().rposition(|byte| !CLOSING.contains(byte)).map_or(0, |last| last + 1));
        }
        pieces.pop_if(|last| matches!(last, Piece::Literal { bytes, .. } if bytes.is_empty()));
        pieces.pop_if(|last| matches!(last, Piece::Blanks { .. }));
        pieces.extend([regex(format!(r"[ \t{}]*", CLOSING.escape_ascii()), false), Piece::End]);
    }
    for (at, piece) in pieces.iter_mut().enumerate().filter(|_| strictness < Strictness::Case) {
        match piece {
            _ if is_typed(piece) && strictness <= Strictness::Holes(at) => {
                *piece = Piece::Shortest { stop: Stop::Anywhere, captures: true };
            }
            Piece::Literal { bytes, .. } if !bytes.is_ascii() => {
                *piece = regex(regex::escape(&String::from_utf8_lossy(bytes)), true);
            }
            Piece::Literal { any_case, .. } => *any_case = true,
            _ => {}
        }
    }
    for piece in &mut pieces {
        if let Piece::Shortest { stop, .. } = piece {
            *stop = Stop::Anywhere;
        }
    }
    tuned(pieces)
}

impl<'p> Template<'p> {
    fn new(program: &'p Program, timestamps: &'p StampFormat, pieces: Vec<(Piece, Option<&'p Variable>)>) -> Self {
        let filter = Filter::new(&relaxed(&pieces, Strictness::Holes(0)));
        let matchers = (0..pieces.len() + 3).map(|_| OnceLock::new()).collect();
        Self { program, timestamps, filter, matchers, pieces, example: OnceLock::new() }
    }

    /// The templates of `shape`, each after the number of its key if it has one.
    pub fn all_of(program: &'p Program, shape: &Shape) -> Vec<(Option<usize>, Self)> {
        let mut captures = 0..;
        let mut with_field = |piece: &Piece| {
            let number = piece.captures().then(|| captures.next()).flatten();
            let is_its = |fill: &Fill| matches!(*fill, Fill::Digits(at) | Fill::Stamp(at) | Fill::Text { capture: at, .. } if Some(at) == number);
            (piece.clone(), shape.fills.iter().position(is_its).map(|at| &program.own_fields(shape)[at]))
        };
        shape
            .templates()
            .map(|(key, pieces)| {
                (
                    key,
                    Self::new(
                        program,
                        &program.outline.sources[shape.source].timestamps,
                        pieces.iter().map(&mut with_field).collect(),
                    ),
                )
            })
            .collect()
    }

    /// The template of a whole line, if this one comes after `prefix`.
    pub fn after(&self, prefix: Option<&Self>) -> Self {
        let mut pieces = prefix.map(|prefix| prefix.pieces.clone()).unwrap_or_default();
        let ends_in_blank = pieces.pop_if(|last| last.0 == Piece::BlanksOrEnd).is_some();
        let blanks = if ends_in_blank { Piece::Blanks { gives_back: false } } else { regex(r"[ \t]*".into(), false) };
        pieces.extend([(blanks, None)].into_iter().chain(self.pieces.iter().cloned()));
        Self::new(self.program, self.timestamps, pieces)
    }

    /// Whether it has a literal word. One letter or digit that touches a hole, as in `{width}x{height}`, is none.
    pub fn has_word(&self) -> bool {
        let is_wordy = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        let is_hole = |at: Option<usize>| {
            at.and_then(|at| self.pieces.get(at)).is_some_and(|each| {
                !matches!(each.0, Piece::Blanks { .. } | Piece::End | Piece::Regex { is_filter: true, .. })
            })
        };
        self.pieces.iter().enumerate().any(|(at, (piece, _))| match piece {
            Piece::Literal { bytes, .. } => bytes.iter().enumerate().any(|(place, byte)| {
                let touches =
                    place == 0 && is_hole(at.checked_sub(1)) || place == bytes.len() - 1 && is_hole(Some(at + 1));
                is_wordy(byte) && (!touches || bytes.get(place + 1).is_some_and(is_wordy))
            }),
            Piece::Regex { captures: false, is_filter: false, .. } => true,
            _ => false,
        })
    }

    pub fn pieces(&self) -> impl DoubleEndedIterator<Item = &Piece> + Clone {
        self.pieces.iter().map(|each| &each.0)
    }

    /// A text that it matches, with a character that no other template has wherever it takes any text.
    pub fn example(&self) -> &[u8] {
        let text = |piece: &Piece| match piece {
            Piece::Literal { bytes, .. } => bytes.clone(),
            Piece::Blanks { .. } | Piece::BlanksOrEnd => " ".into(),
            Piece::Int => "918273645".into(),
            Piece::Time { .. } => self.timestamps.written(0).into(),
            Piece::Words { words, .. } => words[0].clone().into(),
            Piece::Regex { pattern, .. } => example(pattern).into(),
            Piece::Shortest { .. } | Piece::Rest { .. } => "\x01".into(),
            Piece::End | Piece::Cell(_) => Vec::new(),
        };
        self.example.get_or_init(|| self.pieces().flat_map(text).collect())
    }

    /// If `text` matches at that strictness: what the piece at `position` has captured, if it is a hole; and where the
    /// match ends.
    fn capture<'t>(&self, text: &'t [u8], strictness: Strictness, position: usize) -> Option<(&'t [u8], usize)> {
        let number = match strictness {
            Strictness::Holes(before) => before,
            Strictness::Case => self.pieces.len() + 1,
            Strictness::All => self.pieces.len() + 2,
        };
        let steps = self.matchers[number].get_or_init(|| Steps::of(&relaxed(&self.pieces, strictness)));
        let has_stamp =
            strictness > Strictness::Holes(0) && self.pieces().any(|piece| matches!(piece, Piece::Time { .. }));
        let format = if has_stamp { self.timestamps.clone() } else { StampFormat::Standard };
        // A relaxed hole captures, even where the template drops its stamp.
        let captures =
            |(at, piece): &(usize, &Piece)| piece.captures() || is_typed(piece) && strictness <= Strictness::Holes(*at);
        let (capture, mut found) = (self.pieces().enumerate().take(position).filter(captures).count(), None);
        steps.find(Subject { text, cells: &[] }, &mut Stamps::new(format), |_, captures, end, _| {
            found = Some((captures.get(capture).map_or(text, |capture| capture.text), end));
            true
        });
        found
    }

    fn matches(&self, text: &[u8], strictness: Strictness) -> bool {
        self.capture(text, strictness, 0).is_some()
    }

    #[inline(always)]
    pub fn fits(&self, text: &[u8]) -> bool {
        self.filter.may_fit(text) && self.matches(text, Strictness::All)
    }

    pub fn fits_relaxed(&self, text: &[u8]) -> bool {
        self.after_relaxed(text).is_some()
    }

    /// What is left of `text` after the template, if it starts with that.
    pub fn rest<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        Some(&text[self.capture(text, Strictness::All, 0)?.1..])
    }

    /// What is left of `text` after the relaxed template, if it starts with that.
    #[inline(always)]
    pub fn after_relaxed<'t>(&self, text: &'t [u8]) -> Option<&'t [u8]> {
        let (_, end) = self.filter.may_fit(text).then(|| self.capture(text, Strictness::Holes(0), 0))??;
        Some(&text[end..])
    }

    /// The first thing that keeps `text` from fitting, if it fits the relaxed template.
    pub fn difference(&self, text: &[u8]) -> Option<Difference> {
        if !self.fits_relaxed(text) {
            return None;
        }
        let mut typed = (0..self.pieces.len()).filter(|&at| is_typed(&self.pieces[at].0));
        if let Some(at) = typed.find(|&at| !self.matches(text, Strictness::Holes(at + 1))) {
            return Some(self.field(at, self.capture(text, Strictness::Holes(at), at)?.0));
        } else if !self.matches(text, Strictness::Case) {
            return Some(Difference::Case);
        } else if !self.matches(text, Strictness::All) {
            return Some(Difference::Punctuation);
        }
        // What is left is a regular expression that has taken a text which is no value of its field's type.
        let mut filters = self
            .pieces
            .iter()
            .enumerate()
            .filter(|(_, (piece, _))| matches!(piece, Piece::Regex { is_filter: true, .. }));
        filters.find_map(|(at, (_, field))| {
            let captured = self.capture(text, Strictness::All, at)?.0;
            crate::decoder::is_misshapen(self.program, self.timestamps, (*field)?, captured)
                .then(|| self.field(at, captured))
        })
    }

    fn field(&self, position: usize, text: &[u8]) -> Difference {
        let (name, ty) = self.pieces[position].1.map_or(("time", &Type::Time), |field| (&field.name, &field.ty));
        let wanted = match ty.required() {
            Type::Hex => "a hexadecimal number".into(),
            Type::Time => self.timestamps.to_string(),
            Type::Float => "a decimal number".into(),
            Type::Duration => "a duration such as 250ms or 2s".into(),
            Type::Bool => "one of false, true".into(),
            Type::Enum(id) | Type::Symmetric(id) => format!("one of {}", self.program.enums[id.0].values.join(", ")),
            _ => "an int".into(),
        };
        Difference::Field { name: name.into(), text: text.into(), wanted, is_stamp: *ty == Type::Time }
    }
}
