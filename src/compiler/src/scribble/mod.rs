//! Scribble protocols: text in; diagnostics, syntax and each role's automaton out.
//!
//! ```text
//! parse ─ modules ─ names ─ inline ─ rules ─ flow (a role's part) ─ reach ─ machine ─ bounded
//! ```
//!
//! [`analyse`] does all of that, and no I/O but through its [`Loader`]. It gives an [`Analysis`] for any text:
//!
//! - `diagnostics` and `sources`, as from a `.mon` file. An error's `code` names its kind, and its `note` has the run.
//! - [`Analysis::module`], the [`syntax`] tree with spans. A statement or declaration that cannot be read is left out,
//!   and the rest is there. `modules` has the imported ones too, and [`Modules::callee`] says where a `do` goes.
//! - `references`, from each use of a name to its declaration; [`Analysis::definition`] looks one up by position.
//! - [`Analysis::machines`], each role of a protocol as an [`Automaton`](crate::automata::Automaton) whose edges are
//!   named as in `B!quote(Price)`. It works on invalid protocols too, as far as their names resolve.
//!
//! [`read`] only parses and loads, for when the verdict is not wanted.

mod bounded;
mod budget;
mod conversation;
mod errors;
mod flow;
mod inline;
mod machine;
mod modules;
mod names;
mod parse;
mod plain;
mod project;
mod reach;
mod rules;
pub mod syntax;
mod validate;

pub use bounded::Safety;
use budget::Budget;
pub(crate) use conversation::follow;
use flow::View;
pub use flow::{Payload, Signature};
pub use machine::{Action, Direction, RoleMachine};
use modules::Loading;
pub use modules::{Modules, ProtocolId, module_file};
pub use names::Reference;
pub use project::{Projection, is_projection};
use validate::Validator;

use crate::diagnostic::Diagnostics;
use crate::source::{Loader, Source, Sources, Span};

#[derive(Clone, Default)]
pub struct Options {
    /// The folders in which imports are looked for, before the place that the importing module's own name implies.
    /// The loader is asked for them from a [`Source`] with an empty path.
    pub import_path: Vec<String>,
    /// Assumes that each branch of a repeated choice is taken in the end.
    pub is_fair: bool,
    /// Spends only milliseconds on queues longer than one message.
    pub is_brief: bool,
    /// The name by which the module was found, if it was not given as a file.
    pub found_as: Option<String>,
}

/// A `.scr` file with all that it imports. It is file 0 of the `sources`.
pub struct Analysis {
    pub sources: Sources,
    pub diagnostics: Diagnostics,
    pub modules: Modules,
    pub references: Vec<Reference>,
    /// What is known of each valid global protocol that is not `aux`.
    pub safety: Vec<(ProtocolId, Safety)>,
}

/// Parses `root` and its imports. The only errors are those of syntax and of imports, and there are no references.
pub fn read(root: Source, loader: &mut dyn Loader, options: &Options) -> Analysis {
    let (mut sources, mut diagnostics) = (Sources::default(), Diagnostics::default());
    let import_path = &options.import_path;
    let mut loading = Loading { loader, sources: &mut sources, diagnostics: &mut diagnostics, import_path };
    let file = loading.admit(root);
    let modules = loading.load(file);
    Analysis { sources, diagnostics, modules, references: Vec::new(), safety: Vec::new() }
}

/// Parses and validates `root` and its imports.
pub fn analyse(root: Source, loader: &mut dyn Loader, options: &Options) -> Analysis {
    read(root, loader, options).validated(options)
}

impl Analysis {
    /// Goes on from where [`read`] has stopped.
    pub fn validated(mut self, options: &Options) -> Self {
        let Self { sources, diagnostics, modules, .. } = &mut self;
        let is_loaded = !diagnostics.has_errors();
        (self.references, self.safety) =
            Validator { modules, sources, diagnostics, budget: Budget::default() }.validate(is_loaded, options);
        self
    }

    pub fn module(&self) -> &syntax::Module {
        &self.modules.all[0]
    }

    /// The protocol of this name in the file itself.
    pub fn protocol(&self, name: &str) -> Option<ProtocolId> {
        self.modules.protocols(0).find(|&id| self.modules.protocol(id).name.text == name)
    }

    /// The declaration of the name at byte `offset` of the file itself.
    pub fn definition(&self, offset: u32) -> Option<Span> {
        let is_there = |span: Span| span.file == 0 && (span.start..=span.end).contains(&offset);
        self.references.iter().find(|reference| is_there(reference.from)).map(|reference| reference.to)
    }

    /// The automaton of each role of a global protocol, in the order of its header; or of the role of a local one.
    pub fn machines(&self, id: ProtocolId) -> Result<Vec<RoleMachine>, Diagnostics> {
        let is_old = self.modules.old_construct(id.module).is_some();
        self.machines_in(id, if is_old { View::Faithful } else { View::Checked })
    }

    /// The same for following a trace: they allow all that the protocol does, whether it is valid or not, and pass over
    /// connections that carry no message.
    pub fn monitors(&self, id: ProtocolId) -> Result<Vec<RoleMachine>, Diagnostics> {
        self.machines_in(id, View::Observed)
    }

    fn machines_in(&self, id: ProtocolId, view: View) -> Result<Vec<RoleMachine>, Diagnostics> {
        let (Self { sources, modules, .. }, mut diagnostics) = (self, Diagnostics::default());
        let mut validator = Validator { modules, sources, diagnostics: &mut diagnostics, budget: Budget::default() };
        validator.attempt(id, |validator| validator.machines(id, view)).ok_or(diagnostics)
    }
}
