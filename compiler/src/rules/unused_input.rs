use std::collections::HashSet;

use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;
use zuno_schema::expression::Variable;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unused-input",
    severity: Severity::Warning,
    summary: "Nothing uses an input of a workflow.",
    explanation: "\
        Setting this input has no effect. Every agent node of a workflow receives all the \
        workflow's inputs. A command, an approval or an inner workflow receives only the values \
        that its `with` names.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for (name, workflow) in team.root().workflows().entries() {
        let has_agent =
            || workflow.nodes().with_members().iter().any(|node| node.runner().is_some());
        let is_readable = || workflow.sites().all(|site| team.expressions.get(site).is_some());
        if !workflow.inputs().is_set()
            || has_agent()
            || workflow.has_fault_within()
            || !is_readable()
        {
            continue;
        }
        let reads = team.expressions.reads(workflow.sites()).map(|(read, _)| read);
        let of_inputs = reads.filter(|read| read.variable == Variable::Inputs);
        // An expression that reads all of `inputs` uses each, and a misspelt name is reported already.
        let fields: Option<HashSet<&str>> = of_inputs.map(|read| read.field.as_deref()).collect();
        let Some(used) = fields else { continue };
        if !used.iter().all(|input| workflow.inputs().entry(input).is_set()) {
            continue;
        }
        for (input, schema) in
            workflow.inputs().entries().filter(|(input, _)| !used.contains(input))
        {
            out.push(
                RULE.report(format!("workflow `{name}` does not use its input `{input}`"))
                    .at(schema.key_span(), "unused")
                    .help(format!("pass `inputs.{input}` in a node's `with`, or remove it")),
            );
        }
    }
}
