use zuno_diagnostics::text::quoted;
use zuno_diagnostics::{Rule, Severity, suggest};
use zuno_schema::config::fields::*;
use zuno_schema::config::{Cursor, LspSetting};

use crate::builtin::LANGUAGE_SERVERS;
use crate::findings::Findings;
use crate::resolve::Team;

pub(crate) static RULE: Rule = Rule {
    id: "incomplete-language-server",
    severity: Severity::Warning,
    summary: "A language server lacks its `command` or its `extensions`.",
    explanation: "\
        zuno recognises a few language servers by their ids. Any other server needs a `command`, \
        and the `extensions` of the files that it handles. zuno does not use the server until it \
        has both.",
};

pub(super) fn check(team: &Team, out: &mut Findings<'_>) {
    let known = || LANGUAGE_SERVERS.iter().map(|(id, ..)| *id);
    for id in &team.services.incomplete {
        let entry = team.root().lsp().cast::<LspSetting>().servers().entry(id);
        if !entry.has_fault_within() && out.has_room() {
            out.push(
                RULE.report(format!("language server `{id}` needs `command` and `extensions`"))
                    .at(entry.key_span(), "is left out")
                    .help(format!("set both, or use one of the ids {}", quoted(known())))
                    .did_you_mean(id, suggest(id, known())),
            );
        }
    }
}
