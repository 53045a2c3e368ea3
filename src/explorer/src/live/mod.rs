//! What only endless runs can break: temporal properties, `must leave`, and obligations that stay open for ever.
//!
//! Fairness tells processes apart, so this works on all states, never on their classes.

mod fairness;
mod graph;
mod lasso;
mod tableau;

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use graph::{Arc, Graph};
use lasso::{Lasso, Observer};
use tableau::Tableau;
use tracemon_compiler::automata::{Claim, Datum, Premise, position_or_push};
use tracemon_compiler::{Sources, Span};

use super::found::Finding;
use super::search::Searched;
use super::step::render::render;
use super::step::replay::{Path, Witness};
use super::step::rules::Watched;
use super::step::{Fault, Worker};
use super::{Halt, Resources, Space, in_parallel};

/// The checks that an endless run could break.
pub fn checks(space: &Space) -> Vec<usize> {
    let is_temporal =
        |property: usize| matches!(space.system.program.model.properties[property].claim, Claim::Temporal(_));
    let properties = space.system.claims().filter(|claim| is_temporal(claim.1)).map(|claim| claim.0);
    let rules = space.watch.parts.iter().filter(|part| part.has_obligations.load(Relaxed)).map(|part| part.check);
    rules.chain(properties).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// One search for an endless run.
#[derive(Clone, Copy)]
enum Task<'a> {
    /// A property and its arguments. With a premise, it looks for a run that makes that true.
    Claim(usize, &'a [Datum], Option<&'a Premise>),
    /// A part of a rule.
    Part(usize),
}

enum Outcome {
    Holds,
    Broken(Fault, Lasso),
    /// No run makes this premise true.
    Vacuous(Span),
}

/// Judges `open` checks, each task on a thread; a check that has been judged leaves the list. Of those that hold, `vacuous`
/// gets each premise that no run makes true.
pub fn check(
    (space, searched): (&Space, &Searched),
    open: &mut Vec<usize>,
    (sources, resources): (&Sources, &Resources),
    found: &mut Vec<(Fault, Finding)>,
    vacuous: &mut Vec<(usize, Span)>,
) -> Result<(), Halt> {
    let graph = Graph::new(space, searched, resources)?;
    let claims = space.system.claims().flat_map(|(check, property, arguments)| {
        let premises = space.system.program.model.properties[property].premises.iter().map(Some);
        [None].into_iter().chain(premises).map(move |premise| (check, Task::Claim(property, arguments, premise)))
    });
    let parts = space.watch.parts.iter().enumerate().filter(|(_, part)| part.has_obligations.load(Relaxed));
    let tasks: Vec<(usize, Task)> =
        claims.chain(parts.map(|(at, part)| (part.check, Task::Part(at)))).filter(|it| open.contains(&it.0)).collect();
    let mut workers: Vec<Worker> = (0..resources.threads.min(tasks.len())).map(|_| Worker::new(space)).collect();
    // A task that is stopped leaves the others their results.
    let outcomes = in_parallel(&mut workers, tasks.len(), |worker, at| {
        Ok::<_, Halt>(judge(space, &graph, worker, tasks[at], resources))
    })?;
    for check in open.clone() {
        let own = || tasks.iter().zip(&outcomes).filter(|(task, _)| task.0 == check).map(|(_, outcome)| outcome);
        let lassos =
            own().filter_map(|it| if let Ok(Outcome::Broken(fault, lasso)) = it { Some((fault, lasso)) } else { None });
        if let Some((fault, lasso)) = lassos.min_by_key(|(_, lasso)| lasso.stem.len() + lasso.cycle.len()) {
            found.push((*fault, finding(space, &graph, *fault, lasso, sources)?));
        } else if own().any(Result::is_err) {
            continue;
        }
        vacuous.extend(
            own().filter_map(|it| if let Ok(Outcome::Vacuous(span)) = it { Some((check, *span)) } else { None }),
        );
        open.retain(|&other| other != check);
    }
    outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
}

fn judge(
    space: &Space,
    graph: &Graph,
    worker: &mut Worker,
    (check, task): (usize, Task),
    resources: &Resources,
) -> Result<Outcome, Halt> {
    let outcome = |fault, lasso: Option<Lasso>| lasso.map_or(Outcome::Holds, |lasso| Outcome::Broken(fault, lasso));
    let (property, arguments, premise) = match task {
        Task::Claim(property, arguments, premise) => (property, arguments, premise),
        Task::Part(number) => {
            let ((open, kept, obligations), part) = (Default::default(), &space.watch.parts[number]);
            let mut keeper = ObligationAcceptor { space, graph, part, number, open, kept, obligations };
            return Ok(outcome(Fault::Violated(check), lasso::find(graph, &mut keeper, resources)?));
        }
    };
    let Claim::Temporal(formula) = &space.system.program.model.properties[property].claim else {
        return Ok(Outcome::Holds);
    };
    let Some(labels) = graph.states().map(|state| worker.label(state, property, arguments)).collect::<Option<Vec<_>>>()
    else {
        let lacks_value = graph.states().map(|state| worker.label(state, property, arguments).is_none()).collect();
        return Ok(outcome(Fault::Error(check), lasso::find(graph, &mut Arrival(lacks_value), resources)?));
    };
    let (opposite, acceptor) =
        (formula.negated(), |formula| Acceptor { tableau: Tableau::new(formula), labels: &labels });
    Ok(match premise {
        None => outcome(
            Fault::Violated(check),
            lasso::find(graph, &mut acceptor(&opposite), resources)?.map(Lasso::tightened),
        ),
        Some(premise) if lasso::exists(graph, &mut acceptor(&premise.witness), resources)? => Outcome::Holds,
        Some(premise) => Outcome::Vacuous(premise.span),
    })
}

fn finding(space: &Space, graph: &Graph, fault: Fault, lasso: &Lasso, sources: &Sources) -> Result<Finding, Halt> {
    let records = |arcs: &[u32]| arcs.iter().filter_map(|&arc| graph.action(arc).record).collect::<Vec<_>>();
    let (stem, cycle) = (records(&lasso.stem), records(&lasso.cycle));
    let path = Path { first: lasso.first, records: [&stem[..], &cycle].concat() };
    let mut finding = render(space, &Witness { fault, path, is_step: false })?;
    finding.loop_start = (!cycle.is_empty()).then_some(stem.len());
    finding.hints = fairness::starved(space.system, graph, &lasso.cycle, sources);
    let is_rule = finding.heading.kind == super::found::Kind::Rule;
    finding.message = match (lasso.cycle.is_empty(), cycle.is_empty()) {
        _ if matches!(fault, Fault::Error(_)) => finding.message,
        _ if is_rule => format!(
            "an obligation stays open for ever: {}",
            finding.message.replace(" before the end of the run", "").replace("the run ends in", "it stays in")
        ),
        (true, _) => "it does not hold on this run, whatever follows".into(),
        (_, true) if graph.from(graph.arcs[lasso.cycle[0] as usize].to).len() > 1 => {
            let unless = if space.is_mock.contains(&true) { "the mocks stay silent" } else { "nothing more is lost" };
            format!("it does not hold on this run, which ends here if {unless}")
        }
        (_, true) => "it does not hold on this run, which ends here".into(),
        _ => "it does not hold on this run, which is fair and has no end".into(),
    };
    Ok(finding)
}

impl Lasso {
    /// The same run, with the cycle begun as early as it can be, and gone round only once.
    fn tightened(mut self) -> Self {
        let count = self.cycle.len();
        let period = (1..count)
            .find(|&period| count.is_multiple_of(period) && self.cycle[period..] == self.cycle[..count - period]);
        self.cycle.truncate(period.unwrap_or(count));
        while self.stem.pop_if(|last| self.cycle.last() == Some(last)).is_some() {
            self.cycle.rotate_right(1);
        }
        self
    }
}

/// Accepts the runs on which a formula holds.
struct Acceptor<'f> {
    tableau: Tableau<'f>,
    labels: &'f [u64],
}

impl Observer for Acceptor<'_> {
    fn next(&mut self, own: u32, state: u32, _arc: Arc, next: &mut Vec<(u32, u128)>) {
        next.extend(self.tableau.edges(own, self.labels[state as usize]));
    }

    /// The way that asks for least comes first.
    fn is_decided(&mut self, own: u32, state: u32) -> bool {
        let first = self.tableau.edges(own, self.labels[state as usize]).first().copied();
        first.is_some_and(|edge| self.tableau.is_met(edge.0))
    }
}

/// Accepts the runs that come to one of these states.
struct Arrival(Vec<bool>);

impl Observer for Arrival {
    fn next(&mut self, _own: u32, _state: u32, _arc: Arc, next: &mut Vec<(u32, u128)>) {
        next.push((0, 1));
    }

    fn is_decided(&mut self, _own: u32, state: u32) -> bool {
        self.0[state as usize]
    }
}

/// Accepts the runs that keep one obligation of a part for ever. It waits in its state 0, picks an obligation at any
/// time, and follows that very one: a step that meets it and opens its like does not keep it.
struct ObligationAcceptor<'a> {
    space: &'a Space<'a>,
    graph: &'a Graph<'a>,
    part: &'a Watched<'a>,
    number: usize,
    /// The obligations in each memory.
    open: HashMap<u64, Vec<u32>>,
    /// What each action makes of each.
    kept: HashMap<(u32, u32), Option<u32>>,
    /// The observer's state n + 1 follows the nth of these.
    obligations: Vec<u64>,
}

impl Observer for ObligationAcceptor<'_> {
    fn next(&mut self, own: u32, _state: u32, arc: Arc, next: &mut Vec<(u32, u128)>) {
        let Self { space, graph, part, number, open, kept, obligations } = self;
        // The first search has judged the ends of runs.
        if graph.actions[arc.action as usize].record.is_none() {
            return;
        } else if own == 0 {
            let memory = space.layout.parts[*number].word(graph.state(arc.to));
            let all = open.entry(memory).or_insert_with(|| {
                part.obligations(memory)
                    .into_iter()
                    .map(|each| position_or_push(obligations, each) as u32 + 1)
                    .collect()
            });
            return next.extend([0].iter().chain(&*all).map(|&own| (own, 1)));
        }
        let after = kept.entry((own, arc.action)).or_insert_with(|| {
            let events = graph.actions[arc.action as usize].events.iter().map(|&event| space.watch.events.get(event));
            let mut seen =
                events.filter(|event| space.watch.listeners[event.parts()[0].int() as usize].contains(number));
            let after =
                seen.try_fold(obligations[own as usize - 1], |obligation, event| part.follow(obligation, &event))?;
            Some(position_or_push(obligations, after) as u32 + 1)
        });
        next.extend(after.map(|own| (own, 0)));
    }
}
