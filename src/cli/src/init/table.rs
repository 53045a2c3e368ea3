//! Whether a log has records with keys or columns, and if so which, and their values.

use serde_json::Value;
use tracemon_runtime::read::{Form, Schema};

use super::draft::is_writable;
use super::read::{Record, Sample};
use super::stamps::Finder;
use super::token::Sort;
use super::words::{TELLING_KEYS, is_among};
use super::{is_share, pattern, tally};

const MAX_KEYS: usize = 150;
/// Keys that are nested deeper are mostly data.
const MAX_NESTING: usize = 3;
const OTLP_KEYS: &str = "time phase name trace_id span_id parent_span_id status kind duration body severity";
/// One `key=value` of logfmt.
const PAIR: &str = r#"([A-Za-z_@][\w.@/-]*)=(?:"(?:[^"\\]|\\.)*"|[^\s"]*)"#;
/// How much of the sample each separator is tried on.
const PROBE: usize = 64 << 10;

type Row = Record<Vec<Option<String>>>;

#[derive(Default)]
pub struct Table {
    pub form: Form,
    /// Empty for CSV without a header. A name that cannot be written in a file is empty.
    pub keys: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
    pub header: Option<String>,
    /// Some lines of JSON Lines are plain text.
    pub has_text: bool,
    /// The array that holds the records.
    pub records: Option<String>,
}

impl Table {
    pub fn is_headless(&self) -> bool {
        self.form == Form::Csv && self.header.is_none()
    }

    /// Reads the keys of `schema`.
    pub fn read(sample: &Sample, schema: Schema) -> Self {
        let rows = sample.rows(&schema).events.into_iter().map(|record| record.event).collect();
        Self { form: schema.form, keys: schema.keys, rows, records: schema.records, ..Self::default() }
    }

    /// A log whose records name their own keys.
    pub fn keyed(sample: &Sample) -> Option<Self> {
        Self::otlp(sample).or_else(|| Self::json(sample)).or_else(|| Self::logfmt(sample))
    }

    fn otlp(sample: &Sample) -> Option<Self> {
        let text = String::from_utf8_lossy(&sample.text);
        pattern!(r#"^\s*\{\s*"resource_?(?i:spans|logs|metrics)""#).find(&text)?;
        let attributes = pattern!(r#""key"\s*:\s*"([\w.-]+)"\s*,\s*"value"\s*:\s*\{\s*"(?:string|int|bool|double)"#);
        let attributes = attributes.captures_iter(&text).map(|found| found[1].to_string());
        let own = OTLP_KEYS.split(' ').map(String::from);
        let keys = own.chain(commonest(attributes.filter(|key| !is_among(key, OTLP_KEYS)))).collect();
        Some(Self::read(sample, Schema { form: Form::Otlp, keys, ..Schema::default() }))
    }

    fn json(sample: &Sample) -> Option<Self> {
        let mut schema = Schema { form: Form::Json, ..Schema::default() };
        let mut records = sample.rows(&schema);
        if let Some(path) = array_of_records(sample, &records.events) {
            schema.records = Some(path);
            records = sample.rows(&schema);
        }
        if !is_share(records.events.len(), 50, records.events.len() + records.errors.len()) {
            return None;
        }
        let mut keys = Vec::new();
        for record in &records.events {
            add_keys(&serde_json::from_str(&record.text).unwrap_or_default(), "", 0, &mut keys);
        }
        schema.keys = commonest(keys).collect();
        let is_lines = sample.lines().filter(|line| line.trim_start().starts_with('{') && line.ends_with('}')).count()
            >= records.events.len();
        let has_text = is_lines
            && schema.records.is_none()
            && !records.errors.is_empty()
            && sample.lines().any(|line| !line.trim_start().starts_with('{'));
        Some(Self { has_text, ..Self::read(sample, schema) })
    }

    fn logfmt(sample: &Sample) -> Option<Self> {
        let lines: Vec<_> = sample.lines().collect();
        let records: Vec<_> = lines.iter().filter(|line| pairs_start(line.trim_start()) == Some(0)).collect();
        let keys = records.iter().flat_map(|line| pattern!(PAIR).captures_iter(line).map(|pair| pair[1].to_string()));
        is_share(records.len(), 80, lines.len()).then(|| {
            Self::read(sample, Schema { form: Form::Logfmt, keys: commonest(keys).collect(), ..Schema::default() })
        })
    }

    /// `is_named_so` says that the file's name ends in `.csv` or `.tsv`.
    pub fn csv(sample: &Sample, is_named_so: bool) -> Option<Self> {
        if let Some(table) = Self::zeek(sample) {
            return Some(table);
        }
        let tries = [b',', b';', b'\t', b'|'].into_iter().rev().filter_map(|separator| {
            let rows = split(&sample.text[..sample.text.len().min(PROBE)], separator);
            let (width, count) = *tally(rows.iter().map(|row| row.event.len()).filter(|&width| width > 1)).first()?;
            Some((count, width, separator, rows.len()))
        });
        let (count, width, separator, all) = tries.max_by_key(|each| (each.0, each.1))?;
        let mut rows = split(&sample.text, separator);
        rows.pop_if(|_| sample.is_cut);

        // A title is narrower than the table, or has been padded with empty cells.
        let filled = |row: &Row| row.event.iter().flatten().filter(|cell| !cell.is_empty()).count();
        let top = rows
            .iter()
            .position(|row| row.event.len() >= width && filled(row) > 1 && 2 * filled(row) > width)
            .unwrap_or(0);
        let has_header = top < 100 && is_header(&rows[top..]);
        let is_regular = is_share(count, 90, all - top.min(all)) && count > 1 && (has_header || width >= 3);
        if !is_named_so && (!is_regular || is_prose(&rows[top + usize::from(has_header)..], separator, has_header)) {
            return None;
        }
        let (mut keys, mut header) = (Vec::new(), None);
        if has_header {
            let names = rows.drain(..=top).next_back()?;
            rows.retain(|row| row.event != names.event);
            // The reader drops the blanks around a column's name, even within quotes.
            let all: Vec<&str> =
                names.event.iter().map(|name| name.as_deref().unwrap_or_default().trim_ascii()).collect();
            let is_usable = |name: &str| is_key(name) && all.iter().filter(|other| **other == name).count() == 1;
            keys = all.iter().map(|&name| if is_usable(name) { name } else { "" }.into()).collect();
            header = Some(names.text);
        }
        let rows = rows.into_iter().map(|row| row.event).collect();
        Some(Self { form: Form::Csv, keys, rows, header, ..Self::default() })
    }

    /// Zeek names its columns in one of several lines that start with `#`.
    fn zeek(sample: &Sample) -> Option<Self> {
        let mut comments = sample.lines().take_while(|line| line.starts_with('#'));
        let header = comments.find(|line| line.starts_with("#fields\t"))?;
        let keys = header.split('\t').skip(1).map(|name| if is_key(name) { name } else { "" }.into()).collect();
        let rows = split(&sample.text, b'\t').into_iter().filter(|row| !row.text.starts_with('#'));
        let rows = rows.map(|row| row.event).collect();
        Some(Self { form: Form::Csv, keys, rows, header: Some(header.into()), ..Self::default() })
    }
}

/// Where the JSON or logfmt record starts that ends `line`. Pairs without a message among them belong to the text before.
pub fn record_start(line: &str) -> Option<usize> {
    let has_message =
        |&start: &usize| pattern!(PAIR).captures_iter(&line[start..]).any(|pair| is_among(&pair[1], TELLING_KEYS));
    let object = line.find('{').filter(|&start| line[start..].starts_with("{\"") && line.ends_with('}'));
    pairs_start(line).filter(has_message).or(object)
}

/// Where the two or more `key=value` pairs start that end `line`.
fn pairs_start(line: &str) -> Option<usize> {
    Some(pattern!(format!(r"(?:^|\s)({PAIR}(?:\s+{PAIR})+)$")).captures(line)?.get(1)?.start())
}

/// The path of the array of objects that is the point of the log's only document, or the only key of each.
fn array_of_records<T>(sample: &Sample, documents: &[Record<T>]) -> Option<String> {
    let start = String::from_utf8_lossy(&sample.text[..sample.text.len().min(PROBE)]);
    let found =
        pattern!(r#"^\s*\{(?:\s*"\w+"\s*:\s*(?:"[^"]*"|[\w.]+)\s*,)*\s*"(\w+)"\s*:\s*\[\s*\{"#).captures(&start)?;
    let has_only_it = |document: &Record<T>| {
        let object = serde_json::from_str::<serde_json::Map<_, _>>(&document.text).unwrap_or_default();
        object.keys().eq([&found[1]])
    };
    (documents.len() <= 1 || documents.iter().all(has_only_it)).then(|| format!("{}[]", &found[1]))
}

fn commonest(keys: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
    tally(keys).into_iter().take(MAX_KEYS).map(|each| each.0)
}

fn is_key(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_writable) && name.matches('.').count() < 10
}

/// Adds the paths to the single values in `value`. The first element of an array stands for all.
fn add_keys(value: &Value, path: &str, depth: usize, keys: &mut Vec<String>) {
    match value {
        Value::Object(object) if depth < MAX_NESTING => {
            for (key, value) in object.iter().take(MAX_KEYS).filter(|(key, _)| !key.contains(['[', ']'])) {
                add_keys(value, &format!("{path}{}{key}", if depth > 0 { "." } else { "" }), depth + 1, keys);
            }
        }
        Value::Array(items) if depth > 0 && !path.contains('[') && !items.is_empty() => {
            add_keys(&items[0], &format!("{path}[0]"), depth.min(MAX_NESTING - 1), keys);
        }
        Value::Object(_) | Value::Array(_) | Value::Null => {}
        _ => keys.extend(is_key(path).then(|| path.into())),
    }
}

/// The rows of `text`, if this is its separator.
fn split(text: &[u8], separator: u8) -> Vec<Row> {
    let keys: Vec<String> = (0..MAX_KEYS).map(|number| number.to_string()).collect();
    let schema =
        Schema { form: Form::Csv, columns: Some(keys.clone()), keys, key_sets: vec![vec![0]], ..Schema::default() };
    // The reader takes the separator from the first row, so it is given one that leaves no doubt.
    let text = [&[b'-', separator, b'-', b'\n'], text].concat();
    Sample::of(text).rows(&schema).events.into_iter().skip(1).collect()
}

/// Whether `rows` are lines of text that happen to have as many separators each.
fn is_prose(rows: &[Row], separator: u8, has_header: bool) -> bool {
    let firsts: Vec<&str> = rows.iter().filter_map(|row| Some(row.event.first()?.as_deref()?.trim())).collect();
    let mut finder = Finder::best(&firsts[..firsts.len().min(100)], 50);
    let has_several_words = |cell: &&str| {
        let stamp_end = finder.as_mut().and_then(|finder| finder.at(cell, 0)).map_or(0, |stamp| stamp.0);
        cell[stamp_end..].contains(' ')
    };
    // A row starts with one value. A stamp counts as one word, and a name may have a few.
    let phrases: Vec<&str> = firsts.iter().copied().filter(has_several_words).collect();
    let is_spaced = rows.iter().all(|row| row.text.contains(&format!("{} ", char::from(separator))));
    let has_numbers = phrases.iter().any(|phrase| phrase.contains(|c: char| c.is_ascii_digit()));
    let starts_as_text = phrases.iter().any(|phrase| phrase.matches(' ').count() > 2)
        || is_share(phrases.len(), 50, rows.len()) && (is_spaced || !has_header && has_numbers);
    let splits_stamp = |row: &Row| separator == b',' && pattern!(r"^[^,]*:[0-9]{2},[0-9]{3}\b").is_match(&row.text);
    // A logger's ` | ` is for the eye, and its messages are not quoted.
    let is_ruled = rows.iter().all(|row| row.text.contains(" | "));
    starts_as_text || !has_header && (is_ruled || rows.iter().any(splits_stamp))
}

/// Whether the first row holds names: words that do not come again in their columns.
fn is_header(rows: &[Row]) -> bool {
    let Some((first, others)) = rows.split_first() else { return false };
    let names: Vec<(usize, &String)> =
        first.event.iter().flatten().enumerate().filter(|(_, name)| !name.is_empty()).collect();
    let is_name = |(at, name): &(usize, &String)| {
        let comes_again = |row: &Row| row.event != first.event && row.event.get(*at) == first.event.get(*at);
        let is_wordy = name.contains(char::is_alphabetic) && !name.starts_with(|c: char| c.is_ascii_digit());
        is_wordy && name.len() <= 60 && Sort::of(name) != Sort::Bool && !others.iter().any(comes_again)
    };
    !others.is_empty() && names.len() > 1 && names.iter().all(is_name)
}
