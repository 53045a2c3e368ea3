//! Logs that real programs have just written.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::live::{Process, Watch, append, wait_for};
use crate::{Folder, finish};

const SHOP: &[u8] = br#"
source edge {
  timestamps "%d/%b/%Y:%H:%M:%S %z"
  prefix(time) = "[{time}] "
  event answered(id) = "{id} {_}"
}
source app {
  format logfmt
  prefix(time) = {}
  event started(id, path) = { msg: "request started" }
}
rule in_time per id { after started(path) expect answered within 2s }
"#;

/// Answers `count` requests, and logs each as it starts. One path is slow.
fn app(listener: &TcpListener, folder: &Folder, count: usize) {
    for mut connection in listener.incoming().take(count).flatten() {
        let lines = BufReader::new(&connection).lines().map_while(Result::ok);
        let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let path = head[0].split(' ').nth(1).expect("a path");
        let id = head.iter().find_map(|line| line.strip_prefix("Request-Id: ")).expect("an id");
        let now = SystemTime::UNIX_EPOCH.elapsed().expect("a clock").as_secs_f64();
        append(folder, "app.log", &format!("time={now:.3} msg=\"request started\" id={id} path={path}\n"));
        std::thread::sleep(Duration::from_millis(if path == "/slow" { 3500 } else { 20 }));
        connection.write_all(b"HTTP/1.0 200 OK\r\n\r\nok").expect("an answer");
    }
}

#[test]
#[ignore = "needs nginx"]
fn a_slow_request_is_found_across_the_logs_of_nginx_and_its_app() {
    let listen = || TcpListener::bind("127.0.0.1:0").expect("a port");
    let (listener, edge) = (listen(), listen().local_addr().expect("an address"));
    let configuration = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
        http {{
          log_format short '[$time_local] $request_id $status'; access_log access.log short;
          client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
          server {{ listen {edge}; location / {{ proxy_pass http://{}; proxy_set_header Request-Id $request_id; }} }}
        }}",
        listener.local_addr().expect("an address")
    );
    let folder = Folder::with(&[("f.mon", SHOP), ("nginx.conf", configuration.as_bytes()), ("app.log", b"")]);
    let mut nginx = Command::new("nginx");
    nginx.args(["-c", "nginx.conf", "-e", "error.log", "-p"]).arg(folder.path("")).env("TZ", "EST5");
    let _nginx = Process(nginx.spawn().expect("nginx is installed"));
    wait_for(|| TcpStream::connect(edge).ok());

    let paths = (0..40).map(|number| if number == 25 { "/slow".into() } else { format!("/{number}") });
    std::thread::scope(|scope| {
        scope.spawn(|| app(&listener, &folder, 40));
        for path in paths {
            let mut client = TcpStream::connect(edge).expect("nginx");
            client.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).expect("a request");
            client.read_to_end(&mut Vec::new()).expect("an answer");
        }
    });
    let checked = folder.run("check f.mon app.log access.log --output json");
    let paths: Vec<_> = checked.objects("violation").iter().map(|violation| violation["key"]["path"].clone()).collect();
    assert!(checked.status == 1 && paths == ["/slow"], "{checked}");
}

#[test]
fn sources_are_followed_together() {
    let folder = Folder::with(&[("f.mon", SHOP), ("access.log", b""), ("app.log", b"")]);
    let watch = Watch::start(&folder, "f.mon edge=access.log app=app.log --follow");
    append(&folder, "access.log", "[01/Mar/2026:10:00:00 +0000] a 200\n");
    let started = |id| format!("time=2026-03-01T10:00:00.4Z msg=\"request started\" id={id} path=/{id}\n");
    append(&folder, "app.log", &(started("a") + &started("b")));
    watch.expect(&json!({"since": 2, "since_file": "app.log", "silent": true}));
    assert_eq!(watch.interrupt().0["in_time"]["violations"], 1);
}

#[test]
#[ignore = "needs the OpenTelemetry SDK in target/python"]
fn spans_of_the_opentelemetry_sdk_are_checked() {
    let written = finish(Command::new("target/python/bin/python").arg("tests/product/sources/spans.py"), b"");
    let rules = br#"format otlp
        prefix(time, trace_id) = {}
        event checked_out(span_id, order: int) = { phase: "end", name: "checkout", "service.name": "shop", "order.id": "{order}" }
        event paid(span_id) = { phase: "end", name: "payment", status: "unset", parent_span_id: "{span_id}" }
        event retried(attempt: int) = { phase: "event", name: "retry" }
        rule is_paid per span_id { before checked_out(order) require paid }
        rule few_retries { never retried(attempt) if attempt > 2 }"#;
    let checked = Folder::with(&[("f.mon", rules), ("t", written.out.as_bytes())]).run("check f.mon t --output json");
    let keys: Vec<_> =
        checked.objects("violation").iter().map(|it| json!([it["key"]["order"], it["key"]["attempt"]])).collect();
    assert_eq!(keys, [json!([3, null]), json!([null, 3]), json!([7, null])], "{checked}");
}
