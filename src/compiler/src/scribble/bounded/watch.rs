//! What one search looks out for.

use super::system::{Move, System, Transition};
use crate::scribble::machine::Direction;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Watch {
    Role(usize),
    /// The channel of the send step with this number.
    Channel(usize),
    /// The configurations in which nothing can move.
    Standstill,
}

#[derive(Clone)]
pub(super) enum SafetyError {
    /// A role, and the channel whose message it has no step for.
    Stuck(usize, usize),
    /// Roles that all wait for each other.
    WaitFor(Vec<usize>),
    /// A channel whose receiver has finished or disconnected.
    Orphan(usize),
    Unfinished(usize),
}

impl System<'_> {
    /// One for each role, and one for each channel that is used.
    pub fn watches(&self) -> Vec<Watch> {
        let mut seen = std::collections::HashSet::new();
        let sends = self.steps.iter().enumerate().filter(|(_, step)| step.is(Direction::Send) && seen.insert(step.out));
        self.roles().map(Watch::Role).chain(sends.map(|(number, _)| Watch::Channel(number))).collect()
    }

    pub fn is_finished(&self, config: &[u32], role: usize) -> bool {
        self.steps_of(config, role).is_empty()
    }

    /// Whether the role may stay as it is for ever.
    fn may_rest(&self, config: &[u32], role: usize) -> bool {
        let steps = self.steps_of(config, role);
        steps.is_empty() || config[role] == 0 && steps.iter().all(|step| step.is(Direction::Accept))
    }

    /// Whom the role waits for, if all that it can do is wait for a message or a connection.
    fn awaited(&self, config: &[u32], role: usize) -> Option<impl Iterator<Item = usize>> {
        let waits = |step: &Transition| {
            let connects = step.is(Direction::Request) || step.is(Direction::Accept);
            step.is(Direction::Receive) && !Self::has_message(config, step.back)
                || connects && self.partners(config, step).next().is_none()
        };
        let steps = self.steps_of(config, role);
        (!self.may_rest(config, role) && steps.iter().all(waits)).then(|| steps.iter().map(|step| step.peer))
    }

    fn stuck(&self, config: &[u32], role: usize) -> Option<SafetyError> {
        let steps = self.steps_of(config, role);
        if !steps.iter().all(|step| step.is(Direction::Receive)) {
            return None;
        }
        let takes = |channel| steps.iter().any(|step| step.back == channel && Self::finds_its_message(config, step));
        let mut channels: Vec<usize> =
            steps.iter().map(|step| step.back).filter(|&it| Self::has_message(config, it)).collect();
        channels.dedup();
        channels.into_iter().find(|&channel| !takes(channel)).map(|channel| SafetyError::Stuck(role, channel))
    }

    fn wait_for(&self, config: &[u32], role: usize) -> Option<SafetyError> {
        let (mut roles, mut is_in, mut next) = (vec![role], vec![false; self.machines.len()], 0);
        is_in[role] = true;
        while let Some(&role) = roles.get(next) {
            roles.extend(self.awaited(config, role)?.filter(|&peer| !std::mem::replace(&mut is_in[peer], true)));
            next += 1;
        }
        Some(SafetyError::WaitFor(roles))
    }
}

impl Watch {
    /// A role that must move, or be helped to, before anything that this watches can change.
    pub fn seed(self, system: &System, config: &[u32]) -> Option<usize> {
        let role = match self {
            Self::Role(role) => role,
            Self::Channel(send) => {
                let Transition { role, peer, out, .. } = system.steps[send];
                if System::has_message(config, out) { peer } else { role }
            }
            Self::Standstill => {
                let (mut moves, mut needed) = (Vec::new(), Vec::new());
                system.roles().find(|&role| {
                    system.moves(config, role, &mut moves, &mut needed);
                    !moves.is_empty()
                })?
            }
        };
        (!system.is_finished(config, role)).then_some(role)
    }

    pub fn safety_error(self, system: &System, config: &[u32]) -> Option<SafetyError> {
        match self {
            Self::Role(role) => system.stuck(config, role).or_else(|| system.wait_for(config, role)),
            Self::Channel(send) => {
                let Transition { peer, out, back, .. } = system.steps[send];
                let is_gone = system.is_finished(config, peer) || !System::is_connected(config, back);
                (System::has_message(config, out) && is_gone).then_some(SafetyError::Orphan(out))
            }
            Self::Standstill if self.seed(system, config).is_some() => None,
            Self::Standstill => {
                let unread =
                    || system.steps.iter().find(|it| it.is(Direction::Send) && System::has_message(config, it.out));
                let restless = system.roles().find(|&role| !system.may_rest(config, role));
                restless.or_else(|| unread().map(|send| send.peer)).map(SafetyError::Unfinished)
            }
        }
    }

    /// Whether the role has yet to act, or the channel's message to be received.
    pub fn is_waiting(self, system: &System, config: &[u32]) -> bool {
        match self {
            Self::Role(role) => !system.may_rest(config, role),
            Self::Channel(send) => System::has_message(config, system.steps[send].out),
            Self::Standstill => false,
        }
    }

    /// Whether `made` ends that wait.
    pub fn is_served_by(self, system: &System, made: Move) -> bool {
        let mut steps = [made.step].into_iter().chain(made.partner).map(|step| &system.steps[step as usize]);
        match self {
            Self::Role(role) => steps.any(|step| step.role == role),
            Self::Channel(send) => steps.any(|step| step.is(Direction::Receive) && step.back == system.steps[send].out),
            Self::Standstill => false,
        }
    }
}
