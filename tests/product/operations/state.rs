//! `--state`, from run to run.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::JOBS;
use crate::live::{Process, Watch, append};
use crate::{ENGINES, Folder, Run, finish, utf16};

const CHECK: &str = "check f.mon t.log --state state --output json";

fn shell(folder: &Folder, script: &str) -> Run {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(folder.path(".")).env("TRACEMON", env!("CARGO_BIN_EXE_tracemon"));
    finish(&mut command, b"")
}

fn ids(run: &Run) -> Vec<i64> {
    run.objects("violation").iter().filter_map(|it| it["key"]["id"].as_i64()).collect()
}

#[test]
fn the_next_run_finds_its_place_after_any_rotation() {
    let scripts = [
        ("printf '2\\nstop,3\\nstop,4\\n' >> t.log", 1),
        ("printf '2\\nstop,3' >> t.log; mv t.log t.log.1; echo stop,4 > t.log", 1),
        ("echo 2 >> t.log; gzip -c t.log > t.log.2.gz; rm t.log; echo stop,3 > t.log.1; echo stop,4 > t.log", 1),
        ("printf '2\\nstop,' >> t.log; cp t.log t.log.1; printf '3\\nstop,4\\n' > t.log", 1),
        ("echo 2 >> t.log; cp t.log t.log.1; printf 'stop,3\\nstop,4\\n' >> t.log", 1),
        ("echo 2 >> t.log; mv t.log t.log-20260301; printf 'stop,3\\nstop,4\\n' > t.log-20260302", 1),
        ("printf '2\\nstop,3\\nstop,4\\n' >> t.log; ln t.log t.log-20260301", 1),
        ("printf 'stop,2\\nstop,3\\nstop,4\\n' > t.log", 2),
    ];
    for (script, status) in scripts {
        let folder =
            Folder::with(&[("f.mon", b"event stop(id: int)\nrule r { never stop(id) }"), ("t.log", b"stop,1\nstop,")]);
        let first = folder.run(CHECK);
        assert!(ids(&first) == [1] && first.err.contains("left for the next run"), "{first}");
        assert_eq!(shell(&folder, &format!("sleep 0.02; {script}")).status, 0);
        let second = folder.run(CHECK);
        assert_eq!((ids(&second), second.status), (vec![2, 3, 4], status), "{script}: {second}");
        assert_eq!(second.err.contains("lines may have been lost"), status == 2);
        let third = folder.run(CHECK);
        assert_eq!(
            (ids(&third), third.status, &third.objects("summary")[0]["rules"]["r"]["earlier"]),
            (vec![], 0, &json!(4)),
            "{script}"
        );
    }
}

#[test]
fn a_header_an_encoding_and_the_text_of_since_outlast_their_file() {
    let rules =
        b"format csv\nprefix(time) = {}\nevent start(id: int) = { op: \"start\" }\nevent stop(id: int) = { op: \"end\" }
        rule r per id { after start expect stop within 1s }";
    let start = "Jobs\r\nop;time;id\r\nstart;1;7\r\n";
    let folder = Folder::with(&[("f.mon", rules), ("t.log", &utf16(start))]);
    assert_eq!(folder.run(CHECK).status, 0);
    fs::write(folder.path("t.log"), utf16(&format!("{start}start;1;8\r\nend;1;8\r\n"))).expect("a longer log");
    fs::rename(folder.path("t.log"), folder.path("t.log.1")).expect("a rotation");
    append(&folder, "t.log", "op;time;id\n");
    assert_eq!(folder.run(CHECK).status, 0);
    fs::remove_file(folder.path("t.log.1")).expect("no rotation");
    append(&folder, "t.log", "start;9;9\n");
    let last = folder.run(CHECK);
    let found: Vec<_> =
        last.objects("violation").iter().map(|it| json!([it["line"], it["since"], it["since_record"]])).collect();
    assert_eq!((found, last.status), (vec![json!([2, 3, "start;1;7"])], 1), "{last}");
}

#[test]
fn the_text_of_since_is_saved_from_anywhere_in_a_long_log() {
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes()), ("t.log", b"")]);
    let line =
        |job: i64| if job % 7919 < 2 { format!("1 job {job} started\r\n") } else { format!("1 noise {job}\r\n") };
    let log: String = (0..150_000).map(line).collect();
    // Each run but the last stops within a line that is saved later.
    let cuts = [0, log.find("job 39595 ").expect("a job"), log.find("job 95028 ").expect("a job"), log.len()];
    for part in cuts.windows(2) {
        append(&folder, "t.log", &log[part[0]..part[1]]);
        assert_eq!(folder.run(CHECK).status, 0);
    }
    assert_eq!(shell(&folder, "mv t.log t.log.1; gzip t.log.1; echo 999 noise > t.log").status, 0);
    let quoted: Vec<_> = folder.run(CHECK).objects("violation").iter().map(|it| it["since_record"].clone()).collect();
    assert_eq!(quoted, log.lines().filter(|line| line.ends_with("started")).collect::<Vec<_>>());
}

#[test]
fn pipes_go_on_from_each_other() {
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes())]);
    let check = |input: &str| finish(&mut folder.command("check f.mon --state state"), input.as_bytes());
    assert_eq!(check("1 job 1 started").status, 0);
    assert_eq!(check("2 noise\n").status, 0);
    let last = check("100 noise\n");
    assert!(
        last.status == 1 && last.out.contains("since 1 | 1 job 1 started") && last.out.contains("line 3 is later"),
        "{last}"
    );
}

#[test]
fn a_state_is_private_locked_and_never_silently_replaced() {
    let folder =
        Folder::with(&[("f.mon", JOBS.as_bytes()), ("t.log", b"1 job 1 started\n100 noise\n"), ("u.log", b"")]);
    let watch = Watch::start(&folder, "f.mon t.log --state state --follow");
    watch.expect(&json!({"line": 2}));
    folder.run(CHECK).assert_refused("another process is using it");
    assert_eq!(watch.interrupt().1, Some(1));
    assert_eq!(fs::metadata(folder.path("state")).expect("a state").permissions().mode() & 0o777, 0o600);
    folder.run("check f.mon t.log u.log --state state").assert_refused("add `--merge`");

    let good = fs::read(folder.path("state")).expect("a state");
    let with = |at: usize| [&good[..at], &[good[at] + 1], &good[at + 1..]].concat();
    for (bad, cause) in
        [(vec![], "damaged"), (with(20), "damaged"), (with(15), "format version 2"), (JOBS.into(), "no state")]
    {
        fs::write(folder.path("state"), &bad).expect("a file");
        folder.run(CHECK).assert_refused(cause);
        assert_eq!(fs::read(folder.path("state")).expect("a file"), bad);
    }
}

#[test]
fn a_full_disk_and_a_closed_output_leave_the_last_good_state() {
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes()), ("t.log", b"1 job 0 started\n")]);
    assert_eq!(folder.run(CHECK).status, 0);
    let good = fs::read(folder.path("state")).expect("a state");
    append(&folder, "t.log", &(1..2000).map(|job| format!("100 job {job} started\n")).collect::<String>());
    // A limit on the size of files fails a write as a full disk does.
    shell(&folder, &format!("trap '' XFSZ; ulimit -f 8; $TRACEMON {CHECK}")).assert_refused("the last one stays");
    shell(&folder, &format!("$TRACEMON {CHECK} > /dev/full")).assert_refused("cannot write the output");
    assert_eq!((fs::read(folder.path("state")).expect("a state"), folder.path("state.new").exists()), (good, false));
    assert_eq!(folder.run(CHECK).violations(), ["in_time:2"]);
}

#[test]
fn a_hundred_kills_lose_nothing() {
    let folder = Folder::with(&[("f.mon", JOBS.as_bytes()), ("t.log", b"")]);
    let (mut rng, mut jobs, mut rotations) = (fastrand::Rng::with_seed(1), 0, 0);
    let output = || fs::File::options().append(true).create(true).open(folder.path("out")).expect("a file");
    for _ in 0..100 {
        let follower = Process(
            folder.command(&format!("{CHECK} --follow")).stdout(output()).stderr(output()).spawn().expect("a process"),
        );
        super::wait_until(|| fs::metadata(folder.path("state")).is_ok_and(|state| state.len() > 60));
        for _ in 0..rng.usize(..12) {
            // Every third job is never finished.
            let finished = if jobs % 3 == 1 { String::new() } else { format!("{jobs}0 job {} finished\n", jobs - 1) };
            let text = format!("{jobs}0 job {jobs} started\n{finished}");
            let (start, end) = text.split_at(rng.usize(..text.len()));
            append(&folder, "t.log", start);
            std::thread::sleep(Duration::from_millis(rng.u64(..20)));
            append(&folder, "t.log", end);
            jobs += 1;
            if rng.u8(..10) == 0 {
                rotations += 1;
                fs::rename(folder.path("t.log"), folder.path(&format!("t.log-20260301-{rotations}")))
                    .expect("a rotation");
            }
        }
        drop(follower);
        // A kill may cut a line of the output.
        append(&folder, "out", "\n");
    }
    append(&folder, "t.log", &format!("{jobs}0 job {} finished\n99999999 noise\n", jobs - 1));
    let (last, out) = (folder.run(CHECK), crate::read(folder.path("out")));
    assert!(last.err.is_empty() && !out.contains("error"), "{last}{out}");
    let mut found: BTreeMap<i64, BTreeSet<String>> = BTreeMap::new();
    for object in
        out.lines().chain(last.out.lines()).filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
    {
        object["key"]["job"]
            .as_i64()
            .into_iter()
            .for_each(|job| _ = found.entry(job).or_default().insert(object["id"].to_string()));
    }
    assert!(found.keys().copied().eq((0..jobs - 1).step_by(3)) && rotations > 20, "{found:?}");
    assert!(found.values().all(|ids| ids.len() == 1), "{found:?}");
}

/// Every release must open these. Never write them again: add a folder for a new version.
#[test]
fn the_states_of_every_format_version_go_on() {
    for sample in fs::read_dir("tests/states").expect("the samples").map(|entry| entry.expect("a sample").path()) {
        let folder = Folder::with(&[]);
        for entry in fs::read_dir(&sample).expect("a sample").map(|entry| entry.expect("a file")) {
            fs::copy(entry.path(), folder.path(&entry.file_name().to_string_lossy())).expect("a copy");
        }
        let run = folder.run("check rules.mon a.log b.log --merge --state state --output json");
        let shown = |it: &serde_json::Value| {
            format!("{} {} {} {} {}\n", it["rule"], it["key"], it["line"], it["id"], it["since_record"])
        };
        let found: String = run.objects("violation").iter().map(shown).collect();
        assert_eq!((&*run.err, found), ("", crate::read(sample.join("expected"))));
    }
}

#[test]
fn either_engine_goes_on_from_the_other() {
    let log = crate::read(crate::FAULTY_CHAT);
    let whole =
        finish(&mut crate::tracemon(".".as_ref(), "check chat --open-end --output json".split(' ')), log.as_bytes());
    let (folder, mut found) = (Folder::with(&[]), Vec::new());
    for (piece, engine) in log.as_bytes().chunks(log.len() / 5).zip(ENGINES.iter().cycle()) {
        append(&folder, "t.log", str::from_utf8(piece).expect("ASCII"));
        found.extend(
            folder.run(&format!("check chat t.log --state state --output json --engine {engine}")).violations(),
        );
    }
    assert!(found.len() >= 2 && found == whole.violations(), "{found:?}");
}

/// Runs `script`, in which `run` checks with a state. Its last run must report these values of `n`, and end with `status`.
#[track_caller]
fn assert_last_run(rules: &str, script: &str, values: &[i64], status: i32) {
    let folder = Folder::with(&[("f.mon", rules.as_bytes())]);
    let functions = r#"run() { $TRACEMON check f.mon "$@" --state state --output json > out; }; set +e"#;
    let run = shell(&folder, &format!("{functions}; {script}; status=$?; cat out; exit $status"));
    let found: Vec<_> = run.objects("violation").iter().filter_map(|it| it["key"]["n"].as_i64()).collect();
    assert_eq!((&found[..], run.status), (values, status), "{script}\n{run}");
}

#[test]
fn no_history_of_a_log_loses_or_repeats_lines_in_silence() {
    let rules = "event bad(n: int)\nevent ok(n: int)\nrule r { never bad(n) }";
    for (script, values, status) in [
        ("echo ok,1 > a; run a; echo bad,2 >> a; rm a; echo ok,3 > a; run a", &[][..], 2),
        (": > a; run a; sleep .02; echo bad,2 >> a; rm a; echo ok,3 > a; run a", &[], 2),
        (
            "echo event,n > a; run a; echo bad,1 >> a; cp a a.2; printf 'event,n\\nbad,2\\n' > a.1; printf 'event,n\\nok,3\\n' > a; run a",
            &[1, 2],
            1,
        ),
        ("echo bad,1 > a; run a; cp a a.1; : > a; touch -r a.1 a; run a; run a", &[], 0),
        (
            "echo bad,1 > a; run a; touch -r a old; sleep .02; cp a a.1; : > a; run a; gzip a.1; touch -r old a.1.gz; echo ok,2 > a; run a",
            &[],
            0,
        ),
        ("echo bad,1 > a; run a; sleep .02; gzip -c a > a.1.gz; echo bad,2 >> a; run a", &[2], 1),
        ("echo ok,1 > a; run a; sleep .02; printf '\\3757zXZ' > a.1.xz; rm a; echo bad,3 > a; run a", &[3], 2),
        ("printf 'ok,1\\rbad,2\\rok' > a; run a", &[2], 1),
    ] {
        assert_last_run(rules, script, values, status);
    }
}

#[test]
fn merged_logs_stay_in_order_from_run_to_run() {
    let rules = |reading: &str| {
        format!(
            "{reading}\nprefix(time) = \"{{time}} \"\nevent a(n: int) = \"a {{n}}\"\nevent b(n: int) = \"b {{n}}\"\nrule r per n {{ after a forbid b }}"
        )
    };
    let (logs, later) = (
        "printf '0.5 x\\n1.0 a 1\\n' > p; printf '2.0 b 1\\n9.0 x\\n' > q; run p q --merge",
        "touch -d 2020-01-01 p q; run p q --merge",
    );
    assert_last_run(&rules("continuation unprefixed"), &format!("{logs}; {later}"), &[1], 1);
    assert_last_run(&rules("reorder 5s"), &format!("{logs}; {later}"), &[1], 1);
    let rotated = "echo '1 a 1' | tee p.log > q.log; run '*.log'; echo '2 b 1' >> q.log; mv q.log q.log.1; run '*.log'";
    assert_last_run(&rules(""), rotated, &[1], 1);
}

#[test]
fn a_wrong_clock_is_told_in_each_run_and_a_quiet_log_settles_its_deadlines() {
    let rules = "event a(n: int, time)\nevent b(n: int, time)\nrule r per n { after a expect b within 10s }";
    assert_last_run(
        rules,
        "printf 'a,1,1\\nb,1,9999999\\na,2,3\\n' > t; run t; printf 'a,3,13\\nb,3,40\\n' >> t; run t",
        &[],
        2,
    );
    let missed = "printf 'a,1,1\\nb,2,11.5\\n' > t; run t";
    assert_last_run(rules, &format!("{missed}; touch -d 2020-01-01 t; run t"), &[1], 1);
}

#[test]
fn a_stop_while_merged_logs_are_caught_up_with_keeps_their_order() {
    let rules = b"event a(n: int, time)\nevent b(n: int, time)\nrule r per n { before b require a }";
    let log = |name: &str, part: &str| (0..100_000).map(|n| format!("{name},{n},{n}.{part}\n")).collect::<String>();
    let folder = Folder::with(&[
        ("f.mon", rules),
        ("p", log("a", "1").as_bytes()),
        ("q", format!("b,-1,0.0\n{}", log("b", "5")).as_bytes()),
    ]);
    let watch = Watch::start(&folder, "f.mon p q --merge --state state --follow");
    watch.expect(&json!({"line": 1}));
    assert_eq!(watch.interrupt().0["r"]["violations"], 1);
    let rest = folder.run("check f.mon p q --merge --state state --output json");
    assert_eq!((rest.status, rest.violations()), (0, vec![]), "{rest}");
}
