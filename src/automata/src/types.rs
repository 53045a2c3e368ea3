//! The types of the language.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tracemon_runtime::value::{Float, Map};

use crate::Datum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EnumId(pub usize);

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: String,
    pub values: Vec<String>,
}

impl Enum {
    pub fn is_symmetric(&self) -> bool {
        self.values.get(1).is_some_and(|value| value == "0")
    }

    /// The words of a symmetric type: `none`, which is the first value, and then the numbers from 0.
    pub fn symmetric(name: &str, size: usize) -> Self {
        Self {
            name: name.into(),
            values: ["none".into()].into_iter().chain((0..size).map(|n| n.to_string())).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int,
    /// Both bounds are included. Only a declaration has this type: in an expression it is an `Int`.
    Range(i64, i64),
    /// An int that a trace writes in hexadecimal. Only a field has this type.
    Hex,
    Float,
    Bool,
    Str,
    Time,
    Duration,
    Enum(EnumId),
    /// Its value n is stored as n + 1, and `none` as 0.
    Symmetric(EnumId),
    /// `none`, until its use tells of which symmetric or optional type.
    None,
    /// A value of a scalar type, or `none`. It is stored as a tuple of that value, or of nothing.
    Optional(Box<Type>),
    /// A record is a tuple too.
    Tuple(Parts),
    Set(Box<Type>),
    List(Box<Type>),
    Map(Box<Type>, Box<Type>),
    /// The members of `{}` and `[]`, until their use tells.
    Unknown,
}

/// The types in a tuple. A record is a tuple with names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Parts {
    pub types: Vec<Type>,
    pub record: Option<Arc<Record>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Record {
    pub name: String,
    pub fields: Vec<String>,
}

impl Parts {
    fn with(&self, types: impl IntoIterator<Item = Type>) -> Self {
        Self { types: types.into_iter().collect(), record: self.record.clone() }
    }
}

impl std::ops::Deref for Parts {
    type Target = [Type];

    fn deref(&self) -> &[Type] {
        &self.types
    }
}

impl<'a> IntoIterator for &'a Parts {
    type Item = &'a Type;
    type IntoIter = std::slice::Iter<'a, Type>;

    fn into_iter(self) -> Self::IntoIter {
        self.types.iter()
    }
}

impl Type {
    pub fn tuple(types: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(Parts { types: types.into_iter().collect(), record: None })
    }

    pub fn record(&self) -> Option<&Record> {
        if let Self::Tuple(parts) = self { parts.record.as_deref() } else { None }
    }

    pub(crate) fn parts(&self) -> Vec<&Type> {
        match self {
            Self::Tuple(parts) => parts.iter().collect(),
            Self::Set(member) | Self::List(member) | Self::Optional(member) => vec![member],
            Self::Map(key, value) => vec![key, value],
            _ => Vec::new(),
        }
    }

    /// The type with `leaf` applied to each of its innermost types.
    fn map_leaves(&self, leaf: &dyn Fn(&Type) -> Type) -> Type {
        let inner = |ty: &Type| Box::new(ty.map_leaves(leaf));
        match self {
            Self::Tuple(parts) => Self::Tuple(parts.with(parts.iter().map(|part| part.map_leaves(leaf)))),
            Self::Set(member) => Self::Set(inner(member)),
            Self::List(member) => Self::List(inner(member)),
            Self::Optional(value) => Self::Optional(inner(value)),
            Self::Map(key, value) => Self::Map(inner(key), inner(value)),
            other => leaf(other),
        }
    }

    /// The type that a value of this one has in an expression: ranges, and what is still unknown, are `int`.
    pub fn plain(&self) -> Type {
        self.map_leaves(&|leaf| {
            if matches!(leaf, Self::Range(..) | Self::Hex | Self::Unknown | Self::None) {
                Self::Int
            } else {
                leaf.clone()
            }
        })
    }

    /// The type without its `?`.
    pub fn required(&self) -> &Type {
        if let Self::Optional(value) = self { value } else { self }
    }

    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optional(_))
    }

    pub fn has_range(&self) -> bool {
        self.any(&|ty| matches!(ty, Self::Range(..)))
    }

    /// Whether `test` holds of it or of any type within it.
    pub fn any(&self, test: &dyn Fn(&Type) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.any(test))
    }

    pub fn has_symmetric(&self) -> bool {
        self.any(&|ty| matches!(ty, Self::Symmetric(_)))
    }

    /// Whether it is a collection that `for` may walk in any order.
    pub fn has_no_order(&self) -> bool {
        !matches!(self, Self::List(_)) && self.member().is_some_and(Self::has_symmetric)
    }

    /// The values that a parameter of this type takes, if it can be a parameter's. `none` is not among them.
    pub fn choices(&self, enums: &[Enum]) -> Option<RangeInclusive<i64>> {
        Some(match self {
            Self::Bool => 0..=1,
            Self::Range(low, high) => *low..=*high,
            Self::Enum(id) => 0..=enums[id.0].values.len() as i64 - 1,
            Self::Symmetric(id) => 1..=enums[id.0].values.len() as i64 - 1,
            _ => return None,
        })
    }

    /// How many types it is made of.
    pub fn size(&self) -> usize {
        1 + self.parts().into_iter().map(Self::size).sum::<usize>()
    }

    /// Whether its values are stored as one integer.
    pub fn is_integral(&self) -> bool {
        self.is_scalar() && !matches!(self, Self::Float | Self::Str)
    }

    /// Whether it is a list that a trace can give as an array.
    pub fn is_list_of_plain_values(&self) -> bool {
        matches!(self, Self::List(member) if matches!(**member, Self::Str | Self::Int | Self::Float))
    }

    pub fn is_scalar(&self) -> bool {
        self.parts().is_empty()
    }

    /// What `in` and `for` see of a collection.
    pub fn member(&self) -> Option<&Type> {
        match self {
            Self::Set(member) | Self::List(member) | Self::Map(member, _) => Some(member),
            _ => None,
        }
    }

    /// The type that values of both can be given, if there is one.
    pub fn common(&self, other: &Type) -> Option<Type> {
        let inner = |a: &Type, b: &Type| a.common(b).map(Box::new);
        Some(match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known.clone(),
            (Self::None, known @ Self::Symmetric(_)) | (known @ Self::Symmetric(_), Self::None) => known.clone(),
            (Self::None, known @ Self::Optional(_)) | (known @ Self::Optional(_), Self::None) => known.clone(),
            (Self::Optional(value), other) | (other, Self::Optional(value)) => {
                Self::Optional(inner(value, other.required())?)
            }
            (Self::Int, Self::Float) | (Self::Float, Self::Int) => Self::Float,
            (Self::Tuple(a), Self::Tuple(b)) if a.len() == b.len() && a.record == b.record => {
                Self::Tuple(a.with(a.iter().zip(b).map(|(a, b)| a.common(b)).collect::<Option<Vec<_>>>()?))
            }
            (Self::Set(a), Self::Set(b)) => Self::Set(inner(a, b)?),
            (Self::List(a), Self::List(b)) => Self::List(inner(a, b)?),
            _ => (self == other).then(|| self.clone())?,
        })
    }

    pub fn first_value(&self) -> Datum {
        match self {
            Self::Range(low, _) => Datum::Int(*low),
            Self::Float => Datum::Float(Float::default()),
            Self::Str => Datum::text(b""),
            Self::Tuple(parts) => Datum::tuple(parts.iter().map(Self::first_value)),
            Self::Optional(_) => Datum::tuple([]),
            Self::Set(_) => Datum::Set(Box::default()),
            Self::List(_) => Datum::List(Box::default()),
            Self::Map(_, value) => Datum::Map(Box::new(Map::new(value.first_value()))),
            _ => Datum::Int(0),
        }
    }

    /// The type as the language writes it.
    pub fn spelled(&self, enums: &[Enum]) -> String {
        let parts = self.parts().iter().map(|part| part.spelled(enums)).collect::<Vec<_>>().join(", ");
        match self {
            Self::Int => "int".into(),
            Self::Range(low, high) => format!("{low}..={high}"),
            Self::Hex => "hex".into(),
            Self::Optional(_) => format!("{parts}?"),
            Self::Float => "float".into(),
            Self::Bool => "bool".into(),
            Self::Str => "str".into(),
            Self::Time => "time".into(),
            Self::Duration => "duration".into(),
            Self::Enum(id) | Self::Symmetric(id) => enums[id.0].name.clone(),
            Self::None => "none".into(),
            Self::Tuple(_) => self.record().map_or(format!("({parts})"), |record| record.name.clone()),
            Self::Set(_) => format!("set<{parts}>"),
            Self::List(_) => format!("list<{parts}>"),
            Self::Map(..) => format!("map<{parts}>"),
            Self::Unknown => "_".into(),
        }
    }
}
