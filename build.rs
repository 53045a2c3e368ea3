//! Compiles `monitors/`, and the folders that `TRACEMON_MONITORS` names, into the binary.

use std::env;
use std::path::PathBuf;

use tracemon_compiler::files::{self, Warnings};

fn main() {
    println!("cargo::rerun-if-env-changed=TRACEMON_MONITORS");
    let more = env::var_os("TRACEMON_MONITORS").unwrap_or_default();
    let more = env::split_paths(&more).filter(|folder| !folder.as_os_str().is_empty());
    let folders: Vec<PathBuf> = ["monitors".into()].into_iter().chain(more).collect();
    files::build(&folders, "monitors.rs", Warnings::Shown);
}
