//! One log, which may have been rotated into several files.

use std::collections::VecDeque;

use crate::read::{Chunk, LineTests, Next, ReadError, Reader};

pub(super) struct Log<'a> {
    /// The files that are not yet finished, oldest first.
    readers: VecDeque<Reader<'a>>,
    /// The number of the first of them among the check's traces.
    pub trace: usize,
}

impl<'a> Log<'a> {
    /// The logs that the readers of a check make up.
    pub fn all(readers: Vec<Reader<'a>>) -> Vec<Self> {
        let mut logs: Vec<Self> = Vec::new();
        for (trace, reader) in readers.into_iter().enumerate() {
            match logs.last_mut().filter(|_| reader.is_next_rotation) {
                Some(log) => log.readers.push_back(reader),
                None => logs.push(Self { readers: [reader].into(), trace }),
            }
        }
        logs
    }

    /// As [`Reader::next`]. What it gives is from the file `self.trace`.
    pub fn next(&mut self, tests: &dyn LineTests, chunk: &mut Chunk) -> Result<Next, ReadError> {
        loop {
            match self.readers[0].next(tests, chunk)? {
                Next::End if self.readers.len() > 1 => {
                    self.readers.pop_front();
                    self.trace += 1;
                }
                next => return Ok(next),
            }
        }
    }
}
