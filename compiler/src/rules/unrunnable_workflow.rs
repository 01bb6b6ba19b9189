use zuno_diagnostics::{Rule, Severity};
use zuno_schema::tool::Tool;

use crate::findings::Findings;
use crate::resolve::Team;
use crate::resolve::authority::Lack;
use crate::resolve::delegation::Obstacle;
use crate::resolve::workflows::NodeExt;

pub(crate) static RULE: Rule = Rule {
    id: "unrunnable-workflow",
    severity: Severity::Warning,
    summary: "The primary agent cannot run a workflow.",
    explanation: "\
        A workflow runs under the primary agent's authority, also with `--workflow`. That agent \
        needs the `workflow` tool, every node's agent among its delegates, `task` permission for \
        each of them and for `workflow:<name>`, and a `subagent_depth` of 1 or more.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let Some(agent) = team.primary().filter(|agent| !team.entry(agent).has_fault_within()) else {
        return;
    };
    for workflow in &team.workflows {
        // A node that can have no agent at all is already reported.
        if workflow
            .nodes
            .iter()
            .any(|it| it.runner().is_none_or(|name| team.child(Some(agent), name).is_err()))
        {
            continue;
        }
        let delegates = team.entry(agent).key("delegates");
        let (reason, cause) =
            match (agent.authority.lacks.get(&Tool::Workflow), agent.workflow_obstacle(workflow)) {
                (Some(Lack::NotListed(list)), _) => {
                    ("its `tools` list lacks `workflow`".to_owned(), Some(*list))
                }
                (Some(Lack::Denied(denial)), _) | (_, Some(Obstacle::Denied(denial))) => (
                    format!("the rule `{}` ({}) forbids it", denial.rule, denial.rule.origin),
                    denial.span,
                ),
                (_, Some(Obstacle::NotADelegate(name))) => (
                    format!("`{name}` is not among its `delegates`"),
                    delegates.is_set().then(|| delegates.key_span()),
                ),
                (Some(Lack::Idle(reason)), None) => {
                    ((*reason).to_owned(), team.at("subagent_depth").span_if_set())
                }
                (None, None) => continue,
            };
        out.push(
            RULE.report(format!(
                "agent `{}` cannot run workflow `{}`: {reason}",
                agent.name, workflow.name
            ))
            .at(team.workflow_entry(workflow).key_span(), "cannot be run")
            .at(cause, "because of this")
            .help(
                "lift that limit, or choose another primary agent, as with `--agent orchestrator`",
            ),
        );
    }
}
