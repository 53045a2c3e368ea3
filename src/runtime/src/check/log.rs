//! One log, which may have been rotated into several files.

use std::collections::VecDeque;

use super::saved::SavedLog;
use crate::read::{Chunk, Form, LineTests, Next, ReadError, Reader};
use crate::rules::Line;

pub struct Log<'a> {
    /// The files that are not yet finished, oldest first.
    readers: VecDeque<Reader<'a>>,
    /// The number of the first of them among the check's traces.
    pub trace: usize,
    /// What has been read ahead: of the first file, and of the next.
    first: Option<Ahead>,
    after_rotation: Option<Ahead>,
}

type Ahead = (Result<Next, ReadError>, Chunk);

impl<'a> Log<'a> {
    /// From the readers of its files, oldest first. The first is that of the `trace` with this number.
    pub fn new(trace: usize, readers: impl IntoIterator<Item = Reader<'a>>) -> Self {
        let mut readers = VecDeque::from_iter(readers);
        readers.iter_mut().rev().skip(1).for_each(Reader::expect_rotation);
        Self { readers, trace, first: None, after_rotation: None }
    }

    /// The logs that the readers of a check make up.
    pub(super) fn all(readers: Vec<Reader<'a>>) -> Vec<Self> {
        let (mut readers, mut logs) = (readers.into_iter().enumerate().peekable(), Vec::new());
        while let Some((trace, first)) = readers.next() {
            let rotations = std::iter::from_fn(|| Some(readers.next_if(|it| it.1.is_next_rotation)?.1));
            logs.push(Self::new(trace, [first].into_iter().chain(rotations)));
        }
        logs
    }

    pub fn reader(&self) -> &Reader<'a> {
        &self.readers[0]
    }

    /// A log that is saved has only one reader. The state `has_chunks` of it if records wait to be merged.
    pub(super) fn save(&self, has_chunks: bool) -> SavedLog {
        SavedLog {
            reader: self.reader().save(has_chunks),
            lines: self.reader().has_ended_within_line().into(),
            merged: None,
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.readers.iter().all(|reader| reader.is_finished)
    }

    /// See [`Reader::keeps_format`].
    pub(super) fn keep_format(&mut self) {
        self.readers[0].keeps_format = true;
    }

    /// Has it ask for no more than `size` bytes at once.
    pub(super) fn limit_chunks(&mut self, size: usize) {
        self.readers[0].chunk_limit = size;
    }

    /// Whether its records can be checked as they come: they need no sorting, and none are concurrent. A log of plain
    /// events shows that only with its first records.
    pub(super) fn is_sequence(&mut self, tests: &dyn LineTests) -> bool {
        let (schema, mut chunk) = (self.reader().schema, Chunk::default());
        if let Some(format) = self.reader().format() {
            return schema.reorder.is_none() && !format.has_time_points();
        }
        if schema.reorder.is_some() || !matches!(schema.form, Form::Plain(_)) {
            return schema.reorder.is_none();
        }
        let mut next = self.next(tests, &mut chunk);
        while let Ok(Next::Silence) = next {
            std::thread::sleep(super::scheduler::POLL);
            next = self.next(tests, &mut chunk);
        }
        !matches!(&self.first.insert((next, chunk)).0, Ok(Next::Records(format)) if format.has_time_points())
    }

    /// Passes over the current file up to one of the [`offsets`](super::Summary::offsets). Returns whether it has.
    pub fn seek(&mut self, line: Line, offset: u64) -> bool {
        line.trace() == self.trace && self.first.is_none() && self.readers[0].seek(offset)
    }

    /// As [`Reader::next`]. What it gives is from the file `self.trace`.
    pub fn next(&mut self, tests: &dyn LineTests, chunk: &mut Chunk) -> Result<Next, ReadError> {
        loop {
            let next = match self.first.take() {
                Some((next, first)) => (*chunk = first, next).1?,
                None => self.readers[0].next(tests, chunk)?,
            };
            let is_end = matches!(next, Next::End);
            if let [older, newer, ..] = self.readers.make_contiguous()
                && self.after_rotation.is_none()
                && (is_end || older.has_ended() && older.schema.has_continuation)
            {
                let (last, mut first) = (matches!(next, Next::Records(_)).then_some(&mut *chunk), Chunk::default());
                self.after_rotation = Some((newer.first_after((older, last), tests, &mut first), first));
            }
            if !is_end || self.readers.len() == 1 {
                return Ok(next);
            }
            self.readers.pop_front();
            (self.trace, self.first) = (self.trace + 1, self.after_rotation.take());
        }
    }
}
