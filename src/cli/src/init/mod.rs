//! `tracemon init`: a first `.mon` file for one log or several.
//!
//! Everything here is a guess, so nothing here reads a log in a way of its own. Records and stamps come from the
//! runtime, and the draft is compiled and run on the sample before it is shown; the counts in it are that run's.

mod access;
mod align;
mod capture;
mod cell;
mod column;
mod divide;
mod draft;
mod keyed;
mod kind;
mod kinds;
mod names;
mod opening;
mod phrases;
mod prefix;
mod ragged;
mod read;
mod reasons;
mod rule;
mod sources;
mod stamps;
mod strftime;
mod table;
mod telling;
mod text;
mod time_column;
mod token;
mod variants;
mod varying;
mod words;

use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};

use draft::{Draft, remark};
use indicatif::ProgressBar;
use read::{Sample, Trial};
use table::Table;
use tracemon_runtime::display::Bytes;
use tracemon_runtime::read::{Form, Input};

use crate::input::Trace;
use crate::style::{Count, counted};

/// Only this much of a log is looked at.
const MAX_SAMPLE: usize = 8 << 20;
/// The most events for one log. The rarest kinds of record are left out.
const MAX_EVENTS: usize = 250;

pub struct Written {
    pub text: String,
    /// What the user must know even if the text goes straight to a file.
    pub warnings: Vec<String>,
}

/// Writes a `.mon` file for these logs.
pub fn write(paths: &[PathBuf]) -> Result<Written, String> {
    if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err("standard input can be read only once".into());
    }
    let logs: Vec<Log> = paths.iter().map(|path| Log::read(path)).collect::<Result<_, _>>()?;
    let mut warnings: Vec<String> = logs.iter().flat_map(Log::warnings).collect();
    let text = match &logs[..] {
        [Log { draft, trial, .. }] => {
            let heading = format!("// A first draft for {}\n{ADVICE}", logs[0].summary());
            heading + &draft.explained(trial) + &rule::example(draft, trial)
        }
        _ => sources::write(logs, &mut warnings)?,
    };
    Ok(Written { text, warnings })
}

const ADVICE: &str =
    "// Rename and loosen them as you need: a line that is like no template is skipped, as `tracemon events` shows.\n";

/// One log, its draft, and what that makes of the sample.
struct Log {
    trace: Trace,
    is_cut: bool,
    draft: Draft,
    trial: Trial,
}

impl Log {
    fn read(path: &Path) -> Result<Self, String> {
        let schema = capture::schema(path).unwrap_or_default();
        let (trace, stream) = Trace::open(path, &schema, &ProgressBar::hidden())?;
        let refusal = |cause| format!("cannot make a draft for {}: {cause}", trace.name);
        let sample = Sample::take(stream).map_err(refusal)?;
        let table = (schema.form == Form::Pcap).then(|| Table::read(&sample, schema));
        let table = table.or_else(|| Table::keyed(&sample));
        let mut draft = match table.or_else(|| Table::csv(&sample, trace.input() == Some(Input::Csv))) {
            Some(table) => keyed::draft(&table, Draft::of(&sample)),
            None => text::draft(&sample).map_err(refusal)?,
        };
        draft.take_time_from_envelope();
        let mut trial = Trial::run(&draft, &sample).map_err(refusal)?;
        let counts = trial.counts();
        if counts.contains(&0) && counts.iter().any(|&count| count > 0) {
            // An earlier event has taken all their records.
            let mut counts = counts.into_iter();
            draft.events.retain(|_| counts.next() != Some(0));
            trial = Trial::run(&draft, &sample).map_err(refusal)?;
        }
        Ok(Self { trace, is_cut: sample.is_cut, draft, trial })
    }

    /// The log's name, and how much of it the events take.
    fn summary(&self) -> String {
        let (records, file) = (&self.trial.records, self.trace.name.rsplit(['/', '\\']).next().unwrap_or_default());
        let all = counted((records.events.len() + records.skipped.len() + records.errors.len()) as u64, "record");
        let all = if self.is_cut { format!("the {all} in its first {}", Bytes(MAX_SAMPLE as u64)) } else { all };
        let name = remark(if file == "-" { "a log" } else { file });
        format!("{name}. These events take {} of {all}.", Count(records.events.len() as u64))
    }

    fn warnings(&self) -> impl Iterator<Item = String> {
        let (name, errors) = (&self.trace.name, &self.trial.records.errors);
        let unread = errors.first().map(|(line, message)| {
            format!("{} cannot be read, the first at {name}:{line}: {message}", counted(errors.len() as u64, "record"))
        });
        self.draft.doubts.iter().map(move |doubt| format!("{name}: {doubt}")).chain(unread)
    }
}

/// Whether `part` is at least `percent` of `whole`, and not nothing.
fn is_share(part: usize, percent: usize, whole: usize) -> bool {
    part > 0 && part * 100 >= whole * percent
}

/// Each different item with its count: the most frequent first, and of those the one that came first.
fn tally<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
    let mut counts = HashMap::new();
    for (at, item) in items.into_iter().enumerate() {
        counts.entry(item).or_insert((0, at)).0 += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, (count, first))| (std::cmp::Reverse(*count), *first));
    counts.into_iter().map(|(item, (count, _))| (item, count)).collect()
}

/// `items` in groups with the same key, in the order in which the keys first come.
fn groups<T, K: Eq + Hash>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<Vec<T>> {
    let (mut places, mut groups) = (HashMap::new(), Vec::new());
    for item in items {
        let place = *places.entry(key(&item)).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(item);
    }
    groups
}

/// A regular expression that is compiled when it is first used.
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new(&$text).expect("a valid pattern"));
        &*PATTERN
    }};
}
use pattern;
