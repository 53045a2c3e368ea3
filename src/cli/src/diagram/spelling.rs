//! Lowered expressions as the language would write them. A pattern's automaton has no source of its own to quote.

use tracemon_compiler::automata::{
    Arithmetic, Enum, Expr, ExprKind, Function, Logic, Notation, Quantifier, Slot, Type,
};
use tracemon_compiler::syntax;

use super::Spec;

/// `name(a, b)`, or the name alone.
pub fn call(name: &str, arguments: impl IntoIterator<Item = String>) -> String {
    let arguments: Vec<String> = arguments.into_iter().collect();
    if arguments.is_empty() { name.into() } else { format!("{name}({})", arguments.join(", ")) }
}

/// Declared fields or parameters, each with its type as it was written.
pub fn fields(spec: Spec, fields: &[syntax::Field]) -> Vec<String> {
    let typed = |field: &syntax::Field| match (&field.ty, &field.among) {
        (Some(ty), _) => format!("{}: {}", field.name.text, spec.text(ty.span)),
        (_, Some(collection)) => format!("{} in {}", field.name.text, spec.text(collection.span)),
        _ => field.name.text.clone(),
    };
    fields.iter().map(typed).collect()
}

pub struct Speller<'a> {
    pub enums: &'a [Enum],
    /// The name of every slot but a local.
    pub name: &'a dyn Fn(Slot) -> String,
}

/// How tightly an expression binds.
fn precedence(expr: &Expr) -> u8 {
    match expr.kind {
        ExprKind::If => 0,
        ExprKind::Logic(Logic::Or) => 1,
        ExprKind::Logic(Logic::And) => 2,
        ExprKind::Not => 3,
        ExprKind::Compare(_) | ExprKind::Call(Function::In | Function::Between) => 4,
        ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract)
        | ExprKind::Call(Function::Join | Function::Concatenate | Function::With | Function::Without) => 5,
        ExprKind::Arithmetic(_) => 6,
        ExprKind::Within(_) | ExprKind::Call(Function::ToFloat | Function::Round) => precedence(&expr.operands[0]),
        _ => 7,
    }
}

impl Speller<'_> {
    /// With `is_conjunct`, it is one of several conditions that must all hold.
    pub fn spelled(&self, expr: &Expr, is_conjunct: bool) -> String {
        self.operand(expr, if is_conjunct { 2 } else { 0 }, &[])
    }

    fn operand(&self, expr: &Expr, least: u8, locals: &[&str]) -> String {
        let text = self.spell(expr, locals);
        if precedence(expr) < least { format!("({text})") } else { text }
    }

    fn spell(&self, expr: &Expr, locals: &[&str]) -> String {
        let free = |at: usize| self.spell(&expr.operands[at], locals);
        let tight = |at: usize| self.operand(&expr.operands[at], (precedence(expr) + 1).min(7), locals);
        let infix = |symbol: &str| (0..expr.operands.len()).map(tight).collect::<Vec<_>>().join(&format!(" {symbol} "));
        let list = || (0..expr.operands.len()).map(free).collect::<Vec<_>>().join(", ");
        match &expr.kind {
            ExprKind::Const(value) => format!("{:#}", value.shown(&expr.ty, self.enums)),
            ExprKind::Read(Slot::Local(at)) => locals.get(*at).copied().unwrap_or("_").into(),
            ExprKind::Read(slot) => (self.name)(*slot),
            ExprKind::Now => "now".into(),
            ExprKind::Not => format!("not {}", tight(0)),
            ExprKind::Logic(logic) => infix(if *logic == Logic::And { "and" } else { "or" }),
            ExprKind::Compare(comparison) => infix(comparison.symbol()),
            ExprKind::Arithmetic(operation) => infix(operation.symbol()),
            ExprKind::If => format!("if {} {{ {} }} else {{ {} }}", free(0), free(1), free(2)),
            ExprKind::Build => match expr.ty {
                Type::Set(_) => format!("{{{}}}", list()),
                Type::List(_) => format!("[{}]", list()),
                _ => format!("{}({})", expr.ty.record().map_or("", |record| &record.name), list()),
            },
            ExprKind::Part(at) => format!(
                "{}.{}",
                tight(0),
                expr.operands[0].ty.record().map_or(at.to_string(), |it| it.fields[*at].clone())
            ),
            ExprKind::Call(Function::Slice) => format!("{}[{}..{}]", tight(0), free(1), free(2)),
            ExprKind::Quantified(Quantifier::Let, name) => {
                let (value, body) = (
                    self.spell(&expr.operands[0].operands[0], locals),
                    self.spell(&expr.operands[1], &[locals, &[name]].concat()),
                );
                format!("{{ let {name} = {value}; {body} }}")
            }
            ExprKind::Quantified(Quantifier::Map, name) => {
                format!("{name} in {}: {}", free(0), self.spell(&expr.operands[1], &[locals, &[name]].concat()))
            }
            ExprKind::Index => format!("{}[{}]", tight(0), free(1)),
            ExprKind::Quantified(quantifier, name) => {
                let body = self.spell(&expr.operands[1], &[locals, &[name]].concat());
                format!("{}({name} in {}: {body})", format!("{quantifier:?}").to_lowercase(), free(0))
            }
            ExprKind::Within(_) | ExprKind::Message(_) | ExprKind::Ask(_) => list(),
            ExprKind::Call(Function::Between) => format!("{} in {}..={}", tight(0), tight(1), tight(2)),
            ExprKind::Call(function) => match function.notation() {
                Notation::Named(name, ..) => format!("{name}({})", list()),
                Notation::Infix(symbol) => infix(symbol),
                Notation::Implicit => list(),
            },
        }
    }
}
