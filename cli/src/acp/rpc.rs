//! JSON-RPC messages, one on each line.

use std::io::{self, BufRead, Read};

use serde_json::{Value, json};
use zuno_schema::json::{MAX_VALUES, parse};

use crate::exit::CommandError;
use crate::terminal;

/// Room for the largest attachment, in Base64.
const MAX_LINE_BYTES: u64 = 64 << 20;

pub(super) enum Incoming {
    /// A notification has no `id`.
    Call {
        id: Option<Value>,
        method: String,
        params: Value,
    },
    /// `result` is `null` if the client answered with an error.
    Response {
        id: Value,
        result: Value,
    },
    Invalid(Error),
}

pub(super) struct Error {
    code: i64,
    message: String,
}

impl Error {
    pub(super) fn invalid_params(message: impl ToString) -> Self {
        Self { code: -32602, message: message.to_string() }
    }

    pub(super) fn unknown_method(method: &str) -> Self {
        Self { code: -32601, message: format!("zuno has no method `{method}`") }
    }

    pub(super) fn not_found(message: impl ToString) -> Self {
        Self { code: -32002, message: message.to_string() }
    }

    pub(super) fn failed(message: impl ToString) -> Self {
        Self { code: -32603, message: message.to_string() }
    }

    fn invalid_request(message: impl ToString) -> Self {
        Self { code: -32600, message: message.to_string() }
    }
}

impl From<CommandError> for Error {
    fn from(error: CommandError) -> Self {
        Self::failed(error.with_help())
    }
}

/// Reads the next message. `None` is the end of the input.
fn read(input: &mut impl BufRead) -> Option<Incoming> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()? == 0 {
            return None;
        }
    }
    if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n').ok()?;
        let message = format!("a message may take {} MiB", MAX_LINE_BYTES >> 20);
        return Some(Incoming::Invalid(Error::invalid_request(message)));
    }
    let mut message = match parse(&String::from_utf8_lossy(&line), MAX_VALUES) {
        Ok(Value::Object(message)) => message,
        Ok(_) => return Some(Incoming::Invalid(Error::invalid_request("a message is an object"))),
        Err(error) => {
            return Some(Incoming::Invalid(Error { code: -32700, message: error.to_string() }));
        }
    };
    let mut take = |key| message.shift_remove(key);
    Some(match (take("id"), take("method")) {
        (id, Some(Value::String(method))) => {
            Incoming::Call { id, method, params: take("params").unwrap_or(json!({})) }
        }
        (Some(id), None) => Incoming::Response { id, result: take("result").unwrap_or_default() },
        _ => Incoming::Invalid(Error::invalid_request("a request needs a `method`")),
    })
}

pub(super) fn respond(id: &Value, result: Result<Value, Error>) {
    send(match result {
        Ok(result) => json!({ "id": id, "result": result }),
        Err(Error { code, message }) => {
            json!({ "id": id, "error": { "code": code, "message": message } })
        }
    });
}

pub(super) fn send(mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    terminal::out_unchanged(format!("{message}\n").as_bytes());
}

/// Passes on each message from standard input, and then `None`.
pub(super) fn listen(pass_on: impl Fn(Option<Incoming>) + Send + 'static) -> io::Result<()> {
    let listen = move || {
        let mut input = io::stdin().lock();
        while let Some(message) = read(&mut input) {
            pass_on(Some(message));
        }
        pass_on(None);
    };
    std::thread::Builder::new().name("zuno-acp".to_owned()).spawn(listen).map(drop)
}
