//! What the lines of a text log have before their messages.
//!
//! The text around the stamp is cut into cells, such as a level or `sshd[42]:`. A column of cells belongs to the prefix
//! if nearly every line has such a cell there. A column of plain words or numbers is weak: it belongs to the prefix only
//! if a later one does, or if the messages plainly start after it. What is in doubt stays in the message.

use std::cmp::Reverse;
use std::ops::Range;

use super::draft::{Declaration, Field, fresh, literal, quoted, without_numbers};
use super::strftime::is_zone;
use super::token::Sort;
use super::words::{LEVELS, is_telling};
use super::{is_share, pattern, tally};

const MAX_CELLS: usize = 10;
const MAX_SHAPES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Level,
    /// `sshd[42]:`
    Program,
    Process,
    Bracket,
    Separator,
    /// A logger's name, or a place in the source.
    Source,
    /// `kernel:`
    Tag,
    Number,
    Word,
}

struct Cell<'a> {
    role: Role,
    text: &'a str,
    /// `\0` stands for its value, and `\x01` for a process id. It has the blank after the cell.
    template: String,
}

impl Cell<'_> {
    /// Whether it is a name and a colon.
    fn is_tag(&self) -> bool {
        self.text.ends_with(':') && matches!(self.role, Role::Tag | Role::Source)
    }
}

/// The first cell of `text`.
fn cell(text: &str) -> Option<Cell<'_>> {
    let level = pattern!(format!(
        r#"^((?:level|lvl|severity)=)?([\[<"]?)( *)(?:(?i:{})|[VDIWEF])\b( *[\]>"]:?|:|\||\s|$)"#,
        LEVELS.split_ascii_whitespace().collect::<Vec<_>>().join("|")
    ));
    let by = |pattern: &regex::Regex, role, template: &str| {
        let found = pattern.captures(text)?;
        let mut expanded = String::new();
        found.expand(template, &mut expanded);
        Some((role, found[0].trim_end().len(), expanded.trim_end().to_string()))
    };
    let word = text.split([' ', '\t']).next().filter(|word| !word.is_empty())?;
    let (role, len, template) = by(level, Role::Level, "$1$2\0$4")
        .or_else(|| by(pattern!(r"^[^\s\[\]]+\[[0-9]{1,9}\](:?)"), Role::Program, "\0[\x01]$1"))
        .or_else(|| by(pattern!(r"^[^\s\[\]]+\[[0-9]{1,9}:\w+\](:?)"), Role::Program, "\0[\x01:{_}]$1"))
        .or_else(|| by(pattern!(r"^\[[0-9]{1,9}\](:?)"), Role::Process, "[\x01]$1"))
        .or_else(|| by(pattern!("^[0-9]{1,9}#[0-9]+:"), Role::Process, "\x01#{_}:"))
        .or_else(|| by(pattern!(r"^\[(?:[^\[\]]|\[[^\[\]]*\])*\](:?)"), Role::Bracket, "[\0]$1"))
        .or_else(|| by(pattern!(r"^\((?:[^()]|\([^()]*\))*\)(:?)\s"), Role::Bracket, "(\0)$1"))
        .or_else(|| by(pattern!(r"^([-|:]{1,3})(\s|$)"), Role::Separator, "$1"))
        .or_else(|| by(pattern!(r"^[*#.](\s|$)"), Role::Separator, "{_}"))
        .or_else(|| {
            is_zone(word).then(|| (Role::Separator, word.len(), if word == "UTC" { word } else { "{_}" }.into()))
        })
        .or_else(|| by(pattern!(r"^(caller=|source=|logger=)\S+"), Role::Source, "$1\0"))
        .or_else(|| by(pattern!(r"^[A-Za-z][\w-]*(?:[.:$]+[\w-]+)+([:\]]?)(\s|$)"), Role::Source, "\0$1"))
        // The end of a bracket that opened before the stamp.
        .or_else(|| by(pattern!(r"^[^\s\[\]]+\](:?)\s"), Role::Bracket, "\0]$1"))
        .or_else(|| by(pattern!(r"^\S+:(\s|$)"), Role::Tag, "\0:"))
        .or_else(|| by(pattern!(r"^[0-9]{1,9}(\s|$)"), Role::Number, "\x01"))
        .unwrap_or((Role::Word, word.len(), "\0".into()));
    let blank = if text[len..].starts_with([' ', '\t']) || len == text.len() { " " } else { "" };
    let template = if role == Role::Level { template.replace(' ', "") } else { template };
    Some(Cell { role, text: &text[..len], template: template + blank })
}

/// The first cell of `text`, if no blank parts it from the `last`: the logger and the thread in
/// `INFO:root:Thread-1:message` and in `INFO|App.Db|7|message`.
fn joined_cell<'a>(last: &Cell, text: &'a str) -> Option<Cell<'a>> {
    let mark = last.template.chars().next_back().filter(|mark| ":|".contains(*mark))?;
    let name = pattern!(r"^[\w.-]+[:|]").find(text)?.as_str();
    // After the logger, a word with a colon and a blank starts the message.
    let is_cell = last.role == Role::Level || last.role == Role::Source && !text[name.len()..].starts_with(' ');
    (is_cell && name.ends_with(mark)).then(|| Cell { role: Role::Source, text: name, template: format!("\0{mark}") })
}

fn cells(text: &str) -> Vec<Cell<'_>> {
    let (mut rest, mut cells) = (text.trim_ascii_start(), Vec::<Cell>::new());
    while cells.len() < MAX_CELLS {
        let Some(cell) = cells.last().and_then(|last| joined_cell(last, rest)).or_else(|| cell(rest)) else { break };
        rest = rest[cell.text.len()..].trim_ascii_start();
        cells.push(cell);
    }
    cells
}

/// One line, around its stamp.
struct Line<'a> {
    before: Vec<Cell<'a>>,
    /// The stamp, with the marks that touch it.
    stamp: String,
    after: Vec<Cell<'a>>,
}

impl<'a> Line<'a> {
    fn new(text: &'a str, stamp: Option<Range<usize>>) -> Self {
        let Some(place) = stamp else { return Self { before: Vec::new(), stamp: String::new(), after: cells(text) } };
        let (before, after) = (&text[..place.start], &text[place.end..]);
        let opening = pattern!(r"^\[ +$|[^ \t]*$").find(before).map_or(before.len(), |found| found.start());
        let closing = pattern!(r#"^(?:[.,:][0-9]+)?[\])>":,;|]*"#).find(after).map_or(0, |found| found.end());
        let opened = match &before[opening..] {
            letter if pattern!("^[A-Z]$").is_match(letter) => "{_:/[A-Z]/}".into(),
            marks => pattern!("[0-9]+").replace_all(&literal(marks.trim_end()), "{_}").into_owned(),
        };
        let padding = if before[opening..].ends_with(' ') { "{_:/ */}" } else { "" };
        let blank = if after[closing..].starts_with([' ', '\t']) || closing == after.len() { " " } else { "" };
        let stamp = format!("{opened}{padding}{{time}}{}{blank}", without_numbers(&after[..closing]));
        Self { before: cells(&before[..opening]), stamp, after: cells(&after[closing..]) }
    }
}

struct Column {
    role: Role,
    /// The names of its value and of its process id.
    names: [String; 2],
    is_padded: bool,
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
        Self { role, names, is_padded: role == Role::Level && cells.iter().any(|cell| cell.text.contains(' ')) }
    }

    fn takes(&self, cell: &Cell) -> bool {
        cell.role == self.role
            || matches!((self.role, cell.role), (Role::Word, _) | (Role::Program, Role::Tag | Role::Source))
            || self.role == Role::Tag && cell.is_tag()
    }

    /// `is_strict` keeps a value to one word, so that a line cannot fit the wrong one of several shapes.
    fn template(&self, cell: &Cell, is_strict: bool) -> String {
        let one_word = if is_strict && self.role != Role::Bracket { ":/[^ ]+/" } else { "" };
        let value = match self.is_padded {
            true => format!("{{_:/ */}}{{{}:/[A-Za-z]+/}}{{_:/ */}}", self.names[0]),
            false => format!("{{{}{one_word}}}", self.names[0]),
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

/// The different words that lines have at `at`, if they look like the first words of messages: there are several, and
/// some say what has happened.
fn first_words<'a>(lines: &[Line<'a>], at: usize) -> Option<Vec<&'a str>> {
    let texts = lines.iter().filter_map(|line| Some(line.after.get(at)?.text));
    let words = tally(texts.filter(|text| text.starts_with(char::is_alphabetic) && Sort::of(text) == Sort::Name));
    let is_usual = is_share(words.iter().map(|word| word.1).sum(), 30, lines.len());
    let telling = words.iter().filter(|word| is_telling(word.0)).count();
    (is_usual && words.len() >= 5 && is_share(telling, 15, words.len()))
        .then(|| words.iter().map(|word| word.0).collect())
}

fn are_capitalised(words: &[&str]) -> bool {
    is_share(words.iter().filter(|word| pattern!(r"^\p{Lu}\p{Ll}+$").is_match(word)).count(), 60, words.len())
}

/// The prefix of lines that all have their stamp at these places, or that all have none. With `is_whole`, the lines have
/// been cut off where their prefix ends.
pub fn find(lines: &[(&str, Option<Range<usize>>)], is_whole: bool) -> Option<Declaration> {
    let is_syslog = lines.first().is_some_and(|(text, _)| pattern!("^(<[0-9]+>)?[A-Z][a-z]{2} +[0-9]").is_match(text));
    let lines: Vec<Line> = lines.iter().map(|(text, stamp)| Line::new(text, stamp.clone())).collect();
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
    for at in 0..MAX_CELLS {
        let (cells, role) = column(lines.iter().map(|line| line.after.get(at)), lines.len());
        let (last, is_after_weak) = (columns[lead..].last().map(|column| column.role), columns.len() > sure);
        let is_far = columns[sure..].iter().filter(|column| column.role != Role::Number).count() > 1;
        let is_fixed = tally(cells.iter().map(|cell| cell.text)).len() == 1;
        // Where only some lines have a separator, their cells are no longer in step.
        let is_ragged = is_share(cells.iter().filter(|cell| cell.role == Role::Separator).count(), 10, lines.len());
        has_started |= role == Role::Word && (is_ragged || first_words(&lines, at).is_some());
        // As in `job 7: started`, where what follows the word is its value.
        has_fixed_word = is_after_weak && has_fixed_word || role == Role::Word && is_fixed;
        let next = first_words(&lines, at + 1).filter(|_| !has_started);
        let is_last = next.is_some() && !has_fixed_word;
        let is_sure = match role {
            _ if is_whole => !cells.is_empty(),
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
        while fitting.pop_if(|(_, column)| is_short && matches!(column.role, Role::Word | Role::Number)).is_some() {}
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
