//! The English that `init` knows. Each list has its words apart by spaces.

use super::{is_share, pattern};

/// Words that lead to a value even if the sample shows only one, and those that do if it shows several.
pub const SURE_CUES: &str = "by for from as user";
pub const CUES: &str = "to on of at in into via with client host name group room queue topic table file key node worker \
    service account device job task session database owner customer package lock";
/// Words that name nothing.
pub const SMALL_WORDS: &str = "a an the by for from as to on of at in into via with and or is was are were be been \
    has have had it its this that after before than there";
/// After a number, these belong to the value: a program may write `980 B` on one line and `1.2 KB` on the next.
pub const UNITS: &str = "b kb mb gb tb kib mib gib tib ns us µs ms s sec secs min mins h";
/// What follows these words is a value, even if it sounds like something that has happened.
pub const STATE_WORDS: &str = "status state result reason type mode";
/// What follows these words and a colon is text from elsewhere.
pub const QUOTING_WORDS: &str = "statement query sql command cmd";
/// The keys whose value says what has happened.
pub const TELLING_KEYS: &str = "event event_type eventtype event_name eventname action op operation msg message";
/// Steps and outcomes that a program may well report in several pairs of messages.
pub const OPPOSITES: &str = "request response reply add remove create destroy enter exit leave connect disconnect \
    acquire release lock unlock enable disable accept reject commit abort rollback receive recv success failure error \
    timeout hit miss valid invalid not no";
/// Verbs and outcomes that do not end in `-ed` or `-ing`.
const VERBS: &str = "begin end start stop open close read write send sent done ok up down lost login logout get put \
    post delete";
/// Verbs and particles that have no ending to show it.
pub const NO_NOUNS: &str = "up down out off wrote write read sent send got took found lost made ran contains";
pub const LEVELS: &str = "trace debug info information notice warn warning error err fatal critical crit severe fine \
    finer finest panic alert emerg verbose dbg debg debu erro inf wrn log detail hint statement context";

/// Whether `word` is in such a list, in any letter case.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each.eq_ignore_ascii_case(word))
}

pub fn is_ordinary(word: &str) -> bool {
    is_among(word, SMALL_WORDS) || is_among(word, CUES) || is_among(word, SURE_CUES)
}

/// Whether a word is likely to say what has happened: `CONNACK`, `started`, `closing`, `onResume`.
pub fn is_telling(word: &str) -> bool {
    word.len() > 1 && !word.contains(char::is_lowercase)
        || word.len() > 5 && word.starts_with(char::is_lowercase) && word.contains(char::is_uppercase)
        || word.contains(char::is_lowercase) && is_verb(word)
}

/// Whether a word, in any letter case, is a verb or an outcome.
pub fn is_verb(word: &str) -> bool {
    let ends_with = |ending: &str| {
        word.len() > 4 && word.as_bytes()[word.len() - ending.len()..].eq_ignore_ascii_case(ending.as_bytes())
    };
    ends_with("ed") || ends_with("ing") || is_among(word, VERBS)
}

/// Whether a word is made of several, as names in a program are: `ResultStage`, `tcp_nodelay`.
pub fn is_compound(word: &str) -> bool {
    pattern!("^[A-Z].*[a-z][A-Z]|_").is_match(word)
}

pub fn are_telling(words: &[&str]) -> bool {
    is_share(words.iter().filter(|word| is_telling(word)).count(), 40, words.len())
}
