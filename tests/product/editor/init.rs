//! `tracemon init`.

use std::io::Write;

use crate::monitors::{sample, shipped};
use crate::{Folder, read, run};

const JOBS: &str = "tests/product/editor/logs/jobs.log";

/// The draft for a log. It must compile without a word and read the log, and its rule must pass its test.
#[track_caller]
fn draft(name: &str, log: &[u8]) -> String {
    let (folder, shown) = (Folder::with(&[(name, log)]), String::from_utf8_lossy(&log[..log.len().min(3000)]));
    let made = folder.run(&format!("init {name}"));
    assert!(made.status == 0 && !made.err.contains("cannot be read"), "{shown}\n{made}");
    assert!(!made.out.contains(|c: char| c.is_control() && !"\n\t".contains(c)), "{made:?}");
    let (head, rule) = made.out.split_at(made.out.find("\n// rule ").unwrap_or_else(|| panic!("{shown}\n{made}")));
    let rule: String = rule.lines().flat_map(|line| [line.trim_start_matches("//"), "\n"]).collect();
    std::fs::write(folder.path("f.mon"), format!("{head}{rule}")).expect("a file");
    let (events, tested) = (folder.run(&format!("events f.mon {name}")), folder.run("test f.mon"));
    assert!(events.status == 0 && events.err.is_empty(), "{shown}\n{made}\n{events}");
    assert!(tested.status == 0, "{shown}\n{made}\n{tested}");
    made.out
}

/// The same, without its comments.
#[track_caller]
fn declarations(name: &str, log: &[u8]) -> String {
    let draft = draft(name, log);
    draft.lines().filter(|line| !line.is_empty() && !line.starts_with("//")).collect::<Vec<_>>().join("\n")
}

#[test]
fn drafts_for_common_formats() {
    insta::glob!("logs/*", |path| {
        let name = path.file_name().expect("a name").to_string_lossy();
        insta::assert_snapshot!("draft", draft(&name, read(path).as_bytes()));
    });
}

#[test]
fn a_draft_takes_nearly_all_of_each_sample() {
    for name in shipped() {
        for path in ["clean", "faulty"].map(|kind| sample(&name, kind)) {
            let text = draft(path.rsplit('/').next().expect("a name"), read(&path).as_bytes());
            let counts = text.split_once("These events take ").expect("counts").1.split(' ').step_by(2).take(2);
            let counts: Vec<usize> = counts.map(|count| count.parse().expect("a count")).collect();
            assert!(counts[0] * 10 >= counts[1] * 7, "{text}");
        }
    }
}

#[test]
fn the_manual_shows_the_draft_as_it_is() {
    let page = read("docs/init.md");
    assert!(page.contains(&run(&format!("init {JOBS}")).out));
    assert!(page.contains(&read(JOBS).split_inclusive('\n').take(3).collect::<String>()));
}

#[test]
fn how_a_log_was_saved_makes_no_difference() {
    let log = read(JOBS);
    let utf16: Vec<u8> = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packed.write_all(log.as_bytes()).expect("memory");
    let texts =
        [log.replace('\n', "\r\n"), format!("\u{feff}{}", log.trim_end()), log.replace("INFO", "\x1b[32mINFO\x1b[0m")];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16, packed.finish().expect("memory")]) {
        assert_eq!(draft("a.log", &saved), draft("a.log", log.as_bytes()));
    }
    let table = read("tests/product/editor/logs/doors.csv");
    let titled = |title: &str| format!("{title}\n\n{table}");
    for saved in [table.replace(';', ","), table.replace(';', "\t"), titled("Doors, March"), titled("Doors;;;;")] {
        assert_eq!(declarations("a.txt", saved.as_bytes()), declarations("a.csv", table.as_bytes()));
    }
    let lines = read("tests/product/editor/logs/orders.jsonl");
    let array = format!("[\n{}\n]", lines.trim().replace('\n', ",\n").replace("{\"", "{\n\""));
    assert_eq!(declarations("a.json", array.as_bytes()), declarations("a.log", lines.as_bytes()));
}

#[test]
fn what_people_type_does_not_split_an_event() {
    let table = read("tests/product/editor/logs/doors.csv").replacen("close", "Close", 1) + "Total;;;;99\n";
    let text = declarations("a.csv", table.as_bytes());
    assert!(text.contains("prefix(time, door_no: int)") && text.ends_with("= { Action: i\"close\" }"), "{text}");
    let log = read(JOBS);
    assert_eq!(
        declarations("a.log", log.replacen("carol", "Mary Ann", 1).as_bytes()),
        declarations("a.log", log.as_bytes())
    );
}

#[test]
fn stamps_and_prefixes() {
    for (start, expected) in [
        ("2026/03/01 10:00:0# [error] 31#0: ", "\"%Y/%m/%d %H:%M:%S\"\nprefix(time, level, pid: int)"),
        ("13/03/2026 10:00:0#,250 ", "\"%d/%m/%Y %H:%M:%S,%f\"\nprefix(time) "),
        ("03/13/2026 01:00:0# PM [INFO ] ", "\"%m/%d/%Y %I:%M:%S %p\"\nprefix(time, level) "),
        ("[Sun Mar  1 10:00:0#.25 2026] ", "\"%a %b %e %H:%M:%S%.f %Y\"\nprefix(time) = \"[{time}] \""),
        ("I0301 10:00:0#.000001   77 sync.go:1#] ", "\"%m%d %H:%M:%S%.f\"\nprefix(time, pid: int, source)"),
        ("[    #.250000] ", "timestamps seconds\nprefix(time) "),
        ("177235920000# ", "timestamps millis\nprefix(time) "),
        ("4# 10:00:0#.5 ", "prefix(time, pid: int) = \"{pid} {time} \""),
        ("INFO:app.db:", "prefix(level, source) = \"{level}:{source}:\""),
        ("2026-03-01 10:00:0#,250 - app - INFO - ", "= \"{time} - {source} - {level} - \""),
    ] {
        let line = |n: u8| {
            format!(
                "{}disk {n} is full\n",
                start.replace("31#0", "31\0").replace('#', &n.to_string()).replace('\0', "#0")
            )
        };
        let text = declarations("a.log", (1..6).map(line).collect::<String>().as_bytes());
        assert!(text.contains(expected) && text.ends_with("(disk: int) = \"disk {disk} is full\""), "{start}\n{text}");
    }
}

#[test]
fn what_the_sample_cannot_settle_is_said() {
    let folder = Folder::with(&[
        ("dates.log", b"01/02/2026 10:00:00 door 1 opened\n01/02/2026 10:00:01 door 2 opened\n"),
        ("cut.jsonl", b"starting up\n{\"event\": \"a\"}\n{\"event\": \"b\"}\n{\"event\": \"a\"}\n{\"event\": \"c"),
        ("empty.log", b"\n \n"),
        ("core", b"\x7fELF\x02\x01\0\0\0\0\0\0"),
    ]);
    let dates = folder.run("init dates.log");
    assert!(dates.err.contains("check the line `timestamps`") && dates.out.contains("// Check this"), "{dates}");
    let cut = folder.run("init cut.jsonl");
    assert!(cut.err.contains("1 record cannot be read, the first at cut.jsonl:5"), "{cut}");
    folder.run("init empty.log").assert_refused("it is empty");
    folder.run("init core").assert_refused("it is no text");
    folder.run("init none.log").assert_refused("cannot read none.log");
}

/// Text from a log stays text, whatever it means in a template, a string or a terminal.
#[test]
fn any_text_gives_a_draft_that_reads_it() {
    let pieces: Vec<&[u8]> = b"{|}|{_}|{x:/|/}|\"|\"\"\"|'|\\|//| | | |\t|=|:|,|(|)|[|]|\x1b]0;x\x07|\xff|\xe2\x80\xae|\xc3\xa9|job|time|end|any|\
        msg|for|user|INFO|7|-3|1.5|99999999999999999999|2s|10:00:00|2026-02-30|a.b|\r|#|event x"
        .split(|&byte| byte == b'|')
        .collect();
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..crate::seeds(40) {
        let mut text = |most| {
            (0..random.usize(1..most)).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect::<Vec<u8>>()
        };
        let (keys, heads) = ([text(3), text(3)], [text(6), text(6), text(6)]);
        let json = |bytes: &[u8]| serde_json::Value::from(String::from_utf8_lossy(bytes)).to_string();
        let cell = |bytes: &[u8]| format!("\"{}\"", String::from_utf8_lossy(bytes).replace('"', "\"\""));
        let mut log =
            if round % 4 == 3 { format!("message,{},{}\n", cell(&keys[0]), cell(&keys[1])).into() } else { Vec::new() };
        for line in 0..12 {
            let message = [&heads[line % 3][..], b"up ", &text(8)].concat();
            log.extend(match round % 4 {
                0 => [b"x", &message[..]].concat(),
                1 => {
                    [&keys[0][..], format!(" 2026-03-01 10:00:{line:02}").as_bytes(), &keys[1], b" ", &message].concat()
                }
                2 => format!("{{\"msg\": {}, {}: {}}}", json(&message), json(&keys[0]), json(&text(3))).into(),
                _ => format!("{},{},{line}", cell(&message), cell(&text(3))).into(),
            });
            log.push(b'\n');
        }
        draft(if round % 4 == 3 { "a.csv" } else { "a.log" }, &log);
    }
}
