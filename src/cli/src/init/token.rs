//! Cuts a message into words, marks and the values that are plainly values.

use std::collections::HashSet;

use tracemon_runtime::read::field;

use super::draft::is_writable;
use super::pattern;
use super::stamps::Finder;
use super::strftime::{MONTH, WEEKDAY};
use super::words::{TELLING_KEYS, is_among};

/// What is left of a message after this many words, or tokens of any kind, is one value. It keeps a template within the
/// language's limits.
const MAX_WORDS: usize = 24;
const MAX_TOKENS: usize = 160;
/// A longer word is a key or a hash.
const LONGEST_WORD: usize = 64;

/// What a value looks like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Int,
    Float,
    Bool,
    Duration,
    Time,
    Address,
    Path,
    /// One word.
    Name,
    /// One word with digits or marks in it.
    Id,
    /// Anything, blanks included.
    Text,
}

impl Sort {
    pub fn of(value: &str) -> Self {
        // A longer number is an id, of which the next may be too large for an int. Leading zeros would get lost.
        let digits = value.strip_prefix('-').unwrap_or(value);
        let is_digits = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let bytes = value.as_bytes();
        match value {
            _ if is_digits && digits.len() <= 15 && (digits == "0" || !digits.starts_with('0')) => Self::Int,
            _ if is_digits => Self::Id,
            "true" | "false" => Self::Bool,
            _ if value.is_empty() || value.contains(char::is_whitespace) => Self::Text,
            _ if value.starts_with(|c: char| c.is_ascii_digit()) && value.contains('/') => Self::Id,
            _ if value.contains(['/', '\\']) => Self::Path,
            _ if value.chars().all(|c| c.is_alphabetic() || "-_".contains(c)) => Self::Name,
            _ if (value.contains('.') || value.contains("E+")) && field::float("", bytes).is_ok() => Self::Float,
            _ if bytes[0].is_ascii_digit() && field::duration("", bytes).is_ok() => Self::Duration,
            _ if value.parse::<std::net::IpAddr>().is_ok() => Self::Address,
            _ => Self::Id,
        }
    }

    /// The sort that takes the values of both.
    pub fn with(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            (Self::Text | Self::Time, _) | (_, Self::Text | Self::Time) => Self::Text,
            _ => Self::Id,
        }
    }

    /// The field's type, unless that is `str`.
    pub fn type_name(self) -> Option<&'static str> {
        Some(match self {
            Self::Int => "int",
            Self::Float => "float",
            Self::Bool => "bool",
            Self::Duration => "duration",
            Self::Time => "time",
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(&'a str),
    /// Fixed text that is no word: mostly one character, or `" "` for any run of blanks.
    Mark(&'a str),
    Value(&'a str, Sort),
}

/// The words that one of `messages` joins to a number with a colon, as in `retries:3`. They are keys in all of them.
pub fn keys<'a>(messages: &[&'a str]) -> HashSet<&'a str> {
    let pairs = messages.iter().flat_map(|message| message.split([' ', ','])).filter_map(|word| word.split_once(':'));
    pairs
        .filter(|(key, value)| Sort::of(key) == Sort::Name && Sort::of(value) == Sort::Int)
        .map(|pair| pair.0)
        .collect()
}

pub fn tokens<'a>(text: &'a str, keys: &HashSet<&str>, finder: Option<&mut Finder>) -> Vec<Token<'a>> {
    let mut lexer = Lexer { text, at: 0, tokens: Vec::new(), words: 0, closing: None, keys, finder };
    while lexer.at < text.len() {
        lexer.step();
    }
    lexer.tokens
}

struct Lexer<'a, 'f> {
    text: &'a str,
    at: usize,
    tokens: Vec<Token<'a>>,
    words: usize,
    /// The quote that ends the words that are being read in quotes.
    closing: Option<usize>,
    keys: &'f HashSet<&'f str>,
    finder: Option<&'f mut Finder>,
}

impl<'a> Lexer<'a, '_> {
    fn take(&mut self, len: usize) -> &'a str {
        self.at += len;
        &self.text[self.at - len..self.at]
    }

    fn value(&mut self, len: usize) {
        let text = self.take(len);
        self.tokens.push(Token::Value(text, Sort::of(text)));
    }

    fn word(&mut self, len: usize) {
        let text = self.take(len);
        self.tokens.push(Token::Word(text));
        self.words += 1;
    }

    fn mark(&mut self, len: usize) {
        let text = self.take(len);
        self.tokens.push(if text.chars().all(is_writable) {
            Token::Mark(text)
        } else {
            Token::Value(text, Sort::Text)
        });
    }

    /// The key, if the last tokens are `key=` or `key = `.
    fn key(&self) -> Option<&'a str> {
        match self.tokens[..] {
            [.., Token::Word(key), Token::Mark("=")]
            | [.., Token::Word(key), Token::Mark(" "), Token::Mark("="), Token::Mark(" ")] => Some(key),
            _ => None,
        }
    }

    fn step(&mut self) {
        let rest = &self.text[self.at..];
        let first = rest.chars().next().unwrap_or_default();
        let is_told = self.key().is_some_and(|key| is_among(key, TELLING_KEYS));
        self.closing.take_if(|closing| *closing < self.at);
        let end = self.closing.map_or(rest.len(), |closing| closing - self.at);
        if self.tokens.len() >= MAX_TOKENS || self.words >= MAX_WORDS || first == '\n' {
            let text = self.take(rest.len());
            self.tokens.push(Token::Value(text, Sort::Text));
        } else if first == ' ' || first == '\t' {
            if self.key().is_some() && !is_told {
                self.value(0);
            }
            self.take(rest.len() - rest.trim_start_matches([' ', '\t']).len());
            self.tokens.push(Token::Mark(" "));
        } else if let Some(len) = self.stamp().filter(|&len| len <= end) {
            let text = self.take(len);
            self.tokens.push(Token::Value(text, Sort::Time));
        } else if let Some(len) = self.quotation(&rest[..end]) {
            // Quotes that start a message hold its words, as in `"SET" "key"`, unless words follow them.
            let is_command = self.tokens.is_empty() && !pattern!(r"^:? \pL").is_match(&rest[len + 2..]);
            let (is_telling, is_value) = (is_told || is_command, self.key().is_some());
            self.mark(1);
            if is_telling && self.closing.is_none() {
                self.closing = Some(self.at + len);
            } else {
                self.in_quotes(len, is_value);
                self.mark(1);
            }
        } else if let Some(len) = structure(&rest[..end]) {
            self.value(len);
        } else if self.key().is_some() && !is_told && end > 0 {
            self.value(value_of_key(&rest[..end]));
        } else if let Some(found) = atom().find(&rest[..end]) {
            self.atom(found.as_str(), is_told);
        } else {
            self.mark(first.len_utf8());
        }
    }

    /// Takes the `len` bytes between two quotes. A command keeps its verb and its protocol, as in `"GET /a HTTP/1.1"`,
    /// unless it `is_value` of a key.
    fn in_quotes(&mut self, len: usize, is_value: bool) {
        let (end, command) = (self.at + len, pattern!(r"^([A-Z]{3,}) (?:(\S+) ([A-Z]+/)[0-9.]+$)?"));
        if let Some(found) = command.captures(&self.text[self.at..end]).filter(|_| !is_value) {
            self.word(found[1].len());
            self.mark(1);
            if let Some((target, protocol)) = found.get(2).zip(found.get(3)) {
                self.value(target.len());
                self.mark(1);
                self.mark(protocol.len());
            }
        }
        self.value(end - self.at);
    }

    fn stamp(&mut self) -> Option<usize> {
        let near = &self.text.as_bytes()[self.at..self.text.len().min(self.at + 24)];
        let finder = self.finder.as_mut().filter(|_| near.contains(&b':'))?;
        let len = finder.at(self.text, self.at)?.0 - self.at;
        self.text[self.at..][..len].contains(':').then_some(len)
    }

    /// The length of the text in the quotes that start `rest`. An apostrophe starts none.
    fn quotation(&self, rest: &str) -> Option<usize> {
        let follows_word = matches!(self.tokens.last(), Some(Token::Word(word)) if *word != "b");
        if follows_word && rest.starts_with('\'') { None } else { quoted(rest.as_bytes()) }
    }

    fn atom(&mut self, atom: &str, is_told: bool) {
        let is_first = self.tokens.is_empty();
        let is_word = match Sort::of(atom) {
            // The names in a date are values.
            Sort::Name if atom.len() == 3 => {
                !pattern!(format!("^(?:{WEEKDAY},? +(?:{MONTH} +)?|{MONTH} +)[0-9]")).is_match(&self.text[self.at..])
            }
            Sort::Name => true,
            Sort::Id if is_method(atom) => true,
            Sort::Id if is_first || is_told => pattern!(r"^[\pL_.]+[0-9]*$").is_match(atom) && atom.len() > 3,
            // A word with a short number, a constant, or a key.
            Sort::Id => {
                pattern!("^[A-Za-z_]{3,}[0-9]{1,2}$").is_match(atom)
                    || is_constant(atom)
                    || self.text[self.at + atom.len()..].starts_with('=')
            }
            _ => false,
        };
        let is_port = self.tokens.ends_with(&[Token::Word("port"), Token::Mark(" ")]);
        let is_pair = |(left, right): &(&str, &str)| match Sort::of(left) {
            Sort::Name => matches!(Sort::of(right), Sort::Int | Sort::Float | Sort::Bool) || is_constant(right),
            sort => (is_port || sort == Sort::Address) && Sort::of(right) == Sort::Int,
        };
        if let Some((left, _)) = atom.split_once(':').filter(is_pair) {
            self.atom(left, false);
            self.mark(1);
        } else if let Some((key, value)) = atom.split_once(':')
            && self.keys.contains(key)
            && !value.starts_with(':')
            && !value.starts_with("//")
        {
            self.atom(key, false);
            self.mark(1);
            self.value(value.len());
        } else if is_word && atom.len() <= LONGEST_WORD {
            self.word(atom.len());
        } else {
            self.value(atom.len());
        }
    }
}

/// Whether `atom` names a constant of the program, as `State.OPEN` does.
fn is_constant(atom: &str) -> bool {
    pattern!(r"^(?:[A-Za-z]+\.)+[A-Z][A-Z_]{2,}$").is_match(atom)
}

/// Whether `atom` names a function or a variant in C++ or Rust, as `Camera::start` does.
fn is_method(atom: &str) -> bool {
    pattern!(r"^(?:[A-Za-z_]\w*::)+[A-Za-z_]\w*$").is_match(atom)
}

/// A path or a URL, a placeholder such as `<none>`, or letters and digits with the marks that join them.
fn atom() -> &'static regex::Regex {
    pattern!(
        r#"^(?:(?:[~.]{0,3}/|[a-z]+://)(?:[^\s"'<>(),;\[\]]*[^\s"'<>(),;\[\].:])?|<[a-z]+>|(?:-[0-9]|[\pL\pN_])(?:[-./:@+~|\\%*$#]*[\pL\pN\pM_])*(?:\+\+)?)"#
    )
}

/// The length of the value that follows a key. It takes in whole brackets, as in `at=Point(x=1, y=2)`.
fn value_of_key(text: &str) -> usize {
    let mut at = 0;
    while let Some(byte) = text.as_bytes().get(at).filter(|byte| !b" \t\n,;)]}&".contains(byte)) {
        at += match b"([{".contains(byte).then(|| bracketed(&text[at..])) {
            // No later bracket is tried, which would take quadratic time.
            Some(None) => return at + text[at..].find([' ', '\t', '\n', ',', ';']).unwrap_or(text.len() - at),
            len => len.flatten().unwrap_or(1),
        };
    }
    at
}

/// The length of the brackets that start `text`, with what they hold. A bracket in quotes does not count.
fn bracketed(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    let [open, close] = [*b"()", *b"[]", *b"{}", *b"<>"].into_iter().find(|pair| bytes.first() == Some(&pair[0]))?;
    let (mut depth, mut at) = (0, 0);
    loop {
        let byte = *bytes.get(at)?;
        depth += i32::from(byte == open) - i32::from(byte == close);
        if depth == 0 {
            return Some(at + 1);
        }
        // A quote after a letter is an apostrophe, except in Python's `b'...'`.
        let may_open_quotes = match bytes[..at] {
            [.., before, b'b'] => !before.is_ascii_alphanumeric(),
            [.., last] => !last.is_ascii_alphanumeric() && last != b'\\',
            [] => false,
        };
        at += may_open_quotes.then(|| quoted(&bytes[at..])).flatten().map_or(1, |len| len + 2);
    }
}

/// The length of the text between the quote that starts `text` and the one that closes it.
fn quoted(text: &[u8]) -> Option<usize> {
    let (quote, inside) = text.split_first().filter(|(quote, _)| b"\"'".contains(quote))?;
    let mut at = 0;
    while inside.get(at)? != quote {
        at += if inside[at] == b'\\' { 2 } else { 1 };
    }
    Some(at)
}

/// The length of the object or the list that starts `text`, whose members vary too much to be fields.
fn structure(text: &str) -> Option<usize> {
    let whole = &text[..text.starts_with(['{', '[', '<']).then(|| bracketed(text))??];
    let is_one = match whole.as_bytes()[0] {
        b'[' => whole == "[]" || whole[1..].contains([',', '"', '[']),
        // As Python and Ruby print an object: `<Task 7 pending>`.
        b'<' => pattern!(r"^<[\pL_]\S* .*[0-9]").is_match(whole),
        _ => true,
    };
    is_one.then_some(whole.len())
}
