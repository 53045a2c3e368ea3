//! From a pattern to its automaton: Glushkov's construction, then subsets, then Moore's minimisation.
//!
//! The letters are whole tests: an event with its guard and bindings. Two different letters may both take an event, so
//! the result is deterministic only as far as the guards allow, and an engine must still take every enabled edge.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tracemon_runtime::rules::Site;

use super::{Automaton, Edge, EventId, Expr, On, Slot, State, StateId, Stmt, Target, Variable, Way};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repeat {
    Star,
    Plus,
    Optional,
}

/// The most edges that one pattern's automaton may have.
pub const MAX_EDGES: usize = 10_000;

/// One way for one event to match an atom of a pattern.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Letter {
    pub event: EventId,
    /// Where it has the key.
    pub way: Way,
    pub guard: Vec<Expr>,
    /// The registers that it binds, with their values.
    pub bindings: Vec<(usize, Expr)>,
    /// The atom with its values, for a report.
    pub shown: Expr,
}

/// A checked pattern.
pub enum Regular {
    Any(Vec<Letter>),
    Sequence(Vec<Regular>),
    Choice(Vec<Regular>),
    Repeat(Box<Regular>, Repeat),
}

/// What a finished match is needed for.
#[derive(Clone, Copy)]
pub enum Goal<'a> {
    /// It gives the values of these registers, and may go on.
    Values(&'a [usize]),
    /// The shortest match ends it.
    Shortest,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub is_accepting: bool,
    /// A letter and a node.
    pub edges: BTreeSet<(usize, usize)>,
}

/// The automaton of `pattern`, or `None` if it would have more than [`MAX_EDGES`].
pub fn automaton(pattern: &Regular, registers: Vec<Variable>, goal: Goal, site: Site) -> Option<Automaton> {
    let mut positions = Positions { nodes: vec![Node::default()], ..Positions::default() };
    let whole = positions.add(pattern)?;
    positions.connect(&[0], &whole.first)?;
    let Positions { mut nodes, letters, .. } = positions;
    nodes[0].is_accepting = whole.is_nullable;
    whole.last.iter().for_each(|&last| nodes[last].is_accepting = true);
    Some(from_nodes(nodes, &letters, registers, goal, site))
}

/// The automaton of a graph that starts at its first node, and whose edges are positions among `letters`.
pub fn from_nodes(
    nodes: Vec<Node>,
    letters: &[&Letter],
    registers: Vec<Variable>,
    goal: Goal,
    site: Site,
) -> Automaton {
    let mut nodes = subsets(&nodes).unwrap_or(nodes);
    if let Goal::Shortest = goal {
        nodes.iter_mut().filter(|node| node.is_accepting).for_each(|node| node.edges.clear());
    }
    let nodes = minimised(&nodes);
    let live = live_registers(&nodes, letters, if let Goal::Values(values) = goal { values } else { &[] });

    let mut automaton = Automaton { registers, ..Automaton::default() };
    for (number, node) in nodes.iter().enumerate() {
        let mut expected: Vec<Expr> = node.edges.iter().map(|edge| letters[edge.0].shown.clone()).collect();
        expected.dedup();
        let name = if number == 0 { "Start".into() } else { format!("S{number}") };
        let (is_accepting, registers) = (node.is_accepting, live[number].iter().copied().collect());
        automaton.states.push(State { name, site, live: registers, is_accepting, expected, ..State::default() });
        automaton.edges.extend(node.edges.iter().map(|&(letter, to)| {
            let Letter { event, guard, bindings, .. } = letters[letter];
            let kept = bindings.iter().filter(|binding| live[to].contains(&binding.0));
            let body = kept.map(|(register, value)| Stmt::set(Slot::Register(*register), value.clone())).collect();
            let (from, to) = (Some(StateId(number)), Target::State(StateId(to)));
            Edge { from, on: On::Event(*event), guard: guard.clone(), body, to, site }
        }));
    }
    automaton
}

#[derive(Default)]
struct Positions<'a> {
    /// The start, then one for each atom.
    nodes: Vec<Node>,
    letters: Vec<&'a Letter>,
    numbers: HashMap<&'a Letter, usize>,
    edges: usize,
}

#[derive(Default)]
struct Fragment {
    is_nullable: bool,
    /// The edges into it.
    first: Vec<(usize, usize)>,
    last: Vec<usize>,
}

impl<'a> Positions<'a> {
    fn add(&mut self, pattern: &'a Regular) -> Option<Fragment> {
        let mut whole = Fragment::default();
        match pattern {
            Regular::Any(letters) => {
                for letter in letters {
                    let number = *self.numbers.entry(letter).or_insert_with(|| {
                        self.letters.push(letter);
                        self.letters.len() - 1
                    });
                    whole.first.push((number, self.nodes.len()));
                }
                whole.last.push(self.nodes.len());
                self.nodes.push(Node::default());
            }
            Regular::Sequence(parts) => {
                whole.is_nullable = true;
                for part in parts {
                    let part = self.add(part)?;
                    self.connect(&whole.last, &part.first)?;
                    whole.first.extend(part.first.iter().filter(|_| whole.is_nullable));
                    whole.last.retain(|_| part.is_nullable);
                    whole.last.extend(part.last);
                    whole.is_nullable &= part.is_nullable;
                }
            }
            Regular::Choice(parts) => {
                for part in parts {
                    let part = self.add(part)?;
                    whole.first.extend(part.first);
                    whole.last.extend(part.last);
                    whole.is_nullable |= part.is_nullable;
                }
            }
            Regular::Repeat(inner, repeat) => {
                whole = self.add(inner)?;
                whole.is_nullable |= *repeat != Repeat::Plus;
                if *repeat != Repeat::Optional {
                    self.connect(&whole.last, &whole.first)?;
                }
            }
        }
        Some(whole)
    }

    fn connect(&mut self, from: &[usize], edges: &[(usize, usize)]) -> Option<()> {
        self.edges += from.len() * edges.len();
        (self.edges <= MAX_EDGES).then(|| from.iter().for_each(|&node| self.nodes[node].edges.extend(edges)))
    }
}

/// The subset construction, unless it would more than double the automaton: running several states at once is then
/// cheaper.
fn subsets(nodes: &[Node]) -> Option<Vec<Node>> {
    let (mut sets, mut result) = (vec![BTreeSet::from([0])], Vec::new());
    let (mut numbers, mut edges) = (HashMap::from([(sets[0].clone(), 0)]), 0);
    while let Some(set) = sets.get(result.len()) {
        let mut targets: BTreeMap<usize, BTreeSet<usize>> = BTreeMap::new();
        for &(letter, to) in set.iter().flat_map(|&node| &nodes[node].edges) {
            targets.entry(letter).or_default().insert(to);
        }
        let mut node = Node { is_accepting: set.iter().any(|&node| nodes[node].is_accepting), edges: BTreeSet::new() };
        for (letter, target) in targets {
            let number = *numbers.entry(target).or_insert_with_key(|target| {
                sets.push(target.clone());
                sets.len() - 1
            });
            node.edges.insert((letter, number));
        }
        edges += node.edges.len();
        if sets.len() > 2 * nodes.len() + 8 || edges > MAX_EDGES {
            return None;
        }
        result.push(node);
    }
    Some(result)
}

/// Merges the nodes that nothing tells apart, and drops those that cannot be reached.
fn minimised(nodes: &[Node]) -> Vec<Node> {
    // A chain needs a round for each node. After this many rounds no nodes are merged, which is still correct.
    const MAX_ROUNDS: usize = 64;
    let by_class =
        |node: &Node, classes: &[usize]| node.edges.iter().map(|&(letter, to)| (letter, classes[to])).collect();
    let mut classes = vec![0; nodes.len()];
    let is_stable = (0..MAX_ROUNDS).any(|_| {
        let mut numbers: HashMap<(bool, BTreeSet<(usize, usize)>), usize> = HashMap::new();
        let refine = |node: &Node| {
            let next = numbers.len();
            *numbers.entry((node.is_accepting, by_class(node, &classes))).or_insert(next)
        };
        let refined: Vec<usize> = nodes.iter().map(refine).collect();
        std::mem::replace(&mut classes, refined) == classes
    });
    if !is_stable {
        classes = (0..nodes.len()).collect();
    }
    let (mut order, mut numbers, mut result) = (vec![0], HashMap::from([(classes[0], 0)]), Vec::new());
    while let Some(node) = order.get(result.len()).map(|&node| &nodes[node]) {
        let renumber = |&(letter, to): &(usize, usize)| {
            let number = numbers.entry(classes[to]).or_insert_with(|| {
                order.push(to);
                order.len() - 1
            });
            (letter, *number)
        };
        result.push(Node { is_accepting: node.is_accepting, edges: node.edges.iter().map(renumber).collect() });
    }
    result
}

/// For each node, the registers that some path from it reads before it binds them.
fn live_registers(nodes: &[Node], letters: &[&Letter], at_the_end: &[usize]) -> Vec<BTreeSet<usize>> {
    let own = |node: &Node| {
        let mut read: BTreeSet<usize> = at_the_end.iter().copied().filter(|_| node.is_accepting).collect();
        for test in node.edges.iter().flat_map(|edge| &letters[edge.0].guard) {
            test.each_slot(&mut |slot| {
                if let Slot::Register(register) = slot {
                    read.insert(register);
                }
            });
        }
        read
    };
    let mut live: Vec<BTreeSet<usize>> = nodes.iter().map(own).collect();
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (from, node) in nodes.iter().enumerate().rev() {
            for &(letter, to) in &node.edges {
                let is_kept = |register: &usize| letters[letter].bindings.iter().all(|binding| binding.0 != *register);
                for register in live[to].clone().into_iter().filter(is_kept) {
                    has_grown |= live[from].insert(register);
                }
            }
        }
    }
    live
}
