use std::collections::HashSet;

use serde_json::Value;
use zuno_diagnostics::{Diagnostic, Rule, Severity, is_typo_of, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Keys, Provider, ProviderOptions, Surface, Transport};

use crate::builtin::{RESERVED, TITLE};
use crate::catalog::Connection;
use crate::cursor::At;
use crate::dialect::Sampling;
use crate::findings::{Findings, MAX_FINDINGS};
use crate::request_options::REQUEST_OPTIONS;
use crate::resolve::parameters;
use crate::resolve::routes::Resolved;
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "ignored-setting",
    severity: Severity::Warning,
    summary: "A valid setting has no effect.",
    explanation: "\
        zuno accepts the setting so that existing files still load, but does not act on it. This \
        applies to a `temperature` or `top_p` that the model would refuse, a `surface` that the \
        transport does not have, OAuth for an MCP server, and a misspelt name in a list of \
        exclusions. It also applies to another program's internal agents, such as `title` or \
        `summary`. The finding is an error for an exclusion that is one letter away from a real \
        name. It is a note for a provider option that zuno does not know.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    check_sampling(team, out);
    check_credential_commands(team, out);
    check_reserved_agents(team, out);
    check_oauth(team, out);
    check_surfaces(team, out);
    check_exclusions(team.root().disabled_providers(), team.catalog.provider_ids(), out);
    for (id, provider) in team.root().provider().entries() {
        if provider.blacklist().is_set() {
            check_exclusions(provider.blacklist(), team.catalog.model_keys(id), out);
        }
    }
    check_provider_options(team, out);
}

fn ignored<T>(message: String, setting: At<'_, T>) -> Diagnostic {
    RULE.report(message).at(setting.key_span(), "has no effect")
}

fn check_sampling(team: &Team, out: &mut Findings<'_>) {
    for agent in team.agents.values() {
        let entry = team.entry(agent);
        let settings = [(entry.temperature(), "temperature"), (entry.top_p(), "topP")];
        for (setting, option) in settings {
            if setting.is_set()
                && let Some(route) = team.usual_route(agent)
                && let Some(help) = why_not_sent(route, agent, option)
            {
                let message = format!("`{}` is not sent to `{}`", setting.key(), route.model.id);
                out.push(ignored(message, setting).help(help));
            }
        }
    }
}

/// Why the sampling `option` that `agent` sets is left out of its requests, if it is.
fn why_not_sent(route: Resolved<'_>, agent: &Agent, option: &str) -> Option<&'static str> {
    let model = route.model;
    model.connection().ok()?;
    let sent = parameters::route(model, Some(agent), route.request()).parameters;
    let fields = sent.get("generationConfig").and_then(Value::as_object).unwrap_or(&sent);
    if fields.contains_key(option) || (option == "topP" && fields.contains_key("top_p")) {
        None
    } else if model.family().sampling == Sampling::Fixed {
        Some("the model refuses any value but its own; remove it")
    } else if model.sampling() == Sampling::Fixed
        || (option == "temperature" && !model.takes_temperature())
    {
        Some("if the model accepts one, declare it with `\"temperature\": true`")
    } else if fields.contains_key("temperature") {
        Some("the model takes `temperature` or `top_p`, but not both; remove one")
    } else {
        Some("the model takes none while it reasons; remove it, or the reasoning level")
    }
}

fn check_credential_commands(team: &Team, out: &mut Findings<'_>) {
    for options in team.root().provider().values().map(|provider| provider.options()) {
        if options.api_key().is_set() && options.api_key_command().is_set() {
            let message = "`apiKeyCommand` is not run, since `apiKey` is set".to_owned();
            let finding = ignored(message, options.api_key_command());
            out.push(finding.at(options.api_key().key_span(), "wins").help("remove one of them"));
        }
    }
}

fn check_reserved_agents(team: &Team, out: &mut Findings<'_>) {
    let help = "titles and compaction run on `small_model`, and council synthesis on the preset's `council` category";
    for name in RESERVED {
        let entry = team.root().agents().entry(name);
        let only_switches_titles =
            name == TITLE && entry.members().map(|(key, _)| key).eq(["disable"]);
        if entry.is_set() && !only_switches_titles {
            out.push(ignored(format!("`{name}` is not an agent in zuno"), entry).help(help));
        }
    }
}

fn check_oauth(team: &Team, out: &mut Findings<'_>) {
    for (name, _) in team.written.enabled_servers() {
        let oauth = team.root().mcp().entry(name).oauth();
        if oauth.is_object() {
            let message = format!("zuno does not sign in to MCP server `{name}`");
            out.push(ignored(message, oauth).help("put a token in `headers`"));
        }
    }
}

fn check_surfaces(team: &Team, out: &mut Findings<'_>) {
    for model in team.catalog.models().filter(|model| team.provider_entry(model).is_set()) {
        let Ok(Connection { transport: Transport::OpenaiCompatible, .. }) = model.connection()
        else {
            continue;
        };
        let own = team.model_entry(model).provider().surface();
        let setting = if own.is_set() { own } else { team.provider_entry(model).surface() };
        if let Some(surface) = setting.get()
            && surface != Surface::Chat
        {
            let message = format!("transport `openai-compatible` has no `{surface}` surface");
            let help = "set `\"transport\": \"openai\"` to choose a surface";
            out.push(ignored(message, setting).help(help));
        }
    }
}

/// Reports each entry of `list` that is not one of `names` but is close to one.
fn check_exclusions<'a>(
    list: At<'_, Vec<impl AsRef<str>>>,
    names: impl IntoIterator<Item = &'a str>,
    out: &mut Findings<'_>,
) {
    let names: HashSet<&str> = names.into_iter().collect();
    let unknown = list.texts().filter(|(name, _)| !names.contains(name));
    for (name, span) in unknown.take(MAX_FINDINGS) {
        if let Some(meant) = suggest(name, names.iter().copied()) {
            out.push(
                RULE.report(format!("`{name}` excludes nothing"))
                    .severity(if is_typo_of(name, meant.name) {
                        Severity::Error
                    } else {
                        RULE.severity
                    })
                    .at(span, "has no effect")
                    .help(format!("did you mean `{}`?", meant.name)),
            );
        }
    }
}

/// An option that is close to a known one is left to `near-miss-key`.
fn check_provider_options(team: &Team, out: &mut Findings<'_>) {
    let known = || ProviderOptions::KEYS.iter().copied().chain(REQUEST_OPTIONS);
    for provider in team.root().provider().values() {
        for (key, option) in provider.options().other_members() {
            if Provider::KEYS.contains(&key) && key != "name" {
                let message = format!("`{key}` is no option, but a key of the provider");
                out.push(ignored(message, option).help("move it out of `options`"));
            } else if !REQUEST_OPTIONS.contains(&key) && suggest(key, known()).is_none() {
                out.push(
                    ignored(format!("provider option `{key}` is not used"), option)
                        .severity(Severity::Note)
                        .help("a request field goes under `extraBody`"),
                );
            }
        }
    }
}
