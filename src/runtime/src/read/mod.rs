//! From bytes to events.
//!
//! Reading has two stages. A [`Reader`] cuts the input into chunks of whole records, in order. [`decode`] turns one
//! chunk into a [`Batch`] of events; it knows nothing of other chunks or of the rules' state, so threads can share it.

mod audit;
mod batch;
mod calendar;
mod capture;
mod csv;
mod decode;
mod detect;
mod envelope;
pub mod field;
mod format;
mod header;
mod header_row;
mod json;
mod json_records;
mod keyed;
mod lines;
mod logfmt;
mod monpoly;
mod nested;
mod otlp;
mod paths;
mod plain;
mod reader;
mod schema;
mod scrub;
mod stamp;
mod table;
mod zone;

pub use audit::{Audit, Audits, NearKey, Record};
pub use batch::{Batch, Hidden, Item};
pub use bumpalo::Bump as Arena;
pub(crate) use calendar::SavedCalendar;
pub use calendar::{Calendar, Lacks};
pub use capture::{OCCURRENCE_SEPARATOR, capture_fields};
pub use decode::{Scratch, decode};
pub use field::{Affects, Unreadable};
pub use format::Format;
pub use jiff::tz::TimeZone;
pub use plain::Plain;
pub(crate) use reader::Anchor;
pub use reader::{Chunk, FileStart, Next, OpenFile, ReadError, Reader, SavedReader, Silence, Suspension};
pub use schema::{Derived, ElementKeys, Envelope, Form, Input, Schema};
pub use scrub::scrubbed;
pub use stamp::{Stamp, StampFormat, Stamps, is_part as is_stamp_part};
pub use zone::{Zones, named as zone_named};

/// An event; `None` for a record that has no event's shape; or why a record that has one cannot be read.
pub type Decoded<E> = Result<Option<E>, Unreadable>;

/// The templates that decide which lines are records. `source` is a [`Schema::number`].
pub trait LineTests: Sync {
    /// Whether `ignore` matches the line, which is trimmed.
    #[inline(always)]
    fn ignores(&self, _source: usize, _text: &[u8]) -> bool {
        false
    }

    /// Whether a template of `continuation` matches the line, which has its leading blanks.
    #[inline(always)]
    fn continues(&self, _source: usize, _text: &[u8]) -> bool {
        false
    }

    /// Where the prefix ends, if the line has it. Only `continuation unprefixed` and a text prefix before keys ask.
    fn prefix_end(&self, _source: usize, _text: &[u8], _stamps: &mut Stamps) -> Option<usize> {
        None
    }
}

/// The shapes of one `.mon` file. Of `text`, `keyed` and `plain`, a source has the one that its [`Form`] calls for.
pub trait Decoder: LineTests {
    type Event<'a>: Send + Sync;

    /// Each is false only if the file has no use for `text`, `keyed` or `plain`. Then no code is compiled for that.
    const READS_TEXT: bool = true;
    const READS_KEYS: bool = true;
    const READS_PLAIN: bool = true;
    /// The same for `continuation`.
    const JOINS: bool = true;
    /// The same for [`Reading::envelope_time`].
    const READS_ENVELOPE: bool = true;

    /// The event's number, in file order.
    fn kind(&self, event: &Self::Event<'_>) -> usize;

    #[inline(always)]
    fn text<'a>(&self, _text: &'a [u8], _r: &mut Reading<'a>) -> Decoded<Self::Event<'a>> {
        Ok(None)
    }

    /// Decodes a JSON or CSV record, given its value for each of [`Schema::keys`].
    #[inline(always)]
    fn keyed<'a>(&self, _cells: &[Option<&'a [u8]>], _r: &mut Reading<'a>) -> Decoded<Self::Event<'a>> {
        Ok(None)
    }

    /// Reads the fields of the plain event with this number.
    #[inline(always)]
    fn plain<'a>(&self, _kind: usize, _row: &mut impl Plain<'a>, _r: &mut Reading<'a>) -> Decoded<Self::Event<'a>> {
        Ok(None)
    }

    /// Shows `visit` the event's fields that are part of some rule's key.
    fn keys(&self, _event: &Self::Event<'_>, _visit: &mut dyn FnMut(crate::Value)) {}

    /// The hash that picks the event's shard in this rule group. `None` if any shard will do.
    #[inline(always)]
    fn shard(&self, _group: usize, _event: &Self::Event<'_>) -> Option<u32> {
        None
    }

    /// Settles which moment each of the event's times stands for.
    #[inline(always)]
    fn place(&self, _event: &mut Self::Event<'_>, _calendar: &Calendar) {}
}

/// The stamp of a record that has none.
pub const NO_STAMP: i64 = i64::MIN;

/// [`Reading::rest`] until the prefix has matched.
const NO_PREFIX: usize = usize::MAX;

/// What decoding one record needs, and what it finds beside the event.
pub struct Reading<'a> {
    /// The [`Schema::number`] of the trace's source.
    pub source: usize,
    /// The trace's file name, without its rotation suffix.
    pub origin: &'a [u8],
    /// The envelope's timestamp for each line of the chunk, and the current line.
    envelope: (&'a [i64], usize),
    pub stamps: &'a mut Stamps,
    /// Holds text that had to be unescaped or joined, for as long as the chunk lives.
    pub arena: &'a Arena,
    /// The record's timestamp, or [`NO_STAMP`]; and in a merge, how much time that leaves open.
    pub stamp: i64,
    precision: i64,
    /// Where the text after the prefix starts, and the number of the prefix's alternative that has matched.
    pub rest: usize,
    pub alternative: usize,
    /// The kinds of all records' stamps.
    zones: Zones,
}

impl Reading<'_> {
    /// The envelope's timestamp for the current line, if a shape reads it.
    #[inline(always)]
    pub fn envelope(&self) -> i64 {
        self.envelope.0.get(self.envelope.1).copied().unwrap_or(NO_STAMP)
    }

    /// Notes it as the record's timestamp.
    pub fn envelope_time(&mut self) -> i64 {
        let time = self.stamps.of_envelope(self.envelope());
        self.stamped(time)
    }

    /// Notes `time`, which `stamps` has read last, as the record's timestamp.
    #[inline(always)]
    pub fn stamped(&mut self, time: i64) -> i64 {
        (self.stamp, self.precision) = (time, self.stamps.precision);
        self.zones.add(self.stamps.kind);
        time
    }
}
