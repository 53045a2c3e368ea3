//! The clock of a trace, and stamps that fall behind it.

use std::time::Duration;

use super::Outline;
use crate::read::NO_STAMP;
use crate::value::{SECOND, Value};

const MOST_DEFAULT_SKEW: i64 = 60 * SECOND;

pub(super) struct Clock {
    /// Whether any rule depends on it.
    pub is_used: bool,
    pub first: Option<i64>,
    /// The greatest stamp so far, or [`NO_STAMP`].
    pub now: i64,
    max_skew: i64,
    /// For each event, whether a rule that uses the clock names it.
    keeps_up: Vec<bool>,
    /// A stamp that is too far behind has been reported, and none since has caught up.
    is_in_fall: bool,
    /// What to do about such a stamp.
    pub remedy: &'static str,
}

impl Clock {
    pub fn new(outline: &Outline, chosen: &[bool], max_skew: Option<i64>) -> Self {
        let uses = || outline.rules.iter().zip(chosen).filter(|(_, chosen)| **chosen).flat_map(|(rule, _)| &rule.clock);
        let tenth = uses().filter_map(|clock| clock.shortest).min().map_or(MOST_DEFAULT_SKEW, |shortest| shortest / 10);
        let mut keeps_up = vec![false; outline.schema.events.len()];
        uses().flat_map(|clock| &clock.events).for_each(|&event| keeps_up[event] = true);
        let max_skew = max_skew.unwrap_or(tenth.min(MOST_DEFAULT_SKEW));
        let (is_used, remedy) = (uses().next().is_some(), "sort the trace, or raise `--max-skew`");
        Self { is_used, first: None, now: NO_STAMP, max_skew, keeps_up, is_in_fall: false, remedy }
    }

    /// The greatest stamp and the time since the first, once there has been one.
    pub fn time(&self) -> Option<(i64, i64)> {
        self.first.map(|first| (self.now, self.now.saturating_sub(first)))
    }

    /// The same, with as much of a silence as counts as time that has passed. A record may be late without being wrong.
    pub fn after_silence(&self, length: Duration) -> Option<(i64, i64)> {
        let passed = (length.as_nanos() as i64).saturating_sub(self.max_skew).max(0);
        self.time().map(|(now, elapsed)| (now.saturating_add(passed), elapsed.saturating_add(passed)))
    }

    /// Takes a record's stamp, or says that it is too far behind. `kind` gives the record's event, if it has one.
    #[inline(always)]
    pub fn take(&mut self, stamp: i64, kind: impl FnOnce() -> Option<usize>) -> Result<(), String> {
        if stamp < self.now {
            return self.fall(self.now.saturating_sub(stamp), kind());
        }
        self.first.get_or_insert(stamp);
        (self.now, self.is_in_fall) = (stamp, false);
        Ok(())
    }

    fn fall(&mut self, behind: i64, kind: Option<usize>) -> Result<(), String> {
        if behind <= self.max_skew {
            self.is_in_fall = false;
        } else if kind.is_some_and(|kind| self.keeps_up[kind]) && !std::mem::replace(&mut self.is_in_fall, true) {
            let (behind, allowed) = (Value::Duration(behind), Value::Duration(self.max_skew));
            return Err(format!(
                "the stamp is {behind} behind an earlier one, which would blur deadlines; {} from {allowed}",
                self.remedy
            ));
        }
        Ok(())
    }
}
