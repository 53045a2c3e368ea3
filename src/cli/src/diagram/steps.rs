//! Events that have happened, as the rows of a sequence diagram.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use tracemon_compiler::Program;
use tracemon_compiler::automata::{Datum, Party};
use tracemon_runtime::value::Value;

use super::parties::Parties;
use super::sequence::COLUMNS;
use super::{Item, Label, Sequence, Tone, spelling};

/// A value is cut after this many characters. The record has all of it.
const LONGEST: usize = 40;

/// An event that no longer depends on the trace's text.
pub struct OwnedEvent {
    kind: usize,
    values: Vec<String>,
}

/// The value, cut if it is long. That of a party then ends in a hash, so that two whose names start alike stay apart.
fn brief(value: &Value, is_party: bool) -> String {
    let text = format!("{value:#}");
    match text.char_indices().nth(LONGEST) {
        Some((end, _)) if is_party => {
            format!("{}…{:04x}", &text[..end], BuildHasherDefault::<DefaultHasher>::new().hash_one(&text) as u16)
        }
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

impl OwnedEvent {
    pub fn new(program: &Program, kind: usize, values: impl IntoIterator<Item = Datum>) -> Self {
        let event = &program.events[kind];
        let shown = |(at, value): (usize, Datum)| {
            let is_party = event.parties.iter().any(|party| party.fields.contains(&at));
            brief(&value.shown(&event.fields[at].ty, &program.enums), is_party)
        };
        Self { kind, values: values.into_iter().enumerate().map(shown).collect() }
    }

    /// Leaves out the stamp, empty texts, and the fields that the lifelines show.
    fn label(&self, program: &Program, parties: &[Party]) -> Label {
        let event = &program.events[self.kind];
        let is_shown = |&at: &usize| {
            !event.fields[at].is_stamp()
                && self.values[at] != "\"\""
                && parties.iter().all(|party| !party.fields.contains(&at))
        };
        let fields =
            (0..self.values.len()).filter(is_shown).map(|at| format!("{}: {}", event.fields[at].name, self.values[at]));
        Label::code([spelling::call(&event.name, fields)], COLUMNS)
    }
}

/// A sequence diagram of what has happened, as it is put together.
pub struct Steps<'a> {
    program: &'a Program,
    parties: &'a Parties,
    pub sequence: Sequence,
}

impl<'a> Steps<'a> {
    pub fn new(program: &'a Program, parties: &'a Parties) -> Self {
        Self { program, parties, sequence: Sequence::default() }
    }

    pub fn margin(&mut self, text: &str, tone: Tone) {
        self.sequence.items.push(Item::margin(text, tone));
    }

    pub fn event(&mut self, event: &OwnedEvent, tone: Tone) {
        let parties = self.parties.only(event.kind);
        let lifeline =
            |party: &Party| spelling::call(&party.name, party.fields.iter().map(|&at| event.values[at].clone()));
        let item = self.sequence.event(parties.iter().map(lifeline), event.label(self.program, parties).toned(tone));
        self.sequence.items.push(item);
    }

    pub fn note(&mut self, text: &str, tone: Tone) {
        self.sequence.items.push(Item::Note(Label::prose(text, COLUMNS).toned(tone)));
    }
}
