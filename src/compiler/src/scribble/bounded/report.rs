//! Puts a finding into words.

use super::system::{Move, System, Transition};
use super::watch::{SafetyError, Watch};
use super::{Finding, Problem};
use crate::diagnostic::Diagnostics;
use crate::scribble::machine::{Action, Direction};
use crate::source::{Sources, Span};
use crate::syntax::Name;

/// Of a longer run, the middle is left out.
const MAX_SHOWN: usize = 400;

/// The kind of error, the message, its place, and another place that bears on it.
type Description = (&'static str, String, Span, Option<(Span, String)>);

/// The end of a run.
struct RunEnd<'a> {
    system: &'a System<'a>,
    run: &'a [Move],
    config: Vec<u32>,
}

impl RunEnd<'_> {
    fn name(&self, role: usize) -> &str {
        &self.system.machines[role].role
    }

    /// The send of the first message that waits on `channel`.
    fn sent(&self, channel: usize) -> Option<(&Transition<'_>, &Action)> {
        let steps = || self.run.iter().map(|made| &self.system.steps[made.step as usize]);
        let received = steps().filter(|step| step.is(Direction::Receive) && step.back == channel).count();
        let send = steps().filter(|step| step.is(Direction::Send) && step.out == channel).nth(received)?;
        Some((send, send.action?))
    }

    /// What `role` wants to do, and where the first of that stands.
    fn awaited(&self, role: usize) -> Option<(String, Span)> {
        let actions: Vec<&Action> =
            self.system.steps_of(&self.config, role).iter().filter_map(|step| step.action).collect();
        let mut phrases: Vec<String> = actions.iter().take(6).map(|action| action.phrase("")).collect();
        phrases.dedup();
        phrases.extend((actions.len() > 6).then(|| "...".into()));
        Some((phrases.join(" or "), actions.first()?.span))
    }

    fn describe(&self, problem: &Problem) -> Option<Description> {
        Some(match *problem {
            Problem::Unsafe(SafetyError::Stuck(role, channel)) => {
                let ((send, sent), (awaited, waits), name) =
                    (self.sent(channel)?, self.awaited(role)?, self.name(role));
                let message = format!(
                    "`{name}` can get `{}` from `{}` when it does not expect it",
                    sent.message,
                    self.name(send.role)
                );
                ("safety", message, sent.span, Some((waits, format!("{name} waits to {awaited}"))))
            }
            Problem::Unsafe(SafetyError::WaitFor(ref roles)) => {
                let waits = |&role: &usize| Some(format!("`{}` waits to {}", self.name(role), self.awaited(role)?.0));
                let all: Vec<String> = roles.iter().take(6).filter_map(waits).collect();
                let other = roles
                    .get(1)
                    .and_then(|&role| Some((self.awaited(role)?.1, format!("{} waits here", self.name(role)))));
                (
                    "safety",
                    format!("roles can wait for each other for ever: {}", all.join("; ")),
                    self.awaited(roles[0])?.1,
                    other,
                )
            }
            Problem::Unsafe(SafetyError::Orphan(channel)) => {
                let (send, sent) = self.sent(channel)?;
                let gone = if self.system.is_finished(&self.config, send.peer) { "finished" } else { "disconnected" };
                let (from, to) = (self.name(send.role), self.name(send.peer));
                (
                    "safety",
                    format!("`{to}` can have {gone} without receiving `{}` from `{from}`", sent.message),
                    sent.span,
                    None,
                )
            }
            Problem::Unsafe(SafetyError::Unfinished(role)) => {
                let (awaited, span) = self.awaited(role)?;
                (
                    "safety",
                    format!("everything can stop while `{}` still waits to {awaited}", self.name(role)),
                    span,
                    None,
                )
            }
            Problem::Starves(watch) | Problem::StarvesIfUnfair(watch) => match watch {
                Watch::Role(role) => {
                    let (awaited, span) = self.awaited(role)?;
                    ("role-progress", format!("`{}` can wait for ever to {awaited}", self.name(role)), span, None)
                }
                Watch::Channel(send) => {
                    let (send, sent) = self.sent(self.system.steps[send].out)?;
                    let (from, to) = (self.name(send.role), self.name(send.peer));
                    let message =
                        format!("`{to}` can go on for ever without receiving `{}` from `{from}`", sent.message);
                    ("eventual-reception", message, sent.span, None)
                }
                Watch::Standstill => return None,
            },
        })
    }

    /// A line for each move, numbered from `first`. `file` is the one that needs no mention.
    fn lines(&self, moves: &[Move], first: usize, file: u32, sources: &Sources) -> Vec<String> {
        let line = |(at, made): (usize, &Move)| {
            let step = &self.system.steps[made.step as usize];
            let what = step.action.map_or("finishes".into(), |action| {
                let (span, line) = (action.span, sources.line(action.span));
                let path = if span.file == file {
                    "line ".into()
                } else {
                    format!("{}:", sources.files[span.file as usize].path)
                };
                format!("{} ({path}{line})", action.phrase("s"))
            });
            format!("{:>3}. {} {what}", first + at, self.name(step.role))
        };
        let numbered = moves.iter().enumerate();
        if moves.len() <= MAX_SHOWN {
            return numbered.map(line).collect();
        }
        let (start, end) = (numbered.clone().take(MAX_SHOWN / 2), numbered.skip(moves.len() - MAX_SHOWN / 2));
        start.map(line).chain(["     ...".into()]).chain(end.map(line)).collect()
    }
}

pub(super) fn report(
    system: &System,
    Finding { problem, run }: &Finding,
    is_shortest: bool,
    protocol: &Name,
    sources: &Sources,
    diagnostics: &mut Diagnostics,
) {
    let is_unfair = matches!(problem, Problem::StarvesIfUnfair(_));
    let mut end = RunEnd { system, run: &run.stem, config: system.start(is_unfair) };
    run.stem.iter().for_each(|&made| system.apply(&mut end.config, made));
    let (code, message, span, related) =
        end.describe(problem).unwrap_or(("safety", "this protocol can go wrong".into(), protocol.span, None));
    let diagnostic = diagnostics.fault(code, span, message);
    diagnostic.related = related;
    let which = if is_shortest { "the shortest run" } else { "a run" };
    let queues = if system.room > 1 { format!(", with queues of {} messages", system.room) } else { String::new() };
    diagnostic.note.push(if run.stem.is_empty() {
        format!("this can happen from the very start of `{}`{queues}", protocol.text)
    } else {
        format!("{which} of `{}` that leads there{queues}:", protocol.text)
    });
    diagnostic.note.extend(end.lines(&run.stem, 1, span.file, sources));
    diagnostic.note.extend(run.cycle.first().map(|_| "and then, over and over:".into()));
    diagnostic.note.extend(end.lines(&run.cycle, run.stem.len() + 1, span.file, sources));
    if is_unfair {
        diagnostic.help(
            "this needs a role to take the same branch every time; \
             `--fair` assumes that none does, and removes this error",
        );
    }
}
