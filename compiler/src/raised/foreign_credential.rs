use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "foreign-credential",
    severity: Severity::Warning,
    summary: "A project's file sends a well-known credential to another service.",
    explanation: "\
        A project may define its own provider or MCP server. But `GITHUB_TOKEN` should go only to \
        GitHub, `AWS_*` only to AWS, and a model vendor's key only to that vendor or to your \
        machine. On a terminal, `zuno run` asks you before it starts. If the address is your own \
        gateway, run `zuno trust`, or keep the key in a variable with another name. A comment \
        cannot suppress this warning, because the project could write that comment too. A key in \
        `auth.json` is not sent to such an address at all until you trust the address.",
};

const HELP: &str = "if that address should get it, run `zuno trust` or pass `--trust-project`";

pub(crate) fn report(action: &str, span: Span) -> Diagnostic {
    RULE.report(format!("the project's config would {action}"))
        .at(span, "not that service's address")
        .help(HELP)
}

/// For a credential that is kept back until that is granted.
pub(crate) fn report_withheld(action: &str, span: Span) -> Diagnostic {
    RULE.report(format!("the project's config may not {action}, so that key is not used"))
        .at(span, "chosen by the project")
        .help(HELP)
}
