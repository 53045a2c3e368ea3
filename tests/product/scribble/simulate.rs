//! `simulate`.

use serde_json::{Value, json};

use super::{SHOP, tree};
use crate::Folder;

/// A trace in which `roles` are monitored. Steps are apart by `;`, each `[!]LABEL FROM TO,TO... [TYPE]`, where `!`
/// marks one that must be refused. A role is `NAME`, or `NAME=ROLE`.
pub fn trace(module: &str, protocol: &str, roles: &str, steps: &str) -> String {
    let role = |names: &str| {
        let (name, role) = names.split_once('=').unwrap_or((names, names));
        json!({"name": name, "simulator": {"type": "MonitorRoleSimulator", "module": module, "protocol": protocol, "role": role}})
    };
    let step = |step: &str| {
        let words: Vec<&str> = step.split_whitespace().collect();
        let message = json!({"operator": words[0].trim_start_matches('!'), "types": words[3..], "values": ["7"]});
        let (to, succeeds) = (Vec::from_iter(words[2].split(',')), !words[0].starts_with('!'));
        json!({"type": "MessageTransfer", "message": message, "fromRole": words[1], "toRoles": to, "succeeds": succeeds})
    };
    json!({"roles": Value::from_iter(roles.split(' ').map(role)), "steps": Value::from_iter(steps.split(';').map(step))}).to_string()
}

pub fn shop(steps: &str) -> String {
    trace("shop.Shop", "Buy", "Buyer Seller", steps)
}

pub const ORDER: &str = "order Buyer Seller {urn:shop}Item";

/// The numbers of the steps that fail, which must be the same with and without projections.
fn failures(body: &str, roles: &str, steps: &str) -> Vec<u64> {
    let module = format!(
        "module M; global protocol P(role A, role B, role C) {{ {body} }}
        global protocol Q<sig S>(role X, role Y) {{ S from X to Y; }}"
    );
    let folder = tree(&[("M.scr", &module), ("t.trace", &trace("M", "P", roles, steps))]);
    let simulate = || folder.run("simulate t.trace --output json");
    let in_memory = simulate();
    assert_eq!(folder.run("project M.scr --force").out.lines().count(), 5);
    assert_eq!(simulate(), in_memory);
    assert_eq!(in_memory.err, "");
    in_memory.objects("violation").iter().filter_map(|violation| violation["step"].as_u64()).collect()
}

#[test]
fn a_refused_step_says_what_was_expected_in_each_output() {
    let steps = format!("order Buyer Seller Item; {ORDER}; !yes Seller Buyer; <b>\u{1b} X Y; no Seller Buyer");
    let folder = tree(&[("shop/Shop.scr", SHOP), ("shop/t.trace", &shop(&steps))]);
    let outputs =
        ["text", "json", "junit"].map(|output| folder.run(&format!("simulate shop/t.trace --output {output}")));
    insta::assert_snapshot!(outputs.map(|output| output.to_string()).join("\n\n"));
}

#[test]
fn a_trace_that_stops_early_passes_and_is_unfinished() {
    let simulated = tree(&[("shop/Shop.scr", SHOP), ("t.trace", &shop(ORDER))]).run("simulate t.trace");
    let note = "unfinished: Seller has yet to send yes() to Buyer, or send no() to Buyer";
    assert!(simulated.status == 0 && simulated.out.contains(note), "{simulated}");
}

#[test]
fn a_folder_is_run_in_order_up_to_the_first_file_that_fails() {
    let (good, bad) = (shop(ORDER), shop("yes Seller Buyer"));
    let folder =
        tree(&[("lib/shop/Shop.scr", SHOP), ("t/a/1.trace", &good), ("t/b.trace", &bad), ("t/c.trace", &good)]);
    let simulated = folder.run("simulate t --import-path lib --output json");
    let verdicts =
        Vec::from_iter(simulated.objects("summary").iter().map(|it| format!("{} {}", it["file"], it["verdict"])));
    assert_eq!(verdicts, [r#""t/a/1.trace" "passed""#, r#""t/b.trace" "failed""#]);
    assert_eq!((simulated.status, &*simulated.err), (1, "stopped at t/b.trace, with 1 file not run\n"));
    folder.run("simulate lib").assert_refused("holds no .trace file");
}

#[test]
fn a_role_s_own_module_comes_first_and_is_pointed_out_if_stale() {
    let folder = tree(&[("shop/Shop.scr", SHOP), ("t.trace", &shop(ORDER))]);
    assert_eq!(folder.run("project shop.Shop").status, 0);
    std::fs::write(folder.path("shop/Shop.scr"), SHOP.replace("order", "buy")).expect("a file");
    let simulated = folder.run("simulate t.trace");
    assert!(simulated.status == 0 && simulated.err.contains("Shop_Buyer.scr is used, and is not what"), "{simulated}");
}

#[test]
fn calls_keep_their_roles_and_arguments_and_may_recur() {
    assert_eq!(failures("do Q<m()>(B, A);", "A B", "m A B; m B A; m B A"), [1, 3]);
    let turns = "choice at A { m() from A to B; do P(B, A, C); } or { end() from A to B; }";
    assert_eq!(failures(turns, "A B", "m A B; m B A; m B A; end A B"), [3]);
}

#[test]
fn a_send_reaches_each_of_its_receivers() {
    let body = "m() from A to B, C; m() from A to B, C; n() from A to B; n() from A to C;";
    assert_eq!(failures(body, "A B C", "m A C,B; m A B; n A B; m A C; n A B,C"), [3]);
    assert_eq!(failures("m() from A to C;", "B C", "m A B,C"), [1]);
}

#[test]
fn each_interrupt_is_accepted_until_the_block_is_over() {
    let body = "interruptible { m() from A to B; n() from B to A; } with { x(), y() by A; } bye() from A to B;";
    assert_eq!(failures(body, "A B", "m A B; y A B; n B A; bye A B"), [3]);
    assert_eq!(failures(body, "A B", "m A B; n B A; x A B; bye A B"), [3]);
}

#[test]
fn branches_that_start_alike_are_both_followed() {
    let body = "choice at A { m() from A to B; x() from A to B; } or { m() from A to B; y() from A to B; }";
    assert_eq!(failures(body, "A B", "m A B; y A B; x A B"), [3]);
}

#[test]
fn roles_may_have_other_names_in_the_trace() {
    assert_eq!(failures("m() from A to B;", "Ann=A Bob=B", "m Bob Ann; m Ann Bob"), [1]);
}

#[test]
fn what_cannot_be_simulated_is_an_error_and_no_refusal() {
    let nested = "module M; global protocol P(role A, role B) { m() from A to B; do P(A, B); n() from A to B; }";
    let cases = [
        (trace("shop.Shoe", "Buy", "Buyer", "!m A B"), "cannot find the module `shop.Shoe`"),
        (trace("shop.Shop", "Bye", "Buyer", "!m A B"), "has no protocol `Bye`"),
        (trace("shop.Shop", "Buy", "Byer", "!m A B"), "did you mean `Buyer`?"),
        (trace("shop.Shop", "Buy", "Buyer Buyer", "m A B"), "stands twice"),
        (trace("shop.Shop", "Buy", "buyer=Buyer", ORDER), "no step is checked: none is from or to `buyer`"),
        (r#"{"roles": [], "steps": []}"#.into(), "no step is checked: it has no `steps`"),
        (
            json!({"steps": serde_json::from_str::<Value>(&shop(ORDER)).expect("JSON")["steps"]}).to_string(),
            "none of its `roles` has",
        ),
        (trace("M", "P", "A", "m A B"), "after a recursive call"),
        (shop(ORDER).replace("[\"Seller\"]", "[]"), "step 1 has nobody in `toRoles`"),
        ("{\n\"step\": []}".into(), "t.trace:2:6: unknown field `step`"),
        (String::new(), "t.trace:1:0: EOF"),
        ("A sends m to B".into(), "t.trace:1:1: expected value; a .trace file is JSON"),
    ];
    for (text, cause) in cases {
        tree(&[("shop/Shop.scr", SHOP), ("M.scr", nested), ("t.trace", &text)])
            .run("simulate t.trace")
            .assert_refused(cause);
    }
}

#[test]
fn a_trace_may_be_in_utf16() {
    let text = trace("Shop", "Buy", "Buyer", ORDER);
    let utf16 = crate::utf16(&text);
    let simulate =
        |bytes: &[u8]| Folder::with(&[("Shop.scr", SHOP.as_bytes()), ("t.trace", bytes)]).run("simulate t.trace");
    assert_eq!((simulate(&utf16), 0), (simulate(text.as_bytes()), simulate(&utf16).status));
}
