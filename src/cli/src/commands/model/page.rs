//! `--report` for `explore`, `interactions` and `conform`.

use std::path::PathBuf;

use tracemon_compiler::Compilation;
use tracemon_explorer::found::Exploration;
use tracemon_explorer::interactions::Matrix;

use crate::commands::Failure;
use crate::diagram::Spec;
use crate::page::{Destination, model};

#[derive(clap::Args, Default)]
pub struct Page {
    /// Also writes one self-contained page, with diagrams
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

impl Page {
    /// Before the search: whether the page could be written.
    pub fn prepare(&self, compilation: &Compilation) -> Result<(), Failure> {
        self.write(compilation, |_, _| Ok(()))
    }

    pub fn exploration(&self, name: &str, compilation: &Compilation, found: &Exploration) -> Result<(), Failure> {
        self.write(compilation, |spec, to| model::write_exploration(spec, name, found, to))
    }

    /// The logs are never overwritten.
    pub fn destination<'a>(
        &self,
        compilation: &Compilation,
        logs: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Option<Destination>, String> {
        self.report.as_ref().map(|path| Destination::new(path, &compilation.sources, logs)).transpose()
    }

    pub fn matrix(&self, name: &str, compilation: &Compilation, found: &Matrix) -> Result<(), Failure> {
        self.write(compilation, |spec, to| model::write_matrix(spec, name, found, to))
    }

    fn write(
        &self,
        compilation: &Compilation,
        write: impl FnOnce(Spec, &Destination) -> Result<(), String>,
    ) -> Result<(), Failure> {
        let (Some(path), Compilation { program: Some(program), sources, declarations, .. }) =
            (&self.report, compilation)
        else {
            return Ok(());
        };
        Ok(write(Spec { program, sources, declarations }, &Destination::new(path, sources, [])?)?)
    }
}
