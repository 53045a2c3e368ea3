//! The processes, properties and features of a file.

use super::{Automaton, Enum, Expr, Stmt, Variable};
use crate::{Datum, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeatureId(pub usize);

#[derive(Clone, Debug, Default)]
pub struct Model {
    /// The first registers of every process, and the only ones of a property.
    pub shared: Vec<Variable>,
    /// Gives them their first values.
    pub setup: Vec<Stmt>,
    pub processes: Vec<Process>,
    pub properties: Vec<Property>,
    pub features: Vec<Feature>,
    /// The features that are on.
    pub switches: Vec<Switch>,
}

#[derive(Clone, Debug)]
pub struct Process {
    pub name: String,
    pub doc: String,
    pub span: Span,
    /// It runs once for each choice of them, and reads them as [`Slot::Key`](super::Slot::Key)s.
    pub parameters: Vec<Variable>,
    /// The room in each of its queues, if it declares that.
    pub queue: Option<usize>,
    pub network: Network,
    /// A process that declares no states has one, which is final.
    pub automaton: Automaton,
    pub has_states: bool,
    /// Gives its own registers their first values.
    pub setup: Vec<Stmt>,
    /// For each edge, the handler that it comes from.
    pub handlers: Vec<Handler>,
    /// For each state, its name in the source.
    pub state_spans: Vec<Span>,
}

/// How the queues of a process behave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Network {
    /// Any waiting message may vanish.
    pub is_lossy: bool,
    /// A message may stay in its queue when it is taken.
    pub is_duplicating: bool,
    /// Any waiting message may be taken, not only the first.
    pub is_unordered: bool,
    /// If a queue's messages can be taken again and again, some are taken and removed again and again.
    pub is_fair: bool,
}

/// As `queue N` is followed by it: each word after a space.
impl std::fmt::Display for Network {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let words = [
            (self.is_lossy, " lossy"),
            (self.is_duplicating, " duplicating"),
            (self.is_unordered, " unordered"),
            (self.is_fair, " fair"),
        ];
        words.into_iter().filter(|word| word.0).try_for_each(|word| f.write_str(word.1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fairness {
    /// What is possible from some point on happens again and again.
    Weak,
    /// What is possible again and again happens again and again.
    Strong,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handler {
    /// Its head, from `on` or `do` to the end of its condition.
    pub span: Span,
    pub fairness: Option<Fairness>,
    /// It is meant to drop late replies, and so gets no warning for that.
    pub is_stale: bool,
}

impl Process {
    /// The room in each of its queues.
    pub fn room(&self) -> usize {
        self.queue.unwrap_or(1)
    }
}

#[derive(Clone, Debug)]
pub struct Property {
    pub name: String,
    pub doc: String,
    pub span: Span,
    /// The feature that it belongs to, whose arguments it reads as [`Slot::Key`](super::Slot::Key)s.
    pub feature: Option<FeatureId>,
    /// The conditions on one state that it is made of.
    pub atoms: Vec<Expr>,
    pub claim: Claim,
    pub premises: Vec<Premise>,
}

/// The left side of a temporal `implies`. If no run makes it true, the implication holds vacuously.
#[derive(Clone, Debug)]
pub struct Premise {
    pub span: Span,
    /// Holds on the runs that make it true at a point where the property looks at it.
    pub witness: Formula,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// Every reachable state satisfies the only atom.
    Invariant,
    /// Some reachable state does.
    Possibly,
    Temporal(Formula),
}

/// Linear temporal logic, with negation only on atoms.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Formula {
    /// The atom with this number has this truth.
    Atom(usize, bool),
    /// With no parts, it is true.
    And(Vec<Formula>),
    /// With no parts, it is false.
    Or(Vec<Formula>),
    Until(Box<Formula>, Box<Formula>),
    /// The second holds up to and including the first state in which the first does, or for ever.
    Release(Box<Formula>, Box<Formula>),
}

impl Formula {
    /// How many `always`, `eventually` and `until` it has.
    pub fn temporal_parts(&self) -> usize {
        match self {
            Self::Atom(..) => 0,
            Self::And(parts) | Self::Or(parts) => parts.iter().map(Self::temporal_parts).sum(),
            Self::Until(left, right) | Self::Release(left, right) => 1 + left.temporal_parts() + right.temporal_parts(),
        }
    }

    pub fn always(self) -> Self {
        Self::Release(Box::new(Self::Or(Vec::new())), Box::new(self))
    }

    pub fn eventually(self) -> Self {
        Self::Until(Box::new(Self::And(Vec::new())), Box::new(self))
    }

    pub fn negated(&self) -> Self {
        let inner = |formula: &Self| Box::new(formula.negated());
        match self {
            Self::Atom(atom, truth) => Self::Atom(*atom, !truth),
            Self::And(parts) => Self::Or(parts.iter().map(Self::negated).collect()),
            Self::Or(parts) => Self::And(parts.iter().map(Self::negated).collect()),
            Self::Until(left, right) => Self::Release(inner(left), inner(right)),
            Self::Release(left, right) => Self::Until(inner(left), inner(right)),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Feature {
    pub name: String,
    pub doc: String,
    pub span: Span,
    pub parameters: Vec<Variable>,
    /// What its arguments, as [`Slot::Key`](super::Slot::Key)s, must satisfy.
    pub condition: Vec<Expr>,
}

/// A feature with its arguments.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Switch {
    pub feature: FeatureId,
    pub arguments: Vec<Datum>,
}

impl Switch {
    /// As `--with` takes it.
    pub fn spelled(&self, features: &[Feature], enums: &[Enum]) -> String {
        let Feature { name, parameters, .. } = &features[self.feature.0];
        let shown = |(value, parameter): (&Datum, &Variable)| value.shown(&parameter.ty, enums).to_string();
        format!("{name}({})", self.arguments.iter().zip(parameters).map(shown).collect::<Vec<_>>().join(", "))
    }
}
