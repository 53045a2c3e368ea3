//! The second half of a merge: it takes the merged records through the rules, perhaps on a thread of its own.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, MutexGuard};
use std::thread::Scope;
use std::time::Duration;

use super::fetch::{Decoding, Logs};
use super::neighbours::{MAX_NEIGHBOURS, Neighbours};
use crate::check::dispatch::Buffers;
use crate::check::engine::Engine;
use crate::check::group::Merged;
use crate::check::held::{Held, Owned};
use crate::check::scheduler::Scheduler;

/// How many deliveries the merging may be ahead of the checking.
const AHEAD: usize = 6;

/// How long the checking waits for a delivery before it looks for a chunk to decode again.
const IDLE: Duration = Duration::from_micros(100);

/// What the merging hands to the checking. It goes back empty, to be used again.
#[derive(Default)]
pub(super) struct Delivery<'e> {
    /// The chunks that have been read since the last one, each with its number.
    pub batches: Vec<(usize, Owned<'e>)>,
    pub records: Vec<Merged>,
    /// `None` if nothing is to be checked yet.
    pub progress: Option<Progress>,
    /// On its way back: the numbers of the batches that have been dropped.
    pub freed: Vec<usize>,
}

/// How far the merging has come.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    /// No record that is yet to come starts before this. At [`i64::MAX`] all records are checked.
    pub reached: i64,
    /// The longest interval so far.
    pub widest: i64,
    pub makes_dates_up: bool,
}

pub(super) struct Checker<'e, 'a> {
    engine: &'e dyn Engine,
    scheduler: &'e Scheduler<'a>,
    pub held: Held<'e>,
    /// The last records that have been checked, and from `checked` on, those that come next.
    merged: Vec<Merged>,
    checked: usize,
    /// The latest start of an interval among the checked records.
    pub reached: i64,
    pub ticket: u64,
    buffers: Buffers,
}

impl<'e, 'a> Checker<'e, 'a> {
    pub fn new(engine: &'e dyn Engine, scheduler: &'e Scheduler<'a>) -> Self {
        let (merged, checked, ticket, buffers) = Default::default();
        Self { engine, scheduler, held: Held::new(engine), merged, checked, reached: i64::MIN, ticket, buffers }
    }

    pub fn unchecked(&self) -> &[Merged] {
        &self.merged[self.checked..]
    }

    fn take(&mut self, delivery: &mut Delivery<'e>) {
        delivery.batches.drain(..).for_each(|(number, batch)| self.held.add(number, batch));
        self.merged.append(&mut delivery.records);
        delivery.progress.take().into_iter().for_each(|progress| self.check(progress, &mut delivery.freed));
    }

    /// Checks the records whose concurrent records are known.
    fn check(&mut self, Progress { reached, widest, makes_dates_up }: Progress, freed: &mut Vec<usize>) {
        let (unchecked, is_open) = (self.unchecked(), |record: &Merged| record.interval.until > reached);
        let least = unchecked.len().saturating_sub(MAX_NEIGHBOURS);
        let count = unchecked[least..].iter().position(is_open).map_or(unchecked.len(), |open| least + open);
        if count == 0 {
            return;
        }
        let Self { scheduler, ticket, checked: first, ref merged, .. } = *self;
        let (records, outline) = (&merged[first..first + count], scheduler.outline);
        self.engine.with_gathered(&mut self.held, records, makes_dates_up, &mut |events, view| {
            if let Some(admitted) = scheduler.enter(ticket, |it| it.time(events, 0, records, makes_dates_up)) {
                let neighbours = Neighbours { outline, view, events, merged, first, count, widest };
                scheduler.dispatch(ticket, admitted, events, &neighbours, &mut self.buffers);
            }
        });
        (self.ticket, self.checked, self.reached) = (ticket + 1, first + count, records[count - 1].reached);
        let (is_needed, least) =
            (|record: &Merged| record.interval.until > self.reached, self.checked.saturating_sub(MAX_NEIGHBOURS));
        let done =
            self.merged[least..self.checked].iter().position(is_needed).map_or(self.checked, |first| least + first);
        self.held.release(&self.merged[..done], freed);
        self.merged.drain(..done);
        self.checked -= done;
    }
}

/// The merging thread's side.
pub(super) struct Outbox<'c, 'e, 'a> {
    checker: &'c Mutex<Checker<'e, 'a>>,
    /// To the checking thread and back, if there is one.
    channels: Option<(Sender<Delivery<'e>>, Receiver<Delivery<'e>>)>,
    under_way: usize,
    pub next: Delivery<'e>,
    /// The numbers that no batch has, below `numbers`.
    free: Vec<usize>,
    numbers: usize,
}

impl<'c, 'e, 'a> Outbox<'c, 'e, 'a> {
    /// With a scope, the checking gets a thread in it until this is dropped. When it is idle, it reads ahead in the logs.
    pub fn new(checker: &'c Mutex<Checker<'e, 'a>>, threads: Option<(&'c Scope<'c, '_>, &'c Logs<'e, 'a>)>) -> Self {
        let ((to, coming), (back, returned)) = (mpsc::channel(), mpsc::channel());
        let work = move |logs: &Logs<'e, 'a>| {
            let Checker { engine, scheduler, .. } = *checker.lock().expect("no stage panics");
            let (mut decoding, mut patience) = (Decoding::new(engine, &scheduler.outline.sources), IDLE);
            loop {
                match coming.recv_timeout(std::mem::take(&mut patience)) {
                    Ok(mut delivery) => {
                        checker.lock().expect("no stage panics").take(&mut delivery);
                        _ = back.send(delivery);
                    }
                    Err(RecvTimeoutError::Timeout) if logs.read_ahead(&mut decoding, false) => {}
                    Err(RecvTimeoutError::Timeout) => patience = IDLE,
                    Err(RecvTimeoutError::Disconnected) => return,
                }
            }
        };
        // A thread that cannot be started only costs speed.
        let channels = threads
            .and_then(|(scope, logs)| std::thread::Builder::new().spawn_scoped(scope, move || work(logs)).ok())
            .map(|_| (to, returned));
        Self { checker, channels, under_way: 0, next: Delivery::default(), free: Vec::new(), numbers: 0 }
    }

    /// A number for a new batch.
    pub fn number(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.numbers += 1;
            self.numbers - 1
        })
    }

    /// While it must wait for the checking, it calls `work` until that has nothing to do.
    pub fn send(&mut self, progress: Option<Progress>, work: &mut dyn FnMut() -> bool) {
        self.next.progress = progress;
        if let Some((to, _)) = &self.channels {
            _ = to.send(std::mem::take(&mut self.next));
            self.under_way += 1;
            self.wait_for(AHEAD, work);
        } else {
            self.checker.lock().expect("no stage panics").take(&mut self.next);
            self.free.append(&mut self.next.freed);
        }
    }

    /// Waits until no more than `most` deliveries are under way.
    fn wait_for(&mut self, most: usize, work: &mut dyn FnMut() -> bool) {
        while let Some((_, returned)) = self.channels.as_ref().filter(|_| self.under_way > most) {
            self.next = match returned.try_recv() {
                Err(_) if work() => continue,
                delivery => delivery.or_else(|_| returned.recv()).expect("no stage panics"),
            };
            self.under_way -= 1;
            self.free.append(&mut self.next.freed);
        }
    }

    /// The checker, once it has everything and is idle.
    pub fn checker(&mut self) -> MutexGuard<'c, Checker<'e, 'a>> {
        self.send(None, &mut || false);
        self.wait_for(0, &mut || false);
        self.checker.lock().expect("no stage panics")
    }
}
