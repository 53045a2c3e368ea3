//! Makes a half-written declaration whole enough for the real parser, so that no second, forgiving one is needed.

use std::ops::Range;

use pest::Parser as _;
use pest::error::InputLocation;
use tracemon_compiler::syntax::Declaration;
use tracemon_grammar::mon::{Parser, Rule};

use crate::lex::Language::Mon;
use crate::lex::{self, Class, Token};

/// What a sentence, a statement or a declaration may still lack after a name.
const ENDINGS: [&str; 17] = [
    "",
    " _",
    " next _",
    " require _",
    " per 1s",
    " = 0",
    " {}",
    " to _",
    ": int",
    " at 1 \"\"\"\n\"\"\"",
    " _ per 1s",
    " expect _",
    " as _ assert _",
    " of _ as _ assert _",
    " { _ }",
    " \"\"\"\n\"\"\"",
    ":1 \"\"\"\n\"\"\"",
];

/// The text from one declaration's keyword to the next one's.
#[derive(Clone, Copy)]
pub struct Chunk<'t> {
    pub start: usize,
    pub text: &'t str,
}

/// A keyword at the very start of a line begins a declaration even if brackets are open, as the parser has it when it goes
/// on after an error.
pub fn chunks(text: &str) -> Vec<Chunk<'_>> {
    let (mut starts, mut depth, mut last) = (Vec::new(), 0_usize, ("", 0));
    for Token { class, text: word, place } in Mon.tokens(text) {
        let space = &text[last.1..place.start];
        let is_apart = depth == 0 && (["", ";", "}"].contains(&last.0) || space.contains('\n'));
        let may_start = class == Class::Word && (is_apart || space.ends_with('\n') && word != "var");
        if may_start && Parser::parse(Rule::declaration_word, word).is_ok() {
            starts.push(place.start);
            depth = 0;
        }
        depth =
            (depth + usize::from(["(", "{"].contains(&word))).saturating_sub(usize::from([")", "}"].contains(&word)));
        last = (word, place.end);
    }
    starts.push(text.len());
    starts.windows(2).map(|pair| Chunk { start: pair[0], text: &text[pair[0]..pair[1]] }).collect()
}

/// Where the parser gives up on a declaration.
pub fn failure(text: &str) -> usize {
    match Parser::parse(Rule::item, text).map_err(|error| error.location) {
        Err(InputLocation::Pos(at) | InputLocation::Span((at, _))) => at,
        Ok(_) => text.len(),
    }
}

impl<'t> Chunk<'t> {
    pub fn word(&self, number: usize) -> &'t str {
        Mon.tokens(self.text).nth(number).map_or("", |token| token.text)
    }

    pub fn keyword(&self) -> &'t str {
        self.word(0)
    }

    /// As much of the declaration as can be saved, with every name where it stands in the file.
    pub fn recovered(&self, file: u32) -> Option<Vec<Declaration>> {
        let (text, at) = (self.text, failure(self.text));
        let line = |at: usize| {
            text[..at].rfind('\n').map_or(0, |feed| feed + 1)
                ..text[at..].find('\n').map_or(text.len(), |feed| at + feed)
        };
        // The parser mostly stumbles on the first token after the unfinished line.
        let last = Mon.tokens(&text[..at]).filter(|token| token.class != Class::Comment).last()?.place;
        let replaced = |place: Range<usize>, by: &str| {
            [&text[..place.start], by, &" ".repeat(place.len() - by.len()), &text[place.end..]].concat()
        };
        let room = last.end..at;
        let filled =
            ENDINGS.iter().filter(|ending| ending.len() < room.len()).map(|ending| replaced(room.clone(), ending));
        let blanked = [line(last.start), line(at)].map(|line| replaced(line, ""));
        let has_more = Mon.tokens(&text[at..]).any(|token| token.class == Class::Word);
        let whole = filled.chain(blanked).filter(|_| has_more).map(|text| closed(&text));
        let cut = [last.end, last.start, line(last.start).start].into_iter().flat_map(|end| ended(&text[..end], ""));
        whole.chain(cut).find_map(|text| parsed(self.start, file, &text))
    }
}

/// The declaration that starts with `head`, which ends at the cursor. As much of the text `after` it is kept as fits,
/// for the states and variables that it declares.
pub fn around(start: usize, file: u32, head: &str, after: &str) -> Option<Vec<Declaration>> {
    let words: Vec<&str> = Mon.tokens(head).map(|token| token.text).collect();
    let lacking = match words[..] {
        [.., "(" | ",", _, "in", _] if !after.trim_start().starts_with(':') => Some(": _"),
        [.., "list" | "set" | "map", "<", _] if !after.trim_start().starts_with(['>', ',']) => Some(">"),
        _ => None,
    };
    if let Some(whole) = lacking.and_then(|lacking| around(start, file, &format!("{head}{lacking}"), after)) {
        return Some(whole);
    }
    let (line, later) = after.split_at(after.find('\n').unwrap_or(after.len()));
    // In a string, the cursor is in a hole.
    let quote =
        Mon.tokens(head).last().filter(|last| last.class == Class::Text).map(|last| format!("}}{}", &last.text[..1]));
    // The grammar takes a string that is not closed, but a `source` is then built without that declaration.
    let is_closed = quote.as_ref().is_none_or(|quote| line.contains(&quote[1..]));
    let whole = [format!("{head}{after}"), format!("{head}}}{after}")].map(|text| closed(&text));
    let head = format!("{head}{}", quote.unwrap_or_default());
    // What the line has opened before the cursor, it may close after it.
    let tails = [format!("{line}{later}"), later.into(), format!("}}{later}"), String::new()];
    let mut recovered = whole.into_iter().filter(|_| is_closed).chain(tails.iter().flat_map(|tail| ended(&head, tail)));
    recovered.find_map(|text| parsed(start, file, &text))
}

/// `head` with its parentheses closed, each ending that it may lack, and `tail`.
fn ended(head: &str, tail: &str) -> Vec<String> {
    let tokens: Vec<Token> = Mon.tokens(head).collect();
    let open = lex::open_brackets(&tokens);
    let inner: String =
        open.iter().rev().take_while(|bracket| bracket.text != "{").map(|bracket| closer(bracket)).collect();
    ENDINGS.iter().map(|ending| closed(&format!("{head}{inner}{ending}{tail}"))).collect()
}

/// `text` with all its brackets closed.
fn closed(text: &str) -> String {
    let tokens: Vec<Token> = Mon.tokens(text).collect();
    format!("{text}\n{}", lex::open_brackets(&tokens).iter().rev().map(|bracket| closer(bracket)).collect::<String>())
}

fn closer(bracket: &Token) -> char {
    match bracket.text {
        "(" => ')',
        "[" => ']',
        _ => '}',
    }
}

/// The first declaration of `text` with those that it holds, as if that stood at `start` in `file`.
fn parsed(start: usize, file: u32, text: &str) -> Option<Vec<Declaration>> {
    Parser::parse(Rule::item, text).ok()?;
    let mut all = tracemon_compiler::declarations(file, &(" ".repeat(start) + text));
    all.truncate(1 + all.iter().skip(1).take_while(|each| each.source.is_some()).count());
    Some(all).filter(|all| !all.is_empty())
}
