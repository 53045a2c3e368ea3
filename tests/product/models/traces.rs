//! A model's events as a trace: `explore --trace` and `run`.

use crate::{Folder, finish, read, run, tracemon};

const MODEL: &str = r#"
enum Kind { Low, High }
type C = symmetric 2
process P {
  state S { do go(c: C, k: Kind) -> T { emit a(c, k, s: "p, \"q\"", f: 0.5, d: 1500ms); emit b(n: -3, ok: true) } }
  state T final { do again { emit b(n: 7, ok: false) } }
}
rule r { never a(k: High, s: "p, \"q\"", f: 0.5, d: 1500ms), b(n: -3, ok: true), b(n: 7) }
"#;

#[test]
fn check_finds_the_same_violation_in_every_format() {
    let (a, b) = ("event a(c: C, k: Kind, s, f: float, d: duration)", "event b(n: int, ok: bool)");
    let files = [
        (format!("{a}\n{b}"), "t.csv"),
        (format!("{a}\n{b}"), "t.jsonl"),
        (
            format!(
                "timestamps \"%b %e %H:%M:%S\"\nprefix(time, host, pid: int) = '{{time}} {{host:/\\w+/}} {{_}} app[{{pid}}]: '\n\
                 {a} = 'a {{c}}{{_:/[-+]/}}{{k}} {{f}} {{d}} <{{s}}>{{_}}'\n{b} = 'fine {{n}}' with ok = true | 'bad {{n}}' with ok = false"
            ),
            "t.log",
        ),
        (
            format!(
                "format json\ntimestamps millis\nprefix(time) = {{ \"at.ms\": \"{{time}}\" }}\n{a} = {{ op: \"a\" }}\n{b} = {{ op: \"b {{n}}\" }}"
            ),
            "t.json",
        ),
        (format!("format csv\nprefix(time) = {{}}\n{a} = {{ op: \"a\" }}\n{b} = {{ op: \"b\" }}"), "t.csv"),
        (
            format!("format csv\ncolumns op, _, c, k, s, f, d, n, ok\n{a} = {{ op: \"a\" }}\n{b} = {{ op: \"b\" }}"),
            "t.csv",
        ),
    ];
    for (events, trace) in files {
        let folder = Folder::with(&[("f.mon", format!("{events}{MODEL}").as_bytes())]);
        let explored = folder.run(&format!("explore f.mon --trace {trace}"));
        assert_eq!(explored.status, 1, "{events}\n{explored}");
        let checked = folder.run(&format!("check f.mon {trace} --output json"));
        assert!(checked.status == 1 && checked.violations().len() == 1, "{}\n{checked}", read(folder.path(trace)));
    }
}

#[test]
fn a_missed_deadline_is_missed_in_the_trace_too() {
    let model = "prefix(time) = \"{time} \"\nevent ask = \"ask\"\nevent answer = \"answer\"\n\
                 process P { state S { do go -> T { emit ask } } state T final }\nrule r { after ask expect answer within 2s }";
    let folder = Folder::with(&[("f.mon", model.as_bytes())]);
    assert_eq!(folder.run("explore f.mon --trace t.log").status, 1);
    assert_eq!(folder.run("check f.mon t.log --output json").violations(), ["r:2"]);
}

#[test]
fn an_event_that_its_shape_cannot_hold_is_an_error() {
    let model = "event a(s) = 'a {s:/[a-z]+/}'\nprocess P { do go { emit a(s: \"A\") } }\nrule r { never a }";
    let folder = Folder::with(&[("f.mon", model.as_bytes())]);
    folder.run("explore f.mon --trace t.log").assert_refused("no shape of `a` can be written");
    folder.run("run f.mon").assert_refused("no shape of `a` can be written");
}

#[test]
fn a_run_of_the_chat_model_is_a_chat_trace() {
    let checked = |settings: &str| {
        let ran = run(&format!("run chat_model --seed 1 --steps 200{settings}"));
        assert!(ran.status == 0 && ran.err.contains("--open-end"), "{ran}");
        finish(&mut tracemon(".".as_ref(), "check chat --open-end --output json".split(' ')), ran.out.as_bytes())
    };
    assert_eq!(checked("").status, 0);
    assert!(checked(" --set ECHO=true").violations()[0].starts_with("no_echo:"));
    assert_eq!(run("run chat_model --seed 1").out, run("run chat_model --seed 1").out);
    assert_ne!(run("run chat_model --seed 1").out, run("run chat_model --seed 2").out);
}

#[test]
fn a_trace_of_features_is_checked_with_them() {
    let (folder, with) = (Folder::with(&[]), "--with forward(0,1) --with forward(1,2)");
    assert_eq!(folder.run(&format!("explore email {with} --trace t.csv")).status, 1);
    assert_eq!(folder.run("check email t.csv").status, 0);
    let checked = folder.run(&format!("check email t.csv {with} --output json"));
    assert!(checked.violations()[0].starts_with("reaches_target of forward(0, 1):"), "{checked}");
}

#[test]
fn a_trace_replaces_an_earlier_one_and_no_log() {
    let folder = Folder::with(&[("real.csv", b"open,1\n")]);
    folder.run("explore door --trace real.csv").assert_refused("would overwrite");
    assert_eq!(read(folder.path("real.csv")), "open,1\n");
    assert_eq!(["1", "3"].map(|ids| folder.run(&format!("explore door --set IDS={ids} --trace t.csv")).status), [1, 1]);
    assert!(read(folder.path("t.csv")).starts_with("open,1\nclose,2\n"));
}

#[test]
fn a_run_says_how_it_has_ended() {
    let ran = run("run master_controller");
    assert!(ran.status == 1 && ran.out.is_empty() && ran.err.contains("0 steps: deadlock"), "{ran}");
}
