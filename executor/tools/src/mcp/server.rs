//! One server for the length of a run. It is started again if it dies.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::transport::streamable_http_client::StreamableHttpError;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use zuno_schema::event::FailureKind;

use super::connection::{Connection, StartError};
use super::settings::ServerSettings;
use crate::call::Stop;
use crate::workspace::Workspace;

const MAX_RESTARTS: usize = 3;
/// How long an answer may still take to arrive once its server has exited.
const LAST_ANSWER_WAIT: Duration = Duration::from_millis(200);

pub(super) struct Server {
    pub settings: ServerSettings,
    workspace: Arc<Workspace>,
    link: Mutex<Link>,
    warnings: mpsc::Sender<String>,
}

struct Link {
    /// Absent once the server has been given up.
    connection: Option<Arc<Connection>>,
    restarts: usize,
}

/// What a server said when it started.
pub(super) struct Greeting {
    pub tools: Vec<Tool>,
    pub instructions: Option<String>,
}

impl Server {
    pub(super) async fn start(
        settings: ServerSettings,
        workspace: Arc<Workspace>,
        warnings: mpsc::Sender<String>,
    ) -> Result<(Self, Greeting), StartError> {
        let (connection, tools) = Connection::open(&settings, &workspace).await?;
        let mut instructions =
            connection.client.peer_info().and_then(|info| info.instructions.clone());
        if let Some(text) = &mut instructions {
            workspace.mask.text(text);
        }
        let link = Mutex::new(Link { connection: Some(Arc::new(connection)), restarts: 0 });
        Ok((Self { settings, workspace, link, warnings }, Greeting { tools, instructions }))
    }

    fn warn(&self, what: String) {
        // Nobody is listening only when the run is over.
        let _ = self.warnings.send(format!("MCP server `{}` {what}", self.settings.name));
    }

    /// A live connection, after a restart if need be.
    async fn connection(&self) -> Option<Arc<Connection>> {
        let mut link = self.link.lock().await;
        let current = link.connection.clone()?;
        if !current.has_ended() {
            return Some(current);
        }
        let stderr = &current.stderr;
        if link.restarts == MAX_RESTARTS {
            self.warn(format!("is given up after {MAX_RESTARTS} restarts{stderr}"));
            link.connection = None;
            return None;
        }
        link.connection = match Connection::open(&self.settings, &self.workspace).await {
            Ok((connection, _)) => {
                self.warn(format!("stopped and was started again, without its state{stderr}"));
                Some(Arc::new(connection))
            }
            Err(error) => {
                self.warn(format!("stopped and is given up, since it {error}"));
                None
            }
        };
        link.restarts += 1;
        link.connection.clone()
    }

    /// The tools that the server lists now. One that cannot say has none.
    pub(super) async fn list_tools(&self) -> Vec<Tool> {
        while let Some(connection) = self.connection().await {
            let listing = connection.exited.run_until_cancelled(connection.list_tools());
            let problem = match timeout(self.settings.call_timeout, listing).await {
                Ok(Some(Ok(tools))) => return tools,
                Ok(Some(Err(error)))
                    if !is_unsent(&error, &connection) && !connection.has_ended() =>
                {
                    error.to_string()
                }
                Ok(_) => {
                    connection.exited.cancel();
                    continue;
                }
                Err(_) => "it timed out".to_owned(),
            };
            self.warn(format!("did not list its tools, so a session runs without them: {problem}"));
            break;
        }
        Vec::new()
    }

    /// If the server dies during the call, the session is cut short, since the call's effect is
    /// unknown.
    pub(super) async fn call(
        &self,
        request: CallToolRequestParams,
    ) -> Result<CallToolResult, Stop> {
        let (name, limit) = (&self.settings.name, self.settings.call_timeout);
        while let Some(connection) = self.connection().await {
            let died = async {
                connection.exited.cancelled().await;
                sleep(LAST_ANSWER_WAIT).await;
            };
            let answer = tokio::select! {
                answer = timeout(limit, connection.client.call_tool(request.clone())) => answer,
                () = died => Ok(Err(ServiceError::TransportClosed)),
            };
            let stderr = &connection.stderr;
            let problem = match answer {
                Ok(Ok(result)) => return Ok(result),
                Ok(Err(error)) if is_unsent(&error, &connection) => {
                    connection.exited.cancel();
                    continue;
                }
                Ok(Err(error)) if is_cut_off(&error) => {
                    let message = format!("MCP server `{name}` stopped during the call{stderr}");
                    return Err(FailureKind::Uncertain.because(message).into());
                }
                Ok(Err(error)) => match http_error(&error) {
                    // The outer error only adds the names of Rust types.
                    Some(error) => format!("failed: {error}"),
                    None => format!("failed: {error}{stderr}"),
                },
                Err(_) => {
                    format!("timed out after {limit:?}; the call may still have taken effect")
                }
            };
            return Err(Stop::Rejected(format!("MCP server `{name}` {problem}")));
        }
        Err(Stop::Rejected(format!("MCP server `{name}` has stopped, so the call was not made.")))
    }

    pub(super) async fn close(&self) {
        let connection = self.link.lock().await.connection.take();
        if let Some(connection) = connection.and_then(Arc::into_inner) {
            connection.close().await;
        }
    }
}

fn http_error(error: &ServiceError) -> Option<&StreamableHttpError<reqwest::Error>> {
    let ServiceError::TransportSend(error) = error else { return None };
    error.error.downcast_ref()
}

/// Whether the server was gone before the request could reach it.
fn is_unsent(error: &ServiceError, connection: &Connection) -> bool {
    match http_error(error) {
        Some(StreamableHttpError::Client(error)) => error.is_connect(),
        _ => connection.is_local() && matches!(error, ServiceError::TransportSend(_)),
    }
}

/// Whether the connection ended while the server may have been at work on the request.
fn is_cut_off(error: &ServiceError) -> bool {
    match http_error(error) {
        Some(StreamableHttpError::Client(error)) => error.status().is_none(),
        Some(StreamableHttpError::UnexpectedEndOfStream) => true,
        _ => matches!(error, ServiceError::TransportClosed),
    }
}
