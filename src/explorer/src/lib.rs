//! Every run of a model.
//!
//! [`explore`] is the pipeline: the model becomes a [`System`] of instances and queues, that gets a [`Layout`] of bits,
//! a search visits every state, and what it has found is told as runs.

pub mod any;
mod domain;
pub mod found;
pub mod interactions;
mod live;
mod native;
pub mod queues;
pub mod record;
mod search;
mod state;
mod step;
mod system;
pub mod walk;
mod warnings;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use found::{Exploration, Finding, Status};
pub use native::Engines;
use search::Searched;
use state::Layout;
use state::coding::{Values, Widths};
use state::symmetry::Symmetry;
use step::Fault;
use step::rules::{Watch, Watched};
use system::{Subject, System};
use tracemon_compiler::automata::Claim;
use tracemon_compiler::{Program, Sources};
use tracemon_runtime::display::Bytes;

/// What to look at.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The rules and properties; all, if there are none.
    pub names: Vec<String>,
    /// The one process that is not a mock.
    pub only: Option<String>,
    pub no_reduce: bool,
    /// Only what `--for-any` can prove is checked.
    pub is_proof: bool,
}

/// What a search may use.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub threads: usize,
    pub max_memory: u64,
    /// How many bytes the process has allocated.
    pub used_memory: fn() -> u64,
    pub engines: &'a Engines,
    pub interrupted: &'a AtomicBool,
    /// Is told the states and the depth so far, and whether something is violated.
    pub progress: &'a (dyn Fn(u64, usize, bool) + Sync),
}

impl Resources<'_> {
    fn go_on(&self) -> Result<(), Halt> {
        unless_interrupted(self.interrupted)?;
        if (self.used_memory)() > self.max_memory {
            Err(Halt::Stopped(format!(
                "it has reached the memory limit of {}, which `--max-memory` raises",
                Bytes(self.max_memory)
            )))
        } else {
            Ok(())
        }
    }

    /// The same, for a graph with this many edges, which are numbered in 32 bits.
    fn go_on_within(&self, edges: usize) -> Result<(), Halt> {
        if edges > search::store::Table::MOST {
            return Err(Halt::Stopped("the search for endless runs has outgrown its tables".into()));
        }
        self.go_on()
    }
}

const INTERRUPTED: &str = "it was interrupted";

#[inline]
fn unless_interrupted(interrupted: &AtomicBool) -> Result<(), Halt> {
    if interrupted.load(Relaxed) { Err(Halt::Stopped(INTERRUPTED.into())) } else { Ok(()) }
}

/// Why a search does not go on.
#[derive(Debug)]
pub(crate) enum Halt {
    /// This variable needs this many bits.
    Narrow(String, usize),
    /// The model is too large for the interpreter.
    Slow,
    /// What has been found so far stands.
    Stopped(String),
    Refused(String),
}

/// A system with the bits of its states, and all that threads share.
pub(crate) struct Space<'a> {
    system: &'a System,
    layout: Layout,
    values: Values,
    watch: Watch<'a>,
    prepared: step::Prepared,
    symmetry: Option<Symmetry>,
    native: Option<native::Native>,
    /// Only the abstract model has it. One step of that can take long, and none of its runs is worth showing after Ctrl-C.
    interrupted: Option<&'a AtomicBool>,
}

impl<'a> Space<'a> {
    fn new(system: &'a System, widths: &Widths) -> Result<Self, Halt> {
        let watch = Watch::new(system);
        let layout = Layout::new(system, &watch.parts.iter().map(Watched::ty).collect::<Vec<_>>(), widths)?;
        let (values, prepared) = (Values::default(), step::Prepared::new(system));
        Ok(Self { system, layout, values, watch, prepared, symmetry: None, native: None, interrupted: None })
    }

    fn go_on(&self) -> Result<(), Halt> {
        self.interrupted.map_or(Ok(()), unless_interrupted)
    }

    /// The memories of a part of a rule, or else the values of variables.
    fn values_of(&self, part: Option<usize>) -> &Values {
        part.map_or(&self.values, |part| &self.watch.parts[part].memories)
    }
}

/// Runs `attempt`, and again with more bits or another engine for as long as it asks for that.
fn persist<T>(widths: &mut Widths, mut attempt: impl FnMut(&Widths) -> Result<T, Halt>) -> Result<T, String> {
    loop {
        match attempt(widths) {
            Ok(done) => return Ok(done),
            Err(Halt::Narrow(owner, bits)) => _ = widths.0.insert(owner, bits),
            Err(Halt::Slow) => {}
            Err(Halt::Stopped(cause) | Halt::Refused(cause)) => return Err(cause),
        }
    }
}

/// Checks every run of a model. The error is why it cannot be done.
pub fn explore(
    program: Program,
    sources: &Sources,
    scope: &Scope,
    resources: &Resources,
) -> Result<Exploration, String> {
    let system = System::new(program, sources, scope)?;
    persist(&mut Widths::default(), |widths| {
        let mut space = Space::new(&system, widths)?;
        if !scope.no_reduce && system.other.is_none() {
            space.symmetry = Symmetry::new(&system, &space.layout);
        }
        space.interrupted = system.other.as_ref().map(|_| resources.interrupted);
        space.native = resources.engines.native(&space, sources)?;
        let mut searched =
            search::search(&space, resources, space.native.is_none() && resources.engines.can_compile(&system))?;
        let found = match counterexamples(&space, &searched) {
            Err(Halt::Stopped(cause)) => {
                searched.stopped = Some(cause);
                Vec::new()
            }
            found => found?,
        };
        let mut exploration = conclude(&space, searched, found, sources, resources)?;
        let grown = widths.0.keys().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        if exploration.stopped.is_some() && !grown.is_empty() {
            exploration.notes.push((
                "growth",
                format!("many values were seen of {grown}; if that has no bound, nor has the search"),
            ));
        }
        Ok(exploration)
    })
}

fn counterexamples(space: &Space, searched: &Searched) -> Result<Vec<(Fault, Finding)>, Halt> {
    let transition = |(fault, records, is_step): search::path::Path| {
        Ok((fault, step::render::render(space, &records, fault, is_step)?))
    };
    search::path::paths(space, searched)?.into_iter().map(transition).collect()
}

/// Judges endless runs if that is called for, and gives each check its status.
fn conclude(
    space: &Space,
    searched: Searched,
    mut found: Vec<(Fault, Finding)>,
    sources: &Sources,
    resources: &Resources,
) -> Result<Exploration, Halt> {
    let Searched { shards, transitions, depth, faults, taken, full_queues, mut stopped } = searched;
    let (system, states, is_whole) =
        (space.system, shards.into_iter().map(|shard| shard.table.len() as u64).sum(), stopped.is_none());
    let is_decided = |check: usize| faults.contains_key(&Fault::Violated(check));
    let mut open: Vec<usize> = live::checks(space).into_iter().filter(|&check| !is_decided(check)).collect();
    let (uses_fairness, mut vacuous) = (!open.is_empty(), Vec::new());
    if is_whole && uses_fairness {
        match live::check(space, &mut open, resources, &mut found, &mut vacuous) {
            Err(Halt::Stopped(cause)) => stopped = Some(cause),
            judged => judged?,
        }
    }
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
            let finding = step::render::render(space, &[], Fault::Violated(number), false)?;
            found.push((Fault::Violated(number), Finding { end: Vec::new(), ..finding }));
        }
        let is_exercised = space.watch.parts.iter().any(|part| part.check == number && part.is_exercised.load(Relaxed));
        let status = match check.at_best {
            _ if found.iter().any(|each| [Fault::Violated(number), Fault::Error(number)].contains(&each.0)) => {
                Status::Violated
            }
            Some(status) if status != Status::HoldsUntimed => status,
            _ if !is_whole && !is_met || open.contains(&number) => Status::Unknown,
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
    let warnings =
        if is_whole && !system.is_proof { warnings::warnings(system, &taken, premises, sources) } else { Vec::new() };

    Ok(Exploration {
        findings: found.into_iter().map(|each| each.1).collect(),
        checks,
        warnings,
        states,
        transitions,
        depth,
        is_compiled: space.native.is_some(),
        is_reduced: space.symmetry.is_some(),
        is_cut,
        full_queues,
        stopped,
        notes: system.notes(uses_fairness, is_cut),
        ..Exploration::default()
    })
}
