//! `project`.

use super::{SHOP, UNFAIR, allow_the_same, analyse, analyse_file, edges, tree};
use crate::read;

const EVERYTHING: &str = r#"module shop.All;
import shop.Shop as S;
from shop.Shop import Item as Thing;
sig <java> "Hello" from "a.jar" as Hello;

global protocol Main(role A, role B, role C) {
  Hello from A to B, C;
  choice at A {
    left(it:Thing) from A to B; same() from B to C;
  } or {
    choice at A { up() from A to B; other() from B to C; } or { down() from A to B; third() from B to C; }
  }
  interruptible { par { m() from A to B; } and { n() from B to C; } } with { stop() by A; halt() by A; oops() by C; }
  do Sale: S.Buy(B as Seller, C as Buyer);
  do Turns<ping(Thing)>(A, B);
}

global protocol Turns<sig M>(role A, role B) {
  choice at A { M from A to B; do Turns<M>(B, A); } or { done() from A to B; }
}
"#;

#[test]
fn each_role_gets_a_module_that_reads_back_as_its_part() {
    let folder = tree(&[("shop/All.scr", EVERYTHING), ("shop/Shop.scr", SHOP)]);
    assert_eq!(folder.run("project shop.All").out, "shop/All_A.scr\nshop/All_B.scr\nshop/All_C.scr\n");
    let paths = ["A", "B", "C"].map(|role| folder.path(&format!("shop/All_{role}.scr")));
    insta::assert_snapshot!(paths.each_ref().map(read).join("\n----\n"));

    let machines = |path| {
        let analysis = analyse_file(path, &folder.path(""));
        assert_eq!(analysis.diagnostics.render(&analysis.sources, false), "");
        analysis.machines(analysis.protocol("Main").expect("a protocol")).expect("machines")
    };
    let global = folder.path("shop/All.scr");
    let wanted = machines(&global);
    std::fs::remove_file(&global).expect("a file");
    for (path, wanted) in paths.iter().zip(wanted) {
        assert!(allow_the_same(&edges(&machines(path)[0]), &edges(&wanted)), "{}", wanted.role);
    }
}

#[test]
fn random_valid_protocols_read_back_from_their_projections() {
    let mut count = 0;
    for text in (0..1500).map(super::random::module) {
        let global = analyse(&text, true);
        let Some(id) = global.protocol("P").filter(|_| !global.diagnostics.has_errors()) else { continue };
        for (projection, wanted) in global.projections().zip(global.machines(id).expect("machines")) {
            let local = analyse(&projection.text, true);
            let own = local.machines(local.protocol("P").expect("a protocol")).expect("a machine");
            assert!(allow_the_same(&edges(&own[0]), &edges(&wanted)), "{text}\n{}", projection.text);
            count += 1;
        }
    }
    assert!(count > 300, "{count}");
}

#[test]
fn what_branches_share_moves_in_front_and_a_jump_out_of_a_loop_stays() {
    let text = "module M; global protocol P(role A, role B, role C) { rec X {
        choice at A { a() from A to B; x() from A to C; y() from A to C; p() from A to C; }
        or { b() from A to B; x() from A to C; z() from A to C; }
        or { c() from A to B; x() from A to C; y() from A to C; q() from A to C; }
        rec Y { d() from A to B; continue X; }
    } }";
    let folder = tree(&[("M.scr", text)]);
    assert_eq!(folder.run("project M.scr --force").out.lines().count(), 3);
    insta::assert_snapshot!(read(folder.path("M_C.scr")));
}

#[test]
fn an_invalid_module_writes_nothing_unless_forced() {
    let folder =
        tree(&[("Unfair.scr", UNFAIR), ("Cut.scr", "module Cut; global protocol P(role A, role B) { m() from }")]);
    let outcome = |line: &str, file: &str| (folder.run(line).status, folder.path(file).exists());
    assert_eq!(outcome("project Unfair.scr", "Unfair_A.scr"), (1, false));
    assert_eq!(outcome("project Unfair.scr --force", "Unfair_A.scr"), (1, true));
    assert_eq!(outcome("project Unfair.scr --fair", "Unfair_A.scr"), (0, true));
    assert_eq!(outcome("project Cut.scr --force", "Cut_A.scr"), (1, false));
    folder.run("project Unfair_A.scr").assert_refused("has no global protocol");
}

#[test]
fn only_a_projection_is_overwritten() {
    let folder = tree(&[("shop/Shop.scr", SHOP)]);
    let (buyer, seller) = (folder.path("shop/Shop_Buyer.scr"), folder.path("shop/Shop_Seller.scr"));
    assert_eq!(folder.run("project shop/Shop.scr").status, 0);
    let projected = read(&seller);
    std::fs::write(&seller, projected.replace("yes", "sure").replace('\n', "\r\n")).expect("a file");
    assert_eq!((folder.run("project shop/Shop.scr").status, read(&seller)), (0, projected.clone()));

    std::fs::remove_file(&buyer).expect("a file");
    for own in [SHOP.replace("shop.Shop", "shop.Shop_Seller"), format!("// mine\n{projected}"), "notes".into()] {
        std::fs::write(&seller, &own).expect("a file");
        folder.run("project shop/Shop.scr --force").assert_refused("Shop_Seller.scr is no projection");
        assert_eq!((read(&seller), buyer.exists()), (own, false));
    }
}
