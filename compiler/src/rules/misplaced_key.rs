use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::nodes::NodeKind::{Agent, Approval, Command, Group, Workflow};
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "misplaced-key",
    severity: Severity::Error,
    summary: "A node has a key that only another kind of node can have.",
    explanation: "\
        It would have no effect. `prompt` and `attachments` are for agents; `stdin`, `idempotent`, \
        `sandbox` and `output: lines` for commands; an `output` schema for both. A group has no \
        `with`, and an approval no `timeoutMs` or `isolation`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes() {
        let Some(kind) = node.node_kind() else { continue };
        let with_output: &[_] = if node.has_lines() { &[Command] } else { &[Agent, Command] };
        let keys: [(_, &[_]); 9] = [
            (node.prompt().untyped(), &[Agent]),
            (node.attachments().untyped(), &[Agent]),
            (node.stdin().untyped(), &[Command]),
            (node.idempotent().untyped(), &[Command]),
            (node.sandbox().untyped(), &[Command]),
            (node.output().untyped(), with_output),
            (node.with().untyped(), &[Agent, Command, Approval, Workflow]),
            (node.timeout_ms().untyped(), &[Agent, Command, Group, Workflow]),
            (node.isolation().untyped(), &[Agent, Command, Group, Workflow]),
        ];
        for (key, kinds) in keys {
            if key.is_set() && !key.is_wholly_faulty() && !kinds.contains(&kind) {
                let owners = Vec::from_iter(kinds.iter().map(|kind| kind.noun())).join(" or ");
                let (id, kind) = (node.name(), kind.noun());
                out.push(
                    RULE.report(format!(
                        "node `{id}` is {kind}, and cannot have this `{}`",
                        key.key()
                    ))
                    .at(key.key_span(), format!("this is for {owners}"))
                    .help("remove it, or move it to the node that it is meant for"),
                );
            }
        }
    }
}
