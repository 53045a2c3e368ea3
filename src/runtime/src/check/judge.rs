//! Takes decoded records in trace order: moves the clock, fires deadlines, steps the rules and keeps the counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::clock::Clock;
use super::engine::Engine;
use super::{Outline, Sample, Summary};
use crate::read::{Batch, Calendar, Decoder, Layout, NO_STAMP, ReadError};
use crate::rules::{Ahead, Checker, Context, Line, Sink, Stop};

/// Every skipped record up to this many is a sample; then a quarter as many for each doubling of their number.
const SAMPLES: u64 = 1024;
const SAMPLE_BYTES: usize = 2048;

pub(super) struct Judge<'a> {
    pub cx: Context<'a>,
    pub calendar: Calendar,
    /// The trace that the next chunk comes from, and each trace's next line.
    pub trace: usize,
    next_lines: Vec<Line>,
    clock: Clock,
    summary: Summary,
    has_stopped: bool,
    interrupted: &'a AtomicBool,
}

impl<'a> Judge<'a> {
    pub fn new(
        outline: &'a Outline,
        chosen: &[bool],
        open_end: bool,
        max_skew: Option<i64>,
        traces: usize,
        sink: &'a mut dyn Sink,
        interrupted: &'a AtomicBool,
    ) -> Self {
        let mut cx = Context::new(&outline.schema.events, outline.rules.len(), sink);
        cx.open_end = open_end;
        Self {
            cx,
            calendar: Calendar::new(outline.schema.timestamps.lacks()),
            trace: 0,
            next_lines: (0..traces).map(Line::first_of).collect(),
            clock: Clock::new(outline, chosen, max_skew),
            summary: Summary { seen: vec![false; outline.schema.events.len()], ..Summary::default() },
            has_stopped: false,
            interrupted,
        }
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped || self.interrupted.load(Ordering::Relaxed)
    }

    pub fn batch<'t, D: Decoder>(
        &mut self,
        decoder: &D,
        rules: &mut impl Checker<Event<'t> = D::Event<'t>>,
        batch: &mut Batch<D::Event<'t>>,
        layout: &Arc<Layout>,
        text: &[u8],
    ) {
        let Self { cx, calendar, clock, summary, .. } = self;
        let first_line = self.next_lines[self.trace].0;
        if calendar.is_needed() {
            for item in &mut batch.items {
                item.stamp = if item.stamp == NO_STAMP { NO_STAMP } else { calendar.advance(item.stamp) };
                item.event.iter_mut().for_each(|event| decoder.place(event, calendar));
            }
        }
        let (items, seen, mut problems) = (&batch.items[..], &mut summary.seen[..], batch.problems.iter().peekable());
        let looked_ahead = if rules.is_large() { items.len().saturating_sub(Ahead::Far as usize) } else { 0 };
        for (position, item) in items.iter().enumerate() {
            if position < looked_ahead {
                for ahead in [Ahead::Far, Ahead::Near] {
                    if let Some(event) = &items[position + ahead as usize].event {
                        rules.prefetch(event, ahead);
                    }
                }
            }
            cx.line = first_line + u64::from(item.line);
            if item.stamp != NO_STAMP {
                clock.advance(item.stamp, || item.event.as_ref().map(|event| decoder.kind(event)), rules, cx);
            }
            if let Some(event) = &item.event {
                cx.kind = decoder.kind(event);
                seen[cx.kind] = true;
                rules.step(event, cx);
            } else if let Some((_, unreadable)) = problems.next_if(|problem| problem.0 == position) {
                cx.error(None, unreadable.message().into());
            }
            if cx.has_news {
                cx.conclude(Some(layout.excerpt(text, item.start as usize)));
            }
        }
        summary.records += batch.records();
        summary.events += batch.events();
        self.end_batch(&batch.skipped, batch.line_feeds, layout, text);
    }

    fn end_batch(
        &mut self,
        skipped: &[(u32, std::ops::Range<u32>)],
        line_feeds: u64,
        layout: &Arc<Layout>,
        text: &[u8],
    ) {
        let (summary, next_line) = (&mut self.summary, &mut self.next_lines[self.trace]);
        let stride = |number: u64| if number < SAMPLES { 1 } else { (number + 1).next_power_of_two() / (SAMPLES / 2) };
        let mut number = summary.skipped.next_multiple_of(stride(summary.skipped));
        while let Some((line, place)) = skipped.get((number - summary.skipped) as usize) {
            let text = text[place.start as usize..place.end as usize].iter().take(SAMPLE_BYTES).copied().collect();
            summary.samples.push(Sample { line: Line(next_line.0 + u64::from(*line)), text, layout: layout.clone() });
            number += stride(number);
        }
        summary.skipped += skipped.len() as u64;
        next_line.0 += line_feeds;
        self.pause();
    }

    /// Lets the sink catch up, and end the check if it must.
    fn pause(&mut self) {
        match self.cx.sink.pause() {
            Ok(()) => {}
            Err(Stop::Quietly) => (self.has_stopped, self.summary.is_cut_short) = (true, true),
            Err(Stop::Because(message)) => self.fail(ReadError { lines_ahead: 0, message }),
        }
    }

    /// Ends the check before the end of the trace.
    pub fn fail(&mut self, error: ReadError) {
        self.cx.line = self.next_lines[self.trace].0 + error.lines_ahead as u64;
        self.cx.fatal(error.message);
        self.cx.conclude(None);
        (self.has_stopped, self.summary.is_cut_short) = (true, true);
    }

    /// Fires the deadlines that have passed by the wall while the trace was silent. The clock then goes back to the
    /// last stamp, since the log's own clock may be coarser or slower.
    pub fn silence(&mut self, engine: &dyn Engine, length: Duration) {
        if self.clock.has_started() {
            let cx = &mut self.cx;
            let (before, passed) = ((cx.now, cx.elapsed), self.clock.certain(length.as_nanos() as i64));
            (cx.now, cx.elapsed) = (cx.now.saturating_add(passed), cx.elapsed.saturating_add(passed));
            (cx.line, cx.is_silent) = (0, true);
            if cx.is_due() {
                engine.expire(cx);
                cx.conclude(None);
            }
            ((cx.now, cx.elapsed), cx.is_silent) = (before, false);
        }
        self.pause();
    }

    pub fn finish(mut self, engine: &dyn Engine) -> Summary {
        self.cx.open_end |= self.has_stopped();
        self.cx.line = 0;
        engine.finish(&mut self.cx);
        self.cx.conclude(None);
        Summary { errors: self.cx.errors, tallies: self.cx.tallies, ..self.summary }
    }
}
