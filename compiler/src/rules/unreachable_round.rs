use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::expression::Variable;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unreachable-round",
    severity: Severity::Warning,
    summary: "A loop waits for an exit code that would end it.",
    explanation: "\
        A command that exits with a code other than 0 fails its round of the loop. A failed round \
        ends the loop before `until` is evaluated, so `until` never sees that exit code. Set \
        `continueOnError` on the command to let the round continue.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for group in team.written.nodes() {
        for (read, parsed) in team.expressions.reads([group.repeat().until()]) {
            let (Variable::Node(id), Some("exitCode")) = (&read.variable, read.field.as_deref())
            else {
                continue;
            };
            let member = group.nodes().items().find(|member| member.name() == id.as_str());
            if let Some(member) = member
                .filter(|member| member.run().is_set() && !member.continue_on_error().is_set())
            {
                out.push(
                    RULE.report(format!(
                        "a failure of `{id}` ends the loop `{}`, with no next round",
                        group.name()
                    ))
                    .at(parsed.span_of(&read.range), "its `exitCode` is always 0 here")
                    .at(member.id().span(), "this command")
                    .help(format!("add `continueOnError: true` to `{id}`")),
                );
                break;
            }
        }
    }
}
