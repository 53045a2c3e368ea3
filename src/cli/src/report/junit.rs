//! `--output junit`: a suite for each trace, and in it a test case for each rule.

use std::fmt::Display;
use std::io::{self, Write};

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use tracemon_runtime::check::{Summary, Verdict};
use tracemon_runtime::rules::Violation;

use super::groups::{self, Groups};
use super::{Format, Subject};
use crate::style::{Plain, counted};

/// How a test case has ended.
#[derive(Clone, Copy)]
pub enum Outcome {
    Passed,
    Skipped,
    Failed,
    Error,
}

pub fn suite(name: impl Display) -> TestSuite {
    TestSuite::new(Plain(name).to_string())
}

/// `details` must be safe text already, and loses its styles. A case that has passed keeps only its name.
pub fn add_case(suite: &mut TestSuite, name: impl Display, outcome: Outcome, message: impl Display, details: &[u8]) {
    let mut status = match outcome {
        Outcome::Passed => TestCaseStatus::success(),
        Outcome::Skipped => TestCaseStatus::skipped(),
        Outcome::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Outcome::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(Plain(message).to_string());
    if !details.is_empty() {
        status.set_description(anstream::adapter::strip_str(&String::from_utf8_lossy(details)).to_string());
    }
    let mut case = TestCase::new(Plain(name).to_string(), status);
    case.set_classname(suite.name.clone());
    suite.add_test_case(case);
}

pub fn write(suites: Vec<TestSuite>, out: &mut dyn Write) -> io::Result<()> {
    let mut report = Report::new("tracemon");
    out.write_all(report.add_test_suites(suites).to_string().map_err(io::Error::other)?.as_bytes())
}

pub struct Junit<'a> {
    subject: Subject<'a>,
    groups: Groups,
    suites: &'a mut Vec<TestSuite>,
}

impl<'a> Junit<'a> {
    pub fn new(subject: Subject<'a>, suites: &'a mut Vec<TestSuite>) -> Self {
        Self { subject, groups: Groups::default(), suites }
    }
}

impl Format for Junit<'_> {
    fn violation(&mut self, violation: Violation, _out: &mut dyn Write) -> io::Result<()> {
        self.groups.add(&violation);
        Ok(())
    }

    fn conclude(&mut self, record: Option<&[u8]>, _out: &mut dyn Write) -> io::Result<()> {
        self.groups.conclude(record);
        Ok(())
    }

    fn summary(&mut self, summary: &Summary, errors: &[String], _out: &mut dyn Write) -> io::Result<()> {
        self.groups.find_answers(&self.subject, summary, self.subject.reopen);
        let subject = &self.subject;
        let (mut suite, openings) = (suite(subject.name()), self.groups.openings(subject));
        for rule in subject.rules() {
            let (tally, mut details) = (summary.tallies[rule], Vec::new());
            let (outcome, message) = match subject.verdict(summary, rule) {
                Verdict::Violated if tally.violations == 0 && subject.denied(summary, rule).is_none() => {
                    (Outcome::Skipped, format!("violated, but all {} are known", tally.known))
                }
                _ if let Some(denied) = subject.denied(summary, rule).filter(|_| tally.violations == 0) => {
                    (Outcome::Failed, denied)
                }
                Verdict::Unknown if summary.errors == 0 => {
                    (Outcome::Skipped, format!("unknown: {} withheld", tally.withheld))
                }
                Verdict::Violated => {
                    groups::write_heading(rule, "", subject, &mut details)?;
                    self.groups.write_rule(rule, subject, &openings, &mut details)?;
                    (Outcome::Failed, counted(tally.violations, "violation"))
                }
                Verdict::Unknown => {
                    writeln!(details, "{}", errors.join("\n"))?;
                    (Outcome::Error, format!("unknown: {}", counted(summary.errors, "error")))
                }
                Verdict::Unexercised => (Outcome::Skipped, "unexercised".into()),
                Verdict::Pending => (Outcome::Skipped, format!("pending: {} open", tally.pending)),
                Verdict::Holds => (Outcome::Passed, String::new()),
            };
            add_case(&mut suite, &subject.program.rules[rule].name, outcome, message, &details);
        }
        self.suites.push(suite);
        Ok(())
    }
}
