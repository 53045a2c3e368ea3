//! Which shard checks which event for which rule.

use tracemon_automata::{Part, Program, RuleGroup};
use tracemon_interpreter::{Event, Shapes};
use tracemon_runtime::check::{shard_hash, shard_of};
use tracemon_runtime::read::Decoder;

use crate::Terms;
use crate::block::Layout;

/// What every step of one job knows.
pub struct Plan<'p> {
    pub program: &'p Program,
    pub terms: Terms<'p>,
    pub shards: usize,
    pub(crate) shapes: Shapes<'p>,
    pub(crate) layout: Layout,
    /// For each rule, whether it must see all of its events in one shard.
    is_whole: Vec<bool>,
    /// For each kind of event, the chosen rules that must be told of it.
    listeners: Vec<Vec<usize>>,
}

impl<'p> Plan<'p> {
    pub fn new(program: &'p Program, terms: Terms<'p>, shards: usize) -> Self {
        let alone = |rule: usize| RuleGroup {
            rules: rule..rule + 1,
            events: program.rules[rule].parts.iter().flat_map(Part::events).collect(),
            shard_key: program.shard_key(rule..rule + 1).ok(),
        };
        let rules: Vec<RuleGroup> = (0..program.rules.len()).map(alone).collect();
        let mut listeners = vec![Vec::new(); program.events.len()];
        for (number, rule) in rules.iter().enumerate().filter(|rule| terms.chosen[rule.0]) {
            rule.events.iter().for_each(|event| listeners[event.0].push(number));
        }
        let is_whole = rules.iter().map(|rule| rule.shard_key.is_none()).collect();
        let (shapes, layout) = (Shapes::new(program).with_shards(&rules), Layout::new(program));
        Self { program, terms, shards, shapes, layout, is_whole, listeners }
    }

    /// A sentence for each chosen rule that runs in one shard, which says why.
    pub fn whole_rules(&self) -> impl Iterator<Item = String> {
        (0..self.is_whole.len()).filter(|&rule| self.terms.chosen[rule]).filter_map(|rule| {
            let why = self.program.shard_key(rule..rule + 1).err()?;
            Some(format!("the rule `{}` runs in one shard, because {why}", self.program.rules[rule].name))
        })
    }

    /// The one shard of a rule that stays whole. Such rules, and the logs, are spread round-robin.
    pub(crate) fn home(&self, rule: usize, log: usize) -> Option<usize> {
        self.is_whole[rule].then(|| (rule + log) % self.shards)
    }

    /// The rules that must be told of this kind of event, in whichever shard.
    #[inline(always)]
    pub(crate) fn listeners(&self, kind: usize) -> &[usize] {
        &self.listeners[kind]
    }

    /// Each rule that must be told of `event`, with its shard. Where any shard will do, the `line` picks one.
    #[inline(always)]
    pub(crate) fn route(&self, event: &Event, log: usize, line: u32) -> impl Iterator<Item = (usize, usize)> {
        self.listeners[event.kind].iter().map(move |&rule| {
            let by_hash = || shard_of(self.shapes.shard(rule, event).unwrap_or_else(|| shard_hash(line)), self.shards);
            (rule, self.home(rule, log).unwrap_or_else(by_hash))
        })
    }
}
