//! Operators, quantifiers and control flow as Rust, for rules and models alike.
//!
//! The two keep their values in different ways: rules in the runtime's types, and models in the bits of a state. So each
//! implements [`Emitter`] with how it reads and writes them, and all that does not depend on that is here. Both have a
//! module `ops` in scope, whose functions return something that `?` can be applied to.

use super::code::block;
use super::value::{Code, Form};
use crate::automata::{Expr, ExprKind, Function, Logic, Quantifier, Stmt, Type};

/// rustc recurses once for each operator of a chain.
pub const LONGEST_CHAIN: usize = 64;

pub trait Emitter {
    /// What it must know about a local variable.
    type Local;

    /// Whether values of this type are plain Rust values here, which operators apply to.
    fn is_plain(ty: &Type) -> bool;

    /// Any expression of such a type. One of type `bool` is a Rust `bool`.
    fn plain(&mut self, expr: &Expr) -> Code;

    /// The `let`s, and the variables of loops and quantifiers, that are in scope.
    fn locals(&mut self) -> &mut Vec<Self::Local>;

    /// Adds a local for each member of `collection` in turn. Returns its pattern, and the iterator. `body` is that of a
    /// `for`, or empty.
    fn members(&mut self, name: &str, collection: &Expr, body: &[Stmt]) -> (String, String);

    /// The same, as the head of a loop.
    fn loop_head(&mut self, name: &str, collection: &Expr, body: &[Stmt]) -> String {
        let (pattern, members) = self.members(name, collection, body);
        format!("for {pattern} in {members}")
    }

    /// Adds the local of a `let` in `block`, and returns that statement.
    fn declare(&mut self, name: &str, value: &Expr, block: &[Stmt]) -> String;

    /// An assignment, a `fail`, a `send` or a `->`.
    fn effect(&mut self, statement: &Stmt) -> String;

    /// Wraps `lines` of which one has a `?`. By default, a fault ends the handler.
    fn catching(&mut self, lines: Vec<String>) -> Vec<String> {
        lines
    }

    /// `expr`, unless it reads a name or has operands that are not plain.
    fn operator(&mut self, expr: &Expr) -> Option<Code> {
        let (ty, operands) = (&expr.ty, &expr.operands[..]);
        let code = |text: String| Code::new(text, Form::Owned, ty);
        Some(match (&expr.kind, operands) {
            _ if !Self::is_plain(ty) => return None,
            (ExprKind::Quantified(Quantifier::Let, name), [only, body]) => {
                let (line, value) = (self.declare(name, &only.operands[0], &[]), self.plain(body).text);
                self.locals().pop();
                code(format!("{{ {line} {value} }}")).loose()
            }
            (ExprKind::Quantified(quantifier, name), [over, body]) => self.quantified(*quantifier, name, over, body),
            _ if !operands.iter().all(|operand| Self::is_plain(&operand.ty)) => return None,
            (ExprKind::Not, [inner]) => code(format!("!{}", self.plain(inner).tight())).loose(),
            (ExprKind::Logic(logic), _) => self.joined(*logic, operands),
            (ExprKind::Compare(comparison), [a, b]) => {
                code(format!("{} {} {}", self.plain(a).tight(), comparison.symbol(), self.plain(b).bare())).loose()
            }
            (ExprKind::Arithmetic(operator), [a, b]) => {
                let (name, a, b) = (format!("{operator:?}").to_lowercase(), self.plain(a).bare(), self.plain(b).bare());
                code(format!("{}::{name}({a}, {b})?", arithmetic_of(ty)))
            }
            (ExprKind::If, [condition, a, b]) => {
                choice(self.plain(condition), &self.plain(a).text, &self.plain(b).text, ty)
            }
            (ExprKind::Within(Type::Range(low, high)), [value]) => {
                code(format!("ops::within({}, {low}, {high})?", self.plain(value).text))
            }
            (ExprKind::Call(function), _) => {
                call(*function, &operands.iter().map(|operand| self.plain(operand)).collect::<Vec<_>>(), ty, "")
            }
            _ => return None,
        })
    }

    /// That all of `conditions` hold, or any.
    fn joined(&mut self, logic: Logic, conditions: &[Expr]) -> Code {
        let (operator, nothing) = if logic == Logic::And { (" && ", "true") } else { (" || ", "false") };
        let part = |condition: &Expr| match (&condition.kind, self.plain(condition)) {
            (ExprKind::Compare(_), code) => code.text,
            (_, code) if conditions.len() == 1 && !code.text.starts_with('{') => code.text,
            (_, code) => code.tight(),
        };
        let mut parts: Vec<String> = conditions.iter().map(part).collect();
        while parts.len() > LONGEST_CHAIN {
            parts = parts.chunks(LONGEST_CHAIN).map(|chunk| format!("({})", chunk.join(operator))).collect();
        }
        Code::place(if parts.is_empty() { nothing.into() } else { parts.join(operator) }, &Type::Bool).loose()
    }

    fn quantified(&mut self, quantifier: Quantifier, name: &str, over: &Expr, body: &Expr) -> Code {
        let ((pattern, members), value) = (self.members(name, over, &[]), self.plain(body).tight());
        self.locals().pop();
        let zero = if body.ty == Type::Float { "Float::default()" } else { "0_i64" };
        let (first, step) = match quantifier {
            Quantifier::All | Quantifier::Some if !value.contains('?') => {
                let method = if quantifier == Quantifier::All { "all" } else { "any" };
                return Code::place(format!("{members}.{method}(|{pattern}| {value})"), &Type::Bool);
            }
            Quantifier::All => ("true", format!("if !{value} {{ total = false; break; }}")),
            Quantifier::Some => ("false", format!("if {value} {{ total = true; break; }}")),
            Quantifier::Count => (zero, format!("total += i64::from({value});")),
            Quantifier::Sum => (zero, format!("total = {}::add(total, {value})?;", arithmetic_of(&body.ty))),
            Quantifier::Filter | Quantifier::Map | Quantifier::Let => unreachable!("a quantifier with a plain result"),
        };
        Code::place(format!("{{ let mut total = {first}; for {pattern} in {members} {{ {step} }} total }}"), &body.ty)
            .loose()
    }

    fn block(&mut self, statements: &[Stmt]) -> Vec<String> {
        let (outer, mut lines, mut can_end) = (self.locals().len(), Vec::new(), false);
        for statement in statements {
            let (text, can_fault) = match statement {
                Stmt::Let(name, value) => {
                    // The rest of the block needs its value.
                    let line = self.declare(name, value, statements);
                    can_end |= line.contains('?');
                    (line, false)
                }
                Stmt::If(arms, _) if arms[0].0.as_constant() == Some(&true.into()) => {
                    (block("", self.block(&arms[0].1))[1..].into(), false)
                }
                Stmt::If(arms, otherwise) => {
                    let (mut branches, mut can_fault) = (Vec::new(), false);
                    for (condition, statements) in arms {
                        let condition = self.joined(Logic::And, std::slice::from_ref(condition)).text;
                        can_fault |= condition.contains('?');
                        branches.push(block(&format!("if {condition}"), self.block(statements)));
                    }
                    branches.extend((!otherwise.is_empty()).then(|| block("", self.block(otherwise))[1..].to_string()));
                    (branches.join(" else "), can_fault)
                }
                Stmt::For(name, over, body) => {
                    let (head, body) = (self.loop_head(name, over, body), self.block(body));
                    self.locals().pop();
                    (block(&head, body), head.contains('?'))
                }
                effect => {
                    let text = self.effect(effect);
                    let can_fault = text.contains('?');
                    (text, can_fault)
                }
            };
            lines.extend(if can_fault { self.catching(vec![text]) } else { vec![text] });
        }
        self.locals().truncate(outer);
        if can_end { self.catching(lines) } else { lines }
    }
}

/// `if` as an expression.
pub fn choice(condition: Code, then: &str, otherwise: &str, ty: &Type) -> Code {
    Code::new(format!("if {} {{ {then} }} else {{ {otherwise} }}", condition.tight()), Form::Owned, ty).loose()
}

/// The module with the arithmetic of this type.
fn arithmetic_of(ty: &Type) -> &'static str {
    if *ty == Type::Float { "ops::float" } else { "ops" }
}

/// Fills in [the function's Rust](Function::rust). The result has the type `ty`, which Rust calls `rust_type`.
pub(super) fn call(function: Function, operands: &[Code], ty: &Type, rust_type: &str) -> Code {
    let mut parts = function.rust().split('{');
    let mut text = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let (name, rest) = part.split_once('}').unwrap_or(("", part));
        let operand = |digit: &u8| &operands[usize::from(digit - b'0')];
        text += &match name.as_bytes() {
            [digit] => operand(digit).owned_operand(),
            [b'&', digit] => operand(digit).borrowed(),
            [b'.', digit] => operand(digit).receiver(),
            b"all" => operands.iter().map(Code::owned).collect::<Vec<_>>().join(", "),
            b"type" => rust_type.into(),
            b"ops" => arithmetic_of(ty).into(),
            _ => "{".into(),
        };
        text += rest;
    }
    let is_block = text.starts_with('{');
    let code = Code::new(text, Form::Owned, ty);
    if is_block { code.loose() } else { code }
}
