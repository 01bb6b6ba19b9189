//! Sends a request to a real provider.

use std::collections::HashMap;
use std::error::Error;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response, Url};
use tokio::time::timeout;
use zuno_schema::event::FailureKind;
use zuno_schema::plan::{Api, Model, Route, Timeouts};
use zuno_schema::{Bounded, ModelId};

use super::{Backend, Fault, Reply, messages, stream};

const LARGEST_ERROR: usize = 64 << 10;
const FOREVER: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

/// A model with its address and headers filled in.
pub(crate) struct Endpoint {
    api: Api,
    url: Url,
    headers: HeaderMap,
    timeouts: Timeouts,
}

impl Endpoint {
    /// The error says what is wrong without quoting it, since it may be a credential.
    pub(crate) fn new(
        model: &Model,
        timeouts: &Timeouts,
        base_url: &str,
        credential: Option<&str>,
        own_headers: Vec<(&str, String)>,
    ) -> Result<Self, String> {
        let url = Url::parse(&super::url(base_url, model)).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut pairs = vec![
            ("content-type", "application/json".to_owned()),
            ("accept", "text/event-stream".to_owned()),
        ];
        if model.api == Api::Messages {
            pairs.push(("anthropic-version", messages::VERSION.to_owned()));
        }
        // Anthropic refuses a request that carries both kinds of credential.
        let signs_itself = own_headers.iter().any(|(name, _)| *name == header::AUTHORIZATION);
        pairs.extend(credential.filter(|_| !signs_itself).map(|key| match model.api {
            Api::Chat | Api::Responses => ("authorization", format!("Bearer {key}")),
            Api::Messages => ("x-api-key", key.to_owned()),
            Api::Gemini => ("x-goog-api-key", key.to_owned()),
        }));
        let mut headers = HeaderMap::new();
        for (name, value) in pairs.into_iter().chain(own_headers) {
            let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
            let (name, mut value) =
                parsed.ok_or_else(|| format!("header `{name}` is not valid in HTTP"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let url = url.ok_or("its address is not an http or https URL")?;
        Ok(Self { api: model.api, url, headers, timeouts: timeouts.clone() })
    }
}

/// A client that honours the proxy and CA settings of the environment, and never lets a
/// credential follow a redirect to another origin.
pub(crate) fn client_builder() -> ClientBuilder {
    let same_origin = Policy::custom(|attempt| {
        let stays = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        if stays && attempt.previous().len() < 5 { attempt.follow() } else { attempt.stop() }
    });
    Client::builder()
        .user_agent(concat!("zuno/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(30))
        .redirect(same_origin)
}

/// The error and its causes, without the address, which may hold a credential.
pub(crate) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}

pub(crate) struct Http {
    client: Client,
    endpoints: HashMap<ModelId, Endpoint>,
}

impl Http {
    pub(crate) fn new(endpoints: HashMap<ModelId, Endpoint>) -> Result<Self, String> {
        let mut builder = client_builder();
        // Loading the system's certificates takes longer than a short local run.
        let is_local = |url: &Url| {
            url.scheme() == "http"
                && matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
        };
        if endpoints.values().all(|endpoint| is_local(&endpoint.url)) {
            builder = builder.tls_certs_only([]);
        }
        Ok(Self { client: builder.build().map_err(describe)?, endpoints })
    }

    async fn exchange(&self, endpoint: &Endpoint, body: Vec<u8>) -> Result<Reply, Fault> {
        let request =
            self.client.post(endpoint.url.clone()).headers(endpoint.headers.clone()).body(body);
        let (header_limit, idle_limit) =
            (limit(endpoint.timeouts.header_ms), limit(endpoint.timeouts.idle_ms));
        let host = &endpoint.url[url::Position::BeforeHost..url::Position::AfterPort];
        let response = timeout(header_limit, request.send())
            .await
            .map_err(|_| {
                Fault::passing(FailureKind::Timeout, format!("no response within {header_limit:?}"))
            })?
            .map_err(|error| {
                Fault::passing(FailureKind::Network, format!("{host}: {}", describe(error)))
            })?;
        if !response.status().is_success() {
            return Err(rejection(response, idle_limit).await);
        }
        stream::read(endpoint.api, response.bytes_stream().map_err(describe), idle_limit).await
    }
}

impl Backend for Http {
    fn send<'a>(
        &'a self,
        route: &'a Route,
        body: Vec<u8>,
    ) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        async move {
            let endpoint = self.endpoints.get(&route.model);
            let endpoint = endpoint.ok_or_else(|| {
                Fault::lasting(FailureKind::Unsupported, "this run cannot reach it")
            })?;
            let total = limit(endpoint.timeouts.total_ms);
            let late = |_| {
                Fault::passing(
                    FailureKind::Timeout,
                    format!("the request took longer than {total:?}"),
                )
            };
            timeout(total, self.exchange(endpoint, body)).await.map_err(late)?
        }
        .boxed_local()
    }
}

fn limit(millis: Option<Bounded<1>>) -> Duration {
    millis.map_or(FOREVER, |millis| Duration::from_millis(millis.get()))
}

async fn rejection(mut response: Response, patience: Duration) -> Fault {
    let status = response.status();
    let mut body = Vec::new();
    let read = async {
        while let Ok(Some(chunk)) = response.chunk().await
            && body.len() < LARGEST_ERROR
        {
            body.extend_from_slice(&chunk);
        }
    };
    // The status is enough to act on, even if the body never ends.
    let _ = timeout(patience.min(Duration::from_secs(10)), read).await;
    if status.is_redirection() {
        body = b"a redirect to another host is not followed".to_vec();
    } else if body.is_empty() {
        body = status.canonical_reason().unwrap_or_default().into();
    }
    Fault::from_response(status.as_u16(), response.headers(), &body)
}
