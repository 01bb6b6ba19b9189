//! One connection to a server: opening it, noticing its end, and closing it in good order.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use rmcp::model::{ProtocolVersion, Tool};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientCacheConfig, ClientLifecycleMode, ClientServiceExt, RoleClient, ServiceError};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use zuno_schema::mask::Mask;

use super::settings::{ServerSettings, Transport};
use crate::process::Group;
use crate::web::{self, FetchError};
use crate::workspace::Workspace;

/// How long a server gets to exit: after its input closes, and again after SIGTERM.
const EXIT_WAIT: Duration = Duration::from_secs(2);
/// rmcp gives an older server 10 s to ignore `server/discover`. A start timeout below this leaves
/// no room for that.
const MIN_TIMEOUT_FOR_SILENCE: Duration = Duration::from_secs(15);
const MAX_STDERR_BYTES: usize = 1000;
const MAX_REDIRECTS: usize = 5;

/// Why a server did not start.
#[derive(Debug, thiserror::Error)]
#[error("{problem}{stderr}")]
pub struct StartError {
    problem: Problem,
    stderr: Stderr,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("cannot run `{0}`: {1}")]
    Spawn(String, io::Error),
    #[error("has an invalid header `{0}`")]
    Header(String),
    #[error("cannot be reached: {0}")]
    Http(#[from] FetchError),
    #[error("failed to start: {0}")]
    Handshake(Box<rmcp::service::ClientInitializeError>),
    #[error("did not list its tools: {0}")]
    Listing(Box<ServiceError>),
    #[error("timed out: no answer within {0:?}")]
    Timeout(Duration),
}

/// The end of a server's error output. It displays as the end of a sentence about the server.
#[derive(Clone, Debug, Default)]
pub(super) struct Stderr(watch::Sender<String>);

impl std::fmt::Display for Stderr {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0.borrow().trim() {
            "" => Ok(()),
            said => write!(f, "; its last words were: {said}"),
        }
    }
}

pub(super) struct Connection {
    pub client: RunningService<RoleClient, ()>,
    pub stderr: Stderr,
    /// Cancelled when a local server's process has exited.
    pub exited: CancellationToken,
    process: Option<Group>,
}

impl Connection {
    /// Connects, and lists the server's tools.
    ///
    /// The protocol of 2026-07-28 has no `initialize`, so we first ask with `server/discover`. Some
    /// older servers exit or hang at a method that they do not know, and those get a second start.
    pub(super) async fn open(
        settings: &ServerSettings,
        workspace: &Workspace,
    ) -> Result<(Self, Vec<Tool>), StartError> {
        let limit = settings.start_timeout;
        let first_limit = if limit < MIN_TIMEOUT_FOR_SILENCE { limit / 2 } else { limit };
        let auto = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        };
        match Self::attempt(settings, workspace, auto, first_limit).await {
            Err(StartError { problem: Problem::Handshake(_), .. }) => {}
            Err(StartError { problem: Problem::Timeout(_), .. }) if first_limit < limit => {}
            ended => return ended,
        }
        Self::attempt(settings, workspace, ClientLifecycleMode::Initialize, limit).await
    }

    async fn attempt(
        settings: &ServerSettings,
        workspace: &Workspace,
        lifecycle: ClientLifecycleMode,
        limit: Duration,
    ) -> Result<(Self, Vec<Tool>), StartError> {
        let stderr = Stderr::default();
        let start = async {
            let connection = Self::connect(settings, workspace, lifecycle, &stderr).await?;
            // A listing is compared with an earlier one, so it must come from the server.
            connection.client.set_response_cache_config(ClientCacheConfig::disabled()).await;
            let tools =
                connection.list_tools().await.map_err(Box::new).map_err(Problem::Listing)?;
            Ok((connection, tools))
        };
        let started = timeout(limit, start).await.unwrap_or(Err(Problem::Timeout(limit)));
        started.map_err(|problem| StartError { problem, stderr })
    }

    async fn connect(
        settings: &ServerSettings,
        workspace: &Workspace,
        lifecycle: ClientLifecycleMode,
        stderr: &Stderr,
    ) -> Result<Self, Problem> {
        let exited = CancellationToken::new();
        let (client, process) = match &settings.transport {
            Transport::Local { program, arguments, folder, variables } => {
                let failed = |error| Problem::Spawn(program.clone(), error);
                let group = Group::new().map_err(failed)?;
                let folder = workspace.environment.path(&workspace.root, folder);
                let mut command = group.command(program, &folder, workspace.inherited.clone());
                command.args(arguments).envs(variables.iter().cloned());
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
                let mut child = command.spawn().map_err(failed)?;
                let pipes = child.stdout.take().zip(child.stdin.take());
                let pipes = pipes.ok_or_else(|| failed(io::ErrorKind::BrokenPipe.into()))?;
                tokio::spawn(watch_process(
                    child,
                    stderr.clone(),
                    workspace.mask.clone(),
                    exited.clone(),
                ));
                (().serve_with_lifecycle(pipes, lifecycle).await, Some(group))
            }
            Transport::Remote { url, headers } => {
                (().serve_with_lifecycle(http_transport(url, headers)?, lifecycle).await, None)
            }
        };
        let client = client.map_err(Box::new).map_err(Problem::Handshake)?;
        Ok(Self { client, stderr: stderr.clone(), exited, process })
    }

    /// A server that does not claim to have tools may refuse to list them.
    pub(super) async fn list_tools(&self) -> Result<Vec<Tool>, ServiceError> {
        let info = self.client.peer_info();
        let has_tools = info.is_some_and(|info| info.capabilities.tools.is_some());
        match self.client.list_all_tools().await {
            Err(_) if !has_tools => Ok(Vec::new()),
            listed => listed,
        }
    }

    pub(super) fn is_local(&self) -> bool {
        self.process.is_some()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.exited.is_cancelled() || self.client.is_transport_closed()
    }

    /// Closes the server's input, waits, sends SIGTERM, waits again, and only then kills it:
    /// <https://modelcontextprotocol.io/specification/2025-06-18/basic/lifecycle#stdio>
    pub(super) async fn close(mut self) {
        let _ = self.client.close_with_timeout(EXIT_WAIT).await;
        if let Some(group) = &self.process
            && timeout(EXIT_WAIT, self.exited.cancelled()).await.is_err()
        {
            group.terminate();
            let _ = timeout(EXIT_WAIT, self.exited.cancelled()).await;
        }
    }
}

fn http_transport(
    url: &str,
    headers: &[(String, String)],
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Problem> {
    let mut parsed = HashMap::new();
    for (name, value) in headers {
        let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (key, value) = header.ok_or_else(|| Problem::Header(name.clone()))?;
        parsed.insert(key, value);
    }
    // The headers may hold a credential, which must not follow a redirect to another origin.
    let same_origin = Policy::custom(|attempt| {
        let earlier = attempt.previous();
        let leaves = earlier.iter().any(|url| url.origin() != attempt.url().origin());
        if leaves || earlier.len() >= MAX_REDIRECTS { attempt.stop() } else { attempt.follow() }
    });
    let client = web::client(same_origin).build().map_err(FetchError::from)?;
    let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(parsed);
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

async fn watch_process(
    mut child: Child,
    stderr: Stderr,
    mask: Arc<Mask>,
    exited: CancellationToken,
) {
    if let Some(pipe) = child.stderr.take() {
        tokio::spawn(keep_stderr(pipe, stderr, mask));
    }
    let _ = child.wait().await;
    exited.cancel();
}

/// Keeps a server's error output from filling its pipe, and remembers its end.
async fn keep_stderr(mut pipe: ChildStderr, stderr: Stderr, mask: Arc<Mask>) {
    let mut chunk = [0; 4096];
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        stderr.0.send_modify(|said| {
            *said += &String::from_utf8_lossy(&chunk[..length]);
            *said = mask.error(said);
            said.drain(..said.floor_char_boundary(said.len().saturating_sub(MAX_STDERR_BYTES)));
        });
    }
}
