//! Puts a run into words.

use std::collections::BTreeSet;

use tracemon_compiler::automata::{Claim, Datum, EventId, On, Question, Stmt, Target, Type, Variable};
use tracemon_runtime::rules::replay::Replayed;

use super::Fault;
use super::block::Effect;
use super::interpreter::{Fate, Transition, Trigger};
use super::replay::{Replay, Witness};
use crate::found::{Cause, Changed, Finding, Heading, Kind, Message, Step};
use crate::reduce::Closure;
use crate::system::{Instance, Subject};
use crate::{Halt, Space};

/// A run that is being rendered, step by step.
pub struct Renderer<'a> {
    space: &'a Space<'a>,
    replay: Replay<'a>,
    /// The state that it has started in.
    first: Vec<u64>,
    /// The state before the last step, that step, and its events as rules saw them.
    last: Option<(Vec<u64>, Transition, Vec<u64>)>,
}

impl<'a> Renderer<'a> {
    pub fn new(space: &'a Space<'a>, first: usize) -> Result<Self, Halt> {
        Self::at(space, space.firsts.state(first))
    }

    pub fn at(space: &'a Space<'a>, state: &[u64]) -> Result<Self, Halt> {
        Ok(Self { space, replay: Replay::at(space, state)?, first: state.into(), last: None })
    }

    /// Has it work out the steps of a state only once, as far as a fixed amount of memory goes.
    pub fn remember_states(&mut self) {
        self.replay.memory = Some(Default::default());
    }

    /// The steps that are possible now, and the faults among them.
    pub fn found(&self) -> &super::Expansion {
        self.replay.found()
    }

    /// Makes the step of this record, and describes it.
    pub fn step(&mut self, record: u32) -> Result<Step, Halt> {
        let step = self.describe(record);
        self.advance(record).map(|()| step)
    }

    pub fn advance(&mut self, record: u32) -> Result<(), Halt> {
        let transition = self.replay.transitions()[record as usize].clone();
        let events = self.replay.outcome(record).1.to_vec();
        self.last = Some((self.replay.step(record)?, transition, events));
        Ok(())
    }

    /// The events that the step of this record sends or emits.
    pub fn events(&self, record: u32) -> Vec<Message> {
        let event = |effect: &Effect| match effect {
            Effect::Event(event, fields, to) => {
                Some(self.message(*event, fields, to.map(|to| self.space.system.name_of(to))))
            }
            _ => None,
        };
        self.replay.transitions()[record as usize].effects.iter().filter_map(event).collect()
    }

    pub fn describe(&self, record: u32) -> Step {
        let (system, transition) = (self.space.system, &self.replay.transitions()[record as usize]);
        let next = self.replay.outcome(record).0;
        let instance = &system.instances[transition.instance];
        let automaton = &system.process(instance.process).automaton;
        let cause = match &transition.trigger {
            Trigger::Message(event, fields, sender) => {
                let sender = sender.map_or("other".into(), |sender| system.name_of(sender));
                let cause = match transition.fate {
                    Fate::Removed => Cause::Takes,
                    Fate::Kept => Cause::Duplicates,
                    Fate::Lost => Cause::Loses,
                };
                cause(self.message(*event, fields, Some(sender)))
            }
            Trigger::Action(edge, arguments) => Cause::Does(self.action(&automaton.edges[*edge].on, arguments)),
            Trigger::Other(edge) => Cause::Does(self.action(&automaton.edges[*edge].on, &[])),
        };
        let edge = transition.edge.map(|edge| &automaton.edges[edge]);
        let [from, to] = [&self.replay.state, next]
            .map(|state| automaton.states[self.space.layout.state_of(transition.instance, state)].name.clone());
        Step {
            actor: system.name_of(transition.instance),
            cause,
            data: super::data::of_step(self.space, transition, next),
            place: edge.map(|edge| edge.site.into()),
            moved: (from != to && edge.is_some_and(|edge| edge.targets().any(|to| to != Target::Stay)))
                .then_some((from, to)),
            events: self.events(record),
            changes: if instance.is_abstract { Vec::new() } else { self.changes(instance, next) },
        }
    }

    /// `name(field: value, ...)`.
    fn call<'v>(&self, name: &str, fields: impl Iterator<Item = (&'v Variable, &'v Datum)>) -> String {
        let enums = self.space.system.shown_enums();
        let fields: Vec<String> =
            fields.map(|(field, value)| format!("{}: {:#}", field.name, value.shown(&field.ty, enums))).collect();
        if fields.is_empty() { name.into() } else { format!("{name}({})", fields.join(", ")) }
    }

    fn action(&self, on: &On, arguments: &[Datum]) -> String {
        match on {
            On::Do(name, parameters, _) => self.call(name, parameters.iter().zip(arguments)),
            On::Event(event) => format!("what it would on some {}", self.space.system.program.events[event.0].name),
            _ => "nothing".into(),
        }
    }

    fn message(&self, event: EventId, fields: &[Datum], peer: Option<String>) -> Message {
        let program = &self.space.system.program;
        let declared = &program.events[event.0];
        let own = declared.fields.iter().zip(fields).skip(program.shapes[declared.source].prefix_fields.len());
        Message {
            event,
            fields: fields.into(),
            text: self.call(&declared.name, own.filter(|field| !field.0.is_stamp())),
            peer,
        }
    }

    fn changes(&self, instance: &Instance, next: &[u64]) -> Vec<Changed> {
        let (enums, mut changes) = (self.space.system.shown_enums(), Vec::new());
        let registers = self.space.system.process(instance.process).automaton.registers.iter().enumerate();
        let values = |(at, variable): (usize, &'a Variable)| {
            (
                variable.name.clone(),
                &variable.ty,
                self.space.register(instance, at, &self.replay.state),
                self.space.register(instance, at, next),
            )
        };
        let mut left: Vec<_> = registers.map(values).rev().collect();
        while let Some((name, ty, from, to)) = left.pop() {
            match (ty, &from, &to) {
                _ if from == to => {}
                (Type::Map(keys, values), Datum::Map(old), Datum::Map(new))
                    if old.first_value() == new.first_value() =>
                {
                    let all: BTreeSet<&Datum> = old.iter().chain(new.iter()).collect();
                    let entry = |key: &Datum| {
                        (
                            format!("{name}[{:#}]", key.shown(keys, enums)),
                            &**values,
                            old.get(key).clone(),
                            new.get(key).clone(),
                        )
                    };
                    left.extend(all.into_iter().rev().map(entry));
                }
                _ => changes.push(Changed {
                    name,
                    from: format!("{:#}", from.shown(ty, enums)),
                    to: format!("{:#}", to.shown(ty, enums)),
                }),
            }
        }
        changes
    }

    /// The shared variables, and each process that has anything to show.
    pub fn situation(&self) -> Vec<String> {
        self.situations().into_iter().map(|line| line.1).collect()
    }

    /// The same, each line after its instance.
    pub fn situations(&self) -> Vec<(Option<usize>, String)> {
        let Space { system, layout, values, .. } = self.space;
        let shown = |Variable { name, ty }: &Variable, value: Datum| {
            let rest = match (&value, ty) {
                (Datum::Map(map), Type::Map(_, inner)) if *map.first_value() != inner.first_value() => {
                    format!(" and else {:#}", map.first_value().shown(inner, system.shown_enums()))
                }
                _ => String::new(),
            };
            format!("{name} = {:#}{rest}", value.shown(ty, system.shown_enums()))
        };
        let shared = system
            .program
            .model
            .shared
            .iter()
            .zip(&layout.shared)
            .map(|(variable, cell)| shown(variable, cell.read(&self.replay.state, 0, values)));
        let mut lines: Vec<_> =
            [(None, shared.collect::<Vec<_>>().join(", "))].into_iter().filter(|line| !line.1.is_empty()).collect();
        for (number, instance) in system.instances.iter().enumerate().filter(|(_, instance)| !instance.is_abstract) {
            let process = system.process(instance.process);
            let own = process.automaton.registers.iter().enumerate().skip(layout.shared.len());
            let own: Vec<String> = own
                .map(|(at, variable)| shown(variable, self.space.register(instance, at, &self.replay.state)))
                .collect();
            let state = process
                .has_states
                .then(|| format!("in {}", process.automaton.states[layout.state_of(number, &self.replay.state)].name));
            let mut parts: Vec<String> = state.into_iter().chain((!own.is_empty()).then(|| own.join(", "))).collect();
            for &(channel, pair) in &instance.inbox {
                let (queues, events) = (&layout.channels[channel], &system.channels[channel].events);
                let text = |it: (usize, usize)| {
                    self.message(events[it.1], &queues.fields(&self.replay.state, it, values), None).text
                };
                let (waiting, sender) = (
                    queues.messages(&self.replay.state, pair).map(text).collect::<Vec<_>>(),
                    system.sender((channel, pair)),
                );
                parts.extend(
                    (!waiting.is_empty())
                        .then(|| format!("yet to take {} from {}", waiting.join(", "), system.name_of(sender))),
                );
            }
            lines.extend(
                (!parts.is_empty())
                    .then(|| (Some(number), format!("{}: {}", system.name_of(number), parts.join("; ")))),
            );
        }
        lines
    }

    /// What the parts of a rule have found in the last step, or else at the end of the run.
    fn replayed(&self, check: usize, is_step: bool) -> Replayed {
        let (Space { layout, watch, .. }, mut all) = (self.space, Replayed::default());
        for (number, part) in watch.parts.iter().enumerate().filter(|(_, part)| part.check == check) {
            let (state, events): (_, Vec<_>) = match &self.last {
                Some((before, _, events)) if is_step => {
                    (before, events.iter().map(|&event| Some(watch.events.get(event))).collect())
                }
                _ => (&self.replay.state, vec![None]),
            };
            let mut memory = layout.parts[number].word(state);
            let is_seen = |event: &Datum| watch.listeners[event.parts()[0].int() as usize].contains(&number);
            for event in events.iter().map(Option::as_deref).filter(|event| event.is_none_or(is_seen)) {
                let (next, replayed) = part.step(memory, event);
                (memory, _, _) = (next, all.violations.extend(replayed.violations), all.errors.extend(replayed.errors));
            }
        }
        all
    }

    fn explain(&self, fault: Fault, is_step: bool) -> (Heading, String) {
        let system = self.space.system;
        let transition = self.last.as_ref().map(|last| &last.1).filter(|_| is_step);
        let within = |kind, process: usize, state: usize, what: String, place| {
            let process = system.process(process);
            let state = if process.has_states {
                format!(" in {}", process.automaton.states[state].name)
            } else {
                String::new()
            };
            Heading { name: format!("{}{state}: {what}", process.name), place, ..Heading::new(kind) }
        };
        match fault {
            Fault::Deadlock if self.last.is_none() => {
                (Heading::new(Kind::Deadlock), "no process can make the first step".into())
            }
            Fault::Deadlock => (Heading::new(Kind::Deadlock), self.deadlock()),
            Fault::PartialDeadlock => (Heading::new(Kind::Deadlock), self.partial_deadlock()),
            Fault::Unhandled(process, state, event) => {
                let (name, source) = (&system.program.events[event].name, system.process(process));
                let place = source.has_states.then(|| source.automaton.states[state].site.into());
                (
                    within(Kind::Unhandled, process, state, name.clone(), place),
                    format!("no handler takes this `{name}`; add `on {name}` or `defer {name}`"),
                )
            }
            Fault::Range(process, state, place) => {
                let message = transition.and_then(|transition| transition.fault.as_ref()).map(ToString::to_string);
                (
                    within(Kind::Range, process, state, format!("line {}", place.line), Some(place)),
                    message.unwrap_or_default(),
                )
            }
            Fault::Assert(process, state, place) => {
                let mut effects = transition.iter().flat_map(|transition| &transition.effects);
                let message = effects.find_map(|effect| {
                    if let Effect::Failed(at, message) = effect {
                        (*at == place).then(|| message.clone())
                    } else {
                        None
                    }
                });
                (
                    within(Kind::Assert, process, state, format!("line {}", place.line), Some(place)),
                    message.unwrap_or_default(),
                )
            }
            Fault::Violated(check) => self.violation(check, is_step),
            Fault::Taken(..) => (Heading::new(Kind::Property), String::new()),
            Fault::Met(check) => (system.checks[check].heading.clone(), "the last state is as it asks".into()),
            Fault::Error(check) => {
                let heading = &system.checks[check].heading;
                let claims = system.claims().filter(|claim| claim.0 == check);
                let of_property = claims.filter_map(|(_, property, arguments)| {
                    self.replay.worker.interpreter.label(&self.replay.state, property, arguments).err()
                });
                let of_rule = self.replayed(check, is_step).errors.into_iter().map(|error| error.message);
                let message = of_rule.chain(of_property.map(|fault| fault.to_string())).next().unwrap_or_default();
                (
                    Heading {
                        kind: Kind::Range,
                        name: format!("{} {}", heading.kind, heading.name),
                        ..heading.clone()
                    },
                    message,
                )
            }
        }
    }

    /// The full queues that hold back a step of an instance that `counts`.
    fn full_queues(&self, counts: impl Fn(usize) -> bool) -> Vec<String> {
        let (system, held) = (self.space.system, &self.replay.worker.interpreter.held);
        let full = |&(from, to): &(usize, usize)| {
            let room = system.process_of(to).room();
            format!("from {} to {} (queue {room})", system.name_of(from), system.name_of(to))
        };
        BTreeSet::from_iter(held).into_iter().filter(|it| counts(it.0)).map(full).collect()
    }

    fn partial_deadlock(&self) -> String {
        let mut closure = Closure::new(self.space);
        let stuck =
            BTreeSet::from_iter(closure.deadlocked(self.space, &self.replay.state, self.found()).unwrap_or_default());
        let names: Vec<String> = stuck.iter().map(|&&instance| self.space.system.name_of(instance)).collect();
        let who = match &names[..] {
            [only] => format!("{only} waits, and no process can ever help it"),
            all => format!("{} wait only for each other", all.join(", ")),
        };
        let full = self.full_queues(|instance| stuck.contains(&instance));
        let full = if full.is_empty() { String::new() } else { format!("; no room is left {}", full.join(", ")) };
        format!("{who}, while others go on{full}")
    }

    /// The state that the run has started in, as data.
    pub fn first_state(&self) -> serde_json::Value {
        super::data::of_state(self.space, &self.first)
    }

    /// The first values of the variables that start as `any`.
    pub fn start(&self) -> Vec<String> {
        let (Space { system, layout, values, .. }, state) = (self.space, &self.first[..]);
        let (model, enums) = (&system.program.model, system.shown_enums());
        let is_chosen =
            |first: &Stmt| system.other.is_none() && first.exprs()[0].asks(|question| question == Question::Either);
        let shown =
            |owner: &str, it: &Variable, value: Datum| format!("{owner}{} = {:#}", it.name, value.shown(&it.ty, enums));
        let shared = (0..model.shared.len()).filter(|&at| is_chosen(&model.setup[at]));
        let mut all: Vec<String> =
            shared.map(|at| shown("", &model.shared[at], layout.shared[at].read(state, 0, values))).collect();
        for (number, instance) in system.instances.iter().enumerate() {
            let (process, owner) = (system.process(instance.process), system.name_of(number) + ".");
            let chosen = process.setup.iter().zip(model.shared.len()..).filter(|(first, _)| is_chosen(first));
            all.extend(chosen.map(|(_, at)| {
                shown(&owner, &process.automaton.registers[at], self.space.register(instance, at, state))
            }));
        }
        all
    }

    fn deadlock(&self) -> String {
        match &self.full_queues(|_| true)[..] {
            [] => "no step is possible, but a message waits or a state is not `final`".into(),
            [one] => format!("no step is possible, and a full queue holds one back: {one}"),
            all => format!("no step is possible, and full queues hold some back: {}", all.join(", ")),
        }
    }

    fn violation(&self, check: usize, is_step: bool) -> (Heading, String) {
        let (system, heading) = (self.space.system, self.space.system.checks[check].heading.clone());
        if let Subject::Property(property, _) = system.checks[check].subject {
            let is_invariant = system.program.model.properties[property].claim == Claim::Invariant;
            return (
                heading,
                if is_invariant { "it does not hold in the last state" } else { "no reachable state is as it asks" }
                    .into(),
            );
        }
        let Some(violation) = self.replayed(check, is_step).violations.into_iter().next() else {
            return (heading, "the last step has such an event".into());
        };
        let key: Vec<String> = violation.key.iter().map(|(name, value)| format!("{name} = {value:#}")).collect();
        let key = if key.is_empty() { String::new() } else { format!(" ({})", key.join(", ")) };
        let is_silent = !is_step && self.found().may_end() && !self.found().is_end();
        let silence = if is_silent { "; the mocks stay silent" } else { "" };
        (
            Heading { place: Some(violation.site.into()), ..heading },
            violation.message.replace("the trace", "the run") + &key + silence,
        )
    }

    /// The finding for a fault of the last of `steps`, or of the state after them.
    pub fn finding(&self, fault: Fault, is_step: bool, steps: Vec<Step>) -> Finding {
        let (heading, message) = self.explain(fault, is_step);
        Finding {
            heading,
            message,
            start: self.start(),
            first_state: self.first_state(),
            steps,
            loop_start: None,
            hints: Vec::new(),
            end: self.situation(),
        }
    }
}

/// Renders a run that ends in a fault.
pub fn render(space: &Space, Witness { fault, path, is_step }: &Witness) -> Result<Finding, Halt> {
    let mut renderer = Renderer::new(space, path.first)?;
    let steps = path.records.iter().map(|&record| renderer.step(record)).collect::<Result<_, _>>()?;
    Ok(renderer.finding(*fault, *is_step, steps))
}
