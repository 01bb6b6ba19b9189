//! The names of the dialects. The compiler's table says what each one means.

use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, VariantArray};

/// Whose ways a server follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum DialectName {
    /// Any server that imitates Chat Completions, with no more known about it.
    Compatible,
    /// OpenAI's own service, or a gateway that passes requests on to it unchanged.
    Openai,
    /// Another server behind transport `openai`.
    OpenaiProxy,
    /// Azure OpenAI and Azure AI Foundry.
    Azure,
    /// Anthropic's own service, or a gateway to it.
    Anthropic,
    /// Another vendor's imitation of the Messages API.
    AnthropicCompatible,
    /// Google's Gemini API.
    Google,
    /// Google Vertex AI.
    Vertex,
    /// OpenRouter.
    Openrouter,
    /// Vercel's AI Gateway.
    Vercel,
    /// Cloudflare's AI Gateway.
    Cloudflare,
    /// xAI.
    Xai,
    /// Mistral.
    Mistral,
    /// Groq.
    Groq,
    /// Cerebras.
    Cerebras,
    /// Together AI.
    Together,
    /// DeepSeek.
    Deepseek,
    /// Moonshot AI, for Kimi.
    Moonshot,
    /// Z.ai and Zhipu, for GLM.
    Zai,
    /// Alibaba's DashScope, for Qwen.
    Alibaba,
    /// Perplexity.
    Perplexity,
    /// Ollama.
    Ollama,
    /// vLLM and SGLang.
    Vllm,
    /// llama.cpp's server.
    #[serde(rename = "llama.cpp")]
    #[strum(serialize = "llama.cpp")]
    LlamaCpp,
}
