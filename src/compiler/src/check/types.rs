//! Types as they are written.

use super::Checker;
use super::globals::{Global, Pending, TypeSource};
use crate::automata::Type;
use crate::source::Span;
use crate::syntax::{self, Name, TypeKind};

/// The types that need no declaration.
pub const BUILT_IN: [&str; 10] = ["int", "hex", "float", "bool", "str", "time", "duration", "set", "list", "map"];
/// Rust's tuples can be compared and hashed up to this length.
const MAX_TUPLE: usize = 12;
/// The most types that one type may be made of. Type names could otherwise double it at each step.
const MAX_SIZE: usize = 32;
const MAX_ALIAS_DEPTH: usize = 20;

impl Checker<'_> {
    pub fn ty(&mut self, source: &syntax::Type) -> Option<Type> {
        let ty = match &source.kind {
            TypeKind::Named(name, arguments) => self.named_type(name, arguments)?,
            TypeKind::Optional(value) => match self.ty(value)? {
                ty if ty.is_scalar() && !ty.has_symmetric() => {
                    self.has_optional = true;
                    Type::Optional(ty.into())
                }
                ty => {
                    let help =
                        "`?` is for single values; a collection can be empty, and a symmetric type has `none` already";
                    return self.fail(source.span, format!("{} cannot be optional", self.spelled(&ty)), help);
                }
            },
            TypeKind::Tuple(parts) => Type::tuple(self.each(parts, Self::ty)?),
            TypeKind::Range { low, high, is_inclusive } => {
                let bounds =
                    self.each([low, high], |this, bound| Some(this.typed_constant(bound, &Type::Int)?.int()))?;
                match bounds[1].checked_sub((!is_inclusive).into()).filter(|&last| last >= bounds[0]) {
                    Some(last) => Type::Range(bounds[0], last),
                    None => {
                        return self.fail(
                            source.span,
                            "this range is empty",
                            "`a..b` leaves out b, and `a..=b` has it",
                        );
                    }
                }
            }
        };
        self.refuse_large_type(ty, source.span)
    }

    pub fn refuse_large_type(&mut self, ty: Type, span: Span) -> Option<Type> {
        if matches!(&ty, Type::Tuple(parts) if parts.len() > MAX_TUPLE) {
            return self.fail(
                span,
                format!("a tuple or a record may have at most {MAX_TUPLE} parts"),
                "group some in an inner one",
            );
        } else if ty.size() > MAX_SIZE {
            return self.fail(span, format!("a type may be made of at most {MAX_SIZE} types"), "use several variables");
        }
        Some(ty)
    }

    pub fn named_type(&mut self, name: &Name, arguments: &[syntax::Type]) -> Option<Type> {
        self.refer_to_global(name, |global| global.is_type(), &BUILT_IN);
        let mut inner = self.each(arguments, Self::ty)?.into_iter().map(Box::new);
        let (first, second) = (inner.next(), inner.next());
        let ty = match (name.text.as_str(), first, second) {
            ("set", Some(member), None) => return Some(Type::Set(member)),
            ("list", Some(member), None) => return Some(Type::List(member)),
            ("map", Some(key), Some(value)) if arguments.len() == 2 => return Some(Type::Map(key, value)),
            (collection @ ("set" | "list" | "map"), ..) => {
                let example = if collection == "map" { "int, str" } else { "int" };
                let message = format!("`{collection}` has the wrong number of types in its brackets");
                return self.fail(name.span, message, format!("write it as in `{collection}<{example}>`"));
            }
            ("int", ..) => Type::Int,
            ("hex", ..) if !self.globals.get("hex").is_some_and(Global::is_type) => {
                if !self.is_in_field {
                    return self.fail(name.span, "only an event's field can be `hex`", "its value is an `int`");
                }
                Type::Hex
            }
            ("float", ..) => Type::Float,
            ("bool", ..) => Type::Bool,
            ("str", ..) => Type::Str,
            ("time", ..) => Type::Time,
            ("duration", ..) => Type::Duration,
            _ => self.declared_type(name)?,
        };
        if let Some(argument) = arguments.first() {
            return self.fail(
                argument.span,
                format!("`{}` takes no types in brackets", name.text),
                "only `set`, `list` and `map` do",
            );
        }
        Some(ty)
    }

    fn declared_type(&mut self, name: &Name) -> Option<Type> {
        match self.globals.get(&name.text).cloned() {
            Some(Global::Enum(id)) => Some(Type::Enum(id)),
            Some(Global::Type(_, Pending::Known(ty))) => Some(ty),
            Some(Global::Type(_, Pending::Failed)) => None,
            Some(Global::Type(_, Pending::Underway)) => {
                self.fail(name.span, format!("type `{}` is made of itself", name.text), "a type cannot be recursive")
            }
            Some(Global::Type(TypeSource::Alias(_) | TypeSource::Record(_), _))
                if self.alias_depth >= MAX_ALIAS_DEPTH =>
            {
                let message = format!("type names lead to each other more than {MAX_ALIAS_DEPTH} deep");
                self.fail(name.span, message, "declare each before those that use it")
            }
            Some(Global::Type(source, Pending::Waiting)) => {
                self.globals.set(&name.text, Global::Type(source, Pending::Underway));
                self.alias_depth += 1;
                let ty = match source {
                    TypeSource::Alias(other) => self.ty(other),
                    TypeSource::Symmetric(size) => self.symmetric_type(name, size),
                    TypeSource::Record(fields) => self.record_type(name, fields),
                };
                self.alias_depth -= 1;
                self.globals.set(&name.text, Global::Type(source, ty.clone().map_or(Pending::Failed, Pending::Known)));
                ty
            }
            _ => {
                let declared = self.globals.names(Global::is_type);
                let diagnostic = self.diagnostics.error(name.span, format!("there is no type `{}`", name.text));
                diagnostic.help(
                    "the types are int, float, bool, str, time, duration, ranges, enums, tuples, records, set, list and map",
                );
                diagnostic.suggest(&name.text, declared.into_iter().chain(BUILT_IN));
                None
            }
        }
    }
}
