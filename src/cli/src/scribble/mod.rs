//! Simulation: offers each step of a Scribble `.trace` file to the automata of its roles.

mod monitor;
pub mod trace;

use std::collections::HashMap;

use monitor::Monitor;
use trace::{Role, Trace, TraceStep};
use tracemon_compiler::scribble::{Action, RoleMachine};

/// What a monitored role could have done.
pub struct Expectation<'a> {
    pub role: &'a str,
    /// None if it has finished.
    pub actions: Vec<&'a Action>,
}

pub enum Outcome<'a> {
    /// None of its roles is monitored.
    Unseen,
    Passed,
    Refused(Expectation<'a>),
    /// This role has taken a step that must be refused.
    Accepted(&'a str),
}

impl Outcome<'_> {
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Accepted(_))
    }
}

pub struct Simulation<'a> {
    /// For each step.
    pub outcomes: Vec<Outcome<'a>>,
    /// The roles that are not at their end after the last.
    pub unfinished: Vec<Expectation<'a>>,
}

/// Runs all steps, also after one has failed. `machines` has the automaton of each role that is monitored.
pub fn simulate<'a>(trace: &'a Trace, machines: &[(&'a Role, &'a RoleMachine)]) -> Simulation<'a> {
    let monitors = machines.iter().map(|&(role, machine)| (&*role.name, (role, Monitor::new(machine))));
    let mut monitors = Monitors(monitors.collect());
    let outcomes = trace.steps.iter().map(|step| monitors.step(step)).collect();
    let names = machines.iter().map(|(role, _)| &*role.name);
    let unfinished = names.filter(|name| !monitors.0[name].1.may_be_finished()).map(|name| monitors.expectation(name));
    Simulation { outcomes, unfinished: unfinished.collect() }
}

/// The monitored roles, by their names in the trace.
struct Monitors<'a>(HashMap<&'a str, (&'a Role, Monitor<'a>)>);

impl<'a> Monitors<'a> {
    fn expectation(&self, role: &'a str) -> Expectation<'a> {
        Expectation { role, actions: self.0[role].1.expected() }
    }

    /// The name that the protocol of `role` has for `peer`.
    fn renamed(&self, role: &Role, peer: &'a str) -> &'a str {
        let other = self.0.get(peer).and_then(|it| it.0.simulator.as_ref());
        let shared =
            other.zip(role.simulator.as_ref()).filter(|(a, b)| a.module == b.module && a.protocol == b.protocol);
        shared.map_or(peer, |(other, _)| &other.role)
    }

    /// A wrong answer from the sender keeps the step from its receivers.
    fn step(&mut self, step: &'a TraceStep) -> Outcome<'a> {
        let mut outcome = self.offer(step, &step.from_role, true);
        if !outcome.is_failure() {
            for receiver in &step.to_roles {
                let own = self.offer(step, receiver, false);
                if !outcome.is_failure() && !matches!(own, Outcome::Unseen) {
                    outcome = own;
                }
            }
        }
        outcome
    }

    fn offer(&mut self, step: &'a TraceStep, name: &'a str, sends: bool) -> Outcome<'a> {
        let Some(&(role, _)) = self.0.get(name) else { return Outcome::Unseen };
        let peers = if sends { &step.to_roles[..] } else { std::slice::from_ref(&step.from_role) };
        let peers = peers.iter().map(|peer| self.renamed(role, peer)).collect();
        let is_accepted = self.0.get_mut(name).is_some_and(|it| it.1.accept(sends, peers, &step.message));
        match (is_accepted, step.succeeds) {
            (false, true) => Outcome::Refused(self.expectation(name)),
            (true, false) => Outcome::Accepted(name),
            _ => Outcome::Passed,
        }
    }
}
