//! One file of a log that is followed, and how to know it again after it has been copied or compressed.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::input::{Stream, unpack};

/// How many bytes are remembered from the start of a file, and from just before the position.
pub(super) const REMEMBERED: usize = 256;

/// A file's bytes as they are added. Its end for now is [`ErrorKind::WouldBlock`]. A decoder reads one clone, while
/// another serves to steer it.
#[derive(Clone)]
pub struct Tail(Arc<Mutex<Position>>);

struct Position {
    file: File,
    offset: u64,
    /// Nothing beyond this is read.
    limit: u64,
    first: Vec<u8>,
    /// If these have changed, the file was truncated, though it may have grown again.
    last: Vec<u8>,
    is_truncated: bool,
    /// What is left to read in place of the file.
    rest: Option<Stream>,
}

impl Tail {
    pub fn new(file: File) -> Self {
        let position = Position {
            file,
            offset: 0,
            limit: u64::MAX,
            first: Vec::new(),
            last: Vec::new(),
            is_truncated: false,
            rest: None,
        };
        Self(Arc::new(Mutex::new(position)))
    }

    fn lock(&self) -> MutexGuard<'_, Position> {
        self.0.lock().expect("no reader panics")
    }

    /// Whether the last read has found the file truncated, and nothing has taken its place yet.
    pub fn is_truncated(&self) -> bool {
        let position = self.lock();
        position.is_truncated && position.rest.is_none()
    }

    /// What has not been read of the file, if the one at `path` is a copy of it, compressed or not.
    /// A copy may end before the position, since lines can come between the copying and the truncation.
    pub fn rest_in(&self, path: &Path) -> Option<Stream> {
        let Position { offset, first, last, .. } = &*self.lock();
        let mut copy = unpack::unpacked(Box::new(File::open(path).ok()?)).ok()?;
        let mut has_next = |skipped: u64, wanted: &[u8]| {
            let mut found = Vec::new();
            io::copy(&mut (&mut copy).take(skipped), &mut io::sink()).ok()?;
            (&mut copy).take(wanted.len() as u64).read_to_end(&mut found).ok()?;
            wanted.starts_with(&found).then_some(found.len())
        };
        let between = offset - first.len() as u64;
        let last = &last[last.len().saturating_sub(between.try_into().unwrap_or(usize::MAX))..];
        has_next(0, first).filter(|&len| len > 0 || first.is_empty())?;
        has_next(between - last.len() as u64, last)?;
        Some(copy)
    }

    /// Whether the file still starts as the one at `path` does.
    pub fn starts_like(&self, path: &Path) -> io::Result<bool> {
        let position = self.lock();
        let (mut own, mut other, mut file) = (Vec::new(), Vec::new(), &position.file);
        unpack::unpacked(Box::new(File::open(path)?))?.take(REMEMBERED as u64).read_to_end(&mut other)?;
        file.rewind()?;
        file.take(REMEMBERED as u64).read_to_end(&mut own)?;
        Ok(own.starts_with(&other))
    }

    /// How much is left to read, if the file has this length.
    pub fn behind(&self, len: u64) -> u64 {
        let position = self.lock();
        len.min(position.limit).saturating_sub(position.offset)
    }

    pub fn stop_at(&self, limit: u64) {
        self.lock().limit = limit;
    }

    /// Goes on after so many bytes, which start with `first` and end with `last`.
    pub fn move_to(&self, offset: u64, first: &[u8], last: &[u8]) {
        let mut position = self.lock();
        (position.offset, position.first, position.last) = (offset, first.into(), last.into());
    }

    /// Reads `rest` from now on, and ends with it.
    pub fn finish_with(&self, rest: Stream) {
        self.lock().rest = Some(rest);
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Position { file, offset, limit, first, last, is_truncated, rest } = &mut *self.lock();
        if let Some(rest) = rest {
            return rest.read(buffer);
        }
        // What was read before is compared afterwards, so that a truncation just before this read is noticed too.
        file.seek(SeekFrom::Start(*offset))?;
        let (count, mut again) =
            (file.take(limit.saturating_sub(*offset)).read(buffer)?, Vec::with_capacity(2 * REMEMBERED));
        file.seek(SeekFrom::Start(*offset - last.len() as u64))?;
        file.take(last.len() as u64).read_to_end(&mut again)?;
        *is_truncated |= again != *last;
        if *is_truncated || count == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        *offset += count as u64;
        first.extend(buffer[..count].iter().take(REMEMBERED - first.len()));
        last.extend(&buffer[count.saturating_sub(REMEMBERED)..count]);
        last.drain(..last.len().saturating_sub(REMEMBERED));
        Ok(count)
    }
}
