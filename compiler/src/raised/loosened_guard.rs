use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use super::untrusted_setting::HELP;

pub(crate) static RULE: Rule = Rule {
    id: "loosened-guard",
    severity: Severity::Warning,
    summary: "A project's file would loosen a guard, so the stricter value stands.",
    explanation: "\
        A project's files can only narrow what your own config allows: its permission mode and \
        rules, its budgets, and its protected and hidden paths. They cannot skip the asks that \
        every agent starts with either, for a path outside the workspace and for a `.env` file. \
        The rest of the setting still applies. Run `zuno trust` or pass `--trust-project` to let \
        the project decide, or narrow the setting.",
};

/// `guard` is where the stricter value is written, unless it is built in.
pub(crate) fn report(fact: String, span: Span, guard: Option<Span>) -> Diagnostic {
    RULE.report(fact).at(span, "needs trust").at(guard, "this stands").help(HELP)
}
