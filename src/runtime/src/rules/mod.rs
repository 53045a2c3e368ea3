//! What rules remember, and what each kind of sentence does with it.
//!
//! A rule is one machine or several sentences; each is a [`Part`]. An engine implements the traits here with a part's
//! automata, and wraps it in the [`Checker`] for its kind, which owns the instances, obligations and deadlines. The
//! associated types are plain values that can be compared and hashed; line numbers and ages are kept beside them.

mod aggregate;
mod at_most;
mod concurrency;
mod context;
mod deadlines;
mod dynamic;
mod expect;
mod findings;
mod follows;
mod forbid;
mod index;
mod instances;
mod machine;
mod never;
mod next;
mod obligations;
mod order;
mod order_list;
mod ordered_index;
mod over;
mod prefetch;
pub mod replay;
mod require;
mod runs;
mod saved;
mod search;
mod sentence;
mod snapshot;
mod survey;
mod table;
mod timed_table;

use std::cell::Cell;
use std::hash::{BuildHasher, Hash};

pub use aggregate::{Aggregate, Sample};
pub use at_most::AtMost;
pub(crate) use concurrency::Interval;
pub use context::{Context, Mark};
pub(crate) use context::{Kept, known};
pub use dynamic::DynChecker;
pub use expect::Expect;
pub(crate) use findings::{Found, Moment, Outlet, Phase};
pub use findings::{LONGEST_QUOTE, Line, Names, Site, Tally, TraceError, Violation};
pub use follows::Follows;
pub use forbid::Forbid;
pub use instances::Reach;
pub use machine::{Instanced, Machine, Move};
pub use never::Never;
pub use next::Next;
pub(crate) use order::{Precedence, Waiting};
pub use ordered_index::{Rank, Ranks};
pub use over::Over;
pub use prefetch::Ahead;
pub(crate) use prefetch::prefetch;
pub use require::Require;
pub use saved::{Coding, Codings, Memories};
pub use sentence::{Advance, Kind, Sentence, SentencePoint};
pub use snapshot::{Item, ItemKind, Point, Resumable, SentenceItem, Snapshot, Timer, Timing};
pub use survey::{Counters, Covered, RuleSurvey, Survey, Taken};
pub use table::IndexKeys;
pub use timed_table::{Clause, Pick, Probe};

use crate::value::Outcome;

/// Something that checks events: one part of a rule, or all the rules of a group.
pub trait Checker {
    type Event<'a>;

    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context);

    /// Whether only an event of the sentence's left side could change anything.
    #[inline(always)]
    fn is_idle(&self) -> bool {
        false
    }

    /// Whether it has so many instances that [`Self::prefetch`] pays.
    fn is_large(&self) -> bool {
        false
    }

    /// Starts to fetch from memory what `event`, which comes soon, will need. `number` counts the events.
    #[inline(always)]
    fn prefetch(&mut self, _event: &Self::Event<'_>, _number: usize, _ahead: Ahead) {}

    /// Called when the clock has passed a deadline, or when no further record can be concurrent with an event that waits
    /// for one. The deadline or the event may be another checker's.
    fn expire(&mut self, _cx: &mut Context) {}

    /// The trace has ended.
    fn finish(&mut self, _cx: &mut Context) {}

    fn survey(&self, _survey: &mut Survey) {}

    /// Adds all that a group's rules remember.
    fn save(&self, _memories: &mut Memories) {}

    /// Takes out what a group of the same rules has saved, and goes on from there.
    fn load(&mut self, _memories: &mut Memories, _cx: &mut Context) {}
}

/// A part that `--rule` may have left out.
impl<C: Checker> Checker for Option<C> {
    type Event<'a> = C::Event<'a>;

    #[inline(always)]
    fn step(&mut self, event: &Self::Event<'_>, cx: &mut Context) {
        if let Some(checker) = self {
            checker.step(event, cx);
        }
    }

    fn is_large(&self) -> bool {
        self.as_ref().is_some_and(C::is_large)
    }

    #[inline(always)]
    fn prefetch(&mut self, event: &Self::Event<'_>, number: usize, ahead: Ahead) {
        if let Some(checker) = self {
            checker.prefetch(event, number, ahead);
        }
    }

    fn expire(&mut self, cx: &mut Context) {
        if let Some(checker) = self {
            checker.expire(cx);
        }
    }

    fn finish(&mut self, cx: &mut Context) {
        if let Some(checker) = self {
            checker.finish(cx);
            cx.finished += 1;
        }
    }

    fn survey(&self, survey: &mut Survey) {
        self.iter().for_each(|checker| checker.survey(survey));
    }
}

/// What every sentence and machine has: a place in the source, and a way from an event to its instances.
pub trait Part {
    type Event<'a>;
    /// The values of the names after `per`.
    type Key: Clone + Default + Eq + Hash + Send + 'static;
    /// The values of the names that the left side binds.
    type Bound: Clone + Default + Eq + Hash + Send + 'static;

    fn site(&self) -> Site;

    /// How often it has done each thing, by [`Covered::index`].
    #[inline(always)]
    fn counters(&self) -> &[Cell<u64>] {
        &[]
    }

    /// Adds one to that counter. It returns true, so that generated code can call it within a condition.
    #[inline(always)]
    fn note(&self, covered: Covered) -> bool {
        self.counters().get(covered.index()).into_iter().for_each(|count| count.set(count.get().wrapping_add(1)));
        true
    }

    #[inline(always)]
    fn is_keyed(&self) -> bool {
        size_of::<Self::Key>() > 0
    }

    /// The instances that `event` goes to.
    #[inline(always)]
    fn reach(&self, _event: &Self::Event<'_>) -> Reach<Self::Key> {
        Reach::One(Self::Key::default())
    }

    /// For an event whose reach is [`Reach::Several`]: calls `way` with each key, or part of one, that the event has.
    fn ways(&self, _event: &Self::Event<'_>, _way: impl FnMut(Reach<Self::Key>)) {}

    /// If an event of [`Reach::Part`] can matter only to keys that it lists, gives each of those and returns true.
    #[inline(always)]
    fn listed_keys(&self, _event: &Self::Event<'_>, _each: impl FnMut(Self::Key)) -> Outcome<bool> {
        Ok(false)
    }

    /// How many different parts of the key the events of [`Reach::Part`] have.
    fn key_parts(&self) -> usize {
        0
    }

    /// `key`, with all but that part at its default.
    fn key_part(&self, _part: usize, key: &Self::Key) -> Self::Key {
        key.clone()
    }

    /// Whether an event with only part of the key can matter to an instance that remembers nothing else.
    /// Such a sentence must remember that its instances exist.
    #[inline(always)]
    fn keeps_instances(&self) -> bool {
        false
    }

    /// False for an event that only makes an instance exist.
    #[inline(always)]
    fn sees(&self, _event: &Self::Event<'_>) -> bool {
        true
    }

    /// The key and the bound names, for a report.
    fn names(&self, _key: &Self::Key, _bound: &Self::Bound) -> Names {
        Names::new()
    }

    /// What the sentence asks for or forbids, for a report.
    fn describe(&self, _key: &Self::Key, _bound: &Self::Bound) -> String {
        String::new()
    }

    /// What the sentence's `else` says, in place of the usual message.
    fn message(&self, _key: &Self::Key, _bound: &Self::Bound) -> Outcome<Option<String>> {
        Ok(None)
    }
}

/// Keeps the first of the `items` that have the same `identity`, and has it `absorb` the later ones.
#[inline]
fn merge_equal<T, I: Eq + Hash, A: smallvec::Array<Item = T>>(
    items: &mut smallvec::SmallVec<A>,
    identity: impl Fn(&T) -> &I,
    mut absorb: impl FnMut(&mut T, T),
) {
    const FEW: usize = 8;
    if items.len() < 2 {
        return;
    }
    let all = std::mem::take(items);
    let ranks = (all.len() > FEW).then(|| distinct_ranks(&all, &identity));
    for (at, item) in all.into_iter().enumerate() {
        let known = || items.iter().position(|other| identity(other) == identity(&item));
        match ranks.as_ref().map_or_else(known, |ranks| Some(ranks[at])).and_then(|rank| items.get_mut(rank)) {
            Some(first) => absorb(first, item),
            None => items.push(item),
        }
    }
}

/// Numbers the distinct identities in the order in which they first occur, and gives each item the number of its own.
#[inline]
fn distinct_ranks<T, I: Eq + Hash>(items: &[T], identity: impl Fn(&T) -> &I) -> Vec<usize> {
    /// It is not generic, so that it is not compiled again for each sentence.
    fn rank(len: usize, hash: &dyn Fn(usize) -> u64, are_same: &dyn Fn(usize, usize) -> bool) -> Vec<usize> {
        let mut firsts = hashbrown::HashTable::<(usize, usize)>::with_capacity(len);
        let rank = |at: usize| {
            let next = firsts.len();
            firsts.entry(hash(at), |first| are_same(first.0, at), |first| hash(first.0)).or_insert((at, next)).get().1
        };
        (0..len).map(rank).collect()
    }
    let state = foldhash::fast::RandomState::default();
    rank(items.len(), &|at| state.hash_one(identity(&items[at])), &|a, b| identity(&items[a]) == identity(&items[b]))
}
