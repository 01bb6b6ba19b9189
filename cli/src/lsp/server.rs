//! The conversation with an editor, over standard input and output.

use std::collections::HashSet;
use std::error::Error;

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    PublishDiagnosticsParams, TextDocumentContentChangeEvent, Uri,
};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use zuno_compiler::{Options, editor};
use zuno_diagnostics::text::one_line;

use super::documents::{Documents, path_of};
use super::findings::{self, ByFile};
use super::requests::Refusal;
use super::transport::Transport;

type Fault = Box<dyn Error>;

/// Serves until the editor leaves. Returns whether it said `shutdown` first.
pub(crate) fn serve(options: Options) -> Result<bool, Fault> {
    let (transport, connection) = Transport::start()?;
    let ended = converse(connection, options);
    // If the transport failed, that is why the conversation ended.
    transport.finish()?;
    ended
}

fn converse(connection: Connection, mut options: Options) -> Result<bool, Fault> {
    let (id, client) = connection.initialize_start()?;
    let info = json!({ "name": "zuno", "version": env!("CARGO_PKG_VERSION") });
    connection
        .initialize_finish(id, json!({ "capabilities": capabilities(), "serverInfo": info }))?;

    let root = client["workspaceFolders"][0]["uri"].as_str().or(client["rootUri"].as_str());
    options.folder = root.and_then(path_of).unwrap_or(options.folder);
    let abilities = &client["capabilities"]["workspace"];
    let operations = abilities["workspaceEdit"]["resourceOperations"].as_array();
    let mut server = Server {
        connection,
        documents: Documents::new(options),
        can_move_files: operations.is_some_and(|operations| operations.contains(&json!("rename"))),
        with_findings: HashSet::new(),
        is_stale: false,
    };
    if abilities["didChangeWatchedFiles"]["dynamicRegistration"] == true {
        server.watch_files()?;
    }
    server.run()
}

fn capabilities() -> Value {
    const WHOLE_TEXTS: u8 = 1;
    json!({
        "textDocumentSync": { "openClose": true, "change": WHOLE_TEXTS, "save": true },
        "completionProvider": { "triggerCharacters": [".", "\"", "/", "["] },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": { "prepareProvider": true },
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
    })
}

struct Server {
    connection: Connection,
    documents: Documents,
    can_move_files: bool,
    /// The files that the editor shows findings for.
    with_findings: HashSet<Uri>,
    /// Whether something has changed since findings were sent.
    is_stale: bool,
}

impl Server {
    fn run(&mut self) -> Result<bool, Fault> {
        loop {
            // Keystrokes that have piled up are checked once.
            let waiting = self.connection.receiver.try_recv().ok();
            if self.is_stale && !matches!(waiting, Some(Message::Notification(_))) {
                self.publish()?;
            }
            match waiting.or_else(|| self.connection.receiver.recv().ok()) {
                Some(Message::Request(request)) if self.connection.handle_shutdown(&request)? => {
                    return Ok(true);
                }
                Some(Message::Request(request)) => self.send(self.answer(request))?,
                Some(Message::Notification(notification)) => self.note(notification),
                Some(Message::Response(_)) => {}
                None => return Ok(false),
            }
        }
    }

    fn send(&self, message: impl Into<Message>) -> Result<(), Fault> {
        Ok(self.connection.sender.send(message.into())?)
    }

    /// Layers that are not open can change too.
    fn watch_files(&self) -> Result<(), Fault> {
        let watchers =
            ["**/zuno.{json,jsonc}", "**/.zuno/**"].map(|glob| json!({ "globPattern": glob }));
        let registration = json!({
            "id": "layers",
            "method": "workspace/didChangeWatchedFiles",
            "registerOptions": { "watchers": watchers },
        });
        let params = json!({ "registrations": [registration] });
        self.send(Request::new(0.into(), "client/registerCapability".to_owned(), params))
    }

    /// A notification gets no answer, so one that is malformed is passed over.
    fn note(&mut self, Notification { method, params }: Notification) {
        match method.as_str() {
            "textDocument/didOpen"
                if let Some(DidOpenTextDocumentParams { text_document: item }) = read(&params) =>
            {
                self.is_stale |= self.documents.set(item.uri, item.version, &item.text);
            }
            "textDocument/didChange"
                if let Some(mut change) = read::<DidChangeTextDocumentParams>(&params) =>
            {
                if let Some(
                    TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(whole),
                ) = change.content_changes.pop()
                {
                    let document = change.text_document;
                    self.is_stale |= self.documents.set(
                        document.text_document_identifier.uri,
                        document.version,
                        &whole.text,
                    );
                }
            }
            "textDocument/didClose"
                if let Some(DidCloseTextDocumentParams { text_document }) = read(&params) =>
            {
                self.documents.close(&text_document.uri);
                self.is_stale = true;
            }
            "textDocument/didSave" | "workspace/didChangeWatchedFiles" => self.is_stale = true,
            _ => {}
        }
    }

    fn answer(&self, request: Request) -> Response {
        let Self { documents, can_move_files, .. } = self;
        match request.method.as_str() {
            "textDocument/completion" => respond(request, |at| Ok(documents.complete(at))),
            "textDocument/hover" => respond(request, |at| Ok(documents.hover(at))),
            "textDocument/definition" => respond(request, |at| Ok(documents.definitions(at))),
            "textDocument/references" => {
                respond(request, |params| Ok(documents.references(params)))
            }
            "textDocument/codeAction" => {
                respond(request, |params| Ok(documents.quick_fixes(params)))
            }
            "textDocument/prepareRename" => respond(request, |at| documents.prepare_rename(at)),
            "textDocument/rename" => {
                respond(request, |params| documents.rename(params, *can_move_files))
            }
            other => Response::new_err(
                request.id,
                ErrorCode::MethodNotFound as i32,
                format!("unknown method `{other}`"),
            ),
        }
    }

    fn publish(&mut self) -> Result<(), Fault> {
        let documents = &self.documents;
        let mut by_file =
            ByFile::from_iter(self.with_findings.drain().map(|uri| (uri, Vec::new())));
        // They are freed only once the findings are on their way.
        let mut compilations = Vec::new();
        for folder in documents.folders() {
            let compilation = editor::check(&documents.options_in(folder), &documents.buffers);
            findings::add(&compilation, folder, documents, &mut by_file);
            compilations.push(compilation);
        }
        for (uri, diagnostics) in by_file {
            if !diagnostics.is_empty() {
                self.with_findings.insert(uri.clone());
            }
            let document = documents.open.values().find(|document| document.uri == uri);
            let params = PublishDiagnosticsParams::new(
                uri,
                document.map(|document| document.version),
                diagnostics,
            );
            self.send(Notification::new("textDocument/publishDiagnostics".to_owned(), params))?;
        }
        self.is_stale = false;
        Ok(())
    }
}

fn read<P: DeserializeOwned>(params: &Value) -> Option<P> {
    P::deserialize(params).ok()
}

fn respond<P: DeserializeOwned, R: Serialize>(
    request: Request,
    answer: impl FnOnce(&P) -> Result<R, Refusal>,
) -> Response {
    match P::deserialize(&request.params).as_ref().map(answer) {
        Ok(Ok(result)) => Response::new_ok(request.id, result),
        Ok(Err(refusal)) => {
            let message = one_line(&refusal.to_string());
            Response::new_err(request.id, ErrorCode::RequestFailed as i32, message)
        }
        Err(error) => {
            Response::new_err(request.id, ErrorCode::InvalidParams as i32, error.to_string())
        }
    }
}
