//! Records that a rule needs and does not get are errors, and cast doubt on just the rules that they concern.

use crate::reading::{assert_refuses, check};

/// For each rule, whether the one error at `line` may have changed its verdict.
#[track_caller]
fn affected(monitor: &str, trace: &str, line: u64, cause: &str) -> Vec<bool> {
    assert_refuses(monitor, trace, line, cause).tallies.iter().map(|tally| tally.is_affected).collect()
}

#[test]
fn text_that_nearly_fits() {
    for (text, cause, is_start) in [
        ("job 0x3 starts Fast", r#"`start`, but its field `job` is "0x3", which is not an int"#, true),
        ("job 4 (retry) starts Fast", r#"`job` is "4 (retry)""#, true),
        ("job  \t4 starts fast", r#"`mode` is "fast", which is not one of Fast, Slow"#, true),
        ("JOB 4 starts Fast", "another letter case", true),
        ("job 4 starts Fast!", "other punctuation", true),
        ("it took 3.002, 3.001 s.", r#"`seconds` is "3.002, 3.001", which is not a decimal number"#, false),
        ("it took 3.5 s", "other punctuation", false),
        ("exit now 0x1f", r#"`code` is "0x1f""#, false),
        ("TÜR geschlossen", "another letter case", false),
        ("job\u{a0}4 starts Fast", "the unusual space U+00A0", true),
        ("\u{2003}Job 4 starts\u{a0}Fast", "the unusual space U+2003", true),
        ("job 4 star\u{ad}ts Fast", "the invisible character U+00AD", true),
        ("Tür geschlossen\u{200b}", "the invisible character U+200B", false),
        ("3x4\u{a0}", "U+00A0", false),
    ] {
        let trace = format!("1 web app[7]: idle\n2 web app[7]: {text}\n");
        assert_eq!(affected("misfit-text", &trace, 2, cause), [is_start, !is_start]);
    }
}

#[test]
fn a_prefix_that_nearly_fits() {
    for (prefix, cause) in [
        ("1 web app[-]:", r#"`pid` is "-""#),
        ("1 web App[7]:", "another letter case"),
        ("1 web\u{202f}app[7]:", "U+202F"),
        ("Mar  1 10:00:00 web app[7]:", "`time` is \"Mar"),
    ] {
        assert_eq!(affected("misfit-text", &format!("{prefix} job 1 starts Fast\n"), 1, cause), [true, true]);
    }
}

#[test]
fn a_damaged_prefix_before_a_template_without_a_word() {
    assert_eq!(affected("misfit-text", "#1 web app[7]: 3x4\n", 1, r##"`time` is "#1""##), [true, true]);
    assert_eq!(check("misfit-text", &[b"1 web app[7]: idle\n#1 web app[7]: 3xl\n"]).errors, []);
}

#[test]
fn a_stamp_that_has_more_words_than_its_format() {
    for stamp in ["2026-03-01 10:00:00 UTC", "2026-03-01 10:00:00 +0200", "2026 03 01 10:00:00"] {
        assert_refuses("reading-text", format!("{stamp} got 1 a\n"), 1, &format!("`time` is {stamp:?}"));
    }
    assert_eq!(check("reading-text", &[b"2026-03-01 10:00:00 Ann got 1 a\n"]).errors, []);
}

#[test]
fn an_unusual_space_counts_only_where_a_plain_one_would_give_an_event() {
    assert_refuses("reading-text", "2026-03-01 \u{200e}10:00:01 got 1 a\n", 1, "U+200E");
    assert_refuses("reading-text", "2026-03-01 10:00:01 \u{a0} got 1 a\n", 1, "U+00A0");
    assert_eq!(check("reading-text", &["1 got 1 a\n2 he said he got\u{a0}1 a\n".as_bytes()]).errors, []);
}

#[test]
fn a_joined_record_that_nearly_fits() {
    assert_refuses("reading-text", "1 Got 1 a\n  more\n", 1, "another letter case");
}

#[test]
fn json_that_nearly_fits() {
    for (record, cause, rules) in [
        (r#""ts": 1, "msg": "ask", "id": "a2""#, r#"`id` is "a2""#, [true, false, false]),
        (r#""ts": 1, "msg": "ask", "id": 1.5"#, r#"`id` is "1.5""#, [true, false, false]),
        (r#""ts": 1, "msg": "Ask.", "id": 1"#, "another letter case", [true, false, false]),
        (r#""ts": 1, "msg": "\u200eask\u00a0", "id": 1"#, "U+200E", [true, false, false]),
        (r#""ts": 1, "Msg": "ask", "id": 1"#, "its key `msg` has another letter case", [true, false, false]),
        (r#""ts": "Mar 1", "msg": "ask", "id": 1"#, r#"`time` is "Mar 1""#, [true; 3]),
        (r#""ts": 1, "verb": "create", "spec": {"containers": [{}]}"#, "an array", [false, true, false]),
        (r#""ts": 1, "verb": "create", "spec": [{}], "stage": "done""#, "an array", [true; 3]),
    ] {
        assert_eq!(affected("misfit-json", &format!("{{{record}}}\n"), 1, cause), rules);
    }
}

#[test]
fn an_event_whose_records_an_earlier_one_takes() {
    let hidden = "{\"ts\": 1, \"stage\": \"done\"}\n".to_owned()
        + &"{\"ts\": 1, \"stage\": \"done\", \"code\": 403}\n".repeat(9);
    let cause = "`denied` never occurs, because the earlier event `request`";
    assert_eq!(affected("misfit-json", &hidden, 2, cause), [false, false, true]);
    assert_eq!(check("misfit-json", &[(hidden + r#"{"ts": 1, "code": 403}"#).as_bytes()]).errors, []);
}
