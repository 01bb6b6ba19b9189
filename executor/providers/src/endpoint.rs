//! A model with its address, headers and credential filled in.

use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use zuno_schema::ModelId;
use zuno_schema::plan::{Api, Plan, Timeouts};

use crate::codec::messages;
use crate::credentials::{Missing, References};
use crate::request;

pub(crate) struct Endpoint {
    pub api: Api,
    pub url: Url,
    pub headers: HeaderMap,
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
}

impl Endpoint {
    /// `id` must be a model of `plan`.
    pub(crate) fn new(
        plan: &Plan,
        id: &ModelId,
        references: References<'_>,
    ) -> Result<Self, EndpointError> {
        let model = &plan.models[id];
        let provider = &plan.providers[&model.provider];
        let mut pairs = vec![
            ("content-type", "application/json".to_owned()),
            ("accept", "text/event-stream".to_owned()),
        ];
        if model.api == Api::Messages {
            pairs.push(("anthropic-version", messages::VERSION.to_owned()));
        }
        // Anthropic refuses a request that carries both kinds of credential.
        if let Some(key) = references.fill_first(&provider.credentials)?
            && !model.headers.keys().any(|name| *name == AUTHORIZATION.as_str())
        {
            pairs.push(match model.api {
                Api::Chat | Api::Responses => ("authorization", format!("Bearer {key}")),
                Api::Messages => ("x-api-key", key),
                Api::Gemini => ("x-goog-api-key", key),
            });
        }
        for (name, value) in &model.headers {
            pairs.push((name, references.fill(value)?));
        }

        let mut headers = HeaderMap::new();
        for (name, value) in pairs {
            let (Ok(key), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(EndpointError::Header(name.to_owned()));
            };
            value.set_sensitive(true);
            headers.insert(key, value);
        }
        let url = Url::parse(&request::url(&references.fill(&model.base_url)?, model));
        match url {
            Ok(url) if matches!(url.scheme(), "http" | "https") => {
                Ok(Self { api: model.api, url, headers, timeouts: provider.timeouts.clone() })
            }
            _ => Err(EndpointError::Address),
        }
    }

    /// Whether a request to it stays on this machine and needs no certificate.
    pub(crate) fn is_plain_loopback(&self) -> bool {
        self.url.scheme() == "http"
            && matches!(self.url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
    }
}
