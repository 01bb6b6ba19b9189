use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::Transport;
use zuno_schema::config::fields::*;

use crate::catalog::Unusable;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::Resolved;

pub(crate) static RULE: Rule = Rule {
    id: "unsupported-transport",
    severity: Severity::Error,
    summary: "A route goes over Bedrock or Vertex.",
    explanation: "\
        zuno speaks the OpenAI, Anthropic and Gemini APIs with a key, and does not sign requests \
        for a cloud account. An entry with such a transport is fine as long as no route uses it.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for Resolved { choice, model } in team.routed_models() {
        let Err(Unusable::Unsupported(transport)) = model.connection() else { continue };
        let direct = match transport {
            Transport::GoogleVertex => Transport::Google,
            _ => Transport::Anthropic,
        };
        out.push(
            RULE.report(format!(
                "`{}` uses transport `{transport}`, which zuno does not speak",
                model.id
            ))
            .at(choice.span, "routed to here")
            .at(team.provider_entry(model).transport().span_if_set(), "declared here")
            .help(format!(
                "use transport `{direct}` with the vendor's API, or `openai-compatible` with a gateway"
            )),
        );
    }
}
