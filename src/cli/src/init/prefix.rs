//! What the lines of a text log have before their messages.
//!
//! The text around the stamp is cut into cells, such as a level or `sshd[42]:`. A column of cells belongs to the prefix
//! if nearly every line has such a cell there. A column of plain words or numbers is weak: it belongs to the prefix only
//! if a later one does, if the messages plainly start after it, or if the same messages follow several of its words.
//! What is in doubt stays in the message.

use std::cmp::Reverse;
use std::ops::Range;

use super::cell::{Cell, Line, MAX_CELLS, Role};
use super::draft::{Declaration, Field, fresh, quoted};
use super::opening::{are_capitalised, first_words, has_verbs, is_independent};
use super::token::Sort;
use super::{is_share, pattern, ragged, tally};

const MAX_SHAPES: usize = 5;

/// A line, with the place of its stamp.
pub type Stamped<'a> = (&'a str, Option<Range<usize>>);

struct Column {
    role: Role,
    /// The names of its value and of its process id.
    names: [String; 2],
    /// Some of its values have blanks in or around them.
    has_blanks: bool,
    follows_filler: bool,
}

impl Column {
    fn new(role: Role, name: &str, cells: &[&Cell], earlier: &[Self]) -> Self {
        let name = match role {
            Role::Level => "level",
            Role::Tag if earlier.iter().any(|column| column.role == Role::Level) => name,
            Role::Program | Role::Tag => "program",
            Role::Bracket => "context",
            _ => name,
        };
        let uses = |mark: char| match role {
            Role::Word => mark == '\0',
            _ => cells.iter().any(|cell| cell.template.contains(mark)),
        };
        let names = [(name, '\0'), ("pid", '\x01')].map(|(name, mark)| match name {
            _ if !uses(mark) => String::new(),
            "_" => name.into(),
            _ => fresh(name, |name| earlier.iter().any(|column| column.names.iter().any(|other| other == name))),
        });
        // A blank that a cell's template has inside it is no part of the value.
        let has_blanks = cells.iter().any(|cell| cell.text.contains(' ') && !cell.template.trim_end().contains(' '));
        let follows_filler = earlier.last().is_some_and(|column| column.role == Role::Filler);
        Self { role, names, has_blanks, follows_filler }
    }

    fn takes(&self, cell: &Cell) -> bool {
        cell.role == self.role
            || matches!((self.role, cell.role), (Role::Word, _) | (Role::Program, Role::Tag | Role::Source))
            || matches!(self.role, Role::Tag | Role::Source) && cell.is_tag()
    }

    /// `is_strict` keeps a value to one word, so that a line cannot fit the wrong one of several shapes.
    fn template(&self, cell: &Cell, is_strict: bool) -> String {
        let name = &self.names[0];
        let value = match self.role {
            Role::Level if self.follows_filler => format!("{{{name}:/[A-Z]+/}}"),
            Role::Level if self.has_blanks => format!("{{_:/ */}}{{{name}:/[A-Za-z]+/}}{{_:/ */}}"),
            Role::Program | Role::Tag | Role::Source if self.has_blanks => format!("{{{name}:/[^ ]+|[^:]+/}}"),
            Role::Word if self.has_blanks => format!(r"{{{name}:/\[.*?\]|\(.*?\)|[^ ]+/}}"),
            _ if is_strict && self.role != Role::Bracket => format!("{{{name}:/[^ ]+/}}"),
            _ => format!("{{{name}}}"),
        };
        match self.role {
            Role::Word => value + " ",
            _ => cell.template.replace('\0', &value).replace('\x01', &format!("{{{}}}", self.names[1])),
        }
    }
}

/// The cells that lines have at one place, and the role that nearly all of them have.
fn column<'c, 'a>(cells: impl Iterator<Item = Option<&'c Cell<'a>>>, lines: usize) -> (Vec<&'c Cell<'a>>, Role) {
    let cells: Vec<&Cell> = cells.flatten().collect();
    let has_program = cells.iter().any(|cell| cell.role == Role::Program);
    let roles = tally(cells.iter().map(|cell| if has_program && cell.is_tag() { Role::Program } else { cell.role }));
    let role = match roles.first() {
        Some(&(role, count)) if is_share(count, 90, lines) => role,
        _ if is_share(cells.iter().filter(|cell| cell.is_tag()).count(), 90, lines) => Role::Tag,
        _ => Role::Word,
    };
    (cells, role)
}

/// The prefix of lines that all have their stamp at these places, or that all have none. With `is_whole`, the lines have
/// been cut off where their prefix ends.
pub fn find(lines: &[Stamped], is_whole: bool) -> Option<Declaration> {
    let is_syslog = lines.first().is_some_and(|(text, _)| pattern!("^(<[0-9]+>)?[A-Z][a-z]{2} +[0-9]").is_match(text));
    let mut lines: Vec<Line> = lines.iter().map(|(text, stamp)| Line::new(text, stamp.clone())).collect();
    let (lead, mut columns) = (tally(lines.iter().map(|line| line.before.len())).first()?.0, Vec::new());
    let usual: Vec<&Line> = lines.iter().filter(|line| line.before.len() == lead).collect();
    for at in 0..lead {
        let (cells, role) = column(usual.iter().map(|line| line.before.get(at)), usual.len());
        let name = match tally(cells.iter().map(|cell| cell.text)).as_slice() {
            texts if texts.iter().all(|text| Sort::of(text.0) == Sort::Address) => "client",
            [_] => "_",
            _ => "source",
        };
        columns.push(Column::new(role, name, &cells, &columns));
    }
    let (mut sure, mut has_started, mut has_fixed_word) = (lead, false, false);
    // Whether a weak column since the last sure one has words. A name after them is a value, as in `tank east is full`.
    let mut has_words = false;
    for at in 0..MAX_CELLS {
        if !has_started && !is_whole {
            ragged::mend(&mut lines, at, is_syslog && at == 1);
        }
        let (cells, role) = column(lines.iter().map(|line| line.after.get(at)), lines.len());
        let (last, is_after_weak) = (columns[lead..].last().map(|column| column.role), columns.len() > sure);
        let is_far =
            columns[sure..].iter().filter(|column| !matches!(column.role, Role::Number | Role::Filler)).count() > 1;
        let is_fixed = tally(cells.iter().map(|cell| cell.text)).len() == 1;
        // Where only some lines have a separator, their cells are no longer in step.
        let is_ragged = is_share(cells.iter().filter(|cell| cell.role == Role::Separator).count(), 10, lines.len());
        has_words &= is_after_weak;
        let is_apart = !has_started && !has_words && !has_verbs(&lines, at) && is_independent(&lines, at);
        let names = cells.iter().filter(|cell| Sort::of(cell.text.trim_end_matches(':')) == Sort::Name);
        has_words |= role != Role::Separator && is_share(names.count(), 25, lines.len());
        has_started |= role == Role::Word
            && !is_apart
            && (is_ragged || has_verbs(&lines, at) || first_words(&lines, at).is_some());
        // As in `job 7: started`, where what follows the word is its value.
        has_fixed_word = is_after_weak && has_fixed_word || role == Role::Word && is_fixed;
        let next = first_words(&lines, at + 1).filter(|_| !has_started);
        let is_last = next.is_some() && !has_fixed_word;
        let is_sure = match role {
            _ if is_whole => !cells.is_empty(),
            _ if is_apart => true,
            Role::Filler => false,
            Role::Level | Role::Program | Role::Process | Role::Separator => !is_far || next.is_some(),
            Role::Bracket => !is_after_weak || at == 1 || is_last,
            Role::Source if cells.iter().all(|cell| cell.text.ends_with([':', ']', '|'])) => !is_far || is_last,
            Role::Source => at > 0 && !is_after_weak,
            Role::Tag if at == 1 && is_syslog || !is_after_weak && at > 0 && is_fixed => true,
            // Some of a program's loggers have a dot in their names, and some have none.
            Role::Tag if last == Some(Role::Level) && cells.iter().any(|cell| cell.role == Role::Source) => true,
            Role::Tag => is_last && at > 0 && cells.iter().all(|cell| !cell.text.starts_with(char::is_numeric)),
            Role::Number | Role::Word => is_last && next.is_some_and(|words| are_capitalised(&words)),
        };
        let has_ended = matches!(last, Some(Role::Program | Role::Tag)) && role != Role::Level;
        if has_ended && !is_whole {
            break;
        }
        let is_host = at == 0 && matches!(role, Role::Word | Role::Source) && !lines[0].stamp.is_empty();
        columns.push(Column::new(role, if is_host { "host" } else { "source" }, &cells, &columns));
        sure = if is_sure { columns.len() } else { sure };
    }
    columns.truncate(sure);
    let has_level = columns.iter().any(|column| column.role == Role::Level);
    (has_level || !lines[0].stamp.is_empty()).then(|| declare(&lines, &columns, lead, is_whole))
}

fn declare(lines: &[Line], columns: &[Column], lead: usize, is_whole: bool) -> Declaration {
    let is_padded = lines.iter().any(|line| line.stamp.contains("[{_:/ */}"));
    let template = |line: &Line, most: usize, is_strict: bool| {
        let fitting =
            line.after.iter().zip(&columns[lead..]).take(most).take_while(|(cell, column)| column.takes(cell));
        let mut fitting: Vec<_> = fitting.collect();
        // A line that lacks a later column may lack the weak ones too.
        let is_short = !is_whole && fitting.len() < columns.len() - lead;
        while fitting
            .pop_if(|(_, column)| is_short && matches!(column.role, Role::Word | Role::Number | Role::Filler))
            .is_some()
        {}
        let is_usual =
            line.before.len() == lead && line.before.iter().zip(columns).all(|(cell, column)| column.takes(cell));
        let before = line.before.iter().zip(columns).map(|(cell, column)| column.template(cell, is_strict));
        let before =
            if is_usual { before.collect() } else { String::from(if line.before.is_empty() { "" } else { "{_} " }) };
        let stamp = if is_padded { line.stamp.replace("[{time}", "[{_:/ */}{time}") } else { line.stamp.clone() };
        before + &stamp + &fitting.iter().map(|(cell, column)| column.template(cell, is_strict)).collect::<String>()
    };
    let all = |is_strict| {
        tally(lines.iter().map(|line| template(line, MAX_CELLS, is_strict)).filter(|text| !text.is_empty()))
    };
    let mut templates = Some(all(false)).filter(|all| all.len() == 1).unwrap_or_else(|| all(true));
    if templates.len() > MAX_SHAPES {
        // The rare ones must still move the clock.
        templates.truncate(MAX_SHAPES - 1);
        let shortest = tally(lines.iter().map(|line| template(line, 0, true))).swap_remove(0);
        templates.retain(|other| other.0 != shortest.0);
        templates.extend(Some(shortest).filter(|shortest| !shortest.0.is_empty()));
    }
    templates.sort_by_key(|(template, _)| Reverse(template.len()));

    let has = |template: &str, name: &str| {
        template.contains(&format!("{{{name}}}")) || template.contains(&format!("{{{name}:"))
    };
    let names = columns.iter().flat_map(|column| column.names.iter().zip([Sort::Text, Sort::Int]));
    let fields = [("time", Sort::Time)].into_iter().chain(names.map(|(name, sort)| (name.as_str(), sort)));
    let fields = fields.filter(|(name, _)| *name != "_" && templates.iter().any(|(template, _)| has(template, name)));
    let fields: Vec<Field> = fields.map(|(name, sort)| Field::new(name, sort)).collect();
    let shape = |(template, _): &(String, usize)| {
        let unfilled = fields.iter().filter(|field| !has(template, &field.name));
        let fixed: Vec<_> = unfilled
            .map(|Field { name, sort, .. }| format!("{name} = {}", if *sort == Sort::Int { "0" } else { "\"\"" }))
            .collect();
        format!("{}{}{}", quoted(template), if fixed.is_empty() { "" } else { " with " }, fixed.join(", "))
    };
    Declaration { shapes: templates.iter().map(shape).collect(), fields, ..Declaration::default() }
}
