//! The draft for a table: its settings, and which columns are fields of the prefix and of each event.

use tracemon_runtime::read::Form;

use super::column::Column;
use super::draft::{Declaration, Draft, Field, listed, quoted};
use super::table::Table;
use super::telling;
use super::time_column::Clock;
use super::token::Sort;
use super::words::{LEVELS, is_among};

/// The most fields that the prefix, and that each event, takes from columns.
const MAX_FIELDS: usize = 10;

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
        let entries = listed(&self.declaration.shapes, 6);
        let shape = if entries.is_empty() { "{}".into() } else { format!("{{ {entries} }}") };
        Declaration { shapes: vec![shape], ..self.declaration }
    }
}

/// Completes `draft`, which has a prefix already if there is text before each record.
pub fn draft(table: &Table, mut draft: Draft) -> Draft {
    declare_format(table, &mut draft);
    let all: Vec<usize> = (0..table.rows.len()).collect();
    let mut columns = Column::all_of(table, &all);
    let has_own_time = matches!(table.form, Form::Otlp | Form::Pcap);
    let mut clock = if has_own_time || draft.prefix.is_some() { None } else { Clock::find(&columns, all.len()) };
    // A row of totals or of units is no record, and must not shape the fields.
    let rows: Vec<usize> = (0..clock.as_ref().map_or(all.len(), |clock| clock.rows.len())).collect();
    if let Some(clock) = clock.as_ref().filter(|_| rows.len() < all.len()) {
        columns = Column::all_of(table, &clock.rows);
    }
    let stamps = clock.as_ref().map_or(if has_own_time { vec![0] } else { Vec::new() }, |clock| clock.columns.clone());
    let tellers = tellers(table.form, &columns, &stamps, &rows);
    let has_prose = tellers.first().is_some_and(|teller| !telling::has_labels(&columns[teller.0]));
    if table.is_headless() {
        let message = (tellers.first().map(|teller| teller.0), if has_prose { "message" } else { "kind" });
        let time = (stamps.first().copied().filter(|_| stamps.len() == 1), "time");
        draft.settings.push(name_columns(&mut columns, [message, time]));
    }
    let is_free = |at: &usize| !stamps.contains(at) && tellers.iter().all(|teller| teller.0 != *at);
    let free = (0..columns.len()).filter(is_free).map(|at| &columns[at]).filter(|column| !column.values.is_empty());
    let (steps, mut others): (Vec<&Column>, Vec<_>) = free.partition(|it| !tellers.is_empty() && telling::is_step(it));
    if others.len() > MAX_FIELDS {
        others.retain(|column| column.values.len() > 1 || column.filled() < rows.len());
    }

    clock.iter().for_each(|clock| clock.declare(&mut draft));
    // A shape with keys would not take the envelope's stamp.
    if draft.prefix.is_none() && (draft.envelope.is_none() || !stamps.is_empty()) {
        let mut prefix = Keyed { form: table.form, declaration: Declaration::default() };
        let (time, template) = (Field::new("time", Sort::Time), clock.as_ref().map_or("{time}", |it| &it.template));
        match stamps[..] {
            [] => {}
            [at] if template == "{time}" && rows.len() == all.len() => prefix.add(&columns[at], time),
            _ => {
                prefix.declaration.shapes.extend(stamps.iter().map(|&at| columns[at].entry(&quoted(template))));
                prefix.declaration.fields.push(time);
            }
        }
        let is_common = |column: &mut &Column| !tellers.is_empty() && !column.is_list && column.filled() == rows.len();
        for column in others.extract_if(.., is_common).take(MAX_FIELDS) {
            prefix.add(column, column.field(&rows, &[&prefix.declaration.fields]));
        }
        draft.prefix = Some(prefix.finish()).filter(|prefix| !prefix.fields.is_empty());
    }
    // Beside a message, a column without a name is only noise.
    others.retain(|_| !(table.is_headless() && has_prose));

    let mut events = Vec::new();
    for (at, rows) in &tellers {
        let finder = clock.as_mut().map(|clock| &mut clock.finder);
        events.extend(telling::events(&columns[*at], rows, draft.prefix_fields(), finder));
    }
    for step in steps {
        events = events.iter().flat_map(|event| telling::by_label(step, event)).collect();
    }
    if events.is_empty() {
        events.push((Declaration { name: "record".into(), ..Declaration::default() }, rows));
    }
    telling::settle(&mut events);
    for (declaration, rows) in events {
        let mut event = Keyed { form: table.form, declaration };
        for column in others.iter().filter(|column| rows.iter().any(|&row| column.is_filled(row))) {
            let own = &event.declaration.fields;
            if own.len() < 2 * MAX_FIELDS && !(has_prose && own.iter().any(|field| field.name == column.name())) {
                event.add(column, column.field(&rows, &[draft.prefix_fields(), own]));
            }
        }
        draft.events.push(event.finish());
    }
    draft
}

fn declare_format(table: &Table, draft: &mut Draft) {
    let format = match table.form {
        Form::Csv => "csv",
        Form::Logfmt => "logfmt",
        Form::Otlp => "otlp",
        Form::Pcap => "pcap",
        _ => "json",
    };
    draft.settings.insert(0, format!("format {format}"));
    draft.settings.extend(table.records.as_ref().map(|path| format!("records {}", quoted(path))));
    if table.has_text && draft.prefix.is_none() {
        draft.settings.extend(["// The lines that are no JSON.".into(), "ignore '{_:/[^{].*/}'".into()]);
    }
    draft.header.clone_from(&table.header);
    draft.is_nested |= table.records.is_some() || matches!(table.form, Form::Otlp | Form::Pcap);
}

/// The column that says what has happened, and a second for the rows that lack the first; each with its rows.
fn tellers(form: Form, columns: &[Column], stamps: &[usize], rows: &[usize]) -> Vec<(usize, Vec<usize>)> {
    let (mut tellers, mut used, mut rest) = (Vec::new(), stamps.to_vec(), rows.to_vec());
    while let Some(at) = telling::column(form, columns, &used, &rest).filter(|_| tellers.len() < 2) {
        let own: Vec<usize> = rest.extract_if(.., |row| columns[at].is_filled(*row)).collect();
        // A column that other rows have too is worth more as a field.
        if !tellers.is_empty() && own.len() < columns[at].filled() {
            break;
        }
        tellers.push((at, own));
        used.push(at);
    }
    tellers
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
