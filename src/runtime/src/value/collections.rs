//! Sets, lists and maps. Sets and maps are ordered, because rules walk them in ascending order.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Fault, Outcome};

/// The `set<T>` type.
pub type Set<T> = BTreeSet<T>;

/// The `list<T>` type. Dropping the first item takes constant time, so a list serves as a queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct List<T>(VecDeque<T>);

impl<T> List<T> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    /// Appends `item`.
    pub fn insert(&mut self, item: T) {
        self.0.push_back(item);
    }

    /// Drops the first item equal to `item`.
    pub fn remove<Q: PartialEq + ?Sized>(&mut self, item: &Q)
    where
        T: Borrow<Q>,
    {
        if let Some(index) = self.0.iter().position(|each| each.borrow() == item) {
            self.0.remove(index);
        }
    }

    pub fn contains<Q: PartialEq + ?Sized>(&self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.iter().any(|each| each.borrow() == item)
    }

    pub fn get(&self, index: i64) -> Outcome<&T> {
        Ok(&self.0[self.position(index)?])
    }

    /// Changes the item at `index` in place.
    pub fn update(&mut self, index: i64, change: impl FnOnce(&mut T) -> Outcome) -> Outcome {
        let position = self.position(index)?;
        change(&mut self.0[position])
    }

    fn position(&self, index: i64) -> Outcome<usize> {
        let position = usize::try_from(index).ok().filter(|&position| position < self.len());
        position.ok_or_else(|| Fault::new(format_args!("no item {index} in a list of {}", self.len())))
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

/// The `map<K, V>` type: every key has a value, and only those that differ from `first` are stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map<K, V> {
    entries: BTreeMap<K, V>,
    first: V,
}

impl<K: Ord, V: Clone + PartialEq> Map<K, V> {
    /// A map in which every key has the value `first`.
    pub fn new(first: V) -> Self {
        Self { entries: BTreeMap::new(), first }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The keys whose value is not the first.
    pub fn iter(&self) -> impl Iterator<Item = &K> {
        self.entries.keys()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter()
    }

    pub fn first_value(&self) -> &V {
        &self.first
    }

    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.entries.contains_key(key)
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> &V
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).unwrap_or(&self.first)
    }

    /// Changes the value of `key` in place.
    pub fn update(&mut self, key: K, change: impl FnOnce(&mut V) -> Outcome) -> Outcome {
        let mut entry = match self.entries.entry(key) {
            std::collections::btree_map::Entry::Occupied(entry) => entry,
            vacant => vacant.insert_entry(self.first.clone()),
        };
        let outcome = change(entry.get_mut());
        if *entry.get() == self.first {
            entry.remove();
        }
        outcome
    }
}
