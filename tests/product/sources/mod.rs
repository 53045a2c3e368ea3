//! Systems of several logs, and the formats that other programs write.

mod captures;
#[cfg(unix)]
mod real;

use crate::{ENGINES, Folder, read, run};

const SHOP: &[u8] = br#"
source edge {
  prefix(time) = "{time} "
  event answered(id: int) = "answered {id}"
}
source app {
  format logfmt
  prefix(time, node) = {} with node = origin
  event started(id: int) = { msg: "started" }
  event failed(id: int) = { msg: "failed" }
}
rule in_time per id { after started expect answered within 2s }
rule silent per id { after answered forbid failed }
rule no_failure { never failed(node, id) }
"#;

fn shop() -> Folder {
    Folder::with(&[
        ("f.mon", SHOP),
        ("edge.log", b"10 answered 1\n20 answered 2\n"),
        ("a.log", b"time=10.2 msg=started id=1\ntime=10.5 msg=failed id=1\n"),
        ("b.log.1", b"time=11.0 msg=started id=2\n"),
        ("b.log", b"time=12.0 msg=failed id=3\n"),
        ("empty.log", b""),
        ("other.log", b"[package]\n"),
    ])
}

#[test]
fn neither_names_nor_their_order_change_the_report() {
    let (folder, named) = (shop(), "check f.mon edge=edge.log app=a.log app=b.log.1 app=b.log");
    let expected = folder.run(named);
    for traces in ["b.log edge.log a.log b.log.1", "b.log.1 app=a.log b.log edge.log"] {
        assert_eq!(folder.run(&format!("check f.mon {traces}")), expected);
    }
    insta::assert_snapshot!(expected);
    let violations = folder.run(&format!("{named} --rule silent --output json")).objects("violation");
    assert!(violations[0]["concurrent"].is_object(), "{violations:?}");
}

#[test]
fn a_trace_must_have_one_source_and_a_needed_source_a_trace() {
    let folder = shop();
    folder.run("check f.mon a.log").assert_refused("`in_time` needs the source `edge`");
    folder.run("check f.mon edgy=edge.log a.log").assert_refused("did you mean `edge`");
    folder.run("check f.mon other.log a.log").assert_refused("fits none of the sources");
    folder.run("check f.mon empty.log a.log").assert_refused("is empty");
    folder.run("check f.mon edge=other.log a.log").assert_refused("other.log");
    assert_eq!(folder.run("check f.mon a.log --rule no_failure").status, 1);
    assert_eq!(folder.run("check f.mon app=empty.log edge.log --rule no_failure").status, 0);
}

#[test]
fn other_commands_know_the_sources() {
    let folder = shop();
    assert!(
        folder
            .run("events f.mon app=b.log.1")
            .out
            .contains("started(time: 1970-01-01T00:00:11Z, node: \"b.log\", id: 2)")
    );
    assert!(folder.run("events f.mon edge.log").out.contains("answered("));
    assert_eq!(folder.run("check f.mon edge.log a.log --report page.html").status, 1);
    assert!(read(folder.path("page.html")).contains("time=10.5 msg=failed id=1"));
}

#[test]
fn a_report_finds_the_history_among_sorted_records_of_one_line() {
    let rules = br#"format json records "all[]" reorder 9s prefix(time) = {}
        event a(id: int) = { is: "a" } event b(id: int) = { is: "b" } rule r per id { after a forbid b }"#;
    let record = |(is, id, time)| format!(r#"{{"is": "{is}", "id": {id}, "time": {time}}}"#);
    let trace = [("b", 70, 1), ("b", 71, 5), ("a", 70, 2), ("a", 71, 3), ("a", 71, 6)].map(record).join(", ");
    let folder = Folder::with(&[("f.mon", rules), ("t", format!(r#"{{"all": [{trace}]}}"#).as_bytes())]);
    assert_eq!(folder.run("check f.mon t --report page.html").status, 1);
    let page = read(folder.path("page.html"));
    let times: Vec<&str> = page.split("time&#34;: ").skip(1).map(|rest| &rest[..1]).collect();
    assert_eq!(times, ["3", "5"]);
}

#[test]
fn a_misfit_in_one_source_makes_only_its_rules_unknown() {
    let folder = shop();
    std::fs::write(folder.path("edge.log"), "10 answered one\n").expect("a log");
    let checked = folder.run("check f.mon edge=edge.log app=b.log.1 --output json");
    checked.assert_refused("edge.log:1: the record would be `answered`");
    assert_eq!(checked.verdicts(), ["unknown", "unknown", "holds"]);
}

#[test]
fn what_cannot_be_read_is_an_error_at_its_line() {
    const KEYED: &str = r#"event a(n: int) = { msg: "a" } rule r { never a(n: 1) }"#;
    let sorted = r#"reorder 5s prefix(time) = "{time} " event a = "a" event b = "b" rule r { after a forbid b }"#;
    for (head, trace, cause) in [
        ("format logfmt", "msg=b\nmsg=\"a n=1\n", "t:2: a quoted value is not closed"),
        ("format json records \"all[]\"", "{\"all\": [{\"msg\": \"b\"},\n", "the trace is cut off"),
        ("format json records \"all[]\"", "{\"All\": [{\"msg\": \"a\"}]}", "has an array at the path"),
        (
            "format json envelope cri",
            "2026-02-01T10:00:00Z stdout F {}\n{}\n",
            "t:2: cannot read on: the line is not in CRI's",
        ),
        ("format json envelope docker", "{\"msg\": \"a\"}\n", "t:1: cannot read on: the line is not in Docker's"),
        ("format otlp prefix(time) = {}", "{\"spans\": []}\n", "t:1: the record is no OTLP"),
        (sorted, "20 b\n30 c\n10 a\n", "t:3: the stamp is 20s behind"),
    ] {
        let rules = if head == sorted { head.into() } else { format!("{head} {KEYED}") };
        let checked =
            Folder::with(&[("f.mon", rules.as_bytes()), ("t", trace.as_bytes())]).run("check f.mon t --output json");
        checked.assert_refused(cause);
        assert_eq!(checked.verdicts(), ["unknown"], "{head}");
    }
}

#[test]
fn arithmetic_on_none_is_an_error() {
    let folder =
        Folder::with(&[("f.mon", b"event a(n: int?) rule r { never a(n) if n + 1 == 0 }"), ("t", b"a,3\na,-\n")]);
    folder.run("check f.mon t").assert_refused("t:2:");
}

#[test]
fn any_monitor_reads_a_container_log() {
    let lines = read(crate::FAULTY_CHAT);
    let wrapped: String = lines.lines().map(|line| format!("2026-02-01T10:00:00Z stdout F {line}\n")).collect();
    let folder = Folder::with(&[("plain", lines.as_bytes()), ("cri", wrapped.as_bytes())]);
    let [plain, cri] =
        ["plain", "cri --envelope cri"].map(|trace| folder.run(&format!("check chat {trace} --output json")));
    assert!(plain.status == 1 && plain.violations() == cri.violations(), "{cri}");
}

/// As for the monitors whose samples are one text file.
fn assert_samples_are_judged(name: &str, traces: impl Fn(&str) -> String) {
    let check = |kind, engine| {
        run(&format!("check {name} {} --engine {engine}", traces(&format!("monitors/samples/{name}/{kind}"))))
    };
    assert_eq!(ENGINES.map(|engine| check("clean", engine).status), [0, 0], "{name}");
    let [compiled, interpreted] = ENGINES.map(|engine| check("faulty", engine));
    assert_eq!(compiled.out, interpreted.out.replace("; interpreted)", "; compiled)"));
    insta::assert_snapshot!(format!("report-{name}"), compiled);
}

#[test]
fn the_nginx_monitor() {
    assert_samples_are_judged("nginx", |folder| format!("{folder}/access.log {folder}/error.log --timezone UTC"));
    insta::assert_snapshot!("generated-nginx", run("generate monitors/nginx.mon").out);
}
