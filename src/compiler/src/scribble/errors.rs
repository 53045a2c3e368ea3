//! Says why a part of a `.scr` file cannot be read.

use pest::Parser as _;
use pest::error::{Error, ErrorVariant, InputLocation};
use tracemon_grammar::scribble::{Parser, Rule};

use crate::diagnostic::{Diagnostics, alternatives};
use crate::source::Span;

/// The words that start a statement or a declaration.
const OPENERS: &str = "module import type data sig aux explicit global local choice rec continue do par interruptible";

pub(super) fn position(error: &Error<Rule>) -> usize {
    match error.location {
        InputLocation::Pos(at) | InputLocation::Span((at, _)) => at,
    }
}

/// The word or the character at the start of `text`.
fn token(text: &str) -> &str {
    let word = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    &text[..text.ceil_char_boundary(word.clamp(1, 40).min(text.len()))]
}

/// Reports why the text from the start of `broken` on is no `wanted`.
pub(super) fn report(wanted: Rule, text: &str, broken: Span, diagnostics: &mut Diagnostics) {
    let rest = &text[broken.start as usize..];
    // An error of pest copies its line, which may be the whole file. The mistake is at the latest in the next token.
    let near = &rest[..rest.floor_char_boundary((broken.end - broken.start) as usize + 2000)];
    let (at, tried) = match Parser::parse(wanted, near) {
        Err(ref error @ Error { variant: ErrorVariant::ParsingError { ref positives, .. }, .. }) => {
            (position(error), positives.clone())
        }
        _ => (0, vec![wanted]),
    };
    let (before, after) = rest.split_at(at);
    let found = token(after);
    let place = |start: usize, length: usize| Span {
        file: broken.file,
        start: broken.start + start as u32,
        end: broken.start + (start + length) as u32,
    };
    if let Some((_, end)) = [("/*", "*/"), ("(*", "*)")].into_iter().find(|marks| after.starts_with(marks.0)) {
        diagnostics.fault("syntax", place(at, 2), "this comment is never closed").help(format!("end it with `{end}`"));
        return;
    } else if found == "\"" && tried.contains(&Rule::string) {
        diagnostics.fault("syntax", place(at, 1), "this string is not closed on its line");
        return;
    }

    let mut phrases: Vec<String> = tried.iter().filter_map(|&rule| phrase(rule)).collect();
    phrases.sort();
    phrases.dedup();
    let expected = alternatives(&phrases);
    // What is missing at the end of a line is shown there, and not at the next line's first word.
    let end = before.trim_end().len();
    let is_cut_short = found.is_empty() || tried.contains(&Rule::semicolon) && before[end..].contains('\n');
    let span = if is_cut_short { place(end, 0) } else { place(at, found.len()) };
    let shown = if found.is_empty() { "the end of the file".into() } else { format!("`{found}`") };
    let diagnostic = diagnostics.fault("syntax", span, format!("expected {expected}, but found {shown}"));

    let is_reserved = Parser::parse(Rule::reserved, found).is_ok();
    let is_label = after[found.len()..].starts_with('(');
    if at == 0 && found == "protocol" && wanted == Rule::declaration {
        diagnostic.help("a protocol starts with `global protocol` or `local protocol`");
    } else if is_reserved && (is_label || tried.contains(&Rule::name)) {
        diagnostic.help(format!("`{found}` is a keyword, so it cannot be a name"));
    } else if at > 0 && Parser::parse(Rule::reserved, token(rest)).is_ok() && rest[token(rest).len()..].starts_with('(')
    {
        diagnostic.help(format!("`{}` is a keyword, so it cannot be a label", token(rest)));
    } else if !found.is_ascii() {
        diagnostic.help("outside strings and comments, Scribble is ASCII");
    } else if found == ";" && at == 0 {
        diagnostic.help("a block takes no `;` after it");
    } else if !is_cut_short {
        let keywords: Vec<String> = tried.iter().filter_map(|&rule| keyword(rule)).collect();
        if !OPENERS.split(' ').any(|word| word == token(rest)) && !before.contains('(') {
            diagnostic.suggest(token(rest), OPENERS.split(' '));
        }
        diagnostic.suggest(found, keywords.iter().map(String::as_str));
    }
}

fn keyword(rule: Rule) -> Option<String> {
    let rule = match rule {
        Rule::sender => Rule::k_from,
        Rule::receivers => Rule::k_to,
        Rule::alias => Rule::k_as,
        Rule::role => Rule::k_role,
        _ => rule,
    };
    format!("{rule:?}").strip_prefix("k_").map(String::from)
}

/// What to call `rule`, unless it is too rare to be worth a mention.
fn phrase(rule: Rule) -> Option<String> {
    let phrase = match rule {
        Rule::k_connect | Rule::k_request | Rule::k_accept | Rule::at_sign | Rule::dot | Rule::colon => return None,
        Rule::declaration => "`module`, `import`, a type or a protocol",
        Rule::statement => "a statement",
        Rule::interrupt | Rule::message | Rule::argument => "a message",
        Rule::parameter => "`type` or `sig`",
        Rule::name | Rule::path | Rule::schema | Rule::player | Rule::element | Rule::call | Rule::scope => "a name",
        Rule::string => "a string",
        Rule::block | Rule::interrupts | Rule::open_brace => "`{`",
        Rule::payload | Rule::open_paren => "`(`",
        Rule::close_paren => "`)`",
        Rule::open_angle => "`<`",
        Rule::close_angle => "`>`",
        Rule::comma => "`,`",
        Rule::semicolon => "`;`",
        _ => return keyword(rule).map(|word| format!("`{word}`")),
    };
    Some(phrase.into())
}
