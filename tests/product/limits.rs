//! Each limit ends in a refusal that names it, and hard cases below the limits end in a result.

use std::time::{Duration, Instant};

use crate::{Folder, Run, finish};

fn numbered(count: usize, separator: &str, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect::<Vec<_>>().join(separator)
}

fn validate(text: &str) -> Run {
    Folder::with(&[("f.mon", text.as_bytes())]).run("validate f.mon")
}

fn check(rules: &str, trace: &str, options: &str) -> Run {
    Folder::with(&[("f.mon", rules.as_bytes()), ("t.log", trace.as_bytes())])
        .run(&format!("check f.mon t.log {options}"))
}

#[test]
fn rule_files_beyond_a_limit() {
    let nested =
        |open: &str, inner: &str, close: &str| format!("{}{inner}{}", open.repeat(100_000), close.repeat(100_000));
    let files = [
        "// more\n".repeat(600_000),
        format!("const N = {}", nested("(", "1", ")")),
        format!("const N = {}", nested("1 + ", "1", "")),
        format!("const N = {}", nested("not ", "true", "")),
        format!("type T = {}", nested("set<", "int", ">")),
        format!("event a rule r {{ never {} }}", nested("(", "a", ")")),
        format!("event a rule r {{ on a {} }}", nested("{ if true ", "{}", "}")),
        format!("event a rule r {{ never {} }}", numbered(200, ", ", |_| "a?".into())),
        format!("event a rule r {{ {} on a }}", numbered(1001, " ", |n| format!("state S{n}"))),
        numbered(200, "\n", |n| format!("event e{n}"))
            + " rule r { "
            + &numbered(200, "\n", |n| format!("state S{n} {{ on e{n} -> S{} }}", (n + 1) % 200))
            + " }",
        numbered(2001, "\n", |n| format!("event e{n}")),
        format!("event a({})", numbered(201, ",\n", |n| format!("f{n}"))),
        format!("event a = \"{}\"", "{_}x".repeat(101)),
        numbered(30, "\n", |n| format!("type T{n} = T{}", n + 1)) + "\ntype T30 = int",
        "const A0 = \"0123456789\"\n".to_string() + &numbered(40, "\n", |n| format!("const A{} = A{n} + A{n}", n + 1)),
        numbered(2000, "\n", |n| format!("event e{n}")) + &numbered(60, "\n", |n| format!(" rule r{n} {{ on any }}")),
        format!("event a rule {} {{ never a }}", "r".repeat(1001)),
        format!("format json event a = {{ \"{}a\": 1 }}", "a.".repeat(21)),
    ];
    let refusals = files.map(|file| {
        let refused = validate(&file);
        assert!(refused.status == 1 && refused.err.len() < 5000, "{refused}");
        refused
            .err
            .lines()
            .filter(|line| line.starts_with("error") || line.contains("= help"))
            .take(2)
            .collect::<Vec<_>>()
            .join("\n")
    });
    insta::assert_snapshot!(refusals.join("\n"));
}

#[test]
fn use_nests_only_so_deep() {
    let files: Vec<_> = (0..=101).map(|n| (format!("{n}.mon"), format!("use \"{}.mon\"", (n + 1) % 102))).collect();
    let files: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect();
    assert!(Folder::with(&files).run("validate 0.mon").err.contains("limit of 100 files"));
}

#[test]
fn a_file_may_use_itself() {
    assert_eq!(validate("use \"./f.mon\"\nevent a").status, 0);
}

#[test]
fn a_long_chain_of_conditions_is_no_nesting() {
    let rules =
        format!("event a(x: int) rule r {{ never a(x) if {} }}", numbered(5000, " or ", |n| format!("x == {n}")));
    assert_eq!(check(&rules, "a,5000\na,4999\n", "--output json").violations(), ["r:2"]);
}

#[test]
fn a_pattern_whose_deterministic_automaton_explodes() {
    let rules = format!("event a event b rule r {{ follows (a | b)*, a{} }}", ", (a | b)".repeat(40));
    assert_eq!(check(&rules, &format!("b\na\n{}", "b\n".repeat(40)), "--output json").status, 0);
    assert_eq!(check(&rules, &format!("a\n{}", "b\n".repeat(41)), "--output json").violations(), ["r:null"]);
}

/// These would not end in a lifetime if matching were not linear.
#[test]
fn long_lines_that_nearly_match() {
    for (template, unit) in
        [("{_}a", "a"), ("{_} ", " "), ("{_}{_:/(a|aa)+/}", "a"), (r"{_}{_:/\w*/} ", "é"), ("{_}{N}", "1")]
    {
        let template = numbered(10, "", |n| template.replace('N', &format!("n{n}")));
        let fields =
            if template.contains("{n0}") { numbered(10, ", ", |n| format!("n{n}: int")) } else { String::new() };
        let rules = format!("event e({fields}) = '<{template}!'\nrule r {{ never e }}");
        let checked = check(&rules, &format!("<{}?\n", unit.repeat(200_000)), "--output json");
        assert_eq!((checked.status, &checked.objects("summary")[0]["skipped"]), (0, &1.into()), "{template}");
    }
}

/// In one chain of a hash table these would take minutes to remove.
#[test]
fn many_obligations_with_the_same_values() {
    const COUNT: usize = 150_000;
    let rules =
        |sentence| format!("event a(time, x: int) event b(time, x: int) event tick(time) rule r {{ {sentence} }}");
    let opened = numbered(COUNT, "", |n| format!("a,0.{n:07},1\n"));
    let (each, start) = (rules("after each a(x) expect b(x) within 10s"), Instant::now());

    // The first tick leaves them overdue, and the second ends them.
    let overdue = format!("{opened}tick,10.5\ntick,100\n");
    assert_eq!(check(&rules("after a(x) forbid b(x) within 10s"), &overdue, "--output json").status, 0);
    assert!(check(&each, &overdue, "--threads 1").out.contains("150,000 violations"));

    let folder = Folder::with(&[("f.mon", each.as_bytes())]);
    let resumed =
        |trace: &str| finish(&mut folder.command("check f.mon --state state --output json"), trace.as_bytes());
    assert_eq!(
        [resumed(&opened), resumed(&"b,1,1\n".repeat(COUNT))].map(|run| run.verdicts()),
        [["pending"], ["holds"]]
    );
    assert!(start.elapsed() < Duration::from_secs(120), "{:?}", start.elapsed());
}

#[test]
fn a_record_beyond_the_limit_ends_the_check() {
    let (rules, trace) = ("event a(s) rule r { never a(s: \"\") }", format!("a,1\na,{}\n", "x".repeat(1 << 20)));
    let checked = check(rules, &trace, "--output json --max-record 200K");
    checked.assert_refused("t.log:2: the record is longer than the limit of 200 KiB; `--max-record` raises it");
    assert_eq!(checked.objects("summary")[0]["rules"]["r"]["verdict"], "unknown");
    assert_eq!(check(rules, &trace, "--max-record 2M").status, 0);
}

#[test]
fn violations_that_wait_for_another_thread_take_little_memory() {
    let trace = numbered(200_000, "\n", |n| format!("a,{n}"));
    for options in ["--max-memory 12M --threads 2", "--max-memory 32M --threads 16"] {
        let checked = check("event a(x: int) rule r { never a(x) }", &trace, options);
        assert!(checked.status == 1 && checked.out.contains("200,000 violations"), "{checked:?}");
    }
}

#[test]
fn obligations_beyond_the_memory_limit_end_the_check() {
    let rules = "event a(x: int) event b(x: int) rule r { after a(x) expect b(x) }";
    let checked =
        check(rules, &numbered(200_000, "\n", |n| format!("a,{n}")), "--output json --max-memory 8M --threads 1");
    checked.assert_refused("limit of 8 MiB; `--max-memory` raises it");
    let summary = &checked.objects("summary")[0];
    assert_eq!((&summary["rules"]["r"]["pending"], checked.violations().len()), (&summary["events"], 0));
}

#[test]
fn a_value_that_doubles_is_stopped_within_one_chunk() {
    let rules =
        "event a rule r { var s: str = \"x\"; var l: list<str>; on a { if len(s) < 1000000 { s += s }; l += s } }";
    check(rules, &"a\n".repeat(10_000), "--max-memory 8M").assert_refused("`--max-memory` raises it");
}

#[test]
fn violations_and_settled_obligations_take_no_memory() {
    let rules = "event a(time, x: int) event b(x: int) rule r { after a(x) expect b(x) within 7d } rule s { never b }";
    let checked =
        check(rules, &numbered(150_000, "", |n| format!("a,{n},{n}\nb,{n}\n")), "--max-memory 4M --threads 1");
    assert!(
        checked.status == 1 && checked.out.contains("150,000 violations") && checked.out.lines().count() < 40,
        "{checked}"
    );
}

/// Each rule's violations come before those of the rule above it, and are too many to wait for their turn.
#[test]
fn hundreds_of_rules_that_fail_in_reverse_order() {
    let rules = numbered(256, "\n", |n| format!("event e{n} rule r{n} {{ never e{n} }}"));
    let trace = numbered(256, "", |n| format!("e{}\n", 255 - n).repeat(256));
    let checked = check(&rules, &trace.repeat(5), "--output json --threads 2");
    let lines =
        checked.out.lines().filter_map(|line| line.split_once("\"line\":")?.1.split(',').next()?.parse::<u32>().ok());
    assert!(lines.eq(1..=5 * 256 * 256), "{}", checked.err);
}

#[test]
fn more_rules_than_groups_and_more_parts_than_bits() {
    let apart = numbered(600, "\n", |n| format!("event e{n} rule r{n} {{ never e{n} }}"));
    let together = numbered(150, "\n", |n| format!("rule s{n} {{ after a(x: {n}) immediately a(x: {n} + 1) }}"));
    let trace = "e599\na,63\na,64\na,128\ne1\n";
    let checked = check(&format!("{apart}\nevent a(x: int)\n{together}"), trace, "--output json");
    let found: Vec<String> =
        checked.objects("violation").iter().map(|each| format!("{} {}", each["line"], each["rule"])).collect();
    assert_eq!(found, [r#"1 "r599""#, r#"4 "s64""#, r#"5 "r1""#, r#"5 "s128""#]);
}

#[test]
fn an_event_that_goes_to_every_group_takes_little_memory() {
    let rule = |n| format!("event e{n}(time) rule r{n} {{ after e{n} expect a within 1s }}");
    let rules = format!("event a\n{}", numbered(100, "\n", rule));
    let trace = format!("{0}e99,0\ne7,2\n{0}e50,3\ne1,3\ne2,5\na\n", "a\n".repeat(15_000));
    let checked = check(&rules, &trace, "--output json --max-memory 8M --threads 1");
    let found: Vec<String> =
        checked.objects("violation").iter().map(|each| format!("{} {}", each["line"], each["rule"])).collect();
    assert!(checked.status == 1, "{checked}");
    assert_eq!(found, [r#"15002 "r99""#, r#"30005 "r1""#, r#"30005 "r50""#]);
}
