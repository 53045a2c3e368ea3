//! The order of records: zones, rotations, and stamps that fall.

use std::fs::File;
use std::time::{Duration, SystemTime};

use crate::input::gzip;
use crate::{Folder, finish};

const JOBS: &str = r#"prefix(time) = "{time} "
event start = "start"
event done = "done"
rule in_time { after start expect done within 1m }
"#;

const KEYS: &str = r#"prefix(time) = "{time} "
event revoked = "revoked"
event used = "used"
rule r { after revoked forbid used }
"#;

fn jobs(timestamps: &str, logs: &[(&str, &str)]) -> Folder {
    let rules = format!("{timestamps}\n{JOBS}");
    let logs = logs.iter().map(|(name, text)| (*name, text.as_bytes()));
    Folder::with(&logs.chain([("f.mon", rules.as_bytes())]).collect::<Vec<_>>())
}

#[test]
fn logs_with_and_without_zones_are_merged_only_once_the_zone_is_given() {
    let folder = jobs("", &[("a", "2026-07-01T10:00:00Z start\n"), ("b", "2026-07-01 12:00:05 done\n")]);
    folder.run("check f.mon --merge a b").assert_refused("`--timezone` gives the zone");
    let status = |zone| folder.run(&format!("check f.mon --merge a b --timezone {zone}")).status;
    assert_eq!(["Europe/Amsterdam", "+02:00", "CEST", "UTC", "-05", "Mars", "CST"].map(status), [0, 0, 0, 1, 1, 2, 2]);
}

#[test]
fn local_time_goes_through_the_changes_of_the_clocks() {
    let log = "2026-03-29 01:59:50 start\n2026-03-29 03:00:10 done\n2026-10-25 02:59:50 start\n2026-10-25 02:00:10 done\n\
               2026-10-25 02:30:00 start\n2026-10-25 02:30:05 done\n";
    let folder = jobs("", &[("t", log)]);
    assert_eq!(folder.run("check f.mon t --timezone Europe/Berlin").status, 0);
    assert!(folder.run("events f.mon t --timezone Europe/Berlin").out.contains("4  done(time: 2026-10-25T01:00:10Z)"));
    assert_eq!(folder.run("check f.mon t").status, 2);
}

#[test]
fn a_stamp_without_a_year_takes_it_from_the_date_of_the_file() {
    let folder = jobs(r#"timestamps "%b %e %H:%M:%S""#, &[("t", "Mar 29 01:59:50 start\nMar 29 03:00:10 done\n")]);
    let status = |days_since_1970: u64| {
        let date = SystemTime::UNIX_EPOCH + Duration::from_secs(days_since_1970 * 86_400);
        File::options().append(true).open(folder.path("t")).and_then(|file| file.set_modified(date)).expect("a date");
        folder.run("check f.mon t --timezone Europe/Berlin").status
    };
    // In April 2026, in February 2027, and in April 2027, when the clocks had changed on the 28th.
    assert_eq!([20_550, 20_860, 20_915].map(status), [0, 0, 1]);
}

#[test]
fn a_zone_name_with_several_meanings_needs_the_place() {
    let log = "2026-03-29 00:59:50 GMT start\n2026-03-29 02:00:10 IST done\n";
    let folder = jobs(r#"timestamps "%F %T %Z""#, &[("t", log), ("u", "2026-03-29 00:59:50 XYZ start\n")]);
    folder.run("check f.mon t").assert_refused("several meanings");
    assert_eq!(folder.run("check f.mon t --timezone Europe/Dublin").status, 0);
    folder.run("check f.mon u").assert_refused("unknown zone");
}

#[test]
fn a_log_and_its_rotations_are_one_trace() {
    let oldest = gzip(b"5 revoked\n");
    let files = [("a.log", &b"5 used\n"[..]), ("a.log.1", b"5 idle"), ("a.log.2.gz", &oldest), ("b.log", b"4 used\n")];
    let folder = Folder::with(&[&files[..], &[("f.mon", KEYS.as_bytes())]].concat());
    for merged in ["", " b.log --merge"] {
        let checked = folder.run(&format!("check f.mon a.log a.log.1 a.log.2.gz --output json{merged}"));
        let [violation] = &checked.objects("violation")[..] else { panic!("{checked}") };
        assert_eq!([&violation["file"], &violation["since_file"]], ["a.log", "a.log.2.gz"]);
    }
    insta::assert_snapshot!(folder.run("check f.mon a.log b.log a.log.2.gz a.log.1"));
}

#[test]
fn stamps_that_fall_by_hours_are_an_error_where_order_matters() {
    let check = |more: &str, options: &str, trace: &[u8]| {
        let folder = Folder::with(&[("f.mon", format!("{KEYS}{more}").as_bytes())]);
        finish(&mut folder.command(&format!("check f.mon --output json{options}")), trace)
    };
    let (joined, each_alone) =
        (b"90000 used\n100 revoked\n", "rule s { never used, used } rule t { never revoked if false }");
    let checked = check(each_alone, "", joined);
    checked.assert_refused("-:2: the stamp is 89900s behind that at line 1");
    assert_eq!(checked.verdicts(), ["unknown", "unknown", "holds"]);
    assert_eq!(check("", "", b"7300 used\n100 revoked\n").status, 0);
    assert_eq!(check(each_alone, " --rule t", joined).status, 0);
    assert_eq!(check("", " --max-skew 2d", joined).status, 0);
    assert_eq!(
        check("rule s { var last: time  on any(time) { assert time >= last; last = time } }", "", joined).status,
        1
    );
}

#[test]
fn only_a_local_time_can_be_in_the_hour_that_the_clocks_repeat() {
    let rules = r#"prefix(time) = "{time} "
        event used(expires: time) = "used {expires}"
        rule fresh { never used(time, expires) if expires < time }"#;
    let status = |log: &str| {
        let folder = Folder::with(&[("f.mon", rules.as_bytes()), ("t", log.as_bytes())]);
        folder.run("check f.mon t --timezone Europe/Berlin").status
    };
    assert_eq!(status("2026-10-25T00:30:00Z used 2026-10-25T00:10:00Z\n"), 1);
    assert_eq!(status("1792888200 used 1792887000\n"), 1);
    assert_eq!(status("2026-10-25T02:30:00 used 2026-10-25T02:10:00\n"), 0);
}

const GRANTS: &str = "rule r { before use_it require grant }";

/// The logs `a` and `b`, which were last written to on these days since 1970.
fn dated(rules: &str, logs: [(&str, u64); 2]) -> Folder {
    let rules = format!("{rules}\n{GRANTS}");
    let folder = Folder::with(&[("f.mon", rules.as_bytes()), ("a", logs[0].0.as_bytes()), ("b", logs[1].0.as_bytes())]);
    for (name, (_, day)) in ["a", "b"].into_iter().zip(logs) {
        let file = File::options().write(true).open(folder.path(name)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400)).unwrap();
    }
    folder
}

#[test]
fn one_log_does_not_put_another_into_the_repeated_hour() {
    let rules = r#"timestamps "%b %e %T" in "Europe/Berlin"
        prefix(time) = "{time} "
        event grant = "grant"
        event use_it = "use""#;
    let november_2026 = 20_760;
    let folder = dated(rules, [("Oct 25 02:30:00 grant\n", november_2026), ("Oct 25 02:10:00 use\n", november_2026)]);
    assert_eq!(folder.run("check f.mon --merge a b").status, 1);
}

#[test]
fn the_date_of_a_copy_does_not_move_one_source_by_a_year() {
    let sources = |first: &str| {
        format!(
            r#"source a {{ timestamps {first} prefix(time) = "{{time}} " event grant = "grant" }}
               source b {{ timestamps "%b %e %T" prefix(time) = "{{time}} " event use_it = "use" }}"#
        )
    };
    let (april_2025, april_2026, used) = (20_180, 20_545, "Mar  1 10:00:05 use\n");
    let check = |first: &str, granted: &str, day| {
        dated(&sources(first), [(granted, april_2025), (used, day)]).run("check f.mon a=a b=b --timezone UTC")
    };
    assert_eq!(check(r#""%b %e %T""#, "Mar  1 10:00:09 grant\n", april_2026).status, 1);
    assert_eq!(check("iso", "2025-03-01T10:00:09 grant\n", april_2025).status, 1);
    check("iso", "2025-03-01T10:00:09 grant\n", april_2026).assert_refused("its file's date");
    let reordered = check("iso reorder 30s", "2025-03-01T10:00:09 grant\n", april_2026);
    reordered.assert_refused("its file's date");
}

#[test]
fn a_number_in_a_row_has_a_zone_whatever_was_read_before() {
    let logs = [("grant,2026-03-01T10:00:00\n", 0), ("use_it,1772359206\n", 0)];
    dated("event grant(time) event use_it(time)", logs).run("check f.mon --merge a b").assert_refused("`--timezone`");
}

#[test]
fn a_time_before_the_first_stamp_of_a_merged_log_is_placed_too() {
    let rules = r#"format json
        timestamps iso in "Europe/Berlin"
        event lease(from: time, until: time) = { k: "lease" }
        event tick(time) = { k: "tick" }
        rule short { never lease(from, until) if until - from > 1h }"#;
    let lease = r#"{"k": "lease", "from": "2026-10-24T20:00:00", "until": "2026-10-25T02:30:00"}"#;
    let tick = "{\"k\": \"tick\", \"time\": \"2026-10-24T20:00:00\"}\n";
    let log = format!("{lease}\n{}{tick}", "{\"k\": \"other\"}\n".repeat(9000));
    let folder = Folder::with(&[("f.mon", rules.as_bytes()), ("a", log.as_bytes()), ("b", tick.as_bytes())]);
    assert_eq!(folder.run("check f.mon --merge a b").status, 1);
}

#[test]
fn among_formats_without_years_an_early_date_keeps_its_own() {
    let rules = r#"timestamps iso | "%b %e %T"
        prefix(time) = "{time} "
        event cert(expires: time) = "expires {expires}"
        rule fresh { never cert(time, expires) if expires < time }"#;
    let log = "2026-11-01T10:00:00Z expires 1970-01-01T00:00:00Z\n";
    assert_eq!(Folder::with(&[("f.mon", rules.as_bytes()), ("t", log.as_bytes())]).run("check f.mon t").status, 1);
}

#[test]
fn a_record_that_rotation_has_cut_is_whole() {
    let check = |rules: &str, files: [&str; 3]| {
        let rules = format!("{rules}\nrule r {{ never bad }}");
        let files = ["t.log.2", "t.log.1", "t.log"].into_iter().zip(files.map(str::as_bytes));
        let folder = Folder::with(&files.chain([("f.mon", rules.as_bytes())]).collect::<Vec<_>>());
        let checked = folder.run("check f.mon t.log t.log.1 t.log.2 --output json");
        let place = |it: &serde_json::Value| format!("{}:{}", it["file"].as_str().unwrap(), it["line"]);
        checked.objects("violation").iter().map(place).collect::<Vec<_>>()
    };
    let lines = "continuation \"\\t{_}\"\nevent bad = \"error{_}cause: oom\"";
    let found = check(lines, ["ok\nerror", "\tcause: oom\nerror\n", "\tcause: oom\nerror\n\tcause: oom\n"]);
    assert_eq!(found, ["t.log.2:2", "t.log.1:2", "t.log:2"]);

    let (parts, part) =
        ("envelope cri\nevent bad = \"access denied\"", |part| format!("2026-03-01T10:00:00Z {part}\n"));
    let (start, other) = (part("stdout P access") + &part("stderr F ok"), part("stderr F ok"));
    assert_eq!(check(parts, [&start, &other, &(other.clone() + &part("stdout F  denied"))]), ["t.log:2"]);
    assert_eq!(check(parts, [&other, &part("stdout P access denied"), &other]), ["t.log:2"]);
}

#[test]
fn a_record_that_rotation_has_cut_has_a_history() {
    let rules = "continuation \"\\t{_}\"\nevent bad = \"error{_}cause: oom\"\nrule r { never bad }";
    let folder = Folder::with(&[("f.mon", rules.as_bytes()), ("t.log.1", b"error\n"), ("t.log", b"\tcause: oom\n")]);
    assert_eq!(folder.run("check f.mon t.log t.log.1 --report page.html").status, 1);
    let page = crate::read(folder.path("page.html"));
    assert!(page.contains("<svg") && !page.contains("has changed"), "{page}");
}

#[test]
fn a_late_answer_is_in_the_year_that_the_check_gave_it() {
    let rules = r#"source a { timestamps "%b %e %T" prefix(time) = "{time} " event grant = "grant" }
        source b { timestamps "%b %e %T" prefix(time) = "{time} " event use_it = "use" }
        rule soon { after grant expect use_it within 10s }"#;
    let (april_2025, april_2026) = (20_180, 20_545);
    let folder = dated(rules, [("Mar  1 10:00:00 grant\n", april_2025), ("Mar  1 10:00:30 use\n", april_2026)]);
    let checked = folder.run("check f.mon a=a b=b");
    assert!(checked.out.contains("it came 20s late"), "{checked}");

    let logs = [("t.log.1", "Dec 31 23:59:50 start\n"), ("t.log", "Jan  1 00:01:10 done\n")];
    let checked = jobs("timestamps \"%b %e %T\"", &logs).run("check f.mon t.log t.log.1");
    assert!(checked.out.contains("it came 20s late"), "{checked}");
}

#[test]
fn a_late_answer_far_into_a_log_has_its_own_line() {
    for (end, colour) in [("\n", ""), ("\r\n", ""), ("\n", "\x1b[1m"), ("\r", "")] {
        let idle = format!("{colour}is {}{end}", "idle ".repeat(30)).repeat(9000);
        let log = format!("{idle}5 start{end}{idle}70 other{end}{idle}85 done{end}");
        let checked = jobs("", &[("t.log", &log)]).run("check f.mon t.log");
        assert!(checked.out.contains("answer 27003 | 85 done"), "{checked}");
    }
}
