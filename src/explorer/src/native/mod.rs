//! A model's steps as generated Rust, compiled when they are needed.
//!
//! The code needs nothing but `std`, and works on the packed state itself. It does not depend on which features are on
//! or which rules watch, so one compilation serves them all.

mod expr;
mod host;
mod process;
mod rustc;
mod statement;
mod value;

use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;
pub use host::{Engine, Native};
use rustc::Library;
use tracemon_compiler::Sources;

use super::system::System;
use super::{Halt, Space};

/// The transitions that the interpreter makes before the model is compiled: about a tenth of what compiling takes.
const TRIAL: u64 = 100_000;

/// Chooses the engine for each search, and keeps what has been compiled.
#[derive(Default)]
pub struct Engines {
    /// Whether generated code is insisted on, or ruled out.
    wants_compiled: Option<bool>,
    /// The folder in which compiled models are kept.
    cache: Option<PathBuf>,
    interpreted: AtomicU64,
    failure: OnceLock<String>,
    libraries: Mutex<HashMap<String, Arc<Library>>>,
}

impl Engines {
    pub fn new(wants_compiled: Option<bool>, cache: Option<PathBuf>) -> Self {
        Self { wants_compiled, cache, ..Self::default() }
    }

    /// Why a model could not be compiled, so that the interpreter runs it instead.
    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    /// The abstract process of `--for-any` is the interpreter's alone.
    pub(super) fn can_compile(&self, system: &System) -> bool {
        self.wants_compiled != Some(false) && self.failure.get().is_none() && system.other.is_none()
    }

    /// Counts transitions towards the interpreter's trial. Returns whether that goes on.
    pub(super) fn may_interpret(&self, transitions: u64) -> bool {
        self.interpreted.fetch_add(transitions, Relaxed) + transitions <= TRIAL
    }

    pub(super) fn native(&self, space: &Space, sources: &Sources) -> Result<Option<Native>, Halt> {
        if !self.can_compile(space.system) || self.wants_compiled.is_none() && self.may_interpret(0) {
            return Ok(None);
        }
        let (source, operations, constants) = process::write(space, sources);
        let mut libraries = self.libraries.lock().expect("no thread panics");
        let library = match libraries
            .get(&source)
            .cloned()
            .map_or_else(|| Library::of(&source, self.cache.as_deref()).map(Arc::new), Ok)
        {
            Ok(library) => libraries.entry(source).or_insert(library).clone(),
            Err(cause) if self.wants_compiled.is_some() => {
                return Err(Halt::Refused(format!("there is no compiled code: {cause}")));
            }
            Err(cause) => {
                _ = self.failure.set(cause);
                return Ok(None);
            }
        };
        let constants = constants.iter().map(|constant| space.values.number(constant) as i64).collect();
        let operations = operations.into_iter().map(|each| each.prepare(&space.system.program.enums)).collect();
        Ok(Some(Native { library, operations, constants }))
    }
}
