//! The services behind the `lsp` and `web_search` tools.

use derive_fields::Fields;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Bounded;
use crate::json::Object;

/// Every language server that zuno knows or none, or some servers by their ids.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
#[non_exhaustive]
pub enum LspSetting {
    /// Whether every known server is used.
    Known(bool),
    /// The servers to use.
    Servers(IndexMap<String, LanguageServer>),
}

/// A language server. One that zuno knows by its id needs no key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LanguageServer {
    /// The program and its arguments.
    #[untrusted(Program)]
    pub command: Option<Vec<String>>,
    /// The endings of the files that it serves, such as `.rs`.
    #[untrusted(Program)]
    pub extensions: Option<Vec<String>>,
    /// `true` switches the server off, even one from a lower layer.
    #[untrusted(Keeps(true))]
    pub disabled: Option<bool>,
    /// Variables for the program.
    #[untrusted(Program)]
    pub env: Option<IndexMap<String, String>>,
    /// Its `initializationOptions`.
    #[untrusted(Program)]
    pub initialization: Option<Object>,
}

/// A hosted search service.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct WebSearch {
    /// Whether agents get the tool. Default: true if `provider` is set.
    #[untrusted(Keeps(false))]
    pub enabled: Option<bool>,
    /// Who is asked. Default: `exa`.
    #[untrusted(Fixed)]
    pub provider: Option<SearchProvider>,
    /// Another address for that service, such as a gateway's.
    #[untrusted(Service)]
    pub url: Option<String>,
    /// The most queries in one call. Default: 4.
    #[untrusted(Ceiling)]
    pub max_queries: Option<Bounded<1, 64>>,
    /// The most results of one call. Default: 8.
    #[untrusted(Ceiling)]
    pub max_results: Option<Bounded<1, 100>>,
    /// Milliseconds for each query. Default: 25000.
    #[untrusted(Free)]
    pub timeout_ms: Option<Bounded<1>>,
}

/// `exa` takes `EXA_API_KEY` if that is set, and `parallel` needs `PARALLEL_API_KEY`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SearchProvider {
    /// Exa.
    #[default]
    Exa,
    /// Parallel.
    Parallel,
}
