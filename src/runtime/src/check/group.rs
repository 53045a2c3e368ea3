//! A rule group: neighbouring rules that take a chunk's events together, apart from all other rules.
//!
//! Rules share nothing but the clock, so a chunk is checked by one group after the other. A group's code and tables
//! then stay in the processor's caches, however many rules there are, and threads can be in different groups at once.

use std::ops::Range;
use std::sync::Mutex;

use super::shards::{Route, Sharding};
use crate::read::{Decoder, Item, NO_STAMP, Unreadable};
use crate::rules::{Ahead, Checker, Context, Interval, Kept, Memories, Moment, Phase, Survey};

/// A record of a merge.
pub(super) struct Merged {
    pub line: u64,
    pub stamp: i64,
    pub interval: Interval,
    /// The latest start of an interval so far.
    pub reached: i64,
    /// Where its item is held.
    pub batch: u32,
    pub position: u32,
    pub problem: Option<Unreadable>,
}

/// What turns an item's place in its chunk into a line of the trace, and its stamp into elapsed time.
#[derive(Clone, Copy)]
pub(super) struct Origin<'m> {
    pub line: u64,
    /// How many items the chunks before it had.
    pub items_before: u64,
    /// The trace's first stamp, if there has been one and it matters. Each item's stamp is then the clock.
    pub stamp: Option<i64>,
    /// In a merge, one for each item.
    pub merged: &'m [Merged],
}

impl Origin<'_> {
    #[inline(always)]
    pub fn elapsed(self, clock: i64) -> Option<i64> {
        self.stamp.filter(|_| clock != NO_STAMP).map(|first| clock.saturating_sub(first))
    }

    /// `line` is that of the item at `position`.
    #[inline(always)]
    pub fn line_of(self, position: usize, line: u32) -> u64 {
        self.merged.get(position).map_or(self.line + u64::from(line), |record| record.line)
    }
}

/// What a group is to do with a chunk.
pub(super) struct WorkItem<'s> {
    pub origin: Origin<'s>,
    /// How far behind the clock the items' own stamps are. Those after the last are not behind.
    pub lags: &'s [i64],
    /// The items whose events it takes.
    pub positions: &'s [u32],
    /// It also fires the deadlines that the items before this one have passed.
    pub end: usize,
}

/// A group's [`Checker`], for a trait object.
pub(super) trait Rules<D: Decoder>: Send {
    fn run(&mut self, decoder: &D, items: &[Item<D::Event<'_>>], work: WorkItem, cx: &mut Context);

    fn expire(&mut self, cx: &mut Context);

    fn finish(&mut self, cx: &mut Context);

    fn survey(&self, survey: &mut Survey);

    fn save(&self, memories: &mut Memories);

    fn load(&mut self, memories: &mut Memories, cx: &mut Context);
}

impl<D: Decoder, C: for<'a> Checker<Event<'a> = D::Event<'a>> + Send> Rules<D> for C {
    fn run(&mut self, decoder: &D, items: &[Item<D::Event<'_>>], work: WorkItem, cx: &mut Context) {
        let WorkItem { origin, lags, positions, end } = work;
        let looked_ahead = if self.is_large() { positions.len().saturating_sub(Ahead::Far as usize) } else { 0 };
        for (number, &position) in positions.iter().enumerate() {
            if number < looked_ahead {
                for ahead in Ahead::ALL {
                    let coming = number + ahead as usize;
                    if let Some(event) = &items[positions[coming] as usize].event {
                        self.prefetch(event, coming, ahead);
                    }
                }
            }
            let Item { line, stamp, event: Some(event), .. } = &items[position as usize] else { continue };
            let mut line = origin.line + u64::from(*line);
            if let Some(record) = origin.merged.get(position as usize) {
                if record.reached >= cx.kept.next_certain {
                    catch_up(self, &items[..=position as usize], origin, cx);
                }
                (line, cx.reached) = (record.line, record.reached);
                // It is copied whole, since a rule that reads it back whole would have to wait for its parts.
                cx.interval = Some(record.interval);
                if record.interval.from >= record.interval.until {
                    cx.interval = None;
                }
            }
            if let Some(elapsed) = origin.elapsed(*stamp) {
                if elapsed > cx.kept.next_due {
                    catch_up(self, &items[..=position as usize], origin, cx);
                }
                (cx.now, cx.elapsed, cx.lag) = (*stamp, elapsed, lags.get(position as usize).copied().unwrap_or(0));
            }
            (cx.moment.position, cx.line, cx.kind) = (position, line, decoder.kind(event));
            self.step(event, cx);
            cx.flush();
        }
        catch_up(self, &items[..end], origin, cx);
    }

    fn expire(&mut self, cx: &mut Context) {
        Checker::expire(self, cx);
    }

    fn finish(&mut self, cx: &mut Context) {
        Checker::finish(self, cx);
    }

    fn survey(&self, survey: &mut Survey) {
        Checker::survey(self, survey);
    }

    fn save(&self, memories: &mut Memories) {
        Checker::save(self, memories);
    }

    fn load(&mut self, memories: &mut Memories, cx: &mut Context) {
        Checker::load(self, memories, cx);
    }
}

/// Fires each deadline that `items` have passed, at the first item that did. That may be another group's, or nobody's. So it
/// is with doubts that have become certain.
#[inline(never)]
fn catch_up<D: Decoder>(rules: &mut dyn Rules<D>, items: &[Item<D::Event<'_>>], origin: Origin, cx: &mut Context) {
    let merged = &origin.merged[..items.len().min(origin.merged.len())];
    loop {
        let is_early = |item: &Item<_>| origin.elapsed(item.stamp).is_none_or(|elapsed| elapsed <= cx.kept.next_due);
        let is_open = |record: &Merged| record.reached < cx.kept.next_certain || cx.kept.next_certain == i64::MAX;
        let due = match items {
            [] => return,
            [.., last] if is_early(last) => None,
            [.., before, _] if is_early(before) => Some(items.len() - 1),
            _ => Some(cx.moment.position as usize + items[cx.moment.position as usize..].partition_point(is_early)),
        };
        let certain = merged.last().filter(|last| !is_open(last)).map(|_| merged.partition_point(is_open));
        let Some(position) = due.into_iter().chain(certain.map(|it| it.max(cx.moment.position as usize))).min() else {
            return;
        };
        let Item { line, stamp, .. } = items[position];
        (cx.now, cx.elapsed) = (stamp, origin.elapsed(stamp).unwrap_or_default());
        (cx.moment, cx.line) = (Moment::new(position, Phase::Deadlines), origin.line_of(position, line));
        cx.reached = merged.get(position).map_or(cx.reached, |record| record.reached);
        cx.fire(|cx| rules.expire(cx));
        cx.moment.phase = Phase::Event;
    }
}

/// One group's rules, and what they keep beside their instances.
pub(super) struct RuleGroup<'a, D>(Mutex<(Kept, Box<dyn Rules<D> + 'a>)>);

impl<D> RuleGroup<'_, D> {
    pub fn with(&self, cx: &mut Context, act: impl FnOnce(&mut dyn Rules<D>, &mut Context)) {
        let (kept, rules) = &mut *self.0.lock().expect("no rule panics");
        cx.kept = *kept;
        act(&mut **rules, cx);
        *kept = cx.kept;
    }

    pub fn look(&self, act: impl FnOnce(&dyn Rules<D>)) {
        act(&*self.0.lock().expect("no rule panics").1);
    }
}

/// What the scheduler must know of a group, or of one shard of it.
pub(super) struct GroupOutline {
    pub route: Route,
    /// The events that it must be told of.
    pub events: Vec<usize>,
    /// No deadline that it starts with is earlier.
    pub first_due: i64,
}

/// What the groups of a check start with.
pub(super) struct Setup<'c, 'o> {
    pub chosen: &'c [bool],
    pub skew: i64,
    /// How many shards the threads can keep busy.
    pub most_shards: usize,
    /// What the rules had in mind when an earlier check was saved.
    pub memories: &'c mut Memories,
    pub cx: &'c mut Context<'o>,
}

/// Collects the groups of a file.
pub struct RuleGroups<'a, 'c, 'o, D> {
    pub(super) setup: Setup<'c, 'o>,
    /// How many shards a group gets if it can be divided.
    pub(super) shards: usize,
    pub(super) added: usize,
    pub(super) all: Vec<(GroupOutline, RuleGroup<'a, D>)>,
}

impl<'a, D: Decoder> RuleGroups<'a, '_, '_, D> {
    /// Says how many groups will be added. If they are too few for the threads, they are divided among shards.
    pub fn expect(&mut self, groups: usize) {
        self.shards = self.setup.most_shards.div_ceil(groups.max(1));
    }

    /// Adds the group of the next `rules`, which are told of `events`. `start` makes those of them that are chosen.
    pub fn add<C>(
        &mut self,
        rules: Range<usize>,
        events: &[usize],
        sharding: Sharding,
        mut start: impl FnMut(&[bool], &mut Context) -> C,
    ) where
        C: for<'e> Checker<Event<'e> = D::Event<'e>> + Send + 'a,
    {
        self.add_boxed(rules, events, sharding, &mut |chosen, cx| Box::new(start(chosen, cx)));
    }

    #[allow(clippy::type_complexity)]
    fn add_boxed(
        &mut self,
        rules: Range<usize>,
        events: &[usize],
        sharding: Sharding,
        start: &mut dyn FnMut(&[bool], &mut Context) -> Box<dyn Rules<D> + 'a>,
    ) {
        let count = if sharding == Sharding::ByKey { self.shards } else { 1 };
        let route = Route { group: self.added, shards: self.all.len()..self.all.len() + count };
        self.added += 1;
        let Setup { chosen, skew, memories, cx, .. } = &mut self.setup;
        for _ in route.shards.clone().filter(|_| chosen[rules.clone()].contains(&true)) {
            cx.kept = Kept::new(*skew);
            let mut checker = start(chosen, cx);
            checker.load(memories, cx);
            let (route, events, first_due) = (route.clone(), events.to_vec(), cx.kept.next_due);
            self.all.push((GroupOutline { route, events, first_due }, RuleGroup(Mutex::new((cx.kept, checker)))));
        }
    }
}
