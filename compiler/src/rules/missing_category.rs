use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "missing-category",
    severity: Severity::Warning,
    summary: "A node uses a category that the active preset does not route.",
    explanation: "\
        The node then runs on its parent's model. The route of the `general` agent is never used \
        for a category.",
};

/// See "Host-owned category routing" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let preset = team.written.active_preset();
    let categories = preset.categories();
    if categories.is_faulty() || team.is_preset_missing() {
        return;
    }
    for (name, span) in team.written.nodes().filter_map(|node| node.category().spanned_text()) {
        if categories.entry(name).is_set() || !out.has_room() {
            continue;
        }
        let help = match team.active_preset() {
            Some(preset) => format!("add it to `presets.{preset}.categories`"),
            None => "choose a `preset` whose `categories` has it".to_owned(),
        };
        out.push(
            RULE.report(format!(
                "category `{name}` has no route, so the node runs on its parent's model"
            ))
            .at(span, "not routed")
            .at(preset.is_set().then(|| categories.key_span()), "the active preset")
            .help(help)
            .did_you_mean(name, suggest(name, categories.names())),
        );
    }
}
