//! Encodings and archives. Variation within the text is tested on both engines, in tests/engines.

use std::io::Write;

use crate::{FAULTY_CHAT, Folder, Run, finish, read, run};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("an archive")
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).expect("an archive")
}

/// As `zstd --long=28` writes it to a pipe.
fn long_zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).expect("an encoder");
    encoder.window_log(28).and_then(|()| encoder.write_all(bytes)).and_then(|()| encoder.finish()).expect("an archive")
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(bytes).collect()
}

fn check(trace: &[u8], options: &str) -> Run {
    Folder::with(&[("t.log", trace)]).run(&format!("check chat t.log{options}"))
}

#[test]
fn each_gives_the_clean_files_report() {
    let text = read(FAULTY_CHAT);
    let (start, end) = text.as_bytes().split_at(333);
    let expected = check(text.as_bytes(), "");
    assert!(expected.out.contains("since 21 | (CR 0) RR 3."), "{expected}");
    for variant in [
        utf16(&text, u16::to_le_bytes),
        utf16(&text, u16::to_be_bytes),
        gzip(&utf16(&text, u16::to_le_bytes)),
        [gzip(start), gzip(end)].concat(),
        [gzip(start), vec![0; 20_000], gzip(end), vec![0; 512]].concat(),
        [zstd(start), zstd(end)].concat(),
        long_zstd(text.as_bytes()),
        format!("\u{feff}{}", text.replace("(CR", "\x1b[1m(CR\x1b[0m")).into(),
    ] {
        assert_eq!(check(&variant, ""), expected);
        let piped = finish(&mut Folder::with(&[]).command("check chat --output json"), &variant);
        assert_eq!(piped.violations(), check(&variant, " --output json").violations());
    }
}

#[test]
fn a_pipe_may_give_its_first_bytes_one_by_one() {
    let text = read(FAULTY_CHAT);
    for variant in [gzip(text.as_bytes()), zstd(text.as_bytes()), utf16(&text, u16::to_le_bytes)] {
        let mut child = crate::tracemon(".".as_ref(), ["check", "chat"]).spawn().expect("a process");
        let mut pipe = child.stdin.take().expect("a pipe");
        for piece in [&variant[..1], &variant[1..2], &variant[2..]] {
            pipe.write_all(piece).expect("a write");
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        drop(pipe);
        assert_eq!(child.wait_with_output().expect("an exit").status.code(), Some(1));
    }
}

#[test]
fn a_cut_or_damaged_archive_never_holds() {
    let clean = read("monitors/samples/chat/clean.log");
    for archive in [gzip(clean.as_bytes()), zstd(clean.as_bytes())] {
        let damaged = [&archive[..], b"more"].concat();
        for broken in [1, 2, 4, 5, archive.len() / 2, archive.len() - 4, archive.len() - 1]
            .map(|len| &archive[..len])
            .into_iter()
            .chain([&damaged[..]])
        {
            let checked = check(broken, " --output json");
            assert!(checked.status == 2, "{} bytes:\n{checked}", broken.len());
            assert!(
                broken.len() < 4 || checked.err.contains("cannot read") && !checked.out.contains("holds"),
                "{checked}"
            );
        }
    }
}

#[test]
fn what_is_no_text_is_refused() {
    check(&utf16("(CL 0) RS 0.", u16::to_le_bytes)[2..], "").assert_refused("UTF-16 without a byte-order mark");
    check(b"\xff\xfe\0\0(\0\0\0", "").assert_refused("UTF-32");
    check(b"PK\x03\x04", "").assert_refused("spreadsheet");
    check(b"\xfd7zXZ\0", "").assert_refused("xzcat");
    run("check chat monitors").assert_refused("cannot read monitors");
}

#[test]
fn a_rule_file_from_windows() {
    let folder = Folder::with(&[("chat.mon", &utf16(&read("monitors/chat.mon"), u16::to_le_bytes))]);
    assert_eq!(folder.run("test chat.mon --engine compiled").status, 0);
}

#[test]
fn the_name_of_an_archive_tells_the_form_of_plain_events() {
    let folder = Folder::with(&[("f.mon", b"event a rule r { never a }"), ("t.JSONL.1.gz", &gzip(b"a\n"))]);
    folder.run("check f.mon t.JSONL.1.gz").assert_refused("no JSON");
}

#[test]
fn a_second_header_is_no_event_even_if_a_shape_would_take_it() {
    let rules = "format csv\nevent login(user, role) = { user: \"{user}\" }\nrule r { never login(user: \"root\") }";
    let check = |rows: &str| {
        let trace = format!("user,role,note\nann,dev,x\n{rows}\n");
        Folder::with(&[("f.mon", rules.as_bytes()), ("t.csv", trace.as_bytes())]).run("check f.mon t.csv")
    };
    for header in ["role,user,note", "host,user,role,note", "role,user", "role,login,note"] {
        check(&format!("{header}\nadmin,root,x")).assert_refused("header");
    }
    assert!(check("\"User\",\"Role\",\"Note\"").out.contains("1 event,"));
    for row in ["bob,user,role", "user,dev,x", "role,dev,x", "user,user,x"] {
        assert!(check(row).out.contains("2 events,"), "{row}");
    }
}

#[test]
fn a_key_is_read_as_it_looks() {
    let check = |format: &str, trace: &str| {
        let rules = format!(
            "format {format}\nevent stop(id: int?) = {{ \"what next\": \"stop\" }}\nrule r {{ never stop(id) if id != none }}"
        );
        Folder::with(&[("f.mon", rules.as_bytes()), ("t.log", trace.as_bytes())]).run("check f.mon t.log").status
    };
    for (what, id) in [("what\u{a0}next", "id"), ("what ne\u{ad}xt", "\u{200b}id"), ("what next\u{a0}", "i\u{2060}d")] {
        assert_eq!(check("json", &format!("{{\"{what}\": \"stop\", \"{id}\": 1}}")), 1, "{what:?}");
        assert_eq!(check("csv", &format!("{what},{id}\nstop,1\n")), 1, "{what:?}");
    }
    assert_eq!(check("json", r#"{"\ufeffwhat next": "stop", "id": 1}"#), 1);
}

#[test]
fn a_key_of_nested_broken_characters_is_only_another_key() {
    // Each time the zero-width space in the middle is taken out, the bytes around it form another.
    let key = [b"\xe2".repeat(100_000), b"\x80\x8b".repeat(100_000)].concat();
    let trace = [b"{\"", &key[..], b"\": 1, \"what\": \"stop\"}\n"].concat();
    let rules = b"format json\nevent stop = { what: \"stop\" }\nrule r { never stop }";
    assert_eq!(Folder::with(&[("f.mon", rules), ("t.log", &trace)]).run("check f.mon t.log").status, 1);
}
