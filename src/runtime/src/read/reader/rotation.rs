//! What goes on from one file of a rotated log to the next: a record that was cut in two, and a format that is not shown again.

use super::{Chunk, Next, ReadError, Reader, grow};
use crate::read::LineTests;
use crate::read::format::{Tests, whole_lines};
use crate::read::table::is_filler;
use crate::template::trim;

/// So many lines of a file are held against the format of the one before.
const FIRST_LINES: usize = 100;

impl Reader<'_> {
    /// Says that another file of the log comes after this one.
    pub fn expect_rotation(&mut self) {
        self.unwrapper.iter_mut().for_each(|unwrapper| unwrapper.has_successor = true);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether the `first` chunk of a file starts with lines that would continue a record of the file before.
    pub fn continues_record(&self, tests: &dyn LineTests, first: &Chunk) -> bool {
        let tests = Tests { all: tests, source: self.schema.number };
        let len = self.format.as_ref().map_or(0, |format| format.continued_len(first.text(), tests));
        let mut lines = first.text()[..len].split(|&byte| byte == b'\n').map(trim);
        lines.any(|line| !line.is_empty() && !tests.ignores(line))
    }

    /// A followed log has come to its next file, after the `rest` of the one before that is not handed on yet.
    pub(super) fn start_file(&mut self, rest: &[u8]) {
        self.ends_lines_with_cr = self.ends_lines_with_cr.filter(|_| self.unwrapper.is_some());
        let is_within_record = !rest.trim_ascii().is_empty() || self.is_array_open == Some(true);
        self.is_inherited = self.format.is_some() && !is_within_record;
    }

    /// Keeps an inherited format only if the file's first lines, once `text` has any, go on in it.
    pub(super) fn hold_against_format(&mut self, tests: Tests, text: &mut [u8]) -> Result<(), ReadError> {
        let Some(format) = self.format.as_ref().filter(|_| self.is_inherited) else { return Ok(()) };
        let lines = if self.has_ended { &*text } else { whole_lines(text) }.split(|&byte| byte == b'\n');
        let first: Vec<_> =
            lines.map(trim).filter(|line| !is_filler(line) && !tests.ignores(line)).take(FIRST_LINES).collect();
        self.is_inherited = first.is_empty();
        if !first.is_empty() && !format.goes_on_with(self.schema, &first) {
            self.format = None;
            // A followed file may have no more lines for long, and those that it has must not be left unjudged.
            if self.starts_file.is_some() {
                self.detect(tests, text, true)?;
            }
        }
        Ok(())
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
        self.format = older.format.clone().filter(|format| format.has_header());
        self.is_inherited = self.format.is_some();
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
