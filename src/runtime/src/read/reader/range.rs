//! Reading a range of a file's bytes apart from the rest, as a cluster does.

use super::Reader;

impl Reader<'_> {
    /// Has it read from the middle of the file whose start `head` has read. Returns whether that can be done: the format
    /// must be known by then, and a line feed must be all that the reader has to remember of the text before.
    pub fn continue_after(&mut self, head: &Reader) -> bool {
        (self.format, self.ends_lines_with_cr) = (head.format.clone(), head.ends_lines_with_cr);
        let has_state = head.unwrapper.is_some() || head.nested.is_some() || head.is_array_open.is_some();
        head.format.is_some() && head.ends_lines_with_cr == Some(false) && !has_state
    }

    /// Whether it has read the start of a record, and has not handed that on.
    pub fn is_within_record(&self) -> bool {
        !self.carry.is_empty() || self.unwrapper.as_ref().is_some_and(|unwrapper| unwrapper.carried_len() > 0)
    }
}
