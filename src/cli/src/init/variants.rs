//! Compares kinds whose signatures differ in one word, across the whole log.
//!
//! Two kinds that differ in one word may well come from two templates. But a programmer seldom writes the same pair of
//! templates over and over: if `primary` and `replica` take turns in many messages, they are values of one variable.
//! Likewise, a word beside a value belongs to it if many messages come both with and without the two.

use std::collections::HashSet;
use std::hash::BuildHasher;

use super::kind::{Kind, Piece};
use super::token::Sort;
use super::words::{OPPOSITES, SMALL_WORDS, is_among, is_compound, is_ordinary, is_telling, is_verb};
use super::{groups, is_share, tally};

/// In how many different messages two words must take turns.
const MIN_CONTEXTS: usize = 3;
/// More words than this in one context are not compared in pairs.
const MAX_WORDS: usize = 16;

/// The kinds that have the same main words but for one.
struct Context<'a> {
    variants: Vec<Variant<'a>>,
    /// Whether a kind has just the words that they share.
    may_lack_word: bool,
}

/// The word by which a kind differs from the others of a context.
#[derive(Clone, Copy)]
struct Variant<'a> {
    kind: usize,
    at: usize,
    word: &'a str,
}

/// Two words that take turns in one context. The second is empty if the first is optional.
struct Pair<'a> {
    words: [&'a str; 2],
    variants: Vec<Variant<'a>>,
}

/// Makes holes of the words that take turns in many messages, and of the names of objects that differ.
pub fn open_variants(kinds: &mut [Kind]) {
    let contexts = contexts(kinds);
    let mut values: Vec<Variant> = contexts.iter().flat_map(|context| objects(kinds, context)).collect();
    let pairs = groups(contexts.iter().flat_map(|context| pairs(kinds, context)), |pair| pair.words);
    values.extend(pairs.into_iter().filter(|same| same.len() >= MIN_CONTEXTS).flatten().flat_map(|pair| pair.variants));
    for Variant { kind, at, .. } in values {
        kinds[kind].pieces[at].open();
    }
}

/// The variants that name objects, if they do not all name the same and the names are no verbs.
fn objects<'a>(kinds: &[Kind], context: &Context<'a>) -> Vec<Variant<'a>> {
    let mut objects = context.variants.clone();
    objects.retain(|variant| names_object(&kinds[variant.kind], variant.at));
    let names = tally(objects.iter().map(|variant| variant.word));
    let are_verbs = is_share(names.iter().filter(|name| is_verb(name.0)).count(), 40, names.len());
    if (names.len() > 1 || context.may_lack_word) && !are_verbs { objects } else { Vec::new() }
}

/// The pairs of words in a context that may be values, and the words that may be optional details.
fn pairs<'a>(kinds: &[Kind], context: &Context<'a>) -> Vec<Pair<'a>> {
    let by_word = |test: fn(&Kind, usize) -> bool| {
        let passing = context.variants.iter().filter(|variant| test(&kinds[variant.kind], variant.at));
        groups(passing.copied(), |variant| variant.word)
    };
    let details = by_word(may_be_detail).into_iter().filter(|_| context.may_lack_word);
    let mut pairs: Vec<Pair> = details.map(|variants| Pair { words: [variants[0].word, ""], variants }).collect();
    let values = by_word(may_be_value);
    for one in values.iter().filter(|_| values.len() <= MAX_WORDS) {
        for other in values.iter().filter(|other| one[0].word < other[0].word) {
            pairs.push(Pair { words: [one[0].word, other[0].word], variants: [&one[..], other].concat() });
        }
    }
    pairs
}

/// The contexts that more than one kind has.
fn contexts<'a>(kinds: &[Kind<'a>]) -> Vec<Context<'a>> {
    let (state, mut variants, mut wholes) = (foldhash::quality::FixedState::default(), Vec::new(), HashSet::new());
    for (number, kind) in kinds.iter().enumerate() {
        let places = kind.main_words();
        let hashes: Vec<u64> = places.iter().map(|&at| state.hash_one(kind.pieces[at].key())).collect();
        wholes.insert(state.hash_one(&hashes));
        for (index, &at) in places.iter().enumerate().filter(|_| places.len() > 1) {
            let others = state.hash_one([&hashes[..index], &hashes[index + 1..]].concat());
            variants.push((others, Variant { kind: number, at, word: kind.pieces[at].word().unwrap_or_default() }));
        }
    }
    let contexts = groups(variants, |variant| variant.0).into_iter().map(|same| Context {
        may_lack_word: wholes.contains(&same[0].0),
        variants: same.into_iter().map(|variant| variant.1).collect(),
    });
    contexts.filter(|context| context.may_lack_word || context.variants.len() > 1).collect()
}

/// Whether the word at `at` names a type or a function, as in `queued Backup(day=3)` and `queued resize(3)`. A word that
/// is no name may have brackets too: `3 file(s) left`, `got answer(id=3)`.
fn names_object(kind: &Kind, at: usize) -> bool {
    let [Piece::Word(name), Piece::Mark("("), inside, ..] = &kind.pieces[at..] else { return false };
    let is_type = name.starts_with(char::is_uppercase) && inside.text() != Some("s");
    let has_arguments = inside.word().is_none() && inside.text() != Some(")");
    (is_type || has_arguments) && name.contains(char::is_lowercase) && !kind.is_call()
}

/// Whether the word at `at` is unlikely to say what has happened.
fn may_be_value(kind: &Kind, at: usize) -> bool {
    let (word, places) = (kind.pieces[at].word().unwrap_or_default(), kind.main_words());
    let is_capitals = |word: &str| !word.contains(char::is_lowercase);
    let is_led = places
        .iter()
        .take_while(|&&place| place < at)
        .any(|&place| !kind.pieces[place].word().is_some_and(is_capitals));
    let is_value = match is_capitals(word) {
        // It is a code after a value, as in `looked up a.org MX`, and not after a word, as in `got SYN`.
        true => is_led && kind.word_before(at).is_none_or(is_capitals),
        // The first word is mostly a command, as in `kick ann` and `say: hello`, unless a sentence follows.
        false if !is_led && !is_compound(word) && (places.len() <= 3 || kind.word_after(at).is_none()) => false,
        false => !is_telling(word) && !is_among(word, SMALL_WORDS),
    };
    is_value && !kind.is_label(at) && !is_verb(word) && !is_among(word, OPPOSITES)
}

/// Whether the word at `at` is the key or the unit of a value.
fn may_be_detail(kind: &Kind, at: usize) -> bool {
    let word = kind.pieces[at].word().unwrap_or_default();
    let is_unit = matches!(kind.pieces[..at], [.., Piece::Hole(Sort::Int | Sort::Float, _), Piece::Mark(" ")])
        && word.ends_with('s');
    kind.is_label(at) || is_unit && !is_ordinary(word)
}
