//! Scribble: `validate`, `project`, `simulate`, the Java tools' spellings, and `follows protocol`.

mod corpus;
mod limits;
mod manual;
mod project;
mod random;
mod reduction;
mod scripted;
mod simulate;
mod validate;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use tracemon_compiler::scribble::{self, Analysis, Options, RoleMachine};
use tracemon_compiler::{Source, files};

use crate::Folder;

const SHOP: &str = r#"module shop.Shop;

type <xsd> "{urn:shop}Item" from "shop.xsd" as Item;

global protocol Buy(role Buyer, role Seller) {
  order(Item) from Buyer to Seller;
  choice at Seller { yes() from Seller to Buyer; } or { no() from Seller to Buyer; }
}
"#;

/// It is valid only if choices are fair.
const UNFAIR: &str = "module Unfair;
global protocol P(role A, role B, role C) {
  rec X { choice at A { work() from A to B; continue X; } or { stop() from A to B; done() from B to C; } }
}";

/// A scratch folder with files at any depth.
fn tree(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(&[]);
    for (name, text) in files {
        std::fs::create_dir_all(folder.path(name).parent().expect("a folder")).expect("a folder");
        std::fs::write(folder.path(name), text).expect("a file");
    }
    folder
}

/// Validates the text of a module `M`.
fn analyse(text: &str, is_fair: bool) -> Analysis {
    let source = Source { path: "M.scr".into(), identity: String::new(), text: text.into() };
    scribble::analyse(source, &mut files::Disk, &Options { is_fair, is_brief: true, ..Options::default() })
}

fn analyse_file(path: &Path, root: &Path) -> Analysis {
    let options = Options { import_path: vec![root.display().to_string()], ..Options::default() };
    scribble::analyse(files::read(path).expect("a module"), &mut files::Disk, &options)
}

/// The kinds of its errors.
fn codes(analysis: &Analysis) -> Vec<&'static str> {
    analysis.diagnostics.sorted().iter().map(|error| error.code.expect("a kind")).collect()
}

/// The edges of an automaton that starts in state 0.
type Edges = Vec<(usize, String, usize)>;

fn edges(machine: &RoleMachine) -> Edges {
    let from = |state| machine.moves(state).map(move |(action, to)| (state, action.to_string(), to));
    (0..machine.automaton.states.len()).flat_map(from).collect()
}

/// Whether two automata allow the same traces, and can stop after the same ones.
fn allow_the_same(one: &Edges, other: &Edges) -> bool {
    let next = |edges: &Edges, states: &BTreeSet<usize>| {
        let mut next: BTreeMap<String, BTreeSet<usize>> = BTreeMap::new();
        for (_, label, to) in edges.iter().filter(|edge| states.contains(&edge.0)) {
            next.entry(label.clone()).or_default().insert(*to);
        }
        (next, states.iter().any(|state| edges.iter().all(|edge| edge.0 != *state)))
    };
    let (mut todo, mut seen) = (vec![(BTreeSet::from([0]), BTreeSet::from([0]))], BTreeSet::new());
    while let Some(pair) = todo.pop() {
        let (left, right) = (next(one, &pair.0), next(other, &pair.1));
        if !left.0.keys().eq(right.0.keys()) || left.1 != right.1 {
            return false;
        }
        todo.extend(left.0.into_values().zip(right.0.into_values()).filter(|pair| seen.insert(pair.clone())));
    }
    true
}
