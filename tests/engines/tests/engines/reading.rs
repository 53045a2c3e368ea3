//! Traces as people really save them. Each gives the clean trace's result, or an error that names the cause.

use crate::{Monitor, Outcome};

const CHUNK_SIZES: [usize; 6] = [1, 2, 3, 7, 20, 64];

pub fn check(monitor: &str, traces: &[&[u8]]) -> Outcome {
    Monitor::named(monitor).expect("a case").check(traces, false, &CHUNK_SIZES)
}

/// Each `reading-` case has one rule, which reports every event `e` with its fields.
#[track_caller]
fn assert_reads(monitor: &str, trace: impl AsRef<[u8]>, expected: &[(u64, &str)]) {
    let outcome = check(monitor, &[trace.as_ref()]);
    assert_eq!(outcome.errors, []);
    assert_eq!(events(&outcome), expected.iter().map(|(line, fields)| (*line, fields.to_string())).collect::<Vec<_>>());
}

fn events(outcome: &Outcome) -> Vec<(u64, String)> {
    let fields = |key: &[(String, _)]| {
        key.iter()
            .map(|(_, value): &(_, tracemon_runtime::value::Value)| value.to_string())
            .collect::<Vec<_>>()
            .join("|")
    };
    outcome.violations.iter().map(|each| (each.line.map_or(0, |line| line.number()), fields(&each.key))).collect()
}

#[track_caller]
pub fn assert_refuses(monitor: &str, trace: impl AsRef<[u8]>, line: u64, cause: &str) -> Outcome {
    let outcome = check(monitor, &[trace.as_ref()]);
    let errors: Vec<_> =
        outcome.errors.iter().map(|error| (error.line.map(|line| line.number()), &error.message)).collect();
    assert!(matches!(errors[..], [(Some(at), message)] if at == line && message.contains(cause)), "{errors:?}");
    outcome
}

const TWO: [(u64, &str); 2] = [(1, "1|a"), (2, "2|b")];

#[test]
fn line_ends() {
    for end in ["\n", "\r\n", "\r", "\r\r\n"] {
        assert_reads("reading-text", format!("5 got 1 a{end}6 got 2 b"), &TWO);
        assert_reads("reading-plain", format!("e,5,1,a{end}e,6,2,b{end}"), &TWO);
    }
}

#[test]
fn unusual_spaces_around_the_name_of_a_plain_event() {
    assert_reads("reading-plain", "e\u{a0},5,1,a\n\u{200b}e,6,2,b\n", &TWO);
}

#[test]
fn byte_order_marks_of_joined_files() {
    assert_reads("reading-text", "\u{feff}5 got 1 a\n\u{feff}6 got 2 b\n", &TWO);
    assert_reads(
        "reading-csv",
        "\u{feff}time,op,id,name\n5,got,1,a\n\u{feff}time,op,id,name\n6,got,2,b\n",
        &[(2, "1|a"), (4, "2|b")],
    );
}

#[test]
fn colour_codes_and_the_hole_of_a_truncated_file() {
    assert_reads(
        "reading-text",
        "\0\0\0\x1b[32m5\x1b[0m got 1 a\x1b(B\x1b[m\n6 \x1b[1;38;5;9mgot\x1b[K 2 b\x1b[0m",
        &TWO,
    );
}

#[test]
fn nothing_depends_on_where_a_chunk_ends() {
    assert_refuses("reading-plain", "@5 e(1,a);\ne(2,b)\n", 2, "no value for field `time`");
    assert_reads("reading-plain", "e,5,1,a\ne\0,5,1,a,long enough for a vector\n", &TWO[..1]);
    assert_reads("reading-text", "5 got 1 a\r\0\x006 got 2 b\n", &TWO);
    assert_refuses("reading-json", format!("[{}\0\0\n]", OBJECTS[0]), 1, "no JSON");
}

#[test]
fn bytes_that_are_no_utf8() {
    assert_reads("reading-text", b"5 got 1 caf\xe9\n", &[(1, r"1|caf\xe9")]);
    assert_reads(
        "reading-json",
        b"{\"time\":5,\"op\":\"got\",\"req\":{\"id\":1},\"name\":\"caf\xe9\"}",
        &[(1, r"1|caf\xe9")],
    );
}

#[test]
fn continuations_across_empty_lines_and_crlf() {
    assert_reads("reading-text", "5 got 1 a\r\n\r\n\tb\r\n# c\n  d\n6 got 2 b\n", &[(1, "1|a\n\tb\n  d"), (6, "2|b")]);
}

#[test]
fn an_empty_text_at_the_end_of_a_line() {
    assert_reads("reading-text", "5 got 1 \n6 got 2 b  \n", &[(1, "1|"), (2, "2|b")]);
}

#[test]
fn separators_quotes_and_padding() {
    for separator in [",", ";", "\t", "|"] {
        let plain = "\"e\",\"5\",\"1\",\"a\"\n e , 6 , 2 , b ,,\n,,,\n".replace(',', separator);
        assert_reads("reading-plain", plain, &TWO);
        let shaped = "\"Name\",OP,Time,Id\na,got,5,1\n,,,\n\"b\",got,6,\" 2 \"\n".replace(',', separator);
        assert_reads("reading-csv", shaped, &[(2, "1|a"), (4, "2|b")]);
    }
}

#[test]
fn blanks_inside_quotes_belong_to_the_value() {
    assert_reads("reading-plain", "e,5,1,\" a \"\n", &[(1, "1| a ")]);
    assert_reads("reading-csv", "time,op,id,name\n5,\"got \",1,\"a \"\n", &[(2, "1|a ")]);
    assert_reads("reading-json", r#"{"time": " 5", "op": "got\n", "req.id": "1 ", "name": "a "}"#, &[(1, "1|a ")]);
}

#[test]
fn the_header_of_a_zeek_log() {
    let log = "#separator \\x09\n#path\tconn\n#fields\ttime\top\tid\tname\n#types\ttime\tgot\tint\tstring\n5\tgot\t1\ta\n#close\t2026\n";
    assert_reads("reading-csv", log.repeat(2), &[(5, "1|a"), (11, "1|a")]);
    assert_refuses("reading-csv", format!("{log}#fields\tts\tuid\n"), 7, "other columns");
}

#[test]
fn all_that_monpoly_allows_in_a_log() {
    let log = "# a comment;\n>print<\n@5 e\n  (1, # more\n \"a\\\"\\tb\")\n (2,b) >save_state \"f\"<\n@20260301 e(3,c);\n>terminate<\n";
    assert_reads("reading-plain", log, &[(3, r#"1|a\"\tb"#), (6, "2|b"), (7, "3|c")]);
    assert_refuses("reading-plain", "@5 e(1,\n@6 e(2,b)\n", 1, "not closed");
}

#[test]
fn a_date_is_no_count_of_seconds() {
    assert_refuses("reading-plain", "e,20260301,1,a\n", 1, "looks like a date");
    assert_refuses("reading-text", "20260301 got 1 a\n", 1, "looks like a date");
    assert_refuses("reading-text", "1 Mar 2026 got 1 a\n", 1, "`time` is \"1 Mar");
    assert_refuses("misfit-text", "081109 203615 app[7]: job 1 starts Fast\n", 1, "looks like a date");
    assert_reads("reading-plain", "e,20261301,1,a\n", &TWO[..1]);
}

#[test]
fn a_quoted_cell_over_several_lines() {
    assert_reads(
        "reading-plain",
        "e,5,1,\"a,\"\"x\"\"\r\ne,0,0,y\"\ne,6,2,5\" disk\n",
        &[(1, "1|a,\"x\"\ne,0,0,y"), (3, "2|5\" disk")],
    );
}

#[test]
fn what_a_spreadsheet_does_to_values() {
    assert_reads("reading-plain", "E,5,1.0,a\ne,6,2.000E+00,b\n", &TWO);
    assert_reads("reading-plain", "e,5,1E+00,a\ne,6,2,b\n", &TWO);
    assert_reads("reading-plain", "e,45352.416667,-2.50e2,a\n", &[(1, "-250|a")]);
    for ambiguous in ["2.000", "1.5", "1.2E+11"] {
        assert_refuses("reading-plain", format!("e,5,{ambiguous},a\n"), 1, "is not an int");
    }
    assert_refuses("reading-plain", "e,45352.4166666667,1,a\n", 1, "spreadsheet's count of days");
}

#[test]
fn titles_above_a_header() {
    assert_reads("reading-csv", "sep=;\nReport, March\n\ntime;op;id;name\n5;got;1;a,b\n", &[(5, "1|a,b")]);
    assert_reads("reading-plain", "\"Export\" of March\nevent,a,b,c\ne,5,1,a\n", &[(3, "1|a")]);
}

#[test]
fn a_header_that_names_the_fields_of_plain_events() {
    assert_reads("reading-plain", "Name,Event,Time,ID\na,e,5,1\n", &[(2, "1|a")]);
    assert_refuses("reading-plain", "time,event,id\n5,e,1\n", 1, "no column `name`");
}

#[test]
fn a_header_that_does_not_fit() {
    assert_refuses("reading-csv", "when,op,id,name\n5,got,1,a\n", 1, "no header names the columns");
    assert_refuses("reading-csv", "time,op,id,name,id\n5,got,1,a,2\n", 1, "several columns named `id`");
}

#[test]
fn a_header_that_changes() {
    assert_reads(
        "reading-csv",
        "time,op,id,name\n5,got,1,a\nTIME,\"op\",id,name\n6,got,2,b\n",
        &[(2, "1|a"), (4, "2|b")],
    );
    assert_refuses("reading-csv", "time,op,id,name\ntime,id,name,op\n", 2, "other columns");
    assert_refuses("reading-csv", "time,op,id,name\ntime;op;id;name\n", 2, "other columns");
    assert_refuses("reading-plain", "e,5,1,a\nid,event,name,time\n", 2, "other columns");
}

#[test]
fn a_title_above_declared_columns_does_not_decide_the_separator() {
    assert_reads("csv-columns", "Report, March, 2024\nrm;x;ann\n", &[(2, "")]);
}

#[test]
fn a_joined_file_of_another_kind() {
    assert_refuses("reading-text", b"5 got 1 a\n\xff\xfe6\0 \0", 2, "UTF-16 file starts here");
    assert_refuses("reading-plain", b"e,5,1,a\n\x1f\x8b\x08", 2, "compressed");
}

#[test]
fn a_merged_trace_needs_stamps() {
    let outcome = check("reading-text", &[b"1 got 1 a\n", b"got 2 b\n"]);
    assert!(matches!(&outcome.errors[..], [error] if error.message.contains("cannot be merged")), "{outcome:?}");
}

#[test]
fn a_leap_day_in_one_merged_trace_comes_before_march_in_another() {
    let outcome = check("time-no-year", &[b"a,Feb 28 23:59:59\nc,Feb 29 12:00:00\n", b"b,Mar  1 00:00:00\n"]);
    assert_eq!((events(&outcome), outcome.errors), (vec![(2, String::new())], vec![]));
}

#[test]
fn an_unclosed_quote_hides_nothing() {
    for last in ["b", "\"b\""] {
        let outcome = assert_refuses("reading-plain", format!("e,5,1,\"a\ne,6,2,{last}\n"), 1, "not closed");
        assert_eq!(events(&outcome), [(2, "2|b".into())]);
    }
}

const OBJECTS: [&str; 2] = [
    r#"{"time": 5, "op": "got", "req": {"id": 1}, "name": "\u0061"}"#,
    r#"{"x": ["}", {}], "name": "b", "req.id": "2", "op": "got", "time": 6}"#,
];

#[test]
fn json_in_lines_in_an_array_and_indented() {
    let [one, two] = OBJECTS;
    assert_reads("reading-json", format!("{one}\n{two}\n"), &TWO);
    assert_reads("reading-json", format!("[{one},\n{two}]"), &TWO);
    assert_reads("reading-json", format!("[{one},{two}]\n"), &[(1, "1|a"), (1, "2|b")]);
    assert_reads("reading-json", format!("{{\n{}\n{{\n{}\n", &one[1..], &two[1..]), &[(1, "1|a"), (3, "2|b")]);
}

#[test]
fn json_that_is_cut_off() {
    let [one, two] = OBJECTS;
    assert_refuses("reading-json", format!("{one}\n{}", &two[..30]), 2, "no JSON");
    assert_refuses("reading-json", format!("[{one},\n{two}"), 2, "array is not closed");
    assert_refuses("reading-json", format!("{one}\n{{\"x\":{}", "[".repeat(600)), 2, "limit of 500 levels");
}

#[test]
fn plain_events_show_their_form() {
    assert_reads("reading-plain", "{\"event\": \"e\", \"time\": 5, \"id\": 1, \"name\": \"a\"}\n", &[(1, "1|a")]);
    assert_reads(
        "reading-plain",
        "@5 e(1,a)\n   e(2, \"b\")(3,\"c)\") # more\n@6;\n",
        &[(1, "1|a"), (2, "2|b"), (2, "3|c)")],
    );
}

#[test]
fn impossible_stamps() {
    assert_refuses("reading-text", "2024-02-30T00:00:00 got 1 a\n", 1, "impossible date");
    assert_refuses("reading-plain", "e,1700000000000,1,a\n", 1, "timestamps millis");
    assert_refuses("reading-plain", "e,01/02/2024,1,a\n", 1, "another format");
    assert_refuses("reading-text", "12:30:00 got 1 a\n", 1, "another format");
    assert_refuses("time-no-year", "a,Feb 31 25:00:00\n", 1, "impossible date");
}

#[test]
fn merged_traces_keep_their_own_lines() {
    let outcome = check(
        "reading-text",
        &[b"1 got 1 a\n\tmore\n4 got 4 d\n", b"noise\n2 got 2 b\n4 got 5 e\n", b"", b"3 got 3 c"],
    );
    let places: Vec<_> =
        outcome.violations.iter().filter_map(|each| each.line).map(|line| (line.trace(), line.number())).collect();
    assert_eq!(places, [(0, 1), (1, 2), (3, 1), (0, 3), (1, 3)]);
}
