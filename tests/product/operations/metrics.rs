//! `--metrics`, as a scraper sees it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use super::{JOBS, wait_until};
use crate::live::{Process, Watch, append};
use crate::{Folder, finish, read};

/// The body of the answer, or nothing while there is none.
fn get(address: &str, path: &str) -> String {
    let mut answer = String::new();
    _ = TcpStream::connect(address).and_then(|mut stream| {
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer))
    });
    answer.split_once("\r\n\r\n").map_or("", |parts| parts.1).into()
}

/// A check with one violation and one open obligation, and the address of its metrics.
fn serve() -> (Folder, Watch, String) {
    let folder =
        Folder::with(&[("f.mon", JOBS.as_bytes()), ("t.log", b"1 job 1 started\n100 job 2 started\n101 noise\n")]);
    let errors = std::fs::File::create(folder.path("errors")).expect("a file");
    let watch = Watch::of(folder.command("check f.mon t.log --follow --metrics 0 --output json").stderr(errors));
    wait_until(|| read(folder.path("errors")).ends_with('\n'));
    let address = read(folder.path("errors")).trim().rsplit(' ').next().expect("an address").to_string();
    wait_until(|| get(&address, "/metrics").contains("tracemon_records_total 3"));
    (folder, watch, address)
}

#[test]
fn metrics_follow_the_check_on_loopback() {
    let (folder, _watch, address) = serve();
    assert!(address.starts_with("127.0.0.1:"));
    insta::assert_snapshot!(get(&address, "/metrics"));
    append(&folder, "t.log", "102 job 2 finished\n");
    wait_until(|| get(&address, "/metrics").contains("tracemon_open_obligations{rule=\"in_time\"} 0"));
    folder.run(&format!("check f.mon t.log --metrics {address}")).assert_refused("cannot serve metrics on");
}

#[test]
#[ignore = "needs prometheus and promtool"]
fn prometheus_scrapes_them_and_raises_the_sample_alert() {
    let (folder, _watch, address) = serve();
    let alerts = std::path::absolute("docs/operations/alerts.yml").expect("a path").display().to_string();
    for (arguments, input) in
        [(vec!["check", "metrics"], get(&address, "/metrics")), (vec!["check", "rules", &alerts], String::new())]
    {
        let run = finish(Command::new("promtool").args(arguments), input.as_bytes());
        assert_eq!(run.status, 0, "{run}");
    }
    let own = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a port").to_string();
    let configuration = format!(
        "global: {{scrape_interval: 200ms, evaluation_interval: 200ms}}\nrule_files: ['{alerts}']\n\
         scrape_configs: [{{job_name: tracemon, static_configs: [{{targets: ['{address}']}}]}}]\n"
    );
    append(&folder, "prometheus.yml", &configuration);
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        &format!("--web.listen-address={own}"),
    ]);
    let _prometheus =
        Process(prometheus.current_dir(folder.path(".")).stderr(Stdio::null()).spawn().expect("prometheus"));
    wait_until(|| get(&own, "/api/v1/query?query=tracemon_violations_total").contains(r#","1"]"#));
    append(&folder, "t.log", "200 noise\n");
    wait_until(|| get(&own, "/api/v1/alerts").contains("RuleViolated"));
}
