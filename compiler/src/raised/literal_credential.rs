use zuno_diagnostics::{Diagnostic, Rule, Severity};

use super::unexpanded_reference;
use crate::secrets::{Literal, find_literals, variable_for};
use crate::tree::Node;

pub(crate) static RULE: Rule = Rule {
    id: "literal-credential",
    severity: Severity::Warning,
    summary: "A credential is written out in config.",
    explanation: "\
        Config files get committed and shared, and the credential would be shared with them. zuno \
        masks the value in every report and keeps it out of the plan. The plan names a \
        `ZUNO_SECRET_…` variable instead. `zuno run` passes the value on in memory, but \
        `zuno exec` needs that variable to be set.",
};

/// Checks one layer, before its references are filled in.
pub(crate) fn check(layer: &Node, out: &mut Vec<Diagnostic>) {
    for Literal { path, text, span } in find_literals(layer) {
        // `$KEY` is a reference in another program's syntax, and has its own rule.
        if !unexpanded_reference::has_shell_variable(&text) {
            let variable = variable_for(&path);
            out.push(
                RULE.report(format!("`{}` holds a literal credential", path.join(".")))
                    .at(span, "masked here")
                    .help(format!(
                        "write `{{env:NAME}}` instead; until then, `zuno exec` reads it from `{variable}`"
                    )),
            );
        }
    }
}
