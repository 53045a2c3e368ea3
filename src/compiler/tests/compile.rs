//! The compiler alone, without the binary.

use std::path::Path;

use tracemon_compiler::automata::{ExprKind, Function, Part, components};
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
fn names_are_resolved_beside_a_protocol_that_cannot_be_read() {
    let text = "event a(x: int)\nrule r per x { follows protocol P from \"missing.scr\"; never a if x > 0 }";
    let Compilation { declarations, sources, .. } = compiled(text);
    let last = names(&declarations, &sources).references.pop().and_then(|reference| reference.1.1).expect("a name");
    assert_eq!(&text[last.start as usize..][..3], "x {");
}

/// A saved state has these hashes, and a rule whose hash differs starts afresh. They are made from the `Debug` text of
/// enums such as `Function`, so if this fails after a renaming, undo the renaming. Do not change the numbers.
#[test]
fn the_hash_of_a_rule_never_changes() {
    let program = compiled(include_str!("meaning.mon")).program.expect("a program");
    let hashes: Vec<_> = program.rules.iter().map(|rule| (&*rule.name, program.meaning(rule))).collect();
    let saved = [
        ("operators", 13616774534559409968),
        ("texts", 16138609583317516591),
        ("numbers", 260353587753971992),
        ("collections", 10947211592250262241),
        ("quantifiers", 3011930258270238185),
        ("states", 4612473722529597624),
        ("patterns", 5106908827612707302),
        ("lookups", 4895402861137038500),
        ("windows", 5882019527463790041),
    ];
    assert_eq!(hashes, saved);

    let exprs: Vec<_> = program.rules.iter().flat_map(|rule| &rule.parts).flat_map(Part::exprs).collect();
    for &function in Function::ALL {
        let is_used = exprs.iter().any(|expr| expr.any(&mut |inner| inner.kind == ExprKind::Call(function)));
        assert!(is_used, "add a rule with {function:?} to meaning.mon");
    }
}

#[test]
fn a_long_cycle_is_one_component() {
    const NODES: usize = 500_000;
    let found = components(NODES, |node| [if node + 1 < NODES { node + 1 } else { 2 }].into_iter());
    assert!(found[..3] == [0, 1, 2] && found[2..].iter().all(|&first| first == 2));
}
