//! Values in generated code: who owns them, constants, and how reports see them.

use super::Writer;
use super::code::{self, identifier};
use crate::automata::{Datum, Type};

/// How a piece of code holds its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// A number, a bool or an enum, which is simply copied.
    Copy,
    /// A place that something else owns.
    Place,
    Owned,
    /// A `str` as `&[u8]`.
    Bytes,
}

/// A Rust expression.
#[derive(Clone)]
pub struct Code {
    pub text: String,
    form: Form,
    is_str: bool,
    /// It needs parentheses inside another expression.
    is_loose: bool,
}

pub fn is_copy(ty: &Type) -> bool {
    ty.is_scalar() && *ty != Type::Str
}

impl Code {
    pub fn new(text: String, form: Form, ty: &Type) -> Self {
        Self { text, form: if is_copy(ty) { Form::Copy } else { form }, is_str: *ty == Type::Str, is_loose: false }
    }

    pub fn place(text: impl Into<String>, ty: &Type) -> Self {
        Self::new(text.into(), Form::Place, ty)
    }

    /// The place that the reference `name` points to.
    pub fn behind(name: &str, ty: &Type) -> Self {
        Self::place(format!("*{name}"), ty).loose()
    }

    pub fn loose(self) -> Self {
        Self { is_loose: true, ..self }
    }

    /// As an operand.
    pub fn tight(&self) -> String {
        if self.is_loose { format!("({})", self.text) } else { self.text.clone() }
    }

    /// As the receiver of a method, which Rust dereferences by itself.
    pub fn receiver(&self) -> String {
        self.text.strip_prefix('*').filter(|_| self.form == Form::Place).map_or_else(|| self.tight(), String::from)
    }

    pub fn owned(&self) -> String {
        match self.form {
            Form::Copy | Form::Owned => self.text.clone(),
            Form::Place => format!("{}.clone()", self.receiver()),
            Form::Bytes => format!("Text::new({})", self.text.strip_suffix(".as_slice()").unwrap_or(&self.text)),
        }
    }

    /// The same, where an operator may stand beside it.
    pub(super) fn owned_operand(&self) -> String {
        if self.form == Form::Copy { self.tight() } else { self.owned() }
    }

    /// A reference; for a `str`, its bytes.
    pub fn borrowed(&self) -> String {
        match self.form {
            Form::Bytes => self.text.clone(),
            _ if self.is_str => format!("{}.bytes()", self.receiver()),
            _ => format!("&{}", self.tight()),
        }
    }

    /// What can be compared and hashed without a copy of its contents.
    pub fn compared(&self) -> String {
        if self.form == Form::Copy { self.tight() } else { self.borrowed() }
    }

    /// As [`Self::compared`], where the other side tells a literal's type.
    pub fn bare(&self) -> String {
        let literal = self.text.strip_suffix("_i64").filter(|digits| digits.parse::<i64>().is_ok());
        literal.map_or_else(|| self.compared(), String::from)
    }
}

impl Writer<'_> {
    pub fn constant(&self, value: &Datum, ty: &Type) -> Code {
        match value {
            Datum::Str(text) => Code::new(format!("{}.as_slice()", code::bytes(text)), Form::Bytes, ty),
            Datum::Set(_) | Datum::List(_) if value.size() > 1 => {
                Code::behind(&self.shared(self.ty(ty), self.literal(value, ty)), ty)
            }
            Datum::Int(..0) => Code::new(self.literal(value, ty), Form::Owned, ty).loose(),
            _ => Code::new(self.literal(value, ty), Form::Owned, ty),
        }
    }

    /// Builds `value` afresh.
    pub fn literal(&self, value: &Datum, ty: &Type) -> String {
        match (value, ty) {
            (Datum::Int(truth), Type::Bool) => (*truth != 0).to_string(),
            (Datum::Int(at), Type::Enum(id) | Type::Symmetric(id)) => {
                format!("{}::{}", self.ty(ty), identifier(&self.program.enums[id.0].values[*at as usize]))
            }
            (Datum::Int(number), _) => format!("{number}_i64"),
            (Datum::Float(number), _) => format!("Float::literal({:?})", number.get()),
            (Datum::Str(text), _) => format!("Text::new({})", code::bytes(text)),
            (Datum::Map(map), Type::Map(_, value)) => {
                format!("<{}>::new({})", self.ty(ty), self.literal(map.first_value(), value))
            }
            (Datum::Tuple(value), Type::Optional(inner)) => value
                .first()
                .map_or(format!("None::<{}>", self.ty(inner)), |value| format!("Some({})", self.literal(value, inner))),
            (Datum::Tuple(parts), Type::Tuple(types)) => {
                self.built(ty, parts.iter().zip(types).map(|(part, ty)| self.literal(part, ty)).collect())
            }
            _ => {
                self.built(ty, value.members().map(|member| self.literal(member, ty.member().unwrap_or(ty))).collect())
            }
        }
    }

    /// A tuple, a set or a list.
    pub fn built(&self, ty: &Type, members: Vec<String>) -> String {
        match ty {
            Type::Tuple(_) => code::tuple(&members),
            _ if members.is_empty() => format!("<{}>::new()", self.ty(ty)),
            _ => format!("<{}>::from_iter([{}])", self.ty(ty), members.join(", ")),
        }
    }

    /// The runtime's `Value` for a report.
    pub fn shown(&self, value: &Code, ty: &Type) -> String {
        let members = |member: &Type| {
            format!(
                "{}.iter().map(|each| {}).collect()",
                value.receiver(),
                self.shown(&Code::behind("each", member), member)
            )
        };
        match ty {
            Type::Int | Type::Range(..) | Type::Hex | Type::Unknown | Type::None => {
                format!("Value::Int({})", value.text)
            }
            Type::Optional(inner) => {
                let inner = self.shown(&Code::behind("each", inner), inner);
                format!("{}.as_ref().map_or(Value::Word(\"none\".into()), |each| {inner})", value.receiver())
            }
            Type::Float | Type::Bool | Type::Str | Type::Time | Type::Duration => {
                format!("Value::{ty:?}({})", value.owned())
            }
            Type::Enum(_) | Type::Symmetric(_) => {
                format!("Value::Word({}_WORDS[{} as usize].into())", self.ty(ty), value.tight())
            }
            Type::Tuple(types) => {
                let parts =
                    types.iter().enumerate().map(|(at, ty)| self.shown(&Code::place(format!("parts.{at}"), ty), ty));
                let shown = match &types.record {
                    Some(record) => {
                        let fields =
                            record.fields.iter().zip(parts).map(|(name, part)| format!("({name:?}.into(), {part})"));
                        format!("Record({:?}.into(), vec![{}])", record.name, fields.collect::<Vec<_>>().join(", "))
                    }
                    None => format!("Tuple(vec![{}])", parts.collect::<Vec<_>>().join(", ")),
                };
                format!("{{ let parts = {}; Value::{shown} }}", value.owned())
            }
            Type::Set(member) => format!("Value::Set({})", members(member)),
            Type::List(member) => format!("Value::List({})", members(member)),
            Type::Map(key, inner) => {
                let (key, inner) =
                    (self.shown(&Code::behind("k", key), key), self.shown(&Code::behind("v", inner), inner));
                format!("Value::Map({}.entries().map(|(k, v)| ({key}, {inner})).collect())", value.receiver())
            }
        }
    }
}
