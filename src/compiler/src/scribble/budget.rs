//! The bound on the work that one module may cause, and the reasons to stop short.

use crate::diagnostic::Diagnostics;
use crate::source::Span;
use crate::syntax::Name;

/// A step is about a word of a configuration, or a byte of anything that is kept. Work is counted and not timed, so
/// that a module is judged alike everywhere.
const MAX_STEPS: usize = 500_000_000;

/// The most that one protocol may take for queues longer than one message. Some have no last length to try.
const MAX_SHARE: usize = MAX_STEPS / 10;

pub(super) struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_STEPS)
    }
}

impl Budget {
    pub const BRIEF: Self = Self(MAX_STEPS / 500);

    pub fn spend(&mut self, steps: usize) -> Result<(), Stop> {
        self.0 = self.0.saturating_sub(steps);
        if self.is_spent() {
            return Err(Stop::Limit(format!("it takes more than the limit of {MAX_STEPS} steps of work")));
        }
        Ok(())
    }

    /// Gives `work` a share of the budget, whose end is not the end of the whole.
    pub fn share<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let mut share = Self(self.0.min(MAX_SHARE));
        self.0 -= share.0;
        let done = work(&mut share);
        self.0 += share.0;
        done
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }
}

/// Why the work on a protocol cannot go on.
pub(super) enum Stop {
    /// A name stands for nothing. The check of names says which.
    Name,
    /// This jump leaves a branch of `par`.
    LeavesPar(Span),
    Limit(String),
    /// It has been said already.
    Reported,
}

impl Stop {
    pub fn report(self, protocol: &Name, diagnostics: &mut Diagnostics) {
        match self {
            Self::Reported => {}
            Self::Name => {
                let message = format!("`{}` depends on a name that stands for nothing", protocol.text);
                diagnostics.fault("unbound-name", protocol.span, message);
            }
            Self::LeavesPar(span) => {
                let diagnostic = diagnostics.fault("reachability", span, "this jumps out of a branch of `par`");
                diagnostic.help("put the loop within the branch, or the jump after the `par`");
            }
            Self::Limit(what) => {
                let message = format!("`{}` is too large to be judged: {what}", protocol.text);
                diagnostics.fault("limit", protocol.span, message).help("split it into protocols that stand alone");
            }
        }
    }
}
