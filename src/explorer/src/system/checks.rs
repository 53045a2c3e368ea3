//! The rules, properties and `must leave` states that a search is to judge.

use tracemon_compiler::automata::{
    Claim, Datum, Expr, ExprKind, Formula, Part, PartKind, ProcessId, Property, Question, Slot, StateId, Type,
};
use tracemon_compiler::eval::{self, Env, Row};
use tracemon_compiler::{Sources, hint_among};
use tracemon_runtime::rules;

use super::System;
use crate::Scope;
use crate::found::{Heading, Kind, Place, Status};

#[derive(Clone)]
pub enum Subject {
    Rule(usize),
    /// It must hold with each of these lists of arguments.
    Property(usize, Vec<Vec<Datum>>),
}

#[derive(Clone)]
pub struct Check {
    pub heading: Heading,
    pub subject: Subject,
    /// The most that can be said of it, if that is less than that it holds.
    pub at_best: Option<Status>,
}

impl Check {
    /// Whether any of it is looked at.
    pub fn is_active(&self) -> bool {
        !matches!(self.at_best, Some(Status::LeftOut | Status::Unprovable))
    }
}

impl System {
    pub(super) fn add_checks(&mut self, sources: &Sources, scope: &Scope) -> Result<(), String> {
        let (model, enums) = (&self.program.model, &self.program.enums);
        let heading = |kind, name: &str, doc: &str, place, switch: Option<usize>| Heading {
            kind,
            name: name.into(),
            doc: doc.into(),
            place: Some(place),
            feature: switch.map(|at| model.switches[at].spelled(&model.features, enums)),
        };
        let mut checks = Vec::new();
        for (at, rule) in self.program.rules.iter().enumerate() {
            checks.push((heading(Kind::Rule, &rule.name, &rule.doc, rule.site.into(), rule.switch), Subject::Rule(at)));
        }
        for (at, Property { name, doc, span, feature, .. }) in model.properties.iter().enumerate() {
            let on = model.switches.iter().enumerate().filter(|(_, switch)| Some(switch.feature) == *feature);
            let on = on.map(|(number, switch)| (Some(number), switch.arguments.clone()));
            for (switch, arguments) in on.chain(feature.is_none().then(Default::default)) {
                let heading = heading(Kind::Property, name, doc, Place::of(*span, sources), switch);
                checks.push((heading, Subject::Property(at, vec![arguments])));
            }
        }
        let names = || checks.iter().map(|check| check.0.name.as_str());
        if let Some(unknown) = scope.names.iter().find(|wanted| names().all(|name| name != *wanted)) {
            let hint = hint_among(unknown, names());
            let features = if model.features.is_empty() { "" } else { "; a feature's rules need `--with`" };
            return Err(format!("the model has no rule or property `{unknown}`; {hint}{features}"));
        }
        checks.retain(|check| scope.names.is_empty() || scope.names.contains(&check.0.name));
        checks.extend(self.must_leave());
        self.checks = checks.into_iter().map(|(heading, subject)| Check { heading, subject, at_best: None }).collect();
        Ok(())
    }

    /// `state S must leave` is the property that each instance is out of S again and again.
    fn must_leave(&mut self) -> Vec<(Heading, Subject)> {
        let (model, mut checks) = (&mut self.program.model, Vec::new());
        for (at, process) in model.processes.iter().enumerate() {
            for (number, state) in process.automaton.states.iter().enumerate().filter(|(_, state)| state.must_leave) {
                let own = process.parameters.iter().enumerate().map(|(at, each)| Expr::read(&each.ty, Slot::Key(at)));
                let is_in = ExprKind::Ask(Question::IsIn(ProcessId(at), StateId(number)));
                let name = format!("{} must leave {}", process.name, state.name);
                let instances = self.instances.iter().filter(|instance| instance.process == at);
                let subject =
                    Subject::Property(model.properties.len(), instances.map(|each| each.arguments.clone()).collect());
                let said = state.message.as_ref().and_then(|message| {
                    eval::Scope::boxed(&self.program.enums, 0, 0).value(message).message(&Env::EMPTY, Row::EMPTY).ok()
                });
                let heading = Heading {
                    name: name.clone(),
                    doc: said.unwrap_or_default(),
                    place: Some(state.site.into()),
                    ..Heading::new(Kind::Property)
                };
                checks.push((heading, subject));
                model.properties.push(Property {
                    name,
                    doc: String::new(),
                    span: process.state_spans[number],
                    feature: None,
                    atoms: vec![Expr::new(Type::Bool, is_in, own.collect::<Vec<_>>())],
                    claim: Claim::Temporal(Formula::Atom(0, false).eventually().always()),
                    premises: Vec::new(),
                });
            }
        }
        checks
    }

    /// Picks the parts of rules that need no clock. The deadline of an `expect` is dropped.
    pub(super) fn watch(&mut self) {
        for check in self.checks.iter_mut().filter(|check| check.is_active()) {
            let Subject::Rule(rule) = check.subject else { continue };
            for (at, part) in self.program.rules[rule].parts.iter_mut().enumerate() {
                if let PartKind::Sentence(sentence) = &mut part.kind
                    && sentence.kind == rules::Kind::Expect
                    && sentence.duration.take().is_some()
                {
                    check.at_best.get_or_insert(Status::HoldsUntimed);
                }
                let timestamps =
                    part.events().into_iter().flat_map(|event| self.program.events[event.0].fields.iter().enumerate());
                let timestamps: Vec<usize> =
                    timestamps.filter(|(_, field)| field.is_stamp()).map(|(at, _)| at).collect();
                if uses_time(part, &timestamps) {
                    check.at_best = Some(Status::NeedsClock);
                    continue;
                }
                part.events().into_iter().for_each(|event| self.is_watched[event.0] = true);
                self.parts.push((rule, at));
            }
        }
    }

    pub fn part(&self, number: usize) -> &Part {
        let (rule, part) = self.parts[number];
        &self.program.rules[rule].parts[part]
    }

    /// The check that a watched part belongs to.
    pub fn check_of(&self, part: usize) -> usize {
        let is_its = |check: &Check| matches!(check.subject, Subject::Rule(rule) if rule == self.parts[part].0);
        self.checks.iter().position(is_its).expect("a part of a chosen rule")
    }

    /// Each property that is looked at: its check, its number, and one list of arguments.
    pub fn claims(&self) -> impl Iterator<Item = (usize, usize, &[Datum])> {
        self.checks.iter().enumerate().filter(|(_, check)| check.is_active()).flat_map(|(at, check)| {
            let (property, lists) = match &check.subject {
                Subject::Property(property, lists) => (*property, &lists[..]),
                Subject::Rule(_) => (0, &[][..]),
            };
            lists.iter().map(move |arguments| (at, property, &arguments[..]))
        })
    }
}

/// `timestamps` are the places of the `time` fields of its events.
fn uses_time(part: &Part, timestamps: &[usize]) -> bool {
    let mut is_time = |expr: &Expr| match expr.kind {
        ExprKind::Read(Slot::Field(at)) => expr.ty == Type::Time && timestamps.contains(&at),
        _ => expr.kind == ExprKind::Now,
    };
    part.has_duration() || part.exprs().iter().any(|expr| expr.any(&mut is_time))
}

/// Whether a part can remember anything from one event to the next.
pub fn remembers(part: &Part) -> bool {
    let Some(sentence) = part.sentence() else { return true };
    let goes_on =
        sentence.trigger.edges.iter().any(|edge| edge.to.state().is_some_and(|to| sentence.trigger.has_edges(to)));
    goes_on || part.keeps_instances || sentence.kind != rules::Kind::Never
}
