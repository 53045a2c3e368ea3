//! One attempt at a model: the search, the runs to what it has found, the endless runs, and a status for each check.

use std::sync::atomic::Ordering::Relaxed;

use tracemon_compiler::Sources;
use tracemon_compiler::automata::Claim;

use super::found::{Exploration, Finding, Status};
use super::reduce::causal::simplified;
use super::search::{Goal, Plan, Searched, path, random, search};
use super::state::coding::Widths;
use super::state::symmetry::Symmetry;
use super::step::Fault;
use super::step::render::render;
use super::step::replay::{Path, Witness};
use super::system::{Subject, System};
use super::{Halt, Resources, Scope, Space, live, warnings};

pub struct Examined {
    /// It has no findings yet.
    pub exploration: Exploration,
    pub found: Vec<(Fault, Finding)>,
}

pub fn examine(
    system: &System,
    widths: &Widths,
    scope: &Scope,
    plan: &Plan,
    sources: &Sources,
    resources: &Resources,
) -> Result<Examined, Halt> {
    let mut space = match Space::new(system, widths, system.other.as_ref().map(|_| resources.interrupted)) {
        Err(Halt::Stopped(cause)) => {
            let checks = system.checks.iter().map(|check| (check.heading.clone(), Status::Unknown)).collect();
            return Ok(Examined {
                exploration: Exploration { checks, stopped: Some(cause), ..Exploration::default() },
                found: Vec::new(),
            });
        }
        space => space?,
    };
    if !scope.no_reduce && scope.random.is_none() && system.other.is_none() {
        space.symmetry = Symmetry::new(system, &space.layout);
    }
    space.native = resources.engines.native(&space, sources)?;
    let plan = Plan { reduces: plan.reduces && space.can_reduce(), ..*plan };
    let (mut searched, witnesses) = match scope.random {
        Some(runs) => {
            random::sample(&space, runs, plan.goal, resources).map(|(searched, found)| (searched, Ok(found)))?
        }
        None => search(&space, &plan, resources).map(|searched| {
            let witnesses = path::paths(&space, &searched);
            (searched, witnesses)
        })?,
    };
    let rendered = |witness: Witness| Ok((witness.fault, render(&space, &simplified(&space, witness)?)?));
    let mut found = match witnesses.and_then(|all| all.into_iter().map(rendered).collect()) {
        Err(Halt::Stopped(cause)) => {
            searched.stopped = Some(cause);
            Vec::new()
        }
        found => found?,
    };

    let (is_whole, is_reduced) = (searched.stopped.is_none(), space.symmetry.take().is_some());
    let is_wanted = |check: &usize| match plan.goal {
        _ if searched.faults.contains_key(&Fault::Violated(*check)) => false,
        Goal::Shorter(faults) => faults.contains(&Fault::Violated(*check)) || faults.contains(&Fault::Error(*check)),
        _ => true,
    };
    let mut open: Vec<usize> = live::checks(&space).into_iter().filter(is_wanted).collect();
    let (uses_fairness, mut vacuous) = (!open.is_empty(), Vec::new());
    if is_whole && uses_fairness {
        // Fairness tells processes apart, so it needs the states themselves, and not their classes.
        if is_reduced {
            searched.shards = Vec::new();
        }
        let goal = if let Goal::FirstViolation = plan.goal { Goal::Whole } else { plan.goal };
        let again = is_reduced.then(|| search(&space, &Plan { goal, ..plan }, resources)).transpose()?;
        let judged = match again.as_ref().unwrap_or(&searched) {
            Searched { stopped: Some(cause), .. } => Err(Halt::Stopped(cause.clone())),
            whole => live::check((&space, whole), &mut open, (sources, resources), &mut found, &mut vacuous),
        };
        searched.skips_orders |= again.is_some_and(|again| again.skips_orders);
        match judged {
            Err(Halt::Stopped(cause)) => searched.stopped = Some(cause),
            judged => judged?,
        }
    }

    let Searched { states, transitions, depth, faults, taken, full_queues, stopped, skips_orders, .. } = searched;
    let is_cut = faults.keys().any(|fault| matches!(fault, Fault::Unhandled(..) | Fault::Range(..)));
    let mut checks = Vec::new();
    for (number, check) in system.checks.iter().enumerate() {
        let (is_possibly, needs_exercise) = match check.subject {
            Subject::Property(property, _) => {
                (system.program.model.properties[property].claim == Claim::Possibly, false)
            }
            Subject::Rule(rule) => (false, system.program.outline.rules[rule].needs_exercise),
        };
        let is_met = faults.contains_key(&Fault::Met(number));
        if is_possibly && check.is_active() && is_whole && !is_met && !is_cut && !full_queues.has_undeclared() {
            let finding =
                render(&space, &Witness { fault: Fault::Violated(number), path: Path::default(), is_step: false })?;
            found.push((Fault::Violated(number), Finding { start: Vec::new(), end: Vec::new(), ..finding }));
        }
        let is_exercised = space.watch.parts.iter().any(|part| part.check == number && part.is_exercised.load(Relaxed));
        let status = match check.at_best {
            _ if found.iter().any(|each| [Fault::Violated(number), Fault::Error(number)].contains(&each.0)) => {
                Status::Violated
            }
            Some(status) if status != Status::HoldsUntimed => status,
            _ if !is_whole && !is_met || open.contains(&number) => Status::Unknown,
            _ if scope.random.is_some() => Status::Reached,
            // `other` does what no process would, so a fault that it causes may be no real one.
            _ if is_cut && !is_met && system.other.is_none() => Status::Cut,
            _ if full_queues.has_undeclared() && !is_met => Status::QueueFull,
            _ if needs_exercise && !is_exercised => Status::Unexercised,
            _ if vacuous.iter().any(|premise| premise.0 == number) => Status::Vacuous,
            at_best => at_best.unwrap_or(Status::Holds),
        };
        checks.push((check.heading.clone(), status));
    }
    found.sort_by_key(|each| each.0);
    let premises = vacuous.iter().filter(|premise| checks[premise.0].1 == Status::Vacuous).map(|premise| premise.1);
    let warnings = match is_whole && !system.is_proof {
        true => warnings::warnings(system, &taken, skips_orders, premises, sources),
        false => Vec::new(),
    };
    let exploration = Exploration {
        checks,
        warnings,
        states,
        transitions,
        depth,
        is_compiled: space.native.is_some(),
        is_reduced,
        skips_orders,
        is_cut,
        full_queues,
        stopped,
        notes: system.notes(uses_fairness, is_cut),
        ..Exploration::default()
    };
    Ok(Examined { exploration, found })
}
