//! A rule as a PCRE that finds its violations in the raw trace.
//!
//! The expression must find what `check` finds, so all that it cannot do exactly is refused. It is the sentence's
//! automaton written out as a tree: each path has groups of its own for the values that it stores, and a back-reference
//! to them is the guard. A match starts on the line that `check` gives as `since`. Matches cannot overlap and violations
//! can, so a match takes in further lines only where no other violation can start on them.

mod hole;
mod line;
mod shape;

use std::collections::{BTreeMap, BTreeSet};

use line::{Lines, Location, Test};
use tracemon_compiler::automata::{
    Automaton, Comparison, Datum, Edge, Expr, ExprKind, Kind, On, Part, PartKind, Rule, Sentence, Slot, StateId,
    Target, Type,
};
use tracemon_runtime::read::Form;

use super::Spec;

/// PCRE2 compiles no more than 64 KiB of its own code, which takes up to 2 bytes for a character and 33 more for a class.
const MAX_CODE: usize = 60_000;
/// It nests no more than 250 groups, and a line has some of its own.
const MAX_DEPTH: usize = 100;

/// A part of an expression, or the reason why there can be none.
type Written<T = String> = Result<T, String>;

pub fn of_rule(spec: Spec, rule: &Rule) -> Written {
    let schema = &spec.program.outline.sources[0];
    let sentences: Vec<&Sentence> = rule.parts.iter().map(sentence_of).collect::<Written<_>>()?;
    if schema.form != Form::Text {
        return Err("its trace is CSV, JSON or plain events, which can spell one value in many ways".into());
    } else if spec.program.shapes.len() > 1 || schema.reorder.is_some() || schema.envelope.is_some() {
        return Err("its records are merged, sorted or taken out of an envelope before they are checked".into());
    } else if spec
        .program
        .events
        .iter()
        .flat_map(|event| &event.fields)
        .any(|field| field.ty.is_optional() || field.ty == Type::Hex)
    {
        return Err("an optional or a `hex` field can spell one value in many ways".into());
    } else if schema.has_continuation {
        return Err("a `continuation` lets one record span lines".into());
    }
    let (mut lines, mut calls) = (Lines::new(spec.program), Vec::new());
    let is_alone = sentences.len() == 1 && rule.key.is_empty();
    for (part, sentence) in rule.parts.iter().zip(sentences) {
        let mut writer = Writer { rule, part, sentence, lines: &mut lines, path: Vec::new(), marks_last: false };
        let (text, extent) = writer.sentence(is_alone)?;
        let name = lines.fresh("violation");
        let call = format!("(?&{name})");
        calls.push(match extent {
            Extent::FirstLine => format!("(?={call}).*"),
            Extent::Whole => call,
            Extent::NextLine => format!("{call}(?:(?!{call}).*)?"),
            // `\K` has its effect only outside a subroutine.
            Extent::LastOfLeft => return lines.finish(&text),
        });
        lines.define(&name, text);
    }
    lines.finish(&either(calls))
}

fn within_limit(text: String) -> Written {
    if 2 * text.len() + 33 * text.matches('[').count() > MAX_CODE {
        return Err("it would be larger than PCRE can compile".into());
    }
    Ok(text)
}

fn sentence_of(part: &Part) -> Written<&Sentence> {
    let cause = match &part.kind {
        PartKind::Machine(_) => "it is a machine, whose variables and timers no expression can keep",
        PartKind::Sentence(sentence) => match sentence.kind {
            Kind::Never | Kind::Next => return Ok(sentence),
            Kind::Expect | Kind::Forbid => "`expect` and `forbid` keep a table of obligations, and may need the clock",
            Kind::Require => "`require` looks back without bound, and an expression only looks ahead",
            Kind::AtMost => "`at most` needs the clock",
            Kind::Over => "`over` needs the clock",
            Kind::Follows => "`follows` depends on all of the trace so far",
        },
    };
    Err(format!("{cause}; only `never`, `next` and `immediately` have one"))
}

fn either(mut choices: Vec<String>) -> String {
    match choices.len() {
        0 => "(?!)".into(),
        1 => choices.remove(0),
        _ => format!("(?:{})", choices.join("|")),
    }
}

/// How much of a violation a match takes in.
enum Extent {
    /// Only the line on which the violation starts.
    FirstLine,
    /// A whole match of `never`.
    Whole,
    /// Up to the offending line, and that too unless a violation starts on it.
    NextLine,
    /// Only the last line of the left side.
    LastOfLeft,
}

/// Which of the sentence's automata is being written.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Left,
    Right,
}

/// Where the values are that a path has stored.
#[derive(Clone, Default, PartialEq)]
struct Values {
    key: Vec<Location>,
    bound: Vec<Location>,
    registers: BTreeMap<usize, Location>,
}

/// A state that the path has gone through, and its group's name once an edge leads back to it.
struct Visit {
    state: (Side, StateId),
    values: Values,
    name: Option<String>,
}

struct Writer<'a, 'p> {
    rule: &'a Rule,
    part: &'a Part,
    sentence: &'a Sentence,
    lines: &'a mut Lines<'p>,
    path: Vec<Visit>,
    /// The match starts anew on each line of the left side.
    marks_last: bool,
}

/// An edge, its event, and the state that it leads to.
type Step<'a> = (&'a Edge, usize, StateId);

fn steps(automaton: &Automaton, from: StateId) -> impl Iterator<Item = Step<'_>> {
    automaton.edges.iter().filter(move |edge| edge.leaves(from)).filter_map(|edge| match (&edge.on, edge.to) {
        (On::Event(event), Target::State(to)) => Some((edge, event.0, to)),
        _ => None,
    })
}

const START: StateId = StateId(0);

/// Whether two matches that start at different events could end at the same one, going by the kinds of event alone.
fn can_end_together(automaton: &Automaton) -> bool {
    let later = automaton
        .edges
        .iter()
        .filter_map(|edge| if let Target::State(to) = edge.to { Some((to, START)) } else { None });
    let mut seen: BTreeSet<(StateId, StateId)> = later.collect();
    let mut open: Vec<_> = seen.iter().copied().collect();
    while let Some((older, newer)) = open.pop() {
        for (_, event, a) in steps(automaton, older) {
            for (_, _, b) in steps(automaton, newer).filter(|step| step.1 == event) {
                if automaton.states[a.0].is_accepting && automaton.states[b.0].is_accepting {
                    return true;
                }
                open.extend(seen.insert((a, b)).then_some((a, b)));
            }
        }
    }
    false
}

/// Whether no kind of event that starts a match can occur later in one.
fn are_apart(automaton: &Automaton) -> bool {
    let starts = |edge: &Edge| steps(automaton, START).any(|(first, ..)| first.on == edge.on);
    automaton.edges.iter().all(|edge| edge.to != Target::State(START) && (edge.leaves(START) || !starts(edge)))
}

fn is_one_event(automaton: &Automaton) -> bool {
    steps(automaton, START).all(|(.., to)| automaton.states[to.0].is_accepting && !automaton.has_edges(to))
}

impl<'a> Writer<'a, '_> {
    fn sentence(&mut self, is_alone: bool) -> Written<(String, Extent)> {
        let left = &self.sentence.trigger;
        let ends_once =
            || (0..left.states.len()).all(|at| !left.states[at].is_accepting || !left.has_edges(StateId(at)));
        let is_decided = || {
            let agree = |a: &Edge, b: &Edge| a.from != b.from || a.on != b.on || a.to == b.to;
            left.edges.iter().all(|a| left.edges.iter().all(|b| agree(a, b)))
        };
        if self.part.keeps_instances || self.part.routes.iter().any(|route| route.ways.len() > 1) {
            return Err("one of its events goes to several instances of the rule".into());
        } else if left.states.len() > MAX_DEPTH {
            return Err(format!("its pattern has more than the limit of {MAX_DEPTH} states"));
        }
        let extent = match &self.sentence.consequent {
            Some(right) if is_one_event(left) => {
                if is_alone && is_one_event(right) {
                    Extent::NextLine
                } else {
                    Extent::FirstLine
                }
            }
            Some(_) if is_alone && are_apart(left) && ends_once() && is_decided() => Extent::LastOfLeft,
            Some(_) => {
                return Err("matches of its left side may overlap, and those of an expression cannot".into());
            }
            _ if can_end_together(left) => {
                return Err(
                    "several matches may end at one event, which `check` reports once and an expression for each"
                        .into(),
                );
            }
            _ if is_alone && are_apart(left) => Extent::Whole,
            _ => Extent::FirstLine,
        };
        self.marks_last = matches!(extent, Extent::LastOfLeft);
        let first = self.onward(
            Side::Left,
            steps(left, START).collect(),
            &Values::default(),
            matches!(extent, Extent::NextLine),
        )?;
        Ok((first, extent))
    }

    fn automaton(&self, side: Side) -> &'a Automaton {
        match (&self.sentence.consequent, side) {
            (Some(right), Side::Right) => right,
            _ => &self.sentence.trigger,
        }
    }

    /// The field that holds each part of the key in `event`, where it has that part.
    fn key_fields(&self, event: usize) -> Written<Vec<Option<usize>>> {
        let ways = self.part.routes.iter().filter(|route| route.event.0 == event).flat_map(|route| &route.ways);
        let field = |part: &Option<Expr>| {
            part.as_ref().map(|expr| field(expr).ok_or("its key has fields of different types".into())).transpose()
        };
        ways.flat_map(|way| &way.0).map(field).collect()
    }

    fn key_tests(&self, event: usize, values: &Values) -> Written<Vec<Test>> {
        let fields = self.key_fields(event)?.into_iter().zip(&values.key);
        Ok(fields
            .filter_map(|(field, value)| Some(Test { field: field?, value: value.clone(), is_equal: true }))
            .collect())
    }

    /// The end of a line, and the lines after it that this instance of the sentence does not see.
    fn gap(&mut self, values: &Values) -> Written {
        let mut seen = Vec::new();
        for route in &self.part.routes {
            seen.push((route.event.0, self.key_tests(route.event.0, values)?));
        }
        self.lines.gap(&seen)
    }

    /// Each way for a line to take `edge`, with where the values are afterwards.
    fn lines_of(&mut self, side: Side, (edge, event, to): Step, values: &Values) -> Written<Vec<(String, Values)>> {
        let (automaton, mut tests) = (self.automaton(side), self.key_tests(event, values)?);
        tests.extend(edge.guard.iter().map(|guard| test(guard, values)).collect::<Written<Vec<_>>>()?);
        // What no later line compares needs no group.
        let goes_on = side == Side::Left && self.sentence.consequent.is_some() || automaton.has_edges(to);
        let key = if goes_on && values.key.is_empty() { self.key_fields(event)? } else { Vec::new() };
        let matters = |at: &usize| goes_on && automaton.states[to.0].live.contains(at) && self.is_compared(side, *at);
        let bound = |at| Some((at, field(edge.binding(at)?)?));
        let registers: Vec<(usize, usize)> = (0..automaton.registers.len()).filter(matters).filter_map(bound).collect();
        let of_key = self.rule.key.iter().zip(key.iter().flatten()).map(|(name, &field)| (&*name.name, field));
        let wanted: Vec<_> =
            of_key.chain(registers.iter().map(|&(at, field)| (&*automaton.registers[at].name, field))).collect();
        let mut before = values.clone();
        before.registers.retain(|at, _| matters(at));
        let after = |(line, mut stored): (String, Vec<Location>)| {
            let mut after = before.clone();
            after.registers.extend(registers.iter().map(|each| each.0).zip(stored.split_off(key.len())));
            after.key.extend(stored);
            (line, after)
        };
        Ok(self.lines.event(event, &tests, &wanted)?.into_iter().map(after).collect())
    }

    /// The lines that take these steps, each with all that must follow it. Lines that lead to the same state and
    /// values share what follows.
    fn onward(&mut self, side: Side, steps: Vec<Step>, values: &Values, takes_gap: bool) -> Written {
        let mut groups: Vec<((StateId, Values), Vec<String>)> = Vec::new();
        for step in steps {
            for (line, after) in self.lines_of(side, step, values)? {
                match groups.iter_mut().find(|group| group.0.0 == step.2 && group.0.1 == after) {
                    Some(group) => group.1.push(line),
                    None => groups.push(((step.2, after), vec![line])),
                }
            }
        }
        let (mark, mut choices) = (if self.marks_last && side == Side::Left { r"\K" } else { "" }, Vec::new());
        for ((to, after), lines) in groups {
            choices.push(format!("{mark}{}{}", either(lines), self.after(side, to, after, takes_gap)?));
            within_limit(choices.concat())?;
        }
        Ok(either(choices))
    }

    /// Whether any guard reads this register of that side.
    fn is_compared(&self, side: Side, register: usize) -> bool {
        let reads = |side, slot| {
            self.automaton(side).edges.iter().flat_map(|edge| &edge.guard).any(|test| test.reads(|read| read == slot))
        };
        let bound = self.sentence.bound.iter().position(|&each| each == register).filter(|_| side == Side::Left);
        reads(side, Slot::Register(register)) || bound.is_some_and(|at| reads(Side::Right, Slot::Bound(at)))
    }

    /// What must follow the line that has led to `state`.
    fn after(&mut self, side: Side, state: StateId, mut values: Values, takes_gap: bool) -> Written {
        if !self.automaton(side).states[state.0].is_accepting {
            return Ok(self.gap(&values)? + &self.state(side, state, values)?);
        } else if side == Side::Right || self.sentence.consequent.is_none() {
            return Ok(String::new());
        } else if self.automaton(Side::Right).states[0].is_accepting {
            return Ok("(?!)".into());
        }
        let registers = std::mem::take(&mut values.registers);
        values.bound =
            self.sentence.bound.iter().map(|at| registers.get(at).cloned().unwrap_or(Location::Nowhere)).collect();
        let (gap, right) = (self.gap(&values)?, self.state(Side::Right, START, values)?);
        Ok(if takes_gap { format!("{gap}(?!{right})") } else { format!("(?!{gap}{right})") })
    }

    /// The lines from `state` on. An edge to the same state is a repetition, and one to an earlier state a recursion.
    fn state(&mut self, side: Side, state: StateId, values: Values) -> Written {
        const AFRESH: &str = "a repetition stores a value afresh in each round";
        let is_here = |visit: &Visit| visit.state == (side, state);
        if let Some(at) = self.path.iter().position(|visit| is_here(visit) && visit.values == values) {
            let name = self.path[at].name.take().unwrap_or_else(|| self.lines.fresh("round"));
            let call = format!("(?&{name})");
            self.path[at].name = Some(name);
            return Ok(call);
        } else if self.path.iter().filter(|visit| is_here(visit)).count() == 2 {
            return Err(AFRESH.into());
        } else if self.path.len() == MAX_DEPTH {
            return Err(format!("its patterns have more than the limit of {MAX_DEPTH} states"));
        }
        self.path.push(Visit { state: (side, state), values: values.clone(), name: None });
        let (loops, others): (Vec<Step>, _) = steps(self.automaton(side), state).partition(|step| step.2 == state);
        let mut round = Vec::new();
        for step in loops {
            for (line, after) in self.lines_of(side, step, &values)? {
                round.push(if after == values { line } else { return Err(AFRESH.into()) });
            }
        }
        let round =
            if round.is_empty() { String::new() } else { format!("(?:{}{})*", either(round), self.gap(&values)?) };
        let text = round + &self.onward(side, others, &values, false)?;
        Ok(match self.path.pop().and_then(|visit| visit.name) {
            Some(name) => format!("(?<{name}>{text})"),
            None => text,
        })
    }
}

fn field(expr: &Expr) -> Option<usize> {
    if let ExprKind::Read(Slot::Field(at)) = expr.kind { Some(at) } else { None }
}

/// A guard, if it compares a field with something that an expression can spell.
fn test(guard: &Expr, values: &Values) -> Written<Test> {
    let value = |expr: &Expr| match &expr.kind {
        ExprKind::Const(value) => Some(Location::Constant(value.clone())),
        ExprKind::Read(Slot::Field(at)) => Some(Location::Field(*at)),
        ExprKind::Read(Slot::Key(at)) => values.key.get(*at).cloned(),
        ExprKind::Read(Slot::Bound(at)) => values.bound.get(*at).cloned(),
        ExprKind::Read(Slot::Register(at)) => values.registers.get(at).cloned(),
        _ => None,
    };
    let found = match (&guard.kind, &guard.operands[..]) {
        (ExprKind::Not, [inner]) => return test(inner, values).map(|test| Test { is_equal: !test.is_equal, ..test }),
        (ExprKind::Read(Slot::Field(at)), _) => {
            Some(Test { field: *at, value: Location::Constant(Datum::from(true)), is_equal: true })
        }
        (ExprKind::Compare(comparison @ (Comparison::Equal | Comparison::NotEqual)), [a, b]) => {
            let is_equal = *comparison == Comparison::Equal;
            [(a, b), (b, a)].into_iter().find_map(|(a, b)| Some(Test { field: field(a)?, value: value(b)?, is_equal }))
        }
        _ => None,
    };
    found.ok_or(
        "a condition computes or orders values, and an expression can only tell whether a field equals one".into(),
    )
}
