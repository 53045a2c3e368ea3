//! `tracemon interactions`.

use tracemon_explorer::Scope;
use tracemon_explorer::interactions::interactions;
use tracemon_runtime::Compiled;

use super::{Model, Search, status};
use crate::commands::{Failure, Out, Status};
use crate::page::model::write_matrix;
use crate::report::exploration::matrix;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    model: Model,
    #[command(flatten)]
    search: Search,
}

pub fn run(
    Arguments { model, search }: &Arguments,
    compiled: &'static [Compiled],
    out: Out,
) -> Result<Status, Failure> {
    let (compilation, name) = (model.load(compiled)?, model.file.display().to_string());
    if compilation.program.as_ref().is_some_and(|program| program.model.features.is_empty()) {
        return Err(format!("{name} has no `feature`; `tracemon explore` checks it as it is").into());
    }
    // A page that cannot be written is refused before the search.
    search.page.destination(&compilation, [])?;
    let scope = Scope { no_reduce: search.no_reduce, ..Scope::default() };
    let found = search.run(|resources, show_progress| {
        let progress = |done, all| show_progress(&|| format!("{done} of {all} configurations"));
        interactions(&compilation, search.for_any.as_deref(), &scope, resources, &progress)
    })?;
    let status = status(found.verdict());
    let paged = search.page.write(&compilation, &|spec, to| write_matrix(spec, &name, &found, to));
    matrix::write(&name, &found, &compilation.sources, search.output, out)
        .map_err(|error| Failure::Output(error, status))?;
    paged.map(|()| status)
}
