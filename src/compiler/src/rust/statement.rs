//! How the statements of a rule read and write its values.

use super::code;
use super::emitter::Emitter;
use super::expr::Names;
use super::value::{Code, is_copy};
use crate::automata::{Access, Change, Expr, ExprKind, Footprint, Function, Slot, State, Stmt, Target, Type};

impl Emitter for Names<'_> {
    type Local = Code;

    fn is_plain(ty: &Type) -> bool {
        is_copy(ty)
    }

    fn plain(&mut self, expr: &Expr) -> Code {
        self.expr(expr)
    }

    fn locals(&mut self) -> &mut Vec<Code> {
        &mut self.locals
    }

    fn members(&mut self, name: &str, collection: &Expr, body: &[Stmt]) -> (String, String) {
        let (member, name) = (collection.ty.member().unwrap_or(&Type::Int), self.local(name));
        if let (ExprKind::Call(Function::Range), [start, end]) = (&collection.kind, &collection.operands[..]) {
            let numbers = format!("ops::range({}, {})?", self.owned(start), self.owned(end));
            self.locals.push(Code::place(&name, member));
            return (name, numbers);
        }
        let all = self.expr(collection);
        // A loop walks the value as it was, so it needs a copy if it could change that.
        let writes = Footprint::of(body).writes;
        let all =
            if collection.reads(|slot| writes.contains(&slot)) { format!("({})", all.owned()) } else { all.receiver() };
        self.locals.push(if is_copy(member) { Code::place(&name, member) } else { Code::behind(&name, member) });
        (format!("{}{name}", if is_copy(member) { "&" } else { "" }), format!("{all}.iter()"))
    }

    fn declare(&mut self, name: &str, value: &Expr, _block: &[Stmt]) -> String {
        let name = self.local(name);
        let line = format!("let mut {name}: {} = {};", self.writer.ty(&value.ty), self.owned(value));
        self.locals.push(Code::place(name, &value.ty));
        line
    }

    fn effect(&mut self, statement: &Stmt) -> String {
        match statement {
            Stmt::Assign { slot, path, change } => self.assignment(*slot, path, change),
            Stmt::Fail(site, message) => format!("cx.fail({}, {});", code::site(*site), self.message(message)),
            Stmt::Refuse(state) => {
                let State { name, site, expected, .. } = &self.states[state.0];
                let expected: Vec<String> = expected.iter().map(|each| self.message(each)).collect();
                format!("cx.refuse({}, {name:?}, &[{}]);", code::site(*site), expected.join(", "))
            }
            Stmt::Move(Target::State(to)) => {
                format!("(next, moved) = (State::{}, Move::Enter);", code::identifier(&self.states[to.0].name))
            }
            Stmt::Move(_) => "moved = Move::End;".into(),
            _ => unreachable!("a rule sends nothing"),
        }
    }
}

impl Names<'_> {
    /// The name of the next local. A function's body may still read an outer one of the same name, through a parameter.
    fn local(&self, name: &str) -> String {
        let is_taken = self.locals.iter().any(|local| local.text.trim_start_matches('*') == format!("v_{name}"));
        if is_taken { format!("v{}_{name}", self.locals.len()) } else { format!("v_{name}") }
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
        if let Change::Set(whole) = change
            && let (ExprKind::Call(function @ (Function::With | Function::Without)), [start, member]) =
                (&whole.kind, &whole.operands[..])
            && lines.is_empty()
            && whole.can_be_built_in(slot)
        {
            let change = if *function == Function::With { Change::Insert } else { Change::Remove }(member.clone());
            let start = self.expr(start).borrowed();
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
