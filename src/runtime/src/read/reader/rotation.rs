//! What goes on from one file of a rotated log to the next: a record that was cut in two, and the format.

use std::sync::{Arc, Mutex};

use super::{Chunk, Next, ReadError, Reader, grow};
use crate::read::detect::detect;
use crate::read::format::Tests;
use crate::read::{Form, Format, LineTests, scrub};
use crate::template::trim;

/// Where a source that goes on through rotations puts the start of a file, when a read has given lines of another file
/// than before, or some of a file's first ones.
pub type FileStart = Arc<Mutex<Option<Vec<u8>>>>;

/// A log that is rotated by copying and truncating does not get its header again.
fn lacks_header(format: &dyn Format, before: &dyn Format) -> bool {
    format.is_table() && format.header().is_none() && before.header().is_some()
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

    /// Takes the line ends and the format of the file that a followed log has come to, as far as its start shows them.
    /// `rest` is what had been read before, and not handed on.
    pub(super) fn follow_rotation(&mut self, tests: Tests, rest: &[u8]) -> Result<(), ReadError> {
        let start = self.file_start.as_ref().and_then(|start| start.lock().expect("no reader panics").take());
        let (Some(start), Some(before), None) = (start, self.format.clone(), &self.unwrapper) else { return Ok(()) };
        let mut start = scrub::scrubbed(start);
        // It is never taken back, since line feeds end lines then too, and the last line before may still lack its own.
        if scrub::ends_lines_with_cr(&start, false) == Some(true) {
            self.ends_lines_with_cr = Some(true);
            scrub::cr_to_lf(&mut start, 0, false);
        }
        let can_change = self.schema.form != Form::Text && rest.trim_ascii().is_empty() && !before.is_array();
        let shown =
            can_change.then(|| detect(self.schema, self.input, tests, &mut start.clone(), false).ok()?).flatten();
        let Some(format) = shown.filter(|it| !it.is_array() && !lacks_header(&**it, &*before)) else { return Ok(()) };
        if !self.keeps_format {
            return self.detect(tests, &mut start, false);
        } else if format.header().is_some_and(|own| before.header().is_none_or(|other| trim(own) != trim(other))) {
            let message = "the header has changed with the rotation, which a saved check of merged or sorted records cannot follow; remove the state to start from this file";
            return Err(ReadError { lines_ahead: 0, message: message.into() });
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
        self.unwrapper.iter_mut().zip(&mut older.unwrapper).for_each(|(own, older)| own.go_on_from(older));
        let mut next = self.next(tests, first)?;
        if let (Some(own), Some(before), Form::Plain(_)) = (&mut self.format, &older.format, self.schema.form)
            && lacks_header(&**own, &**before)
        {
            *own = before.clone();
            if let Next::Records(format) = &mut next {
                *format = before.clone();
            }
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
