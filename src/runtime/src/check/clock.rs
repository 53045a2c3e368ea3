//! The clock of a trace, and stamps that fall behind it.

use super::Outline;
use crate::rules::{Checker, Context};
use crate::value::{SECOND, Value};

const MOST_DEFAULT_SKEW: i64 = 60 * SECOND;

pub(super) struct Clock {
    first: Option<i64>,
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
        Self { first: None, max_skew, keeps_up, is_in_fall: false, remedy: "sort the trace, or raise `--max-skew`" }
    }

    pub fn has_started(&self) -> bool {
        self.first.is_some()
    }

    /// Takes a record's stamp, and fires the deadlines that it passes. `kind` gives its event, if it has one.
    #[inline(always)]
    pub fn advance(
        &mut self,
        stamp: i64,
        kind: impl FnOnce() -> Option<usize>,
        rules: &mut impl Checker,
        cx: &mut Context,
    ) {
        match self.first {
            Some(first) if stamp >= cx.now => {
                (cx.now, cx.elapsed) = (stamp, stamp.saturating_sub(first));
                self.is_in_fall = false;
            }
            Some(_) => self.fall(cx.now.saturating_sub(stamp), kind(), cx),
            None => (self.first, cx.now) = (Some(stamp), stamp),
        }
        if cx.is_due() {
            rules.expire(cx);
            cx.flush();
        }
    }

    fn fall(&mut self, behind: i64, kind: Option<usize>, cx: &mut Context) {
        if behind <= self.max_skew {
            self.is_in_fall = false;
        } else if kind.is_some_and(|kind| self.keeps_up[kind]) && !std::mem::replace(&mut self.is_in_fall, true) {
            let (behind, allowed) = (Value::Duration(behind), Value::Duration(self.max_skew));
            let message = format!(
                "the stamp is {behind} behind an earlier one, which would blur deadlines; {} from {allowed}",
                self.remedy
            );
            cx.error(None, message);
        }
    }

    /// How much of a silence counts as time that has passed. A record may be that late without being wrong.
    pub fn certain(&self, silence: i64) -> i64 {
        silence.saturating_sub(self.max_skew).max(0)
    }
}
