//! One running language server. It has a thread of its own, and can write only to `TMPDIR`.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::runtime::Builder;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;
use zuno_schema::json::Object;

use super::client::Client;
use crate::execute::{Permitted, execute};
use crate::output::abridge;
use crate::runner::{Step, Stream};
use crate::workspace::Workspace;

/// How much of the end of its error output says why a server has stopped.
const KEPT_ERROR_BYTES: usize = 4096;

/// A server of the plan, with its references filled in. It may hold credentials.
pub(super) struct Settings {
    pub id: String,
    pub command: Vec<String>,
    pub extensions: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub initialization: Option<Object>,
}

/// One question about one file.
pub(super) struct Query {
    pub uri: String,
    pub language: String,
    pub text: String,
    pub method: &'static str,
    pub params: Value,
    /// What to ask next about the first item of the answer.
    pub then: Option<&'static str>,
}

type Job = (Query, oneshot::Sender<Result<Value, String>>);

/// Dropping it ends the server.
pub(super) struct Server {
    pub settings: Arc<Settings>,
    pub workspace: Arc<Workspace>,
    jobs: UnboundedSender<Job>,
    _stop: DropGuard,
}

impl Server {
    pub(super) fn start(settings: Arc<Settings>, workspace: Arc<Workspace>) -> io::Result<Self> {
        let (jobs, queue) = unbounded_channel();
        let stop = CancellationToken::new();
        let _stop = stop.clone().drop_guard();
        let server = Self { settings: settings.clone(), workspace: workspace.clone(), jobs, _stop };
        std::thread::Builder::new().name("zuno-lsp".to_owned()).spawn(move || {
            // Without a runtime the queue closes, and the call says that the server has stopped.
            let Ok(runtime) = Builder::new_current_thread().enable_all().build() else { return };
            runtime.block_on(stop.run_until_cancelled(run(&settings, &workspace, queue)));
            runtime.shutdown_background();
        })?;
        Ok(server)
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.jobs.is_closed()
    }

    /// The error says what became of the server.
    pub(super) async fn ask(&self, query: Query) -> Result<Value, String> {
        let (reply, replied) = oneshot::channel();
        let _ = self.jobs.send((query, reply));
        replied.await.unwrap_or_else(|_| Err("it has stopped".to_owned()))
    }
}

async fn run(settings: &Settings, workspace: &Arc<Workspace>, mut queue: UnboundedReceiver<Job>) {
    let ((to_server, feed), (from_server, input)) = (unbounded_channel(), unbounded_channel());
    let mut step = Step {
        arguments: Some(settings.command.clone()),
        variables: settings.variables.clone(),
        input: Some("".into()),
        splits_streams: true,
        feed: Some(Arc::new(Mutex::new(feed))),
    };
    let mut errors = Vec::new();
    let mut collect = |stream, bytes: &[u8]| match stream {
        Stream::Output => _ = from_server.send(bytes.to_vec()),
        Stream::Error => {
            errors.extend(bytes);
            errors.drain(..errors.len().saturating_sub(KEPT_ERROR_BYTES));
        }
    };
    let process = async {
        // Many servers give up where they cannot write their cache.
        let cache = workspace.sandbox.scratch()?.join("cache").to_string_lossy().into_owned();
        step.variables.insert(0, ("XDG_CACHE_HOME".to_owned(), cache));
        let confinement = workspace.confinement(false).map_err(io::Error::other)?;
        let (line, folder) = (settings.command.join(" "), workspace.root.clone());
        let permitted =
            Permitted { line, folder, confinement, timeout: Duration::MAX, step: Some(step) };
        execute(workspace, permitted, &mut collect).await
    };
    let mut waiting = None;
    let served =
        serve(Client::new(to_server, input), settings, workspace, &mut queue, &mut waiting);
    let mut problem = tokio::select! {
        ended = process => match ended {
            Ok(_) => "it has stopped".to_owned(),
            Err(error) => {
                let program = settings.command.first().map_or("", String::as_str);
                format!("`{program}` cannot run: {error}")
            }
        },
        served = served => match served {
            Ok(()) => return,
            Err(problem) => problem,
        },
    };
    let mut errors = String::from_utf8_lossy(&errors).into_owned();
    workspace.mask.text(&mut errors);
    if let Some(last) = errors.trim_end().lines().next_back() {
        problem += &format!(", after `{}`", abridge(last));
    }
    queue.close();
    let queued = std::iter::from_fn(|| queue.try_recv().ok()).map(|(_, reply)| reply);
    for reply in waiting.into_iter().chain(queued) {
        let _ = reply.send(Err(problem.clone()));
    }
}

/// Answers one job after another, until there can be no more. `waiting` holds the present one's reply.
async fn serve(
    mut client: Client,
    settings: &Settings,
    workspace: &Workspace,
    queue: &mut UnboundedReceiver<Job>,
    waiting: &mut Option<oneshot::Sender<Result<Value, String>>>,
) -> Result<(), String> {
    let root =
        Url::from_directory_path(&workspace.root).map_err(|()| "the workspace has no URL")?;
    client
        .initialize(root.as_str().trim_end_matches('/'), settings.initialization.as_ref())
        .await?;
    loop {
        let (query, reply) = tokio::select! {
            job = queue.recv() => match job {
                Some(job) => job,
                None => return Ok(()),
            },
            read = client.next_response() => {
                read?;
                continue;
            }
        };
        let reply = waiting.insert(reply);
        let answer = tokio::select! {
            answer = answer(&mut client, &query) => answer,
            () = reply.closed() => continue,
        };
        if let Some(reply) = waiting.take() {
            let _ = reply.send(answer);
        }
    }
}

async fn answer(client: &mut Client, query: &Query) -> Result<Value, String> {
    client.open(&query.uri, &query.language, &query.text);
    let found = client.ask(query.method, &query.params).await?;
    match (query.then, found.get(0)) {
        (Some(method), Some(item)) => client.ask(method, &json!({ "item": item })).await,
        _ => Ok(found),
    }
}
