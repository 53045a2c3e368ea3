//! Turns pest's list of the rules that it tried into a sentence.

use pest::error::{Error, ErrorVariant, InputLocation};
use tracemon_grammar::mon::Rule;

use super::node::{Origin, too_deep};
use crate::diagnostic::{Diagnostics, alternatives};
use crate::source::Span;

/// The keywords that start a declaration.
pub(super) const DECLARATION_WORDS: &str = "use const enum type format prefix timestamps columns ignore continuation strict \
    event rule test var process property feature source envelope records reorder fn record fragment";

/// Reports `error`, which pest found in `text`. Returns its position.
pub(super) fn report(error: &Error<Rule>, text: &str, origin: Origin, diagnostics: &mut Diagnostics) -> usize {
    let (InputLocation::Pos(at) | InputLocation::Span((at, _))) = error.location;
    let ErrorVariant::ParsingError { positives, .. } = &error.variant else {
        too_deep(origin.span(at, at), diagnostics);
        return at;
    };
    if let Some(span) = unclosed_string(&text[..at], origin) {
        diagnostics
            .error(span, "this string is not closed on its line")
            .help("a string cannot go on over several lines");
        return at;
    }
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let rest = &text[at..];
    let word = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
    let found = if word.is_empty() { &rest[..rest.chars().next().map_or(0, char::len_utf8)] } else { word };

    let mut expected: Vec<String> = Vec::new();
    for phrase in positives.iter().filter_map(|&rule| describe(rule)) {
        if !expected.contains(&phrase) {
            expected.push(phrase);
        }
    }
    let keywords: Vec<String> = positives.iter().flat_map(|&rule| words(rule)).collect();
    let wanted = alternatives(&expected);
    let (span, found) = match (found, origin) {
        ("", Origin::Message(..)) => (origin.span(at, at), "the end of the message".into()),
        ("", _) => (origin.span(text.trim_end().len(), text.trim_end().len()), "the end of the file".into()),
        _ => (origin.span(at, at + found.len()), format!("`{}`", &found[..found.floor_char_boundary(40)])),
    };
    let diagnostic = diagnostics.error(span, format!("expected {wanted}, but found {found}"));
    diagnostic.suggest(word, keywords.iter().map(String::as_str));
    let habit = [
        ("\"\"\"", "triple quotes are for the trace of a `test`; a long template is several strings in a row"),
        ("#", "a comment starts with `//`"),
        ("/*", "a comment starts with `//`"),
        ("!", "negation is written `not`"),
        ("=", "a comparison is written `==`, and a field's value `field: value`"),
        ("\u{201c}", "a string takes straight quotes"),
        ("within", "`within` follows `expect E`, `forbid E` or `require E`; in a state, use `on timeout D`"),
    ];
    let instead = match word {
        _ if positives.contains(&Rule::k_at) && rest.starts_with("\"\"\"") => {
            Some("say where it fails: `at LINE`, or `at end`")
        }
        _ if positives.contains(&Rule::k_until) && text[..at].trim_end().ends_with("never") => {
            Some("in a property, write `always not ...`")
        }
        "or" if positives.contains(&Rule::bar) => Some("a choice of events is written `a | b`"),
        "seconds" | "minutes" | "hours" | "ms" | "s" => {
            Some("a duration has no space before its unit, as in `5s`, `250ms` or `2m`")
        }
        _ if positives.contains(&Rule::declaration)
            && word.starts_with(|c: char| c.is_ascii_digit())
            && text[..at].trim().is_empty() =>
        {
            Some("if this is a trace, name the .mon file before it")
        }
        _ => habit.into_iter().find(|(start, _)| rest.starts_with(start)).map(|habit| habit.1),
    };
    instead.into_iter().for_each(|help| _ = diagnostic.help(help));
    at
}

/// The first string that is left open on one of the whole lines of `text`. What follows it is no use to report.
fn unclosed_string(text: &str, origin: Origin) -> Option<Span> {
    let mut start = 0;
    for line in text.split_inclusive('\n').take_while(|line| line.ends_with('\n') && !line.contains("\"\"\"")) {
        if let (_, Some(quote)) = crate::source::scan_line(line) {
            return Some(origin.span(start + quote, start + line.trim_end().len()));
        }
        start += line.len();
    }
    None
}

/// The keywords that `rule` can start with.
fn words(rule: Rule) -> Vec<String> {
    let words = match rule {
        Rule::declaration | Rule::declaration_word => DECLARATION_WORDS,
        Rule::member => "never after before at follows over var state on const fn",
        Rule::piece => "var state on do defer const fn",
        _ => return format!("{rule:?}").strip_prefix("k_").map(String::from).into_iter().collect(),
    };
    words.split(' ').map(String::from).collect()
}

/// What to call `rule`, or `None` for one that could go on almost anywhere and is not worth a mention.
fn describe(rule: Rule) -> Option<String> {
    let mark = match rule {
        Rule::open_paren => "(",
        Rule::close_paren => ")",
        Rule::open_brace | Rule::block => "{",
        Rule::close_brace => "}",
        Rule::close_bracket => "]",
        Rule::close_angle => ">",
        Rule::comma => ",",
        Rule::colon => ":",
        Rule::bar => "|",
        Rule::arrow => "->",
        Rule::equals => "=",
        Rule::add_to => "+=",
        Rule::take_from => "-=",
        Rule::through => "..=",
        Rule::up_to => "..",
        _ => "",
    };
    let phrase = match rule {
        _ if !mark.is_empty() => return Some(format!("`{mark}`")),
        Rule::declaration | Rule::declaration_word => "a declaration",
        Rule::member => "a sentence, `var`, `state` or `on`",
        Rule::piece => "`var`, `state`, `on`, `do` or `defer`",
        Rule::claim => "`property` or `rule`",
        Rule::handler => "a handler",
        Rule::formula | Rule::temporal_operand => "a value",
        Rule::party | Rule::action | Rule::parameter => "a name",
        Rule::statement => "a statement",
        Rule::expr | Rule::operand | Rule::amount | Rule::factor | Rule::number | Rule::duration => "a value",
        Rule::pattern | Rule::term | Rule::atom => "an event",
        Rule::ty => "a type",
        Rule::name => "a name",
        Rule::key => "a key",
        Rule::shape | Rule::template => "a template in quotes",
        Rule::signed => "a number",
        Rule::string => "a string",
        Rule::trace => "a trace in `\"\"\"`",
        _ => {
            return format!("{rule:?}")
                .strip_prefix("k_")
                .filter(|word| !["not", "symmetric", "protocol", "each", "strongly", "stale"].contains(word))
                .map(|word| format!("`{word}`"));
        }
    };
    Some(phrase.into())
}
