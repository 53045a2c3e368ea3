//! The draft for a table: which column is the time, which says what has happened, and which are fields.

use std::cmp::Reverse;

use tracemon_runtime::read::Form;

use super::draft::{Declaration, Draft, Field, fresh, literal, name_of, quoted};
use super::prefix::LEVELS;
use super::stamps::Finder;
use super::table::Table;
use super::token::{Sort, TELLING_KEYS};
use super::{MAX_EVENTS, groups, is_among, is_share, kinds, names, pattern, tally};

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

    fn is_filled(&self, row: usize) -> bool {
        self.cells[row].is_some_and(|cell| !cell.is_empty())
    }
}

/// An event or the prefix. Until it is finished, its shapes are the entries of its one shape.
struct Keyed {
    form: Form,
    declaration: Declaration,
}

impl Keyed {
    /// A field is read by its name where it can be, since a bad value is then an error and not a mismatch.
    fn add(&mut self, column: &Column, field: Field) {
        if column.key != field.name && !(self.form == Form::Csv && column.key.eq_ignore_ascii_case(&field.name)) {
            self.declaration.shapes.push(column.entry(&format!("\"{{{}}}\"", field.name)));
        }
        self.declaration.fields.push(field);
    }

    fn finish(self) -> Declaration {
        let entries = self.declaration.shapes.join(", ");
        let shape = if entries.is_empty() { "{}".into() } else { format!("{{ {entries} }}") };
        Declaration { shapes: vec![shape], ..self.declaration }
    }
}

pub fn draft(table: &Table) -> Draft {
    let mut draft = Draft { header: table.header.clone(), ..Draft::default() };
    draft.settings.push(format!("format {}", if table.form == Form::Csv { "csv" } else { "json" }));
    if table.has_text {
        draft.settings.extend(["// The lines that are no JSON.".into(), "ignore '{_:/[^{].*/}'".into()]);
    }
    let mut rows: Vec<usize> = (0..table.rows.len()).collect();
    let mut columns = columns_of(table, &rows);
    let mut time = time_column(&columns, rows.len());
    if let Some((at, finder, _)) = &mut time {
        // A row of totals or of units is no record, and must not shape the fields.
        rows.retain(|&row| columns[*at].cells[row].is_some_and(|cell| finder.at(cell, 0).is_some()));
        columns = columns_of(table, &rows);
    }
    let stamps = time.as_ref().map(|time| time.0);
    let telling = telling_column(&columns, stamps, rows.len());
    let has_prose = telling.is_some_and(|at| !columns[at].has_labels());
    if table.is_headless() {
        draft.settings.push(name_columns(
            &mut columns,
            [(telling, if has_prose { "message" } else { "kind" }), (stamps, "time")],
        ));
    }

    let mut prefix = Keyed { form: table.form, declaration: Declaration::default() };
    if let Some((at, finder, template)) = &time {
        finder.declare(&mut draft);
        let (column, field) = (&columns[*at], Field { name: "time".into(), sort: Sort::Time });
        if template == "{time}" && rows.len() == table.rows.len() {
            prefix.add(column, field);
        } else {
            prefix.declaration.shapes.push(column.entry(&quoted(template)));
            prefix.declaration.fields.push(field);
        }
    }
    let unused = (0..columns.len()).filter(|&at| ![telling, stamps].contains(&Some(at))).map(|at| &columns[at]);
    let mut others: Vec<&Column> = unused.filter(|column| !column.values.is_empty()).collect();
    if others.len() > MAX_FIELDS {
        others.retain(|column| column.values.len() > 1 || column.filled() < rows.len());
    }
    let all: Vec<usize> = (0..rows.len()).collect();
    for column in others.extract_if(.., |column| telling.is_some() && column.filled() == all.len()).take(MAX_FIELDS) {
        column.field(&all, &[&prefix.declaration.fields]).into_iter().for_each(|field| prefix.add(column, field));
    }
    // Beside a message, a column without a name is only noise.
    others.retain(|_| !(table.is_headless() && has_prose));

    let kinds = match telling {
        Some(at) => kinds_of(&columns[at], &prefix.declaration.fields, time.as_mut().map(|time| &mut time.1)),
        None => vec![(Declaration { name: "record".into(), ..Declaration::default() }, all)],
    };
    for (declaration, rows) in kinds {
        let mut event = Keyed { form: table.form, declaration };
        for column in others.iter().filter(|column| rows.iter().any(|&row| column.is_filled(row))) {
            let own = &event.declaration.fields;
            match column.field(&rows, &[&prefix.declaration.fields, own]) {
                Some(_) if own.len() >= 2 * MAX_FIELDS => {}
                Some(_) if has_prose && own.iter().any(|field| field.name == column.name()) => {}
                Some(field) => event.add(column, field),
                None => event.declaration.optional.push(column.key.clone()),
            }
        }
        draft.events.push(event.finish());
    }
    draft.prefix = Some(prefix.finish()).filter(|prefix| !prefix.fields.is_empty());
    draft
}

/// The columns that have a name, with their cells in these rows.
fn columns_of<'t>(table: &'t Table, rows: &[usize]) -> Vec<Column<'t>> {
    let width = if table.is_headless() { table.rows.iter().map(Vec::len).max().unwrap_or(0) } else { table.keys.len() };
    let column = |at: usize| {
        let cells: Vec<Option<&str>> = rows.iter().map(|&row| table.rows[row].get(at)?.as_deref()).collect();
        let values = tally(cells.iter().flatten().copied().filter(|cell| !cell.is_empty()));
        Column { key: table.keys.get(at).cloned().unwrap_or(format!("column{}", at + 1)), cells, values }
    };
    (0..width).map(column).filter(|column| !column.key.is_empty()).collect()
}

/// Gives the columns of a table without a header the names that are `known`, and returns their declaration.
fn name_columns(columns: &mut [Column], known: [(Option<usize>, &str); 2]) -> String {
    let level = columns.iter().position(|column| column.all(|value| is_among(value, LEVELS)));
    for (at, name) in [(level, "level")].into_iter().chain(known) {
        at.into_iter().for_each(|at| columns[at].key = name.into());
    }
    let names = columns.iter().map(|column| if column.values.is_empty() { "_" } else { &column.key });
    format!("columns {}", names.collect::<Vec<_>>().join(", "))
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
    let rows: Vec<usize> = (0..column.cells.len()).filter(|&row| column.is_filled(row)).collect();
    if column.has_labels() {
        let label = |row: usize| column.cells[row].unwrap_or_default();
        let (mut kinds, mut events) =
            (groups(rows, |&row| label(row).to_ascii_lowercase()), Vec::<(Declaration, _)>::new());
        kinds.sort_by_key(|rows| Reverse(rows.len()));
        for rows in kinds.into_iter().take(MAX_EVENTS) {
            let spellings = tally(rows.iter().map(|&row| label(row)));
            let template =
                format!("{}{}", if spellings.len() > 1 { "i" } else { "" }, quoted(&literal(spellings[0].0)));
            let name = fresh(&name_of(spellings[0].0, "kind"), |name| events.iter().any(|event| event.0.name == name));
            events.push((Declaration { name, shapes: vec![column.entry(&template)], ..Declaration::default() }, rows));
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
