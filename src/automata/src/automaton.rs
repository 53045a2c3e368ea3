//! States, typed registers and guarded edges: the form of every machine, pattern, process and Scribble role.

use tracemon_runtime::rules::Site;

use super::{Change, EventId, Expr, Footprint, Slot, StateId, Stmt, Variable};

/// It starts in its first state. Of a state's enabled edges, a machine takes the first, a pattern takes all, and a process
/// or a role takes any one. Of the edges of a process that could take the same message, only the first counts.
#[derive(Clone, Debug, Default)]
pub struct Automaton {
    pub registers: Vec<Variable>,
    pub states: Vec<State>,
    /// In order of priority.
    pub edges: Vec<Edge>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    pub name: String,
    pub site: Site,
    /// In a pattern, the registers that still matter here. A machine keeps them all.
    pub live: Vec<usize>,
    /// In a process, it is `final`.
    pub is_accepting: bool,
    pub must_leave: bool,
    /// What its `else` says.
    pub message: Option<Expr>,
    /// What can come next, for a report.
    pub expected: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Edge {
    /// `None` for every state.
    pub from: Option<StateId>,
    pub on: On,
    /// Conditions that must all hold, tried in order.
    pub guard: Vec<Expr>,
    /// In a pattern, it only assigns the event's fields to registers.
    pub body: Vec<Stmt>,
    /// It is `Stay` if the block has a [`Stmt::Move`].
    pub to: Target,
    pub site: Site,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum On {
    Event(EventId),
    /// The state has lasted longer than this.
    Timeout(Expr),
    End,
    /// A process leaves this message in its queue.
    Defer(EventId),
    /// A process needs no message. The edge has a name, and parameters that it reads as [`Slot::Field`]s. Each
    /// takes every value of its type or, if it has one, every member of its collection.
    Do(String, Vec<Variable>, Vec<Option<Expr>>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Stay,
    State(StateId),
    End,
}

impl Target {
    pub fn state(self) -> Option<StateId> {
        if let Self::State(state) = self { Some(state) } else { None }
    }
}

impl Edge {
    /// The collections that its parameters are drawn from.
    pub fn collections(&self) -> impl Iterator<Item = &Expr> {
        let all = if let On::Do(.., collections) = &self.on { &collections[..] } else { &[] };
        all.iter().flatten()
    }

    /// Those of its parameters, its guard and its block.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.collections().chain(&self.guard).chain(Stmt::all(&self.body).into_iter().flat_map(Stmt::exprs))
    }

    /// The event that it takes, if it takes one.
    pub fn event(&self) -> Option<EventId> {
        if let On::Event(event) = self.on { Some(event) } else { None }
    }

    pub fn footprint(&self) -> Footprint {
        Footprint::of(&self.body)
    }

    /// Everywhere that it may lead.
    pub fn targets(&self) -> impl Iterator<Item = Target> {
        let moves =
            Stmt::all(&self.body).into_iter().filter_map(|it| if let Stmt::Move(to) = it { Some(*to) } else { None });
        moves.chain([self.to])
    }

    pub fn leaves(&self, state: StateId) -> bool {
        self.from.is_none_or(|from| from == state)
    }

    /// The value that a pattern's edge gives `register`, if it binds it.
    pub fn binding(&self, register: usize) -> Option<&Expr> {
        self.body.iter().find_map(|statement| match statement {
            Stmt::Assign { slot, change: Change::Set(value), .. } if *slot == Slot::Register(register) => Some(value),
            _ => None,
        })
    }
}

impl Automaton {
    /// One that never matches.
    pub fn empty() -> Self {
        Self { states: vec![State::default()], ..Self::default() }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.edges.iter().flat_map(Edge::exprs)
    }

    pub fn has_edges(&self, state: StateId) -> bool {
        self.edges.iter().any(|edge| edge.leaves(state))
    }
}
