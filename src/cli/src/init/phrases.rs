//! Finds values that are made of ordinary words, by the place where they stand.
//!
//! A program that fills in a reason or a state puts it in brackets, after a colon, or after a word such as `status`.
//! Two kinds of message that differ only there are one kind, as `cannot open a.txt: no such file` and
//! `cannot open b.txt: permission denied` are.

use std::hash::BuildHasher;
use std::ops::Range;

use super::groups;
use super::kind::{Kind, Piece, said};
use super::token::Sort;
use super::words::{STATE_WORDS, are_telling, is_among, is_ordinary, is_verb};

/// A place in a kind that may hold a value.
struct Place {
    kind: usize,
    pieces: Range<usize>,
    /// Whether it holds a value whatever words it has.
    is_sure: bool,
}

/// Makes a hole wherever kinds differ in one such place alone.
pub fn open_phrases(kinds: &mut [Kind]) {
    let state = foldhash::quality::FixedState::default();
    let surroundings = |Place { kind, pieces, .. }: &Place| {
        let sides = [&kinds[*kind].pieces[..pieces.start], &kinds[*kind].pieces[pieces.end..]];
        state.hash_one(sides.map(|side| side.iter().map(Piece::text).collect::<Vec<_>>()))
    };
    let all = kinds.iter().enumerate().flat_map(|(number, kind)| places(number, kind));
    let mut varying = groups(all, surroundings);
    varying.retain(|group| {
        let firsts: Vec<&str> =
            group.iter().filter_map(|place| kinds[place.kind].pieces[place.pieces.start].word()).collect();
        group.len() > 1 && (group[0].is_sure || !are_telling(&firsts))
    });
    // From the end of each kind, so that its other places do not move.
    let mut varying: Vec<Place> = varying.into_iter().flatten().collect();
    varying.sort_by_key(|place| std::cmp::Reverse(place.pieces.start));
    for Place { kind, pieces, .. } in varying {
        let hole = match kinds[kind].pieces[pieces.clone()] {
            [Piece::Hole(..)] => continue,
            [Piece::Word(word)] => Piece::Hole(Sort::of(word), [word].into()),
            _ => Piece::Hole(Sort::Text, [].into()),
        };
        kinds[kind].pieces.splice(pieces, [hole]);
    }
}

/// The places of a kind, which do not overlap.
fn places(number: usize, kind: &Kind) -> Vec<Place> {
    let (mut places, mut start) = (Vec::new(), 1);
    let is_plain = |piece: &&Piece| match piece {
        Piece::Hole(sort, _) => matches!(sort, Sort::Name | Sort::Text),
        _ => piece.word().is_some() || piece.text() == Some(" "),
    };
    while start < kind.pieces.len() {
        let (before, end) = (&kind.pieces[..start], start + kind.pieces[start..].iter().take_while(is_plain).count());
        // In `entering state idle now`, the verb has come, so the state is a value.
        let names_state = kind.word_before(start).is_some_and(|word| is_among(word, STATE_WORDS))
            && before.iter().filter_map(Piece::word).any(is_verb)
            && kind.pieces[start].word().is_none_or(|word| !is_ordinary(word));
        let end = if names_state { end.min(start + 1) } else { end };
        let end = end - usize::from(end > start && kind.pieces[end - 1].text() == Some(" "));
        let next = kind.pieces[end..].iter().map(Piece::text).find(|text| *text != Some(" "));
        let ends_clause = matches!(next, None | Some(Some("," | ";" | "." | "(" | ")" | "[" | "]")));
        let is_sure = match before {
            _ if names_state => Some(true),
            [.., Piece::Mark("(" | "[")] if matches!(next, Some(Some(")" | "]"))) && !kind.is_call() => {
                let outside = said(before) + said(&kind.pieces[end + 1..]);
                let is_argument = matches!(before, [.., Piece::Word(_), _]);
                (outside >= 2).then_some(said(before) >= 2 || is_argument)
            }
            [.., Piece::Word(word), Piece::Mark(":"), Piece::Mark(" ")] if is_among(word, STATE_WORDS) => {
                ends_clause.then_some(true)
            }
            [.., Piece::Word(word), Piece::Mark(" ")] if is_among(word, STATE_WORDS) => {
                (ends_clause && end == start + 1 && said(before) >= 3).then_some(true)
            }
            // After a single word, a colon mostly ends the name of a component.
            [head @ .., Piece::Mark(":"), Piece::Mark(" ")] => {
                let clause = head.rsplit(|piece| piece.text() == Some(":")).next().unwrap_or_default();
                (ends_clause && said(clause) >= 2).then_some(false)
            }
            _ => None,
        };
        let place = is_sure.filter(|_| end > start).map(|is_sure| Place { kind: number, pieces: start..end, is_sure });
        start = if place.is_some() { end } else { start + 1 };
        places.extend(place);
    }
    places
}
