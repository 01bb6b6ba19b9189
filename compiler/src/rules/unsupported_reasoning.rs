use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, is_typo_of, suggest};
use zuno_schema::config;
use zuno_schema::config::Level;
use zuno_schema::config::fields::*;

use super::unknown_model_age;
use crate::catalog::Model;
use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::parameters::output_cap;
use crate::resolve::reasoning::{self, ReasoningRequest};
use crate::resolve::routes::Choice;
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "unsupported-reasoning",
    severity: Severity::Warning,
    summary: "A route asks for a reasoning level or variant that its model lacks.",
    explanation: "\
        A reasoning level works if the model has a variant of that name, or if the model has \
        `\"reasoning\": true` and no variants. zuno does not send a level from the config that the \
        model does not support. The finding is an error if you name a variant that does not exist, \
        or if you ask for the level with `--variant` or `--thinking`.",
};

/// See "Reasoning levels and variants" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (choice, agent) in team.choices() {
        check_choice(team, choice, agent, out);
    }
}

fn check_choice(team: &Team, choice: &Choice, agent: Option<&Agent>, out: &mut Findings<'_>) {
    if let Some((request, span)) = &choice.reasoning
        && let Some(finding) = describe(&RULE, team, choice, agent)
    {
        let is_error =
            team.written.is_flag(*span) || matches!(request, ReasoningRequest::Variant(_));
        out.push(if is_error { finding.severity(Severity::Error) } else { finding });
    }
}

/// Says under `rule` that a choice's reasoning will not be sent, if it will not.
pub(super) fn describe(
    rule: &'static Rule,
    team: &Team,
    choice: &Choice,
    agent: Option<&Agent>,
) -> Option<Diagnostic> {
    let (model, (request, span)) = (choice.model.as_ref().ok()?, choice.reasoning.as_ref()?);
    let is_off_anyway = never_reasons(model)
        && *request == ReasoningRequest::Level(Level::Off)
        && !team.written.is_flag(*span);
    if is_off_anyway
        || reasoning::is_supported(model, request, output_cap(model, agent))
        || unknown_model_age::applies(model, request)
        || may_be_misread(team.model_entry(model))
    {
        return None;
    }
    let wanted = match request {
        ReasoningRequest::Level(level) => format!("reasoning level `{level}`"),
        ReasoningRequest::Variant(name) => format!("variant `{name}`"),
        ReasoningRequest::Thinking => "reasoning level for `--thinking` to choose".to_owned(),
    };
    let finding = rule.report(format!("model `{}` has no {wanted}", model.id));
    Some(finding.at(*span, "not available").help(advice(model, request)))
}

/// Whether a fault or a typo, which is reported already, hides what the model can do.
fn may_be_misread(entry: At<'_, config::Model>) -> bool {
    let is_typo = |(key, _): (&str, _)| is_typo_of(key, entry.reasoning().key());
    entry.has_fault_within() || entry.other_members().any(is_typo)
}

fn never_reasons(model: &Model) -> bool {
    model.entry.reasoning != Some(true) && model.variants().next().is_none()
}

fn advice(model: &Model, request: &ReasoningRequest) -> String {
    if never_reasons(model) {
        return "it does not reason; if it does, declare it with `\"reasoning\": true`".to_owned();
    }
    let available = reasoning::available(model);
    if available.is_empty() {
        return "zuno knows no field that controls its reasoning here; set its provider's `dialect`, \
                or give the model `variants`"
            .to_owned();
    }
    if let ReasoningRequest::Level(level) = request
        && available.contains(&level.into())
    {
        return "raise `maxTokens`: it leaves no room for a thinking budget".to_owned();
    }
    if let ReasoningRequest::Variant(name) = request
        && let Some(meant) = suggest(name, available.iter().copied())
    {
        return format!("did you mean `{}`? It has {}", meant.name, quoted(&available));
    }
    format!("it has {}", quoted(&available))
}
