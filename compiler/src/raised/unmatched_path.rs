use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "unmatched-path",
    severity: Severity::Warning,
    summary: "An entry of `instructions` or `skills.paths` matches nothing.",
    explanation: "\
        A relative path is tried beside the file that names it, beside that file's `.zuno` \
        folder, and at the top of the worktree. Agents run without the text that was meant.",
};

pub(crate) fn report(path: &str, kind: &str, span: Span) -> Diagnostic {
    RULE.report(format!("`{path}` matches no {kind}"))
        .at(span, "nothing found")
        .help("correct the path, or remove the entry")
}
