use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "reserved-option",
    severity: Severity::Error,
    summary: "A request option would replace a field that zuno sets.",
    explanation: "\
        The model, the conversation, the tools and streaming come from the plan. An option with \
        one of these names would make the request differ from what `zuno plan` shows.",
};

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
    for (key, at) in team.request_options() {
        let inside = at.members().filter(|_| key == "extraBody");
        for (key, at) in inside.chain([(key, at)]).filter(|(key, _)| RESERVED.contains(key)) {
            let finding = RULE.report(format!("request option `{key}` is set by zuno itself"));
            let help = "remove it; an agent's own text goes in `prompt`, and a wire id in the model's `id`";
            out.push(finding.at(at.key_span(), "reserved").help(help));
        }
    }
}
