//! What an endless run owes to each process, handler and queue; and which of them a loop starves.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::SmallVec;
use tracemon_compiler::Sources;
use tracemon_compiler::automata::{Fairness, Network};

use super::graph::Graph;
use crate::state::wire;
use crate::system::System;

/// The most hints in one counterexample.
const MAX_HINTS: usize = 5;

/// Something that must get its turn. Each has an instance first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Obligation {
    Process(u32),
    /// With the instance that sends to it.
    Queue(u32, u32),
    /// With its first edge.
    Handler(u32, u32),
}

/// The obligations that one step has a part in.
#[derive(Default)]
pub struct Obligations {
    /// Those that are owed if the step is possible from some point on, and if it is again and again.
    pub weak: SmallVec<[Obligation; 2]>,
    pub strong: SmallVec<[Obligation; 2]>,
    /// Those that the step fulfils.
    pub fulfilled: SmallVec<[Obligation; 3]>,
}

/// Every obligation that the step with this header could be declared to have; each with its declared fairness, and
/// whether the step fulfils it.
fn obligations_of(system: &System, header: u64) -> impl Iterator<Item = (Obligation, Option<Fairness>, bool)> {
    let (instance, _, edge) = wire::parts(header);
    let process = system.process_of(instance);
    let queue = wire::sender(header).map(|sender| {
        let fairness = process.network.is_fair.then_some(Fairness::Strong);
        (Obligation::Queue(instance as u32, sender as u32), fairness, header & wire::IS_KEPT == 0)
    });
    let handler = (header & 3 != wire::UNHANDLED).then(|| {
        let first = system.handler_of(system.instances[instance].process, edge);
        (Obligation::Handler(instance as u32, first as u32), process.handlers[edge].fairness, true)
    });
    [(Obligation::Process(instance as u32), Some(Fairness::Weak), true)].into_iter().chain(queue).chain(handler)
}

impl Obligations {
    pub fn declared(system: &System, header: u64) -> Self {
        let mut all = Self::default();
        for (obligation, fairness, is_fulfilled) in obligations_of(system, header) {
            let Some(fairness) = fairness else { continue };
            if fairness == Fairness::Weak { &mut all.weak } else { &mut all.strong }.push(obligation);
            all.fulfilled.extend(is_fulfilled.then_some(obligation));
        }
        all
    }
}

/// A sentence for each queue and handler that is ready in the `cycle` of arcs, and never has its turn there.
pub fn starved(system: &System, graph: &Graph, cycle: &[u32], sources: &Sources) -> Vec<String> {
    let obligations = |arc: u32| graph.action(arc).header.into_iter().flat_map(|header| obligations_of(system, header));
    let fulfilled: BTreeSet<Obligation> =
        cycle.iter().flat_map(|&arc| obligations(arc)).filter(|it| it.2).map(|it| it.0).collect();
    let mut times_ready = BTreeMap::<Obligation, usize>::new();
    for &arc in cycle {
        // Where a whole queue is starved, the handlers for its messages need no mention.
        let first_unfulfilled =
            |arc| obligations(arc).skip(1).map(|it| it.0).find(|obligation| !fulfilled.contains(obligation));
        let ready: BTreeSet<Obligation> =
            graph.from(graph.arcs[arc as usize].to).filter_map(first_unfulfilled).collect();
        ready.into_iter().for_each(|obligation| *times_ready.entry(obligation).or_default() += 1);
    }
    let named = |instance: u32| (system.name_of(instance as usize), system.process_of(instance as usize));
    let sentence = |(obligation, times): (Obligation, usize)| match obligation {
        Obligation::Queue(instance, sender) => {
            let (name, process) = named(instance);
            let (sender, network) = (named(sender).0, Network { is_fair: true, ..process.network });
            let declaration = format!("`queue {}{network}` on `{}`", process.room(), process.name);
            Some(format!("the loop starves the queue from {sender} to {name}; {declaration} would rule that out"))
        }
        Obligation::Handler(instance, edge) => {
            let (name, process) = named(instance);
            let head = sources.condensed(process.handlers[edge as usize].span);
            let words = if times == cycle.len() { "fair" } else { "strongly fair" };
            Some(format!("the loop starves a handler of {name}; `{words} {head}` would rule that out"))
        }
        Obligation::Process(_) => None,
    };
    times_ready.into_iter().filter_map(sentence).take(MAX_HINTS).collect()
}
