//! `explore`, `run`, `conform` and `interactions`.

mod conform;
mod engines;
mod traces;

use crate::{ENGINES, finish, read, run, tracemon};

/// Each comment at the top of a case that starts with a command is run on it.
#[test]
fn cases() {
    insta::glob!("../../models", "*.mon", |path| {
        let (text, name) = (read(path), path.file_name().expect("a file"));
        let lines = text.lines().filter_map(|line| line.strip_prefix("// "));
        let runs = lines.filter(|line| line.starts_with("explore") || line.starts_with("interactions")).map(|line| {
            let [compiled, interpreted] = ENGINES.map(|engine| {
                let mut command = tracemon("tests/models".as_ref(), line.split(' ').chain(["--engine", engine]));
                finish(command.arg(name), b"").to_string()
            });
            let alike = compiled.replace("; compiled)", "; interpreted)").replace(":\"compiled\"", ":\"interpreted\"");
            assert_eq!(alike, interpreted, "{line}");
            format!("$ {line}\n{interpreted}")
        });
        insta::assert_snapshot!(runs.collect::<Vec<_>>().join("\n\n"));
    });
}

/// The violations, each with the length of its run.
fn verdict(line: &str) -> (i32, Vec<(String, usize)>) {
    let explored = run(&format!("explore {line} --output json"));
    let found = |each: &serde_json::Value| (each["name"].to_string(), each["steps"].as_array().map_or(0, Vec::len));
    (explored.status, explored.objects("violation").iter().map(found).collect())
}

#[test]
fn reduction_changes_no_verdict_of_a_case_study() {
    for line in ["two_phase", "email --set CLIENTS=3", "email --set CLIENTS=3 --with autorespond(0) --with filter(1,0)"]
    {
        assert_eq!(verdict(line), verdict(&format!("{line} --no-reduce")), "{line}");
    }
    let states =
        |line: &str| run(&format!("explore two_phase --output json {line}")).objects("summary")[0]["states"].clone();
    assert_eq!(["--set N=3", "--set N=5", "--set N=3 --no-reduce"].map(states), [80, 314, 288]);
}

#[test]
fn each_feature_of_email_is_proved_alone() {
    let one = ["encrypt", "decrypt", "sign", "verify", "autorespond", "remail"].map(|name| format!("{name}(0)"));
    let two = ["filter", "forward", "crypto", "attest"].map(|name| format!("{name}(0,1)"));
    for feature in one.into_iter().chain(two).chain(["mailhost".into()]) {
        let proved = run(&format!("explore email --for-any User --with {feature}"));
        assert!(proved.status == 0 && proved.out.matches("holds (for any number)").count() >= 2, "{proved}");
    }
}

#[test]
fn wrong_usage() {
    run("explore chat").assert_refused("has no `process`");
    run("explore door --rule belief").assert_refused("no rule or property `belief`");
    run("explore door --only Dor").assert_refused("did you mean `Door`");
    run("explore email --with forwards(0,1)").assert_refused("did you mean `forward`");
    run("explore email --with forward(0)").assert_refused("`forward(at, target)`");
    run("explore email --with forward(0,4)").assert_refused("goes from 0 to 3");
    run("interactions door").assert_refused("has no `feature`");
    run("explore monitors/door.mon --trace monitors/door.mon").assert_refused("would overwrite");
}
