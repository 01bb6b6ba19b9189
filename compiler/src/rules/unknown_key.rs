use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, Suggestion};

use super::foreign_keys;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-key",
    severity: Severity::Error,
    summary: "An object has a key that the format does not know.",
    explanation: "\
        A misspelt key would otherwise do nothing, silently. When a known key is close, the \
        value is checked as if it had been written there, so that one run shows the faults below \
        it too.",
};

pub(crate) fn report(
    path: &[String],
    key: &str,
    span: Span,
    known: &[&str],
    meant: Option<Suggestion<'_>>,
) -> Diagnostic {
    let (place, help) = match path {
        [] => (String::new(), "`zuno schema config` lists the keys".to_owned()),
        _ => (format!(" in `{}`", path.join(".")), format!("the keys here are {}", quoted(known))),
    };
    let advice = match path {
        [] => foreign_keys::advice("Config", key),
        [section, _] if section == "provider" => foreign_keys::advice("Provider", key),
        _ => None,
    };
    RULE.report(format!("unknown key `{key}`{place}"))
        .at(span, "not a known key")
        .help(advice.map_or(help, str::to_owned))
        .did_you_mean(key, meant.filter(|_| advice.is_none()))
}
