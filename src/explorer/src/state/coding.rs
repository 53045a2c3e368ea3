//! How one value becomes bits.
//!
//! A value of a small type is stored as it is. Any other, such as a text or a list, is stored once in a table of
//! [`Values`], and states hold its number there, so they are all of one size and compare as plain words. An `int` and
//! such a number start narrow: when a value does not fit, the search starts again with more bits. No two different
//! states ever look alike.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::{Arc, RwLock};

use foldhash::HashMap;
use tracemon_compiler::automata::{Datum, Enum, EnumId, Type};
use tracemon_runtime::value::Map;

use super::wire::{get, mask, set};
use crate::Halt;
use crate::domain::{Axis, Domain};

/// A map with more keys than this is stored as a whole, since few of them will be in use.
const MAX_KEYS: usize = 256;

/// Numbers values in the order in which they are first seen.
pub struct Numbering<T> {
    all: Vec<Arc<T>>,
    numbers: HashMap<Arc<T>, u32>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: HashMap::default() }
    }
}

impl<T: Eq + Hash> Numbering<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(Arc::new(value)).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.all.len() as u32 - 1
        })
    }

    pub fn get(&self, number: u32) -> &T {
        &self.all[number as usize]
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}

/// A numbering that threads share.
#[derive(Default)]
pub struct Values(RwLock<Numbering<Datum>>);

impl Values {
    pub fn number(&self, value: &Datum) -> u64 {
        let known = self.0.read().expect("no thread panics").numbers.get(value).copied();
        known.unwrap_or_else(|| self.0.write().expect("no thread panics").number(value.clone())).into()
    }

    pub fn get(&self, number: u64) -> Arc<Datum> {
        self.0.read().expect("no thread panics").all[number as usize].clone()
    }
}

/// For each variable or field that has outgrown its first width, the bits that it has now; for a queue, its slots.
#[derive(Clone, Default)]
pub struct Widths(pub BTreeMap<String, usize>);

impl Widths {
    pub fn of(&self, owner: &str, first: usize) -> usize {
        self.0.get(owner).copied().unwrap_or(first)
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Coding {
    /// It never has another value, and takes no bits.
    Fixed(Datum),
    /// Stored less `low`. If it has an owner, it is an `int` that may outgrow its bits.
    Number { low: i64, bits: usize, symmetric: Option<EnumId>, owner: Option<String> },
    /// A set, with a bit for each possible member.
    Bits(Domain),
    /// Its number among the [`Values`].
    Handle { bits: usize, ty: Type, owner: String },
    /// A map, with a place for each possible key.
    Table { keys: Domain, first: Datum, value: Box<Coding> },
}

pub fn bits_for(count: usize) -> usize {
    count.next_power_of_two().ilog2() as usize
}

impl Coding {
    /// `tables` holds the first value of a map, and how many levels of it are never assigned as a whole.
    pub fn new(ty: &Type, owner: &str, tables: Option<(&Datum, usize)>, enums: &[Enum], widths: &Widths) -> Self {
        if let Some(Axis { low, size, symmetric }) = Axis::of(ty, enums).filter(|axis| axis.size <= 1 << 62) {
            Self::Number { low, bits: bits_for(size), symmetric, owner: None }
        } else if ty.is_integral() {
            let bits = widths.of(owner, 8);
            Self::Number { low: -1 << (bits - 2), bits, symmetric: None, owner: Some(owner.into()) }
        } else if let Type::Set(member) = ty
            && let Some(members) = Domain::of(member, enums, 64)
        {
            Self::Bits(members)
        } else if let (Type::Map(key, value), Some((Datum::Map(map), levels @ 1..))) = (ty, tables)
            && let Some(keys) = Domain::of(key, enums, MAX_KEYS)
        {
            let first = map.first_value();
            let value = Self::new(value, owner, Some((first, levels - 1)), enums, widths);
            Self::Table { keys, first: first.clone(), value: Box::new(value) }
        } else {
            Self::handle(ty, owner, widths)
        }
    }

    pub fn handle(ty: &Type, owner: &str, widths: &Widths) -> Self {
        Self::Handle { bits: widths.of(owner, 16), ty: ty.clone(), owner: owner.into() }
    }

    /// Whether it stores the numbers of values.
    pub fn is_numbered(&self) -> bool {
        matches!(self, Self::Handle { .. }) || matches!(self, Self::Table { value, .. } if value.is_numbered())
    }

    pub fn bits(&self) -> usize {
        match self {
            Self::Fixed(_) => 0,
            Self::Number { bits, .. } | Self::Handle { bits, .. } => *bits,
            Self::Bits(members) => members.size(),
            Self::Table { keys, value, .. } => keys.size().saturating_mul(value.bits()),
        }
    }

    pub fn read(&self, state: &[u64], at: usize, values: &Values) -> Datum {
        match self {
            Self::Fixed(value) => value.clone(),
            Self::Number { low, bits, .. } => Datum::Int(low.wrapping_add(get(state, at, *bits) as i64)),
            Self::Bits(members) => members.set(get(state, at, members.size())),
            Self::Handle { bits, .. } => Datum::clone(&values.get(get(state, at, *bits))),
            Self::Table { keys, first, value } => {
                let (mut map, stride) = (Map::new(first.clone()), value.bits());
                for (rank, key) in keys.members().enumerate() {
                    map.set(key, value.read(state, at + rank * stride, values));
                }
                Datum::Map(Box::new(map))
            }
        }
    }

    /// The value has been checked against the ranges of its type.
    pub fn write(&self, state: &mut [u64], at: usize, value: &Datum, values: &Values) -> Result<(), Halt> {
        match (self, value) {
            (Self::Fixed(_), _) => Ok(()),
            (Self::Number { low, .. }, _) => self.write_word(state, at, value.int().wrapping_sub(*low) as u64),
            (Self::Bits(members), _) => self.write_word(state, at, members.bits(value).expect("members in range")),
            (Self::Table { keys, value: inner, .. }, Datum::Map(map)) => {
                let write = |(rank, key)| inner.write(state, at + rank * inner.bits(), map.get::<Datum>(&key), values);
                keys.members().enumerate().try_for_each(write)
            }
            _ => self.write_word(state, at, values.number(value)),
        }
    }

    #[inline]
    pub fn write_word(&self, state: &mut [u64], at: usize, word: u64) -> Result<(), Halt> {
        if let Self::Number { bits, owner: Some(owner), .. } | Self::Handle { bits, owner, .. } = self
            && word > mask(*bits)
        {
            return Err(Halt::Narrow(owner.clone(), bits * 2));
        }
        set(state, at, self.bits(), word);
        Ok(())
    }
}
