//! Decodes one chunk.

use std::ops::Range;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use super::batch::{Batch, Hidden, Item};
use super::format::{Format, Records, Source};
use super::keyed::Values;
use super::lines::{Line, Lines};
use super::plain::{Kinds, Picked, Row};
use super::table::{PlainRows, for_each_row};
use super::{
    Audit, Audits, Chunk, Decoded, Decoder, Form, NO_PREFIX, NO_STAMP, Reading, Record, Schema, Stamps, Unreadable,
    Zones,
};
use crate::out_of_line::OutOfLine;
use crate::rules::prefetch;
use crate::template::{is_blank, trim, trim_end, trim_start};

/// What one thread keeps from chunk to chunk.
pub struct Scratch<'s> {
    schema: &'s Schema,
    audit: &'s dyn Audit,
    names: Kinds,
    /// For each event, those of its [`Audit::overlaps`] that have neither occurred nor been found hidden.
    overlaps: Vec<Vec<usize>>,
    audit_buffer: Vec<u8>,
    pub(crate) arena: Bump,
    pub(crate) stamps: Stamps,
    line_ends: Vec<u32>,
    /// The sizes of the last batch's lists, which the next will be much like.
    sizes: (usize, usize),
}

impl<'s> Scratch<'s> {
    pub fn new(schema: &'s Schema, audits: &'s dyn Audits) -> Self {
        let (stamps, audit) = (Stamps::of(schema), audits.of(schema.number));
        Self {
            schema,
            audit,
            names: Kinds::new(&schema.events),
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
    source: Source<'a>,
    overlaps: &'d mut [Vec<usize>],
    has_overlaps: bool,
    audit_buffer: &'d mut Vec<u8>,
    batch: Batch<'a, D::Event<'a>>,
}

/// Decodes the records of `chunk`.
#[inline]
pub fn decode<'a, D: Decoder>(
    decoder: &D,
    format: &dyn Format,
    chunk: &'a Chunk,
    scratch: &'a mut Scratch,
) -> Batch<'a, D::Event<'a>> {
    let Scratch { schema, audit, names, overlaps, audit_buffer, arena, stamps, line_ends, sizes } = scratch;
    arena.reset();
    (stamps.is_table, stamps.is_monpoly) = (false, false);
    let (origin, envelope, chunk) = (chunk.origin.as_bytes(), (&chunk.times[..], 0), chunk.text());
    let lines = Lines::new(chunk, line_ends);
    // Before the first chunk, each line is taken to be an event.
    let items = if *sizes == (0, 0) { lines.line_feeds() } else { sizes.0 };
    let batch = Batch {
        items: Vec::with_capacity(items),
        seen: arena.alloc_slice_fill_copy(schema.events.len(), false),
        problems: Vec::new(),
        skipped: Vec::with_capacity(sizes.1),
        hidden: Vec::new(),
        has_familiar: false,
        zones: Zones::default(),
        precisions: Vec::with_capacity(if stamps.notes_precision { items } else { 0 }),
        ticks: 0,
        line_feeds: lines.line_feeds() as u64,
    };
    let (source, zones) = (schema.number, Zones::default());
    let reading = Reading {
        source,
        origin,
        envelope,
        stamps,
        arena,
        stamp: NO_STAMP,
        precision: 1,
        rest: 0,
        alternative: 0,
        zones,
    };
    let (values, audit) = (Values::new(schema), *audit);
    let source =
        Source { chunk, schema, audit, names, reading, values, unprefixed: None, has_familiar: false, is_ascii: None };
    let has_overlaps = overlaps.iter().any(|later| !later.is_empty());
    let mut decoding = Decoding { decoder, source, overlaps, has_overlaps, audit_buffer, batch };
    format.read(lines, &mut decoding);
    let Decoding { source, batch, .. } = decoding;
    overlaps.iter_mut().for_each(|later| later.retain(|&event| !batch.seen[event]));
    *sizes = (batch.items.len() * 9 / 8, batch.skipped.len() * 9 / 8);
    Batch { has_familiar: source.has_familiar, zones: source.reading.zones, ..batch }
}

/// Why a record cannot be skipped, if it starts a file of another kind that was joined to this one.
#[inline(always)]
fn joined_file(record: &[u8]) -> Option<Unreadable> {
    let is_other =
        matches!(record, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..]);
    is_other.then(|| Unreadable::new("a compressed or UTF-16 file starts here; give it as a trace of its own"))
}

impl<'a, D: Decoder> Decoding<'a, '_, D> {
    /// The item for the record that has just been decoded.
    #[inline(always)]
    fn item(&mut self, line: usize, start: usize, event: Option<D::Event<'a>>) -> Item<D::Event<'a>> {
        if self.source.reading.stamps.notes_precision {
            // The item for a skipped record may have been dropped.
            if self.batch.precisions.len() != self.batch.items.len() {
                self.batch.precisions.resize(self.batch.items.len(), 0);
            }
            self.batch.precisions.push(self.source.reading.precision);
            // In a merge, another thread has had this memory last.
            prefetch(self.batch.items.as_ptr().wrapping_add(self.batch.items.len() + 32));
            prefetch(self.batch.precisions.as_ptr().wrapping_add(self.batch.items.len() + 64));
        }
        Item {
            line: line as u32,
            start: start as u32,
            stamp: std::mem::replace(&mut self.source.reading.stamp, NO_STAMP),
            event,
        }
    }

    #[inline(always)]
    fn add(&mut self, line: usize, place: Range<usize>, decoded: Decoded<D::Event<'a>>) {
        match self.add_event(line, place.start, decoded) {
            Ok(Some(())) => {}
            other => self.add_no_event(line, place, other.err()),
        }
    }

    #[inline(always)]
    fn add_skipped(&mut self, item: Item<D::Event<'a>>, end: u32) {
        let strictly = || Unreadable::new("the record is no event, and the file is `strict`");
        if let Some(problem) =
            joined_file(&self.source.chunk[item.start as usize..]).or_else(|| self.source.schema.strict.then(strictly))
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
    #[inline]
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
    fn note_line(&mut self, line: usize) {
        if const { D::READS_ENVELOPE } {
            self.source.reading.envelope.1 = line;
        }
    }

    #[inline(always)]
    fn is_dropped(&self, trimmed: &[u8]) -> bool {
        trimmed.is_empty() || self.ignores(trimmed)
    }

    /// Takes a second look at a record whose values are in `cells` or whose `text` this is, and makes an error of it
    /// if a rule would miss it.
    #[inline(always)]
    fn audit(&mut self, line: usize, text: &[u8], decoded: &mut Decoded<D::Event<'a>>) {
        let problem = match decoded {
            Ok(None) => self.audit_skipped(text),
            Ok(Some(event)) if self.has_overlaps || !self.source.values.near_keys.is_empty() => {
                self.audit_taken(line, text, self.decoder.kind(event))
            }
            _ => None,
        };
        if let Some(problem) = problem {
            *decoded = Err(problem);
        }
    }

    #[inline(always)]
    fn audit_skipped(&mut self, text: &[u8]) -> Option<Unreadable> {
        let source = &mut self.source;
        if !source.has_familiar {
            let has_key = || source.values.cells.is_empty() || source.values.cells.iter().any(Option::is_some);
            source.has_familiar = (!source.schema.has_prefix || source.reading.rest != NO_PREFIX) && has_key();
        }
        source.is_ascii.get_or_insert_with(|| text.is_empty() || source.chunk.is_ascii());
        source.audit.misfit(&source.record(text), self.audit_buffer)
    }

    #[inline(always)]
    fn audit_taken(&mut self, line: usize, text: &[u8], taker: usize) -> Option<Unreadable> {
        self.decoder.out_of_line(move || {
            let record = self.source.record(text);
            self.overlaps.get_mut(taker)?.retain(|&event| {
                let is_hidden = !self.batch.seen[event] && self.source.audit.hides(taker, event, &record);
                self.batch.hidden.extend(is_hidden.then_some(Hidden { line: line as u32, event, taker }));
                !is_hidden
            });
            if self.source.values.near_keys.is_empty() { None } else { self.source.audit.blocked(taker, &record) }
        })
    }

    #[inline(always)]
    fn text(&mut self, mut lines: Lines<'a>) {
        self.decoder.out_of_line(move || {
            while let Some(line) = lines.next() {
                let whole = trim_start(line.text);
                let record = trim_end(whole);
                if self.is_dropped(record) {
                    continue;
                }
                self.note_line(line.number);
                if D::JOINS && self.source.schema.has_continuation {
                    let mut ahead = lines.clone();
                    let joined = self.join(line, &mut ahead);
                    lines = ahead;
                    if let Some(joined) = joined {
                        let decoded = self.joined(line.number, trim_start(joined), whole);
                        self.decoder.out_of_line(|| self.add(line.number, line.start..line.end(), decoded));
                        continue;
                    }
                }
                let (record, mut decoded) = self.shaped(whole, record);
                self.audit(line.number, record, &mut decoded);
                match decoded {
                    // Most lines of a log are no event, so this way is as short as that of an event.
                    Ok(None) => {
                        let (item, end) = (self.item(line.number, line.start, None), line.end() as u32);
                        self.add_skipped(item, end);
                    }
                    decoded => self.add(line.number, line.start..line.end(), decoded),
                }
            }
        })
    }

    /// Decodes a text `record`, which is `whole` without its trailing blanks. Returns it as it was matched.
    #[inline(always)]
    fn shaped(&mut self, whole: &'a [u8], mut record: &'a [u8]) -> (&'a [u8], Decoded<D::Event<'a>>) {
        let trimmed = record.len();
        loop {
            self.source.reading.rest = NO_PREFIX;
            let decoded = self.decoder.text(record, &mut self.source.reading);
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
    #[inline(always)]
    fn joined(&mut self, line: usize, all: &'a [u8], first: &'a [u8]) -> Decoded<D::Event<'a>> {
        self.decoder.out_of_line(move || {
            let mut attempt = |whole| {
                let (record, decoded) = self.decoder.out_of_line(|| self.shaped(whole, trim_end(whole)));
                let Reading { rest, alternative, stamp, precision, .. } = &mut self.source.reading;
                (record, decoded, (*rest, *alternative), (std::mem::replace(stamp, NO_STAMP), *precision))
            };
            let mut attempts = [attempt(all), attempt(first)];
            let takes_first = match (&attempts[0].1, &attempts[1].1) {
                (Ok(None), first) => !matches!(first, Ok(None)),
                (Ok(Some(of_all)), Ok(Some(of_first))) => {
                    let kind = self.decoder.kind(of_first);
                    kind < self.decoder.kind(of_all) && !self.source.schema.multiline_events.contains(&kind)
                }
                _ => false,
            };
            attempts.swap(0, takes_first.into());
            let [(record, mut decoded, prefix, stamp), (other, _, other_prefix, _)] = attempts;
            let reading = &mut self.source.reading;
            ((reading.rest, reading.alternative), (reading.stamp, reading.precision)) = (prefix, stamp);
            self.audit(line, record, &mut decoded);
            if let Ok(None) = decoded {
                (self.source.reading.rest, self.source.reading.alternative) = other_prefix;
                self.audit(line, other, &mut decoded);
            }
            decoded
        })
    }

    /// The record that starts with `first`, if any lines continue it.
    #[inline]
    fn join(&mut self, first: Line<'a>, lines: &mut Lines<'a>) -> Option<&'a [u8]> {
        let without_cr = |line: &'a [u8]| line.strip_suffix(b"\r").unwrap_or(line);
        let (mut joined, mut ahead) = (ArenaVec::new_in(self.source.reading.arena), lines.clone());
        while let Some(line) = ahead.next() {
            if !self.is_dropped(trim(line.text)) {
                let (source, unprefixed) = (self.source.reading.source, self.source.unprefixed.as_mut());
                let lacks_prefix = |stamps| self.decoder.prefix_end(source, trim(line.text), stamps).is_none();
                if !self.decoder.continues(source, trim_end(line.text)) && !unprefixed.is_some_and(lacks_prefix) {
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

    /// Adds the record if it is an event.
    #[inline(always)]
    fn add_event(&mut self, line: usize, start: usize, decoded: Decoded<D::Event<'a>>) -> Decoded<()> {
        let Some(event) = decoded? else { return Ok(None) };
        self.batch.seen.get_mut(self.decoder.kind(&event)).into_iter().for_each(|seen| *seen = true);
        let item = self.item(line, start, Some(event));
        self.batch.items.push(item);
        Ok(Some(()))
    }

    #[inline(always)]
    fn plain_rows(&mut self, lines: Lines<'a>, format: &PlainRows) {
        self.decoder.out_of_line(move || {
            let Source { chunk, schema, names, reading: Reading { arena, .. }, .. } = self.source;
            let separator = format.separator;
            for_each_row(
                self,
                lines,
                None,
                #[inline(always)]
                |this, line, end| {
                    let end = end - usize::from(end > line.start && chunk[end - 1] == b'\r');
                    let decoded = match Row::new(chunk, line.start..end, separator, names, arena) {
                        Some((kind, mut row)) => this.decoder.plain(kind, &mut row, &mut this.source.reading),
                        None => {
                            let Some(problem) = format.other_row(schema, &chunk[line.start..end]) else { return };
                            problem.map_or(Ok(None), Err)
                        }
                    };
                    if decoded.is_err() {
                        this.source.reading.stamp = NO_STAMP;
                    }
                    this.add(line.number, line.start..end, decoded);
                },
            )
        })
    }

    /// Decodes a plain event from the record's cells, the first of which has its name.
    #[inline]
    fn plain_by_key(&mut self, line: usize, start: usize) -> Decoded<()> {
        let Some(name) = self.source.values.cells[0] else {
            let is_near = self.source.values.near_keys.iter().any(|near| near.0 == 0);
            return if is_near { Err(Unreadable::new("the key `event` has another letter case")) } else { Ok(None) };
        };
        self.source.has_familiar = true;
        let cells = std::mem::take(&mut self.source.values.cells);
        let added =
            self.add_named(line, start..start, name, Picked::ByName { keys: &self.source.schema.keys, cells: &cells });
        self.source.values.cells = cells;
        added.inspect_err(|_| self.source.reading.stamp = NO_STAMP)
    }
}

impl Source<'_> {
    /// The current record, for the audit. `text` is empty if it has keys.
    #[inline(always)]
    fn record<'r>(&'r self, text: &'r [u8]) -> Record<'r> {
        let (Self { reading, values: Values { cells, near_keys, .. }, .. }, rest) = (self, Some(self.reading.rest));
        let rest = rest.filter(|&rest| rest != NO_PREFIX);
        let may_be_wide = self.is_ascii != Some(true);
        Record {
            text,
            may_be_wide,
            cells,
            near_keys,
            rest,
            alternative: reading.alternative,
            stamp_end: reading.stamps.end,
        }
    }
}

// The tests of constants keep rustc from compiling, for each rule file, the code for formats that it cannot have.
impl<'a, D: Decoder> Records<'a> for Decoding<'a, '_, D> {
    #[inline(always)]
    fn source(&mut self) -> &mut Source<'a> {
        &mut self.source
    }

    #[inline(always)]
    fn ignores(&self, text: &[u8]) -> bool {
        self.decoder.ignores(self.source.reading.source, text)
    }

    #[inline]
    fn prefix_end(&mut self, text: &[u8]) -> Option<usize> {
        self.decoder.prefix_end(self.source.reading.source, text, self.source.reading.stamps)
    }

    #[inline]
    fn add_cells(&mut self, line: usize, start: usize, only: Option<usize>) -> Decoded<usize> {
        if const { D::READS_PLAIN } && matches!(self.source.schema.form, Form::Plain(_)) {
            Ok(self.plain_by_key(line, start)?.map(|()| 0))
        } else if const { D::READS_KEYS } {
            self.note_line(line);
            self.source.reading.rest = NO_PREFIX;
            let mut decoded = self.decoder.keyed(&self.source.values.cells, &mut self.source.reading);
            self.audit(line, &[], &mut decoded);
            let Some(event) = decoded? else { return Ok(None) };
            let kind = self.decoder.kind(&event);
            if only.is_none_or(|only| only == kind) {
                self.add_event(line, start, Ok(Some(event)))?;
            }
            Ok(Some(kind))
        } else {
            Ok(None)
        }
    }

    #[inline]
    fn add_named(&mut self, line: usize, place: Range<usize>, name: &[u8], mut fields: Picked<'a, '_>) -> Decoded<()> {
        if const { !D::READS_PLAIN } {
            return Ok(None);
        }
        let Some(kind) = self.source.names.find(name) else { return Ok(None) };
        let decoded = self.decoder.plain(kind, &mut fields, &mut self.source.reading);
        self.add_event(line, place.start, decoded)
    }

    #[inline(always)]
    fn add_no_event(&mut self, line: usize, place: Range<usize>, problem: Option<Unreadable>) {
        self.decoder.out_of_line(move || {
            let item = self.item(line, place.start, None);
            match problem {
                Some(problem) => self.add_problem(item, problem),
                None => self.add_skipped(item, place.end as u32),
            }
        })
    }

    #[inline]
    fn add_stamp(&mut self, line: usize, start: usize, stamp: i64) {
        if stamp != NO_STAMP {
            self.source.reading.stamped(stamp);
        }
        let item = self.item(line, start, None);
        self.tick(item);
    }

    #[inline]
    fn add_text_lines(&mut self, lines: Lines<'a>) {
        if const { D::READS_TEXT } {
            self.text(lines);
        }
    }

    #[inline]
    fn add_plain_rows(&mut self, lines: Lines<'a>, format: &PlainRows) {
        if const { D::READS_PLAIN } {
            self.plain_rows(lines, format);
        }
    }
}
