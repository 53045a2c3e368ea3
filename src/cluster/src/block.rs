//! What one shard gets of one piece of a range.
//!
//! A piece does not know how many lines and items lie before it, so it counts both from its own start. Each entry holds
//! its difference to the one before, which mostly fits a byte or two.

use serde::{Deserialize, Serialize};
use serde_bytes::Bytes;
use tracemon_automata::eval::Field;
use tracemon_automata::{Program, Type, Variable};
use tracemon_interpreter::Event;
use tracemon_runtime::check::cluster::Contents;
use tracemon_runtime::read::{Affects, Arena};

use crate::wire::{self, AffectsDef, ContentsDef, Damaged};

/// Which range a block is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The range's number in the job. The ranges of a log have consecutive numbers.
    pub range: usize,
    pub log: usize,
    /// The file's number among the rotations of its log.
    pub trace: usize,
}

/// How a piece ends.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// Another piece of the range follows.
    More,
    Done,
    /// The range ends within a record.
    WrongCut,
    /// The rest of the log cannot be read, from this many lines ahead.
    Failure(usize, String),
}

#[derive(Serialize, Deserialize)]
pub struct Block<'b> {
    pub shard: usize,
    pub origin: Origin,
    /// The piece's number in its range.
    pub piece: usize,
    pub line_feeds: u32,
    pub items: u32,
    pub ending: Ending,
    /// Only the first shard gets these two.
    #[serde(with = "ContentsDef")]
    pub contents: Contents,
    pub problems: Vec<Problem>,
    /// [Entries](Entry) for the records that the clock needs. The first shard also gets one for each problem.
    #[serde(with = "serde_bytes")]
    pub stamps: &'b [u8],
    /// Entries for the shard's events, each followed by its fields.
    #[serde(with = "serde_bytes")]
    pub events: &'b [u8],
}

/// A record that cannot be read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Problem {
    pub item: u32,
    #[serde(with = "AffectsDef")]
    pub affects: Affects,
    pub message: String,
}

/// One record.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    pub item: u32,
    pub line: u32,
    pub stamp: i64,
    pub kind: Option<usize>,
}

/// What the writer of some entries and their reader both remember.
#[derive(Default)]
struct Recent {
    entry: Entry,
    /// The last number in each position of an event. Keys are often near the one before, and times always are.
    numbers: [i64; 8],
}

impl Recent {
    #[inline(always)]
    fn number(&mut self, position: usize) -> &mut i64 {
        &mut self.numbers[position % self.numbers.len()]
    }
}

/// How the fields of each kind of event are written.
pub struct Layout(Vec<Vec<Encoding>>);

#[derive(Clone, Copy)]
enum Encoding {
    /// The record's own stamp, which its entry has.
    Stamp,
    Number,
    Text,
    /// Both a number and a text, as for an optional field.
    Other,
}

impl Layout {
    pub fn new(program: &Program) -> Self {
        let encoding = |field: &Variable| match &field.ty {
            Type::Str => Encoding::Text,
            Type::Time if field.is_stamp() => Encoding::Stamp,
            ty if ty.is_integral() => Encoding::Number,
            _ => Encoding::Other,
        };
        Self(program.events.iter().map(|event| event.fields.iter().map(encoding).collect()).collect())
    }

    /// How many bits hold a kind of event, or none.
    #[inline(always)]
    fn kind_bits(&self) -> u32 {
        usize::BITS - self.0.len().leading_zeros()
    }
}

#[derive(Default)]
pub struct Writer {
    pub bytes: Vec<u8>,
    recent: Recent,
}

impl Writer {
    /// Writes one number that packs the distance from the last entry in items, the kind of event, and a flag. If the flag
    /// is set, the differences in line and stamp follow. It is clear if the line has advanced like the item, and the stamp
    /// is the same.
    #[inline(always)]
    pub fn entry(&mut self, layout: &Layout, entry: Entry) {
        let last = std::mem::replace(&mut self.recent.entry, entry);
        let (step, kind) = (entry.item - last.item, entry.kind.map_or(0, |kind| kind as u64 + 1));
        let more = (entry.line.wrapping_sub(last.line).wrapping_sub(step) as i32, entry.stamp.wrapping_sub(last.stamp));
        wire::append(
            &((u64::from(step) << layout.kind_bits() | kind) << 1 | u64::from(more != (0, 0))),
            &mut self.bytes,
        );
        if more != (0, 0) {
            wire::append(&more, &mut self.bytes);
        }
    }

    /// Writes the fields of the last entry's event.
    #[inline(always)]
    pub fn fields(&mut self, layout: &Layout, event: &Event) {
        let Self { bytes, recent } = self;
        for (position, (&Field { word, text }, encoding)) in event.fields.iter().zip(&layout.0[event.kind]).enumerate()
        {
            match encoding {
                Encoding::Stamp => wire::append(&word.wrapping_sub(recent.entry.stamp), bytes),
                Encoding::Number => {
                    wire::append(&word.wrapping_sub(std::mem::replace(recent.number(position), word)), bytes)
                }
                Encoding::Text => wire::append(&Bytes::new(text), bytes),
                Encoding::Other => wire::append(&(word, Bytes::new(text)), bytes),
            }
        }
    }
}

pub struct Entries<'b> {
    layout: &'b Layout,
    rest: &'b [u8],
    recent: Recent,
}

impl<'b> Entries<'b> {
    pub fn new(layout: &'b Layout, bytes: &'b [u8]) -> Self {
        Self { layout, rest: bytes, recent: Recent::default() }
    }

    #[inline(always)]
    pub fn entry(&mut self) -> Result<Option<Entry>, Damaged> {
        if self.rest.is_empty() {
            return Ok(None);
        }
        let (first, bits): (u64, _) = (wire::take(&mut self.rest)?, self.layout.kind_bits());
        let (lines, stamp): (i32, i64) = if first & 1 == 1 { wire::take(&mut self.rest)? } else { (0, 0) };
        let (step, last) = ((first >> 1 >> bits) as u32, self.recent.entry);
        self.recent.entry = Entry {
            item: last.item.wrapping_add(step),
            line: last.line.wrapping_add(step).wrapping_add_signed(lines),
            stamp: last.stamp.wrapping_add(stamp),
            kind: ((first >> 1) as usize & ((1 << bits) - 1)).checked_sub(1),
        };
        Ok(Some(self.recent.entry))
    }

    /// The last entry's event.
    #[inline(always)]
    pub fn event<'e>(&mut self, arena: &'e Arena) -> Result<Event<'e>, Damaged>
    where
        'b: 'e,
    {
        let Self { layout, rest, recent } = self;
        let kind = recent.entry.kind.ok_or(Damaged)?;
        let encodings = layout.0.get(kind).ok_or(Damaged)?;
        let fields = arena.alloc_slice_fill_copy(encodings.len(), Field::int(0));
        for (position, (field, encoding)) in fields.iter_mut().zip(encodings).enumerate() {
            match encoding {
                Encoding::Stamp => field.word = recent.entry.stamp.wrapping_add(wire::take(rest)?),
                Encoding::Number => {
                    field.word = recent.number(position).wrapping_add(wire::take(rest)?);
                    *recent.number(position) = field.word;
                }
                Encoding::Text => field.text = wire::take(rest)?,
                Encoding::Other => (field.word, field.text) = wire::take(rest)?,
            }
        }
        Ok(Event { kind, fields })
    }
}
