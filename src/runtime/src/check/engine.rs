//! The border between code that is compiled once and code that is compiled for each `.mon` file. It is crossed a few
//! times for each chunk and group, so the calls through trait objects cost nothing that matters.

use std::sync::Arc;

use super::clock::Clock;
use super::group::{Merged, Origin, RuleGroup, WorkItem};
use super::held::{self, Held, Owned, View};
use super::shards::{self, Route, shard_hash, shard_of};
use crate::Value;
use crate::read::{
    Audits, Batch, Calendar, Chunk, Decoder, Format, Hidden, Item, LineTests, NO_STAMP, Scratch, Unreadable, Zones,
    decode,
};
use crate::rules::{Context, Memories, Survey, TraceError};

pub(super) trait Engine: Sync {
    fn audit(&self) -> &dyn Audits;

    /// Decodes `chunk`, for a merge.
    fn decode_owned(&self, format: Arc<dyn Format>, chunk: Chunk, scratch: &mut Scratch) -> Owned<'_>;

    /// See [`held::with_gathered`].
    fn with_gathered<'e>(&self, held: &mut Held<'e>, records: &[Merged], changes: bool, act: Gathered<'_, 'e>);

    fn line_tests(&self) -> &dyn LineTests;

    /// Decodes `chunk`, and lends the result to `take`.
    fn decode(&self, format: &dyn Format, chunk: &Chunk, scratch: &mut Scratch, take: &mut dyn FnMut(&mut dyn Events));

    fn expire(&self, group: usize, cx: &mut Context);

    fn finish(&self, group: usize, cx: &mut Context);

    fn survey(&self, survey: &mut Survey);

    fn save(&self) -> Memories;
}

pub(super) type Gathered<'g, 'e> = &'g mut dyn FnMut(&mut dyn Events, View<'_, 'e>);

/// A [`Batch`], whatever the type of its events.
pub(super) trait Events: Sync {
    fn engine(&self) -> &dyn Engine;

    fn len(&self) -> usize;

    /// The item at `position`, with the kind of its event.
    fn item(&self, position: usize) -> Item<usize>;

    /// Fills `items` with all of them, without their events' fields. It saves a call of [`Self::item`] for each.
    fn all_items(&self, items: &mut Vec<Item<()>>);

    /// See [`Decoder::keys`].
    fn keys(&self, position: usize, visit: &mut dyn FnMut(Value));

    /// All of the batch but its items.
    fn counts(&self) -> BatchCounts<'_>;

    /// See [`Batch::place`].
    fn place(&mut self, calendar: &mut Calendar);

    /// Moves `clock` through the items, and stamps each with it if a rule uses it.
    fn time(&mut self, clock: &mut Clock, origin: Origin) -> LateStamps;

    /// Adds the position of each event from `start` on to the queues of the groups that listen to its kind, until
    /// the queues together hold the `most`. Returns where it has stopped.
    fn route(&self, start: usize, most: usize, listeners: &[Vec<Route>], queues: &mut [Vec<u32>]) -> usize;

    /// Fills each queue with the positions of one shard's items, where one `group` gets all events.
    fn divide(&self, group: usize, queues: &mut [Vec<u32>]);

    fn run(&self, group: usize, work: WorkItem, cx: &mut Context);
}

/// The items of a chunk whose stamps are behind the clock.
#[derive(Default)]
pub(super) struct LateStamps {
    /// For each item up to the last that is within the skew, how far behind it is.
    pub lags: Vec<i64>,
    /// The position and the own stamp of each item that has got the clock's in its place.
    pub stamps: Vec<(u32, i64)>,
    /// The errors for those that are too far behind, each with its item's position.
    pub errors: Vec<(usize, TraceError)>,
}

pub(super) struct BatchCounts<'b> {
    pub records: u64,
    pub events: u64,
    pub line_feeds: u64,
    pub seen: &'b [bool],
    pub problems: &'b [(usize, Unreadable)],
    pub skipped: &'b [(u32, std::ops::Range<u32>)],
    pub hidden: &'b [Hidden<u32>],
    pub has_familiar: bool,
    pub zones: Zones,
    pub precisions: &'b [i64],
}

pub(super) struct Running<'s, 'a, D> {
    pub decoder: &'a D,
    pub audit: &'s dyn Audits,
    pub groups: Vec<RuleGroup<'a, D>>,
}

impl<D: Decoder> Engine for Running<'_, '_, D> {
    fn audit(&self) -> &dyn Audits {
        self.audit
    }

    fn decode_owned(&self, format: Arc<dyn Format>, chunk: Chunk, scratch: &mut Scratch) -> Owned<'_> {
        Owned::new(self, format, chunk, scratch)
    }

    fn with_gathered<'e>(&self, held: &mut Held<'e>, records: &[Merged], changes: bool, act: Gathered<'_, 'e>) {
        held::with_gathered(self, held, records, changes, act);
    }

    fn line_tests(&self) -> &dyn LineTests {
        self.decoder
    }

    fn decode(&self, format: &dyn Format, chunk: &Chunk, scratch: &mut Scratch, take: &mut dyn FnMut(&mut dyn Events)) {
        take(&mut Decoded { engine: self, batch: decode(self.decoder, format, chunk, scratch) });
    }

    fn expire(&self, group: usize, cx: &mut Context) {
        self.groups[group].with(cx, |rules, cx| cx.fire(|cx| rules.expire(cx)));
    }

    fn finish(&self, group: usize, cx: &mut Context) {
        self.groups[group].with(cx, |rules, cx| rules.finish(cx));
    }

    fn survey(&self, survey: &mut Survey) {
        for group in &self.groups {
            survey.place = None;
            group.look(|rules| rules.survey(survey));
        }
    }

    fn save(&self) -> Memories {
        let mut memories = Memories::default();
        self.groups.iter().for_each(|group| group.look(|rules| rules.save(&mut memories)));
        memories
    }
}

pub(super) struct Decoded<'e, 'a, 't, D: Decoder> {
    pub engine: &'e Running<'e, 'a, D>,
    pub batch: Batch<'t, D::Event<'t>>,
}

impl<D: Decoder> Events for Decoded<'_, '_, '_, D> {
    fn engine(&self) -> &dyn Engine {
        self.engine
    }

    fn len(&self) -> usize {
        self.batch.items.len()
    }

    fn item(&self, position: usize) -> Item<usize> {
        let Item { line, start, stamp, ref event } = self.batch.items[position];
        Item { line, start, stamp, event: event.as_ref().map(|event| self.engine.decoder.kind(event)) }
    }

    fn all_items(&self, items: &mut Vec<Item<()>>) {
        let bare = |&Item { line, start, stamp, ref event }| Item {
            line,
            start,
            stamp,
            event: Option::as_ref(event).map(drop),
        };
        items.clear();
        items.extend(self.batch.items.iter().map(bare));
    }

    fn keys(&self, position: usize, visit: &mut dyn FnMut(Value)) {
        self.batch.items[position].event.iter().for_each(|event| self.engine.decoder.keys(event, visit));
    }

    fn counts(&self) -> BatchCounts<'_> {
        let Batch { ref problems, ref skipped, ref seen, ref hidden, has_familiar, zones, line_feeds, .. } = self.batch;
        let (records, events) = (self.batch.records(), self.batch.events());
        BatchCounts {
            records,
            events,
            line_feeds,
            seen,
            problems,
            skipped,
            hidden,
            has_familiar,
            zones,
            precisions: &self.batch.precisions,
        }
    }

    fn place(&mut self, calendar: &mut Calendar) {
        self.batch.place(self.engine.decoder, calendar);
    }

    fn time(&mut self, clock: &mut Clock, origin: Origin) -> LateStamps {
        let mut late = LateStamps::default();
        for (position, Item { line, stamp, event, .. }) in self.batch.items.iter_mut().enumerate() {
            let line = origin.line_of(position, *line);
            if *stamp != NO_STAMP && !clock.advance(*stamp, line) {
                match clock.lag(*stamp, line, event.as_ref().map(|event| self.engine.decoder.kind(event))) {
                    Ok(lag) => {
                        late.lags.resize(position, 0);
                        late.lags.push(lag);
                    }
                    Err(error) => late.errors.push((position, *error)),
                }
            }
            if clock.is_used && *stamp != clock.now {
                late.stamps.push((position as u32, std::mem::replace(stamp, clock.now)));
            }
        }
        late
    }

    fn route(&self, start: usize, most: usize, listeners: &[Vec<Route>], queues: &mut [Vec<u32>]) -> usize {
        let mut routed = 0;
        for (item, position) in self.batch.items[start..].iter().zip(start..) {
            if routed >= most {
                return position;
            }
            if let Some(event) = &item.event {
                let (decoder, routes) = (self.engine.decoder, &listeners[self.engine.decoder.kind(event)]);
                for route in routes {
                    let shard =
                        route.pick(|| decoder.shard(route.group, event).unwrap_or_else(|| shard_hash(position)));
                    queues[shard].push(position as u32);
                }
                routed += routes.len();
            }
        }
        self.len()
    }

    fn divide(&self, group: usize, queues: &mut [Vec<u32>]) {
        let (decoder, count) = (self.engine.decoder, queues.len());
        let shard = |(position, item): (usize, &Item<D::Event<'_>>)| {
            let hash = item.event.as_ref().and_then(|event| decoder.shard(group, event));
            shard_of(hash.unwrap_or_else(|| shard_hash(position)), count) as u8
        };
        shards::fill(queues, &self.batch.items.iter().enumerate().map(shard).collect::<Vec<u8>>());
    }

    fn run(&self, group: usize, work: WorkItem, cx: &mut Context) {
        self.engine.groups[group].with(cx, |rules, cx| rules.run(self.engine.decoder, &self.batch.items, work, cx));
    }
}
