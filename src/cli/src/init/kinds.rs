//! Sorts messages into kinds.
//!
//! A kind is known by its words. Whatever is plainly a value does not count, and nor do the marks between the words.
//!
//! 1. Messages with the same words and marks around their values are one kind.
//! 2. A word becomes a value where kinds differ in that word alone, and it behaves like one. So does a phrase, if
//!    [`open_phrases`] finds it in a place for values.
//! 3. Kinds that now have the same words are joined, and their templates aligned.
//! 4. [`divide`] joins kinds that start alike if what follows is free text, or the arguments of a call.
//!
//! Where in doubt they stay apart: two events are easier to join by hand than one is to split. Drain's share of equal
//! tokens was turned down for that reason, since it joins `VM started` and `VM paused` within any long message.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::BuildHasher;

use super::align::blend;
use super::divide::divide;
use super::phrases::open_phrases;
use super::stamps::Finder;
use super::token::{Sort, Token, tokens};
use super::{MAX_EVENTS, groups, is_among, is_share, pattern, tally};

/// Words that lead to a value even if the sample shows only one, and those that do if it shows several.
pub const SURE_CUES: &str = "by for from as user";
const CUES: &str = "to on of at in into via with client host name group room queue topic table file key node worker \
    service account device job task session database owner customer package lock";
pub const SMALL_WORDS: &str = "a an the by for from as to on of at in into via with and or is was are were be been \
    has have had it its this that after before than there";
/// After a number, these belong to the value: a program may write `980 B` on one line and `1.2 KB` on the next.
const UNITS: &str = "b kb mb gb tb kib mib gib tib ns us µs ms s sec secs min mins h";
/// A place with more different words than this holds a value, whatever they look like.
const MAX_VARIANTS: usize = 30;
/// How many of a hole's values are kept, to find the holes that hold the same things.
const MAX_VALUES: usize = 64;
/// What stands between the columns of a message, and how many of them it can have.
const BAR: &str = " | ";
const MAX_COLUMNS: usize = 8;

#[derive(Clone, Debug)]
pub enum Piece<'a> {
    Word(&'a str),
    Mark(&'a str),
    Hole(Sort, BTreeSet<&'a str>),
    /// Where messages of one kind differ in more than a value.
    Gap,
}

impl<'a> Piece<'a> {
    pub fn word(&self) -> Option<&'a str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub fn text(&self) -> Option<&'a str> {
        if let Self::Word(text) | Self::Mark(text) = self { Some(text) } else { None }
    }

    /// Equal for pieces that can stand for each other.
    pub fn key(&self) -> String {
        self.text().map_or(String::new(), str::to_ascii_lowercase)
    }

    fn open(&mut self) {
        if let Self::Word(word) = *self {
            *self = Self::Hole(Sort::of(word), [word].into());
        }
    }

    /// Takes in a piece with the same key. Returns whether their letter case differs.
    pub fn absorb(&mut self, other: &Self) -> bool {
        match (&mut *self, other) {
            (Self::Hole(sort, values), Self::Hole(other, more)) => {
                // `-` stands for a missing value of any sort.
                let is_missing = |values: &BTreeSet<&str>| values.iter().eq(&["-"]);
                *sort = match (is_missing(values), is_missing(more)) {
                    (true, _) => *other,
                    (_, true) => *sort,
                    _ => sort.with(*other),
                };
                values.extend(more.get("-"));
                values.extend(more.iter().take(MAX_VALUES.saturating_sub(values.len())));
            }
            (Self::Hole(..), Self::Gap) => *self = Self::Gap,
            _ => {}
        }
        self.text() != other.text()
    }
}

#[derive(Clone, Debug)]
pub struct Kind<'a> {
    pub pieces: Vec<Piece<'a>>,
    pub any_case: bool,
    /// The positions of its messages.
    pub members: Vec<usize>,
}

impl<'a> Kind<'a> {
    pub fn words(&self) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().filter_map(Piece::word)
    }

    /// What tells it from other kinds: its words, each once, and marks such as `>>` that stand alone. Units and asides do
    /// not count. With fewer than two words, all its marks do.
    fn signature(&self) -> Vec<String> {
        let (mut signature, mut at) = (Vec::new(), 0);
        while let Some(piece) = self.pieces.get(at) {
            let follows_number =
                matches!(self.pieces[..at], [.., Piece::Hole(Sort::Int | Sort::Float, _), Piece::Mark(" ")]);
            let word = piece.word().filter(|word| !(follows_number && is_among(word, UNITS))).map(|_| piece.key());
            signature.extend(word.filter(|word| !signature.contains(word)));
            at += self.aside(at).filter(|_| signature.len() >= 2).unwrap_or(1);
        }
        if signature.len() < 2 {
            signature.extend(self.pieces.iter().map(Piece::key).collect::<BTreeSet<_>>());
        }
        let chunks = self.pieces.split(|piece| piece.text() == Some(" "));
        let signs = chunks
            .filter(|chunk| chunk.iter().all(|piece| matches!(piece, Piece::Mark(mark) if "<>-=".contains(mark))));
        signature.extend(
            signs.map(|sign| sign.iter().map(Piece::key).collect::<String>()).filter(|sign| sign.contains(['<', '>'])),
        );
        signature
    }

    /// The length of the details in parentheses that start at `at`, as in `saved (3 files)`.
    fn aside(&self, at: usize) -> Option<usize> {
        let rest = Some(&self.pieces[at..]).filter(|rest| rest[0].text() == Some("("))?;
        let len = rest.iter().position(|piece| piece.text() == Some(")"))?;
        rest[..len].iter().any(|piece| piece.text().is_none()).then_some(len)
    }

    /// The word before the piece at `at`, with a blank between them.
    pub fn word_before(&self, at: usize) -> Option<&'a str> {
        if let [.., Piece::Word(word), Piece::Mark(" ")] = self.pieces[..at] { Some(word) } else { None }
    }

    pub fn word_after(&self, at: usize) -> Option<&'a str> {
        if let [Piece::Mark(" "), Piece::Word(word), ..] = self.pieces[at + 1..] { Some(word) } else { None }
    }

    /// Whether the word at `at` names what follows it, as a key or a function does.
    pub fn is_label(&self, at: usize) -> bool {
        match self.pieces[at + 1..] {
            [Piece::Mark("="), ..] | [Piece::Mark(" "), Piece::Mark("="), Piece::Mark(" "), ..] => true,
            [Piece::Mark("("), ..] => at == 0,
            _ => false,
        }
    }

    /// Whether it starts as a function call does, and is no sentence that such a name leads in.
    pub fn is_call(&self) -> bool {
        matches!(self.pieces[..], [Piece::Word(_), Piece::Mark("("), ..])
            && !matches!(self.pieces[2..], [Piece::Mark(")"), Piece::Mark(" "), Piece::Word(_), ..])
            && self.count(":") == 0
    }

    /// Whether it stops within parentheses, as a call does that strace shows in two parts.
    pub fn is_broken_off(&self) -> bool {
        self.count("(") > self.count(")")
    }

    fn count(&self, mark: &str) -> usize {
        self.pieces.iter().filter(|piece| piece.text() == Some(mark)).count()
    }

    fn absorb(&mut self, other: Self) {
        for (own, piece) in self.pieces.iter_mut().zip(&other.pieces) {
            self.any_case |= own.absorb(piece) || other.any_case;
        }
        self.members.extend(other.members);
    }

    /// Whether its words and marks stand in `message` in order, so that its template might take it.
    fn might_take(&self, message: &str) -> bool {
        let mut texts = self.pieces.iter().filter_map(Piece::text).filter(|text| *text != " ");
        let starts_well = self.pieces.first().and_then(Piece::text).is_none_or(|first| message.starts_with(first));
        starts_well && texts.try_fold(message, |rest, text| Some(rest.split_once(text)?.1)).is_some()
    }
}

/// A kind for each sequence of words, marks and values among `messages`.
fn cut<'a>(messages: &[&'a str], mut finder: Option<&mut Finder>) -> Vec<Kind<'a>> {
    let piece = |token| match token {
        Token::Word(word) => Piece::Word(word),
        Token::Mark(mark) => Piece::Mark(mark),
        Token::Value(value, sort) => Piece::Hole(sort, [value].into()),
    };
    let layout = text_column(messages);
    regroup(messages.iter().enumerate().map(|(at, message)| {
        let columns: Vec<&str> = message.split(BAR).collect();
        let found = match layout {
            Some((count, text)) if columns.len() == count => {
                let columns = columns.iter().enumerate().map(|(at, column)| match column.trim_ascii() {
                    column if at == text => tokens(column, finder.as_deref_mut()),
                    column => vec![Token::Value(column, Sort::Text)],
                });
                columns.collect::<Vec<_>>().join(&[" ", "|", " "].map(Token::Mark)[..])
            }
            _ => tokens(message, finder.as_deref_mut()),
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
        names = open_varying(&mut kinds);
        // The last round finds the values that differences in asides have hidden.
        if round >= 3 {
            let alike = groups(regroup(kinds), Kind::signature).into_iter();
            kinds = regroup(alike.filter_map(|alike| alike.into_iter().reduce(blend)));
        }
    }
    let mut found = Vec::new();
    divide(kinds, &mut found);

    // A kind without words or marks would take every line that is long enough.
    let says_nothing = |kind: &Kind| kind.pieces.iter().all(|piece| piece.text().is_none_or(|text| text == " "));
    found.sort_by_key(|kind| (says_nothing(kind), Reverse(kind.members.len()), kind.members.iter().min().copied()));
    found.truncate(found.iter().filter(|kind| !says_nothing(kind)).count().clamp(1, MAX_EVENTS));
    let mut rest: Vec<Option<Kind>> = found.into_iter().map(Some).collect();
    let mut ordered = Vec::new();
    (0..rest.len()).for_each(|at| place(at, &mut rest, messages, &mut ordered));
    ordered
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

/// Joins the kinds that have the same pieces.
pub fn regroup<'a>(kinds: impl IntoIterator<Item = Kind<'a>>) -> Vec<Kind<'a>> {
    let (mut places, mut joined) = (HashMap::new(), Vec::<Kind>::new());
    for kind in kinds {
        let key: String = kind.pieces.iter().flat_map(|piece| [piece.text().unwrap_or_default(), "\0"]).collect();
        match *places.entry(key.to_ascii_lowercase()).or_insert(joined.len()) {
            place if place < joined.len() => joined[place].absorb(kind),
            _ => joined.push(kind),
        }
    }
    joined
}

/// Words such as `node1` and `node2`, or `disk-a` and `disk-b`.
fn numbered_words<'a>(kinds: &[Kind<'a>]) -> HashSet<&'a str> {
    let stem = |word: &'a str| match word.rsplit_once('-') {
        Some((stem, last)) if last.len() == 1 => stem,
        _ => word.trim_end_matches(|c: char| c.is_ascii_digit()),
    };
    let words: HashSet<&str> = kinds.iter().flat_map(Kind::words).filter(|word| stem(word) != *word).collect();
    groups(words, |word| stem(word)).into_iter().filter(|family| family.len() > 1).flatten().collect()
}

pub fn is_ordinary(word: &str) -> bool {
    is_among(word, SMALL_WORDS) || is_among(word, CUES) || is_among(word, SURE_CUES)
}

/// Whether a word is likely to say what has happened: `CONNACK`, `started`, `closing`, `onResume`.
pub fn is_telling(word: &str) -> bool {
    word.len() > 1 && !word.contains(char::is_lowercase)
        || word.len() > 5 && word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase)
        || word.len() > 4 && (word.ends_with("ed") || word.ends_with("ing"))
        || is_among(word, "begin end start stop open close read write send sent done ok up down lost login logout")
}

/// Whether a word is made of several, as names in a program are: `ResultStage`, `tcp_nodelay`.
fn is_compound(word: &str) -> bool {
    pattern!("^[A-Z].*[a-z][A-Z]|_").is_match(word)
}

pub fn are_telling(words: &[&str]) -> bool {
    is_share(words.iter().filter(|word| is_telling(word)).count(), 40, words.len())
}

/// Makes holes of `names`, and of a word that stands alone after a sure cue.
fn open_names(kind: &mut Kind, names: &HashSet<&str>) {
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

/// Makes a hole wherever kinds differ in one word that behaves like a value. Returns the words that mostly are values.
fn open_varying<'a>(kinds: &mut [Kind<'a>]) -> HashSet<&'a str> {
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
    let (mut as_word, mut as_value) = (HashMap::new(), HashMap::new());
    for kind in kinds.iter() {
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
