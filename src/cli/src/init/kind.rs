//! A kind of message: its template, as a row of words, marks and holes, and the messages that it stands for.

use std::collections::{BTreeSet, HashMap};

use super::token::Sort;
use super::words::{UNITS, is_among};

/// How many of a hole's values are kept, to find the holes that hold the same things.
const MAX_VALUES: usize = 64;

#[derive(Clone, Debug)]
pub enum Piece<'a> {
    Word(&'a str),
    Mark(&'a str),
    Hole(Sort, BTreeSet<&'a str>),
    /// Where messages of one kind differ in more than a value.
    Gap,
}

impl<'a> Piece<'a> {
    pub fn word(&self) -> Option<&'a str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub fn text(&self) -> Option<&'a str> {
        if let Self::Word(text) | Self::Mark(text) = self { Some(text) } else { None }
    }

    /// Equal for pieces that can stand for each other.
    pub fn key(&self) -> String {
        self.text().map_or(String::new(), str::to_ascii_lowercase)
    }

    pub fn open(&mut self) {
        if let Self::Word(word) = *self {
            *self = Self::Hole(Sort::of(word), [word].into());
        }
    }

    /// Takes in a piece with the same key. Returns whether their letter case differs.
    pub fn absorb(&mut self, other: &Self) -> bool {
        match (&mut *self, other) {
            (Self::Hole(sort, values), Self::Hole(other, more)) => {
                // `-` stands for a missing value of any sort.
                let is_missing = |values: &BTreeSet<&str>| values.iter().eq(&["-"]);
                *sort = match (is_missing(values), is_missing(more)) {
                    (true, _) => *other,
                    (_, true) => *sort,
                    _ => sort.with(*other),
                };
                values.extend(more.get("-"));
                values.extend(more.iter().take(MAX_VALUES.saturating_sub(values.len())));
            }
            (Self::Hole(..), Self::Gap) => *self = Self::Gap,
            _ => {}
        }
        self.text() != other.text()
    }
}

#[derive(Clone, Debug)]
pub struct Kind<'a> {
    pub pieces: Vec<Piece<'a>>,
    pub any_case: bool,
    /// The positions of its messages.
    pub members: Vec<usize>,
}

impl<'a> Kind<'a> {
    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().filter_map(Piece::word)
    }

    /// The places of the pieces that stand outside asides.
    fn outside_asides(&self) -> Vec<usize> {
        let (mut places, mut at) = (Vec::new(), 0);
        while at < self.pieces.len() {
            places.push(at);
            // Brackets hold the message itself if there are too few words around them, unless they hold arguments.
            let is_aside = |len: &usize| {
                let has_name = at > 0 && self.pieces[at - 1].text() != Some(" ") && !self.is_call();
                has_name || said(&self.pieces[..at]) + said(&self.pieces[at + len..]) >= 2
            };
            at += self.aside(at).filter(is_aside).unwrap_or(1);
        }
        places
    }

    /// The places of the words that count. Repeated words, units and asides do not.
    pub fn main_words(&self) -> Vec<usize> {
        let (mut places, mut seen) = (self.outside_asides(), BTreeSet::new());
        places.retain(|&at| {
            let follows_number =
                matches!(self.pieces[..at], [.., Piece::Hole(Sort::Int | Sort::Float, _), Piece::Mark(" ")]);
            let word = self.pieces[at].word().filter(|word| !(follows_number && is_among(word, UNITS)));
            word.is_some_and(|word| seen.insert(word.to_ascii_lowercase()))
        });
        places
    }

    /// What tells it from other kinds: its main words, and marks such as `>>` that stand alone. With fewer than two
    /// words, all its marks do, except those that start a value, as in `$HOME` and `@7`.
    pub fn signature(&self) -> Vec<String> {
        let mut signature: Vec<String> = self.main_words().into_iter().map(|at| self.pieces[at].key()).collect();
        if signature.len() < 2 {
            let starts_value = |at: usize| {
                matches!(self.pieces[at..], [Piece::Mark("$" | "@" | "*" | "#" | "~" | "."), Piece::Hole(..), ..])
            };
            let places = self.outside_asides().into_iter().filter(|&at| !starts_value(at));
            signature.extend(places.map(|at| self.pieces[at].key()).collect::<BTreeSet<_>>());
        }
        let chunks = self.pieces.split(|piece| piece.text() == Some(" "));
        let signs = chunks
            .filter(|chunk| chunk.iter().all(|piece| matches!(piece, Piece::Mark(mark) if "<>-=".contains(mark))));
        signature.extend(
            signs.map(|sign| sign.iter().map(Piece::key).collect::<String>()).filter(|sign| sign.contains(['<', '>'])),
        );
        signature
    }

    /// The length of the details in brackets that start at `at`. They hold a value or touch one: `saved (3 files)`,
    /// `[peer 7] hello`, `(none)/ann`.
    fn aside(&self, at: usize) -> Option<usize> {
        self.brackets(at).filter(|len| self.pieces[at..].iter().take(len + 2).any(|piece| piece.text().is_none()))
    }

    /// How far the bracket at `at` is from the one that closes it.
    pub fn brackets(&self, at: usize) -> Option<usize> {
        let rest = &self.pieces[at..];
        let (open, close) = [("(", ")"), ("[", "]")].into_iter().find(|pair| rest[0].text() == Some(pair.0))?;
        let mut depth = 0;
        rest.iter().position(|piece| {
            depth += i32::from(piece.text() == Some(open)) - i32::from(piece.text() == Some(close));
            depth == 0
        })
    }

    /// The word before the piece at `at`, with a blank between them.
    pub fn word_before(&self, at: usize) -> Option<&'a str> {
        if let [.., Piece::Word(word), Piece::Mark(" ")] = self.pieces[..at] { Some(word) } else { None }
    }

    pub fn word_after(&self, at: usize) -> Option<&'a str> {
        if let [Piece::Mark(" "), Piece::Word(word), ..] = self.pieces[at + 1..] { Some(word) } else { None }
    }

    /// Whether the word at `at` names what follows it, as a key or a function does.
    pub fn is_label(&self, at: usize) -> bool {
        match self.pieces[at + 1..] {
            [Piece::Mark("="), ..] | [Piece::Mark(" "), Piece::Mark("="), Piece::Mark(" "), ..] => true,
            [Piece::Mark("("), ..] => at == 0,
            _ => false,
        }
    }

    /// Whether it starts as a function call does, and is no sentence that such a name leads in.
    pub fn is_call(&self) -> bool {
        matches!(self.pieces[..], [Piece::Word(_), Piece::Mark("("), ..])
            && self.brackets(1).is_none_or(|len| self.word_after(1 + len).is_none())
            && self.count(":") == 0
    }

    /// Whether it stops within parentheses, as a call does that strace shows in two parts.
    pub fn is_broken_off(&self) -> bool {
        self.count("(") > self.count(")")
    }

    fn count(&self, mark: &str) -> usize {
        self.pieces.iter().filter(|piece| piece.text() == Some(mark)).count()
    }

    fn absorb(&mut self, other: Self) {
        for (own, piece) in self.pieces.iter_mut().zip(&other.pieces) {
            self.any_case |= own.absorb(piece) || other.any_case;
        }
        self.members.extend(other.members);
    }

    /// Whether its words and marks stand in `message` in order, so that its template might take it.
    pub fn might_take(&self, message: &str) -> bool {
        let mut texts = self.pieces.iter().filter_map(Piece::text).filter(|text| *text != " ");
        let starts_well = self.pieces.first().and_then(Piece::text).is_none_or(|first| message.starts_with(first));
        starts_well && texts.try_fold(message, |rest, text| Some(rest.split_once(text)?.1)).is_some()
    }
}

/// Joins the kinds that have the same pieces.
pub fn regroup<'a>(kinds: impl IntoIterator<Item = Kind<'a>>) -> Vec<Kind<'a>> {
    let (mut places, mut joined) = (HashMap::new(), Vec::<Kind>::new());
    for kind in kinds {
        let key: String = kind.pieces.iter().flat_map(|piece| [piece.text().unwrap_or_default(), "\0"]).collect();
        match *places.entry(key.to_ascii_lowercase()).or_insert(joined.len()) {
            place if place < joined.len() => joined[place].absorb(kind),
            _ => joined.push(kind),
        }
    }
    joined
}

/// How many words of more than one letter `pieces` have outside square brackets, which hold a context such as a thread.
pub fn said(pieces: &[Piece]) -> usize {
    let mut depth = 0;
    let outside = pieces.iter().filter(|piece| {
        depth += i32::from(piece.text() == Some("[")) - i32::from(piece.text() == Some("]"));
        depth <= 0
    });
    outside.filter_map(Piece::word).filter(|word| word.len() > 1).count()
}
