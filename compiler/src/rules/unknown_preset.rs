use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, Suggestion, suggest};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-preset",
    severity: Severity::Error,
    summary: "The chosen preset does not exist.",
    explanation: "\
        If zuno continued without the preset, the agents would run on different models from the \
        ones that you intended.",
};

/// See "Presets" in the Zuno model routing guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some((name, span)) = team.root().preset().spanned_text() else { return };
    let presets = team.root().presets();
    if presets.entry(name).is_set() || presets.entry(name).is_faulty() {
        return;
    }
    let help = match presets.names().next() {
        Some(_) => format!("the presets are {}", quoted(presets.names())),
        None => "define it under `presets`".to_owned(),
    };
    // Never repaired automatically, since another preset means other models.
    let meant = suggest(name, presets.names()).map(|meant| Suggestion { certain: false, ..meant });
    out.push(
        RULE.report(format!("unknown preset `{name}`"))
            .at(span, "not in `presets`")
            .help(help)
            .did_you_mean(name, meant),
    );
}
