//! Several logs as one, by timestamp; and one log that must be sorted, or that has time points.
//!
//! Each log keeps its own order, and a record without a stamp stays behind the one before it. Of equal stamps, that of the
//! earlier log comes first.

mod checker;
mod fetch;
mod neighbours;
mod queue;
mod resume;
mod tournament;

use std::iter::once_with;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use checker::{Checker, Outbox, Progress};
use fetch::{Batch, Fetched, Fetcher, Logs};
use queue::Queue;
use tournament::Tournament;

use super::engine::Engine;
use super::group::Merged;
use super::held::Owned;
use super::log::Log;
use super::saved::{Position, Saved};
use super::scheduler::Scheduler;
use crate::read::{Calendar, Item, Lacks, NO_STAMP, ReadError, Schema, Suspension};
use crate::rules::{Interval, prefetch};
use crate::value::DAY;

/// Where reading on keeps nobody waiting, this many records are merged before they are checked.
const BATCH: usize = 4096;

struct Input<'a> {
    schema: &'a Schema,
    /// The number of the file that is being read.
    trace: usize,
    queue: Queue,
    /// `None` before its first stamp.
    calendar: Option<Calendar>,
    /// Its first stamp, if that lacks its year and there are other sources.
    guessed_start: Option<i64>,
    /// That of the last record.
    interval: Interval,
    last_heard: Instant,
    /// If it was silent when last asked: how much news the logs had had by then.
    silent_since: Option<u64>,
    end: Option<Result<(), ReadError>>,
    suspension: Option<Suspension>,
    has_records: bool,
}

impl Input<'_> {
    /// If it has nothing ready but is known to have more: a stamp that none of that is before.
    fn withheld(&self) -> Option<i64> {
        let last = if self.schema.reorder.is_some() { self.queue.settled } else { self.interval.from };
        let unread = self.suspension.filter(|it| it.is_under_way() && self.queue.ready.is_empty()).map(|_| last);
        unread.or(self.queue.withheld())
    }

    /// Whether it must be asked for more. One that was silent need not be, until another has had news.
    fn is_wanting(&self, news: u64) -> bool {
        self.queue.ready.is_empty() && self.end.is_none() && self.silent_since != Some(news)
    }
}

struct Merger<'m, 'l, 'a> {
    engine: &'m dyn Engine,
    scheduler: &'m Scheduler<'a>,
    inputs: Vec<Input<'a>>,
    outbox: Outbox<'l, 'm, 'a>,
    logs: &'l Logs<'m, 'a>,
    fetcher: Fetcher<'m>,
    /// All logs have all their bytes already.
    is_finished: bool,
    /// For each source, its calendar just after its first stamp.
    calendars: Vec<Option<Calendar>>,
    /// The latest start of an interval among the merged records.
    reached: i64,
    /// For each batch, its log's position before it, its first line, and how many batches came before it.
    starts: Vec<(Position, u64, u64)>,
    batches: u64,
    /// The longest interval so far.
    widest: i64,
    news: u64,
    /// A buffer for the items of a batch.
    items: Vec<Item<()>>,
}

/// Returns the logs' part of the state if it is to `resume`, and the lines that have been read but not checked.
pub(super) fn check<'a>(
    engine: &dyn Engine,
    mut logs: Vec<Log<'a>>,
    scheduler: &Scheduler<'a>,
    threads: usize,
    resume: Option<Saved>,
) -> (Saved, Vec<u64>) {
    let input = |(log, number): (&Log<'a>, u32)| Input {
        queue: Queue::new(log.reader().schema.reorder),
        schema: log.reader().schema,
        trace: log.trace,
        calendar: None,
        guessed_start: None,
        interval: Interval { from: i64::MIN, until: i64::MIN, log: number, point: 0 },
        last_heard: Instant::now(),
        silent_since: None,
        end: None,
        suspension: None,
        has_records: false,
    };
    let (inputs, is_finished) = (logs.iter().zip(0..).map(input).collect(), logs.iter().all(Log::is_finished));
    logs.iter_mut().filter(|_| resume.is_some()).for_each(Log::keep_format);
    let sources = &scheduler.outline.sources;
    // What other threads have read ahead would be in no saved state.
    let others = if is_finished && resume.is_none() { threads - 1 } else { 0 };
    let (mut fetcher, logs) = Fetcher::new(engine, sources, logs, others);
    let checker = Mutex::new(Checker::new(engine, scheduler));
    std::thread::scope(|scope| {
        fetcher.start(&logs, sources, scope);
        let mut merger = Merger {
            engine,
            scheduler,
            inputs,
            outbox: Outbox::new(&checker, (others > 0).then_some((scope, &logs))),
            logs: &logs,
            fetcher,
            is_finished,
            calendars: vec![None; sources.len()],
            reached: i64::MIN,
            starts: Vec::new(),
            batches: 0,
            widest: 0,
            news: 0,
            items: Vec::new(),
        };
        let is_resumed = resume.map(|saved| merger.restore(saved)).is_some();
        merger.run();
        let silence = merger.inputs.iter().map(|input| input.suspension?.silence()).min().flatten();
        let checker = merger.outbox.checker();
        scheduler.sequencer().summary.year_of = year_of(&merger.calendars, scheduler);
        silence.into_iter().for_each(|length| scheduler.settle(engine, length, Some(checker.reached)));
        if is_resumed { (merger.save(&checker), merger.waiting_lines(&checker)) } else { Default::default() }
    })
}

/// Stamps without a year are placed near this one of the first such log, unless a source has years.
fn year_of(calendars: &[Option<Calendar>], scheduler: &Scheduler) -> Option<i64> {
    let has_years = scheduler.outline.sources.iter().any(|it| it.timestamps.lacks() == Lacks::Nothing);
    calendars.iter().flatten().filter(|_| !has_years).find_map(Calendar::guessed_moment)
}

impl<'m> Merger<'m, '_, '_> {
    fn run(&mut self) {
        while !self.scheduler.has_stopped() {
            if self.scheduler.wants_standstill() {
                let checker = self.outbox.checker();
                self.scheduler.standstill(self.engine, self.waiting_lines(&checker), || self.save(&checker));
            }
            if let Some(first) = self.inputs.iter().position(|input| input.is_wanting(self.news)) {
                (first..if self.is_finished { self.inputs.len() } else { first + 1 }).for_each(|at| self.refill(at));
                continue;
            }
            let failed = self.inputs.iter().position(|it| it.queue.ready.is_empty() && matches!(it.end, Some(Err(_))));
            if failed.is_none() && self.merge() {
                self.check(self.reached);
                continue;
            }
            self.check(i64::MAX);
            let ticket = self.outbox.checker().ticket;
            if let Some(Input { end, trace, .. }) = failed.map(|number| &mut self.inputs[number]) {
                return end
                    .take()
                    .and_then(Result::err)
                    .into_iter()
                    .for_each(|error| self.scheduler.fail((ticket, *trace), error));
            } else if self.inputs.iter().all(|input| input.end.is_some()) {
                return;
            } else if self.inputs.iter().any(|input| input.end.is_some() && input.withheld().is_some()) {
                // A suspended log keeps the others waiting until the next check. What a pipe has must be saved for that.
                match self.inputs.iter().position(|input| input.end.is_none()).filter(|_| !self.is_finished) {
                    Some(number) => self.read(number),
                    None => return,
                }
                self.scheduler.pause();
                continue;
            }
            self.wait();
        }
    }

    /// All logs are silent. A record may still come for as long as `reorder` allows.
    fn wait(&mut self) {
        let window = self.inputs.iter().filter_map(|input| input.schema.reorder).max().unwrap_or(0);
        let length = self.inputs.iter().map(|input| input.last_heard.elapsed()).min().unwrap_or_default();
        let length = length.saturating_sub(Duration::from_nanos(window as u64));
        let (mut checker, reached) = (self.outbox.checker(), self.reached.saturating_add(length.as_nanos() as i64));
        self.scheduler.silence(checker.ticket, self.engine, length, Some(reached));
        (checker.ticket, self.news) = (checker.ticket + 1, self.news + 1);
    }

    /// Asks a log for more, until it has a record ready, is silent or has ended.
    fn refill(&mut self, number: usize) {
        while self.inputs[number].is_wanting(self.news) && !self.scheduler.has_stopped() {
            self.read(number);
            if self.inputs[number].is_wanting(self.news) {
                // While records only pile up, the sink must still be able to end the check for lack of memory.
                let _idle = self.outbox.checker();
                self.scheduler.pause();
            }
        }
    }

    fn read(&mut self, number: usize) {
        let (is_alone, input) = (self.inputs.len() == 1, &mut self.inputs[number]);
        let Fetched { trace, calendar, next, .. } = self.fetcher.next(self.logs, number);
        input.trace = trace;
        let is_silent = matches!(next, Ok(Batch::Silence));
        // Falling silent takes a while, in which the others may have had records.
        self.news += u64::from(!is_silent || input.silent_since.is_none());
        input.silent_since = is_silent.then_some(self.news);
        let refusal = |message: &str| Err(ReadError { lines_ahead: 0, message: message.into() });
        let end = match next {
            Ok(Batch::Silence) => return input.queue.settle(input.last_heard.elapsed().as_nanos() as i64),
            Ok(Batch::Records(mut records)) => {
                let ((events, chunk, format), source) = (records.parts(), input.schema.number);
                let line = self.scheduler.sequencer().count(trace, source, &events.counts(), format, chunk.text());
                self.scheduler.quote(line, chunk);
                self.enqueue(number, (*records, line), calendar, None);
                let Some(conflict) = self.scheduler.sequencer().zones.conflict(true).filter(|_| !is_alone) else {
                    return;
                };
                self.inputs[number].queue = Queue::new(None);
                refusal(conflict)
            }
            Ok(Batch::Suspended(suspension)) => {
                (input.end, input.suspension) = (Some(Ok(())), Some(suspension));
                return input.queue.settle(suspension.quiet.as_nanos().try_into().unwrap_or(i64::MAX - 1));
            }
            Ok(Batch::End) if input.has_records && input.calendar.is_none() && !is_alone => refusal(
                "no record of this trace has a readable stamp, so it cannot be merged; `tracemon events` shows why",
            ),
            Ok(Batch::End) => Ok(()),
            Err(error) => Err(error),
        };
        self.inputs[number].end = Some(end);
        self.inputs[number].queue.settle(i64::MAX);
    }

    /// Ends the log with this `number`, if its record at `from` is its first and its year may be wrong: that comes from
    /// its file's date, and the logs with years have nothing after it. Returns whether it has.
    #[cold]
    fn refuse_late_start(&mut self, number: usize, from: i64) -> bool {
        let dated = || self.inputs.iter().filter(|input| input.calendar.is_some() && input.guessed_start.is_none());
        let is_refused = self.inputs[number].guessed_start == Some(from)
            && dated().next().is_some()
            && dated().all(|input| input.queue.records().next().is_none());
        if is_refused {
            let message = "this trace has no years, and its file's date makes it start over half a year after the others end; \
                           if the file is a copy, set its date, as with `touch -d 2026-03-02 FILE`";
            let input = &mut self.inputs[number];
            (input.queue, input.end) =
                (Queue::new(None), Some(Err(ReadError { lines_ahead: 0, message: message.into() })));
        }
        is_refused
    }

    /// Puts the records of a batch into their log's queue; or `only` those that a [saved chunk](super::saved::SavedChunk)
    /// names. `fresh` is its file's calendar.
    fn enqueue(
        &mut self,
        number: usize,
        (mut records, first_line): (Owned<'m>, u64),
        fresh: Calendar,
        only: Option<&[(u32, u32)]>,
    ) {
        let (is_alone, input) = (self.inputs.len() == 1, &mut self.inputs[number]);
        let (start, batch) = ((input.position(), first_line, self.batches), self.outbox.number());
        self.starts.resize(self.starts.len().max(batch + 1), start);
        (self.starts[batch], self.batches) = (start, self.batches + 1);
        let ((events, _, format), schema) = (records.parts(), input.schema);
        (input.last_heard, input.has_records) = (Instant::now(), input.has_records || events.counts().records > 0);
        let first_stamp = || (0..events.len()).map(|at| events.item(at).stamp).find(|&stamp| stamp != NO_STAMP);
        let has_sources = self.calendars.len() > 1;
        let fresh = if has_sources { fresh.with_real_years() } else { fresh };
        if let Some(stamp) = input.calendar.is_none().then(first_stamp).flatten() {
            let (is_made_up, other) = (fresh.makes_dates_up(), year_of(&self.calendars, self.scheduler));
            let mut own = if is_made_up { fresh.for_order() } else { fresh.near(other) };
            input.guessed_start = Some(own.advance(stamp)).filter(|_| has_sources && Calendar::lacks_year(stamp));
            let first = self.calendars[schema.number].get_or_insert_with(|| own.clone());
            input.calendar = Some(if is_made_up { first.clone() } else { own });
        } else if input.calendar.is_none() && fresh.is_needed() && !fresh.makes_dates_up() {
            // Its records have no stamps yet, but may have other times.
            events.place(&mut { fresh });
        }
        // Made-up dates depend on all logs, so the sequencer settles those.
        let mut calendar = input.calendar.as_mut().filter(|calendar| calendar.is_needed());
        calendar.take_if(|calendar| !calendar.makes_dates_up()).into_iter().for_each(|calendar| events.place(calendar));
        events.all_items(&mut self.items);
        let (counts, items, has_time_points) = (events.counts(), &self.items[..], format.has_time_points());
        // With no other log to wait for, a time point is over as soon as it ends.
        let counts_points = has_time_points && is_alone && schema.reorder.is_none();
        let (mut interval, mut widest) = (input.interval, self.widest);
        let record = |((item, &precision), position): ((&Item<()>, &i64), u32)| {
            if item.stamp != NO_STAMP && !counts_points {
                interval.from = calendar.as_mut().map_or(item.stamp, |calendar| calendar.advance(item.stamp));
                interval.until = interval.from.saturating_add(if is_alone && !has_time_points { 0 } else { precision });
                widest = widest.max(precision);
            }
            let has_problem = || counts.problems.binary_search_by_key(&(position as usize), |it| it.0).is_ok();
            if has_time_points && item.event.is_none() && !has_problem() {
                interval.point = interval.point.checked_add(1).unwrap_or(1);
                if counts_points {
                    (interval.from, interval.until, widest) = (interval.from + 1, interval.from + 2, 1);
                }
            }
            // Only events are concurrent with others.
            let interval =
                Interval { until: if item.event.is_some() { interval.until } else { interval.from }, ..interval };
            let line = first_line + u64::from(item.line);
            Merged { line, stamp: item.stamp, interval, reached: 0, batch: batch as u32, position, problem: None }
        };
        let mut all = input.queue.buffer(items.len());
        all.extend(items.iter().zip(&counts.precisions[..items.len()]).zip(0..items.len() as u32).map(record));
        (input.interval, self.widest) = (interval, widest);
        counts.problems.iter().for_each(|(position, problem)| all[*position].problem = Some(problem.clone()));
        if let Some(only) = only {
            all.retain(|record| only.binary_search(&resume::identity(events, record.position as usize)).is_ok());
        }
        let passed_over = items.len() - all.len();
        input.queue.extend(all, |record| items[record.position as usize].event.is_some());
        if records.pass_over(passed_over) {
            self.outbox.next.batches.push((batch, records));
        } else {
            self.outbox.next.freed.push(batch);
        }
    }

    /// Moves records from the queues until one of those is empty, or a batch is full. Returns whether there were any.
    fn merge(&mut self) -> bool {
        let mut heads = Tournament::new(self.inputs.iter().map(|input| Some(input.queue.ready.front()?.interval.from)));
        // What a silent or suspended log still holds must not be overtaken.
        let withheld = self.inputs.iter().enumerate().filter_map(|(at, input)| Some((input.withheld()?, at))).min();
        let (mut count, mut first) = (0, heads.first());
        while let Some((from, number)) = first.filter(|first| withheld.is_none_or(|withheld| *first < withheld)) {
            let is_long_after = self.reached != i64::MIN && from.saturating_sub(self.reached) > 183 * DAY;
            if is_long_after && self.refuse_late_start(number, from) {
                return true;
            }
            let ready = &mut self.inputs[number].queue.ready;
            self.reached = self.reached.max(from);
            let (Some(record), merged) = (ready.front_mut(), &mut self.outbox.next.records) else { break };
            // It is made in its place, since to copy it takes longer than that.
            merged.extend(once_with(|| Merged { reached: self.reached, problem: record.problem.take(), ..*record }));
            ready.pop_front();
            // The checking thread has had this memory last.
            prefetch(merged.as_ptr().wrapping_add(merged.len() + 16));
            count += 1;
            // The processor cannot follow many queues by itself.
            ready.get(2).into_iter().for_each(|coming| prefetch(coming));
            if ready.is_empty() && self.is_finished {
                self.refill(number);
            }
            let Some(next) = self.inputs[number].queue.ready.front().filter(|_| count < BATCH) else {
                return true;
            };
            first = Some(heads.set(number, next.interval.from));
        }
        count > 0
    }

    /// Has the merged records checked whose intervals end by `reached`, so that their concurrent records are known.
    fn check(&mut self, reached: i64) {
        let makes_dates_up = self.inputs.iter().flat_map(|input| &input.calendar).any(Calendar::makes_dates_up);
        let progress = Progress { reached, widest: self.widest, makes_dates_up };
        self.outbox.send(Some(progress), &mut || self.fetcher.read_ahead(self.logs));
    }
}
