//! The default addresses of transports, and of the npm packages that the catalog names.

use zuno_schema::config::ProviderOptions;
use zuno_schema::config::Transport::{self, *};

/// The variable that holds an access token for Vertex AI. Terraform reads the same one.
pub(crate) const VERTEX_TOKEN: &str = "GOOGLE_OAUTH_ACCESS_TOKEN";

/// Reads an option that stands for a variable of an address.
type AddressOption = fn(&ProviderOptions) -> Option<&str>;

/// The references in a vendor's address that an option can fill in instead.
pub(crate) const ADDRESS_OPTIONS: [(&str, AddressOption); 4] = [
    ("{env:GOOGLE_VERTEX_PROJECT}", |options| options.project.as_deref()),
    ("{env:GOOGLE_VERTEX_LOCATION}", |options| options.location.as_deref()),
    ("{env:AZURE_RESOURCE_NAME}", |options| options.resource_name.as_deref()),
    ("{env:AZURE_COGNITIVE_SERVICES_RESOURCE_NAME}", |options| options.resource_name.as_deref()),
];

macro_rules! vertex {
    ($publisher:literal) => {
        concat!(
            "https://{env:GOOGLE_VERTEX_LOCATION}-aiplatform.googleapis.com/v1",
            "/projects/{env:GOOGLE_VERTEX_PROJECT}/locations/{env:GOOGLE_VERTEX_LOCATION}",
            "/publishers/",
            $publisher
        )
    };
}

/// Where a transport leads if no address is given.
pub(crate) fn default_address(transport: Transport) -> Option<&'static str> {
    match transport {
        Openai => Some("https://api.openai.com/v1"),
        Openrouter => Some("https://openrouter.ai/api/v1"),
        Anthropic => Some("https://api.anthropic.com/v1"),
        Google => Some("https://generativelanguage.googleapis.com/v1beta"),
        GoogleVertex => Some(vertex!("google")),
        GoogleVertexAnthropic => Some(vertex!("anthropic")),
        OpenaiCompatible | Bedrock | BedrockMantle | BedrockRuntime => None,
    }
}

/// How the providers that use one npm package are reached.
pub(crate) struct Package {
    name: &'static str,
    pub transport: Transport,
    /// For a provider that the catalog gives no address. `{resource}` stands for the first of its
    /// variables that is no credential.
    pub address: Option<&'static str>,
    /// Whether only OpenAI's models follow the dialect of its address.
    pub hosts_other_makers: bool,
}

const fn speaking(name: &'static str, transport: Transport) -> Package {
    Package { name, transport, address: None, hosts_other_makers: false }
}

const fn compatible(name: &'static str, address: &'static str) -> Package {
    Package { address: Some(address), ..speaking(name, OpenaiCompatible) }
}

static PACKAGES: &[Package] = &[
    speaking("@ai-sdk/openai", Openai),
    speaking("@ai-sdk/openai-compatible", OpenaiCompatible),
    speaking("@openrouter/ai-sdk-provider", Openrouter),
    speaking("@ai-sdk/anthropic", Anthropic),
    speaking("@ai-sdk/google", Google),
    speaking("@ai-sdk/google-vertex", GoogleVertex),
    speaking("@ai-sdk/google-vertex/anthropic", GoogleVertexAnthropic),
    speaking("@ai-sdk/amazon-bedrock", Bedrock),
    speaking("@ai-sdk/amazon-bedrock/mantle", BedrockMantle),
    Package {
        address: Some("https://{resource}.openai.azure.com/openai/v1"),
        hosts_other_makers: true,
        ..speaking("@ai-sdk/azure", Openai)
    },
    compatible("@ai-sdk/cerebras", "https://api.cerebras.ai/v1"),
    compatible("@ai-sdk/cohere", "https://api.cohere.ai/compatibility/v1"),
    compatible("@ai-sdk/deepinfra", "https://api.deepinfra.com/v1/openai"),
    compatible("@ai-sdk/deepseek", "https://api.deepseek.com"),
    compatible("@ai-sdk/gateway", "https://ai-gateway.vercel.sh/v1"),
    compatible("@ai-sdk/groq", "https://api.groq.com/openai/v1"),
    compatible("@ai-sdk/mistral", "https://api.mistral.ai/v1"),
    compatible("@ai-sdk/perplexity", "https://api.perplexity.ai"),
    compatible("@ai-sdk/togetherai", "https://api.together.xyz/v1"),
    compatible("@ai-sdk/vercel", "https://api.v0.dev/v1"),
    compatible("@ai-sdk/xai", "https://api.x.ai/v1"),
    compatible("@aihubmix/ai-sdk-provider", "https://aihubmix.com/v1"),
    compatible(
        "ai-gateway-provider",
        "https://gateway.ai.cloudflare.com/v1/{env:CLOUDFLARE_ACCOUNT_ID}/{env:CLOUDFLARE_GATEWAY_ID}/compat",
    ),
    compatible("merge-gateway-ai-sdk-provider", "https://api-gateway.merge.dev/v1/openai"),
    compatible("venice-ai-sdk-provider", "https://api.venice.ai/api/v1"),
];

impl Package {
    pub(crate) fn named(name: &str) -> Option<&'static Self> {
        PACKAGES.iter().find(|package| package.name == name)
    }
}
