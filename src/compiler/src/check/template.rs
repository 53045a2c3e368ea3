//! From the text of a template to its pieces.

use tracemon_runtime::read::field;
use tracemon_runtime::template::{Regex, Stop};

use super::Checker;
use super::names::declared;
use crate::automata::{Fill, Piece, Type, Variable, tuned};
use crate::source::Span;
use crate::syntax::{Field, Name, Str, Template};

/// The most `{...}` in one shape. Each may be a loop within the last in the generated code.
const MAX_HOLES: usize = 100;
const MAX_PIECES: usize = 1000;

/// What a template is for, which decides what its ends mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Whole,
    Prefix,
    /// Its leading whitespace counts.
    Continuation,
    /// It is a fragment that becomes a regular expression, so it can fill no field.
    Pattern,
}

/// A shape, as its templates are added.
pub struct Draft<'a> {
    pub fields: &'a [Variable],
    /// The same, as they are declared.
    written: &'a [Field],
    pub pieces: Vec<Piece>,
    pub fills: Vec<Option<(Fill, Span)>>,
    holes: usize,
}

impl<'a> Draft<'a> {
    pub fn new(fields: &'a [Variable], written: &'a [Field]) -> Self {
        Self { fields, written, pieces: Vec::new(), fills: vec![None; fields.len()], holes: 0 }
    }

    /// If the template of `key` is just one `str`, that field is read as if by name: with the whitespace around it.
    pub fn keep_whole_value(&mut self, key: usize) {
        let last = self.pieces.iter().filter(|piece| piece.captures()).count().wrapping_sub(1);
        if let [.., Piece::Cell(_), Piece::Rest { captures: captures @ true }, Piece::End] = &mut self.pieces[..] {
            *captures = false;
            let is_its = |fill: &&mut (Fill, Span)| matches!(fill.0, Fill::Text { capture, .. } if capture == last);
            self.fills.iter_mut().flatten().filter(is_its).for_each(|fill| fill.0 = Fill::Key(key));
        }
    }

    fn push_char(&mut self, c: char, any_case: bool) {
        let mut buffer = [0; 4];
        let text = c.encode_utf8(&mut buffer);
        match self.pieces.last_mut() {
            Some(Piece::Blanks { .. }) if c == ' ' || c == '\t' => {}
            _ if c == ' ' || c == '\t' => self.pieces.push(Piece::Blanks { gives_back: false }),
            _ if any_case && !c.is_ascii() && (c.is_lowercase() || c.is_uppercase()) => {
                self.holes += 1;
                self.pieces.push(Piece::Regex {
                    pattern: text.to_string(),
                    any_case,
                    captures: false,
                    is_filter: false,
                });
            }
            Some(Piece::Literal { bytes, any_case: last }) if *last == any_case => bytes.extend(text.bytes()),
            _ => self.pieces.push(Piece::Literal { bytes: text.bytes().collect(), any_case }),
        }
    }
}

impl Checker<'_> {
    /// Adds the pieces of a template or a fragment, as they are written.
    pub fn pieces(&mut self, template: &Template, any_case: bool, purpose: Use, draft: &mut Draft) -> Option<()> {
        let (string, mut at) = (&template.text, 0);
        while let Some(c) = string.text[at..].chars().next() {
            let rest = &string.text[at + c.len_utf8()..];
            match c {
                '{' if !rest.starts_with('{') => at = self.hole(string, any_case, purpose, at, draft)?,
                '}' if !rest.starts_with('}') => {
                    return self.fail(string.span_of(at, at + 1), "this `}` closes nothing", "a brace is written `}}`");
                }
                _ => {
                    draft.push_char(c, any_case);
                    at += c.len_utf8() + usize::from(matches!(c, '{' | '}'));
                }
            }
        }
        if draft.holes > MAX_HOLES || draft.pieces.len() > MAX_PIECES {
            let message = format!("a shape may have at most {MAX_HOLES} holes, and {MAX_PIECES} words and spaces");
            return self.fail(string.span, message, "let `{_}` stand for what no rule needs");
        }
        Some(())
    }

    pub fn template(&mut self, template: &Template, purpose: Use, draft: &mut Draft) -> Option<()> {
        let first = draft.pieces.len();
        self.pieces(template, template.any_case, purpose, draft)?;
        let mut pieces = draft.pieces.split_off(first);
        let is_blank = |piece: &mut Piece| matches!(piece, Piece::Blanks { .. });
        if purpose != Use::Continuation && pieces.first_mut().is_some_and(is_blank) {
            pieces.remove(0);
        }
        let ends_in_blank = pieces.pop_if(is_blank).is_some();
        pieces.extend(if purpose == Use::Prefix {
            ends_in_blank.then_some(Piece::BlanksOrEnd)
        } else {
            Some(Piece::End)
        });
        draft.pieces.extend(tuned(pieces));
        Some(())
    }

    /// Reads the `{...}` at `open`. Returns the position after it.
    fn hole(&mut self, string: &Str, any_case: bool, purpose: Use, open: usize, draft: &mut Draft) -> Option<usize> {
        fn word_at(text: &str) -> (&str, &str) {
            text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
        }
        let (name, after) = word_at(&string.text[open + 1..]);
        let word = string.span_of(open + 1, open + 1 + name.len());
        let written = after.strip_prefix(":/").and_then(|after| after.split_once("/}"));
        let named = after.strip_prefix(':').map(word_at).filter(|(fragment, _)| self.is_fragment(fragment));
        let (regex, rest) = match (
            after.strip_prefix('}'),
            written,
            named.and_then(|it| Some((it.0, it.1.strip_prefix('}')?))),
        ) {
            (Some(rest), ..) if !name.is_empty() => (None, rest),
            (_, Some((regex, rest)), _) if !name.is_empty() => {
                (Some(self.with_fragments(regex, string.span_of(open, string.text.len() - rest.len()))?), rest)
            }
            (.., Some((fragment, rest))) if !name.is_empty() => {
                let start = open + name.len() + 2;
                (
                    Some(self.fragment_pattern(&Name {
                        text: fragment.into(),
                        span: string.span_of(start, start + fragment.len()),
                    })?),
                    rest,
                )
            }
            _ => {
                let help = "write `{field}`, `{_}`, `{field:/regex/}` or `{field:FRAGMENT}`; a brace is written `{{`, and a type goes with the field";
                return self.fail(string.span_of(open, open + 1 + name.len()), "this `{` starts no field", help);
            }
        };
        let (end, regex) = (string.text.len() - rest.len(), regex.as_deref());
        let name = Name { text: name.into(), span: string.span_of(open, end) };
        if regex.is_none() && self.is_fragment(&name.text) && draft.fields.iter().all(|field| field.name != name.text) {
            let expand =
                |this: &mut Self, inner: &Template| this.pieces(inner, any_case || inner.any_case, purpose, draft);
            return self.in_fragment(&Name { span: word, ..name }, expand).map(|()| end);
        } else if purpose == Use::Pattern && name.text != "_" {
            let message =
                format!("`{}` stands in a fragment that is used within a field or a regular expression", name.text);
            return self.fail(name.span, message, "there a fragment can hold only `{_}` and other fragments");
        }
        if let Some(Err(problem)) = regex.map(|regex| Regex::new(regex, any_case)) {
            return self.fail(name.span, "this regular expression does not compile", problem);
        }
        draft.holes += 1;
        let is_dropped =
            name.text == "_" || name.text == "time" && draft.fields.iter().all(|field| field.name != "time");
        let field = if is_dropped { None } else { Some(self.own_field(&name, word, draft)?) };
        let dropped = if name.text == "_" { &Type::Str } else { &Type::Time };
        let (capture, captures) = (draft.pieces.iter().filter(|piece| piece.captures()).count(), field.is_some());
        let pattern =
            |pattern: &str| Piece::Regex { pattern: pattern.into(), any_case, captures, is_filter: regex.is_some() };
        let text = Fill::Text { capture, any_case };
        let (piece, fill) = match (regex, field.map_or(dropped, |field| &draft.fields[field].ty)) {
            (_, ty) if self.program.is_array(ty) => {
                return self.fail(
                    name.span,
                    "a list takes the whole value of a key",
                    format!("write `\"PATH[]\": \"{{{}}}\"`", name.text),
                );
            }
            (Some(regex), _) => (pattern(regex), text),
            (_, Type::Int | Type::Range(..)) => (Piece::Int, Fill::Digits(capture)),
            (_, Type::Time) => (Piece::Time { gives_back: false, captures }, Fill::Stamp(capture)),
            (_, Type::Optional(ty)) if let Some(own) = self.pattern_of(ty) => {
                (pattern(&format!("{own}|{}", field::NONE)), text)
            }
            (_, ty @ (Type::Hex | Type::Float | Type::Duration)) => (pattern(&self.pattern_of(ty)?), text),
            (_, Type::Bool) => (words(field::BOOL.map(String::from).into(), any_case), text),
            (_, Type::Symmetric(_)) if self.reads_names => {
                (Piece::Regex { pattern: r"[^ \t]+".into(), any_case, captures, is_filter: true }, text)
            }
            (_, Type::Enum(id) | Type::Symmetric(id)) => {
                (words(self.program.enums[id.0].values.clone(), any_case), text)
            }
            _ => (Piece::Shortest { stop: Stop::Anywhere, captures }, text),
        };
        draft.pieces.push(piece);
        field.into_iter().for_each(|field| draft.fills[field] = Some((fill.clone(), name.span)));
        Some(end)
    }

    /// A regular expression for the values of a type, if they have a form of their own.
    fn pattern_of(&self, ty: &Type) -> Option<String> {
        Some(match ty {
            Type::Int | Type::Range(..) => "[+-]?[0-9]+".into(),
            Type::Hex => field::HEX.into(),
            Type::Float => field::FLOAT.into(),
            Type::Duration => field::DURATION.into(),
            Type::Bool => field::BOOL.join("|"),
            Type::Enum(id) => self.program.enums[id.0].values.join("|"),
            _ => return None,
        })
    }

    /// The number of a field that the shape has not filled yet. `word` is the name without the braces around it.
    pub fn own_field(&mut self, Name { text, span }: &Name, word: Span, draft: &Draft) -> Option<usize> {
        self.refer(&Name { text: text.clone(), span: word }, |_| {
            declared(draft.written.iter().map(|it| &it.name), &[])
        });
        let Some(field) = draft.fields.iter().position(|field| field.name == *text) else {
            if self.program.shapes[self.source].prefix_fields.iter().any(|field| field.name == *text) {
                return self.fail(*span, format!("`{text}` is a field of the prefix"), "only the prefix fills it");
            }
            let diagnostic = self.error(*span, format!("there is no field `{text}` to fill"));
            diagnostic.help("declare it in the parentheses, or drop the text with `{_}`");
            diagnostic.suggest(text, draft.fields.iter().map(|field| field.name.as_str()));
            return None;
        };
        if let Some((_, first)) = draft.fills[field] {
            let diagnostic = self.error(*span, format!("the shape fills `{text}` twice")).related(first, "first here");
            diagnostic.help("fill two fields, and compare them in the rule");
            return None;
        }
        Some(field)
    }
}

/// One of `words`. If one starts with another, both may have to be tried.
fn words(mut words: Vec<String>, any_case: bool) -> Piece {
    let mut sorted: Vec<String> =
        words.iter().map(|word| if any_case { word.to_lowercase() } else { word.clone() }).collect();
    sorted.sort();
    if !sorted.windows(2).any(|pair| pair[1].starts_with(&pair[0])) {
        return Piece::Words { words, any_case };
    }
    words.sort_by_key(|word| std::cmp::Reverse(word.len()));
    Piece::Regex { pattern: words.join("|"), any_case, captures: true, is_filter: false }
}
