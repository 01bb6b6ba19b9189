//! Carries messages over standard input and output.
//!
//! `lsp_server` has a transport of its own, but it allocates whatever length a header claims.

use std::io::{self, BufRead, Read};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use lsp_server::{Connection, Message};

const MAX_HEADER_BYTES: u64 = 8 << 10;
/// Room for a config file of the largest size, escaped as JSON.
const MAX_MESSAGE_BYTES: usize = 64 << 20;

pub(super) struct Transport {
    writer: JoinHandle<io::Result<()>>,
    read_error: mpsc::Receiver<io::Error>,
}

impl Transport {
    pub(super) fn start() -> io::Result<(Self, Connection)> {
        let (connection, Connection { sender, receiver }) = Connection::memory();
        let writer = thread::Builder::new().spawn(move || {
            receiver.into_iter().try_for_each(|message| message.write(&mut io::stdout().lock()))
        })?;
        let (report, read_error) = mpsc::channel();
        // Nothing waits for this thread, since a read of standard input may never return.
        thread::Builder::new().spawn(move || {
            if let Err(error) = read_all(|message| sender.send(message).is_ok()) {
                let _ = report.send(error);
            }
        })?;
        Ok((Self { writer, read_error }, connection))
    }

    /// Waits until all answers are written. The connection must have been dropped.
    pub(super) fn finish(self) -> io::Result<()> {
        self.writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        self.read_error.try_recv().map_or(Ok(()), Err)
    }
}

/// Reads up to the editor's `exit`, or until `deliver` returns false.
fn read_all(deliver: impl Fn(Message) -> bool) -> io::Result<()> {
    let mut input = io::stdin().lock();
    while let Some(message) = read_message(&mut input)? {
        let is_last = matches!(&message, Message::Notification(note) if note.method == "exit");
        if !deliver(message) || is_last {
            break;
        }
    }
    Ok(())
}

/// <https://microsoft.github.io/language-server-protocol/specifications/lsp/3.17/specification/#baseProtocol>
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let mut length = None;
    for line in input.take(MAX_HEADER_BYTES).lines() {
        let line = line?;
        if line.is_empty() {
            return read_content(input, length).map(Some);
        }
        let (name, value) = line
            .split_once(':')
            .ok_or_else(|| io::Error::other("a message does not begin with a header"))?;
        if name.eq_ignore_ascii_case("Content-Length") {
            length = value.trim().parse().ok();
        }
    }
    Ok(None)
}

fn read_content(input: &mut impl Read, length: Option<usize>) -> io::Result<Message> {
    let length = length.ok_or_else(|| io::Error::other("a message has no valid Content-Length"))?;
    if length > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("a message is larger than the limit of 64 MiB"));
    }
    let mut content = vec![0; length];
    input.read_exact(&mut content)?;
    Ok(serde_json::from_slice(&content)?)
}
