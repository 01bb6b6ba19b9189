//! Starts or connects to one server, and lists its tools.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use tokio::io::AsyncReadExt;
use tokio::process::ChildStderr;
use tokio::sync::watch;
use tokio::time::timeout;
use zuno_schema::ServerName;
use zuno_schema::plan::{McpConnection, McpServer, Plan};
use zuno_schema::template::Template;

use super::{McpTool, Server, quoting};
use crate::process::Group;
use crate::provider::{client_builder, describe};
use zuno_schema::Environment;

/// What starting a server needs.
#[derive(Clone, Copy)]
pub(crate) struct Launcher<'a> {
    pub plan: &'a Plan,
    pub environment: &'a Environment,
    pub workspace: &'a Path,
}

impl Launcher<'_> {
    fn fill(&self, template: &Template) -> Result<String, String> {
        zuno_providers::credentials::References::new(self.environment, self.workspace)
            .fill(template)
            .map_err(|missing| format!("needs {missing}"))
    }

    pub(super) async fn start(
        &self,
        name: &ServerName,
        server: &McpServer,
    ) -> Result<Server, String> {
        let (last_words, heard) = watch::channel(String::new());
        let limit = Duration::from_millis(server.start_timeout_ms.get());
        let connect = async {
            let (client, process) = self.connect(&server.connection, last_words).await?;
            let has_tools = client.peer_info().is_some_and(|it| it.capabilities.tools.is_some());
            let listed = match client.list_all_tools().await {
                Err(error) if has_tools => return Err(format!("did not list its tools: {error}")),
                listed => listed.unwrap_or_default(),
            };
            Ok(Server {
                tools: listed.into_iter().map(|tool| Rc::new(McpTool::new(name, tool))).collect(),
                call_timeout: Duration::from_millis(server.call_timeout_ms.get()),
                client,
                last_words: heard.clone(),
                _process: process,
            })
        };
        let started = timeout(limit, connect)
            .await
            .unwrap_or_else(|_| Err(format!("timed out: no answer within {limit:?}")));
        started.map_err(|problem| quoting(problem, &heard))
    }

    async fn connect(
        &self,
        connection: &McpConnection,
        last_words: watch::Sender<String>,
    ) -> Result<(RunningService<RoleClient, ()>, Option<Group>), String> {
        let refused = |error| format!("failed to start: {error}");
        match connection {
            McpConnection::Local { program, arguments, cwd, environment } => {
                let folder = self.environment.path(self.workspace, cwd.as_deref().unwrap_or("."));
                let failed = |error| format!("cannot run `{program}`: {error}");
                let group = Group::new().map_err(failed)?;
                let mut command = group.command(
                    program,
                    &folder,
                    zuno_providers::credentials::inheritable(self.environment, self.plan),
                );
                for (name, value) in environment {
                    command.env(name, self.fill(value)?);
                }
                for argument in arguments {
                    command.arg(self.fill(argument)?);
                }
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
                let mut child = command.spawn().map_err(failed)?;
                child.stderr.take().map(|stderr| tokio::spawn(listen(stderr, last_words)));
                let pipes = child.stdout.take().zip(child.stdin.take()).ok_or("has no pipes")?;
                Ok((().serve(pipes).await.map_err(refused)?, Some(group)))
            }
            McpConnection::Remote { url, headers } => {
                let mut filled = HashMap::new();
                for (name, value) in headers {
                    let header = HeaderName::try_from(name)
                        .ok()
                        .zip(HeaderValue::try_from(self.fill(value)?).ok());
                    filled
                        .extend([header.ok_or_else(|| format!("has an invalid header `{name}`"))?]);
                }
                let config = StreamableHttpClientTransportConfig::with_uri(self.fill(url)?)
                    .custom_headers(filled);
                let transport = StreamableHttpClientTransport::with_client(
                    client_builder().build().map_err(describe)?,
                    config,
                );
                Ok((().serve(transport).await.map_err(refused)?, None))
            }
        }
    }
}

/// Keeps a server's error output from filling its pipe, and remembers its end.
async fn listen(mut stderr: ChildStderr, last_words: watch::Sender<String>) {
    const KEPT: usize = 1000;
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
        last_words.send_modify(|said| {
            *said += &String::from_utf8_lossy(&chunk[..length]);
            said.drain(..said.floor_char_boundary(said.len().saturating_sub(KEPT)));
        });
    }
}
