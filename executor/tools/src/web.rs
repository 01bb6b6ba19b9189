//! The HTTP client of `webfetch`, of remote MCP servers, and of the model catalog.

use std::error::Error;
use std::net::{IpAddr, Ipv4Addr};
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

/// Whether an address is on the internet, and not on this machine or the network around it.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let [a, b, c, _] = v4.octets();
            let is_shared = a == 100 && (64..128).contains(&b);
            let is_reserved =
                a == 0 || a >= 224 || (a, b, c) == (192, 0, 0) || (a == 198 && b & 0xfe == 18);
            !(v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_shared || is_reserved)
        }
        IpAddr::V6(v6) => match v6.segments() {
            // NAT64 and 6to4 carry an IPv4 address inside.
            [0x64, 0xff9b, .., high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::is_public;

    #[test]
    fn only_public_addresses_pass() {
        let private = "127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0 \
                       224.0.0.1 :: ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:7f00:1::";
        for address in private.split_whitespace() {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        for address in ["93.184.216.34", "172.32.0.1", "2606:4700::1111", "::ffff:8.8.8.8"] {
            assert!(is_public(address.parse().unwrap()), "{address}");
        }
    }
}
