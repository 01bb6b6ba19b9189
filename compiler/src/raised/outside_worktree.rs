use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "outside-worktree",
    severity: Severity::Error,
    summary: "A project's file reaches a file outside the worktree.",
    explanation: "\
        A project's `{file:}` references, skills, agents and instructions are sent to a model. \
        They must therefore be inside the Git worktree, even after symbolic links are followed. \
        Otherwise a pull request could read your home folder. `zuno trust` and `--trust-project` \
        remove this restriction.",
};

pub(crate) fn report(name: &str, named_at: Option<Span>) -> Diagnostic {
    RULE.report(format!("`{name}` leads outside the worktree"))
        .at(named_at, "named by the project")
        .help("move it into the project, or run `zuno trust`, or pass `--trust-project`")
}
