use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity};
use zuno_schema::config::fields::*;

use crate::cursor::At;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "node-target",
    severity: Severity::Error,
    summary: "A node does not have exactly one key that says what it does.",
    explanation: "\
        A node needs exactly one of these keys. `agent` runs that agent on its own route. \
        `category` runs the `general` agent on the preset's route for that category. `run` runs a \
        command. `approval` asks a person. `nodes` runs a group of nodes. `workflow` runs another \
        workflow.",
};

/// See "Host-owned category routing" in the Zuno orchestration guide.
pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    for node in team.written.nodes() {
        let (id, targets) = (node.name(), node.targets().map(|(key, _)| key));
        let finding = match Vec::from_iter(targets.iter().filter(|key| key.is_set()))[..] {
            [_] => continue,
            [] => RULE
                .report(format!("node `{id}` does not say what it does"))
                .at(node.id().span(), "nothing runs this"),
            [first, second, ..] => RULE
                .report(format!("node `{id}` has both `{}` and `{}`", first.key(), second.key()))
                .at(second.key_span(), "this")
                .at(first.key_span(), "and this"),
        };
        out.push(finding.help(format!("give it exactly one of {}", quoted(targets.map(At::key)))));
    }
}
