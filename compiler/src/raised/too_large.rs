use zuno_diagnostics::{Diagnostic, Rule, Severity, Span};

pub(crate) static RULE: Rule = Rule {
    id: "too-large",
    severity: Severity::Error,
    summary: "The config is past a limit on its size.",
    explanation: "\
        All layers together may hold 500,000 values and 5,000 agents, and one list 1,000 \
        permission rules. Each agent gets its own copy of the global rules and of each route that \
        it can inherit or be given; there may be 250,000 copies of either kind. Nesting ends at \
        64 levels, and front matter at 256 KiB or, with its aliases expanded, 250,000 values.",
};

pub(crate) const MAX_VALUES: usize = 500_000;
pub(crate) const MAX_AGENTS: usize = 5000;
pub(crate) const MAX_RULES: usize = 1000;
pub(crate) const MAX_COPIES: usize = 250_000;

pub(crate) fn report(limit: usize, what: &str, span: Span) -> Diagnostic {
    RULE.report(format!("the config is past the limit of {limit} {what}"))
        .at(span, "too much")
        .help("make it smaller; several teams can each have a config, chosen with `--config`")
}
