//! The HTTP client of `webfetch`, of remote MCP servers, and of the model catalog.

use std::error::Error;
use std::time::Duration;

use reqwest::redirect::Policy;
use reqwest::{Client, ClientBuilder, Response};

/// Why a response did not arrive whole.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FetchError {
    /// The request failed, with these causes. They leave out the address, which may hold a
    /// credential.
    #[error("{0}")]
    Request(String),
    /// The body has more than this many bytes.
    #[error("the response is larger than the limit of {} MiB", .0 >> 20)]
    TooLarge(usize),
}

impl From<reqwest::Error> for FetchError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let mut causes = error.to_string();
        let mut next = error.source();
        while let Some(cause) = next {
            causes += &format!(": {cause}");
            next = cause.source();
        }
        Self::Request(causes)
    }
}

/// Fetches one file of at most `max_bytes`, following redirects.
pub async fn download(url: &str, max_bytes: usize) -> Result<Vec<u8>, FetchError> {
    let client = client(Policy::default()).timeout(Duration::from_secs(60)).build()?;
    body_within(client.get(url).send().await?.error_for_status()?, max_bytes).await
}

/// Building it reads the system's certificates, which blocks.
pub(crate) fn client(redirects: Policy) -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("zuno/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(30))
        .redirect(redirects)
}

pub(crate) async fn body_within(
    mut response: Response,
    max_bytes: usize,
) -> Result<Vec<u8>, FetchError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > max_bytes {
            return Err(FetchError::TooLarge(max_bytes));
        }
    }
    Ok(body)
}
