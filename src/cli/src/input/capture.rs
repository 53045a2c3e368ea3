//! Reads a packet capture through the user's `tshark`.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::JoinHandle;

use tracemon_runtime::read::OCCURRENCE_SEPARATOR;

use super::Stream;

/// The most of tshark's messages that is kept.
const MAX_MESSAGE: u64 = 16 << 10;

/// A line for each frame, with `name=value` and a tab for each field that it has. If tshark fails, that is an error after the last line.
pub struct Dissected {
    child: Child,
    lines: BufReader<ChildStdout>,
    fields: Vec<String>,
    named: VecDeque<u8>,
    feeder: Option<JoinHandle<io::Result<()>>>,
    messages: Option<JoinHandle<String>>,
}

impl Dissected {
    /// With `is_live`, each frame is handed on as it comes.
    pub fn new(mut capture: Stream, fields: &[String], is_live: bool) -> io::Result<Self> {
        let mut command = Command::new("tshark");
        command.args(["-n", "-r", "-", "-T", "fields", "-E", "occurrence=a", "-E"]);
        command.arg(format!("aggregator={}", char::from(OCCURRENCE_SEPARATOR)));
        command.args(is_live.then_some("-l")).args(fields.iter().flat_map(|field| ["-e", field]));
        // Ctrl-C is for the check, which must first read what tshark has been given.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.map_err(|error| {
            io::Error::other(format!("a capture is read through tshark, which cannot be run: {error}; install it, as with `apt install tshark`"))
        })?;
        let (Some(mut input), Some(lines), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("three pipes")
        };
        let feeder = std::thread::spawn(move || io::copy(&mut capture, &mut input).map(drop));
        let messages = std::thread::spawn(move || {
            let mut text = Vec::new();
            _ = errors
                .by_ref()
                .take(MAX_MESSAGE)
                .read_to_end(&mut text)
                .and_then(|_| io::copy(&mut errors, &mut io::sink()));
            String::from_utf8_lossy(&text).into()
        });
        Ok(Self {
            child,
            lines: BufReader::with_capacity(64 << 10, lines),
            fields: fields.into(),
            named: VecDeque::new(),
            feeder: Some(feeder),
            messages: Some(messages),
        })
    }

    fn finish(&mut self) -> io::Result<()> {
        let (status, Some(messages)) = (self.child.wait()?, self.messages.take()) else { return Ok(()) };
        if status.success() {
            return self.feeder.take().and_then(|feeder| feeder.join().ok()).unwrap_or(Ok(()));
        }
        let messages = messages.join().unwrap_or_default();
        let own = messages.rsplit_once("tshark: ").map_or(&*messages, |(_, last)| last);
        let own = own.split_whitespace().collect::<Vec<_>>().join(" ").replace("The standard input", "The capture");
        Err(io::Error::other(format!("tshark has failed: {}", if own.is_empty() { status.to_string() } else { own })))
    }
}

impl Read for Dissected {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut line = Vec::new();
        while self.named.is_empty() || self.named.len() < buffer.len() && self.lines.buffer().contains(&b'\n') {
            line.clear();
            if self.lines.read_until(b'\n', &mut line)? == 0 {
                return self.finish().map(|()| 0);
            }
            let values = line.split(|byte| b"\t\r\n".contains(byte));
            for (name, value) in self.fields.iter().zip(values).filter(|field| !field.1.is_empty()) {
                self.named.extend([name.as_bytes(), b"=", value, b"\t"].into_iter().flatten());
            }
            self.named.push_back(b'\n');
        }
        self.named.read(buffer)
    }
}

impl Drop for Dissected {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
