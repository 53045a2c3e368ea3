//! How records become events.

use std::collections::BTreeSet;

use super::{Datum, EventId, Matcher, Piece, Variable};
use crate::Span;

/// Those of one source. Each matcher's leaves are positions in the list beside it.
#[derive(Clone, Debug, Default)]
pub struct Shapes {
    pub ignore: Option<Matcher>,
    pub continuation: Option<Matcher>,
    /// The prefix's templates alone, if a format must know where one ends before it can decode a record.
    pub prefix_test: Option<Matcher>,
    pub prefix_fields: Vec<Variable>,
    pub prefix: Option<(Matcher, Vec<Shape>)>,
    pub events: Option<(Matcher, Vec<Shape>)>,
}

impl Shapes {
    /// Those of the prefix, and those of the events.
    pub fn all(&self) -> impl Iterator<Item = &Shape> {
        self.prefix.iter().chain(&self.events).flat_map(|each| &each.1)
    }
}

#[derive(Clone, Debug)]
pub struct Shape {
    pub source: usize,
    /// `None` in the prefix.
    pub event: Option<EventId>,
    pub pieces: Vec<Piece>,
    /// Where each of the event's own fields comes from.
    pub fills: Vec<Fill>,
    pub span: Span,
}

impl Shape {
    /// The pieces of its template, or of each key's template after the number of that key.
    pub fn templates(&self) -> impl Iterator<Item = (Option<usize>, &[Piece])> {
        self.pieces.chunk_by(|_, next| !matches!(next, Piece::Cell(_))).map(|pieces| match pieces {
            [Piece::Cell(key), template @ ..] => (Some(*key), template),
            template => (None, template),
        })
    }

    /// The keys that it lists, and those that it reads by name.
    pub fn keys(&self) -> BTreeSet<usize> {
        let by_name = self.fills.iter().filter_map(|fill| if let Fill::Key(key) = fill { Some(*key) } else { None });
        self.templates().filter_map(|(key, _)| key).chain(by_name).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Fill {
    /// What the shape's nth capturing piece has matched: a [`Piece::Int`], a [`Piece::Time`], or text.
    Digits(usize),
    Stamp(usize),
    Text {
        capture: usize,
        any_case: bool,
    },
    /// The key or column with this number.
    Key(usize),
    Fixed(Datum),
    /// The name of the trace's file.
    Origin,
    /// The timestamp of the container runtime's envelope.
    Envelope,
}
