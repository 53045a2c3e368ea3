//! What led up to a violation: the last events of its own key.
//!
//! They are found in a second reading of the trace, once the few violations that the page shows are known. The other
//! way, to remember some events of every key during the check, takes memory for each key that has ever been seen.

use std::collections::VecDeque;
use std::mem::take;
use std::ops::{ControlFlow, Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Datum, Kind, Variable};
use tracemon_compiler::eval::Field;
use tracemon_compiler::syntax::{Atom, Expr, Name, Pattern, Sentence};
use tracemon_interpreter::Event;
use tracemon_interpreter::walk::{Record, Walk, Wants};
use tracemon_runtime::check::Summary;
use tracemon_runtime::read::{Form, Format};
use tracemon_runtime::rules::{Line, Violation};
use tracemon_runtime::value::Value;

use super::wanted::{Index, Wanted, fits, texts_of};
use crate::diagram::steps::OwnedEvent;
use crate::diagram::{Spec, Tone, handler_atoms};
use crate::report::Subject;
use crate::report::late::{Reopen, reopen_log};
use crate::style;

/// How many of the events that the sentence names are shown, and how many of any kind just before the violation.
const OWN: usize = 12;
const AROUND: usize = 4;
/// No more of a text than this can be shown.
const LONGEST: usize = 4096;

/// A history is first looked for among so many lines before its violation. That is enough for a key with many events.
const NEAR: u64 = 5_000;

/// The order of records: the clock if they are merged or sorted, then the trace, the line, and the count of records so far.
type Position = (i64, usize, u64, u64);

pub struct Entry {
    position: Position,
    event: Option<(usize, Vec<Datum>)>,
    text: Vec<u8>,
}

impl Entry {
    fn new(program: &Program, position: Position, record: &Record) -> Self {
        let start = |text: &[u8]| text[..text.len().min(LONGEST)].to_vec();
        let kept = |(field, Variable { ty, .. }): (&Field, &Variable)| {
            Field { text: &start(field.text), ..*field }.to_datum(ty)
        };
        let event = record
            .event
            .map(|event| (event.kind, event.fields.iter().zip(&program.events[event.kind].fields).map(kept).collect()));
        Self { position, event, text: start((record.text)()) }
    }

    /// The trace, and the line in it.
    pub fn place(&self) -> (usize, u64) {
        (self.position.1, self.position.2)
    }

    pub fn text(&self) -> String {
        style::excerpt(&self.text)
    }

    pub fn happening(&self, program: &Program) -> Option<OwnedEvent> {
        self.event.as_ref().map(|(kind, values)| OwnedEvent::new(program, *kind, values.clone()))
    }
}

/// One violation, and the records that are gathered for it.
pub struct Watch<'v> {
    violation: &'v Violation,
    /// The text of its record.
    record: Option<&'v str>,
    /// For each kind of event, the ways in which it can be the violation's own, or else at least of its key.
    own_ways: Vec<Vec<Wanted<'v>>>,
    key_ways: Vec<Option<Wanted<'v>>>,
    until: Position,
    /// How well the record at `until` fits the violation, once one has been chosen among those of its line.
    fit: Option<(bool, bool)>,
    /// One of each for each trace.
    own: Vec<VecDeque<Arc<Entry>>>,
    around: Vec<VecDeque<Arc<Entry>>>,
    /// The records at `since` and at the violation, each with whether it is an own event.
    pinned: Vec<(Arc<Entry>, bool)>,
    own_count: u64,
    /// The lines that the current reading is for; and that of `since`, unless an earlier reading has had it.
    lines: Range<u64>,
    has_since: bool,
    /// No event before this line has a part in the violation.
    earliest: u64,
}

/// One row of a history.
pub enum Row {
    Entry(Arc<Entry>, Tone),
    /// The record whose stamp shows that a deadline has passed.
    Deadline(Arc<Entry>),
    /// Earlier own events are not shown: this many, if the whole trace has been searched for them.
    LeftOut(Option<u64>),
}

fn place(line: Option<Line>) -> Option<(usize, u64)> {
    line.map(|line| (line.trace(), line.number()))
}

/// The fields that `atom` binds to `name` or compares with it. A key is otherwise in the field of its own name.
fn fields_of<'a>(atom: &'a Atom, name: &'a str, is_key: bool) -> Vec<&'a str> {
    let mentions = |(field, value): &&(Name, Option<Expr>)| {
        value.as_ref().map_or(field.text == name, |value| value.as_name() == Some(name))
    };
    let fields: Vec<&str> = atom.arguments.iter().filter(mentions).map(|argument| &*argument.0.text).collect();
    if fields.is_empty() && is_key { vec![name] } else { fields }
}

impl<'v> Watch<'v> {
    pub fn new(spec: Spec, violation: &'v Violation, record: Option<&'v str>, traces: usize) -> Self {
        let (program, rule) = (spec.program, &spec.program.rules[violation.site.rule as usize]);
        let source = spec.rule(rule).0;
        let is_its = |at: &usize| source.sentences.is_empty() || rule.parts[*at].site == violation.site;
        let parts: Vec<usize> = (0..rule.parts.len()).filter(is_its).collect();
        let sentences = parts.iter().filter_map(|&at| source.sentences.get(at));
        let mut atoms: Vec<&Atom> = sentences.flat_map(Sentence::patterns).flat_map(Pattern::atoms).collect();
        atoms.extend(source.handlers.iter().flat_map(handler_atoms));

        let key = &violation.key[..rule.key.len().min(violation.key.len())];
        let wanted = |event: usize, atom: Option<&Atom>, names: &'v [(String, Value)]| -> Wanted<'v> {
            let one = |(at, (name, value)): (usize, &'v (String, Value))| {
                let named = atom.map_or(vec![&**name], |atom| fields_of(atom, name, at < key.len()));
                let fields = program.events[event].fields.iter().enumerate();
                fields.filter(|(_, field)| named.contains(&&*field.name)).map(|(at, _)| (at, value)).collect::<Wanted>()
            };
            names.iter().enumerate().flat_map(one).collect()
        };
        let own_ways = |event: usize| {
            let named = atoms.iter().filter(|atom| atom.event.text == program.events[event].name);
            let mut ways: Vec<Wanted> = named.map(|atom| wanted(event, Some(atom), &violation.key)).collect();
            // A protocol names its events elsewhere.
            let is_named =
                atoms.is_empty() && program.outline.rules[violation.site.rule as usize].events.contains(&event);
            ways.extend(is_named.then(|| wanted(event, None, key)));
            ways
        };
        let key_way = |event: usize| {
            let ways = [None].into_iter().chain(atoms.iter().copied().map(Some));
            ways.map(|atom| wanted(event, atom, key)).find(|way| way.len() >= key.len())
        };
        // What a machine does, or whether something was required, depends on all that came before.
        let is_obligation = |kind| matches!(kind, Kind::Never | Kind::Next | Kind::Expect | Kind::Forbid);
        let has_one_trigger = |sentence: &Sentence| sentence.patterns().next().is_some_and(|it| it.atoms().len() == 1);
        let starts_at_since = parts.iter().all(|&at| {
            rule.parts[at].sentence().is_some_and(|it| is_obligation(it.kind))
                && source.sentences.get(at).is_some_and(has_one_trigger)
        });
        let (own, around) = (vec![VecDeque::new(); traces], vec![VecDeque::new(); traces]);
        Self {
            violation,
            record,
            fit: None,
            own_ways: (0..program.events.len()).map(own_ways).collect(),
            key_ways: (0..program.events.len()).map(key_way).collect(),
            until: place(violation.line).map_or((i64::MAX, 0, 0, 0), |(trace, line)| (0, trace, line, u64::MAX)),
            own,
            around,
            pinned: Vec::new(),
            own_count: 0,
            lines: 0..u64::MAX,
            has_since: false,
            earliest: violation.since.filter(|_| starts_at_since).map_or(0, Line::number),
        }
    }

    fn is_own(&self, program: &Program, event: Option<&Event>) -> bool {
        event.is_some_and(|event| self.own_ways[event.kind].iter().any(|way| fits(program, way, event)))
    }

    /// Takes this record of the violation's line for the one that broke the rule, unless another fits better.
    fn consider(&mut self, program: &Program, position: Position, record: &Record) {
        let has_text = self.record.is_some_and(|text| text == Entry::new(program, position, record).text());
        let fit = Some((has_text, self.is_own(program, record.event)));
        if fit >= self.fit {
            (self.until, self.fit) = (position, fit);
        }
    }

    fn wants(&self, line: u64) -> bool {
        if self.violation.since.map(Line::number) == Some(line) { !self.has_since } else { self.lines.contains(&line) }
    }

    /// The same, as ranges.
    fn wanted_lines(&self) -> impl Iterator<Item = RangeInclusive<u64>> {
        let since = self.violation.since.map(Line::number).filter(|_| !self.has_since);
        since.map(|line| line..=line).into_iter().chain([self.lines.start..=self.lines.end - 1])
    }

    /// Has it go on to the lines before those that it has seen, unless it has enough events or those lines cannot explain
    /// the violation. Returns whether it does.
    fn look_further_back(&mut self) -> bool {
        if self.lines.start <= self.earliest || self.own_count > (OWN + self.pinned.len()) as u64 {
            return false;
        }
        if self.around[0].len() == AROUND {
            self.key_ways.fill(None);
        }
        (self.lines, self.has_since) = (self.earliest..self.lines.start, true);
        true
    }

    /// Each kind of event with a way in which it may be part of the history.
    fn ways(&self) -> impl Iterator<Item = (usize, &Wanted<'v>)> {
        let kinds = self.own_ways.iter().zip(&self.key_ways).enumerate();
        kinds.flat_map(|(kind, (own, key))| own.iter().chain(key).map(move |way| (kind, way)))
    }

    fn is_failing(&self, position: Position) -> bool {
        place(self.violation.line) == Some((position.1, position.2)) && (self.fit.is_none() || position == self.until)
    }

    fn see(
        &mut self,
        program: &Program,
        position: Position,
        event: Option<&Event>,
        mut step: impl FnMut() -> Arc<Entry>,
    ) {
        let is_own = self.is_own(program, event);
        let is_around =
            event.is_some_and(|event| self.key_ways[event.kind].as_ref().is_some_and(|way| fits(program, way, event)));
        self.own_count += u64::from(is_own);
        let is_since = place(self.violation.since) == Some((position.1, position.2)) && (is_own || self.fit.is_none());
        if position == self.until || (is_since || self.is_failing(position)) && self.pinned.len() < 2 * OWN {
            self.pinned.push((step(), is_own));
        } else {
            for (ring, most, is_in) in [(&mut self.own, OWN, is_own), (&mut self.around, AROUND, is_around)] {
                let ring = &mut ring[position.1];
                if is_in {
                    ring.insert(ring.partition_point(|other| other.position < position), step());
                    ring.drain(..ring.len().saturating_sub(most));
                }
            }
        }
    }

    /// The history, in order. `None` if the second reading did not find the violation's record.
    pub fn rows(mut self) -> Option<Vec<Row>> {
        let is_found =
            |record| self.pinned.iter().any(|(step, _)| self.is_failing(step.position) && step.text() == record);
        if !self.record.is_none_or(is_found) {
            return None;
        }
        let last = |rings: Vec<VecDeque<Arc<Entry>>>, most: usize| {
            let mut all: Vec<Arc<Entry>> = rings.into_iter().flatten().collect();
            all.sort_by_key(|step| step.position);
            all.split_off(all.len().saturating_sub(most))
        };
        let (own, mut around) = (last(take(&mut self.own), OWN), last(take(&mut self.around), AROUND));
        around.retain(|step| !own.iter().any(|other| Arc::ptr_eq(step, other)));
        let left_out = self.own_count - (own.len() + self.pinned.iter().filter(|each| each.1).count()) as u64;
        let mut rows: Vec<(Position, Row)> = Vec::new();
        let count = Some(left_out).filter(|_| self.lines.start == 0);
        rows.extend(own.first().filter(|_| left_out > 0).map(|first| (first.position, Row::LeftOut(count))));
        rows.extend(own.into_iter().map(|step| (step.position, Row::Entry(step, Tone::Plain))));
        rows.extend(around.into_iter().map(|step| (step.position, Row::Entry(step, Tone::Faint))));
        rows.extend(take(&mut self.pinned).into_iter().map(|(step, _)| {
            let (position, is_event) = (step.position, step.event.is_some() && self.violation.due.is_none());
            match self.is_failing(position) {
                true if is_event => (position, Row::Entry(step, Tone::Bad)),
                // An event with a late stamp can miss the very deadline that it sets.
                true if self.violation.since == self.violation.line => (position, Row::Entry(step, Tone::Bad)),
                true => (position, Row::Deadline(step)),
                false => (position, Row::Entry(step, Tone::Plain)),
            }
        }));
        rows.sort_by_key(|row| row.0);
        Some(rows.into_iter().map(|row| row.1).collect())
    }
}

/// Reads each log as far as a watch needs it. The first trace has so many `lines`. Returns whether all could be read.
pub fn gather(subject: &Subject, summary: &Summary, watches: &mut [Watch], reopen: Reopen, lines: u64) -> bool {
    let (program, sources) = (subject.program, &subject.program.outline.sources);
    let window = sources.iter().filter_map(|schema| schema.reorder).max();
    let goes_by_time = subject.is_merged() || window.is_some();
    let (first, threads, summary) = (AtomicU64::new(0), subject.threads, Some(summary));
    let reader = |trace| {
        let mut reader = reopen(program, trace)?;
        // Less is then decoded around each line that is wanted.
        reader.chunk_size = 64 << 10;
        Some(reader)
    };
    let walk_log = |traces, wants: Wants, visit: &mut (dyn FnMut(Position, Record) -> bool + Send)| {
        let (walk, mut count) = (Walk { threads, first: &first, wants, summary, ..Walk::new(program) }, 0);
        let walked = reopen_log(traces, reader).map(|log| {
            walk.records(log, &mut |record| {
                count += 1;
                let position =
                    (if goes_by_time { record.clock } else { 0 }, record.line.trace(), record.line.number(), count);
                if visit(position, record) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })
        });
        matches!(walked, Some(Ok(())))
    };
    // Here a line number does not tell what came before a violation, so its record must be found first.
    let shares_lines = sources.iter().any(|schema| schema.records.is_some() || !schema.element_keys.is_empty());
    for traces in subject.logs().filter(|_| goes_by_time || shares_lines) {
        let lines = watches.iter().filter_map(|watch| place(watch.violation.line));
        let last = lines.filter(|at| traces.contains(&at.0)).max();
        walk_log(traces, &|_, _, _| true, &mut |position, record| {
            let at = Some((position.1, position.2));
            let here = watches.iter_mut().filter(|watch| place(watch.violation.line) == at);
            here.for_each(|watch| watch.consider(program, position, &record));
            at <= last
        });
    }
    let read = |traces: Range<usize>, mut open: Vec<&mut Watch>| {
        let source = subject.traces[traces.start].source;
        let Some(last) = open.iter().map(|watch| watch.until).max() else { return true };
        let mut index = Index::new(program);
        for (number, watch) in open.iter().enumerate() {
            watch.ways().for_each(|(kind, way)| index.add(kind, way, number));
            let pinned = [watch.violation.since, watch.violation.line].into_iter().flatten();
            pinned.for_each(|line| index.add_line(line.number(), number));
        }
        // The next to come is the last.
        let mut ranges: Vec<_> = open.iter().flat_map(|watch| watch.wanted_lines()).collect();
        ranges.sort_by_key(|range| std::cmp::Reverse(*range.start()));
        first.store(ranges.last().map_or(0, |range| *range.start()), Relaxed);
        let mut found = Vec::new();
        // Far back only the events of a key are wanted, and most chunks do not have its text.
        let ways = || open.iter().flat_map(|watch| watch.ways());
        let is_far_back = open.iter().all(|watch| watch.has_since);
        let texts = |may_be_json| texts_of(program, source, ways(), may_be_json);
        let texts = [false, true].map(|may_be_json| is_far_back.then(|| texts(may_be_json)).flatten());
        let end = ranges.iter().map(|range| *range.end()).max();
        let is_text = sources[source].form == Form::Text;
        let wants = |line: Line, format: &dyn Format, text: &[u8]| {
            let texts = &texts[usize::from(!is_text && !format.is_table())];
            Some(line.number()) > end || texts.as_ref().is_none_or(|texts| texts.is_match(text))
        };
        walk_log(traces, &wants, &mut |position, record| {
            let line = record.line.number();
            while ranges.pop_if(|range| *range.end() < line).is_some() {
                first.store(ranges.last().map_or(0, |range| *range.start()), Relaxed);
            }
            let mut step = None;
            index.find(line, record.event, &mut found);
            for &number in &found {
                if position <= open[number].until && open[number].wants(line) {
                    let step =
                        || Arc::clone(step.get_or_insert_with(|| Arc::new(Entry::new(program, position, &record))));
                    open[number].see(program, position, record.event, step);
                }
            }
            !ranges.is_empty() && (position <= last || window.is_some_and(|it| position.0.saturating_sub(it) <= last.0))
        })
    };
    if subject.traces.len() > 1 || goes_by_time || shares_lines {
        return subject.logs().fold(true, |is_whole, traces| is_whole & read(traces, watches.iter_mut().collect()));
    }
    for watch in watches.iter_mut() {
        let line = watch.violation.line.map_or(lines, Line::number);
        watch.lines = line.saturating_sub(NEAR)..line + 1;
    }
    let is_whole = read(0..1, watches.iter_mut().collect());
    is_whole & read(0..1, watches.iter_mut().filter_map(|watch| watch.look_further_back().then_some(watch)).collect())
}
