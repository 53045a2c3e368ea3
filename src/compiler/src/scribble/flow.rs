//! A protocol with its calls written out, and one role's part of that.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::syntax::listed;
use crate::source::Span;

/// A message, with its names resolved.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// It may be empty. For a message that is declared with `sig`, it is that name.
    pub label: String,
    pub payload: Vec<Payload>,
}

#[derive(Clone, Default)]
pub struct Payload {
    pub name: String,
    /// As its message spells it: perhaps with its module's name, or as a parameter. It is no part of the comparison.
    pub written: String,
    /// The number of the module that declares it, since two may use one name.
    pub(super) module: Option<usize>,
    /// The first string of its declaration. A parameter and a delegation have none.
    pub external: Option<String>,
}

impl PartialEq for Payload {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.module) == (&other.name, other.module)
    }
}

impl Eq for Payload {}

impl Hash for Payload {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher);
    }
}

impl Payload {
    /// What a copy costs, in steps of the budget.
    pub(super) fn weight(&self) -> usize {
        100 + self.name.len() + self.written.len() + self.external.as_ref().map_or(0, String::len)
    }
}

impl Signature {
    pub(super) fn weight(&self) -> usize {
        self.label.len() + self.payload.iter().map(Payload::weight).sum::<usize>()
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}({})", self.label, listed(self.payload.iter().map(|element| &element.name)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Send,
    Connect,
    Disconnect,
}

/// Roles are positions in the header of the outermost protocol.
#[derive(Clone)]
pub(super) struct Interaction {
    pub verb: Verb,
    pub from: usize,
    pub to: Vec<usize>,
    pub message: Signature,
    pub span: Span,
    /// Where the label is written, which may be in a call.
    pub label_span: Span,
}

impl Interaction {
    pub fn roles(&self) -> impl Iterator<Item = usize> {
        [self.from].into_iter().chain(self.to.iter().copied())
    }

    /// Whether it carries no message.
    pub fn is_silent(&self) -> bool {
        self.verb != Verb::Send && self.message == Signature::default()
    }
}

#[derive(Clone)]
pub(super) enum Flow {
    /// A position among [`Inlined::interactions`].
    Act(usize),
    Choice {
        at: usize,
        span: Span,
        branches: Vec<Branch>,
    },
    /// Its number is its own, and something jumps to it.
    Loop(usize, Vec<Flow>),
    Jump(Jump),
    Par(Vec<Vec<Flow>>),
    Interruptible {
        body: Vec<Flow>,
        interrupts: Vec<usize>,
    },
}

#[derive(Clone)]
pub(super) struct Branch {
    pub flows: Vec<Flow>,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub target: usize,
    /// It stands for a recursive call, and not for `continue`.
    pub is_call: bool,
    pub span: Span,
}

impl Flow {
    pub fn blocks(&self) -> Vec<&[Flow]> {
        match self {
            Self::Act(_) | Self::Jump(_) => Vec::new(),
            Self::Choice { branches, .. } => branches.iter().map(|branch| &branch.flows[..]).collect(),
            Self::Loop(_, body) | Self::Interruptible { body, .. } => vec![body],
            Self::Par(branches) => branches.iter().map(Vec::as_slice).collect(),
        }
    }

    /// Its interactions, outside its blocks.
    pub fn acts(&self) -> &[usize] {
        match self {
            Self::Act(act) => std::slice::from_ref(act),
            Self::Interruptible { interrupts, .. } => interrupts,
            _ => &[],
        }
    }
}

/// Calls `visit` for `flows` and all within them, in the order of the text.
pub(super) fn walk<'a>(flows: &'a [Flow], visit: &mut impl FnMut(&'a Flow)) {
    for flow in flows {
        visit(flow);
        flow.blocks().into_iter().for_each(|block| walk(block, visit));
    }
}

/// The jumps within `flows` that leave them.
pub(super) fn escapes(flows: &[Flow]) -> Vec<Jump> {
    let (mut inner, mut jumps) = (BTreeSet::new(), Vec::new());
    walk(flows, &mut |flow| match flow {
        Flow::Loop(number, _) => _ = inner.insert(*number),
        Flow::Jump(jump) if !inner.contains(&jump.target) => jumps.push(*jump),
        _ => {}
    });
    jumps
}

#[derive(Clone, Default)]
pub(super) struct Inlined {
    pub roles: Vec<String>,
    pub interactions: Vec<Interaction>,
    pub flows: Vec<Flow>,
    /// The number of statements.
    pub size: usize,
}

/// What a role's part is wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum View {
    /// As the new dialect projects: a role takes no notice of a branch in which it has no part. The bounded check
    /// then finds where that is not good enough.
    Checked,
    /// All that the protocol lets the role do.
    Faithful,
    /// The same as a trace shows it, without connections that carry no message.
    Observed,
    /// As the roles run together under a log. A connection is kept though no event shows it, since it holds both its
    /// roles to one branch and to one order. A `disconnect` does neither: each role makes its own.
    Joint,
}

impl Inlined {
    /// The roles that interact within `flows`.
    pub fn roles_in(&self, flows: &[Flow]) -> BTreeSet<usize> {
        let mut roles = BTreeSet::new();
        walk(flows, &mut |flow| roles.extend(flow.acts().iter().flat_map(|&act| self.interactions[act].roles())));
        roles
    }

    /// The first construct for which the roles cannot be run over queues. `par` and `interruptible` have a role take
    /// messages out of their order, or drop them.
    pub fn unqueued(&self) -> Option<&'static str> {
        let mut found = None;
        walk(&self.flows, &mut |flow| match flow {
            Flow::Par(_) => _ = found.get_or_insert("par"),
            Flow::Interruptible { .. } => _ = found.get_or_insert("interruptible"),
            _ => {}
        });
        found
    }

    pub fn part(&self, role: usize, view: View) -> Vec<Flow> {
        Projection { inlined: self, role, view, jumps: Vec::new(), acts: 0 }.sequence(&self.flows, Vec::new())
    }
}

struct Projection<'a> {
    inlined: &'a Inlined,
    role: usize,
    view: View,
    /// The targets of the jumps that have been kept, and the number of interactions.
    jumps: Vec<usize>,
    acts: usize,
}

impl Projection<'_> {
    fn keeps(&mut self, act: usize) -> bool {
        let interaction = &self.inlined.interactions[act];
        let is_hidden = match self.view {
            View::Checked | View::Faithful => false,
            View::Observed => interaction.is_silent(),
            View::Joint => interaction.verb == Verb::Disconnect,
        };
        let is_kept = interaction.roles().any(|role| role == self.role) && !is_hidden;
        self.acts += usize::from(is_kept);
        is_kept
    }

    /// `idle` has the loops since whose heads the role has done nothing.
    fn sequence(&mut self, flows: &[Flow], mut idle: Vec<usize>) -> Vec<Flow> {
        let mut kept = Vec::new();
        for flow in flows {
            self.statement(flow, &idle, &mut kept);
            if !kept.is_empty() {
                idle.clear();
            }
        }
        kept
    }

    fn statement(&mut self, flow: &Flow, idle: &[usize], kept: &mut Vec<Flow>) {
        let (jumps, acts) = (self.jumps.len(), self.acts);
        match flow {
            Flow::Act(act) => kept.extend(self.keeps(*act).then_some(Flow::Act(*act))),
            Flow::Jump(jump) => {
                self.jumps.push(jump.target);
                kept.push(flow.clone());
            }
            Flow::Choice { at, span, branches } => {
                let branches: Vec<Branch> = branches.iter().filter_map(|branch| self.branch(branch, idle)).collect();
                if branches.iter().any(|branch| !branch.flows.is_empty()) {
                    kept.push(Flow::Choice { at: *at, span: *span, branches });
                }
            }
            Flow::Loop(number, body) => {
                let body = self.sequence(body, [idle, &[*number]].concat());
                let (own, outward): (Vec<usize>, _) = self.jumps.drain(jumps..).partition(|target| target == number);
                if own.is_empty() {
                    kept.extend(body);
                } else if self.acts > acts || !outward.is_empty() {
                    kept.push(Flow::Loop(*number, body));
                }
                self.jumps.extend(outward);
            }
            Flow::Par(branches) => {
                let branches = branches.iter().map(|branch| self.sequence(branch, Vec::new()));
                let branches: Vec<_> = branches.filter(|branch| !branch.is_empty()).collect();
                kept.extend((!branches.is_empty()).then_some(Flow::Par(branches)));
            }
            Flow::Interruptible { body, interrupts } => {
                let body = self.sequence(body, Vec::new());
                let interrupts: Vec<usize> = interrupts.iter().copied().filter(|&act| self.keeps(act)).collect();
                kept.extend(if interrupts.is_empty() { body } else { vec![Flow::Interruptible { body, interrupts }] });
            }
        }
    }

    /// A branch that is empty for everyone stays: it makes the others optional.
    fn branch(&mut self, branch: &Branch, idle: &[usize]) -> Option<Branch> {
        let flows = self.sequence(&branch.flows, idle.into());
        match flows[..] {
            _ if self.view != View::Checked || branch.flows.is_empty() => {}
            [] => return None,
            [Flow::Jump(jump)] if idle.contains(&jump.target) => {
                self.jumps.pop();
                return None;
            }
            _ => {}
        }
        Some(Branch { flows, span: branch.span })
    }
}
