use serde_json::Value;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, suggest};

pub(crate) static RULE: Rule = Rule {
    id: "not-in-enum",
    severity: Severity::Error,
    summary: "A value is compared with a literal that its `enum` does not have.",
    explanation: "\
        The value can never equal the literal, so the comparison has the same result in every run. \
        Check the spelling of the literal.",
};

/// `text` can only be one of `choices`, and `literal` is none of them.
pub(crate) fn report(text: &str, literal: &Value, choices: &[Value], span: Span) -> Diagnostic {
    let bare = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (written, choices) = (bare(literal), Vec::from_iter(choices.iter().map(bare)));
    RULE.report(format!("`{text}` is never `{written}`"))
        .at(span, "not in its enum")
        .help(format!("it is one of {}", quoted(&choices)))
        .did_you_mean(&written, suggest(&written, choices.iter().map(String::as_str)))
}
