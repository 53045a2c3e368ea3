//! The first stage: what depends on the chunks before, but on no rule. That is lines, dates, the clock and the counts.

use std::sync::Arc;

use super::clock::Clock;
use super::engine::{Events, Rest};
use super::lane::Origin;
use super::{Outline, Sample, Summary};
use crate::read::{Calendar, Layout, ReadError};
use crate::rules::Line;

/// Every skipped record up to this many is a sample; then a quarter as many for each doubling of their number.
const SAMPLES: u64 = 1024;
const SAMPLE_BYTES: usize = 2048;

pub(super) struct Entrance {
    pub calendar: Calendar,
    pub clock: Clock,
    /// The trace that the next chunk comes from, and each trace's next line.
    pub trace: usize,
    next_lines: Vec<Line>,
    pub summary: Summary,
    /// Why the rest of the trace cannot be read.
    pub failure: Option<ReadError>,
}

impl Entrance {
    pub fn new(outline: &Outline, clock: Clock, traces: usize) -> Self {
        Self {
            calendar: Calendar::new(outline.schema.timestamps.lacks()),
            clock,
            trace: 0,
            next_lines: (0..traces).map(Line::first_of).collect(),
            summary: Summary { seen: vec![false; outline.schema.events.len()], ..Summary::default() },
            failure: None,
        }
    }

    pub fn next_line(&self) -> Line {
        self.next_lines.get(self.trace).copied().unwrap_or(Line::first_of(0))
    }

    /// Returns the chunk's origin, and the items whose stamps are too far behind.
    pub fn admit(
        &mut self,
        events: &mut dyn Events,
        layout: &Arc<Layout>,
        text: &[u8],
    ) -> (Origin, Vec<(usize, String)>) {
        if self.calendar.is_needed() {
            events.place(&mut self.calendar);
        }
        let late = if self.clock.is_used { events.time(&mut self.clock) } else { Vec::new() };
        let origin = Origin { line: self.next_line().0, stamp: self.clock.first };
        self.count(&events.rest(), layout, text);
        (origin, late)
    }

    fn count(&mut self, rest: &Rest, layout: &Arc<Layout>, text: &[u8]) {
        let (summary, next_line) = (&mut self.summary, &mut self.next_lines[self.trace]);
        let stride = |number: u64| if number < SAMPLES { 1 } else { (number + 1).next_power_of_two() / (SAMPLES / 2) };
        let mut number = summary.skipped.next_multiple_of(stride(summary.skipped));
        while let Some((line, place)) = rest.skipped.get((number - summary.skipped) as usize) {
            let text = text[place.start as usize..place.end as usize].iter().take(SAMPLE_BYTES).copied().collect();
            summary.samples.push(Sample { line: Line(next_line.0 + u64::from(*line)), text, layout: layout.clone() });
            number += stride(number);
        }
        summary.seen.iter_mut().zip(rest.seen).for_each(|(ever, here)| *ever |= here);
        summary.records += rest.records;
        summary.events += rest.events;
        summary.skipped += rest.skipped.len() as u64;
        next_line.0 += rest.line_feeds;
    }
}
