//! What a search has found, in words: all that reports read.

use std::fmt;

use tracemon_compiler::automata::{Datum, EventId};
use tracemon_compiler::{Sources, Span};
use tracemon_runtime::rules::Site;

use super::queues::FullQueues;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Deadlock,
    Unhandled,
    Range,
    Assert,
    Rule,
    Property,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["deadlock", "unhandled", "range", "assert", "rule", "property"][*self as usize])
    }
}

/// A line of a source file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub file: u32,
    pub line: u32,
}

impl From<Site> for Place {
    fn from(Site { file, line, .. }: Site) -> Self {
        Self { file, line }
    }
}

impl Place {
    pub fn of(span: Span, sources: &Sources) -> Self {
        Self { file: span.file, line: sources.line(span) }
    }

    pub fn shown(self, sources: &Sources) -> String {
        format!("{}:{}", sources.files[self.file as usize].path, self.line)
    }
}

/// What is violated, or checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Heading {
    pub kind: Kind,
    /// Empty for a deadlock.
    pub name: String,
    /// The feature that it belongs to, with its arguments.
    pub feature: Option<String>,
    pub doc: String,
    pub place: Option<Place>,
}

impl Heading {
    pub fn new(kind: Kind) -> Self {
        Self { kind, name: String::new(), feature: None, doc: String::new(), place: None }
    }

    /// Its name, or for a deadlock that word.
    pub fn word(&self) -> String {
        if self.name.is_empty() { self.kind.to_string() } else { self.name.clone() }
    }
}

impl fmt::Display for Heading {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.kind, &self.feature) {
            (Kind::Unhandled, _) => write!(f, "unhandled message ({})", self.name),
            (Kind::Range | Kind::Assert, _) => write!(f, "{} ({})", self.kind, self.name),
            (_, Some(feature)) => write!(f, "{} of {feature}", self.name),
            _ => f.write_str(&self.word()),
        }
    }
}

/// What can be said of a rule or a property.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Holds,
    /// An `expect ... within` holds as `expect`.
    HoldsUntimed,
    /// Under `--random`, a run has come to the state that a `possibly` asks for.
    Reached,
    Violated,
    Unexercised,
    /// No run makes the left side of one of its temporal implications true.
    Vacuous,
    /// Some or all of it uses time, and the rest holds.
    NeedsClock,
    /// Under `--only`, it reads a mock.
    LeftOut,
    /// It is not violated, but some runs stop at an unhandled message or a range violation.
    Cut,
    /// It is not violated, but a queue without a declared size has held a step back.
    QueueFull,
    /// The search was not finished.
    Unknown,
    /// Under `--for-any`: it holds for any number; an abstract run breaks it; it is not of a form that can be proved.
    Proved,
    NotProved,
    Unprovable,
}

impl Status {
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Holds | Self::HoldsUntimed | Self::Reached | Self::LeftOut | Self::Proved => Verdict::Holds,
            Self::Violated => Verdict::Violated,
            Self::Unexercised
            | Self::Vacuous
            | Self::NeedsClock
            | Self::Cut
            | Self::QueueFull
            | Self::Unknown
            | Self::NotProved
            | Self::Unprovable => Verdict::Incomplete,
        }
    }

    /// A word for scripts, and what a person should know beside it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Holds => ("holds", ""),
            Self::HoldsUntimed => ("holds", "without its deadline: a model has no clock"),
            Self::Reached => ("reached", "by a random run"),
            Self::Violated => ("violated", ""),
            Self::Unexercised => ("unexercised", "no run gives it anything to judge"),
            Self::Vacuous => ("unexercised", "no run makes the left side of an `implies` true"),
            Self::NeedsClock => ("not checked", "it uses time, and a model has no clock"),
            Self::LeftOut => ("left out", "it reads a mock"),
            Self::Cut => ("unknown", "no violation before the runs stop at a fault"),
            Self::QueueFull => ("unknown", "a queue without a declared size held a step back"),
            Self::Unknown => ("unknown", "the search was not finished"),
            Self::Proved => ("holds", "for any number"),
            Self::NotProved => ("not proved", "an abstract run stands in the way"),
            Self::Unprovable => ("not proved", "only `always e` and `never` of one event can be"),
        }
    }
}

/// Of several, the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Holds,
    Incomplete,
    Violated,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["holds", "incomplete", "violated"][*self as usize])
    }
}

/// An event of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub event: EventId,
    pub fields: Vec<Datum>,
    /// As in `grant(amount: 1)`.
    pub text: String,
    /// The process that it goes to or comes from, unless it is only emitted.
    pub peer: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Takes(Message),
    /// It takes the message, which stays in its queue all the same.
    Duplicates(Message),
    /// The message vanishes from its queue.
    Loses(Message),
    /// A `do`, with its arguments.
    Does(String),
}

/// A variable, or an entry of a map, before and after a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changed {
    pub name: String,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// As in `Seller(0)`.
    pub actor: String,
    pub cause: Cause,
    /// The handler, unless there is none.
    pub place: Option<Place>,
    /// The states that it leaves and enters, if they differ.
    pub moved: Option<(String, String)>,
    pub events: Vec<Message>,
    pub changes: Vec<Changed>,
    /// All this for a test harness, as docs/explore.md describes it.
    pub data: serde_json::Value,
}

impl Step {
    pub fn action(&self) -> String {
        let from =
            |Message { text, peer, .. }: &Message| format!("{text} from {}", peer.as_deref().unwrap_or_default());
        match &self.cause {
            Cause::Takes(message) => format!("takes {}", from(message)),
            Cause::Duplicates(message) => format!("takes {}, and a duplicate stays in the queue", from(message)),
            Cause::Loses(message) => format!("never gets {}, which is lost", from(message)),
            Cause::Does(action) => format!("does {action}"),
        }
    }

    pub fn effects(&self) -> Vec<String> {
        let sent = |Message { text, peer, .. }: &Message| match peer {
            Some(peer) => format!("sends {text} to {peer}"),
            None => format!("emits {text}"),
        };
        let moved = self.moved.iter().map(|(from, to)| format!("moves from {from} to {to}"));
        let changes = self.changes.iter().map(|Changed { name, from, to }| format!("{name}: {from} -> {to}"));
        self.events.iter().map(sent).chain(changes).chain(moved).collect()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.actor, [vec![self.action()], self.effects()].concat().join("; "))
    }
}

/// A violation, with a run that shows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub heading: Heading,
    pub message: String,
    /// The first value of each variable that starts as `any`.
    pub start: Vec<String>,
    /// All variables before the first step, for a test harness.
    pub first_state: serde_json::Value,
    pub steps: Vec<Step>,
    /// The steps from this one on repeat for ever.
    pub loop_start: Option<usize>,
    /// Each queue or handler that the loop starves, with the declaration that would rule that out.
    pub hints: Vec<String>,
    /// The state after the last step: each process with its state, variables and waiting messages.
    pub end: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub place: Place,
    pub message: String,
}

#[derive(Clone, Debug, Default)]
pub struct Exploration {
    pub findings: Vec<Finding>,
    /// For each `possibly` that holds, a run to such a state.
    pub witnesses: Vec<Finding>,
    /// Under `--for-any`, the abstract runs that stand in the way of a proof.
    pub obstacles: Vec<Finding>,
    pub checks: Vec<(Heading, Status)>,
    pub warnings: Vec<Warning>,
    pub states: u64,
    pub transitions: u64,
    /// The steps to the farthest state.
    pub depth: usize,
    pub is_compiled: bool,
    /// The states are classes of those that differ only by a renaming.
    pub is_reduced: bool,
    /// Partial-order reduction has left out some orders of steps, and the states on their way.
    pub skips_orders: bool,
    /// Some steps lead to no state.
    pub is_cut: bool,
    pub full_queues: FullQueues,
    /// Why the search did not reach its end.
    pub stopped: Option<String>,
    /// The bounds and assumptions that the verdict rests on, each with a word for what it is about.
    pub notes: Vec<(&'static str, String)>,
    /// The type for all of whose sizes it was to be proved. Deadlocks and faults are then looked for only in some sizes.
    pub for_any: Option<String>,
}

impl Exploration {
    /// The notes, with those on full queues.
    pub fn all_notes(&self) -> Vec<(&'static str, String)> {
        self.notes.iter().cloned().chain(self.full_queues.notes()).collect()
    }

    pub fn verdict(&self) -> Verdict {
        let found = (!self.findings.is_empty()).then_some(Verdict::Violated);
        let proves_nothing = self.for_any.is_some() && self.checks.is_empty();
        let open = (self.stopped.is_some() || self.full_queues.has_undeclared() || proves_nothing)
            .then_some(Verdict::Incomplete);
        self.checks.iter().map(|check| check.1.verdict()).chain(found).chain(open).max().unwrap_or(Verdict::Holds)
    }
}
