//! Near misses: the skipped record that is most like an event, and what keeps it from being one.
//!
//! Likeness is the share of a shape's words that the record has, in order. That forgives a wrong letter case, a typo
//! or a different start, which the position where matching stops would not.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use tracemon_automata::{Piece, Program, Shape};
use tracemon_runtime::check::Sample;
use tracemon_runtime::read::Form;
use tracemon_runtime::template::{trim, trim_start};
use tracemon_runtime::value::Text;

use crate::matcher::{Subject, reach_of};

/// A record is near from this likeness on, in percent.
const NEAR: usize = 70;
/// So many different records are compared with the shapes.
const MOST_COMPARED: usize = 1000;
/// So many of the records' words are remembered.
const MOST_KNOWN: usize = 100_000;

/// The words of a program's shapes, by number.
pub struct Vocabulary<'p> {
    program: &'p Program,
    words: Vec<String>,
    /// For each event: each of its shapes, or its name if it is plain, with their words.
    wanted: Vec<Vec<(Option<&'p Shape>, Vec<usize>)>>,
    /// For each word that a record has had: those that it is, or is a typo of.
    known: RefCell<HashMap<String, Vec<Hit>>>,
}

/// A word of a record that is one of the vocabulary's, or nearly.
#[derive(Clone, Copy)]
struct Hit {
    position: usize,
    word: usize,
    is_exact: bool,
}

/// Those of one record, in order; and for each word of the vocabulary, whether it is among them.
struct Hits(Vec<Hit>, Vec<bool>);

pub struct Finder<'a> {
    program: &'a Program,
    vocabulary: &'a Vocabulary<'a>,
    /// Each with its hits. Those that differ only in their numbers are one.
    samples: Vec<(&'a Sample, Hits)>,
}

/// Shows `visit` the words of a text in lower case, and its marks. Digits and blanks are left out.
fn each_word(text: &[u8], mut visit: impl FnMut(&str)) {
    let text = String::from_utf8_lossy(text).to_lowercase();
    let mut rest = &text[..];
    while let Some(start) = rest.find(|c: char| c.is_alphabetic() || c.is_ascii_punctuation()) {
        rest = &rest[start..];
        let (word, after) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()).max(1));
        visit(word);
        rest = after;
    }
}

fn words(text: &[u8]) -> Vec<String> {
    let mut all = Vec::new();
    each_word(text, |word| all.push(word.into()));
    all
}

impl<'p> Vocabulary<'p> {
    pub fn new(program: &'p Program) -> Self {
        let (mut numbers, mut wanted) = (HashMap::default(), vec![Vec::new(); program.events.len()]);
        let mut numbered = |words: Vec<String>| -> Vec<usize> {
            let number = |word| {
                let next = numbers.len();
                *numbers.entry(word).or_insert(next)
            };
            words.into_iter().map(number).collect()
        };
        for (at, event) in
            program.events.iter().enumerate().filter(|(_, it)| program.shapes[it.source].events.is_none())
        {
            wanted[at].push((None, numbered(words(event.name.as_bytes()))));
        }
        for shape in program.shapes.iter().flat_map(|shapes| &shapes.events).flat_map(|(_, all)| all) {
            shape.event.into_iter().for_each(|event| wanted[event.0].push((Some(shape), numbered(shape_words(shape)))));
        }
        let mut words = vec![String::new(); numbers.len()];
        numbers.into_iter().for_each(|(word, number)| words[number] = word);
        Self { program, words, wanted, known: RefCell::default() }
    }

    fn hits(&self, text: &[u8]) -> Hits {
        let (mut known, mut hits, mut positions) = (self.known.borrow_mut(), Vec::new(), 0..);
        if known.len() > MOST_KNOWN {
            known.clear();
        }
        each_word(text, |found| {
            let position = positions.next().unwrap_or_default();
            if let Some(own) = known.get(found) {
                return hits.extend(own.iter().map(|&hit| Hit { position, ..hit }));
            }
            let is_typo = |word: &str| {
                word.len() > 3 && word.len().abs_diff(found.len()) < 2 && strsim::osa_distance(word, found) < 2
            };
            let near = self.words.iter().enumerate().filter(|(_, word)| *word == found || is_typo(word));
            let own: Vec<Hit> = near.map(|(word, text)| Hit { position, word, is_exact: text == found }).collect();
            hits.extend(&own);
            known.insert(found.into(), own);
        });
        let mut has = vec![false; self.words.len()];
        hits.iter().for_each(|hit| has[hit.word] = true);
        Hits(hits, has)
    }

    /// It may be 0 if it is less than `least`.
    fn likeness(&self, wanted: &[usize], Hits(hits, has): &Hits, least: usize) -> usize {
        let lengths = wanted.iter().map(|&word| (self.words[word].len(), has[word]));
        let (whole, found) =
            lengths.fold((0, 0), |(whole, found), (len, has)| (whole + len, found + len * usize::from(has)));
        if 100 * found < least * whole {
            return 0;
        }
        let (mut start, mut score) = (0, 0);
        for &word in wanted {
            let (own, len) =
                (|| hits.iter().filter(|hit| hit.word == word && hit.position >= start), self.words[word].len());
            if let Some(hit) = own().find(|hit| hit.is_exact).or_else(|| own().next()) {
                // A mark may be found anywhere, and must not pass over the words before it.
                (start, score) =
                    (if len > 1 { hit.position + 1 } else { start }, score + len * if hit.is_exact { 100 } else { 80 });
            }
        }
        score.checked_div(whole).unwrap_or(0)
    }
}

impl<'a> Finder<'a> {
    pub fn new(vocabulary: &'a Vocabulary<'a>, samples: &'a [Sample]) -> Self {
        let (program, mut seen) = (vocabulary.program, HashSet::default());
        let is_new = |sample: &&Sample| {
            samples.len() == 1
                || seen.insert(sample.text.iter().copied().filter(|byte| !byte.is_ascii_digit()).collect::<Vec<_>>())
        };
        let distinct: Vec<&Sample> = samples.iter().filter(is_new).collect();
        let spread = distinct.iter().step_by(distinct.len().div_ceil(MOST_COMPARED).max(1));
        let hits = |sample: &Sample| match program.outline.sources[sample.source].form {
            Form::Plain(_) => vocabulary.hits(&plain_name(program, sample)),
            _ => vocabulary.hits(&sample.text),
        };
        Self { program, vocabulary, samples: spread.map(|&sample| (sample, hits(sample))).collect() }
    }

    /// The record that is nearest to `event`, if one is near, with the reason that it is none.
    pub fn nearest(&self, event: usize) -> Option<(&'a Sample, String)> {
        let (likeness, sample, shape) = self.best(event, NEAR)?;
        (likeness >= NEAR).then(|| (sample, self.reason(event, shape, sample)))
    }

    /// The record that is nearest to any of `events`, however far that is.
    pub fn nearest_of_all(&self, events: &[usize]) -> Option<(&'a Sample, String)> {
        self.nearest_to_any(events, 0)
    }

    /// As [`Self::nearest`], for whichever of `events` it is nearest to.
    pub fn near_any(&self, events: &[usize]) -> Option<(&'a Sample, String)> {
        self.nearest_to_any(events, NEAR)
    }

    fn nearest_to_any(&self, events: &[usize], least: usize) -> Option<(&'a Sample, String)> {
        let each = events.iter().rev().filter_map(|&event| Some((event, self.best(event, least)?)));
        let (event, (likeness, sample, shape)) = each.max_by_key(|(_, best)| best.0)?;
        (likeness >= least).then(|| (sample, self.reason(event, shape, sample)))
    }

    fn best(&self, event: usize, least: usize) -> Option<(usize, &'a Sample, Option<&'a Shape>)> {
        let source = self.program.events[event].source;
        let wanted = &self.vocabulary.wanted[event];
        let each = self.samples.iter().rev().filter(|each| each.0.source == source).flat_map(|(sample, found)| {
            wanted
                .iter()
                .rev()
                .map(move |(shape, wanted)| (self.vocabulary.likeness(wanted, found, least), *sample, *shape))
        });
        each.max_by_key(|each| each.0)
    }

    fn reason(&self, event: usize, shape: Option<&Shape>, sample: &Sample) -> String {
        let (schema, name) = (&self.program.outline.sources[sample.source], &self.program.events[event].name);
        let Some(shape) = shape else {
            return format!("its event is {:?}, not {name:?}", Text::new(&plain_name(self.program, sample)));
        };
        let owned = sample.format.cells(schema, &sample.text).unwrap_or(vec![None; schema.keys.len()]);
        let cells: Vec<Option<&[u8]>> = owned.iter().map(Option::as_deref).collect();
        let mut subject = Subject { text: trim(&sample.text), cells: &cells };
        let reach = |shape: &Shape, subject| reach_of(&shape.pieces, subject, &schema.timestamps);
        if let Some((_, prefixes)) = &self.program.shapes[sample.source].prefix {
            let each = prefixes.iter().rev().map(|prefix| (prefix, reach(prefix, subject)));
            match each.max_by_key(|(prefix, (count, at))| if *count == prefix.pieces.len() { usize::MAX } else { *at })
            {
                Some((prefix, (count, at))) if count < prefix.pieces.len() => {
                    return format!("the prefix {}", self.wants(prefix, count, at, subject));
                }
                Some((_, (_, end))) => subject.text = trim_start(subject.text.get(end..).unwrap_or_default()),
                None => {}
            }
        }
        match reach(shape, subject) {
            (count, at) if count < shape.pieces.len() => format!("`{name}` {}", self.wants(shape, count, at, subject)),
            _ => format!("`{name}` has a field whose text is not of its type"),
        }
    }

    /// What the piece after the first `count` wants, and what stands at `at` instead.
    fn wants(&self, shape: &Shape, count: usize, at: usize, subject: Subject) -> String {
        let schema = &self.program.outline.sources[shape.source];
        let cell = shape.pieces[..=count]
            .iter()
            .rev()
            .find_map(|piece| if let Piece::Cell(key) = piece { Some(*key) } else { None });
        let wanted = match &shape.pieces[count] {
            Piece::Cell(key) => return format!("needs the key {:?}, which the record lacks", schema.keys[*key]),
            Piece::Literal { bytes, .. } => format!("{:?}", Text::new(bytes)),
            Piece::Blanks { .. } | Piece::BlanksOrEnd => "a blank".into(),
            Piece::Int => "an int".into(),
            Piece::Time { .. } => schema.timestamps.to_string(),
            Piece::Words { words, .. } => format!("one of {}", words.join(", ")),
            Piece::Regex { pattern, .. } => {
                let end = pattern.floor_char_boundary(40);
                format!("/{}{}/", &pattern[..end], if end < pattern.len() { "..." } else { "" })
            }
            Piece::End | Piece::Rest { .. } => "nothing more".into(),
            Piece::Shortest { .. } => match shape.pieces.get(count + 1) {
                Some(Piece::Literal { bytes, .. }) => format!("{:?} further on", Text::new(bytes)),
                _ => "a blank further on".into(),
            },
        };
        let text = cell.map_or(subject.text, |key| subject.cells[key].unwrap_or_default());
        let found = match &text[at.min(text.len())..] {
            [] => "the text ends".into(),
            rest => format!("it has {:?}", Text::new(&rest[..rest.len().min(24)])),
        };
        format!(
            "expects {wanted}{} where {found}",
            cell.map_or(String::new(), |key| format!(" in {:?}", schema.keys[key]))
        )
    }
}

fn shape_words(shape: &Shape) -> Vec<String> {
    let literals = shape
        .pieces
        .iter()
        .filter_map(|piece| if let Piece::Literal { bytes, .. } = piece { Some(&bytes[..]) } else { None });
    let words = words(&literals.collect::<Vec<_>>().join(&b' '));
    // A shape that is mostly regular expressions has too little to be recognised by.
    let has_regex = shape.pieces.iter().any(|piece| matches!(piece, Piece::Regex { .. }));
    if has_regex && !words.iter().any(|word| word.len() > 2) { Vec::new() } else { words }
}

fn plain_name(program: &Program, sample: &Sample) -> Vec<u8> {
    let first_cell = || sample.text.split(|byte| b",;\t|(".contains(byte)).next().map(|cell| trim(cell).to_vec());
    let cells = sample.format.cells(&program.outline.sources[sample.source], &sample.text);
    cells.map_or_else(first_cell, |mut cells| cells.swap_remove(0)).unwrap_or_default()
}
