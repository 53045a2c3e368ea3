//! Rows that are found by a hash of all their values, or through an index by a hash of some.
//!
//! Rows lie in a slab, so an [`Id`] stays good until its row is removed, and deadlines and indexes can refer to it.
//! Buckets are chained through the slab. A hash table of ids beside it took twice the instructions for each event.
//! A hash only narrows the search: callers compare the rows that it finds. Nothing here depends on the random seed
//! but speed: ids and the order of an index follow from the order of insertion alone.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Id(pub u32);

impl Id {
    #[inline(always)]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The end of a chain.
const NONE: u32 = u32::MAX;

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
pub struct Filing {
    state: RandomState,
    hashes: SmallVec<[u64; 2]>,
}

impl Filing {
    /// Files the row in the next index.
    #[inline(always)]
    pub fn under(&mut self, values: impl Hash) {
        self.hashes.push(self.state.hash_one(values));
    }
}

impl<R> Default for Table<R> {
    fn default() -> Self {
        let state = RandomState::default();
        Self { buckets: vec![NONE], slots: Vec::new(), free: NONE, len: 0, indexes: Vec::new(), state }
    }
}

impl<R> Table<R> {
    #[inline(always)]
    pub fn hash(&self, values: impl Hash) -> u64 {
        self.state.hash_one(values)
    }

    #[inline(always)]
    pub fn filing(&self) -> Filing {
        Filing { state: self.state.clone(), hashes: SmallVec::new() }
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

    /// Starts to fetch what finding `hash` will need: first its bucket, and a few events later the bucket's row.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64, ahead: Ahead) {
        let bucket = &self.buckets[self.bucket(hash as u32)];
        match ahead {
            Ahead::Far => prefetch(bucket),
            Ahead::Near => prefetch(self.slots.as_ptr().wrapping_add((*bucket as usize).min(self.slots.len()))),
        }
    }

    /// The id that the next row will get.
    #[inline(always)]
    pub fn next_id(&self) -> Id {
        Id(if self.free == NONE { self.slots.len() as u32 } else { self.free })
    }

    /// Adds a row that is not there yet. Every row of a table is filed in the same number of indexes.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, row: R, filing: &Filing) -> Id {
        if self.free == NONE {
            self.grow();
        }
        let (id, bucket) = (Id(self.free), self.bucket(hash as u32));
        let slot = &mut self.slots[id.index()];
        self.free = slot.next;
        *slot = Slot { hash: hash as u32, next: std::mem::replace(&mut self.buckets[bucket], id.0), row: Some(row) };
        self.len += 1;
        if !filing.hashes.is_empty() {
            self.indexes.resize_with(filing.hashes.len(), Index::default);
            self.indexes.iter_mut().zip(&filing.hashes).for_each(|(index, &hash)| index.link(id, hash));
        }
        id
    }

    /// Adds a free slot. A small table has many buckets for each row, since a collision costs a mispredicted branch.
    #[inline(never)]
    fn grow(&mut self) {
        let rows = self.slots.len() + 1;
        assert!(rows < NONE as usize, "a table holds fewer than 2^32 rows");
        let wanted = (8 * rows).min(rows + (1 << 19));
        if self.buckets.len() < wanted {
            self.buckets = Vec::new();
            self.buckets = vec![NONE; wanted.next_power_of_two()];
            for id in 0..self.slots.len() {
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
            self.unlink(id);
        }
    }

    #[inline(never)]
    fn unlink(&mut self, id: Id) {
        self.indexes.iter_mut().for_each(|index| index.unlink(id));
    }

    /// The rows filed under `hash` in that index, oldest first.
    pub fn among(&self, index: usize, hash: u64) -> impl DoubleEndedIterator<Item = (Id, &R)> {
        let ids = self.indexes.get(index).into_iter().flat_map(move |index| index.ring(hash));
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }

    /// The id of every row, in ascending order of `age`.
    pub fn ids_by(&self, age: impl Fn(&R) -> u64) -> Vec<Id> {
        let mut ids: Vec<Id> = (0..self.slots.len() as u32).map(Id).filter(|&id| self.get(id).is_some()).collect();
        ids.sort_unstable_by_key(|&id| self.get(id).map(&age));
        ids
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }
}

/// How far ahead of the current event another is, whose rows are worth fetching.
#[derive(Clone, Copy)]
pub enum Ahead {
    Far = 16,
    Near = 8,
}

#[inline(always)]
fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, whatever the address, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    }
}

/// For each hash, a ring of the rows filed under it, linked both ways so that a row leaves in constant time.
#[derive(Default)]
struct Index {
    /// The oldest row of each ring.
    heads: HashTable<Id>,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    hash: u64,
    older: Id,
    newer: Id,
}

impl Index {
    fn head(&self, hash: u64) -> Option<Id> {
        self.heads.find(hash, |head| self.links[head.index()].hash == hash).copied()
    }

    fn link(&mut self, id: Id, hash: u64) {
        if self.links.len() <= id.index() {
            self.links.resize(id.index() + 1, Link::default());
        }
        if let Some(head) = self.head(hash) {
            let newest = std::mem::replace(&mut self.links[head.index()].older, id);
            self.links[newest.index()].newer = id;
            self.links[id.index()] = Link { hash, older: newest, newer: head };
        } else {
            self.links[id.index()] = Link { hash, older: id, newer: id };
            self.heads.insert_unique(hash, id, |head| self.links[head.index()].hash);
        }
    }

    fn unlink(&mut self, id: Id) {
        let Link { hash, older, newer } = self.links[id.index()];
        self.links[older.index()].newer = newer;
        self.links[newer.index()].older = older;
        match self.heads.find_entry(hash, |&head| head == id) {
            Ok(head) if newer == id => _ = head.remove(),
            Ok(mut head) => *head.get_mut() = newer,
            Err(_) => {}
        }
    }

    fn ring(&self, hash: u64) -> Ring<'_> {
        Ring { links: &self.links, ends: self.head(hash).map(|head| (head, self.links[head.index()].older)) }
    }
}

struct Ring<'a> {
    links: &'a [Link],
    /// The oldest and the newest row not yet visited.
    ends: Option<(Id, Id)>,
}

impl Iterator for Ring<'_> {
    type Item = Id;

    fn next(&mut self) -> Option<Id> {
        let (oldest, newest) = self.ends?;
        self.ends = (oldest != newest).then(|| (self.links[oldest.index()].newer, newest));
        Some(oldest)
    }
}

impl DoubleEndedIterator for Ring<'_> {
    fn next_back(&mut self) -> Option<Id> {
        let (oldest, newest) = self.ends?;
        self.ends = (oldest != newest).then(|| (oldest, self.links[newest.index()].older));
        Some(newest)
    }
}
