//! The paths that shapes read, as in `req.headers[0].name`.

use std::collections::HashMap;

use super::Schema;
use crate::template::{spaces, trim};
use crate::value::ops;

/// The keys that are wanted, as a graph with a node for each start of a path. Node 0 is the record.
///
/// `a.b` is the key `b` within `a`, or a key with a dot in its name, so an edge leads from each node to every node
/// below it. A tree of all those spellings would grow exponentially with the number of dots.
#[derive(Clone, Debug)]
pub(super) struct Keys(pub Vec<Node>);

#[derive(Clone, Debug, Default)]
pub(super) struct Node {
    /// Where its value goes.
    pub cell: Option<usize>,
    pub is_integer: bool,
    /// The keys that are wanted from within its value.
    pub edges: Vec<Edge>,
    /// The nodes for its elements: for the one at a position, or with `None` for each.
    pub elements: Vec<(Option<usize>, usize)>,
}

pub(super) static UNWANTED: Node = Node { cell: None, is_integer: false, edges: Vec::new(), elements: Vec::new() };

/// The position in `[3]`, or `None` for `[]`, if `text` is one of those.
pub(super) fn index(text: &str) -> Option<Option<usize>> {
    let inside = text.strip_prefix('[')?.strip_suffix(']')?;
    if inside.is_empty() { Some(None) } else { inside.parse().ok().map(Some) }
}

/// Where each key and each index of `path` ends.
pub(super) fn ends(path: &str) -> impl Iterator<Item = usize> {
    let is_index = |at: usize| path[at..].split_inclusive(']').next().and_then(index).is_some();
    let marks = path.match_indices(['.', '[']).filter(move |&(at, mark)| mark == "." || at > 0 && is_index(at));
    marks.map(|(at, _)| at).chain([path.len()])
}

#[derive(Clone, Debug)]
pub(super) struct Edge {
    name: Box<[u8]>,
    tag: usize,
    pub node: usize,
}

/// A number that tells most names apart, and is the same in any letter case.
#[inline(always)]
fn tag(name: &[u8]) -> usize {
    name.len() << 8 | name.last().map_or(0, |last| usize::from(last | 0x20))
}

impl Keys {
    pub fn new(schema: &Schema) -> Self {
        let (mut nodes, mut numbers) = (vec![Node::default()], HashMap::new());
        for (cell, path) in schema.own_keys() {
            // The nodes on the way, each with the position of what follows it in the path.
            let (mut above, mut last, mut last_end) = (vec![(0_usize, 0)], 0, 0);
            for end in ends(path) {
                let index = index(&path[last_end..end]);
                if index == Some(None) {
                    above.clear();
                }
                last = *numbers.entry(&path[..end]).or_insert_with(|| {
                    let number = nodes.len();
                    for &(node, start) in &above {
                        let name = &path.as_bytes()[start..end];
                        nodes[node].edges.push(Edge { name: name.into(), tag: tag(name), node: number });
                    }
                    nodes[last].elements.extend(index.map(|index| (index, number)));
                    nodes.push(Node::default());
                    number
                });
                above.extend(path[end..].starts_with('.').then_some((last, end + 1)));
                last_end = end;
            }
            (nodes[last].cell, nodes[last].is_integer) = (Some(cell), schema.integer_keys.contains(&cell));
        }
        Self(nodes)
    }

    /// The node for the key `name` within `node`, and whether the letter case is the same.
    #[inline(always)]
    pub fn find(&self, node: &Node, name: &[u8]) -> Option<(&Node, bool)> {
        let tag = tag(name);
        match node.edges.iter().find(|edge| edge.tag == tag) {
            Some(first) if ops::same(&first.name, name) => Some((&self.0[first.node], true)),
            None if node.edges.is_empty() || is_ascii(name) => None,
            _ => self.find_slowly(node, name),
        }
    }

    #[inline(never)]
    fn find_slowly(&self, node: &Node, name: &[u8]) -> Option<(&Node, bool)> {
        let find = |name: &[u8]| {
            let alike = node.edges.iter().filter(|edge| edge.name.eq_ignore_ascii_case(name));
            alike.map(|edge| (&self.0[edge.node], *edge.name == *name)).max_by_key(|(_, is_exact)| *is_exact)
        };
        // A CSV file that was turned into JSON often has its byte-order mark in the first key of every record.
        find(name).or_else(|| spaces::first_in(name).and_then(|_| find(trim(&spaces::plain(name)))))
    }
}

/// Most keys are short, and a loop over their bytes would end at a different place each time.
#[inline(always)]
fn is_ascii(name: &[u8]) -> bool {
    match (name.first_chunk(), name.last_chunk()) {
        (Some(&first), Some(&last)) if name.len() <= 8 => {
            (u32::from_ne_bytes(first) | u32::from_ne_bytes(last)) & 0x8080_8080 == 0
        }
        _ => name.is_ascii(),
    }
}
