//! A check that goes on from a saved state: that of `--state`, or its own after a reload or when a glob has a new log.
//!
//! It runs in legs. Each opens the logs at their saved places, and ends with the next state.

mod logs;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use logs::Given;
use tracemon_compiler::Program;
use tracemon_runtime::Compiled;
use tracemon_runtime::check::{Extras, Saved, Summary};
use tracemon_runtime::rules::Violation;

use super::state::{State, StateFile};
use super::{Arguments, Rules, Watchers, status};
use crate::commands::interrupt::{HUNG_UP, note_hang_ups};
use crate::commands::load::Monitor;
use crate::commands::logs::{INTERRUPTED, Opened};
use crate::commands::{Failure, Out, Status};
use crate::input::{Ending, Pipe, Trace};
use crate::report::totals::Totals;
use crate::report::{Keeper, Output, Reporter, junit};
use crate::style::{self, Plain};

/// The state is saved no more often than this, and in a twentieth of all time.
const SAVE_PERIOD: Duration = Duration::from_secs(2);
const SAVE_SHARE: u32 = 20;
const GLOB_PERIOD: Duration = Duration::from_millis(500);

/// A glob has matched a new log.
static HAS_NEW_LOG: AtomicBool = AtomicBool::new(false);

fn needs_next_leg() -> bool {
    (HUNG_UP.load(Relaxed) || HAS_NEW_LOG.load(Relaxed)) && !INTERRUPTED.load(Relaxed)
}

/// When the legs of a followed log end. `last` is for Ctrl-C.
fn ending(last: Ending) -> Ending {
    match needs_next_leg() {
        true => Ending::Suspend,
        false if INTERRUPTED.load(Relaxed) => last,
        false => Ending::NotYet,
    }
}

struct Session<'a> {
    arguments: &'a Arguments,
    file: Option<StateFile>,
    /// As it was when the leg began, but without what the check has taken.
    state: State,
    pipes: HashMap<PathBuf, Option<Pipe>>,
    /// The last save has failed, and that has been said.
    is_failing: bool,
    /// See [`Keeper::stop_saving`].
    has_stopped_saving: bool,
}

impl Session<'_> {
    /// The state in which the logs stand where `traces` do, after the check that has this summary.
    fn after(&self, traces: &[Trace], check: Saved, summary: &Summary) -> State {
        let mut state = State { check, ..self.state.clone() };
        for (log, trace) in state.logs.iter_mut().zip(traces) {
            log.place = trace.followed.as_ref().map(|log| log.lock().place()).or(log.place.take());
        }
        state
            .rules
            .iter_mut()
            .zip(&summary.tallies)
            .for_each(|(rule, tally)| rule.iter_mut().for_each(|it| it.violations += tally.violations));
        state
    }

    /// Returns whether it is saved.
    fn save(&mut self, state: &State) -> bool {
        if self.has_stopped_saving {
            return false;
        }
        let saved = self.file.as_mut().map_or(Ok(()), |file| file.save(state));
        if let (false, Err(message)) = (std::mem::replace(&mut self.is_failing, saved.is_err()), saved) {
            style::error(message);
        }
        !self.is_failing
    }
}

/// Watches over one leg.
struct Leg<'l, 'a> {
    session: &'l mut Session<'a>,
    program: &'l Program,
    traces: &'l [Trace],
    /// It counts the bytes that have been read.
    progress: ProgressBar,
    /// Those bytes and the findings, at the last save and now.
    saved_at: Option<(u64, u64)>,
    asked_at: ((u64, u64), Instant),
    next_save: Instant,
    next_glob: Instant,
    /// The absolute paths of the logs that are being read.
    paths: Vec<String>,
}

impl Keeper for Leg<'_, '_> {
    fn withholds(&self, violation: &Violation) -> bool {
        let rule = violation.site.rule as usize;
        let afresh = self.session.state.rules[rule].as_ref().and_then(|rule| rule.afresh);
        afresh.is_some_and(|afresh| afresh.explains(&self.program.rules[rule], violation))
    }

    fn wants_state(&mut self, found: u64, can_save: bool) -> bool {
        let (arguments, now) = (self.session.arguments, Instant::now());
        if arguments.logs.follow && now >= self.next_glob && arguments.has_pattern() {
            // A file that cannot be told apart yet, as an empty one, is tried again.
            let is_new = |log: &Given| !self.paths.contains(&log.absolute());
            HAS_NEW_LOG.fetch_or(arguments.given(self.program).is_ok_and(|given| given.iter().any(is_new)), Relaxed);
            self.next_glob = Instant::now() + GLOB_PERIOD.max(now.elapsed() * SAVE_SHARE);
        }
        self.asked_at = ((self.progress.position(), found), now);
        let can_save = can_save && self.session.file.is_some() && !self.session.has_stopped_saving;
        can_save && now >= self.next_save && Some(self.asked_at.0) != self.saved_at
    }

    fn save(&mut self, mut so_far: Summary) {
        let Some(check) = so_far.saved.take() else { return };
        if self.session.save(&self.session.after(self.traces, check, &so_far)) {
            self.saved_at = Some(self.asked_at.0);
        }
        self.next_save = Instant::now() + SAVE_PERIOD.max(self.asked_at.1.elapsed() * SAVE_SHARE);
    }

    fn stop_saving(&mut self) {
        self.session.has_stopped_saving = self.session.file.is_some();
    }
}

pub fn run(
    arguments: &Arguments,
    mut loaded: (Monitor, Vec<bool>),
    compiled: &'static [Compiled],
    watchers: Watchers,
    out: Out,
) -> Result<Status, Failure> {
    if arguments.report.is_some() {
        return Err(String::from("`--report` needs all logs from the start; let the shell expand the pattern").into());
    }
    let (file, state) = arguments.state.as_deref().map(StateFile::open).transpose()?.unzip();
    let mut session = Session {
        arguments,
        file,
        state: state.unwrap_or_default(),
        pipes: HashMap::new(),
        is_failing: false,
        has_stopped_saving: false,
    };
    arguments.logs.start()?;
    if arguments.logs.follow && session.file.is_some() {
        note_hang_ups();
    }
    let Some(mut given) = arguments.await_logs(&loaded)? else { return Ok(Status::NothingRead) };
    let (mut totals, mut suites) = (Totals::default(), Vec::new());
    loop {
        let (program, rules) = (&loaded.0.program, Rules { watchers, ..Rules::new(&loaded.0, &loaded.1) });
        session.state.adopt(program, &loaded.1);
        let paths = given.iter().map(Given::absolute).collect();
        let Opened { traces, streams, progress, is_live } = session.open(program, given)?;
        let extras = Extras { resume: Some(std::mem::take(&mut session.state.check)), ..Extras::default() };
        let earlier: Vec<u64> =
            session.state.rules.iter().map(|rule| rule.as_ref().map_or(0, |it| it.violations)).collect();

        let (subject, now) = (arguments.subject(&rules, &traces, is_live), Instant::now());
        let mut leg = Leg {
            session: &mut session,
            program,
            traces: &traces,
            progress: progress.clone(),
            saved_at: None,
            asked_at: ((0, 0), now),
            next_save: if arguments.logs.follow { now } else { now + SAVE_PERIOD },
            next_glob: now,
            paths,
        };
        let mut reporter = Reporter::new(subject, arguments.output, out, &mut suites, progress);
        reporter.keeper = Some(&mut leg);
        let mut summary = arguments.judge(&rules, subject, streams, &mut reporter, extras);
        let (is_written, mut check, own) = (reporter.close(&mut summary), summary.saved.take(), summary.clone());
        totals.add(program, &summary);

        if let Some(check) = check.take_if(|_| is_written && needs_next_leg()) {
            drop(reporter);
            let state = session.after(&traces, check, &own);
            // JUnit writes its violations only at the end.
            (arguments.output != Output::Junit).then(|| session.save(&state));
            session.state = state;
            drop(rules);
            HAS_NEW_LOG.store(false, Relaxed);
            if HUNG_UP.swap(false, Relaxed) {
                reload(arguments, compiled, &mut loaded);
            }
            given = arguments.given(&loaded.0.program)?;
            continue;
        }
        totals.write_into(program, &mut summary);
        for ((tally, own), earlier) in summary.tallies.iter_mut().zip(&own.tallies).zip(earlier) {
            tally.earlier = (earlier + own.violations).saturating_sub(tally.violations);
        }
        note_unjudged(&traces, check.as_ref().filter(|_| !arguments.logs.follow));
        let mut written = reporter.sum_up(&mut summary);
        if arguments.output == Output::Junit {
            written = written.and_then(|()| junit::write(suites, out)).and_then(|()| out.flush());
        }
        let has_violations = totals.rules.values().any(|tally| tally.violations > 0);
        let status =
            status(&subject, &summary).max(if has_violations { Status::Violated } else { Status::NothingShown });
        status.after(written)?;
        if session.has_stopped_saving {
            style::aside(format_args!(
                "note: the state stays before the faulty header, so each run has this error until you mend its cause or remove the state"
            ));
        }
        let is_saved = check.is_none_or(|check| session.save(&session.after(&traces, check, &own)));
        return Ok(if is_saved { status } else { Status::NotJudged });
    }
}

/// Takes the rule file as it is now, unless it cannot be used.
fn reload(arguments: &Arguments, compiled: &'static [Compiled], loaded: &mut (Monitor, Vec<bool>)) {
    let usable = arguments.load(compiled).and_then(|(monitor, chosen)| {
        arguments.logs.paths(&monitor.program, &arguments.traces, &chosen).map(|_| (monitor, chosen))
    });
    match usable {
        Ok(new) => {
            *loaded = new;
            style::aside(format_args!("note: {} is reloaded", Plain(arguments.file.display())));
        }
        Err(failure) => {
            failure.report();
            style::warning(format_args!("{} is not reloaded; the old rules go on", arguments.file.display()));
        }
    }
}

/// Says which logs end in text that only the next run can judge.
fn note_unjudged(traces: &[Trace], check: Option<&Saved>) {
    for (trace, log) in traces.iter().zip(check.into_iter().flat_map(|check| &check.logs)) {
        if trace.followed.as_ref().is_some_and(|file| file.lock().has_half_line() || log.reader.has_carry()) {
            style::aside(format_args!(
                "note: the last record of {} may not be whole yet, and is left for the next run",
                Plain(&trace.name)
            ));
        }
    }
}
