use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::catalog::Unusable;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::Resolved;

pub(crate) static RULE: Rule = Rule {
    id: "unsupported-transport",
    severity: Severity::Error,
    summary: "A route goes over Bedrock.",
    explanation: "\
        zuno calls the OpenAI, Anthropic and Gemini APIs with a key or a token. It does not sign \
        requests for AWS, which Bedrock requires. A provider with a Bedrock transport may stay in \
        the config as long as no route uses it.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Resolved { choice, model } in team.routed_models() {
        let Err(Unusable::Unsupported(transport)) = model.connection() else { continue };
        out.push(
            RULE.report(format!(
                "`{}` uses transport `{transport}`, which zuno does not speak",
                model.id
            ))
            .at(choice.span, "routed to here")
            .at(team.provider_entry(model).transport().span_if_set(), "declared here")
            .help("use transport `anthropic` with the vendor's API, or `openai-compatible` with a gateway"),
        );
    }
}
