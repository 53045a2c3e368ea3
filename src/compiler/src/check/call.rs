//! Calls of the built-in functions.

use tracemon_runtime::value::ops;

use super::Checker;
use super::globals::Global;
use super::operator::is_ordered;
use crate::automata::{Arguments, Expr, Function, Notation, Quantifier, Type};
use crate::source::Span;
use crate::syntax::{self, Name};

const QUANTIFIERS: [(&str, &str); 8] = [
    ("all", "all(x in collection: condition)"),
    ("some", "some(x in collection: condition)"),
    ("sum", "sum(x in collection: number)"),
    ("count", "count(x in collection: condition)"),
    ("filter", "filter(x in collection: condition)"),
    ("mean", "mean(e in window: number)"),
    ("distinct", "distinct(e in window: value)"),
    ("percentile", "percentile(99, e in window: value)"),
];

/// The name of each function and quantifier, with a call that shows its arguments.
pub fn functions() -> Vec<(&'static str, &'static str)> {
    let named = |function: &Function| {
        if let Notation::Named(name, usage, _) = function.notation() { Some((name, usage)) } else { None }
    };
    let mut all: Vec<_> = Function::ALL.iter().filter_map(named).chain(QUANTIFIERS).collect();
    all.dedup();
    all
}

/// The function of this name that takes so many arguments.
fn find(name: &str, count: usize) -> Option<(Function, Arguments)> {
    Function::ALL.iter().find_map(|&function| {
        let Notation::Named(own, _, arguments) = function.notation() else { return None };
        let fits = match arguments {
            Arguments::Fixed(wanted, ..) | Arguments::Texts(wanted, _) => count == wanted,
            Arguments::Sized | Arguments::Number | Arguments::OrderedMembers => count == 1,
            Arguments::Ordered => count >= 2,
            Arguments::Sets => count == 2,
        };
        (own == name && fits).then_some((function, arguments))
    })
}

impl Checker<'_> {
    pub fn call(&mut self, name: &Name, arguments: &[syntax::Expr], span: Span) -> Option<Expr> {
        self.refer_to_callee(name);
        match (self.globals.get(&name.text), name.text.as_str(), arguments) {
            (_, _, [.., last]) if self.is_aggregate(name, last) => return self.aggregate_call(name, arguments, span),
            (_, "filter" | "min" | "max", [syntax::Expr { kind: syntax::ExprKind::ForEach(each, over, body), .. }]) => {
                if name.text == "filter" {
                    return self.quantified(Quantifier::Filter, each, over, body);
                }
                let values = self.quantified(Quantifier::Map, each, over, body)?;
                let (ty, function) = (values.ty.member()?.clone(), find(&name.text, 1)?.0);
                return if is_ordered(&ty) {
                    Some(Expr::call(ty, function, [values]))
                } else {
                    self.unordered(&ty, span)
                };
            }
            (Some(Global::Function(..)), ..) => return self.call_function(name, arguments, span),
            (Some(global), ..) if global.is_record() => return self.record(name, arguments),
            (Some(Global::Feature(_) | Global::Process(_)), ..) => return self.feature_test(name, arguments, span),
            _ => {}
        }
        let Some((function, wanted)) = find(&name.text, arguments.len()) else { return self.misused(name, span) };
        let (ty, operands) = match wanted {
            Arguments::Fixed(_, of, ty) => (ty.clone(), self.each(arguments, |this, each| this.typed(each, of))?),
            Arguments::Texts(_, ty) => {
                self.has_optional |= ty().is_optional();
                (ty(), self.each(arguments, |this, each| this.typed(each, &Type::Str))?)
            }
            Arguments::Sized => match self.value(&arguments[0])?.needed() {
                value if value.ty == Type::Str || value.ty.member().is_some() => (Type::Int, vec![value]),
                other => return self.no_collection(&other.ty, arguments[0].span),
            },
            Arguments::Number => self.number(&arguments[0]).map(|number| (number.ty.clone(), vec![number]))?,
            Arguments::Ordered => {
                let (ty, all) = self.alike(arguments)?;
                (ty.required().clone(), all.into_iter().map(Expr::needed).collect())
            }
            Arguments::OrderedMembers => self.collection(&arguments[0]).map(|(all, member)| (member, vec![all]))?,
            Arguments::Sets => match self.alike(arguments)? {
                (ty @ Type::Set(_), sets) => (ty.plain(), sets.into_iter().map(Expr::settled).collect()),
                _ => return self.misused(name, span),
            },
        };
        if matches!(wanted, Arguments::Ordered | Arguments::OrderedMembers) && !is_ordered(&ty) {
            return self.unordered(&ty, span);
        }
        if function == Function::Matches {
            let Some(pattern) = operands[1].as_constant() else {
                return self.fail(
                    arguments[1].span,
                    "a regular expression must be a constant",
                    "write it in 'single quotes'",
                );
            };
            if let Err(problem) = ops::searching(&String::from_utf8_lossy(pattern.bytes())) {
                return self.fail(arguments[1].span, "this regular expression does not compile", problem);
            }
        }
        Some(Expr::call(ty, function, operands))
    }

    pub fn misused(&mut self, name: &Name, span: Span) -> Option<Expr> {
        if let Some((_, usage)) = functions().iter().find(|function| function.0 == name.text) {
            return self.fail(
                span,
                format!("these are not the arguments that `{}` takes", name.text),
                format!("write {usage}"),
            );
        }
        let names = functions().into_iter().map(|function| function.0).collect::<Vec<_>>();
        let own = self.globals.names(Global::is_callable);
        let diagnostic = self.error(name.span, format!("there is no function `{}`", name.text));
        diagnostic
            .help(format!("the functions are {}", names.join(", ")))
            .suggest(&name.text, names.into_iter().chain(own));
        if name.text == "never" {
            diagnostic.help("in a property, write `always not ...`");
        }
        None
    }
}
