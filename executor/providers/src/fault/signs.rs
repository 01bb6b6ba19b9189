//! The table of what providers' errors mean, with the source of each row.
//!
//! `pi-ai` is `@earendil-works/pi-ai` 1.11, `utils/overflow` and `utils/retry`. `LiteLLM` is its
//! `exception_mapping_utils` and `core_helpers`. `hermes` is `hermes-agent` 0.19,
//! `error_classifier`. A vendor's name alone stands for its SDK or its guide to errors.

use Cause::*;
use Sign::*;

/// What an error means for the request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// It is larger than the tokens that are allowed in a minute, so waiting cannot help.
    LargerThanRate,
    Overflow,
    Quota,
    Policy,
    Image,
    StaleReasoning,
    NeedsResponses,
    Certificate,
    Credential,
    Throttled,
    Invalid,
}

/// What shows it.
#[derive(Debug)]
pub(super) enum Sign {
    Status(u16),
    /// One of its codes or types, or a stop reason, is this, in any case.
    Code(&'static str),
    /// One of them has this in it, and the status is not that of a server's own failure.
    CodeHas(&'static str),
    /// Its message has all of these, in any case.
    Says(&'static [&'static str]),
}

/// The first row that matches decides. Throttling comes before the wordings of an overflow, since
/// it talks of tokens and limits too, and no row for a quota is just about "quota" or "billing".
#[rustfmt::skip]
pub(super) static SIGNS: &[(Cause, Sign, &str)] = &[
    (LargerThanRate, Says(&["request too large", "tokens per min"]), "OpenAI: shell_gpt#653; Groq: continue#10218"),

    (Overflow, Code("context_length_exceeded"), "OpenAI"),
    (Overflow, Code("exceed_context_size_error"), "llama.cpp#15780"),
    (Overflow, Code("request_too_large"), "Anthropic"),
    (Overflow, Code("model_context_window_exceeded"), "Anthropic; Z.ai: pi-ai"),
    (Overflow, Code("model_length"), "@ai-sdk/mistral"),

    (Quota, Status(402), "Anthropic, DeepSeek, OpenRouter"),
    (Quota, Code("insufficient_quota"), "OpenAI"),
    (Quota, Code("credit_balance_exhausted"), "OpenAI"),
    (Quota, CodeHas("usage_limit_exceeded"), "OpenAI; pi-ai"),
    (Quota, CodeHas("spend_limit_"), "OpenAI, Anthropic"),
    (Quota, Code("billing_error"), "Anthropic"),
    (Quota, CodeHas("perday"), "Gemini's `quotaId`"),
    (Quota, Code("exceeded_current_quota_error"), "Moonshot"),
    (Quota, CodeHas("usagelimiterror"), "OpenCode Zen: pi-ai"),
    (Quota, Code("1308"), "Z.ai: pi-ai"),
    (Quota, Code("budget_exceeded"), "LiteLLM's proxy"),
    (Quota, Code("arrearage"), "Alibaba"),
    (Quota, Says(&["credit balance is too low"]), "Anthropic; hermes"),
    (Quota, Says(&["specified api usage limits"]), "Anthropic"),
    (Quota, Says(&["insufficient balance"]), "hermes"),
    (Quota, Says(&["insufficient credits"]), "hermes"),
    (Quota, Says(&["billing hard limit"]), "hermes"),
    (Quota, Says(&["out of funds"]), "hermes"),
    (Quota, Says(&["monthly usage limit reached"]), "pi-ai"),
    (Quota, Says(&["used all available credits"]), "xAI"),
    (Quota, Says(&["on tokens per day"]), "Groq: continue#10920"),
    (Quota, Says(&["free-models-per-day"]), "OpenRouter: cline#5301"),
    (Quota, Says(&["key limit exceeded"]), "OpenRouter: Roo-Code#515"),

    (Policy, CodeHas("policy"), "OpenAI's `response_error.py`; Azure: LiteLLM"),
    (Policy, Code("content_filter"), "OpenAI, Azure"),
    (Policy, Code("invalid_prompt"), "OpenAI's `response_error.py`"),
    (Policy, Code("data_residency_mismatch"), "OpenAI's `response_error.py`"),
    (Policy, Code("sensitive"), "Z.ai: LiteLLM"),
    (Policy, Code("data_inspection_failed"), "Alibaba"),
    (Policy, Code("model_armor"), "Gemini"),
    (Policy, Says(&["content filtering policy"]), "Anthropic: LiteLLM"),
    (Policy, Says(&["as a result of", "safety system"]), "OpenAI: LiteLLM"),
    (Policy, Says(&["violat", "usage polic"]), "OpenAI: LiteLLM, hermes"),
    (Policy, Says(&["your", "was flagged"]), "OpenRouter; hermes"),
    (Policy, Says(&["flagged for possible cybersecurity risk"]), "OpenAI: hermes"),
    (Policy, Says(&["new_sensitive"]), "MiniMax: hermes"),

    (Image, CodeHas("image"), "OpenAI's `response_error.py`"),
    (Image, Says(&["image exceeds"]), "Anthropic: hermes"),
    (Image, Says(&["image dimensions exceed"]), "Anthropic: hermes"),
    (Image, Says(&["could not process image"]), "Anthropic"),

    (StaleReasoning, Says(&["bound to a different conversation"]), "@ai-sdk/anthropic"),
    (StaleReasoning, Says(&["invalid", "signature", "thinking"]), "Anthropic: hermes"),
    (StaleReasoning, Code("invalid_encrypted_content"), "OpenAI: hermes"),

    (NeedsResponses, Says(&["tools", "reasoning_effort", "/v1/responses"]), "litellm#34569"),
    (Certificate, Says(&["invalid peer certificate"]), "rustls"),

    (Credential, Status(401), "RFC 9110"),
    (Credential, Status(403), "RFC 9110"),
    (Credential, Code("authentication_error"), "Anthropic"),
    (Credential, Code("permission_error"), "Anthropic"),
    (Credential, Code("invalid_api_key"), "OpenAI"),
    (Credential, Code("api_key_invalid"), "Gemini"),

    (Overflow, Status(413), "Anthropic, Cerebras: pi-ai"),

    (Throttled, Status(429), "RFC 6585"),
    (Throttled, Code("rate_limit_error"), "Anthropic"),
    (Throttled, Code("rate_limit_exceeded"), "OpenAI"),
    (Throttled, Code("slow_down"), "OpenAI"),
    (Throttled, Says(&["rate limit"]), "pi-ai"),
    (Throttled, Says(&["too many requests"]), "pi-ai"),

    (Overflow, Says(&["prompt is too long"]), "Anthropic: pi-ai"),
    (Overflow, Says(&["prompt too long"]), "Z.ai, Ollama: pi-ai"),
    (Overflow, Says(&["prompt exceeds max length"]), "Z.ai: pi-ai"),
    (Overflow, Says(&["exceed context limit"]), "Anthropic: LiteLLM"),
    (Overflow, Says(&["maximum context length"]), "OpenAI, OpenRouter, vLLM, Mistral: pi-ai"),
    (Overflow, Says(&["maximum context limit"]), "LiteLLM"),
    (Overflow, Says(&["exceeds the context window"]), "OpenAI: pi-ai"),
    (Overflow, Says(&["context window exceed"]), "MiniMax, LiteLLM's proxy: pi-ai"),
    (Overflow, Says(&["context length exceeded"]), "Ollama: hermes"),
    (Overflow, Says(&["input token count", "exceeds"]), "Gemini: pi-ai"),
    (Overflow, Says(&["input tokens exceed the configured limit"]), "OpenAI: LiteLLM"),
    (Overflow, Says(&["maximum prompt length"]), "xAI: pi-ai"),
    (Overflow, Says(&["reduce the length of the messages"]), "Groq: pi-ai"),
    (Overflow, Says(&["longer than the model", "context length"]), "SGLang, Together: LiteLLM, pi-ai"),
    (Overflow, Says(&["`inputs` tokens + `max_new_tokens`"]), "Together, TGI: LiteLLM"),
    (Overflow, Says(&["exceeds the available context size"]), "llama.cpp: pi-ai"),
    (Overflow, Says(&["greater than the context length"]), "LM Studio: pi-ai"),
    (Overflow, Says(&["loaded with context length of only"]), "LM Studio's own message"),
    (Overflow, Says(&["max_tokens must be at least 1, got -"]), "vLLM's own message"),
    (Overflow, Says(&["maximum model length"]), "vLLM: hermes"),
    (Overflow, Says(&["max_model_len"]), "vLLM: hermes"),
    (Overflow, Says(&["current length is", "while limit is"]), "Cerebras: LiteLLM"),
    (Overflow, Says(&["exceeded model token limit"]), "Moonshot: pi-ai"),
    (Overflow, Says(&["range of input length should be"]), "Alibaba: pi-ai"),
    (Overflow, Says(&["prompt token count", "exceeds the limit"]), "GitHub Copilot: pi-ai"),
    (Overflow, Says(&["input is too long"]), "Bedrock: pi-ai"),
    (Overflow, Says(&["maximum", "input length", "tokens"]), "pi-ai, LiteLLM"),
    (Overflow, Says(&["configured context size"]), "pi-ai"),
    (Overflow, Says(&["too many tokens"]), "pi-ai"),

    (Invalid, Code("invalid_request_error"), "OpenAI, Anthropic"),
    (Invalid, Code("not_found_error"), "Anthropic"),
    (Invalid, Code("invalid_argument"), "Gemini"),
];

/// What the table says of an error. `codes` and `message` are in lowercase.
pub(super) fn cause_of(status: Option<u16>, codes: &[String], message: &str) -> Option<Cause> {
    let is_shown = |sign: &Sign| match sign {
        Status(wanted) => status == Some(*wanted),
        Code(wanted) => codes.iter().any(|code| code == wanted),
        // Some servers put a whole sentence where the code belongs.
        CodeHas(part) => {
            status < Some(500)
                && codes.iter().any(|code| code.contains(part) && !code.contains(' '))
        }
        Says(parts) => parts.iter().all(|part| message.contains(part)),
    };
    SIGNS.iter().find(|(_, sign, _source)| is_shown(sign)).map(|(cause, ..)| *cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_row_is_hidden_by_an_earlier_one() {
        for (cause, sign, source) in SIGNS {
            let found = match sign {
                Status(status) => cause_of(Some(*status), &[], ""),
                Code(code) | CodeHas(code) => cause_of(None, &[code.to_lowercase()], ""),
                Says(parts) => cause_of(Some(400), &[], &parts.join(" ").to_lowercase()),
            };
            assert_eq!(found, Some(*cause), "{sign:?}, from {source}");
        }
    }
}
