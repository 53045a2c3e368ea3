//! MonPoly's log format: `@10 open(a)(b) close("c d");`. A line end is a blank, and `#` starts a comment.

use super::format::{Format, Records, Tests, last_record_start, whole_lines};
use super::lines::{Line, Lines};
use super::plain::Picked;
use super::{NO_STAMP, Unreadable, field};
use crate::template::trim;

#[derive(Debug)]
pub(super) struct Monpoly;

impl Format for Monpoly {
    fn read<'a>(&self, lines: Lines<'a>, records: &mut dyn Records<'a>) {
        let source = records.source();
        (source.reading.stamps.is_monpoly, source.has_familiar) = (true, true);
        let (mut tokens, mut last) = (Tokens::new(lines, records), None);
        while let Some((line, token)) = tokens.next() {
            let (records, place) = (&mut *tokens.records, line.start..line.end());
            let ended = last.replace(line).filter(|_| matches!(token, Ok(Token::Stamp(_))));
            ended.iter().for_each(|line: &Line| records.add_stamp(line.number, line.start, NO_STAMP));
            let decoded = token.and_then(|token| match token {
                Token::Stamp(text) => {
                    let stamp = field::time("@", text, records.source().reading.stamps)?;
                    records.add_stamp(line.number, line.start, stamp);
                    Ok(Some(()))
                }
                Token::Event(name) => {
                    let fields = Picked::InOrder { stamp: tokens.stamp, arguments: &tokens.arguments };
                    records.add_named(line.number, place.clone(), name, fields)
                }
            });
            if decoded != Ok(Some(())) {
                records.add_no_event(line.number, place, decoded.err());
            }
        }
        last.iter().for_each(|line| tokens.records.add_stamp(line.number, line.start, NO_STAMP));
    }

    fn has_time_points(&self) -> bool {
        true
    }

    fn whole_len(&self, text: &[u8], tests: Tests, is_silent: bool) -> usize {
        let lines = whole_lines(text);
        let last = lines.trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        if is_silent || ends_time_point(last) && !tests.ignores(trim(last)) {
            return lines.len();
        }
        last_record_start(lines, |line| trim(line).starts_with(b"@") && !tests.ignores(trim(line)))
    }
}

/// Whether `line` surely ends with the `;` after which nothing belongs to its time point.
fn ends_time_point(line: &[u8]) -> bool {
    line.trim_ascii_end().ends_with(b";") && !line.contains(&b'#')
}

enum Token<'a> {
    /// The text after an `@`, which is also in [`Tokens::stamp`].
    Stamp(&'a [u8]),
    /// An event, whose arguments are in [`Tokens::arguments`].
    Event(&'a [u8]),
}

struct Tokens<'a, 'r> {
    lines: Lines<'a>,
    records: &'r mut dyn Records<'a>,
    line: Line<'a>,
    /// What is left of that line.
    rest: &'a [u8],
    /// The last name, which a further tuple repeats.
    name: &'a [u8],
    /// The stamp of the current time point.
    stamp: Option<&'a [u8]>,
    arguments: Vec<&'a [u8]>,
}

impl<'a, 'r> Tokens<'a, 'r> {
    fn new(lines: Lines<'a>, records: &'r mut dyn Records<'a>) -> Self {
        let line = Line { text: &[], start: 0, number: 0 };
        Self { lines, records, line, rest: &[], name: &[], stamp: None, arguments: Vec::new() }
    }

    /// The next token, and the line on which it starts. After an error it goes on with the next line.
    fn next(&mut self) -> Option<(Line<'a>, Result<Token<'a>, Unreadable>)> {
        loop {
            if !self.skip_blanks() {
                (self.stamp, self.name) = (None, &[]);
                self.line = self.lines.next()?;
                self.enter_line();
            } else if let Some(len) = self.separator_or_command() {
                self.rest = &self.rest[len..];
            } else {
                return Some((self.line, self.token().inspect_err(|_| self.rest = &[])));
            }
        }
    }

    fn enter_line(&mut self) {
        self.line.text = if self.records.ignores(trim(self.line.text)) { &[] } else { self.line.text };
        self.rest = self.line.text;
    }

    /// Passes over blanks, comments and line ends. Returns whether the time point has more. It ends with the chunk,
    /// and wherever a chunk could end: after a line that ends in `;`, and before one that starts with `@`.
    fn skip_blanks(&mut self) -> bool {
        loop {
            self.rest = self.rest.trim_ascii_start();
            if self.rest.first().is_some_and(|&first| first != b'#') {
                return true;
            }
            let mut ahead = self.lines.clone();
            let starts_point =
                |line: &Line| line.text.trim_ascii_start().starts_with(b"@") && !self.records.ignores(trim(line.text));
            let Some(next) = ahead.next().filter(|next| !starts_point(next) && !ends_time_point(self.line.text)) else {
                return false;
            };
            (self.lines, self.line) = (ahead, next);
            self.enter_line();
        }
    }

    /// The length of a `;`, or of a command to MonPoly itself such as `>terminate<`.
    fn separator_or_command(&self) -> Option<usize> {
        match self.rest[0] {
            b';' => Some(1),
            b'>' => memchr::memchr(b'<', self.rest).map(|end| end + 1),
            _ => None,
        }
    }

    fn take_until(&mut self, stops: &[u8]) -> &'a [u8] {
        let end = self.rest.iter().position(|byte| stops.contains(byte)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken.trim_ascii()
    }

    fn take(&mut self, mark: u8) -> bool {
        self.skip_blanks() && self.rest.strip_prefix(&[mark]).map(|rest| self.rest = rest).is_some()
    }

    fn token(&mut self) -> Result<Token<'a>, Unreadable> {
        if self.take(b'@') {
            self.skip_blanks();
            self.name = &[];
            let stamp = self.take_until(b" \t;#");
            return Ok(Token::Stamp(self.stamp.insert(stamp)));
        }
        self.arguments.clear();
        if !self.rest.starts_with(b"(") {
            self.name = self.take_until(b" \t;(@#>");
        }
        if self.name.is_empty() || !self.name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            return Err(Unreadable::new("the line is not in MonPoly's format: expected `@STAMP` or `NAME(...)`"));
        }
        if self.take(b'(') && !self.take(b')') {
            self.read_arguments().ok_or_else(|| Unreadable::new("an event's arguments are not closed"))?;
        }
        Ok(Token::Event(self.name))
    }

    fn read_arguments(&mut self) -> Option<()> {
        loop {
            let argument = if self.take(b'"') { self.quoted()? } else { self.take_until(b",)") };
            self.arguments.push(argument);
            if !self.take(b',') {
                return self.take(b')').then_some(());
            }
        }
    }

    /// A backslash keeps the quote after it from ending the string. As in MonPoly, it stays in the text.
    fn quoted(&mut self) -> Option<&'a [u8]> {
        let mut end = 0;
        while *self.rest.get(end)? != b'"' {
            end += 1 + usize::from(self.rest[end] == b'\\');
        }
        let text = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Some(text)
    }
}
