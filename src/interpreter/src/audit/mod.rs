//! Finds the records that a rule needs and would not get, so that it is not said to hold of them.
//!
//! Both engines use this, on the program's own shapes. A *misfit* is a record that no event takes, though a shape
//! would once it is [relaxed](template). An event is *hidden* if an earlier one takes its records.

mod filter;
mod overlap;
mod template;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use filter::{Anchors, Words};
use template::{Difference, Template};
use tracemon_automata::{Piece, Program, Shape};
use tracemon_runtime::read::{Affects, Audit, Audits, Form, NearKey, Record, Schema, Unreadable, is_stamp_part};
use tracemon_runtime::template::{is_blank, spaces, trim_start};

/// How far into a line a shape without a literal word is looked for.
const MAX_PREFIX_WORDS: usize = 32;

const WAYS_OUT: &str = "change the template, declare another event for such records, or `ignore` them";

/// A shape, with a template for each key that it lists, or with just one for text.
struct Candidate<'p> {
    shape: &'p Shape,
    templates: Vec<(Option<usize>, Template<'p>)>,
    whole_lines: OnceLock<Vec<Template<'p>>>,
}

impl<'p> Candidate<'p> {
    fn new(program: &'p Program, shape: &'p Shape) -> Self {
        Self { shape, templates: Template::all_of(program, shape), whole_lines: OnceLock::new() }
    }

    fn event(&self) -> usize {
        self.shape.event.map_or(usize::MAX, |event| event.0)
    }

    /// For text: its template after each of the `prefixes`.
    fn whole_lines(&self, prefixes: &[Self]) -> &[Template<'p>] {
        let own = &self.templates[0].1;
        let after = |prefix: &Self| own.after(prefix.templates.first().map(|only| &only.1));
        match prefixes {
            [] => std::slice::from_ref(own),
            _ => self.whole_lines.get_or_init(|| prefixes.iter().map(after).collect()),
        }
    }

    /// Whether it matches the record as it is written.
    fn fits(&self, record: &Record) -> bool {
        self.templates.iter().all(|(key, template)| text_of(record, *key).is_some_and(|text| template.fits(text)))
    }
}

/// The value of `key`; or without one, the text after the prefix.
#[inline]
fn text_of<'r>(record: &Record<'r>, key: Option<usize>) -> Option<&'r [u8]> {
    match key {
        Some(key) => record.cells[key].map(<[u8]>::trim_ascii),
        None => Some(trim_start(&record.text[record.rest.unwrap_or(0)..])),
    }
}

pub struct Auditor<'p>(Vec<SourceAuditor<'p>>);

impl<'p> Auditor<'p> {
    pub fn new(program: &'p Program, chosen: &[bool]) -> Self {
        Self(program.outline.sources.iter().map(|schema| SourceAuditor::new(program, schema, chosen)).collect())
    }
}

impl Audits for Auditor<'_> {
    fn of(&self, source: usize) -> &dyn Audit {
        &self.0[source]
    }
}

struct SourceAuditor<'p> {
    program: &'p Program,
    schema: &'p Schema,
    prefixes: Vec<Candidate<'p>>,
    shapes: Vec<Candidate<'p>>,
    /// The events that the chosen rules name.
    named: BTreeSet<usize>,
    /// The positions in `shapes` of those that can have misfits.
    needed: Vec<usize>,
    /// For text: the shapes that a rule sees and that have no literal word. Only their prefix is relaxed.
    wordless: Vec<usize>,
    /// For text: those of `needed` whose template starts with a literal, the others, and all of them.
    anchored: Anchors,
    floating: Words,
    all: Words,
    /// Whether the prefix has a stamp; and whether an event's template has one, so that the last may not be that.
    has_stamps: (bool, bool),
    overlaps: overlap::Overlaps,
}

impl<'p> SourceAuditor<'p> {
    fn new(program: &'p Program, schema: &'p Schema, chosen: &[bool]) -> Self {
        let candidates = |all: &'p Option<(_, Vec<Shape>)>| -> Vec<Candidate<'p>> {
            all.iter().flat_map(|(_, shapes)| shapes).map(|shape| Candidate::new(program, shape)).collect()
        };
        let (prefixes, shapes) =
            (candidates(&program.shapes[schema.number].prefix), candidates(&program.shapes[schema.number].events));
        let rules = || program.outline.rules.iter().zip(chosen).filter(|(_, chosen)| **chosen).map(|(rule, _)| rule);
        let seen: BTreeSet<usize> = rules().flat_map(|rule| &rule.seen_events).copied().collect();
        let named = rules().flat_map(|rule| &rule.events).copied().collect();
        let is_text = schema.form == Form::Text;
        let (needed, mut wordless): (Vec<usize>, Vec<usize>) = (0..shapes.len())
            .filter(|&at| seen.contains(&shapes[at].event()))
            .partition(|&at| !is_text || shapes[at].templates[0].1.has_word());
        // A shape that takes any text would make a misfit of every line without the prefix.
        let prefix_has_word = prefixes.iter().flat_map(|each| &each.templates).all(|each| each.1.has_word());
        wordless.retain(|&at| prefix_has_word || !shapes[at].templates[0].1.fits(b"\x01"));
        let texts = || needed.iter().filter(|_| is_text).map(|&at| (at, &shapes[at].templates[0].1.filter));
        let has_stamp = |all: &[Candidate]| {
            all.iter().flat_map(|each| &each.shape.pieces).any(|piece| matches!(piece, Piece::Time { .. }))
        };
        Self {
            program,
            schema,
            anchored: Anchors::new(texts()),
            floating: Words::new(texts().filter(|(_, filter)| !filter.is_anchored())),
            all: Words::new(texts()),
            has_stamps: (has_stamp(&prefixes), has_stamp(&shapes)),
            overlaps: overlap::Overlaps::new(program, is_text, &named, &shapes),
            named,
            needed,
            wordless,
            prefixes,
            shapes,
        }
    }

    /// The error for a record that differs from these shapes in these ways. It explains the first.
    fn error(&self, found: &[(usize, Difference)], affects_all: bool) -> Option<Unreadable> {
        let (first, difference) = found.iter().min_by_key(|each| each.0)?;
        let name = &self.program.events[self.shapes[*first].event()].name;
        let message = match difference {
            Difference::InArray(_) => format!(
                "the record may be `{name}`, but {difference}; write `[]` after the array's own key for any element, as in `items[].id`, or `[0]` for the first, or `ignore` such records"
            ),
            _ => format!("the record would be `{name}`, but {difference}; {WAYS_OUT}"),
        };
        let events = found.iter().map(|each| self.shapes[each.0].event()).collect();
        Some(Unreadable::affecting(if affects_all { Affects::All } else { Affects::Events(events) }, message))
    }

    #[inline(always)]
    fn text_misfit(&self, record: &Record, buffer: &mut Vec<u8>) -> Option<Unreadable> {
        if record.rest.is_none() && !self.prefixes.is_empty() {
            return self.misfit_with_prefix(record.text, |_| true, buffer);
        }
        let text = text_of(record, None)?;
        let candidates = self.candidates(text, buffer);
        if !candidates.is_empty()
            && let found @ Some(_) = self.misfit_after_prefix(text, candidates)
        {
            return found;
        }
        // A prefix that has matched may move only a little. Otherwise any message that quotes an event would be a misfit.
        if self.may_stamp_go_on(record) {
            self.misfit_with_prefix(record.text, Difference::is_longer_stamp, buffer)
        } else if record.alternative > 0 && self.may_have_earlier_prefix(record, buffer) {
            self.misfit_with_prefix(record.text, Difference::is_one_word, buffer)
        } else {
            None
        }
    }

    #[inline(never)]
    fn misfit_after_prefix(&self, text: &[u8], candidates: Vec<usize>) -> Option<Unreadable> {
        let found = candidates
            .into_iter()
            .filter_map(|shape| Some((shape, self.shapes[shape].templates[0].1.difference(text)?)));
        self.error(&found.collect::<Vec<_>>(), false)
    }

    /// Whether an alternative of the prefix before the one that has matched, once relaxed, is followed by a shape.
    #[inline(never)]
    fn may_have_earlier_prefix(&self, &Record { text, alternative, .. }: &Record, buffer: &mut Vec<u8>) -> bool {
        let prefixes = self.prefixes.iter().flat_map(|prefix| &prefix.templates).map(|each| &each.1);
        let earlier = prefixes.take(alternative).take_while(|prefix| !prefix.fits(text));
        earlier.filter_map(|prefix| prefix.after_relaxed(text)).map(trim_start).any(|rest| {
            let mut candidates = self.candidates(rest, buffer).into_iter();
            candidates.any(|shape| self.shapes[shape].templates[0].1.fits_relaxed(rest))
        })
    }

    /// The shapes that the `text` after a prefix may fit, once they are relaxed.
    #[inline(always)]
    fn candidates(&self, text: &[u8], buffer: &mut Vec<u8>) -> Vec<usize> {
        let mut candidates = Vec::new();
        self.anchored.find(text, &mut candidates);
        self.floating.find(text, buffer, &mut candidates);
        candidates
    }

    /// Compares a whole line with the prefix and each shape after it. Only a difference that `counts` makes a misfit.
    #[inline(never)]
    fn misfit_with_prefix(
        &self,
        text: &[u8],
        counts: fn(&Difference) -> bool,
        buffer: &mut Vec<u8>,
    ) -> Option<Unreadable> {
        if !self.prefixes.iter().any(|prefix| prefix.templates.iter().all(|only| only.1.filter.may_fit(text))) {
            return None;
        }
        let difference = |shape: &Candidate<'p>| {
            shape.whole_lines(&self.prefixes).iter().filter_map(|line| line.difference(text)).find(counts)
        };
        let mut candidates = Vec::new();
        self.all.find(text, buffer, &mut candidates);
        let rests = || {
            let starts = (1..text.len()).filter(|&at| is_blank(text[at - 1]) && !is_blank(text[at]));
            starts.take(MAX_PREFIX_WORDS).map(|at| &text[at..])
        };
        candidates
            .extend(self.wordless.iter().filter(|&&at| rests().any(|rest| self.shapes[at].templates[0].1.fits(rest))));
        let found = candidates.into_iter().filter_map(|shape| Some((shape, difference(&self.shapes[shape])?)));
        self.error(&found.collect::<Vec<_>>(), true)
    }

    /// Whether the word after the stamp could belong to it, as `UTC` does after `2026-03-01 10:00:00`.
    #[inline(always)]
    fn may_stamp_go_on(&self, record: &Record) -> bool {
        let goes_on = || match record.text.get(record.stamp_end..) {
            Some([b' ', after @ ..]) if after.first().is_some_and(|first| !first.is_ascii_lowercase()) => {
                trim_start(after).split(|&byte| is_blank(byte)).next().is_some_and(is_stamp_part)
            }
            _ => false,
        };
        self.has_stamps.0 && (self.has_stamps.1 || goes_on())
    }

    /// How a JSON or CSV record differs from `shape`: `None` if it is nothing like it, `Some(None)` if not at all.
    fn keyed_difference(&self, shape: &Candidate, record: &Record) -> Option<Option<Difference>> {
        let near = |key: usize| record.near_keys.iter().find(|near| near.0 == key).map(|near| near.1);
        let value = |key: usize| match (text_of(record, Some(key)), near(key)) {
            (None, Some(NearKey::OtherCase(value))) => Some(value.trim_ascii()),
            (own, _) => own,
        };
        let templates = || shape.templates.iter().filter_map(|(key, template)| Some(((*key)?, template)));
        let is_near = |key: usize, test: &dyn Fn(&[u8]) -> bool| value(key).map_or(near(key).is_some(), test);
        let is_like = templates().all(|(key, template)| is_near(key, &|text| template.filter.may_fit(text)))
            && templates().all(|(key, template)| is_near(key, &|text| template.fits_relaxed(text)));
        let difference = |(key, template): (usize, &Template)| {
            let name = || self.schema.keys[key].clone();
            match (text_of(record, Some(key)), near(key)) {
                (Some(text), _) => template.difference(text),
                (None, Some(NearKey::InArray)) => Some(Difference::InArray(name())),
                (None, _) => Some(Difference::KeyCase(name())),
            }
        };
        is_like.then(|| templates().filter_map(difference).min_by_key(|found| matches!(found, Difference::InArray(_))))
    }

    #[inline(never)]
    fn keyed_misfit(&self, record: &Record) -> Option<Unreadable> {
        let shapes = self.needed.iter().filter_map(|&at| Some((at, self.keyed_difference(&self.shapes[at], record)?)));
        let shapes: Vec<_> = shapes.collect();
        let mut of_prefix = None;
        if !shapes.is_empty() && record.rest.is_none() && !self.prefixes.is_empty() {
            of_prefix = self.prefixes.iter().find_map(|prefix| self.keyed_difference(prefix, record))?;
        }
        let found = shapes.into_iter().filter_map(|(at, own)| Some((at, of_prefix.clone().or(own)?)));
        self.error(&found.collect::<Vec<_>>(), of_prefix.is_some())
    }

    /// The error for a record that would fit a shape, but for the character `c` and [its like](spaces).
    #[cold]
    fn misfit_by_spaces(&self, record: &Record, c: char) -> Option<Unreadable> {
        let text = spaces::plain(record.text);
        let cells: Vec<_> = record.cells.iter().map(|cell| cell.map(spaces::plain)).collect();
        let cells: Vec<_> = cells.iter().map(Option::as_deref).collect();
        let plain = Record { text: text.trim_ascii(), cells: &cells, ..*record };
        let is_like = |at: usize, record: &Record| {
            let is_like = |shape| self.keyed_difference(shape, record).is_some();
            is_like(&self.shapes[at]) && (self.prefixes.is_empty() || self.prefixes.iter().any(is_like))
        };
        let mut prefixes = self.prefixes.iter().flat_map(|prefix| &prefix.templates).filter(|it| it.0.is_none());
        // A prefix that matches is not relaxed. Otherwise any message that quotes an event would be a misfit.
        let rest = prefixes.find_map(|prefix| prefix.1.rest(plain.text)).map(trim_start);
        let fits = |&&at: &&usize| {
            let fits = if self.wordless.contains(&at) { Template::fits } else { Template::fits_relaxed };
            match (self.schema.form, rest) {
                (Form::Text, Some(rest)) => fits(&self.shapes[at].templates[0].1, rest),
                (Form::Text, None) => self.shapes[at].whole_lines(&self.prefixes).iter().any(|it| fits(it, plain.text)),
                _ => is_like(at, &plain) && !is_like(at, record),
            }
        };
        let found = self.needed.iter().chain(&self.wordless).filter(fits);
        let lacks_prefix = record.rest.is_none() && !self.prefixes.is_empty();
        self.error(&found.map(|&at| (at, Difference::Space(c))).collect::<Vec<_>>(), lacks_prefix)
    }
}

impl Audit for SourceAuditor<'_> {
    fn misfit(&self, record: &Record, buffer: &mut Vec<u8>) -> Option<Unreadable> {
        let (found, space) = match record.text {
            [] => (self.keyed_misfit(record), record.cells.iter().flatten().find_map(|cell| spaces::first_in(cell))),
            text => (self.text_misfit(record, buffer), record.may_be_wide.then(|| spaces::first_in(text)).flatten()),
        };
        found.or_else(|| self.misfit_by_spaces(record, space?))
    }

    fn blocked(&self, taker: usize, record: &Record) -> Option<Unreadable> {
        let others = self.needed.iter().filter(|&&at| self.shapes[at].event() != taker);
        let found = others.filter_map(|&at| Some((at, self.keyed_difference(&self.shapes[at], record)??)));
        self.error(&found.filter(|each| matches!(each.1, Difference::InArray(_))).collect::<Vec<_>>(), true)
    }

    fn overlaps(&self, taker: usize) -> &[usize] {
        &self.overlaps.events[taker]
    }

    fn hides(&self, taker: usize, later: usize, record: &Record) -> bool {
        let mut pairs = self.overlaps.shapes(taker, later);
        pairs.any(|(first, second)| self.shapes[second].fits(record) && self.shapes[first].fits(record))
    }

    fn missing_columns(&self, has: &dyn Fn(usize) -> bool) -> Option<Unreadable> {
        let lacks = |event: &usize| {
            let own = self.shapes.iter().filter(|shape| shape.event() == *event);
            let lacking = own.map(|each| each.shape.keys().into_iter().filter(|&key| !has(key)).collect::<Vec<_>>());
            Some((*event, *lacking.min_by_key(Vec::len)?.first()?))
        };
        let lacking: Vec<(usize, usize)> = self.named.iter().filter_map(lacks).collect();
        let (keys, events) = (&self.schema.keys, &self.program.events);
        let parts: Vec<String> = lacking
            .iter()
            .map(|&(event, key)| format!("`{}`, which `{}` needs", keys[key], events[event].name))
            .collect();
        let message = format!(
            "the header has no column {}; change the shape, or choose other rules with `--rule`",
            parts.join(", and no column ")
        );
        let affects = Affects::Events(lacking.iter().map(|each| each.0).collect());
        (!lacking.is_empty()).then(|| Unreadable::affecting(affects, message))
    }
}
