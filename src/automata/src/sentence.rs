//! A sentence, as automata and lookups in tables.

use tracemon_runtime::rules::{Aggregate, Clause, Kind, Pick};

use super::{Automaton, EventId, Expr, Rank, StateId, Variable};

/// All kinds of sentence have this one form, and leave empty what they do not need. An engine translates the parts, and
/// hands them to the runtime's checker for the `kind`, which gives them their meaning.
#[derive(Clone, Debug)]
pub struct Sentence {
    pub kind: Kind,
    /// The left side, which may match from any event on.
    pub trigger: Automaton,
    /// The trigger's registers that the right side sees, as [`Slot::Bound`](super::Slot::Bound)s.
    pub bound: Vec<usize>,
    /// Each match of the trigger is one event, which enables at most one edge in one instance.
    pub is_instant: bool,
    pub waiting: Vec<Waiting>,
    /// A pattern that must match from a given event on: the Q of `next`, or the P of `follows`.
    pub consequent: Option<Automaton>,
    pub obligations: ObligationTable,
    /// What is remembered of earlier events: for `require`, and for `expect` of those that may be concurrent.
    pub history: Vec<Fact>,
    /// The D of `within` or `per`.
    pub duration: Option<Expr>,
    /// The N of `at most`.
    pub count: Option<Expr>,
    /// What a report says was wanted, or forbidden.
    pub description: Expr,
    /// What `else` says instead of all that.
    pub message: Option<Expr>,
    /// `after each`.
    pub is_each: bool,
    pub window: Option<Window>,
}

/// What `over` keeps, and asks of it.
#[derive(Clone, Debug)]
pub struct Window {
    pub aggregates: Vec<Aggregate>,
    /// For each kind of event, its sample for each aggregate but `Len`.
    pub samples: Vec<(EventId, Vec<Expr>)>,
    /// The values of the aggregates, which the condition and the message read as registers.
    pub values: Vec<Variable>,
    pub condition: Expr,
    pub message: Expr,
}

impl Sentence {
    /// A sentence with none of the parts.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            trigger: Automaton::empty(),
            bound: Vec::new(),
            is_instant: false,
            waiting: Vec::new(),
            consequent: None,
            obligations: ObligationTable::default(),
            history: Vec::new(),
            duration: None,
            count: None,
            description: Expr::text(""),
            message: None,
            is_each: false,
            window: None,
        }
    }

    /// Whether it is a `require` with `unless`.
    pub fn can_revoke(&self) -> bool {
        self.history.iter().any(|fact| fact.clause == Clause::Unless || !fact.revocations.is_empty())
    }

    pub fn bound_variables(&self) -> Vec<Variable> {
        self.bound.iter().map(|&register| self.trigger.registers[register].clone()).collect()
    }

    /// The events that look for obligations or revoke facts.
    pub(super) fn probes(&self) -> impl Iterator<Item = &Probe> {
        self.obligations.probes.iter().chain(self.history.iter().flat_map(|fact| &fact.revocations))
    }

    /// Every expression in it but those that only describe it.
    pub(super) fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let automata = [&self.trigger].into_iter().chain(&self.consequent).flat_map(Automaton::exprs);
        let probes = self.probes().flat_map(|probe| [&probe.filter, &probe.lookup.values, &probe.lookup.test]);
        let facts =
            self.history.iter().flat_map(|fact| [&fact.filter, &fact.values, &fact.lookup.values, &fact.lookup.test]);
        let window =
            self.window.iter().flat_map(|it| it.samples.iter().flat_map(|sample| &sample.1).chain([&it.condition]));
        automata.chain(window).chain(probes.chain(facts).flatten()).chain(&self.count).chain(&self.duration)
    }
}

/// The obligations of `expect` or `forbid`: a table with a row for each key and bound values.
#[derive(Clone, Debug, Default)]
pub struct ObligationTable {
    /// In terms of the key and the bound names.
    pub indexes: Vec<Index>,
    pub probes: Vec<Probe>,
}

/// An event that looks for rows.
#[derive(Clone, Debug)]
pub struct Probe {
    pub clause: Clause,
    pub event: EventId,
    /// What the event itself must satisfy.
    pub filter: Vec<Expr>,
    pub lookup: Lookup,
}

/// How rows are found: an index is asked for `values` and `limits`, which do not depend on the row. Each row that
/// it gives must then pass `test`.
#[derive(Clone, Debug)]
pub struct Lookup {
    pub pick: Pick,
    pub values: Vec<Expr>,
    /// For the ranks of the index. They only spare `test` rows that would not pass it.
    pub limits: Vec<Rank>,
    pub test: Vec<Expr>,
}

/// The key of a row in an index: a hash of `values`, and within that its `ranks`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Index {
    pub values: Vec<Expr>,
    pub ranks: Vec<Rank>,
}

/// A state of the trigger in which runs wait, since most events lead back to it.
#[derive(Clone, Debug)]
pub struct Waiting {
    pub state: StateId,
    /// In terms of the registers.
    pub indexes: Vec<Index>,
    /// They find the runs that an event may change, and have no `test`.
    pub probes: Vec<Probe>,
}

/// One kind of fact in the history, from one event of the E2 or E3 of `require`. Lookups and indexes read its values as
/// [`Slot::Register`](super::Slot::Register)s.
#[derive(Clone, Debug)]
pub struct Fact {
    pub clause: Clause,
    pub event: EventId,
    pub filter: Vec<Expr>,
    /// What is remembered, in terms of the event.
    pub values: Vec<Expr>,
    pub indexes: Vec<Index>,
    /// How an E finds it.
    pub lookup: Lookup,
    /// The events that delete it.
    pub revocations: Vec<Probe>,
}
