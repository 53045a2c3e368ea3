//! The automaton of a temporal formula, built as far as the model's states ask for it.
//!
//! It is Couvreur's tableau. A state is a set of subformulas that must hold from here on. An edge knows which `until`s
//! it has put off, and a run is accepted if it puts none of them off for ever. The truth of the atoms is known when a
//! state is expanded, so edges need no conditions.

use foldhash::HashMap;
use tracemon_compiler::automata::{Formula, position_or_push};

/// One way to satisfy a formula now: what must hold from the next state on, and the `until`s that are put off.
type Way = (u128, u128);

pub struct Tableau<'f> {
    whole: &'f Formula,
    /// Each `until` and `release`, by its bit.
    parts: Vec<&'f Formula>,
    /// The first stands for the whole formula.
    states: Vec<Option<u128>>,
    numbers: HashMap<u128, u32>,
    edges: HashMap<(u32, u64), Vec<(u32, u128)>>,
}

/// Drops each way that asks for more than another.
fn least(mut ways: Vec<Way>) -> Vec<Way> {
    ways.sort_unstable_by_key(|way| (way.0.count_ones() + way.1.count_ones(), *way));
    let mut kept: Vec<Way> = Vec::new();
    for way in ways {
        if !kept.iter().any(|less| less.0 & !way.0 == 0 && less.1 & !way.1 == 0) {
            kept.push(way);
        }
    }
    kept
}

fn both(one: Vec<Way>, other: Vec<Way>) -> Vec<Way> {
    least(one.iter().flat_map(|a| other.iter().map(|b| (a.0 | b.0, a.1 | b.1))).collect())
}

impl<'f> Tableau<'f> {
    pub fn new(whole: &'f Formula) -> Self {
        Self { whole, parts: Vec::new(), states: vec![None], numbers: HashMap::default(), edges: HashMap::default() }
    }

    fn ways(&mut self, formula: &'f Formula, label: u64) -> Vec<Way> {
        match formula {
            Formula::Atom(atom, truth) => ((label >> atom & 1 == 1) == *truth).then_some((0, 0)).into_iter().collect(),
            Formula::And(parts) => parts.iter().fold(vec![(0, 0)], |all, part| both(all, self.ways(part, label))),
            Formula::Or(parts) => least(parts.iter().flat_map(|part| self.ways(part, label)).collect()),
            Formula::Until(left, right) => {
                let own = 1 << position_or_push(&mut self.parts, formula);
                least([self.ways(right, label), both(self.ways(left, label), vec![(own, own)])].concat())
            }
            Formula::Release(left, right) => {
                let own = 1 << position_or_push(&mut self.parts, formula);
                both(self.ways(right, label), [self.ways(left, label), vec![(own, 0)]].concat())
            }
        }
    }

    /// Where `state` leads if just the atoms in `label` hold, each with the `until`s that are put off.
    pub fn edges(&mut self, state: u32, label: u64) -> &[(u32, u128)] {
        if !self.edges.contains_key(&(state, label)) {
            let owed: Vec<&Formula> = match self.states[state as usize] {
                Some(bits) => {
                    (0..self.parts.len()).filter(|part| bits >> part & 1 == 1).map(|part| self.parts[part]).collect()
                }
                None => vec![self.whole],
            };
            let ways = owed.into_iter().fold(vec![(0, 0)], |all, part| both(all, self.ways(part, label)));
            let mut number = |next: u128| {
                *self.numbers.entry(next).or_insert_with(|| {
                    self.states.push(Some(next));
                    self.states.len() as u32 - 1
                })
            };
            let edges = ways.into_iter().map(|(next, put_off)| (number(next), put_off)).collect();
            self.edges.insert((state, label), edges);
        }
        &self.edges[&(state, label)]
    }

    /// Whether nothing is left to ask.
    pub fn is_met(&self, state: u32) -> bool {
        self.states[state as usize] == Some(0)
    }
}
