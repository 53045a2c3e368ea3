//! What goes on from one file of a rotated log to the next: a record that was cut in two, and a header.

use std::sync::{Arc, Mutex};

use super::{Chunk, Next, ReadError, Reader, grow};
use crate::read::format::{Tests, whole_lines};
use crate::read::table::is_filler;
use crate::read::{Arena, Form, Format, LineTests, csv, scrub};
use crate::template::trim;

/// Where a source that goes on through rotations puts the start of a file, when a read has given lines of another file
/// than before, or some of a file's first ones.
pub type FileStart = Arc<Mutex<Option<Vec<u8>>>>;

fn refusal(message: &str) -> ReadError {
    ReadError { lines_ahead: 0, message: message.into() }
}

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

    /// Takes the line ends and the header of the file that a followed log has come to. `rest` is what had been read before,
    /// and not handed on. Nothing else of the format changes: a file that was truncated may start within any record, so a
    /// guess from its first lines would often be wrong.
    pub(super) fn follow_rotation(&mut self, tests: Tests, rest: &mut [u8]) -> Result<(), ReadError> {
        let start = self.file_start.as_ref().and_then(|start| start.lock().expect("no reader panics").take());
        let (Some(start), Some(format), None) = (start, &self.format, &self.unwrapper) else { return Ok(()) };
        let mut start = scrub::scrubbed(start);
        if let Some(has_cr) = scrub::ends_lines_with_cr(&start, false)
            && self.ends_lines_with_cr.replace(has_cr) == Some(true)
            && !has_cr
        {
            scrub::cr_to_lf(rest, 0, true);
        }
        if self.ends_lines_with_cr == Some(true) {
            scrub::cr_to_lf(&mut start, 0, false);
        }
        let mut lines = whole_lines(&start).split_inclusive(|&byte| byte == b'\n');
        let first = lines.find(|line| !is_filler(line.trim_ascii_end()) && !tests.ignores(line.trim_ascii()));
        match first.filter(|line| format.is_new_header(self.schema, line.trim_ascii_end())) {
            Some(_) if self.keeps_format => Err(refusal(
                "the header has changed with the rotation, which a saved check of merged or sorted records cannot follow; remove the state to start from this file",
            )),
            Some(header) if rest.trim_ascii().is_empty() => self.detect(tests, &mut header.to_vec(), false),
            _ => Ok(()),
        }
    }

    /// A log that is rotated by copying and truncating does not get its header again. So a file of plain events without one
    /// keeps that of the `older` file, if that too has the event's name first. Returns the format.
    fn keep_header(&mut self, older: &Self) -> Result<Option<Arc<dyn Format>>, ReadError> {
        let lacks_header = self.format.as_ref().is_some_and(|own| own.is_table() && own.header().is_none());
        let header = older.format.as_ref().and_then(|format| format.header());
        if let (true, Some(header), Form::Plain(_)) = (lacks_header, header, self.schema.form) {
            let arena = Arena::new();
            let first = csv::Cells::new(trim(header), csv::plain_separator(header), &arena).next();
            if !first.is_some_and(|name| trim(name).eq_ignore_ascii_case(b"event")) {
                return Err(refusal(
                    "this file has no header, and that of the file before it does not start with `event`; give it a header",
                ));
            }
            self.format.clone_from(&older.format);
        }
        Ok(self.format.clone())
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
        let mut next = self.next(tests, first)?;
        match &mut next {
            Next::Records(format) => self.keep_header(older)?.into_iter().for_each(|kept| *format = kept),
            // An empty file hands the header on.
            Next::End => self.format.clone_from(&older.format),
            Next::Silence => {}
        }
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
