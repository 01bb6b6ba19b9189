//! Fetches one file, for the model catalog.

use std::time::Duration;

use reqwest::Response;
use reqwest::redirect::Policy;

use crate::provider::{client_builder, describe};

pub async fn download(url: &str, most_bytes: usize) -> Result<Vec<u8>, String> {
    let client = client_builder().redirect(Policy::default()).timeout(Duration::from_secs(60));
    let response = client.build().map_err(describe)?.get(url).send().await.map_err(describe)?;
    body_within(response.error_for_status().map_err(describe)?, most_bytes).await
}

pub(crate) async fn body_within(
    mut response: Response,
    most_bytes: usize,
) -> Result<Vec<u8>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > most_bytes {
            return Err(format!(
                "the response is larger than the limit of {} MiB",
                most_bytes >> 20
            ));
        }
    }
    Ok(body)
}
