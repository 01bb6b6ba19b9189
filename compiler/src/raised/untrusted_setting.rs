use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "untrusted-setting",
    severity: Severity::Error,
    summary: "A project's file starts a program, widens the sandbox or redirects a credential.",
    explanation: "\
        Anyone who can open a pull request can edit a project's config. So project files cannot \
        set `trust`, widen the sandbox, name a `shell` or a server's `command`, or include a \
        `.env` file or a hidden one. Nor can they change the address, headers or credential of a provider or a \
        server that your own config defines, or send its credential anywhere else. Run `zuno \
        trust` or pass `--trust-project` once you have read the files, or move the setting to \
        your own config. `trust.project_host_commands`, set outside the project, allows the \
        programs alone.",
};

pub(crate) const HELP: &str =
    "if you trust this project, run `zuno trust` or pass `--trust-project`";

/// `action` completes "may not".
pub(crate) fn report(action: &str, span: impl Into<Option<Span>>) -> Diagnostic {
    RULE.report(format!("a project's config may not {action}")).at(span, "needs trust").help(HELP)
}
