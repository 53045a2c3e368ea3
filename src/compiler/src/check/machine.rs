//! Machines: variables, states and handlers.

use std::collections::{BTreeSet, HashSet};

use super::Checker;
use super::atom::AtomContext;
use super::key::{Key, key_parts};
use super::names::declared;
use super::scope::{Role, ScopeKind};
use crate::automata::construct::MAX_EDGES;
use crate::automata::{
    Automaton, Datum, Edge, EventId, Expr, Footprint, Function, Machine, On, Part, PartKind, Slot, State, StateId,
    Stmt, Target, Type, Variable,
};
use crate::source::Span;
use crate::syntax::{self, Atom, Handler, Name, Rule, StmtKind};

impl Checker<'_> {
    pub fn machine(&mut self, rule: &Rule, key: &Key, span: Span) -> Option<Part> {
        let all_atoms: Vec<&Atom> = rule.handlers.iter().flat_map(Handler::atoms).collect();
        let seen_events = self.seen_events(&all_atoms, false);
        let routes = self.routes(key, &seen_events, &all_atoms);
        let context = AtomContext { key, routes: &routes, is_probe: false, shows_names: false };

        self.refuse_repeats(rule.key.iter().chain(rule.variables.iter().map(|variable| &variable.name)), "name");

        let mut setup = Vec::new();
        self.scope.has_clock = false;
        let variables = self
            .each(rule.variables.iter().enumerate(), |this, (at, each)| this.declare_variable(each, at, &mut setup));
        self.scope.has_clock = true;
        let edges = self.handlers(rule, context);
        let (registers, first) = variables?.into_iter().unzip();
        let mut automaton = Automaton { registers, states: self.states(rule), edges: edges?.concat() };
        for (state, source) in automaton.states.iter_mut().zip(&rule.states) {
            state.message = source.message.as_ref().and_then(|parts| self.else_message(parts));
        }
        self.add_refusals(rule, &mut automaton)?;
        self.warn_of_unreached(rule, &automaton);

        let has_states = !rule.states.is_empty();
        let waits = automaton.edges.iter().any(|edge| edge.leaves(StateId(0)) && edge.event().is_none());
        // Nothing could tell that a machine without states or key had been forgotten.
        let rests = !waits && !automaton.states[0].must_leave && (has_states || !rule.key.is_empty());
        let machine =
            Machine { automaton, has_states, first, setup, named: seen_events.named.into_iter().collect(), rests };
        let (site, key_parts) = (self.site(span), key_parts(&routes));
        Some(Part { site, span, routes, key_parts, keeps_instances: false, kind: PartKind::Machine(machine) })
    }

    /// The edges of each handler.
    pub fn handlers(&mut self, rule: &Rule, context: AtomContext) -> Option<Vec<Vec<Edge>>> {
        self.refuse_repeats(rule.states.iter().map(|state| &state.name), "state");
        rule.states.iter().for_each(|state| self.refuse_reserved(&state.name, "state"));
        self.scope.states = Some(rule.states.iter().map(|state| state.name.clone()).collect());
        self.each(&rule.handlers, |this, handler| {
            this.scope.has_sender = this.scope.kind == ScopeKind::Process && !handler.atoms().is_empty();
            this.with_bound_names(|this| this.handler(handler, context))
        })
    }

    /// A first value that is no constant goes to `setup`.
    pub fn declare_variable(
        &mut self,
        source: &syntax::Variable,
        at: usize,
        setup: &mut Vec<Stmt>,
    ) -> Option<(Variable, Datum)> {
        if self.scope.find(&source.name.text).is_none() {
            self.refuse_hiding(&source.name);
        }
        let ty = self.ty(&source.ty);
        let given = source.first.as_ref().zip(ty.as_ref()).map(|(first, ty)| (self.first_value(first, ty), first.span));
        let read = ty.as_ref().map(|ty| Expr::read(ty, Slot::Register(at)));
        self.bind(&source.name, read, Role::Var(ty.clone().unwrap_or(Type::Unknown)));
        let ty = ty?;
        let first = match given {
            Some((Some(value), span)) if value.as_constant().is_some() => self.stored_constant(value, &ty, span)?,
            Some((value, _)) => {
                setup.push(Stmt::set(Slot::Register(at), value?.within(&ty)));
                ty.first_value()
            }
            None => ty.first_value(),
        };
        Some((Variable { name: source.name.text.clone(), ty }, first))
    }

    /// For a map, `source` is the value of every key.
    fn first_value(&mut self, source: &syntax::Expr, ty: &Type) -> Option<Expr> {
        if self.scope.kind == ScopeKind::Process && self.is_built_in(source, "any") {
            return self.any_value(ty, source.span);
        }
        let Type::Map(_, value) = ty else { return self.typed(source, ty) };
        Some(Expr::call(ty.plain(), Function::Everywhere, [self.first_value(source, value)?]).folded())
    }

    pub fn states(&self, rule: &Rule) -> Vec<State> {
        let state = |(at, source): (usize, &syntax::State)| {
            let applies = |handler: &&Handler| handler.state.is_none_or(|state| state == at);
            let is_welcome =
                |handler: &&Handler| !handler.body.iter().any(|each| matches!(each.kind, StmtKind::Fail(_)));
            let expected =
                rule.handlers.iter().filter(applies).filter(is_welcome).filter_map(|handler| match &handler.on {
                    syntax::On::Event(pattern) => Some(Expr::text(&self.sources.condensed(pattern.span))),
                    _ => None,
                });
            let (name, site) = (source.name.text.clone(), self.site(source.name.span));
            State {
                name,
                site,
                must_leave: source.must_leave,
                is_accepting: source.is_final,
                expected: expected.collect(),
                ..State::default()
            }
        };
        let only = rule.states.is_empty().then(|| State { name: "Running".into(), ..State::default() });
        rule.states.iter().enumerate().map(state).chain(only).collect()
    }

    fn handler(&mut self, handler: &Handler, context: AtomContext) -> Option<Vec<Edge>> {
        let to = handler.target.as_ref().map_or(Some(Target::Stay), |name| self.target(name));
        let (from, site) = (handler.state.map(StateId), self.site(handler.span));
        let edge = |this: &mut Self, on, guard| {
            let (mut body, mut to) = (this.block(&handler.body)?, to?);
            if to != Target::Stay && Footprint::of(&body).moves {
                body.insert(0, Stmt::Move(std::mem::replace(&mut to, Target::Stay)));
            }
            Some(Edge { from, on, guard, body, to, site })
        };
        let (on, condition) = match &handler.on {
            syntax::On::Event(pattern) | syntax::On::Defer(pattern) => {
                if let [atom] = pattern.atoms()[..] {
                    self.refer(&atom.event, |_| declared([], &["timeout", "end"]));
                }
                let on = if matches!(handler.on, syntax::On::Defer(_)) { On::Defer } else { On::Event };
                let (letters, names): (Vec<_>, Vec<_>) = self.single(pattern, context)?.into_iter().unzip();
                let common = self.scope.common(&names);
                // The block is lowered once for each event, since each has its fields in its own places.
                let each_event = letters.into_iter().zip(names).map(|(letter, mut names)| {
                    names.retain(|name| common.iter().any(|shared| shared.name == name.name));
                    self.scoped(|this| {
                        this.scope.names.extend(names);
                        edge(this, on(letter.event), letter.guard)
                    })
                });
                return each_event.collect();
            }
            syntax::On::Timeout(duration, condition) => (On::Timeout(self.duration(duration)?), condition),
            syntax::On::Do(name, parameters, condition) => (self.action(name, parameters)?, condition),
            syntax::On::End(condition) => (On::End, condition),
        };
        let guard = self.each(condition, Self::condition)?;
        Some(vec![edge(self, on, guard)?])
    }

    pub fn target(&mut self, name: &Name) -> Option<Target> {
        let Some(all) = self.scope.states.clone() else {
            return self.fail(
                name.span,
                "there is no state to leave here",
                "declare the function inside the rule or the process",
            );
        };
        self.refer(name, |_| declared(&all, &["end"]));
        if name.text == "end" && self.scope.kind == ScopeKind::Process {
            return self.fail(name.span, "a process does not end", "move to a state that is marked `final`");
        }
        let states = || all.iter().map(|state| state.text.as_str());
        let target = states().position(|state| state == name.text).map(|at| Target::State(StateId(at)));
        let target = target.or((name.text == "end").then_some(Target::End));
        if target.is_none() {
            self.error(name.span, format!("there is no state `{}`", name.text))
                .suggest(&name.text, states().chain(["end"]));
        }
        target
    }

    /// Gives each state a last edge for each event that some state names and that its handlers may not take.
    fn add_refusals(&mut self, rule: &Rule, automaton: &mut Automaton) -> Option<()> {
        let in_states = rule.handlers.iter().filter(|handler| handler.state.is_some()).flat_map(Handler::atoms);
        let named: BTreeSet<EventId> = in_states.filter_map(|atom| self.event_of(atom)).collect();
        if automaton.edges.len() + rule.states.len() * named.len() > MAX_EDGES {
            let message = format!("this machine is larger than the limit of {MAX_EDGES} edges");
            let help = "each state has an edge for each event that a state names; count with a `var`";
            return self.fail(rule.name.span, message, help);
        }
        let certain = automaton.edges.iter().filter(|edge| edge.guard.is_empty());
        let taken: BTreeSet<_> = certain.filter_map(|edge| Some((edge.from, edge.event()?))).collect();
        for (at, state) in automaton.states.iter().enumerate() {
            let from = Some(StateId(at));
            for &event in
                named.iter().filter(|&&event| !taken.contains(&(from, event)) && !taken.contains(&(None, event)))
            {
                let (on, body) = (On::Event(event), vec![Stmt::Refuse(StateId(at))]);
                automaton.edges.push(Edge { from, on, guard: Vec::new(), body, to: Target::Stay, site: state.site });
            }
        }
        Some(())
    }

    fn warn_of_unreached(&mut self, rule: &Rule, automaton: &Automaton) {
        let targets: HashSet<Target> = automaton.edges.iter().flat_map(Edge::targets).collect();
        for (_, state) in
            rule.states.iter().enumerate().skip(1).filter(|it| !targets.contains(&Target::State(StateId(it.0))))
        {
            let warning =
                self.diagnostics.warning(state.name.span, format!("no handler leads to `{}`", state.name.text));
            warning.help("an instance starts in the first state, and moves with `-> STATE`");
        }
    }
}
