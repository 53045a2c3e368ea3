//! Decides, at each place where kinds of message that start alike come to differ, whether that makes them different events.

use std::collections::HashSet;

use super::kinds::{Kind, Piece, SURE_CUES, are_telling, is_ordinary, is_telling, regroup};
use super::token::Sort;
use super::{groups, is_among};

/// Walks down from what `kinds` have in common, and adds to `found` those that stay apart.
pub fn divide<'a>(mut kinds: Vec<Kind<'a>>, found: &mut Vec<Kind<'a>>) {
    if kinds.len() < 2 {
        return found.extend(kinds);
    }
    let key = |kind: &Kind, at: usize| kind.pieces.get(at).map(Piece::key);
    let at = (0..).find(|&at| kinds.iter().any(|kind| key(kind, at) != key(&kinds[0], at))).unwrap_or(0);
    let branches = groups(&kinds, |kind| key(kind, at)).into_iter().map(|group| group[0]).collect();
    let fork = Fork { kinds: &kinds, head: &kinds[0].pieces[..at], branches };
    if let Some((end, rest)) = fork.name().or_else(|| Some((fork.free_text()?, Piece::Gap))) {
        for kind in &mut kinds {
            kind.pieces.truncate(end);
            kind.pieces.push(rest.clone());
        }
        found.extend(regroup(kinds));
    } else if fork.is_call() || fork.is_detail() {
        let groups = groups(kinds, Kind::is_broken_off);
        found.extend(groups.into_iter().filter_map(|group| group.into_iter().reduce(blend)));
    } else {
        groups(kinds, |kind| key(kind, at)).into_iter().for_each(|group| divide(group, found));
    }
}

struct Fork<'k, 'a> {
    kinds: &'k [Kind<'a>],
    /// What they all start with.
    head: &'k [Piece<'a>],
    /// One kind for each piece that can come next.
    branches: Vec<&'k Kind<'a>>,
}

impl<'a> Fork<'_, 'a> {
    /// How many words have been said.
    fn said(&self) -> usize {
        self.head.iter().filter_map(Piece::word).filter(|word| word.len() > 1).count()
    }

    fn next_word(&self, kind: &Kind<'a>) -> Option<&'a str> {
        kind.pieces.get(self.head.len())?.word()
    }

    /// Where the name starts that ends them all, if they differ only in how many words that has: `by Mary Ann`.
    fn name(&self) -> Option<(usize, Piece<'a>)> {
        let start = self.head.iter().rposition(|piece| piece.word().is_some_and(|word| is_among(word, SURE_CUES)))? + 2;
        let is_part = |piece: &Piece| match piece {
            Piece::Word(word) => !is_ordinary(word) && !is_telling(word),
            Piece::Hole(sort, _) => *sort == Sort::Name,
            other => other.text() == Some(" "),
        };
        let rests: Vec<&[Piece]> = self.kinds.iter().map(|kind| kind.pieces.get(start..)).collect::<Option<_>>()?;
        let hole = rests.iter().find_map(|rest| if let [hole @ Piece::Hole(..)] = rest { Some(hole) } else { None })?;
        rests.iter().all(|rest| !rest.is_empty() && rest.iter().all(is_part)).then(|| (start, hole.clone()))
    }

    /// Where text starts that has no shape of its own: what somebody has typed, or a list of any length.
    fn free_text(&self) -> Option<usize> {
        let is_list = matches!(self.head, [Piece::Word(_), Piece::Mark(":"), Piece::Mark(" "), Piece::Hole(..), ..]);
        if is_list && self.said() == 1 && self.kinds.iter().all(|kind| kind.words().collect::<HashSet<_>>().len() <= 2)
        {
            return Some(3);
        }
        let words: Vec<&str> = self.branches.iter().filter_map(|kind| self.next_word(kind)).collect();
        let is_sparse = self.kinds.iter().map(|kind| kind.members.len()).sum::<usize>() < 2 * self.kinds.len();
        let follows_colon = matches!(self.head, [.., Piece::Mark(":"), Piece::Mark(" ")]);
        let has_colon = self.head.iter().any(|piece| piece.text() == Some(":"));
        let is_varied =
            follows_colon && words.len() >= 4 || is_sparse && (words.len() >= 8 || has_colon && self.kinds.len() >= 4);
        (is_varied && self.said() > 0 && !are_telling(&words) && !self.is_call()).then_some(self.head.len())
    }

    /// The name of a call says all, and so does a first word in quotes.
    fn is_call(&self) -> bool {
        self.head.len() >= 2 && self.kinds.iter().all(Kind::is_call)
            || matches!(self.head, [Piece::Mark("\""), Piece::Word(_), Piece::Mark("\""), ..])
    }

    /// Whether what has happened has been said, and they go on with values and keys but with no word.
    fn is_detail(&self) -> bool {
        let at = self.head.len();
        let says_more = |kind: &Kind<'a>| {
            self.next_word(kind).is_some() && !kind.is_label(at)
                || kind.word_after(at - 1).is_some() && !kind.is_label(at + 1)
        };
        self.said() >= 2 && self.head.iter().any(|piece| piece.text().is_none()) && !self.kinds.iter().any(says_more)
    }
}

/// One kind for both: their longest common subsequence, with gaps for the rest.
fn blend<'a>(mut one: Kind<'a>, other: Kind<'a>) -> Kind<'a> {
    let keys = |kind: &Kind| kind.pieces.iter().map(Piece::key).collect::<Vec<_>>();
    let (left, right) = (keys(&one), keys(&other));
    // Words and marks anchor a template; blanks and holes stand everywhere.
    let weight = |key: &str| if key.trim().is_empty() { 1 } else { 4 };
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
    }
    one.members.extend(other.members);
    Kind { pieces, ..one }
}
