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
        The format passes such a key on as a field of every request. It is more often a note or \
        another program's setting, which a provider ignores or refuses. Under `options` it is \
        sent without a finding. It is an error if it reads as a rule, like `shell: false` or any \
        key whose value is `deny` or `ask`.",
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
