//! Sets, lists and maps. Sets and maps are ordered, because rules walk them in ascending order.

use std::borrow::Borrow;
use std::collections::VecDeque;

use super::sorted::Sorted;
use super::{Fault, Outcome};

/// The `set<T>` type.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Set<T>(Sorted<T, (), 4>);

impl<T: Clone> Clone for Set<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }

    #[inline(always)]
    fn clone_from(&mut self, source: &Self) {
        self.0.clone_from(&source.0);
    }
}

impl<T: Ord> Set<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(Sorted::new())
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|entry| entry.0)
    }

    #[inline]
    pub fn least(&self) -> Option<&T> {
        self.iter().next()
    }

    #[inline]
    pub fn greatest(&self) -> Option<&T> {
        self.0.iter().next_back().map(|entry| entry.0)
    }

    #[inline]
    pub fn insert(&mut self, member: T) {
        self.0.update(member, || (), |()| true);
    }

    #[inline(always)]
    pub fn remove<Q: Ord + ?Sized>(&mut self, member: &Q)
    where
        T: Borrow<Q>,
    {
        self.0.remove(member);
    }

    #[inline(always)]
    pub fn contains<Q: Ord + ?Sized>(&self, member: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.0.get(member).is_some()
    }
}

impl<T: Ord> Default for Set<T> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Ord> FromIterator<T> for Set<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        let mut set = Self::new();
        members.into_iter().for_each(|member| set.insert(member));
        set
    }
}

/// The `list<T>` type. Dropping the first item takes constant time, so a list serves as a queue.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct List<T>(VecDeque<T>);

impl<T> List<T> {
    #[inline]
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    #[inline]
    pub fn least(&self) -> Option<&T>
    where
        T: Ord,
    {
        self.iter().min()
    }

    #[inline]
    pub fn greatest(&self) -> Option<&T>
    where
        T: Ord,
    {
        self.iter().max()
    }

    /// Appends `item`.
    #[inline]
    pub fn insert(&mut self, item: T) {
        self.0.push_back(item);
    }

    /// Drops the first item equal to `item`.
    #[inline]
    pub fn remove<Q: PartialEq + ?Sized>(&mut self, item: &Q)
    where
        T: Borrow<Q>,
    {
        if let Some(index) = self.0.iter().position(|each| each.borrow() == item) {
            self.0.remove(index);
        }
    }

    #[inline]
    pub fn contains<Q: PartialEq + ?Sized>(&self, item: &Q) -> bool
    where
        T: Borrow<Q>,
    {
        self.iter().any(|each| each.borrow() == item)
    }

    #[inline]
    pub fn get(&self, index: i64) -> Outcome<&T> {
        Ok(&self.0[self.position(index)?])
    }

    /// Changes the item at `index` in place.
    #[inline]
    pub fn update(&mut self, index: i64, change: impl FnOnce(&mut T) -> Outcome) -> Outcome {
        let position = self.position(index)?;
        change(&mut self.0[position])
    }

    #[inline]
    fn position(&self, index: i64) -> Outcome<usize> {
        let position = usize::try_from(index).ok().filter(|&position| position < self.len());
        position.ok_or_else(|| Fault::new(format_args!("no item {index} in a list of {}", self.len())))
    }
}

impl<T> Default for List<T> {
    #[inline]
    fn default() -> Self {
        Self::new()
    }
}

impl<T> FromIterator<T> for List<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self(items.into_iter().collect())
    }
}

/// The `map<K, V>` type: every key has a value, and only those that differ from `first` are stored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Map<K, V> {
    entries: Sorted<K, V, 0>,
    first: V,
}

impl<K: Ord, V: Clone + PartialEq> Map<K, V> {
    /// A map in which every key has the value `first`.
    #[inline]
    pub fn new(first: V) -> Self {
        Self { entries: Sorted::new(), first }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The keys whose value is not the first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &K> {
        self.entries.iter().map(|entry| entry.0)
    }

    #[inline]
    pub fn least(&self) -> Option<&K> {
        self.iter().next()
    }

    #[inline]
    pub fn greatest(&self) -> Option<&K> {
        self.entries.iter().next_back().map(|entry| entry.0)
    }

    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (&K, &V)> {
        self.entries.iter()
    }

    #[inline]
    pub fn first_value(&self) -> &V {
        &self.first
    }

    #[inline]
    pub fn contains<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).is_some()
    }

    #[inline]
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> &V
    where
        K: Borrow<Q>,
    {
        self.entries.get(key).unwrap_or(&self.first)
    }

    #[inline]
    pub fn set(&mut self, key: K, value: V) {
        self.entries.update(
            key,
            || self.first.clone(),
            |place| {
                *place = value;
                *place != self.first
            },
        );
    }

    /// Changes the value of `key` in place.
    #[inline]
    pub fn update(&mut self, key: K, change: impl FnOnce(&mut V) -> Outcome) -> Outcome {
        let mut outcome = Ok(());
        self.entries.update(
            key,
            || self.first.clone(),
            |value| {
                outcome = change(value);
                *value != self.first
            },
        );
        outcome
    }
}
