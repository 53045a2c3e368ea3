//! Waits for a trace that is still being written, and ends it when the user says so.

use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use super::Stream;

/// This long without news is a silence. A record of several lines has been written whole by then.
pub const QUIET: Duration = Duration::from_millis(150);
/// How long a check that is stopped may go on, to come to the end of what has been written.
const GRACE: Duration = Duration::from_millis(500);

/// Reads a stream that says [`ErrorKind::WouldBlock`] whenever it has nothing. It passes that on only once the stream
/// is silent, and from then on at once, so that a quiet log keeps no other waiting.
pub struct Live {
    stream: Stream,
    last_news: Instant,
    is_stopped: &'static AtomicBool,
    stopped_at: Option<Instant>,
}

impl Live {
    pub fn new(stream: Stream, is_stopped: &'static AtomicBool) -> Self {
        Self { stream, last_news: Instant::now(), is_stopped, stopped_at: None }
    }
}

impl Read for Live {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.stopped_at = self.stopped_at.or(self.is_stopped.load(Ordering::Relaxed).then(Instant::now));
            match self.stream.read(buffer) {
                Ok(1..) if self.stopped_at.is_some_and(|stopped| stopped.elapsed() > GRACE) => {
                    return Err(io::Error::other("the check was stopped before the end of the log"));
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock && self.stopped_at.is_some() => return Ok(0),
                Err(error) if error.kind() == ErrorKind::WouldBlock => match self.last_news.elapsed() {
                    waited if waited < QUIET => std::thread::sleep((waited / 4).max(Duration::from_millis(1))),
                    _ => return Err(error),
                },
                other => {
                    self.last_news = Instant::now();
                    return other;
                }
            }
        }
    }
}

pub fn is_used_up(bytes: &Cursor<Vec<u8>>) -> bool {
    bytes.position() == bytes.get_ref().len() as u64
}

/// A pipe, read on a thread of its own so that a read here never blocks.
pub struct Pipe {
    blocks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Pipe {
    pub fn new(open: impl FnOnce() -> io::Result<Stream> + Send + 'static) -> Self {
        let (sender, blocks) = mpsc::sync_channel(16);
        std::thread::spawn(move || {
            let mut buffer = vec![0; 1 << 16];
            let pumped = open().and_then(|mut stream| {
                loop {
                    let count = stream.read(&mut buffer)?;
                    if count == 0 || sender.send(Ok(buffer[..count].to_vec())).is_err() {
                        return Ok(());
                    }
                }
            });
            pumped.or_else(|error| sender.send(Err(error)))
        });
        Self { blocks, current: Cursor::default() }
    }
}

impl Read for Pipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if is_used_up(&self.current) {
            self.current = Cursor::new(match self.blocks.try_recv() {
                Ok(block) => block?,
                Err(TryRecvError::Empty) => return Err(ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => Vec::new(),
            });
        }
        self.current.read(buffer)
    }
}
