//! Gives one event to a checker that starts from a snapshot.
//!
//! The explorer has no rules of its own. It keeps snapshots in a model's states, and runs the same checkers that read a
//! trace, one event at a time. There is no clock, so this is not for sentences with durations.

use super::{
    Context, DynChecker, Found, Item, ItemKind, Moment, Outlet, Part, Site, Snapshot, Timing, TraceError, Violation,
};

/// The line numbers that stand for "at an earlier event" and "at this one".
const OLD: u64 = 1;
const NEW: u64 = 2;

/// What came of one event, or of the end of the trace.
#[derive(Default)]
pub struct Replayed {
    pub violations: Vec<Violation>,
    pub errors: Vec<TraceError>,
    /// Whether the event has put the sentence or machine to the test.
    pub is_exercised: bool,
}

impl Outlet for Replayed {
    fn take(&mut self, _moment: Moment, found: Found) {
        match found {
            Ok(violation) => self.violations.push(violation),
            Err(error) => self.errors.push(error),
        }
    }
}

impl<K, B, P> Item<K, B, P> {
    /// Whether it is an obligation that the replayed event has opened.
    pub fn is_new(&self) -> bool {
        matches!(self.kind, ItemKind::Consequent | ItemKind::Waiting) && self.timing.marks[0].line == NEW
    }
}

/// Runs `start`, which makes a checker, outside of any check.
pub fn detached<C>(start: impl FnOnce(&mut Context) -> C) -> C {
    start(&mut Context::new(&[], &mut Replayed::default()))
}

/// Puts `items` into the checker of the part at `site`, and gives it an event with its kind, or else the end of the
/// trace. Returns what it remembers after the event, or before the end. `names` are those of the events.
#[allow(clippy::type_complexity)]
pub fn replay<P: Part, T>(
    checker: &mut dyn DynChecker<P, T>,
    site: Site,
    mut items: Vec<Item<P::Key, P::Bound, T>>,
    event: Option<(usize, &P::Event<'_>)>,
    names: &[String],
) -> (Vec<Item<P::Key, P::Bound, T>>, Replayed) {
    let mut replayed = Replayed::default();
    let mut cx = Context::new(names, &mut replayed);
    cx.line = OLD;
    items.iter_mut().for_each(|item| item.timing = Timing::since(OLD, cx.mark().age));
    checker.restore(Snapshot { items, is_exercised: false }, &mut cx);
    if let Some((kind, event)) = event {
        (cx.line, cx.kind, cx.open_end) = (NEW, kind, true);
        checker.step(event, &mut cx);
    }
    let items = checker.export().items;
    checker.finish(&mut cx);
    cx.flush();
    replayed.is_exercised = cx.tally_of(site.rule as usize).exercised;
    (items, replayed)
}
