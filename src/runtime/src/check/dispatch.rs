//! Gives each rule group its events of one chunk, and puts their findings back into trace order.
//!
//! Findings wait until every group has come as far as they are. One record can have millions, so a group that has many
//! waiting does not go on until the later groups have been run up to that moment, and the findings have left.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::engine::Events;
use super::group::{Origin, WorkItem};
use super::scheduler::Scheduler;
use crate::Value;
use crate::read::{NO_STAMP, Unreadable};
use crate::rules::{
    Context, Found, LONGEST_QUOTE, Line, Moment, Names, Outlet, Phase, Precedence, TraceError, Waiting,
};

/// A group with this many waiting findings has them reported.
const MAX_WAITING: usize = 256;

/// Where there are several threads, it goes on until the chunk's findings also take this many bytes. So one thread can
/// check a chunk that is full of violations while another reports those of the chunk before.
const MAX_WAITING_BYTES: usize = 1 << 20;

/// The most positions in all queues together. A chunk whose events each go to many groups is routed in several parts.
const MAX_ROUTED: usize = 1 << 18;

/// A finding that waits.
struct Pending {
    moment: Moment,
    precedence: Precedence,
    found: Found,
}

/// About how much memory a waiting finding takes. A key with a collection is not measured, and counts as too much.
fn bytes_of(found: &Found) -> usize {
    let of_name = |(name, value): &(String, Value)| match value {
        Value::Int(_) | Value::Float(_) | Value::Bool(_) | Value::Time(_) | Value::Duration(_) => name.len(),
        Value::Str(text) => name.len() + text.len(),
        Value::Word(word) => name.len() + word.len(),
        _ => MAX_WAITING_BYTES,
    };
    let texts = found.as_ref().map_or_else(
        |error| error.message.len(),
        |it| it.message.len() + it.record.as_deref().map_or(0, <[u8]>::len) + it.key.iter().map(of_name).sum::<usize>(),
    );
    size_of::<Pending>() + texts
}

/// The scratch buffers that one thread reuses from chunk to chunk.
#[derive(Default)]
pub(super) struct Buffers {
    /// For each group, the positions of its events; and how many of those it has taken.
    queues: Vec<Vec<u32>>,
    taken: Vec<usize>,
    /// For each group, and last for the reading, the findings that wait.
    waiting: Vec<VecDeque<Pending>>,
    /// The moment and the queue of each that is about to leave. The findings themselves are too large to sort quickly.
    leaving: Vec<(Moment, usize)>,
}

/// The records that a batch of events comes from.
pub(super) trait Records: Sync {
    fn excerpt(&self, position: u32) -> &[u8];

    /// See [`Outlet::concurrent`].
    fn concurrent(&self, _position: u32, _rule: usize, _names: &Names) -> Option<Line> {
        None
    }
}

pub(super) struct Dispatch<'r, 'a> {
    pub scheduler: &'r Scheduler<'a>,
    pub number: u64,
    pub events: &'r dyn Events,
    pub origin: Origin<'r>,
    /// See [`LateStamps`](super::engine::LateStamps).
    pub lags: &'r [i64],
    pub stamps: &'r [(u32, i64)],
    pub records: &'r dyn Records,
}

/// How far the groups have come with a chunk.
struct Progress<'p, 'r, 'a> {
    dispatch: &'p Dispatch<'r, 'a>,
    /// The time that has elapsed at the end of the chunk.
    elapsed: Option<i64>,
    queues: &'p [Vec<u32>],
    taken: &'p mut [usize],
    waiting: &'p mut [VecDeque<Pending>],
    leaving: &'p mut Vec<(Moment, usize)>,
    /// About how much memory the findings since the last release take.
    bytes: usize,
    has_found: bool,
    /// The item whose findings the sink has begun to get.
    open: Option<u32>,
}

impl Dispatch<'_, '_> {
    /// `late` are the errors for the items whose stamps are too far behind.
    pub fn run(&self, late: Vec<(usize, TraceError)>, buffers: &mut Buffers) {
        let Self { scheduler, number, events, origin, .. } = *self;
        let (groups, len) = (scheduler.next_dues.len(), events.len());
        buffers.queues.resize_with(groups, Vec::new);
        buffers.waiting.resize_with(groups + 1, VecDeque::new);
        let Buffers { queues, taken, waiting, leaving } = buffers;
        let pending = |position: usize, phase: Phase, error: TraceError| Pending {
            moment: Moment::new(position, phase),
            precedence: Precedence::default(),
            found: Err(error),
        };
        let unreadable = |(position, why): &(usize, Unreadable)| {
            let line = Some(self.line(*position as u32));
            let error = TraceError::new(line, why.affects().clone(), why.message().into());
            pending(*position, Phase::Event, TraceError { is_in_header: why.is_in_header(), ..error })
        };
        let errors = &mut waiting[groups];
        errors.extend(late.into_iter().map(|(at, error)| pending(at, Phase::Stamp, error)));
        errors.extend(events.counts().problems.iter().map(unreadable));
        errors.make_contiguous().sort_by_key(|error| error.moment);

        let elapsed = len.checked_sub(1).and_then(|last| origin.elapsed(events.item(last).stamp));
        let (mut has_found, mut open, mut routed) = (!errors.is_empty(), None, 0);
        loop {
            routed = self.route(routed, queues);
            taken.clear();
            taken.resize(groups, 0);
            let mut progress =
                Progress { dispatch: self, elapsed, queues, taken, waiting, leaving, bytes: 0, has_found, open };
            let end = Moment::new(routed, Phase::Stamp);
            for (groups, lock) in &scheduler.stages {
                lock.wait(number);
                progress.run_all(groups.clone(), end);
                if routed == len {
                    lock.pass(number);
                }
            }
            if progress.has_found {
                progress.release(end);
            }
            (has_found, open) = (progress.has_found, progress.open);
            if routed == len {
                break;
            }
        }
        if has_found
            && waiting.iter().map(VecDeque::capacity).sum::<usize>() * size_of::<Pending>() > 2 * MAX_WAITING_BYTES
        {
            waiting.iter_mut().for_each(|queue| queue.shrink_to(MAX_WAITING));
            leaving.shrink_to(MAX_WAITING);
        }
        let mut collector = scheduler.collector(number);
        collector.conclude(open.map(|position| self.excerpt(position)));
        scheduler.leave(number, collector);
    }

    /// Routes the items from `start` on to the groups, and returns how far it has come. One group alone gets all of them.
    fn route(&self, start: usize, queues: &mut [Vec<u32>]) -> usize {
        if let [all] = queues {
            all.extend(all.len() as u32..self.events.len() as u32);
            return self.events.len();
        }
        /// Beyond this many shards, a pass over the events for each takes longer than routing them one by one.
        const FEW: usize = 4;
        let only = self.scheduler.listeners.iter().flatten().next().filter(|route| route.shards.len() == queues.len());
        if let Some(route) = only.filter(|_| queues.len() <= FEW) {
            self.events.divide(route.group, queues);
            return self.events.len();
        }
        for queue in queues.iter_mut() {
            queue.shrink_to(4 * queue.len() + 1024);
            queue.clear();
        }
        self.events.route(start, MAX_ROUTED, &self.scheduler.listeners, queues)
    }

    fn line(&self, position: u32) -> Line {
        Line(self.origin.line_of(position as usize, self.events.item(position as usize).line))
    }

    fn excerpt(&self, position: u32) -> (Line, &[u8]) {
        (self.line(position), self.records.excerpt(position))
    }
}

impl Progress<'_, '_, '_> {
    /// Has `groups` do all that comes before `until`.
    fn run_all(&mut self, groups: Range<usize>, until: Moment) {
        let (queues, next_dues, elapsed) =
            (self.queues, &self.dispatch.scheduler.next_dues, self.elapsed.unwrap_or(i64::MIN));
        for ((queue, next_due), group) in queues[groups.clone()].iter().zip(&next_dues[groups.clone()]).zip(groups) {
            if !queue.is_empty() || elapsed > next_due.load(Relaxed) || !self.dispatch.origin.merged.is_empty() {
                self.run(group, until);
            }
        }
    }

    fn run(&mut self, group: usize, until: Moment) {
        let Dispatch { scheduler, events, origin, lags, .. } = *self.dispatch;
        let queue = &self.queues[group][self.taken[group]..];
        let positions = &queue[..queue.partition_point(|&position| position < until.position)];
        self.taken[group] += positions.len();
        let end = until.position as usize + usize::from(until.phase == Phase::Event);
        let mut outlet = GroupOutlet { progress: self, group };
        let mut cx = Context::new(&scheduler.outline.events, &mut outlet);
        cx.items_before = (scheduler.siblings[group].len() > 1).then_some(origin.items_before);
        events.run(group, WorkItem { origin, lags, positions, end }, &mut cx);
        scheduler.next_dues[group].store(cx.kept.next_due, Relaxed);
    }

    /// Hands the sink what has been found up to `last`: by moment, and then by group.
    fn release(&mut self, last: Moment) {
        for (number, queue) in self.waiting.iter().enumerate() {
            self.leaving.extend(queue.iter().map(|found| (found.moment, number)).take_while(|it| it.0 <= last));
        }
        self.leaving.sort();
        self.bytes = 0;
        let (scheduler, mut merged) = (self.dispatch.scheduler, Waiting::default());
        let (mut collector, mut leaving) =
            (scheduler.collector(self.dispatch.number), self.leaving.drain(..).peekable());
        while let Some((moment, group)) = leaving.next() {
            let Pending { precedence, found, .. } = self.waiting[group].pop_front().expect("one for each that leaves");
            if let Some(before) = self.open.replace(moment.position).filter(|&before| before != moment.position) {
                collector.conclude(Some(self.dispatch.excerpt(before)));
            }
            if !is_shared(scheduler, group, moment) {
                collector.take(moment, found);
                continue;
            }
            merged.add(precedence, found);
            if leaving.peek().is_none_or(|next| next.0 != moment || !scheduler.siblings[group].contains(&next.1)) {
                merged.take_faults().for_each(|(_, found)| collector.take(moment, found));
                merged.take_violations().for_each(|(_, found)| collector.take(moment, found));
            }
        }
    }
}

/// Whether other shards of `group` can have findings at this moment too. An event goes to only one of them.
fn is_shared(scheduler: &Scheduler, group: usize, moment: Moment) -> bool {
    moment.phase == Phase::Deadlines && scheduler.siblings[group].len() > 1
}

struct GroupOutlet<'q, 'p, 'r, 'a> {
    progress: &'q mut Progress<'p, 'r, 'a>,
    group: usize,
}

impl Outlet for GroupOutlet<'_, '_, '_, '_> {
    fn concurrent(&self, moment: Moment, rule: usize, names: &Names) -> Option<Line> {
        self.progress.dispatch.records.concurrent(moment.position, rule, names)
    }

    fn stamp(&self, moment: Moment) -> Option<i64> {
        let Dispatch { events, stamps, .. } = self.progress.dispatch;
        let own = stamps.binary_search_by_key(&moment.position, |it| it.0).map(|at| stamps[at].1);
        Some(own.unwrap_or_else(|_| events.item(moment.position as usize).stamp)).filter(|&stamp| stamp != NO_STAMP)
    }

    fn record(&self, moment: Moment) -> Option<Box<[u8]>> {
        let text = self.progress.dispatch.records.excerpt(moment.position);
        Some(text[..text.len().min(LONGEST_QUOTE)].into())
    }

    fn take(&mut self, moment: Moment, found: Found) {
        self.take_placed(moment, Precedence::default(), found);
    }

    fn take_placed(&mut self, moment: Moment, precedence: Precedence, mut found: Found) {
        if let Some(violation) = found.as_mut().ok().filter(|_| self.progress.dispatch.scheduler.quotes.is_some()) {
            violation.record = violation.record.take().or_else(|| self.record(moment));
        }
        let (progress, group) = (&mut *self.progress, self.group);
        let (scheduler, waiting) = (progress.dispatch.scheduler, &mut progress.waiting[group]);
        progress.has_found = true;
        progress.bytes += if scheduler.is_parallel { bytes_of(&found) } else { 0 };
        waiting.push_back(Pending { moment, precedence, found });
        let last = if is_shared(scheduler, group, moment) { Moment { phase: Phase::Stamp, ..moment } } else { moment };
        if waiting.len() < MAX_WAITING {
            return;
        }
        if scheduler.is_parallel && progress.bytes < MAX_WAITING_BYTES {
            // However many threads there are, only two chunks have this many at a time.
            scheduler.wait_until_next(progress.dispatch.number);
        } else if waiting[0].moment <= last {
            scheduler.is_flooded.store(scheduler.is_parallel, Relaxed);
            for (groups, lock) in scheduler.stages.iter().filter(|stage| stage.0.end > group) {
                lock.wait(progress.dispatch.number);
                progress.run_all(groups.start.max(group + 1)..groups.end, moment);
            }
            progress.release(last);
        }
    }
}
