//! One chunk's way through the lanes, and the way of their findings back into trace order.
//!
//! Findings wait until every lane has come as far as they are. One record can have millions, so a lane that has many
//! waiting does not go on until the later lanes have been run up to that moment, and the findings have left.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::engine::Events;
use super::judge::Judge;
use super::lane::{Origin, Stint};
use crate::read::{Format, Unreadable};
use crate::rules::{Context, Found, Line, Moment, Outlet, Phase, TraceError};

/// The most findings that wait in one lane.
const MAX_WAITING: usize = 256;

/// The most positions in all hands together. A chunk whose events go to many lanes each is dealt in several parts.
const MAX_DEALT: usize = 1 << 18;

/// What one thread keeps from round to round.
#[derive(Default)]
pub(super) struct Desk {
    /// For each lane, the positions of its events; and how many of those it has taken.
    hands: Vec<Vec<u32>>,
    taken: Vec<usize>,
    /// For each lane, and last for the reading, the findings that wait.
    waiting: Vec<VecDeque<(Moment, Found)>>,
    leaving: Vec<(Moment, Found)>,
}

pub(super) struct Round<'r, 'a> {
    pub judge: &'r Judge<'a>,
    pub number: u64,
    pub events: &'r dyn Events,
    pub origin: Origin,
    pub lags: &'r [i64],
    pub format: &'r dyn Format,
    pub text: &'r [u8],
}

/// A round under way.
struct Play<'p, 'r, 'a> {
    round: &'p Round<'r, 'a>,
    /// The time that has elapsed at the end of the chunk.
    elapsed: Option<i64>,
    hands: &'p [Vec<u32>],
    taken: &'p mut [usize],
    waiting: &'p mut [VecDeque<(Moment, Found)>],
    leaving: &'p mut Vec<(Moment, Found)>,
    has_found: bool,
    /// The item whose findings the sink has begun to get.
    open: Option<u32>,
}

impl Round<'_, '_> {
    /// `late` are the errors for the items whose stamps are too far behind.
    pub fn play(&self, late: Vec<(usize, TraceError)>, desk: &mut Desk) {
        let Self { judge, number, events, origin, .. } = *self;
        let (lanes, len) = (judge.next_dues.len(), events.len());
        desk.hands.resize_with(lanes, Vec::new);
        desk.waiting.resize_with(lanes + 1, VecDeque::new);
        let Desk { hands, taken, waiting, leaving } = desk;
        let unreadable = |(position, why): &(usize, Unreadable)| {
            let line = Some(self.line(*position as u32));
            (
                Moment::new(*position, Phase::Event),
                Err(TraceError::new(line, why.affects().clone(), why.message().into())),
            )
        };
        let errors = &mut waiting[lanes];
        errors.extend(late.into_iter().map(|(at, error)| (Moment::new(at, Phase::Stamp), Err(error))));
        errors.extend(events.rest().problems.iter().map(unreadable));
        errors.make_contiguous().sort_by_key(|error| error.0);

        let elapsed = len.checked_sub(1).and_then(|last| origin.elapsed(events.item(last).stamp));
        let (mut has_found, mut open, mut dealt) = (!errors.is_empty(), None, 0);
        loop {
            dealt = self.deal(dealt, hands);
            taken.clear();
            taken.resize(lanes, 0);
            let mut play = Play { round: self, elapsed, hands, taken, waiting, leaving, has_found, open };
            let end = Moment::new(dealt, Phase::Stamp);
            for (lanes, turn) in &judge.stages {
                turn.wait(number);
                play.run_all(lanes.clone(), end);
                if dealt == len {
                    turn.pass(number);
                }
            }
            if play.has_found {
                play.release(end);
            }
            (has_found, open) = (play.has_found, play.open);
            if dealt == len {
                break;
            }
        }
        let mut exit = judge.exit(number);
        exit.conclude(open.map(|position| self.excerpt(position)));
        judge.leave(number, exit);
    }

    /// Deals the items from `start` on, and returns how far it has come. One lane alone gets all of them.
    fn deal(&self, start: usize, hands: &mut [Vec<u32>]) -> usize {
        if let [all] = hands {
            all.extend(all.len() as u32..self.events.len() as u32);
            return self.events.len();
        }
        for hand in hands.iter_mut() {
            hand.shrink_to(4 * hand.len() + 1024);
            hand.clear();
        }
        self.events.deal(start, MAX_DEALT, &self.judge.listeners, hands)
    }

    fn line(&self, position: u32) -> Line {
        Line(self.origin.line + u64::from(self.events.item(position as usize).line))
    }

    fn excerpt(&self, position: u32) -> (Line, &[u8]) {
        (self.line(position), self.format.excerpt(self.text, self.events.item(position as usize).start as usize))
    }
}

impl Play<'_, '_, '_> {
    /// Has `lanes` do all that comes before `until`.
    fn run_all(&mut self, lanes: Range<usize>, until: Moment) {
        let (hands, next_dues, elapsed) = (self.hands, &self.round.judge.next_dues, self.elapsed.unwrap_or(i64::MIN));
        for ((hand, next_due), lane) in hands[lanes.clone()].iter().zip(&next_dues[lanes.clone()]).zip(lanes) {
            if !hand.is_empty() || elapsed > next_due.load(Relaxed) {
                self.run(lane, until);
            }
        }
    }

    fn run(&mut self, lane: usize, until: Moment) {
        let Round { judge, events, origin, lags, .. } = *self.round;
        let hand = &self.hands[lane][self.taken[lane]..];
        let positions = &hand[..hand.partition_point(|&position| position < until.position)];
        self.taken[lane] += positions.len();
        let end = until.position as usize + usize::from(until.phase == Phase::Event);
        let mut outlet = Queue { play: self, lane };
        let mut cx = Context::new(&judge.outline.schema.events, &mut outlet);
        events.run(lane, Stint { origin, lags, positions, end }, &mut cx);
        judge.next_dues[lane].store(cx.kept.next_due, Relaxed);
    }

    /// Hands the sink what has been found up to `last`: by moment, and then by lane.
    fn release(&mut self, last: Moment) {
        for queue in self.waiting.iter_mut() {
            self.leaving.extend(queue.drain(..queue.partition_point(|found| found.0 <= last)));
        }
        self.leaving.sort_by_key(|found| found.0);
        let mut exit = self.round.judge.exit(self.round.number);
        for (moment, found) in self.leaving.drain(..) {
            if let Some(before) = self.open.replace(moment.position).filter(|&before| before != moment.position) {
                exit.conclude(Some(self.round.excerpt(before)));
            }
            exit.take(moment, found);
        }
    }
}

struct Queue<'q, 'p, 'r, 'a> {
    play: &'q mut Play<'p, 'r, 'a>,
    lane: usize,
}

impl Outlet for Queue<'_, '_, '_, '_> {
    fn record(&self, moment: Moment) -> Option<&[u8]> {
        Some(self.play.round.excerpt(moment.position).1)
    }

    fn take(&mut self, moment: Moment, found: Found) {
        let (play, lane) = (&mut *self.play, self.lane);
        play.has_found = true;
        play.waiting[lane].push_back((moment, found));
        if play.waiting[lane].len() == MAX_WAITING {
            for (lanes, turn) in play.round.judge.stages.iter().filter(|stage| stage.0.end > lane) {
                turn.wait(play.round.number);
                play.run_all(lanes.start.max(lane + 1)..lanes.end, moment);
            }
            play.release(moment);
        }
    }
}
