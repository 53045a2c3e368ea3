//! From FILE to a monitor, and to the engine that runs it.

use std::path::Path;

use tracemon_compiler::syntax::Declaration;
use tracemon_compiler::{
    Compilation, Diagnostics, Loader, Program, Setting, Source, Sources, Variant, compile, did_you_mean, files,
};
use tracemon_interpreter as interpreter;
use tracemon_runtime::Compiled;
use tracemon_runtime::check::{Job, Summary};

use super::Failure;
use crate::input::Trace;
use crate::report::Subject;
use crate::style;

#[derive(clap::Args)]
pub struct Settings {
    /// Overrides a `const`; repeatable
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<Setting>,
}

#[derive(clap::Args, Default)]
pub struct Features {
    /// Turns a feature on, as in 'forward(0, 1)'; repeatable
    #[arg(long, value_name = "FEATURE")]
    pub with: Vec<String>,
}

impl Features {
    /// The program of a file that has compiled, with these features on.
    pub fn program(&self, compilation: &Compilation) -> Result<Program, Failure> {
        let own = compilation.program.as_ref().ok_or(Failure::Reported)?;
        if self.with.is_empty() {
            return Ok(own.clone());
        }
        compilation.variant(&Variant { with: self.with.clone(), resized: None }).map_err(|diagnostics| {
            print(&diagnostics, &compilation.sources);
            Failure::Reported
        })
    }
}

fn setting(text: &str) -> Result<Setting, String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok(Setting { name: name.trim().into(), value: value.into() })
}

pub fn size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.to_uppercase();
    let power =
        ["", "K", "M", "G", "T"].iter().position(|each| *each == unit.trim_end_matches('B').trim_end_matches('I'));
    let bytes = number.trim().parse::<f64>().ok().zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    bytes.filter(|&bytes| bytes >= 1.0).map(|bytes| bytes as u64).ok_or("expected a size such as 512M or 8G".into())
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Engine {
    Compiled,
    Interpreted,
}

pub struct Monitor {
    pub program: Program,
    pub sources: Sources,
    pub declarations: Vec<Declaration>,
    /// The generated code, if it is of this very text and these constants.
    pub code: Option<&'static Compiled>,
}

/// The paths and texts that an earlier compilation has loaded, and the order in which it asked for them.
struct Recorded<'r>(&'r [(&'r str, &'r str)], std::slice::Iter<'r, usize>);

impl Recorded<'_> {
    fn file(&self, number: usize) -> Source {
        let (path, text) = self.0[number];
        Source { path: path.into(), identity: number.to_string(), text: text.into() }
    }
}

impl Loader for Recorded<'_> {
    fn load(&mut self, _from: &Source, _path: &str) -> Result<Source, String> {
        let number = self.1.next().filter(|&&number| number != Sources::NOT_FOUND);
        number.map(|&number| self.file(number)).ok_or("it was not there when the file was first compiled".into())
    }
}

/// Compiles again what the build or a cluster's driver has compiled. See [`Sources::uses`].
pub fn compile_again(files: &[(&str, &str)], uses: &[usize], settings: &[Setting]) -> Compilation {
    let mut recorded = Recorded(files, uses.iter());
    compile(recorded.file(0), &mut recorded, settings)
}

pub fn compile_embedded(code: &Compiled, settings: &[Setting]) -> Compilation {
    compile_again(code.files, code.uses, settings)
}

/// The compiled-in files that still have their names.
pub fn named(compiled: &'static [Compiled]) -> impl Iterator<Item = &'static Compiled> {
    compiled
        .iter()
        .enumerate()
        .filter(|(at, code)| compiled[at + 1..].iter().all(|later| later.name != code.name))
        .map(|each| each.1)
}

/// Compiles FILE, and prints its diagnostics. The warnings of a compiled-in file were printed when it was built.
pub fn compile_file(file: &Path, settings: &[Setting], compiled: &'static [Compiled]) -> Result<Compilation, Failure> {
    if files::has_extension(file, "scr") {
        let rule =
            "a .mon file checks a log against it with `rule NAME { follows protocol PROTOCOL from \"FILE.scr\" }`";
        return Err(format!("{} is a Scribble module; {rule}", file.display()).into());
    }
    let embedded = named(compiled).find(|code| file.as_os_str() == code.name);
    let compilation = match embedded {
        Some(code) => compile_embedded(code, settings),
        None => {
            compile(files::read(file).map_err(|error| unreadable(file, &error, compiled))?, &mut files::Disk, settings)
        }
    };
    if embedded.is_none() || compilation.diagnostics.has_errors() {
        print(&compilation.diagnostics, &compilation.sources);
    }
    Ok(compilation)
}

pub fn print(diagnostics: &Diagnostics, sources: &Sources) {
    diagnostics.render(sources, true).strip_suffix('\n').into_iter().for_each(style::aside);
}

fn unreadable(file: &Path, error: &std::io::Error, compiled: &[Compiled]) -> String {
    let (shown, names) = (file.display(), || compiled.iter().map(|code| code.name));
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    if file.extension().is_some() || file.components().count() > 1 || file.exists() {
        let hint =
            names().find(|name| *name == stem).map(|name| format!("; the compiled-in monitor is called `{name}`"));
        return format!("cannot read {shown}: {error}{}", hint.unwrap_or_default());
    }
    let hint = did_you_mean(&stem, names()).unwrap_or("`tracemon list` shows those that are".into());
    format!("`{shown}` is no file, and no monitor of that name is compiled in; {hint}")
}

/// A report has one verdict for each name, so features' rules that share one are called after their features too.
fn told_apart(mut program: Program) -> Program {
    let names: Vec<String> = program.rules.iter().map(|rule| rule.name.clone()).collect();
    for (rule, outline) in program.rules.iter_mut().zip(&mut program.outline.rules) {
        if let Some(switch) = rule.switch.filter(|_| names.iter().filter(|name| **name == rule.name).count() > 1) {
            rule.name +=
                &format!(" of {}", program.model.switches[switch].spelled(&program.model.features, &program.enums));
            outline.name.clone_from(&rule.name);
        }
    }
    program
}

impl Monitor {
    pub fn load(
        file: &Path,
        settings: &Settings,
        engine: Option<Engine>,
        compiled: &'static [Compiled],
    ) -> Result<Self, Failure> {
        Self::load_with(file, settings, &Features::default(), engine, compiled)
    }

    pub fn load_with(
        file: &Path,
        settings: &Settings,
        features: &Features,
        engine: Option<Engine>,
        compiled: &'static [Compiled],
    ) -> Result<Self, Failure> {
        Self::of(compile_file(file, &settings.settings, compiled)?, file, settings, features, engine, compiled)
    }

    /// The same, once `file` has been compiled.
    pub fn of(
        mut compilation: Compilation,
        file: &Path,
        settings: &Settings,
        features: &Features,
        engine: Option<Engine>,
        compiled: &'static [Compiled],
    ) -> Result<Self, Failure> {
        let program = if features.with.is_empty() {
            compilation.program.take().ok_or(Failure::Reported)?
        } else {
            told_apart(features.program(&compilation)?)
        };
        let Compilation { sources, declarations, .. } = compilation;
        let has_text = |code: &&Compiled| {
            code.uses == sources.uses
                && code.files.iter().map(|file| file.1).eq(sources.files.iter().map(|file| &file.text))
        };
        let has_constants = |code: &&'static Compiled| {
            settings.settings.is_empty()
                || compile_embedded(code, &[]).program.is_some_and(|built| built.constants == program.constants)
        };
        let same_text = compiled.iter().find(has_text);
        let code =
            same_text.filter(has_constants).filter(|_| engine != Some(Engine::Interpreted) && features.with.is_empty());
        if code.is_none() && engine == Some(Engine::Compiled) {
            let cause = match same_text {
                Some(_) if !features.with.is_empty() => "the rules of features are not compiled in",
                Some(_) => "`--set` changes a constant that was compiled in",
                None => {
                    "it was not compiled in, or has changed since; put it in monitors/ or TRACEMON_MONITORS, and build"
                }
            };
            return Err(format!("there is no compiled code for {}: {cause}", file.display()).into());
        }
        Ok(Self { program, sources, declarations, code })
    }

    pub fn engine(&self) -> &'static str {
        if self.code.is_some() { "compiled" } else { "interpreted" }
    }

    /// What a report on `traces` is about, if those are finished and cannot be read again.
    pub fn subject<'a>(&'a self, chosen: &'a [bool], traces: &'a [Trace]) -> Subject<'a> {
        let Self { program, sources, .. } = self;
        Subject {
            program,
            sources,
            engine: self.engine(),
            chosen,
            traces,
            is_live: false,
            denied: &[],
            reopen: None,
            threads: 1,
        }
    }

    pub fn run(&self, job: Job) -> Summary {
        match self.code {
            Some(code) => (code.run)(job),
            None => interpreter::run(&self.program, job),
        }
    }
}
