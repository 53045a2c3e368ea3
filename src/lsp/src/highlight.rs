//! Semantic tokens. They cover comments, strings and keywords too, so an editor needs no grammar of its own.

use super::index::Kind;
use super::lex::Class;
use super::workspace::Analysis;

pub const TYPES: [&str; 13] = [
    "comment",
    "string",
    "number",
    "keyword",
    "event",
    "property",
    "function",
    "enumMember",
    "class",
    "type",
    "variable",
    "parameter",
    "namespace",
];
pub const MODIFIERS: [&str; 2] = ["declaration", "readonly"];

/// A position among [`TYPES`], and a bit for each of the [`MODIFIERS`].
type Paint = Option<(u8, u8)>;

fn paint(name: &str, modifiers: u8) -> Paint {
    Some((TYPES.iter().position(|each| *each == name)? as u8, modifiers))
}

fn type_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Event => "event",
        Kind::Field => "property",
        Kind::Rule | Kind::Feature | Kind::Function => "function",
        Kind::State | Kind::Value => "enumMember",
        Kind::Process => "class",
        Kind::Type => "type",
        Kind::Constant | Kind::Variable => "variable",
        Kind::Parameter => "parameter",
        Kind::Module => "namespace",
        Kind::Keyword => "keyword",
    }
}

/// Five numbers for each token, as the protocol has them. Names are painted over the rest, since one may stand in a
/// string or be spelled like a keyword.
pub fn tokens(analysis: &Analysis) -> Vec<usize> {
    let (text, language) = (analysis.text(), analysis.language);
    let mut paints: Vec<Paint> = vec![None; text.len()];
    for token in language.tokens(text) {
        paints[token.place].fill(match token.class {
            Class::Comment => paint("comment", 0),
            Class::Text => paint("string", 0),
            Class::Number => paint("number", 0),
            Class::Word if language.keywords().iter().any(|word| word == token.text) => paint("keyword", 0),
            Class::Word | Class::Mark => None,
        });
    }
    for (span, symbol) in analysis.index.mentions(analysis.file) {
        let modifiers = u8::from(symbol.span == Some(span)) | u8::from(symbol.kind == Kind::Constant) << 1;
        let place = paints.get_mut(span.start as usize..span.end as usize).unwrap_or_default();
        place.fill(paint(type_of(symbol.kind), modifiers));
    }

    let (mut data, mut last, mut start) = (Vec::new(), (0, 0), 0);
    for (number, line) in text.split('\n').enumerate() {
        let (chars, mut column): (Vec<_>, _) =
            (line.char_indices().map(|(at, c)| (paints[start + at], c)).collect(), 0);
        for run in chars.chunk_by(|one, next| one.0 == next.0) {
            let len: usize = run.iter().map(|(_, c)| c.len_utf16()).sum();
            if let Some((kind, modifiers)) = run[0].0 {
                data.extend([
                    number - last.0,
                    column - if number == last.0 { last.1 } else { 0 },
                    len,
                    kind.into(),
                    modifiers.into(),
                ]);
                last = (number, column);
            }
            column += len;
        }
        start += line.len() + 1;
    }
    data
}
