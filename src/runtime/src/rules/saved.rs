//! What rules remember, as bytes that are the same for both engines.

use super::{Context, Item, ItemKind, Mark, Point, Resumable, Snapshot, Timer, Timing};
use crate::stored;
use crate::stored::{Stored, get_all, put_all};

stored!(enum ItemKind {
    0 Instance {} 1 Search {} 2 Fresh {} 3 Going {} 4 Lost {} 5 Consequent {} 6 Waiting {} 7 Fact {} 8 Overdue {}
    9 Window {} 10 Partner {} 11 Doubt {}
});
stored!(Mark { line, age });
stored!(Timer { due, serial, number });
stored!(Timing { age, marks, times, deadlines, record });

/// How an engine writes and reads one type of value.
pub trait Coding<T> {
    fn put(&self, value: &T, out: &mut Vec<u8>);
    fn get(&self, input: &mut &[u8]) -> Option<T>;
}

/// The coding of a type that implements [`Stored`].
struct Own;

impl<T: Stored> Coding<T> for Own {
    fn put(&self, value: &T, out: &mut Vec<u8>) {
        value.put(out);
    }

    fn get(&self, input: &mut &[u8]) -> Option<T> {
        T::get(input)
    }
}

impl<R: Stored, S: Stored, F: Stored> Stored for Point<R, S, F> {
    fn put(&self, out: &mut Vec<u8>) {
        match self {
            Self::Run(run) => (0_u64.put(out), run.put(out)),
            Self::Stage(stage) => (1_u64.put(out), stage.put(out)),
            Self::Fact(fact) => (2_u64.put(out), fact.put(out)),
        };
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        match u64::get(input)? {
            0 => R::get(input).map(Self::Run),
            1 => S::get(input).map(Self::Stage),
            _ => F::get(input).map(Self::Fact),
        }
    }
}

/// The codings of a part's keys, bound names and points.
pub struct Codings<'c, K, B, P>(pub &'c dyn Coding<K>, pub &'c dyn Coding<B>, pub &'c dyn Coding<P>);

impl ItemKind {
    /// The other kinds leave the key at its default. That is not stored, since it differs between the engines.
    fn has_key(self) -> bool {
        !matches!(self, Self::Fact | Self::Partner)
    }

    fn has_bound(self) -> bool {
        matches!(self, Self::Consequent | Self::Waiting | Self::Overdue | Self::Doubt)
    }
}

impl<K: Default, B: Default, P> Codings<'_, K, B, P> {
    pub fn write(&self, Snapshot { items, is_exercised }: Snapshot<Item<K, B, P>>) -> Vec<u8> {
        let mut out = Vec::new();
        is_exercised.put(&mut out);
        put_all(items.len(), items, &mut out, |Item { kind, key, bound, points, timing, .. }, out| {
            kind.put(out);
            kind.has_key().then(|| self.0.put(&key, out));
            kind.has_bound().then(|| self.1.put(&bound, out));
            put_all(points.len(), &points, out, |point, out| self.2.put(point, out));
            timing.put(out);
        });
        out
    }

    pub fn read(&self, mut input: &[u8]) -> Option<Snapshot<Item<K, B, P>>> {
        let is_exercised = bool::get(&mut input)?;
        let items = get_all(&mut input, |input| {
            let kind = ItemKind::get(input)?;
            let key = if kind.has_key() { self.0.get(input)? } else { K::default() };
            let bound = if kind.has_bound() { self.1.get(input)? } else { B::default() };
            Some(Item {
                bound,
                ..Item::new(kind, key, get_all(input, |input| self.2.get(input))?, Timing::get(input)?)
            })
        })?;
        input.is_empty().then_some(Snapshot { items, is_exercised })
    }
}

/// For each rule of a file, what each of its parts remembers. A rule that starts afresh has none.
#[derive(Clone, Debug, Default)]
pub struct Memories {
    pub rules: Vec<Vec<Vec<u8>>>,
    /// Some bytes did not fit their part.
    pub(crate) is_damaged: bool,
}

impl Stored for Memories {
    fn put(&self, out: &mut Vec<u8>) {
        self.rules.put(out);
    }

    fn get(input: &mut &[u8]) -> Option<Self> {
        Some(Self { rules: Stored::get(input)?, is_damaged: false })
    }
}

impl Memories {
    /// Adds the next part of `rule`.
    pub fn add(&mut self, rule: usize, bytes: Vec<u8>) {
        self.rules.resize_with(self.rules.len().max(rule + 1), Vec::new);
        self.rules[rule].push(bytes);
    }

    /// Takes out the next part of `rule`, if it has any.
    pub fn take<I>(&mut self, rule: usize, read: impl FnOnce(&[u8]) -> Option<Snapshot<I>>) -> Option<Snapshot<I>> {
        let parts = self.rules.get_mut(rule).filter(|parts| !parts.is_empty())?;
        let snapshot = read(&parts.remove(0));
        self.is_damaged |= snapshot.is_none();
        snapshot
    }

    /// For generated code: adds what `checker` remembers, if its rule is checked.
    #[cold]
    pub fn save<K: Stored + Default, B: Stored + Default, P: Stored>(
        &mut self,
        rule: usize,
        checker: &Option<impl Resumable<Item = Item<K, B, P>>>,
    ) {
        checker.iter().for_each(|checker| self.add(rule, Codings(&Own, &Own, &Own).write(checker.export())));
    }

    /// For generated code: restores what [`Self::save`] has added.
    #[cold]
    pub fn load<K: Stored + Default, B: Stored + Default, P: Stored>(
        &mut self,
        rule: usize,
        checker: &mut Option<impl Resumable<Item = Item<K, B, P>>>,
        cx: &mut Context,
    ) {
        if let Some((checker, snapshot)) =
            checker.as_mut().zip(self.take(rule, |it| Codings(&Own, &Own, &Own).read(it)))
        {
            checker.restore(snapshot, cx);
        }
    }
}
