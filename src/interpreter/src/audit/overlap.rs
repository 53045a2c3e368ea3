//! Which shapes may take, by mistake, the records of a later event that a rule names.
//!
//! Two kinds of overlap are taken as meant. A special case may stand before the general one. And two text events that one
//! machine tells apart may share some records, though not all of the later one's.

use std::collections::{BTreeMap, BTreeSet};

use tracemon_automata::{PartKind, Piece, Program, Rule};

use super::Candidate;
use super::template::Template;

pub struct Overlaps {
    /// For each event, the later ones that it may hide.
    pub events: Vec<Vec<usize>>,
    /// For such a pair of events, the pairs of their shapes.
    shapes: BTreeMap<(usize, usize), Vec<(usize, usize)>>,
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
        let edges: Vec<Vec<Edges>> = shapes
            .iter()
            .map(|shape| shape.templates.iter().map(|(key, template)| Edges::of(*key, template)).collect())
            .collect();
        let mut pairs: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (second, later) in shapes.iter().enumerate().filter(|(_, shape)| named.contains(&shape.event())) {
            for (first, earlier) in shapes.iter().enumerate().take_while(|(_, shape)| shape.event() < later.event()) {
                let are_apart = edges[first].iter().any(|one| edges[second].iter().any(|other| one.excludes(other)));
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
        Self { events, shapes: pairs }
    }

    pub fn shapes(&self, taker: usize, later: usize) -> impl Iterator<Item = (usize, usize)> {
        self.shapes.get(&(taker, later)).into_iter().flatten().copied()
    }
}

/// Whether `general` takes all that `special` does, as far as one example of that can tell.
fn covers(general: &Candidate, special: &Candidate) -> bool {
    general.templates.iter().all(|(key, template)| {
        special.templates.iter().any(|(own, other)| own == key && template.fits(other.example().trim_ascii()))
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Symbol {
    /// In lower case.
    Byte(u8),
    Blanks,
    Int,
    End,
}

/// How a template starts and how it ends, each up to the first piece that could take different stretches of a text.
struct Edges {
    key: Option<usize>,
    start: Vec<Symbol>,
    end: Vec<Symbol>,
}

impl Edges {
    fn of(key: Option<usize>, template: &Template) -> Self {
        let symbols = |piece: &Piece| match piece {
            Piece::Literal { bytes, .. } => {
                Some(bytes.iter().map(|byte| Symbol::Byte(byte.to_ascii_lowercase())).collect())
            }
            Piece::Blanks { gives_back: false } => Some(vec![Symbol::Blanks]),
            Piece::Int => Some(vec![Symbol::Int]),
            Piece::End => Some(vec![Symbol::End]),
            _ => None,
        };
        let literals = template.pieces().rev().skip(1).take_while(|piece| matches!(piece, Piece::Literal { .. }));
        let end = literals.filter_map(symbols).flat_map(|bytes: Vec<_>| bytes.into_iter().rev()).collect();
        Self { key, start: template.pieces().map_while(symbols).flatten().collect(), end }
    }

    /// Whether no text can fit both.
    fn excludes(&self, other: &Self) -> bool {
        let differ = |one: &[Symbol], other: &[Symbol]| match one.iter().zip(other).find(|(a, b)| a != b) {
            Some((Symbol::Int, Symbol::Byte(byte)) | (Symbol::Byte(byte), Symbol::Int)) => {
                !b"0123456789+-".contains(byte)
            }
            difference => difference.is_some(),
        };
        self.key == other.key && (differ(&self.start, &other.start) || differ(&self.end, &other.end))
    }
}
