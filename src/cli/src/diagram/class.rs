//! The parties as UML classes.

use std::collections::BTreeMap;

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Expr, ExprKind, Party, Process, Rule, Slot, position_or_push};
use tracemon_compiler::scribble::RoleMachine;
use tracemon_compiler::syntax::DeclarationKind;

use super::graph::{Arrow, Graph, Shape};
use super::parties::{self, NOBODY, Participants, Parties};
use super::{Label, Panel, Spec, Tone, machine, protocol, spelling};

/// The compartments of a class.
const ATTRIBUTES: usize = 0;
const TAKES: usize = 1;
const DOES: usize = 2;

/// What is known of the messages between two classes. Each pair has the lower class first.
#[derive(Default)]
struct Association {
    /// The names of those that go to that class.
    messages: [Vec<String>; 2],
    /// Whether an instance of the other class may deal with several of this one.
    is_many: [bool; 2],
}

#[derive(Default)]
struct Classes {
    /// How many instances each process has. They are the first classes.
    instances: Vec<usize>,
    graph: Graph,
    names: Vec<String>,
    associations: BTreeMap<[usize; 2], Association>,
}

pub fn of_file(spec: Spec, title: &str) -> Panel<Graph> {
    let (program, parties) = (spec.program, Parties::new(spec));
    let mut classes = Classes::default();
    program.model.processes.iter().for_each(|process| classes.process(spec, process));
    let sent: Vec<_> = parties::sent(program).collect();
    for event in 0..program.events.len() {
        // In a model, the processes that send the event count, and not the parties that its declaration names.
        let mut combinations: Vec<&Participants> =
            sent.iter().filter(|each| each.0 == event).map(|each| &each.1).collect();
        if combinations.is_empty() {
            combinations.extend(parties.all(event));
        }
        let nobody = vec![Party { name: NOBODY.into(), fields: Vec::new() }];
        combinations.extend(combinations.is_empty().then_some(&nobody));
        combinations.iter().for_each(|participants| classes.event(spec.program, event, participants));
    }
    classes.variables(spec, &parties);
    Panel::new(title, classes.finish())
}

pub fn of_protocol(name: &str, machines: &[RoleMachine]) -> Panel<Graph> {
    let mut classes = Classes::default();
    machines.iter().for_each(|machine| _ = classes.class(&machine.role));
    for (message, roles) in protocol::messages(machines) {
        let name = if message.label.is_empty() { "(unlabelled)" } else { &message.label };
        let ends = roles.map(|role| (classes.class(role), false));
        classes.message(name, message.to_string(), ends);
    }
    Panel::new(format!("protocol {name}"), classes.finish())
}

impl Classes {
    fn class(&mut self, name: &str) -> usize {
        self.names.iter().position(|known| known == name).unwrap_or_else(|| {
            let class = self.graph.add(Shape::Class, Label::new(name));
            self.graph.nodes[class].sections = vec![Vec::new(); 3];
            self.names.push(name.into());
            class
        })
    }

    fn member(&mut self, class: usize, section: usize, text: String) {
        position_or_push(&mut self.graph.nodes[class].sections[section], Label::new(text));
    }

    fn process(&mut self, spec: Spec, process: &Process) {
        let (class, source) = (self.class(&process.name), spec.process(process));
        let choices = process.parameters.iter().filter_map(|parameter| parameter.ty.choices(&spec.program.enums));
        self.instances.push(choices.map(Iterator::count).product());
        let identity = spelling::fields(spec, &source.parameters).into_iter().map(|parameter| parameter + " {id}");
        let states: Vec<&str> = source.machine.states.iter().map(|state| state.name.text.as_str()).collect();
        let state = process.has_states.then(|| format!("state: {}", states.join(" | ")));
        for attribute in identity.chain(state).chain(machine::variables(spec, &source.machine.variables)) {
            self.member(class, ATTRIBUTES, attribute);
        }
        for handler in source.machine.handlers.iter().filter(|handler| machine::atoms(handler).is_empty()) {
            self.member(class, DOES, machine::trigger(spec, handler).0);
        }
    }

    /// The sender and the receiver each come with whether the other may deal with several of them.
    fn message(&mut self, name: &str, operation: String, [(from, many_send), (to, many_take)]: [(usize, bool); 2]) {
        self.member(to, TAKES, operation);
        let association = self.associations.entry([from.min(to), from.max(to)]).or_default();
        let (tail, head) = (usize::from(from > to), usize::from(from <= to));
        position_or_push(&mut association.messages[head], name.into());
        association.is_many[tail] |= many_send;
        association.is_many[head] |= many_take;
    }

    fn event(&mut self, program: &Program, number: usize, participants: &[Party]) {
        let event = &program.events[number];
        let typed = |at: usize| format!("{}: {}", event.fields[at].name, event.fields[at].ty.spelled(&program.enums));
        let classes: Vec<usize> = participants.iter().map(|party| self.class(&party.name)).collect();
        for (&class, party) in classes.iter().zip(participants) {
            if self.graph.nodes[class].sections[ATTRIBUTES].is_empty() && class >= self.instances.len() {
                party.fields.iter().for_each(|&at| self.member(class, ATTRIBUTES, typed(at) + " {id}"));
            }
        }
        let (class, own) = (classes[classes.len() - 1], &participants[participants.len() - 1].fields);
        let parameters = (0..event.fields.len()).filter(|at| !own.contains(at) && !event.fields[*at].is_stamp());
        let operation = format!("{}({})", event.name, parameters.map(typed).collect::<Vec<_>>().join(", "));
        let (&[from, to], [sender, receiver]) = (&classes[..], participants) else {
            return self.member(class, DOES, format!("logs {operation}"));
        };
        let is_many = |party: &Party, other: &Party| party.fields.iter().any(|field| !other.fields.contains(field));
        self.message(&event.name, operation, [(from, is_many(sender, receiver)), (to, is_many(receiver, sender))]);
    }

    /// The party that has one instance for each instance of the rule, unless it is a process with variables of its own.
    fn owner(&self, rule: &Rule, parties: &Parties) -> Option<usize> {
        let ways = rule
            .parts
            .iter()
            .flat_map(|part| &part.routes)
            .flat_map(|route| route.ways.iter().map(|way| (route.event, way)));
        ways.filter(|_| !rule.key.is_empty()).find_map(|(event, way)| {
            let reads = |part: &Option<Expr>, field: &usize| {
                part.as_ref().is_some_and(|part| part.kind == ExprKind::Read(Slot::Field(*field)))
            };
            let is_key = |party: &&Party| {
                party.fields.len() == way.0.len()
                    && way.0.iter().all(|part| party.fields.iter().any(|field| reads(part, field)))
            };
            let party = parties.only(event.0).iter().find(is_key)?;
            self.names.iter().position(|name| *name == party.name).filter(|&class| class >= self.instances.len())
        })
    }

    /// Variables that belong to no party get a box of their own.
    fn variables(&mut self, spec: Spec, parties: &Parties) {
        for (rule, source) in
            spec.program.rules.iter().map(|rule| (rule, spec.rule(rule).0)).filter(|each| !each.1.variables.is_empty())
        {
            let owner = self.owner(rule, parties);
            let class = owner.unwrap_or_else(|| self.faint_class(&format!("«rule» {}", rule.name)));
            let key = rule.key.iter().filter(|_| owner.is_none()).map(|name| format!("{} {{id}}", name.name));
            key.chain(machine::variables(spec, &source.variables))
                .for_each(|attribute| self.member(class, ATTRIBUTES, attribute));
        }
        for declaration in spec.declarations {
            if let DeclarationKind::Shared(variable) = &declaration.kind {
                let class = self.faint_class("«shared»");
                self.member(class, ATTRIBUTES, machine::variables(spec, std::slice::from_ref(variable)).concat());
            }
        }
    }

    fn faint_class(&mut self, name: &str) -> usize {
        let class = self.class(name);
        self.graph.nodes[class].name.tone = Tone::Faint;
        class
    }

    fn finish(mut self) -> Graph {
        for (mut pair, Association { messages, is_many }) in std::mem::take(&mut self.associations) {
            let mut ends = [0, 1].map(|end| match self.instances.get(pair[end]) {
                Some(count @ 2..) => format!("0..{count}"),
                None if is_many[end] => "*".into(),
                _ => "1".to_string(),
            });
            let listed =
                |end: usize| Label::code([format!("to {}: {}", self.names[pair[end]], messages[end].join(", "))], 36);
            let labels: Vec<Label> = [1, 0].into_iter().filter(|&end| !messages[end].is_empty()).map(listed).collect();
            if messages[1].is_empty() {
                pair.reverse();
                ends.reverse();
            }
            let ([from, to], goes_both_ways) = (pair, labels.len() > 1);
            self.graph.join(Arrow { from, to, labels, ends: Some(ends), goes_both_ways });
        }
        self.graph
    }
}
