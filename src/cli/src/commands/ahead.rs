//! Checks small traces side by side, and keeps what each has to say until its turn.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use quick_junit::TestSuite;

use super::logs::{Log, SMALL};
use super::{Failure, Out, Status};
use crate::style;

/// The most checks that are run before the first of them is printed; and about the most bytes that they may print.
const MOST: usize = 2048;
const MOST_BYTES: usize = 4 << 20;

struct Checked {
    result: Result<Status, Failure>,
    suites: Vec<TestSuite>,
    output: Vec<u8>,
    asides: String,
}

pub struct Ahead<'a> {
    /// The logs whose turn has not come. Each is a check of its own.
    coming: &'a [Log<'a>],
    done: VecDeque<Checked>,
    threads: usize,
}

fn is_small(log: &Log) -> bool {
    let len =
        |path: &&std::path::Path| path.metadata().ok().filter(|it| it.is_file() && *path != "-").map(|it| it.len());
    log.1.iter().map(len).sum::<Option<u64>>().is_some_and(|len| len <= SMALL)
}

impl<'a> Ahead<'a> {
    pub fn new(coming: &'a [Log<'a>], threads: usize) -> Self {
        Self { coming, done: VecDeque::new(), threads }
    }

    /// Does what `check` would do for the next log.
    pub fn next(
        &mut self,
        suites: &mut Vec<TestSuite>,
        out: Out,
        check: impl Fn(&[Log], &mut Vec<TestSuite>, Out) -> Result<Status, Failure> + Sync,
    ) -> Result<Status, Failure> {
        if self.done.is_empty() && self.coming.get(..2).is_some_and(|next| next.iter().all(is_small)) {
            self.done = self.check_all(&self.coming[..self.coming.len().min(MOST)], &check);
        }
        let log = self.coming.split_off(..1).expect("a log for each call");
        let Some(Checked { result, suites: own, output, asides }) = self.done.pop_front() else {
            return check(log, suites, out);
        };
        suites.extend(own);
        let flushed = if asides.is_empty() { Ok(()) } else { out.flush() };
        asides.strip_suffix('\n').into_iter().for_each(style::aside);
        let written = flushed.and_then(|()| out.write_all(&output));
        let status = result?;
        status.after(written)
    }

    /// The results of the `logs` up to the first that is not small, or until they have printed much.
    fn check_all(
        &self,
        logs: &[Log],
        check: &(impl Fn(&[Log], &mut Vec<TestSuite>, Out) -> Result<Status, Failure> + Sync),
    ) -> VecDeque<Checked> {
        let (next, end, bytes) = (AtomicUsize::new(0), AtomicUsize::new(logs.len()), AtomicUsize::new(0));
        let one = |number: usize| {
            let (mut suites, mut output) = (Vec::new(), Vec::new());
            let (result, asides) = style::holding_asides(|| check(&logs[number..=number], &mut suites, &mut output));
            if bytes.fetch_add(output.len() + asides.len(), Relaxed) > MOST_BYTES {
                end.fetch_min(number + 1, Relaxed);
            }
            (number, Checked { result, suites, output, asides })
        };
        let is_wanted = |&at: &usize| {
            if at < end.load(Relaxed) && !is_small(&logs[at]) {
                end.fetch_min(at, Relaxed);
            }
            at < end.load(Relaxed)
        };
        let numbers = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(is_wanted);
        let work = || numbers().map(one).collect::<Vec<_>>();
        let mut all = std::thread::scope(|scope| {
            // A thread that cannot be started only costs speed.
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
            let others: Vec<_> = (1..self.threads.min(logs.len())).filter_map(start).collect();
            let mut all = work();
            all.extend(others.into_iter().flat_map(|thread| thread.join().expect("no check panics")));
            all
        });
        all.sort_by_key(|each| each.0);
        all.into_iter().take(end.into_inner()).map(|each| each.1).collect()
    }
}
