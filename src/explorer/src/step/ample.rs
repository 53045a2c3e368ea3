//! Chooses the steps that a reduced search follows from one state. docs/reduction.md has the argument.

use super::{Expansion, Move, Worker};
use crate::Halt;
use crate::state::wire;

impl Worker<'_> {
    /// As [`Self::expand_sized`], but it marks the moves that can wait as skipped, and returns whether there are any. If so,
    /// the other moves lead to states that stand for their classes.
    ///
    /// `is_new` says whether a state lies beyond the depths that have been reached. A cycle has a step to one that does not,
    /// so some state of every cycle keeps all its steps. Unless `lists_all`, skipped steps may be missing altogether.
    pub fn expand_reduced(
        &mut self,
        state: &[u64],
        lists_all: bool,
        is_new: impl Fn(&[u64]) -> bool,
    ) -> Result<bool, Halt> {
        let (mut has_all, mut is_reduced) = (false, false);
        self.closure.start(self.space, state);
        while !is_reduced && let Some(outsider) = self.closure.next_set(self.space, state) {
            // The steps of the set and of one instance beside it are mostly enough to see that something is skipped.
            if !has_all && !lists_all {
                self.wanted.fill(false);
                self.closure.members().iter().chain([&outsider]).for_each(|&instance| self.wanted[instance] = true);
                self.list_steps::<0>(state, false)?;
            }
            if !has_all && (lists_all || !self.splits_steps()) {
                has_all = true;
                self.list_steps::<0>(state, true)?;
            }
            is_reduced = self.splits_steps();
            let Expansion { moves, states, .. } = &mut self.evaluator.found;
            for (_, next) in
                moves.iter().zip(states.chunks_mut(state.len())).filter(|it| self.closure.has(it.0.instance()))
            {
                if is_reduced {
                    self.space
                        .symmetry
                        .iter()
                        .try_for_each(|symmetry| self.renamer.canonise(symmetry, self.space, next))?;
                    is_reduced = is_new(next);
                }
            }
        }
        if is_reduced {
            self.evaluator.found.moves.iter_mut().for_each(|it| it.is_skipped = !self.closure.has(it.instance()));
        } else if !has_all {
            self.list_steps::<0>(state, true)?;
        }
        self.judge(state, !is_reduced);
        Ok(is_reduced)
    }

    /// Whether the set has a step that fairness would force, and some other instance has a step too.
    fn splits_steps(&self) -> bool {
        let (found, is_inside) = (self.found(), |header: u64| self.closure.has(wire::parts(header).0));
        let mut headers = found.moves.iter().map(|it| it.header).chain(found.stuck.iter().copied());
        found.moves.iter().any(|it: &Move| !it.is_optional && is_inside(it.header)) && !headers.all(is_inside)
    }
}
