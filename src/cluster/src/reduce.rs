//! Checks the blocks of one shard of one log.

use std::iter::Peekable;

use serde::{Deserialize, Serialize};
use tracemon_interpreter::SingleRule;
use tracemon_runtime::check::Summary;
use tracemon_runtime::check::cluster::{Placed, Shard, check_shard};
use tracemon_runtime::read::{Arena, Calendar, ReadError};
use tracemon_runtime::rules::Line;

use crate::Plan;
use crate::block::{Block, Ending, Entries, Entry, Origin};
use crate::wire::{self, Damaged, Finding, SummaryDef};

/// The most findings that travel together.
const BATCH: usize = 1024;

/// Where a range starts in its log.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Start {
    pub range: usize,
    pub item: u64,
    #[serde(with = "wire::line")]
    pub line: Line,
}

/// What one shard has counted in one log.
#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub log: usize,
    pub shard: usize,
    #[serde(with = "SummaryDef")]
    pub summary: Summary,
    /// How many ranges it has had in full.
    pub ranges: usize,
    /// Only the first shard fills these in.
    pub starts: Vec<Start>,
    /// The ranges that end within a record. If there are any, the rest of the result is void.
    pub wrong_cuts: Vec<usize>,
}

/// Some of the violations of one shard in one log, or some of its errors.
#[derive(Serialize, Deserialize)]
pub struct Findings {
    pub log: usize,
    pub shard: usize,
    /// How many violations, or errors, the shard has found in this log before these.
    pub before: u64,
    pub all: Vec<Finding>,
}

/// What the caller knows of a log and of the machine.
pub struct Host<'h> {
    /// How many files a log has, and the calendar of its first.
    pub log: &'h dyn Fn(usize) -> (usize, Calendar),
    /// It is asked after each block, and an error ends the step.
    pub check_memory: fn() -> Result<(), String>,
    pub emit: &'h (dyn Fn(&Findings) + Sync),
}

/// Takes the next of `blocks`, and those after it that have the same shard and log. They are sorted by shard, range and
/// piece. `None` if there are no more.
pub fn next_log(
    plan: &Plan,
    host: &Host,
    blocks: &mut Peekable<impl Iterator<Item = Vec<u8>>>,
) -> Result<Option<Totals>, String> {
    let Some(first) = blocks.peek() else { return Ok(None) };
    let Block { shard: number, origin: Origin { log, .. }, .. } = wire::decode(first)?;
    let is_own =
        |bytes: &Vec<u8>| wire::decode(bytes).is_ok_and(|it: Block| (it.shard, it.origin.log) == (number, log));
    let ((traces, calendar), emit) = ((host.log)(log), host.emit);
    let mut progress =
        Progress { plan, log, number, items: 1, next: None, ranges: 0, starts: vec![], wrong_cuts: vec![] };

    let mut batches = [(); 2].map(|()| Findings { log, shard: number, before: 0, all: Vec::new() });
    let mut add = |placed: Placed| {
        let batch = &mut batches[usize::from(placed.found.is_err())];
        batch.all.push(Finding(placed));
        if batch.all.len() == BATCH {
            emit(batch);
            batch.before += BATCH as u64;
            batch.all.clear();
        }
    };
    let summary = check_shard(
        plan.terms,
        (traces, calendar, number == 0),
        &mut add,
        |rule, cx| {
            plan.home(rule, log).is_none_or(|home| home == number).then(|| SingleRule::new(plan.program, rule, cx))
        },
        |shard| {
            let mut failure = None;
            while let Some(bytes) = blocks.next_if(is_own) {
                if failure.is_none() {
                    failure = progress.take(wire::decode(&bytes)?, shard)?;
                    (host.check_memory)()?;
                }
            }
            Ok::<_, String>(failure)
        },
    )?;
    batches.iter().filter(|batch| !batch.all.is_empty()).for_each(emit);
    let Progress { ranges, starts, wrong_cuts, .. } = progress;
    Ok(Some(Totals { log, shard: number, summary, ranges, starts, wrong_cuts }))
}

struct Progress<'p> {
    plan: &'p Plan<'p>,
    log: usize,
    number: usize,
    /// The number of the next item.
    items: u64,
    /// The range and the piece that must come next.
    next: Option<(usize, usize)>,
    ranges: usize,
    starts: Vec<Start>,
    wrong_cuts: Vec<usize>,
}

impl Progress<'_> {
    /// Returns why the rest of the log cannot be read, if the block says so.
    fn take(&mut self, block: Block, shard: &mut Shard<SingleRule>) -> Result<Option<ReadError>, Damaged> {
        let (range, piece) = (block.origin.range, block.piece);
        let next = if block.ending == Ending::More { (range, piece + 1) } else { (range + 1, 0) };
        if self.next.replace(next).unwrap_or((range, 0)) != (range, piece) {
            return Err(Damaged);
        }
        let line = shard.count(block.origin.trace, block.line_feeds.into(), &block.contents);
        self.starts.extend((piece == 0 && self.number == 0).then_some(Start { range, item: self.items, line }));
        self.ranges += usize::from(block.ending != Ending::More);
        self.check(&block, line, shard)?;
        self.items += u64::from(block.items);
        match block.ending {
            Ending::Failure(lines_ahead, message) => return Ok(Some(ReadError { lines_ahead, message })),
            Ending::WrongCut => self.wrong_cuts.push(range),
            Ending::More | Ending::Done => {}
        }
        Ok(None)
    }

    /// Takes the shard through the block's stamps and events, in the order of their records.
    fn check(&self, block: &Block, first_line: Line, shard: &mut Shard<SingleRule>) -> Result<(), Damaged> {
        let (mut stamps, mut events) =
            (Entries::new(&self.plan.layout, block.stamps), Entries::new(&self.plan.layout, block.events));
        let (mut problems, mut rules) = (block.problems.iter().peekable(), Vec::new());
        let arrive = |shard: &mut Shard<_>, Entry { item, line, stamp, kind }| {
            shard.arrive(self.items + u64::from(item), first_line.after(line.into()), stamp, kind);
        };
        let (mut next_stamp, mut arena) = (stamps.entry()?, Arena::new());
        loop {
            let own = events.entry()?;
            while let Some(other) = next_stamp.filter(|other| own.is_none_or(|own| other.item <= own.item)) {
                if own.is_none_or(|own| other.item < own.item) {
                    arrive(shard, other);
                }
                if let Some(problem) = problems.next_if(|problem| problem.item == other.item) {
                    shard.refuse(problem.affects.clone(), problem.message.clone());
                }
                next_stamp = stamps.entry()?;
            }
            let Some(own) = own else { return Ok(()) };
            arena.reset();
            let event = events.event(&arena)?;
            arrive(shard, own);
            let rules = match self.plan.listeners(event.kind) {
                // Nothing else can have sent it here.
                only @ [_] => only,
                _ => {
                    let routes = self.plan.route(&event, self.log, own.line);
                    rules.clear();
                    rules.extend(routes.filter(|route| route.1 == self.number).map(|route| route.0));
                    &rules
                }
            };
            shard.step(&self.plan.shapes, event, rules);
        }
    }
}
