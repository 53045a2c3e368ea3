//! Traces that are still being written. Each step waits for the output that it should cause.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::Folder;

/// Far longer than any step takes; it only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(60);
/// Long enough for a follower to have seen the file as it is.
pub const PAUSE: Duration = Duration::from_millis(400);

const RULES: &[u8] = br#"prefix(time) = "{time} "
event ask(id: int) = "ask {id}"
event answer(id: int) = "answer {id}"
rule asked per id { before answer require ask }
rule answered per id { after ask expect answer within (if id == 0 { 300ms } else { 1h }) }
"#;

pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Watch(Process, Receiver<Value>);

impl Watch {
    pub fn start(folder: &Folder, arguments: &str) -> Self {
        Self::of(folder.command(&format!("check {arguments} --output json")).stderr(Stdio::inherit()))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut child = command.spawn().expect("a process");
        let (out, (sender, objects)) = (BufReader::new(child.stdout.take().expect("a pipe")), channel());
        std::thread::spawn(move || {
            out.lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).expect("JSON")))
        });
        Self(Process(child), objects)
    }

    /// The next object must have these keys and values.
    #[track_caller]
    pub fn expect(&self, expected: &Value) -> Value {
        let object = self.1.recv_timeout(PATIENCE).expect("more output");
        for (key, value) in expected.as_object().expect("an object") {
            assert_eq!(object[key], *value, "{object}");
        }
        object
    }

    pub fn signal(&self, name: &str) {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", self.0.0.id())]).status().expect("a signal");
    }

    /// Presses Ctrl-C. Returns the rules of the summary, and the exit status.
    pub fn interrupt(mut self) -> (Value, Option<i32>) {
        self.signal("INT");
        (self.expect(&json!({"type": "summary"}))["rules"].take(), self.0.0.wait().expect("an exit").code())
    }
}

pub fn append(folder: &Folder, name: &str, text: &str) {
    File::options()
        .append(true)
        .create(true)
        .open(folder.path(name))
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .expect("a write");
}

#[test]
fn a_log_is_followed_through_rotation_and_truncation() {
    let folder = Folder::with(&[("f.mon", RULES), ("t.log", b"1 ask 12\n1 ask 5\n1 answer 2\n1 answer 1")]);
    let watch = Watch::start(&folder, "f.mon t.log --follow");
    watch.expect(&json!({"line": 3, "key": {"id": 2}}));
    std::thread::sleep(PAUSE);
    append(&folder, "t.log", "2\n1 answer 3\n");
    watch.expect(&json!({"line": 5, "key": {"id": 3}}));

    fs::rename(folder.path("t.log"), folder.path("t.log.1")).expect("a rotation");
    append(&folder, "t.log", "");
    std::thread::sleep(PAUSE);
    append(&folder, "t.log.1", "2 answer 4");
    append(&folder, "t.log", "2 answer 6\n2 answer 7");
    watch.expect(&json!({"line": 6, "key": {"id": 4}}));
    watch.expect(&json!({"line": 1, "key": {"id": 6}}));

    std::thread::sleep(PAUSE);
    append(&folder, "t.log.1", "2 answer 9\n");
    watch.expect(&json!({"line": 7, "key": {"id": 9}}));

    // The new content is longer than the old, so the file's size does not show the truncation.
    fs::write(folder.path("t.log"), "3 nothing of any interest\n3 answer 8\n").expect("a truncation");
    watch.expect(&json!({"line": 2, "key": {"id": 8}}));
    let (rules, status) = watch.interrupt();
    assert_eq!((&rules["answered"], status), (&json!({"verdict": "unknown", "violations": 0, "pending": 1}), Some(2)));
}

/// Follows `t.log`, which starts with `first`, and runs `script` while the check is held up for `pause`. It must then
/// report the answers with these `ids`, and end with that `status`.
#[track_caller]
fn assert_catches_up(first: &str, pause: Duration, script: &str, ids: &[u32], status: i32) {
    let files =
        [("f.mon", RULES), ("t.log.1", b"1 answer 99\n"), ("t.log", first.as_bytes()), ("u.log", b"1 answer 1\n")];
    let folder = Folder::with(&files);
    let watch = Watch::start(&folder, "f.mon t.log u.log --merge --follow");
    watch.expect(&json!({"key": {"id": 1}}));
    std::thread::sleep(PAUSE);
    watch.signal("STOP");
    std::thread::sleep(pause);
    let script = format!("say() {{ echo 2 answer $1 >>t.log; }}; mv t.log.1 t.log.9; {script}");
    assert!(Command::new("sh").args(["-ec", &script]).current_dir(folder.path("")).status().expect("sh").success());
    watch.signal("CONT");
    ids.iter().for_each(|id| _ = watch.expect(&json!({"key": {"id": id}})));
    assert_eq!(watch.interrupt().1, Some(status), "{script}");
}

#[test]
fn no_line_is_lost_to_copying_and_truncating() {
    let twice = "say 2; cp t.log t.log.2; :>t.log; gzip t.log.2; say 3; cp t.log t.log.1; :>t.log; say 4";
    for first in ["1 idle\n", ""] {
        assert_catches_up(first, Duration::ZERO, twice, &[2, 3, 4], 1);
    }
    let within_a_line = "printf '2 answer 2' >>t.log; cp t.log t.log-20260301; :>t.log; echo 3 >>t.log";
    assert_catches_up("1 idle\n", Duration::ZERO, within_a_line, &[23], 1);
    let short_copy = "head -1 t.log >t.log.1; :>t.log; say 2";
    assert_catches_up("1 idle\n1 written after the copy\n", Duration::ZERO, short_copy, &[2], 1);
}

#[test]
fn no_line_is_lost_to_several_renames() {
    let thrice =
        "say 2; mv t.log t.log.3; gzip t.log.3; say 3; mv t.log t.log.2; gzip t.log.2; say 4; mv t.log t.log.1";
    assert_catches_up("1 idle\n", Duration::ZERO, thrice, &[2, 3, 4], 1);
    assert_catches_up("1 idle\n", Duration::ZERO, &format!("{thrice}; say 5"), &[2, 3, 4, 5], 1);
}

#[test]
fn a_rotation_that_is_gone_is_an_error() {
    for script in ["say 2; mv t.log t.log.2; say 3; rm t.log; say 4", "say 2; rm t.log; say 3; rm t.log; say 4"] {
        assert_catches_up("1 idle\n", Duration::from_millis(1100), script, &[2, 4], 2);
    }
}

#[test]
fn a_check_that_is_stopped_first_reads_what_has_been_written() {
    let folder = Folder::with(&[("f.mon", RULES), ("t.log.1", b"1 answer 1\n"), ("t.log", b"")]);
    let watch = Watch::start(&folder, "f.mon t.log t.log.1 --follow");
    watch.expect(&json!({"file": "t.log.1"}));
    watch.signal("STOP");
    append(&folder, "t.log", "1 answer 2\n");
    watch.signal("INT");
    watch.signal("CONT");
    watch.expect(&json!({"file": "t.log"}));
    watch.expect(&json!({"type": "summary", "errors": 0}));
}

#[test]
fn nothing_holds_if_it_cannot_come_to_the_end() {
    let folder = Folder::with(&[("f.mon", RULES), ("t.log", b"1 answer 1\n")]);
    // A hole, which reads as the NULs that are passed over.
    File::options().append(true).open(folder.path("t.log")).and_then(|file| file.set_len(1 << 40)).expect("a hole");
    fs::write(folder.path("t.log.1"), "1 answer 1\n").expect("a file");
    let watch = Watch::start(&folder, "f.mon t.log.1 t.log --follow");
    (0..2).for_each(|_| _ = watch.expect(&json!({"line": 1})));
    let (rules, status) = watch.interrupt();
    assert_eq!((&rules["answered"]["verdict"], status), (&json!("unknown"), Some(2)));
}

#[test]
fn under_nohup_a_hang_up_does_not_end_it() {
    let folder = Folder::with(&[("f.mon", RULES), ("t.log", b"1 answer 1\n")]);
    let mut command = Command::new("nohup");
    command.args([env!("CARGO_BIN_EXE_tracemon"), "check", "f.mon", "t.log", "--follow", "--output", "json"]);
    let watch = Watch::of(command.current_dir(folder.path("")).stdin(Stdio::null()).stdout(Stdio::piped()));
    watch.expect(&json!({"line": 1}));
    watch.signal("HUP");
    std::thread::sleep(PAUSE);
    append(&folder, "t.log", "1 answer 2\n");
    watch.expect(&json!({"line": 2}));
}

#[test]
fn a_quiet_log_does_not_slow_a_merge() {
    let log =
        |first: u32| (0..5000).map(|at| format!("{} idle\n", first + 2 * at)).collect::<String>() + "99999 answer 1\n";
    let (a, b) = (log(0), log(1));
    let folder = Folder::with(&[("f.mon", RULES), ("a", a.as_bytes()), ("b", b.as_bytes()), ("quiet", b"")]);
    Watch::start(&folder, "f.mon a b quiet --merge --follow").expect(&json!({"line": 5001}));
}

#[test]
fn it_says_early_that_nothing_fits() {
    let folder = Folder::with(&[("f.mon", RULES), ("t.log", b"[1] ask\n")]);
    let mut process = Process(folder.command("check f.mon t.log --follow").spawn().expect("a process"));
    let mut errors = BufReader::new(process.0.stderr.take().expect("a pipe")).lines().map_while(Result::ok);
    assert!(errors.any(|line| line.contains("so far, no record has the prefix")));
}

#[test]
fn a_deadline_passes_by_the_wall_while_the_logs_are_silent() {
    let folder = Folder::with(&[("f.mon", RULES), ("a.log", b"100 ask 0\n"), ("b.log", b"")]);
    for arguments in ["a.log", "b.log a.log --merge"] {
        let watch = Watch::start(&folder, &format!("f.mon {arguments} --follow --max-skew 50ms"));
        watch.expect(&json!({"rule": "answered", "file": "a.log", "line": null, "since": 1, "silent": true}));
        assert_eq!(watch.interrupt().1, Some(1));
    }
}

#[test]
fn a_record_is_not_ended_while_half_a_line_may_continue_it() {
    let rules = br#"continuation " {_}"  event e(text) = "ERR {text}"  rule r { never e(text) }"#;
    let folder = Folder::with(&[("f.mon", rules), ("t.log", b"ERR a\n bo")]);
    let watch = Watch::start(&folder, "f.mon t.log --follow");
    std::thread::sleep(PAUSE);
    append(&folder, "t.log", "om\n");
    watch.expect(&json!({"line": 1, "key": {"text": "a\n boom"}}));
}

#[test]
fn a_named_pipe_without_a_writer_holds_nothing_up() {
    let folder = Folder::with(&[("f.mon", RULES), ("t.log", b"1 answer 2\n")]);
    Command::new("mkfifo").arg(folder.path("pipe")).status().expect("a named pipe");
    let watch = Watch::start(&folder, "f.mon pipe t.log --merge --follow");
    watch.expect(&json!({"file": "t.log", "line": 1}));
    assert_eq!(watch.interrupt().1, Some(1));
}

#[test]
fn a_pipe_is_answered_line_by_line() {
    let folder = Folder::with(&[("f.mon", b"event a rule r { never a }")]);
    for arguments in ["f.mon", "f.mon --follow"] {
        let mut watch = Watch::start(&folder, arguments);
        let mut pipe = watch.0.0.stdin.take().expect("a pipe");
        for line in 1..=2 {
            pipe.write_all(b"a\n").expect("a write");
            watch.expect(&json!({"line": line}));
        }
        drop(pipe);
        watch.expect(&json!({"type": "summary", "records": 2}));
    }
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let folder = Folder::with(&[("f.mon", b"event a rule r { never a }"), ("t", "a\n".repeat(100_000).as_bytes())]);
    let mut child = folder.command("check f.mon t --output json").spawn().expect("a process");
    child.stdout.take().expect("a pipe").read_exact(&mut [0; 10]).expect("some output");
    let output = child.wait_with_output().expect("an exit");
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[test]
#[ignore = "needs Redis"]
fn a_fault_is_seen_as_a_client_of_a_real_redis_makes_it() {
    let folder = Folder::with(&[]);
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .and_then(|free| free.local_addr())
        .expect("a port")
        .port()
        .to_string();
    let mut server = Command::new("redis-server");
    server
        .args(["--bind", "127.0.0.1", "--port", &port, "--save", ""])
        .current_dir(folder.path(""))
        .stdout(Stdio::null());
    let _server = Process(server.spawn().expect("redis-server is installed"));
    let mut client = wait_for(|| std::net::TcpStream::connect(format!("127.0.0.1:{port}")).ok());
    let log = File::create(folder.path("redis.log")).expect("a log");
    let _monitor = Command::new("redis-cli")
        .args(["-h", "127.0.0.1", "-p", &port, "monitor"])
        .stdout(log)
        .spawn()
        .map(Process)
        .expect("redis-cli");
    wait_for(|| fs::read(folder.path("redis.log")).ok().filter(|log| log.starts_with(b"OK")));

    let watch = Watch::start(&folder, "redis redis.log --follow");
    client.write_all(b"MULTI\r\nINCR n\r\nEXEC\r\nSET lock:a me\r\n").expect("a transaction");
    std::thread::sleep(PAUSE);
    assert!(watch.1.try_recv().is_err(), "nothing is wrong yet");
    client.write_all(b"EXEC\r\n").expect("a stray EXEC");
    watch.expect(&json!({"rule": "multi_paired", "line": 6}));
    assert_eq!(watch.interrupt().0["lock_released"]["pending"], 1);
}

#[track_caller]
pub fn wait_for<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let pause = Duration::from_millis(20);
    let mut retries = (0..PATIENCE.as_millis() / pause.as_millis()).inspect(|_| std::thread::sleep(pause));
    attempt().or_else(|| retries.find_map(|_| attempt())).expect("it has not happened")
}
