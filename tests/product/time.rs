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
