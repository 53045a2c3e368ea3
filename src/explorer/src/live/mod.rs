//! What only endless runs can break: temporal properties, `must leave`, and obligations that stay open for ever.
//!
//! Fairness tells processes apart, so this works on all states, never on their classes.

mod graph;
mod lasso;
mod tableau;

use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use graph::{Arc, Graph, NONE};
use lasso::{Lasso, Observer};
use tableau::Tableau;
use tracemon_compiler::Span;
use tracemon_compiler::automata::{Claim, Property, position_or_push};

use super::found::Finding;
use super::step::render::render;
use super::step::rules::Watched;
use super::step::{Fault, Worker};
use super::{Halt, Resources, Space};

/// The checks that an endless run could break.
pub fn checks(space: &Space) -> Vec<usize> {
    let is_temporal =
        |property: usize| matches!(space.system.program.model.properties[property].claim, Claim::Temporal(_));
    let properties = space.system.claims().filter(|claim| is_temporal(claim.1)).map(|claim| claim.0);
    let rules = space.watch.parts.iter().filter(|part| part.has_obligations.load(Relaxed)).map(|part| part.check);
    rules.chain(properties).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

/// Judges `open` checks, from the last; each that has been judged leaves the list. Of those that hold, `vacuous` gets
/// each premise that no run makes true.
pub fn check(
    space: &Space,
    open: &mut Vec<usize>,
    resources: &Resources,
    found: &mut Vec<(Fault, Finding)>,
    vacuous: &mut Vec<(usize, Span)>,
) -> Result<(), Halt> {
    let mut worker = Worker::new(space);
    let graph = Graph::new(&mut worker, resources)?;
    while let Some(&check) = open.last() {
        let mut lassos = Vec::new();
        for (_, property, arguments) in space.system.claims().filter(|claim| claim.0 == check) {
            let Property { claim, premises, .. } = &space.system.program.model.properties[property];
            let Claim::Temporal(formula) = claim else { continue };
            let label = |state: u32| worker.label(graph.state(state), property, arguments).ok_or(state);
            match (0..graph.len() as u32).map(label).collect::<Result<Vec<_>, _>>() {
                Ok(labels) => {
                    let (opposite, acceptor) =
                        (formula.negated(), |formula| Acceptor { tableau: Tableau::new(formula), labels: &labels });
                    let lasso = lasso::find(&graph, &mut acceptor(&opposite), resources)?;
                    for premise in premises.iter().filter(|_| lasso.is_none()) {
                        if !lasso::exists(&graph, &mut acceptor(&premise.witness), resources)? {
                            vacuous.push((check, premise.span));
                        }
                    }
                    lassos.extend(lasso.map(|lasso| (Fault::Violated(check), lasso.tightened())));
                }
                Err(state) => {
                    let lasso = lasso::find(&graph, &mut Arrival(state), resources)?;
                    lassos.extend(lasso.map(|lasso| (Fault::Error(check), lasso)));
                }
            }
        }
        for (number, part) in space.watch.parts.iter().enumerate().filter(|(_, part)| part.check == check) {
            let (open, kept, obligations) = Default::default();
            let mut keeper = ObligationAcceptor { space, graph: &graph, part, number, open, kept, obligations };
            let lasso =
                if part.has_obligations.load(Relaxed) { lasso::find(&graph, &mut keeper, resources)? } else { None };
            lassos.extend(lasso.map(|lasso| (Fault::Violated(check), lasso)));
        }
        if let Some((fault, lasso)) = lassos.into_iter().min_by_key(|(_, lasso)| lasso.stem.len() + lasso.cycle.len()) {
            found.push((fault, finding(space, &graph, fault, &lasso)?));
        }
        open.pop();
    }
    Ok(())
}

fn finding(space: &Space, graph: &Graph, fault: Fault, lasso: &Lasso) -> Result<Finding, Halt> {
    let records = |arcs: &[u32]| {
        arcs.iter().map(|&arc| graph.arcs[arc as usize].record).filter(|&record| record != NONE).collect::<Vec<_>>()
    };
    let (stem, cycle) = (records(&lasso.stem), records(&lasso.cycle));
    let mut finding = render(space, &[&stem[..], &cycle].concat(), fault, false)?;
    finding.loop_start = (!cycle.is_empty()).then_some(stem.len());
    let is_rule = finding.heading.kind == super::found::Kind::Rule;
    finding.message = match (lasso.cycle.is_empty(), cycle.is_empty()) {
        _ if matches!(fault, Fault::Error(_)) => finding.message,
        _ if is_rule => format!(
            "an obligation stays open for ever: {}",
            finding.message.replace(" before the end of the run", "").replace("the run ends in", "it stays in")
        ),
        (true, _) => "it does not hold on this run, whatever follows".into(),
        (_, true) if graph.from(graph.arcs[lasso.cycle[0] as usize].to).len() > 1 => {
            "it does not hold on this run, which ends here if the mocks stay silent".into()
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

/// Accepts the runs that come to this state.
struct Arrival(u32);

impl Observer for Arrival {
    fn next(&mut self, _own: u32, _state: u32, _arc: Arc, next: &mut Vec<(u32, u128)>) {
        next.push((0, 1));
    }

    fn is_decided(&mut self, _own: u32, state: u32) -> bool {
        state == self.0
    }
}

/// Accepts the runs that keep one obligation of a part for ever. It waits in its state 0, picks an obligation at any
/// time, and follows that very one: a step that meets it and opens its like does not keep it.
struct ObligationAcceptor<'a> {
    space: &'a Space<'a>,
    graph: &'a Graph,
    part: &'a Watched<'a>,
    number: usize,
    /// The obligations in each memory.
    open: HashMap<u64, Vec<u32>>,
    /// What each trail makes of each.
    kept: HashMap<(u32, u32), Option<u32>>,
    /// The observer's state n + 1 follows the nth of these.
    obligations: Vec<u64>,
}

impl Observer for ObligationAcceptor<'_> {
    fn next(&mut self, own: u32, _state: u32, arc: Arc, next: &mut Vec<(u32, u128)>) {
        let Self { space, graph, part, number, open, kept, obligations } = self;
        // The first search has judged the ends of runs.
        if arc.record == NONE {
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
        let after = kept.entry((own, arc.trail)).or_insert_with(|| {
            let events = graph.trails[arc.trail as usize].iter().map(|&event| space.watch.events.get(event));
            let mut seen =
                events.filter(|event| space.watch.listeners[event.parts()[0].int() as usize].contains(number));
            let after =
                seen.try_fold(obligations[own as usize - 1], |obligation, event| part.follow(obligation, &event))?;
            Some(position_or_push(obligations, after) as u32 + 1)
        });
        next.extend(after.map(|own| (own, 0)));
    }
}
