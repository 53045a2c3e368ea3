//! Decoded chunks that are kept while their records wait for their turn in a merge.
//!
//! Events borrow from their chunk and its arena. This module owns all three, and lends events only while it does.

use std::sync::Arc;

use super::engine::{Decoded, Events, Running};
use super::group::Merged;
use crate::read::{Arena, Batch, Chunk, Decoder, Format, Item, Scratch, decode};

/// The number of the batch into which events are gathered.
pub(super) const GATHERED: usize = 0;

/// Numbered batches, whatever the type of their events.
pub(super) trait Batches: Sync {
    /// # Safety
    /// The text of `chunk` and the contents of the scratch's arena stay as they are until the batch is cleared or dropped.
    unsafe fn decode(&mut self, number: usize, format: &dyn Format, chunk: &Chunk, scratch: &mut Scratch);

    fn clear(&mut self, number: usize);

    fn get(&self, number: usize) -> &dyn Events;

    fn get_mut(&mut self, number: usize) -> &mut dyn Events;

    /// Moves the events of `records` into the batch [`GATHERED`].
    fn gather(&mut self, records: &[Merged]);

    /// Moves them back.
    fn scatter(&mut self, records: &[Merged]);
}

pub(super) struct Typed<'e, 'a, D: Decoder>(Vec<Decoded<'e, 'a, 'static, D>>);

impl<'e, 'a, D: Decoder> Typed<'e, 'a, D> {
    pub fn new(engine: &'e Running<'e, 'a, D>) -> Self {
        Self(vec![Decoded { engine, batch: Batch::default() }])
    }
}

impl<D: Decoder> Batches for Typed<'_, '_, D> {
    unsafe fn decode(&mut self, number: usize, format: &dyn Format, chunk: &Chunk, scratch: &mut Scratch) {
        let engine = self.0[GATHERED].engine;
        self.0.resize_with(self.0.len().max(number + 1), || Decoded { engine, batch: Batch::default() });
        let batch = decode(engine.decoder, format, chunk, scratch);
        // SAFETY: only the lifetime changes. A batch borrows from nothing but the chunk and the arena, which the caller
        // keeps; and no method of `Events` lets an event out.
        self.0[number].batch =
            unsafe { std::mem::transmute::<Batch<D::Event<'_>>, Batch<'static, D::Event<'static>>>(batch) };
    }

    fn clear(&mut self, number: usize) {
        self.0[number].batch = Batch::default();
    }

    fn get(&self, number: usize) -> &dyn Events {
        &self.0[number]
    }

    fn get_mut(&mut self, number: usize) -> &mut dyn Events {
        &mut self.0[number]
    }

    fn gather(&mut self, records: &[Merged]) {
        let ([Decoded { batch: all, .. }], others) = self.0.split_first_chunk_mut().expect("a batch to gather into");
        for (position, record) in records.iter().enumerate() {
            let item = &mut others[record.batch as usize - 1].batch.items[record.position as usize];
            all.items.push(Item { event: item.event.take(), stamp: record.stamp, ..*item });
            all.problems.extend(record.problem.clone().map(|problem| (position, problem)));
        }
    }

    fn scatter(&mut self, records: &[Merged]) {
        let ([Decoded { batch: all, .. }], others) = self.0.split_first_chunk_mut().expect("a batch to gather into");
        for (item, record) in all.items.drain(..).zip(records) {
            others[record.batch as usize - 1].batch.items[record.position as usize].event = item.event;
        }
        all.problems.clear();
    }
}

/// What one batch borrows from.
struct Owner {
    chunk: Chunk,
    arena: Arena,
    format: Arc<dyn Format>,
    /// How many of its records have not been released.
    left: usize,
}

pub(super) struct Held<'e> {
    /// It comes first, so that it is dropped first.
    batches: Box<dyn Batches + 'e>,
    owners: Vec<Option<Owner>>,
    free: Vec<usize>,
    spare: Option<(Chunk, Arena)>,
}

/// The records and the events, for the stages after the sequencer.
#[derive(Clone, Copy)]
pub(super) struct View<'h> {
    batches: &'h dyn Batches,
    texts: &'h [Option<(&'h [u8], &'h dyn Format)>],
}

impl<'e> Held<'e> {
    pub fn new(batches: Box<dyn Batches + 'e>) -> Self {
        Self { batches, owners: vec![None], free: Vec::new(), spare: None }
    }

    /// Takes the records out of `chunk`, and decodes them. Returns the number of their batch.
    pub fn add(&mut self, format: Arc<dyn Format>, chunk: &mut Chunk, scratch: &mut Scratch) -> usize {
        let (spare, arena) = self.spare.take().unzip();
        let (number, chunk) = (self.free.pop().unwrap_or(self.owners.len()), chunk.take(|| spare));
        self.owners.resize_with(self.owners.len().max(number + 1), || None);
        // SAFETY: the chunk and the arena go into the owner, which moves neither's memory. `release` clears the batch first.
        unsafe { self.batches.decode(number, &*format, &chunk, scratch) };
        let arena = std::mem::replace(&mut scratch.arena, arena.unwrap_or_default());
        self.owners[number] = Some(Owner { chunk, arena, format, left: self.batches.get(number).len() + 1 });
        number
    }

    /// The events of a batch, and the text and the format of its chunk.
    pub fn get_mut(&mut self, number: usize) -> (&mut dyn Events, &[u8], &Arc<dyn Format>) {
        let Owner { chunk, format, .. } = self.owners[number].as_ref().expect("a batch that is held");
        (self.batches.get_mut(number), chunk.text(), format)
    }

    /// Call it once after [`Self::add`], and once for each record. The last call drops the batch.
    pub fn release(&mut self, number: usize) {
        if let Some(Owner { chunk, arena, .. }) = self.owners[number].take_if(|owner| {
            owner.left -= 1;
            owner.left == 0
        }) {
            self.batches.clear(number);
            self.free.push(number);
            self.spare = Some((chunk, arena));
        }
    }

    /// Lends the events of `records` as one batch: first to `prepare`, and then to `check`.
    pub fn with_gathered<T>(
        &mut self,
        records: &[Merged],
        prepare: impl FnOnce(&mut dyn Events) -> T,
        check: impl FnOnce(T, View),
    ) {
        self.batches.gather(records);
        let prepared = prepare(self.batches.get_mut(GATHERED));
        let texts: Vec<_> = self.owners.iter().map(|it| it.as_ref().map(|it| (it.chunk.text(), &*it.format))).collect();
        check(prepared, View { batches: &*self.batches, texts: &texts });
        self.batches.scatter(records);
    }
}

impl<'h> View<'h> {
    pub fn events(self, number: usize) -> &'h dyn Events {
        self.batches.get(number)
    }

    pub fn excerpt(self, record: &Merged) -> &'h [u8] {
        let (text, format) = self.texts[record.batch as usize].expect("a batch that is held");
        format.excerpt(text, self.events(record.batch as usize).item(record.position as usize).start as usize)
    }
}
