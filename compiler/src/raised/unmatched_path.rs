use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "unmatched-path",
    severity: Severity::Warning,
    summary: "An entry of `instructions` or `skills.paths` matches nothing.",
    explanation: "\
        zuno looks for a relative path in three places: the folder of the file that names it, the \
        folder that contains that file's `.zuno` folder, and the top of the Git worktree. The \
        entry matches nothing, so agents run without the text that you meant to give them.",
};

pub(crate) fn report(path: &str, kind: &str, span: Span) -> Diagnostic {
    RULE.report(format!("`{path}` matches no {kind}"))
        .at(span, "nothing found")
        .help("correct the path, or remove the entry")
}
