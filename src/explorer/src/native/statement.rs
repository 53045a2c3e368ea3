//! Statements in generated code. They change the state `s` in place.

use tracemon_compiler::automata::{Access, Change, EventId, Expr, ExprKind, ProcessId, Question, Slot, Stmt, Type};

use super::host::{Form, Work};
use super::value::{Code, Writer, form_of, general, offset, write};
use crate::state::Queues;
use crate::state::coding::Coding;
use crate::state::wire::Queue;
use crate::system::assigns;

/// `lines`, of which the rest is left out once one faults.
fn guarded(lines: String) -> String {
    format!("step.is_faulty |= attempt(|| {{\n{lines}Some(())\n}})\n.is_none();\n")
}

pub fn shape(Queues { shape: Queue { room, slot, tag }, .. }: &Queues) -> String {
    format!("Queue {{ room: {room}, slot: {slot}, tag: {tag} }}")
}

impl Writer<'_> {
    /// `counts_sends` says that the step may send more than one message.
    pub fn block(&mut self, block: &[Stmt], counts_sends: bool) -> String {
        let (outer, mut lines, mut can_end) = (self.locals.len(), String::new(), false);
        for statement in block {
            let mut inner = Vec::new();
            let own = match statement {
                Stmt::Let(name, value) => {
                    let is_assigned = assigns(block, Slot::Local(self.locals.len()));
                    let Code { text, form } =
                        if is_assigned { self.expr_as(value, &general(&value.ty)) } else { self.expr(value) };
                    let (name, ty) = (self.local(name), if form == Form::Int { ": i64" } else { "" });
                    lines += &format!("let {}{name}{ty} = {text};\n", if is_assigned { "mut " } else { "" });
                    can_end |= text.contains('?');
                    self.locals.push(Code::new(name, form));
                    continue;
                }
                Stmt::Assign { slot, path, change } => self.assignment(*slot, path, change),
                Stmt::If(arms, otherwise) => {
                    let mut arm = |(condition, block): &(Expr, Vec<Stmt>)| {
                        inner.push(self.block(block, counts_sends));
                        format!("if {} {{\n{HOLE}}}", self.truth(condition))
                    };
                    let mut arms: Vec<String> = arms.iter().map(&mut arm).collect();
                    arms.extend((!otherwise.is_empty()).then(|| format!("{{\n{HOLE}}}")));
                    inner.push(self.block(otherwise, counts_sends));
                    arms.join(" else ") + "\n"
                }
                Stmt::For(name, over, body) => self.walk(name, over, body, counts_sends, &mut inner),
                Stmt::Fail(site, _) => format!("self.trail.push(ASSERTED | {} << 32 | {});\n", site.file, site.line),
                Stmt::Send(event, fields, to) => self.send(*event, fields, to.as_ref(), counts_sends),
                Stmt::Refuse(_) => unreachable!("only a rule refuses"),
            };
            let own = if own.contains('?') { guarded(own) } else { own };
            lines.extend(
                own.split(HOLE)
                    .zip([String::new()].into_iter().chain(inner))
                    .flat_map(|(own, inner)| [inner, own.into()]),
            );
        }
        self.locals.truncate(outer);
        if can_end { guarded(lines) } else { lines }
    }

    fn walk(&mut self, name: &str, over: &Expr, body: &[Stmt], counts_sends: bool, inner: &mut Vec<String>) -> String {
        let is_shuffled = matches!(over.kind, ExprKind::Ask(Question::Shuffled(_)));
        let Code { text: mut members, form } = self.members(if is_shuffled { &over.operands[0] } else { over });
        if let (ExprKind::Ask(Question::Shuffled(true)), [Stmt::If(arms, _)]) = (&over.kind, body) {
            let (name, condition) = self.with_local(name, form.clone(), |this| this.truth(&arms[0].0));
            members += &format!(".filter(|&{name}| attempt(|| Some({condition})) != Some(false))");
        }
        let (name, lines) = self.with_local(name, form, |this| this.block(body, counts_sends));
        inner.push(lines);
        if !is_shuffled {
            return format!("for {name} in {members} {{\n{HOLE}}}\n");
        }
        format!(
            "let mut left: Vec<i64> = {members}.collect();\nwhile !left.is_empty() {{\n\
             let {name} = left.remove(self.choices.pick(left.len()));\n{HOLE}}}\n"
        )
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

    fn send(
        &mut self,
        event: EventId,
        fields: &[Expr],
        to: Option<&(ProcessId, Vec<Expr>)>,
        counts_sends: bool,
    ) -> String {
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
            if counts_sends {
                lines += &format!("self.sent.push((queue, {}));\n", queues.shape.room);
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
            lines += &format!("}} else {{\nstep.is_blocked = true;\nhost.note_full({});\n}}\n", process.0);
        }
        let event = event.0;
        lines
            + &format!(
                "if host.is_watched({event}) {{\nself.trail.push({event});\nself.trail.extend(fields.map(|field| field as u64));\n}}\n"
            )
    }
}

/// Stands for an inner block, whose faults are its own, until it is known whether the statement has any.
const HOLE: char = '\0';
