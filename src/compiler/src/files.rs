//! The only module that touches the disk: reading `.mon` files, and compiling folders of them in a build script.

use std::fmt::Write as _;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::source::MAX_TEXT;
use crate::{Compilation, Loader, Severity, Source, compile, rust};

/// Reads a `.mon` file, in UTF-8 or, with a byte-order mark, UTF-16. Any line ends will do.
pub fn read(path: &Path) -> io::Result<Source> {
    let (mut bytes, file) = (Vec::new(), std::fs::File::open(path)?);
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    decoded.take(MAX_TEXT as u64 + 4).read_to_end(&mut bytes)?;
    Ok(Source {
        path: path.display().to_string(),
        identity: path.canonicalize().unwrap_or(path.into()).display().to_string(),
        text: String::from_utf8_lossy(&bytes).replace("\r\n", "\n").replace('\r', "\n"),
    })
}

/// Finds used files on the disk.
pub struct Disk;

impl Loader for Disk {
    fn load(&mut self, from: &Source, path: &str) -> Result<Source, String> {
        let path = Path::new(&from.path).parent().unwrap_or(Path::new("")).join(path);
        read(&path).map_err(|error| error.to_string())
    }
}

/// Whether a build prints the warnings of files that compile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Warnings {
    Shown,
    Hidden,
}

/// For a build script: compiles the `.mon` files directly in `folders` to `file` in `OUT_DIR`, and fails the build
/// with the diagnostics if one has an error. The file is an expression: a slice of [`tracemon_runtime::Compiled`].
pub fn build(folders: &[PathBuf], file: &str, warnings: Warnings) {
    if let Err(error) = try_build(folders, file, warnings) {
        println!("cargo::error={error}");
    }
}

fn try_build(folders: &[PathBuf], file: &str, warnings: Warnings) -> Result<(), String> {
    let out = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set: call this from a build script")?);
    let write =
        |name: &str, text: &str| std::fs::write(out.join(name), text).map_err(|e| format!("cannot write {name}: {e}"));
    let (mut modules, mut entries) = (String::new(), String::new());
    folders.iter().for_each(|folder| println!("cargo::rerun-if-changed={}", folder.display()));
    let paths = folders.iter().map(|folder| mon_files(folder)).collect::<Result<Vec<_>, _>>()?.concat();
    for (number, path) in paths.iter().enumerate() {
        let root = read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let Compilation { sources, diagnostics, program, .. } = compile(root, &mut Disk, &[]);
        sources.files.iter().for_each(|source| println!("cargo::rerun-if-changed={}", source.path));
        if let Some(worst) = diagnostics.sorted().first().filter(|_| program.is_none() || warnings == Warnings::Shown) {
            let level = if worst.severity == Severity::Error { "error" } else { "warning" };
            for line in diagnostics.render(&sources, false).trim_end().lines() {
                println!("cargo::{level}={}", line.strip_prefix(&format!("{level}: ")).unwrap_or(line));
            }
        }
        let Some(program) = program else { continue };
        let (name, module) = (path.file_stem().unwrap_or_default().to_string_lossy(), format!("{file}.{number}.rs"));
        write(&module, &rust::generate(&program, &sources))?;
        let shown =
            |source: &Source| Path::new(&source.path).strip_prefix(path.parent()?).ok()?.to_str().map(String::from);
        let files: Vec<_> =
            sources.files.iter().map(|source| (shown(source).unwrap_or(source.path.clone()), &source.text)).collect();
        let _ = writeln!(modules, "#[path = {:?}]\nmod monitor_{number};", out.join(module));
        let _ = writeln!(
            entries,
            "tracemon_runtime::Compiled {{ name: {name:?}, files: &{files:?}, uses: &{:?}, run: monitor_{number}::run }},",
            sources.uses
        );
    }
    write(file, &format!("{{\n{modules}&[\n{entries}]\n}}\n"))
}

/// The `.mon` files directly in `folder`, in order.
pub fn mon_files(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))?;
    let is_rules = |path: &PathBuf| path.extension().is_some_and(|ending| ending == "mon") && path.is_file();
    let mut files: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).filter(is_rules).collect();
    files.sort();
    Ok(files)
}
