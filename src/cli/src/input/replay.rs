//! Lets a trace be read a second time, even one that came through a pipe.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::unpack::text;
use super::{Stream, Trace};

/// How much text of a pipe or a followed log is kept, compressed, in a temporary file.
const MAX_KEPT: u64 = 4 << 30;

pub struct Replay {
    origin: Option<Origin>,
    seen: Arc<Seen>,
}

/// How far the first reading came.
#[derive(Default)]
struct Seen {
    bytes: AtomicU64,
    lines: AtomicU64,
}

enum Origin {
    File(PathBuf),
    Copy(File),
}

struct Tap {
    stream: Stream,
    copy: Option<Box<dyn Write + Send>>,
    feeds: u64,
    seen: Arc<Seen>,
}

impl Replay {
    /// `stream`, which now also notes what passes. If no copy can be made, the check goes on without.
    pub fn tap(trace: &Trace, stream: Stream, follows: bool) -> (Self, Stream) {
        let (mut origin, mut copy) =
            (trace.file.clone().filter(|_| !follows && trace.fields.is_none()).map(Origin::File), None);
        if origin.is_none()
            && let Ok(file) = tempfile::tempfile()
            && let Ok(encoder) = file.try_clone().and_then(|file| zstd::Encoder::new(file, 1))
        {
            (origin, copy) = (Some(Origin::Copy(file)), Some(Box::new(encoder.auto_finish()) as Box<dyn Write + Send>));
        }
        let seen = Arc::new(Seen::default());
        (Self { origin, seen: seen.clone() }, Box::new(Tap { stream, copy, feeds: 0, seen }))
    }

    /// How many lines the first reading saw.
    pub fn lines(&self) -> u64 {
        self.seen.lines.load(Relaxed)
    }

    /// The text that the first reading saw, though the file may have grown. The first stream must have been dropped.
    pub fn open(&self) -> Option<Stream> {
        let file = match self.origin.as_ref()? {
            Origin::File(path) => File::open(path),
            Origin::Copy(file) => file.try_clone().and_then(|mut file| file.rewind().map(|()| file)),
        };
        Some(Box::new(text(Box::new(file.ok()?)).ok()?.take(self.seen.bytes.load(Relaxed))))
    }
}

impl Read for Tap {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.stream.read(buffer)?;
        let read = &buffer[..len];
        if let Some(&last) = read.last() {
            self.feeds += memchr::memchr_iter(b'\n', read).count() as u64;
            self.seen.lines.store(self.feeds + u64::from(last != b'\n'), Relaxed);
        }
        let bytes = self.seen.bytes.fetch_add(len as u64, Relaxed);
        self.copy.take_if(|copy| bytes > MAX_KEPT || copy.write_all(read).is_err());
        Ok(len)
    }
}
