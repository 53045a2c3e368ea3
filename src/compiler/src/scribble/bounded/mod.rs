//! The bounded check of safety and progress: the roles run together, with room for one message on each channel, then for
//! two, and so on. A search in which no send has had to wait for room is the same for every longer queue, and is not made
//! again. Once all are like that, the verdict is for queues of any length.
//!
//! The whole graph of configurations is never built. Every error is about one role or one channel, so there is a
//! search for each, which moves only the role that must act next for it and those that this role waits for. Such a
//! set is stubborn, since channels have one sender and one receiver: no other role can add a move to it or take one
//! away. The search therefore finds the error if there is one, and by a shortest run. One reduced graph for all errors
//! would need a rule against ignoring a role for ever; here a role is ignored just when it does not matter.
//!
//! Under unfair choice a role that has taken a branch keeps to it. Copying the automata for that is exponential in
//! the number of choices. But an unfair run is a fair one too, so it can only starve a role along a cycle of the fair
//! graph, or where that graph offers only branches that may have been ruled out. With neither, there is nothing to
//! search. Otherwise the nearest such cycle is tried; and only if that proves nothing are choices kept in the
//! configurations.

mod graph;
mod report;
mod system;
mod watch;

use graph::{Graph, Lasso, Pace};
use system::System;
use watch::{SafetyError, Watch};

use super::budget::{Budget, Stop};
use super::machine::RoleMachine;
use super::syntax::Protocol;
use crate::diagnostic::Diagnostics;
use crate::source::Sources;

enum Problem {
    Unsafe(SafetyError),
    Starves(Watch),
    StarvesIfUnfair(Watch),
}

struct Finding {
    problem: Problem,
    run: Lasso,
}

/// How far the check has come with a protocol in which it has found no error. Of two, the greater says more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Safety {
    /// The protocol has the construct with this keyword.
    Unchecked(&'static str),
    /// With queues of each length up to this one.
    UpTo(usize),
    AnyLength,
}

pub(super) struct Check<'a> {
    pub protocol: &'a Protocol,
    pub machines: &'a [RoleMachine],
    pub is_fair: bool,
    pub sources: &'a Sources,
}

impl Check<'_> {
    /// Queues of one message must fit in `budget`. Longer ones are tried for as long as a share of `spare` lasts.
    pub fn run(&self, diagnostics: &mut Diagnostics, budget: &mut Budget, spare: &mut Budget) -> Result<Safety, Stop> {
        let (mut room, mut open) = (1, self.with_room(1, None, diagnostics, budget)?);
        spare.share(|budget| {
            while !open.is_empty() {
                match self.with_room(room + 1, Some(open), diagnostics, budget) {
                    Err(Stop::Limit(_)) => return Ok(Safety::UpTo(room)),
                    still_open => (room, open) = (room + 1, still_open?),
                }
            }
            Ok(Safety::AnyLength)
        })
    }

    /// Searches for `watches`, or else for all. Reports the error with the shortest run, if there is one: of safety, or
    /// else of progress. Returns the watches for which a full queue has held a send back.
    fn with_room(
        &self,
        room: usize,
        watches: Option<Vec<Watch>>,
        diagnostics: &mut Diagnostics,
        budget: &mut Budget,
    ) -> Result<Vec<Watch>, Stop> {
        let system = System::new(self.machines, !self.protocol.is_explicit, room);
        budget.spend(100 * system.steps.len())?;
        let mut search = Search { system: &system, budget, is_shortest: true, held: Vec::new() };
        let watches = watches.unwrap_or_else(|| system.watches());
        let Some(finding) = search.worst(watches, self.is_fair)? else { return Ok(search.held) };
        report::report(&system, &finding, search.is_shortest, &self.protocol.name, self.sources, diagnostics);
        Err(Stop::Reported)
    }
}

struct Search<'a> {
    system: &'a System<'a>,
    budget: &'a mut Budget,
    /// No search that might have found a shorter run has met a limit.
    is_shortest: bool,
    /// The watches whose searches would go further with longer queues.
    held: Vec<Watch>,
}

impl Search<'_> {
    fn worst(&mut self, watches: Vec<Watch>, is_fair: bool) -> Result<Option<Finding>, Stop> {
        let (mut found, mut suspects, mut limit) = (Vec::new(), Vec::new(), None);
        for watch in watches {
            let Ok(graph) = self.explore(watch, false, Pace::Eager).map_err(|stop| limit = Some(stop)) else {
                continue;
            };
            match self.fair(watch, &graph) {
                Some(finding) => found.push((watch, finding)),
                None if !is_fair && self.is_suspect(watch, &graph) => suspects.push(watch),
                None => {}
            }
        }
        if found.is_empty() {
            for watch in suspects {
                let finding = self.unfair(watch, Pace::Eager).map_err(|stop| limit = Some(stop));
                found.extend(finding.ok().flatten().map(|finding| (watch, finding)));
            }
        } else if let Ok(graph) = self.explore(Watch::Standstill, false, Pace::Eager) {
            found.extend(self.fair(Watch::Standstill, &graph).map(|finding| (Watch::Standstill, finding)));
        }
        if found.is_empty() {
            return limit.map_or(Ok(None), Err);
        }

        let is_unsafe = |finding: &Finding| matches!(finding.problem, Problem::Unsafe(_));
        if found.iter().any(|it| is_unsafe(&it.1)) {
            found.retain(|it| is_unsafe(&it.1));
        }
        let shortened = found.into_iter().map(|(watch, finding)| {
            let again = match finding.problem {
                Problem::Unsafe(SafetyError::Unfinished(_)) => Ok(None),
                Problem::StarvesIfUnfair(_) => self.unfair(watch, Pace::OnDemand),
                _ => self.explore(watch, false, Pace::OnDemand).map(|graph| self.fair(watch, &graph)),
            };
            again.ok().flatten().unwrap_or(finding)
        });
        // A role that starves leaves its messages unread too, and at equal length is the more telling.
        let is_of_channel = |it: &Finding| {
            matches!(it.problem, Problem::Starves(Watch::Channel(_)) | Problem::StarvesIfUnfair(Watch::Channel(_)))
        };
        Ok(shortened.min_by_key(|finding| (finding.run.stem.len(), is_of_channel(finding))))
    }

    fn explore(&mut self, watch: Watch, is_unfair: bool, pace: Pace) -> Result<Graph, Stop> {
        self.explore_from(self.system.start(is_unfair), watch, pace)
    }

    fn explore_from(&mut self, start: Vec<u32>, watch: Watch, pace: Pace) -> Result<Graph, Stop> {
        let graph =
            Graph::explore(self.system, watch, start, pace, self.budget).inspect_err(|_| self.is_shortest = false)?;
        if graph.is_held && !self.held.contains(&watch) {
            self.held.push(watch);
        }
        Ok(graph)
    }

    fn fair(&self, watch: Watch, graph: &Graph) -> Option<Finding> {
        Some(match graph.safety_error.clone() {
            Some((safety_error, stem)) => {
                Finding { problem: Problem::Unsafe(safety_error), run: Lasso { stem, cycle: Vec::new() } }
            }
            None => Finding { problem: Problem::Starves(watch), run: graph.starvation(self.system, watch)? },
        })
    }

    /// Whether unfair choice could starve `watch`, for all that the fair `graph` shows.
    fn is_suspect(&self, watch: Watch, graph: &Graph) -> bool {
        let may_block = |node: usize| {
            let (config, moves) = (graph.config(node), Vec::from_iter(graph.edges(node).map(|edge| edge.0)));
            watch.is_waiting(self.system, config) && self.system.may_all_be_ruled_out(config, &moves)
        };
        self.system.has_looping_choices()
            && ((0..graph.len()).any(may_block) || graph.unfair_cycle(self.system, watch).is_some())
    }

    fn unfair(&mut self, watch: Watch, pace: Pace) -> Result<Option<Finding>, Stop> {
        let (system, problem) = (self.system, Problem::StarvesIfUnfair(watch));
        if let Some(run) = self.explore(watch, false, pace)?.unfair_cycle(system, watch) {
            let mut config = system.start(true);
            if run.stem.iter().chain(&run.cycle).all(|&made| system.replay(&mut config, made)) {
                let after = self.explore_from(config, watch, pace)?;
                let is_idle = |node| after.edges(node).all(|edge| !watch.is_served_by(system, edge.0));
                if after.safety_error.is_some() || (0..after.len()).all(is_idle) {
                    return Ok(Some(Finding { problem, run }));
                }
            }
        }
        let graph = self.explore(watch, true, pace)?;
        Ok(self.fair(watch, &graph).map(|finding| Finding { problem, ..finding }))
    }
}
