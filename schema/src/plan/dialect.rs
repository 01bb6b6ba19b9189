//! The ways of one server with one model, as far as a run needs to know them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

/// A protocol that zuno speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Api {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Google's Gemini API.
    Gemini,
}

/// How requests to a model are addressed and shaped, and how its usage is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Dialect {
    /// The row of the compiler's table that this came from. A run only shows it.
    pub name: String,
    /// Follows the base address. If it holds `{model}`, the body does not name the model.
    pub path: String,
    /// Hosts that a filled-in address may have, each with the host that serves it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub host_aliases: BTreeMap<String, String>,
    /// Goes before `path` if the base address is a bare host.
    pub base_path: String,
    /// The header for a key, as `NAME: VALUE`, where `{key}` stands for the key.
    pub key_header: String,
    /// The same for a token: what a command prints, or a JWT.
    pub token_header: String,
    /// Whether an `Authorization` among the model's headers is for a server behind this one, and so
    /// does not replace the credential.
    pub forwards_authorization: bool,
    /// The field that caps the output tokens, as a dotted path.
    pub cap_field: String,
    /// The field for a number of thinking tokens, which must stay below the cap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget_field: Option<String>,
    /// The tokens that the prompt and the cap must fit in together. The cap is lowered to fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    /// A field that every replayed turn must have, holding its reasoning. Without one, reasoning
    /// goes back as it came.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_field: Option<String>,
    /// Whether the text may begin inside a `<think>` block that the chat template opened.
    pub begins_in_think: bool,
    /// The ids that replayed tool calls may have.
    pub call_ids: CallIds,
    /// Whether a user message may directly follow a tool's result.
    pub user_after_tool: bool,
    /// Whether a request for a last answer still lists the tools, and forbids calling them.
    /// Otherwise it lists none.
    pub keeps_tools: bool,
    /// The most tools in one request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_tools: Option<usize>,
    /// What an output schema is reduced to before it is sent.
    pub schema: SchemaSubset,
    /// Whether requests mark what is to be cached, with `cache_control`.
    pub cache_marks: bool,
    /// Whether a Chat Completions request has to ask for its usage, with `stream_options`.
    pub asks_for_usage: bool,
    /// Where a Chat Completions chunk may have its usage besides `usage`, as a dotted path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage_field: Option<String>,
    /// Whether the count of output tokens leaves out reasoning.
    pub counts_reasoning_apart: bool,
    /// Whether the cost that the server reports is what it bills, and so wins over the price.
    pub bills_reported_cost: bool,
}

/// The ids that replayed tool calls may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallIds {
    /// Whatever the server gave.
    Any,
    /// Exactly nine letters or digits.
    NineAlphanumerics,
    /// None are sent. Only the Gemini API can pair calls with results without them.
    Omitted,
}

/// What an output schema is reduced to. The answer is always checked against the whole of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum SchemaSubset {
    /// All of it.
    Whole,
    /// All of it, if it is of an object, and enforced strictly where its keywords allow that.
    StrictObject,
    /// Only types, properties and choices, with every object closed.
    Closed,
    /// Nothing: the request only asks for some JSON object.
    AnyObject,
}

impl Dialect {
    /// The ways that `api` documents for itself.
    pub fn plain(api: Api) -> Self {
        let bearer = "authorization: Bearer {key}";
        let (base_path, path, header) = match api {
            Api::Chat => ("", "/chat/completions", bearer),
            Api::Responses => ("", "/responses", bearer),
            Api::Messages => ("/v1", "/messages", "x-api-key: {key}"),
            Api::Gemini => {
                ("/v1beta", "/models/{model}:streamGenerateContent", "x-goog-api-key: {key}")
            }
        };
        let (cap_field, budget_field) = match api {
            Api::Chat => ("max_tokens", None),
            Api::Responses => ("max_output_tokens", None),
            Api::Messages => ("max_tokens", Some("thinking.budget_tokens")),
            Api::Gemini => (
                "generationConfig.maxOutputTokens",
                Some("generationConfig.thinkingConfig.thinkingBudget"),
            ),
        };
        Self {
            name: "plain".to_owned(),
            path: path.to_owned(),
            host_aliases: BTreeMap::new(),
            base_path: base_path.to_owned(),
            key_header: header.to_owned(),
            token_header: header.to_owned(),
            forwards_authorization: false,
            cap_field: cap_field.to_owned(),
            budget_field: budget_field.map(str::to_owned),
            window: None,
            reasoning_field: None,
            begins_in_think: false,
            call_ids: CallIds::Any,
            user_after_tool: true,
            keeps_tools: api == Api::Messages,
            max_tools: if api == Api::Chat { Some(128) } else { None },
            schema: match api {
                Api::Chat | Api::Responses => SchemaSubset::StrictObject,
                Api::Messages => SchemaSubset::Closed,
                Api::Gemini => SchemaSubset::Whole,
            },
            cache_marks: api == Api::Messages,
            asks_for_usage: api == Api::Chat,
            usage_field: None,
            counts_reasoning_apart: api == Api::Gemini,
            bills_reported_cost: false,
        }
    }

    /// `address`, at the host that serves it.
    pub fn unaliased(&self, address: &str) -> String {
        for (alias, host) in &self.host_aliases {
            if let Some(path) = address.strip_prefix(&format!("https://{alias}/")) {
                return format!("https://{host}/{path}");
            }
        }
        address.to_owned()
    }
}
