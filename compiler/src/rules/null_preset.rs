use zuno_diagnostics::{Rule, Severity};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "null-preset",
    severity: Severity::Warning,
    summary: "`\"preset\": null` is used to clear the preset of a lower layer.",
    explanation: "\
        `null` says nothing, so the lower layer's preset stays active. Choose another preset \
        instead; an empty one routes no agent.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let (Some(name), chosen) = (team.active_preset(), team.at("preset").span()) else { return };
    for layer in team.written.layers.iter().filter(|layer| layer.origin.file > chosen.file) {
        let preset = layer.tree.at().key("preset");
        if preset.is_null() {
            out.push(
                RULE.report(format!("`\"preset\": null` leaves preset `{name}` active"))
                    .at(preset.span(), "says nothing")
                    .at(chosen, "still in force")
                    .help("name another preset; an empty one, `{}`, routes no agent"),
            );
        }
    }
}
