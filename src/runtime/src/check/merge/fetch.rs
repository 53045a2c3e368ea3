//! Reads and decodes the chunks of merged logs: when one is needed, or ahead of that on other threads.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Mutex, MutexGuard};
use std::thread::Scope;

use crate::check::engine::Engine;
use crate::check::held::Owned;
use crate::check::log::Log;
use crate::read::{Calendar, Chunk, Next, ReadError, Schema, Scratch, Suspension};

/// How many lines of all logs together are being merged at once, so that their events stay in the processor's caches;
/// and the most bytes that those may have.
const ALL_LINES: usize = 32 << 10;
const ALL_BYTES: usize = 4 << 20;
/// The least and the most bytes of one log's chunk.
const CHUNK: (usize, usize) = (1 << 10, 32 << 10);

/// How many chunks each further thread may be ahead, of all logs together. Each log has at least one.
const AHEAD: usize = 8;

fn ahead_in_each(logs: usize, threads: usize) -> usize {
    (threads * AHEAD).div_ceil(logs.max(1))
}

/// What comes next in a log.
pub(super) struct Fetched<'e> {
    /// Counted within its log.
    number: u64,
    /// The number of the file that it is from, and that file's calendar.
    pub trace: usize,
    pub calendar: Calendar,
    pub next: Result<Batch<'e>, ReadError>,
}

pub(super) enum Batch<'e> {
    Records(Box<Owned<'e>>),
    Silence,
    /// See [`Silence::Suspended`](crate::read::Silence::Suspended).
    Suspended(Suspension),
    End,
}

/// One thread's buffers.
pub(super) struct Decoding<'e> {
    engine: &'e dyn Engine,
    chunk: Chunk,
    /// For each source.
    scratches: Vec<Scratch<'e>>,
}

impl<'e> Decoding<'e> {
    pub fn new(engine: &'e dyn Engine, sources: &'e [Schema]) -> Self {
        let scratch = |schema| {
            let mut scratch = Scratch::new(schema, engine.audit());
            scratch.stamps.notes_precision = true;
            scratch
        };
        Self { engine, chunk: Chunk::default(), scratches: sources.iter().map(scratch).collect() }
    }

    /// Reads the next chunk of the `shared` log, which is one of so many `logs`. It unlocks that before it decodes, so
    /// that several threads can decode chunks of one log.
    fn fetch(&mut self, mut shared: MutexGuard<Shared>, logs: usize) -> Fetched<'e> {
        let Shared { log, count } = &mut *shared;
        let next = log.next(self.engine.line_tests(), &mut self.chunk);
        if let Ok(Next::Records(_)) = next {
            let line = self.chunk.text().len() / memchr::memchr_iter(b'\n', self.chunk.text()).count().max(1);
            log.limit_chunks((line.saturating_mul(ALL_LINES).min(ALL_BYTES) / logs).clamp(CHUNK.0, CHUNK.1));
        }
        let (number, trace, reader) = (std::mem::replace(count, *count + 1), log.trace, log.reader());
        let (calendar, source, suspended) = (reader.calendar(), reader.schema.number, reader.suspended);
        drop(shared);
        let next = next.map(|next| match next {
            Next::Records(format) => Batch::Records(Box::new(self.engine.decode_owned(
                format,
                self.chunk.take(),
                &mut self.scratches[source],
            ))),
            Next::Silence => Batch::Silence,
            Next::End => suspended.map_or(Batch::End, Batch::Suspended),
        });
        Fetched { number, trace, calendar, next }
    }
}

struct Shared<'a> {
    log: Log<'a>,
    /// How often it has been read.
    count: u64,
}

/// What the threads share.
pub(super) struct Logs<'e, 'a> {
    /// Each with where its chunks go that have been read ahead.
    all: Vec<(Mutex<Shared<'a>>, SyncSender<Fetched<'e>>)>,
    /// The numbers of the logs that have room for another chunk.
    wanted: Mutex<Receiver<Vec<usize>>>,
}

impl<'e, 'a> Logs<'e, 'a> {
    fn lock(&self, number: usize) -> MutexGuard<'_, Shared<'a>> {
        self.all[number].0.lock().expect("no reader panics")
    }

    /// Reads ahead in some of the logs that have room. Returns false if none has; or if it `waits`, if none ever will.
    pub fn read_ahead(&self, decoding: &mut Decoding<'e>, waits: bool) -> bool {
        let wanted = match waits {
            true => self.wanted.lock().expect("waiting does not panic").recv().ok(),
            false => self.wanted.try_lock().ok().and_then(|wanted| wanted.try_recv().ok()),
        };
        let read = |number: usize| self.all[number].1.send(decoding.fetch(self.lock(number), self.all.len())).is_ok();
        wanted.is_some_and(|numbers| numbers.into_iter().all(read))
    }

    pub fn with<T>(&self, number: usize, act: impl FnOnce(&Log<'a>) -> T) -> T {
        act(&self.lock(number).log)
    }
}

/// The chunks of one log that have been read ahead. They may be decoded out of order.
struct Ready<'e> {
    coming: Receiver<Fetched<'e>>,
    come: Vec<Fetched<'e>>,
    /// The number of the next one.
    taken: u64,
}

/// The merging thread's side.
pub(super) struct Fetcher<'e> {
    decoding: Decoding<'e>,
    ready: Vec<Ready<'e>>,
    wants: Sender<Vec<usize>>,
    /// Waking a thread takes longer than decoding a small chunk, so this many wishes are sent together.
    bundle: (Vec<usize>, usize),
    /// How many threads read ahead. The first of them is the one that checks.
    threads: usize,
}

impl<'e> Fetcher<'e> {
    pub fn new<'a>(
        engine: &'e dyn Engine,
        sources: &'e [Schema],
        logs: Vec<Log<'a>>,
        threads: usize,
    ) -> (Self, Logs<'e, 'a>) {
        // Until the length of its lines is known, they are taken to be short.
        let (size, (wants, wanted)) = ((16 * ALL_LINES / logs.len().max(1)).clamp(CHUNK.0, CHUNK.1), mpsc::channel());
        let ahead = ahead_in_each(logs.len(), threads);
        let share = |mut log: Log<'a>| {
            // It is never full, since a chunk is wanted only for one that has been taken.
            let (sender, coming) = mpsc::sync_channel(ahead);
            log.limit_chunks(size);
            (Ready { coming, come: Vec::new(), taken: 0 }, (Mutex::new(Shared { log, count: 0 }), sender))
        };
        let (ready, all) = logs.into_iter().map(share).unzip();
        (
            Self { decoding: Decoding::new(engine, sources), ready, wants, bundle: (Vec::new(), 1), threads },
            Logs { all, wanted: Mutex::new(wanted) },
        )
    }

    /// Has the other threads read ahead, until this is dropped.
    pub fn start<'s>(&mut self, logs: &'s Logs<'e, '_>, sources: &'e [Schema], scope: &'s Scope<'s, '_>) {
        let (engine, count, threads) = (self.decoding.engine, logs.all.len(), self.threads);
        let ahead = count * ahead_in_each(count, threads);
        self.bundle.1 = ahead / (4 * threads).max(1);
        (0..ahead).for_each(|turn| self.want(turn % count));
        let work = move || {
            let mut decoding = Decoding::new(engine, sources);
            while logs.read_ahead(&mut decoding, true) {}
        };
        // A thread that cannot be started only costs speed.
        (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, work));
    }

    /// Decodes a chunk of `log` that an earlier check has read.
    pub fn again(&mut self, log: &Log, mut chunk: Chunk) -> Option<Owned<'e>> {
        let (reader, Decoding { engine, scratches, .. }) = (log.reader(), &mut self.decoding);
        chunk.origin.clone_from(&reader.origin);
        Some(engine.decode_owned(reader.format()?.clone(), chunk, &mut scratches[reader.schema.number]))
    }

    /// Reads ahead on this thread too. Returns false if no log has room.
    pub fn read_ahead(&mut self, logs: &Logs<'e, '_>) -> bool {
        logs.read_ahead(&mut self.decoding, false)
    }

    fn want(&mut self, number: usize) {
        self.bundle.0.push(number);
        if self.bundle.0.len() >= self.bundle.1 {
            _ = self.wants.send(std::mem::take(&mut self.bundle.0));
        }
    }

    pub fn next(&mut self, logs: &Logs<'e, '_>, number: usize) -> Fetched<'e> {
        loop {
            let Ready { coming, come, taken } = &mut self.ready[number];
            let is_next = |fetched: &Fetched| fetched.number == *taken;
            let mut next = come.iter().position(is_next).map(|at| come.swap_remove(at));
            while let Some(fetched) = next.is_none().then(|| coming.try_recv().ok()).flatten() {
                if is_next(&fetched) { next = Some(fetched) } else { come.push(fetched) }
            }
            if let Some(next) = next {
                *taken += 1;
                self.want(number);
                return next;
            }
            let shared = logs.lock(number);
            if shared.count == *taken {
                *taken += 1;
                return self.decoding.fetch(shared, logs.all.len());
            }
            drop(shared);
            // Another thread is decoding it just now.
            if !logs.read_ahead(&mut self.decoding, false) {
                come.push(coming.recv().expect("the logs outlive their reading"));
            }
        }
    }
}
