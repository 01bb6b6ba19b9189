//! A model's prices as written.

use derive_fields::Fields;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Bounded;

/// A model's prices in US dollars.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct Cost {
    /// The price of a million prompt tokens.
    #[schemars(range(min = 0, max = 1_000_000))]
    #[untrusted(Fixed)]
    pub input: Option<f64>,
    /// The price of a million output tokens.
    #[schemars(range(min = 0, max = 1_000_000))]
    #[untrusted(Fixed)]
    pub output: Option<f64>,
    /// The price of a million reasoning tokens. Default: `output`.
    #[schemars(range(min = 0, max = 1_000_000))]
    #[untrusted(Fixed)]
    pub reasoning: Option<f64>,
    /// The price of a million tokens read from the prompt cache. Default: `input`.
    #[schemars(range(min = 0, max = 1_000_000))]
    #[untrusted(Fixed)]
    pub cache_read: Option<f64>,
    /// The price of a million tokens written to the prompt cache. Default: `input`.
    #[schemars(range(min = 0, max = 1_000_000))]
    #[untrusted(Fixed)]
    pub cache_write: Option<f64>,
    /// The prices of a request with more than 200,000 prompt tokens.
    #[untrusted(Fixed)]
    pub context_over_200k: Option<Box<Cost>>,
    /// The prices of requests with longer prompts, each with a `tier`. They win over
    /// `context_over_200k`.
    #[untrusted(Fixed)]
    pub tiers: Option<Vec<Cost>>,
    /// In an entry of `tiers`: the prompts that its prices are for.
    #[untrusted(Fixed)]
    pub tier: Option<TierSize>,
}

/// The prompts that a tier of prices is for.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[non_exhaustive]
pub struct TierSize {
    /// The prompt has more tokens than this.
    #[untrusted(Fixed)]
    pub size: Option<Bounded<0>>,
    /// What `size` measures. Only `context`, the default, is understood.
    #[serde(rename = "type")]
    #[untrusted(Fixed)]
    pub kind: Option<String>,
}
