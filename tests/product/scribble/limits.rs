//! Large protocols are judged, and too large ones are refused.

use super::{analyse, codes, tree};

fn repeated(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

/// A module whose protocol has the roles A, B, and a C and an S for each of `pairs`.
fn module(pairs: usize, body: &str) -> String {
    let roles = repeated(pairs, |n| format!(", role C{n}, role S{n}"));
    format!("module M; global protocol P(role A, role B{roles}) {{ {body} }}")
}

fn choice(n: usize, from: &str, to: &str) -> String {
    format!(
        "choice at {from} {{ l{n}() from {from} to {to}; }} or {{ r{n}() from {from} to {to}; x() from {to} to {from}; }}"
    )
}

/// Without reduction each of these has at least 2^30 configurations.
#[test]
fn independent_roles_and_unfair_choices_do_not_multiply() {
    let choices = repeated(30, |n| choice(n, "A", "B"));
    let looping_pairs = repeated(30, |n| {
        let choice = choice(n, &format!("C{n}"), &format!("S{n}"));
        format!("go() from A to C{n}; rec X{n} {{ {choice} continue X{n}; }}")
    });
    let fan_out = repeated(30, |n| {
        format!(
            "choice at A {{ l() from A to C{n}; l() from C{n} to S{n}; }} or {{ r() from A to C{n}; r() from C{n} to S{n}; }}"
        )
    });
    let way_out = "choice at A { again() from A to B; continue X; } or { end() from A to B; end() from B to C0; end() from C0 to S0; }";
    let cases = [
        (module(0, &format!("rec X {{ {choices} continue X; }}")), None),
        (module(30, &format!("go() from A to B; {looping_pairs}")), None),
        (module(30, &format!("rec X {{ go() from A to B; {fan_out} continue X; }}")), None),
        (module(1, &format!("rec X {{ {choices} {way_out} }}")), Some("role-progress")),
        (module(30, &format!("{fan_out} choice at A {{ m() from A to B; }} or {{ }}")), Some("safety")),
    ];
    for (number, (text, error)) in cases.into_iter().enumerate() {
        assert_eq!(codes(&analyse(&text, false)), Vec::from_iter(error), "case {number}");
    }
}

#[test]
fn each_limit_is_an_error_that_names_it_and_no_verdict() {
    let chain = |count, calls: usize| {
        let link = |n: usize| {
            format!("aux global protocol Q{n}(role A, role B) {{ {} }}", format!("do Q{}(A, B);", n + 1).repeat(calls))
        };
        let last = format!("aux global protocol Q{count}(role A, role B) {{ m() from A to B; }}");
        module(0, "do Q0(A, B);") + &repeated(count, link) + &last
    };
    let cases = [
        (module(0, &("rec X { ".repeat(101) + &"}".repeat(101))), "limit of 100 levels"),
        (module(0, &"rec X { ".repeat(100_000)), "limit of 100 levels"),
        (module(250, ""), "at most 500 roles"),
        (chain(305, 1), "limit of 300 levels"),
        (chain(17, 2), "limit of 100000 statements"),
        (format!("module M; // {}", "x".repeat(4 << 20)), "limit of 4 MiB"),
    ];
    for (text, limit) in cases {
        tree(&[("M.scr", &text)]).run("validate M.scr").assert_refused(limit);
    }
    let pairs = module(20, &format!("m() from A to B; {}", repeated(20, |n| format!("m() from C{n} to S{n};"))));
    let followed = tree(&[("M.scr", &pairs), ("f.mon", "event m rule r { follows protocol P from \"M.scr\" }")]);
    followed.run("generate f.mon").assert_refused("limit of 10000 edges");
}
