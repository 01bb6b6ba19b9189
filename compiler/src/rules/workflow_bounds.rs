use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::plan::{MAX_NESTING, MAX_NODES, WorstCases};

use super::recursive_workflow::recursive_calls;
use crate::findings::Findings;
use crate::freeze;
use crate::nodes::Node;
use crate::resolve::Team;
use crate::resolve::workflows::Workflow;

pub(crate) static RULE: Rule = Rule {
    id: "workflow-bounds",
    severity: Severity::Error,
    summary: "A workflow has no nodes, too many, or bounds that contradict each other.",
    explanation: "\
        A workflow must have from 1 to 256 nodes. At most `maxAgents` (12 by default) of them may \
        be agent nodes. `maxParallel` (4 by default) must not exceed `maxAgents`, unless the \
        workflow has a command, a `forEach` or an inner workflow. A group must have at least one \
        node. Groups and workflows may be nested at most 8 levels deep.",
};

/// See "Configuration-owned workflow DAGs" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (workflow, level) in team.levels() {
        if level.nodes.is_empty() && !level.list.is_faulty() {
            let what = if level.ids.len() > 1 { "a group of workflow" } else { "workflow" };
            out.push(
                RULE.report(format!("{what} `{}` has no nodes", workflow.name))
                    .at(level.list.key_span(), "empty")
                    .help("add `nodes`, each with an `id` and an `agent` or a `run`"),
            );
        }
    }
    check_nesting(team, out);
    for workflow in &team.workflows {
        let Workflow { name, max_parallel, max_agents, node_count, .. } = workflow;
        let entry = team.workflow_entry(workflow);
        if entry.max_agents().is_faulty() {
            continue;
        }
        let bound = entry.max_agents().span_if_set();
        let agents = entry.nodes().with_members().into_iter().filter_map(Node::runner).count();
        if agents as u64 > *max_agents {
            out.push(
                RULE.report(format!(
                    "workflow `{name}` has {agents} agent nodes, and `maxAgents` is {max_agents}"
                ))
                .at(bound, "the bound")
                .at(entry.nodes().key_span(), "too many")
                .help("raise `maxAgents`, to 64 at most, or split the workflow"),
            );
        } else if !workflow.has_allowed_size() {
            out.push(
                RULE.report(format!(
                    "workflow `{name}` has {node_count} nodes, and the limit is {MAX_NODES}"
                ))
                .at(entry.nodes().key_span(), "too many")
                .help("move some into a workflow of their own, or use `forEach`"),
            );
        }
        // Items and commands can keep more at work than there are agent nodes.
        let is_plain = |node: Node<'_>| {
            !node.for_each().is_set() && !node.run().is_set() && !node.workflow().is_set()
        };
        if max_parallel > max_agents
            && entry.nodes().with_members().into_iter().all(is_plain)
            && !entry.max_parallel().is_faulty()
        {
            let by_default = if entry.max_parallel().is_set() { "" } else { " by default" };
            out.push(
                RULE.report(format!(
                    "workflow `{name}` has `maxParallel` {max_parallel}{by_default}, \
                     above `maxAgents` {max_agents}"
                ))
                .at(entry.max_parallel().span_if_set(), "larger")
                .at(bound, "the bound")
                .help(format!("set `maxParallel` to {max_agents} or less")),
            );
        }
    }
}

fn check_nesting(team: &Team, out: &mut Findings<'_>) {
    let nests = |node: Node<'_>| node.nodes().is_set() || node.workflow().is_set();
    let calls_are_sound = team.written.nodes().all(|node| {
        node.workflow().text().is_none_or(|name| team.root().workflows().entry(name).is_object())
    });
    if !team.written.nodes().any(nests) || !calls_are_sound || !recursive_calls(team).is_empty() {
        return;
    }
    let frozen = freeze::workflows(team);
    let mut worst_cases = WorstCases::new(&frozen);
    let mut workflows = team.workflows.iter();
    if let Some(workflow) = workflows.find(|workflow| worst_cases.of(&workflow.name).is_none()) {
        out.push(
            RULE.report(format!(
                "workflow `{}` nests groups and workflows deeper than {MAX_NESTING}",
                workflow.name
            ))
            .at(team.workflow_entry(workflow).key_span(), "too deep")
            .help("flatten it"),
        );
    }
}
