use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

use super::untrusted_setting::HELP;

pub(crate) static RULE: Rule = Rule {
    id: "loosened-guard",
    severity: Severity::Warning,
    summary: "A project's file would loosen a guard, so the stricter value stands.",
    explanation: "\
        A project's files can only narrow what your own config allows. This covers your permission \
        mode and rules, your budgets, and your protected and hidden paths. By default, every agent \
        also asks before it uses a path outside the workspace or a `.env` file, and a project \
        cannot remove those asks. The rest of the project's setting still applies. To let the \
        project decide, run `zuno trust` or pass `--trust-project`. Otherwise, narrow the setting.",
};

/// `guard` is where the stricter value is written, unless it is built in.
pub(crate) fn report(fact: String, span: Span, guard: Option<Span>) -> Diagnostic {
    RULE.report(fact).at(span, "needs trust").at(guard, "this stands").help(HELP)
}
