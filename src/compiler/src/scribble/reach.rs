//! Finds what follows a statement that need not end, within one role's part.

use super::budget::Stop;
use super::flow::{Flow, Inlined, Jump, walk};
use crate::diagnostic::Diagnostics;

/// Each refuses what those before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Strictness {
    /// Anything after a recursive call, which no finite automaton can come back to.
    TailCalls,
    /// Anything that can never be reached.
    NoDeadCode,
    /// Anything after a statement with a jump out of it.
    TailJumps,
}

/// How a statement can end.
#[derive(Default)]
struct Ending {
    /// If every path ends in a jump, one of those.
    always: Option<Jump>,
    outward: Vec<Jump>,
}

pub(super) struct Reach<'a> {
    pub inlined: &'a Inlined,
    pub role: usize,
    pub strictness: Strictness,
    pub diagnostics: &'a mut Diagnostics,
}

impl Reach<'_> {
    pub fn check(&mut self, part: &[Flow]) -> Result<(), Stop> {
        self.sequence(part).map(|_| ())
    }

    fn sequence(&mut self, flows: &[Flow]) -> Result<Ending, Stop> {
        let mut whole = Ending::default();
        for (at, flow) in flows.iter().enumerate() {
            let ending = self.statement(flow)?;
            if at + 1 < flows.len() {
                self.refuse_what_follows(&ending, &flows[at + 1..])?;
            }
            whole.always = whole.always.or(ending.always);
            whole.outward.extend(ending.outward);
        }
        Ok(whole)
    }

    fn statement(&mut self, flow: &Flow) -> Result<Ending, Stop> {
        let endings = flow.blocks().into_iter().map(|block| self.sequence(block)).collect::<Result<Vec<_>, _>>()?;
        let mut always = endings.iter().map(|ending| ending.always);
        let always = match flow {
            Flow::Jump(jump) => return Ok(Ending { always: Some(*jump), outward: vec![*jump] }),
            Flow::Choice { .. } => always.reduce(Option::and).flatten(),
            Flow::Interruptible { .. } => None,
            _ => always.find_map(|jump| jump),
        };
        let is_outward = |jump: &Jump| !matches!(flow, Flow::Loop(number, _) if *number == jump.target);
        Ok(Ending {
            always,
            outward: endings.into_iter().flat_map(|ending| ending.outward).filter(is_outward).collect(),
        })
    }

    fn refuse_what_follows(&mut self, ending: &Ending, following: &[Flow]) -> Result<(), Stop> {
        let role = &self.inlined.roles[self.role];
        let dead = ending.always.filter(|_| self.strictness >= Strictness::NoDeadCode);
        let (jump, message, help) =
            match (dead, ending.outward.iter().find(|jump| jump.is_call), ending.outward.first()) {
                (_, Some(&call), _) => (
                    call,
                    format!("`{role}` would have to come back to this after a recursive call"),
                    "a recursive call must be the last thing that a role does",
                ),
                (Some(jump), ..) => (
                    jump,
                    format!("`{role}` can never get to this"),
                    "every way through what comes before ends in a jump",
                ),
                (.., Some(&jump)) if self.strictness == Strictness::TailJumps => (
                    jump,
                    format!("for `{role}`, this follows a statement that may jump away"),
                    "move it into the branches that do not jump, or to after the loop",
                ),
                _ => return Ok(()),
            };
        let mut first = None;
        walk(following, &mut |flow| {
            let act = flow.acts().first().map(|&act| self.inlined.interactions[act].span);
            first = first.or(if let Flow::Jump(jump) = flow { Some(jump.span) } else { act });
        });
        let label = if jump.is_call { "this call goes back" } else { "this jumps back" };
        self.diagnostics
            .fault("reachability", first.unwrap_or(jump.span), message)
            .related(jump.span, label)
            .help(help);
        Err(Stop::Reported)
    }
}
