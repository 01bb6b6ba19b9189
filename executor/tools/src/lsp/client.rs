//! The client's side of the language server protocol, over two channels of bytes.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;
use zuno_schema::json::{MAX_VALUES, Object, parse};

const MAX_MESSAGE_BYTES: usize = 32 << 20;
/// How long to wait for a server that says it is still reading the workspace.
const MAX_INDEXING_WAIT: Duration = Duration::from_secs(60);
/// How long a server that has found nothing gets to say that it is still at work.
const SETTLING_TIME: Duration = Duration::from_millis(300);
/// The error of a request that was overtaken by the server's own work.
const CONTENT_MODIFIED: i64 = -32801;
const MAX_ATTEMPTS: usize = 5;
/// A made-up progress token, which is in `work` while rust-analyzer reports that it is busy.
const SERVER_STATUS: &str = "serverStatus";

pub(super) struct Client {
    output: UnboundedSender<Vec<u8>>,
    input: UnboundedReceiver<Vec<u8>>,
    unread: Vec<u8>,
    requests: u64,
    /// The progress tokens of the work that the server has under way.
    work: HashSet<String>,
    open_file: Option<String>,
}

impl Client {
    pub(super) fn new(output: UnboundedSender<Vec<u8>>, input: UnboundedReceiver<Vec<u8>>) -> Self {
        Self {
            output,
            input,
            unread: Vec::new(),
            requests: 0,
            work: HashSet::new(),
            open_file: None,
        }
    }

    pub(super) async fn initialize(
        &mut self,
        root: &str,
        options: Option<&Object>,
    ) -> Result<(), String> {
        let params = json!({
            // In the sandbox, zuno's process is out of sight, and the server would take it for dead.
            "processId": null,
            "clientInfo": { "name": "zuno" },
            "rootUri": root,
            "workspaceFolders": [{ "uri": root, "name": "workspace" }],
            "initializationOptions": options,
            "capabilities": {
                "window": { "workDoneProgress": true },
                "experimental": { "serverStatusNotification": true },
                "workspace": { "symbol": {} },
                "textDocument": {
                    "hover": { "contentFormat": ["markdown", "plaintext"] },
                    "documentSymbol": { "hierarchicalDocumentSymbolSupport": true },
                    "callHierarchy": {},
                },
            },
        });
        self.request("initialize", &params).await?.map_err(|error| describe(&error))?;
        self.notify("initialized", json!({}));
        Ok(())
    }

    /// Only one file is open at a time, so that the server reads all others as they now are.
    pub(super) fn open(&mut self, uri: &str, language: &str, text: &str) {
        if let Some(earlier) = self.open_file.replace(uri.to_owned()) {
            self.notify("textDocument/didClose", json!({ "textDocument": { "uri": earlier } }));
        }
        let file =
            json!({ "uri": uri, "languageId": language, "version": self.requests, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": file }));
    }

    /// A server that is still indexing finds nothing, so it is asked again once it has finished.
    pub(super) async fn ask(&mut self, method: &str, params: &Value) -> Result<Value, String> {
        for _ in 1..MAX_ATTEMPTS {
            let _ = timeout(MAX_INDEXING_WAIT, self.read_while_busy(true)).await;
            match self.request(method, params).await? {
                Err(error) if error["code"] != CONTENT_MODIFIED => return Err(describe(&error)),
                Ok(found) if !found.is_null() && found != json!([]) && self.work.is_empty() => {
                    return Ok(found);
                }
                answer => {
                    let is_quiet =
                        timeout(SETTLING_TIME, self.read_while_busy(false)).await.is_err();
                    if is_quiet && let Ok(nothing) = answer {
                        return Ok(nothing);
                    }
                }
            }
        }
        self.request(method, params).await?.map_err(|error| describe(&error))
    }

    /// Reads messages while the server's being busy equals `is_busy`.
    async fn read_while_busy(&mut self, is_busy: bool) -> Result<(), String> {
        while self.work.is_empty() != is_busy {
            self.next_response().await?;
        }
        Ok(())
    }

    /// The outer error is that of the connection, and the inner one the server's.
    async fn request(
        &mut self,
        method: &str,
        params: &Value,
    ) -> Result<Result<Value, Value>, String> {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        loop {
            if let Some(mut response) = self.next_response().await?
                && response["id"] == self.requests
            {
                return Ok(match response["error"].take() {
                    Value::Null => Ok(response["result"].take()),
                    error => Err(error),
                });
            }
        }
    }

    /// Reads one message, and deals with it unless it is a response. Dropping this loses nothing.
    pub(super) async fn next_response(&mut self) -> Result<Option<Value>, String> {
        let message = loop {
            if let Some(message) = take_message(&mut self.unread)? {
                break message;
            }
            self.unread.extend(self.input.recv().await.ok_or("it has stopped")?);
        };
        let (Some(method), params) = (message["method"].as_str(), &message["params"]) else {
            return Ok(Some(message));
        };
        match (method, params["value"]["kind"].as_str()) {
            ("$/progress", Some("begin")) => self.note_work(params["token"].to_string(), true),
            ("$/progress", Some("end")) => self.note_work(params["token"].to_string(), false),
            ("experimental/serverStatus", _) => {
                self.note_work(SERVER_STATUS.to_owned(), params["quiescent"] == false);
            }
            _ => {}
        }
        if let Some(id) = message.get("id") {
            // A server gets no settings, and no edit that it asks for is made.
            let result = match (method, params["items"].as_array()) {
                ("workspace/configuration", Some(items)) => json!(vec![Value::Null; items.len()]),
                ("workspace/applyEdit", _) => json!({ "applied": false }),
                _ => Value::Null,
            };
            self.send(json!({ "id": id, "result": result }));
        }
        Ok(None)
    }

    fn note_work(&mut self, token: String, goes_on: bool) {
        if goes_on {
            self.work.insert(token);
        } else {
            self.work.remove(&token);
        }
    }

    fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let body = message.to_string();
        let _ = self.output.send(format!("Content-Length: {}\r\n\r\n{body}", body.len()).into());
    }
}

fn describe(error: &Value) -> String {
    error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned)
}

/// Takes the first message out of `unread`, if all of it is there.
fn take_message(unread: &mut Vec<u8>) -> Result<Option<Value>, String> {
    const NOT_LSP: &str = "what it prints is not the language server protocol";
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let parsed = httparse::parse_headers(unread, &mut headers).map_err(|_| NOT_LSP)?;
    let httparse::Status::Complete((start, headers)) = parsed else {
        return if unread.len() > MAX_MESSAGE_BYTES { Err(NOT_LSP.into()) } else { Ok(None) };
    };
    let header = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length = header.and_then(|header| str::from_utf8(header.value).ok()?.parse::<usize>().ok());
    let length = length.ok_or(NOT_LSP)?;
    if length > MAX_MESSAGE_BYTES {
        return Err(format!("it sent more than {} MiB at once", MAX_MESSAGE_BYTES >> 20));
    }
    let Some(body) = unread.get(start..start + length) else { return Ok(None) };
    let message: Object = parse(&String::from_utf8_lossy(body), MAX_VALUES).map_err(|_| NOT_LSP)?;
    unread.drain(..start + length);
    Ok(Some(message.into()))
}
