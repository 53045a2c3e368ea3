//! Cuts a file's rules into the lanes that a check runs apart.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{EventId, Part, Program};

/// Beyond this many rules, a lane takes only those that share most of its own events too.
const FULL: usize = 16;

/// An event may be dealt to every lane, and each may call on the next to let its findings out. This bounds both.
const MAX_LANES: usize = 256;

/// Neighbouring rules, and the events that they must be told of.
pub struct Lane {
    pub rules: Range<usize>,
    pub events: BTreeSet<EventId>,
}

impl Program {
    /// A rule joins the lane before it if most of its events go there anyway: each further lane handles them again.
    pub fn lanes(&self) -> Vec<Lane> {
        let mut lanes: Vec<Lane> = Vec::new();
        for (number, rule) in self.rules.iter().enumerate() {
            let events: BTreeSet<EventId> = rule.parts.iter().flat_map(Part::events).collect();
            let takes = |lane: &&mut Lane| {
                let shared = events.intersection(&lane.events).count();
                2 * shared > events.len() && (lane.rules.len() < FULL || 2 * shared > lane.events.len())
            };
            match lanes.last_mut().filter(takes) {
                Some(lane) => {
                    lane.rules.end = number + 1;
                    lane.events.extend(events);
                }
                None => lanes.push(Lane { rules: number..number + 1, events }),
            }
        }
        let joined = |lanes: &[Lane]| Lane {
            rules: lanes[0].rules.start..lanes[lanes.len() - 1].rules.end,
            events: lanes.iter().flat_map(|lane| &lane.events).copied().collect(),
        };
        lanes.chunks(lanes.len().div_ceil(MAX_LANES).max(1)).map(joined).collect()
    }
}
