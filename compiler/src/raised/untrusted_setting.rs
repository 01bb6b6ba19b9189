use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "untrusted-setting",
    severity: Severity::Error,
    summary: "A project's file starts a program, widens the sandbox or redirects a credential.",
    explanation: "\
        Anyone who can open a pull request can edit a project's config. A project's files \
        therefore cannot set `trust`, widen the sandbox, name a `shell` or a server's `command`, \
        or include a `.env` file, a file in `.git` or a file that the sandbox hides from agents. \
        If your own config defines a provider or a server, a project cannot change its address, \
        headers or credential, or send its credential anywhere else. After you have read the \
        project's files, run `zuno trust` or pass `--trust-project`. You can also move the setting \
        to your own config. To allow only the programs, set `trust.project_host_commands` outside \
        the project.",
};

pub(crate) const HELP: &str =
    "if you trust this project, run `zuno trust` or pass `--trust-project`";

/// `action` completes "may not".
pub(crate) fn report(action: &str, span: impl Into<Option<Span>>) -> Diagnostic {
    RULE.report(format!("a project's config may not {action}")).at(span, "needs trust").help(HELP)
}
