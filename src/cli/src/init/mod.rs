//! `tracemon init`: a first `.mon` file for a log.
//!
//! Everything here is a guess, so nothing here reads a log in a way of its own. Records and stamps come from the
//! runtime, and the draft is compiled and run on the sample before it is shown; the counts in it are that run's.

mod columns;
mod divide;
mod draft;
mod kinds;
mod names;
mod prefix;
mod read;
mod rule;
mod stamps;
mod table;
mod text;
mod token;

use std::collections::HashMap;
use std::hash::Hash;
use std::io::Read;

use read::{Sample, Trial};
use table::Table;

/// Only this much of a log is looked at.
const MAX_SAMPLE: usize = 8 << 20;
/// A longer list of events is no help to someone who must read it.
const MAX_EVENTS: usize = 30;

pub struct Written {
    pub text: String,
    /// What the user must know even if the text goes straight to a file.
    pub warnings: Vec<String>,
}

/// Writes a `.mon` file for the log `name`. `is_csv` says that its name calls it so.
pub fn write(name: &str, stream: impl Read, is_csv: bool) -> Result<Written, String> {
    let sample = Sample::take(stream)?;
    let mut draft = match Table::json(&sample).or_else(|| Table::csv(&sample, is_csv)) {
        Some(table) => columns::draft(&table),
        None => text::draft(&sample)?,
    };
    let mut trial = Trial::run(&draft, &sample)?;
    let counts = trial.counts();
    if counts.contains(&0) && counts.iter().any(|&count| count > 0) {
        // An earlier event has taken all their records.
        let mut counts = counts.into_iter();
        draft.events.retain(|_| counts.next() != Some(0));
        trial = Trial::run(&draft, &sample)?;
    }
    let errors = trial.records.errors.first().map(|(line, message)| {
        let count = crate::style::counted(trial.records.errors.len() as u64, "record");
        format!("{count} cannot be read, the first at {name}:{line}: {message}")
    });
    let text = draft.explained(name, &sample, &trial) + &rule::example(&draft, &trial);
    Ok(Written { text, warnings: draft.doubt.into_iter().chain(errors).collect() })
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

/// Whether `word` is in a list of words that are apart by spaces, in any letter case.
fn is_among(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|each| each.eq_ignore_ascii_case(word))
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
