//! MonPoly's log format: `@10 open(a)(b) close("c d");`. A time point may go on over several lines.

use bumpalo::Bump;

use super::Unreadable;

/// Whether `text` ends with the `;` after which nothing belongs to its time point.
pub(super) fn ends_time_point(text: &[u8]) -> bool {
    text.trim_ascii_end().ends_with(b";")
}

/// What comes next on a line.
pub(super) enum Token<'a> {
    Stamp(&'a [u8]),
    /// An event, whose arguments are in [`Tokens::arguments`].
    Event(&'a [u8]),
}

pub(super) struct Tokens<'a> {
    rest: &'a [u8],
    /// The last name, which a further tuple repeats.
    name: &'a [u8],
    arena: &'a Bump,
    pub arguments: Vec<&'a [u8]>,
}

impl<'a> Tokens<'a> {
    pub fn new(arena: &'a Bump) -> Self {
        Self { rest: &[], name: &[], arena, arguments: Vec::new() }
    }

    pub fn start_line(&mut self, line: &'a [u8]) {
        self.rest = line;
    }

    fn take_until(&mut self, stops: &[u8]) -> &'a [u8] {
        let end = self.rest.iter().position(|byte| stops.contains(byte)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken.trim_ascii()
    }

    fn take(&mut self, mark: u8) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(&[mark]).map(|rest| self.rest = rest).is_some()
    }

    pub fn next(&mut self) -> Result<Option<Token<'a>>, Unreadable> {
        while self.take(b';') {}
        if self.rest.is_empty() || self.take(b'#') {
            return Ok(None);
        }
        if self.take(b'@') {
            self.rest = self.rest.trim_ascii_start();
            self.name = &[];
            return Ok(Some(Token::Stamp(self.take_until(b" \t;"))));
        }
        self.arguments.clear();
        if !self.rest.starts_with(b"(") {
            self.name = self.take_until(b" \t;(@#");
        }
        if self.name.is_empty() || !self.name.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        {
            return Err(Unreadable::new("the line is not in MonPoly's format: expected `@STAMP` or `NAME(...)`"));
        }
        if self.take(b'(') && !self.take(b')') {
            self.read_arguments()
                .ok_or_else(|| Unreadable::new("an event's arguments are not closed on their line"))?;
        }
        Ok(Some(Token::Event(self.name)))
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

    fn quoted(&mut self) -> Option<&'a [u8]> {
        let mut text = bumpalo::collections::Vec::new_in(self.arena);
        loop {
            match *self.rest.split_off_first()? {
                b'"' => return Some(text.into_bump_slice()),
                b'\\' => text.push(*self.rest.split_off_first()?),
                byte => text.push(byte),
            }
        }
    }
}
