//! Reads and decodes the chunks of merged logs: when one is needed, or ahead of that on other threads.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread::Scope;

use crate::check::engine::Engine;
use crate::check::held::Owned;
use crate::check::log::Log;
use crate::read::{Calendar, Chunk, Next, ReadError, Schema, Scratch, Suspension};

/// How much text of all logs together is being merged at once, so that its events stay in the processor's caches; and
/// the least and the most of one log.
const ALL_CHUNKS: usize = 512 << 10;
const CHUNK: (usize, usize) = (1 << 10, 64 << 10);

/// How many chunks each further thread may be ahead, of all logs together. Each log has at least one.
const AHEAD: usize = 8;

fn ahead_in_each(logs: usize, threads: usize) -> usize {
    (threads * AHEAD).div_ceil(logs.max(1))
}

/// What comes next in a log.
pub(super) struct Fetched<'e> {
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

    fn fetch(&mut self, log: &mut Log) -> Fetched<'e> {
        let next = log.next(self.engine.line_tests(), &mut self.chunk).map(|next| match next {
            Next::Records(format) => {
                let scratch = &mut self.scratches[log.reader().schema.number];
                Batch::Records(Box::new(self.engine.decode_owned(format, self.chunk.take(), scratch)))
            }
            Next::Silence => Batch::Silence,
            Next::End => log.reader().suspended.map_or(Batch::End, Batch::Suspended),
        });
        Fetched { trace: log.trace, calendar: log.reader().calendar(), next }
    }
}

/// What the threads share.
pub(super) struct Logs<'e, 'a> {
    /// Each with where its chunks go that have been read ahead.
    all: Vec<Mutex<(Log<'a>, SyncSender<Fetched<'e>>)>>,
    /// The numbers of the logs that have room for another chunk.
    wanted: Mutex<Receiver<Vec<usize>>>,
}

impl<'e, 'a> Logs<'e, 'a> {
    /// Reads ahead in some of the logs that have room. Returns false if none has; or if it `waits`, if none ever will.
    pub fn read_ahead(&self, decoding: &mut Decoding<'e>, waits: bool) -> bool {
        let wanted = match waits {
            true => self.wanted.lock().expect("waiting does not panic").recv().ok(),
            false => self.wanted.try_lock().ok().and_then(|wanted| wanted.try_recv().ok()),
        };
        let read = |number: usize| {
            let (log, ready) = &mut *self.all[number].lock().expect("no reader panics");
            ready.send(decoding.fetch(log)).is_ok()
        };
        wanted.is_some_and(|numbers| numbers.into_iter().all(read))
    }

    pub fn with<T>(&self, number: usize, act: impl FnOnce(&Log<'a>) -> T) -> T {
        act(&self.all[number].lock().expect("no reader panics").0)
    }
}

/// The merging thread's side.
pub(super) struct Fetcher<'e> {
    decoding: Decoding<'e>,
    ready: Vec<Receiver<Fetched<'e>>>,
    wants: Sender<Vec<usize>>,
    /// Waking a thread takes longer than decoding a small chunk, so this many wishes are sent together.
    bundle: (Vec<usize>, usize),
}

impl<'e> Fetcher<'e> {
    /// So many `threads` will read ahead.
    pub fn new<'a>(
        engine: &'e dyn Engine,
        sources: &'e [Schema],
        logs: Vec<Log<'a>>,
        threads: usize,
    ) -> (Self, Logs<'e, 'a>) {
        let (size, (wants, wanted)) = ((ALL_CHUNKS / logs.len().max(1)).clamp(CHUNK.0, CHUNK.1), mpsc::channel());
        let ahead = ahead_in_each(logs.len(), threads);
        let share = |mut log: Log<'a>| {
            // It is never full, since a chunk is wanted only for one that has been taken.
            let (sender, ready) = mpsc::sync_channel(ahead);
            log.limit_chunks(size);
            (ready, Mutex::new((log, sender)))
        };
        let (ready, all) = logs.into_iter().map(share).unzip();
        (
            Self { decoding: Decoding::new(engine, sources), ready, wants, bundle: (Vec::new(), 1) },
            Logs { all, wanted: Mutex::new(wanted) },
        )
    }

    /// Has so many `threads` read ahead, until this is dropped. The first of them is the one that checks.
    pub fn start<'s>(
        &mut self,
        logs: &'s Logs<'e, '_>,
        sources: &'e [Schema],
        threads: usize,
        scope: &'s Scope<'s, '_>,
    ) {
        let (engine, count) = (self.decoding.engine, logs.all.len());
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

    fn want(&mut self, number: usize) {
        self.bundle.0.push(number);
        if self.bundle.0.len() >= self.bundle.1 {
            _ = self.wants.send(std::mem::take(&mut self.bundle.0));
        }
    }

    fn take_ready(&mut self, number: usize) -> Option<Fetched<'e>> {
        self.ready[number].try_recv().ok().inspect(|_| self.want(number))
    }

    pub fn next(&mut self, logs: &Logs<'e, '_>, number: usize) -> Fetched<'e> {
        self.take_ready(number).unwrap_or_else(|| {
            let log = &mut logs.all[number].lock().expect("no reader panics").0;
            // Another thread may have been reading it just now.
            self.take_ready(number).unwrap_or_else(|| self.decoding.fetch(log))
        })
    }
}
