//! Every run of a model.
//!
//! [`explore`] is the pipeline: the model becomes a [`System`] of instances and queues, that gets a layout of bits,
//! a search visits every state, and what it has found is rendered as runs.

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
mod resources;
mod search;
mod space;
mod state;
mod step;
mod system;
pub mod walk;
mod warnings;

use std::collections::BTreeSet;

use conclude::{Examined, examine};
use found::Exploration;
pub use native::Engines;
pub use resources::Resources;
use resources::{Halt, INTERRUPTED, in_parallel, persist, unless_interrupted};
use search::{Goal, Plan};
use space::Space;
use state::coding::Widths;
use step::Fault;
use system::System;
use tracemon_compiler::{Program, Sources};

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
