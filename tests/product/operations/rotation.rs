//! A log whose format changes when it is rotated.

use std::fs;
use std::time::Duration;

use crate::live::append;
use crate::{Folder, Run};

const PLAIN: &str = "event ok(id: int, n: int)\nevent stop(id: int, n: int)";
const CSV: &str = "format csv\nevent ok = { what: \"ok\" }\nevent stop(id: int) = { what: \"stop\" }";
const TEXT: &str = "continuation \" {_}\"\nevent ok = \"ok\"\nevent stop(id: int) = \"stop {id}\"";
const OBJECT: &str = "{\"event\": \"stop\", \"what\": \"stop\", \"id\": 1, \"n\": 2}\n";

const WITH_STATE: &str = "check f.mon t.log --state state --output json";
const AT_ONCE: &str = "check f.mon t.log t.log.1 --output json";

/// The `older` file has been checked with a state, and then rotated.
fn rotated(events: &str, older: &str, newer: &str) -> Folder {
    let rules = format!("{events}\nrule r {{ never stop(id) }}");
    let folder = Folder::with(&[("f.mon", rules.as_bytes()), ("t.log", older.as_bytes())]);
    assert_eq!(folder.run(WITH_STATE).objects("violation").len(), 0);
    std::thread::sleep(Duration::from_millis(20));
    fs::rename(folder.path("t.log"), folder.path("t.log.1")).unwrap();
    fs::write(folder.path("t.log"), newer).unwrap();
    folder
}

#[track_caller]
fn assert_stops(run: Run, case: &str) {
    let ids: Vec<_> = run.objects("violation").iter().map(|it| it["key"]["id"].as_i64()).collect();
    assert_eq!((ids, run.status), (vec![Some(1)], 1), "{case:?}: {run}");
}

#[test]
fn each_file_has_its_own_header_and_line_ends() {
    let cases = [
        (PLAIN, "ok,3,4\n", "n,id,event\n2,1,stop\n"),
        (PLAIN, "event,id,n\nok,3,4\n", "event,n,id\nstop,2,1\n"),
        (CSV, "what,id\nok,3\n", "\nid;what;note\n1;stop;a\n"),
        (TEXT, "ok\n", "ok\rstop 1\rok\rok\r"),
        (TEXT, "ok\rok\r", "stop 1\nok\n"),
        ("event stop(id: int) = \"got {_} stop {id}\"", "10%\r100%\n", "ok\ngot a\rb stop 1\n"),
        // A log that is copied and truncated does not get its header again.
        (PLAIN, "event,n,id\nok,3,4\n", "stop,2,1\n"),
    ];
    for (events, older, newer) in cases {
        let folder = rotated(events, older, newer);
        assert_stops(folder.run(WITH_STATE), newer);
        assert_stops(folder.run(AT_ONCE), newer);
    }
}

#[test]
fn a_missing_header_is_refused_unless_the_log_is_followed() {
    for (events, older, newer) in [(CSV, "what,id\nok,3\n", "stop,1\n"), (PLAIN, "n,id,event\n3,4,ok\n", "2,1,stop\n")]
    {
        let folder = rotated(events, older, newer);
        assert_stops(folder.run(WITH_STATE), newer);
        folder.run(AT_ONCE).assert_refused("no header");
    }
}

#[test]
fn no_other_first_lines_change_the_format() {
    let declared = format!("{CSV}\ncolumns note, what, id");
    let objects = "{\"event\": \"ok\", \"id\": 3, \"n\": 4}\n".repeat(120);
    for (events, older, newer) in [
        (&*declared, "a,ok,3\n", "\"select\n a||b\n from t\",ok,2\nb,stop,1\n"),
        (CSV, "what,id,a,b\nok,3,x,y\n", "ok,4,what,id\nstop,1,x,y\n"),
        (PLAIN, "ok,3,4\n", "@x.org\nstop,1,2\n"),
        (PLAIN, "@1 ok(3, 4);\n", "# opened\n@3 stop(1, 2);\n"),
        (PLAIN, &objects, &format!("log reopened\n{objects}{OBJECT}")),
    ] {
        assert_eq!(rotated(events, older, newer).run(WITH_STATE).objects("violation").len(), 1, "{newer}");
    }
}

#[test]
fn records_of_another_format_are_errors() {
    for (events, older, newer, cause) in [
        (PLAIN, "n,id,event\n3,4,ok\n", "other,5,6\nstop,1,2\n", "starts with an event's name"),
        (PLAIN, "event,n,id\nok,3,4\n", "stop;1;2;a, b\n", "starts with an event's name"),
        (PLAIN, "ok,3,4\n", OBJECT, "the record is JSON"),
        (PLAIN, "event,n,id\nok,3,4\n", OBJECT, "the record is JSON"),
        (CSV, "what,id\nok,3\n", OBJECT, "the record is JSON"),
        (PLAIN, "ok,3,4\n", "@1 stop(1, 2)\n", "MonPoly"),
    ] {
        rotated(events, older, newer).run(WITH_STATE).assert_refused(cause);
    }
    let rows = "ok,2fa,3,4\nok,,3,4\n{12-AB},no event,3,4\nb,stop,1,2\n";
    assert_stops(rotated(PLAIN, "a,event,id,n\nb,ok,3,4\n", rows).run(WITH_STATE), rows);
}

#[test]
fn no_later_run_holds_after_a_faulty_header() {
    let named = "format csv\nevent ok = { what: \"ok\" }\nevent stop(id: int) = { what: \"stop\", id: \"{id}\" }";
    for (events, older, newer, row) in [
        (CSV, "what,id\nok,3\n", "Jobs of Monday\nid,what\n", "1,stop\n"),
        (CSV, "what,id,note\nok,3,a\n", "id,note,action\n", "1,a,stop\n"),
        (CSV, "what,id\nok,3\n", "what,id\nok,4\nid,what\n", "1,stop\n"),
        (CSV, "note,what,who,id\na,ok,b,3\n", "note,user,action,id\n", "a,b,stop,1\n"),
        (PLAIN, "event,a,b\nok,3,4\n", "a,b,type\n", "1,2,stop\n"),
        (named, "what,id,a\nok,3,x\n", "what,a\n", "stop,x\n"),
    ] {
        let folder = rotated(events, older, newer);
        folder.run(WITH_STATE).assert_refused("header");
        append(&folder, "t.log", row);
        folder.run(WITH_STATE).assert_refused("the state stays");
    }
}

#[test]
fn a_header_may_come_only_in_a_later_run() {
    let folder = rotated(CSV, "what,id\nok,3\n", "\r\n");
    assert_eq!(folder.run(WITH_STATE).status, 0);
    append(&folder, "t.log", "id,what\n1,stop\n");
    assert_stops(folder.run(WITH_STATE), "after an empty line");
}

#[test]
fn late_lines_of_the_renamed_file_keep_its_format() {
    let folder = rotated(CSV, "what,id\nok,3\n", "id,what\n2,ok\n");
    assert_eq!(folder.run(WITH_STATE).status, 0);
    append(&folder, "t.log.1", "stop,1\n");
    assert_stops(folder.run(WITH_STATE), "the older file");
    append(&folder, "t.log", "1,stop\n");
    assert_stops(folder.run(WITH_STATE), "the newer file");
}

#[test]
fn a_file_that_is_closed_does_not_bring_its_header_back() {
    let folder = rotated(CSV, "what,id\nok,3\n", "id,what\n2,ok\n");
    assert_eq!(folder.run(WITH_STATE).status, 0);
    std::thread::sleep(Duration::from_millis(20));
    fs::rename(folder.path("t.log.1"), folder.path("t.log.2")).unwrap();
    fs::rename(folder.path("t.log"), folder.path("t.log.1")).unwrap();
    append(&folder, "t.log", "");
    assert_eq!(folder.run(WITH_STATE).status, 0);
    append(&folder, "t.log", "1,stop\n");
    assert_stops(folder.run(WITH_STATE), "no header");
}

#[test]
fn records_that_wait_in_a_state_are_not_read_by_another_header() {
    let events = format!("{CSV}\nreorder 30s\nprefix(time) = {{}}");
    let folder = rotated(&events, "time,what,id\n5,stop,1\n", "time,id,what\n6,2,ok\n");
    for _ in 0..2 {
        folder.run(WITH_STATE).assert_refused("the header has changed");
    }
    let folder = rotated(&events, "time,what,id\n5,stop,1\n", "\"time\",what,id,note\n60,ok,2,a\n");
    assert_stops(folder.run(WITH_STATE), "the same columns");
}
