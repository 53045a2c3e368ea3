//! A text that a regular expression matches, for writing a record that has its shape.

use regex_syntax::hir::{Class, Hir, HirKind};

/// A short text, by the first alternative of each choice. Word boundaries and anchors are not looked at.
pub fn example(pattern: &str) -> String {
    regex_syntax::ParserBuilder::new().utf8(false).build().parse(pattern).map(|hir| text(&hir)).unwrap_or_default()
}

fn text(hir: &Hir) -> String {
    match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => String::new(),
        HirKind::Literal(literal) => String::from_utf8_lossy(&literal.0).into(),
        HirKind::Class(class) => {
            let ranges: Vec<(char, char)> = match class {
                Class::Unicode(class) => class.iter().map(|range| (range.start(), range.end())).collect(),
                Class::Bytes(class) => class.iter().map(|range| (range.start().into(), range.end().into())).collect(),
            };
            let plain = "x0 ".chars().find(|c| ranges.iter().any(|range| (range.0..=range.1).contains(c)));
            plain.or(ranges.first().map(|range| range.0)).into_iter().collect()
        }
        HirKind::Repetition(repetition) => text(&repetition.sub).repeat(repetition.min as usize),
        HirKind::Capture(capture) => text(&capture.sub),
        HirKind::Concat(parts) => parts.iter().map(text).collect(),
        HirKind::Alternation(choices) => text(&choices[0]),
    }
}
