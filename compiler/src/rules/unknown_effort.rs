use serde_json::Value;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;

use crate::cursor::At;
use crate::findings::Findings;
use crate::request_options::{EFFORT_OPTIONS, EFFORTS};
use crate::resolve::Team;
use crate::resolve::parameters::written_options;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-effort",
    severity: Severity::Warning,
    summary: "A request option names a reasoning effort that no provider is known to have.",
    explanation: "\
        `reasoningEffort`, `effort` and `thinkingLevel` are sent as they are written, so the \
        provider would refuse every request. An effort that a model lists in its \
        `reasoning_options` is accepted.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let of_providers =
        team.root().provider().values().flat_map(|provider| provider.options().other_members());
    let options = written_options(&team.written).into_iter().chain(of_providers);
    for (key, option) in options {
        if EFFORT_OPTIONS.contains(&key) {
            check_effort(team, option, out);
        }
    }
}

fn check_effort(team: &Team, option: At<'_, Value>, out: &mut Findings<'_>) {
    let Some(written) = option.as_str() else { return };
    // Gemini takes its levels in capitals too.
    let is_usual = EFFORTS.contains(&written)
        || (option.key() == "thinkingLevel" && EFFORTS.contains(&written.to_lowercase().as_str()));
    if is_usual || !out.has_room() {
        return;
    }
    let controls =
        team.catalog.models().flat_map(|model| model.entry.reasoning_options.iter().flatten());
    let mut listed = controls.flat_map(|control| control.values.iter().flatten().flatten());
    if !listed.any(|effort| effort == written) {
        out.push(
            RULE.report(format!("unknown reasoning effort `{written}`"))
                .at(option.span(), "no such effort")
                .help(format!("the usual efforts are {}", quoted(EFFORTS)))
                .did_you_mean(written, suggest(written, EFFORTS)),
        );
    }
}
