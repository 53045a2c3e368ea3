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
    Logfmt,
    /// OpenTelemetry's JSON files.
    Otlp,
    /// What tshark prints of a capture.
    Pcap,
    /// No event has a shape. `format` may say which form the trace has.
    Plain(Option<Input>),
}

impl Form {
    /// Whether shapes list keys or columns.
    pub fn has_keys(self) -> bool {
        !matches!(self, Self::Text | Self::Plain(_))
    }

    /// Whether a key is a path, which may lead into arrays.
    pub fn has_paths(self) -> bool {
        self.has_keys() && self != Self::Csv
    }
}

/// What a container runtime wraps each line in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Envelope {
    Cri,
    Docker,
}

/// How a value is made that the record does not have under any key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Derived {
    /// The text before a JSON or logfmt record.
    Prefix,
    /// The values of these keys, with blanks between them.
    Joined(Vec<usize>),
    /// All the values of a path with `[]`.
    List(usize),
}

/// The paths with `[]` that one shape lists. It is tried on each element that they lead to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ElementKeys {
    pub event: usize,
    pub keys: Vec<usize>,
    /// A field is read from the element, so each one that fits is an event. Otherwise only the first is.
    pub is_captured: bool,
}

/// The forms of plain events.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    Csv,
    Json,
    Monpoly,
}

/// What a `.mon` file says about the traces of one source.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// The source's position in the file, and its name. A file without `source` has one, whose name is empty.
    pub number: usize,
    pub name: String,
    pub form: Form,
    /// The names of the file's events, in order. Those of other sources are empty.
    pub events: Vec<String>,
    /// The keys or columns that shapes read. For plain events: `event`, then the name of every field.
    pub keys: Vec<String>,
    /// For each shape, with each alternative of the prefix, the keys that it needs.
    pub key_sets: Vec<Vec<usize>>,
    /// The keys that are only read or compared as numbers, and somewhere as an `int`. There, `2500.0` is `2500`.
    pub integer_keys: Vec<usize>,
    /// Those that are read or compared as a `bool`.
    pub boolean_keys: Vec<usize>,
    /// Those that stand for a value which is made from others.
    pub derived: Vec<(usize, Derived)>,
    /// In the order of their events.
    pub element_keys: Vec<ElementKeys>,
    /// The path of `records`.
    pub records: Option<String>,
    pub envelope: Option<Envelope>,
    /// A shape takes its timestamp from the envelope.
    pub reads_envelope: bool,
    /// The window of `reorder`.
    pub reorder: Option<i64>,
    pub columns: Option<Vec<String>>,
    pub timestamps: StampFormat,
    /// The zone of stamps that have none, if the user has given it.
    pub zone: Option<TimeZone>,
    pub has_prefix: bool,
    pub has_continuation: bool,
    /// `continuation unprefixed`.
    pub joins_unprefixed: bool,
    /// The events with a shape that ends in a regular expression which can take a line feed. Such a shape says itself
    /// what further lines it accepts.
    pub multiline_events: Vec<usize>,
    pub strict: bool,
}

impl Schema {
    pub fn is_derived(&self, key: usize) -> bool {
        self.derived.iter().any(|each| each.0 == key)
    }

    /// The keys that a record itself can have, each with its number.
    pub fn own_keys(&self) -> impl Iterator<Item = (usize, &str)> {
        self.keys.iter().map(String::as_str).enumerate().filter(|key| !self.is_derived(key.0))
    }

    /// The key that stands for a text prefix before a JSON or logfmt record.
    pub fn prefix_key(&self) -> Option<usize> {
        self.derived.iter().find(|each| each.1 == Derived::Prefix).map(|each| each.0)
    }
}
