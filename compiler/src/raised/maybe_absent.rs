use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};
use zuno_schema::expression::Presence;

pub(crate) static RULE: Rule = Rule {
    id: "maybe-absent",
    severity: Severity::Error,
    summary: "An expression reads something that may be absent, without a guard.",
    explanation: "\
        A value can be absent for four reasons. A node that `when` omits has no output. A node \
        that fails under `continueOnError` may have no output. A property is optional unless its \
        schema lists it under `required`. `previous` is absent in the first round of a loop. \
        Before you read such a value, test it with `has()`, or test the node's `status`. A test in \
        a node's `when` also covers that node's other expressions.",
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
