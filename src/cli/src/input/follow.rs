//! A log file that is still being written, through rotation and truncation.
//!
//! When the name leads to another file, or the file is truncated, the one that was being read is looked for among the
//! log's rotations. It is finished, then each later rotation is read, and then the file that has the name.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use same_file::Handle;
use tracemon_runtime::read::Silence;

use super::live::{QUIET, is_used_up};
use super::rotation::{self, Age};
use super::tail::Tail;
use super::{Stream, unpack};

/// If the name was looked at this recently, no file has come and gone under it unseen.
const ATTENTIVE: Duration = Duration::from_secs(1);

/// From the line after the first `after` that were read, lines come from the `file`th file, which had `before` before.
#[derive(Clone, Copy, Default)]
struct LineRange {
    after: u64,
    file: u64,
    before: u64,
}

#[derive(Default)]
struct Events {
    ranges: Vec<LineRange>,
    /// The number of the file that has the name.
    newest: u64,
    /// Why lines may have been lost, for each time that is not yet reported.
    losses: Vec<&'static str>,
}

/// What has happened to a followed log, for the report.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Events>>);

impl History {
    fn lock(&self) -> MutexGuard<'_, Events> {
        self.0.lock().expect("no reader panics")
    }

    /// The `number`th line read as a line of its own file, and whether that file still has the log's name.
    pub fn locate(&self, number: u64) -> (u64, bool) {
        let Events { ranges, newest, .. } = &*self.lock();
        let own = ranges[..ranges.partition_point(|each| each.after < number)].last().copied().unwrap_or_default();
        (number - own.after + own.before, own.file == *newest)
    }

    pub fn take_losses(&self) -> Vec<&'static str> {
        std::mem::take(&mut self.lock().losses)
    }
}

fn modified(handle: &Handle) -> Option<SystemTime> {
    handle.as_file().metadata().ok()?.modified().ok()
}

/// One of the files that have had the followed name.
struct Generation {
    number: u64,
    handle: Handle,
    tail: Tail,
    /// `None` until the file has enough bytes to tell its encoding.
    text: Option<Stream>,
    /// It has been replaced by its copy, so its last line may go on in the next file.
    is_copied: bool,
    /// Later files have begun, and what it had of its last line by then has counted as a line.
    is_left: bool,
    half_line: Vec<u8>,
    lines: u64,
}

impl Generation {
    fn new(number: u64, handle: Handle) -> io::Result<Self> {
        let tail = Tail::new(handle.as_file().try_clone()?);
        Ok(Self { number, handle, tail, text: None, is_copied: false, is_left: false, half_line: Vec::new(), lines: 0 })
    }

    fn len(&self) -> u64 {
        self.handle.as_file().metadata().map_or(0, |file| file.len())
    }

    /// Reads once. `Some(0)` is the end for good, and `None` the end for now.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if self.text.is_none() && (self.len() > 1 || self.is_copied) {
            self.text = or_none(unpack::decoded(self.tail.clone()))?;
        }
        let count = self.text.as_mut().map_or(Ok(None), |text| or_none(text.read(buffer)))?;
        self.half_line.extend(&buffer[..count.unwrap_or(0)]);
        Ok(count)
    }

    fn take_whole_lines(&mut self) -> Vec<u8> {
        let whole = memchr::memrchr(b'\n', &self.half_line).map_or(0, |last| last + 1);
        // No writer is in the middle of this much. It goes on to where the limit on a record applies.
        let whole = if self.half_line.len() - whole > 1 << 20 { self.half_line.len() } else { whole };
        self.half_line.drain(..whole).collect()
    }

    fn take_last_line(&mut self) -> Vec<u8> {
        let mut line = std::mem::take(&mut self.half_line);
        line.extend(line.first().map(|_| b'\n'));
        line
    }
}

fn or_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::WouldBlock { Ok(None) } else { Err(error) })
}

struct Rotation {
    age: Age,
    path: PathBuf,
    handle: Handle,
    /// It has not been seen before, under any name.
    is_new: bool,
}

/// A log file. It gives whole lines only, and [`ErrorKind::WouldBlock`] whenever it has none.
pub struct Growing {
    path: PathBuf,
    /// Oldest first. The one before the last is still read, since some writers are slow to let go of it.
    files: VecDeque<Generation>,
    /// The dates of the rotations that are done with. A file keeps its date when it is renamed or compressed.
    known: HashSet<SystemTime>,
    /// The date of the last file, while nothing has been read of it.
    untouched: Option<SystemTime>,
    last_look: Instant,
    last_news: Instant,
    ready: Cursor<Vec<u8>>,
    lines: u64,
    history: History,
}

impl Growing {
    pub fn open(path: &Path, history: History) -> io::Result<Self> {
        let (first, now) = (Generation::new(0, Handle::from_path(path)?)?, Instant::now());
        let known = rotation::beside(path).values().filter_map(|path| path.metadata().ok()?.modified().ok()).collect();
        let (path, untouched, ready) = (path.into(), modified(&first.handle), Cursor::default());
        Ok(Self {
            path,
            files: [first].into(),
            known,
            untouched,
            last_look: now,
            last_news: now,
            ready,
            lines: 0,
            history,
        })
    }

    fn current(&self) -> &Generation {
        self.files.back().expect("the last file stays")
    }

    fn rotations(&mut self) -> Vec<Rotation> {
        self.known.extend(self.files.iter().rev().skip(1).filter_map(|file| modified(&file.handle)));
        let open = |(age, path): (Age, PathBuf)| {
            let handle = Handle::from_path(&path).ok()?;
            Some(Rotation {
                age,
                path,
                is_new: modified(&handle).is_none_or(|date| !self.known.contains(&date)),
                handle,
            })
        };
        rotation::beside(&self.path).into_iter().filter_map(open).collect()
    }

    /// The position of the current file's copy, and what has not been read of it.
    fn copy_among(&self, rotations: &[Rotation]) -> Option<(usize, Stream)> {
        let mut new =
            rotations.iter().enumerate().filter(|(_, each)| each.is_new && each.handle != self.current().handle);
        new.find_map(|(at, each)| Some((at, self.current().tail.rest_in(&each.path)?)))
    }

    /// Whether the current file has been truncated. If nothing has been read of it, only a copy can show that.
    fn is_truncated(&mut self) -> bool {
        let date = modified(&self.current().handle);
        if self.current().text.is_some() || std::mem::replace(&mut self.untouched, date) == date {
            return self.current().tail.is_truncated();
        }
        let rotations = self.rotations();
        let mut copies = rotations.iter().filter(|each| each.is_new && each.handle != self.current().handle);
        copies.any(|copy| self.current().tail.starts_like(&copy.path).is_ok_and(|is_like| !is_like))
    }

    /// Lines up the files that have come after the current one, if it has been truncated or has lost its name.
    fn look(&mut self) -> io::Result<()> {
        let was_attentive = std::mem::replace(&mut self.last_look, Instant::now()).elapsed() < ATTENTIVE;
        let (is_truncated, named) = (self.is_truncated(), Handle::from_path(&self.path).ok());
        if !is_truncated && named.as_ref() == Some(&self.current().handle) {
            return Ok(());
        }
        let rotations = self.rotations();
        let renamed = rotations.iter().position(|each| each.handle == self.current().handle).filter(|_| !is_truncated);
        let (copy, rest) = renamed.is_none().then(|| self.copy_among(&rotations)).flatten().unzip();
        let own = renamed.or(copy);
        let has_gap = own.is_none_or(|own| has_gap(&rotations[own..]));
        if is_truncated {
            let current = self.files.back_mut().expect("the last file stays");
            current.half_line.truncate(if rest.is_some() { usize::MAX } else { 0 });
            current.tail.finish_with(rest.unwrap_or(Box::new(io::empty())));
            current.is_copied = true;
        }
        if is_truncated && own.is_none() {
            self.history.lock().losses.push("it was truncated, and no copy of it lies beside it");
        } else if has_gap && !was_attentive {
            self.history
                .lock()
                .losses
                .push("it was rotated while the check was behind, and not all rotations lie beside it");
        }
        self.known.extend(rotations.iter().filter_map(|each| modified(&each.handle)));
        for (at, Rotation { path, handle, is_new, .. }) in rotations.into_iter().enumerate() {
            let is_held = self.files.iter().any(|file| file.handle == handle && !file.is_copied);
            if own.map_or(is_new, |own| at > own) && !is_held && named.as_ref() != Some(&handle) {
                self.add(handle)?;
                if rotation::is_archive(&path) {
                    let file = self.files.back_mut().expect("it was just added");
                    file.text = Some(unpack::text(Box::new(file.handle.as_file().try_clone()?))?);
                }
            }
        }
        match named {
            Some(named) => self.add(named),
            // Until the name is taken again, an archive or a copy that has been read to its end stays the last file.
            None => Ok(()),
        }
    }

    fn add(&mut self, handle: Handle) -> io::Result<()> {
        let number = self.current().number + 1;
        (self.untouched, self.history.lock().newest) = (modified(&handle), number);
        self.files.push_back(Generation::new(number, handle)?);
        Ok(())
    }

    /// Reads what is new in the oldest file that has any. Returns whether anything has happened.
    fn poll(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        self.look()?;
        for at in 0..self.files.len() {
            let is_overtaken = |files: &VecDeque<Generation>| files.iter().skip(at + 1).any(|later| later.len() > 0);
            let (count, is_last) = (self.files[at].read(buffer)?, at + 1 == self.files.len());
            let is_truncated = self.files[at].tail.is_truncated();
            let lines = match count {
                Some(1..) => self.files[at].take_whole_lines(),
                _ if is_last => return Ok(is_truncated),
                Some(0) if self.files[at].is_copied => {
                    self.files[at + 1].half_line = std::mem::take(&mut self.files[at].half_line);
                    Vec::new()
                }
                _ if count.is_some() || is_truncated || at + 2 < self.files.len() => self.files[at].take_last_line(),
                _ if self.files[at].is_left || !is_overtaken(&self.files) => continue,
                // The writer may be about to finish the line.
                _ if !self.files[at].half_line.is_empty() && self.last_news.elapsed() < QUIET => return Ok(false),
                _ => {
                    self.files[at].is_left = true;
                    self.files[at].take_last_line()
                }
            };
            self.accept(at, lines);
            if count == Some(0) || count.is_none() && (is_truncated || at + 2 < self.files.len()) {
                let done = self.files.remove(at);
                self.known.extend(done.and_then(|file| modified(&file.handle)));
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn accept(&mut self, at: usize, lines: Vec<u8>) {
        let (file, ranges) = (&mut self.files[at], &mut self.history.lock().ranges);
        if ranges.last().map_or(0, |last| last.file) != file.number {
            ranges.push(LineRange { after: self.lines, file: file.number, before: file.lines });
        }
        let count = memchr::memchr_iter(b'\n', &lines).count() as u64;
        (self.lines, file.lines, self.ready) = (self.lines + count, file.lines + count, Cursor::new(lines));
        self.last_news = Instant::now();
    }
}

/// Whether a number is missing among numbered rotations, which go up to the newest.
fn has_gap(rotations: &[Rotation]) -> bool {
    matches!(rotations[0].age, Age::Numbered(Reverse(oldest)) if oldest as usize > rotations.len())
}

impl Read for Growing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while is_used_up(&self.ready) {
            if !self.poll(buffer)? {
                let is_whole = self.files.iter().all(|file| file.half_line.is_empty());
                let silence = if is_whole { Silence::BetweenLines } else { Silence::WithinLine };
                return Err(io::Error::new(ErrorKind::WouldBlock, silence));
            }
        }
        self.ready.read(buffer)
    }
}
