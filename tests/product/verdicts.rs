//! No rule holds of what was not checked.

use std::collections::BTreeSet;

use regex::Regex;
use tracemon_compiler::automata::Piece;
use tracemon_compiler::{Program, compile, files};

use crate::monitors::{sample, shipped};
use crate::{ENGINES, Folder, Run, read, run, seeds};

const PANICS: &[u8] = br#"prefix(time) = "{time} {_} "
event panic(code: int) = "panic code {code}"
event oom = "out of memory"
rule no_panic { never panic }
rule no_oom { never oom }
"#;

fn check(rules: &[u8], trace: &[u8]) -> Run {
    Folder::with(&[("f.mon", rules), ("t.log", trace)]).run("check f.mon t.log --output json")
}

#[test]
fn a_misfit_makes_its_rules_unknown_in_every_output() {
    let folder = Folder::with(&[("f.mon", PANICS), ("t.log", b"1 INFO fine\n2 ERROR panic code 0x1F\n")]);
    insta::assert_snapshot!(folder.run("check f.mon t.log --report page.html"));
    assert!(read(folder.path("page.html")).contains(">unknown<"));
    assert_eq!(folder.run("check f.mon t.log --output json").verdicts(), ["unknown", "holds"]);
    assert_eq!(folder.run("check f.mon t.log --output junit").out.matches("<error ").count(), 1);
    assert!(folder.run("events f.mon t.log").out.contains("2  error: the record would be `panic`"));
    assert_eq!(folder.run("check f.mon t.log --rule no_oom").status, 0);
}

#[test]
fn a_misfit_concerns_a_rule_that_sees_every_event() {
    let rules = br#"event a = "ask" event b = "reply" event c(n: int) = "count {n}" rule r { after a immediately b }"#;
    assert_eq!(check(rules, b"ask\ncount many\nreply\n").verdicts(), ["unknown"]);
}

#[test]
fn an_expression_without_a_value_concerns_its_own_rule() {
    let rules = b"event a(n: int) rule r { never a(n) if 1 / n > 1 } rule s { never a(n: 1) }";
    assert_eq!(check(rules, b"a,0\n").verdicts(), ["unknown", "holds"]);
}

#[test]
fn the_wrong_file_is_an_error() {
    let checked = check(PANICS, b"[package]\nname = \"shop\"\n");
    checked.assert_refused("no record has the prefix");
    assert_eq!(checked.verdicts(), ["unknown"; 2]);
    let mut random = fastrand::Rng::with_seed(1);
    check(PANICS, &Vec::from_iter((0..500).map(|_| random.u8(..)))).assert_refused("binary data");
    let with_control_characters = "1 INFO 8=FIX.4.2\x019=65\x0135=A\x01\n\0\0\0\0\0\0\0\0".repeat(2);
    assert_eq!(check(PANICS, with_control_characters.as_bytes()).status, 0);
}

#[test]
fn input_with_nothing_to_read_exercises_no_rule() {
    let keyed = br#"format json event stop = { name: "Stop" } rule r { never stop }"#;
    for (rules, trace, cause) in [
        (PANICS, "", "no records"),
        (b"event a event b rule r { after a expect b }", "\n\n", "no records"),
        (keyed, r#"{"Records": [{"name": "Stop"}]}"#, "keys that the events need: `name`"),
        (b"event a rule r { never a }", r#"{"type": "a"}"#, "need: `event`"),
    ] {
        let checked = check(rules, trace.as_bytes());
        assert!(
            checked.status == 3 && checked.err.contains(cause) && checked.verdicts()[0] == "unexercised",
            "{checked}"
        );
    }
    assert_eq!(check(keyed, br#"{"name": "Start"}"#).verdicts(), ["holds"]);
}

#[test]
fn a_header_must_have_the_columns_of_each_named_event() {
    let rules = br#"format csv event ok = { msg: "ok" } event err = { status: 500 } | { code: 500 }
        rule no_ok { never ok } rule no_err { never err }"#;
    let checked = check(rules, b"msg,state\noops,500\n");
    checked.assert_refused("t.log:1: the header has no column `status`, which `err` needs");
    assert_eq!(checked.verdicts(), ["holds", "unknown"]);
    assert_eq!(check(rules, b"msg,code\noops,500.0\n").verdicts(), ["holds", "violated"]);
}

/// The event that `line` is, as `tracemon events` shows it.
fn event_of(monitor: &str, line: &str) -> Option<String> {
    let shown = Folder::with(&[("t", line.as_bytes())]).run(&format!("events {monitor} t")).out;
    let row = shown.lines().next()?.trim_start().split_once("  ")?.1;
    (!row.starts_with("no event") && !row.starts_with("error")).then(|| row.into())
}

/// Every way to give `line` a closing full stop, another letter case in a word of the templates, or text in its stamp
/// or in one of the ints of its `event`.
fn damages(program: &Program, line: &str, event: &str) -> Vec<String> {
    let shapes =
        program.shapes.iter().flat_map(|shapes| [&shapes.prefix, &shapes.events]).flatten().flat_map(|all| &all.1);
    let name = event.split('(').next().unwrap_or_default();
    let own = shapes.filter(|shape| shape.event.is_none_or(|own| program.events[own.0].name == name));
    let mut damaged = BTreeSet::from([format!("{line}.")]);
    let mut replace =
        |at: usize, len: usize, new: &str| _ = damaged.insert(format!("{}{new}{}", &line[..at], &line[at + len..]));
    let words = Regex::new("[A-Za-z]{2,}").expect("a pattern");
    for piece in own.flat_map(|shape| &shape.pieces) {
        let Piece::Literal { bytes, .. } = piece else { continue };
        let literal = String::from_utf8_lossy(bytes);
        for (start, _) in line.match_indices(&*literal) {
            for at in words.find_iter(&literal).map(|word| start + word.start()) {
                replace(at, 1, &char::from(line.as_bytes()[at] ^ 0x20).to_string());
            }
        }
    }
    let numbers: Vec<_> = Regex::new("[0-9]+").expect("a pattern").find_iter(line).collect();
    let ints = Regex::new(r": ([0-9]+)[,)]").expect("a pattern");
    for int in ints.captures_iter(event) {
        if let [only] = numbers.iter().filter(|number| number.as_str() == &int[1]).collect::<Vec<_>>()[..] {
            ["-", "7b"].iter().for_each(|text| replace(only.start(), only.len(), text));
        }
    }
    if event.contains("(time: ") {
        replace(numbers[0].start(), 0, "#");
    }
    damaged.into_iter().collect()
}

#[test]
fn a_faulty_line_that_is_damaged_never_passes() {
    let (mut random, mut errors) = (fastrand::Rng::with_seed(14), 0);
    // That monitor has an event for every completed request, which takes a damaged one too.
    for name in shipped().into_iter().filter(|name| name != "kubernetes") {
        let source = files::read(format!("monitors/{name}.mon").as_ref()).expect("a monitor");
        let program = compile(source, &mut files::Disk, &[]).program.expect("valid rules");
        let path = sample(&name, "faulty");
        let (text, mut rules) = (read(&path), BTreeSet::new());
        // Each rule is checked alone, on the trace up to its first violation, so that no other can make up for that.
        for violation in run(&format!("check {name} {path} --output json")).objects("violation") {
            let rule = violation["rule"].as_str().expect("a rule").to_owned();
            let Some(line) = violation["line"].as_u64().filter(|_| rules.insert(rule.clone())) else { continue };
            let before: String = text.split_inclusive('\n').take(line as usize - 1).collect();
            let faulty = text.lines().nth(line as usize - 1).expect("the line");
            // A deadline may be missed at any record.
            let Some(event) = event_of(&name, faulty) else { continue };
            let mut all = damages(&program, faulty, &event);
            random.shuffle(&mut all);
            for (number, line) in all.iter().take(seeds(6)).enumerate() {
                let folder = Folder::with(&[("t", format!("{before}{line}\n").as_bytes())]);
                let checked =
                    folder.run(&format!("check {name} t --rule {rule} --open-end --engine {}", ENGINES[number % 2]));
                // Where the damage is within a `str`, it is the same event about something else.
                let is_other_value = || {
                    event_of(&name, line)
                        .is_some_and(|new| new != event && new.split('(').next() == event.split('(').next())
                };
                assert!(checked.status != 0 || is_other_value(), "{name}, {rule}:\n{faulty}\n{line}");
                errors += usize::from(checked.status == 2);
            }
        }
    }
    assert!(errors > 50, "{errors}");
}
