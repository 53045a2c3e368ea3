//! Statements in generated code. They change the state `s` in place.

use tracemon_compiler::automata::{
    Access, Change, EventId, Expr, ExprKind, Footprint, Orders, ProcessId, Question, Slot, Stmt, Target, Type,
};
use tracemon_compiler::rust::emitter::Emitter;
use tracemon_compiler::rust::{self};

use super::host::{Form, Work};
use super::value::{Code, Writer, form_of, general, offset, write};
use crate::state::Queues;
use crate::state::coding::Coding;
use crate::state::wire::Queue;

pub fn shape(Queues { shape: Queue { room, slot, tag }, .. }: &Queues) -> String {
    format!("Queue {{ room: {room}, slot: {slot}, tag: {tag} }}")
}

impl Emitter for Writer<'_> {
    type Local = Code;

    fn is_plain(ty: &Type) -> bool {
        ty.is_integral()
    }

    fn plain(&mut self, expr: &Expr) -> rust::Code {
        rust::Code::place(if expr.ty == Type::Bool { self.truth(expr) } else { self.int(expr) }, &expr.ty)
    }

    fn locals(&mut self) -> &mut Vec<Code> {
        &mut self.locals
    }

    fn members(&mut self, name: &str, collection: &Expr, _body: &[Stmt]) -> (String, String) {
        let (Code { text, form }, name) = (self.iterator(collection), self.local(name));
        self.locals.push(Code::new(&name, form));
        (name, text)
    }

    /// A loop that may go in any order asks [`Choices`](crate::state::wire::Choices) for each next member.
    fn loop_head(&mut self, name: &str, collection: &Expr, body: &[Stmt]) -> String {
        let ExprKind::Ask(Question::Shuffled(orders)) = collection.kind else {
            let (name, members) = self.members(name, collection, body);
            return format!("for {name} in {members}");
        };
        let (name, mut members) = self.members(name, &collection.operands[0], body);
        if let (Orders::Filtered, [Stmt::If(arms, _)]) = (orders, body) {
            members += &format!(".filter(|&{name}| attempt(|| Some({})) != Some(false))", self.truth(&arms[0].0));
        }
        let is_rotated = (orders == Orders::Rotations).then_some(false);
        format!(
            "let (mut left, mut is_rotated): (Vec<i64>, _) = ({members}.collect(), {is_rotated:?});\nwhile let Some({name}) = self.choices.take(&mut left, &mut is_rotated)"
        )
    }

    fn declare(&mut self, name: &str, value: &Expr, block: &[Stmt]) -> String {
        let is_assigned = Footprint::of(block).writes.contains(&Slot::Local(self.locals.len()));
        let Code { text, form } = if is_assigned { self.expr_as(value, &general(&value.ty)) } else { self.expr(value) };
        let (name, ty) = (self.local(name), if form == Form::Int { ": i64" } else { "" });
        self.locals.push(Code::new(&name, form));
        format!("let {}{name}{ty} = {text};", if is_assigned { "mut " } else { "" })
    }

    fn effect(&mut self, statement: &Stmt) -> String {
        let lines = match statement {
            Stmt::Assign { slot, path, change } => self.assignment(*slot, path, change),
            Stmt::Fail(site, _) => {
                let noted = format!("self.trail.push(ASSERTED | {} << 32 | {});", site.file, site.line);
                let is_in_loop = self.in_loops.contains(&std::ptr::from_ref(statement));
                if is_in_loop { noted } else { format!("if !step.is_faulty {{\n{noted}\n}}") }
            }
            Stmt::Send(event, fields, to) => self.send(*event, fields, to.as_ref()),
            Stmt::Move(to) => self.enter(*to),
            _ => unreachable!("only a rule refuses"),
        };
        lines.trim_end().into()
    }

    /// A fault leaves out only the rest of these lines, since a later `send` may show that the step was not possible.
    fn catching(&mut self, lines: Vec<String>) -> Vec<String> {
        vec![format!("step.is_faulty |= attempt(|| {{\n{}\nSome(())\n}})\n.is_none();", lines.join("\n"))]
    }
}

impl Writer<'_> {
    pub fn enter(&self, to: Target) -> String {
        let (Target::State(to), block) = (to, &self.space.layout.blocks[self.process]) else { return String::new() };
        format!("set(s, {}, {}, {});\n", offset(&block.at.to_string(), "n", block.stride), block.state_bits, to.0)
    }

    fn assignment(&mut self, slot: Slot, mut path: &[Access], change: &Change) -> String {
        let register = match slot {
            Slot::Register(register) => register,
            Slot::Local(at) => {
                let local = self.locals[at].clone();
                return format!("{} = {};\n", local.text, self.changed(local.clone(), path, change));
            }
            _ => unreachable!("only locals and registers are assigned"),
        };
        let (mut at, mut coding) = self.register(register);
        while let (Coding::Table { keys, value, .. }, [Access::Index(key), rest @ ..]) = (coding, path) {
            (at, coding, path) = (format!("{at} + {}? * {}", self.rank(key, keys), value.bits()), value, rest);
        }
        let old = self.read("at", coding, &Type::Unknown);
        let (value, stored) = (self.changed(old, path, change), write("at", coding, "value").unwrap_or_default());
        let ty = if let Form::Bits(_) = form_of(coding) { "u64" } else { "i64" };
        format!("let at = {at};\nlet value: {ty} = {value};\n{stored}\n")
    }

    /// The value that `old` is changed to, in its own form.
    fn changed(&mut self, old: Code, path: &[Access], change: &Change) -> String {
        match (&old.form, path, change) {
            (form, [], Change::Set(value)) => self.expr_as(value, form).text,
            (Form::Bits(members), _, Change::Insert(member)) => {
                format!("{} | bit({})", old.text, self.rank(member, members))
            }
            (Form::Bits(members), _, Change::Remove(member)) => {
                format!("{} & !bit({})", old.text, self.rank(member, members))
            }
            _ => {
                let (whole, mut inputs) =
                    (Stmt::Assign { slot: Slot::Register(0), path: path.into(), change: change.clone() }, vec![old]);
                let work = Work::Assign(whole.mapped(|expr| self.input(expr, &mut inputs), <[Stmt]>::to_vec));
                self.apply(work, &inputs, Form::Handle).text
            }
        }
    }

    fn send(&mut self, event: EventId, fields: &[Expr], to: Option<&(ProcessId, Vec<Expr>)>) -> String {
        let (system, layout) = (self.space.system, &self.space.layout);
        let values: Vec<String> = fields.iter().map(|field| self.expr_as(field, &general(&field.ty)).text).collect();
        let mut lines = format!("let fields: [i64; {}] = [{}];\n", values.len(), values.join(", "));
        if let Some((process, arguments)) = to {
            let number = system.channel(self.process, process.0).expect("a channel for each send");
            let (channel, queues) = (&system.channels[number], &layout.channels[number]);
            let (senders, receivers) =
                (system.families[self.process].arguments.size(), &system.families[process.0].arguments);
            let receiver = if arguments.is_empty() { "0".into() } else { self.rank_of(arguments, receivers) + "?" };
            let queue = if channel.pairs.len() == senders * receivers.size() {
                offset(&queues.at.to_string(), &format!("(to * {senders} + n)"), queues.shape.room * queues.shape.slot)
            } else {
                format!("OUTBOX_{number}[n].iter().find(|queue| queue.0 == to)?.1")
            };
            lines += &format!("let to: usize = {receiver};\nlet queue = {queue};\n");
            if self.counts_sends {
                lines += &format!("self.sent.push((queue, {}));\n", queues.limit);
            }
            let kind = channel.events.binary_search(&event).expect("a tag for each event");
            lines += &format!(
                "if let Some(slot) = CHANNEL_{number}.free(s, queue) {{\nset(s, slot, {}, {});\n",
                queues.shape.tag,
                kind + 1
            );
            for (at, cell) in queues.kinds[kind].iter().enumerate() {
                lines.extend(
                    write(&format!("slot + {}", cell.at), &cell.coding, &format!("fields[{at}]"))
                        .map(|line| line + "\n"),
                );
            }
            if queues.is_sorted {
                lines += &format!("CHANNEL_{number}.sort_in(s, queue, slot);\n");
            }
            lines += &match queues.shape.room < queues.limit {
                true => "} else {\nself.gives_up = true;\n}\n".into(),
                false => format!("}} else {{\nstep.is_blocked = true;\nhost.note_full({});\n}}\n", process.0),
            };
        }
        let event = event.0;
        lines
            + &format!(
                "if host.is_watched({event}) {{\nself.trail.push({event});\nself.trail.extend(fields.map(|field| field as u64));\n}}\n"
            )
    }
}
