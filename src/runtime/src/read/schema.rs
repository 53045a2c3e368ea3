//! What a `.mon` file says about how its traces are read.

use jiff::tz::TimeZone;

use super::StampFormat;

/// What a `.mon` file's events are read from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Text,
    Csv,
    Json,
    /// No event has a shape. `format` may say which form the trace has.
    Plain(Option<Input>),
}

/// The forms of plain events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Csv,
    Json,
    Monpoly,
}

/// What a `.mon` file says about its traces.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub form: Form,
    /// The names of the events, in file order.
    pub events: Vec<String>,
    /// The keys or columns that shapes read. For plain events: `event`, then the name of every field.
    pub keys: Vec<String>,
    /// For each shape, with each alternative of the prefix, the keys that it needs.
    pub key_sets: Vec<Vec<usize>>,
    /// The keys that are only read or compared as numbers, and somewhere as an `int`. There, `2500.0` is `2500`.
    pub integer_keys: Vec<usize>,
    pub columns: Option<Vec<String>>,
    pub timestamps: StampFormat,
    /// The zone of stamps that have none, if the user has given it.
    pub zone: Option<TimeZone>,
    pub has_prefix: bool,
    pub has_continuation: bool,
    /// The events with a shape that ends in a regular expression which can take a line feed. Such a shape says itself
    /// what further lines it accepts.
    pub multiline_events: Vec<usize>,
    pub strict: bool,
}
