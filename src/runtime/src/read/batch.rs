//! Decodes one chunk.

use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::csv::{self, End};
use super::header::Columns;
use super::json;
use super::layout::Kind;
use super::lines::{Line, Lines};
use super::monpoly::{self, Token, Tokens};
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
pub struct Batch<'a, E> {
    pub items: Vec<Item<E>>,
    /// For each of the schema's events, whether it is among them.
    pub seen: &'a mut [bool],
    /// The unreadable records, each with the position of its item.
    pub problems: Vec<(usize, Unreadable)>,
    /// The line and the place of each record that is no event.
    pub skipped: Vec<(u32, Range<u32>)>,
    /// How many items have no event.
    ticks: usize,
    pub line_feeds: u64,
}

impl<E> Batch<'_, E> {
    pub fn events(&self) -> u64 {
        (self.items.len() - self.ticks) as u64
    }

    pub fn records(&self) -> u64 {
        self.events() + (self.skipped.len() + self.problems.len()) as u64
    }
}

/// What one thread keeps from chunk to chunk.
pub struct Scratch {
    arena: Bump,
    stamps: Stamps,
    line_ends: Vec<u32>,
    /// The sizes of the last batch's lists, which the next will be much like.
    sizes: (usize, usize),
}

impl Scratch {
    pub fn new(schema: &Schema) -> Self {
        Self {
            arena: Bump::new(),
            stamps: Stamps::new(schema.timestamps.clone()),
            line_ends: Vec::new(),
            sizes: (0, 0),
        }
    }
}

struct Decoding<'a, 'd, D: Decoder> {
    decoder: &'d D,
    schema: &'d Schema,
    layout: &'d Layout,
    chunk: &'a [u8],
    reading: Reading<'a>,
    cells: Vec<Option<&'a [u8]>>,
    batch: Batch<'a, D::Event<'a>>,
}

/// Decodes the records of `chunk`.
pub fn decode<'a, D: Decoder>(
    decoder: &D,
    schema: &Schema,
    layout: &Layout,
    chunk: &'a [u8],
    scratch: &'a mut Scratch,
) -> Batch<'a, D::Event<'a>> {
    let Scratch { arena, stamps, line_ends, sizes } = scratch;
    arena.reset();
    stamps.is_table = matches!(layout.kind, Kind::Rows { .. } | Kind::Columns(_));
    let (items, skipped) = (Vec::with_capacity(sizes.0), Vec::with_capacity(sizes.1));
    let seen = arena.alloc_slice_fill_copy(schema.events.len(), false);
    let mut decoding = Decoding {
        decoder,
        schema,
        layout,
        chunk,
        reading: Reading { stamps, arena, stamp: NO_STAMP, rest: 0 },
        cells: vec![None; schema.keys.len()],
        batch: Batch { items, seen, problems: Vec::new(), skipped, ticks: 0, line_feeds: 0 },
    };
    let lines = Lines::new(chunk, line_ends);
    let line_feeds = lines.line_feeds();
    match &layout.kind {
        Kind::Text => decoding.text(lines),
        Kind::Rows { header, separator } => decoding.plain_rows(lines, header.as_deref(), *separator),
        Kind::Columns(columns) => decoding.columns(lines, columns),
        Kind::JsonLines(keys) => decoding.json_lines(lines, keys),
        Kind::JsonFreeForm(keys) => decoding.json_free_form(keys),
        Kind::Monpoly => decoding.monpoly(lines),
    }
    let batch = Batch { line_feeds: line_feeds as u64, ..decoding.batch };
    *sizes = (batch.items.len() * 9 / 8, batch.skipped.len() * 9 / 8);
    batch
}

fn other_header() -> Unreadable {
    Unreadable::new("this header has other columns than the rows before it; check its rows as a trace of their own")
}

/// Why a record cannot be skipped, if it starts a file of another kind that was joined to this one.
#[inline(always)]
fn joined_file(record: &[u8]) -> Option<Unreadable> {
    let is_other =
        matches!(record, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..]);
    is_other.then(|| Unreadable::new("a compressed or UTF-16 file starts here; give it as a trace of its own"))
}

/// Whether a CSV record is an empty row or the header.
fn is_filler(record: &[u8], header: Option<&[u8]>) -> bool {
    csv::is_empty_row(record) || header.is_some_and(|header| trim(header) == trim(record))
}

impl<'a, D: Decoder> Decoding<'a, '_, D> {
    #[inline(always)]
    fn add(&mut self, line: usize, place: Range<usize>, decoded: Decoded<D::Event<'a>>) {
        let (line, start) = (line as u32, place.start as u32);
        let stamp = std::mem::replace(&mut self.reading.stamp, NO_STAMP);
        match decoded {
            Ok(Some(event)) => {
                self.batch.seen.get_mut(self.decoder.kind(&event)).into_iter().for_each(|seen| *seen = true);
                self.batch.items.push(Item { line, start, stamp, event: Some(event) });
            }
            other => self.add_other(Item { line, start, stamp, event: None }, place.end as u32, other.err()),
        }
    }

    /// Adds a record that is no event, or unreadable.
    #[inline]
    fn add_other(&mut self, item: Item<D::Event<'a>>, end: u32, problem: Option<Unreadable>) {
        let strictly = || Unreadable::new("the record is no event, and the file is `strict`");
        match problem
            .or_else(|| joined_file(&self.chunk[item.start as usize..]))
            .or_else(|| self.schema.strict.then(strictly))
        {
            Some(problem) => self.batch.problems.push((self.batch.items.len(), problem)),
            None => {
                self.batch.skipped.push((item.line, item.start..end));
                if item.stamp == NO_STAMP {
                    return;
                }
            }
        }
        self.tick(item);
    }

    /// Adds an item that has no event.
    #[inline(always)]
    fn tick(&mut self, item: Item<D::Event<'a>>) {
        self.batch.ticks += 1;
        self.batch.items.push(item);
    }

    #[inline(always)]
    fn is_dropped(&self, trimmed: &[u8]) -> bool {
        trimmed.is_empty() || self.decoder.ignores(trimmed)
    }

    #[inline(never)]
    fn text(&mut self, mut lines: Lines<'a>) {
        while let Some(line) = lines.next() {
            let mut whole = trim_start(line.text);
            let mut record = trim_end(whole);
            if self.is_dropped(record) {
                continue;
            }
            if self.schema.has_continuation {
                let mut ahead = lines.clone();
                whole = trim_start(self.join(line, &mut ahead));
                (record, lines) = (trim_end(whole), ahead);
            }
            let decoded = loop {
                let decoded = self.decoder.text(record, &mut self.reading);
                // `said: {text}` with an empty text leaves a trailing blank, which the template needs after all.
                let has_blank = || whole.get(record.len()).is_some_and(|&byte| is_blank(byte));
                if !matches!(decoded, Ok(None)) || !has_blank() || record.last().is_some_and(|&byte| is_blank(byte)) {
                    break decoded;
                }
                record = &whole[..record.len() + 1];
            };
            self.add(line.number, line.start..line.end(), decoded);
        }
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

    /// Where the CSV record that starts with `line` ends. If its quote is not closed, it is added as unreadable.
    fn quoted_end(&mut self, line: Line, lines: &mut Lines) -> Option<usize> {
        let End::At(end) = self.layout.row_end(self.decoder, self.chunk, line.start, line.text) else {
            self.add(line.number, line.start..line.end(), Err(Unreadable::new(csv::UNCLOSED_QUOTE)));
            return None;
        };
        lines.skip_through(end);
        Some(end)
    }

    /// Calls `record` with the first line and the end of each CSV record that is not ignored.
    #[inline(always)]
    fn rows(&mut self, mut lines: Lines<'a>, mut record: impl FnMut(&mut Self, Line<'a>, usize)) {
        let has_quotes = memchr::memchr(b'"', self.chunk).is_some();
        while let Some(line) = lines.next() {
            let mut end = line.end();
            if has_quotes {
                let mut ahead = lines.clone();
                let Some(quoted_end) = self.quoted_end(line, &mut ahead) else { continue };
                (end, lines) = (quoted_end, ahead);
            }
            if !self.decoder.ignores(trim(line.text)) {
                record(self, line, end);
            }
        }
    }

    #[inline(never)]
    fn plain_rows(&mut self, lines: Lines<'a>, header: Option<&[u8]>, separator: u8) {
        let (chunk, names, arena) = (self.chunk, &self.layout.names, self.reading.arena);
        self.rows(
            lines,
            #[inline(always)]
            |this, line, end| {
                let end = end - usize::from(end > line.start && chunk[end - 1] == b'\r');
                let decoded = match Row::new(chunk, line.start..end, separator, names, arena) {
                    Some((kind, mut row)) => this.decoder.plain(kind, &mut row, &mut this.reading),
                    None if is_filler(&chunk[line.start..end], header) => return,
                    None => match Columns::is_header_again(this.schema, None, &chunk[line.start..end]) {
                        Some(_) => Err(other_header()),
                        None => Ok(None),
                    },
                };
                if decoded.is_err() {
                    this.reading.stamp = NO_STAMP;
                }
                this.add(line.number, line.start..end, decoded);
            },
        )
    }

    #[inline(never)]
    fn columns(&mut self, lines: Lines<'a>, columns: &Columns) {
        self.rows(lines, |this, line, end| {
            let record = &this.chunk[line.start..end];
            if !is_filler(record, columns.header.as_deref()) {
                columns.read(record, &mut this.cells, this.reading.arena);
                let mut decoded = this.by_key();
                if !matches!(decoded, Ok(Some(_))) {
                    match Columns::is_header_again(this.schema, Some(columns), record) {
                        Some(true) => return,
                        Some(false) => decoded = Err(other_header()),
                        None => {}
                    }
                }
                this.add(line.number, line.start..end, decoded);
            }
        })
    }

    /// Decodes the record whose values are in `cells`.
    #[inline]
    fn by_key(&mut self) -> Decoded<D::Event<'a>> {
        if !matches!(self.schema.form, Form::Plain(_)) {
            return self.decoder.keyed(&self.cells, &mut self.reading);
        }
        let Some(kind) = self.cells[0].and_then(|name| self.layout.names.find(name)) else { return Ok(None) };
        let mut row = Picked::ByName { keys: &self.schema.keys, cells: &self.cells };
        self.decoder.plain(kind, &mut row, &mut self.reading).inspect_err(|_| self.reading.stamp = NO_STAMP)
    }

    fn json(&mut self, line: usize, place: Range<usize>, keys: &json::Keys) {
        let read = json::read(&self.chunk[place.clone()], keys, &mut self.cells, self.reading.arena);
        let decoded = read.and_then(|()| self.by_key());
        self.add(line, place, decoded);
    }

    fn json_lines(&mut self, lines: Lines<'a>, keys: &json::Keys) {
        for line in lines {
            if !self.is_dropped(trim(line.text)) {
                self.json(line.number, line.start..line.end(), keys);
            }
        }
    }

    fn json_free_form(&mut self, keys: &json::Keys) {
        let (mut line, mut counted, mut end) = (0, 0, 0);
        loop {
            let start = json::record_start(self.chunk, end);
            line += memchr::memchr_iter(b'\n', &self.chunk[counted..start]).count();
            if start == self.chunk.len() {
                return;
            }
            (counted, end) = (start, json::record_end(self.chunk, start).unwrap_or(self.chunk.len()));
            if !self.decoder.ignores(trim(&self.chunk[start..end])) {
                self.json(line, start..end, keys);
            }
        }
    }

    fn monpoly(&mut self, lines: Lines<'a>) {
        let (mut tokens, mut stamp) = (Tokens::new(self.reading.arena), None);
        for line in lines {
            tokens.start_line(if self.is_dropped(trim(line.text)) { &[] } else { line.text });
            let place = line.start..line.end();
            while let Some(token) = tokens.next().transpose() {
                let decoded = match token {
                    Ok(Token::Stamp(text)) => match field::time("@", stamp.insert(text), self.reading.stamps) {
                        Ok(stamp) => {
                            let (line, start) = (line.number as u32, line.start as u32);
                            self.tick(Item { line, start, stamp, event: None });
                            continue;
                        }
                        Err(unreadable) => Err(unreadable),
                    },
                    Ok(Token::Event(name)) => {
                        let mut row = Picked::InOrder { stamp, arguments: &tokens.arguments };
                        self.layout
                            .names
                            .find(name)
                            .map_or(Ok(None), |kind| self.decoder.plain(kind, &mut row, &mut self.reading))
                    }
                    Err(unreadable) => {
                        tokens.start_line(&[]);
                        Err(unreadable)
                    }
                };
                self.add(line.number, place.clone(), decoded);
            }
            if monpoly::ends_time_point(line.text) {
                (tokens, stamp) = (Tokens::new(self.reading.arena), None);
            }
        }
    }
}
