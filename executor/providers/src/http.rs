//! Sends a request to a real provider.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use bytes::Bytes;
use futures_util::TryStreamExt;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};
use tokio::time::timeout;
use zuno_schema::event::FailureKind;
use zuno_schema::plan::Plan;
use zuno_schema::{Bounded, ModelId};

use crate::credentials::References;
use crate::endpoint::{Endpoint, EndpointError};
use crate::fault::Fault;
use crate::reply::{DeltaSink, Reply};
use crate::stream;

const MAX_ERROR_BYTES: usize = 64 << 10;
const MAX_ERROR_WAIT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// An HTTP client for some of a plan's models. It honours the proxy and CA settings of the process.
pub struct Http {
    client: Client,
    endpoints: HashMap<ModelId, Endpoint>,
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
    ) -> Result<Self, ConnectError> {
        let mut endpoints = HashMap::new();
        for id in models {
            let endpoint = Endpoint::new(plan, id, references)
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
        Ok(Self { client, endpoints })
    }

    /// Makes one attempt at a request, within the provider's timeouts.
    pub async fn send(
        &self,
        model: &ModelId,
        body: Bytes,
        deltas: Option<DeltaSink<'_>>,
    ) -> Result<Reply, Fault> {
        let Some(endpoint) = self.endpoints.get(model) else {
            return Err(Fault::permanent(FailureKind::Unsupported, "this run cannot reach it"));
        };
        let limit = duration(endpoint.timeouts.total_ms);
        timeout(limit, self.exchange(endpoint, body, deltas)).await.unwrap_or_else(|_| {
            let message = format!("the request took longer than {limit:?}");
            Err(Fault::transient(FailureKind::Timeout, message))
        })
    }

    async fn exchange(
        &self,
        endpoint: &Endpoint,
        body: Bytes,
        deltas: Option<DeltaSink<'_>>,
    ) -> Result<Reply, Fault> {
        let request =
            self.client.post(endpoint.url.clone()).headers(endpoint.headers.clone()).body(body);
        let limit = duration(endpoint.timeouts.header_ms);
        let response = match timeout(limit, request.send()).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => {
                let host = &endpoint.url[url::Position::BeforeHost..url::Position::AfterPort];
                let message = format!("{host}: {}", describe(error));
                return Err(Fault::transient(FailureKind::Network, message));
            }
            Err(_) => {
                let message = format!("no response within {limit:?}");
                return Err(Fault::transient(FailureKind::Timeout, message));
            }
        };
        let idle = duration(endpoint.timeouts.idle_ms);
        if !response.status().is_success() {
            return Err(rejection(response, idle.min(MAX_ERROR_WAIT)).await);
        }
        let body = response.bytes_stream().map_err(|error| Fault::broken_stream(&describe(error)));
        stream::read(endpoint.api, body, idle, deltas).await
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

async fn rejection(mut response: Response, max_wait: Duration) -> Fault {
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
    Fault::from_response(status.as_u16(), response.headers(), &body)
}
