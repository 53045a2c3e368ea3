//! A rule's instances, one for each key, and the routing of an event to those that it concerns.

use smallvec::SmallVec;

use super::prefetch::{Hashes, Lookahead};
use super::table::{Id, Table, sort_by_age};
use super::{Ahead, Context, Part};
use crate::out_of_line::OutOfLine;
use crate::value::Outcome;

/// The instances that an event goes to.
pub enum Reach<K> {
    Nobody,
    /// The one with this key, which is created if need be.
    One(K),
    /// Those that exist and agree on this part of the key. See [`Part::key_part`].
    Part(usize, K),
    /// Those of each of [`Part::ways`], once.
    Several,
}

struct Instance<K, V> {
    key: K,
    age: u64,
    value: V,
}

/// One instance, as a step sees it.
pub(crate) struct Visit<'a, K, V> {
    pub id: Id,
    pub key: &'a K,
    pub age: u64,
    /// The current event has created it.
    pub is_new: bool,
    pub value: &'a mut V,
}

pub(crate) struct Instances<K, V> {
    keyed: Table<Instance<K, V>>,
    /// The instance of a rule without a key, which needs no table.
    only: Option<V>,
    /// The instances that the current event goes to, if they may be many. It is a field only to reuse its allocation.
    reached: Vec<Id>,
    lookahead: Lookahead,
}

impl<K, V> Default for Instances<K, V> {
    #[inline]
    fn default() -> Self {
        Self { keyed: Table::default(), only: None, reached: Vec::new(), lookahead: Lookahead::default() }
    }
}

impl<K: Clone + Default + Eq + std::hash::Hash, V> Instances<K, V> {
    #[inline(always)]
    pub fn is_empty(&self, part: &impl Part) -> bool {
        if part.is_keyed() { self.keyed.len() == 0 } else { self.only.is_none() }
    }

    #[inline]
    pub fn is_large(&self) -> bool {
        self.keyed.is_large()
    }

    #[inline(always)]
    pub fn prefetch<P: Part<Key = K>>(&mut self, part: &P, event: &P::Event<'_>, number: usize, ahead: Ahead) {
        if !self.is_large() {
            return;
        }
        let (hashes, table) = (self.lookahead.at(number), &self.keyed);
        if ahead == Ahead::Far {
            match part.reach(event) {
                Reach::One(key) if part.key_parts() == 0 => hashes.key = table.hash(key),
                Reach::One(key) => {
                    *hashes = Hashes { part: (0, table.hash(part.key_part(0, &key))), key: table.hash(key) }
                }
                Reach::Part(index, wanted) => hashes.part = (index, table.hash(wanted)),
                Reach::Nobody | Reach::Several => {}
            }
        }
        table.prefetch(hashes.key, ahead);
        if part.key_parts() > 0 {
            table.prefetch_among(hashes.part.0, hashes.part.1, ahead);
        }
    }

    /// Gives `item` to the instance with this key, or makes a new instance of it.
    #[inline(always)]
    pub fn add<T>(
        &mut self,
        part: &impl Part<Key = K>,
        key: K,
        cx: &mut Context,
        item: T,
        create: impl FnOnce(T) -> V,
        give: impl FnOnce(&mut V, T),
    ) {
        if const { size_of::<K>() == 0 } || !part.is_keyed() {
            return match &mut self.only {
                Some(value) => give(value, item),
                none => *none = Some(create(item)),
            };
        }
        let hash = self.keyed.hash(&key);
        match self.keyed.find(hash, |instance| instance.key == key).and_then(|id| self.keyed.get_mut(id)) {
            Some(instance) => give(&mut instance.value, item),
            None => self.insert(part, hash, Instance { key, age: cx.mark().age, value: create(item) }),
        }
    }

    #[inline(always)]
    fn insert(&mut self, part: &impl Part<Key = K>, hash: u64, instance: Instance<K, V>) {
        let mut keys = self.keyed.index_keys();
        (0..part.key_parts()).for_each(|index| keys.push(part.key_part(index, &instance.key)));
        self.keyed.insert(hash, instance, &keys);
    }

    /// Runs `step` on each instance that `event` goes to, oldest first, and forgets those for which it returns false.
    /// `create` gives the value of one that does not exist yet, or `None` to pass it over.
    #[inline(always)]
    pub fn visit<P: Part<Key = K>>(
        &mut self,
        part: &P,
        event: &P::Event<'_>,
        cx: &mut Context,
        mut create: impl FnMut(&K) -> Outcome<Option<V>>,
        mut step: impl FnMut(Visit<K, V>, &mut Context) -> bool,
    ) {
        match part.reach(event) {
            Reach::Nobody => {}
            Reach::One(key) => self.visit_key(part, key, cx, create, step),
            several => {
                if const { size_of::<K>() > 0 } {
                    self.visit_several(part, (several, event), cx, &mut create, &mut step);
                }
            }
        }
    }

    #[inline(always)]
    pub fn visit_key(
        &mut self,
        part: &impl Part<Key = K>,
        key: K,
        cx: &mut Context,
        create: impl FnOnce(&K) -> Outcome<Option<V>>,
        mut step: impl FnMut(Visit<K, V>, &mut Context) -> bool,
    ) {
        let create = |key: &K, cx: &mut Context| {
            create(key).unwrap_or_else(|fault| {
                cx.report_fault(part, Err(fault));
                None
            })
        };
        if const { size_of::<K>() == 0 } || !part.is_keyed() {
            let is_new = self.only.is_none();
            if is_new {
                self.only = create(&key, cx);
            }
            if let Some(value) = &mut self.only
                && !step(Visit { id: Id(0), key: &key, age: 0, is_new, value }, cx)
            {
                self.only = None;
            }
            return;
        }
        let hash = self.keyed.hash(&key);
        if let Some(id) = self.keyed.find(hash, |instance| instance.key == key) {
            return self.visit_id(part, id, cx, step);
        }
        let Some(mut value) = create(&key, cx) else { return };
        let age = cx.mark().age;
        if step(Visit { id: self.keyed.next_id(), key: &key, age, is_new: true, value: &mut value }, cx) {
            self.insert(part, hash, Instance { key, age, value });
        }
    }

    /// Runs `step` on one instance, if it still exists.
    #[inline(always)]
    pub fn visit_id(
        &mut self,
        part: &impl Part<Key = K>,
        id: Id,
        cx: &mut Context,
        mut step: impl FnMut(Visit<K, V>, &mut Context) -> bool,
    ) {
        if const { size_of::<K>() == 0 } || !part.is_keyed() {
            if let Some(value) = &mut self.only
                && !step(Visit { id, key: &K::default(), age: 0, is_new: false, value }, cx)
            {
                self.only = None;
            }
        } else if let Some(Instance { key, age, value }) = self.keyed.get_mut(id)
            && !step(Visit { id, key, age: *age, is_new: false, value }, cx)
        {
            self.keyed.remove(id);
        }
    }

    #[allow(clippy::type_complexity)]
    #[inline(always)]
    fn visit_several<P: Part<Key = K>>(
        &mut self,
        part: &P,
        (reach, event): (Reach<K>, &P::Event<'_>),
        cx: &mut Context,
        create: &mut dyn FnMut(&K) -> Outcome<Option<V>>,
        step: &mut dyn FnMut(Visit<K, V>, &mut Context) -> bool,
    ) {
        part.out_of_line(move || {
            let (mut existing, mut new) = (std::mem::take(&mut self.reached), SmallVec::<[K; 4]>::new());
            let find = |key: &K| self.keyed.find(self.keyed.hash(key), |instance| instance.key == *key);
            // After a fault the event goes to all, and the handlers report it if they get that far.
            let is_listed = matches!(part.listed_keys(event, |key| existing.extend(find(&key))), Ok(true));
            let is_in_order = !is_listed && !matches!(reach, Reach::Several);
            let mut collect = |reach| match reach {
                Reach::One(key) => match find(&key) {
                    Some(id) => existing.push(id),
                    None if new.contains(&key) => {}
                    None => new.push(key),
                },
                Reach::Part(index, wanted) => {
                    let indexed = self.keyed.among(index, self.keyed.hash(&wanted));
                    indexed
                        .filter(|(_, row)| part.key_part(index, &row.key) == wanted)
                        .for_each(|(id, _)| existing.push(id));
                }
                Reach::Nobody | Reach::Several => {}
            };
            match reach {
                _ if is_listed => {}
                Reach::Several => part.ways(event, collect),
                reach => collect(reach),
            }
            if !is_in_order {
                sort_by_age(&mut existing, &|id| self.keyed.get(id).map(|instance| instance.age));
                existing.dedup();
            }
            for &id in &existing {
                self.visit_id(part, id, cx, &mut *step);
            }
            if !new.is_empty() {
                new.into_iter().for_each(|key| self.visit_key(part, key, cx, &mut *create, &mut *step));
            }
            existing.clear();
            self.reached = existing;
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.keyed.len() + usize::from(self.only.is_some())
    }

    /// In no particular order.
    #[inline]
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.keyed.rows().map(|instance| &instance.value).chain(&self.only)
    }

    /// Each instance with its id, key and age, oldest first.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Id, K, u64, &V)> {
        let keyed = self
            .keyed
            .ids_by(|instance| instance.age)
            .into_iter()
            .filter_map(|id| self.keyed.get(id).map(|Instance { key, age, value }| (id, key.clone(), *age, value)));
        keyed.chain(self.only.iter().map(|only| (Id(0), K::default(), 0, only)))
    }

    #[inline]
    pub fn get_mut(&mut self, part: &impl Part<Key = K>, key: &K) -> Option<&mut V> {
        if const { size_of::<K>() == 0 } || !part.is_keyed() {
            return self.only.as_mut();
        }
        let id = self.keyed.find(self.keyed.hash(key), |instance| instance.key == *key)?;
        self.keyed.get_mut(id).map(|instance| &mut instance.value)
    }

    /// Adds an instance that was exported.
    pub fn restore(&mut self, part: &impl Part<Key = K>, key: K, age: u64, value: V, cx: &mut Context) -> Id {
        let id = self.keyed.next_id();
        cx.resume_after(age);
        if part.is_keyed() {
            self.insert(part, self.keyed.hash(&key), Instance { key, age, value });
        } else {
            self.only = Some(value);
        }
        id
    }

    /// Runs `step` on every instance, oldest first.
    #[inline]
    pub fn visit_all(
        &mut self,
        part: &impl Part<Key = K>,
        cx: &mut Context,
        mut step: impl FnMut(Visit<K, V>, &mut Context),
    ) {
        for id in if const { size_of::<K>() > 0 } && part.is_keyed() {
            self.keyed.ids_by(|instance| instance.age)
        } else {
            vec![Id(0)]
        } {
            self.visit_id(part, id, cx, |visit, cx| {
                step(visit, cx);
                true
            });
        }
    }
}
