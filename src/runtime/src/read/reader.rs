//! Cuts a stream of bytes into chunks of whole records.

mod range;
mod rotation;

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use rotation::FileStart;

use super::detect::detect;
use super::envelope::{SavedUnwrapper, Unwrapper};
use super::format::Tests;
use super::nested::Nested;
use super::{Calendar, Format, Input, LineTests, NO_STAMP, Schema, scrub};

/// The default limit on one record, in bytes.
const MAX_RECORD: usize = 64 << 20;

/// Whole records, in a buffer that is used again for the next.
#[derive(Default)]
pub struct Chunk {
    buffer: Vec<u8>,
    len: usize,
    /// See [`Reader::origin`].
    pub(crate) origin: Arc<str>,
    /// The envelope's timestamp for each line, if a shape reads it.
    pub(super) times: Vec<i64>,
    /// Where the text can be read again, if it can.
    pub(crate) anchor: Option<Anchor>,
    /// Its place in the file, if another reader can [start there](Reader::seek).
    pub(crate) offset: Option<u64>,
}

/// Opens the file of a trace, so that a line of it can be read again.
pub type OpenFile = Arc<dyn Fn() -> io::Result<File> + Send + Sync>;

/// The byte at `offset` of `file` is on the chunk's line with this number, from 0.
#[derive(Clone)]
pub(crate) struct Anchor {
    pub file: OpenFile,
    pub offset: u64,
    pub line: u64,
    /// How far the file had been read when the chunk was cut.
    pub end: u64,
}

/// What a [`Reader`] has taken from its source and not handed on, and what it has learnt from the start of the log.
#[derive(Clone, Debug, Default)]
pub struct SavedReader {
    head: Option<Vec<u8>>,
    carry: Vec<u8>,
    clean: usize,
    is_mid_line: bool,
    ends_lines_with_cr: Option<bool>,
    is_array_open: Option<bool>,
    unwrapper: Option<SavedUnwrapper>,
    nested: Option<Nested>,
}

crate::stored!(SavedReader { head, carry, clean, is_mid_line, ends_lines_with_cr, is_array_open, unwrapper, nested });

impl SavedReader {
    /// Whether it holds text that may turn out to be a record.
    pub fn has_carry(&self) -> bool {
        !self.carry.trim_ascii().is_empty()
    }
}

impl Chunk {
    /// Takes its records out, in a buffer that is not much larger than they are.
    pub(crate) fn take(&mut self) -> Self {
        if self.len > self.buffer.len() / 4 {
            return std::mem::take(self);
        }
        let (origin, anchor) = (self.origin.clone(), self.anchor.clone());
        Self { origin, anchor, ..Self::of(self.text().into(), self.times.clone()) }
    }

    pub(crate) fn of(buffer: Vec<u8>, times: Vec<i64>) -> Self {
        Self { len: buffer.len(), buffer, times, ..Self::default() }
    }

    pub(crate) fn times(&self) -> &[i64] {
        &self.times
    }

    pub fn text(&self) -> &[u8] {
        &self.buffer[..self.len]
    }
}

/// What [`Reader::next`] found.
pub enum Next {
    /// The chunk is filled with records in this format.
    Records(Arc<dyn Format>),
    /// The source has said, with [`io::ErrorKind::WouldBlock`], that it has nothing for now.
    Silence,
    /// The end of the log; or of this check of it, if the reader [is suspended](Reader::suspended).
    End,
}

/// What a source may add to [`io::ErrorKind::WouldBlock`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    BetweenLines,
    /// It holds back half a line, which may yet continue the last record.
    WithinLine,
    /// The check ends here, and a later one goes on from its saved state.
    Suspended(Suspension),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Suspension {
    /// Nothing has been written for this long.
    pub quiet: Duration,
    /// Some of what has been written is not handed on.
    pub has_more: bool,
}

impl Suspension {
    /// Whether the next check can be expected to have records that other logs must not overtake.
    pub(crate) fn is_under_way(self) -> bool {
        self.has_more && self.quiet < SETTLED
    }

    /// How long it has been silent, if that is long enough to count.
    pub(crate) fn silence(self) -> Option<Duration> {
        Some(self.quiet).filter(|&quiet| quiet >= SETTLED)
    }
}

/// After this long, a suspended log's last record is taken to be whole, though a further line could continue it.
const SETTLED: Duration = Duration::from_secs(2);

impl std::fmt::Display for Silence {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("the trace is silent")
    }
}

impl std::error::Error for Silence {}

/// A source that is always silent in this way.
impl Read for Silence {
    fn read(&mut self, _buffer: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(io::ErrorKind::WouldBlock, *self))
    }
}

/// Why the rest of a trace cannot be read.
#[derive(Debug)]
pub struct ReadError {
    /// How many lines after the last chunk the trouble starts.
    pub lines_ahead: usize,
    pub message: String,
}

pub struct Reader<'a> {
    source: Box<dyn Read + Send + 'a>,
    pub schema: &'a Schema,
    input: Option<Input>,
    /// The name of the log's file, without its rotation suffix.
    pub origin: Arc<str>,
    unwrapper: Option<Unwrapper>,
    nested: Option<Nested>,
    /// How many bytes to ask for at once.
    pub chunk_size: usize,
    /// A check may want fewer for now.
    pub(crate) chunk_limit: usize,
    pub max_record: usize,
    /// When the file was last written to.
    pub written: Option<SystemTime>,
    /// It is the next rotation of the log that the reader before it in a check reads.
    pub is_next_rotation: bool,
    /// Only for a source that goes on through rotations.
    pub file_start: Option<FileStart>,
    /// Chunks may be saved as text, to be decoded again in the format that it then has.
    pub(crate) keeps_format: bool,
    /// The source has all its bytes already, so reading ahead keeps no finding waiting.
    pub is_finished: bool,
    /// The file, if the source gives its bytes as they are; and the offset in it of the source's next byte.
    pub file: Option<OpenFile>,
    pub offset: u64,
    /// It is there to be saved.
    pub(crate) keeps_head: bool,
    /// What [`Silence::Suspended`] has said.
    pub(crate) suspended: Option<Suspension>,
    /// The start of the log, from which its format follows.
    head: Option<Vec<u8>>,
    format: Option<Arc<dyn Format>>,
    /// What has been read of the next records, and how much of it has been scrubbed.
    carry: Vec<u8>,
    clean: usize,
    /// The last chunk ended within a line, as one of a JSON array may.
    is_mid_line: bool,
    ends_lines_with_cr: Option<bool>,
    /// A JSON array has begun, and the last byte that is no space has not closed it.
    is_array_open: Option<bool>,
    has_ended: bool,
    /// Scrubbing has taken bytes out.
    has_dropped: bool,
}

impl<'a> Reader<'a> {
    /// `input` is the form of plain events, if it is known.
    pub fn new(source: Box<dyn Read + Send + 'a>, schema: &'a Schema, input: Option<Input>) -> Self {
        Self {
            source,
            schema,
            input,
            origin: Arc::default(),
            unwrapper: schema.envelope.map(|envelope| Unwrapper::new(envelope, schema.reads_envelope)),
            nested: schema.records.as_deref().map(Nested::new),
            chunk_size: 256 << 10,
            chunk_limit: usize::MAX,
            max_record: MAX_RECORD,
            written: None,
            is_next_rotation: false,
            file_start: None,
            keeps_format: false,
            is_finished: false,
            file: None,
            offset: 0,
            keeps_head: false,
            suspended: None,
            head: None,
            format: None,
            carry: Vec::new(),
            clean: 0,
            is_mid_line: false,
            ends_lines_with_cr: schema.envelope.map(|_| false),
            is_array_open: None,
            has_ended: false,
            has_dropped: false,
        }
    }

    pub fn calendar(&self) -> Calendar {
        Calendar::new(self.schema, self.written)
    }

    /// Fills `chunk` with the next records. It returns as soon as it has one, so a pipe is answered line by line.
    pub fn next(&mut self, decoder: &dyn LineTests, chunk: &mut Chunk) -> Result<Next, ReadError> {
        let (Chunk { buffer, len: cut, origin, times, anchor, offset }, decoder) =
            (chunk, Tests { all: decoder, source: self.schema.number });
        origin.clone_from(&self.origin);
        let mut len = self.carry.len();
        *offset = (self.can_seek() && !self.has_dropped && !self.is_mid_line).then(|| self.offset - len as u64);
        grow(buffer, len)[..len].copy_from_slice(&self.carry);
        *anchor = self.file.clone().filter(|_| self.unwrapper.is_none() && self.nested.is_none()).map(|file| Anchor {
            file,
            offset: self.offset,
            line: memchr::memchr_iter(b'\n', &self.carry).count() as u64,
            end: 0,
        });
        while !self.has_ended {
            let (old, silence) = (len, self.fill(buffer, &mut len)?);
            self.follow_rotation(decoder, &mut buffer[..old])?;
            // The first read of a finished file gives only the few bytes by which it was recognised.
            if old == 0 && self.format.is_none() && self.is_plain_file() && len < self.chunk_size.min(self.chunk_limit)
            {
                self.fill(buffer, &mut len)?;
            }
            let ready = self.tidy(buffer, &mut len);
            let suspension = if let Some(Silence::Suspended(it)) = silence { Some(it) } else { None };
            let is_silent = silence == Some(Silence::BetweenLines)
                || suspension.is_some_and(|it| !it.has_more && it.quiet >= SETTLED);
            let is_between_lines = is_silent && buffer[..len].ends_with(b"\n");
            *cut = self.cut(decoder, &mut buffer[..ready], is_between_lines)?;
            anchor.take_if(|_| self.ends_lines_with_cr == Some(true));
            anchor.iter_mut().for_each(|anchor| anchor.end = self.offset);
            let has_carry = !buffer[..len].trim_ascii().is_empty();
            self.suspended =
                suspension.filter(|_| *cut == 0).map(|it| Suspension { has_more: it.has_more || has_carry, ..it });
            if *cut > 0 || silence.is_some() {
                buffer[*cut..len].clone_into(&mut self.carry);
                self.clean -= *cut;
                if let Some(all) = self.unwrapper.as_mut().and_then(|unwrapper| unwrapper.times.as_mut()) {
                    let feeds = memchr::memchr_iter(b'\n', &buffer[..*cut]).count();
                    times.clear();
                    // A state that was saved while no shape read them has none for its last lines.
                    times.resize(feeds.saturating_sub(all.len()), NO_STAMP);
                    times.extend(all.drain(..feeds.min(all.len())));
                    times.extend(all.front());
                }
                self.is_mid_line = buffer[..*cut].last().map_or(self.is_mid_line, |&last| last != b'\n');
                let nothing = if self.suspended.is_some() { Next::End } else { Next::Silence };
                return Ok(self.format.clone().filter(|_| *cut > 0).map_or(nothing, Next::Records));
            }
            if len > self.max_record {
                return Err(self.too_long(&buffer[..len]));
            }
        }
        let is_open = self.is_array_open.take() == Some(true);
        let problem = self.nested.take().and_then(|nested| nested.problem());
        match problem.or(is_open.then_some("the JSON array is not closed: the trace is cut off")) {
            Some(message) => Err(ReadError { lines_ahead: 0, message: message.into() }),
            None => Ok(Next::End),
        }
    }

    /// Whether its source is a file's own bytes, which no read has to wait for.
    fn is_plain_file(&self) -> bool {
        self.file.is_some() && self.file_start.is_none() && self.unwrapper.is_none()
    }

    /// Reads once. Returns how the source is silent, if it is.
    fn fill(&mut self, buffer: &mut Vec<u8>, len: &mut usize) -> Result<Option<Silence>, ReadError> {
        let end = *len + self.chunk_size.min(self.chunk_limit).min(self.max_record).max(*len / 2);
        let room = &mut grow(buffer, end)[*len..end];
        let read = match &mut self.unwrapper {
            Some(unwrapper) => unwrapper.read(&mut self.source, room, self.max_record),
            None => self.source.read(room),
        };
        match read {
            Ok(0) => self.has_ended = true,
            Ok(count) => (*len, self.offset) = (*len + count, self.offset + count as u64),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                return Ok(Some(error.downcast().unwrap_or(Silence::BetweenLines)));
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => {
                self.has_ended = true;
                let lines_ahead = memchr::memchr_iter(b'\n', &buffer[..*len]).count();
                return Err(ReadError { lines_ahead, message: format!("cannot read on: {error}") });
            }
        }
        Ok(None)
    }

    /// Scrubs the new bytes, and settles their line ends. Returns how many bytes are ready to be cut.
    fn tidy(&mut self, buffer: &mut [u8], len: &mut usize) -> usize {
        let (mut from, before) = (self.clean, *len);
        (self.clean, *len) = scrub::scrub(&mut buffer[..*len], from, self.is_mid_line, self.has_ended);
        self.has_dropped |= *len < before;
        self.nested.iter_mut().for_each(|nested| nested.filter(&mut buffer[from..self.clean]));
        if self.ends_lines_with_cr.is_none() {
            (self.ends_lines_with_cr, from) = (scrub::ends_lines_with_cr(&buffer[..self.clean], self.has_ended), 0);
        }
        if self.ends_lines_with_cr == Some(true) {
            self.clean = scrub::cr_to_lf(&mut buffer[..self.clean], from, self.has_ended);
        }
        self.clean
    }

    fn cut(&mut self, decoder: Tests, text: &mut [u8], is_silent: bool) -> Result<usize, ReadError> {
        if self.format.is_none() {
            self.detect(decoder, text, self.has_ended)?;
        }
        if let (Some(is_open), Some(&last)) = (&mut self.is_array_open, text.trim_ascii_end().last()) {
            *is_open = last != b']';
        }
        Ok(match &self.format {
            Some(_) if self.has_ended => text.len(),
            Some(format) => format.whole_len(text, decoder, is_silent),
            None => 0,
        })
    }

    fn detect(&mut self, tests: Tests, text: &mut [u8], is_last: bool) -> Result<(), ReadError> {
        if self.keeps_head {
            self.head = self.shortest_head(tests, text);
        }
        let opened = detect(self.schema, self.input, tests, text, is_last);
        self.format = opened.map_err(|(lines_ahead, message)| ReadError { lines_ahead, message })?;
        self.is_array_open = self.format.as_ref().is_some_and(|format| format.is_array()).then_some(true);
        Ok(())
    }

    /// A start of `text` that is just about long enough to tell the format by.
    fn shortest_head(&self, tests: Tests, text: &[u8]) -> Option<Vec<u8>> {
        let lengths = std::iter::successors(Some(0), |&len| (len < text.len()).then(|| text.len().min(2 * len + 256)));
        let tells =
            |head: &&[u8]| matches!(detect(self.schema, self.input, tests, &mut head.to_vec(), false), Ok(Some(_)));
        lengths.map(|len| &text[..len]).find(tells).map(Vec::from)
    }

    /// Its source has ended for good, without a last line end.
    pub(crate) fn has_ended_within_line(&self) -> bool {
        self.has_ended && self.is_mid_line
    }

    pub(crate) fn format(&self) -> Option<&Arc<dyn Format>> {
        self.format.as_ref()
    }

    /// Of a source that has ended, nothing is kept: whatever comes next is a log of its own. But its format
    /// is, if the state `has_chunks` of it that must be decoded again.
    pub(crate) fn save(&self, has_chunks: bool) -> SavedReader {
        let Self { clean, is_mid_line, ends_lines_with_cr, is_array_open, .. } = *self;
        let (head, carry, nested) = (self.head.clone(), self.carry.clone(), self.nested.clone());
        let unwrapper = self.unwrapper.as_ref().map(Unwrapper::save);
        let saved =
            SavedReader { head, carry, clean, is_mid_line, ends_lines_with_cr, is_array_open, unwrapper, nested };
        if self.has_ended {
            SavedReader { head: saved.head.filter(|_| has_chunks), ..SavedReader::default() }
        } else {
            saved
        }
    }

    pub(crate) fn restore(&mut self, saved: SavedReader, tests: &dyn LineTests) -> Result<(), ReadError> {
        let SavedReader { head, carry, clean, is_mid_line, ends_lines_with_cr, is_array_open, unwrapper, nested } =
            saved;
        if let Some(mut head) = head.clone() {
            let opened =
                detect(self.schema, self.input, Tests { all: tests, source: self.schema.number }, &mut head, false);
            self.format = opened.map_err(|(_, message)| ReadError { lines_ahead: 0, message })?;
        }
        (self.head, self.carry, self.clean, self.is_mid_line) = (head, carry, clean, is_mid_line);
        (self.ends_lines_with_cr, self.is_array_open) = (ends_lines_with_cr.or(self.ends_lines_with_cr), is_array_open);
        self.unwrapper.iter_mut().zip(unwrapper).for_each(|(own, saved)| own.restore(saved));
        self.nested.iter_mut().zip(nested).for_each(|(own, saved)| own.go_on_from(saved));
        Ok(())
    }

    fn too_long(&mut self, text: &[u8]) -> ReadError {
        let is_csv = self.format.as_ref().is_some_and(|format| format.is_table());
        let cause = if is_csv && text.contains(&b'\n') { ", perhaps because a quote is not closed" } else { "" };
        let limit = crate::display::Bytes(self.max_record as u64);
        let message = format!("the record is longer than the limit of {limit}{cause}; `--max-record` raises it");
        ReadError { lines_ahead: 0, message }
    }
}

fn grow(buffer: &mut Vec<u8>, len: usize) -> &mut [u8] {
    if buffer.len() < len {
        buffer.reserve_exact(len - buffer.len());
        buffer.resize(len, 0);
    }
    buffer
}
