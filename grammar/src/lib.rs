//! The grammars of tracemon, as pest parsers.

/// The `.mon` language.
pub mod mon {
    #[derive(pest_derive::Parser)]
    #[grammar = "mon.pest"]
    pub struct Parser;
}
