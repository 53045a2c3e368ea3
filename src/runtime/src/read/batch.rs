//! What decoding one chunk gives.

use std::ops::Range;

use super::{Calendar, Decoder, NO_STAMP, Unreadable, Zones};

/// A record that the rules must hear of: an event, a new stamp, or a problem.
pub struct Item<E> {
    /// Counted from 0 within the chunk.
    pub line: u32,
    /// Where the record starts in the chunk.
    pub start: u32,
    /// [`NO_STAMP`] if it has none.
    pub stamp: i64,
    pub event: Option<E>,
}

/// A record that fits `event`, but became the earlier event `taker`.
#[derive(Clone, Copy, Debug)]
pub struct Hidden<L> {
    pub line: L,
    pub event: usize,
    pub taker: usize,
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
    /// The first such record for each event that has not occurred yet.
    pub hidden: Vec<Hidden<u32>>,
    /// Whether any record that is no event has the prefix; or, where there is none, any of the keys.
    pub has_familiar: bool,
    pub zones: Zones,
    /// For each item, how much time its stamp leaves open. It is empty unless traces are merged.
    pub precisions: Vec<i64>,
    /// How many items have no event.
    pub(crate) ticks: usize,
    pub line_feeds: u64,
}

impl<E> Default for Batch<'_, E> {
    fn default() -> Self {
        let (items, seen, problems, skipped, hidden, has_familiar, zones, precisions, ticks, line_feeds) =
            Default::default();
        Self { items, seen, problems, skipped, hidden, has_familiar, zones, precisions, ticks, line_feeds }
    }
}

impl<'a, E> Batch<'a, E> {
    /// Settles which moment each time stands for.
    pub fn place(&mut self, decoder: &impl Decoder<Event<'a> = E>, calendar: &mut Calendar) {
        for item in &mut self.items {
            item.stamp = if item.stamp == NO_STAMP { NO_STAMP } else { calendar.advance(item.stamp) };
            item.event.iter_mut().for_each(|event| decoder.place(event, calendar));
        }
    }

    pub fn events(&self) -> u64 {
        (self.items.len() - self.ticks) as u64
    }

    pub fn records(&self) -> u64 {
        self.events() + (self.skipped.len() + self.problems.len()) as u64
    }
}
