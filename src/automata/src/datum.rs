//! Values whose type is known only to the program.
//!
//! The checker has settled every type, so an accessor that meets another kind of value has found a compiler bug.

use std::borrow::Cow;

use tracemon_runtime::value::{Float, List, Map, Outcome, Set, Text, Value, ops};

use crate::{Change, Enum, Type};

/// A value. A `bool`, an enum, a `time` and a `duration` are all an `Int`.
///
/// All else is behind one pointer, so that a datum travels in two registers.
#[derive(Debug, Eq, PartialOrd, Ord, Hash)]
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

/// As derived, but that an int is copied without a call, and that a text or a set keeps its memory.
impl Clone for Datum {
    #[inline(always)]
    fn clone(&self) -> Self {
        #[inline(never)]
        fn other(value: &Datum) -> Datum {
            match value {
                Datum::Int(number) => Datum::Int(*number),
                Datum::Float(number) => Datum::Float(*number),
                Datum::Str(text) => Datum::Str(text.clone()),
                Datum::Tuple(parts) => Datum::Tuple(parts.clone()),
                Datum::Set(set) => Datum::Set(set.clone()),
                Datum::List(list) => Datum::List(list.clone()),
                Datum::Map(map) => Datum::Map(map.clone()),
            }
        }
        if let Self::Int(number) = self { Self::Int(*number) } else { other(self) }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        match (self, source) {
            (Self::Set(set), Self::Set(source)) => set.clone_from(source),
            (this, Self::Str(text)) => this.set_text(text),
            (this, _) => *this = source.clone(),
        }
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

    #[inline(always)]
    pub fn set_int(&mut self, number: i64) {
        if let Self::Int(old) = self { *old = number } else { *self = Self::Int(number) }
    }

    #[inline]
    pub fn set_text(&mut self, text: &[u8]) {
        if let Self::Str(old) = self { **old = Text::new(text) } else { *self = Self::text(text) }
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

    pub(crate) fn list(&self) -> &List<Datum> {
        if let Self::List(list) = self { list } else { unreachable!("a list") }
    }

    /// What `for` walks.
    pub fn members(&self) -> Box<dyn Iterator<Item = &Datum> + '_> {
        match self {
            Self::List(list) => Box::new(list.iter()),
            Self::Map(map) => Box::new(map.iter()),
            set => Box::new(set.set().iter()),
        }
    }

    pub fn least(&self) -> Option<&Datum> {
        if let Self::List(list) = self { list.least() } else { self.members().next() }
    }

    pub fn greatest(&self) -> Option<&Datum> {
        match self {
            Self::List(list) => list.greatest(),
            Self::Map(map) => map.greatest(),
            set => set.set().greatest(),
        }
    }

    /// The number of its members, or of a text's bytes.
    #[inline]
    pub fn count(&self) -> usize {
        match self {
            Self::Str(text) => text.len(),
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

    #[inline(always)]
    pub(crate) fn contains_int(&self, member: i64) -> bool {
        // An int owns nothing, and this spares the call that would find that out.
        self.contains(&std::mem::ManuallyDrop::new(Self::Int(member)))
    }

    #[inline]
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
            (Self::Tuple(value), Type::Optional(ty)) => value.iter().try_for_each(|value| value.check_ranges(ty)),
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
            Type::Int | Type::Range(..) | Type::Hex | Type::Unknown | Type::None => Value::Int(self.int()),
            Type::Optional(ty) => {
                self.parts().first().map_or(Value::Word("none".into()), |value| value.shown(ty, enums))
            }
            Type::Float => Value::Float(self.float()),
            Type::Bool => Value::Bool(self.int() != 0),
            Type::Str => Value::Str(Text::new(self.bytes())),
            Type::Time => Value::Time(self.int()),
            Type::Duration => Value::Duration(self.int()),
            Type::Enum(id) | Type::Symmetric(id) => Value::Word(enums[id.0].values[self.int() as usize].clone()),
            Type::Tuple(types) => {
                let parts = self.parts().iter().zip(types).map(|(part, ty)| part.shown(ty, enums));
                match &types.record {
                    Some(record) => {
                        Value::Record(record.name.clone(), record.fields.iter().cloned().zip(parts).collect())
                    }
                    None => Value::Tuple(parts.collect()),
                }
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

/// A value that is borrowed if it is stored somewhere. The text of an event's field is stored in the trace.
pub enum Operand<'a> {
    Text(&'a [u8]),
    Borrowed(&'a Datum),
    Owned(Datum),
}

impl Operand<'_> {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        if let Self::Text(text) = self { text } else { self.datum().bytes() }
    }

    /// For a value of any type but `str`.
    #[inline]
    pub fn datum(&self) -> &Datum {
        match self {
            Self::Borrowed(value) => value,
            Self::Owned(value) => value,
            Self::Text(_) => unreachable!("no str"),
        }
    }

    #[inline]
    pub fn as_datum(&self) -> Cow<'_, Datum> {
        if let Self::Text(text) = self { Cow::Owned(Datum::text(text)) } else { Cow::Borrowed(self.datum()) }
    }

    pub fn to_datum(&self) -> Datum {
        self.as_datum().into_owned()
    }

    #[inline]
    pub fn into_datum(self) -> Datum {
        if let Self::Owned(value) = self { value } else { self.to_datum() }
    }

    /// The length of a text, or the number of a collection's members.
    pub(super) fn count(&self) -> usize {
        if let Self::Text(text) = self { text.len() } else { self.datum().count() }
    }

    /// A copy, after `change`.
    pub(super) fn changed(&self, change: impl FnOnce(&mut Datum)) -> Datum {
        let mut copy = self.to_datum();
        change(&mut copy);
        copy
    }
}
