//! A merge's part of a saved state. Records that wait for their turn are saved as text, and decoded again.

use std::collections::BTreeMap;

use super::{Checker, Input, Merger};
use crate::check::engine::Events;
use crate::check::group::Merged;
use crate::check::saved::{Position, Saved, SavedChunk, SavedInput, SavedLog};
use crate::read::{Calendar, Chunk};

/// What tells an item from the others of its chunk, whatever else the rule file makes of that: where it starts, and how
/// many before it start there too.
pub(super) fn identity(events: &dyn Events, position: usize) -> (u32, u32) {
    let start = events.item(position).start;
    (start, (0..position).rev().take_while(|&before| events.item(before).start == start).count() as u32)
}

impl Input<'_> {
    pub(super) fn position(&self) -> Position {
        Position { calendar: self.calendar.as_ref().map(Calendar::save), interval: self.interval }
    }
}

impl Merger<'_, '_, '_> {
    fn waiting<'w>(&'w self, checker: &'w Checker) -> impl Iterator<Item = &'w Merged> {
        checker.unchecked().iter().chain(self.inputs.iter().flat_map(|input| input.queue.records()))
    }

    pub(super) fn waiting_lines(&self, checker: &Checker) -> Vec<u64> {
        self.waiting(checker).map(|record| record.line).collect()
    }

    pub(super) fn save(&self, checker: &Checker) -> Saved {
        // For each log, by a chunk's first line and its batch.
        let mut chunks = vec![BTreeMap::<_, Vec<_>>::new(); self.inputs.len()];
        for &Merged { interval, batch, position, .. } in self.waiting(checker) {
            let (batch, own) = (batch as usize, &mut chunks[interval.log as usize]);
            let (events, (_, first_line, turn)) = (checker.held.get(batch).0, self.starts[batch]);
            own.entry((turn, first_line, batch)).or_default().push(identity(events, position as usize));
        }
        let chunk = |((_, first_line, batch), mut records): ((u64, u64, usize), Vec<_>)| {
            records.sort_unstable();
            let (chunk, position) = (checker.held.get(batch).1, self.starts[batch].0);
            SavedChunk { position, first_line, text: chunk.text().into(), times: chunk.times().into(), records }
        };
        let log = |(number, (input, chunks)): (usize, (&Input, BTreeMap<_, _>))| {
            // Records that are settled but not checked are put in order again.
            let stamps = (input.queue.newest, input.queue.settled.min(checker.reached));
            let merged =
                SavedInput { position: input.position(), stamps, waiting: chunks.into_iter().map(chunk).collect() };
            let own = self.logs.with(number, |log| log.save(!merged.waiting.is_empty()));
            SavedLog { merged: Some(merged), ..own }
        };
        let logs = self.inputs.iter().zip(chunks).enumerate().map(log).collect();
        Saved { logs, merged: Some((checker.reached, self.widest)), ..Saved::default() }
    }

    pub(super) fn restore(&mut self, saved: Saved) {
        (self.reached, self.widest) = saved.merged.unwrap_or((self.reached, self.widest));
        self.outbox.checker().reached = self.reached;
        for (number, log) in saved.logs.into_iter().enumerate() {
            let Some(SavedInput { position, stamps: (newest, settled), waiting }) = log.merged else { continue };
            let fresh = self.logs.with(number, |log| log.reader().calendar());
            self.inputs[number].queue.settled = settled;
            for SavedChunk { position, first_line, text, times, records } in waiting {
                self.go_to(number, position, &fresh);
                if let Some(owned) = self.logs.with(number, |log| self.fetcher.again(log, Chunk::of(text, times))) {
                    self.enqueue(number, (owned, first_line), fresh.clone(), Some(&records));
                }
            }
            self.go_to(number, position, &fresh);
            self.inputs[number].queue.newest = newest;
            self.inputs[number].queue.settle(0);
        }
    }

    fn go_to(&mut self, number: usize, Position { calendar, interval }: Position, fresh: &Calendar) {
        let fresh = if self.calendars.len() > 1 { fresh.clone().with_real_years() } else { fresh.clone() };
        let input = &mut self.inputs[number];
        (input.calendar, input.interval) = (calendar.map(|saved| fresh.restored(saved)), interval);
        if input.calendar.is_some() {
            self.calendars[input.schema.number].clone_from(&input.calendar);
        }
    }
}
