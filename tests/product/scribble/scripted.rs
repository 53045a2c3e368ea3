//! The command lines of the two Java tools.

use super::simulate::{ORDER, shop};
use super::{SHOP, UNFAIR, tree};
use crate::{Run, finish};

const SILENCE: Run = Run { status: 0, out: String::new(), err: String::new() };

#[test]
fn the_old_actions_run_in_order() {
    let (good, bad) = (shop(ORDER), shop("no Seller Buyer"));
    let folder =
        tree(&[("lib/shop/Shop.scr", SHOP), ("lib/Unfair.scr", UNFAIR), ("good.trace", &good), ("bad.trace", &bad)]);
    assert_eq!(folder.run("-path .:lib -validate shop.Shop -project shop.Shop"), SILENCE);
    assert!(folder.path("lib/shop/Shop_Buyer.scr").exists());
    assert_eq!(
        finish(folder.command("-project shop.Shop -validate shop.Shop_Buyer").env("MODULE_PATH", "lib"), b""),
        SILENCE
    );

    let passed = folder.run("-path lib -simulate good.trace");
    let lines = "\nSimulate: good.trace\n\tSUCCESSFUL: order(\"{urn:shop}Item\"=\"7\") from Buyer to Seller;\n\n";
    assert!(passed.status == 0 && passed.out.starts_with(lines), "{passed}");
    let failed = folder.run("-path lib -simulate bad.trace -simulate good.trace");
    assert!(failed.out.contains("\tFAILED: no from Seller to Buyer;\n") && !failed.out.contains("good"), "{failed}");
    assert_eq!((failed.status, &*failed.err), (1, "ERROR: Simulation failed\n"));
}

#[test]
fn every_failure_is_status_1_with_its_cause() {
    let folder = tree(&[("shop/Shop.scr", SHOP), ("Unfair.scr", UNFAIR)]);
    let cases = [
        ("-path . -validate Unfair -validate shop.Shop", "error[role-progress]"),
        ("-path . -project Unfair", "nothing is written"),
        ("-path . -validate Absent", "cannot find the module"),
        ("-path . -validate", "must be followed by a module's name"),
        ("-path absent -validate Unfair", "which is no folder"),
        ("-path .", "nothing to do"),
        ("-path . -check Unfair", "unknown option `-check`"),
        ("Unfair.scr", "error[role-progress]"),
        ("Absent.scr", "cannot read Absent.scr"),
        ("shop/Shop.scr -fsm Buy Nobody", "has no role `Nobody`"),
        ("shop/Shop.scr -project Sell Buyer", "has no global protocol `Sell`"),
        ("shop/Shop.scr -api Buy Buyer", "generates no Java"),
        ("shop/Shop.scr -model Buy", "unknown option `-model`"),
    ];
    for (line, cause) in cases {
        let failed = folder.run(line);
        assert!(failed.status == 1 && failed.err.contains(cause), "{line}:\n{failed}");
    }
}

#[test]
fn the_options_that_errors_advise_are_accepted() {
    let main = "module Main; import shop.Shop; global protocol P(role A, role B) { do shop.Shop.Buy(B, A); }";
    let folder = tree(&[("lib/shop/Shop.scr", SHOP), ("Main.scr", main), ("Unfair.scr", UNFAIR)]);
    for line in [
        "Main.scr --import-path lib",
        "Unfair.scr --fair",
        "-validate shop.Shop --import-path lib",
        "-path . -validate Unfair --fair",
    ] {
        assert_eq!(folder.run(line), SILENCE, "{line}");
    }
    folder.run("-path . -project Unfair --force");
    assert!(folder.path("Unfair_C.scr").exists());
}

#[test]
fn the_new_flags_come_in_any_order() {
    let main = "module Main; import shop.Shop;
        global protocol Other(role A, role B) { m() from A to B; }
        global protocol P(role A, role B) { () from A to B; do shop.Shop.Buy(B, A); }";
    let folder = tree(&[("lib/shop/Shop.scr", SHOP), ("Main.scr", main), ("Unfair.scr", UNFAIR)]);
    assert_eq!(folder.run("-ip lib Main.scr"), SILENCE);
    assert_eq!(folder.run("-fair Unfair.scr -oldwf"), SILENCE);
    let printed = folder.run("-project P A Main.scr -ip lib -fsm P B");
    insta::assert_snapshot!(format!("{printed}\n{}", folder.run("Main.scr -ip lib -aut -fsm P A")));
    let invalid = folder.run("Unfair.scr -fsm P C");
    assert!(invalid.status == 1 && invalid.out.contains("B?done()"), "{invalid}");
}
