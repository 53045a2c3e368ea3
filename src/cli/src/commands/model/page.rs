//! `--report` for `explore`, `interactions` and `conform`.

use std::path::PathBuf;

use tracemon_compiler::Compilation;

use crate::commands::Failure;
use crate::diagram::Spec;
use crate::page::Destination;

#[derive(clap::Args, Default)]
pub struct Page {
    /// Also writes one self-contained page, with diagrams
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
}

impl Page {
    /// Where the page goes, if one is wanted. It is an error if that cannot be written, or is one of the `logs`.
    pub fn destination<'a>(
        &self,
        compilation: &Compilation,
        logs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Option<Destination>, String> {
        self.report.as_ref().map(|path| Destination::new(path, &compilation.sources, logs)).transpose()
    }

    /// Calls `write` if a page is wanted.
    pub fn write(
        &self,
        compilation: &Compilation,
        write: &dyn Fn(Spec, &Destination) -> Result<(), String>,
    ) -> Result<(), Failure> {
        if let Some((to, program)) = self.destination(compilation, [])?.zip(compilation.program.as_ref()) {
            write(Spec::new(program, compilation), &to)?;
        }
        Ok(())
    }
}
