//! The commands that read no trace: `list`, `validate` and `generate`.

use std::path::{Path, PathBuf};

use tracemon_runtime::Compiled;

use super::load::{self, Monitor, Settings};
use super::{Failure, Out, Status};
use crate::report::style::{GOOD, Plain, STRONG, counted};

pub fn list(compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    for (number, code) in load::named(compiled).enumerate() {
        let rules = load::compile_embedded(code, &[]).program.ok_or(Failure::Reported)?.rules;
        // A file's opening comment says what it is for.
        let about =
            code.files[0].1.lines().next().and_then(|line| line.strip_prefix("// ")).map(|line| format!(": {line}"));
        writeln!(
            out,
            "{}{STRONG}{}{STRONG:#}{}",
            if number > 0 { "\n" } else { "" },
            Plain(code.name),
            Plain(about.unwrap_or_default())
        )?;
        let width = rules.iter().map(|rule| rule.name.len()).max().unwrap_or(0);
        for rule in &rules {
            let doc = rule.doc.replace('\n', " ");
            let sentence = doc.split_inclusive(". ").next().unwrap_or_default();
            writeln!(out, "{}", format!("  {:width$}  {}", rule.name, Plain(sentence)).trim_end())?;
        }
    }
    Ok(Status::Fine)
}

#[derive(clap::Args)]
pub struct Validate {
    /// .mon files, or folders that hold them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
}

pub fn validate(arguments: &Validate, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let (mut status, mut lines) = (Status::Fine, String::new());
    let mut validate_file = |file: &Path| {
        let Some(program) = load::compile_file(file, &arguments.settings.settings, compiled)?.program else {
            return Ok(Status::Violated);
        };
        let counts = [(program.events.len(), "event"), (program.rules.len(), "rule"), (program.tests.len(), "test")];
        let counts = counts.map(|(count, noun)| counted(count as u64, noun)).join(", ");
        lines += &format!("{}: {GOOD}valid{GOOD:#} ({counts})\n", Plain(file.display()));
        Ok(Status::Fine)
    };
    for path in &arguments.paths {
        let files = if path.is_dir() { tracemon_compiler::files::mon_files(path) } else { Ok(vec![path.clone()]) };
        let files = files.and_then(|files| {
            if files.is_empty() { Err(format!("{} holds no .mon file", path.display())) } else { Ok(files) }
        });
        let found =
            files.map(|files| files.iter().map(|file| validate_file(file).unwrap_or_else(Failure::report)).max());
        status = found.unwrap_or_else(|message| Some(Failure::Message(message).report())).unwrap_or(status).max(status);
    }
    out.write_all(lines.as_bytes()).map(|()| status).map_err(|error| Failure::Output(error, status))
}

#[derive(clap::Args)]
pub struct Generate {
    /// A .mon file, or the name of a compiled-in one
    file: PathBuf,
    #[command(flatten)]
    settings: Settings,
}

pub fn generate(arguments: &Generate, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let monitor = Monitor::load(&arguments.file, &arguments.settings, None, compiled)?;
    out.write_all(tracemon_compiler::rust::generate(&monitor.program, &monitor.sources).as_bytes())?;
    Ok(Status::Fine)
}
