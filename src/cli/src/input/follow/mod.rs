//! A log file that is still being written, through rotation and truncation.
//!
//! When the name leads to another file, or the file is truncated, the one that was being read is looked for among the
//! log's rotations. It is finished, then each later rotation is read, and then the file that has the name.

mod generation;
mod history;
mod resume;
mod tail;

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant, SystemTime};

use generation::{Generation, modified};
use history::LineRange;
pub use history::{History, Whereabouts};
pub use resume::Place;
use same_file::Handle;
use tracemon_runtime::read::{FileStart, OpenFile, Silence};

use super::Stream;
use super::live::{QUIET, is_used_up};
use super::rotation::{self, Age};

/// If the name was looked at this recently, no file has come and gone under it unseen.
const ATTENTIVE: Duration = Duration::from_secs(1);

const UNREADABLE: &str = "one of its rotations is damaged, or is packed with neither gzip nor zstd";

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
    /// Oldest first, and none until the log exists. The one before the last is still read, since some writers are slow to let go of it.
    files: VecDeque<Generation>,
    /// The dates of the rotations that are done with. A file keeps its date when it is renamed or compressed.
    known: HashSet<SystemTime>,
    /// The date of the last file, while nothing has been read of it.
    untouched: Option<SystemTime>,
    last_look: Instant,
    last_news: Instant,
    ready: Cursor<Vec<u8>>,
    lines: u64,
    is_frozen: bool,
    history: History,
    pub file_start: FileStart,
    /// The number of the file whose lines were handed on last.
    last_file: Option<u64>,
}

impl Growing {
    /// Starts with the rotations among `files`, which are oldest first, and goes on with later ones and with `path`.
    pub fn open(path: &Path, files: &[&Path], history: History) -> io::Result<Self> {
        let mut log = Self::new(path, history);
        // In this order, a file that is rotated in between is not missed.
        let (named, rotations) = (Handle::from_path(path).ok(), log.rotations());
        let is_given =
            |it: &Rotation| files.iter().any(|file| Handle::from_path(file).is_ok_and(|file| file == it.handle));
        let first = rotations.iter().position(is_given).unwrap_or(rotations.len());
        log.add_later(rotations, |at, _| at >= first, named)?;
        // The reason why a file that is there cannot be opened.
        files
            .iter()
            .chain([&path])
            .filter(|file| file.exists())
            .try_for_each(|file| Handle::from_path(file).map(drop))?;
        Ok(log)
    }

    fn new(path: &Path, history: History) -> Self {
        let ((files, known, untouched, ready, lines), now) = (Default::default(), Instant::now());
        Self {
            path: path.into(),
            files,
            known,
            untouched,
            last_look: now,
            last_news: now,
            ready,
            lines,
            is_frozen: false,
            history,
            file_start: Arc::default(),
            last_file: None,
        }
    }

    /// Has it read only what has been written by now, so that merged logs all end at the same moment. If that is one
    /// file's bytes as they are, it returns the file and the offset at which they start.
    pub fn freeze(&mut self) -> Option<(OpenFile, u64)> {
        self.is_frozen = true;
        let (last, earlier) = self.files.make_contiguous().split_last()?;
        last.tail.stop_at(last.len());
        let is_done = |file: &Generation| file.behind() == 0 && file.half_line.is_empty() && file.is_plain();
        // This opens it anew, since the name may soon be another file's and the handle's position is in use.
        let named = Handle::from_path(&self.path).ok().filter(|named| *named == last.handle)?;
        if !(earlier.iter().all(is_done) && last.is_plain() && is_used_up(&self.ready)) {
            return None;
        }
        let offset = last.taken.len.checked_sub(last.half_line.len() as u64)?;
        earlier.iter().for_each(|file| file.tail.stop_at(0));
        Some((Arc::new(move || named.as_file().try_clone()), offset))
    }

    /// How many bytes of its files have not been read.
    pub fn behind(&self) -> u64 {
        self.files.iter().map(Generation::behind).sum::<u64>() + self.ready.get_ref().len() as u64
            - self.ready.position()
    }

    /// When it was last written to.
    pub fn written(&self) -> Option<SystemTime> {
        self.files.iter().filter_map(|file| modified(&file.handle)).max()
    }

    pub fn exists(&self) -> bool {
        !self.files.is_empty()
    }

    pub fn has_half_line(&self) -> bool {
        self.files.iter().any(|file| !file.half_line.is_empty())
    }

    fn current(&self) -> &Generation {
        self.files.back().expect("the last file stays")
    }

    fn rotations(&mut self) -> Vec<Rotation> {
        self.known.extend(self.files.iter().rev().skip(1).filter_map(|file| modified(&file.handle)));
        let latest = self.known.iter().max();
        let open = |(age, path): (Age, PathBuf)| {
            let handle = Handle::from_path(&path).ok()?;
            // logrotate gives the archive of a copy the date of the original, which is a little earlier.
            let is_known = |date| self.known.contains(&date) || rotation::is_archive(&path) && Some(&date) < latest;
            Some(Rotation { age, is_new: !modified(&handle).is_some_and(is_known), path, handle })
        };
        // While they are being renamed, a listing may lack one or have it twice.
        let list = || rotation::beside(&self.path).into_iter().filter_map(open).collect::<Vec<_>>();
        let mut all = list();
        loop {
            let before = std::mem::replace(&mut all, list());
            if before.iter().map(|it| (&it.age, &it.handle)).eq(all.iter().map(|it| (&it.age, &it.handle))) {
                return all;
            }
        }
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
        if !self.exists() {
            let (named, rotations) = (Handle::from_path(&self.path).ok(), self.rotations());
            return self.add_later(rotations, |_, is_new| is_new, named);
        }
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
        self.add_later(rotations, |at, is_new| own.map_or(is_new, |own| at > own), named)
    }

    /// Adds the `rotations` that are later by their position and by whether they are new, and then the `named` file.
    /// Until the name is taken again, an archive or a copy that has been read to its end stays the last file.
    fn add_later(
        &mut self,
        rotations: Vec<Rotation>,
        is_later: impl Fn(usize, bool) -> bool,
        named: Option<Handle>,
    ) -> io::Result<()> {
        let is_held =
            |files: &VecDeque<Generation>, it: &Handle| files.iter().any(|file| file.handle == *it && !file.is_copied);
        self.known.extend(rotations.iter().filter_map(|each| modified(&each.handle)));
        // It may have been rotated since it was opened, and then has its turn among the others.
        let named = named.filter(|named| {
            rotations.iter().enumerate().all(|(at, it)| it.handle != *named || !is_later(at, it.is_new))
        });
        for (at, Rotation { age, path, handle, is_new }) in rotations.into_iter().enumerate() {
            if is_later(at, is_new) && !is_held(&self.files, &handle) {
                let name = matches!(age, Age::Dated(_))
                    .then(|| self.path.with_file_name(path.file_name().unwrap_or_default()));
                let file = self.add(handle)?;
                file.name = name.map(|name| name.to_string_lossy().into());
                if rotation::is_archive(&path) && file.unpack().is_err() {
                    file.text = Some(Box::new(io::empty()));
                    self.history.lock().losses.push(UNREADABLE);
                }
            }
        }
        named.filter(|named| !is_held(&self.files, named)).map_or(Ok(()), |named| self.add(named).map(drop))
    }

    fn add(&mut self, handle: Handle) -> io::Result<&mut Generation> {
        let newest = &mut self.history.lock().newest;
        *newest += u64::from(self.exists() || self.lines > 0);
        self.untouched = modified(&handle);
        Ok(self.files.push_back_mut(Generation::new(*newest, handle)?))
    }

    /// Reads what is new in the oldest file that has any. Unless nothing has happened, it returns how much of `buffer`
    /// it has filled; further lines are `ready`.
    fn poll(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if !self.is_frozen {
            self.look()?;
        }
        for at in 0..self.files.len() {
            let is_overtaken = |files: &VecDeque<Generation>| files.iter().skip(at + 1).any(|later| later.len() > 0);
            // Room for the half line before, so that the new ones need not be copied.
            let start = Some(self.files[at].half_line.len()).filter(|&len| len < buffer.len() / 2).unwrap_or(0);
            let (count, is_last) = match self.files[at].read(&mut buffer[start..]) {
                // It would stop every later check too, before the log itself.
                Err(_) if self.files[at].is_unpacked => {
                    self.history.lock().losses.push(UNREADABLE);
                    self.files[at].text = Some(Box::new(io::empty()));
                    return Ok(Some(0));
                }
                read => (read?, at + 1 == self.files.len()),
            };
            let is_truncated = self.files[at].tail.is_truncated();
            let lines = match count {
                Some(count @ 1..) => match self.files[at].take_whole_lines(&buffer[start..start + count]) {
                    (half, whole) if half.len() == start => {
                        buffer[..start].copy_from_slice(&half);
                        self.count(at, &buffer[..start + whole]);
                        return Ok(Some(start + whole));
                    }
                    (half, whole) => [&half, &buffer[start..start + whole]].concat(),
                },
                _ if is_last => return Ok((is_truncated && !self.is_frozen).then_some(0)),
                Some(0) if self.files[at].is_copied => {
                    self.files[at + 1].half_line = std::mem::take(&mut self.files[at].half_line);
                    Vec::new()
                }
                _ if count.is_some() || is_truncated || at + 2 < self.files.len() => self.files[at].take_last_line(),
                _ if self.files[at].is_left || !is_overtaken(&self.files) => continue,
                // The writer may be about to finish the line.
                _ if !self.files[at].half_line.is_empty() && self.last_news.elapsed() < QUIET => return Ok(None),
                _ => {
                    self.files[at].is_left = true;
                    self.files[at].take_last_line()
                }
            };
            self.count(at, &lines);
            self.ready = Cursor::new(lines);
            if count == Some(0) || count.is_none() && (is_truncated || at + 2 < self.files.len()) {
                let done = self.files.remove(at);
                self.known.extend(done.and_then(|file| modified(&file.handle)));
            }
            return Ok(Some(0));
        }
        Ok(None)
    }

    fn count(&mut self, at: usize, lines: &[u8]) {
        let (file, ranges) = (&mut self.files[at], &mut self.history.lock().ranges);
        if ranges.last().is_none_or(|last| last.file != file.number) {
            ranges.push(LineRange {
                after: self.lines,
                file: file.number,
                before: file.lines,
                name: file.name.clone(),
            });
        }
        let is_near_start = file.taken.len <= (generation::START + lines.len() + file.half_line.len()) as u64;
        if !lines.is_empty() && (self.last_file.replace(file.number) != Some(file.number) || is_near_start) {
            *self.file_start.lock().expect("no reader panics") = Some(file.start.clone());
        }
        let count = memchr::memchr_iter(b'\n', lines).count() as u64;
        (self.lines, file.lines, self.last_news) = (self.lines + count, file.lines + count, Instant::now());
    }
}

/// Whether a number is missing among numbered rotations, which go up to the newest.
fn has_gap(rotations: &[Rotation]) -> bool {
    matches!(rotations[0].age, Age::Numbered(Reverse(oldest)) if oldest as usize > rotations.len())
}

/// A log that one thread reads, while others may ask where it stands.
#[derive(Clone)]
pub struct Followed(Arc<Mutex<Growing>>);

impl Followed {
    pub fn new(log: Growing) -> Self {
        Self(Arc::new(Mutex::new(log)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Growing> {
        self.0.lock().expect("no reader panics")
    }
}

impl Read for Followed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut log = self.lock();
        while is_used_up(&log.ready) {
            match log.poll(buffer)? {
                Some(0) => {}
                Some(count) => return Ok(count),
                None if log.has_half_line() => return Err(io::Error::new(ErrorKind::WouldBlock, Silence::WithinLine)),
                None => return Err(io::Error::new(ErrorKind::WouldBlock, Silence::BetweenLines)),
            }
        }
        log.ready.read(buffer)
    }
}
