//! Decodes one chunk.

use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::csv::{self, End};
use super::json;
use super::layout::Kind;
use super::lines::{Line, Lines};
use super::monpoly::{Token, Tokens};
use super::plain::{Picked, Row};
use super::{Decoded, Decoder, Form, Layout, NO_STAMP, Reading, Schema, Stamps, Unreadable, field};
use crate::template::{is_blank, trim, trim_end, trim_start};

/// A record that the rules must hear of: an event, a stamp, or a problem.
pub struct Item<E> {
    /// Counted from 0 within the chunk.
    pub line: u32,
    /// Where the record starts in the chunk.
    pub start: u32,
    /// [`NO_STAMP`] if it has none.
    pub stamp: i64,
    pub event: Option<E>,
}

/// What one chunk holds.
pub struct Batch<E> {
    pub items: Vec<Item<E>>,
    /// The unreadable records, each with the position of its item.
    pub problems: Vec<(usize, Unreadable)>,
    /// The line and the place of each record that is no event.
    pub skipped: Vec<(u32, Range<u32>)>,
    pub records: u64,
    pub line_feeds: u64,
}

/// What one thread keeps from chunk to chunk.
pub struct Scratch {
    arena: Bump,
    stamps: Stamps,
    /// The sizes of the last batch's lists, which the next will be much like.
    sizes: (usize, usize),
}

impl Scratch {
    pub fn new(schema: &Schema) -> Self {
        Self { arena: Bump::new(), stamps: Stamps::new(schema.timestamps.clone()), sizes: (0, 0) }
    }
}

struct Decoding<'a, 'd, D: Decoder> {
    decoder: &'d D,
    schema: &'d Schema,
    chunk: &'a [u8],
    reading: Reading<'a>,
    cells: Vec<Option<&'a [u8]>>,
    batch: Batch<D::Event<'a>>,
}

/// Decodes the records of `chunk`.
pub fn decode<'a, D: Decoder>(
    decoder: &D,
    schema: &Schema,
    layout: &Layout,
    chunk: &'a [u8],
    scratch: &'a mut Scratch,
) -> Batch<D::Event<'a>> {
    let Scratch { arena, stamps, sizes } = scratch;
    arena.reset();
    let (items, skipped) = (Vec::with_capacity(sizes.0), Vec::with_capacity(sizes.1));
    let mut decoding = Decoding {
        decoder,
        schema,
        chunk,
        reading: Reading { stamps, arena, stamp: NO_STAMP, rest: 0 },
        cells: vec![None; schema.keys.len()],
        batch: Batch { items, problems: Vec::new(), skipped, records: 0, line_feeds: 0 },
    };
    let lines = Lines::new(chunk);
    let line_feeds = match &layout.0 {
        Kind::Text => decoding.text(lines),
        Kind::Rows { header } => decoding.rows(layout, lines, header.as_deref(), Decoding::plain_row),
        Kind::Columns(columns) => decoding.rows(layout, lines, columns.header.as_deref(), |decoding, record| {
            columns.read(record, &mut decoding.cells, decoding.reading.arena);
            decoding.by_key()
        }),
        Kind::JsonLines(keys) => decoding.json_lines(lines, keys),
        Kind::JsonFreeForm(keys) => decoding.json_free_form(keys),
        Kind::Monpoly => decoding.monpoly(lines),
    };
    let batch = Batch { line_feeds: line_feeds as u64, ..decoding.batch };
    *sizes = (batch.items.len() * 9 / 8, batch.skipped.len() * 9 / 8);
    batch
}

/// Each method that reads a layout returns the number of line feeds in the chunk.
impl<'a, D: Decoder> Decoding<'a, '_, D> {
    #[inline(always)]
    fn add(&mut self, line: usize, place: Range<usize>, decoded: Decoded<D::Event<'a>>) {
        let (line, start) = (line as u32, place.start as u32);
        let stamp = std::mem::replace(&mut self.reading.stamp, NO_STAMP);
        self.batch.records += 1;
        match decoded {
            Ok(Some(event)) => return self.batch.items.push(Item { line, start, stamp, event: Some(event) }),
            Ok(None) if self.schema.strict => {
                self.refuse(Unreadable::new("the record is no event, and the file is `strict`"))
            }
            Ok(None) => {
                self.batch.skipped.push((line, start..place.end as u32));
                if stamp == NO_STAMP {
                    return;
                }
            }
            Err(unreadable) => self.refuse(unreadable),
        }
        self.batch.items.push(Item { line, start, stamp, event: None });
    }

    #[cold]
    fn refuse(&mut self, unreadable: Unreadable) {
        self.batch.problems.push((self.batch.items.len(), unreadable));
    }

    #[inline(always)]
    fn is_dropped(&self, trimmed: &[u8]) -> bool {
        trimmed.is_empty() || self.decoder.ignores(trimmed)
    }

    fn text(&mut self, mut lines: Lines<'a>) -> usize {
        while let Some(line) = lines.next() {
            if self.is_dropped(trim(line.text)) {
                continue;
            }
            let whole = if self.schema.has_continuation { self.join(line, &mut lines) } else { line.text };
            let whole = trim_start(whole);
            let mut record = trim_end(whole);
            let decoded = loop {
                let decoded = self.decoder.text(record, &mut self.reading);
                // `said: {text}` with an empty text leaves a trailing blank, which the template needs after all.
                let has_blank = whole.get(record.len()).is_some_and(|&byte| is_blank(byte));
                if !matches!(decoded, Ok(None)) || !has_blank || record.last().is_some_and(|&byte| is_blank(byte)) {
                    break decoded;
                }
                record = &whole[..record.len() + 1];
            };
            self.add(line.number, line.start..line.end(), decoded);
        }
        lines.feeds_passed()
    }

    /// The record that starts with `first`, with the lines that continue it.
    fn join(&self, first: Line<'a>, lines: &mut Lines<'a>) -> &'a [u8] {
        let without_cr = |line: &'a [u8]| line.strip_suffix(b"\r").unwrap_or(line);
        let (mut joined, mut ahead) = (ArenaVec::new_in(self.reading.arena), lines.clone());
        while let Some(line) = ahead.next() {
            if !self.is_dropped(trim(line.text)) {
                if !self.decoder.continues(trim_end(line.text)) {
                    break;
                }
                if joined.is_empty() {
                    joined.extend_from_slice_copy(without_cr(first.text));
                }
                joined.push(b'\n');
                joined.extend_from_slice_copy(without_cr(line.text));
            }
            *lines = ahead.clone();
        }
        if joined.is_empty() { first.text } else { joined.into_bump_slice() }
    }

    #[inline(always)]
    fn rows(
        &mut self,
        layout: &Layout,
        mut lines: Lines<'a>,
        header: Option<&[u8]>,
        decode: impl Fn(&mut Self, &'a [u8]) -> Decoded<D::Event<'a>>,
    ) -> usize {
        let has_quotes = memchr::memchr(b'"', self.chunk).is_some();
        while let Some(line) = lines.next() {
            let mut record = line.text;
            if has_quotes {
                let End::At(end) = layout.row_end(self.decoder, self.chunk, line.start, line.text) else {
                    self.add(line.number, line.start..line.end(), Err(Unreadable::new(csv::UNCLOSED_QUOTE)));
                    continue;
                };
                lines.skip_through(end);
                record = &self.chunk[line.start..end];
            }
            let is_header = header.is_some_and(|header| trim(header) == trim(record));
            if !csv::is_empty_row(record) && !is_header && !self.decoder.ignores(trim(line.text)) {
                let decoded = decode(self, record);
                self.add(line.number, line.start..line.start + record.len(), decoded);
            }
        }
        lines.feeds_passed()
    }

    #[inline(always)]
    fn plain_row(&mut self, record: &'a [u8]) -> Decoded<D::Event<'a>> {
        let decoded = self.decoder.plain(&mut Row::new(record, self.reading.arena), &mut self.reading);
        if decoded.is_err() {
            self.reading.stamp = NO_STAMP;
        }
        decoded
    }

    /// Decodes the record whose values are in `cells`.
    #[inline]
    fn by_key(&mut self) -> Decoded<D::Event<'a>> {
        if !matches!(self.schema.form, Form::Plain(_)) {
            return self.decoder.keyed(&self.cells, &mut self.reading);
        }
        let mut row = Picked::ByName { keys: &self.schema.keys, cells: &self.cells };
        self.decoder.plain(&mut row, &mut self.reading).inspect_err(|_| self.reading.stamp = NO_STAMP)
    }

    fn json(&mut self, line: usize, place: Range<usize>, keys: &json::Keys) {
        let read = json::read(&self.chunk[place.clone()], keys, &mut self.cells, self.reading.arena);
        let decoded = read.and_then(|()| self.by_key());
        self.add(line, place, decoded);
    }

    fn json_lines(&mut self, mut lines: Lines<'a>, keys: &json::Keys) -> usize {
        for line in lines.by_ref() {
            if !self.is_dropped(trim(line.text)) {
                self.json(line.number, line.start..line.end(), keys);
            }
        }
        lines.feeds_passed()
    }

    fn json_free_form(&mut self, keys: &json::Keys) -> usize {
        let (mut line, mut counted, mut end) = (0, 0, 0);
        loop {
            let start = json::record_start(self.chunk, end);
            line += memchr::memchr_iter(b'\n', &self.chunk[counted..start]).count();
            if start == self.chunk.len() {
                return line;
            }
            (counted, end) = (start, json::record_end(self.chunk, start).unwrap_or(self.chunk.len()));
            if !self.decoder.ignores(trim(&self.chunk[start..end])) {
                self.json(line, start..end, keys);
            }
        }
    }

    fn monpoly(&mut self, mut lines: Lines<'a>) -> usize {
        let (mut tokens, mut stamp) = (Tokens::new(self.reading.arena), None);
        for line in lines.by_ref() {
            tokens.start_line(if self.is_dropped(trim(line.text)) { &[] } else { line.text });
            let place = line.start..line.end();
            while let Some(token) = tokens.next().transpose() {
                let decoded = match token {
                    Ok(Token::Stamp(text)) => match field::time("@", stamp.insert(text), self.reading.stamps) {
                        Ok(stamp) => {
                            let (line, start) = (line.number as u32, line.start as u32);
                            self.batch.items.push(Item { line, start, stamp, event: None });
                            continue;
                        }
                        Err(unreadable) => Err(unreadable),
                    },
                    Ok(Token::Event(name)) => {
                        let mut row = Picked::InOrder { name, stamp, arguments: &tokens.arguments };
                        self.decoder.plain(&mut row, &mut self.reading)
                    }
                    Err(unreadable) => {
                        tokens.start_line(&[]);
                        Err(unreadable)
                    }
                };
                self.add(line.number, place.clone(), decoded);
            }
        }
        lines.feeds_passed()
    }
}
