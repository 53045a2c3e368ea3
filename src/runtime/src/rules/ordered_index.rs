//! Finds a table's rows by inequalities, in order of age.
//!
//! Each inequality is put in the form `rank <= limit`, where the rank comes from the row and the limit from the search.
//! The rows under one hash are a treap, sorted by their first rank. Each node also knows the least second rank in its
//! subtree, as in an interval tree, and its oldest and newest row, by which a best-first search takes the rows in order.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use super::table::{Id, NONE};
use crate::value::{Float, Outcome};

/// One side of an inequality. The default is below all others.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    value: RankValue,
    /// A strict limit lies just below the rows that have its value.
    is_inclusive: bool,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
enum RankValue {
    #[default]
    Least,
    Number(i64),
    Text(Box<[u8]>),
    ReversedText(Reverse<Box<[u8]>>),
}

/// For two inequalities. With only one, the second is the default, in rows and limits alike.
pub type Ranks = [Rank; 2];

/// Turns the bits of a float into an integer with the same order, and back.
#[inline]
pub(super) fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Rank {
    /// `is_reversed` makes greater values rank lower, for `>` and `>=`.
    #[inline]
    pub fn int(value: i64, is_reversed: bool, is_inclusive: bool) -> Self {
        Self { value: RankValue::Number(if is_reversed { !value } else { value }), is_inclusive }
    }

    #[inline]
    pub fn float(value: Float, is_reversed: bool, is_inclusive: bool) -> Self {
        Self::int(sortable(value.get().to_bits() as i64), is_reversed, is_inclusive)
    }

    pub fn text(value: &[u8], is_reversed: bool, is_inclusive: bool) -> Self {
        let value =
            if is_reversed { RankValue::ReversedText(Reverse(value.into())) } else { RankValue::Text(value.into()) };
        Self { value, is_inclusive }
    }

    /// `None` after a fault. The index then rules nothing out, and the row's own test reports the fault if it gets there.
    #[inline]
    pub fn attempt(ranks: impl FnOnce() -> Outcome<Ranks>) -> Option<Ranks> {
        ranks().ok()
    }
}

#[derive(Default)]
pub(super) struct OrderedIndex {
    /// By the hash.
    roots: foldhash::HashMap<u32, u32>,
    /// By the id of the row.
    nodes: Vec<Node>,
    inserted: u64,
    /// What the current search has yet to look at. It is a field only to reuse its allocation.
    queue: RefCell<BinaryHeap<(u64, Pending)>>,
}

#[derive(Clone, Default)]
struct Node {
    ranks: Ranks,
    /// Counts insertions from 1, and is 0 for a row that is not in the index.
    serial: u64,
    priority: u32,
    children: [u32; 2],
    /// Of the subtree: the least and the greatest serial, and the node with the least second rank.
    oldest: u64,
    newest: u64,
    least_second: u32,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Pending {
    Subtree(u32),
    Row(u32),
}

impl OrderedIndex {
    pub fn insert(&mut self, Id(id): Id, hash: u32, ranks: Ranks) {
        self.nodes.resize(self.nodes.len().max(id as usize + 1), Node::default());
        self.inserted += 1;
        let priority = foldhash::quality::FixedState::default().hash_one(self.inserted) as u32;
        self.nodes[id as usize] = Node { ranks, serial: self.inserted, priority, ..Node::default() };
        let root = self.insert_below(self.roots.get(&hash).copied().unwrap_or(NONE), id);
        self.roots.insert(hash, root);
    }

    pub fn remove(&mut self, Id(id): Id, hash: u32) {
        if self.nodes.get(id as usize).is_some_and(|node| node.serial != 0) {
            match self.remove_below(self.roots[&hash], id) {
                NONE => self.roots.remove(&hash),
                root => self.roots.insert(hash, root),
            };
            self.nodes[id as usize] = Node::default();
        }
    }

    /// The rows under `hash` whose ranks are within `limits`.
    pub fn within(&self, hash: u32, limits: &Ranks, is_newest_first: bool) -> impl Iterator<Item = Id> {
        let precedence = move |oldest: u64, newest| if is_newest_first { newest } else { !oldest };
        let subtree = move |id: u32| {
            let node = self.nodes.get(id as usize).filter(|node| self.node(node.least_second).ranks[1] <= limits[1])?;
            Some((precedence(node.oldest, node.newest), Pending::Subtree(id)))
        };
        let mut queue = self.queue.borrow_mut();
        queue.clear();
        queue.extend(self.roots.get(&hash).copied().and_then(subtree));
        std::iter::from_fn(move || {
            loop {
                let id = match queue.pop()?.1 {
                    Pending::Row(id) => return Some(Id(id)),
                    Pending::Subtree(id) => id,
                };
                let Node { ranks, serial, children: [left, right], .. } = self.node(id);
                queue.extend(subtree(*left));
                if ranks[0] <= limits[0] {
                    queue.extend(subtree(*right));
                    queue.extend((ranks[1] <= limits[1]).then_some((precedence(*serial, *serial), Pending::Row(id))));
                }
            }
        })
    }

    fn node(&self, id: u32) -> &Node {
        &self.nodes[id as usize]
    }

    /// The child of `parent` below which `id` belongs.
    fn side(&self, parent: u32, id: u32) -> usize {
        let key = |id| (&self.node(id).ranks[0], self.node(id).serial);
        usize::from(key(parent) < key(id))
    }

    /// Gives `id` these children, works out what it knows of its subtree, and returns it.
    fn link(&mut self, id: u32, children: [u32; 2]) -> u32 {
        let (mut oldest, mut newest, mut least_second) = (self.node(id).serial, self.node(id).serial, id);
        for child in children.iter().filter_map(|&child| self.nodes.get(child as usize)) {
            (oldest, newest) = (oldest.min(child.oldest), newest.max(child.newest));
            if self.node(child.least_second).ranks[1] < self.node(least_second).ranks[1] {
                least_second = child.least_second;
            }
        }
        let node = &mut self.nodes[id as usize];
        (node.children, node.oldest, node.newest, node.least_second) = (children, oldest, newest, least_second);
        id
    }

    /// Replaces one child of `parent` with what `change` makes of it, and returns `parent`.
    fn change_child(&mut self, parent: u32, side: usize, change: impl FnOnce(&mut Self, u32) -> u32) -> u32 {
        let mut children = self.node(parent).children;
        children[side] = change(self, children[side]);
        self.link(parent, children)
    }

    /// Returns the new root, as the next three do.
    fn insert_below(&mut self, root: u32, id: u32) -> u32 {
        if root == NONE || self.node(root).priority < self.node(id).priority {
            let children = self.split(root, id);
            return self.link(id, children);
        }
        self.change_child(root, self.side(root, id), |this, child| this.insert_below(child, id))
    }

    fn remove_below(&mut self, root: u32, id: u32) -> u32 {
        if root == id {
            let [left, right] = self.node(id).children;
            return self.join(left, right);
        }
        self.change_child(root, self.side(root, id), |this, child| this.remove_below(child, id))
    }

    fn join(&mut self, left: u32, right: u32) -> u32 {
        if left == NONE || right == NONE {
            left.min(right)
        } else if self.node(left).priority > self.node(right).priority {
            self.change_child(left, 1, |this, child| this.join(child, right))
        } else {
            self.change_child(right, 0, |this, child| this.join(left, child))
        }
    }

    /// The nodes that are sorted before `id`, and those after it.
    fn split(&mut self, root: u32, id: u32) -> [u32; 2] {
        if root == NONE {
            return [NONE; 2];
        }
        let side = self.side(root, id);
        let mut halves = self.split(self.node(root).children[side], id);
        halves[1 - side] = self.change_child(root, side, |_, _| halves[1 - side]);
        halves
    }
}
