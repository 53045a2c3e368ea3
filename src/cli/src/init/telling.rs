//! Which columns of a table say what has happened, and the events that they tell apart.

use std::cmp::Reverse;

use tracemon_runtime::read::Form;

use super::capture::PROTOCOLS;
use super::column::Column;
use super::draft::{Declaration, Field, fresh, literal, name_of, quoted};
use super::stamps::Finder;
use super::token::Sort;
use super::words::{LEVELS, TELLING_KEYS, is_among};
use super::{MAX_EVENTS, groups, is_share, kinds, names, pattern, tally};

/// Keys that say what has happened if their values vary, the likeliest first.
const LIKELY_KEYS: &str = "type kind activity command cmd verb log text body method stage phase state status";
/// Keys that say which step of it a record is, so that they split an event further.
const STEP_KEYS: &str = "verb stage phase";
/// The most values of a column that holds a few fixed words.
const MAX_WORDS: usize = 30;

/// An event, whose shapes are still the entries of its one shape, with its rows.
pub type Split = (Declaration, Vec<usize>);

/// The column that says what has happened in most of these rows. It is none of those that are `used`.
pub fn column(form: Form, columns: &[Column], used: &[usize], rows: &[usize]) -> Option<usize> {
    let is_candidate = |(at, column): &(usize, &Column)| {
        !used.contains(at)
            && !column.is_list
            && column.values.iter().any(|value| value.0.contains(char::is_alphabetic))
            && !column.all(|value| is_among(value, LEVELS))
    };
    let mut candidates: Vec<_> = columns.iter().enumerate().filter(is_candidate).collect();
    let fixed: &[&str] = match form {
        Form::Otlp => &["name", "body"],
        Form::Pcap => &[PROTOCOLS],
        _ => &[],
    };
    if !fixed.is_empty() {
        return candidates.iter().find(|(_, column)| fixed.contains(&&*column.key)).map(|found| found.0);
    }
    candidates
        .retain(|(_, column)| is_share(rows.iter().filter(|&&row| column.is_filled(row)).count(), 60, rows.len()));
    let named = |name: &str| {
        let is_it = |column: &Column| column.name() == name || column.key.ends_with(&format!(".{name}"));
        candidates.iter().find(|(_, column)| is_it(column) && (column.values.len() > 1 || is_among(name, TELLING_KEYS)))
    };
    let blanks = |column: &Column| {
        let texts = column.values.iter().filter(|value| !value.0.starts_with(|c: char| c.is_ascii_digit()));
        texts.map(|value| value.0.matches(' ').count() * value.1).sum::<usize>()
    };
    let prose = candidates.iter().filter(|each| blanks(each.1) >= 2 * rows.len()).max_by_key(|each| blanks(each.1));
    // Without names to go by, a column of terse messages is known by the numbers among its words.
    let has_messages = |column: &Column| {
        let texts = column.values.iter().filter(|value| pattern!(r"^ ?\pL{3}.*[ =:][0-9]").is_match(value.0));
        column.key.starts_with("column") && is_share(texts.map(|value| value.1).sum(), 30, rows.len())
    };
    let prose = prose.or_else(|| candidates.iter().rfind(|each| has_messages(each.1)));
    let has_few = |column: &Column| (2..=MAX_WORDS).contains(&column.values.len());
    // A `name` whose values seldom come again is that of a person or a thing.
    let name =
        candidates.iter().find(|(_, it)| it.name() == "name" && has_few(it) && 2 * it.values.len() <= rows.len());
    let is_words = |column: &Column| has_few(column) && column.all(|value| Sort::of(value) == Sort::Name);
    let words = candidates.iter().find(|(_, column)| is_words(column) && column.key.starts_with("column"));
    TELLING_KEYS
        .split(' ')
        .chain(LIKELY_KEYS.split(' '))
        .find_map(named)
        .or(prose)
        .or(name)
        .or(words)
        .map(|found| found.0)
}

/// Whether `column` splits the events of another further.
pub fn is_step(column: &Column) -> bool {
    is_among(&column.key, STEP_KEYS)
        && has_labels(column)
        && column.filled() == column.cells.len()
        && (2..=MAX_WORDS).contains(&column.values.len())
}

/// Whether each value could be the name of an event.
pub fn has_labels(column: &Column) -> bool {
    let is_label = |value: &str| pattern!(r"^[\pL_][\w.:/-]{0,60}$").is_match(value);
    column.values.len() <= MAX_EVENTS && column.all(is_label)
}

/// The events that `column` tells apart among `rows`, all of which have it.
pub fn events(column: &Column, rows: &[usize], taken: &[Field], finder: Option<&mut Finder>) -> Vec<Split> {
    if has_labels(column) {
        return by_label(column, &(Declaration::default(), rows.into()));
    }
    let messages: Vec<&str> = rows.iter().filter_map(|&row| column.cells[row]).collect();
    let kinds = kinds::find(&messages, finder);
    let events = names::events(&kinds, taken).into_iter().zip(&kinds).map(|(event, kind)| {
        let shapes = event.shapes.iter().map(|template| column.entry(template)).collect();
        (Declaration { shapes, ..event }, kind.members.iter().map(|&member| rows[member]).collect())
    });
    events.collect()
}

/// Splits an event into one for each value of `column`, the most frequent first.
pub fn by_label(column: &Column, (event, rows): &Split) -> Vec<Split> {
    let label = |row: usize| column.cells[row].unwrap_or_default();
    let mut kinds = groups(rows.iter().copied(), |&row| label(row).to_ascii_lowercase());
    kinds.sort_by_key(|rows| Reverse(rows.len()));
    let split = |rows: Vec<usize>| {
        let spellings = tally(rows.iter().map(|&row| label(row)));
        let template = format!("{}{}", if spellings.len() > 1 { "i" } else { "" }, quoted(&literal(spellings[0].0)));
        let word = if column.key == PROTOCOLS { spellings[0].0.rsplit(':').next() } else { None };
        let name = name_of(&format!("{} {}", event.name, word.unwrap_or(spellings[0].0)), "kind");
        let shapes = event.shapes.iter().cloned().chain([column.entry(&template)]).collect();
        (Declaration { name, fields: event.fields.clone(), shapes }, rows)
    };
    kinds.into_iter().map(split).collect()
}

/// Keeps as many events as a draft may have, and makes their names differ.
pub fn settle(events: &mut Vec<Split>) {
    events.truncate(MAX_EVENTS);
    for at in 0..events.len() {
        events[at].0.name = fresh(&events[at].0.name, |name| events[..at].iter().any(|other| other.0.name == name));
    }
}
