use zuno_diagnostics::{Rule, Severity, suggest};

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

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let preset = team.router().preset();
    let categories = preset.key("categories");
    for (_, node) in team.nodes() {
        let Some(name) = node.key("category").str() else { continue };
        let preset_is_lost = team.active_preset().is_some() && !preset.is_set();
        if categories.key(name).is_set()
            || categories.is_faulty()
            || preset_is_lost
            || !out.has_room()
        {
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
            .at(node.key("category").span(), "not routed")
            .at(preset.is_set().then(|| categories.key_span()), "the active preset")
            .help(help)
            .did_you_mean(name, suggest(name, categories.keys())),
        );
    }
}
