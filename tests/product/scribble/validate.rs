//! `validate`, and loading for `follows protocol`. A new message is a new file in tests/diagnostics/scribble/.

use super::{SHOP, UNFAIR, analyse, codes, edges, tree};
use crate::{ENGINES, Folder, finish, read, run, tracemon};

#[test]
fn messages() {
    insta::glob!("../..", "diagnostics/scribble/*.scr", |path| {
        let name = path.file_name().expect("a name");
        let validated = finish(&mut tracemon(path.parent().expect("a folder"), ["validate".as_ref(), name]), b"");
        assert_eq!((validated.status, &*validated.out), (1, ""), "{validated}");
        insta::assert_snapshot!(validated.err);
    });
}

#[test]
fn an_extension_may_have_any_letter_case() {
    let folder = tree(&[("lib/shop/Shop.SCR", SHOP), ("lib/a.MON", "event a")]);
    let valid = "lib/a.MON: valid (1 event, 0 rules, 0 tests)\nlib/shop/Shop.SCR: valid (1 protocol; safe with queues of any length)\n";
    assert_eq!(folder.run("validate lib").out, valid);
    assert_eq!(folder.run("validate lib/a.MON lib/shop/Shop.SCR").out, valid);
}

#[test]
fn a_file_for_nuscr_needs_no_module_line_and_no_types() {
    let plain =
        "(* A sum. *)\nglobal protocol Add(role C, role S) { add(n: int) from C to S; sum(n: int) from S to C; }";
    let (named, faulty) = (format!("module Named;\n{plain}"), plain.replace("from S to C", "from S to D"));
    let folder = tree(&[("my-sum.scr", plain), ("Named.scr", &named), ("Faulty.scr", &faulty), ("Empty.scr", "")]);
    assert!(folder.run("validate my-sum.scr").out.contains("valid (1 protocol; no `module` line"));
    for (file, error) in
        [("Named", "there is no type `int`"), ("Faulty", "has no role `D`"), ("Empty", "does not name its module")]
    {
        let validated = folder.run(&format!("validate {file}.scr"));
        assert!(validated.status == 1 && validated.err.contains(error), "{validated}");
    }
    assert_eq!(folder.run("project my-sum.scr").status, 0);
    let projected = folder.run("validate my_sum_C.scr");
    assert_eq!(projected.status, 0, "{projected}");
}

#[test]
fn a_module_is_named_by_its_file_its_folder_or_its_name() {
    let folder = tree(&[("lib/shop/Shop.scr", SHOP), ("lib/a.mon", "event a")]);
    let valid = "lib/shop/Shop.scr: valid (1 protocol; safe with queues of any length)\n";
    assert_eq!(folder.run("validate lib/shop/Shop.scr").out, valid);
    assert_eq!(folder.run("validate shop.Shop --import-path lib").out, valid);
    assert_eq!(finish(folder.command("validate shop.Shop").env("MODULE_PATH", "lib"), b"").out, valid);
    assert_eq!(folder.run("validate lib").out, format!("lib/a.mon: valid (1 event, 0 rules, 0 tests)\n{valid}"));
    folder.run("validate shop.Shop").assert_refused("there is no shop/Shop.scr in the working folder");
    folder.run("validate shop.Shop --import-path lob").assert_refused("lob, which is no folder");
    folder.run("check lib/shop/Shop.scr").assert_refused("follows protocol");
    folder.run("validate Absent.scr").assert_refused("cannot read Absent.scr");
}

#[test]
fn imports_are_found_on_the_path_or_beside_the_importer_and_are_validated() {
    let main = "module app.Main; import shop.Shop as S; global protocol P(role A, role B) { do S.Buy(B, A); }";
    assert_eq!(tree(&[("app/Main.scr", main), ("shop/Shop.scr", SHOP)]).run("validate app/Main.scr").status, 0);
    let apart = tree(&[("app/Main.scr", main), ("lib/shop/Shop.scr", SHOP)]);
    assert!(apart.run("validate app/Main.scr").err.contains("error[missing-import]"));
    assert_eq!(apart.run("validate app/Main.scr --import-path lib").status, 0);
    let faulty = tree(&[("app/Main.scr", main), ("shop/Shop.scr", &SHOP.replace("no()", "yes(Item)"))]);
    assert!(faulty.run("validate app/Main.scr").err.contains("error[payload-clash]"));
}

#[test]
fn fair_removes_the_error_that_says_so() {
    let folder = tree(&[("Unfair.scr", UNFAIR)]);
    let refused = folder.run("validate Unfair.scr");
    assert!(refused.status == 1 && refused.err.contains("`--fair`"), "{refused}");
    assert_eq!(
        folder.run("validate Unfair.scr --fair").out,
        "Unfair.scr: valid (1 protocol; safe with queues of any length; if choices are fair)\n"
    );
}

#[test]
fn only_a_construct_of_the_old_dialect_brings_the_old_rules() {
    let with = |more: &str| {
        tree(&[("Unfair.scr", &UNFAIR.replace("rec X", &format!("{more} rec X")))]).run("validate Unfair.scr")
    };
    assert!(with("par() from A to B; data() from A to B;").err.contains("error[role-progress]"));
    assert!(with("go() from A to B, C;").err.contains("error[choice-roles]"));

    let old = "module Old; global protocol P(role A, role B) { par { m() from A to B; } and { n() from B to A; } }";
    let caller = "module New; import Old; global protocol Q(role A, role B) { do Old.P(A, B); }";
    let verdict = "valid (1 protocol; by the rules of Scribble 0.3, since Old.scr:1 has `par`; no check of safety or progress, because of `par`)";
    assert_eq!(tree(&[("Old.scr", old), ("New.scr", caller)]).run("validate New").out, format!("New.scr: {verdict}\n"));
}

#[test]
fn the_verdict_says_how_far_each_protocol_was_checked() {
    let old = "module Old;
        global protocol Ask(role A, role B, role C) { ask() from A to B, C; yes() from B to A; yes() from C to A; }
        global protocol Both(role A, role B) { par { m() from A to B; } and { n() from B to A; } }";
    // B's notices can pile up without bound while A decides to ask.
    let new = "module New; global protocol Notify(role A, role B) {
        rec X { choice at B { notice() from B to A; continue X; } or { } }
        ask() from A to B;
        rec Y { choice at B { notice() from B to A; continue Y; } or { answer() from B to A; } } }";
    insta::assert_snapshot!(tree(&[("Old.scr", old), ("New.scr", new)]).run("validate Old.scr New.scr --fair"));
}

#[test]
fn the_old_rules_want_a_module_in_the_place_of_its_name() {
    let old = "module a.M; global protocol P(role A as X, role B) { m() from X to B; }";
    let folder = tree(&[("a/M.scr", old), ("b/M.scr", old)]);
    assert_eq!(["validate a.M", "validate b.M"].map(|line| folder.run(line).status), [0, 1]);
}

#[test]
fn the_whole_of_the_new_dialect_is_valid() {
    let text = r#"module M; data <java> "a-b c" from "x" as T; sig <java> "S" from "x" as S;
        explicit global protocol P<>(role A, role B, role C) {
          250d(T, Q@X) connect A to B; S from A to B; (M.T) from B to A;
          choice at A { tell() from A to B; connect B to C; do Q<S>(B, C); disconnect B and C; } or { () from A to B; }
          disconnect A and B;
        }
        aux explicit global protocol Q<sig N>(role X, role Y) { N from X to Y; } // no line end"#;
    let analysis = analyse(text, false);
    assert_eq!(analysis.diagnostics.render(&analysis.sources, false), "");
    let machines = analysis.machines(analysis.protocol("P").expect("a protocol")).expect("machines");
    assert_eq!(edges(&machines[2]), [(0, "B??()".into(), 1), (1, "B?S()".into(), 2), (2, "B-/-()".into(), 3)]);
}

#[test]
fn any_way_to_save_a_file_gives_the_same_error() {
    let utf16 = crate::utf16(UNFAIR);
    let validate = |bytes: &[u8]| Folder::with(&[("Unfair.scr", bytes)]).run("validate Unfair.scr");
    for bytes in [UNFAIR.replace('\n', "\r\n").into_bytes(), format!("\u{feff}{UNFAIR}\n").into_bytes(), utf16] {
        assert_eq!(validate(&bytes), validate(UNFAIR.as_bytes()));
    }
}

#[test]
fn a_half_written_file_keeps_its_tree_and_its_references() {
    let text = "module M;\nglobal protocol P(role A, role B) {\n  m() from;\n  rec X { n() from A to B;\n";
    let analysis = analyse(text, false);
    assert_eq!(codes(&analysis), ["syntax", "syntax"]);
    assert_eq!(analysis.module().protocols[0].body.flattened().len(), 2);
    let declared = analysis.definition(text.rfind('B').expect("a role") as u32).expect("a definition");
    assert_eq!((analysis.sources.text(declared), analysis.sources.line(declared)), ("B", 2));
}

#[test]
fn the_smtp_protocol_is_valid_and_finds_what_the_smtp_rules_do() {
    assert_eq!(run("validate monitors/smtp.scr").status, 0);
    for engine in ENGINES {
        let check = |kind| {
            run(&format!("check smtp-protocol monitors/samples/smtp/{kind}.log --output json --engine {engine}"))
        };
        assert_eq!(check("clean").status, 0);
        assert_eq!(check("faulty").violations(), ["session:6", "session:25", "session:33"]);
    }
}

#[test]
fn a_changed_protocol_runs_on_the_interpreter() {
    let (rules, protocol) = (read("monitors/smtp-protocol.mon"), read("monitors/smtp.scr"));
    let log = read("monitors/samples/smtp/clean.log");
    let check = |protocol: &str| {
        let checked =
            tree(&[("f.mon", &rules), ("smtp.scr", protocol), ("f.log", &log)]).run("check f.mon f.log --output json");
        (checked.status, checked.objects("summary")[0]["engine"].clone())
    };
    assert_eq!(check(&protocol), (0, "compiled".into()));
    assert_eq!(
        check(&protocol.replace("do Exchange<quit()>", "quit() from Client to Server; do Exchange<quit()>")),
        (1, "interpreted".into())
    );
}
