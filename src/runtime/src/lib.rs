//! What a monitor needs at run time, whether it is generated Rust or interpreted.
//!
//! An engine supplies what is particular to one `.mon` file: a [`read::Decoder`] that turns a record into an event,
//! and the transitions of each rule's automata. Everything that is the same for all files lives here, once:
//! [`read`] cuts bytes into records, [`rules`] keeps instances, obligations and deadlines, and [`check`] drives both.

pub mod check;
pub mod read;
pub mod rules;
pub mod template;
pub mod value;

/// The names that generated code uses.
pub mod prelude {
    pub use std::hash::{Hash, Hasher};
    pub use std::sync::LazyLock;

    pub use crate::check::{self, Job, Summary};
    pub use crate::read::{
        Calendar, Decoded, Decoder, LineTests, Plain, Reading, StampFormat, Stamps, Unreadable, field,
    };
    pub use crate::rules::{
        Ahead, AtMost, Checker, Clause, Context, Expect, Filing, Follows, Forbid, Instanced, Machine, Move, Names,
        Never, Next, Part, Probe, Reach, Recalls, Require, Sequel, Site, Step, Trigger, Waits, Window,
    };
    pub use crate::template::{self, Regex, Search, Stop, Tried};
    pub use crate::value::{Fault, Float, List, Map, Outcome, Set, Text, Value, ops};
}

/// A `.mon` file that a build script has compiled in.
#[derive(Clone, Copy)]
pub struct Compiled {
    /// The file's name, without `.mon`.
    pub name: &'static str,
    /// The path and the text of the file and of those that it uses, in the order of loading.
    pub files: &'static [(&'static str, &'static str)],
    /// The file that each `use` led to.
    pub uses: &'static [usize],
    pub run: fn(check::Job) -> check::Summary,
}
