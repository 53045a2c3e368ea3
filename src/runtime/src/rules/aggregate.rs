//! The aggregates of a sliding window, updated incrementally as samples enter it and leave it, oldest first.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::ordered_index::sortable;
use crate::value::{Fault, Float, Outcome, Text, ops};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    Len,
    /// Of integers or durations. `count` is a sum of zeros and ones.
    Sum,
    FloatSum,
    /// Of durations.
    Mean,
    FloatMean,
    /// With `true`, the samples are floats.
    Min(bool),
    Max(bool),
    /// The number is the percentile in parts per million.
    Percentile(u32, bool),
    /// Its samples are texts.
    Distinct,
}

/// What one event gives the aggregates, in their order: nothing to `Len`, a text to `Distinct`, and a word to any other.
#[derive(Default)]
pub struct Sample {
    pub(super) words: Vec<i64>,
    pub(super) texts: Vec<Text>,
}

impl Sample {
    #[inline(always)]
    pub fn int(&mut self, value: i64) {
        self.words.push(value);
    }

    /// A huge value is refused, so that no partial sum can overflow.
    #[inline]
    pub fn float(&mut self, value: Float) -> Outcome {
        if value.get().abs() > 1e290 {
            return Err(Fault::new("a window takes no float beyond 1e290"));
        }
        self.words.push(value.get().to_bits() as i64);
        Ok(())
    }

    #[inline]
    pub fn text(&mut self, text: &[u8]) {
        self.texts.push(Text::new(text));
    }
}

fn ordered(word: i64, is_float: bool) -> i64 {
    if is_float { sortable(word) } else { word }
}

/// What an aggregate knows of the samples in the window.
pub(super) enum Accumulator {
    Len,
    Sum(i128),
    FloatSum(ExactSum),
    /// A monotonic queue: the samples that no later one beats. The first is the minimum or the maximum.
    Extreme(VecDeque<i64>),
    Ranked(Ranked),
    Distinct(HashMap<Text, usize>),
}

impl Accumulator {
    pub fn new(aggregate: Aggregate) -> Self {
        match aggregate {
            Aggregate::Len => Self::Len,
            Aggregate::Sum | Aggregate::Mean => Self::Sum(0),
            Aggregate::FloatSum | Aggregate::FloatMean => Self::FloatSum(ExactSum::default()),
            Aggregate::Min(_) | Aggregate::Max(_) => Self::Extreme(VecDeque::new()),
            Aggregate::Percentile(..) => Self::Ranked(Ranked::default()),
            Aggregate::Distinct => Self::Distinct(HashMap::default()),
        }
    }

    /// Adds the sample that `word` or `text` gives, or with `sign` -1 removes it.
    #[inline(always)]
    pub fn change(
        &mut self,
        aggregate: Aggregate,
        sign: i64,
        mut word: impl FnMut() -> i64,
        text: impl FnOnce() -> Text,
    ) {
        match (self, aggregate) {
            (_, Aggregate::Len) => {}
            (Self::Sum(total), _) => *total += i128::from(word()) * i128::from(sign),
            (Self::Distinct(counts), _) => count(counts, text(), sign),
            (other, _) => other.change_word(aggregate, sign, word()),
        }
    }

    fn change_word(&mut self, aggregate: Aggregate, sign: i64, word: i64) {
        match (self, aggregate) {
            (Self::FloatSum(total), _) => total.add(f64::from_bits(word as u64) * sign as f64),
            (Self::Ranked(ranked), Aggregate::Percentile(_, is_float)) => ranked.change(ordered(word, is_float), sign),
            (Self::Extreme(best), _) if sign < 0 => _ = best.pop_front_if(|first| *first == word),
            (Self::Extreme(best), Aggregate::Min(is_float) | Aggregate::Max(is_float)) => {
                let beaten = if let Aggregate::Min(_) = aggregate { i64::gt } else { i64::lt };
                while best.pop_back_if(|last| beaten(&ordered(*last, is_float), &ordered(word, is_float))).is_some() {}
                best.push_back(word);
            }
            _ => unreachable!("the accumulator of this aggregate"),
        }
    }

    /// The value over `len` samples, of which there is at least one. A float is its bits.
    #[inline(always)]
    pub fn value(&mut self, aggregate: Aggregate, len: usize) -> Outcome<i64> {
        let bits = |value: f64| Float::new(value).map(|value| value.get().to_bits() as i64).ok_or_else(ops::overflow);
        Ok(match (self, aggregate) {
            (Self::Sum(total), Aggregate::Mean) => (*total / len as i128) as i64,
            (Self::Sum(total), _) => i64::try_from(*total).map_err(|_| ops::overflow())?,
            (Self::FloatSum(total), Aggregate::FloatMean) => bits(total.rounded() / len as f64)?,
            (Self::FloatSum(total), _) => bits(total.rounded())?,
            (Self::Extreme(best), _) => best[0],
            (Self::Ranked(ranked), Aggregate::Percentile(share, is_float)) => {
                ordered(ranked.nth((u64::from(share) * len as u64).div_ceil(1_000_000).max(1) as i64), is_float)
            }
            (Self::Distinct(counts), _) => counts.len() as i64,
            _ => len as i64,
        })
    }
}

fn count(counts: &mut HashMap<Text, usize>, text: Text, sign: i64) {
    match counts.entry(text) {
        std::collections::hash_map::Entry::Occupied(last) if sign < 0 && *last.get() == 1 => _ = last.remove(),
        entry => {
            let count = entry.or_default();
            *count = count.wrapping_add_signed(sign as isize);
        }
    }
}

/// A sum of floats without rounding, so that a sample leaves no trace once it has been taken away. It is Shewchuk's
/// expansion: floats of rising size whose bits do not overlap.
#[derive(Default)]
pub(super) struct ExactSum(SmallVec<[f64; 3]>);

/// The rounded sum, and what the rounding has lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let (large, small) = if a.abs() < b.abs() { (b, a) } else { (a, b) };
    (large + small, small - (large + small - large))
}

impl ExactSum {
    fn add(&mut self, mut carry: f64) {
        self.0.retain(|part| {
            (carry, *part) = two_sum(carry, *part);
            *part != 0.0
        });
        self.0.extend((carry != 0.0).then_some(carry));
    }

    /// The nearest float.
    fn rounded(&self) -> f64 {
        let (mut parts, mut total, mut lost) = (self.0.iter().rev(), 0.0, 0.0);
        while let Some(&part) = (lost == 0.0).then(|| parts.next()).flatten() {
            (total, lost) = two_sum(total, part);
        }
        // If just half a step was lost, the smaller parts decide the direction.
        let is_past_half =
            parts.next().is_some_and(|next| (*next < 0.0) == (lost < 0.0)) && total + 2.0 * lost - total == 2.0 * lost;
        if is_past_half { total + 2.0 * lost } else { total }
    }
}

/// A multiset with a cursor at the last percentile that it gave. The next is seldom more than one step from there.
#[derive(Default)]
pub(super) struct Ranked {
    counts: BTreeMap<i64, i64>,
    cursor: i64,
    /// How many samples are less than the cursor, and how many are equal to it.
    below: i64,
    equal: i64,
}

impl Ranked {
    fn change(&mut self, value: i64, sign: i64) {
        match self.counts.entry(value) {
            std::collections::btree_map::Entry::Occupied(last) if *last.get() + sign == 0 => _ = last.remove(),
            entry => *entry.or_default() += sign,
        }
        self.below += sign * i64::from(value < self.cursor);
        self.equal += sign * i64::from(value == self.cursor);
    }

    /// The sample with this rank, from 1.
    fn nth(&mut self, rank: i64) -> i64 {
        while rank <= self.below {
            let (&value, &count) = self.counts.range(..self.cursor).next_back().expect("a sample below");
            (self.cursor, self.below, self.equal) = (value, self.below - count, count);
        }
        while rank > self.below + self.equal {
            let (&value, &count) = self.counts.range(self.cursor + 1..).next().expect("a sample above");
            (self.cursor, self.below, self.equal) = (value, self.below + self.equal, count);
        }
        self.cursor
    }
}
