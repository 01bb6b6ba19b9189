use std::collections::HashSet;

use url::Url;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::template::has_reference;

use crate::catalog::{Model, Unusable};
use crate::findings::Findings;
use crate::resolve::Team;
use crate::untyped::At;

pub(crate) static RULE: Rule = Rule {
    id: "unusable-provider",
    severity: Severity::Error,
    summary: "A route leads to a provider that cannot be called.",
    explanation: "\
        A provider needs a protocol (`transport`) and an `http` or `https` address \
        (`options.baseURL`), and its headers must be valid in HTTP. Only `openai`, `anthropic`, \
        `google` and `openrouter` have a default address. A provider that no route uses is not \
        checked.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut seen = HashSet::new();
    for choice in team.routed_choices() {
        let Ok(model) = &choice.model else { continue };
        let provider = team.at("provider").key(&model.provider_id);
        let Some((problem, help, at)) = problem(model, provider, team.model_entry(model)) else {
            continue;
        };
        if !provider.has_fault_within() && seen.insert((model.provider_id.clone(), problem.clone()))
        {
            let finding = RULE.report(format!("provider `{}` {problem}", model.provider_id));
            let finding = finding.at(at.is_set().then(|| at.key_span()), "declared here");
            out.push(finding.at(choice.span, "routed to here").help(help));
        }
    }
}

fn problem<'a>(
    model: &Model,
    provider: At<'a>,
    entry: At<'a>,
) -> Option<(String, &'static str, At<'a>)> {
    let base_url = match model.connection() {
        Ok(connection) => connection.base_url,
        Err(Unusable::Unsupported(_)) => return None,
        Err(Unusable::UnknownProtocol) => {
            return Some((
                "has no known protocol".into(),
                "set its `transport` and `options.baseURL`",
                provider,
            ));
        }
        Err(Unusable::UnknownAddress) => {
            return Some(("has no address".into(), "set its `options.baseURL`", provider));
        }
    };
    let is_http = Url::parse(base_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if !is_http && !has_reference(base_url) {
        let options = provider.key("options");
        let places = [
            options.key("endpoint"),
            options.key("baseURL"),
            entry.key("provider").key("api"),
            provider.key("api"),
        ];
        let at = places.into_iter().find(|at| at.is_set()).unwrap_or(provider);
        return Some((
            "has an invalid address".into(),
            "write it like `http://localhost:11434/v1`",
            at,
        ));
    }
    let is_token = |name: &str| {
        !name.is_empty()
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(it))
    };
    let mut headers = [provider, provider.key("options"), entry]
        .into_iter()
        .flat_map(|it| it.key("headers").members());
    let (name, at) = headers.find(|(name, at)| {
        !is_token(name) || at.str().is_some_and(|it| it.contains(char::is_control))
    })?;
    Some((
        format!("has an invalid header `{name}`"),
        "a name is one word, and a value is one line",
        at,
    ))
}
