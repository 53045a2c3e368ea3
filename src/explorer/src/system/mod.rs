//! A model made ready for one search: its instances, the queues between them, and what is to be checked.

mod abstraction;
mod checks;
mod flow;
mod mock;
mod notes;
mod order;
pub mod other;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

pub use checks::{Check, Subject, remembers};
use tracemon_compiler::automata::{
    Datum, Edge, Enum, EventId, Expr, ExprKind, Logic, On, Process, Quantifier, Question, Slot, Stmt, Type, Variable,
};
use tracemon_compiler::{Program, Sources, eval};

use super::Scope;
use super::domain::Domain;
use super::found::Place;
use super::state::wire::MAX_EDGES;

const MAX_INSTANCES: usize = 10_000;

/// The instances of one process.
pub struct Family {
    pub arguments: Domain,
    /// The number of the first among all instances.
    pub first: usize,
    pub is_mock: bool,
    pub place: Place,
}

pub struct Instance {
    pub process: usize,
    /// Its number among those of its process.
    pub number: usize,
    pub arguments: Vec<Datum>,
    /// One of its arguments is `other`, so it has no state and no queues.
    pub is_abstract: bool,
    /// The queues that it takes from: a channel, and a pair in that.
    pub inbox: Vec<(usize, usize)>,
}

/// The queues from the instances of one process to those of another.
pub struct Channel {
    pub from: usize,
    pub to: usize,
    pub events: Vec<EventId>,
    /// Each queue's receiver and sender, by their numbers within their processes, in order.
    pub pairs: Vec<(usize, usize)>,
}

pub struct System {
    pub program: Program,
    pub families: Vec<Family>,
    pub instances: Vec<Instance>,
    pub channels: Vec<Channel>,
    pub checks: Vec<Check>,
    /// The sentences and machines that watch the events: a rule, and a part of it.
    pub parts: Vec<(usize, usize)>,
    /// For each event, whether one of those parts sees it.
    pub is_watched: Vec<bool>,
    /// For each feature, its choices of arguments and where they start in `is_on`.
    pub features: Vec<(Domain, usize)>,
    pub is_on: Vec<bool>,
    /// The symmetric values that the features which are on name, each with its enum.
    pub named: BTreeSet<(usize, i64)>,
    /// Only the checks that `--for-any` can prove are looked at.
    pub is_proof: bool,
    pub other: Option<other::Other>,
    /// For each event, whether a log that is held to the model has it. No queue is then too short for it.
    pub is_logged: Vec<bool>,
    /// The enums with a log's own names for symmetric values, once those are wanted.
    pub spellings: OnceLock<Vec<Enum>>,
    /// The path of each source file.
    paths: Vec<String>,
}

impl System {
    pub fn new(program: Program, sources: &Sources, scope: &Scope) -> Result<Self, String> {
        let (families, instances, channels, checks, parts, features, is_on, named, other) = Default::default();
        let is_watched = vec![false; program.events.len()];
        let is_logged = scope.is_logged.clone().unwrap_or(is_watched.clone());
        let mut system = Self {
            program,
            families,
            instances,
            channels,
            checks,
            parts,
            is_watched,
            features,
            is_on,
            named,
            is_proof: scope.is_proof,
            other,
            is_logged,
            spellings: OnceLock::new(),
            paths: sources.files.iter().map(|file| file.path.clone()).collect(),
        };
        system.add_instances(sources)?;
        system.add_features();
        system.add_checks(sources, scope)?;
        if let Some(only) = &scope.only {
            mock::keep_only(&mut system, only, sources)?;
        }
        if scope.is_proof {
            other::keep_provable(&mut system);
        }
        system.watch();
        other::abstract_away(&mut system, sources)?;
        order::shuffle_loops(&mut system);
        system.add_channels();
        Ok(system)
    }

    /// The processes alone, without what could be checked of them.
    pub fn unchecked(mut program: Program, sources: &Sources, scope: &Scope) -> Result<Self, String> {
        program.rules.clear();
        program.model.properties.clear();
        let states = program.model.processes.iter_mut().flat_map(|process| &mut process.automaton.states);
        states.for_each(|state| state.must_leave = false);
        Self::new(program, sources, scope)
    }

    /// The enums by which values are shown to a person.
    pub fn shown_enums(&self) -> &[Enum] {
        self.spellings.get().unwrap_or(&self.program.enums)
    }

    /// The first edge of the handler that this edge of a process comes from.
    pub fn handler_of(&self, process: usize, edge: usize) -> usize {
        let handlers = &self.process(process).handlers;
        edge - handlers[..edge].iter().rev().take_while(|handler| **handler == handlers[edge]).count()
    }

    /// Each handler that could make a step: its process and its first edge. Constants and features may switch one off.
    pub fn handlers(&self) -> BTreeSet<(usize, usize)> {
        let edges = (0..self.families.len())
            .flat_map(|at| self.process(at).automaton.edges.iter().enumerate().map(move |edge| (at, edge)));
        let edges = edges.filter(|(_, (_, edge))| !matches!(edge.on, On::Defer(_)) && !self.is_switched_off(edge));
        edges.map(|(process, (edge, _))| (process, self.handler_of(process, edge))).collect()
    }

    /// Whether constants or features make the guard of `edge` false in every state. Such a handler is meant not to run.
    pub fn is_switched_off(&self, edge: &Edge) -> bool {
        edge.guard.iter().any(|condition| self.is_always(condition, false))
    }

    /// Whether the constants and the features that are on are enough to give `condition` this `truth`.
    fn is_always(&self, condition: &Expr, truth: bool) -> bool {
        let (operands, has_it) = (&condition.operands, |operand: &Expr| self.is_always(operand, truth));
        match condition.kind {
            ExprKind::Const(ref value) => *value == truth.into(),
            ExprKind::Ask(Question::IsOn(feature)) => {
                let is_on = self.program.model.switches.iter().any(|switch| switch.feature == feature);
                is_on == truth && (!is_on || operands.is_empty())
            }
            ExprKind::Not => self.is_always(&operands[0], !truth),
            ExprKind::Logic(logic) if (logic == Logic::And) == truth => operands.iter().all(has_it),
            ExprKind::Logic(_) => operands.iter().any(has_it),
            ExprKind::If => operands[1..].iter().all(has_it),
            ExprKind::Quantified(Quantifier::Let, _) => has_it(&operands[1]),
            ExprKind::Quantified(Quantifier::All, _) => truth && has_it(&operands[1]),
            ExprKind::Quantified(Quantifier::Some, _) => !truth && has_it(&operands[1]),
            _ => false,
        }
    }

    /// A message, after the file and the line that it is about.
    pub fn located(&self, place: Place, message: impl std::fmt::Display) -> String {
        format!("{}:{}: {message}", self.paths[place.file as usize], place.line)
    }

    /// The instance that sends to the queue of this pair in this channel.
    pub fn sender(&self, (channel, pair): (usize, usize)) -> usize {
        self.families[self.channels[channel].from].first + self.channels[channel].pairs[pair].1
    }

    /// The channel and the pair of the queue between two instances, if there is one.
    pub fn queue(&self, from: usize, to: usize) -> Option<(usize, usize)> {
        let [from, to] = [from, to].map(|instance| &self.instances[instance]);
        let channel = self.channel(from.process, to.process)?;
        Some((channel, self.channels[channel].pairs.binary_search(&(to.number, from.number)).ok()?))
    }

    pub fn process(&self, at: usize) -> &Process {
        &self.program.model.processes[at]
    }

    pub fn process_of(&self, instance: usize) -> &Process {
        self.process(self.instances[instance].process)
    }

    /// Every statement in the handlers of a process.
    pub fn statements(&self, at: usize) -> Vec<&Stmt> {
        self.process(at).automaton.edges.iter().flat_map(|edge| Stmt::all(&edge.body)).collect()
    }

    /// What a handler reads as its fields.
    pub fn fields<'s>(&'s self, on: &'s On) -> &'s [Variable] {
        match on {
            On::Event(event) | On::Defer(event) => &self.program.events[event.0].fields,
            On::Do(_, parameters, _) => parameters,
            On::Timeout(_) | On::End => &[],
        }
    }

    pub fn instance(&self, process: usize, arguments: &[Datum]) -> Option<usize> {
        let family = &self.families[process];
        Some(family.first + family.arguments.rank_of(arguments)?)
    }

    /// As in `Seller(0)`.
    pub fn name(&self, process: usize, arguments: &[Datum]) -> String {
        let Process { name, parameters, .. } = self.process(process);
        let shown = |(value, each): (&Datum, &Variable)| value.shown(&each.ty, self.shown_enums()).to_string();
        let arguments: Vec<String> = arguments.iter().zip(parameters).map(shown).collect();
        if arguments.is_empty() { name.clone() } else { format!("{name}({})", arguments.join(", ")) }
    }

    pub fn name_of(&self, instance: usize) -> String {
        self.name(self.instances[instance].process, &self.instances[instance].arguments)
    }

    pub fn channel(&self, from: usize, to: usize) -> Option<usize> {
        self.channels.binary_search_by_key(&(to, from), |channel| (channel.to, channel.from)).ok()
    }

    fn add_instances(&mut self, sources: &Sources) -> Result<(), String> {
        for (process, source) in self.program.model.processes.iter().enumerate() {
            let domain = Domain::of_parameters(&source.parameters, &self.program.enums, false);
            let (first, place) = (self.instances.len(), Place::of(source.span, sources));
            self.families.push(Family { arguments: domain.clone(), first, is_mock: false, place });
            let instance = |number| Instance {
                process,
                number,
                arguments: domain.parts(number).to_vec(),
                is_abstract: false,
                inbox: Vec::new(),
            };
            self.instances.extend((0..domain.size()).map(instance));
            if self.instances.len() > MAX_INSTANCES {
                return Err(self.located(place, format!("a model may run at most {MAX_INSTANCES} processes in all")));
            } else if source.automaton.edges.len() >= MAX_EDGES {
                return Err(self.located(place, format!("a process must have fewer than {MAX_EDGES} handlers")));
            }
        }
        Ok(())
    }

    fn add_features(&mut self) {
        let (model, enums) = (&self.program.model, &self.program.enums);
        for feature in &model.features {
            let domain = Domain::of_parameters(&feature.parameters, enums, true);
            let start = self.is_on.len();
            self.is_on.resize(start + domain.size(), false);
            self.features.push((domain, start));
        }
        for switch in &model.switches {
            let (domain, start) = &self.features[switch.feature.0];
            self.is_on[start + domain.rank_of(&switch.arguments).expect("checked arguments")] = true;
            let symmetric = domain.axes.iter().zip(&switch.arguments);
            self.named.extend(symmetric.filter_map(|(axis, value)| Some((axis.symmetric?.0, value.int()))));
        }
    }

    /// There is a queue wherever a `send` could put a message. Where symmetric processes take part they are all there,
    /// so that a renaming finds them at even distances.
    fn add_channels(&mut self) {
        type Sends<'s> = Vec<(EventId, &'s [Expr])>;
        let mut sends: BTreeMap<(usize, usize), Sends> = BTreeMap::new();
        for from in 0..self.families.len() {
            for statement in self.statements(from) {
                if let Stmt::Send(event, _, Some((to, arguments))) = statement {
                    sends.entry((to.0, from)).or_default().push((*event, arguments));
                }
            }
        }
        let channel = |((to, from), sends): ((usize, usize), Sends)| {
            let [senders, receivers] = [from, to].map(|process| &self.families[process].arguments);
            let is_symmetric = senders.axes.iter().chain(&receivers.axes).any(|axis| axis.symmetric.is_some());
            let mut pairs = BTreeSet::new();
            for sender in 0..senders.size() {
                if is_symmetric || sends.iter().any(|send| send.1.iter().any(varies)) {
                    pairs.extend((0..receivers.size()).map(|receiver| (receiver, sender)));
                    continue;
                }
                let key = senders.parts(sender);
                let address =
                    |exprs: &[Expr]| exprs.iter().map(|each| eval::once(each, &key).ok()).collect::<Option<Vec<_>>>();
                pairs.extend(sends.iter().filter_map(|send| Some((receivers.rank_of(&address(send.1)?)?, sender))));
            }
            let events: BTreeSet<EventId> = sends.iter().map(|send| send.0).collect();
            Channel { from, to, events: events.into_iter().collect(), pairs: pairs.into_iter().collect() }
        };
        self.channels = sends.into_iter().map(channel).collect();
        for (number, channel) in self.channels.iter().enumerate() {
            for (pair, &(receiver, _)) in channel.pairs.iter().enumerate() {
                self.instances[self.families[channel.to].first + receiver].inbox.push((number, pair));
            }
        }
    }
}

/// Whether an expression depends on more than the parameters of its process or feature.
pub fn varies(expr: &Expr) -> bool {
    expr.asks(|_| true) || expr.reads(|slot| !matches!(slot, Slot::Key(_)))
}

/// The type that a place was declared with, which knows its ranges; or else the expression's.
fn declared(expr: &Expr, registers: &[Variable], fields: &[Variable]) -> Type {
    let outer = || declared(&expr.operands[0], registers, fields);
    match &expr.kind {
        ExprKind::Read(Slot::Register(at)) => registers[*at].ty.clone(),
        ExprKind::Read(Slot::Field(at)) => fields[*at].ty.clone(),
        ExprKind::Within(ty) => ty.clone(),
        ExprKind::Index | ExprKind::Part(_) => match (outer(), &expr.kind) {
            (Type::Tuple(parts), ExprKind::Part(at)) => parts[*at].clone(),
            (Type::Map(_, value) | Type::List(value), _) => *value,
            _ => expr.ty.clone(),
        },
        _ => expr.ty.clone(),
    }
}
