use zuno_diagnostics::{Diagnostic, Rule, Severity};
use zuno_schema::config::Actions;

use crate::cursor::At;
use crate::foreign_tools::our_name;
use crate::tree::Node;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-option",
    severity: Severity::Warning,
    summary: "An agent has a key that zuno does not know, and sends to the provider.",
    explanation: "\
        zuno sends an unknown key of an agent as a field of every request. Such a key is usually a \
        note or another program's setting, which the provider ignores or refuses. If you do want \
        to send it, put it under `options`, where it causes no finding. The finding is an error if \
        the key looks like a permission rule, such as `shell: false` or any key whose value is \
        `deny` or `ask`.",
};

pub(crate) fn report(key: &str, value: &Node) -> Diagnostic {
    let is_ability =
        our_name(key).is_some() || ["network", "internet", "web", "mcp"].contains(&key);
    let is_off = value.scalar().is_some_and(|value| {
        value == false || ["no", "off", "never", "none"].iter().any(|word| value == word)
    });
    if At::<Actions>::root(value).restricts() || (is_ability && is_off) {
        return RULE
            .report(format!("`{key}` reads as a rule, and is none"))
            .severity(Severity::Error)
            .at(value.key_span, "restricts nothing")
            .help("rules go under `permission.rules`, by the name of a tool");
    }
    RULE.report(format!("`{key}` is no key of an agent, and is sent to the provider"))
        .at(value.key_span, "not understood")
        .help("remove it, or move it under `options` if it is a field of the request")
}
