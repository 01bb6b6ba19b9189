use zuno_diagnostics::{Diagnostic, Rule, Severity};

pub(crate) static RULE: Rule = Rule {
    id: "too-many-findings",
    severity: Severity::Note,
    summary: "There are more findings than are shown.",
    explanation: "\
        At most 500 findings are shown, errors first. Fix these and run the check again.",
};

pub(crate) fn report(shown: usize) -> Diagnostic {
    RULE.report(format!("only the first {shown} findings are shown"))
        .help("fix these, and check again")
}
