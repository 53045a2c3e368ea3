//! Decoded chunks that are kept while their records wait for their turn in a merge.
//!
//! Events borrow from their chunk and its arena. This module owns all three, and lends events only while it does.

use std::sync::Arc;

use super::engine::{Decoded, Engine, Events, Gathered, Running};
use super::group::Merged;
use crate::read::{Arena, Batch, Chunk, Decoder, Format, Item, Scratch, decode};

/// A chunk with its events. It can be decoded on one thread and merged on another.
pub(super) struct Owned<'e> {
    records: Records<'e>,
    /// It comes last, so that it is dropped last.
    arena: Arena,
}

pub(super) struct Records<'e> {
    /// It comes first, so that it is dropped first.
    events: Box<dyn Events + Send + 'e>,
    chunk: Chunk,
    format: Arc<dyn Format>,
    /// How many of them have not been released.
    left: usize,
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
        let (left, events) = (batch.items.len(), Box::new(Decoded { engine, batch }));
        Self { records: Records { events, chunk, format, left }, arena: std::mem::take(&mut scratch.arena) }
    }

    /// Its events, its chunk, and that one's format.
    pub fn parts(&mut self) -> (&mut dyn Events, &Chunk, &Arc<dyn Format>) {
        let Records { events, chunk, format, .. } = &mut self.records;
        (&mut **events, chunk, format)
    }

    /// Says that so many of its records will not be merged. Returns whether any will.
    pub fn pass_over(&mut self, count: usize) -> bool {
        self.records.left -= count;
        self.records.left > 0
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
    let copy = |record: &Merged| {
        // SAFETY: an event owns nothing. Until the copy is gone, the original is not used: `Neighbours` takes these
        // records from the new batch, and all else that a `View` reads of an item is its `start`.
        Item { stamp: record.stamp, ..unsafe { std::ptr::read(item_of::<D>(held, record)) } }
    };
    let items = records.iter().map(copy).collect();
    let problems = records.iter().enumerate().filter_map(|(at, record)| Some((at, record.problem.clone()?))).collect();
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
}

/// The held records, for the stages after the sequencer.
#[derive(Clone, Copy)]
pub(super) struct View<'h, 'e>(&'h [Option<Records<'e>>]);

impl<'e> Held<'e> {
    pub fn new(engine: &'e dyn Engine) -> Self {
        Self { engine, batches: Vec::new(), arenas: Vec::new() }
    }

    /// No batch that is held may have this `number`.
    pub fn add(&mut self, number: usize, Owned { records, arena }: Owned<'e>) {
        assert!(std::ptr::addr_eq(records.events.engine(), self.engine), "one engine decodes all batches");
        self.batches.resize_with(self.batches.len().max(number + 1), || None);
        self.arenas.resize_with(self.batches.len(), Arena::new);
        (self.batches[number], self.arenas[number]) = (Some(records), arena);
    }

    pub fn get(&self, number: usize) -> (&dyn Events, &Chunk) {
        let Records { events, chunk, .. } = self.batches[number].as_ref().expect("a batch that is held");
        (&**events, chunk)
    }

    /// Call it once for each record. The last call drops the batch, and returns true.
    #[inline]
    pub fn release(&mut self, number: usize) -> bool {
        let records = self.batches[number].as_mut().expect("a batch that is held");
        records.left -= 1;
        let is_last = records.left == 0;
        if is_last {
            (self.batches[number], self.arenas[number]) = (None, Arena::new());
        }
        is_last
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
        let Records { events, chunk, format, .. } = self.of(record);
        format.excerpt(chunk.text(), events.item(record.position as usize).start as usize)
    }
}
