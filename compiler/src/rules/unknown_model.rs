use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, suggest};

use crate::catalog::Miss;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::routes::Choice;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-model",
    severity: Severity::Warning,
    summary: "A route names a model that is not in the catalog.",
    explanation: "\
        A route is `provider/model`, made of the keys under `provider`, or of those in a \
        models.dev catalog. The route is skipped and the next candidate is used. It is an error \
        when it comes from `--model`, or when it leaves the selected agent without a route.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let stranded = team.primary().map(|agent| &agent.as_primary).filter(|it| it.winner().is_none());
    let is_fatal = |choice: &Choice| {
        choice.span.file == team.written.flags_file
            || stranded.is_some_and(|it| it.candidates.iter().any(|(_, it)| it.span == choice.span))
    };
    for choice in team.active_choices() {
        if (out.has_room() || is_fatal(&choice))
            && let Some(finding) = describe(&RULE, team, &choice)
        {
            out.push(if is_fatal(&choice) { finding.severity(Severity::Error) } else { finding });
        }
    }
}

/// Says under `rule` why a choice names no model, unless that is the echo of another fault.
pub(super) fn describe(rule: &'static Rule, team: &Team, choice: &Choice) -> Option<Diagnostic> {
    let miss = *choice.model.as_ref().err()?;
    let id = &choice.id;
    let (provider, key) = id.split().unwrap_or(("", id));
    let declared = team.at("provider").key(provider);
    if declared.key("models").key(key).is_faulty() {
        return None;
    }
    let models = || team.catalog.models();
    let (message, help) = match miss {
        Miss::Unqualified => (format!("model `{id}` names no provider"), "write `provider/model`".to_owned()),
        Miss::UnknownProvider => (
            format!("unknown provider `{provider}` in `{id}`"),
            "declare it under `provider`, or get the models.dev catalog with `zuno models --refresh`".to_owned(),
        ),
        Miss::UnknownModel => {
            let siblings = models().filter(|it| it.provider_id.as_str() == provider).map(|it| &it.key);
            (format!("unknown model `{id}`"), format!("the models of `{provider}` are {}", quoted(siblings)))
        }
        Miss::FilteredBy(list) => {
            let at = if list.ends_with("_providers") { team.at(list) } else { declared.key(list) };
            let finding = rule.report(format!("model `{id}` is excluded by `{list}`"));
            let finding = finding.at(choice.span, "not available").at(at.key_span(), "excluded here");
            return Some(finding.help("change the list, or choose another model"));
        }
    };
    let in_provider =
        |name: &str| models().filter(|it| it.provider_id.as_str() == name).collect::<Vec<_>>();
    let meant = match miss {
        Miss::UnknownProvider => {
            suggest(provider, team.catalog.provider_ids()).map(|it| format!("{}/{key}", it.name))
        }
        _ => {
            let pool =
                if miss == Miss::Unqualified { models().collect() } else { in_provider(provider) };
            let close = || suggest(key, pool.iter().map(|it| it.key.as_str())).map(|it| it.name);
            let name = if pool.iter().any(|it| it.key == key) { Some(key) } else { close() };
            pool.iter().find(|it| Some(it.key.as_str()) == name).map(|it| it.id.to_string())
        }
    };
    // Never repaired automatically: a neighbouring model can cost ten times as much.
    let help = meant.map_or(help, |meant| format!("did you mean `{meant}`?"));
    Some(rule.report(message).at(choice.span, "not in the catalog").help(help))
}
