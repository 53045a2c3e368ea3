//! Takes the lines of a container's log out of the runtime's envelope.
//!
//! Each line gives one line, so line numbers stay. The parts of a long line are joined in the place of the first, and
//! the others become empty.

use std::collections::VecDeque;
use std::io::{self, Read};

use bumpalo::Bump;

use super::keyed::Values;
use super::paths::Keys;
use super::{Envelope, NO_STAMP, Schema, StampFormat, Stamps, field, json};

pub(super) struct Unwrapper {
    envelope: Envelope,
    docker_keys: Keys,
    /// What has been read, of which this many bytes are the start of a line.
    input: Vec<u8>,
    rest: usize,
    lines: Unwrapped,
    /// How much of the finished lines has been handed on.
    taken: usize,
    /// The timestamp of each line that is not in a chunk yet, if they are needed.
    pub times: Option<VecDeque<i64>>,
    stamps: Stamps,
    end: Option<io::Result<()>>,
    /// Another file of the log comes after this one, and may have the rest of a line.
    pub has_successor: bool,
}

#[derive(Default)]
struct Unwrapped {
    finished: Vec<u8>,
    /// The lines from the oldest unfinished one on, and their size.
    waiting: Vec<Vec<u8>>,
    size: usize,
    /// For standard output and standard error, the position there of a line that goes on.
    open: [Option<usize>; 2],
    /// For each of the two, the start of a line with which an earlier file has ended.
    carried: [Vec<u8>; 2],
}

/// The start of a line, the lines that have not been handed on, and their timestamps.
#[derive(Clone, Debug)]
pub(super) struct SavedUnwrapper {
    rest: Vec<u8>,
    finished: Vec<u8>,
    waiting: Vec<Vec<u8>>,
    open: (Option<usize>, Option<usize>),
    times: Option<VecDeque<i64>>,
}

crate::stored!(SavedUnwrapper { rest, finished, waiting, open, times });

/// One line of the runtime's.
struct Part<'a> {
    time: &'a [u8],
    is_stderr: bool,
    text: &'a [u8],
    is_last: bool,
}

impl Unwrapped {
    fn add(&mut self, Part { is_stderr, text, is_last, .. }: Part) {
        let carried = std::mem::take(&mut self.carried[usize::from(is_stderr)]);
        let text = if carried.is_empty() { text } else { &[&carried, text].concat() };
        if is_last && self.waiting.is_empty() {
            self.finished.extend_from_slice(text);
            return self.finished.push(b'\n');
        }
        let open = &mut self.open[usize::from(is_stderr)];
        let first = open.unwrap_or(self.waiting.len());
        self.waiting.push(Vec::new());
        self.waiting[first].extend_from_slice(text);
        (*open, self.size) = (Some(first).filter(|_| !is_last), self.size + text.len() + 1);
        let oldest = self.open.iter().flatten().min().copied();
        self.finish(oldest.unwrap_or(self.waiting.len()));
    }

    /// Takes out the lines that go on, and leaves empty ones in their place.
    fn carry(&mut self) {
        for (open, carried) in self.open.into_iter().zip(&mut self.carried) {
            if let Some(open) = open {
                *carried = std::mem::take(&mut self.waiting[open]);
                self.size -= carried.len();
            }
        }
    }

    fn add_empty(&mut self) {
        if self.waiting.is_empty() {
            self.finished.push(b'\n')
        } else {
            self.waiting.push(Vec::new())
        }
        self.size += usize::from(!self.waiting.is_empty());
    }

    fn finish(&mut self, count: usize) {
        for line in self.waiting.drain(..count) {
            self.size -= line.len() + 1;
            self.finished.extend(line.into_iter().chain([b'\n']));
        }
        self.open = self.open.map(|open| open?.checked_sub(count));
    }
}

/// `2026-02-01T10:00:00Z stdout F text`, with `P` for a line that goes on.
fn cri(line: &[u8]) -> Option<Part<'_>> {
    let (time, rest) = line.split_at(memchr::memchr(b' ', line)?);
    let (is_stderr, rest) = match rest.split_first_chunk()? {
        (b" stdout ", rest) => (false, rest),
        (b" stderr ", rest) => (true, rest),
        _ => return None,
    };
    let text = rest.iter().position(|&byte| byte == b' ').map_or(&[][..], |blank| &rest[blank + 1..]);
    let is_last = [b'P', b'F'].iter().position(|tag| rest.first() == Some(tag))? == 1;
    Some(Part { time, is_stderr, text, is_last })
}

/// `{"log":"text\n","stream":"stdout","time":"..."}`, without the line feed for a line that goes on.
fn docker<'a>(line: &'a [u8], keys: &Keys, values: &mut Values<'a>, arena: &'a Bump) -> Option<Part<'a>> {
    json::read(line, keys, values, arena).ok()?;
    let [log, stream, time] = [values.cells[0]?, values.cells[1]?, values.cells[2]?];
    let mut text = log.strip_suffix(b"\n").unwrap_or(log);
    if memchr::memchr(b'\n', text).is_some() {
        text = arena.alloc_slice_fill_iter(text.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }));
    }
    Some(Part { time, is_stderr: stream == b"stderr", text, is_last: text.len() < log.len() })
}

impl Unwrapper {
    pub fn new(envelope: Envelope, needs_times: bool) -> Self {
        let docker_keys =
            Keys::new(&Schema { keys: ["log", "stream", "time"].map(String::from).into(), ..Schema::default() });
        let (times, stamps) = (needs_times.then(VecDeque::new), Stamps::new(StampFormat::Standard));
        let (input, rest, lines, taken, end) = Default::default();
        Self { envelope, docker_keys, input, rest, lines, taken, times, stamps, end, has_successor: false }
    }

    /// Takes over the lines that the `older` file has left unfinished.
    pub fn go_on_from(&mut self, older: &mut Self) {
        self.lines.carried = std::mem::take(&mut older.lines.carried);
    }

    /// How many bytes of lines go on in another file.
    pub fn carried_len(&self) -> usize {
        self.lines.carried.iter().map(Vec::len).sum()
    }

    pub fn save(&self) -> SavedUnwrapper {
        let (rest, finished) = (self.input[..self.rest].into(), self.lines.finished[self.taken..].into());
        let (waiting, open, times) = (self.lines.waiting.clone(), self.lines.open.into(), self.times.clone());
        SavedUnwrapper { rest, finished, waiting, open, times }
    }

    pub fn restore(&mut self, SavedUnwrapper { rest, finished, waiting, open, times }: SavedUnwrapper) {
        let size = waiting.iter().map(|line| line.len() + 1).sum();
        (self.rest, self.input, self.lines) =
            (rest.len(), rest, Unwrapped { finished, waiting, size, open: open.into(), ..Unwrapped::default() });
        self.times.iter_mut().zip(times).for_each(|(own, saved)| *own = saved);
    }

    /// As [`Read::read`]. It is an error if more than `most` bytes wait for the end of a line.
    pub fn read(&mut self, source: &mut dyn Read, buffer: &mut [u8], most: usize) -> io::Result<usize> {
        while self.taken == self.lines.finished.len() {
            self.lines.finished.clear();
            self.taken = 0;
            if let Some(end) = &mut self.end {
                return std::mem::replace(end, Ok(())).map(|()| 0);
            }
            self.input.resize(self.input.len().max(self.rest + buffer.len()), 0);
            let (count, old) = (source.read(&mut self.input[self.rest..][..buffer.len()])?, self.rest);
            let whole = memchr::memrchr(b'\n', &self.input[old..old + count]).map_or(0, |feed| old + feed + 1);
            let whole = if count == 0 { old } else { whole };
            let unwrapped = self.unwrap(whole);
            self.input.copy_within(whole..old + count, 0);
            self.rest = old + count - whole;
            if count == 0 || unwrapped.is_err() {
                if self.has_successor && unwrapped.is_ok() {
                    self.lines.carry();
                } else {
                    // Their rest has never come.
                    for line in std::mem::take(&mut self.lines.carried).into_iter().filter(|line| !line.is_empty()) {
                        self.times.iter_mut().for_each(|times| times.push_back(NO_STAMP));
                        self.lines.size += line.len() + 1;
                        self.lines.waiting.push(line);
                    }
                }
                self.end = Some(unwrapped);
                self.lines.finish(self.lines.waiting.len());
            } else if self.rest + self.lines.size + self.carried_len() > most {
                let message = "a line is longer than the limit on a record, or its last part is missing; `--max-record` raises it";
                self.end = Some(Err(io::Error::other(message)));
            }
        }
        let count = (&self.lines.finished[self.taken..]).read(buffer)?;
        self.taken += count;
        Ok(count)
    }

    /// Unwraps the lines in the first `len` bytes of the input.
    fn unwrap(&mut self, len: usize) -> io::Result<()> {
        let (arena, text, mut start) = (Bump::new(), &self.input[..len], 0);
        let mut values = Values::empty(3);
        for end in memchr::memchr_iter(b'\n', text).chain(text.last().filter(|&&last| last != b'\n').map(|_| len)) {
            let line = &text[std::mem::replace(&mut start, end + 1)..end];
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            let line = &line[line.iter().take_while(|&&byte| byte == 0).count()..];
            if line.trim_ascii().is_empty() {
                self.times.iter_mut().for_each(|times| times.push_back(0));
                self.lines.add_empty();
                continue;
            }
            let (part, example) = match self.envelope {
                Envelope::Cri => {
                    (cri(line.strip_suffix(b"\r").unwrap_or(line)), "CRI's envelope, `TIME stdout F TEXT`")
                }
                Envelope::Docker => (
                    docker(line, &self.docker_keys, &mut values, &arena),
                    "Docker's envelope, a JSON object with `log`, `stream` and `time`",
                ),
            };
            let part = part.ok_or_else(|| io::Error::other(format!("the line is not in {example}")))?;
            if let Some(times) = &mut self.times {
                let time = field::time("time", part.time, &mut self.stamps);
                times.push_back(
                    time.map_err(|problem| io::Error::other(format!("the envelope's {}", problem.message())))?,
                );
            }
            self.lines.add(part);
        }
        Ok(())
    }
}
