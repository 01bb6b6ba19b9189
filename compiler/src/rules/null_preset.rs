use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "null-preset",
    severity: Severity::Warning,
    summary: "`\"preset\": null` is used to clear the preset of a lower layer.",
    explanation: "\
        Setting `preset` to `null` is the same as leaving the key out, so the preset from the \
        lower config layer stays active. Choose another preset instead. An empty preset sets no \
        agent's route.",
};

/// See "Switching teams at run time" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some((name, chosen)) = team.root().preset().spanned_text() else { return };
    for higher in team.written.layers.iter().filter(|layer| layer.origin.file > chosen.file) {
        let preset = higher.root().preset();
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
