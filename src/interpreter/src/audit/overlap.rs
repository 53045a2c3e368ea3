//! Which shapes may take, by mistake, the records of a later event that a rule names.
//!
//! Two kinds of overlap are taken as meant. A special case may stand before the general one. And two text events that one
//! machine tells apart may share some records, though not all of the later one's.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use tracemon_automata::{Edges, PartKind, Program, Rule};

use super::Candidate;

pub struct Overlaps {
    /// For each event, the later ones that it may hide.
    pub events: Vec<Vec<usize>>,
    /// For such a pair of events, the pairs of their shapes.
    shapes: HashMap<(usize, usize), Vec<(usize, usize)>>,
}

impl Overlaps {
    /// `named` are the events that the chosen rules name.
    pub fn new(program: &Program, is_text: bool, named: &BTreeSet<usize>, shapes: &[Candidate]) -> Self {
        let rules = || program.outline.rules.iter().zip(&program.rules);
        let is_machine = |rule: &Rule| rule.parts.iter().any(|part| matches!(part.kind, PartKind::Machine(_)));
        let are_told_apart = |events: [usize; 2]| {
            is_text
                && rules()
                    .any(|(outline, rule)| is_machine(rule) && events.iter().all(|each| outline.events.contains(each)))
        };
        let edges: Vec<Vec<_>> = shapes
            .iter()
            .map(|shape| shape.templates.iter().map(|(key, template)| (*key, Edges::of(template.pieces()))).collect())
            .collect();
        let mut pairs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (second, later) in shapes.iter().enumerate().filter(|(_, shape)| named.contains(&shape.event())) {
            for (first, earlier) in shapes.iter().enumerate().take_while(|(_, shape)| shape.event() < later.event()) {
                let are_apart = edges[first].iter().any(|one| edges[second].iter().any(|other| excludes(one, other)));
                let is_meant = || {
                    (are_told_apart([earlier.event(), later.event()]) || covers(later, earlier))
                        && !covers(earlier, later)
                };
                if !are_apart && !is_meant() {
                    pairs.entry((earlier.event(), later.event())).or_default().push((first, second));
                }
            }
        }
        let mut events = vec![Vec::new(); program.events.len()];
        pairs.keys().for_each(|&(taker, later)| events[taker].push(later));
        Self { events, shapes: pairs.into_iter().collect() }
    }

    pub fn shapes(&self, taker: usize, later: usize) -> impl Iterator<Item = (usize, usize)> {
        self.shapes.get(&(taker, later)).into_iter().flatten().copied()
    }
}

/// Whether no record can fit both templates, each of which comes after its key.
fn excludes((key, one): &(Option<usize>, Edges), (other_key, other): &(Option<usize>, Edges)) -> bool {
    key == other_key && (one.starts_unlike(other) || one.ends_unlike(other))
}

/// Whether `general` takes all that `special` does, as far as one example of that can tell.
fn covers(general: &Candidate, special: &Candidate) -> bool {
    general.templates.iter().all(|(key, template)| {
        special.templates.iter().any(|(own, other)| own == key && template.fits(other.example().trim_ascii()))
    })
}
