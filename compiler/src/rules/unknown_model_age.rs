use zuno_diagnostics::{Rule, Severity};

use crate::catalog::Model;
use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::controls::Controls;
use crate::resolve::reasoning::{ReasoningRequest, has_generic_levels};

pub(crate) static RULE: Rule = Rule {
    id: "unknown-model-age",
    severity: Severity::Warning,
    summary: "A route asks for reasoning, and how to ask depends on its model's age.",
    explanation: "\
        Older Claude and Gemini models take a number of thinking tokens, and newer models take a \
        named effort. Each kind refuses the other kind's setting. zuno tells them apart by the \
        model's `id`, `reasoning_options` or `release_date`. If none of these settles it, zuno \
        does not send the reasoning level. The finding is an error if you ask for the level with \
        `--variant` or `--thinking`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (choice, _) in team.choices() {
        if let (Ok(model), Some((request, span))) = (&choice.model, &choice.reasoning)
            && applies(model, request)
            && !team.model_entry(model).has_fault_within()
        {
            let finding = RULE
                .report(format!("cannot tell how `{}` is asked to reason", model.id))
                .at(*span, "not sent")
                .at(team.model_entry(model).key_span_if_set(), "its age is unknown")
                .help("give the model a `release_date` in the form `\"2026-02-05\"`");
            let is_flag = team.written.is_flag(*span);
            out.push(if is_flag { finding.severity(Severity::Error) } else { finding });
        }
    }
}

/// Whether `request` cannot be sent because the age of `model` is unknown.
pub(super) fn applies(model: &Model, request: &ReasoningRequest) -> bool {
    !matches!(request, ReasoningRequest::Variant(_))
        && has_generic_levels(model)
        && model.connection().is_ok_and(|connection| Controls::of(model, connection).is_err())
}
