//! An ordered map that is a sorted array while it is small, as most of a rule's sets are, and a B-tree from then on.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

/// Beyond this many entries, shifting them costs more than a tree does.
const FEW: usize = 16;

/// The first `INLINE` entries need no allocation.
#[derive(Debug)]
pub(super) struct Sorted<K, V, const INLINE: usize> {
    /// Empty once there is a tree.
    few: SmallVec<[(K, V); INLINE]>,
    #[allow(clippy::box_collection)]
    many: Option<Box<BTreeMap<K, V>>>,
}

impl<K, V, const INLINE: usize> Sorted<K, V, INLINE> {
    #[inline(always)]
    pub fn new() -> Self {
        Self { few: SmallVec::new(), many: None }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.many.as_ref().map_or(self.few.len(), |many| many.len())
    }

    #[inline]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.few.iter().map(|(key, value)| (key, value)).chain(self.many.iter().flat_map(|many| many.iter()))
    }
}

impl<K: Ord, V, const INLINE: usize> Sorted<K, V, INLINE> {
    #[inline(always)]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        match &self.many {
            Some(many) => many.get(key),
            None => self.few.as_slice().iter().find(|entry| entry.0.borrow() == key).map(|entry| &entry.1),
        }
    }

    #[inline(always)]
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q)
    where
        K: Borrow<Q>,
    {
        if let Some(many) = &mut self.many {
            many.remove(key);
        } else if let Some(at) = self.few.iter().position(|entry| entry.0.borrow() == key) {
            let entries = self.few.as_mut_slice();
            for next in at + 1..entries.len() {
                entries.swap(next - 1, next);
            }
            self.few.pop();
        }
    }

    /// Lets `change` see the value of `key`, which starts as `first`, and keeps the entry if it returns true.
    #[inline]
    pub fn update(&mut self, key: K, first: impl FnOnce() -> V, change: impl FnOnce(&mut V) -> bool) {
        if self.few.len() == FEW {
            self.many = Some(Box::new(std::mem::take(&mut self.few).into_iter().collect()));
        }
        if let Some(many) = &mut self.many {
            let mut entry = match many.entry(key) {
                std::collections::btree_map::Entry::Occupied(entry) => entry,
                vacant => vacant.insert_entry(first()),
            };
            if !change(entry.get_mut()) {
                entry.remove();
            }
            return;
        }
        let at = self.few.iter().take_while(|entry| entry.0 < key).count();
        if self.few.get(at).is_none_or(|entry| entry.0 != key) {
            self.few.insert(at, (key, first()));
        }
        if !change(&mut self.few[at].1) {
            self.few.remove(at);
        }
    }
}

impl<K: Clone, V: Clone, const INLINE: usize> Clone for Sorted<K, V, INLINE> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        copy.clone_from(self);
        copy
    }

    #[inline(always)]
    fn clone_from(&mut self, source: &Self) {
        self.few.clear();
        for entry in source.few.as_slice() {
            self.few.push(entry.clone());
        }
        if self.many.is_some() || source.many.is_some() {
            self.many.clone_from(&source.many);
        }
    }
}

impl<K: PartialEq, V: PartialEq, const INLINE: usize> PartialEq for Sorted<K, V, INLINE> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && (self.len() == 0 || self.iter().eq(other.iter()))
    }
}

impl<K: Eq, V: Eq, const INLINE: usize> Eq for Sorted<K, V, INLINE> {}

impl<K: PartialOrd, V: PartialOrd, const INLINE: usize> PartialOrd for Sorted<K, V, INLINE> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other.iter())
    }
}

impl<K: Ord, V: Ord, const INLINE: usize> Ord for Sorted<K, V, INLINE> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other.iter())
    }
}

impl<K: Hash, V: Hash, const INLINE: usize> Hash for Sorted<K, V, INLINE> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.len().hash(state);
        self.iter().for_each(|entry| entry.hash(state));
    }
}
