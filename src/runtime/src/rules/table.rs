//! Rows that are found by a hash of all their values, or through an index by a hash of some.
//!
//! Rows lie in a slab, so an [`Id`] stays good until its row is removed, and deadlines and indexes can refer to it.
//! Buckets are chained through the slab. A hash table of ids beside it took twice the instructions for each event.
//! A hash only narrows the search: callers compare the rows that it finds. Nothing here depends on the random seed
//! but speed: ids and the order of an index follow from the order of insertion alone.

use std::hash::Hash;

use foldhash::fast::RandomState;

use super::index::Index;
use super::ordered_index::Ranks;
use super::prefetch::{Ahead, nth_or_last, prefetch, prefetch_nth};
use crate::inlined::{Few, hash_one};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(pub u32);

impl Id {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The end of a chain.
pub(super) const NONE: u32 = u32::MAX;

/// The fewest buckets for this many rows. A small table has many for each, since a collision costs a
/// mispredicted branch.
pub(super) fn buckets_for(rows: usize) -> usize {
    (8 * rows).min(rows + (1 << 19))
}

struct Slot<R> {
    hash: u32,
    /// The next slot of the same bucket; or of a free slot, the next free one.
    next: u32,
    row: Option<R>,
}

pub(crate) struct Table<R> {
    /// The first slot of each bucket. Their number is a power of two.
    buckets: Vec<u32>,
    slots: Vec<Slot<R>>,
    free: u32,
    len: usize,
    indexes: Vec<Index>,
    state: RandomState,
}

/// The values under which a new row goes into each index of its table.
pub struct IndexKeys {
    state: RandomState,
    hashes: Few<[u32; 4]>,
    /// With the number of their index.
    ranks: Few<[(usize, Ranks); 1]>,
}

impl IndexKeys {
    pub(super) fn hashes(&self) -> &[u32] {
        &self.hashes
    }

    /// Files the row in the next index.
    #[inline(always)]
    pub fn push(&mut self, values: impl Hash) {
        self.hashes.push(hash_one(&self.state, values) as u32);
    }

    /// Sorts the row within the index that it was last filed in. Without ranks, every search there finds it.
    #[inline]
    pub fn rank(&mut self, ranks: Option<Ranks>) {
        self.ranks.push((self.hashes.len() - 1, ranks.unwrap_or_default()));
    }
}

impl<R> Default for Table<R> {
    #[inline]
    fn default() -> Self {
        let state = RandomState::default();
        Self { buckets: vec![NONE], slots: Vec::new(), free: NONE, len: 0, indexes: Vec::new(), state }
    }
}

impl<R> Table<R> {
    #[inline(always)]
    pub fn hash(&self, values: impl Hash) -> u64 {
        hash_one(&self.state, values)
    }

    #[inline(always)]
    pub fn index_keys(&self) -> IndexKeys {
        IndexKeys { state: self.state.clone(), hashes: Few::default(), ranks: Few::default() }
    }

    #[inline(always)]
    pub fn get(&self, id: Id) -> Option<&R> {
        self.slots.get(id.index())?.row.as_ref()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, id: Id) -> Option<&mut R> {
        self.slots.get_mut(id.index())?.row.as_mut()
    }

    #[inline(always)]
    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub fn find(&self, hash: u64, mut is_wanted: impl FnMut(&R) -> bool) -> Option<Id> {
        let mut id = self.buckets[self.bucket(hash as u32)];
        loop {
            let slot = self.slots.get(id as usize)?;
            if slot.hash == hash as u32
                && let Some(row) = &slot.row
                && is_wanted(row)
            {
                return Some(Id(id));
            }
            id = slot.next;
        }
    }

    /// Whether it is too large for the processor's own caches, so that looking ahead pays.
    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.len > 10_000
    }

    /// Starts to fetch what finding `hash` will need: its bucket, then the bucket's first row, and then the second.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64, ahead: Ahead) {
        let bucket = &self.buckets[self.bucket(hash as u32)];
        match ahead {
            Ahead::Far => prefetch(bucket),
            Ahead::Middle => prefetch_nth(&self.slots, *bucket),
            Ahead::Near => {
                nth_or_last(&self.slots, *bucket).iter().for_each(|slot| prefetch_nth(&self.slots, slot.next))
            }
        }
    }

    /// The same for the oldest row that is filed under `hash` in that index, and then for what removing it will need.
    #[inline(always)]
    pub fn prefetch_among(&self, index: usize, hash: u64, ahead: Ahead) {
        let Some(id) = self.indexes.get(index).and_then(|index| index.prefetch(hash as u32, ahead)) else { return };
        match ahead {
            Ahead::Far | Ahead::Middle => prefetch_nth(&self.slots, id.0),
            Ahead::Near => {
                nth_or_last(&self.slots, id.0).iter().for_each(|slot| self.prefetch(slot.hash.into(), Ahead::Far))
            }
        }
    }

    /// The id that the next row will get.
    #[inline(always)]
    pub fn next_id(&self) -> Id {
        Id(if self.free == NONE { self.slots.len() as u32 } else { self.free })
    }

    /// Adds a row that is not there yet. Every row of a table is filed in the same number of indexes.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, row: R, keys: &IndexKeys) -> Id {
        if self.free == NONE {
            self.grow();
        }
        let (id, bucket) = (Id(self.free), self.bucket(hash as u32));
        let slot = &mut self.slots[id.index()];
        self.free = slot.next;
        *slot = Slot { hash: hash as u32, next: std::mem::replace(&mut self.buckets[bucket], id.0), row: Some(row) };
        self.len += 1;
        if !keys.hashes.is_empty() {
            self.indexes.resize_with(keys.hashes.len(), Index::default);
            self.indexes.iter_mut().zip(keys.hashes()).for_each(|(index, &hash)| index.link(id, hash));
            keys.ranks.iter().for_each(|(index, ranks)| self.indexes[*index].rank(id, ranks));
        }
        id
    }

    /// Adds a free slot.
    #[cold]
    #[inline]
    fn grow(&mut self) {
        let rows = self.slots.len() + 1;
        assert!(rows < NONE as usize, "a table holds fewer than 2^32 rows");
        let wanted = buckets_for(rows);
        if self.buckets.len() < wanted {
            self.buckets = Vec::new();
            self.buckets = vec![NONE; wanted.next_power_of_two()];
            for id in 0..self.slots.len() {
                if let Some(coming) = self.slots.get(id + 32) {
                    prefetch(&self.buckets[self.bucket(coming.hash)]);
                }
                let bucket = self.bucket(self.slots[id].hash);
                self.slots[id].next = std::mem::replace(&mut self.buckets[bucket], id as u32);
            }
        }
        self.free = self.slots.len() as u32;
        self.slots.push(Slot { hash: 0, next: NONE, row: None });
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) {
        let slot = &mut self.slots[id.index()];
        if slot.row.is_none() {
            return;
        }
        slot.row = None;
        let (hash, after) = (slot.hash, std::mem::replace(&mut slot.next, self.free));
        let bucket = self.bucket(hash);
        let mut link = &mut self.buckets[bucket];
        while *link != id.0 {
            let before = *link as usize;
            link = &mut self.slots[before].next;
        }
        (*link, self.free, self.len) = (after, id.0, self.len - 1);
        if !self.indexes.is_empty() {
            unlink(&mut self.indexes, id);
        }
    }

    /// The rows filed under `hash` in that index, oldest first.
    #[inline(always)]
    pub fn among(&self, index: usize, hash: u64) -> impl DoubleEndedIterator<Item = (Id, &R)> {
        let ids = self.indexes.get(index).map(|index| index.ring(hash as u32)).unwrap_or_default();
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }

    /// Those of them whose ranks are within `limits`.
    #[inline]
    pub fn within(
        &self,
        index: usize,
        hash: u64,
        limits: &Ranks,
        is_newest_first: bool,
    ) -> impl Iterator<Item = (Id, &R)> {
        let ordered = self.indexes.get(index).and_then(Index::ordered).into_iter();
        let ids = ordered.flat_map(move |ordered| ordered.within(hash as u32, limits, is_newest_first));
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }

    /// In no particular order.
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = &R> {
        self.slots.iter().filter_map(|slot| slot.row.as_ref())
    }

    /// The id of every row, in ascending order of `age`.
    #[inline]
    pub fn ids_by(&self, age: impl Fn(&R) -> u64) -> Vec<Id> {
        let mut ids = Vec::with_capacity(self.len);
        (0..self.slots.len() as u32).map(Id).filter(|&id| self.get(id).is_some()).for_each(|id| ids.push(id));
        sort_by_age(&mut ids, &|id| self.get(id).map(&age));
        ids
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }
}

/// It is not generic, since a sort is much code to compile again for each sentence.
pub(super) fn sort_by_age(ids: &mut [Id], age: &dyn Fn(Id) -> Option<u64>) {
    ids.sort_unstable_by_key(|&id| age(id));
}

/// The numbers below `len`, in ascending order of their `key`, and else in their own. It is not generic either.
pub(super) fn ascending(len: usize, key: &dyn Fn(usize) -> u64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.sort_by_key(|&at| key(at));
    order
}

fn unlink(indexes: &mut [Index], id: Id) {
    indexes.iter_mut().for_each(|index| index.unlink(id));
}
