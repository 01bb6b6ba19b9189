//! Where a run's requests go.

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
pub use zuno_providers::{DeltaSink, Fault, Meter, Reply};
use zuno_providers::{Http, request};
use zuno_schema::event::{Cause, Unsent};
use zuno_schema::plan::{Route, Sealed};
use zuno_schema::{AgentName, SessionId};

/// Answers a run's requests. Without one of its own, a run calls the plan's providers over HTTP.
pub trait Backend: Send + Sync {
    /// Makes one attempt. `deltas` is present if somebody is watching the answer arrive.
    fn send<'a>(
        &'a self,
        request: &'a Request,
        deltas: Option<DeltaSink<'a>>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>>;

    /// What to show of a request in its `request_started` event, if it is not really sent.
    fn preview(&self, _request: &Request) -> Option<Unsent> {
        None
    }

    /// Whether an answer can be held to the form that was asked for. A placeholder cannot.
    fn gives_real_answers(&self) -> bool {
        true
    }
}

/// One request to a model, ready to send.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The session that makes it.
    pub session: SessionId,
    /// That session's agent.
    pub agent: AgentName,
    /// The work that the session is doing.
    pub cause: Cause,
    /// The model and its parameters.
    pub route: Route,
    /// The JSON body, in the format of the model's API.
    pub body: Bytes,
    /// The names of the tools that it offers.
    pub tools: Vec<String>,
    /// Whether it asks for a summary of the session's history, and not for the session's next turn.
    pub is_summary: bool,
    /// An estimate of its size.
    pub prompt_tokens: u64,
    /// What has arrived of the current attempt, which is charged even if that is cut short.
    pub meter: Meter,
}

impl Backend for Http {
    fn send<'a>(
        &'a self,
        request: &'a Request,
        deltas: Option<DeltaSink<'a>>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        Box::pin(Http::send(
            self,
            &request.route.model,
            request.body.clone(),
            deltas,
            &request.meter,
        ))
    }
}

/// Shows each request, and answers it with a placeholder.
pub(crate) struct DryRun(pub Sealed);

impl Backend for DryRun {
    fn send<'a>(
        &'a self,
        request: &'a Request,
        _: Option<DeltaSink<'a>>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        let who = match request.cause.node() {
            Some(node) => format!("node `{node}`"),
            None => format!("`{}`", request.agent),
        };
        let reply = Reply::text(format!("[dry run: placeholder for the answer of {who}]")).free();
        Box::pin(std::future::ready(Ok(reply)))
    }

    fn preview(&self, request: &Request) -> Option<Unsent> {
        let model = self.0.models.get(&request.route.model)?;
        Some(Unsent {
            url: request::url(&model.base_url.0, model),
            parameters: request.route.parameters.clone(),
            tools: request.tools.clone(),
            prompt_tokens: request.prompt_tokens,
            body: serde_json::from_slice(&request.body).unwrap_or_default(),
        })
    }

    fn gives_real_answers(&self) -> bool {
        false
    }
}
