//! Threads, memory, and the code that is compiled on demand.

use crate::{ENGINES, Folder, finish, read, run};

#[test]
fn the_output_does_not_depend_on_the_threads() {
    let explored = |threads: u32| {
        run(&format!(
            "explore demarcation --set SITES=3 --set TICKETS=3 --set VARIANT=Reserving --engine compiled --threads {threads}"
        ))
    };
    let one = explored(1);
    assert!(one.status == 1 && one.out.starts_with("deadlock: 15 steps"), "{one}");
    assert_eq!(explored(5), one);
}

#[test]
fn an_endless_model_stops_at_the_memory_limit_with_what_it_has_found() {
    let model = "process P { var n: int var m: int do up { n += 1 } do out { m += 1 } }\n\
                 property small { always P.n < 3 }\nproperty whole { always P.n >= 0 }\nproperty odd { possibly P.n < 0 }\n";
    let folder = Folder::with(&[("f.mon", model.as_bytes())]);
    for engine in ENGINES {
        let stopped = folder.run(&format!("explore f.mon --max-memory 2M --engine {engine} --rule whole --rule odd"));
        assert!(stopped.status == 3 && !stopped.out.contains("holds") && stopped.out.contains("`P.n`"), "{stopped}");
        let violated = folder.run(&format!("explore f.mon --max-memory 2M --engine {engine}"));
        assert!(violated.status == 1 && violated.out.starts_with("small: 3 steps"), "{violated}");
    }
}

#[test]
fn without_rustc_the_interpreter_runs_it() {
    let folder = Folder::with(&[]);
    let explored =
        |line: &str| finish(folder.command(line).env("RUSTC", "no-rustc").env("XDG_CACHE_HOME", folder.path("")), b"");
    let slow = explored("explore two_phase --set N=6 --no-reduce");
    assert!(
        slow.status == 0 && slow.err.contains("cannot run rustc") && slow.out.ends_with("interpreted)\n"),
        "{slow}"
    );
    explored("explore two_phase --engine compiled").assert_refused("cannot run rustc");
}

#[cfg(target_os = "linux")]
#[test]
fn a_compiled_model_is_kept_and_a_damaged_one_is_made_again() {
    let folder = Folder::with(&[]);
    let explored = |rustc: &str| {
        let mut command = folder.command("explore door --engine compiled");
        finish(command.env("RUSTC", rustc).env("XDG_CACHE_HOME", folder.path("")), b"")
    };
    let first = explored("rustc");
    assert_eq!((first.status, &explored("no-rustc")), (1, &first));
    let entry = std::fs::read_dir(folder.path("tracemon")).expect("a cache").flatten().next().expect("an entry").path();
    let whole = std::fs::read(entry.join("model.so")).expect("a library");
    let zeroed = [&whole[..20_000], &vec![0; whole.len() - 20_000]].concat();
    for damaged in [b"no library", &whole[..20_000], &zeroed] {
        std::fs::write(entry.join("model.so"), damaged).expect("a file");
        assert_eq!(explored("rustc"), first);
    }
    insta::assert_snapshot!(
        read(entry.join("model.rs")).split("// What the steps of every model").next().unwrap_or_default()
    );
}

#[test]
fn a_model_beyond_a_limit_is_refused() {
    let refusal = |model: &str, cause: &str| {
        Folder::with(&[("f.mon", model.as_bytes())]).run("explore f.mon").assert_refused(cause)
    };
    refusal("process P(me: 0..2000) {}", "limit of 1000 choices");
    refusal(
        "event m(n: int)\nprocess P(me: 0..900) { do go(to: 0..9) { send m(n: to) to P(to) } }",
        "a state is larger",
    );
    refusal(
        "type C = symmetric 9\nvar last: C\nprocess P { do go { for c in C { last = c } } }",
        "more ways than the limit",
    );
    refusal(
        "event m(n: int)\nprocess P { var n: int do go { n += 1; send m(n) to Q } }\nprocess Q { var k: int = 1 / 0 }",
        "no first value",
    );
}

/// In the abstract model, one state has millions of steps to try.
#[cfg(unix)]
#[test]
fn a_proof_stops_promptly_at_ctrl_c() {
    use std::time::{Duration, Instant};

    let model = "type C = symmetric 2\nevent m(a: 0..60, b: 0..60)\n\
        process Client(me: C) { do post(a: 0..30, b: 0..30) { send m(a, b) to Server } }\n\
        process Server queue 1 { var seen: map<C, 0..60>; var x: 0..60; var y: 0..60\n\
          on m(a, b) { for c in C { x = seen[c]; y = (x + a + b) % 60 } } }\n\
        property small { always Server.y < 60 }\nfeature f(n: 0..100) { }";
    let folder = Folder::with(&[("f.mon", model.as_bytes())]);
    for command in ["explore", "interactions"] {
        let search = folder.command(&format!("{command} f.mon --for-any C")).spawn().expect("a process");
        std::thread::sleep(Duration::from_secs(2));
        let start = Instant::now();
        let sent = std::process::Command::new("kill").args(["-INT", &search.id().to_string()]).status();
        let ended = search.wait_with_output().expect("an exit");
        let out = String::from_utf8_lossy(&ended.stdout);
        assert!(sent.expect("kill").success() && start.elapsed() < Duration::from_secs(10), "{:?}", start.elapsed());
        assert!(
            ended.status.code() == Some(3) && out.contains("it was interrupted") && !out.contains("holds"),
            "{ended:?}"
        );
    }
}
