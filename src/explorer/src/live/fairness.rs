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
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Duty {
    Process(u32),
    /// With the instance that sends to it.
    Queue(u32, u32),
    /// With its first edge.
    Handler(u32, u32),
}

/// The duties that one step has a part in.
#[derive(Default)]
pub struct Duties {
    /// Those that are owed if the step is possible from some point on, and if it is again and again.
    pub weak: SmallVec<[Duty; 2]>,
    pub strong: SmallVec<[Duty; 2]>,
    /// Those that the step fulfils.
    pub paid: SmallVec<[Duty; 3]>,
}

/// Every duty that the step with this header could be declared to have; each with its declared fairness, and whether the
/// step fulfils it.
fn duties_of(system: &System, header: u64) -> impl Iterator<Item = (Duty, Option<Fairness>, bool)> {
    let (instance, _, edge) = wire::parts(header);
    let process = system.process(system.instances[instance].process);
    let queue = wire::sender(header).map(|sender| {
        let fairness = process.network.is_fair.then_some(Fairness::Strong);
        (Duty::Queue(instance as u32, sender as u32), fairness, header & wire::IS_KEPT == 0)
    });
    let handler = (header & 3 != wire::UNHANDLED).then(|| {
        let first = system.handler_of(system.instances[instance].process, edge);
        (Duty::Handler(instance as u32, first as u32), process.handlers[edge].fairness, true)
    });
    [(Duty::Process(instance as u32), Some(Fairness::Weak), true)].into_iter().chain(queue).chain(handler)
}

impl Duties {
    pub fn declared(system: &System, header: u64) -> Self {
        let mut all = Self::default();
        for (duty, fairness, is_paid) in duties_of(system, header) {
            let Some(fairness) = fairness else { continue };
            if fairness == Fairness::Weak { &mut all.weak } else { &mut all.strong }.push(duty);
            all.paid.extend(is_paid.then_some(duty));
        }
        all
    }
}

/// A sentence for each queue and handler that is ready in the `cycle` of arcs, and never has its turn there.
pub fn starved(system: &System, graph: &Graph, cycle: &[u32], sources: &Sources) -> Vec<String> {
    let duties = |arc: u32| graph.action(arc).header.into_iter().flat_map(|header| duties_of(system, header));
    let paid: BTreeSet<Duty> = cycle.iter().flat_map(|&arc| duties(arc)).filter(|it| it.2).map(|it| it.0).collect();
    let mut times_ready = BTreeMap::<Duty, usize>::new();
    for &arc in cycle {
        // Where a whole queue is starved, the handlers for its messages need no mention.
        let first_unpaid = |arc| duties(arc).skip(1).map(|it| it.0).find(|duty| !paid.contains(duty));
        let ready: BTreeSet<Duty> = graph.from(graph.arcs[arc as usize].to).filter_map(first_unpaid).collect();
        ready.into_iter().for_each(|duty| *times_ready.entry(duty).or_default() += 1);
    }
    let named = |instance: u32| {
        (system.name_of(instance as usize), system.process(system.instances[instance as usize].process))
    };
    let sentence = |(duty, times): (Duty, usize)| match duty {
        Duty::Queue(instance, sender) => {
            let (name, process) = named(instance);
            let (sender, network) = (named(sender).0, Network { is_fair: true, ..process.network });
            let declaration = format!("`queue {}{network}` on `{}`", process.room(), process.name);
            Some(format!("the loop starves the queue from {sender} to {name}; {declaration} would rule that out"))
        }
        Duty::Handler(instance, edge) => {
            let (name, process) = named(instance);
            let head = sources.condensed(process.handlers[edge as usize].span);
            let words = if times == cycle.len() { "fair" } else { "strongly fair" };
            Some(format!("the loop starves a handler of {name}; `{words} {head}` would rule that out"))
        }
        Duty::Process(_) => None,
    };
    times_ready.into_iter().filter_map(sentence).take(MAX_HINTS).collect()
}
