//! What `explore` has found, for people and for scripts.

pub mod cover;
pub mod matrix;

use std::io::{self, Write};

use anstyle::Style;
use quick_junit::TestSuite;
use serde_json::{Value, json};
use tracemon_compiler::Sources;
use tracemon_explorer::cover::Handler;
use tracemon_explorer::found::{Exploration, Finding, Kind, Status, Verdict};

use super::junit::{self, Outcome};
use super::{Output, write_json};
use crate::style::{self, BAD, Count, FAINT, GOOD, Plain, STRONG, UNSURE, clipped, counted};

/// The checks that need no declaration.
const BUILT_IN: [(Kind, &str); 4] = [
    (Kind::Deadlock, "no deadlock"),
    (Kind::Unhandled, "no unhandled message"),
    (Kind::Range, "no range violation"),
    (Kind::Assert, "no failed assertion"),
];

/// Of a longer counterexample, text and pages show only this many steps from its start and from its end.
pub const STEPS_SHOWN: usize = 100;

pub fn write(
    name: &str,
    found: &Exploration,
    sources: &Sources,
    output: Output,
    out: &mut dyn Write,
) -> io::Result<()> {
    for warning in &found.warnings {
        style::warning(format_args!("{}: {}", warning.place.shown(sources), warning.message));
    }
    match output {
        Output::Text => text(name, found, sources, out),
        Output::Json => json(name, found, sources, out),
        Output::Both => {
            let mut report = Vec::new();
            text(name, found, sources, &mut report)?;
            json(name, found, sources, out)?;
            super::both::write_text(&report, out)
        }
        Output::Junit => junit(name, found, sources, out),
    }
}

/// Each check that was made, with what can be said of it.
pub fn rows(found: &Exploration) -> Vec<(String, Status)> {
    let is_found = |kind: &Kind| found.findings.iter().any(|finding| finding.heading.kind == *kind);
    let built_in = BUILT_IN.iter().filter(|(kind, _)| found.for_any.is_none() || is_found(kind)).map(|(kind, name)| {
        let status = match is_found(kind) {
            true => Status::Violated,
            false if found.stopped.is_some() => Status::Unknown,
            false if found.is_cut => Status::Cut,
            false if found.full_queues.has_undeclared() => Status::QueueFull,
            false => Status::Holds,
        };
        (name.to_string(), status)
    });
    built_in.chain(found.checks.iter().map(|(heading, status)| (heading.to_string(), *status))).collect()
}

/// How a check's row is shown. One that was left out does not change the overall verdict, but must not look like a pass.
pub fn shown_verdict(status: Status) -> Verdict {
    if status == Status::LeftOut { Verdict::Incomplete } else { status.verdict() }
}

/// The size of the search.
pub fn counts(found: &Exploration) -> String {
    let reductions = match (found.is_reduced, found.skips_orders) {
        (true, true) => " up to renaming and the order of independent steps",
        (true, false) => " up to renaming",
        (false, true) => " up to the order of independent steps",
        (false, false) => "",
    };
    let (states, transitions) = (counted(found.states, "state"), counted(found.transitions, "transition"));
    format!("{states}{reductions}, {transitions}, depth {}", Count(found.depth as u64))
}

fn write_stopped(stopped: &Option<String>, out: &mut dyn Write) -> io::Result<()> {
    stopped
        .iter()
        .try_for_each(|cause| writeln!(out, "{UNSURE}the search was not finished{UNSURE:#}: {}", Plain(cause)))
}

fn look(verdict: Verdict) -> Style {
    [GOOD, UNSURE, BAD][verdict as usize]
}

/// A counterexample, after its heading.
fn write_run(finding: &Finding, sources: &Sources, out: &mut dyn Write) -> io::Result<()> {
    finding.heading.doc.lines().try_for_each(|line| writeln!(out, "  {}", Plain(line)))?;
    if let Some(place) = finding.heading.place {
        let source = clipped(sources.line_text(place.file, place.line).trim());
        writeln!(out, "  {FAINT}{}: {source}{FAINT:#}", Plain(place.shown(sources)))?;
    }
    writeln!(out)?;
    write_steps(finding, out)?;
    writeln!(out, "{}  {}", if finding.steps.is_empty() { "" } else { "\n" }, clipped(&finding.message))?;
    finding.hints.iter().try_for_each(|hint| writeln!(out, "  {}", clipped(hint)))?;
    // For the other kinds, the last step explains the violation without the state.
    let shows_state = matches!(finding.heading.kind, Kind::Deadlock | Kind::Property | Kind::Unhandled);
    finding
        .end
        .iter()
        .filter(|_| shows_state)
        .try_for_each(|line| writeln!(out, "    {FAINT}|{FAINT:#} {}", clipped(line)))?;
    writeln!(out)
}

fn write_steps(finding: &Finding, out: &mut dyn Write) -> io::Result<()> {
    let (count, width) = (finding.steps.len(), finding.steps.iter().map(|step| step.actor.len()).max().unwrap_or(0));
    let digits = count.to_string().len();
    if !finding.start.is_empty() {
        writeln!(out, "  starting with {}", clipped(&finding.start.join(", ")))?;
    }
    for (number, step) in finding.steps.iter().enumerate() {
        if finding.loop_start == Some(number) {
            writeln!(out, "  {STRONG}and then for ever:{STRONG:#}")?;
        }
        if number == STEPS_SHOWN && count > 2 * STEPS_SHOWN {
            writeln!(out, "  ... {} more, which `--output json` lists ...", Count((count - 2 * STEPS_SHOWN) as u64))?;
        }
        if number < STEPS_SHOWN || number + STEPS_SHOWN >= count {
            writeln!(
                out,
                "  {:>digits$}  {STRONG}{:width$}{STRONG:#}  {}",
                number + 1,
                step.actor,
                clipped(&step.action())
            )?;
            step.effects()
                .iter()
                .try_for_each(|effect| writeln!(out, "{:1$}{2}", "", digits + width + 8, clipped(effect)))?;
        }
    }
    Ok(())
}

fn length(finding: &Finding) -> String {
    match (finding.loop_start, finding.steps.len()) {
        (Some(start), all) => {
            format!("{} and a loop of {}", counted(start as u64, "step"), Count((all - start) as u64))
        }
        (None, all) => counted(all as u64, "step"),
    }
}

fn write_notes(notes: &[(&str, String)], out: &mut dyn Write) -> io::Result<()> {
    let width = notes.iter().map(|note| note.0.len()).max().unwrap_or(0);
    notes.iter().try_for_each(|(topic, note)| writeln!(out, "{FAINT}{topic:width$}{FAINT:#}  {}", Plain(note)))
}

fn text(name: &str, found: &Exploration, sources: &Sources, out: &mut dyn Write) -> io::Result<()> {
    for finding in &found.findings {
        writeln!(out, "{BAD}{}{BAD:#}: {}", finding.heading, length(finding))?;
        write_run(finding, sources, out)?;
    }
    for witness in &found.witnesses {
        writeln!(out, "{GOOD}{}{GOOD:#} is possible: {}", witness.heading, length(witness))?;
        write_run(witness, sources, out)?;
    }
    for obstacle in &found.obstacles {
        writeln!(
            out,
            "{UNSURE}{}{UNSURE:#}: not proved; this abstract run of {} may be no real one",
            obstacle.heading,
            length(obstacle)
        )?;
        write_run(obstacle, sources, out)?;
    }
    let rows = rows(found);
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0).max("check".len());
    writeln!(out, "{STRONG}{:width$}  verdict{STRONG:#}", "check")?;
    for (name, status) in rows {
        let ((word, remark), look) = (status.words(), look(shown_verdict(status)));
        let remark = if remark.is_empty() { String::new() } else { format!(" ({remark})") };
        writeln!(out, "{name:width$}  {look}{word}{look:#}{remark}")?;
    }
    writeln!(out)?;
    write_notes(&found.all_notes(), out)?;
    write_stopped(&found.stopped, out)?;
    let verdict = found.verdict();
    let result = match (verdict, &found.for_any) {
        (Verdict::Holds, Some(ty)) => format!("holds for any number of `{ty}`"),
        (Verdict::Incomplete, Some(_)) => "not proved".into(),
        (Verdict::Holds, _) if found.notes.iter().any(|note| note.0 == "mocks") => "holds against mocks".into(),
        (Verdict::Violated, _) => counted(found.findings.len() as u64, "violation"),
        _ => verdict.to_string(),
    };
    let look = look(verdict);
    writeln!(out, "\n{}: {look}{result}{look:#} ({}; {})", Plain(name), counts(found), engine(found))
}

fn engine(found: &Exploration) -> &'static str {
    if found.is_compiled { "compiled" } else { "interpreted" }
}

/// Adds a run to `object`: its steps as sentences, and as data.
pub fn run_object(mut object: Value, finding: &Finding) -> Value {
    object["steps"] = finding.steps.iter().map(ToString::to_string).collect();
    object["start"] = finding.first_state.clone();
    object["data"] = finding.steps.iter().map(|step| step.data.clone()).collect();
    object
}

/// The keys that a violation and an interaction share.
fn finding_object(mut object: Value, finding: &Finding) -> Value {
    object["feature"] = json!(finding.heading.feature);
    object["message"] = json!(finding.message);
    object = run_object(object, finding);
    object["loop"] = json!(finding.loop_start);
    object["hints"] = json!(finding.hints);
    object
}

pub fn handler_text(Handler { process, head, place }: &Handler, sources: &Sources) -> String {
    format!("{}: `{head}` of {process}", place.shown(sources))
}

pub fn handler_object(Handler { process, head, place }: &Handler, sources: &Sources) -> Value {
    json!({"process": process, "handler": head, "file": sources.files[place.file as usize].path, "line": place.line})
}

fn notes_object(notes: &[(&str, String)]) -> Value {
    notes.iter().map(|(topic, note)| format!("{topic}: {note}")).collect()
}

fn json(name: &str, found: &Exploration, sources: &Sources, out: &mut dyn Write) -> io::Result<()> {
    let runs = found
        .findings
        .iter()
        .map(|each| ("violation", each))
        .chain(found.obstacles.iter().map(|each| ("unproved", each)))
        .chain(found.witnesses.iter().map(|each| ("witness", each)));
    for (ty, finding) in runs {
        let name = Some(&finding.heading.name).filter(|name| !name.is_empty());
        write_json(
            &finding_object(json!({"type": ty, "kind": finding.heading.kind.to_string(), "name": name}), finding),
            out,
        )?;
    }
    for warning in &found.warnings {
        let (file, line) = (&sources.files[warning.place.file as usize].path, warning.place.line);
        write_json(&json!({"type": "warning", "file": file, "line": line, "message": warning.message}), out)?;
    }
    let checks: serde_json::Map<_, _> =
        found.checks.iter().map(|(heading, status)| (heading.to_string(), status.words().0.into())).collect();
    let summary = json!({
        "type": "summary",
        "file": name,
        "verdict": found.verdict().to_string(),
        "states": found.states,
        "transitions": found.transitions,
        "depth": found.depth,
        "reduced": found.is_reduced || found.skips_orders,
        "engine": engine(found),
        "stopped": found.stopped,
        "checks": checks,
        "notes": notes_object(&found.all_notes()),
    });
    write_json(&summary, out)
}

/// Adds a test case that has failed with these findings, or else has this verdict for this reason.
fn add_case<'f>(
    suite: &mut TestSuite,
    name: &str,
    verdict: Verdict,
    reason: &str,
    findings: impl Iterator<Item = &'f Finding>,
    sources: &Sources,
) -> io::Result<()> {
    let mut details = Vec::new();
    for finding in findings {
        writeln!(details, "{}: {}", finding.heading, length(finding))?;
        write_run(finding, sources, &mut details)?;
    }
    let outcome = match verdict {
        Verdict::Holds => Outcome::Passed,
        Verdict::Incomplete => Outcome::Skipped,
        Verdict::Violated => Outcome::Failed,
    };
    junit::add_case(suite, name, outcome, reason, &details);
    Ok(())
}

fn junit(name: &str, found: &Exploration, sources: &Sources, out: &mut dyn Write) -> io::Result<()> {
    let mut suite = junit::suite(name);
    for (row, status) in rows(found) {
        let is_its = |finding: &&Finding| {
            finding.heading.to_string() == row || BUILT_IN.contains(&(finding.heading.kind, row.as_str()))
        };
        let verdict = shown_verdict(status);
        let reason = format!("{} {}", status.words().0, status.words().1);
        let findings = found.findings.iter().chain(&found.obstacles).filter(is_its);
        add_case(&mut suite, &row, verdict, reason.trim_end(), findings, sources)?;
    }
    junit::write(vec![suite], out)
}
