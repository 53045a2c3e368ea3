//! The page of `check`. What it keeps does not grow with the number of violations.

use askama::Template;
use tracemon_runtime::check::{Summary, Verdict};
use tracemon_runtime::rules::Taken;

use super::case::{Case, Diagram, Record};
use super::history::{self, Row, Watch};
use super::timeline::Strip;
use super::{Badge, Declaration, Destination, Head, plain};
use crate::diagram::parties::Parties;
use crate::diagram::steps::{OwnedEvent, Steps};
use crate::diagram::{Spec, Tone, automaton};
use crate::input::Replay;
use crate::report::findings::Findings;
use crate::report::groups::{self, Groups, Shown};
use crate::report::late::{Answer, Reopen};
use crate::report::{Mood, Subject};
use crate::style::{Count, Plain, clipped, counted};

/// Once the page has this many in full, only a rule that has none yet gets one.
const MOST_SHOWN: usize = 200;
/// For how many traces a rule gets a strip, or a list of lines.
const MOST_TRACES: usize = 20;

struct TraceEntry {
    name: String,
    result: Badge,
    counts: String,
    errors: Vec<String>,
}

#[derive(Default)]
struct RuleFindings {
    verdicts: Vec<Verdict>,
    violations: u64,
    pending: u64,
    strips: Vec<Strip>,
    groups: Vec<Group>,
    /// Those of traces that no longer found room.
    left_out: u64,
    traces: usize,
}

struct Group {
    cases: Vec<Case>,
    more: String,
}

struct RuleEntry {
    number: usize,
    declaration: Declaration,
    verdict: Badge,
    violations: String,
    covered: String,
    strips: Vec<Strip>,
    more_strips: usize,
    groups: Vec<Group>,
    left_out: u64,
}

#[derive(Template)]
#[template(path = "check.html")]
struct Html {
    head: Head,
    traces: Vec<TraceEntry>,
    unseen: String,
    rules: Vec<RuleEntry>,
}

impl Html {
    fn violated_first(&self) -> Vec<&RuleEntry> {
        let mut rules: Vec<&RuleEntry> = self.rules.iter().collect();
        rules.sort_by_key(|rule| rule.groups.is_empty());
        rules
    }
}

/// The page of all traces of one command.
pub struct Page<'a> {
    spec: Spec<'a>,
    parties: Parties,
    chosen: &'a [bool],
    destination: Destination,
    /// For each rule, what each of its parts has done in all traces.
    coverage: Vec<Vec<Taken>>,
    traces: Vec<TraceEntry>,
    rules: Vec<RuleFindings>,
    /// The events that have been missing from every trace so far.
    unseen: Option<Vec<usize>>,
    shown: usize,
    is_partly_judged: bool,
    has_shown_something: bool,
    has_unread_trace: bool,
}

impl Badge {
    fn of((mood, text): (Mood, String)) -> Self {
        Self { text, look: super::LOOKS[mood as usize] }
    }
}

impl<'a> Page<'a> {
    pub fn new(spec: Spec<'a>, chosen: &'a [bool], destination: Destination) -> Self {
        Self {
            spec,
            parties: Parties::new(spec),
            chosen,
            destination,
            coverage: spec.program.rules.iter().map(|rule| vec![Taken::default(); rule.parts.len()]).collect(),
            traces: Vec::new(),
            rules: chosen.iter().map(|_| RuleFindings::default()).collect(),
            unseen: None,
            shown: 0,
            is_partly_judged: false,
            has_shown_something: false,
            has_unread_trace: false,
        }
    }

    /// Adds a trace that was not checked at all.
    pub fn add_unjudged(&mut self, name: &str, cause: &str) {
        let result = Badge::of((Mood::Bad, "not judged".into()));
        self.traces.push(TraceEntry { name: plain(name), result, counts: String::new(), errors: vec![plain(cause)] });
        self.is_partly_judged = true;
        self.rules.iter_mut().for_each(|rule| rule.verdicts.push(Verdict::Unknown));
    }

    /// Adds a finished check. `reader` reads one of its traces again.
    pub fn add(
        &mut self,
        subject: &Subject,
        summary: &Summary,
        findings: Findings,
        replays: &[Replay],
        reader: Reopen,
    ) {
        let Findings { mut groups, histograms, mut errors } = findings;
        let more = summary.errors.saturating_sub(errors.len() as u64);
        errors.extend((more > 0).then(|| format!("and {} more errors", Count(more))));
        let (name, counts) = (plain(&subject.name()), format!("({})", subject.counts(summary)));
        self.traces.push(TraceEntry { name, result: Badge::of(subject.result(summary)), counts, errors });
        self.is_partly_judged |= summary.errors > 0 || summary.is_cut_short;
        self.has_unread_trace |= !summary.has_familiar_record;
        self.has_shown_something |= !subject.shows_nothing(summary);
        let parts = self.coverage.iter_mut().zip(summary.survey.iter().flat_map(|survey| &survey.rules));
        parts.flat_map(|(all, rule)| all.iter_mut().zip(&rule.parts)).for_each(|(all, more)| all.absorb(more));
        let unseen = subject.unseen(summary);
        self.unseen.get_or_insert(unseen.clone()).retain(|event| unseen.contains(event));
        for (number, rule) in self.rules.iter_mut().enumerate() {
            let tally = summary.tallies[number];
            (rule.violations, rule.pending) = (rule.violations + tally.violations, rule.pending + tally.pending);
            rule.verdicts.push(subject.verdict(summary, number));
        }
        for ((rule, trace), histogram) in histograms {
            let (rule, name) = (&mut self.rules[rule as usize], plain(&subject.traces[trace].name));
            rule.traces += 1;
            rule.strips.extend(
                (rule.traces <= MOST_TRACES)
                    .then(|| Strip::new(&histogram, &name, replays[trace].lines(), subject, summary)),
            );
        }
        groups.find_answers(subject, summary, Some(reader));
        self.add_cases(subject, summary, &groups, reader, replays[0].lines());
    }

    fn add_cases(&mut self, subject: &Subject, summary: &Summary, groups: &Groups, reader: Reopen, lines: u64) {
        let (mut kept, mut watches) = (Vec::new(), Vec::new());
        for (site, group) in groups.all() {
            let rule = &mut self.rules[site.rule as usize];
            if rule.traces > MOST_TRACES && !rule.groups.is_empty() {
                rule.left_out += group.count;
                continue;
            }
            let room = MOST_SHOWN.saturating_sub(self.shown).max(usize::from(rule.groups.is_empty()));
            let shown = &group.shown[..group.shown.len().min(room)];
            self.shown += shown.len();
            watches.extend(
                shown.iter().map(|shown| {
                    Watch::new(self.spec, &shown.violation, shown.record.as_deref(), subject.traces.len())
                }),
            );
            kept.push((site, group, shown));
        }
        let is_whole = watches.is_empty() || history::gather(subject, summary, &mut watches, reader, lines);
        let mut watches = watches.into_iter();
        for (site, group, shown) in kept {
            let case = |(shown, watch): (&Shown, Watch)| {
                let rows = watch.rows().filter(|_| is_whole || shown.record.is_some());
                self.case(subject, shown, rows)
            };
            let cases = shown.iter().zip(&mut watches).map(case).collect();
            let more = group.more(shown.len(), subject).map(|more| format!("{}: {more}", Plain(subject.name())));
            self.rules[site.rule as usize].groups.push(Group { cases, more: more.unwrap_or_default() });
        }
    }

    fn case(&self, subject: &Subject, Shown { violation, record, answer }: &Shown, rows: Option<Vec<Row>>) -> Case {
        let (program, message) = (self.spec.program, clipped(&violation.message));
        let heading = Plain(subject.place_of(violation)).to_string();
        let case = Case {
            heading,
            message,
            details: vec![subject.source_line(violation.site), groups::key(violation)],
            ..Case::default()
        };
        let Some(rows) = rows else {
            let at = violation.line.zip(record.clone());
            let records = at.map(|(line, text)| Record {
                number: subject.short_place(line.trace(), line.number()),
                text,
                look: "bad",
            });
            let remark = "There is no history: the trace has changed, or could not be read a second time.";
            return Case { records: records.into_iter().collect(), remark: remark.into(), ..case };
        };
        let (mut steps, mut records) = (Steps::new(program, &self.parties), Vec::new());
        for row in &rows {
            let (step, tone) = match row {
                Row::LeftOut(count) => {
                    let events = count.map_or("earlier events".into(), |count| counted(count, "earlier event"));
                    steps.note(&format!("{events} not shown"), Tone::Faint);
                    continue;
                }
                Row::Entry(step, tone) => (step, *tone),
                Row::Deadline(step) => (step, Tone::Faint),
            };
            let line = subject.short_place(step.place().0, step.place().1);
            if let Row::Deadline(_) = row {
                let due = subject
                    .due(violation)
                    .map_or("by this record's stamp, time is up".into(), |due| format!("due at {due}"));
                steps.note(&due, Tone::Bad);
                if matches!(answer, Some(Answer::Late(late)) if (late.line.trace(), late.line.number()) == step.place())
                {
                    continue;
                }
            } else if let Some(happening) = step.happening(program) {
                steps.margin(&line, tone);
                steps.event(&happening, tone);
            }
            records.push(Record { number: line, text: step.text(), look: tone.class() });
        }
        if let Some(Answer::Late(late)) = answer {
            let number = subject.short_place(late.line.trace(), late.line.number());
            steps.margin(&number, Tone::Bad);
            steps.event(&OwnedEvent::new(program, late.event.0, late.event.1.clone()), Tone::Bad);
            records.push(Record { number, text: late.text.clone(), look: Tone::Bad.class() });
        }
        answer.iter().for_each(|answer| steps.note(&answer.to_string(), Tone::Bad));
        if violation.line.is_none() {
            steps.note(
                if violation.in_silence { "the log is silent, and time is up" } else { "the trace ends" },
                Tone::Bad,
            );
        }
        Case { diagram: Diagram::of(&steps.sequence, &case.message), records, ..case }
    }

    fn verdict(&self, rule: &RuleFindings) -> Badge {
        let order = [Verdict::Violated, Verdict::Unknown, Verdict::Pending, Verdict::Holds, Verdict::Unexercised];
        let Some(verdict) = order.into_iter().find(|verdict| rule.verdicts.contains(verdict)) else {
            return Badge::of((Mood::Unsure, "not judged".into()));
        };
        let open = if rule.pending > 0 { format!(", {} open", Count(rule.pending)) } else { String::new() };
        Badge::of(match verdict {
            Verdict::Violated => (Mood::Bad, format!("{verdict}{open}")),
            Verdict::Holds => (Mood::Good, verdict.to_string()),
            _ => (Mood::Unsure, format!("{verdict}{open}")),
        })
    }

    fn entry(&self, number: usize, mut findings: RuleFindings) -> RuleEntry {
        let (rule, sources) = (&self.spec.program.rules[number], self.spec.sources);
        let panels = automaton::of_rule(self.spec, rule, Some(&self.coverage[number]));
        let edges: Vec<bool> = panels.iter().flat_map(|panel| panel.body.coverage()).collect();
        let covered = format!("{} of {}", edges.iter().filter(|&&is_taken| is_taken).count(), edges.len());
        RuleEntry {
            number,
            declaration: Declaration::new(sources, &rule.name, &rule.doc, self.spec.rule(rule).1, &panels),
            verdict: self.verdict(&findings),
            violations: Count(findings.violations).to_string(),
            covered,
            more_strips: findings.traces - findings.strips.len(),
            strips: std::mem::take(&mut findings.strips),
            groups: findings.groups,
            left_out: findings.left_out,
        }
    }

    pub fn write(mut self) -> Result<(), String> {
        let violations: u64 = self.rules.iter().map(|rule| rule.violations).sum();
        let result = Badge::of(match violations {
            _ if self.is_partly_judged => {
                (Mood::Bad, format!("Not fully judged: {}", counted(violations, "violation")))
            }
            1.. => (Mood::Bad, counted(violations, "violation")),
            0 if self.has_unread_trace => (Mood::Unsure, "A trace is empty, or has nothing that the rules read".into()),
            0 if self.has_shown_something => (Mood::Good, "No violations".into()),
            0 => (Mood::Unsure, "Nothing was shown: no rule that needs exercise got any".into()),
        });
        let traces = match &self.traces[..] {
            [only] => only.name.clone(),
            several => counted(several.len() as u64, "trace"),
        };
        let head = Head { title: format!("{} on {traces}", Plain(&self.spec.sources.files[0].path)), result };
        let findings = std::mem::take(&mut self.rules).into_iter().enumerate().filter(|each| self.chosen[each.0]);
        let rules = findings.map(|(number, findings)| self.entry(number, findings)).collect();
        let unseen: Vec<&str> =
            self.unseen.iter().flatten().map(|&event| &*self.spec.program.events[event].name).collect();
        self.destination.write(&Html { head, traces: self.traces, unseen: unseen.join(", "), rules })
    }
}
