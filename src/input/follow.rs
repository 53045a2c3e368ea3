//! Traces that are still being written. Both readers say [`ErrorKind::WouldBlock`] after a short silence.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use same_file::Handle;
use tracemon_runtime::read::Silence;

use super::Stream;

const POLL: Duration = Duration::from_millis(25);
/// This many polls without news are a silence. A record of several lines has been written whole by then.
const POLLS: u32 = 6;

/// From the line after the first `after` that were read, lines come from the `file`th file, which had `before` before.
#[derive(Clone, Copy, Default)]
struct Stretch {
    after: u64,
    file: u64,
    before: u64,
}

/// Which file each line that was read came from.
#[derive(Clone, Default)]
pub struct Restarts(Arc<Mutex<Vec<Stretch>>>);

impl Restarts {
    fn stretches(&self) -> MutexGuard<'_, Vec<Stretch>> {
        self.0.lock().expect("no reader panics")
    }

    /// The `number`th line read as a line of its own file, and whether that is the newest one.
    pub fn locate(&self, number: u64) -> (u64, bool) {
        let stretches = self.stretches();
        let own =
            stretches[..stretches.partition_point(|each| each.after < number)].last().copied().unwrap_or_default();
        (number - own.after + own.before, stretches.iter().rev().take(2).all(|each| each.file <= own.file))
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

/// One of the files that have had the followed name.
struct Generation {
    number: u64,
    handle: Handle,
    /// `None` until the file has enough bytes to tell its encoding.
    text: Option<Stream>,
    half_line: Vec<u8>,
    lines: u64,
}

impl Generation {
    fn new(number: u64, handle: Handle) -> Self {
        Self { number, handle, text: None, half_line: Vec::new(), lines: 0 }
    }

    /// The whole lines that are new, or `None` if nothing is. After a truncation it is a new generation.
    fn poll(&mut self, buffer: &mut [u8]) -> io::Result<Option<Vec<u8>>> {
        if self.text.is_none() && self.handle.as_file().metadata()?.len() > 1 {
            let tail = Tail { file: self.handle.as_file().try_clone()?, position: 0, last: Vec::new() };
            self.text = Some(super::decoded(BufReader::new(tail))?);
        }
        match self.text.as_mut().map_or(Err(ErrorKind::WouldBlock.into()), |text| text.read(buffer)) {
            // The rest of a half-written line will never come.
            Ok(0) => (self.number, self.text, self.half_line, self.lines) = (self.number + 1, None, Vec::new(), 0),
            Ok(count) => self.half_line.extend(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(None),
            Err(error) => return Err(error),
        }
        let whole = memchr::memrchr(b'\n', &self.half_line).map_or(0, |last| last + 1);
        // No writer is in the middle of this much. It goes on to where the limit on a record applies.
        let whole = if self.half_line.len() - whole > 1 << 20 { self.half_line.len() } else { whole };
        Ok(Some(self.half_line.drain(..whole).collect()))
    }
}

/// A log file, through rotation and truncation. It gives whole lines only.
pub struct Growing {
    path: PathBuf,
    /// The file that has the name, after the one that had it before: some writers are slow to let go of that.
    files: Vec<Generation>,
    ready: Cursor<Vec<u8>>,
    lines: u64,
    restarts: Restarts,
}

impl Growing {
    pub fn open(path: &Path, restarts: Restarts) -> io::Result<Self> {
        let files = vec![Generation::new(0, Handle::from_path(path)?)];
        Ok(Self { path: path.into(), files, ready: Cursor::default(), lines: 0, restarts })
    }

    /// Reads what is new, and returns whether there was anything. While it `is_patient`, half a line may be finished.
    fn poll(&mut self, buffer: &mut [u8], is_patient: bool) -> io::Result<bool> {
        let newest = self.files.len() - 1;
        let is_new = |next: &Handle| {
            *next != self.files[newest].handle && next.as_file().metadata().is_ok_and(|file| file.len() > 0)
        };
        let successor = Handle::from_path(&self.path).ok().filter(is_new);
        for at in 0..=newest {
            if let Some(lines) = self.files[at].poll(buffer)? {
                self.accept(at, lines);
                return Ok(true);
            }
        }
        let old = &mut self.files[newest];
        let Some(successor) = successor.filter(|_| old.half_line.is_empty() || !is_patient) else { return Ok(false) };
        let (next, mut last_line) = (Generation::new(old.number + 1, successor), std::mem::take(&mut old.half_line));
        last_line.extend(last_line.first().map(|_| b'\n'));
        self.accept(newest, last_line);
        self.files.drain(..newest);
        self.files.push(next);
        Ok(true)
    }

    fn accept(&mut self, at: usize, lines: Vec<u8>) {
        let (file, mut stretches) = (&mut self.files[at], self.restarts.stretches());
        if stretches.last().map_or(0, |last| last.file) != file.number {
            stretches.push(Stretch { after: self.lines, file: file.number, before: file.lines });
        }
        let count = memchr::memchr_iter(b'\n', &lines).count() as u64;
        (self.lines, file.lines, self.ready) = (self.lines + count, file.lines + count, Cursor::new(lines));
    }
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut polls = 0;
        while is_used_up(&self.ready) {
            if self.poll(buffer, polls < POLLS)? {
                continue;
            } else if polls == POLLS {
                let is_whole = self.files.iter().all(|file| file.half_line.is_empty());
                return Err(io::Error::new(
                    ErrorKind::WouldBlock,
                    if is_whole { Silence::BetweenLines } else { Silence::WithinLine },
                ));
            }
            polls += 1;
            std::thread::sleep(POLL);
        }
        self.ready.read(buffer)
    }
}

fn is_used_up(bytes: &Cursor<Vec<u8>>) -> bool {
    bytes.position() == bytes.get_ref().len() as u64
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
        if is_used_up(&self.current) {
            self.current = Cursor::new(match self.blocks.recv_timeout(POLL * POLLS) {
                Ok(block) => block?,
                Err(RecvTimeoutError::Timeout) => return Err(ErrorKind::WouldBlock.into()),
                Err(RecvTimeoutError::Disconnected) => Vec::new(),
            });
        }
        self.current.read(buffer)
    }
}
