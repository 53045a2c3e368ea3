//! The draft for a table: which column is the time, which says what has happened, and which are fields.

use tracemon_runtime::read::Form;

use super::draft::{Declaration, Draft, Field, fresh, literal, name_of, quoted};
use super::prefix::LEVELS;
use super::stamps::Finder;
use super::table::Table;
use super::token::{Sort, TELLING_KEYS};
use super::{MAX_EVENTS, is_among, is_share, kinds, names, pattern, tally};

/// The most fields that the prefix, and that each event, takes from columns.
const MAX_FIELDS: usize = 10;

struct Column<'t> {
    key: String,
    /// One for each row.
    cells: Vec<Option<&'t str>>,
    /// The different values that are not empty, with their counts.
    values: Vec<(&'t str, usize)>,
}

impl Column<'_> {
    fn name(&self) -> String {
        name_of(&self.key, "column")
    }

    fn filled(&self) -> usize {
        self.values.iter().map(|value| value.1).sum()
    }

    fn all(&self, test: impl Fn(&str) -> bool) -> bool {
        !self.values.is_empty() && self.values.iter().all(|value| test(value.0))
    }

    /// Whether each value could be the name of an event.
    fn has_labels(&self) -> bool {
        self.values.len() <= 4 * MAX_EVENTS && self.all(|value| pattern!(r"^[\pL_][\w.:/-]{0,60}$").is_match(value))
    }

    /// The column as a field of these rows, if they all have it.
    fn field(&self, rows: &[usize], taken: &[&[Field]]) -> Option<Field> {
        let sorts: Option<Vec<Sort>> = rows.iter().map(|&row| self.cells[row].map(Sort::of)).collect();
        let is_taken = |name: &str| name == "time" || taken.iter().copied().flatten().any(|field| field.name == name);
        Some(Field { name: fresh(&self.name(), is_taken), sort: sorts?.into_iter().reduce(Sort::with)? })
    }

    /// `key: template`, for a shape.
    fn entry(&self, template: &str) -> String {
        let is_name = pattern!("^[A-Za-z_][A-Za-z0-9_]*$").is_match(&self.key);
        format!("{}: {template}", if is_name { self.key.clone() } else { quoted(&self.key) })
    }

    /// What a shape must list to fill `field`. Reading by name is better, since a bad value is then an error.
    fn capture(&self, field: &Field, form: Form) -> Option<String> {
        let is_by_name = self.key == field.name || form == Form::Csv && self.key.eq_ignore_ascii_case(&field.name);
        (!is_by_name).then(|| self.entry(&format!("\"{{{}}}\"", field.name)))
    }
}

fn shape(entries: &[String]) -> Vec<String> {
    vec![if entries.is_empty() { "{}".into() } else { format!("{{ {} }}", entries.join(", ")) }]
}

pub fn draft(table: &Table) -> Draft {
    let mut draft = Draft { header: table.header.clone(), ..Draft::default() };
    draft.settings.push(format!("format {}", if table.form == Form::Csv { "csv" } else { "json" }));
    if table.has_text {
        draft.settings.extend(["// The lines that are no JSON.".into(), "ignore '{_:/[^{].*/}'".into()]);
    }
    let is_headless = table.form == Form::Csv && table.header.is_none();
    let width = if is_headless { table.rows.iter().map(Vec::len).max().unwrap_or(0) } else { table.keys.len() };
    let column = |at: usize| {
        let cells: Vec<Option<&str>> = table.rows.iter().map(|row| row.get(at)?.as_deref()).collect();
        let values = tally(cells.iter().flatten().copied().filter(|cell| !cell.is_empty()));
        Column { key: table.keys.get(at).cloned().unwrap_or(format!("column{}", at + 1)), cells, values }
    };
    let mut columns: Vec<Column> = (0..width).map(column).filter(|column| !column.key.is_empty()).collect();
    let mut time = time_column(&columns, table.rows.len());
    let telling = telling_column(&columns, time.as_ref().map(|time| time.0), table.rows.len());
    let has_prose = telling.is_some_and(|at| !columns[at].has_labels());
    if is_headless {
        let level = columns.iter().position(|column| column.all(|value| is_among(value, LEVELS)));
        for (at, name) in [
            (level, "level"),
            (telling, if has_prose { "message" } else { "kind" }),
            (time.as_ref().map(|time| time.0), "time"),
        ] {
            at.into_iter().for_each(|at| columns[at].key = name.into());
        }
        let names = columns.iter().map(|column| if column.values.is_empty() { "_" } else { &column.key });
        draft.settings.push(format!("columns {}", names.collect::<Vec<_>>().join(", ")));
    }

    let (mut prefix, mut entries) = (Declaration::default(), Vec::new());
    if let Some((at, finder, template)) = &mut time {
        finder.declare(&mut draft);
        let (column, field) = (&columns[*at], Field { name: "time".into(), sort: Sort::Time });
        let is_whole = template == "{time}"
            && column.cells.iter().flatten().filter(|cell| finder.at(cell, 0).is_some()).count() == table.rows.len();
        entries.extend(if is_whole {
            column.capture(&field, table.form)
        } else {
            Some(column.entry(&quoted(template)))
        });
        prefix.fields.push(field);
    }
    let is_used = |at: &usize| Some(*at) == telling || time.as_ref().is_some_and(|time| time.0 == *at);
    let mut others: Vec<&Column> = (0..columns.len()).filter(|at| !is_used(at)).map(|at| &columns[at]).collect();
    others.retain(|column| !column.values.is_empty());
    if others.len() > MAX_FIELDS {
        others.retain(|column| column.values.len() > 1 || column.filled() < table.rows.len());
    }
    let all: Vec<usize> = (0..table.rows.len()).collect();
    let is_common = |column: &mut &Column| telling.is_some() && column.filled() == all.len();
    for column in others.extract_if(.., is_common).take(MAX_FIELDS) {
        let field = column.field(&all, &[&prefix.fields]);
        entries.extend(field.as_ref().and_then(|field| column.capture(field, table.form)));
        prefix.fields.extend(field);
    }

    // Beside a message, a column without a name is only noise.
    others.retain(|_| !(is_headless && has_prose));

    let kinds = match telling {
        Some(at) => kinds_of(&columns[at], &prefix.fields, time.as_mut().map(|time| &mut time.1)),
        None => vec![(Declaration { name: "record".into(), ..Declaration::default() }, all)],
    };
    for (mut event, rows) in kinds {
        let mut entries = std::mem::take(&mut event.shapes);
        for column in others
            .iter()
            .filter(|column| rows.iter().any(|&row| column.cells[row].is_some_and(|cell| !cell.is_empty())))
        {
            match column.field(&rows, &[&prefix.fields, &event.fields]) {
                Some(_) if event.fields.len() >= 2 * MAX_FIELDS => {}
                Some(_) if has_prose && event.fields.iter().any(|field| field.name == column.name()) => {}
                Some(field) => {
                    entries.extend(column.capture(&field, table.form));
                    event.fields.push(field);
                }
                None => event.optional.push(column.key.clone()),
            }
        }
        draft.events.push(Declaration { shapes: shape(&entries), ..event });
    }
    draft.prefix = (!prefix.fields.is_empty()).then(|| Declaration { shapes: shape(&entries), ..prefix });
    draft
}

/// The column of the stamps, their format, and the template of its cells.
fn time_column(columns: &[Column], rows: usize) -> Option<(usize, Finder, String)> {
    let is_named_so = |column: &Column| {
        pattern!("(^|_)(time|timestamp|datetime|date|ts|t|at|when)(_|$)|timestamp").is_match(&column.name())
    };
    let mut candidates: Vec<_> =
        columns.iter().enumerate().filter(|(_, column)| is_share(column.filled(), 80, rows)).collect();
    candidates.sort_by_key(|(_, column)| !is_named_so(column));
    let found = candidates.into_iter().filter_map(|(at, column)| {
        let cells: Vec<&str> = column.cells.iter().flatten().copied().collect();
        let is_number = column.all(|value| value.parse::<f64>().is_ok());
        let counter = pattern!("^(?:time|timestamp|ts|t)(?:_(s|ms|us|ns))?$").captures(&column.name()).map(|found| {
            let unit = [("ms", "millis"), ("us", "micros"), ("ns", "nanos")]
                .into_iter()
                .find(|unit| found.get(1).is_some_and(|own| own.as_str() == unit.0));
            Finder::of_numbers(unit.map_or("seconds", |unit| unit.1))
        });
        // A large number may be an id, unless its name or its order says otherwise.
        let is_time = !is_number || is_named_so(column) || cells.is_sorted() && column.key.starts_with("column");
        let mut finder = Finder::best(&cells, 80).filter(|_| is_time).or(counter.filter(|_| is_number))?;
        let template = |cell: &&str| Some(format!("{{time}}{}", literal(&cell[finder.at(cell, 0)?.0..])));
        let templates = tally(cells.iter().filter_map(template));
        let (template, count) =
            templates.first().filter(|most| is_share(most.1, 40, cells.len()) && most.0.len() < 16)?;
        let template =
            if *count == templates.iter().map(|each| each.1).sum::<usize>() { template } else { "{time}{_}" };
        let has_clock = is_number || cells[0].len() > 10 || !finder.has_date();
        Some((has_clock, (at, finder, template.to_string())))
    });
    // Of a date and a time of day in two columns, the time tells more.
    found.min_by_key(|(has_clock, _)| !has_clock).map(|found| found.1)
}

/// The column that says what has happened.
fn telling_column(columns: &[Column], time: Option<usize>, rows: usize) -> Option<usize> {
    let is_candidate = |(at, column): &(usize, &Column)| {
        let has_words = column.values.iter().any(|value| value.0.contains(char::is_alphabetic));
        Some(*at) != time
            && is_share(column.filled(), 60, rows)
            && has_words
            && !column.all(|value| is_among(value, LEVELS))
    };
    let candidates: Vec<_> = columns.iter().enumerate().filter(is_candidate).collect();
    let names =
        TELLING_KEYS.split(' ').chain("type kind activity command cmd log text body method state status".split(' '));
    let named = |name: &str| {
        let is_it = |column: &Column| column.name() == name || column.key.ends_with(&format!(".{name}"));
        candidates.iter().find(|(_, column)| is_it(column) && (column.values.len() > 1 || is_among(name, TELLING_KEYS)))
    };
    let blanks = |column: &Column| {
        column
            .values
            .iter()
            .filter(|value| !value.0.starts_with(|c: char| c.is_ascii_digit()))
            .map(|value| value.0.matches(' ').count() * value.1)
            .sum::<usize>()
    };
    let prose = candidates.iter().filter(|each| blanks(each.1) >= 2 * rows).max_by_key(|each| blanks(each.1));
    let is_words = |column: &Column| {
        (2..=MAX_EVENTS).contains(&column.values.len()) && column.all(|value| Sort::of(value) == Sort::Name)
    };
    let words = candidates.iter().find(|(_, column)| is_words(column) && column.key.starts_with("column"));
    names.into_iter().find_map(named).or(prose).or(words).map(|found| found.0)
}

/// The events that `column` tells apart, each with its rows. Their one shape is the entry for that column.
fn kinds_of(column: &Column, taken: &[Field], finder: Option<&mut Finder>) -> Vec<(Declaration, Vec<usize>)> {
    let rows: Vec<usize> =
        (0..column.cells.len()).filter(|&row| column.cells[row].is_some_and(|cell| !cell.is_empty())).collect();
    if column.has_labels() {
        let mut events: Vec<(Declaration, Vec<usize>)> = Vec::new();
        for (value, _) in column.values.iter().take(MAX_EVENTS) {
            let name = fresh(&name_of(value, "kind"), |name| events.iter().any(|event| event.0.name == name));
            let event =
                Declaration { name, shapes: vec![column.entry(&quoted(&literal(value)))], ..Declaration::default() };
            events.push((event, rows.iter().copied().filter(|&row| column.cells[row] == Some(value)).collect()));
        }
        return events;
    }
    let messages: Vec<&str> = rows.iter().filter_map(|&row| column.cells[row]).collect();
    let kinds = kinds::find(&messages, finder);
    let events = names::events(&kinds, taken).into_iter().zip(&kinds).map(|(event, kind)| {
        let shapes = event.shapes.iter().map(|template| column.entry(template)).collect();
        (Declaration { shapes, ..event }, kind.members.iter().map(|&member| rows[member]).collect())
    });
    events.collect()
}
