//! The built-in functions.

use super::Checker;
use super::globals::Global;
use super::operator::{call, is_ordered};
use crate::automata::{Expr, Function, Type};
use crate::source::Span;
use crate::syntax::{self, Name};

/// Each function, as it is called.
pub const FUNCTIONS: [(&str, &str); 14] = [
    ("len", "len(text or collection)"),
    ("min", "min(a, b, ...) or min(collection)"),
    ("max", "max(a, b, ...) or max(collection)"),
    ("abs", "abs(number)"),
    ("contains", "contains(text, part)"),
    ("starts_with", "starts_with(text, start)"),
    ("ends_with", "ends_with(text, end)"),
    ("lower", "lower(text)"),
    ("union", "union(set, set)"),
    ("intersection", "intersection(set, set)"),
    ("all", "all(x in collection: condition)"),
    ("some", "some(x in collection: condition)"),
    ("sum", "sum(x in collection: number)"),
    ("count", "count(x in collection: condition)"),
];

impl Checker<'_> {
    pub fn call(&mut self, name: &Name, arguments: &[syntax::Expr], span: Span) -> Option<Expr> {
        let on_texts = |this: &mut Self, ty, function| {
            Some(call(ty, function, this.each(arguments, |this, text| this.typed(text, &Type::Str))?))
        };
        match (name.text.as_str(), arguments) {
            ("len", [sized]) => match self.value(sized)? {
                value if value.ty == Type::Str || value.ty.member().is_some() => {
                    Some(call(Type::Int, Function::Len, [value]))
                }
                other => self.no_collection(&other.ty, sized.span),
            },
            (which @ ("min" | "max"), [_, ..]) => {
                let (ty, operands, functions) = if let [collection] = arguments {
                    let (collection, member) = self.collection(collection)?;
                    (member, vec![collection], [Function::Least, Function::Greatest])
                } else {
                    let (ty, values) = self.alike(arguments)?;
                    (ty, values, [Function::Min, Function::Max])
                };
                if !is_ordered(&ty) {
                    return self.unordered(&ty, span);
                }
                Some(call(ty, functions[usize::from(which == "max")], operands))
            }
            ("abs", [number]) => self.number(number).map(|number| call(number.ty.clone(), Function::Abs, [number])),
            ("contains", [_, _]) => on_texts(self, Type::Bool, Function::Contains),
            ("starts_with", [_, _]) => on_texts(self, Type::Bool, Function::StartsWith),
            ("ends_with", [_, _]) => on_texts(self, Type::Bool, Function::EndsWith),
            ("lower", [_]) => on_texts(self, Type::Str, Function::Lower),
            (which @ ("union" | "intersection"), [_, _]) => match self.alike(arguments)? {
                (ty @ Type::Set(_), sets) => {
                    let function = if which == "union" { Function::Union } else { Function::Intersection };
                    Some(call(ty.plain(), function, sets.into_iter().map(Expr::settled).collect::<Vec<_>>()))
                }
                _ => self.misused(name, span),
            },
            _ if matches!(self.globals.get(&name.text), Some(Global::Feature(_) | Global::Process(_))) => {
                self.of_model(name, arguments, span)
            }
            _ => self.misused(name, span),
        }
    }

    fn misused(&mut self, name: &Name, span: Span) -> Option<Expr> {
        if let Some((_, usage)) = FUNCTIONS.iter().find(|function| function.0 == name.text) {
            return self.fail(
                span,
                format!("these are not the arguments that `{}` takes", name.text),
                format!("write {usage}"),
            );
        }
        let names = FUNCTIONS.map(|function| function.0);
        let diagnostic = self.error(name.span, format!("there is no function `{}`", name.text));
        diagnostic.help(format!("the functions are {}", names.join(", "))).suggest(&name.text, names);
        if name.text == "never" {
            diagnostic.help("in a property, write `always not ...`");
        }
        None
    }
}
