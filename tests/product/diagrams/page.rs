//! What `--report` puts on the page.

use super::texts;
use crate::{FAULTY_CHAT, Folder, finish, read};

const JOBS: &str = r#"
prefix(time) = "{time} "
event start(job: int) from Queue to Worker(job) = "start {job}"
event step(job: int) at Worker(job) = "step {job}"
event done(job: int) from Worker(job) to Queue = "done {job}"
event cancel(job: int) = "cancel {job}"
rule in_order per job {
  state Idle { on start -> Running }
  state Running { on step  on done -> Idle  on cancel -> end }
}
rule in_time { after start(job) expect done(job) within 100s unless cancel(job) }
rule started { before done(job) require start(job) unless cancel(job) }
"#;

/// The lines beside each violation's diagram, the failing one with a `!`.
fn histories(page: &str) -> Vec<String> {
    let row = |row: &str| {
        format!("{}{}", texts(row).lines().next().unwrap_or_default(), if row.starts_with("bad") { "!" } else { "" })
    };
    let rows = |table: &str| {
        table.split("</table>").next().unwrap_or_default().split("<tr class=\"").skip(1).map(row).collect::<Vec<_>>()
    };
    page.split("<table class=\"records\">").skip(1).map(|table| rows(table).join(" ")).collect()
}

fn page_of(folder: &Folder, line: &str, input: &[u8]) -> String {
    let checked = finish(&mut folder.command(&format!("{line} --report r.html")), input);
    let without = finish(&mut folder.command(line), input);
    assert_eq!(checked, without, "the page changes nothing else");
    read(folder.path("r.html"))
}

#[test]
fn a_history_has_the_events_of_its_own_key_however_long_ago() {
    let others: String = (10..20_010).map(|job| format!("2 start {job}\n2 done {job}\n")).collect();
    let trace = format!("1 start 7\n1 step 7\n{others}3 done 7\n3 start 8\n4 step 7\n200 noise\n");
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes()), ("t.log", trace.as_bytes())]);
    for (line, input) in [("check f.mon t.log", ""), ("check f.mon", &trace)] {
        let page = page_of(&folder, line, input.as_bytes());
        assert_eq!(histories(&page), ["1 2 40003 40005!", "40001 40002 40003 40004 40005 40006"]);
        assert!(page.contains("; line 40006 is later") && page.contains("to 200s"));
    }
}

#[test]
fn a_history_finds_its_key_however_the_record_spells_it() {
    let (text, json) = ("= \"{} {k}\"", "= { e: \"{}\" }");
    let cases = [
        ("", "hex", text, "{} 0xbeef"),
        ("", "int", "= \"{}\" with k = 77", "{}"),
        ("", "int", "", "{},2.500E+03"),
        ("", "int", "", r#"{"event": "{}", "k": 77e3}"#),
        ("format json", "int", json, r#"{"e": "{}", "k": 0.77e5}"#),
        ("format json", "str", json, r#"{"e": "{}", "k": 1e3}"#),
        ("format json", "str", json, r#"{"e": "{}", "k": "\u0061nn"}"#),
    ];
    for (format, ty, shape, record) in cases {
        let event = |name| format!("event {name}(k: {ty}) {}", shape.replace("{}", name));
        let rules = format!("{format}\n{}\n{}\nrule r per k {{ before b require a unless b }}", event("a"), event("b"));
        let line = |name| record.replace("{}", name) + "\n";
        let other = if record.starts_with("{\"") { "{\"e\": \"other\"}\n" } else { "some other line\n" };
        let trace = [line("a"), line("b"), other.repeat(20_000), line("b")].concat();
        let folder = Folder::with(&[("f.mon", rules.as_bytes()), ("t", trace.as_bytes())]);
        assert_eq!(histories(&page_of(&folder, "check f.mon t", b"")), ["1 2 20003!"], "{record}");
    }
}

#[test]
fn merged_traces_are_one_history_in_the_order_of_their_stamps() {
    let (a, b) = ("1 start 1\n3 done 1\n5 step 1\n", "2 step 1\n4 start 2\n6 start 1\n");
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes()), ("a", a.as_bytes()), ("b", b.as_bytes())]);
    assert_eq!(histories(&page_of(&folder, "check f.mon a b --merge", b"")), ["a:1 b:1 a:2 a:3!"]);
}

#[test]
fn the_edges_that_the_traces_took_are_marked() {
    let (a, b) = ("1 start 1\n2 done 1\n", "1 start 1\n2 cancel 1\n3 start 2\n200 step 2\n");
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes()), ("a", a.as_bytes()), ("b", b.as_bytes())]);
    let taken = |line| {
        let shown = texts(&page_of(&folder, line, b""));
        shown
            .lines()
            .filter_map(|line| line.strip_prefix("● "))
            .filter(|edge| !edge.starts_with("an edge"))
            .collect::<Vec<_>>()
            .join("; ")
    };
    insta::assert_snapshot!([taken("check f.mon a"), taken("check f.mon b"), taken("check f.mon a b")].join("\n"));
}

#[test]
fn the_page_stays_small_with_many_violations() {
    let folder = Folder::with(&[("t.log", "(CL 1) RM 1: hello\n".repeat(50_000).as_bytes())]);
    let page = page_of(&folder, "check chat t.log --rule no_echo", b"");
    assert_eq!(histories(&page).len(), 10);
    assert!(page.len() < 100_000 && page.contains("49,990 more like these, at 11, 12, 13"), "{}", page.len());
}

#[test]
fn what_was_not_judged_does_not_pass_for_holding() {
    let folder = Folder::with(&[
        ("clean.log", read("monitors/samples/chat/clean.log").as_bytes()),
        ("bad.log", b"(CL 0) SY: a\n?\n"),
        ("empty.log", b""),
    ]);
    assert!(page_of(&folder, "check chat clean.log", b"").contains("<p class=\"banner good\">No violations"));
    assert!(page_of(&folder, "check chat clean.log empty.log", b"").contains("banner unsure\">A trace is empty"));
    for other in ["missing.log", "bad.log"] {
        let page = page_of(&folder, &format!("check chat clean.log {other}"), b"");
        assert!(page.contains("banner bad\">Not fully judged") && !page.contains("verdict good"), "{other}");
    }
    assert!(
        page_of(&folder, "check chat bad.log --rule capacity --rule no_echo", b"")
            .contains("bad.log:2: the record is no event")
    );
}

#[test]
fn both_engines_give_the_same_page() {
    let folder = Folder::with(&[("t.log", read(FAULTY_CHAT).as_bytes())]);
    let [compiled, interpreted] = crate::ENGINES.map(|engine| {
        assert!(
            folder
                .run(&format!("check chat t.log --engine {engine} --report r.html"))
                .out
                .ends_with(&format!("; {engine})\n"))
        );
        read(folder.path("r.html")).replace(engine, "")
    });
    assert!(compiled.contains('●') && compiled == interpreted);
    assert_eq!(histories(&compiled), ["16 17 18 20 21 22!", "26 27 28 29 30!"]);
}

#[test]
fn nothing_but_a_page_is_overwritten() {
    let trace = read(FAULTY_CHAT);
    let folder = Folder::with(&[
        ("f.html", b"use \"g.html\""),
        ("g.html", JOBS.as_bytes()),
        ("t.html", trace.as_bytes()),
        ("a.log", b"1"),
    ]);
    for input in ["./t.html", "f.html", "g.html"] {
        folder.run(&format!("check f.html t.html --report {input}")).assert_refused("this command reads that file");
    }
    let mut redirected = folder.command("check chat --report t.html");
    let refused =
        redirected.stdin(std::fs::File::open(folder.path("t.html")).expect("a trace")).output().expect("an exit");
    assert_eq!((refused.status.code(), read(folder.path("t.html"))), (Some(2), trace));
    folder.run("check chat --report a.log t.html").assert_refused("a file that is no page");
    folder.run("check chat t.html --report no/r.html").assert_refused("cannot write the report to no/r.html");
    assert_eq!([(); 2].map(|()| folder.run("check chat t.html --report page").status), [1, 1]);
}

pub const LAMPS: &str = r#"
type User = symmetric 2
event on_(by: User)
var lit: bool
process Switch(me: User) {
  do press if not locked() { send on_(by: me) to Lamp }
  do idle
}
process Lamp queue 1 { on on_ { lit = true } }
/// <b>Light</b> comes.
property gets_lit { eventually lit or locked() }
feature locked { property stays_dark { always not lit } }
feature timer(at: User) { property can_light { possibly lit } }
"#;

#[test]
fn a_counterexample_is_shown_step_by_step_with_its_loop() {
    let folder = Folder::with(&[("f.mon", LAMPS.as_bytes())]);
    let page = page_of(&folder, "explore f.mon", b"");
    let shown = texts(&page);
    insta::assert_snapshot!(shown[..shown.find("process Switch").expect("the processes")]);
    assert!(!page.contains("<b>") && page.contains("<a href=\"#run-0\">violated</a>") && page.contains("id=\"run-0\""));
    folder.run("explore f.mon --report f.mon").assert_refused("this command reads that file");
}

#[test]
fn the_matrix_leads_to_each_interaction() {
    let rules = LAMPS.replace("property gets_lit { eventually lit or locked() }", "");
    let page = page_of(&Folder::with(&[("f.mon", rules.as_bytes())]), "interactions f.mon", b"");
    assert!(page.contains("banner bad\">1 interaction<"), "{}", texts(&page));
    assert_eq!(page.matches("title=\"locked with timer\"><a href=\"#run-0\">").count(), 2);
    assert!(texts(&page).contains("locked() with timer(0) breaks can_light of timer(0)"));
}

#[cfg(unix)]
#[test]
fn a_page_that_cannot_be_written_leaves_the_earlier_one() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = Folder::with(&[("f.mon", LAMPS.as_bytes()), ("t.log", read(crate::FAULTY_CHAT).as_bytes())]);
    let page = folder.path("page.html");
    symlink("page.html", folder.path("r.html")).expect("a link");
    for line in ["check chat t.log", "explore f.mon", "interactions f.mon"] {
        std::fs::write(&page, "earlier").expect("a file");
        std::fs::set_permissions(&page, PermissionsExt::from_mode(0o640)).expect("a file");
        // Writing fails after the first block, as on a disk that is nearly full.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {line} --report r.html");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_tracemon")]).current_dir(folder.path(""));
        let failed = shell.output().expect("an exit");
        assert!(String::from_utf8_lossy(&failed.stderr).contains("cannot write the report to r.html"), "{failed:?}");
        assert_eq!((failed.status.code(), &*read(&page)), (Some(2), "earlier"));
        assert_eq!(std::fs::read_dir(folder.path("")).expect("a folder").count(), 4);

        assert_eq!(folder.run(&format!("{line} --report r.html")).status, 1);
        assert!(read(&page).contains("</html>"));
        assert_eq!(page.metadata().expect("a file").permissions().mode() & 0o777, 0o640);
    }
}
