//! A model with its address and headers filled in, and the source of its credential.

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use zuno_schema::plan::{Api, Dialect, Model, Timeouts};

use crate::address;
use crate::codec::messages;
use crate::credentials::{CommandError, Kind, Missing, References, Source};

pub(crate) struct Endpoint {
    pub api: Api,
    pub dialect: Dialect,
    pub url: Url,
    /// The host and port of the proxy that requests go through.
    pub proxy: Option<String>,
    /// Those with a fixed value, a key included.
    headers: HeaderMap,
    pub credential: Kind,
    pub timeouts: Timeouts,
}

/// Why a model cannot be called. No variant quotes a value, since it may be a credential.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum EndpointError {
    /// A variable or a file is not there.
    #[error("it needs {0}")]
    Missing(#[from] Missing),
    /// The header of this name cannot be sent.
    #[error("header `{0}` is not valid in HTTP")]
    Header(String),
    /// The base address does not parse.
    #[error("its address is not an http or https URL")]
    Address,
    /// The command that prints its credential failed.
    #[error(transparent)]
    Command(#[from] CommandError),
}

impl Endpoint {
    pub(crate) fn new(
        model: &Model,
        timeouts: &Timeouts,
        Source(mut credential): Source,
        references: References<'_>,
    ) -> Result<Self, EndpointError> {
        let mut headers = HeaderMap::new();
        insert(&mut headers, "content-type", "application/json")?;
        insert(&mut headers, "accept", "text/event-stream")?;
        if model.api == Api::Messages {
            insert(&mut headers, "anthropic-version", messages::VERSION)?;
        }
        // Some servers refuse a request that carries two kinds of credential.
        let dialect = model.dialect.clone();
        if model.headers.contains_key(AUTHORIZATION.as_str()) && !dialect.forwards_authorization {
            credential = Kind::NotNeeded;
        }
        if let Kind::Key(key) | Kind::Stored(key) = &credential {
            let is_jwt = key.expose_secret().starts_with("eyJ");
            let header = if is_jwt { &dialect.token_header } else { &dialect.key_header };
            insert_credential(&mut headers, header, key)?;
        }
        for (name, value) in &model.headers {
            insert(&mut headers, name, &references.fill(value)?)?;
        }

        let url = Url::parse(&address::url(&references.fill(&model.base_url)?, model));
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or(EndpointError::Address)?;
        let timeouts = timeouts.clone();
        Ok(Self {
            api: model.api,
            dialect,
            proxy: proxy_of(&url),
            url,
            headers,
            credential,
            timeouts,
        })
    }

    /// The headers of one request. `token` is what its command printed, if it has one.
    pub(crate) fn headers(&self, token: Option<&SecretString>) -> Result<HeaderMap, EndpointError> {
        let mut headers = self.headers.clone();
        if let Some(token) = token {
            insert_credential(&mut headers, &self.dialect.token_header, token)?;
        }
        Ok(headers)
    }

    /// Whether a request to it stays on this machine and needs no certificate.
    pub(crate) fn is_plain_loopback(&self) -> bool {
        self.url.scheme() == "http"
            && matches!(self.url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    }
}

fn insert(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), EndpointError> {
    let (Ok(key), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
    else {
        return Err(EndpointError::Header(name.to_owned()));
    };
    value.set_sensitive(true);
    headers.insert(key, value);
    Ok(())
}

fn insert_credential(
    headers: &mut HeaderMap,
    header: &str,
    credential: &SecretString,
) -> Result<(), EndpointError> {
    let (name, value) = header.split_once(": ").unwrap_or((header, "{key}"));
    insert(headers, name, &value.replace("{key}", credential.expose_secret()))
}

/// The host and port of the proxy for `url`, found as `reqwest` finds it. The matcher keeps a
/// password out of the URI.
fn proxy_of(url: &Url) -> Option<String> {
    let proxy = Matcher::from_env().intercept(&url.as_str().parse().ok()?)?;
    Some(proxy.uri().authority()?.to_string())
}
