//! `draw --as regex` finds what `check` finds, under `grep` and under `rg`.

use std::collections::BTreeSet;
use std::process::Command;

use crate::{Folder, finish, read, run};

/// xorshift, so that every run sees the same traces.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 20) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}

/// `trace` with lines lost, repeated, swapped, respelled and garbled.
fn mutated(trace: &str, random: &mut Random) -> String {
    let mut lines: Vec<String> = trace.lines().map(String::from).collect();
    for _ in 0..lines.len() / 5 {
        let (at, other) = (random.below(lines.len()), random.below(lines.len()));
        let line = lines[at].clone();
        match random.below(9) {
            0 => _ = lines.remove(at),
            1 => lines.insert(at, line),
            2 => lines.swap(at, other),
            3 => lines.insert(at, random.pick(&["## (CL 1) RM 1: a comment", "", "  ", "noise"]).into()),
            4 => lines[at] = line.replacen(random.pick(&["0", "1", "2"]), random.pick(&["0", "1", "11", "-1"]), 1),
            5 => lines[at] = line.replacen(random.pick(&[" 0", " 1"]), random.pick(&[" 00", " -0", " +1", " 01"]), 1),
            6 => lines[at] = line.replacen(' ', random.pick(&["  ", "\t", ""]), 1 + random.below(2)),
            7 => lines[at] = format!("{}{line}{}", random.pick(&["", " "]), random.pick(&["\r", " ", " \t\r", "é"])),
            _ => lines[at] = line.split_inclusive(' ').take(2 + random.below(5)).collect(),
        }
    }
    lines.truncate(lines.len() - random.below(3));
    lines.join("\n") + random.pick(&["\n", "\n", ""])
}

/// The lines that a tool prints for each match, or for all of them together.
struct Found {
    starts: Vec<u64>,
    lines: BTreeSet<u64>,
}

fn search(folder: &Folder, expression: &str, trace: &str) -> Found {
    std::fs::write(folder.path("expression"), expression).expect("a file");
    let tool = |name, options: &[&str]| {
        let mut command = Command::new(name);
        command.args(options).args(["-f", "expression", "t.log"]).current_dir(folder.path("")).env("LC_ALL", "C.UTF-8");
        let found = finish(&mut command, b"");
        assert!(found.status < 2 && found.err.is_empty(), "{name}: {found}\n{expression}");
        found.out
    };
    let number =
        |text: &str| text.split_once(':').and_then(|(number, _)| number.parse::<u64>().ok()).expect("a number");
    let lines = tool("rg", &["-UPn", "--no-config"]).lines().map(number).collect();
    let line_of = |offset: u64| 1 + trace[..offset as usize].matches('\n').count() as u64;
    let starts = tool("grep", &["-Pzob"]).split_terminator('\0').map(number).map(line_of).collect();
    Found { starts, lines }
}

/// Compares each rule that has an expression, on each trace. Returns how many violations each of them had.
fn compare(rules: &str, traces: impl IntoIterator<Item = String>) -> Vec<(String, usize)> {
    let folder = Folder::with(&[("f.mon", rules.as_bytes())]);
    let drawn = folder.run("draw f.mon --as regex");
    assert_eq!(drawn.status, 0, "{drawn}");
    let entries = drawn.out.split("\n\n").filter_map(|entry| entry.strip_prefix("# ")?.trim().split_once('\n'));
    let mut entries: Vec<(&str, &str, usize)> = entries.map(|(rule, expression)| (rule, expression, 0)).collect();
    for trace in traces {
        std::fs::write(folder.path("t.log"), &trace).expect("a trace");
        let violations = folder.run("check f.mon t.log --output json").objects("violation");
        for (rule, expression, count) in &mut entries {
            let found = search(&folder, expression, &trace);
            let own = violations.iter().filter(|violation| violation["rule"] == *rule);
            let spans: BTreeSet<_> =
                own.map(|each| (each["since"].as_u64().expect("a line"), each["line"].as_u64())).collect();
            let starts: Vec<u64> = spans.iter().map(|span| span.0).collect::<BTreeSet<_>>().into_iter().collect();
            assert_eq!(found.starts, starts, "grep, for {rule}, in\n{trace}\nwith {expression}");
            let whole = spans.iter().flat_map(|(since, line)| *since..=line.unwrap_or(trace.lines().count() as u64));
            let (whole, first_lines) = (whole.collect(), starts.into_iter().collect());
            let expected = if rule.ends_with("_first_line") { first_lines } else { whole };
            assert_eq!(found.lines, expected, "rg, for {rule}, in\n{trace}\nwith {expression}");
            *count += spans.len();
        }
    }
    entries.into_iter().map(|(rule, _, count)| (rule.into(), count)).collect()
}

#[track_caller]
fn assert_all_found(counts: Vec<(String, usize)>, rules: usize) {
    assert!(counts.len() == rules && counts.iter().all(|each| each.1 > 0), "{counts:?}");
}

#[test]
#[ignore = "needs ripgrep and GNU grep"]
fn the_chat_rules_on_real_traces_and_on_mutations() {
    let mut traces = vec![read("monitors/samples/chat/clean.log").repeat(8), read(crate::FAULTY_CHAT).repeat(8)];
    traces.extend(
        std::fs::read_dir("../shared/traces/chat").into_iter().flatten().flatten().map(|file| read(file.path())),
    );
    let random = &mut Random(7);
    let mutations: Vec<String> = traces.iter().flat_map(|trace| [(); 4].map(|()| mutated(trace, random))).collect();
    assert_all_found(compare(&read("monitors/chat.mon"), traces.into_iter().chain(mutations)), 7);
}

const PATTERNS: &str = r##"
ignore "#{_}" | "a 2 skip{_}"
enum Mode { Read, ReadWrite }
prefix(pid: int, level: int) = "[{pid}] " with level = 0 | "{level}-{pid} "
event a(x: int, text) = "a {x} {text}" | "a! {text} {x}"
event b(x: int, y: int) = i"b {x} to {y}" | "b {x}" with y = 0
event c(from, to) = "c {from} to {to}"
event d(mode: Mode, on: bool) = "d {mode} {on}"
event e(name) = 'e {name:/\S+/}{_:/( \d+)?/}'
event rest(text) = "a{text}"

rule constants { never (a(x: 1, text: "p") | b(x: -1) | d(mode: Read, on: true) | e(name: "p")) }
rule within_a_line { never (c(from, to) if from == to) | (b(x, y) if x != y and x == 2) }
rule shadowed { never rest(level: 0) }
rule two_events { never c(to), e(name: to) }
rule overlapping_first_line { never a(x), a(x) }
rule repeated { never d, b*, e }
rule at_once { after a(x, text) immediately b(x) | c(to: text) | a(x) }
rule next_seen { after c(from) next e(name: from) | c(to: from) }
rule several_first_line { never b(x: 2)  after d(mode) immediately d(mode) }
rule long_left_first_line { after d, (b | e) immediately a }
"##;

const KEYED: &str = r#"
prefix(pid: int) = "[{pid}] "
event a(x: int, text) = "a {x} {text}"
event b(x: int) = "b {x}"
event c(from) = "c {from} to {_}"
event d = "d {_}"
event e(name) = "e {name}"

rule keyed_first_line per pid { never a(text), any, (c(from: text) | e(name: text)) }
rule long_right_first_line per pid { after a(x) next (b(x) | e)*, (c(from), e(name: from))+, d }
rule partial_first_line per pid, x { after a next b | d }
"#;

fn random_line(random: &mut Random) -> String {
    let shapes =
        ["a N T", "a N T", "a! T N", "B N tO N", "b N", "c T to T", "c T to T", "d M", "e T", "e T N", "aT", "a N "];
    let shape = format!("{}{}\n", random.pick(&["[1] ", "[1] ", "[2] ", "3-1 ", "# ", ""]), random.pick(&shapes));
    let word = |c: char| match c {
        'N' => random.pick(&["1", "2", "-1", "01", "0", "-0"]).to_string(),
        'T' => random.pick(&["p", "p", "q", "p to p", "p 1", "", "é", "skip"]).into(),
        'M' => random.pick(&["Read true", "ReadWrite true", "Read false"]).into(),
        _ => c.into(),
    };
    shape.chars().map(word).collect()
}

#[test]
#[ignore = "needs ripgrep and GNU grep"]
fn patterns_keys_and_ambiguous_templates() {
    let random = &mut Random(11);
    let mut trace = |_| mutated(&(0..1500).map(|_| random_line(random)).collect::<String>(), random);
    assert_all_found(compare(PATTERNS, (0..5).map(&mut trace)), 10);
    assert_all_found(compare(KEYED, (0..5).map(&mut trace)), 3);
}

#[test]
#[ignore = "needs ripgrep and GNU grep"]
fn stamps_and_the_expressions_of_holes() {
    for name in ["faulty", "faulty-iso"] {
        let rules = read("monitors/sshd.mon")
            + "rule again_first_line per pid { after unknown_user(address) next unknown_user(address) | password_login }";
        let (trace, random) = (read(format!("monitors/samples/sshd/{name}.log")).repeat(4), &mut Random(3));
        assert_all_found(compare(&rules, (0..8).map(|_| mutated(&trace, random))), 2);
    }
}

#[test]
fn what_has_no_exact_expression_is_refused_with_the_reason() {
    run("draw chat --as regex --rule capacity").assert_refused("it is a machine");
    run("draw chat --as regex --rule only_members_speak").assert_refused("`require` looks back");
    let events = "event a(x: int) = \"a {x}\"\nevent b(x: int) = \"b {x}\"\nevent f(x: float) = \"f {x}\"\n";
    for (text, cause) in [
        ("rule r { never a(x) if x > 1 }", "computes or orders"),
        ("rule r { never a, any*, b }", "several matches may end at one event"),
        ("rule r { after a, a next b }", "may overlap"),
        ("rule r { never f(x: 1.0) }", "spelled in several ways"),
        ("rule r { after f immediately a(x)+, b(x) }", "afresh in each round"),
        ("event z(x: int) = \"z\" with x = 0 rule r { after a(x) immediately z(x) }", "is not in its own"),
        ("rule r { after a expect b }", "table of obligations"),
        ("continuation \" {_}\" rule r { never a }", "span lines"),
        ("event w = '{_:/\\bw/}' rule r { never w }", "has `\\b`"),
    ] {
        let folder = Folder::with(&[("f.mon", format!("{events}{text}").as_bytes())]);
        folder.run("draw f.mon --as regex --rule r").assert_refused(cause);
    }
    Folder::with(&[("f.mon", b"event a rule r { never a }")])
        .run("draw f.mon --as regex")
        .assert_refused("plain events");
}
