//! Finds the single words that are values, such as the names of users.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;

use super::groups;
use super::kind::{Kind, Piece};
use super::words::{CUES, SMALL_WORDS, SURE_CUES, are_telling, is_among, is_compound, is_ordinary, is_telling};

/// A place with more different words than this holds a value, whatever they look like.
const MAX_VARIANTS: usize = 30;

/// Words such as `node1` and `node2`, or `disk-a` and `disk-b`.
pub fn numbered_words<'a>(kinds: &[Kind<'a>]) -> HashSet<&'a str> {
    let stem = |word: &'a str| match word.rsplit_once('-') {
        Some((stem, last)) if last.len() == 1 => stem,
        _ => word.trim_end_matches(|c: char| c.is_ascii_digit()),
    };
    let words: HashSet<&str> = kinds.iter().flat_map(Kind::words).filter(|word| stem(word) != *word).collect();
    groups(words, |word| stem(word)).into_iter().filter(|family| family.len() > 1).flatten().collect()
}

/// Makes holes of `names`, and of a word that stands alone after a sure cue.
pub fn open_names(kind: &mut Kind, names: &HashSet<&str>) {
    for at in 0..kind.pieces.len() {
        let Some(word) = kind.pieces[at].word().filter(|_| !kind.is_label(at)) else { continue };
        let cue = kind.word_before(at).filter(|cue| is_among(cue, SURE_CUES));
        let stands_alone = match kind.word_after(at) {
            Some(next) => {
                is_among(next, SMALL_WORDS) || is_telling(next) && cue.is_some_and(|cue| is_among(cue, "user"))
            }
            None => !matches!(kind.pieces[at + 1..], [Piece::Mark(" "), Piece::Hole(..), ..]),
        };
        if names.contains(word) || cue.is_some() && stands_alone && !is_ordinary(word) && !is_telling(word) {
            kind.pieces[at].open();
        }
    }
}

/// Makes a hole wherever kinds differ in one word that behaves like a value.
pub fn open_varying(kinds: &mut [Kind]) {
    // A kind's hash is the sum of its pieces', so leaving one out is a subtraction.
    let (state, mut places) = (foldhash::quality::FixedState::default(), Vec::new());
    for (number, kind) in kinds.iter().enumerate() {
        let hashes: Vec<u64> =
            kind.pieces.iter().enumerate().map(|(at, piece)| state.hash_one((at, piece.key()))).collect();
        let whole = hashes.iter().fold(0u64, |sum, hash| sum.wrapping_add(*hash));
        let open = (0..hashes.len()).filter(|&at| !matches!(kind.pieces[at], Piece::Mark(_)) && !kind.is_label(at));
        places.extend(open.map(|at| ((whole.wrapping_sub(hashes[at]), at), number)));
    }
    for group in groups(places, |place| place.0).into_iter().filter(|group| group.len() > 1) {
        let (at, first) = (group[0].0.1, &kinds[group[0].1]);
        let words: Vec<&str> = group.iter().filter_map(|place| kinds[place.1].pieces[at].word()).collect();
        let is_led = first.pieces[..at].iter().any(|piece| piece.word().is_some());
        let tell = are_telling(&words);
        let is_value = match first.word_before(at) {
            // A word with an object is a verb: `to start the job`.
            _ if first.word_after(at).is_some_and(|next| is_among(next, "a an the")) && words.len() == group.len() => {
                false
            }
            _ if is_led && words.len() < group.len() => true,
            // Such as the names of programs or hosts, at the start of a message.
            _ if words.iter().all(|word| word.contains('.') && !word.ends_with(char::is_uppercase)) => {
                first.words().count() > 2
            }
            // Such as the names of classes or options, in a message that says enough without them.
            _ if words.iter().all(|word| is_compound(word)) && first.words().count() > 4 => {
                !words.iter().any(|word| word.ends_with("ed"))
            }
            Some(cue) if is_among(cue, CUES) || is_among(cue, SURE_CUES) => !tell,
            _ if is_led => {
                words.len() >= if first.words().count() > 2 { 3 } else { 5 } && !tell || words.len() > MAX_VARIANTS
            }
            _ => {
                words.len() >= 3 && !tell && first.word_after(at).is_some_and(is_telling)
                    || words.len() > 2 * MAX_VARIANTS
            }
        };
        group.iter().filter(|_| is_value).for_each(|place| kinds[place.1].pieces[at].open());
    }
}

/// The words that stand in holes at least half as often as they stand as words.
pub fn usual_values<'a>(kinds: &[Kind<'a>]) -> HashSet<&'a str> {
    let (mut as_word, mut as_value) = (HashMap::new(), HashMap::new());
    for kind in kinds {
        for piece in &kind.pieces {
            match piece {
                Piece::Word(word) => *as_word.entry(*word).or_insert(0) += 1,
                Piece::Hole(_, values) => values.iter().for_each(|value| *as_value.entry(*value).or_insert(0) += 1),
                _ => {}
            }
        }
    }
    let is_name = |(word, count): &(&str, usize)| {
        !is_ordinary(word) && !is_telling(word) && as_value.get(word).is_some_and(|values| 2 * values >= *count)
    };
    let leaders: HashSet<&str> =
        kinds.iter().filter(|kind| kind.words().nth(1).is_none()).flat_map(Kind::words).collect();
    as_word.into_iter().filter(is_name).map(|each| each.0).filter(|word| !leaders.contains(word)).collect()
}
