//! The grammars of tracemon, as pest parsers.

/// The `.mon` language.
pub mod mon {
    #[derive(pest_derive::Parser)]
    #[grammar = "mon.pest"]
    pub struct Parser;
}

/// Scribble's `.scr` files.
pub mod scribble {
    #[derive(pest_derive::Parser)]
    #[grammar = "scribble.pest"]
    pub struct Parser;
}
