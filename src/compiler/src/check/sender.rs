//! `sender`: the process whose message a handler has taken.

use std::collections::BTreeSet;

use super::Checker;
use crate::automata::{EventId, Expr, ExprKind, Logic, On, Process, ProcessId, Question, Stmt, Type};
use crate::syntax::{self, Name};

/// The receiver of `send E to sender`, until [`address_replies`] knows which processes that can be.
pub const SENDER: ProcessId = ProcessId(usize::MAX);

fn is_from(id: ProcessId) -> Expr {
    Expr::new(Type::Bool, ExprKind::Ask(Question::IsSender(id)), [])
}

fn argument(process: &Process, id: ProcessId, at: usize) -> Expr {
    Expr::new(process.parameters[at].ty.plain(), ExprKind::Ask(Question::SenderArgument(id, at)), [])
}

impl Checker<'_> {
    pub fn is_sender(&self, source: &syntax::Expr) -> bool {
        self.scope.has_sender && self.is_built_in(source, "sender")
    }

    /// `sender == Client(2)`.
    pub fn sender_is(&mut self, source: &syntax::Expr) -> Option<Expr> {
        if source.as_call().is_none() {
            let help =
                "compare it with a process, as in `sender == Client(2)`; or a parameter of it, as in `sender.me == 2`";
            return self.fail(source.span, "`sender` is a process, and this is none", help);
        }
        let (id, arguments) = self.instance(source)?;
        let process = &self.program.model.processes[id.0];
        let equal = arguments.into_iter().enumerate().map(|(at, value)| Expr::equal(argument(process, id, at), value));
        Some(Expr::logic(Logic::And, [is_from(id)].into_iter().chain(equal).collect::<Vec<_>>()))
    }

    /// `sender.me`. It has no value if the sender has no such parameter.
    pub fn sender_argument(&mut self, name: &Name) -> Option<Expr> {
        let processes = self.program.model.processes.iter().enumerate();
        let found: Vec<(ProcessId, Expr)> = processes
            .filter_map(|(id, process)| {
                let at = process.parameters.iter().position(|parameter| parameter.name == name.text)?;
                Some((ProcessId(id), argument(process, ProcessId(id), at).within(&process.parameters[at].ty)))
            })
            .collect();
        let Some(((_, last), others)) = found.split_last() else {
            let help = "a process knows its sender's parameters, but not its variables";
            return self.fail(name.span, format!("no process has a parameter `{}`", name.text), help);
        };
        if others.iter().any(|(_, value)| value.ty != last.ty) {
            let message = format!("the processes with a parameter `{}` give it different types", name.text);
            return self.fail(name.span, message, "rename the parameter of one of them");
        }
        let or_else = |rest: Expr, (id, value): &(ProcessId, Expr)| {
            Expr::new(rest.ty.clone(), ExprKind::If, [is_from(*id), value.clone(), rest])
        };
        Some(others.iter().fold(last.clone(), or_else))
    }
}

/// Turns each `send E to sender` into a `send` for each process that can have sent the message being taken.
pub fn address_replies(processes: &mut [Process]) {
    // Each is a receiver, an event and its sender. A reply may itself be replied to, so this goes on until none is new.
    let mut messages = BTreeSet::<(ProcessId, EventId, ProcessId)>::new();
    let senders = |messages: &BTreeSet<(ProcessId, EventId, ProcessId)>, to: usize, on: &On| -> Vec<ProcessId> {
        let On::Event(event) = *on else { return Vec::new() };
        messages.range((ProcessId(to), event, ProcessId(0))..(ProcessId(to), event, SENDER)).map(|it| it.2).collect()
    };
    loop {
        let known = messages.len();
        for (at, process) in processes.iter().enumerate() {
            for edge in &process.automaton.edges {
                for statement in Stmt::all(&edge.body) {
                    let Stmt::Send(event, _, Some((to, _))) = statement else { continue };
                    let receivers = if *to == SENDER { senders(&messages, at, &edge.on) } else { vec![*to] };
                    messages.extend(receivers.into_iter().map(|to| (to, *event, ProcessId(at))));
                }
            }
        }
        if messages.len() == known {
            break;
        }
    }
    for at in 0..processes.len() {
        for number in 0..processes[at].automaton.edges.len() {
            let edge = &processes[at].automaton.edges[number];
            processes[at].automaton.edges[number].body =
                addressed(&edge.body, &senders(&messages, at, &edge.on), processes);
        }
    }
}

fn addressed(block: &[Stmt], senders: &[ProcessId], processes: &[Process]) -> Vec<Stmt> {
    let statement = |statement: &Stmt| {
        let Stmt::Send(event, fields, Some((SENDER, _))) = statement else {
            return Some(statement.mapped(Expr::clone, |inner| addressed(inner, senders, processes)));
        };
        let reply = |id: ProcessId| {
            let arguments = (0..processes[id.0].parameters.len()).map(|at| argument(&processes[id.0], id, at));
            Stmt::Send(*event, fields.clone(), Some((id, arguments.collect())))
        };
        Some(match senders.split_last()? {
            (&only, []) => reply(only),
            (&last, others) => {
                Stmt::If(others.iter().map(|&id| (is_from(id), vec![reply(id)])).collect(), vec![reply(last)])
            }
        })
    };
    block.iter().filter_map(statement).collect()
}
