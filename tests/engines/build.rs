//! Compiles the cases, a seeded set of random rule files, and those whose allocations are counted.

use std::path::{Path, PathBuf};

use tracemon_compiler::{Source, compile, files};
use tracemon_random_tests as random;

const RULE_FILES: u64 = 30;
const TEMPLATE_FILES: u64 = 10;

fn is_valid(text: &str) -> bool {
    let source = Source { path: String::new(), identity: String::new(), text: text.into() };
    compile(source, &mut files::Disk, &[]).program.is_some()
}

fn main() {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("a build script")).join("random");
    std::fs::create_dir_all(&folder).expect("a folder for the random files");
    let rules = (0..RULE_FILES).map(|seed| (format!("rules-{seed}.mon"), random::rules::file(seed, is_valid)));
    let templates = (0..TEMPLATE_FILES).map(|seed| (format!("templates-{seed}.mon"), random::templates::file(seed)));
    for (name, text) in rules.chain(templates) {
        // A new date on the file would make cargo run this script again.
        if std::fs::read_to_string(folder.join(&name)).ok().as_ref() != Some(&text) {
            std::fs::write(folder.join(name), text).expect("a random file");
        }
    }
    files::build(&[Path::new("cases").into(), folder], "monitors.rs", files::Warnings::Hidden);
    files::build(&["steady".into()], "steady.rs", files::Warnings::Hidden);
}
