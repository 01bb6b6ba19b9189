use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Suggestion, suggest};
use zuno_schema::config::fields::*;

use crate::catalog::{LookupError, Model};
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::Choice;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-model",
    severity: Severity::Warning,
    summary: "A route names a model that is not in the catalog.",
    explanation: "\
        A route has the form `provider/model`. Both names must be keys under `provider` in your \
        config, or come from a models.dev catalog. zuno skips the unknown route, and uses the next \
        route that applies. The finding is an error if the route comes from `--model`, or if the \
        selected agent is left without a route.",
};

/// See "The two top-level model keys" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for choice in unknown_choices(team) {
        let is_error = team.written.is_flag(choice.span) || strands_primary_agent(team, choice);
        if (is_error || out.has_room())
            && let Some(finding) = describe(&RULE, team, choice)
        {
            out.push(if is_error { finding.severity(Severity::Error) } else { finding });
        }
    }
}

/// Every choice outside inactive presets that names no model, fallbacks included, each once.
fn unknown_choices(team: &Team) -> Vec<&Choice> {
    let candidates = team.agents.values().flat_map(|agent| [&agent.as_primary, &agent.as_child]);
    let mut choices: Vec<&Choice> = candidates
        .flat_map(|candidates| candidates.choices())
        .chain(team.categories.values())
        .chain(&team.small_model)
        .flat_map(Choice::fallbacks_and_self)
        .filter(|choice| choice.model.is_err())
        .collect();
    choices.sort_by_key(|choice| choice.span);
    choices.dedup_by_key(|choice| choice.span);
    choices
}

/// Whether `choice` is a candidate of the primary agent, and no other candidate is usable.
fn strands_primary_agent(team: &Team, choice: &Choice) -> bool {
    team.primary().is_some_and(|agent| {
        agent.as_primary.winner().is_none()
            && agent.as_primary.choices().any(|candidate| candidate.span == choice.span)
    })
}

/// Says under `rule` why a choice names no model, unless a fault that is already reported hides it.
pub(super) fn describe(rule: &'static Rule, team: &Team, choice: &Choice) -> Option<Diagnostic> {
    let error = *choice.model.as_ref().err()?;
    let id = &choice.id;
    let (provider, key) = id.split().unwrap_or(("", id));
    if team.root().provider().entry(provider).models().entry(key).is_faulty() {
        return None;
    }
    let (message, meant, help) = match error {
        LookupError::Unqualified => (
            format!("model `{id}` names no provider"),
            closest_model(key, team.catalog.models()),
            "write `provider/model`".to_owned(),
        ),
        LookupError::UnknownProvider => (
            format!("unknown provider `{provider}` in `{id}`"),
            suggest(provider, team.catalog.provider_ids()).map(|meant| format!("{}/{key}", meant.name)),
            "declare it under `provider`, or get the models.dev catalog with `zuno models --refresh`"
                .to_owned(),
        ),
        LookupError::UnknownModel => {
            let siblings = team.catalog.models().filter(|model| *model.provider_id == *provider);
            let keys = quoted(siblings.clone().map(|model| &model.key));
            let help = format!("the models of `{provider}` are {keys}");
            (format!("unknown model `{id}`"), closest_model(key, siblings), help)
        }
        LookupError::Excluded(exclusion) => {
            let list = exclusion.list(team.root(), id);
            return Some(
                rule.report(format!("model `{id}` is excluded by `{}`", list.key()))
                    .at(choice.span, "not available")
                    .at(list.key_span(), "excluded here")
                    .help("change the list, or choose another model"),
            );
        }
    };
    // Never repaired automatically: a neighbouring model can cost ten times as much.
    let meant = meant.as_deref().map(|name| Suggestion { name, certain: false });
    let finding = rule.report(message).at(choice.span, "not in the catalog");
    Some(finding.help(help).did_you_mean(id, meant))
}

/// The id of the first of `models` whose key is `key`, or else is close to it.
fn closest_model<'a>(key: &str, models: impl Iterator<Item = &'a Model> + Clone) -> Option<String> {
    let with_key = |key: &str| models.clone().find(|model| model.key == key);
    let keys = models.clone().map(|model| model.key.as_str());
    let model = with_key(key).or_else(|| with_key(suggest(key, keys)?.name))?;
    Some(model.id.to_string())
}
