//! Reads a server-sent event stream into a reply, within limits of time and size.

use std::cell::RefCell;
use std::pin::pin;
use std::time::Duration;

use futures_util::{Stream, StreamExt, stream};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::bytes::Bytes;
use zuno_schema::event::FailureKind;
use zuno_schema::json::{MAX_VALUES, parse};
use zuno_schema::plan::Api;

use super::{Fault, Reply, Step, conclude, decoder};

/// For one event, and for the whole answer.
const MOST_BYTES: usize = 64 << 20;
/// How much of the end of a body is kept, in case it is an error that is not an event.
const TAIL: usize = 16 << 10;
/// Reading a body to its end lets the connection be used again, but is not worth a long wait.
const DRAIN: Duration = Duration::from_millis(50);

/// The raw bytes, as far as the event parser does not tell of them.
#[derive(Default)]
struct Wire {
    events: usize,
    since_last_event: usize,
    tail: Vec<u8>,
}

impl Wire {
    fn see(&mut self, bytes: &[u8]) -> Result<(), String> {
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL)..]);
        if self.tail.len() > 2 * TAIL {
            self.tail.drain(..self.tail.len() - TAIL);
        }
        self.since_last_event += bytes.len();
        match self.since_last_event > MOST_BYTES {
            true => Err(format!("one event is larger than the limit of {} MiB", MOST_BYTES >> 20)),
            false => Ok(()),
        }
    }

    fn see_event(&mut self) {
        (self.events, self.since_last_event) = (self.events + 1, 0);
    }

    fn early_end(&self) -> Fault {
        let message = match (self.events, self.tail.trim_ascii().first()) {
            (0, Some(b'<')) => "the response is a web page; is the provider's address its API's?",
            (0, Some(b'{')) => "the response is not a stream; does the server support streaming?",
            _ => "the stream ended before the answer was complete",
        };
        Fault::passing(FailureKind::Provider, message)
    }

    /// Gemini, and some gateways, end a 200 with a bare JSON error.
    fn bare_error(&self) -> Option<Fault> {
        let tail = String::from_utf8_lossy(&self.tail).replace("\r\n", "\n");
        let body: Value = serde_json::from_str(tail.trim_end().rsplit("\n\n").next()?).ok()?;
        body.get(0).unwrap_or(&body).get("error")?;
        Some(Fault::from_body(None, &body))
    }
}

/// `idle` is how long the answer may go without growing; keep-alives do not count.
pub(super) async fn read(
    api: Api,
    body: impl Stream<Item = Result<Bytes, String>>,
    idle: Duration,
) -> Result<Reply, Fault> {
    let wire = RefCell::new(Wire::default());
    let watched = body.map(|chunk| {
        chunk
            .and_then(|bytes| wire.borrow_mut().see(&bytes).map(|()| bytes))
            .map_err(std::io::Error::other)
    });
    // Some servers leave out the blank line after their last event.
    let closed = watched.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
    let mut events = pin!(SseByteStream::new(closed));

    let mut decoder = decoder(api);
    let mut size = 0;
    let mut deadline = Instant::now() + idle;
    let broke = |kind, message: String| Some(Fault::passing(kind, message));
    let interruption = loop {
        let stalled =
            || broke(FailureKind::Timeout, format!("the stream made no progress for {idle:?}"));
        let data = match timeout_at(deadline, events.next()).await {
            Err(_) => break stalled(),
            Ok(None) => break None,
            Ok(Some(Err(error))) => {
                break broke(FailureKind::Network, format!("the stream broke: {error}"));
            }
            Ok(Some(Ok(event))) => event.data.unwrap_or_default(),
        };
        wire.borrow_mut().see_event();
        let step = match data.trim() {
            "[DONE]" => Step::Done,
            json if json.starts_with('{') => match parse(json, MAX_VALUES) {
                Ok(event) => match decoder.event(event) {
                    Ok(step) => step,
                    Err(fault) => return Err(fault.after(decoder.finish().0)),
                },
                Err(error) => {
                    break broke(
                        FailureKind::Provider,
                        format!("an event is not valid JSON: {error}"),
                    );
                }
            },
            _ => Step::Idle,
        };
        match step {
            // A flood of keep-alives never lets the timeout above fire.
            Step::Idle if Instant::now() > deadline => break stalled(),
            Step::Idle => {}
            Step::Grew(bytes) => (size, deadline) = (size + bytes, Instant::now() + idle),
            Step::Done => {
                let _ = timeout(DRAIN, events.next()).await;
                break None;
            }
        }
        if size > MOST_BYTES {
            let message =
                format!("the answer is larger than the limit of {} MiB", MOST_BYTES >> 20);
            return Err(Fault::lasting(FailureKind::Provider, message));
        }
    };
    // Once the stop reason is in, the answer is whole and paid for, however the stream ends.
    match decoder.finish() {
        (reply, Some(stop)) => conclude(reply, stop),
        (reply, None) => {
            let wire = wire.borrow();
            Err(wire.bare_error().or(interruption).unwrap_or_else(|| wire.early_end()).after(reply))
        }
    }
}
