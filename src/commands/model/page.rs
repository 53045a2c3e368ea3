//! `--report` for `explore` and `interactions`.

use tracemon_compiler::Compilation;

use crate::commands::Failure;
use crate::explorer::found::Exploration;
use crate::explorer::interactions::Matrix;

#[derive(clap::Args)]
pub struct Page {}

impl Page {
    /// Before the search: whether the page could be written.
    pub fn prepare(&self, _compilation: &Compilation) -> Result<(), Failure> {
        Ok(())
    }

    pub fn exploration(&self, _name: &str, _compilation: &Compilation, _found: &Exploration) -> Result<(), Failure> {
        Ok(())
    }

    pub fn matrix(&self, _name: &str, _compilation: &Compilation, _found: &Matrix) -> Result<(), Failure> {
        Ok(())
    }
}
