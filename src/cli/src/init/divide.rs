//! Decides, at each place where kinds of message that start alike come to differ, whether that makes them different events.

use std::collections::HashSet;

use super::align::blend;
use super::kind::{Kind, Piece, regroup, said};
use super::token::Sort;
use super::words::{SURE_CUES, are_telling, is_among, is_ordinary, is_telling};
use super::{groups, is_share, tally};

/// Fewer kinds than this may be made of few words by chance.
const MIN_DATA_KINDS: usize = 6;

/// Walks down from what `kinds` have in common, and adds to `found` those that stay apart.
pub fn divide<'a>(mut kinds: Vec<Kind<'a>>, found: &mut Vec<Kind<'a>>) {
    if kinds.len() < 2 {
        return found.extend(kinds);
    }
    let key = |kind: &Kind, at: usize| kind.pieces.get(at).map(Piece::key);
    let at = (0..).find(|&at| kinds.iter().any(|kind| key(kind, at) != key(&kinds[0], at))).unwrap_or(0);
    let branches = groups(&kinds, |kind| key(kind, at)).into_iter().map(|group| group[0]).collect();
    let fork = Fork { kinds: &kinds, head: &kinds[0].pieces[..at], branches };
    if fork.is_data() {
        found.extend(kinds.into_iter().reduce(blend));
    } else if let Some((end, rest)) = fork.name().or_else(|| fork.is_free_text().then_some((at, Piece::Gap))) {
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

    /// Whether they go on, after a colon, in many ways that are made of few words: `query: a.org IN MX`,
    /// `setting: depth = 3`. Each further message of a program brings several new words, and each further value about one.
    fn is_data(&self) -> bool {
        let count = self.kinds.len();
        let Some(colon) = self.head.iter().rposition(|piece| piece.text() == Some(":")) else { return false };
        let first = self.head[colon..].iter().find(|piece| !matches!(piece, Piece::Mark(_)));
        if count < MIN_DATA_KINDS || said(&self.head[..colon]) == 0 || first.and_then(Piece::word).is_some() {
            return false;
        }
        let rests = self.kinds.iter().flat_map(|kind| &kind.pieces[self.head.len()..]);
        let words = rests.filter_map(Piece::word).collect::<HashSet<_>>().len();
        let next: Vec<&str> = self.kinds.iter().filter_map(|kind| self.next_word(kind)).collect();
        // If most go on with the same word, the few words are those of that message, and the others are not like it.
        let is_lopsided = tally(&next).first().is_some_and(|most| 2 * most.1 > count);
        // Words in capitals are codes if there are more kinds than words.
        let telling =
            next.iter().filter(|word| is_telling(word) && (words >= count || word.contains(char::is_lowercase)));
        2 * words <= 3 * count && !is_lopsided && !is_share(telling.count(), 40, count)
    }

    /// Whether what follows seldom comes twice, like text that somebody has typed.
    fn is_free_text(&self) -> bool {
        let words: Vec<&str> = self.branches.iter().filter_map(|kind| self.next_word(kind)).collect();
        let is_sparse = self.kinds.iter().map(|kind| kind.members.len()).sum::<usize>() < 2 * self.kinds.len();
        let has_colon = self.head.windows(2).any(|pair| matches!(pair, [Piece::Hole(..), Piece::Mark(":")]));
        let is_varied = words.len() >= 8 && said(self.head) >= 2 || has_colon && self.kinds.len() >= 4;
        is_sparse && is_varied && said(self.head) > 0 && !are_telling(&words) && !self.is_call()
    }

    /// The name of a call says all, and so does a first word in quotes.
    fn is_call(&self) -> bool {
        self.head.len() >= 2 && self.kinds.iter().all(Kind::is_call)
            || matches!(self.head, [Piece::Mark("\""), Piece::Word(_), Piece::Mark("\""), ..])
    }
}
