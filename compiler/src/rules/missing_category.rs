use zuno_diagnostics::{Rule, Severity, is_typo_of, suggest};
use zuno_schema::config::fields::*;

use crate::builtin::COUNCIL_CATEGORY;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "missing-category",
    severity: Severity::Warning,
    summary: "A preset does not route a category that is in use.",
    explanation: "\
        If the preset has no route for a node's `category`, the node runs on the model of its \
        parent agent. The route of the `general` agent is never used for a category. This rule \
        also checks every preset for a category that looks like a typo of `council`, or of a \
        category that a node uses.",
};

/// How many categories each is compared with. It keeps the search linear.
const MAX_COMPARED: usize = 64;

/// See "Host-owned category routing" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    check_nodes(team, out);
    check_spelling(team, out);
}

fn check_spelling(team: &Team, out: &mut Findings<'_>) {
    let mut used = team.used_categories();
    used.insert(COUNCIL_CATEGORY);
    for (preset, entry) in team.root().presets().entries() {
        let categories = entry.categories();
        // What the active preset lacks for a node is reported at the node.
        let is_active = team.is_active_preset(preset);
        for (name, route) in categories.entries().filter(|(name, _)| !used.contains(name)) {
            let is_meant = |meant: &&&str| {
                is_typo_of(name, meant)
                    && !categories.entry(meant).is_set()
                    && (!is_active || **meant == COUNCIL_CATEGORY)
            };
            if out.has_room()
                && let Some(meant) = used.iter().rev().take(MAX_COMPARED).find(is_meant)
            {
                out.push(
                    RULE.report(format!("preset `{preset}` routes `{name}`, and not `{meant}`"))
                        .at(route.key_span(), "nothing uses this category")
                        .did_you_mean(name, suggest(name, [*meant])),
                );
            }
        }
    }
}

fn check_nodes(team: &Team, out: &mut Findings<'_>) {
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
