//! Cuts the cells of some lines again, so that they fit the column that the other lines have.
//!
//! A cell is cut by its own look, so a name with a blank in it, or a part that only some lines have, would move all the
//! later cells of its line into the wrong columns.

use std::ops::RangeInclusive;

use super::cell::{Cell, Line, Role};
use super::opening::is_independent;
use super::{is_share, pattern};

/// How many cells a name, or the text before a level, may have been cut into.
const MAX_PARTS: usize = 4;

/// Mends the column at `at`. With `is_program`, the layout is known to have a program's name there.
pub fn mend(lines: &mut [Line], at: usize, is_program: bool) {
    fill_before_levels(lines, at);
    adopt_levels(lines, at);
    join_names(lines, at, is_program);
    join_between_separators(lines, at);
}

fn count(lines: &[Line], at: usize, test: impl Fn(&Cell) -> bool) -> usize {
    lines.iter().filter(|line| line.after.get(at).is_some_and(&test)).count()
}

/// Makes one cell of whatever stands before the level, if lines have it in different columns, as `ann@shop LOG:` and
/// `LOG:` do. The template will take the first word in capitals for the level.
fn fill_before_levels(lines: &mut [Line], at: usize) {
    let distance = |line: &Line| {
        let mut cells = line.after.iter().skip(at).take(MAX_PARTS).enumerate();
        let (distance, cell) = cells.find(|(_, cell)| pattern!(r"^\[?[A-Z]+\]?:?$").is_match(cell.text))?;
        (cell.role == Role::Level).then_some(distance)
    };
    let distances: Vec<usize> = lines.iter().filter_map(distance).collect();
    // Columns that all lines have before their level stay fields of their own.
    let later = distances.iter().filter(|&&distance| distance > 0).count();
    if !distances.contains(&0) || !is_share(later, 2, lines.len()) || !is_share(distances.len(), 90, lines.len()) {
        return;
    }
    for line in lines.iter_mut().filter(|line| line.after.len() > at) {
        let (end, onward) = (at + distance(line).unwrap_or(0), line.after[at].onward);
        let filler = Cell { role: Role::Filler, text: "", onward, template: r"{_:/(\S+ +)*?/}".into() };
        line.after.splice(at..end, [filler]);
    }
}

/// Takes unknown words for levels, if most lines have a level there and the others have a word that is written like one.
fn adopt_levels(lines: &mut [Line], at: usize) {
    let is_like = |cell: &Cell| pattern!(r"^(?:[A-Z]+|\[[A-Za-z]+\]):?$").is_match(cell.text);
    let is_level = |cell: &Cell| cell.role == Role::Level;
    if !is_share(count(lines, at, is_level), 40, lines.len())
        || !is_share(count(lines, at, |cell| is_level(cell) || is_like(cell)), 98, lines.len())
    {
        return;
    }
    for cell in lines.iter_mut().filter_map(|line| line.after.get_mut(at)).filter(|cell| is_like(cell)) {
        cell.role = Role::Level;
    }
}

/// Joins the parts of names such as `Text Editor[144]:`, and of padded ones such as `init  :`.
fn join_names(lines: &mut [Line], at: usize, is_program: bool) {
    let last_part = |line: &Line| {
        let parts = line.after.get(at..)?;
        let last = parts.iter().take(MAX_PARTS).position(|cell| cell.is_name() || cell.text.ends_with(':'))?;
        Some(at + last)
    };
    if !is_share(count(lines, at, |cell| cell.is_name()), 10, lines.len())
        || !is_share(lines.iter().filter_map(last_part).count(), 80, lines.len())
    {
        return;
    }
    let mut joined = lines.to_vec();
    for line in &mut joined {
        let Some(last) = last_part(line).filter(|&last| last > at) else { continue };
        let (role, template) = match &line.after[last] {
            Cell { role: Role::Program, template, .. } => (Role::Program, template.clone()),
            Cell { text: ":", .. } => (Role::Tag, "\0 : ".into()),
            _ => (Role::Tag, "\0: ".into()),
        };
        join(line, at..=last, role, template);
    }
    // Without process ids, the words before a colon may just as well start the message.
    let has_programs = is_share(count(&joined, at, |cell| cell.role == Role::Program), 25, lines.len());
    if is_program || has_programs || is_independent(&joined, at) {
        lines.swap_with_slice(&mut joined);
    }
}

/// Joins what stands between two like separators, as in `- Job Runner -`, if lines differ in how many cells that is.
fn join_between_separators(lines: &mut [Line], at: usize) {
    let parts = |line: &Line| {
        let opening = line.after.get(at.checked_sub(1)?).filter(|cell| cell.role == Role::Separator)?;
        line.after[at..].iter().take(MAX_PARTS).position(|cell| cell.text == opening.text).filter(|&parts| parts > 0)
    };
    let all: Vec<usize> = lines.iter().filter_map(parts).collect();
    if !is_share(all.len(), 98, lines.len()) || !all.contains(&1) || all.iter().all(|&parts| parts == 1) {
        return;
    }
    let mut joined = lines.to_vec();
    for line in &mut joined {
        let Some(parts) = parts(line) else { continue };
        join(line, at..=at + parts - 1, Role::Bracket, "\0 ".into());
    }
    // In `message | logger`, the text between the separators is the message.
    if is_independent(&joined, at) {
        lines.swap_with_slice(&mut joined);
    }
}

fn join(line: &mut Line, parts: RangeInclusive<usize>, role: Role, template: String) {
    let (onward, last) = (line.after[*parts.start()].onward, &line.after[*parts.end()]);
    let text = &onward[..onward.len() - last.onward.len() + last.text.len()];
    line.after.splice(parts, [Cell { role, text, onward, template }]);
}
