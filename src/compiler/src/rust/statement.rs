//! Statements.

use super::code::{self, block};
use super::expr::Names;
use super::value::{Code, is_copy};
use crate::automata::{Access, Change, Slot, State, Stmt, Type};

impl Names<'_> {
    pub fn block(&mut self, statements: &[Stmt], states: &[State]) -> Vec<String> {
        let outer = self.locals.len();
        let lines = statements.iter().map(|statement| self.statement(statement, states)).collect();
        self.locals.truncate(outer);
        lines
    }

    fn statement(&mut self, statement: &Stmt, states: &[State]) -> String {
        match statement {
            Stmt::Let(name, value) => {
                let line = format!("let mut v_{name}: {} = {};", self.writer.ty(&value.ty), self.owned(value));
                self.locals.push(Code::place(format!("v_{name}"), &value.ty));
                line
            }
            Stmt::Assign { slot, path, change } => self.assignment(*slot, path, change),
            Stmt::If(arms, otherwise) => {
                let mut branches = Vec::new();
                for (condition, statements) in arms {
                    let condition = self.all(std::slice::from_ref(condition)).unwrap_or_default();
                    branches.push(block(&format!("if {condition}"), self.block(statements, states)));
                }
                branches
                    .extend((!otherwise.is_empty()).then(|| block("", self.block(otherwise, states))[1..].to_string()));
                branches.join(" else ")
            }
            Stmt::For(name, over, statements) => {
                let (member, name, all) =
                    (over.ty.member().unwrap_or(&Type::Int), format!("v_{name}"), self.expr(over));
                // The loop walks the value as it was, so it needs a copy if it could change that.
                let is_changed = over.reads(|slot| assigns(statements, slot));
                let all = if is_changed { format!("({})", all.owned()) } else { all.receiver() };
                self.locals.push(if is_copy(member) {
                    Code::place(&name, member)
                } else {
                    Code::behind(&name, member)
                });
                let body = self.block(statements, states);
                self.locals.pop();
                block(&format!("for {}{name} in {all}.iter()", if is_copy(member) { "&" } else { "" }), body)
            }
            Stmt::Fail(site, message) => format!("cx.fail({}, {});", code::site(*site), self.message(message)),
            Stmt::Send(..) => unreachable!("a rule sends nothing"),
            Stmt::Refuse(state) => {
                let State { name, site, expected, .. } = &states[state.0];
                let expected: Vec<String> = expected.iter().map(|each| self.message(each)).collect();
                format!("cx.refuse({}, {name:?}, &[{}]);", code::site(*site), expected.join(", "))
            }
        }
    }

    fn assignment(&mut self, slot: Slot, path: &[Access], change: &Change) -> String {
        let (mut lines, mut place, mut closing) = (Vec::new(), self.read(slot, &Type::Int).text, String::new());
        let mut opening = String::new();
        for access in path {
            match access {
                Access::Part(at) => place = format!("{place}.{at}"),
                Access::Index(index) => {
                    opening += &format!("{place}.update(index_{}, |item| {{ ", lines.len());
                    closing += " Ok(()) })?;";
                    lines.push(format!("let index_{} = {};", lines.len(), self.owned(index)));
                    place = "(*item)".into();
                }
            }
        }
        // `s = t - x` is built where it goes, which reuses that memory and spares a move.
        if let Some((start, change)) = change.in_place(slot).filter(|_| lines.is_empty()) {
            let (start, change) = (self.expr(start).borrowed(), change.with((*change.value()).clone()));
            return format!("{place}.clone_from({start});\n{}", self.assignment(slot, path, &change));
        }
        let mut value = self.expr(change.value());
        if !lines.is_empty() || !matches!(change, Change::Set(_)) && change.value().reads(|read| read == slot) {
            lines.push(format!("let value = {};", value.owned()));
            value = Code::new("value".into(), super::value::Form::Owned, &change.value().ty);
        }
        let change = match change {
            Change::Set(_) => format!("{place} = {};", value.owned()),
            Change::Insert(_) => format!("{place}.insert({});", value.owned()),
            Change::Remove(_) => format!("{place}.remove({});", value.borrowed()),
        };
        lines.push(format!("{opening}{change}{closing}"));
        lines.join("\n")
    }
}

fn assigns(statements: &[Stmt], wanted: Slot) -> bool {
    statements.iter().any(|statement| match statement {
        Stmt::Assign { slot, .. } => *slot == wanted,
        Stmt::If(arms, otherwise) => arms.iter().any(|arm| assigns(&arm.1, wanted)) || assigns(otherwise, wanted),
        Stmt::For(_, _, body) => assigns(body, wanted),
        Stmt::Let(..) | Stmt::Fail(..) | Stmt::Refuse(_) | Stmt::Send(..) => false,
    })
}
