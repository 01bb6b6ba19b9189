use serde_json::Value;
use zuno_diagnostics::{Rule, Severity};

use crate::cursor::At;
use crate::findings::Findings;
use crate::request_options::EXTRA_BODY;
use crate::resolve::Team;
use crate::resolve::parameters::written_options;

pub(crate) static RULE: Rule = Rule {
    id: "reserved-option",
    severity: Severity::Error,
    summary: "A request option would replace a field that zuno sets.",
    explanation: "\
        The model, the conversation, the tools and streaming come from the plan. An option with \
        one of these names would make the request differ from what `zuno plan` shows.",
};

/// The fields that hold the model, the conversation, the tools and streaming, on any API.
const RESERVED: [&str; 9] = [
    "contents",
    "input",
    "instructions",
    "messages",
    "model",
    "stream",
    "system",
    "systemInstruction",
    "tools",
];

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (key, option) in written_options(&team.written) {
        if key == EXTRA_BODY {
            for (key, field) in option.members() {
                check_field(key, field, out);
            }
        } else {
            check_field(key, option, out);
        }
    }
}

fn check_field(key: &str, field: At<'_, Value>, out: &mut Findings<'_>) {
    if RESERVED.contains(&key) {
        let help =
            "remove it; an agent's own text goes in `prompt`, and a wire id in the model's `id`";
        let finding = RULE.report(format!("request option `{key}` is set by zuno itself"));
        out.push(finding.at(field.key_span(), "reserved").help(help));
    }
}
