use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::Transport;

use crate::builtin::RESERVED;
use crate::catalog::Connection;
use crate::findings::Findings;
use crate::findings::MAX_FINDINGS;
use crate::resolve::Team;
use crate::resolve::parameters::REQUEST_OPTIONS;
use crate::untyped::At;
use crate::untyped::keys_of;

pub(crate) static RULE: Rule = Rule {
    id: "ignored-setting",
    severity: Severity::Warning,
    summary: "A valid setting has no effect.",
    explanation: "\
        The setting is accepted for the sake of existing files, but zuno will not act on it: a \
        temperature for a model that does not take one, a `surface` that the transport does not \
        have, OAuth for an MCP server, a misspelt name in a list of exclusions, or a side-work \
        agent of another program. A provider \
        option that zuno does not know is a note.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let ignored =
        |message: String, at: At<'_>| RULE.report(message).at(at.key_span(), "has no effect");
    for agent in team.agents.values().filter(|agent| agent.config.temperature.is_some()) {
        if let Some(route) =
            team.usual_route(agent).filter(|route| !route.model.takes_temperature())
        {
            let message = format!("`temperature` is not sent to `{}`", route.model.id);
            let help = "if the model accepts one, declare it with `\"temperature\": true`";
            out.push(ignored(message, team.entry(agent).key("temperature")).help(help));
        }
    }
    for name in RESERVED.into_iter().filter(|name| team.at("agents").key(name).is_set()) {
        let help = "compaction runs on `small_model`, and council synthesis on the preset's `council` category";
        out.push(
            ignored(format!("`{name}` is not an agent in zuno"), team.at("agents").key(name))
                .help(help),
        );
    }
    for (name, server) in team.written.enabled_servers() {
        if server.oauth.as_ref().is_some_and(|oauth| oauth.is_object()) {
            let message = format!("zuno does not sign in to MCP server `{name}`");
            out.push(
                ignored(message, team.at("mcp").key(name).key("oauth"))
                    .help("put a token in `headers`"),
            );
        }
    }
    for model in team.catalog.models() {
        let Ok(Connection { transport: Transport::OpenaiCompatible, .. }) = model.connection()
        else {
            continue;
        };
        let own = team.model_entry(model).key("provider").key("surface");
        let surface = if own.is_set() {
            own
        } else {
            team.at("provider").key(&model.provider_id).key("surface")
        };
        if let Some(name) = surface.str().filter(|name| *name != "chat") {
            let message = format!("transport `openai-compatible` has no `{name}` surface");
            out.push(
                ignored(message, surface)
                    .help("set `\"transport\": \"openai\"` to choose a surface"),
            );
        }
    }
    let mut misspelt = |list: At<'_>, names: Vec<&str>| {
        for (name, span) in
            list.strings().filter(|(name, _)| !names.contains(name)).take(MAX_FINDINGS)
        {
            if let Some(meant) = suggest(name, names.iter().copied()) {
                let finding =
                    RULE.report(format!("`{name}` excludes nothing")).at(span, "has no effect");
                out.push(finding.help(format!("did you mean `{}`?", meant.name)));
            }
        }
    };
    misspelt(team.at("disabled_providers"), team.catalog.provider_ids().collect());
    for (id, provider) in
        team.at("provider").members().filter(|(_, it)| it.key("blacklist").is_set())
    {
        misspelt(provider.key("blacklist"), team.catalog.keys_of(id).collect());
    }
    let known = || keys_of("ProviderOptions").chain(REQUEST_OPTIONS);
    for (_, provider) in team.at("provider").members() {
        for (key, at) in provider.key("options").members() {
            if known().all(|known| known != key) && suggest(key, known()).is_none() {
                let finding = ignored(format!("provider option `{key}` is not used"), at);
                out.push(
                    finding.severity(Severity::Note).help("a request field goes under `extraBody`"),
                );
            }
        }
    }
}
