use std::collections::{BTreeMap, HashSet};

use serde_json::Value;
use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::{Piece, pieces};

use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::parameters::written_options;

pub(crate) static RULE: Rule = Rule {
    id: "secret-in-plan",
    severity: Severity::Error,
    summary: "A credential would be copied into the plan.",
    explanation: "\
        zuno copies request options and prompts into the plan with their values filled in, and a \
        plan is meant to be committed. Only some settings keep a reference such as `{env:NAME}` \
        for the run to fill in. They are `apiKey`, addresses, headers, and an MCP server's \
        arguments and `environment`.",
};

/// A variable whose name ends like this is surely a credential. A bare `KEY` is not enough, since
/// `JIRA_PROJECT_KEY` is none.
const CREDENTIAL_ENDINGS: [&str; 7] =
    ["API_KEY", "ACCESS_KEY", "PRIVATE_KEY", "SECRET_KEY", "TOKEN", "SECRET", "PASSWORD"];

/// An option with one of these in its name is no credential: `prompt_cache_key`, `stop_token`.
const HARMLESS_WORDS: [&str; 4] = ["cache", "stop", "eos", "idempotency"];

const HELP: &str = "put a credential in the provider's `options.apiKey` or `headers`; give anything else another name";

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut names_by_span = BTreeMap::new();
    for (key, option) in written_options(&team.written) {
        find_secret_options(key, option, &mut names_by_span);
    }
    let uses = &team.written.inlined.uses;
    let credentials = if uses.is_empty() { HashSet::new() } else { credential_variables(team) };
    for (variable, span) in uses {
        if credentials.contains(variable.as_str())
            || CREDENTIAL_ENDINGS.iter().any(|ending| variable.ends_with(ending))
        {
            names_by_span.insert(*span, variable);
        }
    }
    for (span, name) in names_by_span {
        let finding = RULE.report(format!("the value of `{name}` would be written into the plan"));
        out.push(finding.at(span, "frozen as it is").help(HELP));
    }
}

/// The variables that some provider or server takes its credential from.
fn credential_variables(team: &Team) -> HashSet<&str> {
    let mut variables = HashSet::new();
    let mut values = Vec::new();
    let mut maps = Vec::new();
    for provider in team.root().provider().values() {
        variables.extend(provider.env().texts().map(|(name, _)| name));
        values.push(provider.options().api_key());
        maps.extend([provider.headers(), provider.options().headers()]);
    }
    for server in team.root().mcp().values() {
        maps.extend([server.headers(), server.environment()]);
    }
    let named = maps.into_iter().flat_map(At::entries).filter(|(name, _)| is_secret_name(name));
    values.extend(named.map(|(_, value)| value));
    for piece in values.into_iter().filter_map(At::text).flat_map(pieces) {
        if let Piece::Env(name) = piece {
            variables.insert(name);
        }
    }
    let from_catalog = team.catalog.models().flat_map(|model| model.provider.env.iter().flatten());
    variables.extend(from_catalog.map(String::as_str));
    variables
}

/// Finds the strings, at any depth of `option`, whose key is named like a credential.
fn find_secret_options<'a>(
    key: &'a str,
    option: At<'a, Value>,
    found: &mut BTreeMap<Span, &'a str>,
) {
    if option.as_str().is_some()
        && is_secret_name(key)
        && !HARMLESS_WORDS.iter().any(|word| key.to_lowercase().contains(word))
    {
        found.insert(option.span(), key);
    }
    for (key, member) in option.members() {
        find_secret_options(key, member, found);
    }
}
