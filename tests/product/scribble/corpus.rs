//! Scribble's own test files, which are outside data. Without ../shared these tests are passed over.

use std::path::{Path, PathBuf};

use regex::Regex;
use tracemon_compiler::scribble::{is_projection, module_file};

use super::{Edges, allow_the_same, analyse_file, codes, edges, tree};
use crate::{finish, read, tracemon};

fn shared(path: &str) -> Option<PathBuf> {
    let path = std::path::absolute(Path::new("../shared/scribble").join(path)).ok().filter(|path| path.exists());
    if path.is_none() {
        eprintln!("passed over: ../shared/scribble is not there");
    }
    path
}

/// The rows of a table, without its head.
fn table(path: PathBuf) -> Vec<Vec<String>> {
    read(path).lines().skip(1).map(|line| line.split('\t').map(String::from).collect()).collect()
}

/// The path, verdict and category of each file of the suite with this ending.
fn suite(corpus: &Path, ending: &str) -> Vec<Vec<String>> {
    let rows = table(corpus.join("expected.tsv")).into_iter();
    rows.filter(|row| row[3].starts_with("suite") && row[0].ends_with(ending)).collect()
}

#[test]
fn each_protocol_of_the_suite_is_judged_for_its_reason() {
    let Some(corpus) = shared("corpus") else { return };
    let rows = suite(&corpus, ".scr");
    assert_eq!(rows.len(), 352);
    let differences = rows.iter().filter_map(|row| {
        let analysis = analyse_file(&corpus.join(&row[0]), &corpus.join("v04"));
        let errors = analysis.diagnostics.sorted();
        assert!(errors.iter().all(|error| error.span.is_some()), "{}", row[0]);
        let is_unfair = errors.iter().any(|error| error.help.as_ref().is_some_and(|help| help.contains("--fair")));
        let found =
            format!("{}{}", codes(&analysis).first().unwrap_or(&"-"), if is_unfair { " unfair-only" } else { "" });
        (found != row[2]).then_some((&*row[0], found))
    });
    // Scribble deletes this loop's empty branch, and with it the way out. With the branch, a third role can starve.
    let empty_branch = ("v04/bad/reach/globals/gchoice/Test01.scr", "role-progress unfair-only".into());
    assert_eq!(Vec::from_iter(differences), [empty_branch]);
}

#[test]
fn each_trace_of_the_suite_has_its_verdict() {
    let Some(corpus) = shared("corpus") else { return };
    let rows = suite(&corpus, ".trace");
    assert_eq!(rows.len(), 14);
    for row in rows {
        let simulated = finish(&mut tracemon(&corpus, ["simulate", &row[0], "--import-path", "v03/trace"]), b"");
        assert_eq!(simulated.status, i32::from(row[1] == "invalid"), "{}:\n{simulated}", row[0]);
    }
}

#[test]
fn the_projections_are_the_same_byte_for_byte() {
    let Some(corpus) = shared("corpus") else { return };
    let rows = table(corpus.join("projections.tsv"));
    assert_eq!(rows.len(), 17);
    for row in rows {
        let analysis = analyse_file(&corpus.join(&row[0]), &corpus.join("v03/projection"));
        let own = analysis.projections().find(|projection| row[1].ends_with(&format!("_{}.scr", projection.role)));
        assert_eq!(own.expect("a projection").text.trim(), read(corpus.join(&row[1])).trim(), "{}", row[1]);
    }
}

#[test]
fn each_role_has_the_machine_that_scribble_builds() {
    let Some((corpus, machines)) = shared("corpus").zip(shared("machines.jsonl")) else { return };
    let (lines, edge) = (read(machines), Regex::new(r#""(\d+)" -> "(\d+)" \[ label="(.*)" \]"#).expect("a pattern"));
    assert_eq!(lines.lines().count(), 582);
    for line in lines.lines() {
        let expected: serde_json::Value = serde_json::from_str(line).expect("JSON");
        let [file, protocol, role] = ["file", "protocol", "role"].map(|key| expected[key].as_str().expect("a string"));
        let printed = finish(&mut tracemon(&corpus, [file, "-ip", "v04", "-fsm", protocol, role]), b"");
        let state = |number: &str| number.parse().expect("a state");
        let ours: Edges =
            edge.captures_iter(&printed.out).map(|it| (state(&it[1]), it[3].into(), state(&it[2]))).collect();
        let theirs: Edges = serde_json::from_value(expected["edges"].clone()).expect("edges");
        assert!(printed.status == 0 && allow_the_same(&ours, &theirs), "{line}\n{printed}");
    }
}

#[test]
fn each_valid_protocol_reads_back_from_its_projections() {
    let Some(corpus) = shared("corpus") else { return };
    let (root, mut count) = (corpus.join("v04"), 0);
    for row in suite(&corpus, ".scr").iter().filter(|row| row[1] == "valid") {
        let global = analyse_file(&corpus.join(&row[0]), &root);
        let files: Vec<_> = global.projections().map(|it| (module_file(&it.module), it)).collect();
        let (source, name) = (&*global.sources.files[0].text, module_file(&global.module().name.text));
        let folder =
            tree(&Vec::from_iter(files.iter().map(|(path, it)| (&**path, &*it.text)).chain([(&*name, source)])));
        for (path, projection) in &files {
            assert!(is_projection(&projection.text, projection), "{}", projection.text);
            let local = analyse_file(&folder.path(path), &root);
            assert!(codes(&local).is_empty(), "{}", local.diagnostics.render(&local.sources, false));
            for protocol in local.module().protocols.iter().map(|it| &it.name.text) {
                let id = global.protocol(protocol).filter(|&id| !global.modules.protocol(id).is_aux);
                let Some(all) = id.map(|id| global.machines(id).expect("machines")) else { continue };
                let wanted = all.iter().find(|machine| machine.role == projection.role).expect("a role");
                let own = local.monitors(local.protocol(protocol).expect("a protocol")).expect("a machine");
                assert!(allow_the_same(&edges(&own[0]), &edges(wanted)), "{protocol} in {}", projection.text);
                count += 1;
            }
        }
    }
    assert_eq!(count, 516);
}

#[test]
fn the_reported_and_the_large_protocols_have_their_verdicts() {
    let Some(folder) = shared("") else { return };
    let validate = |path: &str| finish(&mut tracemon(&folder, ["validate", path]), b"");
    for (path, count) in [("reported/valid", 5), ("large", 9)] {
        let validated = validate(path);
        assert_eq!((validated.status, validated.out.lines().count()), (0, count), "{validated}");
    }
    let refused = validate("reported/invalid");
    assert_eq!((refused.status, &*refused.out, refused.err.matches("error[").count()), (1, "", 2), "{refused}");
}

#[test]
fn the_smtp_protocol_finds_the_faults_in_real_logs() {
    let Some(logs) = shared("../traces/smtp") else { return };
    let check = |log| finish(&mut tracemon(&logs, ["check", "smtp-protocol", log, "--output", "json"]), b"");
    assert_eq!(check("clean.log").status, 0);
    assert_eq!(check("fault.log").violations(), [65, 105, 125, 140, 152].map(|line| format!("session:{line}")));
}
