//! Whether one text may fit two templates, as far as their starts and their ends tell.

use crate::Piece;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symbol {
    /// In lower case.
    Byte(u8),
    Blanks,
    Int,
    End,
}

/// How a template starts and how it ends, each up to the first piece that could take different stretches of a text.
pub struct Edges {
    start: Vec<Symbol>,
    end: Vec<Symbol>,
}

fn symbols(piece: &Piece) -> Option<Vec<Symbol>> {
    match piece {
        Piece::Literal { bytes, .. } => {
            Some(bytes.iter().map(|byte| Symbol::Byte(byte.to_ascii_lowercase())).collect())
        }
        Piece::Blanks { gives_back: false } => Some(vec![Symbol::Blanks]),
        Piece::Int => Some(vec![Symbol::Int]),
        Piece::End => Some(vec![Symbol::End]),
        _ => None,
    }
}

/// Whether they part at a place where no text can have both.
fn differ(one: &[Symbol], other: &[Symbol]) -> bool {
    // A line's trailing blanks are dropped for one template, and kept for another that needs them.
    let may_be = |a: &Symbol, b: &Symbol| {
        matches!((a, b), (Symbol::Int, Symbol::Byte(b'0'..=b'9' | b'+' | b'-')) | (Symbol::Blanks, Symbol::End))
    };
    one.iter().zip(other).find(|(a, b)| a != b).is_some_and(|(a, b)| !may_be(a, b) && !may_be(b, a))
}

impl Edges {
    pub fn of<'p>(pieces: impl DoubleEndedIterator<Item = &'p Piece> + Clone) -> Self {
        let literals = pieces.clone().rev().skip(1).take_while(|piece| matches!(piece, Piece::Literal { .. }));
        let end = literals.filter_map(symbols).flat_map(|bytes| bytes.into_iter().rev()).collect();
        Self { start: pieces.map_while(symbols).flatten().collect(), end }
    }

    /// Whether no text can start as both do.
    pub fn starts_unlike(&self, other: &Self) -> bool {
        differ(&self.start, &other.start)
    }

    /// Whether no text can end as both do. Both must be templates of a whole text, which a prefix is not.
    pub fn ends_unlike(&self, other: &Self) -> bool {
        differ(&self.end, &other.end)
    }
}
