//! Cuts the text around a line's stamp into cells, such as a level or `sshd[42]:`, each by its own look.

use std::ops::Range;

use super::draft::{literal, without_numbers};
use super::pattern;
use super::strftime::is_zone;
use super::words::LEVELS;

pub const MAX_CELLS: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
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
    /// Any words that stand before a level, where lines differ in how many they have.
    Filler,
}

#[derive(Clone)]
pub struct Cell<'a> {
    pub role: Role,
    pub text: &'a str,
    /// The line from the start of the cell.
    pub onward: &'a str,
    /// `\0` stands for its value, and `\x01` for a process id. It has the blank after the cell.
    pub template: String,
}

impl Cell<'_> {
    /// Whether it is a name and a colon.
    pub fn is_tag(&self) -> bool {
        self.text.ends_with(':') && matches!(self.role, Role::Tag | Role::Source)
    }

    /// Whether it names a program, with or without a process id.
    pub fn is_name(&self) -> bool {
        self.role == Role::Program || self.is_tag()
    }
}

/// The first cell of `text`.
fn cell(text: &str) -> Option<Cell<'_>> {
    let level = pattern!(format!(
        r#"^((?:level|lvl|severity)=)?([\[<"]?)( *)(?:(?i:{})|[VDIWEF])\b( *\]:?|[>"]:?|:|\||\s|$)"#,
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
        .or_else(|| by(pattern!("^[VDIWEF]/"), Role::Level, "\0/"))
        .or_else(|| by(pattern!(r"^[\w.-]+\|"), Role::Source, "\0|"))
        .or_else(|| by(pattern!(r"^[\w.-]+ *\( *[0-9]{1,9}\):"), Role::Program, "\0{_:/ */}({_:/ */}\x01):"))
        .or_else(|| by(pattern!(r"^[^\s\[\]]+\[[0-9]{1,9}\] \([^\s()]+\):"), Role::Program, "\0[\x01] ({_}):"))
        .or_else(|| by(pattern!(r"^[^\s\[\]]+\[[0-9]{1,9}\](:?)"), Role::Program, "\0[\x01]$1"))
        .or_else(|| by(pattern!(r"^[^\s\[\]]+\[[0-9]{1,9}:\w+\](:?)"), Role::Program, "\0[\x01:{_}]$1"))
        .or_else(|| by(pattern!(r"^\[[0-9]{1,9}\](:?)"), Role::Process, "[\x01]$1"))
        .or_else(|| by(pattern!("^[0-9]{1,9}#[0-9]+:"), Role::Process, "\x01#{_}:"))
        .or_else(|| by(pattern!(r"^\[(?:[^\[\]]|\[[^\[\]]*\])*\](:?)"), Role::Bracket, "[\0]$1"))
        .or_else(|| by(pattern!(r"^\((?:[^()]|\([^()]*\))*\)(:?)\s"), Role::Bracket, "(\0)$1"))
        .or_else(|| by(pattern!(r"^<\w[^<>]*>\s"), Role::Bracket, "<\0>"))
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
    Some(Cell { role, text: &text[..len], onward: text, template: template + blank })
}

/// The first cell of `text`, if no blank parts it from the `last`: the logger and the thread in
/// `INFO:root:Thread-1:message`.
fn joined_cell<'a>(last: &Cell, text: &'a str) -> Option<Cell<'a>> {
    let name = pattern!(r"^[\w.-]+:").find(text)?.as_str();
    // After the logger, a word with a colon and a blank starts the message.
    let is_cell = last.role == Role::Level || last.role == Role::Source && !text[name.len()..].starts_with(' ');
    (is_cell && last.template.ends_with(':')).then(|| Cell {
        role: Role::Source,
        text: name,
        onward: text,
        template: "\0:".into(),
    })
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
#[derive(Clone)]
pub struct Line<'a> {
    pub before: Vec<Cell<'a>>,
    /// The stamp, with the marks that touch it.
    pub stamp: String,
    pub after: Vec<Cell<'a>>,
}

impl<'a> Line<'a> {
    pub fn new(text: &'a str, stamp: Option<Range<usize>>) -> Self {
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
