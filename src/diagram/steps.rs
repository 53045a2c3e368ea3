//! Events that have happened, as the rows of a sequence diagram.

use tracemon_compiler::Program;
use tracemon_compiler::automata::Party;
use tracemon_runtime::value::Value;

use super::parties::Parties;
use super::sequence::COLUMNS;
use super::{Item, Label, Sequence, Tone, spelling};
use crate::interpreter::Event;

/// A value is cut after this many characters. The record has all of it.
const LONGEST: usize = 40;

/// An event that no longer depends on the trace's text.
pub struct Happening {
    kind: usize,
    values: Vec<String>,
}

fn brief(value: &Value) -> String {
    let text = format!("{value:#}");
    let end = text.char_indices().nth(LONGEST).map_or(text.len(), |(at, _)| at);
    format!("{}{}", &text[..end], if end < text.len() { "…" } else { "" })
}

impl Happening {
    pub fn new(kind: usize, values: impl IntoIterator<Item = Value>) -> Self {
        Self { kind, values: values.into_iter().map(|value| brief(&value)).collect() }
    }

    pub fn of(event: &Event, program: &Program) -> Self {
        let fields = event.fields.iter().zip(&program.events[event.kind].fields);
        Self::new(event.kind, fields.map(|(value, field)| value.to_datum().shown(&field.ty, &program.enums)))
    }

    /// Leaves out the stamp, and the fields that the lifelines show.
    fn label(&self, program: &Program, parties: &[Party]) -> Label {
        let event = &program.events[self.kind];
        let is_shown =
            |&at: &usize| !event.fields[at].is_stamp() && parties.iter().all(|party| !party.fields.contains(&at));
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

    pub fn event(&mut self, happening: &Happening, tone: Tone) {
        let parties = self.parties.only(happening.kind);
        let lifeline =
            |party: &Party| spelling::call(&party.name, party.fields.iter().map(|&at| happening.values[at].clone()));
        let item =
            self.sequence.event(parties.iter().map(lifeline), happening.label(self.program, parties).toned(tone));
        self.sequence.items.push(item);
    }

    pub fn note(&mut self, text: &str, tone: Tone) {
        self.sequence.items.push(Item::Note(Label::prose(text, COLUMNS).toned(tone)));
    }
}
