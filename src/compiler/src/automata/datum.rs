//! Values whose type is known only to the program.
//!
//! The checker has settled every type, so an accessor that meets another kind of value has found a compiler bug.

use tracemon_runtime::value::{Float, List, Map, Outcome, Set, Text, Value, ops};

use crate::automata::{Change, Enum, Type};

/// A value. A `bool`, an enum, a `time` and a `duration` are all an `Int`.
///
/// All else is behind one pointer, so that a datum travels in two registers.
#[derive(Clone, Debug, Eq, PartialOrd, Ord, Hash)]
#[allow(clippy::box_collection, clippy::derived_hash_with_manual_eq)]
pub enum Datum {
    Int(i64),
    Float(Float),
    Str(Box<Text>),
    Tuple(Box<Vec<Datum>>),
    Set(Box<Set<Datum>>),
    List(Box<List<Datum>>),
    Map(Box<Map<Datum, Datum>>),
}

/// As derived, but that ints are compared without a call.
impl PartialEq for Datum {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        #[inline(never)]
        fn others(a: &Datum, b: &Datum) -> bool {
            match (a, b) {
                (Datum::Float(a), Datum::Float(b)) => a == b,
                (Datum::Str(a), Datum::Str(b)) => a == b,
                (Datum::Tuple(a), Datum::Tuple(b)) => a == b,
                (Datum::Set(a), Datum::Set(b)) => a == b,
                (Datum::List(a), Datum::List(b)) => a == b,
                (Datum::Map(a), Datum::Map(b)) => a == b,
                _ => false,
            }
        }
        if let (Self::Int(a), Self::Int(b)) = (self, other) { a == b } else { others(self, other) }
    }
}

impl Default for Datum {
    fn default() -> Self {
        Self::Int(0)
    }
}

impl From<bool> for Datum {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl Datum {
    pub fn text(text: &[u8]) -> Self {
        Self::Str(Box::new(Text::new(text)))
    }

    pub fn tuple(parts: impl IntoIterator<Item = Datum>) -> Self {
        Self::Tuple(Box::new(parts.into_iter().collect()))
    }
    #[inline(always)]
    pub fn int(&self) -> i64 {
        if let Self::Int(value) = self { *value } else { unreachable!("an int") }
    }

    pub fn float(&self) -> Float {
        if let Self::Float(value) = self { *value } else { unreachable!("a float") }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if let Self::Str(text) = self { text } else { unreachable!("a str") }
    }

    #[inline]
    pub fn parts(&self) -> &[Datum] {
        if let Self::Tuple(parts) = self { parts } else { unreachable!("a tuple") }
    }

    #[inline]
    pub(crate) fn set(&self) -> &Set<Datum> {
        if let Self::Set(set) = self { set } else { unreachable!("a set") }
    }

    /// What `for` walks.
    pub fn members(&self) -> Box<dyn Iterator<Item = &Datum> + '_> {
        match self {
            Self::List(list) => Box::new(list.iter()),
            Self::Map(map) => Box::new(map.iter()),
            set => Box::new(set.set().iter()),
        }
    }

    /// The number of its members.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Map(map) => map.len(),
            set => set.set().len(),
        }
    }

    /// How many values it is made of, with a text counting its length in words of eight bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Int(_) | Self::Float(_) => 1,
            Self::Str(text) => 1 + text.len() / 8,
            Self::Tuple(parts) => parts.iter().map(Self::size).sum(),
            collection => 1 + collection.members().map(Self::size).sum::<usize>(),
        }
    }

    #[inline]
    pub fn contains(&self, member: &Datum) -> bool {
        match self {
            Self::List(list) => list.contains(member),
            Self::Map(map) => map.contains(member),
            set => set.set().contains(member),
        }
    }

    pub(crate) fn at(&self, index: &Datum) -> Outcome<&Datum> {
        match self {
            Self::List(list) => list.get(index.int()),
            Self::Map(map) => Ok(map.get(index)),
            _ => unreachable!("a list or a map"),
        }
    }

    pub(crate) fn insert(&mut self, member: Datum) {
        match self {
            Self::List(list) => list.insert(member),
            Self::Set(set) => set.insert(member),
            _ => unreachable!("a list or a set"),
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, member: &Datum) {
        match self {
            Self::List(list) => list.remove(member),
            Self::Set(set) => set.remove(member),
            _ => unreachable!("a list or a set"),
        }
    }

    #[inline]
    pub fn change<V>(&mut self, change: &Change<V>, value: Datum) {
        match change {
            Change::Set(_) => *self = value,
            Change::Insert(_) => self.insert(value),
            Change::Remove(_) => self.remove(&value),
        }
    }

    /// Changes the part of a tuple, the item of a list or the value in a map that `index` stands for.
    pub(crate) fn update(&mut self, index: Datum, change: impl FnOnce(&mut Datum) -> Outcome) -> Outcome {
        match self {
            Self::Tuple(parts) => change(&mut parts[index.int() as usize]),
            Self::List(list) => list.update(index.int(), change),
            Self::Map(map) => map.update(index, change),
            _ => unreachable!("a tuple, a list or a map"),
        }
    }

    pub(crate) fn check_ranges(&self, declared: &Type) -> Outcome {
        match (self, declared) {
            (Self::Int(value), Type::Range(low, high)) => ops::within(*value, *low, *high).map(drop),
            (Self::Tuple(parts), Type::Tuple(types)) => {
                parts.iter().zip(types).try_for_each(|(part, ty)| part.check_ranges(ty))
            }
            (Self::Map(map), Type::Map(key, value)) => {
                map.first_value().check_ranges(value)?;
                map.entries().try_for_each(|entry| entry.0.check_ranges(key).and(entry.1.check_ranges(value)))
            }
            (_, Type::Set(member) | Type::List(member)) => {
                self.members().try_for_each(|each| each.check_ranges(member))
            }
            _ => Ok(()),
        }
    }

    /// The value as a report sees it.
    pub fn shown(&self, ty: &Type, enums: &[Enum]) -> Value {
        let members = |ty: &Type| self.members().map(|member| member.shown(ty, enums)).collect();
        match ty {
            Type::Int | Type::Range(..) | Type::Unknown | Type::None => Value::Int(self.int()),
            Type::Float => Value::Float(self.float()),
            Type::Bool => Value::Bool(self.int() != 0),
            Type::Str => Value::Str(Text::new(self.bytes())),
            Type::Time => Value::Time(self.int()),
            Type::Duration => Value::Duration(self.int()),
            Type::Enum(id) | Type::Symmetric(id) => Value::Word(enums[id.0].values[self.int() as usize].clone()),
            Type::Tuple(types) => {
                Value::Tuple(self.parts().iter().zip(types).map(|(part, ty)| part.shown(ty, enums)).collect())
            }
            Type::Set(member) => Value::Set(members(member)),
            Type::List(member) => Value::List(members(member)),
            Type::Map(key, value) => {
                let Self::Map(map) = self else { unreachable!("a map") };
                Value::Map(
                    map.entries().map(|entry| (entry.0.shown(key, enums), entry.1.shown(value, enums))).collect(),
                )
            }
        }
    }
}

/// A field of an event, whose text is still in the trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    Int(i64),
    Float(Float),
    Str(&'a [u8]),
}

impl<'a> Field<'a> {
    #[inline(always)]
    pub fn int(self) -> i64 {
        if let Self::Int(value) = self { value } else { unreachable!("an int") }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        if let Self::Str(text) = self { text } else { unreachable!("a str") }
    }

    #[inline(always)]
    pub fn to_datum(self) -> Datum {
        match self {
            Self::Int(value) => Datum::Int(value),
            Self::Float(value) => Datum::Float(value),
            Self::Str(text) => Datum::text(text),
        }
    }
}
