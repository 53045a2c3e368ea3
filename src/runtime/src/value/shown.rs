//! Values as reports show them.

use std::fmt;

use jiff::Timestamp;

use super::{Float, SECOND, Text, UNITS};

/// A value of any type, for a message or a violation's key.
///
/// `{}` writes a `str` bare, as a message wants it, and `{:#}` in quotes. Inside a collection it is always quoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Int(i64),
    Float(Float),
    Bool(bool),
    Str(Text),
    /// The name of an enum's value, or `none`.
    Word(String),
    Time(i64),
    Duration(i64),
    Tuple(Vec<Value>),
    /// The name of its type, and its fields.
    Record(String, Vec<(String, Value)>),
    Set(Vec<Value>),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

/// A collection in a message shows this many members, then how many more it has.
const MEMBERS_SHOWN: usize = 100;

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let quoted = |value: &Value| format!("{value:#}");
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{:?}", value.get()),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Str(text) if f.alternate() => write!(f, "{text:?}"),
            Self::Str(text) => write!(f, "{text}"),
            Self::Word(word) => f.write_str(word),
            Self::Time(nanos) => write!(f, "{}", Timestamp::from_nanosecond((*nanos).into()).map_err(|_| fmt::Error)?),
            Self::Duration(nanos) => write_duration(f, *nanos),
            Self::Tuple(parts) => write!(f, "({})", members(parts, quoted)),
            Self::Record(name, fields) => {
                write!(f, "{name}({})", members(fields, |(name, value)| format!("{name}: {value:#}")))
            }
            Self::Set(items) => write!(f, "{{{}}}", members(items, quoted)),
            Self::List(items) => write!(f, "[{}]", members(items, quoted)),
            Self::Map(entries) => write!(f, "{{{}}}", members(entries, |(key, value)| format!("{key:#}: {value:#}"))),
        }
    }
}

fn members<T>(all: &[T], show: impl Fn(&T) -> String) -> String {
    let mut shown: Vec<String> = all.iter().take(MEMBERS_SHOWN).map(show).collect();
    if all.len() > MEMBERS_SHOWN {
        shown.push(format!("and {} more", all.len() - MEMBERS_SHOWN));
    }
    shown.join(", ")
}

/// Writes the duration in the largest unit that divides it; from a second up, in seconds at least.
fn write_duration(f: &mut fmt::Formatter, nanos: i64) -> fmt::Result {
    let (name, unit) = UNITS.into_iter().find(|(_, unit)| nanos % unit == 0).unwrap_or(("ns", 1));
    if nanos == 0 || unit < SECOND && nanos / SECOND != 0 {
        let fraction = format!(".{:09}", (nanos % SECOND).abs());
        return write!(f, "{}{}s", nanos / SECOND, fraction.trim_end_matches('0').trim_end_matches('.'));
    }
    write!(f, "{}{name}", nanos / unit)
}
