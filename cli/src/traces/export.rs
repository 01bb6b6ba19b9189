//! Sends spans to the collector in batches: <https://opentelemetry.io/docs/specs/otlp/>.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io, iter};

use prost::Message;
use reqwest::header::{CONTENT_TYPE, TE};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Client, Identity, StatusCode};
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::otlp::{ExportRequest, Span};
use super::settings::{Collector, Protocol};

/// gRPC servers take 4 MiB.
const MAX_BATCH_BYTES: usize = 1 << 20;
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
const GRPC_UNAVAILABLE: u8 = 14;

#[derive(Debug, thiserror::Error)]
pub(super) enum ExportError {
    #[error("cannot read `{}`: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{}", cause(.0))]
    Request(#[from] reqwest::Error),
    #[error("it answers HTTP {0}")]
    Http(StatusCode),
    #[error("it answers with gRPC status {0}")]
    Grpc(u8),
}

/// The outer errors would name the address, which may hold a key.
fn cause(error: &reqwest::Error) -> String {
    let innermost = iter::successors(error.source(), |error| (*error).source()).last();
    innermost.map_or("the request failed".to_owned(), ToString::to_string)
}

impl ExportError {
    /// After a timeout the spans may have arrived, and a second copy would count their cost twice.
    fn may_pass(&self) -> bool {
        match self {
            Self::File { .. } => false,
            Self::Request(error) => error.is_connect(),
            Self::Http(status) => matches!(status.as_u16(), 429 | 502..=504),
            Self::Grpc(status) => *status == GRPC_UNAVAILABLE,
        }
    }
}

/// Returns once `spans` is closed and empty. After `has_ended`, no batch waits to fill.
pub(super) async fn export(
    collector: &Collector,
    mut spans: Receiver<Span>,
    has_ended: &CancellationToken,
    report: impl Fn(ExportError),
) {
    let client = match client(collector) {
        Ok(client) => client,
        Err(error) => return report(error),
    };
    while let Some(first) = spans.recv().await {
        if spans.len() + 1 < collector.max_batch {
            let _ = timeout(collector.delay, has_ended.cancelled()).await;
        }
        let (mut bytes, mut batch) = (first.encoded_len(), vec![first]);
        while batch.len() < collector.max_batch
            && bytes < MAX_BATCH_BYTES
            && let Ok(span) = spans.try_recv()
        {
            bytes += span.encoded_len();
            batch.push(span);
        }
        let request = ExportRequest::new(collector.resource.clone(), batch);
        if let Err(error) = send(&client, collector, &request).await {
            report(error);
        }
    }
}

fn client(collector: &Collector) -> Result<Client, ExportError> {
    let read = |path: &Path| {
        fs::read(path).map_err(|source| ExportError::File { path: path.into(), source })
    };
    // The headers hold a key, which must not follow a redirect.
    let mut builder = Client::builder()
        .user_agent(concat!("zuno/", env!("CARGO_PKG_VERSION")))
        .default_headers(collector.headers.clone())
        .timeout(collector.timeout)
        .redirect(Policy::none());
    if collector.protocol == Protocol::Grpc {
        builder = builder.http2_prior_knowledge();
    }
    if let Some(path) = &collector.certificate {
        builder = builder.tls_certs_only(Certificate::from_pem_bundle(&read(path)?)?);
    } else if collector.url.scheme() == "http" {
        // Loading the system's certificates takes longer than a short run.
        builder = builder.tls_certs_only([]);
    }
    if !collector.identity.is_empty() {
        let parts: Result<Vec<_>, _> = collector.identity.iter().map(|path| read(path)).collect();
        builder = builder.identity(Identity::from_pem(&parts?.join(&b'\n'))?);
    }
    Ok(builder.build()?)
}

async fn send(
    client: &Client,
    collector: &Collector,
    request: &ExportRequest,
) -> Result<(), ExportError> {
    for wait in RETRY_WAITS {
        match attempt(client, collector, request).await {
            Err(error) if error.may_pass() => sleep(wait).await,
            ended => return ended,
        }
    }
    attempt(client, collector, request).await
}

async fn attempt(
    client: &Client,
    collector: &Collector,
    request: &ExportRequest,
) -> Result<(), ExportError> {
    let post = client.post(collector.url.clone());
    let (post, media_type, body) = match collector.protocol {
        Protocol::Protobuf => (post, "application/x-protobuf", request.encode_to_vec()),
        Protocol::Json => {
            (post, "application/json", serde_json::to_vec(request).unwrap_or_default())
        }
        Protocol::Grpc => {
            // A message follows a flag for compression and its length.
            let length = (request.encoded_len() as u32).to_be_bytes();
            let body = [&[0][..], &length, &request.encode_to_vec()].concat();
            (post.header(TE, "trailers"), "application/grpc", body)
        }
    };
    let response = post.header(CONTENT_TYPE, media_type).body(body).send().await?;
    if !response.status().is_success() {
        return Err(ExportError::Http(response.status()));
    }
    // A gRPC server that refuses a call sends no message, and has its status among the headers.
    let status = response.headers().get("grpc-status");
    match status.and_then(|status| status.to_str().ok()?.parse().ok()) {
        None | Some(0) => Ok(()),
        Some(status) => Err(ExportError::Grpc(status)),
    }
}
