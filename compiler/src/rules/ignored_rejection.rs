use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::expression::{Read, Variable};

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "ignored-rejection",
    severity: Severity::Warning,
    summary: "A workflow goes on in the same way whether an approval is given or not.",
    explanation: "\
        When an approval has `continueOnError`, rejecting it stops no other node. That is useful \
        only if an expression reads the approval's `status`.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for workflow in team.root().workflows().values() {
        for node in workflow.nodes().with_members() {
            let id = node.name();
            let reads_outcome = |read: &Read| {
                read.variable == Variable::Node(id.into())
                    && read.field.as_deref() != Some("output")
            };
            if node.approval().is_set()
                && node.continues_on_error()
                && !node.for_each().is_set()
                && !team.expressions.reads(workflow.sites()).any(|(read, _)| reads_outcome(read))
            {
                out.push(
                    RULE.report(format!("rejecting `{id}` stops nothing"))
                        .at(node.continue_on_error().key_span(), "this covers a rejection")
                        .help(format!("remove it, or give the next node `when: nodes.{id}.status == 'completed'`")),
                );
            }
        }
    }
}
