use zuno_diagnostics::{Rule, Severity, suggest};

use crate::builtin::ROSTER;
use crate::findings::Findings;
use crate::raised::foreign_keys;
use crate::resolve::parameters::REQUEST_OPTIONS;
use crate::resolve::{Agent, Team};
use crate::untyped::At;
use crate::untyped::keys_of;

pub(crate) static RULE: Rule = Rule {
    id: "near-miss-key",
    severity: Severity::Warning,
    summary: "A key in an open map is close to a known one, or is another program's.",
    explanation: "\
        Agents, models, options and MCP entries accept keys that zuno does not know, and an \
        agent's go to the provider as request options. A typo there is not an error of the \
        schema, but the setting that was meant is not applied.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut inspect = |object: At<'_>, definition: Option<&str>, options: &[&'static str]| {
        let foreign = match definition {
            Some("Agent") => foreign_keys::IN_AGENT,
            Some("Model") => foreign_keys::IN_MODEL,
            Some("McpServer") => foreign_keys::IN_MCP_SERVER,
            _ => &[],
        };
        let known = || definition.into_iter().flat_map(keys_of).chain(options.iter().copied());
        for (key, at) in object.members() {
            if at.is_faulty() || WIRE_NAMES.contains(&key) || known().any(|known| known == key) {
                continue;
            }
            let finding = RULE.report(format!("`{key}` is not a known key here"));
            let finding = finding.at(at.key_span(), "not understood");
            if let Some(advice) = foreign_keys::advice(foreign, key) {
                out.push(finding.help(advice));
            } else if let Some(meant) = suggest(key, known()) {
                out.push(finding.did_you_mean(key, Some(object.vacant(meant))));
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
    // An entry that says nothing of what the agent is for was meant to amend another.
    let is_bare = |it: &&Agent| {
        it.role.is_none() && it.config.prompt.is_none() && it.config.description.is_none()
    };
    for agent in team.agents.values().filter(is_bare) {
        let meant = suggest(&agent.key, ROSTER.iter().map(|role| role.name));
        if let Some(meant) = meant.filter(|meant| meant.certain) {
            let finding = RULE.report(format!("`{}` is a new agent, with every tool", agent.key));
            let help = format!("did you mean `{}`? If not, give it a `description`", meant.name);
            out.push(finding.at(team.entry(agent).key_span(), "not built in").help(help));
        }
    }
}

/// Real request fields that resemble one of our options.
const WIRE_NAMES: [&str; 6] =
    ["reasoning_effort", "stop", "store", "tool_choice", "top_k", "top_p"];
