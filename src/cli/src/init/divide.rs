//! Decides, at each place where kinds of message that start alike come to differ, whether that makes them different events.

use std::collections::HashSet;

use super::align::blend;
use super::kinds::{Kind, Piece, SURE_CUES, are_telling, is_ordinary, is_telling, regroup};
use super::phrases::said;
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
    } else if fork.is_call() {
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
        if is_list
            && said(self.head) == 1
            && self.kinds.iter().all(|kind| kind.words().collect::<HashSet<_>>().len() <= 2)
        {
            return Some(3);
        }
        let words: Vec<&str> = self.branches.iter().filter_map(|kind| self.next_word(kind)).collect();
        let is_sparse = self.kinds.iter().map(|kind| kind.members.len()).sum::<usize>() < 2 * self.kinds.len();
        // After a single word, a colon mostly ends the name of a component. After more, it starts what has been said.
        let is_quoted = match self.head {
            [before @ .., Piece::Mark(":"), Piece::Mark(" ")] => {
                let clause = before.iter().rev().take_while(|piece| piece.text() != Some(":"));
                clause.filter(|piece| !matches!(piece, Piece::Mark(_))).count() > 1
                    || matches!(before, [.., Piece::Hole(..)])
            }
            _ => false,
        };
        let has_colon = self.head.windows(2).any(|pair| matches!(pair, [Piece::Hole(..), Piece::Mark(":")]));
        let is_varied = is_quoted && words.len() >= 4
            || is_sparse && (words.len() >= 8 && said(self.head) >= 2 || has_colon && self.kinds.len() >= 4);
        (is_varied && said(self.head) > 0 && !are_telling(&words) && !self.is_call()).then_some(self.head.len())
    }

    /// The name of a call says all, and so does a first word in quotes.
    fn is_call(&self) -> bool {
        self.head.len() >= 2 && self.kinds.iter().all(Kind::is_call)
            || matches!(self.head, [Piece::Mark("\""), Piece::Word(_), Piece::Mark("\""), ..])
    }
}
