//! What `interactions` has found.

use std::io::{self, Write};

use serde_json::json;
use tracemon_compiler::Sources;
use tracemon_explorer::found::Verdict;
use tracemon_explorer::interactions::{Configuration, Matrix};

use super::{add_case, finding_object, length, look, notes_object, write_notes, write_run};
use crate::report::{Output, junit, write_json};
use crate::style::{BAD, FAINT, Plain, STRONG, UNSURE, counted};

pub const LEGEND: &str = "1 with one user, M with several, F fails alone, ? not decided, . none";

pub fn write(name: &str, found: &Matrix, sources: &Sources, output: Output, out: &mut dyn Write) -> io::Result<()> {
    match output {
        Output::Text => text(name, found, sources, out),
        Output::Json | Output::Both => json(name, found, out),
        Output::Junit => {
            let mut suite = junit::suite(name);
            for each in &found.configurations {
                add_case(&mut suite, &title(each), each.verdict(), &reasons(each), each.findings.iter(), sources)?;
            }
            junit::write(vec![suite], out)
        }
    }
}

pub fn title(configuration: &Configuration) -> String {
    match &configuration.features[..] {
        [] => "no feature".into(),
        [only] => format!("{only} alone"),
        both => both.join(" with "),
    }
}

/// The marks of [`LEGEND`] for the configurations of just these features.
pub fn marks(found: &Matrix, numbers: &[usize]) -> (String, Verdict) {
    let own: Vec<&Configuration> = found.configurations.iter().filter(|each| each.numbers == numbers).collect();
    let mark = |each: &&Configuration| match each.verdict() {
        Verdict::Holds => None,
        Verdict::Incomplete => Some('?'),
        Verdict::Violated if numbers.len() < 2 => Some('F'),
        Verdict::Violated => Some(if each.has_one_user { '1' } else { 'M' }),
    };
    let marks: String =
        "1MF?".chars().filter(|&wanted| own.iter().filter_map(mark).any(|mark| mark == wanted)).collect();
    let verdict = own.iter().map(|each| each.verdict()).max().unwrap_or(Verdict::Holds);
    (if marks.is_empty() { ".".into() } else { marks }, verdict)
}

fn users(configuration: &Configuration) -> &'static str {
    if configuration.has_one_user { "one user" } else { "several users" }
}

/// The cells in the row of a feature: for it alone, and then with each feature. Each has the numbers of its features.
pub fn cells(found: &Matrix, row: usize) -> impl Iterator<Item = Vec<usize>> {
    [vec![row]].into_iter().chain((0..found.features.len()).map(move |column| vec![row.min(column), row.max(column)]))
}

fn count(found: &Matrix, test: fn(&Configuration) -> bool) -> u64 {
    found.configurations.iter().filter(|each| test(each)).count() as u64
}

fn interactions(found: &Matrix) -> u64 {
    count(found, |each| each.features.len() == 2 && !each.findings.is_empty())
}

/// The overall result, in words.
pub fn result(found: &Matrix) -> String {
    let failing = count(found, |each| each.features.len() < 2 && !each.findings.is_empty());
    let open = count(found, |each| !each.open.is_empty());
    let mut result = counted(interactions(found), "interaction");
    result.extend((failing > 0).then(|| format!(", {} without a second feature", counted(failing, "failure"))));
    result.extend((open > 0).then(|| format!(", {open} not decided")));
    result
}

/// The size of the search.
pub fn counts(found: &Matrix) -> String {
    format!("{}, {}", counted(found.configurations.len() as u64, "configuration"), counted(found.states, "state"))
}

/// Why a configuration does not hold: what it breaks, and what could not be decided.
pub fn reasons(configuration: &Configuration) -> String {
    let broken = configuration.findings.iter().map(|finding| finding.heading.to_string());
    broken.chain(configuration.open.clone()).collect::<Vec<_>>().join("; ")
}

fn text(name: &str, found: &Matrix, sources: &Sources, out: &mut dyn Write) -> io::Result<()> {
    for each in &found.configurations {
        for finding in &each.findings {
            let users = if each.features.len() == 2 { format!(" ({})", users(each)) } else { String::new() };
            writeln!(out, "{BAD}{}{BAD:#}{users} breaks {}: {}", title(each), finding.heading, length(finding))?;
            write_run(finding, sources, out)?;
        }
    }
    let (count, width) = (found.features.len(), found.features.iter().map(String::len).max().unwrap_or(0));
    let numbers: String = (1..=count).map(|number| format!("{number:>4}")).collect();
    writeln!(out, "{STRONG}{:3} {:width$}  alone{numbers}{STRONG:#}", "", "")?;
    for (row, feature) in found.features.iter().enumerate() {
        write!(out, "{STRONG}{:>3}{STRONG:#} {feature:width$}   ", row + 1)?;
        for numbers in cells(found, row) {
            let (marks, verdict) = marks(found, &numbers);
            let look = if verdict == Verdict::Holds { FAINT } else { look(verdict) };
            write!(out, "{look}{marks:>4}{look:#}")?;
        }
        writeln!(out)?;
    }
    writeln!(out, "\n{FAINT}Interactions: {LEGEND}{FAINT:#}\n")?;
    let broken: Vec<&Configuration> =
        found.configurations.iter().filter(|each| each.verdict() != Verdict::Holds).collect();
    let width = broken.iter().map(|each| title(each).len()).max().unwrap_or(0);
    for each in &broken {
        let mut names: Vec<String> = each.findings.iter().map(|finding| finding.heading.word()).collect();
        names.dedup();
        let users = if each.features.len() == 2 { users(each) } else { "" };
        if !names.is_empty() {
            writeln!(out, "{:width$}  {users:13}  {}", title(each), names.join(", "))?;
        }
        for open in &each.open {
            writeln!(out, "{:width$}  {UNSURE}{}{UNSURE:#}", title(each), Plain(open))?;
        }
    }
    if !broken.is_empty() {
        writeln!(out)?;
    }
    write_notes(&found.notes, out)?;
    let look = look(found.verdict());
    writeln!(out, "\n{}: {look}{}{look:#} ({})", Plain(name), result(found), counts(found))
}

fn json(name: &str, found: &Matrix, out: &mut dyn Write) -> io::Result<()> {
    for each in &found.configurations {
        for finding in &each.findings {
            let (ty, kind) =
                (if each.features.len() == 2 { "interaction" } else { "failure" }, finding.heading.kind.to_string());
            let mut object =
                json!({"type": ty, "features": each.features, "kind": kind, "property": finding.heading.word()});
            object["users"] = json!(if each.has_one_user { "one" } else { "several" });
            write_json(&finding_object(object, finding), out)?;
        }
        each.open.iter().try_for_each(|open| {
            write_json(&json!({"type": "undecided", "features": each.features, "message": open}), out)
        })?;
    }
    let summary = json!({
        "type": "summary",
        "file": name,
        "verdict": found.verdict().to_string(),
        "configurations": found.configurations.len(),
        "interactions": interactions(found),
        "states": found.states,
        "notes": notes_object(&found.notes),
    });
    write_json(&summary, out)
}
