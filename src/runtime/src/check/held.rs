//! Decoded chunks that are kept while their records wait for their turn in a merge.
//!
//! Events borrow from their chunk and its arena. This module owns all three, and lends events only while it does.

use std::sync::Arc;

use super::engine::{Decoded, Engine, Events, Gathered, Running};
use super::group::Merged;
use crate::read::{Arena, Batch, Chunk, Decoder, Format, Item, Scratch, decode};
use crate::rules::prefetch;

/// A chunk with its events. It can be decoded on one thread and merged on another.
pub(super) struct Owned<'e> {
    records: Records<'e>,
    /// It comes after them, so that it is dropped later.
    arena: Arena,
    /// How many of its records will be merged.
    count: usize,
}

pub(super) struct Records<'e> {
    /// It comes first, so that it is dropped first.
    events: Box<dyn Events + Send + 'e>,
    chunk: Chunk,
    format: Arc<dyn Format>,
}

impl<'e> Owned<'e> {
    pub fn new<D: Decoder>(
        engine: &'e Running<'e, '_, D>,
        format: Arc<dyn Format>,
        chunk: Chunk,
        scratch: &mut Scratch,
    ) -> Self {
        let batch = decode(engine.decoder, &*format, &chunk, scratch);
        // SAFETY: only the lifetime changes. A batch borrows from nothing but the chunk and the arena, whose memory does
        // not move and outlives it; and no method of `Events` lets an event out.
        let batch = unsafe { std::mem::transmute::<Batch<D::Event<'_>>, Batch<'static, D::Event<'static>>>(batch) };
        let (count, events) = (batch.items.len(), Box::new(Decoded { engine, batch }));
        Self { records: Records { events, chunk, format }, arena: std::mem::take(&mut scratch.arena), count }
    }

    /// Its events, its chunk, and that one's format.
    pub fn parts(&mut self) -> (&mut dyn Events, &Chunk, &Arc<dyn Format>) {
        let Records { events, chunk, format } = &mut self.records;
        (&mut **events, chunk, format)
    }

    /// Says that so many of its records will not be merged. Returns whether any will.
    pub fn pass_over(&mut self, count: usize) -> bool {
        self.count -= count;
        self.count > 0
    }
}

/// Lends the events of `records` to `act`, in one batch. If that `changes` them, they stay so.
pub(super) fn with_gathered<'e, D: Decoder>(
    engine: &Running<'_, '_, D>,
    held: &mut Held<'e>,
    records: &[Merged],
    changes: bool,
    act: Gathered<'_, 'e>,
) {
    #[inline(always)]
    fn item_of<'h, D: Decoder + 'h>(held: &'h mut Held, record: &Merged) -> &'h mut Item<D::Event<'static>> {
        let events = &mut *held.batches[record.batch as usize].as_mut().expect("a batch that is held").events;
        // SAFETY: `Held::add` takes only what its engine has decoded, and the assertion below shows that to be the
        // engine of `D`. So `Owned::new` has boxed this very type.
        let events = unsafe { &mut *std::ptr::from_mut(events).cast::<Decoded<'h, 'h, 'static, D>>() };
        &mut events.batch.items[record.position as usize]
    }
    assert!(std::ptr::addr_eq(held.engine, engine), "one engine decodes all batches");
    const { assert!(!std::mem::needs_drop::<D::Event<'static>>(), "an event only borrows") };
    // Another core may have decoded them, so to move them out and back would make each cross twice more.
    let mut problems = Vec::new();
    let copy = |(at, record): (usize, &Merged)| {
        record.problem.iter().for_each(|problem| problems.push((at, problem.clone())));
        let item = item_of::<D>(held, record);
        // The processor cannot follow many batches by itself.
        prefetch(std::ptr::from_ref(item).wrapping_add(2));
        // SAFETY: an event owns nothing. Until the copy is gone, the original is not used: `Neighbours` takes these
        // records from the new batch, and for the rest a `View` reads only an item's `start` and its event's kind,
        // which are plain numbers.
        Item { stamp: record.stamp, ..unsafe { std::ptr::read(item) } }
    };
    let items = records.iter().enumerate().map(copy).collect();
    let mut all = Decoded { engine, batch: Batch { items, problems, ..Batch::default() } };
    act(&mut all, View(&held.batches));
    for (item, record) in all.batch.items.into_iter().zip(records).filter(|_| changes) {
        item_of::<D>(held, record).event = item.event;
    }
}

/// Numbered batches.
pub(super) struct Held<'e> {
    engine: &'e dyn Engine,
    batches: Vec<Option<Records<'e>>>,
    /// Apart from the batches, since an arena cannot be shared between threads; and after them, to be dropped later.
    arenas: Vec<Arena>,
    /// How many records of each have not been released.
    left: Vec<usize>,
}

/// The held records, for the stages after the sequencer.
#[derive(Clone, Copy)]
pub(super) struct View<'h, 'e>(&'h [Option<Records<'e>>]);

impl<'e> Held<'e> {
    pub fn new(engine: &'e dyn Engine) -> Self {
        Self { engine, batches: Vec::new(), arenas: Vec::new(), left: Vec::new() }
    }

    /// No batch that is held may have this `number`.
    pub fn add(&mut self, number: usize, Owned { records, arena, count }: Owned<'e>) {
        assert!(std::ptr::addr_eq(records.events.engine(), self.engine), "one engine decodes all batches");
        self.batches.resize_with(self.batches.len().max(number + 1), || None);
        self.arenas.resize_with(self.batches.len(), Arena::new);
        self.left.resize(self.batches.len(), 0);
        (self.batches[number], self.arenas[number], self.left[number]) = (Some(records), arena, count);
    }

    pub fn get(&self, number: usize) -> (&dyn Events, &Chunk) {
        let Records { events, chunk, .. } = self.batches[number].as_ref().expect("a batch that is held");
        (&**events, chunk)
    }

    /// Call it once for each record. A batch is dropped with its last one, and its number is added to `freed`.
    pub fn release(&mut self, records: &[Merged], freed: &mut Vec<usize>) {
        let left = &mut self.left[..];
        for number in records.iter().map(|record| record.batch as usize) {
            left[number] -= 1;
            if left[number] == 0 {
                (self.batches[number], self.arenas[number]) = (None, Arena::new());
                freed.push(number);
            }
        }
    }
}

impl<'h, 'e> View<'h, 'e> {
    fn of(self, record: &Merged) -> &'h Records<'e> {
        self.0[record.batch as usize].as_ref().expect("a batch that is held")
    }

    /// The batch that `record` was decoded in.
    pub fn events(self, record: &Merged) -> &'h dyn Events {
        &*self.of(record).events
    }

    pub fn excerpt(self, record: &Merged) -> &'h [u8] {
        let Records { events, chunk, format } = self.of(record);
        format.excerpt(chunk.text(), events.item(record.position as usize).start as usize)
    }
}
