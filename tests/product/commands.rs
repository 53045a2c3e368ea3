//! Each command's output and exit status.

use insta::assert_snapshot;

use crate::{ENGINES, FAULTY_CHAT, Folder, finish, read, run};

const RULES: &[u8] = br#"const WAIT = 2s
prefix(time) = "{time} "
event request(id: int, path) = "request {id} {path}"
event reply(id: int) = "reply {id}"
event restart = "server restarted"

/// Each request is answered in time.
rule answered { after request(id, path) expect reply(id) within WAIT }
rule asked per id { before reply require request }
rule quiet { after restart forbid reply until request }
rule no_admin { never request(path: "/admin") }

test "in time" holds """
  0 request 1 /
  2 reply 1
"""
test "wrongly expected" fails asked at 1 """
  0 request 1 /
  1 replies 1
  1 reply 2
"""
"#;

fn folder() -> Folder {
    Folder::with(&[
        ("f.mon", RULES),
        ("api.log", b"0 request 1 /a\n1 request 2 /b\n9 servers restarted\n9 request 3 /c\n"),
        ("worker.log", b"0.5 reply 1\n4 reply 2\n5 reply 7\n"),
        ("broken.log", b"5 request 99999999999999999999 /\n1 reply 1\n"),
        ("other.log", b"starting\n0 requests: 1\n"),
        ("idle.log", b"0 request 1 /\n"),
        ("empty.log", b""),
    ])
}

#[test]
fn text_for_each_trace() {
    assert_snapshot!(folder().run("check f.mon api.log worker.log"));
}

#[test]
fn merged_traces_in_each_output() {
    for output in ["text", "json", "junit"] {
        assert_snapshot!(
            format!("merged-{output}"),
            folder().run(&format!("check f.mon --merge api.log worker.log --output {output}"))
        );
    }
}

#[test]
fn traces_that_cannot_be_judged() {
    insta::with_settings!({filters => vec![(r"absent.log: [^\n\x22]*", "absent.log: CAUSE")]}, {
        assert_snapshot!(folder().run("check f.mon broken.log other.log absent.log --rule asked --rule answered"));
        assert_snapshot!(folder().run("check f.mon broken.log absent.log --rule answered --output junit"));
    });
}

#[test]
fn a_pipe_is_reported_as_it_goes() {
    let replies = (1..=30).map(|id| format!("0 reply {id}\n")).collect::<String>();
    assert_snapshot!(finish(
        &mut folder().command("check f.mon"),
        format!("0 request 0 /\n{replies}9 noise\n").as_bytes()
    ));
}

#[test]
fn exit_statuses() {
    let folder = folder();
    for (arguments, status) in [
        ("idle.log", 0),
        ("api.log", 1),
        ("api.log --set WAIT=1h", 0),
        ("api.log broken.log", 2),
        ("idle.log --rule quiet", 3),
        ("idle.log worker.log --rule answered", 0),
        ("idle.log empty.log", 3),
        ("empty.log api.log", 1),
        ("other.log --rule no_admin", 0),
        ("broken.log --rule quiet", 2),
    ] {
        assert_eq!(folder.run(&format!("check f.mon {arguments}")).status, status, "{arguments}");
    }
}

#[test]
fn wrong_usage() {
    let folder = folder();
    for (arguments, cause) in [
        ("check caht idle.log", "did you mean `chat`?"),
        ("check chat.mon idle.log", "the compiled-in monitor is called `chat`"),
        ("check f.mon idle.log --rule aksed", "did you mean `asked`?"),
        ("check f.mon idle.log --engine compiled", "it was not compiled in"),
        ("check chat idle.log --engine compiled --set CAPACITY=4", "`--set` changes a constant"),
        ("check f.mon idle.log --input csv", "`--input` is for plain events"),
        ("check f.mon idle.log api.log --follow", "add `--merge`"),
        ("check chat idle.log api.log --merge", "no event has a `time` field"),
        ("check f.mon idle.log --max-skew 5", "expected a duration"),
        ("check idle.log f.mon", "expected a declaration"),
    ] {
        folder.run(arguments).assert_refused(cause);
    }
}

#[test]
fn a_path_runs_the_generated_code_only_if_nothing_differs() {
    let (chat, trace) = (read("monitors/chat.mon"), read(FAULTY_CHAT));
    let folder = Folder::with(&[
        ("same.mon", chat.as_bytes()),
        ("other.mon", format!("{chat} ").as_bytes()),
        ("t", trace.as_bytes()),
    ]);
    for (arguments, engine) in
        [("same.mon", 0), ("same.mon --set CAPACITY=1+2", 0), ("same.mon --set CAPACITY=4", 1), ("other.mon", 1)]
    {
        assert_eq!(
            folder.run(&format!("check {arguments} t --output json")).objects("summary")[0]["engine"],
            ENGINES[engine]
        );
    }
}

#[test]
fn the_output_does_not_depend_on_the_threads() {
    let folder = Folder::with(&[("t", read(FAULTY_CHAT).repeat(2000).as_bytes())]);
    for output in ["text", "json"] {
        let [one, two, five] =
            [1, 2, 5].map(|threads| folder.run(&format!("check chat t --output {output} --threads {threads}")));
        assert!(one.status == 1 && one == two && one == five);
    }
}

#[test]
fn text_from_a_trace_stays_text() {
    let folder =
        Folder::with(&[("f.mon", RULES), ("t", "0 request 1 <b>&\x07\x1b]0;x\u{9b}\u{202e}]]>\n9 x\n".as_bytes())]);
    for command in ["events f.mon t", "check f.mon t", "check f.mon t --output json", "check f.mon t --output junit"] {
        let out = folder.run(command).out;
        assert!(out.contains("]0;x") && !out.contains(['\x07', '\x1b', '\u{9b}', '\u{202e}']), "{out}");
        assert_eq!(out.contains("<b>"), !command.ends_with("junit"));
    }
}

#[test]
fn events() {
    let folder = folder();
    assert_snapshot!(format!("{}\n{}", folder.run("events f.mon api.log"), folder.run("events f.mon broken.log")));
}

#[test]
fn tests_in_each_output() {
    for output in ["text", "json", "junit"] {
        assert_snapshot!(format!("test-{output}"), folder().run(&format!("test f.mon --output {output}")));
    }
}

#[test]
fn list_and_validate() {
    assert!(run("list").out.contains("  no_echo                 Use case 7: nobody receives their own message.\n"));
    let validated = run("validate monitors");
    assert!(validated.status == 0 && validated.out.contains("chat.mon: valid (10 events, 10 rules, "), "{validated}");
    assert_eq!(run("validate monitors/chat.mon absent.mon").status, 2);
}
