//! Sends a request to a real provider.

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::TryStreamExt;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use reqwest::{Client, Response, StatusCode};
use secrecy::SecretString;
use tokio::time::timeout;
use zuno_schema::event::FailureKind;
use zuno_schema::mask::Mask;
use zuno_schema::plan::Plan;
use zuno_schema::{Bounded, ModelId};

use crate::credentials::{Kind, References, Source};
use crate::endpoint::{Endpoint, EndpointError};
use crate::fault::Fault;
use crate::meter::Meter;
use crate::reply::{DeltaSink, Reply};
use crate::stream;

const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_ERROR_WAIT: Duration = Duration::from_secs(10);
/// A request that fails this soon on a pooled connection is taken to have met a closed socket, and
/// is sent once more.
const STALE_WITHIN: Duration = Duration::from_millis(500);
const MAX_REDIRECTS: usize = 5;
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// An HTTP client for some of a plan's models. It honours the proxy and CA settings of the process.
pub struct Http {
    client: Client,
    endpoints: BTreeMap<ModelId, Endpoint>,
    /// It learns each credential that a command prints.
    mask: Arc<Mask>,
    /// Whether any response has arrived, so that a request may reuse a pooled connection.
    has_connected: AtomicBool,
}

/// Why there can be no client.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ConnectError {
    /// One of the models cannot be called.
    #[error("cannot call `{0}`: {1}")]
    Endpoint(ModelId, EndpointError),
    /// HTTP itself cannot be set up, as when the CA file is damaged.
    #[error("{0}")]
    Client(String),
}

impl Http {
    /// Fills in the addresses and credentials of `models`, which must be in `plan`. This reads
    /// files, so it blocks.
    pub fn connect<'a>(
        plan: &Plan,
        models: impl IntoIterator<Item = &'a ModelId>,
        references: References<'_>,
        mask: Arc<Mask>,
    ) -> Result<Self, ConnectError> {
        let (mut endpoints, mut sources) = (BTreeMap::new(), BTreeMap::new());
        for id in models {
            let model = &plan.models[id];
            let provider = &plan.providers[&model.provider];
            // The models of a provider share its command, and so what that printed.
            let source = sources
                .entry(&model.provider)
                .or_insert_with(|| Source::of(&model.provider, provider, references));
            let endpoint = source
                .clone()
                .map_err(EndpointError::from)
                .and_then(|source| Endpoint::new(model, &provider.timeouts, source, references))
                .map_err(|error| ConnectError::Endpoint(id.clone(), error))?;
            endpoints.insert(id.clone(), endpoint);
        }
        // A credential must never follow a redirect to another origin.
        let same_origin = Policy::custom(|attempt| {
            let earlier = attempt.previous();
            let stays = earlier.iter().all(|url| url.origin() == attempt.url().origin());
            if stays && earlier.len() < MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
        });
        let mut builder = Client::builder()
            .user_agent(concat!("zuno/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(30))
            .redirect(same_origin);
        // Loading the system's certificates takes longer than a short local run.
        if endpoints.values().all(Endpoint::is_plain_loopback) {
            builder = builder.tls_certs_only([]);
        }
        let client = builder.build().map_err(|error| ConnectError::Client(describe(error)))?;
        Ok(Self { client, endpoints, mask, has_connected: AtomicBool::new(false) })
    }

    /// Runs the commands that print credentials, so that one that fails does so before any request.
    pub async fn authenticate(&self) -> Result<(), ConnectError> {
        for (id, endpoint) in &self.endpoints {
            let token = self.token(endpoint, None).await;
            token.map_err(|error| ConnectError::Endpoint(id.clone(), error))?;
        }
        Ok(())
    }

    async fn token(
        &self,
        endpoint: &Endpoint,
        refused: Option<&SecretString>,
    ) -> Result<Option<SecretString>, EndpointError> {
        match &endpoint.credential {
            Kind::Command(command) => Ok(Some(command.token(refused, &self.mask).await?)),
            Kind::Key(_) | Kind::Stored(_) | Kind::NotNeeded => Ok(None),
        }
    }

    /// Makes one attempt at a request, within the provider's timeouts. `meter` follows the answer.
    pub async fn send(
        &self,
        model: &ModelId,
        body: Bytes,
        deltas: Option<DeltaSink<'_>>,
        meter: &Meter,
    ) -> Result<Reply, Fault> {
        let Some(endpoint) = self.endpoints.get(model) else {
            return Err(Fault::permanent(FailureKind::Unsupported, "this run cannot reach it"));
        };
        let limit = duration(endpoint.timeouts.total_ms);
        timeout(limit, self.exchange(endpoint, body, deltas, meter)).await.unwrap_or_else(|_| {
            let message = format!("the request took longer than {limit:?}");
            Err(Fault::transient(FailureKind::Timeout, message))
        })
    }

    async fn exchange(
        &self,
        endpoint: &Endpoint,
        body: Bytes,
        deltas: Option<DeltaSink<'_>>,
        meter: &Meter,
    ) -> Result<Reply, Fault> {
        let token = self.token(endpoint, None).await?;
        let mut response = self.post(endpoint, token.as_ref(), body.clone()).await?;
        if response.status() == StatusCode::UNAUTHORIZED && token.is_some() {
            let fresh = self.token(endpoint, token.as_ref()).await?;
            response = self.post(endpoint, fresh.as_ref(), body).await?;
        }
        let idle = duration(endpoint.timeouts.idle_ms);
        if !response.status().is_success() {
            return Err(rejection(endpoint, response, idle.min(MAX_ERROR_WAIT)).await);
        }
        // A proxy that wants a sign-in may answer with its own page.
        let is_page = response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"));
        let proxy = if is_page { endpoint.proxy.as_deref() } else { None };
        let body = response.bytes_stream().map_err(|error| Fault::broken_stream(&describe(error)));
        let reply = stream::read(endpoint.api, &endpoint.dialect, body, idle, deltas, meter).await;
        reply.map_err(|fault| fault.through(proxy))
    }

    async fn post(
        &self,
        endpoint: &Endpoint,
        token: Option<&SecretString>,
        body: Bytes,
    ) -> Result<Response, Fault> {
        let headers = endpoint.headers(token)?;
        let send = || {
            self.client
                .post(endpoint.url.clone())
                .headers(headers.clone())
                .body(body.clone())
                .send()
        };
        let sent = async {
            let (began, may_be_reused) = (Instant::now(), self.has_connected.load(Relaxed));
            match send().await {
                // A server may close an idle connection just as it is used again.
                Err(error)
                    if may_be_reused && !error.is_connect() && began.elapsed() < STALE_WITHIN =>
                {
                    send().await
                }
                sent => sent,
            }
        };
        let limit = duration(endpoint.timeouts.header_ms);
        let fault = match timeout(limit, sent).await {
            Ok(Ok(response)) => {
                self.has_connected.store(true, Relaxed);
                return Ok(response);
            }
            Ok(Err(error)) => {
                let host = &endpoint.url[url::Position::BeforeHost..url::Position::AfterPort];
                Fault::from_connection(format!("{host}: {}", describe(error)))
            }
            Err(_) => {
                Fault::transient(FailureKind::Timeout, format!("no response within {limit:?}"))
            }
        };
        Err(fault.through(endpoint.proxy.as_deref()))
    }
}

/// Once a run has begun, only the credential from a command can still go wrong.
impl From<EndpointError> for Fault {
    fn from(error: EndpointError) -> Self {
        Self::permanent(FailureKind::Auth, error.to_string())
    }
}

fn duration(millis: Option<Bounded<1>>) -> Duration {
    millis.map_or(FOREVER, |millis| Duration::from_millis(millis.get()))
}

/// The error and its causes, without the address, which may hold a credential.
fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

async fn rejection(endpoint: &Endpoint, mut response: Response, max_wait: Duration) -> Fault {
    let status = response.status();
    let mut body = Vec::new();
    let read = async {
        while let Ok(Some(chunk)) = response.chunk().await
            && body.len() < MAX_ERROR_BYTES
        {
            body.extend_from_slice(&chunk);
        }
    };
    // The status is enough to act on, even if the body never ends.
    let _ = timeout(max_wait, read).await;
    if status.is_redirection() {
        body = b"a redirect to another host is not followed".to_vec();
    } else if body.is_empty() {
        body = status.canonical_reason().unwrap_or_default().into();
    }
    let mut fault = Fault::from_response(status.as_u16(), response.headers(), &body);
    if fault.kind == FailureKind::Auth && matches!(endpoint.credential, Kind::Stored(_)) {
        fault.message = format!("the key from `auth.json` is refused: {}", fault.message);
    }
    // Guess whether a proxy sent this. Providers answer in JSON, and proxies do not. With HTTPS a
    // proxy can only refuse a request, so a 5xx is the provider's.
    let is_json = body.trim_ascii_start().starts_with(b"{") || body.starts_with(b"[");
    let could_be_the_proxys = match status.as_u16() {
        403 | 407 => true,
        500.. => endpoint.url.scheme() == "http",
        _ => false,
    };
    if could_be_the_proxys && !is_json { fault.through(endpoint.proxy.as_deref()) } else { fault }
}
