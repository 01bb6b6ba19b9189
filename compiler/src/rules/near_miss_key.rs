use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::Keys;
use zuno_schema::config::fields::*;
use zuno_schema::json::Object;

use crate::builtin::ROSTER;
use crate::cursor::At;
use crate::findings::Findings;
use crate::raised::foreign_keys::{self, ForeignKeys};
use crate::resolve::parameters::REQUEST_OPTIONS;
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "near-miss-key",
    severity: Severity::Warning,
    summary: "A key in an open map is close to a known one, or is another program's.",
    explanation: "\
        Agents, models, options and MCP entries accept keys that zuno does not know, and an \
        agent's go to the provider as request options. A typo there is not an error of the \
        schema, but the setting that was meant is not applied.",
};

/// Real request fields that resemble one of our options.
const WIRE_NAMES: [&str; 6] =
    ["reasoning_effort", "stop", "store", "tool_choice", "top_k", "top_p"];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for agent in team.root().agents().values() {
        check_object(agent, &REQUEST_OPTIONS, foreign_keys::IN_AGENT, out);
        check_options(agent.options(), out);
    }
    for provider in team.root().provider().values() {
        check_object(provider.options(), &REQUEST_OPTIONS, &[], out);
        for model in provider.models().values() {
            check_object(model, &[], foreign_keys::IN_MODEL, out);
            check_object(model.limit(), &[], &[], out);
            check_object(model.cost(), &[], &[], out);
            check_object(model.modalities(), &[], &[], out);
            check_options(model.options(), out);
            for variant in model.variants().values() {
                check_object(variant, &REQUEST_OPTIONS, &[], out);
            }
        }
    }
    for server in team.root().mcp().values() {
        check_object(server, &[], foreign_keys::IN_MCP_SERVER, out);
    }
    for agent in team.agents.values() {
        check_agent_name(team, agent, out);
    }
}

/// Checks an object that takes the fields of `T` and these request `options`.
fn check_object<T: Keys>(
    object: At<'_, T>,
    options: &[&str],
    foreign: ForeignKeys,
    out: &mut Findings<'_>,
) {
    check_keys(object, T::KEYS.iter().chain(options).copied(), foreign, out);
}

fn check_options(options: At<'_, Object>, out: &mut Findings<'_>) {
    check_keys(options, REQUEST_OPTIONS.into_iter(), &[], out);
}

fn check_keys<'k, T>(
    object: At<'_, T>,
    known: impl Iterator<Item = &'k str> + Clone,
    foreign: ForeignKeys,
    out: &mut Findings<'_>,
) {
    for (key, value) in object.members() {
        if value.is_faulty() || WIRE_NAMES.contains(&key) || known.clone().any(|name| name == key) {
            continue;
        }
        let finding = RULE
            .report(format!("`{key}` is not a known key here"))
            .at(value.key_span(), "not understood");
        if let Some(advice) = foreign_keys::advice(foreign, key) {
            out.push(finding.help(advice));
        } else if let Some(meant) = suggest(key, known.clone()) {
            out.push(finding.did_you_mean(key, Some(object.uncertain_if_taken(meant))));
        }
    }
}

/// A new agent with neither a prompt nor a description was probably meant to amend a built-in one.
fn check_agent_name(team: &Team, agent: &Agent, out: &mut Findings<'_>) {
    if agent.role.is_none()
        && agent.config.prompt.is_none()
        && agent.config.description.is_none()
        && let Some(meant) = suggest(&agent.key, ROSTER.iter().map(|role| role.name))
        && meant.certain
    {
        out.push(
            RULE.report(format!("`{}` is a new agent, with every tool", agent.key))
                .at(team.entry(agent).key_span(), "not built in")
                .help(format!("did you mean `{}`? If not, give it a `description`", meant.name)),
        );
    }
}
