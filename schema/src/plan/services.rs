//! Frozen language servers and web search.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Bounded;
use crate::config::SearchProvider;
use crate::json::Object;
use crate::template::Template;

/// A program that answers the `lsp` tool. It is started when it is first needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct LanguageServer {
    /// The program and its arguments.
    pub command: Vec<Template>,
    /// The endings of the files that it serves, without the dot.
    pub extensions: BTreeSet<String>,
    /// Variables that are set for it.
    pub environment: BTreeMap<String, Template>,
    /// Its `initializationOptions`.
    pub initialization: Option<Object>,
}

/// The service that answers the `web_search` tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WebSearch {
    /// Whose protocol it speaks.
    pub provider: SearchProvider,
    /// Its address.
    pub url: Template,
    /// Its key. Exa also answers without one.
    pub credential: Template,
    /// The most queries in one call.
    pub max_queries: Bounded<1, 64>,
    /// The most results of one call.
    pub max_results: Bounded<1, 100>,
    /// Milliseconds for each query.
    pub timeout_ms: Bounded<1>,
}

impl WebSearch {
    /// The provider's own service, with the default limits.
    pub fn of(provider: SearchProvider) -> Self {
        let (url, credential) = match provider {
            SearchProvider::Exa => ("https://mcp.exa.ai/mcp", "{env:EXA_API_KEY}"),
            SearchProvider::Parallel => {
                ("https://search.parallel.ai/mcp", "{env:PARALLEL_API_KEY}")
            }
        };
        Self {
            provider,
            url: Template(url.to_owned()),
            credential: Template(credential.to_owned()),
            max_queries: Bounded::nearest(4),
            max_results: Bounded::nearest(8),
            timeout_ms: Bounded::nearest(25_000),
        }
    }
}
