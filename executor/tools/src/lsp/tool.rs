//! The `lsp` tool: which server is asked what.

use std::cell::RefCell;
use std::ffi::OsStr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use url::Url;
use zuno_schema::event::ToolResult;
use zuno_schema::plan;
use zuno_schema::template::Template;
use zuno_schema::tool::Tool;
use zuno_schema::tool::arguments::{Lsp, LspOperation};

use super::answers::{self, read_text};
use super::server::{Query, Server, Settings};
use crate::arguments::invalid;
use crate::call::{Context, Intent, Stop};
use crate::gate::{Access, Gate, Located};
use crate::workspace::Workspace;

const MAX_CALL_TIME: Duration = Duration::from_secs(120);
/// Each worktree has servers of its own. Past this many, the one that was used longest ago ends.
const MAX_RUNNING: usize = 8;

/// The language servers of a run. Each starts when it is first asked, and ends when this is dropped.
#[derive(Default)]
pub struct LanguageServers {
    known: Vec<Arc<Settings>>,
    running: RefCell<Vec<Arc<Server>>>,
}

impl LanguageServers {
    /// Adds a server of the plan, whose templates `fill` fills in.
    pub fn add<E>(
        &mut self,
        id: &str,
        server: &plan::LanguageServer,
        fill: impl Fn(&Template) -> Result<String, E>,
    ) -> Result<(), E> {
        let variables =
            server.environment.iter().map(|(name, value)| Ok((name.clone(), fill(value)?)));
        self.known.push(Arc::new(Settings {
            id: id.to_owned(),
            command: server.command.iter().map(&fill).collect::<Result<_, E>>()?,
            extensions: server.extensions.iter().cloned().collect(),
            variables: variables.collect::<Result<_, E>>()?,
            initialization: server.initialization.clone(),
        }));
        Ok(())
    }

    /// The `lsp` tool. It tells of a file's content, so the rules for `read` hold too.
    pub async fn call(&self, context: Context<'_>, lsp: Lsp) -> Result<ToolResult, Stop> {
        let locate = move |gate: &Gate| {
            let Located { path, mut accesses } =
                gate.locate_argument(Tool::Read, &lsp.file_path)?;
            accesses.push(Access::path(Tool::Lsp, &path));
            Ok((Intent::reading(gate, &lsp.file_path, &accesses), path, lsp))
        };
        let (intent, path, lsp) = context.inspect(locate).await?;
        context.supervisor.begin(intent).await?;

        let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default().to_owned();
        let server = self.server_for(&extension, &context.gate.workspace)?;
        let query = move |_: &Gate| {
            let text = read_text(&path).map_err(|error| {
                Stop::Rejected(format!("Cannot read `{}`: {error}.", lsp.file_path))
            })?;
            let uri = Url::from_file_path(&path).map_err(|()| invalid("`filePath` has no URL"))?;
            query(&lsp, uri.into(), language_of(&extension), text)
        };
        let query = context.inspect(query).await?;
        let (uri, id) = (query.uri.clone(), &server.settings.id);
        let answer = tokio::time::timeout(MAX_CALL_TIME, server.ask(query)).await;
        let answer =
            answer.unwrap_or_else(|_| Err(format!("it took longer than {MAX_CALL_TIME:?}")));
        let found = answer.map_err(|problem| {
            Stop::Rejected(format!("Language server `{id}` has no answer: {problem}. Use `grep`."))
        })?;
        let cap = context.cap;
        context
            .inspect(move |gate| Ok(ToolResult::ok(answers::show(gate, &uri, &found, cap))))
            .await
    }

    fn server_for(&self, extension: &str, workspace: &Arc<Workspace>) -> Result<Arc<Server>, Stop> {
        let serves = |known: &&Arc<Settings>| known.extensions.iter().any(|own| own == extension);
        let Some(settings) = self.known.iter().find(serves) else {
            let served = self.known.iter().flat_map(|known| &known.extensions).map(String::as_str);
            let served = Vec::from_iter(served).join(", .");
            return Err(Stop::Rejected(format!("The language servers know only .{served} files.")));
        };
        let mut running = self.running.borrow_mut();
        running.retain(|server| !server.has_stopped());
        let position = running.iter().position(|server| {
            server.settings.id == settings.id && server.workspace.root == workspace.root
        });
        let server = match position {
            Some(position) => running.remove(position),
            None => Arc::new(
                Server::start(settings.clone(), workspace.clone()).map_err(Stop::tool_failed)?,
            ),
        };
        running.insert(0, server.clone());
        running.truncate(MAX_RUNNING);
        Ok(server)
    }
}

fn query(lsp: &Lsp, uri: String, language: String, text: String) -> Result<Query, Stop> {
    const PREPARE: &str = "textDocument/prepareCallHierarchy";
    let (method, then) = match lsp.operation {
        LspOperation::GoToDefinition => ("textDocument/definition", None),
        LspOperation::FindReferences => ("textDocument/references", None),
        LspOperation::GoToImplementation => ("textDocument/implementation", None),
        LspOperation::DocumentSymbol => ("textDocument/documentSymbol", None),
        LspOperation::WorkspaceSymbol => ("workspace/symbol", None),
        LspOperation::PrepareCallHierarchy => (PREPARE, None),
        LspOperation::IncomingCalls => (PREPARE, Some("callHierarchy/incomingCalls")),
        LspOperation::OutgoingCalls => (PREPARE, Some("callHierarchy/outgoingCalls")),
        _ => ("textDocument/hover", None),
    };
    let mut params = json!({ "textDocument": { "uri": uri } });
    match lsp.operation {
        LspOperation::WorkspaceSymbol => {
            params = json!({ "query": lsp.query.as_deref().unwrap_or("") })
        }
        LspOperation::DocumentSymbol => {}
        _ => params["position"] = position(lsp, &text)?,
    }
    if lsp.operation == LspOperation::FindReferences {
        params["context"] = json!({ "includeDeclaration": true });
    }
    Ok(Query { uri, language, text, method, params, then })
}

/// The protocol counts from 0, and a line's characters in UTF-16 units.
fn position(lsp: &Lsp, text: &str) -> Result<Value, Stop> {
    let (Some(line @ 1..), Some(character @ 1..)) = (lsp.line, lsp.character) else {
        return Err(invalid("this operation needs `line` and `character`, counted from 1"));
    };
    let Some(content) = text.lines().nth(line - 1) else {
        return Err(invalid(format!("`line` is past the file's {} lines", text.lines().count())));
    };
    let units: usize = content.chars().take(character - 1).map(char::len_utf16).sum();
    Ok(json!({ "line": line - 1, "character": units }))
}

/// The protocol's name of a language, which for many is the file ending itself.
fn language_of(extension: &str) -> String {
    let name = match extension {
        "cc" | "cxx" | "hh" | "hpp" => "cpp",
        "cjs" | "js" | "mjs" => "javascript",
        "cs" => "csharp",
        "cts" | "mts" | "ts" => "typescript",
        "h" => "c",
        "jsx" => "javascriptreact",
        "kt" => "kotlin",
        "py" | "pyi" => "python",
        "rb" => "ruby",
        "rs" => "rust",
        "sh" => "shellscript",
        "tsx" => "typescriptreact",
        other => other,
    };
    name.to_owned()
}
