//! The commands that read no trace: `list`, `validate` and `generate`.

use std::path::{Path, PathBuf};

use tracemon_compiler::Program;
use tracemon_compiler::files::{has_extension, mon_files};
use tracemon_runtime::Compiled;

use super::load::{self, Monitor, Settings};
use super::scribble::{Target, Validation, files_below};
use super::{Failure, Out, Status};
use crate::style::{GOOD, Plain, STRONG, counted};

pub fn list(compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    for (number, code) in load::named(compiled).enumerate() {
        let Program { rules, model, .. } = load::compile_embedded(code, &[]).program.ok_or(Failure::Reported)?;
        let properties =
            model.properties.iter().filter(|each| each.feature.is_none()).map(|each| (each.name.clone(), &each.doc));
        let features = model.features.iter().map(|each| (format!("feature {}", each.name), &each.doc));
        let rules: Vec<(String, &String)> =
            rules.iter().map(|rule| (rule.name.clone(), &rule.doc)).chain(properties).chain(features).collect();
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
        let width = rules.iter().map(|rule| rule.0.len()).max().unwrap_or(0);
        for (name, doc) in &rules {
            let doc = doc.replace('\n', " ");
            let sentence = doc.split_inclusive(". ").next().unwrap_or_default();
            writeln!(out, "{}", format!("  {:width$}  {}", name, Plain(sentence)).trim_end())?;
        }
    }
    Ok(Status::Fine)
}

#[derive(clap::Args)]
pub struct Validate {
    /// .mon and .scr files, folders that hold them, or the names of Scribble modules
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    validation: Validation,
}

/// One file to validate.
enum Subject {
    Rules(PathBuf),
    Scribble(Target),
}

impl Validate {
    fn subjects(&self, path: &Path) -> Result<Vec<Subject>, String> {
        let (import_path, name) = (&self.validation.import_path, path.to_string_lossy());
        let is_qualified =
            !name.contains(std::path::is_separator) && path.extension().is_some() && !has_extension(path, "mon");
        if path.is_dir() {
            let rules = mon_files(path)?.into_iter().map(Subject::Rules);
            let modules = files_below(path, "scr")?.into_iter().map(|file| Subject::Scribble(Target::file(&file)));
            let all: Vec<Subject> = rules.chain(modules).collect();
            return if all.is_empty() { Err(format!("{name} holds no .mon or .scr file")) } else { Ok(all) };
        }
        let is_module = import_path.module(&name).is_some()
            || is_qualified
            || !import_path.folders.is_empty() && path.extension().is_none();
        let is_scribble = has_extension(path, "scr") || is_module && !path.exists();
        Ok(vec![if is_scribble { Subject::Scribble(import_path.target(path)?) } else { Subject::Rules(path.into()) }])
    }

    /// Prints the errors of `subject`, or adds a line to `lines` if it is valid.
    fn validate(
        &self,
        subject: &Subject,
        compiled: &'static [Compiled],
        lines: &mut String,
    ) -> Result<Status, Failure> {
        let (file, summary) = match subject {
            Subject::Rules(file) => {
                let Some(program) = load::compile_file(file, &self.settings.settings, compiled)?.program else {
                    return Ok(Status::Violated);
                };
                let counts =
                    [(program.events.len(), "event"), (program.rules.len(), "rule"), (program.tests.len(), "test")];
                (file, counts.map(|(count, noun)| counted(count as u64, noun)).join(", "))
            }
            Subject::Scribble(target) => match self.validation.validate(target)? {
                (analysis, Status::Fine) => (&target.path, self.validation.summary(&analysis)),
                (_, status) => return Ok(status),
            },
        };
        *lines += &format!("{}: {GOOD}valid{GOOD:#} ({})\n", Plain(file.display()), Plain(summary));
        Ok(Status::Fine)
    }
}

pub fn validate(arguments: &Validate, compiled: &'static [Compiled], out: Out) -> Result<Status, Failure> {
    let (mut status, mut lines) = (Status::Fine, String::new());
    for path in &arguments.paths {
        let subjects = arguments.subjects(path).unwrap_or_else(|message| {
            status = Failure::Message(message).report();
            Vec::new()
        });
        for subject in subjects {
            status = status.max(arguments.validate(&subject, compiled, &mut lines).unwrap_or_else(Failure::report));
        }
    }
    status.after(out.write_all(lines.as_bytes()))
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
