//! The compiler alone, without the binary.

use std::path::Path;

use tracemon_compiler::automata::components;
use tracemon_compiler::{Compilation, Source, compile, files, names};

fn compiled(text: &str) -> Compilation {
    compile(Source { path: "f.mon".into(), identity: String::new(), text: text.into() }, &mut files::Disk, &[])
}

#[test]
fn each_file_is_accepted_or_refused_as_its_folder_says() {
    for (folder, is_valid) in [("monitors", true), ("tests/engines/cases", true), ("tests/diagnostics", false)] {
        for path in files::mon_files(&Path::new("../..").join(folder)).expect("a folder") {
            let has_warnings = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("warnings"));
            let compilation = compile(files::read(&path).expect("a file"), &mut files::Disk, &[]);
            assert_eq!(compilation.program.is_some(), is_valid || has_warnings, "{}", path.display());
        }
    }
}

#[test]
fn constants_are_evaluated() {
    let text = "const N = sum(x in {1, 2, 3}: x * x) + len(lower(\"AB\"))\nconst M = if N > 15 { N / 5 } else { 0 }";
    let constants = compiled(text).program.expect("a program").constants;
    assert_eq!(constants.iter().map(|constant| constant.1.int()).collect::<Vec<_>>(), [16, 3]);
}

#[test]
fn names_are_resolved_beside_an_error() {
    let text = "event a(x: int)\nrule r per x { never nothing; never a if x > 0 }";
    let Compilation { declarations, sources, .. } = compiled(text);
    let last = names(&declarations, &sources).references.pop().and_then(|reference| reference.1.1).expect("a name");
    assert_eq!(&text[last.start as usize..][..3], "x {");
}

#[test]
fn a_long_cycle_is_one_component() {
    const NODES: usize = 500_000;
    let found = components(NODES, |node| [if node + 1 < NODES { node + 1 } else { 2 }].into_iter());
    assert!(found[..3] == [0, 1, 2] && found[2..].iter().all(|&first| first == 2));
}
