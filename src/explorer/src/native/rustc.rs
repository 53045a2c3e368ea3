//! Compiles generated code with the user's `rustc`, and keeps the result in the user's cache.

use std::env::consts::{ARCH, DLL_EXTENSION};
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use foldhash::quality::FixedState;

use crate::state::wire::{Host, Slice};

/// The most models in the cache. Each takes under half a megabyte.
const KEPT: usize = 100;

pub struct Library {
    pub open: unsafe extern "C" fn(Host) -> *mut u8,
    pub close: unsafe extern "C" fn(*mut u8),
    pub expand: unsafe extern "C" fn(*mut u8, *const u64, *const bool, &mut Slice<u64>) -> bool,
    pub label: unsafe extern "C" fn(*mut u8, *const u64, usize, Slice<i64>, &mut u64) -> bool,
    _loaded: libloading::Library,
}

impl Library {
    fn load(folder: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the folder holds what `build` has made of the prelude, which defines these functions so.
        unsafe {
            let loaded = libloading::Library::new(library_in(folder))?;
            let (open, close) = (*loaded.get("tracemon_open")?, *loaded.get("tracemon_close")?);
            Ok(Self {
                open,
                close,
                expand: *loaded.get("tracemon_expand")?,
                label: *loaded.get("tracemon_label")?,
                _loaded: loaded,
            })
        }
    }

    pub fn of(source: &str, cache: Option<&Path>) -> Result<Self, String> {
        let cache = cache.filter(|cache| fs::create_dir_all(cache).is_ok());
        let name = format!("{ARCH}-{:016x}", FixedState::default().hash_one(source));
        let entry = cache.map(|cache| cache.join(name));
        let kept = entry.as_ref().filter(|entry| is_usable(entry, source));
        if let Some(library) = kept.and_then(|entry| Self::load(entry).ok()) {
            return Ok(library);
        }
        let scratch = cache.and_then(|cache| tempfile::tempdir_in(cache).ok()).map_or_else(tempfile::tempdir, Ok);
        let scratch = scratch.map_err(|error| format!("cannot make a folder to compile in: {error}"))?;
        build(source, scratch.path())?;
        // Another process may be doing the same. A folder is moved whole, so neither sees half of one.
        let is_kept = cache.zip(entry.as_ref()).is_some_and(|(cache, entry)| {
            let _ = fs::remove_dir_all(entry);
            prune(cache);
            fs::rename(scratch.path(), entry).is_ok()
        });
        let folder = entry.as_deref().filter(|_| is_kept).unwrap_or(scratch.path());
        Self::load(folder).map_err(|error| format!("cannot load the compiled model: {error}"))
    }
}

fn library_in(folder: &Path) -> PathBuf {
    folder.join("model").with_extension(DLL_EXTENSION)
}

fn checksum(folder: &Path) -> io::Result<String> {
    Ok(format!("{:016x}", FixedState::default().hash_one(fs::read(library_in(folder))?)))
}

/// An entry of the cache must have this very source, so a clash of hashes costs only time. Its library must be as it was
/// built: the system loads one that is cut short, and kills the process when that reads the missing part.
fn is_usable(entry: &Path, source: &str) -> bool {
    let has = |name: &str, text: &str| fs::read_to_string(entry.join(name)).is_ok_and(|kept| kept == text);
    has("model.rs", source) && checksum(entry).is_ok_and(|sum| has("checksum", &sum))
}

fn build(source: &str, folder: &Path) -> Result<(), String> {
    let unwritten = |error: io::Error| format!("cannot write to {}: {error}", folder.display());
    fs::write(folder.join("model.rs"), source).map_err(unwritten)?;
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["--edition=2021", "--crate-type=cdylib", "--cap-lints=allow", "-Copt-level=3", "-Cpanic=abort"]);
    rustc.args(["-Ccodegen-units=1", "-Cstrip=symbols", "model.rs", "-o"]).arg(library_in(Path::new("")));
    // In its own folder, it is out of reach of a `rust-toolchain` file beside the model.
    let done = rustc
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|error| format!("cannot run rustc: {error}"))?;
    let said = String::from_utf8_lossy(&done.stderr);
    if done.status.success() {
        checksum(folder).and_then(|sum| fs::write(folder.join("checksum"), sum)).map_err(unwritten)
    } else {
        Err(format!("rustc has failed: {}", said.lines().next().unwrap_or_default()))
    }
}

fn prune(cache: &Path) {
    let entries =
        fs::read_dir(cache).into_iter().flatten().flatten().filter(|entry| entry.path().join("model.rs").is_file());
    let mut dated: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
    dated.sort();
    dated.iter().rev().skip(KEPT).for_each(|(_, old)| _ = fs::remove_dir_all(old));
}
