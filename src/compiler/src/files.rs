//! The only module that touches the disk: reading `.mon` files, and compiling folders of them in a build script.

use std::collections::HashSet;
use std::fmt::Write as _;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Once;

use crate::source::MAX_TEXT;
use crate::{Compilation, Loader, Program, Severity, Source, Sources, compile, rust};

/// Reads a `.mon` file, in UTF-8 or, with a byte-order mark, UTF-16. Any line ends will do.
pub fn read(path: &Path) -> io::Result<Source> {
    let (mut bytes, file) = (Vec::new(), std::fs::File::open(path)?);
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    decoded.take(MAX_TEXT as u64 + 4).read_to_end(&mut bytes)?;
    Ok(source(path, &String::from_utf8_lossy(&bytes)))
}

/// The file at `path`, if it has this text.
pub fn source(path: &Path, text: &str) -> Source {
    Source {
        path: path.display().to_string(),
        identity: path.canonicalize().unwrap_or(path.into()).display().to_string(),
        text: text.replace("\r\n", "\n").replace('\r', "\n"),
    }
}

/// Where `path` leads, if `from` names it.
pub fn beside(from: &Source, path: &str) -> PathBuf {
    Path::new(&from.path).parent().unwrap_or(Path::new("")).join(path)
}

/// Finds used files on the disk.
pub struct Disk;

impl Loader for Disk {
    fn load(&mut self, from: &Source, path: &str) -> Result<Source, String> {
        read(&beside(from, path)).map_err(|error| error.to_string())
    }
}

/// Whether a build prints the warnings of files that compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Warnings {
    Shown,
    Hidden,
}

/// For a build script: compiles a `.mon` file, or each one directly in a folder, for `tracemon_runtime::include_monitor!`.
///
/// `path` is relative to the crate. A mistake in a file fails the build with its line and a caret, and cargo builds
/// again when a file changes. It may be called several times, for files of different names.
///
/// ```no_run
/// // In `main` of build.rs:
/// tracemon_compiler::files::build_library("rules");
/// ```
pub fn build_library(path: impl AsRef<Path>) {
    fail_on(try_build_library(path.as_ref()));
}

fn try_build_library(path: &Path) -> Result<(), String> {
    static CLEARED: Once = Once::new();
    let out = out_dir()?.join("tracemon");
    // What an earlier build made of a file that is gone must not stay in use.
    CLEARED.call_once(|| _ = std::fs::remove_dir_all(&out));
    std::fs::create_dir_all(&out).map_err(|error| format!("cannot make {}: {error}", out.display()))?;
    println!("cargo::rerun-if-changed={}", path.display());
    let paths = if path.is_dir() { mon_files(path)? } else { vec![path.into()] };
    if paths.is_empty() {
        return Err(format!("{} holds no .mon file", path.display()));
    }
    for path in paths {
        let module = out.join(format!("{}.rs", name(&path)));
        if module.exists() {
            return Err(format!("{} has the name of a file that was compiled before it", path.display()));
        } else if let Some((program, sources)) = compile_for_cargo(&path, Warnings::Shown)? {
            write(&module, &rust::generate_library(&program, &sources))?;
        }
    }
    Ok(())
}

/// For the command's build script: compiles the `.mon` files directly in `folders` to `file` in `OUT_DIR`, and fails the
/// build with the diagnostics if one has an error. The file has a module for each, and `MONITORS`, a slice of
/// [`tracemon_runtime::Compiled`].
pub fn build(folders: &[PathBuf], file: &str, warnings: Warnings) {
    fail_on(try_build(folders, file, warnings));
}

fn try_build(folders: &[PathBuf], file: &str, warnings: Warnings) -> Result<(), String> {
    let out = out_dir()?.join(file).with_extension("");
    std::fs::create_dir_all(&out).map_err(|error| format!("cannot make {}: {error}", out.display()))?;
    let (mut modules, mut entries, mut taken) = (String::new(), String::new(), HashSet::new());
    folders.iter().for_each(|folder| println!("cargo::rerun-if-changed={}", folder.display()));
    let paths = folders.iter().map(|folder| mon_files(folder)).collect::<Result<Vec<_>, _>>()?.concat();
    for path in &paths {
        let Some((program, sources)) = compile_for_cargo(path, warnings)? else { continue };
        let name = name(path);
        let mut module = format!("mon_{}", name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"));
        while !taken.insert(module.clone()) {
            module += "_again";
        }
        let code = out.join(format!("{module}.rs"));
        write(&code, &rust::generate(&program, &sources))?;
        let shown =
            |source: &Source| Path::new(&source.path).strip_prefix(path.parent()?).ok()?.to_str().map(String::from);
        let files: Vec<_> =
            sources.files.iter().map(|source| (shown(source).unwrap_or(source.path.clone()), &source.text)).collect();
        let _ = writeln!(modules, "#[path = {code:?}]\n#[allow(non_snake_case)]\nmod {module};");
        let _ = writeln!(
            entries,
            "tracemon_runtime::Compiled {{ name: {name:?}, files: &{files:?}, uses: &{:?}, run: {module}::run }},",
            sources.uses
        );
    }
    write(
        &out_dir()?.join(file),
        &format!("{modules}\nstatic MONITORS: &[tracemon_runtime::Compiled] = &[\n{entries}];\n"),
    )
}

/// Compiles a file, and tells cargo of its diagnostics and of all that it was made from.
fn compile_for_cargo(path: &Path, warnings: Warnings) -> Result<Option<(Program, Sources)>, String> {
    let root = read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let Compilation { sources, diagnostics, program, .. } = compile(root, &mut Disk, &[]);
    sources.files.iter().for_each(|source| println!("cargo::rerun-if-changed={}", source.path));
    if let Some(worst) = diagnostics.sorted().first().filter(|_| program.is_none() || warnings == Warnings::Shown) {
        let level = if worst.severity == Severity::Error { "error" } else { "warning" };
        for line in diagnostics.render(&sources, false).trim_end().lines() {
            println!("cargo::{level}={}", line.strip_prefix(&format!("{level}: ")).unwrap_or(line));
        }
    }
    Ok(program.map(|program| (program, sources)))
}

fn fail_on(result: Result<(), String>) {
    if let Err(error) = result {
        println!("cargo::error={error}");
    }
}

fn out_dir() -> Result<PathBuf, String> {
    Ok(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set: call this from a build script")?.into())
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// Leaves a file alone that has this text already, since a new date would make cargo compile it again.
fn write(path: &Path, text: &str) -> Result<(), String> {
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    std::fs::write(path, text).map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Whether `path` has this extension, in any letter case.
pub fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

/// The `.mon` files directly in `folder`, in order.
pub fn mon_files(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    let is_rules = |path: &PathBuf| has_extension(path, "mon") && path.is_file();
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_rules).collect();
    files.sort();
    Ok(files)
}
