//! What a check finds, and where it goes.

use super::Precedence;
use crate::read::Affects;
use crate::value::Value;

/// A sentence, statement or state in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// The rule's number, in file order.
    pub rule: u32,
    /// The file's number, in the order of loading.
    pub file: u32,
    pub line: u32,
}

/// A line of one of a check's traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line(pub(crate) u64);

impl Line {
    const NUMBER_BITS: u32 = 48;

    pub fn first_of(trace: usize) -> Self {
        Self::new(trace, 1)
    }

    pub fn new(trace: usize, number: u64) -> Self {
        Self((trace as u64) << Self::NUMBER_BITS | number & ((1 << Self::NUMBER_BITS) - 1))
    }

    /// Which of the merged traces it is in.
    pub fn trace(self) -> usize {
        (self.0 >> Self::NUMBER_BITS) as usize
    }

    /// A number that sorts as lines do. In the first trace, it is the line's own.
    pub fn ordinal(self) -> u64 {
        self.0
    }

    /// The line that is so many further on.
    pub fn after(self, lines: u64) -> Self {
        Self(self.0 + lines)
    }

    /// The physical line, from 1.
    pub fn number(self) -> u64 {
        self.0 & ((1 << Self::NUMBER_BITS) - 1)
    }
}

/// No report shows more bytes of a record.
pub const LONGEST_QUOTE: usize = 4096;

/// Names with their values.
pub type Names = Vec<(String, Value)>;

/// One breach of a rule.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Violation {
    pub site: Site,
    /// The line of the record that made it certain, or `None` at the end of the trace.
    pub line: Option<Line>,
    /// The start of that record, if the check quotes records or the violation is reported only at a later one.
    pub record: Option<Box<[u8]>>,
    /// There is no line, because the deadline passed while a followed trace was silent.
    pub in_silence: bool,
    /// The stamp of that record, or the clock in a silence.
    pub time: Option<i64>,
    /// The deadline, if that has passed. Another run may then find the violation at another line.
    pub due: Option<i64>,
    /// The line that opened the obligation or entered the state; and its start, if the check quotes those.
    pub since: Option<Line>,
    pub since_record: Option<Box<[u8]>>,
    /// A record that could have been on the other side of this one, and might then have changed the result.
    pub concurrent: Option<Line>,
    /// The rule's key, and the names that its trigger bound.
    pub key: Names,
    pub message: String,
}

/// Something that keeps a record from being judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TraceError {
    /// `None` at the end of the trace.
    pub line: Option<Line>,
    /// The sentence or machine that could not be evaluated, if the record itself was fine.
    pub site: Option<Site>,
    /// It ends the check.
    pub is_fatal: bool,
    /// It is about a CSV header, so the rows after it may be misread without an error of their own.
    pub is_in_header: bool,
    pub affects: Affects,
    /// For a stamp out of order, the record that it is compared with. `{other}` stands for it in the message.
    pub other: Option<Line>,
    pub message: String,
}

impl TraceError {
    pub(crate) fn new(line: Option<Line>, affects: Affects, message: String) -> Self {
        Self { line, site: None, is_fatal: false, is_in_header: false, affects, other: None, message }
    }

    /// The message, with the other record as `name` calls it.
    pub fn message(&self, name: impl FnOnce(Option<Line>) -> String) -> String {
        match self.affects {
            Affects::Clock | Affects::Order => self.message.replace("{other}", &name(self.other)),
            _ => self.message.clone(),
        }
    }
}

/// A violation, or an error.
pub(crate) type Found = Result<Violation, TraceError>;

/// When something was found within a chunk. Findings are reported in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Moment {
    /// Of the record, among the chunk's items.
    pub position: u32,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Stamp,
    Deadlines,
    #[default]
    Event,
}

impl Moment {
    pub fn new(position: usize, phase: Phase) -> Self {
        Self { position: position as u32, phase }
    }
}

/// Takes what rules find, on its way to the report.
pub(crate) trait Outlet: Send {
    fn take(&mut self, moment: Moment, found: Found);

    /// The same, for an outlet that merges the findings of several shards.
    fn take_placed(&mut self, moment: Moment, _precedence: Precedence, found: Found) {
        self.take(moment, found);
    }

    /// Offers a violation before it waits to be sorted. Gives it back, unless the outlet takes all as they are found.
    /// `finished` is [`Context::finished`](super::Context::finished).
    fn intercept(&mut self, _finished: u32, _precedence: Precedence, violation: Violation) -> Option<Violation> {
        Some(violation)
    }

    /// A record that is concurrent with the one at `moment`, and that `rule` sees with the key that `names` start with.
    fn concurrent(&self, _moment: Moment, _rule: usize, _names: &Names) -> Option<Line> {
        None
    }

    /// The stamp of the record at `moment`, if it has one.
    fn stamp(&self, _moment: Moment) -> Option<i64> {
        None
    }

    /// The start of the record at `moment`, if there is one.
    fn record(&self, _moment: Moment) -> Option<Box<[u8]>> {
        None
    }
}

crate::stored!(Tally { exercised, violations, pending, is_affected, known, withheld, earlier });

/// How one rule has fared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub exercised: bool,
    pub violations: u64,
    pub pending: u64,
    /// An error may have changed its verdict.
    pub is_affected: bool,
    /// Beside `violations`: those that a baseline knows, those that the rule's missing past could explain, and those of
    /// earlier runs with the same state.
    pub known: u64,
    pub withheld: u64,
    pub earlier: u64,
}
