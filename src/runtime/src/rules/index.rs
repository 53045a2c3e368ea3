//! Finds a table's rows by a hash of some of their values.
//!
//! The rows under one hash are a ring, linked both ways so that a row leaves in constant time. The oldest row of each
//! ring is in the chain of a bucket.

use super::ordered_index::{OrderedIndex, Ranks};
use super::prefetch::{Ahead, nth_or_last, prefetch, prefetch_nth};
use super::table::{Id, NONE, buckets_for};

pub(super) struct Index {
    /// Their number is a power of two.
    buckets: Vec<u32>,
    /// By the id of the row.
    links: Vec<Link>,
    rings: usize,
    /// The rows that inequalities look for are also in here.
    ordered: Option<Box<OrderedIndex>>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    hash: u32,
    /// Of the oldest row in a ring: the oldest of the next ring in its bucket.
    next: u32,
    older: Id,
    newer: Id,
}

impl Default for Index {
    fn default() -> Self {
        Self { buckets: vec![NONE], links: Vec::new(), rings: 0, ordered: None }
    }
}

impl Index {
    #[inline(always)]
    fn bucket(&self, hash: u32) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    /// The oldest row under `hash`, and the one before it in the chain of its bucket.
    #[inline(always)]
    fn oldest(&self, hash: u32) -> Option<(Id, Option<Id>)> {
        let (mut id, mut before) = (Id(self.buckets[self.bucket(hash)]), None);
        loop {
            let link = self.links.get(id.index())?;
            if link.hash == hash {
                return Some((id, before));
            }
            (id, before) = (Id(link.next), Some(id));
        }
    }

    pub fn link(&mut self, id: Id, hash: u32) {
        if self.links.len() <= id.index() {
            self.links.resize(id.index() + 1, Link::default());
        }
        if let Some((oldest, _)) = self.oldest(hash) {
            let newest = std::mem::replace(&mut self.links[oldest.index()].older, id);
            self.links[newest.index()].newer = id;
            self.links[id.index()] = Link { hash, next: NONE, older: newest, newer: oldest };
            return;
        }
        self.rings += 1;
        if self.buckets.len() < buckets_for(self.rings) {
            self.grow();
        }
        self.links[id.index()] = Link { hash, next: NONE, older: id, newer: id };
        self.chain(id);
    }

    /// Files a row that is linked under its ranks too.
    pub fn rank(&mut self, id: Id, ranks: &Ranks) {
        self.ordered.get_or_insert_default().insert(id, self.links[id.index()].hash, ranks.clone());
    }

    pub fn ordered(&self) -> Option<&OrderedIndex> {
        self.ordered.as_deref()
    }

    #[inline(always)]
    fn chain(&mut self, oldest: Id) {
        let bucket = self.bucket(self.links[oldest.index()].hash);
        self.links[oldest.index()].next = std::mem::replace(&mut self.buckets[bucket], oldest.0);
    }

    #[cold]
    fn grow(&mut self) {
        for mut id in std::mem::replace(&mut self.buckets, vec![NONE; buckets_for(self.rings).next_power_of_two()]) {
            while let Some(&Link { next, .. }) = self.links.get(id as usize) {
                self.chain(Id(id));
                id = next;
            }
        }
    }

    pub fn unlink(&mut self, id: Id) {
        let Link { hash, next, older, newer } = self.links[id.index()];
        if let Some(ordered) = &mut self.ordered {
            ordered.remove(id, hash);
        }
        self.links[older.index()].newer = newer;
        self.links[newer.index()].older = older;
        let Some((_, before)) = self.oldest(hash).filter(|found| found.0 == id) else { return };
        let bucket = self.bucket(hash);
        *before.map_or(&mut self.buckets[bucket], |before| &mut self.links[before.index()].next) = next;
        if newer == id { self.rings -= 1 } else { self.chain(newer) }
    }

    /// The rows under `hash`, oldest first.
    #[inline(always)]
    pub fn ring(&self, hash: u32) -> Ring<'_> {
        let ends = self.oldest(hash).map(|(oldest, _)| (oldest, self.links[oldest.index()].older));
        Ring { links: &self.links, ends }
    }

    /// Starts to fetch what [`Self::ring`] will need. Once the bucket should be there, returns its first row.
    #[inline(always)]
    pub fn prefetch(&self, hash: u32, ahead: Ahead) -> Option<Id> {
        let bucket = &self.buckets[self.bucket(hash)];
        match ahead {
            Ahead::Far => prefetch(bucket),
            Ahead::Middle => prefetch_nth(&self.links, *bucket),
            Ahead::Near => {
                nth_or_last(&self.links, *bucket).iter().for_each(|link| prefetch_nth(&self.links, link.next))
            }
        }
        if ahead == Ahead::Far { None } else { Some(Id(*bucket)) }
    }
}

#[derive(Default)]
pub(super) struct Ring<'a> {
    links: &'a [Link],
    /// The oldest and the newest row not yet visited.
    ends: Option<(Id, Id)>,
}

impl Iterator for Ring<'_> {
    type Item = Id;

    #[inline(always)]
    fn next(&mut self) -> Option<Id> {
        let (oldest, newest) = self.ends?;
        self.ends = (oldest != newest).then(|| (self.links[oldest.index()].newer, newest));
        Some(oldest)
    }
}

impl DoubleEndedIterator for Ring<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Id> {
        let (oldest, newest) = self.ends?;
        self.ends = (oldest != newest).then(|| (oldest, self.links[newest.index()].older));
        Some(newest)
    }
}
