//! What `draw` shows, and what it refuses.

use std::process::Command;

use super::browser::all_drawn;
use super::texts;
use crate::{FAULTY_CHAT, Folder, finish, run};

const SENTENCES: &str = "
event ask(time, id: int) from Client(id) to Server
event answer(time, id: int, size: int) from Server to Client(id)
event drop(time, id: int) at Client(id)
event tick(time)
rule patterns per id { never ask, any, (answer(size) if size * 2 > 10 or not (size in {1, 2})), (drop | ask)+, drop? }
rule ordered per id { follows (ask, answer)* }
rule answered { after ask(id) expect answer(id) within 2s by tick unless drop(id) }
rule calm { after drop(id) forbid ask(id) within 1s until tick }
rule asked { before answer(id) require ask(id) within 5s unless drop(id) }
rule modest per id { at most 3 ask per 1s }
rule machine per id {
  var open: int
  state Idle { on ask -> Busy { open = 1 } }
  state Busy must leave {
    on answer(size) if size > 0 -> Idle
    on answer { fail \"empty\" }
    on timeout 1s -> end
  }
  on drop -> end
}";

const MODEL: &str = "
type Id = 0..3
event ping(from: Id)
event pong
event noted(by: Id)
var total: 0..9
process Caller(me: Id) {
  state Idle final { do call -> Waiting { send ping(from: me) to Echo } }
  state Waiting { on pong -> Idle { emit noted(by: me) } }
}
process Echo { on ping(from) { if total < 8 { send pong to Caller(from) } } }
rule answered per from { after ping next pong }
feature mute(at: Id) { rule silent { never noted(by: at) } }";

#[test]
fn each_kind_of_rule_and_process() {
    let folder = Folder::with(&[("sentences.mon", SENTENCES.as_bytes()), ("model.mon", MODEL.as_bytes())]);
    for (file, options) in [("sentences", ""), ("model", " --with mute(1)")] {
        let drawn = ["automaton", "sequence", "class"].map(|kind| {
            let drawn = folder.run(&format!("draw {file}.mon --as {kind} --output mermaid{options}"));
            // The entity codes are undone, so that the snapshot can be read.
            let decoded = |part: &str| {
                part.split_once(';')
                    .and_then(|(code, rest)| Some(format!("{}{rest}", char::from_u32(code.parse().ok()?)?)))
            };
            let text: String = drawn
                .out
                .split('#')
                .enumerate()
                .map(|(at, part)| decoded(part).unwrap_or(["", "#"][at.min(1)].to_string() + part))
                .collect();
            drawn.err + &text
        });
        insta::assert_snapshot!(file, drawn.join("\n"));
    }
}

const SHOP: &str = "module Shop;
type <xsd> \"int\" from \"x\" as Price;
global protocol Buy(role Buyer, role Seller) {
  rec Haggle {
    quote(Price) from Seller to Buyer;
    choice at Buyer { again() from Buyer to Seller; continue Haggle; }
    or { yes() from Buyer to Seller; do Close(Seller, Buyer); }
    or { no() from Buyer to Seller; do Close(Seller, Buyer); }
  }
}
aux global protocol Close(role A, role B) { bye() from A to B; }";

const OLD: &str = "module Old;
global protocol P(role A, role B, role C) {
  par { a() from A to B, C; } and { b() from B to C; }
  interruptible { c() from A to B; } with { stop() by B; }
}";

#[test]
fn scribble_protocols_and_rules_that_follow_them() {
    let rules =
        b"event quote event again event yes event no event bye rule r { follows protocol Buy from \"Shop.scr\" }";
    let folder = Folder::with(&[
        ("Shop.scr", SHOP.as_bytes()),
        ("Old.scr", OLD.as_bytes()),
        ("f.mon", rules),
        ("t.csv", b"quote\nbye\n"),
    ]);
    let lines = [
        "Shop.scr --rule Buyer",
        "Shop.scr --as sequence",
        "Shop --import-path . --as class",
        "Old.scr --as sequence",
        "f.mon",
        "f.mon --as sequence",
        "f.mon --trace t.csv",
    ];
    insta::assert_snapshot!(
        lines.map(|line| format!("{line}\n{}\n", folder.run(&format!("draw {line} --output mermaid")))).join("\n")
    );
    folder.run("draw Shop.scr --rule Byer").assert_refused("did you mean `Buyer`");
    folder.run("draw Shop.scr --as regex").assert_refused("`--as automaton`");
    folder.run("draw Shop.scr --trace t.csv").assert_refused("`follows protocol`");
    folder.run("check f.mon t.csv --report Shop.scr").assert_refused("this command reads that file");
}

#[test]
fn an_invalid_protocol_is_drawn_after_its_errors() {
    let text =
        b"module M; global protocol P(role A, role B) { choice at A { a() from A to B; } or { b() from B to A; } }";
    let drawn = Folder::with(&[("M.scr", text)]).run("draw M.scr --as sequence");
    assert!(drawn.status == 1 && drawn.err.contains("error") && texts(&drawn.out).contains("[A chooses]"), "{drawn}");
    Folder::with(&[("M.scr", &text[..60])]).run("draw M.scr --as sequence").assert_refused("M.scr:1");
}

#[test]
fn without_parties_there_is_one_lifeline_and_one_class() {
    let folder =
        Folder::with(&[("f.mon", b"event open(file) event close(file) rule r per file { after open next close }")]);
    assert_eq!(folder.run("draw f.mon --as sequence --output mermaid").out.matches("participant").count(), 1);
    assert_eq!(
        texts(&folder.run("draw f.mon --as class").out),
        "f\nSystem\nlogs open(file: str)\nlogs close(file: str)"
    );
}

#[test]
fn a_stretch_of_a_trace_shows_its_violations() {
    let stretch = run(&format!("draw chat --trace {FAULTY_CHAT} --lines 20-22 --output mermaid"));
    insta::assert_snapshot!(stretch);
    let piped = finish(
        &mut crate::tracemon(".".as_ref(), "draw chat --trace - --rule no_echo".split(' ')),
        crate::read(FAULTY_CHAT).repeat(30).as_bytes(),
    );
    let shown = texts(&piped.out);
    assert_eq!((shown.matches("heard(text").count(), shown.matches("no_echo:").count()), (100, 25), "{shown}");
    assert!(shown.ends_with("it goes on at line 789"), "{shown}");
}

#[test]
fn parties_whose_long_names_start_alike_stay_apart() {
    let trace = format!("hi,{0}1\nhi,{0}2\nhi,{0}1\n", "x".repeat(60));
    let folder = Folder::with(&[("f.mon", b"event hi(who) at Person(who)"), ("t.csv", trace.as_bytes())]);
    assert_eq!(folder.run("draw f.mon --trace t.csv --output mermaid").out.matches("participant").count(), 2);
}

#[test]
fn mistakes_are_refused() {
    run("draw chat --rule no_ecko").assert_refused("did you mean `no_echo`");
    run("draw chat --as sequence --output dot").assert_refused("DOT cannot hold a sequence diagram");
    run("draw chat --as regex --output svg").assert_refused("leave out `--output`");
    run(&format!("draw chat --as class --trace {FAULTY_CHAT}")).assert_refused("only `--as sequence`");
    run(&format!("draw chat --trace {FAULTY_CHAT} --lines 90-99")).assert_refused("no event to draw");
    run(&format!("draw chat --trace {FAULTY_CHAT} --lines 9-1")).assert_refused("expected two lines");
    let long = format!("event a event b rule r {{ never b{} }}", ", a".repeat(150));
    let folder = Folder::with(&[("f.mon", long.as_bytes()), ("t.csv", "a\n".repeat(2000).as_bytes())]);
    folder.run("draw f.mon").assert_refused("the limits for SVG are");
    assert_eq!(folder.run("draw f.mon --output dot").out.matches(" -> ").count(), 152);
    folder.run("draw f.mon --trace t.csv --lines 1-2000").assert_refused("end `--lines` before line 1001");
    assert_eq!(folder.run("check f.mon t.csv --report r.html").status, 0);
    assert!(crate::read(folder.path("r.html")).contains("The automaton is not drawn"));
}

#[test]
#[ignore = "needs Graphviz"]
fn graphviz_accepts_what_is_written_for_it() {
    let drawn = all_drawn("dot");
    let laid_out = finish(Command::new("dot").arg("-Tsvg"), drawn.concat().as_bytes());
    assert!(laid_out.status == 0 && laid_out.err.is_empty(), "{}", laid_out.err);
    assert_eq!(laid_out.out.matches("<svg ").count(), drawn.len());
    assert!(
        laid_out.out.contains("&lt;img") && laid_out.out.contains("&amp;amp;\\\\N") && !laid_out.out.contains("<img")
    );
}
