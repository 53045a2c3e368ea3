//! Rows that are found by a hash of all their values, or through an index by a hash of some.
//!
//! Rows lie in a slab, so an [`Id`] stays good until its row is removed, and deadlines and indexes can refer to it.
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

/// Spreads a stored hash over the low bits, from which hashbrown takes the bucket, and the high, its tag.
#[inline(always)]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

struct Slot<R> {
    hash: u32,
    row: Option<R>,
}

pub(crate) struct Table<R> {
    lookup: HashTable<Id>,
    slots: Vec<Slot<R>>,
    free: Vec<Id>,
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
        Self { lookup: HashTable::new(), slots: Vec::new(), free: Vec::new(), indexes: Vec::new(), state }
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
    pub fn find(&self, hash: u64, mut is_wanted: impl FnMut(&R) -> bool) -> Option<Id> {
        let is_wanted = |id: &Id| {
            let slot = &self.slots[id.index()];
            slot.hash == hash as u32 && slot.row.as_ref().is_some_and(&mut is_wanted)
        };
        self.lookup.find(widen(hash as u32), is_wanted).copied()
    }

    /// The id that the next row will get.
    #[inline(always)]
    pub fn next_id(&self) -> Id {
        self.free.last().copied().unwrap_or(Id(self.slots.len() as u32))
    }

    /// Adds a row that is not there yet. Every row of a table is filed in the same number of indexes.
    #[inline(always)]
    pub fn insert(&mut self, hash: u64, row: R, filing: &Filing) -> Id {
        let slot = Slot { hash: hash as u32, row: Some(row) };
        let id = match self.free.pop() {
            Some(id) => {
                self.slots[id.index()] = slot;
                id
            }
            None => {
                self.slots.push(slot);
                Id(u32::try_from(self.slots.len() - 1).expect("fewer than 2^32 rows"))
            }
        };
        self.lookup.insert_unique(widen(hash as u32), id, |id| widen(self.slots[id.index()].hash));
        if !filing.hashes.is_empty() {
            self.indexes.resize_with(filing.hashes.len(), Index::default);
            self.indexes.iter_mut().zip(&filing.hashes).for_each(|(index, &hash)| index.link(id, hash));
        }
        id
    }

    #[inline(always)]
    pub fn remove(&mut self, id: Id) -> Option<R> {
        let slot = &mut self.slots[id.index()];
        let row = slot.row.take()?;
        if let Ok(entry) = self.lookup.find_entry(widen(slot.hash), |&other| other == id) {
            entry.remove();
        }
        self.indexes.iter_mut().for_each(|index| index.unlink(id));
        self.free.push(id);
        Some(row)
    }

    /// The rows filed under `hash` in that index, oldest first.
    pub fn among(&self, index: usize, hash: u64) -> impl DoubleEndedIterator<Item = (Id, &R)> {
        let ids = self.indexes.get(index).into_iter().flat_map(move |index| index.ring(hash));
        ids.filter_map(|id| Some((id, self.get(id)?)))
    }

    /// The id of every row, in ascending order of `age`.
    pub fn ids_by(&self, age: impl Fn(&R) -> u64) -> Vec<Id> {
        let mut ids: Vec<Id> = self.lookup.iter().copied().collect();
        ids.sort_unstable();
        ids.sort_by_key(|&id| self.get(id).map(&age));
        ids
    }

    pub fn len(&self) -> usize {
        self.lookup.len()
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
