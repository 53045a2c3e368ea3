//! Expressions.

use std::collections::BTreeSet;

use super::Writer;
use super::code::identifier;
use super::value::{Code, Form};
use crate::automata::{
    Comparison, EventId, Expr, ExprKind, Function, Logic, MessagePart, Quantifier, Slot, Type, Variable,
};

/// What the slots are called where an expression stands.
pub struct Names<'w> {
    pub writer: &'w Writer<'w>,
    pub key: &'w [Variable],
    pub bound: &'w [Variable],
    pub registers: Vec<Code>,
    pub locals: Vec<Code>,
    pub event: EventId,
    /// The fields of `event` that have been read.
    pub fields: BTreeSet<usize>,
}

impl<'w> Names<'w> {
    pub fn new(writer: &'w Writer<'w>, key: &'w [Variable], bound: &'w [Variable]) -> Self {
        Self {
            writer,
            key,
            bound,
            registers: Vec::new(),
            locals: Vec::new(),
            event: EventId(0),
            fields: BTreeSet::new(),
        }
    }

    pub fn read(&mut self, slot: Slot, ty: &Type) -> Code {
        match slot {
            Slot::Field(at) => {
                self.fields.insert(at);
                self.writer.stored.borrow_mut().insert((self.event, at));
                Code::new(format!("e_{}", self.writer.program.events[self.event.0].fields[at].name), Form::Bytes, ty)
            }
            Slot::Key(at) => Code::place(format!("key.{}", identifier(&self.key[at].name)), ty),
            Slot::Bound(at) => Code::place(format!("bound.{}", identifier(&self.bound[at].name)), ty),
            Slot::Register(at) => self.registers[at].clone(),
            Slot::Local(at) => self.locals[at].clone(),
        }
    }

    pub fn owned(&mut self, expr: &Expr) -> String {
        self.expr(expr).owned()
    }

    /// That all of `conditions` hold, unless there are none.
    pub fn all(&mut self, conditions: &[Expr]) -> Option<String> {
        (!conditions.is_empty()).then(|| self.joined(conditions, " && ").text)
    }

    fn joined(&mut self, conditions: &[Expr], operator: &str) -> Code {
        let part = |condition: &Expr| match (&condition.kind, self.expr(condition)) {
            (ExprKind::Compare(_), code) => code.text,
            (_, code) if conditions.len() == 1 && !code.text.starts_with('{') => code.text,
            (_, code) => code.tight(),
        };
        let mut parts: Vec<String> = conditions.iter().map(part).collect();
        // rustc recurses once for each operator of a chain.
        while parts.len() > 64 {
            parts = parts.chunks(64).map(|chunk| format!("({})", chunk.join(operator))).collect();
        }
        Code::place(parts.join(operator), &Type::Bool).loose()
    }

    pub fn expr(&mut self, expr: &Expr) -> Code {
        let (ty, operands) = (&expr.ty, &expr.operands[..]);
        let owned = |text: String| Code::new(text, Form::Owned, ty);
        match &expr.kind {
            ExprKind::Const(value) => self.writer.constant(value, ty),
            ExprKind::Read(slot) => self.read(*slot, ty),
            ExprKind::Now => owned("now".into()),
            ExprKind::Ask(_) => unreachable!("a rule asks nothing of a model"),
            ExprKind::Not => owned(format!("!{}", self.expr(&operands[0]).tight())).loose(),
            ExprKind::Logic(logic) => self.joined(operands, if *logic == Logic::And { " && " } else { " || " }),
            ExprKind::Compare(comparison) => {
                let (left, right) = (self.expr(&operands[0]), self.expr(&operands[1]));
                match comparison {
                    Comparison::Equal | Comparison::NotEqual if operands[0].ty == Type::Str => {
                        let (not, right) = (if *comparison == Comparison::Equal { "" } else { "!" }, right.borrowed());
                        owned(format!("{not}ops::same({}, {})", left.borrowed(), right.trim_end_matches(".as_slice()")))
                            .loose()
                    }
                    _ => owned(format!("{} {} {}", left.compared(), comparison.symbol(), right.bare())).loose(),
                }
            }
            ExprKind::Arithmetic(operator) => {
                let (left, right) = (self.expr(&operands[0]).bare(), self.expr(&operands[1]).bare());
                owned(format!("{}::{}({left}, {right})?", operators(ty), format!("{operator:?}").to_lowercase()))
            }
            ExprKind::If => {
                let [condition, then, otherwise] = [0, 1, 2].map(|at| self.expr(&operands[at]));
                owned(format!("if {} {{ {} }} else {{ {} }}", condition.tight(), then.owned(), otherwise.owned()))
                    .loose()
            }
            ExprKind::Build => owned(self.writer.built(ty, operands.iter().map(|member| self.owned(member)).collect())),
            ExprKind::Part(at) => Code::place(format!("{}.{at}", self.expr(&operands[0]).receiver()), ty),
            ExprKind::Index => {
                let (collection, index) = (self.expr(&operands[0]).receiver(), self.expr(&operands[1]));
                let is_list = matches!(operands[0].ty, Type::List(_));
                Code::behind(
                    &if is_list {
                        format!("{collection}.get({})?", index.bare())
                    } else {
                        format!("{collection}.get({})", index.borrowed())
                    },
                    ty,
                )
            }
            ExprKind::Quantified(quantifier, name) => {
                owned(self.quantified(*quantifier, name, &operands[0], &operands[1]))
            }
            ExprKind::Call(function) => self.call(*function, ty, operands),
            ExprKind::Within(Type::Range(low, high)) => {
                owned(format!("ops::within({}, {low}, {high})?", self.owned(&operands[0])))
            }
            ExprKind::Within(declared) => {
                let (value, ty) = (self.owned(&operands[0]), self.writer.ty(ty));
                owned(format!("{{ let all: {ty} = {value}; {} all }}", range_checks("all", declared))).loose()
            }
            ExprKind::Message(_) => owned(format!("Text::new({}.as_bytes())", self.message(expr))),
        }
    }

    fn quantified(&mut self, quantifier: Quantifier, name: &str, over: &Expr, body: &Expr) -> String {
        let (members, name) = (format!("{}.iter()", self.expr(over).receiver()), format!("v_{name}"));
        self.locals.push(Code::behind(&name, over.ty.member().unwrap_or(&Type::Int)));
        let value = self.expr(body).tight();
        self.locals.pop();
        let fold = |first: &str, step: String| format!("{members}.try_fold({first}, |so_far, {name}| {step})?");
        match quantifier {
            Quantifier::Sum => {
                let zero = self.writer.constant(&body.ty.first_value(), &body.ty).text;
                fold(&zero, format!("{}::add(so_far, {value})", operators(&body.ty)))
            }
            Quantifier::All if body.can_fail() => fold("true", format!("Ok::<_, Fault>(so_far && {value})")),
            Quantifier::Some if body.can_fail() => fold("false", format!("Ok::<_, Fault>(so_far || {value})")),
            Quantifier::Count if body.can_fail() => fold("0_i64", format!("ops::add(so_far, i64::from({value}))")),
            Quantifier::All => format!("{members}.all(|{name}| {value})"),
            Quantifier::Some => format!("{members}.any(|{name}| {value})"),
            Quantifier::Count => format!("{members}.map(|{name}| i64::from({value})).sum::<i64>()"),
        }
    }

    fn call(&mut self, function: Function, ty: &Type, operands: &[Expr]) -> Code {
        let all: Vec<Code> = operands.iter().map(|operand| self.expr(operand)).collect();
        let (first, last) = (&all[0], &all[all.len() - 1]);
        let borrowed = all.iter().map(Code::borrowed).collect::<Vec<_>>().join(", ");
        let extreme = if matches!(function, Function::Min | Function::Least) { "min" } else { "max" };
        let text = match function {
            Function::Len => format!("({}.len() as i64)", first.receiver()),
            Function::Min | Function::Max => {
                let values = all.iter().map(Code::owned).collect::<Vec<_>>().join(", ");
                format!("[{values}].into_iter().{extreme}().expect(\"several values\")")
            }
            Function::Least | Function::Greatest => {
                format!("ops::extreme({}.iter().{extreme}())?.clone()", first.receiver())
            }
            Function::Abs => format!("{}::abs({})?", operators(ty), first.text),
            Function::Contains => format!("ops::contains({borrowed})"),
            Function::StartsWith => format!("{}.starts_with({})", first.receiver(), last.borrowed()),
            Function::EndsWith => format!("{}.ends_with({})", first.receiver(), last.borrowed()),
            Function::Lower => format!("ops::lower({borrowed})"),
            Function::Join => format!("ops::join({borrowed})?"),
            Function::Union => format!("ops::union({borrowed})"),
            Function::Intersection => format!("ops::intersection({borrowed})"),
            Function::In => format!("{}.contains({})", last.receiver(), first.borrowed()),
            Function::Between => format!("({}..={}).contains({})", all[1].text, last.bare(), first.borrowed()),
            Function::With | Function::Without => {
                let change = if function == Function::With {
                    format!("insert({})", last.owned())
                } else {
                    format!("remove({})", last.borrowed())
                };
                return Code::new(format!("{{ let mut all = {}; all.{change}; all }}", first.owned()), Form::Owned, ty)
                    .loose();
            }
            Function::Everywhere => format!("<{}>::new({})", self.writer.ty(ty), first.owned()),
            Function::ToFloat => format!("ops::to_float({})", first.text),
            Function::Round => format!("ops::round({})?", first.text),
        };
        Code::new(text, Form::Owned, ty)
    }

    /// A `String` of a message or of a constant text.
    pub fn message(&mut self, expr: &Expr) -> String {
        let message = Expr::concatenated([expr.clone()]);
        let ExprKind::Message(parts) = &message.kind else { unreachable!("concatenated texts are a message") };
        let piece = |part: &MessagePart| match part {
            MessagePart::Text(text) if message.operands.is_empty() => text.clone(),
            MessagePart::Text(text) => text.replace('{', "{{").replace('}', "}}"),
            MessagePart::Value => "{}".into(),
            MessagePart::Quoted => "{:#}".into(),
        };
        let format: String = parts.iter().map(piece).collect();
        let values: Vec<String> =
            message.operands.iter().map(|value| self.writer.shown(&self.expr(value), &value.ty)).collect();
        if values.is_empty() {
            format!("String::from({format:?})")
        } else {
            format!("format!({format:?}, {})", values.join(", "))
        }
    }
}

fn operators(ty: &Type) -> &'static str {
    if *ty == Type::Float { "ops::float" } else { "ops" }
}

/// Statements that check all in `place` against the ranges of `declared`.
fn range_checks(place: &str, declared: &Type) -> String {
    match declared {
        _ if !declared.has_range() => String::new(),
        Type::Range(low, high) => format!("ops::within({place}, {low}, {high})?;"),
        Type::Tuple(parts) => {
            parts.iter().enumerate().map(|(at, part)| range_checks(&format!("{place}.{at}"), part)).collect()
        }
        Type::Map(key, value) => {
            let first = range_checks(&format!("(*{place}.first_value())"), value);
            format!(
                "{first} for (k, v) in {place}.entries() {{ {}{} }}",
                range_checks("(*k)", key),
                range_checks("(*v)", value)
            )
        }
        other => {
            format!("for each in {place}.iter() {{ {} }}", range_checks("(*each)", other.member().unwrap_or(other)))
        }
    }
}
