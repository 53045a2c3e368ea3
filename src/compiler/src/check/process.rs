//! Processes, the variables that they share, and `send`.

use super::Checker;
use super::atom::AtomContext;
use super::globals::Global;
use super::rule::MAX_NAMES;
use super::scope::{Role, Scope, ScopeKind};
use crate::automata::{Automaton, Expr, Handler, Process, ProcessId, Slot, Stmt, Type, Variable};
use crate::source::Span;
use crate::syntax::{self, Atom, Declaration, DeclarationKind};

/// The most choices of arguments for a process, and for a `do` or a feature.
const MAX_INSTANCES: u128 = 1000;
pub const MAX_CHOICES: u128 = 100_000;
const MAX_QUEUE: i64 = 1000;

impl<'a> Checker<'a> {
    /// Everything of a model but its features' rules.
    pub fn check_model(&mut self) {
        let (mut shared, mut processes) = (Vec::new(), Vec::new());
        for declaration in self.declarations {
            match &declaration.kind {
                DeclarationKind::Shared(variable) => shared.push(variable),
                DeclarationKind::Feature(feature) => self.declare_feature(feature, declaration),
                DeclarationKind::Process(process) => {
                    self.declare_process(process, declaration);
                    processes.push(process);
                }
                _ => {}
            }
        }
        self.scope = Scope { kind: ScopeKind::Process, ..Scope::default() };
        (self.program.model.shared, self.program.model.setup) = self.variables(shared.iter().copied(), 0);
        let in_scope = std::mem::take(&mut self.scope.names);
        for (at, process) in processes.into_iter().enumerate() {
            self.scope = Scope { kind: ScopeKind::Process, names: in_scope.clone(), ..Scope::default() };
            let own = process.parameters.iter().map(|each| &each.name);
            let variables = shared.iter().copied().chain(&process.machine.variables).map(|each| &each.name);
            self.refuse_repeats(variables.chain(own), "name");
            self.with_definitions(&process.machine, |this| this.define_process(process, at));
        }
        super::sender::address_replies(&mut self.program.model.processes);
        self.check_properties(&in_scope);
    }

    /// The registers from `start` on, and what gives them their first values. One with an error has no type.
    fn variables<'v>(
        &mut self,
        sources: impl IntoIterator<Item = &'v syntax::Variable>,
        start: usize,
    ) -> (Vec<Variable>, Vec<Stmt>) {
        let (mut variables, mut setup) = (Vec::new(), Vec::new());
        for (source, at) in sources.into_iter().zip(start..) {
            let (mut computed, unknown) = (Vec::new(), Variable { name: source.name.text.clone(), ty: Type::Unknown });
            let (variable, first) =
                self.declare_variable(source, at, &mut computed).unwrap_or((unknown, Default::default()));
            let constant = || Stmt::set(Slot::Register(at), Expr::constant(variable.ty.plain(), first));
            setup.push(computed.pop().unwrap_or_else(constant));
            variables.push(variable);
        }
        (variables, setup)
    }

    /// The parameters of a process, a `do` or a feature. One with an error has no type.
    pub fn parameters(&mut self, sources: &[syntax::Field], most: u128) -> Vec<Variable> {
        self.refuse_repeats(sources.iter().map(|source| &source.name), "parameter");
        let mut count = 1_u128;
        let mut parameter = |this: &mut Self, syntax::Field { name, ty, .. }: &syntax::Field| {
            let ty = ty.as_ref().map_or(Some(Type::Str), |ty| this.ty(ty))?;
            let Some(choices) = ty.choices(&this.program.enums) else {
                let help = "a parameter is a range, an enum, a symmetric type or a bool";
                let (why, help) = match super::choice::values_of(&ty, &this.program.enums) {
                    Some(_) => {
                        ("is no single value", format!("{help}; give each part or member a parameter of its own"))
                    }
                    None => ("has too many values to try", help.into()),
                };
                return this.fail(name.span, format!("`{}` is {}, which {why}", name.text, this.spelled(&ty)), help);
            };
            count *= u128::from(choices.end().abs_diff(*choices.start())) + 1;
            if count > most {
                count = 1;
                let message = format!("these parameters have more than the limit of {most} choices");
                return this.fail(name.span, message, "begin with a small model: most faults show with two or three");
            }
            Some(ty)
        };
        let typed = |source: &syntax::Field| Variable {
            name: source.name.text.clone(),
            ty: parameter(self, source).unwrap_or(Type::Unknown),
        };
        sources.iter().map(typed).collect()
    }

    pub fn bind_parameters(&mut self, sources: &[syntax::Field], parameters: &[Variable], slot: fn(usize) -> Slot) {
        for (at, (source, Variable { ty, .. })) in sources.iter().zip(parameters).enumerate() {
            self.refuse_hiding(&source.name);
            let role = if slot(at) == Slot::Key(at) { Role::Key } else { Role::Loop };
            self.bind(&source.name, (*ty != Type::Unknown).then(|| Expr::read(ty, slot(at))), role);
        }
    }

    fn declare_process(&mut self, source: &syntax::Process, declaration: &Declaration) {
        let machine = &source.machine;
        let mut states = self.states(machine);
        states[0].is_accepting |= machine.states.is_empty();
        let queue =
            source.queue.as_ref().and_then(|room| self.positive_constant(room, MAX_QUEUE, "the room in a queue"));
        let process = Process {
            name: machine.name.text.clone(),
            doc: declaration.doc.clone(),
            span: declaration.span,
            parameters: self.parameters(&source.parameters, MAX_INSTANCES),
            queue,
            network: source.network,
            automaton: Automaton { states, ..Automaton::default() },
            has_states: !machine.states.is_empty(),
            setup: Vec::new(),
            handlers: Vec::new(),
            state_spans: machine.states.iter().map(|state| state.name.span).collect(),
        };
        self.program.model.processes.push(process);
    }

    fn define_process(&mut self, source: &syntax::Process, at: usize) -> Option<()> {
        let machine = &source.machine;
        let parameters = self.program.model.processes[at].parameters.clone();
        self.bind_parameters(&source.parameters, &parameters, Slot::Key);
        let shared = self.program.model.shared.clone();
        let (own, setup) = self.variables(&machine.variables, shared.len());
        let process = &mut self.program.model.processes[at];
        (process.automaton.registers, process.setup) = ([shared, own].concat(), setup);

        self.refuse_misplaced_in_process(machine)?;
        for (state, source) in machine.states.iter().enumerate() {
            let Some(parts) = &source.message else { continue };
            let outer = std::mem::take(&mut self.scope.names);
            self.scope.hidden =
                outer.iter().map(|it| (it.clone(), "in each state, but this message is about a whole run")).collect();
            let message = self.message(parts);
            (self.scope.names, self.scope.hidden) = (outer, Vec::new());
            self.program.model.processes[at].automaton.states[state].message = message;
        }
        let named: Vec<&Atom> = machine.handlers.iter().flat_map(syntax::Handler::atoms).collect();
        let key = self.key_of(&machine.name, &[], &named)?;
        let routes = self.routes(&key, &self.seen_events(&named, false), &named);
        let edges =
            self.handlers(machine, AtomContext { key: &key, routes: &routes, is_probe: false, shows_names: false })?;
        let process = &mut self.program.model.processes[at];
        let handlers = machine.handlers.iter().map(|&syntax::Handler { span, fairness, is_stale, .. }| Handler {
            span,
            fairness,
            is_stale,
        });
        process.handlers = edges.iter().zip(handlers).flat_map(|(edges, handler)| vec![handler; edges.len()]).collect();
        process.automaton.edges = edges.concat();
        Some(())
    }

    fn refuse_misplaced_in_process(&mut self, machine: &syntax::Rule) -> Option<()> {
        if machine.states.len().max(machine.variables.len()) > MAX_NAMES {
            let message = format!("a process may have at most {MAX_NAMES} states, and as many variables");
            return self.fail(machine.name.span, message, "keep what they tell apart in a number or a map");
        }
        let checked = self.each(&machine.handlers, |this, handler| match &handler.on {
            syntax::On::Timeout(..) => this.fail(
                handler.span,
                "a model has no clock",
                "`do give_up` can happen at any time, as a timeout could",
            ),
            syntax::On::End(_) => {
                this.fail(handler.span, "a process has no `on end`", "mark the states in which it may stop as `final`")
            }
            _ => Some(()),
        });
        checked.map(drop)
    }

    pub fn send(&mut self, message: &Atom, to: Option<&syntax::Expr>, span: Span) -> Option<Stmt> {
        if self.scope.kind != ScopeKind::Process {
            return self.fail(span, "only a process can send or emit", "a rule watches events; it can `fail`");
        }
        let to =
            to.map(|to| if self.is_sender(to) { Some((super::sender::SENDER, Vec::new())) } else { self.instance(to) });
        self.global(&message.event, "event", |global| matches!(global, Global::Event(_)))?;
        let event = self.event_of(message)?;
        let (all, own) = (self.program.events[event.0].fields.clone(), self.program.message_fields(event));
        let wanted: Vec<Variable> = own.iter().map(|&at| all[at].clone()).collect();
        let given: Vec<_> = message.arguments.iter().map(|(name, value)| (name.clone(), value.as_ref())).collect();
        let mut values = self.by_name(&message.event, &wanted, &given, "field")?.into_iter();
        let field = |(at, Variable { ty, .. }): (usize, &Variable)| match own.contains(&at) {
            true => values.next().map(|value| value.within(ty)),
            false => Some(Expr::constant(ty.plain(), ty.first_value())),
        };
        let fields = all.iter().enumerate().map(field).collect::<Option<_>>()?;
        Some(Stmt::Send(event, fields, to.map_or(Some(None), |to| to.map(Some))?))
    }

    pub fn process_named(&self, source: &syntax::Expr) -> Option<ProcessId> {
        let (name, _) = source.as_call()?;
        match (self.globals.get(&name.text), self.scope.find(&name.text)) {
            (Some(Global::Process(id)), None) => Some(*id),
            _ => None,
        }
    }

    /// A process, and the arguments that say which one.
    pub fn instance(&mut self, source: &syntax::Expr) -> Option<(ProcessId, Vec<Expr>)> {
        let Some((name, arguments)) = source.as_call() else {
            return self.fail(source.span, "this is no process", "a tuple's parts are `.0`, `.1` and so on");
        };
        if self.is_built_in(source, "sender") {
            return self.fail(source.span, "there is no `sender` here", "only a handler that takes a message has one");
        }
        let Global::Process(id) = self.global(&name, "process", |global| matches!(global, Global::Process(_)))? else {
            return None;
        };
        let parameters = self.program.model.processes.get(id.0)?.parameters.clone();
        if parameters.len() != arguments.len() {
            let names: Vec<&str> = parameters.iter().map(|each| each.name.as_str()).collect();
            let usage = if names.is_empty() {
                name.text.clone()
            } else {
                format!(
                    "{}({})",
                    name.text,
                    names.iter().map(|name| name.to_uppercase()).collect::<Vec<_>>().join(", ")
                )
            };
            return self.fail(
                source.span,
                format!("this does not say which `{}`", name.text),
                format!("write `{usage}`{}", if names.is_empty() { "" } else { ", with a value for each parameter" }),
            );
        }
        let arguments = self.each(arguments.iter().zip(&parameters), |this, (argument, Variable { ty, .. })| {
            (*ty != Type::Unknown).then(|| this.typed(argument, ty))?
        });
        Some((id, arguments?))
    }
}
