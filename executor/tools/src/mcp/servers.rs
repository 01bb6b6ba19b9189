//! The servers of one run.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::{Arc, mpsc};

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use rmcp::model::CallToolRequestParams;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use zuno_schema::ServerName;
use zuno_schema::event::{ToolIdentity, ToolResult};
use zuno_schema::json::Object;
use zuno_schema::plan::Sentence;
use zuno_schema::tool::Tool;

use super::connection::StartError;
use super::content;
use super::server::{Greeting, Server};
use super::settings::{ServerSettings, Transport};
use super::tool::McpTool;
use crate::call::{Context, Intent, Reach, Stop};
use crate::gate::Access;
use crate::workspace::Workspace;

/// The MCP servers that a run has started.
///
/// They are served by a thread of their own, since parsing a message of 16 MiB would stall the
/// caller's. Dropping this kills them; [`Servers::shut_down`] lets them exit.
pub struct Servers {
    entries: BTreeMap<ServerName, Entry>,
    union: Sentence,
    thread: Option<ServingThread>,
    warnings: (mpsc::Sender<String>, mpsc::Receiver<String>),
}

struct Entry {
    /// Absent if something else gives the results of its calls.
    server: Option<Arc<Server>>,
    /// As first listed.
    tools: Vec<Arc<McpTool>>,
    instructions: Option<String>,
}

/// Why the servers could not all be started.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServersError {
    /// This one did not start.
    #[error("MCP server `{0}` {1}")]
    Server(ServerName, StartError),
    /// Their thread did not.
    #[error("cannot start a thread for MCP: {0}")]
    Thread(#[from] io::Error),
}

impl Servers {
    /// No servers yet. `union` is the plan's sentence for a tool whose schema is a union.
    pub fn new(union: Sentence) -> Self {
        Self { entries: BTreeMap::new(), union, thread: None, warnings: mpsc::channel() }
    }

    /// Starts the servers, `at_once` at a time, and stops at the first that fails.
    pub async fn start(
        &mut self,
        settings: Vec<ServerSettings>,
        workspace: &Arc<Workspace>,
        at_once: usize,
    ) -> Result<(), ServersError> {
        if settings.is_empty() {
            return Ok(());
        }
        let thread = &*self.thread.insert(ServingThread::start()?);
        let starts = settings.into_iter().map(|settings| {
            let (workspace, warnings) = (workspace.clone(), self.warnings.0.clone());
            let union = self.union.clone();
            thread.run(async move {
                let name = settings.name.clone();
                match Server::start(settings, workspace, warnings).await {
                    Ok((server, Greeting { tools, instructions })) => {
                        let tools = convert(&name, tools, &union);
                        Ok((name, Entry { server: Some(Arc::new(server)), tools, instructions }))
                    }
                    Err(error) => Err(ServersError::Server(name, error)),
                }
            })
        });
        let mut starts = stream::iter(starts).buffer_unordered(at_once);
        while let Some(started) = starts.next().await {
            let (name, entry) = started.map_err(io::Error::from)??;
            self.entries.insert(name, entry);
        }
        drop(starts);
        self.drop_name_clashes();
        Ok(())
    }

    /// Offers the tools that `server` knows by these names, without starting it. Their calls pass
    /// the gate, and their supervisor must then replace them.
    pub fn add_unstarted(&mut self, server: &ServerName, names: Vec<String>) {
        let listed = names.into_iter().map(|name| rmcp::model::Tool::new(name, "", Object::new()));
        let tools = convert(server, listed.collect(), &self.union);
        self.entries.insert(server.clone(), Entry { server: None, tools, instructions: None });
    }

    /// An id that is taken twice stays with its first owner.
    fn drop_name_clashes(&mut self) {
        let mut taken: HashSet<String> = Tool::ALL.iter().map(Tool::to_string).collect();
        for entry in self.entries.values_mut() {
            for tool in entry.tools.extract_if(.., |tool| !taken.insert(tool.id.clone())) {
                let McpTool { server, name, id, .. } = &*tool;
                let _ = self.warnings.0.send(format!(
                    "tool `{name}` of MCP server `{server}` is left out, since `{id}` is taken"
                ));
            }
        }
    }

    /// Each server with the tools that it first listed.
    pub fn listings(&self) -> impl Iterator<Item = (&ServerName, &[Arc<McpTool>])> {
        self.entries.iter().map(|(name, entry)| (name, entry.tools.as_slice()))
    }

    /// What `server` says about using its tools.
    pub fn instructions(&self, server: &ServerName) -> Option<&str> {
        self.entries.get(server)?.instructions.as_deref()
    }

    /// What has happened to the servers since this was last called, for a person.
    pub fn take_warnings(&self) -> Vec<String> {
        self.warnings.1.try_iter().collect()
    }

    /// The tools that `server` lists now.
    pub async fn current_tools(&self, server: &ServerName) -> Vec<ToolIdentity> {
        let Some(entry) = self.entries.get(server) else { return Vec::new() };
        let Some((server, thread)) = entry.server.clone().zip(self.thread.as_ref()) else {
            return entry.tools.iter().map(|tool| tool.identity()).collect();
        };
        let union = self.union.clone();
        let list = async move {
            let tools = convert(&server.settings.name, server.list_tools().await, &union);
            tools.iter().map(|tool| tool.identity()).collect()
        };
        thread.run(list).await.unwrap_or_default()
    }

    /// Calls `tool`. Every call counts as a side effect, on `subject`.
    pub async fn call(
        &self,
        context: Context<'_>,
        tool: &McpTool,
        subject: &str,
        arguments: Object,
    ) -> Result<ToolResult, Stop> {
        let server = self.entries.get(&tool.server).and_then(|entry| entry.server.clone());
        let reach = match server.as_ref().map(|server| &server.settings.transport) {
            Some(Transport::Local { .. }) => Reach::ServersWorkspace,
            Some(Transport::Remote { .. }) | None => Reach::Nothing,
        };
        let intent = Intent::changing(context.gate, subject, &[Access::text(&tool.id, "*")], reach);
        context.supervisor.begin(intent).await?;

        let Some((server, thread)) = server.zip(self.thread.as_ref()) else {
            return Err(Stop::Rejected(format!("MCP server `{}` is not running.", tool.server)));
        };
        let request = CallToolRequestParams::new(tool.name.clone()).with_arguments(arguments);
        let cap = context.cap;
        let mask = context.gate.workspace.mask.clone();
        let call = async move {
            server.call(request).await.map(|got| content::to_result(got, cap, &mask))
        };
        let mut result = thread.run(call).await??;
        let unshown = result.media.iter().find_map(|media| context.supervisor.cannot_show(media));
        if let Some(reason) = unshown {
            result.media.clear();
            result.text += &format!("\nNo image can be shown: {reason}.");
        }
        Ok(result)
    }

    /// Lets every server exit in good order, which takes a few seconds at most.
    pub async fn shut_down(self) {
        let Some(thread) = &self.thread else { return };
        let closes = self
            .entries
            .into_values()
            .filter_map(|entry| entry.server)
            .map(|server| thread.run(async move { server.close().await }));
        join_all(closes).await;
    }
}

fn convert(
    server: &ServerName,
    tools: Vec<rmcp::model::Tool>,
    union: &Sentence,
) -> Vec<Arc<McpTool>> {
    tools.into_iter().map(|tool| Arc::new(McpTool::new(server, tool, union))).collect()
}

/// A thread with a runtime of its own, which ends when this is dropped.
struct ServingThread {
    runtime: Handle,
    _stop: oneshot::Sender<()>,
}

impl ServingThread {
    fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let thread = Self { runtime: runtime.handle().clone(), _stop: stop };
        std::thread::Builder::new().name("zuno-mcp".to_owned()).spawn(move || {
            let _ = runtime.block_on(stopped);
            runtime.shutdown_background();
        })?;
        Ok(thread)
    }

    /// Dropping the future drops `work` too.
    fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.runtime.spawn(work))
    }
}
