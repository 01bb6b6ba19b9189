use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use crate::secrets::variable_for;

pub(crate) static RULE: Rule = Rule {
    id: "literal-credential",
    severity: Severity::Warning,
    summary: "A credential is written out in config.",
    explanation: "\
        Config gets committed and shared. The value is masked in every report and kept out of \
        the plan, which names a `ZUNO_SECRET_…` variable in its place. `zuno run` passes the \
        value on in memory; `zuno exec` needs that variable.",
};

pub(crate) fn report(path: &[&str], span: Span) -> Diagnostic {
    let variable = variable_for(path);
    RULE.report(format!("`{}` holds a literal credential", path.join(".")))
        .at(span, "masked here")
        .help(format!(
            "write `{{env:NAME}}` instead; until then, `zuno exec` reads it from `{variable}`"
        ))
}
