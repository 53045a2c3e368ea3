//! Every run of a model.
//!
//! [`explore`] is the pipeline: the model becomes a [`System`] of instances and queues, that gets a [`Layout`] of bits,
//! a search visits every state, and what it has found is told as runs.

pub mod any;
mod conclude;
pub mod conform;
pub mod cover;
mod domain;
pub mod found;
pub mod interactions;
mod live;
mod native;
pub mod queues;
pub mod record;
mod reduce;
mod search;
mod state;
mod step;
mod system;
pub mod walk;
mod warnings;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use conclude::{Examined, examine};
use found::Exploration;
pub use native::Engines;
use reduce::Dependencies;
use search::store::Table;
use search::{Goal, Plan};
use state::Layout;
use state::coding::{Values, Widths};
use state::symmetry::Symmetry;
use step::Fault;
use step::rules::{Watch, Watched};
use system::System;
use tracemon_compiler::{Program, Sources};
use tracemon_runtime::display::Bytes;

/// What to look at.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// The rules and properties; all, if there are none.
    pub names: Vec<String>,
    /// The one process that is not a mock.
    pub only: Option<String>,
    /// Neither symmetry nor partial-order reduction is used, and the search goes on after a violation.
    pub no_reduce: bool,
    /// The search goes on after a violation.
    pub all: bool,
    /// In place of a search, this many random runs.
    pub random: Option<u64>,
    /// Only what `--for-any` can prove is checked.
    pub is_proof: bool,
    /// For [`conform`]: whether the log has each event.
    pub is_logged: Option<Vec<bool>>,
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
        if edges > Table::MOST {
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
    /// This variable needs this many bits, or these queues this many slots.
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
    firsts: Table,
    /// Each handler that a step takes is noted as [`Fault::Taken`].
    notes_handlers: bool,
    /// For each instance, whether it is a mock.
    is_mock: Vec<bool>,
    /// The abstract model has none.
    dependencies: Option<Dependencies>,
    symmetry: Option<Symmetry>,
    native: Option<native::Native>,
    /// Only the abstract model has it. One step of that can take long, and none of its runs is worth showing after Ctrl-C.
    interrupted: Option<&'a AtomicBool>,
}

impl<'a> Space<'a> {
    fn new(system: &'a System, widths: &Widths, interrupted: Option<&'a AtomicBool>) -> Result<Self, Halt> {
        let watch = Watch::new(system);
        let layout = Layout::new(system, &watch.parts.iter().map(Watched::ty).collect::<Vec<_>>(), widths)?;
        let (values, prepared) = (Values::default(), step::Prepared::new(system));
        let is_mock = system.instances.iter().map(|instance| system.families[instance.process].is_mock).collect();
        let dependencies = system.other.is_none().then(|| Dependencies::new(system, &layout, |_| true));
        let (firsts, symmetry, native) = (Table::new(0), None, None);
        let space = Self {
            system,
            layout,
            values,
            watch,
            prepared,
            firsts,
            notes_handlers: false,
            is_mock,
            dependencies,
            symmetry,
            native,
            interrupted,
        };
        Ok(Self { firsts: step::first::first_states(&space)?, ..space })
    }

    /// Whether partial-order reduction is sound here, and gives the same counts in every search.
    fn can_reduce(&self) -> bool {
        let is_repeatable = self.symmetry.is_none() || !self.layout.has_numbered_fields();
        is_repeatable && self.system.other.is_none() && !self.is_mock.contains(&true)
    }

    /// Whether the interpreter runs the model only until it turns out to be large.
    fn is_on_trial(&self, resources: &Resources) -> bool {
        self.native.is_none() && resources.engines.can_compile(self.system)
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
    let (mut widths, goal) =
        (Widths::default(), if scope.all || scope.no_reduce { Goal::Whole } else { Goal::FirstViolation });
    let plan = Plan { reduces: !scope.no_reduce, goal };
    let Examined { mut exploration, mut found } =
        persist(&mut widths, |widths| examine(&system, widths, scope, &plan, sources, resources))?;

    // A run of the reduced search, like a random one, may take steps that the fault does not need.
    let long: BTreeSet<Fault> =
        found.iter().filter(|it| !it.1.steps.is_empty() && it.0.is_violation()).map(|it| it.0).collect();
    if (exploration.skips_orders || scope.random.is_some()) && !long.is_empty() {
        let (plan, scope) =
            (Plan { reduces: false, goal: Goal::Shorter(&long) }, &Scope { random: None, ..scope.clone() });
        let resources = &Resources { progress: &|_, _, _| {}, ..*resources };
        // If this search fails, the runs that have been found stand.
        let plain = persist(&mut widths.clone(), |widths| examine(&system, widths, scope, &plan, sources, resources));
        for (fault, shortest) in plain.into_iter().flat_map(|plain| plain.found) {
            found.iter_mut().filter(|it| it.0 == fault).for_each(|it| it.1 = shortest.clone());
        }
    }
    (exploration.witnesses, exploration.findings) = {
        let (met, violated): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| matches!(it.0, Fault::Met(_)));
        [met, violated].map(|all| all.into_iter().map(|it| it.1).collect()).into()
    };
    let grown: Vec<String> =
        widths.0.keys().filter(|name| !name.starts_with(state::QUEUE)).map(|name| format!("`{name}`")).collect();
    if exploration.stopped.as_ref().is_some_and(|cause| cause != search::SOON_AFTER)
        && scope.random.is_none()
        && !grown.is_empty()
    {
        let note = format!("many values were seen of {}; if that has no bound, nor has the search", grown.join(", "));
        exploration.notes.push(("growth", note));
    }
    Ok(exploration)
}

/// Does `count` jobs, on a thread for each of `workers`. The results are in the order of the jobs. After an error no more
/// are begun, and the error is that of the first job that has one.
fn in_parallel<W: Send, T: Send, E: Send>(
    workers: &mut [W],
    count: usize,
    job: impl Fn(&mut W, usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let next = AtomicUsize::new(0);
    let work = |worker: &mut W| -> Vec<(usize, Result<T, E>)> {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&number| number < count);
        numbers
            .map(|number| (number, job(worker, number).inspect_err(|_| _ = next.fetch_max(count, Relaxed))))
            .collect()
    };
    let mut done = std::thread::scope(|scope| {
        let Some((own, others)) = workers.split_first_mut() else { return Vec::new() };
        let others: Vec<_> = others.iter_mut().map(|worker| scope.spawn(|| work(worker))).collect();
        let own = work(own);
        others.into_iter().flat_map(|thread| thread.join().expect("no thread panics")).chain(own).collect()
    });
    done.sort_by_key(|each| each.0);
    done.into_iter().map(|each| each.1).collect()
}
