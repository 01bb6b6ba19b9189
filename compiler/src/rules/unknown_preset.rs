use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, Suggestion, suggest};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-preset",
    severity: Severity::Error,
    summary: "The chosen preset does not exist.",
    explanation: "\
        Going on without it would run the whole team on other models than were meant.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(name) = team.active_preset() else { return };
    let preset = team.router().preset();
    if !preset.is_set() && !preset.is_faulty() {
        let names = || team.at("presets").keys();
        let finding = RULE
            .report(format!("unknown preset `{name}`"))
            .at(team.at("preset").span(), "not in `presets`");
        let meant = suggest(name, names()).map(|meant| Suggestion { certain: false, ..meant });
        let help = match names().next() {
            Some(_) => format!("the presets are {}", quoted(names())),
            None => "define it under `presets`".to_owned(),
        };
        out.push(finding.help(help).did_you_mean(name, meant));
    }
}
