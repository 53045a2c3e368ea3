//! The logs of a session: which ones the arguments name, which of the state's they are, and how a leg opens them.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indicatif::ProgressBar;
use tracemon_compiler::Program;
use tracemon_runtime::read::{Silence, Suspension};

use super::{GLOB_PERIOD, Session, ending};
use crate::commands::Failure;
use crate::commands::check::Arguments;
use crate::commands::check::state::StateLog;
use crate::commands::load::Monitor;
use crate::commands::logs::{INTERRUPTED, Opened, announce_wait};
use crate::input::{Ending, Place, Start, Stream, Trace, cannot_read, rotation};
use crate::style;

/// A log that the arguments name.
pub(super) struct Given {
    source: usize,
    path: PathBuf,
    files: Vec<PathBuf>,
}

impl Given {
    pub(super) fn absolute(&self) -> String {
        Self::absolute_of(&self.path)
    }

    fn absolute_of(path: &Path) -> String {
        std::path::absolute(path).ok().filter(|_| path != "-").unwrap_or(path.into()).display().to_string()
    }
}

impl Arguments {
    pub(super) fn given(&self, program: &Program) -> Result<Vec<Given>, Failure> {
        let mut paths = vec![Vec::new(); program.outline.sources.len()];
        for trace in self.logs.expanded(program, &self.traces)? {
            let (schema, path) = self.logs.reading.source_of(program, &trace)?;
            paths[schema.number].push(path);
        }
        let each = paths
            .iter()
            .enumerate()
            .flat_map(|(source, paths)| rotation::logs(paths).into_iter().map(move |it| (source, it)));
        let given = |(source, files): (usize, Vec<&Path>)| Given {
            source,
            path: rotation::log_of(&files),
            files: files.into_iter().map(PathBuf::from).collect(),
        };
        let mut all: Vec<Given> = each.map(given).collect();
        // The order of the logs decides between equal stamps, so it must not be that of the arguments.
        all.sort_by(|a, b| (a.source, a.path.file_name(), &a.path).cmp(&(b.source, b.path.file_name(), &b.path)));
        all.dedup_by(|a, b| (a.source, &a.path) == (b.source, &b.path));
        Ok(all)
    }

    /// The logs, once every source that is needed has one. `None` at Ctrl-C.
    pub(super) fn await_logs(&self, (monitor, chosen): &(Monitor, Vec<bool>)) -> Result<Option<Vec<Given>>, Failure> {
        for turn in (0..).take_while(|_| !INTERRUPTED.load(Relaxed)) {
            let given = self.given(&monitor.program)?;
            match crate::commands::sources::refuse_missing(&monitor.program, chosen, |at| {
                given.iter().any(|it| it.source == at)
            }) {
                Ok(()) if !given.is_empty() => return Ok(Some(given)),
                Err(refusal) if !self.logs.follow || !self.has_pattern() => return Err(refusal.into()),
                _ if turn == 0 => style::aside("note: waiting for a file that matches"),
                _ => std::thread::sleep(GLOB_PERIOD / 10),
            }
        }
        Ok(None)
    }
}

/// The stream of a log that is not read in this leg.
const DORMANT: Silence = Silence::Suspended(Suspension { quiet: Duration::MAX, has_more: false });

impl Session<'_> {
    /// Gives each log its place among those of the state, and returns for each of those the one that it is.
    fn match_logs(&mut self, program: &Program, given: Vec<Given>) -> Result<Vec<Option<Given>>, String> {
        let (arguments, logs, sources) = (self.arguments, &mut self.state.logs, &program.outline.sources);
        let merges = arguments.logs.merge || !sources[0].name.is_empty() || arguments.has_pattern();
        let is_only = logs.len() == 1 && given.len() == 1 && !arguments.has_pattern() && !arguments.logs.merge;
        let mut matched: Vec<Option<Given>> = logs.iter().map(|_| None).collect();
        for log in given {
            let (source, name, path) =
                (sources[log.source].name.clone(), log.path.display().to_string(), log.absolute());
            let find = |fits: &dyn Fn(&StateLog) -> bool| {
                logs.iter().zip(&matched).position(|(it, taken)| it.source == source && taken.is_none() && fits(it))
            };
            // A log that has been moved is told by its text.
            let at = find(&|it| it.path == path).or(find(&|it| it.name == name || is_only)).unwrap_or(logs.len());
            let place = logs.get_mut(at).and_then(|it| it.place.take());
            logs.splice(at..logs.len().min(at + 1), [StateLog { source, name, path, place }]);
            matched.splice(at..matched.len().min(at + 1), [Some(log)]);
        }
        Err(match logs.len() {
            ..2 => return Ok(matched),
            _ if !merges => format!(
                "a state is that of one trace, but here are {} and {}; add `--merge`, or give each its own state",
                logs[0].name, logs[1].name
            ),
            _ if !program.outline.has_stamps && !arguments.logs.reading.is_monpoly() => {
                format!(
                    "{} and {} are merged by their stamps, but no event has a `time` field",
                    logs[0].name, logs[1].name
                )
            }
            65_536.. => "at most 65,535 logs can be checked as one trace".into(),
            _ => return Ok(matched),
        })
    }

    pub(super) fn open(&mut self, program: &Program, given: Vec<Given>) -> Result<Opened, String> {
        let (matched, follows, progress) =
            (self.match_logs(program, given)?, self.arguments.logs.follow, ProgressBar::hidden());
        let ending: fn() -> Ending = match (follows, &self.file) {
            (false, _) => || Ending::SuspendAtEnd,
            (true, Some(_)) => || ending(Ending::Suspend),
            (true, None) => || ending(Ending::Finish),
        };
        let (mut traces, mut streams, mut is_live) = (Vec::new(), Vec::<Stream>::new(), follows);
        self.state.check.logs.resize_with(matched.len(), Default::default);
        for ((log, saved), given) in self.state.logs.iter_mut().zip(&mut self.state.check.logs).zip(matched) {
            let source = program.outline.sources.iter().position(|schema| schema.name == log.source);
            // A log that a glob no longer matches may have been rotated, and must be finished.
            let is_open = self.arguments.has_pattern() && log.place.as_ref().is_some_and(Place::has_open_file);
            let (is_given, path) = (
                given.is_some(),
                if Given::absolute_of(log.name.as_ref()) == log.path { &log.name } else { &log.path },
            );
            let left = source.filter(|_| is_open).map(|source| Given { source, path: path.into(), files: Vec::new() });
            let Some(Given { source, path, files }) = given.or(left) else {
                source.is_none().then(|| saved.reader = Default::default());
                traces.push(Trace::dormant(&log.name, source.unwrap_or(0), log.place.as_ref()));
                streams.push(Box::new(DORMANT));
                continue;
            };
            let (schema, files) =
                (&program.outline.sources[source], files.iter().map(PathBuf::as_path).collect::<Vec<_>>());
            let is_pipe = path == *"-" || path.metadata().is_ok_and(|file| !file.is_file());
            // What an earlier process had of a pipe does not go on in this one's.
            if is_pipe == log.place.is_some() || is_pipe && !self.pipes.contains_key(&path) {
                saved.reader = Default::default();
            }
            let start = log.place.take().map_or(Start::Files(&files), Start::Place);
            let (mut trace, stream) = match is_pipe && !follows {
                true => Trace::open(&path, schema, &progress)?,
                false => Trace::follow(&path, schema, start, self.pipes.entry(path.clone()).or_default())?,
            };
            if !follows && is_given && trace.followed.as_ref().is_some_and(|log| !log.lock().exists()) {
                return Err(cannot_read(&path, &path.metadata().err().unwrap_or(std::io::ErrorKind::NotFound.into())));
            }
            if let Some(log) = trace.followed.as_ref().filter(|_| !follows) {
                trace.verbatim = log.lock().freeze();
            }
            is_given.then(|| announce_wait(&trace));
            (trace.len, is_live) = (trace.len.filter(|_| !follows), is_live || is_pipe);
            streams.push(trace.live(Box::new(progress.wrap_read(stream)), ending));
            traces.push(trace);
        }
        progress.set_length(traces.iter().flat_map(|trace| trace.len).sum());
        Ok(Opened { traces, streams, progress, is_live })
    }
}
