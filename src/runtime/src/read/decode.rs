//! Decodes one chunk.

use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::batch::{Batch, Hidden, Item};
use super::csv::{self, End};
use super::header::{Columns, column_names};
use super::layout::Kind;
use super::lines::{Line, Lines};
use super::monpoly::{Token, Tokens};
use super::plain::{Picked, Row};
use super::{
    Audit, Decoded, Decoder, Form, Layout, NO_PREFIX, NO_STAMP, NearKey, Reading, Record, Schema, Stamps, Unreadable,
    Zones, field, json,
};
use crate::template::{is_blank, trim, trim_end, trim_start};

/// What one thread keeps from chunk to chunk.
pub struct Scratch<'s> {
    schema: &'s Schema,
    audit: &'s dyn Audit,
    /// For each event, those of its [`Audit::overlaps`] that have neither occurred nor been found hidden.
    overlaps: Vec<Vec<usize>>,
    audit_buffer: Vec<u8>,
    arena: Bump,
    stamps: Stamps,
    line_ends: Vec<u32>,
    /// The sizes of the last batch's lists, which the next will be much like.
    sizes: (usize, usize),
}

impl<'s> Scratch<'s> {
    pub fn new(schema: &'s Schema, audit: &'s dyn Audit) -> Self {
        let mut stamps = Stamps::new(schema.timestamps.clone());
        stamps.zone.clone_from(&schema.zone);
        Self {
            schema,
            audit,
            overlaps: (0..schema.events.len()).map(|event| audit.overlaps(event).into()).collect(),
            audit_buffer: Vec::new(),
            arena: Bump::new(),
            stamps,
            line_ends: Vec::new(),
            sizes: (0, 0),
        }
    }
}

struct Decoding<'a, 'd, D: Decoder> {
    decoder: &'d D,
    schema: &'d Schema,
    layout: &'d Layout,
    audit: &'d dyn Audit,
    overlaps: &'d mut [Vec<usize>],
    has_overlaps: bool,
    audit_buffer: &'d mut Vec<u8>,
    chunk: &'a [u8],
    reading: Reading<'a>,
    cells: Vec<Option<&'a [u8]>>,
    near_keys: Vec<(usize, NearKey<'a>)>,
    batch: Batch<'a, D::Event<'a>>,
}

/// Decodes the records of `chunk`.
pub fn decode<'a, D: Decoder>(
    decoder: &D,
    layout: &Layout,
    chunk: &'a [u8],
    scratch: &'a mut Scratch,
) -> Batch<'a, D::Event<'a>> {
    let Scratch { schema, audit, overlaps, audit_buffer, arena, stamps, line_ends, sizes } = scratch;
    arena.reset();
    stamps.is_table = matches!(layout.kind, Kind::Rows { .. } | Kind::Columns(_));
    stamps.is_monpoly = matches!(layout.kind, Kind::Monpoly);
    let (items, skipped) = (Vec::with_capacity(sizes.0), Vec::with_capacity(sizes.1));
    let seen = arena.alloc_slice_fill_copy(schema.events.len(), false);
    let mut decoding = Decoding {
        decoder,
        schema,
        layout,
        audit: *audit,
        has_overlaps: overlaps.iter().any(|later| !later.is_empty()),
        overlaps,
        audit_buffer,
        chunk,
        reading: Reading { stamps, arena, stamp: NO_STAMP, rest: 0, zones: Zones::default() },
        cells: vec![None; schema.keys.len()],
        near_keys: Vec::new(),
        batch: Batch {
            items,
            seen,
            problems: Vec::new(),
            skipped,
            hidden: Vec::new(),
            has_familiar: matches!(layout.kind, Kind::Rows { .. } | Kind::Monpoly),
            zones: Zones::default(),
            ticks: 0,
            line_feeds: 0,
        },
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
    let batch = Batch { line_feeds: line_feeds as u64, zones: decoding.reading.zones, ..decoding.batch };
    overlaps.iter_mut().for_each(|later| later.retain(|&event| !batch.seen[event]));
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

/// Whether a CSV record is an empty row, or a line about the file.
fn is_filler(record: &[u8]) -> bool {
    csv::is_empty_row(record) || csv::is_zeek_directive(record)
}

fn is_header(record: &[u8], header: Option<&[u8]>) -> bool {
    header.is_some_and(|header| trim(header) == trim(record))
}

impl<'a, D: Decoder> Decoding<'a, '_, D> {
    /// The item for the record that has just been decoded.
    #[inline(always)]
    fn item(&mut self, line: usize, start: usize, event: Option<D::Event<'a>>) -> Item<D::Event<'a>> {
        Item {
            line: line as u32,
            start: start as u32,
            stamp: std::mem::replace(&mut self.reading.stamp, NO_STAMP),
            event,
        }
    }

    #[inline(always)]
    fn add(&mut self, line: usize, place: Range<usize>, decoded: Decoded<D::Event<'a>>) {
        match decoded {
            Ok(Some(event)) => {
                self.batch.seen.get_mut(self.decoder.kind(&event)).into_iter().for_each(|seen| *seen = true);
                let item = self.item(line, place.start, Some(event));
                self.batch.items.push(item);
            }
            other => self.add_other(line, place, other.err()),
        }
    }

    /// Adds a record that is no event, or unreadable.
    #[inline(never)]
    fn add_other(&mut self, line: usize, place: Range<usize>, problem: Option<Unreadable>) {
        let item = self.item(line, place.start, None);
        match problem {
            Some(problem) => self.add_problem(item, problem),
            None => self.add_skipped(item, place.end as u32),
        }
    }

    #[inline(always)]
    fn add_skipped(&mut self, item: Item<D::Event<'a>>, end: u32) {
        let strictly = || Unreadable::new("the record is no event, and the file is `strict`");
        if let Some(problem) =
            joined_file(&self.chunk[item.start as usize..]).or_else(|| self.schema.strict.then(strictly))
        {
            return self.add_problem(item, problem);
        }
        self.batch.skipped.push((item.line, item.start..end));
        // All that rules get from it is its stamp, and neighbours often have the same.
        if item.stamp != NO_STAMP && self.batch.items.last().is_none_or(|last| last.stamp != item.stamp) {
            self.tick(item);
        }
    }

    #[cold]
    fn add_problem(&mut self, item: Item<D::Event<'a>>, problem: Unreadable) {
        self.batch.problems.push((self.batch.items.len(), problem));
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

    /// Takes a second look at a record whose values are in `cells` or whose `text` this is, and makes an error of it
    /// if a rule would miss it.
    #[inline(always)]
    fn audit(&mut self, line: usize, text: &[u8], decoded: &mut Decoded<D::Event<'a>>) {
        let problem = match decoded {
            Ok(None) => self.audit_skipped(text),
            Ok(Some(event)) if self.has_overlaps || !self.near_keys.is_empty() => {
                self.audit_taken(line, text, self.decoder.kind(event))
            }
            _ => None,
        };
        if let Some(problem) = problem {
            *decoded = Err(problem);
        }
    }

    #[inline(always)]
    fn record<'r>(
        reading: &Reading,
        text: &'r [u8],
        cells: &'r [Option<&[u8]>],
        near_keys: &'r [(usize, NearKey)],
    ) -> Record<'r> {
        let rest = Some(reading.rest).filter(|&rest| rest != NO_PREFIX);
        Record { text, cells, near_keys, rest, stamp_end: reading.stamps.end }
    }

    #[inline(always)]
    fn audit_skipped(&mut self, text: &[u8]) -> Option<Unreadable> {
        let record = Self::record(&self.reading, text, &self.cells, &self.near_keys);
        if !self.batch.has_familiar {
            let has_key = || self.cells.is_empty() || self.cells.iter().any(Option::is_some);
            self.batch.has_familiar = if self.schema.has_prefix { record.rest.is_some() } else { has_key() };
        }
        self.audit.misfit(&record, self.audit_buffer)
    }

    #[inline(never)]
    fn audit_taken(&mut self, line: usize, text: &[u8], taker: usize) -> Option<Unreadable> {
        let record = Self::record(&self.reading, text, &self.cells, &self.near_keys);
        self.overlaps[taker].retain(|&event| {
            let is_hidden = !self.batch.seen[event] && self.audit.hides(taker, event, &record);
            self.batch.hidden.extend(is_hidden.then_some(Hidden { line: line as u32, event, taker }));
            !is_hidden
        });
        if self.near_keys.is_empty() { None } else { self.audit.blocked(taker, &record) }
    }

    #[inline(never)]
    fn text(&mut self, mut lines: Lines<'a>) {
        while let Some(line) = lines.next() {
            let whole = trim_start(line.text);
            let record = trim_end(whole);
            if self.is_dropped(record) {
                continue;
            }
            let mut joined = None;
            if D::JOINS && self.schema.has_continuation {
                let mut ahead = lines.clone();
                joined = self.join(line, &mut ahead);
                lines = ahead;
            }
            let decoded = match joined {
                Some(joined) => self.joined(line.number, trim_start(joined), whole),
                None => {
                    let (record, mut decoded) = self.shaped(whole, record);
                    self.audit(line.number, record, &mut decoded);
                    decoded
                }
            };
            match decoded {
                // Most lines of a log are no event, so this way is as short as that of an event.
                Ok(None) => {
                    let (item, end) = (self.item(line.number, line.start, None), line.end() as u32);
                    self.add_skipped(item, end);
                }
                decoded => self.add(line.number, line.start..line.end(), decoded),
            }
        }
    }

    /// Decodes a text `record`, which is `whole` without its trailing blanks. Returns it as it was matched.
    #[inline(always)]
    fn shaped(&mut self, whole: &'a [u8], mut record: &'a [u8]) -> (&'a [u8], Decoded<D::Event<'a>>) {
        let trimmed = record.len();
        loop {
            self.reading.rest = NO_PREFIX;
            let decoded = self.decoder.text(record, &mut self.reading);
            if !matches!(decoded, Ok(None)) {
                return (record, decoded);
            }
            // `said: {text}` with an empty text leaves a trailing blank, which the template needs after all.
            if record.len() > trimmed || !whole.get(record.len()).is_some_and(|&byte| is_blank(byte)) {
                return (record, decoded);
            }
            record = &whole[..record.len() + 1];
        }
    }

    /// Decodes a record of several lines. A shape that does not match all of them is tried on the `first`.
    #[inline(never)]
    fn joined(&mut self, line: usize, all: &'a [u8], first: &'a [u8]) -> Decoded<D::Event<'a>> {
        let mut attempts = [all, first].map(|whole| {
            let (record, decoded) = self.shaped(whole, trim_end(whole));
            (record, decoded, self.reading.rest, std::mem::replace(&mut self.reading.stamp, NO_STAMP))
        });
        let takes_first = match (&attempts[0].1, &attempts[1].1) {
            (Ok(None), first) => !matches!(first, Ok(None)),
            (Ok(Some(of_all)), Ok(Some(of_first))) => {
                let kind = self.decoder.kind(of_first);
                kind < self.decoder.kind(of_all) && !self.schema.multiline_events.contains(&kind)
            }
            _ => false,
        };
        attempts.rotate_left(takes_first.into());
        let [(record, mut decoded, rest, stamp), (other, _, other_rest, _)] = attempts;
        (self.reading.rest, self.reading.stamp) = (rest, stamp);
        self.audit(line, record, &mut decoded);
        if let Ok(None) = decoded {
            self.reading.rest = other_rest;
            self.audit(line, other, &mut decoded);
        }
        decoded
    }

    /// The record that starts with `first`, if any lines continue it.
    fn join(&self, first: Line<'a>, lines: &mut Lines<'a>) -> Option<&'a [u8]> {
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
        (!joined.is_empty()).then(|| joined.into_bump_slice())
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
                    None if is_filler(&chunk[line.start..end]) || is_header(&chunk[line.start..end], header) => return,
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
            let decoded = if is_header(record, columns.header.as_deref()) {
                let Some(problem) = this.audit.missing_columns(&|key| columns.has(key)) else { return };
                Err(problem)
            } else if is_filler(record) {
                return;
            } else {
                columns.read(record, &mut this.cells, this.reading.arena);
                let is_zeek_header = column_names(record).len() < record.len();
                let decoded = if is_zeek_header { Ok(None) } else { this.by_key(line.number) };
                let is_event = matches!(decoded, Ok(Some(_)));
                match (!is_event).then(|| Columns::is_header_again(this.schema, Some(columns), record)).flatten() {
                    Some(true) => return,
                    None if !is_zeek_header => decoded,
                    _ => Err(other_header()),
                }
            };
            this.add(line.number, line.start..end, decoded);
        })
    }

    /// Decodes the record whose values are in `cells`.
    #[inline]
    fn by_key(&mut self, line: usize) -> Decoded<D::Event<'a>> {
        if !matches!(self.schema.form, Form::Plain(_)) {
            self.reading.rest = NO_PREFIX;
            let mut decoded = self.decoder.keyed(&self.cells, &mut self.reading);
            self.audit(line, &[], &mut decoded);
            return decoded;
        }
        let Some(name) = self.cells[0] else {
            let is_near = self.near_keys.iter().any(|near| near.0 == 0);
            return if is_near { Err(Unreadable::new("the key `event` has another letter case")) } else { Ok(None) };
        };
        self.batch.has_familiar = true;
        let Some(kind) = self.layout.names.find(name) else { return Ok(None) };
        let mut row = Picked::ByName { keys: &self.schema.keys, cells: &self.cells };
        self.decoder.plain(kind, &mut row, &mut self.reading).inspect_err(|_| self.reading.stamp = NO_STAMP)
    }

    fn json(&mut self, line: usize, place: Range<usize>, keys: &json::Keys) {
        let read =
            json::read(&self.chunk[place.clone()], keys, &mut self.cells, &mut self.near_keys, self.reading.arena);
        let decoded = read.and_then(|()| self.by_key(line));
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
        let decoder = self.decoder;
        let mut tokens = Tokens::new(lines, |line| decoder.ignores(trim(line)));
        while let Some((line, token)) = tokens.next() {
            let decoded = match token {
                Ok(Token::Stamp(text)) => match field::time("@", text, self.reading.stamps) {
                    Ok(stamp) => {
                        self.reading.zones.add(self.reading.stamps.kind);
                        self.tick(Item { line: line.number as u32, start: line.start as u32, stamp, event: None });
                        continue;
                    }
                    Err(unreadable) => Err(unreadable),
                },
                Ok(Token::Event(name)) => {
                    let mut row = Picked::InOrder { stamp: tokens.stamp, arguments: &tokens.arguments };
                    self.layout
                        .names
                        .find(name)
                        .map_or(Ok(None), |kind| decoder.plain(kind, &mut row, &mut self.reading))
                }
                Err(unreadable) => Err(unreadable),
            };
            self.add(line.number, line.start..line.end(), decoded);
        }
    }
}
