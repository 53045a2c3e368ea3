//! The text of the lines that violations name as their `since`.
//!
//! A plain file is read again, from the nearest place whose offset is known. Of any other trace the recent chunks are
//! kept; when they have grown large, the lines that rules still refer to are copied out of them, and the rest is dropped.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use crate::read::{Anchor, Chunk, OpenFile, scrubbed};
use crate::rules::{LONGEST_QUOTE, Line};

/// Chunks are kept until they have this many bytes, or more if the rules hold much, since a sweep visits all of that.
const LEAST_RECENT: usize = 4 << 20;

/// Once a part of a file has been read again, every so many of its lines are known by their offset.
const STRIDE: usize = 64;

/// Whole or partial lines, of which the first is known by its key.
#[derive(Default)]
struct Lines {
    text: Vec<u8>,
    /// Where each starts. Most chunks are never asked.
    starts: OnceCell<Vec<usize>>,
}

impl Lines {
    fn starts(&self) -> &[usize] {
        let later = memchr::memchr_iter(b'\n', &self.text).map(|feed| feed + 1).filter(|&at| at < self.text.len());
        self.starts.get_or_init(|| [0].into_iter().chain(later).collect())
    }

    fn get(&self, number: u64) -> Option<&[u8]> {
        let starts = self.starts().get(usize::try_from(number).ok()?..)?;
        let (start, end) = (*starts.first()?, starts.get(1).copied().unwrap_or(self.text.len()));
        Some(self.text[start..end.min(start + LONGEST_QUOTE)].trim_ascii_end())
    }
}

/// Single lines, in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Swept {
    /// Each one's number, and where it ends in `text`.
    ends: Vec<(u64, usize)>,
    text: Vec<u8>,
}

crate::stored!(Swept { ends, text });

impl Swept {
    fn nth(&self, at: usize) -> &[u8] {
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before].1)..self.ends[at].1]
    }
}

/// A trace that can be read again.
struct Original {
    open: OpenFile,
    /// Whether the check has read it from its first line on.
    is_from_start: bool,
    /// How many of its bytes the check has read.
    len: u64,
}

#[derive(Default)]
pub(super) struct Quotes {
    pub swept: Swept,
    /// By their first line, and then in the order in which they came.
    recent: BTreeMap<(u64, usize), Lines>,
    recent_bytes: usize,
    most_recent: usize,
    spares: Vec<Vec<u8>>,
    /// By the number of the trace.
    originals: BTreeMap<usize, Original>,
    /// For some lines of those, an offset within the line.
    offsets: BTreeMap<u64, u64>,
    /// The file that was read last, the line at which that began, and what it gave.
    last: Option<(File, u64, Lines)>,
}

impl From<Swept> for Quotes {
    fn from(swept: Swept) -> Self {
        Self { swept, ..Self::default() }
    }
}

impl Quotes {
    pub fn add(&mut self, first_line: u64, chunk: &Chunk) {
        if let Some(Anchor { file, offset, line, end }) = &chunk.anchor {
            let trace = Line(first_line).trace();
            let is_from_start = *offset == 0 && first_line + line == Line::first_of(trace).0;
            // A line is found from an offset before it, which the first chunk of a resumed check lacks.
            let can_be_found = is_from_start || self.originals.contains_key(&trace);
            self.originals.entry(trace).or_insert_with(|| Original { open: file.clone(), is_from_start, len: 0 }).len =
                *end;
            self.offsets.entry(first_line + line).or_insert(*offset);
            if can_be_found {
                return;
            }
        }
        let mut text = self.spares.pop().unwrap_or_default();
        chunk.text().clone_into(&mut text);
        self.recent_bytes += text.capacity() + size_of::<Lines>();
        self.recent.insert((first_line, self.recent.len()), Lines { text, starts: OnceCell::new() });
    }

    pub fn is_full(&self) -> bool {
        self.recent_bytes > self.most_recent.max(LEAST_RECENT)
    }

    /// Keeps only these `lines`. Those that can be read again are copied only if all are `to_be_saved`.
    pub fn sweep(&mut self, mut lines: Vec<u64>, to_be_saved: bool) {
        self.most_recent = (64 * lines.len()).max((256 * lines.len()).min(64 << 20));
        lines.sort_unstable();
        lines.dedup();
        let (before, mut swept) = (std::mem::take(&mut self.swept), Swept::default());
        let mut old = before.ends.iter().enumerate().peekable();
        for line in lines {
            while old.next_if(|it| it.1.0 < line).is_some() {}
            if let Some(text) =
                old.next_if(|it| it.1.0 == line).map(|it| before.nth(it.0)).or_else(|| self.in_recent(line))
            {
                swept.text.extend(text);
            } else if let Some(text) = to_be_saved.then(|| self.read_again(Line(line), false)).flatten() {
                swept.text.extend(text);
            } else {
                continue;
            }
            swept.ends.push((line, swept.text.len()));
        }
        (self.swept, self.recent_bytes) = (swept, 0);
        self.spares = std::mem::take(&mut self.recent).into_values().map(|lines| lines.text).collect();
    }

    fn in_recent(&self, line: u64) -> Option<&[u8]> {
        // A line may go on over several chunks, and starts in the first.
        let before = self.recent.range(..(line, 0)).next_back().and_then(|((first, _), it)| it.get(line - first));
        before.or_else(|| self.recent.range((line, 0)..(line + 1, 0)).next()?.1.get(0))
    }

    pub fn get(&mut self, line: Line) -> Option<Box<[u8]>> {
        let swept = self.swept.ends.binary_search_by_key(&line.0, |it| it.0).ok().map(|at| self.swept.nth(at));
        let kept = swept.or_else(|| self.in_recent(line.0)).map(Box::from);
        kept.or_else(|| self.read_again(line, true).map(Box::from))
    }

    /// If that takes a new part of the file and it `notes_offsets`, other lines of the part are quicker to find later.
    fn read_again(&mut self, line: Line, notes_offsets: bool) -> Option<Vec<u8>> {
        // What a rule has from before the first record has line 0.
        let trace =
            Some(Line::first_of(line.trace()).0..Line::new(line.trace() + 1, 0).0).filter(|it| it.contains(&line.0))?;
        let is_open = |last: &(File, u64, Lines)| trace.contains(&last.1);
        // The first and the last line of a part may not be whole.
        let has_it =
            |last: &(File, u64, Lines)| (last.1 + 1..last.1 + last.2.starts().len() as u64 - 1).contains(&line.0);
        if !self.last.as_ref().is_some_and(has_it) {
            let original = self.originals.get(&line.trace())?;
            let known = self.offsets.range(trace.start..line.0).next_back().map(|it| (*it.0, *it.1));
            let (first, start) = known.or(original.is_from_start.then_some((trace.start, 0)))?;
            let mut file = self.last.take().filter(is_open).map(|last| last.0).or_else(|| (original.open)().ok())?;
            let end = self.offsets.range(first + 1..trace.end).next().map(|next| *next.1);
            let len = end.unwrap_or(original.len).saturating_sub(start) + LONGEST_QUOTE as u64;
            let mut lines = Lines::default();
            file.seek(SeekFrom::Start(start)).ok()?;
            lines.text.reserve(len.min(1 << 20) as usize);
            (&file).take(len).read_to_end(&mut lines.text).ok()?;
            let known = lines.starts().iter().zip(first..).step_by(STRIDE).skip(1).take_while(|_| notes_offsets);
            known.for_each(|(at, line)| _ = self.offsets.entry(line).or_insert(start + *at as u64));
            self.last = Some((file, first, lines));
        }
        let (_, first, lines) = self.last.as_ref()?;
        Some(scrubbed(lines.get(line.0 - first)?.into()))
    }
}
