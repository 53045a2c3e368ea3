//! Work that another program hands its input piece by piece, as the Python module does.
//!
//! A check pulls its input, and such a program pushes it. So the work runs on a thread of its own, as a coroutine: it is
//! given a piece, runs until it asks for the next, and then its output is taken. It prints nothing, it has a memory limit
//! of its own, and a panic ends only the task.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::{memory, style};

/// The limits on nesting assume a main thread's stack, so this is at least as large. Only what is used takes memory.
const STACK_SIZE: usize = 64 << 20;

/// What a task has produced since it was last asked.
#[derive(Clone, Default)]
pub struct Produced {
    /// What the command would write to standard output, and to standard error.
    pub output: Vec<u8>,
    pub messages: Vec<u8>,
    /// The command's exit status, once the task has ended.
    pub status: Option<u8>,
    labels: Vec<(Label, Range<usize>)>,
    blocks: Vec<u8>,
}

/// Three numbers by which the receiver routes and sorts a block.
pub type Label = [i64; 3];

impl Produced {
    /// The data that is meant for other tasks.
    pub fn blocks(&self) -> impl Iterator<Item = (Label, &[u8])> {
        self.labels.iter().map(|(label, place)| (*label, &self.blocks[place.clone()]))
    }
}

/// Both sides copy into and out of these buffers. Memory is counted by thread, so neither may free what the other took.
#[derive(Default)]
struct Exchange {
    input: Vec<u8>,
    has_input: bool,
    is_closed: bool,
    is_waiting: bool,
    produced: Produced,
}

impl Exchange {
    /// Adds lines that were meant for standard error.
    fn add_messages(&mut self, lines: &str) {
        self.produced.messages.extend(anstream::adapter::strip_str(lines).flat_map(str::bytes));
    }

    fn is_running(&self) -> bool {
        self.produced.status.is_none() && (!self.is_waiting || self.has_input || self.is_closed)
    }
}

/// The task's own side of the exchange.
#[derive(Clone, Default)]
pub(crate) struct Port(Arc<(Mutex<Exchange>, Condvar)>);

impl Port {
    fn lock(&self) -> MutexGuard<'_, Exchange> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the next piece of input. `None` once there is no more.
    pub fn receive(&self) -> Option<Vec<u8>> {
        let mut exchange = self.lock();
        if !exchange.has_input && !exchange.is_closed {
            exchange.add_messages(&style::take_asides());
            exchange.is_waiting = true;
            drop(exchange);
            self.0.1.notify_all();
            let is_empty = |it: &mut Exchange| !it.has_input && !it.is_closed;
            exchange = self.0.1.wait_while(self.lock(), is_empty).unwrap_or_else(PoisonError::into_inner);
            exchange.is_waiting = false;
        }
        let piece = std::mem::take(&mut exchange.has_input).then(|| exchange.input.clone());
        exchange.input.clear();
        piece
    }

    /// The bytes of `first` and then of all further input, as one stream.
    pub fn stream(&self, first: &[u8]) -> Input {
        Input { port: self.clone(), unread: first.to_vec().into() }
    }

    pub fn send(&self, label: Label, block: &[u8]) {
        let Produced { labels, blocks, .. } = &mut self.lock().produced;
        labels.push((label, blocks.len()..blocks.len() + block.len()));
        blocks.extend(block);
    }
}

impl Write for Port {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.lock().produced.output.write(text)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Input {
    port: Port,
    /// The rest of the current piece.
    unread: VecDeque<u8>,
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let Some(piece) = self.port.receive() else { return Ok(0) };
            self.unread = piece.into();
        }
        self.unread.read(buffer)
    }
}

/// The other program's side of the exchange. Dropping it ends the input.
pub struct Task(Port);

impl Task {
    /// Starts `work`, which returns an exit status.
    pub(crate) fn start(work: impl FnOnce(&Port) -> u8 + Send + 'static) -> io::Result<Self> {
        let port = Port::default();
        let task = Self(port.clone());
        std::thread::Builder::new().name("tracemon".into()).stack_size(STACK_SIZE).spawn(move || {
            memory::count_this_thread_apart();
            let (status, messages) = style::holding_asides(|| {
                catch_unwind(AssertUnwindSafe(|| work(&port))).unwrap_or_else(|_| {
                    style::error("tracemon has failed, and nothing is judged; this is a bug");
                    2
                })
            });
            port.lock().add_messages(&messages);
            port.lock().produced.status = Some(status);
            port.0.1.notify_all();
        })?;
        Ok(task)
    }

    /// Hands over the next piece of input. It is joined to the one before, if the task has not taken that yet.
    pub fn give(&self, piece: &[u8]) {
        let mut exchange = self.0.lock();
        if exchange.produced.status.is_none() {
            exchange.input.extend(piece);
            exchange.has_input = true;
        }
        drop(exchange);
        self.0.0.1.notify_all();
    }

    /// Ends the input.
    pub fn close(&self) {
        self.0.lock().is_closed = true;
        self.0.0.1.notify_all();
    }

    /// Waits until the task needs more input or has ended. `None` if it is still at work after `timeout`.
    pub fn wait(&self, timeout: Duration) -> Option<Produced> {
        let waited = self.0.0.1.wait_timeout_while(self.0.lock(), timeout, |it| it.is_running());
        let mut exchange = waited.unwrap_or_else(PoisonError::into_inner).0;
        let produced = (!exchange.is_running()).then(|| exchange.produced.clone())?;
        let Produced { output, messages, labels, blocks, .. } = &mut exchange.produced;
        [output, messages, blocks].into_iter().for_each(Vec::clear);
        labels.clear();
        Some(produced)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.close();
    }
}
