//! Cuts a file's rules into the groups that a check runs apart.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{EventId, Part, Program, ShardKey};

/// Beyond this many rules, a group takes only those that share most of its own events too.
const FULL: usize = 16;

/// An event may be dispatched to every group, and one group's findings may wait for the next. This bounds the cost of
/// both.
const MAX_GROUPS: usize = 256;

/// Neighbouring rules, and the events that they need.
pub struct RuleGroup {
    pub rules: Range<usize>,
    pub events: BTreeSet<EventId>,
    /// `None` if they cannot be divided among shards.
    pub shard_key: Option<ShardKey>,
}

impl Program {
    /// A rule joins the group before it if most of its events go there anyway: each further group handles them again.
    pub fn groups(&self) -> Vec<RuleGroup> {
        let mut groups: Vec<RuleGroup> = Vec::new();
        for (number, rule) in self.rules.iter().enumerate() {
            let events: BTreeSet<EventId> = rule.parts.iter().flat_map(Part::events).collect();
            let takes = |group: &&mut RuleGroup| {
                let shared = events.intersection(&group.events).count();
                2 * shared > events.len() && (group.rules.len() < FULL || 2 * shared > group.events.len())
            };
            match groups.last_mut().filter(takes) {
                Some(group) => {
                    group.rules.end = number + 1;
                    group.events.extend(events);
                }
                None => groups.push(RuleGroup { rules: number..number + 1, events, shard_key: None }),
            }
        }
        let joined = |groups: &[RuleGroup]| {
            let rules = groups[0].rules.start..groups[groups.len() - 1].rules.end;
            let events = groups.iter().flat_map(|group| &group.events).copied().collect();
            RuleGroup { shard_key: self.shard_key(rules.clone()).ok(), rules, events }
        };
        groups.chunks(groups.len().div_ceil(MAX_GROUPS).max(1)).map(joined).collect()
    }
}
