//! `--output text`.

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::{Duration, Instant};

use tracemon_runtime::check::{Summary, Verdict};
use tracemon_runtime::rules::Violation;

use super::groups::{self, Groups};
use super::miss::{Finder, Vocabulary};
use super::{Format, Subject};
use crate::style::{self, BAD, Count, FAINT, GOOD, Plain, STRONG, UNSURE, counted};

/// On a live trace, repeats get a line each, but no more than this many in any one period.
const REPEATS: u32 = 20;
const PERIOD: Duration = Duration::from_secs(5);

pub struct Text<'a> {
    subject: Subject<'a>,
    groups: Groups,
    /// Repeats at the current record, which come after the violations that are shown in full.
    repeats: Vec<String>,
    period: (Instant, u32),
    ends_in_repeat: bool,
}

impl<'a> Text<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self {
            subject,
            groups: Groups::default(),
            repeats: Vec::new(),
            period: (Instant::now(), 0),
            ends_in_repeat: false,
        }
    }

    fn note_repeat(&mut self, violation: &Violation) {
        if self.period.0.elapsed() > PERIOD {
            self.period = (Instant::now(), 0);
        }
        self.period.1 = self.period.1.saturating_add(1);
        if self.period.1 <= REPEATS {
            let (rule, headline) = (self.subject.rule_name(violation.site), groups::headline(violation, &self.subject));
            let key = if violation.key.is_empty() { String::new() } else { format!(" ({})", groups::key(violation)) };
            self.repeats.push(format!("{BAD}{rule}{BAD:#} again: {headline}{key}"));
        } else if self.period.1 == REPEATS + 1 {
            self.repeats.push(format!(
                "{FAINT}... more are only counted for a few seconds; `--output json` lists all{FAINT:#}"
            ));
        }
    }

    fn write_verdicts(&self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let subject = &self.subject;
        let width = subject.rules().map(|rule| subject.program.rules[rule].name.len()).max().unwrap_or(0).max(4);
        writeln!(out, "{STRONG}{:width$}  verdict{STRONG:#}", "rule")?;
        for rule in subject.rules() {
            let (tally, verdict) = (summary.tallies[rule], subject.verdict(summary, rule));
            let look = match verdict {
                Verdict::Holds => GOOD,
                Verdict::Violated => BAD,
                _ => UNSURE,
            };
            let violations = (tally.violations > 0).then(|| counted(tally.violations, "violation"));
            let others = [
                (tally.known, "known"),
                (tally.withheld, "withheld, since the rule lacks its past"),
                (tally.pending, "open"),
                (tally.earlier, "violated in earlier runs"),
            ];
            let others =
                others.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{} {what}", Count(count)));
            let counts: Vec<String> = violations.into_iter().chain(others).collect();
            let padding = if counts.is_empty() { 0 } else { 13 };
            writeln!(
                out,
                "{:width$}  {look}{verdict:padding$}{look:#}{}",
                subject.program.rules[rule].name,
                counts.join(", ")
            )?;
        }
        writeln!(out)
    }

    fn write_unseen(&self, summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
        let (subject, unseen) = (&self.subject, self.subject.unseen(summary));
        if unseen.is_empty() {
            return Ok(());
        }
        let names: Vec<&str> = unseen.iter().map(|&event| subject.program.events[event].name.as_str()).collect();
        writeln!(out, "{UNSURE}never seen{UNSURE:#}: {}", names.join(", "))?;
        let vocabulary = Vocabulary::new(subject.program);
        let finder = Finder::new(&vocabulary, &summary.samples);
        let mut told = HashSet::new();
        for (sample, miss) in
            unseen.into_iter().filter_map(|event| finder.nearest(event)).filter(|near| told.insert(near.1.clone()))
        {
            writeln!(out, "  {} came near, but {}", Plain(subject.place(Some(sample.line))), Plain(miss))?;
            writeln!(out, "    {FAINT}|{FAINT:#} {}", style::excerpt(&sample.text))?;
        }
        writeln!(out)
    }
}

impl Format for Text<'_> {
    fn violation(&mut self, violation: Violation, _out: &mut dyn Write) -> io::Result<()> {
        if !self.groups.add(&violation) && self.subject.is_live {
            self.note_repeat(&violation);
        }
        Ok(())
    }

    fn conclude(&mut self, record: Option<&[u8]>, out: &mut dyn Write) -> io::Result<()> {
        let (subject, fresh) = (&self.subject, self.groups.conclude(record));
        for shown in fresh.into_iter().filter(|_| subject.is_live) {
            if std::mem::take(&mut self.ends_in_repeat) {
                writeln!(out)?;
            }
            groups::write_heading(shown.violation.site.rule as usize, "", subject, out)?;
            groups::write_source(shown.violation.site, subject, out)?;
            groups::write_violation(shown, subject, &groups::openings([shown], subject), out)?;
        }
        self.ends_in_repeat |= !self.repeats.is_empty();
        self.repeats.drain(..).try_for_each(|repeat| writeln!(out, "{repeat}"))
    }

    fn summary(&mut self, summary: &Summary, _errors: &[String], out: &mut dyn Write) -> io::Result<()> {
        let subject = &self.subject;
        if !subject.is_live {
            self.groups.find_answers(subject, summary, subject.reopen);
            let openings = self.groups.openings(subject);
            for rule in subject.rules().filter(|&rule| summary.tallies[rule].violations > 0) {
                groups::write_heading(
                    rule,
                    &format!(": {}", counted(summary.tallies[rule].violations, "violation")),
                    subject,
                    out,
                )?;
                self.groups.write_rule(rule, subject, &openings, out)?;
            }
        } else if self.ends_in_repeat {
            writeln!(out)?;
        }
        self.write_unseen(summary, out)?;
        self.write_verdicts(summary, out)?;
        let (mood, result) = subject.result(summary);
        let look = [GOOD, UNSURE, BAD][mood as usize];
        writeln!(out, "{}: {look}{result}{look:#} ({})", Plain(subject.name()), subject.counts(summary))
    }
}
