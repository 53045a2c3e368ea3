//! Places as an editor counts them: lines from 0, and columns in UTF-16 code units.

use serde::{Deserialize, Serialize};
use tracemon_compiler::{Sources, Span};

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub struct Position {
    line: usize,
    character: usize,
}

#[derive(Serialize)]
pub struct Range {
    start: Position,
    end: Position,
}

impl Position {
    /// The nearest place in `text`, in bytes.
    pub fn offset(self, text: &str) -> usize {
        let start: usize = text.split_inclusive('\n').take(self.line).map(str::len).sum();
        let (line, mut units) = (text[start..].lines().next().unwrap_or_default(), 0);
        let is_there = |(_, c): &(usize, char)| {
            units += c.len_utf16();
            units > self.character
        };
        start + line.char_indices().find(is_there).map_or(line.len(), |found| found.0)
    }
}

pub fn range(sources: &Sources, span: Span) -> Range {
    let text = &sources.files[span.file as usize].text;
    let position = |offset: u32| {
        let before = &text[..text.floor_char_boundary(offset as usize)];
        let line = sources.line(Span { start: offset, ..span }) as usize - 1;
        Position { line, character: before.rsplit('\n').next().unwrap_or_default().encode_utf16().count() }
    };
    Range { start: position(span.start), end: position(span.end) }
}
