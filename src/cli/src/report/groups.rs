//! Violations, grouped by the sentence or statement that found them. A group keeps a few and counts the rest, so a
//! million violations take no more memory than ten.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use tracemon_runtime::check::Summary;
use tracemon_runtime::rules::{Line, Site, Violation};

use super::late::{self, Answer};
use super::{Subject, shown_line};
use crate::style::{self, BAD, FAINT, Plain, STRONG, clipped};

/// How many of a group are shown in full, and of how many more the lines are listed.
pub const SHOWN: usize = 3;
const LISTED: usize = 10;

pub struct Shown {
    pub violation: Violation,
    /// The offending record.
    pub record: Option<String>,
    pub answer: Option<Answer>,
}

#[derive(Default)]
pub struct Group {
    pub shown: Vec<Shown>,
    listed: Vec<Option<Line>>,
    pub count: u64,
}

impl Group {
    /// Says where those after the first `shown` are, if there are any.
    pub fn more(&self, shown: usize, subject: &Subject) -> Option<String> {
        let lines: Vec<_> =
            self.shown[shown..].iter().map(|each| shown_line(&each.violation)).chain(self.listed.clone()).collect();
        let place = |line: &Option<Line>| match line {
            Some(line) if subject.traces.len() == 1 => subject.locate(*line).1.to_string(),
            Some(_) => subject.place(*line),
            None => "the end".into(),
        };
        let (more, mut places) = (self.count - shown as u64, lines.iter().map(place).collect::<Vec<_>>());
        places.dedup();
        let rest = if lines.last()?.is_some() && more > lines.len() as u64 { ", ..." } else { "" };
        Some(format!("{} more like these, at {}{rest}", style::Count(more), Plain(places.join(", "))))
    }
}

/// The lines that opened obligations, read again.
pub type Openings = BTreeMap<Line, String>;

pub struct Groups {
    most_shown: usize,
    most_listed: usize,
    groups: BTreeMap<Site, Group>,
    /// The violations that wait for their record's text.
    waiting: Vec<(Site, usize)>,
}

impl Default for Groups {
    fn default() -> Self {
        Self::keeping(SHOWN, LISTED)
    }
}

impl Groups {
    pub fn keeping(most_shown: usize, most_listed: usize) -> Self {
        Self { most_shown, most_listed, groups: BTreeMap::new(), waiting: Vec::new() }
    }

    pub fn all(&self) -> impl Iterator<Item = (Site, &Group)> {
        self.groups.iter().map(|(site, group)| (*site, group))
    }

    /// Returns whether the violation is kept.
    pub fn add(&mut self, violation: &Violation) -> bool {
        let group = self.groups.entry(violation.site).or_default();
        group.count += 1;
        if group.shown.len() < self.most_shown {
            self.waiting.push((violation.site, group.shown.len()));
            group.shown.push(Shown { violation: violation.clone(), record: None, answer: None });
            return true;
        }
        group.listed.extend((group.listed.len() < self.most_listed).then_some(shown_line(violation)));
        false
    }

    /// Gives the newly kept violations their record, and returns them.
    pub fn conclude(&mut self, record: Option<&[u8]>) -> Vec<&Shown> {
        for (site, at) in &self.waiting {
            let shown = &mut self.groups.entry(*site).or_default().shown[*at];
            shown.record = shown.violation.record.as_deref().or(record).map(style::excerpt);
        }
        self.waiting.drain(..).map(|(site, at)| &self.groups[&site].shown[at]).collect()
    }

    /// Looks for what has become of each missed deadline that is shown.
    pub fn find_answers(&mut self, subject: &Subject, summary: &Summary, reopen: Option<late::Reopen>) {
        let mut shown: Vec<&mut Shown> = self.groups.values_mut().flat_map(|group| &mut group.shown).collect();
        let answers = reopen.map(|reopen| {
            late::answers(subject, summary, &shown.iter().map(|it| &it.violation).collect::<Vec<_>>(), reopen)
        });
        shown.iter_mut().zip(answers.into_iter().flatten()).for_each(|(shown, answer)| shown.answer = answer);
    }

    pub fn openings(&self, subject: &Subject) -> Openings {
        openings(self.groups.values().flat_map(|group| &group.shown), subject)
    }

    /// Writes the violations of one rule.
    pub fn write_rule(
        &self,
        rule: usize,
        subject: &Subject,
        openings: &Openings,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for (site, group) in self.groups.iter().filter(|(site, _)| site.rule as usize == rule) {
            write_source(*site, subject, out)?;
            group.shown.iter().try_for_each(|shown| write_violation(shown, subject, openings, out))?;
            group.more(group.shown.len(), subject).iter().try_for_each(|more| writeln!(out, "  and {more}\n"))?;
        }
        Ok(())
    }
}

pub fn openings<'a>(shown: impl IntoIterator<Item = &'a Shown>, subject: &Subject) -> Openings {
    let earlier = |shown: &Shown| {
        let Violation { since, line, since_record, .. } = &shown.violation;
        since.filter(|_| since != line && since_record.is_none())
    };
    let lines: BTreeSet<Line> = shown.into_iter().filter_map(earlier).collect();
    let mut openings = Openings::new();
    for (number, trace) in subject.traces.iter().enumerate() {
        let own: Vec<Line> = lines.iter().copied().filter(|line| line.trace() == number).collect();
        let texts =
            if own.is_empty() { BTreeMap::new() } else { trace.lines(&own.iter().map(|line| line.number()).collect()) };
        openings.extend(own.into_iter().filter_map(|line| Some((line, style::excerpt(texts.get(&line.number())?)))));
    }
    openings
}

/// Writes the rule's name, then `after`, then its doc comment.
pub fn write_heading(rule: usize, after: &str, subject: &Subject, out: &mut dyn Write) -> io::Result<()> {
    let rule = &subject.program.rules[rule];
    writeln!(out, "{BAD}{}{BAD:#}{after}", rule.name)?;
    rule.doc.lines().try_for_each(|line| writeln!(out, "  {}", Plain(line)))
}

pub fn write_source(site: Site, subject: &Subject, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "  {FAINT}{}{FAINT:#}\n", subject.source_line(site))
}

/// Where the violation is, and its message.
pub fn headline(violation: &Violation, subject: &Subject) -> String {
    format!("{STRONG}{}{STRONG:#}: {}", Plain(subject.place_of(violation)), clipped(&violation.message))
}

pub fn key(violation: &Violation) -> String {
    clipped(&violation.key.iter().map(|(name, value)| format!("{name} = {value:#}")).collect::<Vec<_>>().join(", "))
}

pub fn write_violation(shown: &Shown, subject: &Subject, openings: &Openings, out: &mut dyn Write) -> io::Result<()> {
    let Shown { violation, record, answer } = shown;
    let number = |line: Line| subject.short_place(line.trace(), line.number());
    let mut rows = Vec::new();
    if let Some(since) = violation.since.filter(|&since| Some(since) != violation.line) {
        rows.push((
            format!("since {}", number(since)),
            violation.since_record.as_deref().map(style::excerpt).or(openings.get(&since).cloned()).unwrap_or_default(),
        ));
    }
    match subject.due(violation).filter(|_| violation.since != violation.line || violation.line.is_none()) {
        Some(due) => rows.push(("due".into(), due)),
        None => rows
            .extend(violation.line.zip(record.clone()).map(|(line, record)| (format!("at {}", number(line)), record))),
    }
    match answer {
        Some(answer @ Answer::Late(late)) => rows.extend([
            (format!("answer {}", number(late.line)), late.text.clone()),
            (String::new(), answer.to_string()),
        ]),
        other => rows.extend(other.iter().map(|answer| ("answer".into(), answer.to_string()))),
    }
    rows.extend((!violation.key.is_empty()).then(|| ("key".into(), key(violation))));
    writeln!(out, "  {}", headline(violation, subject))?;
    let width = rows.iter().map(|row| row.0.chars().count()).max().unwrap_or(0).max(10);
    for (label, text) in rows {
        writeln!(out, "    {FAINT}{label:>width$} |{FAINT:#}{}{text}", if text.is_empty() { "" } else { " " })?;
    }
    writeln!(out)
}
