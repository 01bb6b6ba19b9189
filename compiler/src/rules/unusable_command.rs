use indexmap::IndexMap;
use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Cursor, SlashCommand};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unusable-command",
    severity: Severity::Warning,
    summary: "A command has no template, or names an agent or a model that does not exist.",
    explanation: "\
        This rule is about slash commands. The command fails when a person sends it. Slash \
        commands are not part of a plan, so a faulty command does not stop any run.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, command) in team.root().command().cast::<IndexMap<String, SlashCommand>>().entries()
    {
        if !command.is_set() || command.has_fault_within() || !out.has_room() {
            continue;
        }
        if command.template().text().is_none_or(|text| text.trim().is_empty()) {
            out.push(
                RULE.report(format!("command `{name}` has no template"))
                    .at(command.key_span(), "sends nothing")
                    .help(
                        "write its prompt in `template`, or below a Markdown file's front matter",
                    ),
            );
        }
        if let Some((agent, span)) = command.agent().spanned_text()
            && !team.agents.contains_key(agent)
        {
            out.push(
                RULE.report(format!("command `{name}` names unknown agent `{agent}`"))
                    .at(span, "no such agent")
                    .help(format!("the agents are {}", quoted(team.agent_names())))
                    .did_you_mean(agent, suggest(agent, team.agent_names())),
            );
        }
        if let Some((model, span)) = command.model().spanned_text()
            && team.catalog.find(&model.into()).is_err()
        {
            let known = team.catalog.models().map(|model| model.id.as_str());
            out.push(
                RULE.report(format!("command `{name}` names unknown model `{model}`"))
                    .at(span, "no such model")
                    .help("`zuno models` lists the models")
                    .did_you_mean(model, suggest(model, known)),
            );
        }
    }
}
