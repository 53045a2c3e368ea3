//! Tells a column of plain words in a header from the first words of the messages.

use std::collections::HashSet;

use super::cell::Line;
use super::token::Sort;
use super::words::{is_telling, is_verb};
use super::{groups, is_share, pattern, tally};

/// How many messages must come after several words of a column, before it counts as no part of them.
const MIN_MESSAGES: usize = 4;

/// The different words that lines have at `at`, if they look like the first words of messages: there are several, and
/// some say what has happened.
pub fn first_words<'a>(lines: &[Line<'a>], at: usize) -> Option<Vec<&'a str>> {
    let texts = lines.iter().filter_map(|line| Some(line.after.get(at)?.text));
    let words = tally(texts.filter(|text| text.starts_with(char::is_alphabetic) && Sort::of(text) == Sort::Name));
    let is_usual = is_share(words.iter().map(|word| word.1).sum(), 30, lines.len());
    let telling = words.iter().filter(|word| is_telling(word.0)).count();
    (is_usual && words.len() >= 5 && is_share(telling, 15, words.len()))
        .then(|| words.iter().map(|word| word.0).collect())
}

pub fn are_capitalised(words: &[&str]) -> bool {
    is_share(words.iter().filter(|word| pattern!(r"^\p{Lu}\p{Ll}+$").is_match(word)).count(), 60, words.len())
}

/// Whether a good part of the lines have one of several verbs at `at`, so that their messages have started.
pub fn has_verbs(lines: &[Line], at: usize) -> bool {
    let verbs = tally(lines.iter().filter_map(|line| Some(line.after.get(at)?.text)).filter(|text| is_verb(text)));
    verbs.len() > 1 && is_share(verbs.iter().map(|verb| verb.1).sum(), 10, lines.len())
}

/// Whether the same messages follow different words at `at`, as they follow different hosts or threads. A message has
/// only one first word, so such a column is no part of it.
pub fn is_independent(lines: &[Line], at: usize) -> bool {
    let pairs = lines.iter().filter_map(|line| Some((line.after.get(at)?.text, line.after.get(at + 1)?.onward)));
    let pairs = pairs.map(|(cell, rest)| (outline(cell), outline(rest)));
    let mut messages = groups(pairs, |pair| pair.1.clone());
    messages.retain(|alike| alike.len() > 1 && words(&alike[0].1).count() > 1);
    // The commonest word is left out of the count, since a rare one cannot stand before every message.
    let usual = tally(messages.iter().flatten().map(|pair| &pair.0)).first().map(|cell| cell.0.clone());
    let unusual = |messages: &[Vec<(String, String)>]| {
        messages.iter().flatten().filter(|pair| Some(&pair.0) != usual.as_ref()).count()
    };
    let repeated = unusual(&messages);
    messages.retain(|alike| alike.iter().any(|pair| pair.0 != alike[0].0));
    let starts: HashSet<Vec<&str>> = messages.iter().map(|alike| words(&alike[0].1).take(2).collect()).collect();
    let cells = tally(messages.iter().flatten().map(|pair| &pair.0));
    starts.len() >= MIN_MESSAGES
        && is_share(unusual(&messages), 60, repeated)
        && !is_share(cells.iter().filter(|cell| is_verb(cell.0)).count(), 50, cells.len())
}

/// The start of `text`, with `0` for each number or id.
fn outline(text: &str) -> String {
    pattern!("[A-Za-z]*[0-9][A-Za-z0-9]*").replace_all(&text[..text.floor_char_boundary(200)], "0").into()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ':', ',']).filter(|word| !word.is_empty() && word.chars().all(char::is_alphabetic))
}
