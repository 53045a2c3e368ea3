//! Sorts messages into kinds.
//!
//! A kind is known by its words. Whatever is plainly a value does not count, and nor do the marks between the words.
//!
//! 1. Messages with the same words and marks around their values are one kind.
//! 2. A word becomes a value where kinds differ in that word alone, and it behaves like one. So does a phrase, if
//!    [`open_phrases`] finds it in a place for values.
//! 3. Kinds that now have the same words are joined, and their templates aligned.
//! 4. [`divide`] joins kinds that start alike if what follows is free text, data, or the arguments of a call.
//! 5. [`open_variants`] finds the words that take turns in many messages, and [`open_reasons`] the text from elsewhere
//!    that ends a message. Kinds are then joined again.
//!
//! Where in doubt they stay apart: two events are easier to join by hand than one is to split. Drain's share of equal
//! tokens was turned down for that reason, since it joins `VM started` and `VM paused` within any long message. No
//! threshold mends that: two long messages that differ in one word come from two templates about as often as from one.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::align::blend;
use super::divide::divide;
use super::kind::{Kind, Piece, regroup};
use super::phrases::open_phrases;
use super::reasons::open_reasons;
use super::stamps::Finder;
use super::token::{Sort, Token, keys, tokens};
use super::variants::open_variants;
use super::varying::{numbered_words, open_names, open_varying, usual_values};
use super::{MAX_EVENTS, groups, is_share, tally};

/// What stands between the columns of a message, and how many of them it can have.
const BAR: &str = " | ";
const MAX_COLUMNS: usize = 8;

/// A kind for each sequence of words, marks and values among `messages`.
fn cut<'a>(messages: &[&'a str], mut finder: Option<&mut Finder>) -> Vec<Kind<'a>> {
    let piece = |token| match token {
        Token::Word(word) => Piece::Word(word),
        Token::Mark(mark) => Piece::Mark(mark),
        Token::Value(value, sort) => Piece::Hole(sort, [value].into()),
    };
    let (layout, keys) = (text_column(messages), keys(messages));
    regroup(messages.iter().enumerate().map(|(at, message)| {
        let columns: Vec<&str> = message.split(BAR).collect();
        let found = match layout {
            Some((count, text)) if columns.len() == count => {
                let columns = columns.iter().enumerate().map(|(at, column)| match column.trim_ascii() {
                    column if at == text => tokens(column, &keys, finder.as_deref_mut()),
                    column => vec![Token::Value(column, Sort::Text)],
                });
                columns.collect::<Vec<_>>().join(&[" ", "|", " "].map(Token::Mark)[..])
            }
            _ => tokens(message, &keys, finder.as_deref_mut()),
        };
        Kind { pieces: found.into_iter().map(piece).collect(), any_case: false, members: vec![at] }
    }))
}

/// If nearly all messages have the same number of columns, as `text | logger | thread` has: that number, and the column
/// with the text. It is the one with the most different words. The others are values.
fn text_column(messages: &[&str]) -> Option<(usize, usize)> {
    let (count, alike) = *tally(messages.iter().map(|message| message.split(BAR).count())).first()?;
    if !(2..=MAX_COLUMNS).contains(&count) || !is_share(alike, 90, messages.len()) {
        return None;
    }
    let words = |at: usize| {
        let words = messages.iter().filter_map(|message| message.split(BAR).nth(at)).flat_map(|text| text.split(' '));
        words.filter(|word| word.chars().all(char::is_alphabetic)).collect::<HashSet<_>>().len()
    };
    let (most, text) = (0..count).map(|at| (words(at), at)).max()?;
    (most >= 20).then_some((count, text))
}

/// One kind that takes all of `messages`.
pub fn common<'a>(messages: &[&'a str]) -> Option<Kind<'a>> {
    cut(messages, None).into_iter().reduce(blend)
}

/// The most frequent kinds among `messages`, in an order in which none takes the messages of a more exact one.
pub fn find<'a>(messages: &[&'a str], finder: Option<&mut Finder>) -> Vec<Kind<'a>> {
    let mut kinds = cut(messages, finder);
    let mut names = numbered_words(&kinds);
    for round in 0..5 {
        kinds.iter_mut().for_each(|kind| open_names(kind, &names));
        kinds = regroup(kinds);
        open_phrases(&mut kinds);
        kinds = regroup(kinds);
        open_varying(&mut kinds);
        names = usual_values(&kinds);
        // The last round finds the values that differences in asides have hidden.
        if round >= 3 {
            kinds = join_alike(kinds);
        }
    }
    let mut found = Vec::new();
    divide(kinds, &mut found);
    // A word that has become a value may leave further kinds that differ in one word.
    for _ in 0..2 {
        open_variants(&mut found);
        open_reasons(&mut found);
        found = join_alike(found);
    }

    // A kind without words or marks would take every line that is long enough.
    let says_nothing = |kind: &Kind| kind.pieces.iter().all(|piece| piece.text().is_none_or(|text| text == " "));
    found.sort_by_key(|kind| (says_nothing(kind), Reverse(kind.members.len()), kind.members.iter().min().copied()));
    found.truncate(found.iter().filter(|kind| !says_nothing(kind)).count().clamp(1, MAX_EVENTS));
    let mut rest: Vec<Option<Kind>> = found.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    (0..rest.len()).for_each(|at| place(at, &mut rest, messages, &mut ordered));
    ordered
}

/// Joins the kinds that have the same signature.
fn join_alike(kinds: Vec<Kind>) -> Vec<Kind> {
    let alike = groups(regroup(kinds), Kind::signature).into_iter();
    regroup(alike.filter_map(|alike| alike.into_iter().reduce(blend)))
}

/// Moves a kind from `rest` to `ordered`, after the more exact kinds whose messages it might take.
fn place<'a>(at: usize, rest: &mut [Option<Kind<'a>>], messages: &[&str], ordered: &mut Vec<Kind<'a>>) {
    let Some(kind) = rest[at].take() else { return };
    let exactness = |kind: &Kind| kind.pieces.iter().filter_map(Piece::text).map(str::len).sum::<usize>();
    for other in 0..rest.len() {
        let is_hidden =
            |other: &Kind| kind.might_take(messages[other.members[0]]) && exactness(other) > exactness(&kind);
        if rest[other].as_ref().is_some_and(is_hidden) {
            place(other, rest, messages, ordered);
        }
    }
    ordered.push(kind);
}
