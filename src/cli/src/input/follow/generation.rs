//! One of the files that have had a followed name.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::SystemTime;

use same_file::Handle;
use tracemon_runtime::stored;

use super::tail::{REMEMBERED, Tail};
use crate::input::{Stream, unpack};

pub(super) fn modified(handle: &Handle) -> Option<SystemTime> {
    handle.as_file().metadata().ok()?.modified().ok()
}

pub(super) fn bytes_at(handle: &Handle, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (handle.as_file(), Vec::new());
    file.seek(SeekFrom::Start(offset))?;
    file.take(len as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// How much of a file's text has been read, and how that starts and ends. It tells the file under any name, packed or not.
#[derive(Clone, Debug, Default)]
pub(super) struct Taken {
    pub len: u64,
    pub first: Vec<u8>,
    pub last: Vec<u8>,
}

stored!(Taken { len, first, last });

impl Taken {
    fn add(&mut self, text: &[u8]) {
        self.len += text.len() as u64;
        self.first.extend(text.iter().take(REMEMBERED - self.first.len()));
        self.last.extend(&text[text.len().saturating_sub(REMEMBERED)..]);
        self.last.drain(..self.last.len().saturating_sub(REMEMBERED));
    }
}

/// So many of a file's first bytes are kept, to tell its format by.
pub(super) const START: usize = 8 << 10;

pub(super) struct Generation {
    pub number: u64,
    pub handle: Handle,
    /// Its own name, if that has a date.
    pub name: Option<Arc<str>>,
    pub tail: Tail,
    /// `None` until the file has enough bytes to tell its encoding.
    pub text: Option<Stream>,
    pub taken: Taken,
    /// The first bytes of its text.
    pub start: Vec<u8>,
    /// Its text does not come through the tail.
    pub is_unpacked: bool,
    /// It has been replaced by its copy, so its last line may go on in the next file.
    pub is_copied: bool,
    /// Later files have begun, and what it had of its last line by then has counted as a line.
    pub is_left: bool,
    pub half_line: Vec<u8>,
    pub lines: u64,
}

impl Generation {
    pub fn new(number: u64, handle: Handle) -> io::Result<Self> {
        let (tail, (name, text, taken, start, is_unpacked, is_copied, is_left, half_line, lines)) =
            (Tail::new(handle.as_file().try_clone()?), Default::default());
        Ok(Self { number, handle, name, tail, text, taken, start, is_unpacked, is_copied, is_left, half_line, lines })
    }

    pub fn len(&self) -> u64 {
        self.handle.as_file().metadata().map_or(0, |file| file.len())
    }

    /// How many of its bytes have not been read.
    pub fn behind(&self) -> u64 {
        let unpacked = || self.handle.as_file().stream_position().unwrap_or(0);
        if self.is_unpacked { self.len().saturating_sub(unpacked()) } else { self.tail.behind(self.len()) }
    }

    /// Whether its text is its own bytes as they are.
    pub fn is_plain(&self) -> bool {
        let start = || bytes_at(&self.handle, 0, 1);
        !self.is_unpacked && !self.is_copied && start().is_ok_and(|start| !matches!(start[..], [0xff | 0xfe]))
    }

    /// Has it read a file that is finished, and may be packed.
    pub fn unpack(&mut self) -> io::Result<()> {
        let mut file = self.handle.as_file().try_clone()?;
        file.rewind()?;
        (self.text, self.is_unpacked) = (Some(unpack::text(Box::new(file))?), true);
        Ok(())
    }

    /// Reads once. `Some(0)` is the end for good, and `None` the end for now.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if self.text.is_none() && (self.len() > 1 || self.is_copied) {
            self.text = or_none(unpack::decoded(self.tail.clone()))?;
        }
        let count = self.text.as_mut().map_or(Ok(None), |text| or_none(text.read(buffer)))?;
        let text = &buffer[..count.unwrap_or(0)];
        self.taken.add(text);
        self.start.extend(text.iter().take(START - self.start.len()));
        Ok(count)
    }

    /// Takes the text that has been read. Returns the half line before it, and how much of it ends that or further lines.
    pub fn take_whole_lines(&mut self, text: &[u8]) -> (Vec<u8>, usize) {
        // Where lines end in a carriage return alone, only the byte after it shows that.
        let only_returns =
            || memchr::memrchr(b'\r', text).filter(|_| self.lines == 0).map(|at| text.len().min(at + 2) - 1);
        let whole = memchr::memrchr(b'\n', text).or_else(only_returns).map(|last| last + 1);
        // No writer is in the middle of this much. It goes on to where the limit on a record applies.
        let whole = whole.or((self.half_line.len() > 1 << 20).then_some(text.len()));
        let start = whole.map(|_| std::mem::take(&mut self.half_line)).unwrap_or_default();
        self.half_line.extend(&text[whole.unwrap_or(0)..]);
        (start, whole.unwrap_or(0))
    }

    pub fn take_last_line(&mut self) -> Vec<u8> {
        let mut line = std::mem::take(&mut self.half_line);
        line.extend(line.first().map(|_| b'\n'));
        line
    }
}

fn or_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(None) } else { Err(error) })
}
