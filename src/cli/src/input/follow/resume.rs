//! The place in a followed log, for a saved state; and how it is found again after the log has been rotated.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

use same_file::Handle;
use tracemon_runtime::stored;

use super::generation::{Generation, START, Taken, bytes_at, modified};
use super::{Growing, History, LineRange, Rotation, has_gap};
use crate::input::rotation::is_archive;
use crate::input::unpack;

const GONE: &str = "the file that was being read is gone, or has been truncated, and no copy of it lies beside it";

#[derive(Clone, Debug)]
pub struct Place {
    /// The files that have been begun and are still open, oldest first.
    files: Vec<FilePlace>,
    /// The identity of the file that had the name, if that was empty.
    empty: Option<u64>,
    /// The dates of the rotations that are done with, in nanoseconds since 1970.
    known: Vec<u64>,
    /// Whole lines that have been read from a file and not handed on.
    ready: Vec<u8>,
    lines: u64,
    ranges: Vec<LineRange>,
    newest: u64,
}

stored!(Place { files, empty, known, ready, lines, ranges, newest });

#[derive(Clone, Debug)]
struct FilePlace {
    number: u64,
    name: Option<String>,
    /// Of files with the same text, the one with this number is the right one.
    identity: u64,
    taken: Taken,
    half_line: Vec<u8>,
    lines: u64,
    is_left: bool,
    /// It has been read to its end and has a successor or no name, so nothing is lost if it is gone.
    is_done: bool,
}

stored!(FilePlace { number, name, identity, taken, half_line, lines, is_left, is_done });

/// The inode of a file, with its time of birth, since an inode is soon used again.
fn identity(handle: &Handle) -> u64 {
    let birth = handle.as_file().metadata().and_then(|file| file.created()).map_or(0, nanos);
    #[cfg(unix)]
    let birth = birth ^ handle.ino();
    birth
}

fn is_deleted(_handle: &Handle) -> bool {
    #[cfg(unix)]
    return _handle.as_file().metadata().is_ok_and(|file| std::os::unix::fs::MetadataExt::nlink(&file) == 0);
    #[cfg(not(unix))]
    false
}

fn nanos(date: SystemTime) -> u64 {
    date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

/// Whether the `named` file has all that `copy` has, so that it has not been truncated since.
fn still_has(named: &Handle, copy: &Path) -> io::Result<bool> {
    let (mut copy, mut block, mut offset) = (unpack::unpacked(Box::new(File::open(copy)?))?, vec![0; 1 << 16], 0);
    while let len @ 1.. = copy.read(&mut block)? {
        if bytes_at(named, offset, len)? != block[..len] {
            return Ok(false);
        }
        offset += len as u64;
    }
    Ok(true)
}

impl FilePlace {
    /// The file of `handle` at this place, if it has the text that was read. A `copy` may end sooner, since lines can
    /// come between the copying and the truncation.
    fn find_in(&self, handle: &Handle, is_packed: bool, is_copy: bool) -> io::Result<Option<Generation>> {
        let Taken { len, first, last } = &self.taken;
        let mut file = Generation::new(self.number, Handle::from_file(handle.as_file().try_clone()?)?)?;
        let is_as_read = bytes_at(handle, 0, first.len())? == *first
            && bytes_at(handle, len - last.len() as u64, last.len())? == *last;
        if is_as_read && !is_copy {
            file.tail.move_to(*len, first, last);
            file.text = Some(Box::new(file.tail.clone()));
            file.start = bytes_at(handle, 0, (*len).min(START as u64) as usize)?;
        } else {
            if is_packed || is_copy {
                file.unpack()?;
            }
            let mut buffer = vec![0; 1 << 16];
            while file.taken.len < *len && first.starts_with(&file.taken.first) {
                let wanted = buffer.len().min((len - file.taken.len).try_into().unwrap_or(usize::MAX));
                let Some(1..) = file.read(&mut buffer[..wanted])? else { break };
            }
            let is_whole = file.taken.len == *len;
            let fits = if is_whole { file.taken.last == *last } else { is_copy && file.taken.len > 0 };
            if !fits || !first.starts_with(&file.taken.first) {
                return Ok(None);
            }
        }
        let (name, taken, half_line) =
            (self.name.as_deref().map(Into::into), self.taken.clone(), self.half_line.clone());
        Ok(Some(Generation {
            name,
            taken,
            half_line,
            lines: self.lines,
            is_left: self.is_left,
            is_copied: is_copy,
            ..file
        }))
    }

    /// The file, and its position among the `rotations` from `first` on; or their number, if it is the `named` one.
    fn find(&self, rotations: &[Rotation], first: usize, named: Option<&Handle>) -> Option<(usize, Generation)> {
        let is_same = |handle: &Handle| identity(handle) == self.identity;
        let was_truncated = named.is_some_and(is_same);
        // A backup of a log that goes on is no rotation of it.
        let is_backup =
            |it: &Rotation| was_truncated && named.is_some_and(|named| still_has(named, &it.path).unwrap_or(false));
        let is_candidate = |it: &(usize, &Rotation)| is_same(&it.1.handle) || it.1.is_new && !is_backup(it.1);
        let open = |(at, it): (usize, &Rotation), is_copy| {
            Some((at, self.find_in(&it.handle, is_archive(&it.path), is_copy).ok()??))
        };
        let all = || rotations.iter().enumerate().skip(first);
        // If only a header has been read, every later file starts in the same way. So the oldest counts.
        let whole = all().filter(is_candidate).find(|&it| open(it, false).is_some());
        whole
            .and_then(|it| open(it, was_truncated))
            .or_else(|| Some((rotations.len(), self.find_in(named?, false, false).ok()??)))
            .or_else(|| all().rev().filter(|it| !it.1.is_new).find_map(|it| open(it, false)))
            .or_else(|| all().filter(|_| was_truncated).filter(is_candidate).find_map(|it| open(it, true)))
    }
}

impl Growing {
    pub fn place(&mut self) -> Place {
        let place = |(at, file): (usize, &Generation)| FilePlace {
            number: file.number,
            name: file.name.as_deref().map(String::from),
            identity: identity(&file.handle),
            taken: file.taken.clone(),
            half_line: file.half_line.clone(),
            lines: file.lines,
            is_left: file.is_left,
            is_done: self.files.iter().skip(at + 1).any(|later| later.taken.len > 0)
                || (at + 1 < self.files.len() || is_deleted(&file.handle))
                    && !file.is_copied
                    && !file.is_unpacked
                    && file.behind() == 0,
        };
        let files = self.files.iter().enumerate().filter(|it| it.1.taken.len > 0).map(place).collect();
        // The dates of files that are gone are forgotten, and those that wait to be read are not done with.
        let rotations = self.rotations();
        let waits = |it: &Rotation| self.files.iter().any(|file| file.taken.len == 0 && file.handle == it.handle);
        let done = rotations.iter().filter(|it| !it.is_new && !waits(it));
        let known = done.filter_map(|it| modified(&it.handle)).map(nanos).collect();
        let empty =
            self.files.back().filter(|it| it.taken.len == 0 && !is_deleted(&it.handle)).map(|it| identity(&it.handle));
        let (ready, history) = (self.ready.get_ref()[self.ready.position() as usize..].into(), self.history.lock());
        Place { files, empty, known, ready, lines: self.lines, ranges: history.ranges.clone(), newest: history.newest }
    }

    pub fn resume(
        path: &Path,
        Place { files, empty, known, ready, lines, ranges, newest }: Place,
        history: History,
    ) -> io::Result<Self> {
        let known = known.into_iter().map(|nanos| SystemTime::UNIX_EPOCH + Duration::from_nanos(nanos)).collect();
        let mut log = Self { known, ready: Cursor::new(ready), lines, ..Self::new(path, history) };
        let named =
            Handle::from_path(path).map(Some).or_else(|error| if path.exists() { Err(error) } else { Ok(None) })?;
        let (rotations, mut own, mut losses) = (log.rotations(), None, Vec::new());
        // If it has been rotated since it was opened, its rotation must not be taken for a copy of it.
        let named = named.filter(|named| rotations.iter().all(|it| it.handle != *named));
        for place in files {
            match place.find(
                &rotations,
                own.map_or(0, |own| own + 1),
                named.as_ref().filter(|_| own != Some(rotations.len())),
            ) {
                Some((at, file)) => (own = Some(at), log.files.push_back(file)).0,
                None if place.is_done => {}
                None => losses.push(GONE),
            }
        }
        let is_there =
            |empty| named.iter().chain(rotations.iter().map(|it| &it.handle)).any(|it| identity(it) == empty);
        if empty.is_some_and(|empty| !is_there(empty)) && !rotations.iter().any(|it| it.is_new) {
            losses.push(GONE);
        }
        if own.is_some_and(|own| own < rotations.len() && has_gap(&rotations[own..])) {
            losses.push("it was rotated between the runs, and not all rotations lie beside it");
        }
        // An empty file after the last that was begun has not been saved, and is added again under a new number.
        let newest = log.files.back().filter(|_| own == Some(rotations.len())).map_or(newest, |file| file.number);
        *log.history.lock() = super::history::Events { ranges, newest, losses };
        log.add_later(rotations, |at, is_new| own.map_or(is_new, |own| at > own), named)?;
        Ok(log)
    }
}

impl Place {
    pub fn has_open_file(&self) -> bool {
        self.empty.is_some() || self.files.iter().any(|file| !file.is_done)
    }

    /// Tells `history` of the lines so far, for a log that is no longer read.
    pub fn tell(&self, history: &History) {
        let mut history = history.lock();
        (history.ranges, history.newest) = (self.ranges.clone(), self.newest);
    }
}
