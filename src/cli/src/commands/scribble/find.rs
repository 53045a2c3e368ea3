//! Finds the files of the modules and the folders that a command line names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tracemon_compiler::files::{self, Disk};
use tracemon_compiler::scribble::{self, Analysis, Options, module_file};

use crate::input::cannot_read;

#[derive(clap::Args, Clone, Default)]
pub struct ImportPath {
    /// A folder in which the Scribble module a.b.M is a/b/M.scr; repeatable [default: those in MODULE_PATH]
    #[arg(long = "import-path", value_name = "DIR")]
    pub folders: Vec<PathBuf>,
}

/// A module's file.
pub struct Target {
    pub path: PathBuf,
    /// The name that it was found by.
    pub name: Option<String>,
}

impl Target {
    pub fn file(path: &Path) -> Self {
        Self { path: path.into(), name: None }
    }

    pub fn read(&self, options: &Options) -> Result<Analysis, String> {
        let root = files::read(&self.path).map_err(|error| cannot_read(&self.path, &error))?;
        Ok(scribble::read(root, &mut Disk, options))
    }
}

/// The folders in a list such as `PATH`.
pub fn split_folders(list: &OsStr) -> Vec<PathBuf> {
    std::env::split_paths(list).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

impl ImportPath {
    /// Those given, or else those in `MODULE_PATH`.
    pub fn chosen(&self) -> Vec<PathBuf> {
        if !self.folders.is_empty() {
            return self.folders.clone();
        }
        split_folders(&std::env::var_os("MODULE_PATH").unwrap_or_default())
    }

    pub fn options(&self) -> Result<Options, String> {
        if let Some(missing) = self.folders.iter().find(|folder| !folder.is_dir()) {
            return Err(format!("the import path names {}, which is no folder", missing.display()));
        }
        let import_path = self.chosen().iter().map(|folder| folder.display().to_string()).collect();
        Ok(Options { import_path, ..Options::default() })
    }

    /// The module of this name. With no import path, it is looked for below the working folder.
    pub fn module(&self, name: &str) -> Option<Target> {
        let is_word = |part: &str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
        let folders = Some(self.chosen()).filter(|folders| !folders.is_empty()).unwrap_or(vec![PathBuf::new()]);
        let mut paths = folders.into_iter().map(|folder| folder.join(module_file(name)));
        let path = paths.find(|path| name.split('.').all(is_word) && path.is_file())?;
        Some(Target { path, name: Some(name.into()) })
    }

    /// A file, or else the module of that name.
    pub fn target(&self, given: &Path) -> Result<Target, String> {
        self.options()?;
        let name = given.to_string_lossy();
        match self.module(&name) {
            _ if given.is_file() => Ok(Target::file(given)),
            Some(module) => Ok(module),
            None if files::has_extension(given, "scr") => Ok(Target::file(given)),
            None => Err(self.not_found(&name)),
        }
    }

    pub fn not_found(&self, name: &str) -> String {
        let folders: Vec<String> = self.chosen().iter().map(|folder| folder.display().to_string()).collect();
        let place = if folders.is_empty() { "the working folder".into() } else { folders.join(" or ") };
        format!(
            "cannot find the module `{name}`: there is no {} in {place}; `--import-path` says where to look",
            module_file(name)
        )
    }
}

/// The files with this extension in `folder` and those below it, in order. Hidden entries and links to folders are
/// passed over.
pub fn files_below(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, String> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        let entries = std::fs::read_dir(&folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        for entry in entries.map_err(|error| cannot_read(&folder, &error))? {
            let (path, is_hidden) = (entry.path(), entry.file_name().as_encoded_bytes().starts_with(b"."));
            match entry.file_type() {
                _ if is_hidden => {}
                Ok(kind) if kind.is_dir() => folders.push(path),
                _ => files.extend(Some(path).filter(|path| files::has_extension(path, extension))),
            }
        }
    }
    files.sort();
    Ok(files)
}
