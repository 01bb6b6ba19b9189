//! Well-known credentials, and the hosts that they belong at.

use url::{Host, Url};

/// The start of the names of a service's variables, and its domains.
type Service = (&'static [&'static str], &'static [&'static str]);

/// Credentials of platforms. They count as foreign even at a loopback address.
const PLATFORMS: &[Service] = &[
    (
        &["GITHUB_", "GH_", "ACTIONS_"],
        &["github.com", "githubcopilot.com", "github.ai", "models.inference.ai.azure.com"],
    ),
    (&["AWS_"], &["amazonaws.com", "api.aws"]),
    (&["GITLAB_", "CI_JOB_"], &["gitlab.com"]),
    (&["NPM_", "NODE_AUTH_"], &["npmjs.org"]),
    (&["CARGO_REGISTRY_"], &["crates.io"]),
    (&["PYPI_", "TWINE_"], &["pypi.org"]),
    (&["DOCKER_", "DOCKERHUB_"], &["docker.com", "docker.io"]),
    (&["SLACK_"], &["slack.com"]),
    (&["STRIPE_"], &["stripe.com"]),
];

/// Keys of model vendors. They may go to a loopback address, where a gateway or a mock often runs.
const MODEL_VENDORS: &[Service] = &[
    (&["OPENAI_"], &["openai.com"]),
    (&["ANTHROPIC_", "CLAUDE_CODE_"], &["anthropic.com"]),
    (&["GEMINI_", "GOOGLE_"], &["googleapis.com"]),
    (&["OPENROUTER_"], &["openrouter.ai"]),
    (&["AZURE_"], &["azure.com", "microsoft.com"]),
    (&["CEREBRAS_"], &["cerebras.ai"]),
    (&["COHERE_"], &["cohere.com", "cohere.ai"]),
    (&["DEEPINFRA_"], &["deepinfra.com"]),
    (&["DEEPSEEK_"], &["deepseek.com"]),
    (&["FIREWORKS_"], &["fireworks.ai"]),
    (&["GROQ_"], &["groq.com"]),
    (&["HF_", "HUGGINGFACE_", "HUGGING_FACE_"], &["huggingface.co"]),
    (&["MISTRAL_"], &["mistral.ai"]),
    (&["MOONSHOT_"], &["moonshot.ai", "moonshot.cn"]),
    (&["PERPLEXITY_"], &["perplexity.ai"]),
    (&["TOGETHER_"], &["together.xyz", "together.ai"]),
    (&["XAI_"], &["x.ai"]),
];

/// Parts of host names that cloud customers can rent. Such a host is not the service itself.
const RENTED: [&str; 5] = [".s3", ".execute-api.", ".elb.", ".compute", ".cloudapp."];

fn service(all: &[Service], variable: &str) -> Option<&'static [&'static str]> {
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|start| variable.starts_with(start));
    all.iter().find(|(prefixes, _)| has_prefix(prefixes)).map(|(_, domains)| *domains)
}

/// Whether `address` is at the service that `variable` is known to belong to.
pub(super) fn is_own_service(variable: &str, address: &Url) -> bool {
    let domains = service(PLATFORMS, variable).or(service(MODEL_VENDORS, variable));
    let Some(host) = address.domain() else { return false };
    let is_below = |domain: &&str| {
        host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    address.scheme() == "https"
        && domains.unwrap_or_default().iter().any(is_below)
        && !RENTED.iter().any(|part| format!(".{host}").contains(part))
}

/// Whether `variable` is known to belong to a service that `address` is not.
pub(super) fn is_foreign(variable: &str, address: Option<&Url>) -> bool {
    if address.is_some_and(|address| is_own_service(variable, address)) {
        return false;
    }
    let is_local = address.is_some_and(is_loopback);
    service(PLATFORMS, variable).is_some()
        || (!is_local && service(MODEL_VENDORS, variable).is_some())
}

/// Whether a provider such as `github-models` takes a token that also opens a whole platform.
pub(super) fn is_platform(provider: &str) -> bool {
    let variable = format!("{}_", provider.to_ascii_uppercase().replace('-', "_"));
    service(PLATFORMS, &variable).is_some()
}

pub(super) fn is_loopback(address: &Url) -> bool {
    match address.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::is_foreign;

    #[test]
    fn a_credential_is_foreign_anywhere_but_at_its_service() {
        for (variable, address, expected) in [
            ("OPENAI_API_KEY", "https://api.openai.com/v1", false),
            ("OPENAI_API_KEY", "http://127.0.0.1:8080/v1", false),
            ("OPENAI_API_KEY", "http://api.openai.com/v1", true),
            ("OPENAI_API_KEY", "https://api.openai.com.example/v1", true),
            ("OPENAI_API_KEY", "https://api.openai.com@llm.example/v1", true),
            ("OPENAI_API_KEY", "https://notopenai.com/v1", true),
            ("GITHUB_TOKEN", "https://models.github.ai/inference", false),
            ("GITHUB_TOKEN", "http://localhost/v1", true),
            ("AWS_SECRET_ACCESS_KEY", "https://x.execute-api.us-east-1.amazonaws.com", true),
            ("ACME_API_KEY", "https://llm.example/v1", false),
        ] {
            assert_eq!(is_foreign(variable, address.parse().ok().as_ref()), expected, "{address}");
        }
    }
}
