use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::expression::Presence;

pub(crate) static RULE: Rule = Rule {
    id: "maybe-absent",
    severity: Severity::Error,
    summary: "An expression reads something that may be absent, without a guard.",
    explanation: "\
        A node that is omitted has no output, and one that fails under `continueOnError` may have \
        none. A property is optional unless its schema lists it under `required`, and `previous` \
        is absent in the first round. Test with `has()` first, or test the node's `status`. A \
        guard in a node's `when` holds for its other expressions too.",
};

/// `guard` is the condition that shows `text` to be there.
pub(crate) fn report(text: &str, guard: &str, presence: &Presence, span: Span) -> Diagnostic {
    let label = match presence {
        Presence::Unless(statuses) => {
            let statuses = Vec::from_iter(statuses.iter().map(|status| format!("`{status}`")));
            format!("absent if the status is {}", statuses.join(" or "))
        }
        _ => "not always there".to_owned(),
    };
    let help = format!("guard it, as in `{guard} && …` or `{guard} ? {text} : …`");
    RULE.report(format!("`{text}` may be absent")).at(span, label).help(help)
}
