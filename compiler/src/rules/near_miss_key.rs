use zuno_diagnostics::{Diagnostic, Rule, Severity, suggest};

use crate::resolve::Team;
use crate::resolve::parameters::REQUEST_OPTIONS;
use crate::tree::At;
use crate::validate::keys_of;

pub(crate) static RULE: Rule = Rule {
    id: "near-miss-key",
    severity: Severity::Warning,
    summary: "A key in an open map is very close to a known one.",
    explanation: "\
        Agents, models, options and MCP entries accept keys that zuno does not know, and an \
        agent's go to the provider as request options. A typo there is not an error of the \
        schema, but the setting that was meant is not applied.",
};

pub(super) fn check(team: &Team, out: &mut Vec<Diagnostic>) {
    let mut inspect = |object: At<'_>, definition: Option<&str>, options: &[&'static str]| {
        let known = || definition.into_iter().flat_map(keys_of).chain(options.iter().copied());
        for (key, at) in object.members() {
            if at.is_faulty() || WIRE_NAMES.contains(&key) || known().any(|known| known == key) {
                continue;
            }
            if let Some(mut meant) = suggest(key, known()) {
                meant.certain &= !object.key(meant.name).is_set();
                let finding = RULE.report(format!("`{key}` is not a known key here"));
                out.push(finding.at(at.key_span(), "not applied").did_you_mean(key, Some(meant)));
            }
        }
    };
    for (_, agent) in team.at("agents").members() {
        inspect(agent, Some("Agent"), &REQUEST_OPTIONS);
        inspect(agent.key("options"), None, &REQUEST_OPTIONS);
    }
    for (_, provider) in team.at("provider").members() {
        inspect(provider.key("options"), Some("ProviderOptions"), &REQUEST_OPTIONS);
        for (_, model) in provider.key("models").members() {
            inspect(model, Some("Model"), &[]);
            inspect(model.key("limit"), Some("Limit"), &[]);
            inspect(model.key("cost"), Some("Cost"), &[]);
            inspect(model.key("modalities"), Some("Modalities"), &[]);
            inspect(model.key("options"), None, &REQUEST_OPTIONS);
            for (_, variant) in model.key("variants").members() {
                inspect(variant, Some("Variant"), &REQUEST_OPTIONS);
            }
        }
    }
    for (_, server) in team.at("mcp").members() {
        inspect(server, Some("McpServer"), &[]);
    }
}

/// Real request fields that resemble one of our options.
const WIRE_NAMES: [&str; 6] =
    ["reasoning_effort", "stop", "store", "tool_choice", "top_k", "top_p"];
