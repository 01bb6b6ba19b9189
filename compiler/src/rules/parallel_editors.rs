use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::nodes::Node;
use crate::resolve::Team;
use crate::resolve::workflows::NodeLevel;

pub(crate) static RULE: Rule = Rule {
    id: "parallel-editors",
    severity: Severity::Note,
    summary: "Two nodes that can edit files may run at the same time.",
    explanation: "\
        The nodes share one workspace, so each node sees the other's unfinished changes and can \
        overwrite them. With `\"isolation\": \"worktree\"`, a node or each of its items works in \
        its own checkout, which zuno merges back. You can also order the nodes with `dependsOn`, \
        or use a read-only agent. The items of a `forEach` also run in parallel, unless \
        `maxParallel` is 1.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    // A node holds no more than the primary agent does.
    let primary_can_edit = team.primary().is_some_and(|agent| agent.authority.can_edit());
    if !primary_can_edit || team.max_delegations() == 1 {
        return;
    }
    for (workflow, level) in team.levels() {
        if workflow.max_parallel == 1 || !workflow.has_allowed_size() {
            continue;
        }
        let editors =
            Vec::from_iter((0..level.nodes.len()).filter(|at| can_edit(team, level.nodes[*at])));
        for node in editors.iter().map(|position| level.nodes[*position]) {
            if node.for_each().max().get().is_some_and(|max| max.get() > 1) {
                out.push(
                    RULE.report(format!(
                        "the items of `{}` can edit files at the same time",
                        node.name()
                    ))
                    .at(node.id().span(), "can edit")
                    .help("give it `\"isolation\": \"worktree\"`, or set `maxParallel` to 1"),
                );
            }
        }
        if let Some([first, second]) = unordered(team, &level, &editors) {
            out.push(
                RULE.report(format!(
                    "nodes `{}` and `{}` can edit files at the same time",
                    first.name(),
                    second.name()
                ))
                .at(second.id().span(), "can edit")
                .at(first.id().span(), "and so can this")
                .help("give each `\"isolation\": \"worktree\"`, or order them with `dependsOn`"),
            );
        }
    }
}

/// Whether its agent, or one of its group, can edit the workspace that the nodes beside it have.
fn can_edit(team: &Team, node: Node<'_>) -> bool {
    let agent = node.runner().and_then(|name| team.agents.get(name));
    !node.isolation().is_set()
        && (agent.is_some_and(|agent| agent.authority.can_edit())
            || node.nodes().items().any(|member| can_edit(team, member)))
}

/// The first two of the nodes at `positions` of which neither waits for the other. None if a
/// faulty, missing or circular dependency hides what was meant.
fn unordered<'a>(
    team: &'a Team,
    level: &NodeLevel<'a>,
    positions: &[usize],
) -> Option<[Node<'a>; 2]> {
    let mut dependencies = level.nodes.iter().flat_map(|node| node.depends_on().texts());
    let are_known = dependencies.all(|(id, _)| level.has_in_scope(id));
    let are_distinct = level.ids.last()?.len() == level.nodes.len();
    if positions.len() < 2 || !are_known || !are_distinct || level.list.has_fault_within() {
        return None;
    }
    let order = level.order(&team.expressions)?;
    for (index, &second) in positions.iter().enumerate() {
        for &first in &positions[..index] {
            if !order.are_ordered(first, second) {
                return Some([level.nodes[first], level.nodes[second]]);
            }
        }
    }
    None
}
