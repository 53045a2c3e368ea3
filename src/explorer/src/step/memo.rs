//! Remembers the records of the abstract model's steps, which only the interpreter can work out.
//!
//! An instance sees little of a state, and the same view comes again in many states. So each group of steps has a mask of
//! the bits that it can read, and its records are kept under those bits, with each next state as the bits that change.

use std::ops::Range;

use tracemon_compiler::automata::{Edge, Question};

use crate::Space;
use crate::search::store::{Table, hash};
use crate::state::{Cell, wire};

/// Beyond this many words, all is forgotten.
const MAX_WORDS: usize = 1 << 21;

/// Steps that are worked out together.
#[derive(Clone, Copy)]
pub enum Group {
    /// Those of an instance that start from the queue at this position in its inbox.
    Queue(usize, usize),
    /// All its others.
    Own(usize),
    /// Those by which `other` breaks a check.
    Breaches,
}

/// What is known of one group.
struct Known {
    /// Each word of a state that it can read, with a mask for it.
    mask: Vec<(usize, u64)>,
    /// What it has read there.
    views: Table,
    /// For each view, its records in [`Memo::words`], and where each next state starts among them in [`Memo::starts`].
    entries: Vec<(Range<usize>, Range<usize>)>,
}

impl Known {
    fn new(mask: Vec<(usize, u64)>) -> Self {
        Self { views: Table::new(mask.len()), mask, entries: Vec::new() }
    }
}

pub struct Memo {
    /// For each instance, the number of its `Own` group, which its queues follow.
    firsts: Vec<usize>,
    groups: Vec<Known>,
    words: Vec<u64>,
    starts: Vec<usize>,
    size: usize,
    /// The number of the group that was last looked up, and its view.
    last: usize,
    view: Vec<u64>,
}

impl Memo {
    pub fn new(space: &Space) -> Self {
        let Space { system, layout, .. } = space;
        let cell = |cell: &Cell| cell.at..cell.at + cell.coding.bits();
        let common: Vec<Range<usize>> = layout.shared.iter().chain(&layout.pool).map(cell).collect();
        let mask = |ranges: &mut dyn Iterator<Item = Range<usize>>| {
            let mut words = vec![0; layout.words];
            ranges.chain(common.iter().cloned()).flatten().for_each(|bit| wire::set(&mut words, bit, 1, 1));
            words.into_iter().enumerate().filter(|word| word.1 != 0).collect()
        };
        let (mut firsts, mut masks) = (Vec::new(), vec![mask(&mut std::iter::empty())]);
        for (number, instance) in system.instances.iter().enumerate() {
            let own = read_by(space, number);
            firsts.push(masks.len());
            masks.push(mask(&mut own.iter().cloned()));
            for (queues, pair) in instance.inbox.iter().map(|&(channel, pair)| (&layout.channels[channel], pair)) {
                let whole = queues.queue(pair)..queues.queue(pair + 1);
                masks.push(mask(&mut own.iter().cloned().chain([whole])));
            }
        }
        let (words, starts, size, last, view) = Default::default();
        Self { firsts, groups: masks.into_iter().map(Known::new).collect(), words, starts, size, last, view }
    }

    /// Adds the records of `group` in `state` to `out`, if they are known.
    #[inline]
    pub fn recall(&mut self, group: Group, state: &[u64], out: &mut Vec<u64>) -> bool {
        self.last = match group {
            Group::Queue(instance, queue) => self.firsts[instance] + 1 + queue,
            Group::Own(instance) => self.firsts[instance],
            Group::Breaches => 0,
        };
        let Known { mask, views, entries } = &self.groups[self.last];
        self.view.clear();
        self.view.extend(mask.iter().map(|&(word, mask)| state[word] & mask));
        let Ok(number) = views.find(hash(&self.view), &self.view) else { return false };
        let (words, starts) = &entries[number];
        let first = out.len();
        out.extend_from_slice(&self.words[words.clone()]);
        flip(&mut out[first..], &self.starts[starts.clone()], state);
        true
    }

    /// Keeps the `records` that [`Self::recall`] has just missed. Their next states are at `starts`.
    pub fn keep(&mut self, state: &[u64], records: &[u64], starts: &[usize]) {
        if self.size > MAX_WORDS {
            self.groups.iter_mut().for_each(|group| *group = Known::new(std::mem::take(&mut group.mask)));
            (self.words, self.starts, self.size) = Default::default();
        }
        let (first_word, first_start) = (self.words.len(), self.starts.len());
        self.words.extend_from_slice(records);
        self.starts.extend_from_slice(starts);
        flip(&mut self.words[first_word..], starts, state);
        let Known { views, entries, .. } = &mut self.groups[self.last];
        views.insert(hash(&self.view), &self.view);
        entries.push((first_word..self.words.len(), first_start..self.starts.len()));
        self.size += size_of_val(&entries[0]) / 8 + self.view.len() + records.len() + starts.len();
    }
}

/// Turns each next state into the bits in which it differs from `state`, or back.
#[inline]
fn flip(records: &mut [u64], starts: &[usize], state: &[u64]) {
    for &start in starts {
        records[start..].iter_mut().zip(state).for_each(|(word, bits)| *word ^= bits);
    }
}

/// The bits that any step of this instance can read, beside the shared variables and the messages of `other`.
fn read_by(Space { system, layout, .. }: &Space, number: usize) -> Vec<Range<usize>> {
    let is_about_others = |question| matches!(question, Question::IsIn(..) | Question::Register(..));
    let edges = &system.process_of(number).automaton.edges;
    let asks = edges.iter().flat_map(Edge::exprs).any(|expr| expr.asks(is_about_others));
    let mut ranges = Vec::new();
    for (other, instance) in system.instances.iter().enumerate() {
        let block = &layout.blocks[instance.process];
        let start = block.start(instance.number);
        ranges.extend((asks || other == number).then_some(start..start + block.stride));
        let Some((channel, pair)) = system.queue(number, other) else { continue };
        // To add a message takes only the tags of the slots, since a free slot is all zeros; to sort it in takes more.
        let queues = &layout.channels[channel];
        let (wire::Queue { room, slot, tag }, start) = (queues.shape, queues.queue(pair));
        let bits = if queues.is_sorted { slot } else { tag };
        ranges.extend((0..room).map(|place| start + place * slot).map(|start| start..start + bits));
    }
    ranges
}
