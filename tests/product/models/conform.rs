//! `conform`, `run --cover`, and steps as data.

use serde_json::json;

use crate::{Folder, run};

/// A lock whose clients are known in the log by their own names.
const LOCK: &str = r#"
type Client = symmetric 2
prefix(time) = "{time} "
event ask(who: Client)     = "{who} asks"
event queued(who: Client)  = "{who} is queued"
event granted(who: Client) = "{who} has the lock"
event release(who: Client) = "{who} lets go"
event tick

process User(me: Client) queue 1 {
  state Idle final { do ask -> Waiting { send ask(who: me) to Lock } }
  state Waiting { on granted -> Holding }
  state Holding { do release -> Idle { send release(who: me) to Lock } }
}

process Lock queue 2 {
  var holder: Client
  defer ask if holder != none
  on ask(who) if holder == none { holder = who; emit queued(who); emit tick; send granted(who) to sender }
  on release { holder = none }
}
"#;

fn conformed(model: &str, log: &str, options: &str) -> crate::Run {
    Folder::with(&[("f.mon", model.as_bytes()), ("a.log", log.as_bytes())])
        .run(format!("conform f.mon a.log {options}").trim_end())
}

fn stamped(lines: &str) -> String {
    lines.split(", ").zip(1..).map(|(line, stamp)| format!("{stamp} {line}\n")).collect()
}

#[test]
fn a_log_is_held_to_the_model() {
    let cases = [
        ("others log between the events of a step", "ann asks, ann is queued, bob asks, ann has the lock", ""),
        ("a hidden event is passed over", "ann asks, ann has the lock, bob is queued, ann lets go", "--hide queued"),
        ("a process logs its events in order", "ann asks, ann has the lock", ""),
        ("a condition", "ann asks, bob asks, ann is queued, ann has the lock, bob is queued", ""),
        ("a field", "ann asks, ann is queued, bob has the lock", ""),
        ("a state", "ann asks, ann asks", ""),
        ("a name too many", "ann asks, bob asks, cy asks", ""),
        ("a misfit", "ann asks, ann IS QUEUED", ""),
        ("as JSON", "ann lets go", "--output json"),
        ("as JUnit", "ann lets go", "--output junit"),
    ];
    let told =
        cases.map(|(title, log, options)| format!("# {title}: {log}\n{}", conformed(LOCK, &stamped(log), options)));
    insta::assert_snapshot!(told.join("\n\n"));
}

#[test]
fn a_logged_message_needs_no_room() {
    let model = "event job(n: int)\nevent done(n: int)\n\
                 process Source { var n: int; do put { n += 1; send job(n) to Sink } }\n\
                 process Sink queue 1 { on job(n) { emit done(n) } }";
    let log: String = ["job", "done"].iter().flat_map(|name| (1..=300).map(move |n| format!("{name},{n}\n"))).collect();
    assert_eq!(conformed(model, &log, "--input csv").status, 0);
    let late = conformed(model, &log.replace("done,299\n", ""), "--input csv --output json");
    assert_eq!((late.status, &late.objects("violation")[0]["line"]), (1, &json!(599)));
}

#[test]
fn a_message_that_nothing_waits_for_does_not_pile_up() {
    let model = "event beat(from: 0..3)\nprocess Node(me: 0..3) { do beat { send beat(from: me) to Counter } }\n\
                 process Counter queue 1 { var count: int; on beat { count += 1 } }";
    let log: String = (0..5000).map(|n| format!("beat,{}\n", n * n % 3)).collect();
    let followed = conformed(model, &log, "--input csv");
    assert!(followed.status == 0 && !followed.out.contains("never used"), "{followed}");
}

#[test]
fn what_cannot_be_told_is_incomplete() {
    let assert_incomplete = |model: &str, log: &str, options: &str, cause: &str| {
        let followed = conformed(model, log, &format!("--input csv {options}"));
        assert!(followed.status == 3 && followed.out.contains(cause), "{followed}");
    };
    let endless = "event at(n: int)\nprocess P { var n: int; do up { n += 1 }; do tell { emit at(n) } }";
    assert_incomplete(endless, "at,-1\n", "", "do not come to an end, such as f.mon:2");
    assert_incomplete(endless, "", "", "nothing was shown");
    let lagging = "event flip\nevent shown(is_on: bool)\nevent ended\n\
                   process P { do go { send flip to Q } }\n\
                   process Q queue 1 { var is_on: bool; on flip { is_on = not is_on }; do show { emit shown(is_on) }\n\
                   do end if is_on and not is_on { emit ended } }";
    let log = "flip\nflip\nshown,false\n".repeat(60);
    assert_eq!(conformed(lagging, &log, "--input csv").status, 0);
    assert_incomplete(lagging, &(log + "ended\n"), "", "is over 100 messages behind");
    let narrow = "event m\nevent sent\nprocess P { do go { send m to Q; emit sent } }\nprocess Q { defer m }";
    assert_incomplete(narrow, "sent\nsent\n", "--hide m", "write `queue N`");
}

#[test]
fn each_case_study_conforms_to_itself() {
    for model in ["chat_model", "demarcation", "door", "email", "paxos", "raft", "two_phase"] {
        let log = run(&format!("run {model} --seed 7 --steps 100")).out;
        let followed = Folder::with(&[("a.log", log.as_bytes())]).run(&format!("conform {model} a.log"));
        assert_eq!(followed.status, 0, "{followed}");
    }
}

#[test]
fn a_page_draws_the_run_up_to_the_mismatch() {
    let log = stamped("<b> asks, <b> is queued, bob has the lock");
    let folder = Folder::with(&[("f.mon", LOCK.as_bytes()), ("a.log", log.as_bytes())]);
    assert_eq!(folder.run("conform f.mon a.log --report r.html").status, 1);
    let page = crate::read(folder.path("r.html"));
    assert!(
        page.contains("<svg") && page.contains("a.log:3") && page.contains("could log") && !page.contains("<b>"),
        "{page}"
    );
    folder.run("conform f.mon a.log --report a.log").assert_refused("cannot write the report");
}

#[test]
fn wrong_usage() {
    run("conform chat").assert_refused("has no `process`");
    run("conform door --hide opn").assert_refused("did you mean `open`");
    run("check door").assert_refused("`tracemon conform`");
}

#[test]
fn a_cover_takes_every_handler_that_a_run_can() {
    for model in ["chat_model", "demarcation", "door", "email", "paxos", "two_phase"] {
        let covered = run(&format!("run {model} --cover --output json"));
        let (runs, summary) = (covered.objects("run"), &covered.objects("summary")[0]);
        let lines = runs
            .iter()
            .flat_map(|run| run["data"].as_array())
            .flatten()
            .map(|step| step["handler"]["line"].to_string());
        assert_eq!(json!(lines.collect::<std::collections::BTreeSet<_>>().len()), summary["taken"], "{covered}");
        let expected = if model == "demarcation" { 2 } else { 0 };
        assert_eq!(summary["untaken"].as_array().map(Vec::len), Some(expected), "{summary}");
    }
}

#[test]
fn a_run_gives_its_steps_as_data() {
    let model = "enum Kind { Low, High }\nrecord Job { kind: Kind, tags: set<str> }\nevent job(what: Job, cost: float)\n\
                 var load: map<0..2, int> = 7\n\
                 process Boss { state A { do hand(to: 1..=1) -> B { load[to] += 1\n\
                   send job(what: Job(kind: High, tags: {\"x\"}), cost: 0.5) to Worker(to) } } state B final }\n\
                 process Worker(me: 0..2) queue 1 { var is_busy: bool; on job { is_busy = true } }\n\
                 property works { possibly Worker(1).is_busy }";
    let folder = Folder::with(&[("f.mon", model.as_bytes())]);
    let walked = folder.run("run f.mon --seed 1 --output json").objects("run").remove(0);
    assert_eq!(walked["data"], folder.run("explore f.mon --output json").objects("witness")[0]["data"]);
    insta::assert_snapshot!(format!("{walked:#}"));
}
