//! The `tracemon` binary, run as a user runs it.

mod cluster;
mod commands;
mod diagnostics;
mod diagrams;
mod docs;
mod editor;
mod input;
mod limits;
#[cfg(unix)]
mod live;
mod manual;
mod models;
mod monitors;
#[cfg(unix)]
mod operations;
mod scribble;
mod sources;
mod time;
mod verdicts;

use std::ffi::OsStr;
use std::fmt;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const ENGINES: [&str; 2] = ["compiled", "interpreted"];
const FAULTY_CHAT: &str = "monitors/samples/chat/faulty.log";

#[derive(Debug, PartialEq)]
struct Run {
    status: i32,
    out: String,
    err: String,
}

impl Run {
    /// The objects of one type in `--output json`.
    fn objects(&self, kind: &str) -> Vec<serde_json::Value> {
        let objects = self.out.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).expect("JSON"));
        objects.filter(|object| object["type"] == kind).collect()
    }

    /// Each violation as `rule:line`.
    fn violations(&self) -> Vec<String> {
        let place =
            |each: &serde_json::Value| format!("{}:{}", each["rule"].as_str().unwrap_or_default(), each["line"]);
        self.objects("violation").iter().map(place).collect()
    }

    /// Each rule's verdict in `--output json`.
    fn verdicts(&self) -> Vec<String> {
        let summary = self.objects("summary").pop().unwrap_or_else(|| panic!("no summary:\n{self}"));
        let rules = summary["rules"].as_object().expect("rules").values();
        rules.map(|rule| rule["verdict"].as_str().expect("a verdict").into()).collect()
    }

    #[track_caller]
    fn assert_refused(&self, cause: &str) {
        assert!(self.status == 2 && self.err.contains(cause), "expected {cause:?}:\n{self}");
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}(status {})", self.err, self.out, self.status)
    }
}

fn tracemon(folder: &Path, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tracemon"));
    command.args(arguments).current_dir(folder).env_remove("CLICOLOR_FORCE");
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Runs `command` to its end, with `input` on its standard input.
fn finish(command: &mut Command, input: &[u8]) -> Run {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("a process");
    let mut stdin = child.stdin.take().expect("a pipe");
    let output = std::thread::scope(|scope| {
        // The command may have good reason not to read it all.
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().expect("an exit")
    });
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    Run { status: output.status.code().expect("no signal"), out: text(output.stdout), err: text(output.stderr) }
}

/// Runs a command line, whose words are apart by spaces, in the project's folder.
fn run(line: &str) -> Run {
    finish(&mut tracemon(".".as_ref(), line.split(' ')), b"")
}

/// A scratch folder with files.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().expect("a folder"));
        files.iter().for_each(|(name, content)| std::fs::write(folder.path(name), content).expect("a file"));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, line: &str) -> Command {
        tracemon(self.0.path(), line.split(' '))
    }

    fn run(&self, line: &str) -> Run {
        finish(&mut self.command(line), b"")
    }
}

/// How many random cases to try. `TRACEMON_SEEDS=10` makes it ten times as many.
fn seeds(count: usize) -> usize {
    count * std::env::var("TRACEMON_SEEDS").map_or(1, |times| times.parse().expect("a number"))
}

/// `text` as Windows saves it: in UTF-16, with a byte-order mark.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&std::fs::read(path).expect("a file of the project")).into()
}
