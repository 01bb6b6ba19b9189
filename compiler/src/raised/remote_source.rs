use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "remote-source",
    severity: Severity::Warning,
    summary: "A skill or an instruction is named by URL.",
    explanation: "\
        zuno skips the entry. Compiling never uses the network, because a plan must not depend on \
        what a server returns. Keep a copy of the file in the project instead.",
};

pub(crate) fn report(kind: &str, span: Span) -> Diagnostic {
    RULE.report(format!("this {kind} URL is skipped"))
        .at(span, "not fetched")
        .help("save a copy in the project, and name its path")
}
