//! What a scripted provider can answer, in the format of whichever API was called.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use super::Request;

#[derive(Clone)]
pub(crate) enum Answer {
    /// A turn that also carries opaque reasoning, to be replayed.
    Turn {
        text: String,
        calls: Vec<(String, Value)>,
        usage: Option<(u64, u64)>,
    },
    Http {
        status: u16,
        headers: String,
        body: String,
    },
    /// Sends `start`, then `beat` again and again, until the client hangs up.
    Stall {
        start: &'static str,
        beat: &'static str,
    },
    /// Sends each piece of a body after a pause.
    Slowly(Vec<String>),
    /// Closes the connection without a word.
    HangUp,
}

impl Answer {
    pub(crate) fn text(text: &str) -> Self {
        Self::Turn { text: text.to_owned(), calls: Vec::new(), usage: Some((100, 10)) }
    }

    pub(crate) fn call(tool: &str, arguments: Value) -> Self {
        Self::calls([(tool, arguments)])
    }

    pub(crate) fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls =
            calls.into_iter().map(|(tool, arguments)| (tool.to_owned(), arguments)).collect();
        Self::Turn { text: String::new(), calls, usage: Some((100, 10)) }
    }

    pub(crate) fn using(mut self, tokens: Option<(u64, u64)>) -> Self {
        if let Self::Turn { usage, .. } = &mut self {
            *usage = tokens;
        }
        self
    }

    pub(crate) fn http(status: u16, body: impl ToString) -> Self {
        Self::Http { status, headers: String::new(), body: body.to_string() }
    }

    pub(crate) fn error(status: u16, code: &str, message: &str) -> Self {
        Self::http(status, json!({ "error": { "code": code, "message": message } }))
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            *headers += &format!("{name}: {value}\r\n");
        }
        self
    }

    pub(crate) fn events(events: &[Value]) -> Self {
        Self::http(200, String::from_iter(events.iter().map(|event| format!("data: {event}\n\n"))))
    }

    /// A Chat Completions stream of these deltas, which ends without a finish reason.
    pub(crate) fn deltas(deltas: &[Value]) -> Self {
        let chunk = |delta| json!({ "choices": [{ "delta": delta }] });
        Self::events(&Vec::from_iter(deltas.iter().map(chunk)))
    }

    /// The same stream, with one more event.
    pub(crate) fn then(mut self, event: impl std::fmt::Display) -> Self {
        if let Self::Http { body, .. } = &mut self {
            *body += &format!("data: {event}\n\n");
        }
        self
    }

    pub(crate) fn silence() -> Self {
        Self::Stall { start: "", beat: "" }
    }

    pub(super) fn send(self, request: &Request, mut stream: &TcpStream) -> io::Result<()> {
        match self {
            Self::Turn { text, calls, usage } => {
                let events = match request.path.rsplit(['/', ':']).next().unwrap() {
                    "completions" => chat(&text, &calls, usage),
                    "responses" => responses(&text, &calls, usage),
                    "messages" | "streamRawPredict" => messages(&text, &calls, usage),
                    _ => gemini(&text, &calls, usage),
                };
                Self::events(&events)
                    .header("content-type", "text/event-stream")
                    .send(request, stream)
            }
            Self::Http { status, headers, body } => {
                let head = format!(
                    "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {}\r\n{headers}\r\n",
                    body.len()
                );
                stream.write_all((head + &body).as_bytes())
            }
            Self::HangUp => Ok(()),
            Self::Slowly(pieces) => {
                stream.write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n")?;
                for piece in pieces {
                    stream.write_all(piece.as_bytes())?;
                    std::thread::sleep(Duration::from_millis(20));
                }
                Ok(())
            }
            Self::Stall { start, beat } => {
                stream.write_all(start.as_bytes())?;
                stream.set_read_timeout(Some(Duration::from_millis(10)))?;
                while stream
                    .read(&mut [0])
                    .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
                {
                    stream.write_all(beat.as_bytes())?;
                }
                Ok(())
            }
        }
    }
}

type Calls = [(String, Value)];

fn chat(text: &str, calls: &Calls, usage: Option<(u64, u64)>) -> Vec<Value> {
    let delta = |delta: Value| json!({ "choices": [{ "index": 0, "delta": delta }] });
    let mut events = vec![
        delta(json!({ "role": "assistant", "reasoning_content": "OPAQUE" })),
        delta(json!({ "content": text })),
    ];
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        events.push(delta(json!({ "tool_calls": [{ "index": index, "id": format!("c{index}"), "function": { "name": name } }] })));
        events.push(delta(
            json!({ "tool_calls": [{ "index": index, "function": { "arguments": arguments } }] }),
        ));
    }
    events.push(json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": if calls.is_empty() { "stop" } else { "tool_calls" } }] }));
    events.extend(usage.map(|(input, output)| json!({ "choices": [], "usage": { "prompt_tokens": input, "completion_tokens": output } })));
    events
}

fn responses(text: &str, calls: &Calls, usage: Option<(u64, u64)>) -> Vec<Value> {
    let mut items = vec![
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "OPAQUE" }),
    ];
    let content = json!([{ "type": "output_text", "text": text, "annotations": [] }]);
    items.extend((!text.is_empty()).then(|| json!({ "type": "message", "id": "m1", "status": "completed", "role": "assistant", "content": content })));
    items.extend(calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({ "type": "function_call", "id": format!("fc{index}"), "call_id": format!("c{index}"), "name": name, "arguments": arguments.to_string() })
    }));
    let usage =
        usage.map(|(input, output)| json!({ "input_tokens": input, "output_tokens": output }));
    let done =
        items.into_iter().map(|item| json!({ "type": "response.output_item.done", "item": item }));
    done.chain([json!({ "type": "response.completed", "response": { "status": "completed", "usage": usage } })]).collect()
}

fn messages(text: &str, calls: &Calls, usage: Option<(u64, u64)>) -> Vec<Value> {
    let mut blocks = vec![
        (
            json!({ "type": "thinking", "thinking": "" }),
            json!({ "type": "signature_delta", "signature": "OPAQUE" }),
        ),
        (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text })),
    ];
    blocks.extend(calls.iter().enumerate().map(|(index, (name, arguments))| {
        let start =
            json!({ "type": "tool_use", "id": format!("c{index}"), "name": name, "input": {} });
        (start, json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }))
    }));
    let mut events = vec![
        json!({ "type": "message_start", "message": { "usage": { "input_tokens": usage.map(|tokens| tokens.0) } } }),
    ];
    for (index, (start, delta)) in blocks.into_iter().enumerate() {
        events
            .push(json!({ "type": "content_block_start", "index": index, "content_block": start }));
        events.push(json!({ "type": "content_block_delta", "index": index, "delta": delta }));
    }
    let reason = if calls.is_empty() { "end_turn" } else { "tool_use" };
    events.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": usage.map(|tokens| tokens.1) } }));
    events.push(json!({ "type": "message_stop" }));
    events
}

fn gemini(text: &str, calls: &Calls, usage: Option<(u64, u64)>) -> Vec<Value> {
    let mut parts: Vec<_> = calls
        .iter()
        .map(|(name, args)| json!({ "functionCall": { "name": name, "args": args } }))
        .collect();
    parts.extend(calls.is_empty().then(|| json!({ "text": text })));
    parts[0]["thoughtSignature"] = "OPAQUE00".into();
    let usage = usage.map(
        |(input, output)| json!({ "promptTokenCount": input, "candidatesTokenCount": output }),
    );
    vec![
        json!({ "candidates": [{ "content": { "role": "model", "parts": parts }, "finishReason": "STOP" }], "usageMetadata": usage }),
    ]
}
