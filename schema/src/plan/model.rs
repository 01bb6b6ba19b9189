//! Frozen providers, models and routes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::dialect::{Api, Dialect};
use crate::config::Modality;
use crate::json::Object;
use crate::template::Template;
use crate::{Bounded, ModelId, ProviderId};

/// A model, and the exact fields that each request to it carries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// A key of the plan's `models`.
    pub model: ModelId,
    /// The level or variant that `parameters` implement.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// Merged into the request body.
    pub parameters: Object,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reasoning {
            Some(reasoning) => write!(f, "{} ({reasoning})", self.model),
            None => write!(f, "{}", self.model),
        }
    }
}

/// A route, and those to try in order when it is out of retries or quota.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Routing {
    /// The first choice.
    #[serde(flatten)]
    pub route: Route,
    /// The routes to try next, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<Route>,
}

impl Routing {
    /// The first choice, then the fallbacks.
    pub fn all(&self) -> impl Iterator<Item = &Route> {
        std::iter::once(&self.route).chain(&self.fallback)
    }
}

impl From<Route> for Routing {
    fn from(route: Route) -> Self {
        Self { route, fallback: Vec::new() }
    }
}

/// What all models of one provider share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    /// The first that can be filled in is used. Empty: the provider needs none.
    pub credentials: Vec<Template>,
    /// A program and its arguments. If there is one, what it prints is the credential.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub credential_command: Vec<Template>,
    /// Whether the key that `auth.json` holds for this provider comes before `credentials`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stored_credential: bool,
    /// The most requests in flight at once.
    pub concurrency: Option<Bounded<1, 4096>>,
    /// The most requests that begin in any minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests_per_minute: Option<Bounded<1>>,
    /// The most input and output tokens of the requests that begin in any minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens_per_minute: Option<Bounded<1>>,
    /// How long a request may take.
    pub timeouts: Timeouts,
    /// How a failed request is retried.
    pub retry: Retry,
}

/// Limits on one request, in milliseconds. `null` means no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeouts {
    /// Until the response starts.
    pub header_ms: Option<Bounded<1>>,
    /// Without progress in the stream.
    pub idle_ms: Option<Bounded<1>>,
    /// For the whole request.
    pub total_ms: Option<Bounded<1>>,
}

/// How a failed request is retried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    /// Attempts for one request, the first included.
    pub max_attempts: Bounded<1, 100>,
    /// The first wait, which then doubles.
    pub initial_delay_ms: Bounded<0>,
    /// The longest wait that doubling reaches.
    pub max_delay_ms: Bounded<0>,
    /// How much each wait varies at random.
    pub jitter_percent: Bounded<0, 100>,
    /// How long after its first failure a request may still be retried.
    pub recovery_window_ms: Bounded<0>,
}

/// A model: how it is reached, and what it can do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    /// A key of the plan's `providers`.
    pub provider: ProviderId,
    /// The protocol of its requests.
    pub api: Api,
    /// How its server speaks that protocol.
    pub dialect: Dialect,
    /// The address that the API's paths are added to.
    pub base_url: Template,
    /// The id that the provider knows the model by.
    pub wire_id: String,
    /// Extra HTTP headers, by lowercase name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Template>,
    /// The most prompt tokens, if known.
    pub context: Option<Bounded<1>>,
    /// The kinds of content that a prompt may hold.
    pub inputs: BTreeSet<Modality>,
    /// Whether requests carry tools.
    pub tool_call: bool,
    /// When a request may carry an output schema.
    pub structured_output: StructuredOutput,
    /// Whether requests carry a `prompt_cache_key`.
    pub cache_key: bool,
    /// Absent when the price is unknown.
    pub price: Option<Price>,
    /// The tokens that skills may take.
    pub skill_budget: SkillBudget,
}

/// When a request may carry an output schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StructuredOutput {
    /// In no request.
    Never,
    /// Only in a request that offers no tools.
    WithoutTools,
    /// In any request.
    Always,
}

/// What a model costs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    /// The usual rates.
    #[serde(flatten)]
    pub rates: Rates,
    /// For a request with more than 200,000 prompt tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_200k: Option<Rates>,
    /// Other rates for longer prompts, shortest first. They win over `over_200k`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Tier>,
}

impl Price {
    /// The rates of a request with this many prompt tokens.
    pub fn rates_for(&self, input_tokens: u64) -> &Rates {
        if let Some(tier) = self.tiers.iter().rfind(|tier| input_tokens > tier.above) {
            return &tier.rates;
        }
        match &self.over_200k {
            Some(rates) if input_tokens > 200_000 => rates,
            _ => &self.rates,
        }
    }
}

/// The rates of a request with a long prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tier {
    /// The prompt has more tokens than this.
    pub above: u64,
    /// The rates of the whole request.
    #[serde(flatten)]
    pub rates: Rates,
}

impl Tier {
    /// `rates` for a prompt of more than `above` tokens.
    pub fn new(above: u64, rates: Rates) -> Self {
        Self { above, rates }
    }
}

/// US dollars per million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rates {
    /// For prompt tokens.
    pub input: f64,
    /// For output tokens.
    pub output: f64,
    /// For the output tokens that are reasoning, if they cost something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<f64>,
    /// For tokens read from the prompt cache.
    pub cache_read: f64,
    /// For tokens written to the prompt cache.
    pub cache_write: f64,
}

/// The tokens that skills may take from this model's context.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkillBudget {
    /// For the list of skills in the prompt.
    pub index_tokens: u64,
    /// For the bodies of loaded skills.
    pub loaded_tokens: u64,
}
