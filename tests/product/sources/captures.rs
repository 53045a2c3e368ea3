//! Packet captures, through tshark.

use super::assert_samples_are_judged;
use crate::{Folder, finish};

fn folder(rules: &str) -> Folder {
    let capture = std::fs::read("monitors/samples/http/faulty.pcap").expect("a sample");
    Folder::with(&[("f.mon", rules.as_bytes()), ("t.pcap", &capture), ("cut.pcap", &capture[..capture.len() - 9])])
}

#[test]
#[ignore = "needs tshark"]
fn the_monitors() {
    for name in ["tcp", "http"] {
        assert_samples_are_judged(name, |path| format!("{path}.pcap"));
    }
}

#[test]
fn a_missing_tshark_is_named() {
    let folder = folder("");
    finish(folder.command("check tcp t.pcap").env("PATH", ""), b"").assert_refused("install it");
}

#[test]
#[ignore = "needs tshark"]
fn what_tshark_refuses_is_an_error() {
    let folder = folder(r#"format pcap event a(n: int) = { "tcp.steam": "{n}" } rule r { never a(n) }"#);
    folder.run("check f.mon t.pcap").assert_refused("tcp.steam");
    folder.run("check tcp f.mon").assert_refused("tshark has failed");
    let cut = folder.run("check tcp cut.pcap --output json");
    cut.assert_refused("cut short");
    assert_eq!(cut.verdicts(), ["unknown"; 5]);
}

#[test]
#[ignore = "needs tshark"]
fn a_field_that_occurs_twice_is_an_array() {
    let rules =
        |key| format!(r#"format pcap event a = {{ "tcp.flags.reset": true, "{key}": 28082 }} rule r {{ never a }}"#);
    let check = |key| folder(&rules(key)).run("check f.mon t.pcap --output json");
    assert_eq!(check("tcp.port[]").violations(), ["r:7"]);
    assert_eq!(check("tcp.port[1]").status, 0);
    check("tcp.port").assert_refused("[]");
}

#[test]
#[ignore = "needs tshark"]
fn a_capture_can_come_through_a_pipe() {
    let folder = folder("");
    let capture = std::fs::read(folder.path("t.pcap")).expect("the capture");
    let checked = finish(&mut folder.command("check http --follow --output json"), &capture);
    assert_eq!(checked.violations(), ["request_is_answered:28"]);
}
