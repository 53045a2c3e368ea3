//! Divides a file into ranges that can be decoded apart.
//!
//! A cut is proposed from a window of the file, by the same code that cuts a stream into chunks. For lines and their
//! continuations that is certain. A window of CSV may start within a quoted cell, so there it is a guess: the reader of
//! the range before the cut [finds out](crate::reduce::Totals::wrong_cuts) whether a record was still open.

use std::io::{Cursor, Read};

use serde::{Deserialize, Serialize};
use tracemon_runtime::read::{Chunk, Next, Reader, Silence};

use crate::Plan;

pub type Stream = Box<dyn Read + Send>;

/// Makes a reader for one file, with the user's options, from a stream of its text.
pub type Open<'o, 'p> = &'o dyn Fn(Stream) -> Reader<'p>;

/// A reader for the part of a file that ends with `text`, though the file goes on.
fn partly<'p>(open: Open<'_, 'p>, text: &[u8]) -> Reader<'p> {
    open(Box::new(Cursor::new(text.to_vec()).chain(Silence::WithinLine)))
}

/// Has `reader` continue the file that starts with `head`. Returns whether it can.
fn continue_after(plan: &Plan, open: Open, head: &[u8], reader: &mut Reader) -> bool {
    let mut first = partly(open, head);
    first.next(&plan.shapes, &mut Chunk::default()).is_ok() && reader.continue_after(&first)
}

/// The last place between two records in `window`, which lies at `offset` in the file that starts with `head`.
pub fn propose(plan: &Plan, open: Open, head: &[u8], offset: u64, window: &[u8]) -> Option<u64> {
    let first_line = memchr::memchr(b'\n', window)? + 1;
    let (mut reader, mut chunk) = (partly(open, &window[first_line..]), Chunk::default());
    continue_after(plan, open, head, &mut reader).then_some(())?;
    // Reading takes colour codes out, so the place is kept as a count of lines.
    let mut lines = 0;
    while let Next::Records(_) = reader.next(&plan.shapes, &mut chunk).ok()? {
        chunk.text().ends_with(b"\n").then_some(())?;
        lines += memchr::memchr_iter(b'\n', chunk.text()).count();
    }
    let cut = offset + memchr::memchr_iter(b'\n', window).nth(lines).filter(|_| lines > 0)? as u64 + 1;
    // The text before the cut must show the format, since the first range has no more than that.
    continue_after(plan, open, &head[..cut.min(head.len() as u64) as usize], &mut reader).then_some(cut)
}

/// The reader for one range of a file. It needs the file's `head` unless it is the first.
pub fn reader<'p>(
    plan: &Plan,
    open: Open<'_, 'p>,
    head: Option<&[u8]>,
    text: Stream,
    is_last: bool,
) -> Option<Reader<'p>> {
    let mut reader = open(if is_last { text } else { Box::new(text.chain(Silence::BetweenLines)) });
    head.is_none_or(|head| continue_after(plan, open, head, &mut reader)).then_some(reader)
}

/// What the first records of a file show.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Opening {
    /// They have no order within their time points, so they cannot be checked one by one.
    pub has_time_points: bool,
    pub has_header: bool,
    /// If the file is a rotation, they start with the rest of a record.
    pub continues_record: bool,
}

pub fn opening(plan: &Plan, mut reader: Reader) -> Opening {
    let mut chunk = Chunk::default();
    let Ok(Next::Records(format)) = reader.next(&plan.shapes, &mut chunk) else { return Opening::default() };
    let continues_record = reader.continues_record(&plan.shapes, &chunk);
    Opening { has_time_points: format.has_time_points(), has_header: format.header().is_some(), continues_record }
}
