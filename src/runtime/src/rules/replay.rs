//! What a part remembers, as plain values that a model's state can hold.
//!
//! The explorer has no rules of its own. It puts the values back into the very checkers that read a trace, gives them
//! one event, and takes the values out again. Parts that use the clock are not for this.

use super::{Checker, Context, Found, Moment, Outlet, Site, TraceError, Violation};

/// The lines that stand for "before" and "now".
const OLD: u64 = 1;
const NEW: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remembered {
    /// A machine's instance; its one point is its memory.
    Instance,
    /// The matches of a left side that are under way.
    Search,
    /// Where `follows` stands: before its first event, after one that fitted, or after one that did not.
    Fresh,
    Going,
    Lost,
    /// An obligation of `next`.
    Sequel,
    /// An obligation of `expect` or `forbid`.
    Waiting,
    /// Its one point is a fact of `require`.
    Fact,
}

impl Remembered {
    pub const ALL: [Self; 8] =
        [Self::Instance, Self::Search, Self::Fresh, Self::Going, Self::Lost, Self::Sequel, Self::Waiting, Self::Fact];
}

/// One thing that a part remembers.
#[derive(Clone, Debug)]
pub struct Item<K, B, P> {
    pub kind: Remembered,
    pub key: K,
    pub bound: B,
    /// States of an automaton, each with its registers.
    pub points: Vec<P>,
    /// A trace must not end with it.
    pub is_open: bool,
    /// It is an obligation that the last event has opened.
    pub is_new: bool,
}

impl<K, B: Default, P> Item<K, B, P> {
    pub(super) fn new(kind: Remembered, key: K, points: Vec<P>) -> Self {
        Self { kind, key, bound: B::default(), points, is_open: false, is_new: false }
    }

    pub(super) fn opened(self, bound: B, line: u64) -> Self {
        Self { bound, is_open: true, is_new: line == NEW, ..self }
    }
}

/// A checker whose memory can be taken out and put back.
pub trait Replayable: Checker {
    type Item;

    /// Facts come oldest first. Nothing else has an order that matters.
    fn items(&self) -> Vec<Self::Item>;

    /// Forgets everything but `items`.
    fn restore(&mut self, items: Vec<Self::Item>, cx: &mut Context);
}

/// What came of one event, or of the end.
#[derive(Default)]
pub struct Replayed {
    pub violations: Vec<Violation>,
    pub errors: Vec<TraceError>,
    /// Whether the event has exercised the part.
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

/// One turn of the part at `site`.
pub struct Replay<'a, I, E> {
    pub site: Site,
    /// What it remembers, unless it is to start afresh.
    pub items: Option<Vec<I>>,
    /// An event after its kind; or none, for the end of the trace.
    pub event: Option<(usize, &'a E)>,
    pub names: &'a [String],
}

impl<I, E> Replay<'_, I, E> {
    /// Returns what the checker remembers after the event, or before the end.
    pub fn run<'e, C: Replayable<Item = I, Event<'e> = E>>(
        self,
        make: impl FnOnce(&mut Context) -> C,
    ) -> (Vec<I>, Replayed) {
        let (mut replayed, rule) = (Replayed::default(), self.site.rule as usize);
        let mut cx = Context::new(self.names, &mut replayed);
        cx.line = OLD;
        let mut checker = make(&mut cx);
        self.items.into_iter().for_each(|items| checker.restore(items, &mut cx));
        if let Some((kind, event)) = self.event {
            (cx.line, cx.kind, cx.open_end) = (NEW, kind, true);
            checker.step(event, &mut cx);
        }
        let items = checker.items();
        checker.finish(&mut cx);
        cx.flush();
        replayed.is_exercised = cx.tally_of(rule).exercised;
        (items, replayed)
    }
}
