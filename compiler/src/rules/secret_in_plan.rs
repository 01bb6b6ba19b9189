use std::collections::{BTreeMap, HashSet};

use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::secret::is_secret_name;
use zuno_schema::template::{Piece, pieces};

use crate::findings::Findings;
use crate::resolve::Team;
use crate::untyped::At;

pub(crate) static RULE: Rule = Rule {
    id: "secret-in-plan",
    severity: Severity::Error,
    summary: "A credential would be copied into the plan.",
    explanation: "\
        Request options and prompts are frozen as they are, and a plan is made to be committed. \
        Only `apiKey`, addresses, headers and an MCP server's arguments and `environment` keep a reference for \
        the run to fill in.",
};

/// Endings of a variable's name that leave no doubt, as that of `JIRA_PROJECT_KEY` does.
const CERTAIN: [&str; 7] =
    ["API_KEY", "ACCESS_KEY", "PRIVATE_KEY", "SECRET_KEY", "TOKEN", "SECRET", "PASSWORD"];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut credentials = HashSet::new();
    for (_, provider) in team.at("provider").members() {
        credentials.extend(provider.key("env").strings().map(|(name, _)| name));
        let key = provider.key("options").key("apiKey").str().unwrap_or_default();
        credentials.extend(pieces(key).filter_map(|piece| match piece {
            Piece::Env(name) => Some(name),
            Piece::Text(_) | Piece::File(_) => None,
        }));
    }
    let mut found = BTreeMap::new();
    for (key, at) in team.request_options() {
        under_secret_keys(key, at, &mut found);
    }
    let is_credential =
        |name: &str| credentials.contains(name) || CERTAIN.iter().any(|it| name.ends_with(it));
    for (variable, span) in team.written.inlined.uses.iter().filter(|it| is_credential(&it.0)) {
        found.insert(*span, variable.as_str());
    }
    out.extend(found.into_iter().map(|(span, name)| {
        RULE.report(format!("the value of `{name}` would be written into the plan"))
            .at(span, "frozen as it is")
            .help("put a credential in the provider's `options.apiKey` or `headers`; give anything else another name")
    }));
}

fn under_secret_keys<'a>(key: &'a str, at: At<'a>, found: &mut BTreeMap<Span, &'a str>) {
    // `prompt_cache_key` and `stop_token` are no credentials.
    let is_harmless =
        ["cache", "stop", "eos", "idempotency"].iter().any(|it| key.to_lowercase().contains(it));
    if is_secret_name(key) && !is_harmless && at.str().is_some() {
        found.insert(at.span(), key);
    }
    at.members().for_each(|(key, inner)| under_secret_keys(key, inner, found));
}
