//! Traces that are still being written. Both readers say [`ErrorKind::WouldBlock`] after a short silence.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use same_file::Handle;

use super::Stream;

const POLL: Duration = Duration::from_millis(25);
/// This many polls without news are a silence. A record of several lines has been written whole by then.
const POLLS: u32 = 6;

/// For each time that a followed file has started again, how many lines had been read by then.
#[derive(Clone, Default)]
pub struct Restarts(Arc<Mutex<Vec<u64>>>);

impl Restarts {
    /// The `number`th line read as a line of its own file, and whether that is the current one.
    pub fn locate(&self, number: u64) -> (u64, bool) {
        let restarts = self.0.lock().expect("no reader panics");
        let earlier = restarts.partition_point(|&lines| lines < number);
        (number - earlier.checked_sub(1).map_or(0, |last| restarts[last]), earlier == restarts.len())
    }
}

/// One file, up to the point where it is truncated. Its end is [`ErrorKind::WouldBlock`].
struct Tail {
    file: File,
    position: u64,
    /// The bytes just before `position`. If they have changed, the file was truncated and has grown again.
    last: Vec<u8>,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        const REMEMBERED: usize = 256;
        let mut again = Vec::new();
        self.file.seek(SeekFrom::Start(self.position - self.last.len() as u64))?;
        (&self.file).take(self.last.len() as u64).read_to_end(&mut again)?;
        if again != self.last {
            return Ok(0);
        }
        let count = self.file.read(buffer)?;
        self.position += count as u64;
        self.last.extend(&buffer[count.saturating_sub(REMEMBERED)..count]);
        self.last.drain(..self.last.len().saturating_sub(REMEMBERED));
        if count == 0 { Err(ErrorKind::WouldBlock.into()) } else { Ok(count) }
    }
}

/// A log file, through rotation and truncation. It gives whole lines only.
pub struct Growing {
    path: PathBuf,
    handle: Handle,
    /// `None` until the file has enough bytes to tell its encoding.
    text: Option<Stream>,
    /// What has been read and not yet given, and how much of that is whole lines.
    waiting: Vec<u8>,
    whole: usize,
    lines: u64,
    restarts: Restarts,
}

impl Growing {
    pub fn open(path: &Path, restarts: Restarts) -> io::Result<Self> {
        let handle = Handle::from_path(path)?;
        Ok(Self { path: path.into(), handle, text: None, waiting: Vec::new(), whole: 0, lines: 0, restarts })
    }

    /// Reads what is new. Returns whether there was anything.
    fn poll(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        // A writer keeps to the old file until it has opened the new one, so the old is read to its end after that.
        let is_written =
            |next: &Handle| *next != self.handle && next.as_file().metadata().is_ok_and(|file| file.len() > 0);
        let successor = Handle::from_path(&self.path).ok().filter(is_written);
        if self.text.is_none() && self.handle.as_file().metadata()?.len() > 1 {
            let tail = Tail { file: self.handle.as_file().try_clone()?, position: 0, last: Vec::new() };
            self.text = Some(super::decoded(BufReader::new(tail))?);
        }
        match self.text.as_mut().map_or(Err(ErrorKind::WouldBlock.into()), |text| text.read(buffer)) {
            // Truncated: the rest of a half-written line will never come.
            Ok(0) => self.waiting.truncate(self.whole),
            Ok(count) => {
                self.accept(&buffer[..count]);
                return Ok(true);
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            Err(_) => {
                let Some(successor) = successor else { return Ok(false) };
                self.accept(if self.waiting.len() > self.whole { b"\n" } else { b"" });
                self.handle = successor;
            }
        }
        self.text = None;
        self.restarts.0.lock().expect("no reader panics").push(self.lines);
        Ok(true)
    }

    fn accept(&mut self, bytes: &[u8]) {
        self.whole = memchr::memrchr(b'\n', bytes).map_or(self.whole, |last| self.waiting.len() + last + 1);
        self.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.waiting.extend(bytes);
        // No writer is in the middle of this much. It goes on to where the limit on a record applies.
        if self.waiting.len() - self.whole > 1 << 20 {
            self.whole = self.waiting.len();
        }
    }
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut polls = 0;
        while self.whole == 0 {
            if self.poll(buffer)? {
                continue;
            } else if polls == POLLS {
                return Err(ErrorKind::WouldBlock.into());
            }
            polls += 1;
            std::thread::sleep(POLL);
        }
        let count = (&self.waiting[..self.whole]).read(buffer)?;
        self.waiting.drain(..count);
        self.whole -= count;
        Ok(count)
    }
}

/// A pipe, read on a thread of its own so that a silence can be noticed.
pub struct Impatient {
    blocks: Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl Impatient {
    pub fn new(open: impl FnOnce() -> io::Result<Stream> + Send + 'static) -> Self {
        let (sender, blocks) = mpsc::sync_channel(4);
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

impl Read for Impatient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(match self.blocks.recv_timeout(POLL * POLLS) {
                Ok(block) => block?,
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::WouldBlock.into()),
                Err(RecvTimeoutError::Disconnected) => Vec::new(),
            });
        }
        self.current.read(buffer)
    }
}
