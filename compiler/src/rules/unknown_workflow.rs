use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Diagnostic, Rule, Severity, Span, suggest};
use zuno_schema::config::fields::*;

use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "unknown-workflow",
    severity: Severity::Error,
    summary: "A node or a test runs a workflow that does not exist.",
    explanation: "\
        A workflow is an entry under `workflows`, or a file `.zuno/workflow/<name>.yaml`. Refer to \
        a workflow file by its name without the extension.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let workflows = team.root().workflows();
    for (name, span) in team.written.nodes().filter_map(|node| node.workflow().spanned_text()) {
        if !workflows.entry(name).is_set() && !name.trim().is_empty() && out.has_room() {
            out.push(report(name, span, &Vec::from_iter(workflows.names())));
        }
    }
}

pub(crate) fn report(name: &str, span: Span, known: &[&str]) -> Diagnostic {
    RULE.report(format!("unknown workflow `{name}`"))
        .at(span, "no such workflow")
        .help(format!("the workflows are {}", quoted(known)))
        .did_you_mean(name, suggest(name, known.iter().copied()))
}
