//! Finds the messages that end in text from elsewhere, such as an error or an SQL statement.
//!
//! A colon may end the name of a component, as in `disk cache: 3 files removed`, and then the message is what follows.
//! Or it ends a sentence, as in `cannot write to a.txt: disk 3 is full`, and then what follows is a value, with any
//! numbers and quotes in it.

use super::kind::{Kind, Piece};
use super::token::Sort;
use super::words::{QUOTING_WORDS, SMALL_WORDS, STATE_WORDS, are_telling, is_among, is_verb};
use super::{groups, is_share};

/// Fewer different rests than this are no sign of a heading.
const MIN_UNDER_HEADING: usize = 4;

/// The rest of a kind after a colon.
struct Rest {
    kind: usize,
    start: usize,
    /// The kind's main words before the colon, and those after it.
    head: Vec<String>,
    words: Vec<String>,
    /// Whether it is a value even if it starts with a verb.
    is_sure: bool,
}

/// Makes one hole of what follows such a colon, where kinds go on from it with different words.
pub fn open_reasons(kinds: &mut [Kind]) {
    let rests: Vec<Rest> = kinds.iter().enumerate().filter_map(|(number, kind)| rest(number, kind)).collect();
    for group in groups(&rests, |rest| &rest.head) {
        let different = groups(&group, |rest| &rest.words);
        let firsts: Vec<&str> =
            different.iter().filter_map(|same| kinds[same[0].kind].pieces[same[0].start].word()).collect();
        let is_text =
            |rest: &&Rest| !matches!(kinds[rest.kind].pieces[rest.start], Piece::Hole(sort, _) if sort != Sort::Name);
        // What most kinds of a log start with is a heading, such as the client that the message is about.
        let is_heading = different.len() >= MIN_UNDER_HEADING && is_share(group.len(), 50, kinds.len());
        if different.len() < 2
            || !group.iter().any(is_text)
            || !group[0].is_sure && (is_heading || are_telling(&firsts))
        {
            continue;
        }
        // Details in brackets at the end are the message's own if all its kinds have them.
        let endings = groups(group.iter().map(|rest| ending(&kinds[rest.kind], rest.start)), |ending| {
            ending.iter().map(Piece::text).collect::<Vec<_>>()
        });
        let kept = if let [shared] = &endings[..] { shared[0].len() } else { 0 };
        for rest in group {
            let pieces = &mut kinds[rest.kind].pieces;
            pieces.splice(rest.start..pieces.len() - kept, [Piece::Hole(Sort::Text, [].into())]);
        }
    }
}

/// What follows the first colon that ends a sentence or a word such as `because`, unless that is a list of fields.
fn rest(number: usize, kind: &Kind) -> Option<Rest> {
    let (places, mut clause, mut at) = (kind.main_words(), Vec::new(), 0);
    while at < kind.pieces.len() {
        match kind.pieces[at..] {
            [Piece::Word(word), ..] if places.contains(&at) && !kind.is_label(at) => clause.push(word),
            [Piece::Mark(":"), Piece::Mark(" "), _, ..] => {
                let (start, last) = (at + 2, clause.last().copied().unwrap_or_default());
                let is_sure = is_among(last, STATE_WORDS) || is_among(last, "because cause");
                if (is_sure || is_among(last, QUOTING_WORDS) || is_sentence(&clause)) && !has_fields(kind, start) {
                    let (head, words) = places.split_at(places.partition_point(|&place| place < start));
                    let [head, words] =
                        [head, words].map(|part| part.iter().map(|&at| kind.pieces[at].key()).collect());
                    return Some(Rest { kind: number, start, head, words, is_sure });
                }
                clause.clear();
            }
            _ => at += kind.brackets(at).unwrap_or(0),
        }
        at += 1;
    }
    None
}

/// Whether `words` say something, as `cannot write to` and `read error` do. A name such as `disk cache` is only nouns.
fn is_sentence(words: &[&str]) -> bool {
    let full = words.iter().filter(|word| !is_among(word, SMALL_WORDS)).count();
    full >= 2 && (full < words.len() || words.iter().any(|word| is_verb(word) || is_among(word, "error cannot")))
}

/// Whether the pieces from `start` on are like `size=3 age=5`, or like `full, size: 3`.
fn has_fields(kind: &Kind, start: usize) -> bool {
    let is_field =
        |row: &[Piece]| matches!(row, [Piece::Mark(","), Piece::Mark(" "), Piece::Word(_), Piece::Mark(":" | "=")]);
    kind.is_label(start) || kind.pieces[start..].windows(4).any(is_field)
}

/// The brackets that end a kind after `start`, with the blank before them.
fn ending<'k, 'a>(kind: &'k Kind<'a>, start: usize) -> &'k [Piece<'a>] {
    let last = kind.pieces.len() - 1;
    let is_ending = |&at: &usize| kind.pieces[at].text() == Some(" ") && kind.brackets(at + 1) == Some(last - at - 1);
    (start + 1..last).find(is_ending).map_or(&[], |at| &kind.pieces[at..])
}
