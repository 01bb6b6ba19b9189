use zuno_diagnostics::{Rule, Severity, Span};
use zuno_schema::config::fields::*;
use zuno_schema::tool::Tool;

use crate::findings::Findings;
use crate::resolve::authority::{PlacedRule, Withheld};
use crate::resolve::delegation::{Obstacle, workflow_obstacle};
use crate::resolve::workflows::Workflow;
use crate::resolve::{Agent, Team};

pub(crate) static RULE: Rule = Rule {
    id: "unrunnable-workflow",
    severity: Severity::Warning,
    summary: "The primary agent cannot run a workflow.",
    explanation: "\
        A workflow runs with the permissions of the primary agent, even when you start it with \
        `--workflow`. The primary agent needs the `workflow` tool, and every node's agent must be \
        among its delegates. It needs the `task` permission for each of those agents and for \
        `workflow:<name>`. `subagent_depth` must be 1 or more.",
};

/// See "Depth, permissions, and capacity" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(agent) = team.primary() else { return };
    if team.entry(agent).has_fault_within() {
        return;
    }
    let help = "lift that limit, or choose another primary agent, as with `--agent orchestrator`";
    for workflow in &team.workflows {
        // A node that no agent can run is already reported.
        if workflow.runners.iter().all(|name| team.child(Some(agent), name).is_ok())
            && let Some((reason, cause)) = hindrance(team, agent, workflow)
        {
            out.push(
                RULE.report(format!(
                    "agent `{}` cannot run workflow `{}`: {reason}",
                    agent.name, workflow.name
                ))
                .at(team.workflow_entry(workflow).key_span(), "cannot be run")
                .at(cause, "because of this")
                .help(help),
            );
        }
    }
}

/// Why `agent` cannot run `workflow`, and where that is written.
fn hindrance(team: &Team, agent: &Agent, workflow: &Workflow) -> Option<(String, Option<Span>)> {
    let forbidden = |PlacedRule { rule, span, .. }: &PlacedRule| {
        (format!("the rule `{rule}` ({}) forbids it", rule.origin), *span)
    };
    let withheld = agent.authority.withheld.get(&Tool::Workflow);
    Some(match (withheld, workflow_obstacle(agent, workflow)) {
        (Some(Withheld::NotListed(list)), _) => {
            ("its `tools` list lacks `workflow`".to_owned(), Some(*list))
        }
        (Some(Withheld::Denied(denial)), _) => forbidden(denial),
        (_, Some(Obstacle::Denied(denial))) => forbidden(denial),
        (_, Some(Obstacle::NotADelegate(name))) => (
            format!("`{name}` is not among its `delegates`"),
            team.entry(agent).delegates().key_span_if_set(),
        ),
        (Some(Withheld::Useless(reason) | Withheld::Unconfigured(reason)), None) => {
            ((*reason).to_owned(), team.root().subagent_depth().span_if_set())
        }
        (None | Some(Withheld::Unattended), None) => return None,
    })
}
