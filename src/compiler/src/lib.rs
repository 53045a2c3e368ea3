//! The compiler for `.mon` files: text in; automata or diagnostics out; then Rust source.
//!
//! Only [`files`] touches the disk, so the build script, the command line and an editor share all the rest.

mod check;
mod diagnostic;
pub mod files;
mod load;
pub mod rust;
pub mod scribble;
mod source;
pub mod syntax;

pub use automata::{Program, eval};
pub use check::{CURSOR, Declared, Local, Names, Role, TYPES, functions};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, did_you_mean, hint_among};
pub use source::{Loader, Source, Sources, Span};
pub use tracemon_automata as automata;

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
    /// Those that could be parsed, with each used file's in place of its `use`.
    pub declarations: Vec<syntax::Declaration>,
    settings: Vec<Setting>,
}

/// A model with some features on, or with another size.
#[derive(Clone, Debug, Default)]
pub struct Variant {
    /// Features with their arguments, as `--with` takes them.
    pub with: Vec<String>,
    pub resized: Option<Resized>,
}

/// A symmetric type's size, in place of the declared one. The file may then not depend on that in any other way.
#[derive(Clone, Debug)]
pub struct Resized {
    pub name: String,
    pub size: usize,
    /// It has one more value, `other`, which stands for any number of further ones.
    pub has_other: bool,
}

impl Compilation {
    /// Checks a file that has compiled again, as that variant.
    pub fn variant(&self, variant: &Variant) -> Result<Program, Diagnostics> {
        let mut diagnostics = Diagnostics::default();
        let program = check::check(&self.declarations, &self.sources, &self.settings, variant, &mut diagnostics, None);
        program.filter(|_| !diagnostics.has_errors()).ok_or(diagnostics)
    }

    /// Only the events and their shapes, of a file that has compiled. A field of a symmetric type is read as a `str` of one
    /// word, since a real log has its own names for those values.
    pub fn reading_names(&self) -> Option<Program> {
        check::check_reading(&self.declarations, &self.sources, &self.settings)
    }

    /// The variant even if the file depends on the declared size, to see what else would stand in the way of a proof.
    pub fn variant_despite_size(&self, variant: &Variant) -> Option<Program> {
        check::check(&self.declarations, &self.sources, &self.settings, variant, &mut Diagnostics::default(), None)
    }
}

/// Compiles `root` and the files that it uses.
pub fn compile(root: Source, loader: &mut dyn Loader, settings: &[Setting]) -> Compilation {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let declarations = load::load(root, loader, &mut sources, &mut diagnostics);
    // Names cannot be checked while a declaration is missing: every use of it would be a second error.
    let program = (!diagnostics.has_errors())
        .then(|| check::check(&declarations, &sources, settings, &Variant::default(), &mut diagnostics, None))
        .flatten();
    Compilation { program, sources, diagnostics, declarations, settings: settings.into() }
}

/// Checks `declarations` only to learn their names. They may have errors, and some may be missing.
pub fn names(declarations: &[syntax::Declaration], sources: &Sources) -> Names {
    let mut names = Names::default();
    check::check(declarations, sources, &[], &Variant::default(), &mut Diagnostics::default(), Some(&mut names));
    names
}

/// The declarations that can be read in the text of the file with this number. No `use` is followed.
pub fn declarations(file: u32, text: &str) -> Vec<syntax::Declaration> {
    syntax::parse(file, text, &mut Diagnostics::default())
}
