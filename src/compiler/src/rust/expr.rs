//! Expressions.

use std::collections::BTreeSet;

use super::Writer;
use super::code::identifier;
use super::emitter::{Emitter, call, choice};
use super::value::{Code, Form};
use crate::automata::{
    Comparison, EventId, Expr, ExprKind, Logic, MessagePart, Quantifier, Slot, State, Type, Variable,
};

/// What the slots are called where an expression stands.
pub struct Names<'w> {
    pub writer: &'w Writer<'w>,
    pub key: &'w [Variable],
    pub bound: &'w [Variable],
    pub registers: Vec<Code>,
    pub locals: Vec<Code>,
    /// Those of the machine.
    pub states: &'w [State],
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
            states: &[],
            event: EventId(0),
            fields: BTreeSet::new(),
        }
    }

    pub fn read(&mut self, slot: Slot, ty: &Type) -> Code {
        match slot {
            Slot::Field(at) => {
                self.fields.insert(at);
                self.writer.stored.borrow_mut().insert((self.event, at));
                self.writer.field(&self.writer.program.events[self.event.0].fields[at])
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
        (!conditions.is_empty()).then(|| self.joined(Logic::And, conditions).text)
    }

    pub fn expr(&mut self, expr: &Expr) -> Code {
        if let Some(code) = self.operator(expr) {
            return code;
        }
        let (ty, operands) = (&expr.ty, &expr.operands[..]);
        let owned = |text: String| Code::new(text, Form::Owned, ty);
        match &expr.kind {
            ExprKind::Const(value) => self.writer.constant(value, ty),
            ExprKind::Read(slot) => self.read(*slot, ty),
            ExprKind::Now => owned("now".into()),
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
            ExprKind::If => {
                let [condition, then, otherwise] = [0, 1, 2].map(|at| self.expr(&operands[at]));
                choice(condition, &then.owned(), &otherwise.owned(), ty)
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
            ExprKind::Call(function) => {
                let operands: Vec<Code> = operands.iter().map(|operand| self.expr(operand)).collect();
                call(*function, &operands, ty, &self.writer.ty(ty))
            }
            ExprKind::Within(declared) => {
                let (value, ty) = (self.owned(&operands[0]), self.writer.ty(ty));
                owned(format!("{{ let all: {ty} = {value}; {} all }}", range_checks("all", declared))).loose()
            }
            ExprKind::Quantified(Quantifier::Let, name) => {
                let (line, value) = (self.declare(name, &operands[0].operands[0], &[]), self.owned(&operands[1]));
                self.locals.pop();
                owned(format!("{{ {line} let result = {value}; result }}")).loose()
            }
            ExprKind::Quantified(quantifier, name) => {
                let ((pattern, members), body) = (self.members(name, &operands[0], &[]), self.expr(&operands[1]));
                let step = match (quantifier, self.locals.pop()) {
                    (Quantifier::Filter, Some(member)) => {
                        format!("if {} {{ kept.insert({}); }}", body.tight(), member.owned())
                    }
                    _ => format!("kept.insert({});", body.owned()),
                };
                owned(format!(
                    "{{ let mut kept = <{}>::new(); for {pattern} in {members} {{ {step} }} kept }}",
                    self.writer.ty(ty)
                ))
                .loose()
            }
            ExprKind::Message(_) => owned(format!("Text::new({}.as_bytes())", self.message(expr))),
            _ => unreachable!("an operator on plain values, or a question to a model"),
        }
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
            format!(
                "for each in {place}.iter() {{ {} }}",
                range_checks("(*each)", other.member().unwrap_or(other.required()))
            )
        }
    }
}
