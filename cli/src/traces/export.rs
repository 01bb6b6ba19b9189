//! Sends spans to the collector in batches: <https://opentelemetry.io/docs/specs/otlp/>.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, iter};

use http_body_util::{BodyExt, Limited};
use prost::Message;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER, TE};
use reqwest::redirect::Policy;
use reqwest::{Body, Certificate, Client, Identity, Response, StatusCode};
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};
use zuno_tools::files;

use super::otlp::{ExportRequest, ExportResponse, Span};
use super::settings::{Collector, Protocol};

/// gRPC servers take 4 MiB.
const MAX_BATCH_BYTES: usize = 1 << 20;
const MAX_ANSWER_BYTES: usize = 64 << 10;
const MAX_PEM_BYTES: u64 = 16 << 20;
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(100), Duration::from_millis(400)];
const MAX_RETRY_WAIT: Duration = Duration::from_secs(30);
const GRPC_UNAVAILABLE: u8 = 14;
/// A flag for compression, and the length of the message that follows.
const GRPC_PREFIX_BYTES: usize = 5;

#[derive(Debug, thiserror::Error)]
pub(super) enum ExportError {
    #[error("cannot read `{}`: {source}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("{}", cause(.0))]
    Request(#[from] reqwest::Error),
    #[error("`{}` holds no certificate in PEM", .0.display())]
    NoCertificate(PathBuf),
    #[error("it answers HTTP {status}")]
    Http { status: StatusCode, retry_after: Duration },
    #[error("it answers with gRPC status {0}")]
    Grpc(u8),
    #[error("its answer is cut short or too long")]
    Answer,
    #[error("it rejects {0} of them")]
    Rejected(i64),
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
            Self::File { .. } | Self::NoCertificate(_) | Self::Answer | Self::Rejected(_) => false,
            Self::Request(error) => error.is_connect(),
            Self::Http { status, .. } => matches!(status.as_u16(), 429 | 502..=504),
            Self::Grpc(status) => *status == GRPC_UNAVAILABLE,
        }
    }

    /// How long the collector asks to be left alone.
    fn wait(&self) -> Duration {
        match self {
            Self::Http { retry_after, .. } => MAX_RETRY_WAIT.min(*retry_after),
            _ => Duration::ZERO,
        }
    }
}

/// Returns once `spans` is closed and empty.
pub(super) async fn export(
    collector: &Collector,
    mut spans: Receiver<Span>,
    report: impl Fn(ExportError),
) {
    let client = match client(collector) {
        Ok(client) => client,
        Err(error) => return report(error),
    };
    while let Some(first) = spans.recv().await {
        let (mut bytes, mut batch) = (first.encoded_len(), vec![first]);
        let fill = async {
            while batch.len() < collector.max_batch
                && bytes < MAX_BATCH_BYTES
                && let Some(span) = spans.recv().await
            {
                bytes += span.encoded_len();
                batch.push(span);
            }
        };
        let _ = timeout(collector.delay, fill).await;
        let request = ExportRequest::new(collector.resource.clone(), batch);
        if let Err(error) = send(&client, collector, &request).await {
            report(error);
        }
    }
}

fn client(collector: &Collector) -> Result<Client, ExportError> {
    let read = |path: &Path| {
        files::read(path, MAX_PEM_BYTES)
            .map_err(|source| ExportError::File { path: path.into(), source })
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
        let trusted = Certificate::from_pem_bundle(&read(path)?)?;
        if trusted.is_empty() {
            return Err(ExportError::NoCertificate(path.clone()));
        }
        builder = builder.tls_certs_only(trusted);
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
            Err(error) if error.may_pass() => sleep(wait.max(error.wait())).await,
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
            let length = (request.encoded_len() as u32).to_be_bytes();
            let body = [&[0][..], &length, &request.encode_to_vec()].concat();
            (post.header(TE, "trailers"), "application/grpc", body)
        }
    };
    let response = post.header(CONTENT_TYPE, media_type).body(body).send().await?;
    check(response, collector.protocol).await
}

/// Fails unless the collector has taken every span.
async fn check(response: Response, protocol: Protocol) -> Result<(), ExportError> {
    let (status, headers) = (response.status(), response.headers().clone());
    if !status.is_success() {
        let seconds = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let retry_after = Duration::from_secs(seconds.unwrap_or(0));
        return Err(ExportError::Http { status, retry_after });
    }
    let answer = Limited::new(Body::from(response), MAX_ANSWER_BYTES).collect().await;
    let answer = answer.map_err(|_| ExportError::Answer)?;
    // A gRPC answer that has no message has no trailers either.
    let status = answer.trailers().unwrap_or(&headers).get("grpc-status");
    if let Some(status @ 1..) = status.and_then(|status| status.to_str().ok()?.parse().ok()) {
        return Err(ExportError::Grpc(status));
    }
    let bytes = answer.to_bytes();
    let rejected = match protocol {
        Protocol::Protobuf => ExportResponse::rejected_in_protobuf(&bytes),
        Protocol::Json => ExportResponse::rejected_in_json(&bytes),
        Protocol::Grpc => {
            bytes.get(GRPC_PREFIX_BYTES..).and_then(ExportResponse::rejected_in_protobuf)
        }
    };
    match rejected {
        Some(count @ 1..) => Err(ExportError::Rejected(count)),
        _ => Ok(()),
    }
}
