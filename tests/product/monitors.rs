//! The monitors that ship: their tests, their samples and their generated code.

use crate::{ENGINES, run};

fn names() -> Vec<String> {
    let files = tracemon_compiler::files::mon_files("monitors".as_ref()).expect("the monitors");
    files.iter().map(|file| file.file_stem().unwrap_or_default().to_string_lossy().into()).collect()
}

/// Those whose samples are one text file each. One that a user has added need not have any.
pub fn shipped() -> Vec<String> {
    let shipped: Vec<String> = names().into_iter().filter(|name| find_sample(name, "clean").is_some()).collect();
    assert!(shipped.len() >= 10);
    shipped
}

fn find_sample(name: &str, kind: &str) -> Option<String> {
    let files = ["log", "csv", "jsonl"].map(|ending| format!("monitors/samples/{name}/{kind}.{ending}"));
    files.into_iter().find(|file| std::path::Path::new(file).exists())
}

pub fn sample(name: &str, kind: &str) -> String {
    find_sample(name, kind).expect("a sample")
}

#[test]
fn their_tests_pass_on_both_engines_without_warnings() {
    for name in names() {
        for engine in ENGINES {
            let tested = run(&format!("test monitors/{name}.mon --engine {engine}"));
            let is_model = crate::read(format!("monitors/{name}.mon")).contains("\nprocess ");
            assert!(
                tested.status == 0 && tested.err.is_empty() && (is_model || tested.out.starts_with("ok")),
                "{name}:\n{tested}"
            );
        }
    }
}

#[test]
fn their_samples_are_judged_alike_by_both_engines() {
    for name in shipped() {
        let check = |kind, engine| run(&format!("check monitors/{name}.mon {} --engine {engine}", sample(&name, kind)));
        assert_eq!(ENGINES.map(|engine| check("clean", engine).status), [0, 0], "{name}");
        let [compiled, interpreted] = ENGINES.map(|engine| check("faulty", engine));
        assert_eq!(compiled.status, 1, "{name}");
        assert_eq!(compiled.out, interpreted.out.replace("; interpreted)", "; compiled)"));
        insta::assert_snapshot!(format!("report-{name}"), compiled);
    }
}

#[test]
fn sshd_takes_rfc_3339_stamps_too() {
    let status = |kind| run(&format!("check sshd monitors/samples/sshd/{kind}-iso.log")).status;
    assert_eq!(["clean", "faulty"].map(status), [0, 1]);
}

#[test]
fn a_log_from_settings_that_show_too_little_is_an_error() {
    let pod = crate::read(sample("kubernetes", "faulty")).replace(r#""level":"Request""#, r#""level":"Metadata""#);
    for (name, trace, advice) in [
        (
            "mqtt",
            "1: New client connected from ::1:4 as a (p2, c1, k60).\n1: Client a closed its connection.\n",
            "log_type all",
        ),
        ("strace", "7 openat(-100, \"a\", 0x80000) = 3\n", "without -X"),
        (
            "postgres",
            "2026-03-01 10:00:00.000 UTC [7] LOG:  duration: 0.1 ms  statement: BEGIN\n",
            "log_statement = all",
        ),
        ("kubernetes", &pod, "the level `Request`"),
    ] {
        for engine in ENGINES {
            let checked = crate::Folder::with(&[("t", trace.as_bytes())])
                .run(&format!("check {name} t --engine {engine} --output json"));
            checked.assert_refused(advice);
            assert!(!checked.verdicts().contains(&"holds".into()), "{checked}");
        }
    }
}

#[test]
fn their_generated_code() {
    for name in shipped() {
        insta::assert_snapshot!(format!("generated-{name}"), run(&format!("generate monitors/{name}.mon")).out);
    }
}
