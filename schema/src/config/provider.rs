//! Providers and their models as written.

use derive_fields::Fields;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use super::dialect::DialectName;
use super::price::Cost;
use crate::Bounded;
use crate::json::Object;

/// A service that answers model requests.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// Not used: routes name a provider by its key.
    #[untrusted(Free)]
    pub id: Option<String>,
    /// A name for people.
    #[untrusted(Free)]
    pub name: Option<String>,
    /// The base address, unless `options.baseURL` is set.
    #[untrusted(Address)]
    pub api: Option<String>,
    /// Variables that may hold the credential. The first that is set is used.
    #[untrusted(Credential)]
    pub env: Option<Vec<String>>,
    /// The protocol family. Default: `openai-compatible`.
    #[untrusted(Address)]
    pub transport: Option<Transport>,
    /// The API to use under transport `openai`. Default: `responses`, or `chat` when
    /// `options.baseURL` is set.
    #[untrusted(Free)]
    pub surface: Option<Surface>,
    /// Whose ways the server follows. Default: chosen by its address, the catalog or its name.
    #[untrusted(Address)]
    pub dialect: Option<DialectName>,
    /// Extra HTTP headers for every request.
    #[untrusted(Credential)]
    pub headers: Option<IndexMap<String, String>>,
    /// When set, only these models can be routed to.
    #[untrusted(Allowlist)]
    pub whitelist: Option<Vec<String>>,
    /// Models that can never be routed to.
    #[untrusted(Restrictions)]
    pub blacklist: Option<Vec<String>>,
    /// The address, credential, timeouts and request defaults.
    #[untrusted(Within)]
    pub options: Option<ProviderOptions>,
    /// Models, by the id that routes use after the slash.
    #[untrusted(Within)]
    pub models: Option<IndexMap<String, Model>>,
    /// How a failed request is retried.
    #[untrusted(Within)]
    pub retry: Option<Retry>,
    /// The most requests in flight at once. Default: no limit.
    #[untrusted(Ceiling)]
    pub concurrency: Option<Bounded<1, 4096>>,
    /// The most requests that begin in any minute. Default: no limit.
    #[serde(rename = "requestsPerMinute")]
    #[untrusted(Ceiling)]
    pub requests_per_minute: Option<Bounded<1>>,
    /// The most input and output tokens in any minute. Default: no limit.
    #[serde(rename = "tokensPerMinute")]
    #[untrusted(Ceiling)]
    pub tokens_per_minute: Option<Bounded<1>>,
}

/// A family of protocols, with its vendor's default address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Transport {
    /// OpenAI, on the API that `surface` chooses.
    Openai,
    /// Chat Completions at any address.
    OpenaiCompatible,
    /// OpenRouter's dialect of Chat Completions.
    Openrouter,
    /// Anthropic's Messages API.
    Anthropic,
    /// Google's Gemini API.
    Google,
    /// Gemini on Vertex AI.
    GoogleVertex,
    /// Claude on Vertex AI.
    GoogleVertexAnthropic,
    /// Amazon Bedrock. zuno cannot route to it.
    Bedrock,
    /// Bedrock's Mantle endpoint. zuno cannot route to it.
    BedrockMantle,
    /// Bedrock's runtime endpoint. zuno cannot route to it.
    BedrockRuntime,
}

/// The API that transport `openai` speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Surface {
    /// Chat Completions.
    Chat,
    /// Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

/// How a provider is reached, and the defaults of its requests.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(rename_all = "camelCase")]
pub struct ProviderOptions {
    /// The credential. Write `{env:NAME}` or `{file:PATH}`; it is read when a run starts.
    #[untrusted(Credential)]
    pub api_key: Option<String>,
    /// A program and its arguments, which prints the credential. It runs when a run starts, and
    /// again when the provider answers 401. `apiKey` wins over it.
    #[untrusted(Program)]
    pub api_key_command: Option<Vec<String>>,
    /// The base address, such as `http://localhost:11434/v1`.
    #[serde(rename = "baseURL")]
    #[untrusted(Address)]
    pub base_url: Option<String>,
    /// The base address. It wins over `baseURL`.
    #[untrusted(Address)]
    pub endpoint: Option<String>,
    /// The Google Cloud project, on Vertex AI. Default: `{env:GOOGLE_VERTEX_PROJECT}`.
    #[schemars(pattern(r"^([A-Za-z0-9_.:-]+|\{env:\w+\})$"))]
    #[untrusted(Address)]
    pub project: Option<String>,
    /// The region or `global`, on Vertex AI. Default: `{env:GOOGLE_VERTEX_LOCATION}`.
    #[schemars(pattern(r"^([A-Za-z0-9-]+|\{env:\w+\})$"))]
    #[untrusted(Address)]
    pub location: Option<String>,
    /// The name of the resource, on Azure. Default: `{env:AZURE_RESOURCE_NAME}`.
    #[schemars(pattern(r"^([A-Za-z0-9-]+|\{env:\w+\})$"))]
    #[untrusted(Address)]
    pub resource_name: Option<String>,
    /// Extra HTTP headers, below the provider's own `headers`.
    #[untrusted(Credential)]
    pub headers: Option<IndexMap<String, String>>,
    /// Milliseconds for a whole request, or `false`. Default: one hour.
    #[untrusted(Free)]
    pub timeout: Option<Timeout>,
    /// Milliseconds until the response starts, or `false`. Default: 330000.
    #[untrusted(Free)]
    pub header_timeout: Option<Timeout>,
    /// Milliseconds without progress in a stream, or `false`. Default: 120000.
    #[untrusted(Free)]
    pub chunk_timeout: Option<Timeout>,
    /// The output token cap. It wins over each model's `limit.output`.
    #[untrusted(Free)]
    pub max_tokens: Option<Bounded<1>>,
    /// Fields added to every request body as they are.
    #[untrusted(Free)]
    pub extra_body: Option<Object>,
    /// Sends `prompt_cache_key` on the OpenAI APIs.
    #[untrusted(Free)]
    pub set_cache_key: Option<bool>,
    /// Not used: reasoning is always replayed to the model that produced it.
    #[untrusted(Free)]
    pub reasoning_replay: Option<String>,
    /// Not used.
    #[untrusted(Free)]
    pub reasoning_replay_max_age: Option<Bounded<0>>,
    /// The keys that are not listed above, such as defaults for request options.
    #[serde(flatten)]
    #[untrusted(Free)]
    pub other: Object,
}

/// Milliseconds, or `false` for no limit.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Fields)]
#[serde(untagged)]
pub enum Timeout {
    /// The limit in milliseconds.
    Millis(Bounded<1>),
    /// `true` for the default limit, `false` for none.
    Enabled(bool),
}

/// How often a failed request is sent again, and how long the waits are.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct Retry {
    /// Attempts for one request, the first included. Default: 3.
    #[untrusted(Free)]
    pub max_attempts: Option<Bounded<1, 100>>,
    /// The first wait, which then doubles. Default: 2000.
    #[untrusted(Free)]
    pub initial_delay_ms: Option<Bounded<0>>,
    /// The longest wait that doubling reaches. Default: 30000.
    #[untrusted(Free)]
    pub max_delay_ms: Option<Bounded<0>>,
    /// How much each wait varies at random. Default: 20.
    #[untrusted(Free)]
    pub jitter_percent: Option<Bounded<0, 100>>,
    /// How long after its first failure a request may still be retried. Default: 180000.
    #[untrusted(Free)]
    pub recovery_window_ms: Option<Bounded<0>>,
}

/// A model and what it can do.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct Model {
    /// The id sent to the provider. Default: this entry's key.
    #[untrusted(Fixed)]
    pub id: Option<String>,
    /// A name for people.
    #[untrusted(Free)]
    pub name: Option<String>,
    /// The model family, for people.
    #[untrusted(Free)]
    pub family: Option<String>,
    /// `YYYY-MM-DD`. Older Anthropic and Google models take a thinking budget, newer ones a level.
    /// It is needed where the model's id does not tell its age.
    #[untrusted(Free)]
    pub release_date: Option<String>,
    /// The lifecycle stage.
    #[untrusted(Free)]
    pub status: Option<ModelStatus>,
    /// Whether the model is experimental.
    #[untrusted(Free)]
    pub experimental: Option<bool>,
    /// Whether the model can reason. Default: false.
    #[untrusted(Free)]
    pub reasoning: Option<bool>,
    /// The reasoning controls that the model has, as models.dev spells them.
    #[untrusted(Within)]
    pub reasoning_options: Option<Vec<ReasoningOption>>,
    /// Whether the model can call tools. Default: true.
    #[untrusted(Free)]
    pub tool_call: Option<bool>,
    /// Whether the model takes images and PDFs. `false` rules them out, whatever `modalities`
    /// lists. `true` adds them when `modalities.input` is not set. Default: as `modalities` says.
    #[untrusted(Free)]
    pub attachment: Option<bool>,
    /// Whether the model accepts `temperature`. Default: false.
    #[untrusted(Free)]
    pub temperature: Option<bool>,
    /// Whether a node's `output` schema may be put in the request itself. Default: true.
    #[untrusted(Free)]
    pub structured_output: Option<bool>,
    /// `{"field": NAME}` names the field in which Chat Completions wants reasoning back. Default:
    /// the field in which it arrived.
    #[untrusted(Free)]
    pub interleaved: Option<Value>,
    /// Token limits.
    #[untrusted(Within)]
    pub limit: Option<Limit>,
    /// Prices in US dollars per million tokens.
    #[untrusted(Within)]
    pub cost: Option<Cost>,
    /// The kinds of content that go in and come out.
    #[untrusted(Within)]
    pub modalities: Option<Modalities>,
    /// Extra HTTP headers, over the provider's.
    #[untrusted(Credential)]
    pub headers: Option<IndexMap<String, String>>,
    /// Default request options, such as `reasoningEffort`.
    #[untrusted(Free)]
    pub options: Option<Object>,
    /// Whose ways its server follows, where that differs from the provider's `dialect`.
    #[untrusted(Address)]
    pub dialect: Option<DialectName>,
    /// A protocol or address that differs from the provider's.
    #[untrusted(Within)]
    pub provider: Option<ModelProvider>,
    /// Named sets of request options. One named after a reasoning level implements that level.
    #[untrusted(Within)]
    pub variants: Option<IndexMap<String, Variant>>,
}

/// A model's lifecycle stage. It is shown, and has no effect on routing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ModelStatus {
    /// An early preview.
    Alpha,
    /// A late preview.
    Beta,
    /// Generally available.
    Active,
    /// Due to be withdrawn.
    Deprecated,
}

/// One way to control how much a model reasons.
#[derive(Clone, Debug, Deserialize, JsonSchema, Fields)]
pub struct ReasoningOption {
    /// The kind of control.
    #[serde(rename = "type")]
    #[untrusted(Free)]
    pub control: Option<ReasoningControl>,
    /// For `effort`: the values that the model accepts.
    #[untrusted(Free)]
    pub values: Option<Vec<Option<String>>>,
    /// For `budget_tokens`: the smallest budget.
    #[untrusted(Free)]
    pub min: Option<f64>,
    /// For `budget_tokens`: the largest budget.
    #[untrusted(Free)]
    pub max: Option<f64>,
}

/// A kind of reasoning control.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReasoningControl {
    /// A named effort, such as `high`.
    Effort,
    /// A number of thinking tokens.
    BudgetTokens,
    /// Reasoning can be switched off.
    Toggle,
}

/// A model's token limits. A limit of 0 counts as unset.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct Limit {
    /// The most prompt tokens. Compaction and skill budgets derive from it.
    #[untrusted(Free)]
    pub context: Option<Bounded<0>>,
    /// A tighter limit on prompt tokens, when the context also holds the output.
    #[untrusted(Free)]
    pub input: Option<Bounded<0>>,
    /// The output token cap sent with each request. Default: 32000, or a quarter of a context that
    /// is no larger than 32768.
    #[untrusted(Free)]
    pub output: Option<Bounded<0>>,
}

/// The kinds of content that a model takes and gives.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct Modalities {
    /// What a prompt may hold.
    #[untrusted(Free)]
    pub input: Option<Vec<Modality>>,
    /// What an answer may hold.
    #[untrusted(Free)]
    pub output: Option<Vec<Modality>>,
}

/// A kind of content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Modality {
    /// Text.
    Text,
    /// Sound.
    Audio,
    /// A picture.
    Image,
    /// A film.
    Video,
    /// A PDF document.
    Pdf,
}

/// How one model is reached, where that differs from its provider.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
#[serde(deny_unknown_fields)]
pub struct ModelProvider {
    /// The protocol family of this model.
    #[untrusted(Address)]
    pub transport: Option<Transport>,
    /// The API of this model under transport `openai`.
    #[untrusted(Free)]
    pub surface: Option<Surface>,
    /// The base address of this model, unless the provider sets `options.baseURL`.
    #[untrusted(Address)]
    pub api: Option<String>,
}

/// Request options under a name.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Fields)]
pub struct Variant {
    /// Removes the variant.
    #[untrusted(Keeps(true))]
    pub disabled: Option<bool>,
    /// The request options that the variant sets.
    #[serde(flatten)]
    #[untrusted(Free)]
    pub options: Object,
}
