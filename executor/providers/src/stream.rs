//! Reads a server-sent event stream into a reply, within limits of time and size.

use std::convert::Infallible;
use std::ops::ControlFlow;
use std::pin::pin;
use std::sync::mpsc;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout, timeout_at};
use zuno_schema::event::FailureKind;
use zuno_schema::json::{MAX_VALUES, parse};
use zuno_schema::plan::{Api, Dialect};

use crate::codec::decoder::{Decoder, Deltas, Step, Stop};
use crate::codec::{decoder_for, think};
use crate::fault::Fault;
use crate::meter::{Meter, Streamed};
use crate::reply::{DeltaSink, Reply};

/// For one event, and for the whole answer.
const MAX_BYTES: usize = 64 << 20;
/// More input than this is decoded on another thread, so that it delays no timer.
const MAX_INLINE_BYTES: usize = 32 << 10;
/// How much of the end of a body is kept, in case it is an error that is not an event.
const TAIL_BYTES: usize = 16 << 10;
/// Reading a body to its end lets the connection be used again, but is not worth a long wait.
const DRAIN_TIME: Duration = Duration::from_millis(50);

/// `idle` is how long the answer may go without growing; keep-alives count only while the model
/// thinks, which it may do in silence.
pub(crate) async fn read(
    api: Api,
    dialect: &Dialect,
    body: impl Stream<Item = Result<Bytes, Fault>>,
    idle: Duration,
    sink: Option<DeltaSink<'_>>,
    meter: &Meter,
) -> Result<Reply, Fault> {
    // Some servers leave out the blank line after their last event.
    let mut body = pin!(body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))])));
    let mut reader = Reader::new(decoder_for(api, dialect), sink.is_some());
    let mut deadline = Instant::now() + idle;
    let stalled = || {
        Fault::transient(FailureKind::Timeout, format!("the stream made no progress for {idle:?}"))
    };
    let ending = loop {
        let chunk = match timeout_at(deadline, body.next()).await {
            Ok(Some(Ok(chunk))) => chunk,
            Ok(Some(Err(fault))) => break Ending::Broken(fault),
            Ok(None) => break Ending::Closed,
            Err(_) => break Ending::Broken(stalled()),
        };
        let size_before = reader.answer_bytes;
        let flow;
        (flow, reader) =
            run(reader.pending_bytes + chunk.len(), move || (reader.feed(chunk), reader)).await?;
        if let Some(streamed) = reader.streamed() {
            meter.set(streamed);
        }
        show(&mut reader.deltas, sink);
        if let ControlFlow::Break(ending) = flow {
            break ending;
        }
        if reader.answer_bytes > size_before || reader.decoder.is_thinking() {
            deadline = Instant::now() + idle;
        } else if Instant::now() > deadline {
            // A flood of keep-alives never lets the timeout above fire.
            break Ending::Broken(stalled());
        }
    };
    if let Ending::Done = ending {
        let _ = timeout(DRAIN_TIME, body.next()).await;
    }
    reader.deltas.flush();
    show(&mut reader.deltas, sink);
    // A server that gave reasoning apart has left none in the text.
    let begins_in_think = dialect.begins_in_think && !reader.deltas.has_reasoning();
    run(reader.answer_bytes, move || reader.finish(ending, begins_in_think)).await?
}

fn show(deltas: &mut Deltas, sink: Option<DeltaSink<'_>>) {
    let Some(sink) = sink else { return };
    for (kind, text) in deltas.take() {
        sink(kind, &text);
    }
}

/// Does `work` on `bytes` of input: here if that is little, and otherwise on another thread.
async fn run<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Fault> {
    if bytes <= MAX_INLINE_BYTES {
        return Ok(work());
    }
    let failed = |error| Fault::permanent(FailureKind::Provider, format!("cannot decode: {error}"));
    tokio::task::spawn_blocking(work).await.map_err(failed)
}

/// Why no more of a stream is read.
enum Ending {
    /// The provider said that it is done.
    Done,
    /// The body ended.
    Closed,
    /// The stream broke. That does no harm if the answer's stop reason had arrived.
    Broken(Fault),
    /// The answer failed, whatever had arrived.
    Failed(Fault),
}

/// Turns chunks of a body into a reply. It does no I/O, so any thread can feed it.
struct Reader {
    chunks: mpsc::Sender<Bytes>,
    events: SseByteStream<BoxStream<'static, Result<Bytes, Infallible>>>,
    decoder: Box<dyn Decoder>,
    deltas: Deltas,
    has_events: bool,
    /// Received since the last whole event.
    pending_bytes: usize,
    answer_bytes: usize,
    tail: Vec<u8>,
}

impl Reader {
    fn new(decoder: Box<dyn Decoder>, is_watched: bool) -> Self {
        // The parser reads a stream, so it gets one that is pending whenever it has had all input.
        let (chunks, fed) = mpsc::channel();
        let input = stream::poll_fn(move |_| match fed.try_recv() {
            Ok(chunk) => Poll::Ready(Some(Ok(chunk))),
            Err(_) => Poll::Pending,
        });
        Self {
            chunks,
            events: SseByteStream::new(input.boxed()),
            decoder,
            deltas: Deltas::new(is_watched),
            has_events: false,
            pending_bytes: 0,
            answer_bytes: 0,
            tail: Vec::new(),
        }
    }

    /// `None` until the provider has begun to answer.
    fn streamed(&self) -> Option<Streamed> {
        let tokens = self.decoder.tokens();
        if self.answer_bytes == 0 && tokens.is_none() {
            return None;
        }
        Some(Streamed { output_bytes: self.deltas.generated_bytes(), tokens, first_output: None })
    }

    fn feed(&mut self, chunk: Bytes) -> ControlFlow<Ending> {
        self.keep_tail(&chunk);
        self.pending_bytes += chunk.len();
        if self.pending_bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return broken(format!("one event is larger than the limit of {limit} MiB"));
        }
        // The receiver is inside `events`, so it is there.
        let _ = self.chunks.send(chunk);
        while let Some(Some(event)) = self.events.next().now_or_never() {
            match event {
                Ok(event) => self.decode(event.data.unwrap_or_default().trim())?,
                Err(error) => return broken(error.to_string()),
            }
        }
        ControlFlow::Continue(())
    }

    fn decode(&mut self, data: &str) -> ControlFlow<Ending> {
        self.has_events = true;
        self.pending_bytes = 0;
        if data == "[DONE]" {
            self.decoder.done();
            return ControlFlow::Break(Ending::Done);
        }
        if !data.starts_with('{') {
            return ControlFlow::Continue(());
        }
        let event = match parse(data, MAX_VALUES) {
            Ok(event) => event,
            Err(error) => {
                let message = format!("an event is not valid JSON: {error}");
                let fault = Fault::transient(FailureKind::Provider, message);
                return ControlFlow::Break(Ending::Broken(fault));
            }
        };
        match self.decoder.event(event, &mut self.deltas) {
            Ok(Step::Idle) => {}
            Ok(Step::Grew(bytes)) => self.answer_bytes += bytes,
            Ok(Step::Done) => return ControlFlow::Break(Ending::Done),
            Err(fault) => return ControlFlow::Break(Ending::Failed(fault)),
        }
        if self.answer_bytes > MAX_BYTES {
            let message = format!("the answer is larger than the limit of {} MiB", MAX_BYTES >> 20);
            let fault = Fault::permanent(FailureKind::Provider, message);
            return ControlFlow::Break(Ending::Failed(fault));
        }
        ControlFlow::Continue(())
    }

    fn keep_tail(&mut self, chunk: &[u8]) {
        self.tail.extend_from_slice(&chunk[chunk.len().saturating_sub(TAIL_BYTES)..]);
        if self.tail.len() > 2 * TAIL_BYTES {
            self.tail.drain(..self.tail.len() - TAIL_BYTES);
        }
    }

    fn finish(self, ending: Ending, begins_in_think: bool) -> Result<Reply, Fault> {
        drop(self.events);
        let (mut reply, stop) = self.decoder.finish();
        think::keep_answer(&mut reply.text, begins_in_think);
        Err(match (ending, stop) {
            (Ending::Failed(fault), _) => fault,
            // Once the stop reason is in, the answer is whole and paid for, however the stream ends.
            (_, Some(stop)) => match fault_of(&reply, stop) {
                Some(fault) => fault.counting(reply.tokens),
                None => return Ok(reply),
            },
            (Ending::Broken(fault), None) => bare_error(&self.tail).unwrap_or(fault),
            (Ending::Done | Ending::Closed, None) => {
                bare_error(&self.tail).unwrap_or_else(|| early_end(self.has_events, &self.tail))
            }
        })
    }
}

fn broken(problem: String) -> ControlFlow<Ending> {
    ControlFlow::Break(Ending::Broken(Fault::broken_stream(&problem)))
}

/// A cut, refused or empty answer is never success.
fn fault_of(reply: &Reply, stop: Stop) -> Option<Fault> {
    let has_content = reply.paused || !reply.calls.is_empty() || !reply.text.trim().is_empty();
    Some(match stop {
        Stop::Finished if has_content => return None,
        Stop::Finished => Fault::transient(FailureKind::EmptyAnswer, "the answer was empty"),
        Stop::Truncated => {
            Fault::permanent(FailureKind::Truncated, "the answer was cut off at the token limit")
        }
        Stop::Refused(reason) => {
            Fault::permanent(FailureKind::Refused, format!("the model refused: {reason}"))
        }
        Stop::Other(reason) => Fault::from_stop_reason(&reason),
    })
}

fn early_end(has_events: bool, tail: &[u8]) -> Fault {
    let message = match (has_events, tail.trim_ascii().first()) {
        (false, Some(b'<')) => "the response is a web page; is the provider's address its API's?",
        (false, Some(b'{')) => "the response is not a stream; does the server support streaming?",
        _ => "the stream ended before the answer was complete",
    };
    Fault::transient(FailureKind::Provider, message)
}

/// Gemini, and some gateways, end a 200 with a bare JSON error.
fn bare_error(tail: &[u8]) -> Option<Fault> {
    let tail = String::from_utf8_lossy(tail).replace("\r\n", "\n");
    let body: Value = serde_json::from_str(tail.trim_end().rsplit("\n\n").next()?).ok()?;
    body.get(0).unwrap_or(&body).get("error")?;
    Some(Fault::from_body(None, &body))
}
