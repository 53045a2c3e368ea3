//! What can be told of a template without a line to try it on.

use tracemon_compiler::automata::{Edges, Fill, Matcher, Piece, Shape, Then, Type, Variable};

use super::Written;

pub fn shapes(of: &Option<(Matcher, Vec<Shape>)>) -> &[Shape] {
    of.as_ref().map_or(&[], |(_, shapes)| shapes)
}

/// The templates that a matcher was made of.
pub fn templates(matcher: &Matcher) -> Vec<Vec<Piece>> {
    let rests = match &matcher.then {
        Then::Found(_) => vec![Vec::new()],
        Then::FirstOf(branches) => branches.iter().flat_map(templates).collect(),
        Then::Switch { arms, .. } => arms.iter().flat_map(|arm| templates(&arm.1)).collect(),
    };
    rests.into_iter().map(|rest| [matcher.pieces.clone(), rest].concat()).collect()
}

/// False only if no line can match both: they part at a byte, before either has had a choice.
pub fn may_overlap(a: &[Piece], b: &[Piece]) -> bool {
    !Edges::of(a.iter()).starts_unlike(&Edges::of(b.iter()))
}

pub fn may_be_empty(piece: &Piece) -> bool {
    matches!(piece, Piece::End | Piece::BlanksOrEnd | Piece::Rest { .. } | Piece::Shortest { .. } | Piece::Regex { .. })
}

/// Whether a trailing blank can make the template fit.
pub fn may_end_in_blank(pieces: &[Piece]) -> bool {
    let last = pieces.iter().rfind(|piece| !may_be_empty(piece) || matches!(piece, Piece::Regex { .. }));
    matches!(last, Some(Piece::Blanks { .. } | Piece::Regex { .. }))
}

/// The piece that captures what `fill` reads.
pub fn piece_of(shape: &Shape, fill: &Fill) -> Option<usize> {
    let (Fill::Digits(capture) | Fill::Stamp(capture) | Fill::Text { capture, .. }) = fill else { return None };
    (0..shape.pieces.len()).filter(|&at| shape.pieces[at].captures()).nth(*capture)
}

/// Refuses a field whose equal values may be spelled differently. Those of an int are made alike.
pub fn spelling_is_value(field: &Variable, piece: &Piece) -> Written<()> {
    match (&field.ty, piece) {
        (Type::Str, _) | (_, Piece::Int | Piece::Words { any_case: false, .. }) => Ok(()),
        (Type::Enum(_) | Type::Symmetric(_), Piece::Regex { any_case: false, .. }) => Ok(()),
        _ => Err(format!("it compares `{}`, and one value of that can be spelled in several ways", field.name)),
    }
}
