//! One violation on a page: a sequence diagram, beside the records or the steps that it shows.

use askama::Template;

use crate::diagram::Sequence;

/// A wider diagram would have to shrink too much to leave room beside it.
const WIDEST_BESIDE: f64 = 1000.0;

#[derive(Default, Template)]
#[template(path = "case.html")]
pub struct Case {
    pub heading: String,
    pub message: String,
    /// Lines of code below the heading.
    pub details: Vec<String>,
    /// Lines that are aligned with each other.
    pub explanation: Vec<String>,
    pub diagram: Option<Diagram>,
    pub records: Vec<Record>,
    /// The state in which a run ends.
    pub end: Vec<String>,
    pub remark: String,
}

pub struct Diagram {
    svg: String,
    is_wide: bool,
}

pub struct Record {
    pub number: String,
    pub text: String,
    pub look: &'static str,
}

impl Diagram {
    /// `None` if nobody has a part in it.
    pub fn of(sequence: &Sequence, title: &str) -> Option<Self> {
        let (svg, width) = sequence.embedded(title);
        (!sequence.lifelines.is_empty()).then_some(Self { svg, is_wide: width > WIDEST_BESIDE })
    }
}
