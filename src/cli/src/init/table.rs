//! Whether a log is JSON or CSV, and if so its keys and values.

use serde_json::Value;
use tracemon_runtime::read::{Form, Schema};

use super::draft::is_writable;
use super::read::{Record, Sample};
use super::token::Sort;
use super::{is_share, pattern, tally};

const MAX_KEYS: usize = 150;
/// Keys that are nested deeper are mostly data.
const MAX_NESTING: usize = 3;
/// How much of the sample each separator is tried on.
const PROBE: usize = 64 << 10;

pub struct Table {
    pub form: Form,
    /// Empty for CSV without a header. A name that cannot be written in a file is empty.
    pub keys: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
    pub header: Option<String>,
    /// Some lines of JSON Lines are plain text.
    pub has_text: bool,
}

impl Table {
    pub fn is_headless(&self) -> bool {
        self.form == Form::Csv && self.header.is_none()
    }

    pub fn json(sample: &Sample) -> Option<Self> {
        let mut schema = Schema { form: Form::Json, ..Schema::default() };
        let records = sample.rows(&schema);
        if !is_share(records.events.len(), 50, records.events.len() + records.errors.len()) {
            return None;
        }
        let mut keys = Vec::new();
        for record in &records.events {
            add_keys(&serde_json::from_str(&record.text).unwrap_or_default(), "", 0, &mut keys);
        }
        schema.keys = tally(keys).into_iter().take(MAX_KEYS).map(|each| each.0).collect();
        let is_lines = sample.lines().filter(|line| line.trim_start().starts_with('{') && line.ends_with('}')).count()
            >= records.events.len();
        let has_text =
            is_lines && !records.errors.is_empty() && sample.lines().any(|line| !line.trim_start().starts_with('{'));
        let rows = sample.rows(&schema).events.into_iter().map(|record| record.event).collect();
        Some(Self { form: Form::Json, keys: schema.keys, rows, header: None, has_text })
    }

    /// `is_named_so` says that the file's name ends in `.csv` or `.tsv`.
    pub fn csv(sample: &Sample, is_named_so: bool) -> Option<Self> {
        let tries = [b',', b';', b'\t', b'|'].into_iter().rev().filter_map(|separator| {
            let rows = split(&sample.text[..sample.text.len().min(PROBE)], separator);
            let (width, count) = *tally(rows.iter().map(|row| row.event.len()).filter(|&width| width > 1)).first()?;
            Some((count, width, separator, rows.len()))
        });
        let (count, width, separator, all) = tries.max_by_key(|each| (each.0, each.1))?;
        let mut rows = split(&sample.text, separator);
        rows.pop_if(|_| sample.is_cut);

        // A title is narrower than the table, or has been padded with empty cells.
        let filled =
            |row: &Record<Vec<Option<String>>>| row.event.iter().flatten().filter(|cell| !cell.is_empty()).count();
        let top = rows
            .iter()
            .position(|row| row.event.len() >= width && filled(row) > 1 && 2 * filled(row) > width)
            .unwrap_or(0);
        let has_header = top < 100 && is_header(&rows[top..]);
        // Lines of text may well have as many commas each, not least in `12:00:00,250`.
        let splits_stamp = rows.iter().any(|row| pattern!(r"^[^,]*:[0-9]{2},[0-9]{3}\b").is_match(&row.text));
        let is_regular = is_share(count, 90, all - top.min(all)) && count > 1;
        let has_bare_start = rows
            .iter()
            .skip(top)
            .all(|row| row.event.first().into_iter().flatten().all(|cell| cell.matches(' ').count() <= 2));
        let is_table = is_regular
            && (has_header && has_bare_start || width >= 3 && has_bare_start && !(separator == b',' && splits_stamp));
        // A logger's ` | ` is for the eye, and its messages are not quoted.
        let is_ruled = !has_header && rows.iter().all(|row| row.text.contains(" | "));
        if !is_named_so && (!is_table || is_ruled) {
            return None;
        }
        let (mut keys, mut header) = (Vec::new(), None);
        if has_header {
            let names = rows.drain(..=top).next_back()?;
            rows.retain(|row| row.event != names.event);
            let is_usable = |name: &String| {
                let twins = names.event.iter().flatten().filter(|other| *other == name).count();
                twins == 1 && is_key(name)
            };
            keys = names.event.iter().map(|name| name.clone().filter(is_usable).unwrap_or_default()).collect();
            header = Some(names.text);
        }
        Some(Self {
            form: Form::Csv,
            keys,
            rows: rows.into_iter().map(|row| row.event).collect(),
            header,
            has_text: false,
        })
    }
}

fn is_key(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_writable) && name.matches('.').count() < 10
}

fn add_keys(value: &Value, path: &str, depth: usize, keys: &mut Vec<String>) {
    match value {
        Value::Object(object) if depth < MAX_NESTING => {
            for (key, value) in object.iter().take(MAX_KEYS) {
                add_keys(value, &format!("{path}{}{key}", if depth > 0 { "." } else { "" }), depth + 1, keys);
            }
        }
        Value::Object(_) | Value::Array(_) | Value::Null => {}
        _ => keys.extend(is_key(path).then(|| path.into())),
    }
}

/// The rows of `text`, if this is its separator.
fn split(text: &[u8], separator: u8) -> Vec<Record<Vec<Option<String>>>> {
    let keys: Vec<String> = (0..MAX_KEYS).map(|number| number.to_string()).collect();
    let schema =
        Schema { form: Form::Csv, columns: Some(keys.clone()), keys, key_sets: vec![vec![0]], ..Schema::default() };
    // The reader takes the separator from the first row, so it is given one that leaves no doubt.
    let text = [&[b'-', separator, b'-', b'\n'], text].concat();
    Sample { text, is_cut: false }.rows(&schema).events.into_iter().skip(1).collect()
}

/// Whether the first row holds names: words that do not come again in their columns.
fn is_header(rows: &[Record<Vec<Option<String>>>]) -> bool {
    let Some((first, others)) = rows.split_first() else { return false };
    let names: Vec<(usize, &String)> =
        first.event.iter().flatten().enumerate().filter(|(_, name)| !name.is_empty()).collect();
    let is_name = |(at, name): &(usize, &String)| {
        let comes_again =
            |row: &Record<Vec<Option<String>>>| row.event != first.event && row.event.get(*at) == first.event.get(*at);
        let is_wordy = name.contains(char::is_alphabetic) && !name.starts_with(|c: char| c.is_ascii_digit());
        is_wordy && name.len() <= 60 && Sort::of(name) != Sort::Bool && !others.iter().any(comes_again)
    };
    !others.is_empty() && names.len() > 1 && names.iter().all(is_name)
}
