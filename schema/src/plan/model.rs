//! Frozen providers, models and routes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::config::Modality;
use crate::json::Object;
use crate::template::Template;
use crate::{Bounded, ModelId, ProviderId};

/// A model, and the exact fields that each request to it carries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Route {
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
    #[serde(flatten)]
    pub route: Route,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<Route>,
}

impl Routing {
    pub fn all(&self) -> impl Iterator<Item = &Route> {
        std::iter::once(&self.route).chain(&self.fallback)
    }
}

impl From<Route> for Routing {
    fn from(route: Route) -> Self {
        Self { route, fallback: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provider {
    /// The first that can be filled in is used. Empty: the provider needs none.
    pub credentials: Vec<Template>,
    /// The most requests in flight at once.
    pub concurrency: Option<Bounded<1, 4096>>,
    pub timeouts: Timeouts,
    pub retry: Retry,
}

/// `null` means no limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timeouts {
    pub header_ms: Option<Bounded<1>>,
    pub idle_ms: Option<Bounded<1>>,
    pub total_ms: Option<Bounded<1>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Retry {
    pub max_attempts: Bounded<1, 100>,
    pub initial_delay_ms: Bounded<0>,
    pub max_delay_ms: Bounded<0>,
    pub jitter_percent: Bounded<0, 100>,
    pub recovery_window_ms: Bounded<0>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub provider: ProviderId,
    pub api: Api,
    pub base_url: Template,
    /// The id that the provider knows the model by.
    pub wire_id: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, Template>,
    /// The most prompt tokens, if known.
    pub context: Option<Bounded<1>>,
    pub inputs: BTreeSet<Modality>,
    pub tool_call: bool,
    pub structured_output: StructuredOutput,
    /// Whether requests carry a `prompt_cache_key`.
    pub cache_key: bool,
    pub price: Option<Price>,
    pub skill_budget: SkillBudget,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Api {
    Chat,
    Responses,
    Messages,
    Gemini,
}

/// When a request may carry an output schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StructuredOutput {
    Never,
    WithoutTools,
    Always,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    #[serde(flatten)]
    pub rates: Rates,
    /// For a request with more than 200,000 prompt tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_200k: Option<Rates>,
}

impl Price {
    pub fn rates_for(&self, input_tokens: u64) -> &Rates {
        self.over_200k.as_ref().filter(|_| input_tokens > 200_000).unwrap_or(&self.rates)
    }
}

/// US dollars per million tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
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
