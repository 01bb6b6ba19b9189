//! The names of options that go into a request to a model.

/// The option whose members go into the request body as they are.
pub(crate) const EXTRA_BODY: &str = "extraBody";

/// The option that caps the output tokens.
pub(crate) const MAX_TOKENS: &str = "maxTokens";

/// The options that are translated for each API. Any other is sent under its own name.
pub(crate) const REQUEST_OPTIONS: [&str; 15] = [
    "effort",
    EXTRA_BODY,
    "includeThoughts",
    MAX_TOKENS,
    "reasoningEffort",
    "reasoningSummary",
    "temperature",
    "textVerbosity",
    "thinking",
    "thinkingBudget",
    "thinkingConfig",
    "thinkingLevel",
    "toolChoice",
    "topK",
    "topP",
];

/// Fields of the providers' own APIs, which are neither typos nor keys of another program.
pub(crate) const WIRE_NAMES: [&str; 21] = [
    "chat_template_kwargs",
    "enable_thinking",
    "frequency_penalty",
    "logit_bias",
    "max_completion_tokens",
    "max_output_tokens",
    "max_tokens",
    "min_p",
    "parallel_tool_calls",
    "presence_penalty",
    "reasoning_effort",
    "repetition_penalty",
    "response_format",
    "seed",
    "service_tier",
    "stop",
    "store",
    "tool_choice",
    "top_k",
    "top_p",
    "verbosity",
];

/// The options that name a reasoning effort.
pub(crate) const EFFORT_OPTIONS: [&str; 4] =
    ["effort", "reasoningEffort", "reasoning_effort", "thinkingLevel"];

/// The efforts that the providers' APIs have between them.
pub(crate) const EFFORTS: [&str; 8] =
    ["none", "minimal", "low", "medium", "high", "xhigh", "max", "default"];
