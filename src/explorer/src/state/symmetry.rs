//! Symmetry reduction: one state for all that differ only by a renaming.
//!
//! The method is individualisation and refinement. Each symmetric value gets a colour from the leaves that mention it,
//! and values are renamed in the order of their colours. Where colours tie and a swap does not leave the state as it
//! is, each of the tied values is tried first, and the least outcome wins. The colours only save work: every step
//! commutes with renaming, so two states get the same representative exactly if one is a renaming of the other.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;
use tracemon_compiler::automata::{Datum, Type};
use tracemon_runtime::value::Map;

use super::leaves::{Content, Leaf, Name, leaves};
use super::{Layout, wire};
use crate::system::System;
use crate::{Halt, Space};

pub struct Symmetry {
    nones: Vec<Name>,
    /// For each type, the values that may be renamed: all but `none` and those that a feature names.
    groups: Vec<Vec<Name>>,
    /// The colours before any state is looked at. A value that stays has one of its own.
    colours: Vec<u64>,
    leaves: Vec<Leaf>,
    /// The leaves that matter even if they are 0.
    nested: Vec<usize>,
    /// The bits of all the others, and for each bit its leaf.
    movable: Vec<u64>,
    owners: Vec<u32>,
    /// The bits of no leaf.
    fixed: Vec<u64>,
}

#[inline]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x9e37_79b9_7f4a_7c15);
    product as u64 ^ (product >> 64) as u64
}

impl Symmetry {
    /// `None` if no two values can be swapped.
    pub fn new(system: &System, layout: &Layout) -> Option<Self> {
        let (enums, mut nones, mut groups, mut colours) = (&system.program.enums, Vec::new(), Vec::new(), Vec::new());
        for (id, declared) in enums.iter().enumerate() {
            let none = Name::try_from(colours.len()).ok()?;
            nones.push(none);
            let is_free = |value: usize| value > 0 && !system.named.contains(&(id, value as i64));
            let values = 0..if declared.is_symmetric() { declared.values.len() } else { 0 };
            colours
                .extend(values.clone().map(|value| mix(id as u64, if is_free(value) { 0 } else { value as u64 + 1 })));
            groups.push(values.filter(|&value| is_free(value)).map(|value| none + value as Name).collect::<Vec<_>>());
        }
        groups.retain(|group| group.len() > 1);
        if groups.is_empty() {
            return None;
        }
        let leaves = leaves(system, layout, &nones);
        let (mut movable, mut fixed) = (vec![0; layout.words], vec![!0; layout.words]);
        let (mut owners, mut nested) = (vec![0; 64 * layout.words], Vec::new());
        for (number, Leaf { at, bits, content, .. }) in leaves.iter().enumerate() {
            wire::set(&mut fixed, *at, *bits, 0);
            owners[*at..at + bits].fill(number as u32);
            match content {
                Content::Nested(..) => nested.push(number),
                _ => wire::set(&mut movable, *at, *bits, !0),
            }
        }
        Some(Self { nones, groups, colours, leaves, nested, movable, owners, fixed })
    }

    fn renamed(&self, value: &Datum, ty: &Type, names: &[Name]) -> Datum {
        let inner = |value: &Datum, ty: &Type| self.renamed(value, ty, names);
        match (value, ty) {
            (Datum::Int(value), Type::Symmetric(id)) => {
                let none = self.nones[id.0];
                Datum::Int((names[usize::from(none) + *value as usize] - none).into())
            }
            (Datum::Tuple(parts), Type::Tuple(types)) => {
                Datum::tuple(parts.iter().zip(types).map(|(a, b)| inner(a, b)))
            }
            (Datum::Set(set), Type::Set(ty)) => Datum::Set(Box::new(set.iter().map(|each| inner(each, ty)).collect())),
            (Datum::List(list), Type::List(ty)) => {
                Datum::List(Box::new(list.iter().map(|each| inner(each, ty)).collect()))
            }
            (Datum::Map(map), Type::Map(keys, values)) => {
                let mut renamed = Map::new(inner(map.first_value(), values));
                map.entries().for_each(|(key, value)| renamed.set(inner(key, keys), inner(value, values)));
                Datum::Map(Box::new(renamed))
            }
            _ => value.clone(),
        }
    }

    /// A hash in which all the values that may be renamed look alike, but for `marked`.
    fn invariant_hash(&self, value: &Datum, ty: &Type, marked: usize) -> u64 {
        let inner = |value: &Datum, ty: &Type| mix(1, self.invariant_hash(value, ty, marked));
        match (value, ty) {
            (Datum::Int(value), Type::Symmetric(id)) => {
                let name = usize::from(self.nones[id.0]) + *value as usize;
                mix(self.colours[name], (name == marked).into())
            }
            (Datum::Tuple(parts), Type::Tuple(types)) => parts.iter().zip(types).map(|(a, b)| inner(a, b)).fold(0, mix),
            (Datum::List(list), Type::List(ty)) => list.iter().map(|each| inner(each, ty)).fold(0, mix),
            (Datum::Set(set), Type::Set(ty)) => set.iter().map(|each| inner(each, ty)).fold(0, u64::wrapping_add),
            (Datum::Map(map), Type::Map(keys, values)) => {
                let entries = map.entries().map(|(key, value)| mix(inner(key, keys), inner(value, values)));
                entries.fold(inner(map.first_value(), values), u64::wrapping_add)
            }
            _ => foldhash::fast::FixedState::default().hash_one(value),
        }
    }
}

/// A leaf that is not 0.
struct Fact {
    leaf: u32,
    value: u64,
    /// What does not depend on the names.
    hash: u64,
    /// Its place in [`Renamer::mentions`].
    names: Range<usize>,
}

type Names = SmallVec<[Name; 16]>;
type Colours = SmallVec<[u64; 16]>;

/// One thread's room to work in.
#[derive(Default)]
pub struct Renamer {
    facts: Vec<Fact>,
    mentions: Vec<Name>,
    trial: Vec<u64>,
    best: Vec<u64>,
    /// For a nested value, its invariant hash with each name marked in turn, and then with none.
    looks: HashMap<(usize, u64), Vec<u64>>,
    renamed: HashMap<(u32, u64, Names), u64>,
}

impl Renamer {
    /// Renames `state` to the representative of its class.
    pub fn canonise(&mut self, symmetry: &Symmetry, space: &Space, state: &mut [u64]) -> Result<(), Halt> {
        let mut colours = Colours::from_slice(&symmetry.colours);
        self.read(symmetry, space, state, &mut colours);
        self.refine(&mut colours);
        self.best.clear();
        self.search(symmetry, space, state, colours, false)?;
        state.copy_from_slice(&self.best);
        Ok(())
    }

    fn read(&mut self, symmetry: &Symmetry, space: &Space, state: &[u64], colours: &mut Colours) {
        self.facts.clear();
        self.mentions.clear();
        let mut last = u32::MAX;
        for (word, (bits, movable)) in state.iter().zip(&symmetry.movable).enumerate() {
            let mut left = bits & movable;
            while left != 0 {
                let number = symmetry.owners[64 * word + left.trailing_zeros() as usize];
                let leaf = &symmetry.leaves[number as usize];
                left &= !wire::mask(leaf.at + leaf.bits - 64 * word);
                if std::mem::replace(&mut last, number) != number {
                    let value = wire::get(state, leaf.at, leaf.bits);
                    match leaf.content {
                        Content::Symmetric(none) => self.add(number, leaf, value, 0, Some(none + value as Name)),
                        _ => self.add(number, leaf, value, value, None),
                    }
                }
            }
        }
        for &number in &symmetry.nested {
            let leaf = &symmetry.leaves[number];
            let (Content::Nested(_, ty, part), value) = (&leaf.content, wire::get(state, leaf.at, leaf.bits)) else {
                continue;
            };
            let looks = self.looks.entry((number, value)).or_insert_with(|| {
                let datum = space.values_of(*part).get(value);
                (0..=colours.len()).map(|marked| symmetry.invariant_hash(&datum, ty, marked)).collect()
            });
            for (colour, look) in colours.iter_mut().zip(looks.iter()) {
                *colour = colour.wrapping_add(mix(leaf.family, *look));
            }
            let look = looks[colours.len()];
            self.add(number as u32, leaf, value, look, None);
        }
    }

    #[inline(always)]
    fn add(&mut self, number: u32, leaf: &Leaf, value: u64, look: u64, name: Option<Name>) {
        let start = self.mentions.len();
        leaf.under.iter().for_each(|under| self.mentions.push(under.0));
        self.mentions.extend(name);
        self.facts.push(Fact { leaf: number, value, hash: mix(leaf.family, look), names: start..self.mentions.len() });
    }

    /// Adds to each value's colour those of the facts that mention it, with the colours of their other values.
    fn refine(&self, colours: &mut Colours) {
        let old = colours.clone();
        for fact in &self.facts {
            let names = &self.mentions[fact.names.clone()];
            let mut hash = names.iter().fold(fact.hash, |hash, &name| mix(hash, old[usize::from(name)]));
            for &name in names {
                colours[usize::from(name)] = colours[usize::from(name)].wrapping_add(hash);
                hash = hash.rotate_left(23);
            }
        }
    }

    fn search(
        &mut self,
        symmetry: &Symmetry,
        space: &Space,
        state: &[u64],
        mut colours: Colours,
        is_refined: bool,
    ) -> Result<(), Halt> {
        let unchanged: Names = (0..colours.len() as Name).collect();
        let mut names = unchanged.clone();
        for group in &symmetry.groups {
            let mut order = Names::from_slice(group);
            order.sort_unstable_by_key(|&name| colours[usize::from(name)]);
            for tied in order.chunk_by(|&a, &b| colours[usize::from(a)] == colours[usize::from(b)]) {
                // Values that can be swapped give the same outcome, so one of each such kind is enough.
                let mut kinds = Names::from_slice(&tied[..1]);
                'tied: for &name in &tied[1..] {
                    for &known in &kinds {
                        if self.can_swap(symmetry, space, state, &unchanged, (known, name)) {
                            continue 'tied;
                        }
                    }
                    kinds.push(name);
                }
                if kinds.len() > 1 && !is_refined {
                    self.refine(&mut colours);
                    return self.search(symmetry, space, state, colours, true);
                } else if kinds.len() > 1 {
                    return kinds.into_iter().try_for_each(|first| {
                        let mut colours = colours.clone();
                        colours[usize::from(first)] = mix(colours[usize::from(first)], 1);
                        self.refine(&mut colours);
                        self.search(symmetry, space, state, colours, false)
                    });
                }
            }
            order.iter().zip(group).for_each(|(&old, &new)| names[usize::from(old)] = new);
        }
        self.trial.clear();
        self.trial.extend(state.iter().zip(&symmetry.fixed).map(|(bits, fixed)| bits & fixed));
        for fact in 0..self.facts.len() {
            let (leaf, at, value) = self.moved(symmetry, space, fact, &names);
            match &leaf.content {
                Content::Nested(coding, ..) => coding.write_word(&mut self.trial, at, value)?,
                _ => wire::set(&mut self.trial, at, leaf.bits, value),
            }
        }
        if self.best.is_empty() || self.trial < self.best {
            std::mem::swap(&mut self.best, &mut self.trial);
        }
        Ok(())
    }

    fn can_swap(
        &mut self,
        symmetry: &Symmetry,
        space: &Space,
        state: &[u64],
        unchanged: &Names,
        (a, b): (Name, Name),
    ) -> bool {
        let mut names = Names::from_slice(unchanged);
        names.swap(a.into(), b.into());
        let first_nested = self.facts.len() - symmetry.nested.len();
        for fact in 0..self.facts.len() {
            if fact >= first_nested
                || self.mentions[self.facts[fact].names.clone()].iter().any(|&name| name == a || name == b)
            {
                let (leaf, at, value) = self.moved(symmetry, space, fact, &names);
                if wire::get(state, at, leaf.bits) != value {
                    return false;
                }
            }
        }
        true
    }

    /// A fact's leaf, and its place and value after the renaming.
    #[inline(always)]
    fn moved<'s>(
        &mut self,
        symmetry: &'s Symmetry,
        space: &Space,
        fact: usize,
        names: &Names,
    ) -> (&'s Leaf, usize, u64) {
        let Fact { leaf: number, value, .. } = self.facts[fact];
        let leaf = &symmetry.leaves[number as usize];
        let shift =
            |&(name, stride): &(Name, u32)| (names[usize::from(name)] as isize - name as isize) * stride as isize;
        let value = match &leaf.content {
            Content::Plain => value,
            Content::Symmetric(none) => (names[usize::from(*none) + value as usize] - none).into(),
            Content::Nested(_, ty, part) => *self.renamed.entry((number, value, names.clone())).or_insert_with(|| {
                let values = space.values_of(*part);
                values.number(&symmetry.renamed(&values.get(value), ty, names))
            }),
        };
        (leaf, leaf.at.wrapping_add_signed(leaf.under.iter().map(shift).sum()), value)
    }
}
