use std::collections::HashSet;

use url::Url;
use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::template::has_reference;

use crate::catalog::{Model, Unusable};
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::Resolved;

pub(crate) static RULE: Rule = Rule {
    id: "unusable-provider",
    severity: Severity::Error,
    summary: "A route leads to a provider that cannot be called.",
    explanation: "\
        A provider needs a protocol (`transport`) and an `http` or `https` address \
        (`options.baseURL`). Transport `openai-compatible` has no default address. The provider's \
        headers must be valid in HTTP, and its `dialect` must be one that exists for its API. zuno \
        does not check a provider that no route uses.",
};

/// Why a model cannot be called.
struct Defect {
    /// The rest of a sentence about the provider.
    fact: String,
    help: &'static str,
    /// The key that is at fault. Absent if the provider is only in the catalog.
    span: Option<Span>,
}

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let mut seen = HashSet::new();
    for Resolved { choice, model } in team.routed_models() {
        if let Some(Defect { fact, help, span }) = defect(team, model)
            && seen.insert((&model.provider_id, fact.clone()))
            && !team.provider_entry(model).has_fault_within()
        {
            out.push(
                RULE.report(format!("provider `{}` {fact}", model.provider_id))
                    .at(span, "declared here")
                    .at(choice.span, "routed to here")
                    .help(help),
            );
        }
    }
}

fn defect(team: &Team, model: &Model) -> Option<Defect> {
    let (fact, help) = match model.connection() {
        Ok(connection) => {
            return invalid_address(team, model, &connection.base_url)
                .or_else(|| invalid_header(team, model));
        }
        Err(Unusable::Unsupported(_)) => return None,
        Err(Unusable::WrongDialect(name, api)) => {
            let own = team.model_entry(model).dialect().key_span_if_set();
            return Some(Defect {
                fact: format!("uses the `{api}` API, which has no dialect `{name}`"),
                help: "remove `dialect`, or set the `transport` that goes with it",
                span: own.or(team.provider_entry(model).dialect().key_span_if_set()),
            });
        }
        Err(Unusable::UnknownProtocol) => {
            ("has no known protocol", "set its `transport` and `options.baseURL`")
        }
        Err(Unusable::UnknownAddress) => ("has no address", "set its `options.baseURL`"),
    };
    Some(Defect { fact: fact.to_owned(), help, span: team.provider_entry(model).key_span_if_set() })
}

fn invalid_address(team: &Team, model: &Model, address: &str) -> Option<Defect> {
    let is_http = Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if is_http || has_reference(address) {
        return None;
    }
    let provider = team.provider_entry(model);
    let by_precedence = [
        provider.options().endpoint(),
        provider.options().base_url(),
        team.model_entry(model).provider().api(),
        provider.api(),
    ];
    let span = by_precedence.into_iter().find_map(|setting| setting.key_span_if_set());
    Some(Defect {
        fact: "has an invalid address".to_owned(),
        help: "write it like `http://localhost:11434/v1`",
        span: span.or(provider.key_span_if_set()),
    })
}

fn invalid_header(team: &Team, model: &Model) -> Option<Defect> {
    let provider = team.provider_entry(model);
    let maps =
        [provider.headers(), provider.options().headers(), team.model_entry(model).headers()];
    let (name, value) = maps.into_iter().flat_map(|map| map.entries()).find(|(name, value)| {
        !is_header_name(name) || value.text().is_some_and(|text| text.contains(char::is_control))
    })?;
    Some(Defect {
        fact: format!("has an invalid header `{name}`"),
        help: "a name is one word, and a value is one line",
        span: value.key_span_if_set(),
    })
}

/// Whether `name` is a token, as RFC 9110 defines it.
fn is_header_name(name: &str) -> bool {
    let is_allowed =
        |letter: char| letter.is_ascii_alphanumeric() || "!#$%&'*+-.^_`|~".contains(letter);
    !name.is_empty() && name.chars().all(is_allowed)
}
