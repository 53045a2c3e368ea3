//! `tracemon project`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tracemon_compiler::files;
use tracemon_compiler::scribble::{Projection, is_projection};

use super::Validation;
use crate::commands::{Failure, Out, Status};
use crate::input::cannot_read;
use crate::style::{self, Plain};

#[derive(clap::Args)]
pub struct Arguments {
    /// A .scr file, or a module's name
    pub module: PathBuf,
    /// Writes the files even if the module is invalid
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub validation: Validation,
}

pub fn run(arguments: &Arguments, out: Out) -> Result<Status, Failure> {
    let (analysis, status) = arguments.validation.validate_named(&arguments.module)?;
    let source = Path::new(&analysis.sources.files[0].path);
    if !analysis.module().is_whole || status != Status::Fine && !arguments.force {
        let hint = if analysis.module().is_whole { "; `--force` projects it all the same" } else { "" };
        style::error(format_args!("nothing is written, since {} has errors{hint}", source.display()));
        return Ok(status);
    }
    let stem = match analysis.module() {
        module if module.is_plain => (&module.name.text).into(),
        _ => source.file_stem().unwrap_or_default().to_string_lossy(),
    };
    let place = |projection: &Projection| source.with_file_name(format!("{stem}_{}.scr", projection.role));
    // All places are looked at first, so that a refusal leaves no mix of old and new files.
    let count =
        analysis.projections().try_fold(0, |count, it| refuse_to_overwrite(&place(&it), &it).map(|()| count + 1))?;
    if count == 0 {
        return Err(format!("{} has no global protocol to project", source.display()).into());
    }
    let mut lines = Vec::new();
    for projection in analysis.projections() {
        let path = place(&projection);
        // Where case does not count in file names, two roles can have one place.
        refuse_to_overwrite(&path, &projection)?;
        std::fs::write(&path, &projection.text).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        writeln!(lines, "{}", Plain(path.display()))?;
    }
    status.after(out.write_all(&lines))
}

fn refuse_to_overwrite(path: &Path, projection: &Projection) -> Result<(), String> {
    match files::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(cannot_read(path, &error)),
        Ok(existing) if is_projection(&existing.text, projection) => Ok(()),
        Ok(_) => Err(format!(
            "{} is no projection, or has been edited, so it is not overwritten; move it away",
            path.display()
        )),
    }
}
