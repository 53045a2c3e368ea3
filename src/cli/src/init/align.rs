//! Makes one template of two, by aligning their pieces.

use super::kind::{Kind, Piece};
use super::token::Sort;

/// One kind for both: their longest common subsequence, with gaps for the rest.
pub fn blend<'a>(mut one: Kind<'a>, other: Kind<'a>) -> Kind<'a> {
    let keys = |kind: &Kind| kind.pieces.iter().map(Piece::key).collect::<Vec<_>>();
    let (left, right) = (keys(&one), keys(&other));
    // Words anchor a template best, and then marks; blanks and holes stand everywhere.
    let weight = |key: &str| match key.trim().chars().next() {
        None => 1,
        Some(first) if first.is_alphanumeric() => 64,
        Some(_) => 3,
    };
    let mut best = vec![vec![0; right.len() + 1]; left.len() + 1];
    for (i, j) in (0..left.len()).rev().flat_map(|i| (0..right.len()).rev().map(move |j| (i, j))) {
        let paired = if left[i] == right[j] { best[i + 1][j + 1] + weight(&left[i]) } else { 0 };
        best[i][j] = paired.max(best[i + 1][j]).max(best[i][j + 1]);
    }
    let (mut i, mut j, mut pieces) = (0, 0, Vec::new());
    while i < left.len() || j < right.len() {
        let mut piece = Piece::Gap;
        if i < left.len() && left.get(i) == right.get(j) && best[i][j] == best[i + 1][j + 1] + weight(&left[i]) {
            piece = one.pieces[i].clone();
            one.any_case |= piece.absorb(&other.pieces[j]) || other.any_case;
            (i, j) = (i + 1, j + 1);
        } else if j == right.len() || i < left.len() && best[i][j] == best[i + 1][j] {
            i += 1;
        } else {
            j += 1;
        }
        // Between two gaps, only a word or a mark tells where anything is.
        let anchor = pieces.iter().rposition(|piece: &Piece| piece.text().is_some_and(|text| text != " "));
        let after = anchor.map_or(0, |anchor| anchor + 1);
        match pieces[after..].iter().position(|piece| matches!(piece, Piece::Gap)) {
            Some(gap) if matches!(piece, Piece::Gap) => pieces.truncate(after + gap + 1),
            _ => pieces.push(piece),
        }
        // A value that only some messages go on from is longer in those, as `a:80` is than `a`.
        if let [.., Piece::Hole(sort, _), Piece::Gap] = &mut pieces[..] {
            *sort = Sort::Text;
            pieces.pop();
        }
    }
    one.members.extend(other.members);
    Kind { pieces, ..one }
}
