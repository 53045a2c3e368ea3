//! Runs tracemon's monitors inside your program, in a test or in production.
//!
//! A build script compiles your `.mon` files with `tracemon_compiler::files::build_library("rules")`. [`include_monitor!`] then gives
//! a module for each, with an enum `Event` and a [`Monitor`] to feed them to:
//!
//! ```ignore
//! mod jobs {
//!     tracemon_runtime::include_monitor!("jobs"); // rules/jobs.mon
//! }
//!
//! let mut monitor = jobs::Monitor::new();
//! for finding in monitor.feed(jobs::Event::started { time: SystemTime::now(), job: 7, user: "ann" }) {
//!     eprintln!("{finding}");
//! }
//! monitor.finish().assert_ok();
//! ```
//!
//! The items on this page are the interface. The compiler and the runtime must have the same version.

// The hidden modules are for generated code and for the interpreter. Such an engine supplies what is particular to one
// `.mon` file: a `read::Decoder` that turns a record into an event, and the transitions of each rule's automata.
// Everything that is the same for all files lives here, once: `read` cuts bytes into records, `rules` keeps instances,
// obligations and deadlines, and `check` drives both.

#[doc(hidden)]
pub mod check;
#[doc(hidden)]
pub mod display;
mod inlined;
mod out_of_line;
#[doc(hidden)]
pub mod read;
#[doc(hidden)]
pub mod rules;
#[doc(hidden)]
pub mod stored;
#[doc(hidden)]
pub mod template;
#[doc(hidden)]
pub mod value;

#[doc(inline)]
pub use check::{Finding, FindingKind, Monitor, Report, Verdict};
#[doc(inline)]
pub use stored::StateError;
#[doc(inline)]
pub use value::{Float, Text, Value};

/// Includes what `tracemon_compiler::files::build_library` has made of the `.mon` file with this name, given without its ending.
///
/// Put it in a module of its own. It declares `Event`, `Monitor`, and each `enum` of the file.
#[macro_export]
macro_rules! include_monitor {
    ($name:literal) => {
        ::std::include!(::std::concat!(::std::env!("OUT_DIR"), "/tracemon/", $name, ".rs"));
    };
}

/// The names that generated code uses.
#[doc(hidden)]
pub mod prelude {
    pub use std::cell::Cell;
    pub use std::hash::{Hash, Hasher};
    pub use std::sync::LazyLock;

    pub use crate::check::{self, Embedded, Job, Sharding, Summary, admit};
    pub use crate::read::{
        Calendar, Decoded, Decoder, LineTests, Plain, Reading, StampFormat, Stamps, Unreadable, field,
    };
    pub use crate::rules::*;
    pub use crate::stored;
    pub use crate::template::{self, Regex, Search, Stop, Tried};
    pub use crate::value::{Fault, Float, List, Map, Outcome, Set, Text, Value, ops};
}

/// A `.mon` file that a build script has compiled in.
#[doc(hidden)]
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
