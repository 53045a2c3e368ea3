//! Reading a range of a file's bytes apart from the rest, as a cluster and a second reading do.

use std::io::{Seek, SeekFrom};

use super::Reader;

impl Reader<'_> {
    /// Has it read from the middle of the file whose start `head` has read. Returns whether that can be done: the format
    /// must be known by then, and a line feed must be all that the reader has to remember of the text before.
    pub fn continue_after(&mut self, head: &Reader) -> bool {
        (self.format, self.ends_lines_with_cr) = (head.format.clone(), head.ends_lines_with_cr);
        head.remembers_little()
    }

    fn remembers_little(&self) -> bool {
        let has_state = self.unwrapper.is_some() || self.nested.is_some() || self.is_array_open.is_some();
        self.format.is_some() && self.ends_lines_with_cr == Some(false) && !has_state
    }

    pub(super) fn can_seek(&self) -> bool {
        self.is_plain_file() && self.remembers_little() && !self.has_ended
    }

    /// Goes on at the [offset](super::Chunk::offset) of a chunk that an earlier reader of the file has cut. Returns
    /// whether it does.
    pub(crate) fn seek(&mut self, offset: u64) -> bool {
        let Some(mut file) = self.file.as_ref().filter(|_| self.can_seek()).and_then(|open| open().ok()) else {
            return false;
        };
        let has_moved = file.seek(SeekFrom::Start(offset)).is_ok();
        if has_moved {
            (self.source, self.offset, self.clean, self.is_mid_line) = (Box::new(file), offset, 0, false);
            self.carry.clear();
        }
        has_moved
    }

    /// Whether it has read the start of a record, and has not handed that on.
    pub fn is_within_record(&self) -> bool {
        !self.carry.is_empty() || self.unwrapper.as_ref().is_some_and(|unwrapper| unwrapper.carried_len() > 0)
    }
}
