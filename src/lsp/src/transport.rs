//! Messages on standard input and output, each after a header with its length.
//!
//! The reader of `lsp_server` gives up at the first message that it cannot parse. This one answers with an error, and
//! goes on at the next header.

use std::io::{self, BufRead, Read, Write};
use std::sync::mpsc::{Receiver, sync_channel};

use lsp_server::{ErrorCode, Message};
use serde::Deserialize;
use serde_json::{Value, json};

/// The editor's messages, up to the end of the input.
pub fn listen() -> Receiver<Message> {
    let (sender, receiver) = sync_channel(0);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        let mut messages = std::iter::from_fn(|| next_body(&mut input)).filter_map(|body| parse(&body));
        messages.all(|message| sender.send(message).is_ok())
    });
    receiver
}

/// If the editor is gone, the next read says so.
pub fn send(message: impl Into<Message>) {
    _ = message.into().write(&mut io::stdout().lock());
}

fn next_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut length = None;
    loop {
        let line = String::from_utf8_lossy(&input.split(b'\n').next()?.ok()?).to_ascii_lowercase();
        // After a message with a wrong length, the header follows the rest of that message on the same line.
        if let Some((_, number)) = line.rsplit_once("content-length:") {
            length = number.trim().parse().ok();
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            let mut body = Vec::new();
            return input.take(length).read_to_end(&mut body).ok().map(|_| body);
        }
    }
}

fn parse(body: &[u8]) -> Option<Message> {
    let value: Value = serde_json::from_str(&String::from_utf8_lossy(body))
        .map_err(|error| refuse(&Value::Null, ErrorCode::ParseError, &error.to_string()))
        .ok()?;
    let cause = "this is no request, response or notification";
    Message::deserialize(&value).map_err(|_| refuse(&value["id"], ErrorCode::InvalidRequest, cause)).ok()
}

/// JSON-RPC wants the id `null` where there is none, which a [`Message`] cannot have.
fn refuse(id: &Value, code: ErrorCode, cause: &str) {
    let body = json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code as i32, "message": cause } }).to_string();
    let mut out = io::stdout().lock();
    _ = write!(out, "Content-Length: {}\r\n\r\n{body}", body.len()).and_then(|()| out.flush());
}
