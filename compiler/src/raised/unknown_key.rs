use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, Suggestion};
use zuno_schema::config::fields::*;

use super::foreign_keys;
use crate::key_path::KeyPath;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-key",
    severity: Severity::Error,
    summary: "An object has a key that the format does not know.",
    explanation: "\
        Without this check, a misspelt key would be ignored silently. If the key is close to a \
        known key, zuno checks the value as if you had written the known key. One check therefore \
        also shows the mistakes inside that value.",
};

/// Reports `key` in the object at `path`, which takes the keys `known`.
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
    let foreign = if path.is_empty() {
        foreign_keys::IN_CONFIG
    } else if KeyPath::ROOT.provider().any().matches(path) {
        foreign_keys::IN_PROVIDER
    } else if KeyPath::ROOT.workflows().any().matches(path) {
        foreign_keys::IN_WORKFLOW
    } else if known.contains(&"dependsOn") {
        foreign_keys::IN_NODE
    } else {
        &[]
    };
    let finding = RULE.report(format!("unknown key `{key}`{place}")).at(span, "not a known key");
    match foreign_keys::advice(foreign, key) {
        Some(advice) => finding.help(advice),
        None => finding.help(help).did_you_mean(key, meant),
    }
}
