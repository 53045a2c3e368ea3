//! The pages of `explore`, `interactions` and `conform`.

use askama::Template;
use tracemon_explorer::conform::NO_RUN_FITS;
use tracemon_explorer::found::{Cause, Exploration, Finding, Kind, Message, Status, Step, Verdict};
use tracemon_explorer::interactions::Matrix;

use super::case::{Case, Diagram, Record};
use super::{Badge, Declaration, Destination, Head, plain};
use crate::diagram::{Item, Label, Sequence, Spec, Tone, automaton};
use crate::report::conformance::{self, Conclusion};
use crate::report::exploration::{self, STEPS_SHOWN, handler_text, matrix};
use crate::style::{clipped, counted};

/// How many counterexamples a page shows.
const MOST_RUNS: usize = 200;

/// A verdict, which leads to its counterexample if the page has that.
#[derive(Template)]
#[template(
    ext = "html",
    source = r##"{% if let Some(run) = run %}<a href="#run-{{ run }}">{{ verdict.text }}</a>{% else %}{{ verdict.text }}{% endif %}"##
)]
struct Check {
    name: String,
    verdict: Badge,
    remark: String,
    run: Option<usize>,
}

struct GridRow {
    feature: String,
    cells: Vec<Check>,
}

#[derive(Template)]
#[template(path = "model.html")]
struct Html {
    head: Head,
    counts: String,
    notes: Vec<(String, String)>,
    grid: Vec<GridRow>,
    checks: Vec<Check>,
    runs: Vec<Case>,
    left_out: usize,
    parts: Vec<Declaration>,
}

fn badge(verdict: Verdict, text: impl Into<String>) -> Badge {
    Badge { text: text.into(), look: super::LOOKS[verdict as usize] }
}

/// A message is an arrow where it is sent, and a box where it is taken, which may be much later.
fn draw_step(number: usize, step: &Step, tone: Tone, sequence: &mut Sequence) -> Vec<Item> {
    let label = |lines: Vec<String>| Label::code(lines.iter().map(|line| clipped(line)), 32).toned(tone);
    let from = |Message { text, peer, .. }: &Message| {
        format!("{} from {}", text.split('(').next().unwrap_or_default(), peer.as_deref().unwrap_or_default())
    };
    let cause = match &step.cause {
        Cause::Takes(message) => format!("takes {}", from(message)),
        Cause::Duplicates(message) => format!("takes {}; a duplicate stays", from(message)),
        Cause::Loses(message) => format!("{} is lost", from(message)),
        Cause::Does(action) => format!("does {action}"),
    };
    let moved = step.moved.iter().map(|(_, to)| format!("→ {to}"));
    let own = sequence.event([step.actor.clone()], label([cause].into_iter().chain(moved).collect()));
    let mut items = vec![Item::margin(&number.to_string(), tone), own];
    for message in &step.events {
        let parties = [step.actor.clone()].into_iter().chain(message.peer.clone());
        let verb = if message.peer.is_some() { "" } else { "emits " };
        items.push(sequence.event(parties, label(vec![format!("{verb}{}", message.text)])));
    }
    items
}

fn case(spec: Spec, heading: String, finding: &Finding) -> Case {
    let (mut sequence, mut records, count) = (Sequence::default(), Vec::new(), finding.steps.len());
    // The steps before the loop, and those in it.
    let mut parts: [Vec<Item>; 2] = Default::default();
    let aside = |text: &str| Record { number: String::new(), text: text.into(), look: "faint" };
    records.extend(
        (!finding.start.is_empty()).then(|| aside(&format!("starting with {}", clipped(&finding.start.join(", "))))),
    );
    for (at, step) in finding.steps.iter().enumerate() {
        let items = &mut parts[usize::from(finding.loop_start.is_some_and(|start| at >= start))];
        records.extend((finding.loop_start == Some(at)).then(|| aside("and then for ever:")));
        if at == STEPS_SHOWN && count > 2 * STEPS_SHOWN {
            let text = format!("{} not shown", counted((count - 2 * STEPS_SHOWN) as u64, "step"));
            items.push(Item::note(&text, Tone::Faint));
            records.push(aside(&text));
        } else if at < STEPS_SHOWN || at + STEPS_SHOWN >= count {
            // No one step is to blame for a deadlock, a loop, or a record that no step logs.
            let fails = at + 1 == count
                && finding.loop_start.is_none()
                && finding.heading.kind != Kind::Deadlock
                && finding.heading.name != NO_RUN_FITS;
            let tone = if fails { Tone::Bad } else { Tone::Plain };
            items.extend(draw_step(at + 1, step, tone, &mut sequence));
            let lines = [format!("{} {}", step.actor, step.action())].into_iter().chain(step.effects());
            let text = lines.map(|line| clipped(&line)).collect::<Vec<_>>().join("\n  ");
            records.push(Record { number: (at + 1).to_string(), text, look: tone.class() });
        }
    }
    let ([mut items, repeated], message) = (parts, clipped(&finding.message));
    items.extend((!repeated.is_empty()).then(|| Item::framed("loop", "for ever", repeated)));
    items.push(Item::Note(Label::prose(&message, 44).toned(Tone::Bad)));
    sequence.items = items;
    let source = finding.heading.place.map(|place| {
        let text = clipped(spec.sources.line_text(place.file, place.line).trim());
        format!("{}: {text}", plain(&place.shown(spec.sources)))
    });
    let (diagram, details) =
        (Diagram::of(&sequence, &message), [plain(&finding.heading.doc)].into_iter().chain(source).collect());
    let end = finding.end.iter().map(|line| clipped(line)).collect();
    Case {
        heading,
        message,
        details,
        explanation: Vec::new(),
        diagram,
        records,
        end,
        remark: plain(&finding.hints.join(". ")),
    }
}

impl Html {
    fn new(spec: Spec, title: String, result: Badge, notes: &[(&str, String)], runs: Vec<(String, &Finding)>) -> Self {
        let (model, sources) = (&spec.program.model, spec.sources);
        let part = |kind: &str, name: &str, doc: &str, span, panels: &[_]| {
            Declaration::new(sources, &format!("{kind} {name}"), doc, span, panels)
        };
        let (processes, rules, features) = (model.processes.iter(), spec.program.rules.iter(), model.features.iter());
        let properties = model.properties.iter().filter(|property| property.feature.is_none());
        let parts = processes
            .map(|it| part("process", &it.name, &it.doc, it.span, &[automaton::of_process(spec, it)]))
            .chain(properties.map(|it| part("property", &it.name, &it.doc, it.span, &[])))
            .chain(
                rules.map(|it| part("rule", &it.name, &it.doc, spec.rule(it).1, &automaton::of_rule(spec, it, None))),
            )
            .chain(features.map(|it| part("feature", &it.name, &it.doc, it.span, &[])));
        Self {
            head: Head { title: plain(&title), result },
            counts: String::new(),
            notes: notes.iter().map(|(topic, note)| (topic.to_string(), plain(note))).collect(),
            grid: Vec::new(),
            checks: Vec::new(),
            left_out: runs.len().saturating_sub(MOST_RUNS),
            runs: runs.into_iter().take(MOST_RUNS).map(|(heading, finding)| case(spec, heading, finding)).collect(),
            parts: parts.collect(),
        }
    }
}

pub fn write_conformance(spec: Spec, name: &str, conclusions: &[Conclusion], to: &Destination) -> Result<(), String> {
    let look = |verdict| match verdict {
        conformance::Verdict::Holds => Verdict::Holds,
        conformance::Verdict::Incomplete => Verdict::Incomplete,
        conformance::Verdict::Violated | conformance::Verdict::Unknown => Verdict::Violated,
    };
    let (mut runs, mut checks, mut notes, mut explanations) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for Conclusion { name, verdict, result, mismatch, unused } in conclusions {
        let (word, remark) = result.split_once(": ").filter(|_| result.len() > 40).unwrap_or((result, ""));
        let run = Some(runs.len()).filter(|&number| mismatch.is_some() && number < MOST_RUNS);
        checks.push(Check {
            name: plain(name),
            verdict: badge(look(*verdict), plain(word)),
            remark: plain(remark),
            run,
        });
        notes.extend(
            unused.iter().map(|handler| ("never used", format!("{name}: {}", handler_text(handler, spec.sources)))),
        );
        if let Some((place, record, mismatch)) = mismatch {
            runs.push((plain(place), &mismatch.run));
            let rows = conformance::rows(record, mismatch, spec.sources).into_iter();
            explanations.push(rows.map(|(label, text)| format!("{label:>9} | {text}")).collect::<Vec<_>>());
        }
    }
    let worst = conclusions.iter().map(|it| it.verdict).max().unwrap_or(conformance::Verdict::Unknown);
    let result =
        ["Some run of the model fits", "Incomplete", "No run of the model fits", "Not fully judged"][worst as usize];
    let mut html =
        Html { checks, ..Html::new(spec, format!("Logs against {name}"), badge(look(worst), result), &notes, runs) };
    html.runs
        .iter_mut()
        .zip(explanations)
        .for_each(|(case, rows)| (case.details, case.explanation) = (Vec::new(), rows));
    to.write(&html)
}

pub fn write_exploration(spec: Spec, name: &str, found: &Exploration, to: &Destination) -> Result<(), String> {
    let result = match found.verdict() {
        Verdict::Holds => "Holds, within the bounds and assumptions below".into(),
        Verdict::Incomplete => "Incomplete: this search shows neither a violation nor that all holds".into(),
        Verdict::Violated => counted(found.findings.len() as u64, "violation"),
    };
    let real = found.findings.iter().map(|finding| (finding.heading.to_string(), finding));
    let unreal = found
        .obstacles
        .iter()
        .map(|run| (format!("{} is not proved; this abstract run may be no real one", run.heading), run));
    let runs: Vec<(String, &Finding)> = real.chain(unreal).collect();
    let check = |(name, status): (String, Status)| {
        let (word, remark) = status.words();
        let verdict = badge(exploration::shown_verdict(status), word);
        let run = runs.iter().take(MOST_RUNS).position(|run| run.1.heading.to_string() == name);
        Check { name, verdict, remark: remark.into(), run }
    };
    let checks = exploration::rows(found).into_iter().map(check).collect();
    let stopped = found.stopped.iter().map(|cause| ("not finished", cause.clone()));
    let warnings =
        found.warnings.iter().map(|each| ("warning", format!("{}: {}", each.place.shown(spec.sources), each.message)));
    let notes: Vec<_> = stopped.chain(found.all_notes()).chain(warnings).collect();
    let html = Html::new(spec, format!("Every run of {name}"), badge(found.verdict(), result), &notes, runs);
    to.write(&Html { counts: exploration::counts(found), checks, ..html })
}

pub fn write_matrix(spec: Spec, name: &str, found: &Matrix, to: &Destination) -> Result<(), String> {
    let (mut runs, mut checks, mut first_runs) = (Vec::new(), Vec::new(), Vec::new());
    for each in found.configurations.iter().filter(|each| each.verdict() != Verdict::Holds) {
        let (name, run) =
            (matrix::title(each), (!each.findings.is_empty() && runs.len() < MOST_RUNS).then_some(runs.len()));
        runs.extend(each.findings.iter().map(|finding| (format!("{name} breaks {}", finding.heading), finding)));
        let remark = plain(&matrix::reasons(each));
        first_runs.extend(run.map(|run| (&each.numbers, run)));
        checks.push(Check { name, verdict: badge(each.verdict(), each.verdict().to_string()), remark, run });
    }
    let cell = |numbers: Vec<usize>| {
        let (marks, verdict) = matrix::marks(found, &numbers);
        let name = numbers.iter().map(|&number| &*found.features[number]).collect::<Vec<_>>().join(" with ");
        let run = first_runs.iter().find(|first| *first.0 == numbers).map(|first| first.1);
        Check { name, verdict: badge(verdict, marks), remark: String::new(), run }
    };
    let row = |(row, feature): (usize, &String)| GridRow {
        feature: feature.clone(),
        cells: matrix::cells(found, row).map(cell).collect(),
    };
    let grid = found.features.iter().enumerate().map(row).collect();
    let result = badge(found.verdict(), matrix::result(found));
    let html = Html::new(spec, format!("The features of {name}"), result, &found.notes, runs);
    to.write(&Html { counts: matrix::counts(found), grid, checks, ..html })
}
