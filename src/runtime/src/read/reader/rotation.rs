//! A record that rotation has cut in two: it starts in one file of a log, and goes on in the next.

use super::{Chunk, Next, ReadError, Reader, grow};
use crate::read::LineTests;
use crate::read::format::Tests;

impl Reader<'_> {
    /// Says that another file of the log comes after this one.
    pub(crate) fn is_followed(&mut self) {
        self.unwrapper.iter_mut().for_each(|unwrapper| unwrapper.is_followed = true);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Reads the `first` chunk of a file that comes after `older`. The lines that continue the `last` record of that one
    /// are moved there, and leave empty lines behind.
    pub(crate) fn first_after(
        &mut self,
        (older, last): (&mut Self, Option<&mut Chunk>),
        tests: &dyn LineTests,
        first: &mut Chunk,
    ) -> Result<Next, ReadError> {
        self.chunk_limit = older.chunk_limit;
        self.unwrapper.iter_mut().zip(&mut older.unwrapper).for_each(|(own, older)| own.go_on_from(older));
        let next = self.next(tests, first)?;
        if let (Next::Records(format), Some(last)) = (&next, last) {
            let len = format.continued_len(first.text(), Tests { all: tests, source: self.schema.number });
            let line_end = &b"\n"[..usize::from(len > 0 && !last.text().ends_with(b"\n"))];
            let (start, moved) = (last.len, [line_end, &first.buffer[..len]].concat());
            last.len += moved.len();
            grow(&mut last.buffer, last.len)[start..last.len].copy_from_slice(&moved);
            first.buffer[..len].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
        }
        Ok(next)
    }
}
