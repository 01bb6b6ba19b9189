//! The table of dialects, with one row for each kind of server.
//!
//! The facts are from each vendor's SDK or `@ai-sdk` package, and from LiteLLM's adapters.
//! `docs/dialects.md` says which of them have been tried.

use serde_json::Value;
use zuno_schema::config::DialectName::{self, *};
use zuno_schema::plan::Api::{self, Chat, Gemini, Messages, Responses};
use zuno_schema::plan::{CallIds, SchemaSubset};

/// How one kind of server behaves on the APIs in `apis`. An unset field means that it behaves as
/// the API documents.
pub(crate) struct Server {
    pub name: DialectName,
    pub apis: &'static [Api],
    /// Its domains. One that begins with a colon is a port, on any host.
    pub hosts: &'static [&'static str],
    /// The keys that people give such a provider.
    pub provider_ids: &'static [&'static str],
    /// Whether the row is only for OpenAI's models, under transport `openai-compatible`.
    pub hosts_other_makers: bool,
    /// Whether it is the service of the vendor that defines the API, or a cloud that resells that.
    pub is_native: bool,

    pub base_path: Option<&'static str>,
    pub path: Option<&'static str>,
    pub host_aliases: &'static [(&'static str, &'static str)],
    pub key_header: Option<&'static str>,
    pub token_header: Option<&'static str>,
    pub forwards_authorization: bool,
    pub call_ids: CallIds,
    /// Fields that every body needs.
    pub body: &'static [(&'static str, &'static str)],

    // This group is only for Chat Completions, whose imitators differ the most.
    pub cap_field: &'static str,
    pub effort_field: &'static str,
    pub budget_field: Option<&'static str>,
    pub toggle: Option<Toggle>,
    /// Whether it turns any effort into whatever its model takes.
    pub translates_efforts: bool,
    /// Whether a model of which nothing more is known takes an effort, and not just the toggle.
    pub assumes_efforts: bool,
    /// Whether to take the toggle, the cap field and the like from the model's family, because the
    /// server itself is unknown.
    pub follows_maker: bool,
    pub reasoning_back: ReasoningBack,
    pub user_after_tool: bool,
    /// Whether it passes `cache_control` on to a model that needs it.
    pub passes_cache_marks: bool,
    pub asks_for_usage: bool,
    pub usage_field: Option<&'static str>,
    pub counts_reasoning_apart: bool,
    pub bills_reported_cost: bool,

    /// Whether it obeys a `tool_choice` of none. Ollama ignores it.
    pub keeps_tools: bool,
    pub schema: Option<SchemaSubset>,
    pub schema_use: SchemaUse,
}

/// A field that switches reasoning on and off.
#[derive(Clone, Copy)]
pub(crate) enum Toggle {
    /// At this dotted path, `true` or `false`.
    Flag(&'static str),
    /// At this dotted path, one word for on and one for off.
    Word { path: &'static str, on: &'static str, off: &'static str },
}

impl Toggle {
    pub(super) const THINKING_TYPE: Self =
        Self::Word { path: "thinking.type", on: "enabled", off: "disabled" };
    pub(super) const ENABLE_THINKING: Self = Self::Flag("enable_thinking");
    const REASONING_ENABLED: Self = Self::Flag("reasoning.enabled");
    const IN_TEMPLATE: Self = Self::Flag("chat_template_kwargs.enable_thinking");

    /// The path and the value.
    pub(crate) fn field(self, is_on: bool) -> (&'static str, Value) {
        match self {
            Self::Flag(path) => (path, is_on.into()),
            Self::Word { path, on, off } => (path, if is_on { on } else { off }.into()),
        }
    }
}

/// Where a turn's reasoning goes when the turn is replayed.
#[derive(Clone, Copy)]
pub(crate) enum ReasoningBack {
    /// In the field that the model's `interleaved` names, or else as it came.
    AsTheModelSays,
    /// As it came. The server refuses or drops any other field.
    AsItCame,
    /// In this field, which a turn may not lack.
    In(&'static str),
}

/// When a request may carry an output schema.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SchemaUse {
    Never,
    /// Without tools, and only for a model with `"structured_output": true`.
    IfDeclared,
    /// With both, a server that decodes by a grammar can never call a tool. See vllm#39929 and
    /// ollama#11185.
    WithoutTools,
    Always,
}

const BEARER: &str = "authorization: Bearer {key}";

const COMPATIBLE: Server = Server {
    name: Compatible,
    apis: &[Chat],
    hosts: &[],
    provider_ids: &[],
    hosts_other_makers: false,
    is_native: false,
    base_path: None,
    path: None,
    host_aliases: &[],
    key_header: None,
    token_header: None,
    forwards_authorization: false,
    body: &[],
    cap_field: "max_tokens",
    effort_field: "reasoning_effort",
    budget_field: None,
    toggle: None,
    translates_efforts: false,
    assumes_efforts: true,
    follows_maker: false,
    reasoning_back: ReasoningBack::AsTheModelSays,
    call_ids: CallIds::Any,
    user_after_tool: true,
    passes_cache_marks: false,
    asks_for_usage: true,
    usage_field: None,
    counts_reasoning_apart: false,
    bills_reported_cost: false,
    keeps_tools: false,
    schema: None,
    schema_use: SchemaUse::WithoutTools,
};

/// The defaults for the vendor that defines an API, whose server supports all of it.
const NATIVE: Server =
    Server { is_native: true, keeps_tools: true, schema_use: SchemaUse::Always, ..COMPATIBLE };

const OPENAI: Server = Server {
    name: Openai,
    apis: &[Chat, Responses],
    hosts: &["api.openai.com"],
    cap_field: "max_completion_tokens",
    reasoning_back: ReasoningBack::AsItCame,
    ..NATIVE
};

const GATEWAY: Server = Server {
    effort_field: "reasoning.effort",
    budget_field: Some("reasoning.max_tokens"),
    toggle: Some(Toggle::REASONING_ENABLED),
    translates_efforts: true,
    reasoning_back: ReasoningBack::AsItCame,
    passes_cache_marks: true,
    ..COMPATIBLE
};

const VERTEX: Server = Server {
    name: Vertex,
    hosts: &["aiplatform.googleapis.com", "rep.googleapis.com"],
    host_aliases: &[
        ("global-aiplatform.googleapis.com", "aiplatform.googleapis.com"),
        ("eu-aiplatform.googleapis.com", "aiplatform.eu.rep.googleapis.com"),
        ("us-aiplatform.googleapis.com", "aiplatform.us.rep.googleapis.com"),
    ],
    key_header: Some(BEARER),
    token_header: Some(BEARER),
    ..COMPATIBLE
};

const LOCAL: Server = Server { apis: &[Chat, Responses, Messages], ..COMPATIBLE };

const AZURE_HOSTS: &[&str] =
    &["openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"];

pub(super) static SERVERS: &[Server] = &[
    Server { apis: &[Chat, Responses], follows_maker: true, ..COMPATIBLE },
    OPENAI,
    Server {
        name: OpenaiProxy,
        cap_field: "max_completion_tokens",
        follows_maker: true,
        ..COMPATIBLE
    },
    Server {
        name: Azure,
        hosts: AZURE_HOSTS,
        provider_ids: &["azure"],
        hosts_other_makers: true,
        base_path: Some("/openai/v1"),
        key_header: Some("api-key: {key}"),
        ..OPENAI
    },
    Server {
        name: Azure,
        apis: &[Messages],
        hosts: AZURE_HOSTS,
        token_header: Some(BEARER),
        ..NATIVE
    },
    Server { name: Anthropic, apis: &[Messages], hosts: &["api.anthropic.com"], ..NATIVE },
    Server { name: AnthropicCompatible, apis: &[Messages], ..COMPATIBLE },
    Server {
        name: Google,
        apis: &[Gemini],
        hosts: &["generativelanguage.googleapis.com"],
        ..NATIVE
    },
    Server {
        apis: &[Gemini],
        is_native: true,
        call_ids: CallIds::Omitted,
        keeps_tools: true,
        schema_use: SchemaUse::Always,
        ..VERTEX
    },
    Server {
        apis: &[Messages],
        is_native: true,
        path: Some("/models/{model}:streamRawPredict"),
        body: &[("anthropic_version", "vertex-2023-10-16")],
        keeps_tools: true,
        schema_use: SchemaUse::Never,
        ..VERTEX
    },
    Server { toggle: Some(Toggle::IN_TEMPLATE), ..VERTEX },
    Server {
        name: Openrouter,
        hosts: &["openrouter.ai"],
        provider_ids: &["openrouter"],
        bills_reported_cost: true,
        ..GATEWAY
    },
    Server { name: Vercel, hosts: &["ai-gateway.vercel.sh"], provider_ids: &["vercel"], ..GATEWAY },
    Server {
        name: Cloudflare,
        hosts: &["gateway.ai.cloudflare.com"],
        provider_ids: &["cloudflare-ai-gateway"],
        forwards_authorization: true,
        key_header: Some("cf-aig-authorization: Bearer {key}"),
        token_header: Some("cf-aig-authorization: Bearer {key}"),
        ..COMPATIBLE
    },
    Server {
        name: Xai,
        hosts: &["api.x.ai"],
        provider_ids: &["xai"],
        cap_field: "max_completion_tokens",
        assumes_efforts: false,
        counts_reasoning_apart: true,
        ..COMPATIBLE
    },
    Server {
        name: Mistral,
        hosts: &["mistral.ai"],
        provider_ids: &["mistral"],
        assumes_efforts: false,
        reasoning_back: ReasoningBack::AsItCame,
        call_ids: CallIds::NineAlphanumerics,
        user_after_tool: false,
        asks_for_usage: false,
        ..COMPATIBLE
    },
    Server {
        name: Groq,
        hosts: &["api.groq.com"],
        provider_ids: &["groq"],
        toggle: Some(Toggle::Word { path: "reasoning_effort", on: "default", off: "none" }),
        reasoning_back: ReasoningBack::AsItCame,
        asks_for_usage: false,
        usage_field: Some("x_groq.usage"),
        schema_use: SchemaUse::IfDeclared,
        ..COMPATIBLE
    },
    Server {
        name: Cerebras,
        hosts: &["api.cerebras.ai"],
        provider_ids: &["cerebras"],
        cap_field: "max_completion_tokens",
        reasoning_back: ReasoningBack::AsItCame,
        ..COMPATIBLE
    },
    Server {
        name: Together,
        hosts: &["api.together.xyz", "api.together.ai"],
        provider_ids: &["together", "togetherai"],
        toggle: Some(Toggle::REASONING_ENABLED),
        ..COMPATIBLE
    },
    Server {
        name: Deepseek,
        hosts: &["api.deepseek.com"],
        provider_ids: &["deepseek"],
        toggle: Some(Toggle::THINKING_TYPE),
        assumes_efforts: false,
        reasoning_back: ReasoningBack::In("reasoning_content"),
        schema: Some(SchemaSubset::AnyObject),
        ..COMPATIBLE
    },
    Server {
        name: Moonshot,
        hosts: &["api.moonshot.ai", "api.moonshot.cn"],
        provider_ids: &["moonshot", "moonshotai"],
        cap_field: "max_completion_tokens",
        toggle: Some(Toggle::THINKING_TYPE),
        assumes_efforts: false,
        reasoning_back: ReasoningBack::In("reasoning_content"),
        schema_use: SchemaUse::IfDeclared,
        ..COMPATIBLE
    },
    Server {
        name: Zai,
        hosts: &["api.z.ai", "open.bigmodel.cn"],
        provider_ids: &["zai", "zhipuai"],
        toggle: Some(Toggle::THINKING_TYPE),
        assumes_efforts: false,
        schema: Some(SchemaSubset::AnyObject),
        ..COMPATIBLE
    },
    Server {
        name: Alibaba,
        hosts: &["aliyuncs.com"],
        provider_ids: &["alibaba", "dashscope"],
        budget_field: Some("thinking_budget"),
        toggle: Some(Toggle::ENABLE_THINKING),
        assumes_efforts: false,
        schema_use: SchemaUse::IfDeclared,
        ..COMPATIBLE
    },
    Server {
        name: Perplexity,
        hosts: &["api.perplexity.ai"],
        provider_ids: &["perplexity"],
        asks_for_usage: false,
        counts_reasoning_apart: true,
        ..COMPATIBLE
    },
    Server {
        name: Ollama,
        hosts: &["ollama.com", ":11434"],
        provider_ids: &["ollama"],
        toggle: Some(Toggle::Word { path: "reasoning_effort", on: "high", off: "none" }),
        translates_efforts: true,
        ..LOCAL
    },
    Server {
        name: Vllm,
        provider_ids: &["vllm", "sglang"],
        toggle: Some(Toggle::IN_TEMPLATE),
        ..LOCAL
    },
    Server {
        name: LlamaCpp,
        provider_ids: &["llama.cpp", "llamacpp", "llama-cpp"],
        toggle: Some(Toggle::IN_TEMPLATE),
        ..LOCAL
    },
];

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    #[test]
    fn every_name_has_a_row_and_no_two_rows_compete() {
        for name in DialectName::VARIANTS {
            let rows = SERVERS.iter().filter(|row| row.name == *name);
            let apis = Vec::from_iter(rows.flat_map(|row| row.apis));
            assert!(!apis.is_empty(), "{name}");
            assert!((1..apis.len()).all(|at| !apis[..at].contains(&apis[at])), "{name}");
        }
    }
}
