//! A hash of what a rule means, by which a saved state tells whether it still fits.
//!
//! It leaves out places, comments, messages, the names of states and variables, and how rows are indexed. Events and
//! fields count by name. Saved states hold these hashes, so what is written here for a rule must never change. That
//! includes the names of the variants that are written as their `Debug` text. The compiler's tests pin the hashes of
//! rules that use them all.

use std::collections::BTreeSet;
use std::fmt::{Debug, Write};

use tracemon_runtime::stored::stable_hash;

use super::{
    Access, Automaton, EventId, Expr, ExprKind, On, Part, PartKind, Probe, Program, Rule, Sentence, Slot, Stmt, Type,
    Variable,
};

impl Program {
    pub fn meaning(&self, rule: &Rule) -> u64 {
        let mut writer = Writer { program: self, event: None, text: String::new() };
        writer.variables(&rule.key);
        writer.all(&rule.parts, Writer::part);
        stable_hash(writer.text.as_bytes())
    }
}

struct Writer<'p> {
    program: &'p Program,
    /// The one whose fields the next expressions read.
    event: Option<EventId>,
    text: String,
}

impl Writer<'_> {
    fn word(&mut self, word: impl Debug) {
        _ = write!(self.text, "{word:?} ");
    }

    fn all<T>(&mut self, all: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        self.text.push('(');
        all.into_iter().for_each(|each| write(self, each));
        self.text.push(')');
    }

    fn event(&mut self, event: EventId) {
        self.event = Some(event);
        self.word(&self.program.events[event.0].name);
    }

    fn ty(&mut self, ty: &Type) {
        match ty {
            Type::Enum(id) | Type::Symmetric(id) => self.word(&self.program.enums[id.0].values),
            Type::Tuple(parts) => self.all(parts, Self::ty),
            Type::Optional(_) | Type::Set(_) | Type::List(_) | Type::Map(..) => {
                self.word(ty.spelled(&self.program.enums).split('<').next());
                self.all(ty.parts(), Self::ty);
            }
            _ => self.word(ty.spelled(&[])),
        }
    }

    fn variables(&mut self, all: &[Variable]) {
        self.all(all, |this, variable| this.ty(&variable.ty));
    }

    fn expr(&mut self, Expr { ty, kind, operands }: &Expr) {
        match (kind, self.event) {
            (ExprKind::Const(value), _) => {
                let mut bytes = Vec::new();
                value.put(ty, &mut bytes);
                self.word(bytes);
            }
            (ExprKind::Read(Slot::Field(at)), Some(event)) => self.word(&self.program.events[event.0].fields[*at].name),
            (ExprKind::Quantified(quantifier, _), _) => self.word(quantifier),
            (ExprKind::Within(bounds), _) => self.ty(bounds),
            (other, _) => self.word(other),
        }
        self.ty(ty);
        self.all(operands, Self::expr);
    }

    fn block(&mut self, block: &[Stmt]) {
        self.all(block, |this, statement| {
            match statement {
                Stmt::Let(..) => this.word("let"),
                Stmt::Assign { slot, path, change } => {
                    let path = path.iter().map(|step| if let Access::Part(at) = step { Some(at) } else { None });
                    this.word((slot, path.collect::<Vec<_>>(), change.with(())));
                }
                Stmt::If(branches, otherwise) => {
                    this.all(branches.iter().map(|it| &it.1[..]).chain([&otherwise[..]]), Self::block)
                }
                Stmt::For(_, _, body) => this.all([&body[..]], Self::block),
                Stmt::Fail(..) => return this.word("fail"),
                Stmt::Move(target) => this.word(target),
                Stmt::Refuse(state) => this.word(state),
                Stmt::Send(..) => unreachable!("only a process sends"),
            }
            this.all(statement.exprs(), Self::expr);
        });
    }

    fn automaton(&mut self, Automaton { registers, states, edges, .. }: &Automaton) {
        self.variables(registers);
        self.all(states, |this, state| this.word((&state.live, state.is_accepting, state.must_leave)));
        self.all(edges, |this, edge| {
            this.word((edge.from, edge.to));
            match &edge.on {
                On::Event(event) => this.event(*event),
                On::Timeout(after) => this.expr(after),
                _ => this.word("end"),
            }
            this.all(&edge.guard, Self::expr);
            this.block(&edge.body);
        });
    }

    fn probe(&mut self, probe: &Probe) {
        self.word(probe.clause);
        self.event(probe.event);
        self.all(probe.filter.iter().chain(&probe.lookup.test), Self::expr);
    }

    fn sentence(&mut self, sentence: &Sentence) {
        self.word((sentence.kind, &sentence.bound, sentence.is_each));
        self.all([&sentence.trigger].into_iter().chain(&sentence.consequent), Self::automaton);
        self.all(&sentence.obligations.probes, Self::probe);
        self.all(&sentence.history, |this, fact| {
            this.word(fact.clause);
            this.event(fact.event);
            this.all([&fact.filter, &fact.values, &fact.lookup.test], |this, exprs| this.all(exprs, Self::expr));
            this.all(&fact.revocations, Self::probe);
        });
        self.all([&sentence.duration, &sentence.count], |this, bound| this.all(bound, Self::expr));
        self.all(&sentence.window, |this, window| {
            this.word(&window.aggregates);
            this.all(&window.samples, |this, (event, values)| (this.event(*event), this.all(values, Self::expr)).0);
            this.expr(&window.condition);
        });
    }

    fn part(&mut self, part: &Part) {
        let (events, mut routes) = (&self.program.events, Vec::from_iter(&part.routes));
        routes.sort_by_key(|route| &events[route.event.0].name);
        self.all(routes, |this, route| {
            this.event(route.event);
            this.word(route.only_creates);
            this.all(route.ways.iter().flat_map(|way| &way.0), |this, value| this.all(value, Self::expr));
        });
        match &part.kind {
            PartKind::Sentence(sentence) => self.sentence(sentence),
            PartKind::Machine(machine) => {
                let first = machine.first.iter().zip(&machine.automaton.registers);
                self.all(first, |this, (value, it)| this.expr(&Expr::constant(it.ty.clone(), value.clone())));
                self.word(machine.named.iter().map(|event| &events[event.0].name).collect::<BTreeSet<_>>());
                self.block(&machine.setup);
                self.automaton(&machine.automaton);
            }
        }
    }
}
