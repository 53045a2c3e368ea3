//! Parses a file together with the files that it names in `use` and `follows protocol`.

use std::collections::HashMap;

use crate::diagnostic::Diagnostics;
use crate::scribble;
use crate::source::{Fetched, Loader, MAX_TEXT, Source, Sources, Span};
use crate::syntax::{self, Declaration, DeclarationKind, PatternKind};

/// How deep `use` may nest.
const MAX_USE_DEPTH: usize = 100;

/// Parses `root`, with the declarations of each file that it uses in place of the first `use` of it.
pub(crate) fn load(
    root: Source,
    loader: &mut dyn Loader,
    sources: &mut Sources,
    diagnostics: &mut Diagnostics,
) -> Vec<Declaration> {
    let mut loading = Loading { loader, sources, diagnostics, declarations: Vec::new(), blocks: HashMap::new() };
    loading.include(root, 0, None);
    loading.declarations
}

struct Loading<'a> {
    loader: &'a mut dyn Loader,
    sources: &'a mut Sources,
    diagnostics: &'a mut Diagnostics,
    declarations: Vec<Declaration>,
    /// For each file, the `source` that it was used in.
    blocks: HashMap<u32, Option<Span>>,
}

impl Loading<'_> {
    /// Fills in each `follows protocol` of `declaration`.
    fn load_protocols(&mut self, declaration: &mut Declaration) {
        match &mut declaration.kind {
            DeclarationKind::Feature(feature) => feature.claims.iter_mut().for_each(|claim| self.load_protocols(claim)),
            DeclarationKind::Rule(rule) => {
                for sentence in &mut rule.sentences {
                    if let PatternKind::Protocol(name, path, conversation) = &mut sentence.left.kind {
                        let followed = scribble::follow(name, path, self.loader, self.sources, self.diagnostics);
                        *conversation = followed.unwrap_or_default();
                    }
                }
            }
            _ => {}
        }
    }

    /// `block` is the `source` that the file is used in.
    fn include(&mut self, source: Source, depth: usize, block: Option<Span>) {
        if self.sources.is_too_much(&source) {
            let message = format!("the rules are larger than the limit of {} MiB", MAX_TEXT >> 20);
            let help = "check that this is a .mon file and not a trace, or split it into files that are checked apart";
            self.diagnostics.error_in(&source.path, message).help(help);
            return;
        }
        let file = self.sources.add(source);
        self.blocks.insert(file, block);
        for mut declaration in syntax::parse(file, &self.sources.files[file as usize].text, self.diagnostics) {
            if let (DeclarationKind::Source(name), Some(outer)) = (&declaration.kind, block) {
                self.diagnostics
                    .error(name.span, "a source cannot be inside another")
                    .related(outer, "its file is used in this one");
            }
            declaration.source = declaration.source.or(block);
            let DeclarationKind::Use(path) = &declaration.kind else {
                self.load_protocols(&mut declaration);
                self.declarations.push(declaration);
                continue;
            };
            match self.sources.fetch(self.loader, Some(file), &path.text) {
                Err(cause) => _ = self.diagnostics.error(path.span, format!("cannot read {:?}: {cause}", path.text)),
                Ok(_) if depth == MAX_USE_DEPTH => {
                    let message = format!("`use` nests deeper than the limit of {MAX_USE_DEPTH} files");
                    self.diagnostics.error(path.span, message).help("use the files from one place");
                }
                Ok(Fetched::Known(used)) => {
                    if let Some(first) = self
                        .blocks
                        .get(&used)
                        .copied()
                        .flatten()
                        .filter(|&it| declaration.source.is_some_and(|own| own != it))
                    {
                        let error = self.diagnostics.error(path.span, "this file is used in another source already");
                        error
                            .related(first, "in this one")
                            .help("one source can have several traces, and `origin` tells them apart");
                    }
                }
                Ok(Fetched::New(used)) => self.include(used, depth + 1, declaration.source),
            }
        }
    }
}
