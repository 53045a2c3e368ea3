//! The compiler for `.mon` files: text in; automata or diagnostics out; then Rust source.
//!
//! Only [`files`] touches the disk, so the build script, the command line and an editor share all the rest.

pub mod automata;
mod check;
mod diagnostic;
pub mod eval;
pub mod files;
pub mod rust;
mod source;
pub mod syntax;

pub use automata::Program;
pub use diagnostic::{Diagnostic, Diagnostics, Severity, did_you_mean};
pub use source::{Loader, Source, Sources, Span};

/// A `--set NAME=VALUE`.
#[derive(Clone, Debug)]
pub struct Setting {
    pub name: String,
    pub value: String,
}

/// All that compiling a file gives.
pub struct Compilation {
    pub sources: Sources,
    pub diagnostics: Diagnostics,
    /// `None` if there is an error among the diagnostics.
    pub program: Option<Program>,
}

/// Compiles `root` and the files that it uses.
pub fn compile(root: Source, loader: &mut dyn Loader, settings: &[Setting]) -> Compilation {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let declarations = source::load(root, loader, &mut sources, &mut diagnostics);
    // Names cannot be checked while a declaration is missing: every use of it would be a second error.
    let program =
        (!diagnostics.has_errors()).then(|| check::check(&declarations, &sources, settings, &mut diagnostics));
    Compilation { program: program.filter(|_| !diagnostics.has_errors()), sources, diagnostics }
}
